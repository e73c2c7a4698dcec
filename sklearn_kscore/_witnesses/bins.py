"""Code each cell as one byte, without labels. Every classifier reads these codes.

A text is known by its checksum, so the stored bins hold no text and fit any table.
"""

from collections.abc import Sequence

import numpy as np

from .._core.columns import bin_codes, commonest
from .._features.cells import Cells, find_sorted
from .._features.maps import Rows
from .._features.slices.tails import even_bounds, round_between
from .._features.tallies import Tally
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .trees import Codes

# So many bins fit in a byte, beside those for the other and the empty cells.
_MOST_BINS = 254
# With few rows, fine bins would spend the trees on noise.
_ROWS_PER_BIN, _FEWEST_BINS = 80, 32


@stored("ColumnBins")
class ColumnBins:
    """The `FeatureMap` from some `columns` to their codes.

    Attributes
    ----------
    marks : each column's edges if it `is_ordered`, and else its common keys.
    """

    def __init__(self, columns: Sequence[int]) -> None:
        self.columns = columns

    def fit(self, pilot: Rows) -> None:
        """Cut the numbers at quantiles, and keep the categories that repeat."""
        cells, schema = Cells(pilot.table), pilot.table.schema
        n_bins = int(np.clip(len(pilot) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
        numbers = [j for j in self.columns if j not in schema.levels]
        tallies = {j: Tally.of(cells, j) for j in numbers}
        edges = even_bounds(tallies, schema, n_bins)
        for j in edges:
            # Of a few values, even a rare one gets a bin.
            if len(values := tallies[j].values) <= n_bins:
                edges[j] = round_between(values[:-1], values[1:], False)
        self.is_ordered: Bools = np.isin(self.columns, list(edges))
        self.marks = [
            edges[j] if j in edges else common_keys(cells, j) for j in self.columns
        ]

    @property
    def empty_codes(self) -> Ints:
        """Each column's last code, which stands for an empty cell."""
        return np.array([len(marks) + 1 for marks in self.marks])

    def transform(self, rows: Rows) -> Codes:
        """Return each cell's bin, with shape (columns, rows)."""
        cells = Cells(rows.table)
        codes = np.empty((len(self.columns), len(cells)), np.uint8)
        for i, (j, marks) in enumerate(zip(self.columns, self.marks, strict=True)):
            if self.is_ordered[i]:
                codes[i] = bin_codes(marks, cells[j])
            else:
                codes[i] = places_among(marks, cells, j)
        return codes


def common_keys(cells: Cells, j: int) -> Floats:
    """Return the keys that get a bin of their own, in order."""
    keys, counts = count_keys(cells, j)
    return np.sort(keys[commonest(counts, _MOST_BINS, least=2)])


def _keys(cells: Cells, j: int) -> Floats:
    """Return a column's numbers, or the checksums of its texts. Empty cells are NaN."""
    if j not in cells.schema.levels:
        return cells[j]
    return np.asarray(np.r_[cells.checksums(j), np.nan][cells.names(j)[1]])


def count_keys(cells: Cells, j: int) -> tuple[Floats, Ints]:
    """Return a column's distinct keys in order, and the rows that have each."""
    keys = _keys(cells, j)
    return np.unique(keys[~np.isnan(keys)], return_counts=True)


def places_among(known: Floats, cells: Cells, j: int) -> Ints:
    """Return each cell's place among sorted keys. Other and empty cells follow."""
    keys = _keys(cells, j)
    at = find_sorted(known, keys)
    return np.where(at >= 0, at, len(known) + np.isnan(keys))
