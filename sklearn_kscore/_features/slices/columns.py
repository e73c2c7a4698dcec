"""The slices of single columns: which columns get any, and their counts by unit."""

import numpy as np
from scipy import sparse

from ..._core.buckets import Buckets
from ..._core.matrices import is_sparse
from ..._core.memory import slices as cuts_of
from ..._input.reading.tables import Schema, Table
from ..._typing import Floats, Ints, Matrix
from .base import FEWEST_ROWS, Cells, Slice, Tally, find_sorted
from .rounding import rounding_slices
from .rules import rows_of
from .tails import span_of, tail_slices
from .values import value_slices

MOST_COLUMNS = 256
# Up to this many columns get every slice. More get fewer each.
_FULLY_SCANNED = 40
_FINE_RATIO, _COARSE_RATIO = 1.6, 3.0
_FEWEST_LEVELS = 6
_MOST_LEVELS = 2**16


def choose_columns(pilot: Table) -> list[int]:
    """Return the columns to scan: all, or of a wide table those that look oddest."""
    values, n_columns = pilot.values, pilot.schema.n_columns
    if n_columns <= MOST_COLUMNS:
        return list(range(n_columns))
    if is_sparse(values):
        stored = np.bincount(values.indices, minlength=n_columns)
        sizes = np.abs(np.nan_to_num(values.data.astype(np.float64)))
        largest = np.zeros(n_columns)
        np.maximum.at(largest, values.indices, sizes)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1
        irregularity = (stored >= FEWEST_ROWS) * (
            np.log1p(stored) + np.log1p(largest / typical)
        )
    else:
        cuts = cuts_of(n_columns, len(pilot), 2**20)
        irregularity = np.concatenate([_irregularity(values[:, cut]) for cut in cuts])
        irregularity[list(pilot.schema.levels)] += 1
    chosen = np.argsort(-irregularity, kind="stable")[:MOST_COLUMNS]
    return sorted(chosen[irregularity[chosen] > 0].tolist())


def _irregularity(block: Matrix) -> Floats:
    """Return 0 for a smooth column, and more for ties, empty cells or distant ends."""
    ordered = np.sort(block.T.astype(np.float64)) / 2
    n, k = len(block), FEWEST_ROWS - 1
    if n < 4 * FEWEST_ROWS:
        return np.zeros(len(ordered))
    n_tied = np.count_nonzero(ordered[:, k:] == ordered[:, :-k], axis=1)
    has_gaps = np.isnan(ordered[:, -FEWEST_ROWS])
    with np.errstate(all="ignore"):
        middle = ordered[:, -n // 10] - ordered[:, n // 10]
        reach = np.nan_to_num((ordered[:, -1] - ordered[:, 0]) / middle, posinf=0)
    # A normal column's range is about 3 times its middle; few ties are odder than many.
    return np.asarray(
        np.log(np.maximum(reach / 5, 1)) + (n_tied > 0) * (1.1 - n_tied / n) + has_gaps
    )


class ColumnSlices:
    """One column's slices. `broad` ones are counted densely, and `points` sparsely.

    `points` are slices of one value, and stand at `places` among the values counted.
    With `has_levels`, those are all that repeat, for a statistic over the whole column.
    """

    def __init__(self, j: int, tally: Tally, schema: Schema, n_columns: int) -> None:
        self.j, self._is_text = j, j in schema.levels
        most = min(1, _FULLY_SCANNED / n_columns)
        found = value_slices(j, tally, self._is_text, most)
        self.points = [s for s in found if s.rule["kind"] == "value"]
        self._others = [s for s in found if s.rule["kind"] != "value"]
        self._spans: list[Slice] = []
        if not self._is_text:
            ratio = _FINE_RATIO if most == 1 else _COARSE_RATIO
            self._spans = tail_slices(j, tally, j in schema.dates, ratio)
            self._others += rounding_slices(j, tally, j in schema.dates)
        self.broad = self._spans + self._others

        is_repeated = tally.counts > 1
        self.has_levels = np.count_nonzero(is_repeated) >= _FEWEST_LEVELS and (
            self._is_text or (most == 1 and j not in schema.dates and _is_codes(tally))
        )
        wanted = np.array([s.rule["value"] for s in self.points], tally.values.dtype)
        if self.has_levels:
            budget = _MOST_LEVELS // (1 if self._is_text else n_columns)
            commonest = np.argsort(-tally.counts, kind="stable")[
                : min(budget, is_repeated.sum())
            ]
            self._values = np.unique(np.r_[wanted, tally.values[commonest]])
        else:
            self._values = np.unique(wanted)
        self.places: Ints = np.searchsorted(self._values, wanted)
        self.n_values = len(self._values)

    def count_broad(
        self, cells: Cells, units: Ints, n_units: int, weights: Floats | None
    ) -> Floats:
        """Return the rows by `broad` slice and unit."""
        counts = np.empty((len(self.broad), n_units), np.float32)
        if self._spans:
            spans = np.array([span_of(s.rule) for s in self._spans])
            edges, numbers = np.unique(spans[np.isfinite(spans)]), cells[self.j]
            # Cell i has the rows below edge i and not below the last; NaN has its own.
            cell = Buckets(np.nextafter(edges, -np.inf)[None]).count_below(
                numbers[None]
            )[0]
            cell[np.isnan(numbers)] = len(edges) + 1
            below = np.bincount(
                (cell + 1) * n_units + units, weights, (len(edges) + 3) * n_units
            )
            below = below.reshape(-1, n_units).cumsum(axis=0)
            low, high = np.searchsorted(np.r_[-np.inf, edges, np.inf], spans).T
            counts[: len(spans)] = below[high] - below[low]
        for i, other in enumerate(self._others, len(self._spans)):
            inside = rows_of(other.rule, cells)
            own = None if weights is None else weights[inside]
            counts[i] = np.bincount(units[inside], own, n_units)
        return counts

    def place_rows(self, cells: Cells) -> Ints:
        """Return each row's place among the values counted, or -1."""
        if self._is_text:
            return cells.places(
                self.j, {name: i for i, name in enumerate(self._values)}
            )
        return find_sorted(self._values, cells[self.j])


def _is_codes(tally: Tally) -> bool:
    """Tell whether a column holds many whole numbers, each of which repeats."""
    n_values, n_rows = len(tally.values), tally.weights.sum()
    return bool(50 < n_values < n_rows / 3 and not (tally.values % 1).any())


def count_columns(
    columns: list[ColumnSlices],
    cells: Cells,
    units: Ints,
    n_units: int,
    weights: Floats | None = None,
) -> tuple[Floats, Matrix]:
    """Return the rows by unit: in all the broad slices, and with each value counted."""
    broad = [column.count_broad(cells, units, n_units, weights) for column in columns]
    rows: list[Ints] = [np.empty(0, np.intp)]
    places, start = rows.copy(), 0
    for column in filter(lambda c: c.n_values, columns):
        at = column.place_rows(cells)
        rows.append(np.flatnonzero(at >= 0))
        places.append(start + at[at >= 0])
        start += column.n_values
    found = np.concatenate(rows)
    amounts = np.ones(len(found)) if weights is None else weights[found]
    entries = amounts.astype(np.float32), (units[found], np.concatenate(places))
    points = sparse.csc_array(entries, (n_units, start))
    return np.vstack([np.empty((0, n_units), np.float32), *broad]).T, points
