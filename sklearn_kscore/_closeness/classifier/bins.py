"""Cut every column into a few bins, without labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._features.cells import Cells
from ..._features.slices.cuts import TailValues
from ..._features.tallies import FEWEST_ROWS, Tallied
from ..._storage import stored
from ..._typing import Floats
from ..keys import count_keys, places_among

Codes = NDArray[np.uint8]
# A number gets this many bins, and the categories as many as fit in a byte beside the
# bins for the other and the empty cells.
_PARTS, _MOST_KEYS = 64, 254


@stored("ColumnBins")
@dataclass(frozen=True, eq=False)
class ColumnBins:
    """Each column's `marks`: its edges if it `is_ordered`, and else its common keys."""

    marks: list[Floats]
    is_ordered: NDArray[np.bool_]

    @classmethod
    def of(cls, pilot: Tallied) -> "ColumnBins":
        """Cut the numbers at quantiles, and keep the commonest categories."""
        edges: dict[int, Floats] = {}
        for block in TailValues.blocks(pilot.numbers, pilot.cells.schema):
            ends, depths = block.even(_PARTS)
            bounds, owners = block.bounds(ends, depths), block.columns[ends]
            edges |= {j: bounds[owners == j] for j in set(owners.tolist())}
        marks = [
            edges[j] if j in edges else _common_keys(pilot.cells, j)
            for j in pilot.tallies
        ]
        return cls(marks, np.array([j in edges for j in pilot.tallies]))

    @property
    def count(self) -> int:
        """The most bins in any column."""
        return max(map(len, self.marks)) + 2

    def __call__(self, cells: Cells) -> Codes:
        """Return each cell's bin, with shape (columns, rows). Empty cells are last."""
        codes = np.empty((len(self.marks), len(cells)), np.uint8)
        for j, marks in enumerate(self.marks):
            if self.is_ordered[j]:
                codes[j] = np.searchsorted(marks, cells[j], "right") + np.isnan(
                    cells[j]
                )
            else:
                codes[j] = places_among(marks, cells, j)
        return codes


def _common_keys(pilot: Cells, j: int) -> Floats:
    keys, counts = count_keys(pilot, j)
    common = np.argsort(-counts, kind="stable")[:_MOST_KEYS]
    return np.sort(keys[common[counts[common] >= FEWEST_ROWS]])
