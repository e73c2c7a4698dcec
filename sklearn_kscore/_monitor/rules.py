"""The rules that only a monitor has, since they compare a window with a history."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from .._features.cells import Cells, find_sorted
from .._features.rules import Rule
from .._features.slices.base import Slice
from .._features.slices.values import NEIGHBOURS
from .._input.reading.tables import Schema
from .._storage import stored
from .._typing import Bools, Floats, Ints


@stored("Unseen")
@dataclass(frozen=True, eq=False)
class Unseen(Slice):
    """The rows whose category is not among the `known` checksums."""

    known: Ints

    kind = "unseen"

    def rows(self, cells: Cells) -> Bools:
        (j,) = self.columns
        is_new = ~np.isin(cells.checksums(j), self.known)
        return np.asarray(np.r_[is_new, False][cells.names(j)[1]])

    def name(self, schema: Schema) -> str:
        return f"{schema.name(self.subject)} has a new value"


@stored("Ties")
@dataclass(frozen=True, eq=False)
class Ties(Rule):
    """The tallest spike of equal numbers, beyond the `shares` of the past `values`."""

    values: Floats
    shares: Floats

    kind = "ties"

    def spike(self, cells: Cells) -> tuple[float, float]:
        """Return the value most above its neighbours and its past, with its z-score."""
        column = cells[self.subject]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not len(values):
            return 0.0, 0.0
        usual = np.r_[self.shares, 0][find_sorted(self.values, values)] * len(cells)
        around = median_filter(counts, NEIGHBOURS, mode="constant")
        z = 2 * (np.sqrt(counts) - np.sqrt(np.maximum(np.maximum(around, usual), 1)))
        return float(values[z.argmax()]), max(float(z.max()), 0)

    def mean(self, cells: Cells, scores: object) -> float:
        return float(self.spike(cells)[1] / np.sqrt(len(cells)))

    def measure_name(self, schema: Schema) -> str:
        return f"the largest pile of equal values of {schema.name(self.subject)}"


@stored("Size")
class Size(Rule):
    """The log of the number of rows."""

    kind = "size"

    def mean(self, cells: Cells, scores: object) -> float:
        return float(np.log(len(cells)))

    def measure_name(self, schema: Schema) -> str:
        return "the size of the window"
