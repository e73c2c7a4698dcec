"""Segments: the rows that meet a coarse condition on each of two columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ... import _limits as limits
from ..._core.memory import slices
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied
from .base import MASK_CELLS, Family, Listed, Slice, SliceCounter, Units
from .tails import coarse_tails
from .values import Empty, Value

# The families of segments of which 0, 1 and 2 conditions are tails.
_FAMILIES = tuple(Family(w, w, by_column=False) for w in (1.5, 8.0, 0.25))
# A category needs this share of the rows. A number's tails are its outer fifths and its
# halves, unless it has so few values that it is treated as a category.
_LEAST_SHARE, _CORNER, _FEW_VALUES = 0.03, 0.2, 4
# With this many rows per unit, one product of all conditions is the quicker way.
# Without it, fitting a monitor of large windows takes a quarter longer.
_PRODUCT_ROWS = 64


class _SegmentCounter(SliceCounter):
    def __init__(self, rules: Sequence["Segment"]) -> None:
        places: dict[Slice, int] = {}
        pairs = [places.setdefault(p, len(places)) for r in rules for p in r.parts]
        self._first, self._second = np.reshape(pairs, (-1, 2)).T
        self._conditions = list(places)

    def _flags(self, cells: Cells) -> Bools:
        return np.array([condition.rows(cells) for condition in self._conditions])

    def masks(self, cells: Cells) -> Iterator[Bools]:
        flags = self._flags(cells)
        for cut in slices(len(self._first), len(cells), 4 * MASK_CELLS):
            yield (flags[self._first[cut]] & flags[self._second[cut]]).T

    def __call__(self, cells: Cells, units: Units) -> Floats:
        if len(cells) < _PRODUCT_ROWS * units.count:
            return np.asarray(super().__call__(cells, units))
        flags = self._flags(cells)
        counts = np.empty((units.count, len(self._first)), np.float32)
        for unit in range(units.count):
            rows = np.flatnonzero(units.of_rows == unit)
            met = flags[:, rows].astype(np.float32)
            weighted = met if units.weights is None else met * units.weights[rows]
            counts[unit] = (weighted @ met.T)[self._first, self._second]
        return counts


@stored("Segment")
@dataclass(frozen=True, eq=False)
class Segment(Slice):
    """The rows in both of two slices."""

    first: Slice
    second: Slice

    kind, counter, is_costly, can_narrow = "segment", _SegmentCounter, True, False

    @classmethod
    def of(cls, one: Slice, other: Slice) -> "Segment":
        """Join two conditions, with a category first."""
        if one.is_span and not other.is_span:
            one, other = other, one
        return cls(one.columns + other.columns, one, other)

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        conditions, halves = coarse_conditions(pilot, limits.SEGMENTED_COLUMNS)
        if not conditions:
            return []
        columns = np.array([rule.columns[0] for rule in conditions])
        is_tail = np.array([rule.is_span for rule in conditions])
        is_half = np.array([rule in halves for rule in conditions])
        flags = np.array([rule.rows(pilot.cells) for rule in conditions], np.float32)
        together = flags @ flags.T
        sizes = together.diagonal()
        first, second = np.triu_indices(len(conditions), 1)
        both, n_tails = together[first, second], 1 * is_tail[first] + is_tail[second]
        is_useful = (
            (columns[first] != columns[second])
            & (both >= 2 * FEWEST_ROWS)
            # Otherwise the segment has nearly the same rows as one of its conditions.
            & (both < 0.9 * np.minimum(sizes[first], sizes[second]))
            # The panel's correlations already see two numbers' halves.
            & ((n_tails < 2) | ~(is_half[first] | is_half[second]))
        )
        # Corners of two numbers have little prior, which many would spread too thin.
        corners = np.flatnonzero(is_useful & (n_tails == 2))
        by_size = corners[np.argsort(-both[corners], kind="stable")]
        is_useful[by_size[limits.SEGMENTS_OF_NUMBERS :]] = False
        kept = np.flatnonzero(is_useful)
        n_useful = len(kept)
        # A number within a category comes first, and the larger segments of each sort.
        rank = np.array([1, 0, 2])[n_tails[kept]]
        kept = np.sort(kept[np.lexsort((-both[kept], rank))[: limits.SEGMENTS]])
        pilot.covered("segments", len(kept), n_useful)
        return [
            Listed(cls.of(conditions[i], conditions[j]), _FAMILIES[n])
            for i, j, n in np.c_[first, second, n_tails][kept].tolist()
        ]

    @property
    def parts(self) -> tuple[Slice, Slice]:
        return self.first, self.second

    @property
    def subject(self) -> int:
        return self.columns[-1]

    def rows(self, cells: Cells) -> Bools:
        return self.first.rows(cells) & self.second.rows(cells)

    def name(self, schema: Schema) -> str:
        return f"{self.first.name(schema)} and {self.second.name(schema)}"

    def quoted(self, j: int) -> list[float | str]:
        return self.first.quoted(j) + self.second.quoted(j)


def coarse_conditions(pilot: Tallied, n_columns: int) -> tuple[list[Slice], set[Slice]]:
    """Return the first columns' common values and tails, and which tails are halves."""
    tallies = dict(list(pilot.tallies.items())[:n_columns])
    # In a table of numbers alone, the correlations cover the other pairs, or say so.
    n_pairs = math.comb(len(pilot.tallies), 2)
    if pilot.cells.schema.levels or n_pairs > limits.CORRELATED_PAIRS:
        pilot.covered("columns for segments", len(tallies), len(pilot.tallies))
    if len(tallies) < 2:
        return [], set()
    numbers = [j for j in pilot.numbers if j in tallies]
    graded = {j: tallies[j] for j in numbers if len(tallies[j].values) > _FEW_VALUES}
    tails = coarse_tails(graded, pilot.cells.schema, (_CORNER, 0.5))
    rules: list[Slice] = []
    halves: set[Slice] = set()
    for j, tally in tallies.items():
        n_rows = tally.weights.sum() + tally.n_empty
        least = max(_LEAST_SHARE * n_rows, FEWEST_ROWS)
        if j not in graded:
            is_common = (tally.counts >= least) & (tally.counts <= n_rows - least)
            rules += [Value((j,), value) for value in tally.values[is_common].tolist()]
        for sign in 1, -1:
            corner, half = tails.get((j, sign, _CORNER)), tails.get((j, sign, 0.5))
            rules += [corner] if corner else []
            if half and not (corner and vars(half) == vars(corner)):
                rules.append(half)
                halves.add(half)
        if least <= tally.n_empty <= n_rows - least:
            rules.append(Empty((j,)))
    return rules, halves
