"""The rules that only a monitor has, since they compare a window with a history."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from .._features.cells import Cells, find_sorted
from .._features.context import Within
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


@stored("LevelWithin")
@dataclass(frozen=True, eq=False)
class LevelWithin(Within):
    """A number's level among the rows of one category, less its usual `centre`."""

    centre: float
    scale: float

    def measure_name(self, schema: Schema) -> str:
        name = schema.name(self.columns[-1])
        return f"the level of {name} where {self.cell.name(schema)}"

    @property
    def subject(self) -> int:
        return self.columns[-1]


def levels_within(rules: Sequence[LevelWithin], cells: Cells, scores: Floats) -> Floats:
    """Return each rule's mean over all rows, in which other categories count as 0."""
    places: dict[Slice, int] = {}
    at = [places.setdefault(rule.cell, len(places)) for rule in rules]
    flags = np.array([cell.rows(cells) for cell in places]).reshape(-1, len(cells))
    columns, own = np.unique([rule.subject for rule in rules], return_inverse=True)
    filled = ~np.isnan([cells[j] for j in columns.tolist()])
    sums, sizes = ((1.0 * flags @ v.T)[at, own] for v in (scores[columns], filled))
    centres, scales = np.array([(rule.centre, rule.scale) for rule in rules]).T
    return np.asarray((sums - centres * sizes) / len(cells) / scales)


@stored("Size")
class Size(Rule):
    """The log of the number of rows."""

    kind = "size"

    def mean(self, cells: Cells, scores: object) -> float:
        return float(np.log(len(cells)))

    def measure_name(self, schema: Schema) -> str:
        return "the number of rows"
