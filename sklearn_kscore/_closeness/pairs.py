"""Coarse conditions on every pair of columns, counted in one matrix product."""

from dataclasses import dataclass

import numpy as np

from .. import _limits as limits
from .._core.memory import slices
from .._features.cells import Cells
from .._features.slices.base import Slice
from .._features.slices.segments import Segment, coarse_conditions
from .._features.tallies import Tallied
from .._input.reading.tables import Schema
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .bounds import BestFilters, ceiling_of, gaps_of

# Only so many pairs could become findings. The upper bound is over all of them.
_MOST_LISTED = 200
_CELLS_AT_ONCE = 2**22


@stored("Agreement")
@dataclass(frozen=True, eq=False)
class Agreement(Slice):
    """The rows in both of two slices or in neither, which a correlation moves."""

    first: Slice
    second: Slice

    kind = "segment"

    def rows(self, cells: Cells) -> Bools:
        return np.asarray(self.first.rows(cells) == self.second.rows(cells))

    def name(self, schema: Schema) -> str:
        return f"{self.first.name(schema)} and {self.second.name(schema)}, or neither"

    def quoted(self, j: int) -> list[float | str]:
        return self.first.quoted(j) + self.second.quoted(j)


class PairSearch:
    """Joins any two conditions, and lets each column's most even one agree with all."""

    def __init__(self, pilot: Tallied) -> None:
        conditions = coarse_conditions(pilot, len(pilot.tallies))[0]
        columns = np.array([rule.subject for rule in conditions], np.intp)
        unevenness = [abs(rule.rows(pilot.cells).mean() - 0.5) for rule in conditions]
        order = np.lexsort((np.round(unevenness, 2), columns))
        ranks = np.argsort(order) - np.searchsorted(columns[order], columns)
        kept = np.sort(np.argsort(ranks, kind="stable")[: limits.CLOSENESS_CONDITIONS])
        self._conditions = [conditions[i] for i in kept.tolist()]
        self._columns, self._is_even = columns[kept], ranks[kept] == 0
        pilot.covered("conditions for pairs", len(kept), len(conditions))

    def count(self, cells: Cells, labels: Ints) -> Floats:
        flags = np.array([rule.rows(cells) for rule in self._conditions], bool)
        flags = flags.reshape(-1, len(cells))
        sums = np.zeros((2, len(flags), len(flags)))
        for label in 0, 1:
            rows = np.flatnonzero(labels == label)
            for cut in slices(len(rows), len(flags), _CELLS_AT_ONCE):
                block = flags[:, rows[cut]].astype(np.float32)
                sums[label] += block @ block.T
        return sums

    def find(self, sums: Floats, sizes: Floats, z: float) -> BestFilters:
        first, second = np.nonzero(self._columns[:, None] < self._columns)
        both, alone = sums[:, first, second], sums.diagonal(axis1=1, axis2=2)
        even = np.flatnonzero(self._is_even[first] & self._is_even[second])
        one_only = alone[:, first[even]] + alone[:, second[even]] - 2 * both[:, even]
        shares = np.hstack([both, sizes - one_only]) / sizes
        at = np.r_[: len(first), even]
        best = np.argsort(-gaps_of(shares), kind="stable")[:_MOST_LISTED]
        rules: list[Slice] = []
        for i in best.tolist():
            one, other = (self._conditions[side[at[i]]] for side in (first, second))
            agreement = Agreement(one.columns + other.columns, one, other)
            rules.append(Segment.of(one, other) if i < len(first) else agreement)
        ceiling, log_tries = ceiling_of(shares, sizes, z), np.log(max(len(at), 1))
        return BestFilters(rules, shares[:, best], sizes, ceiling, log_tries)
