"""Search the bank's slices, and all pairs of conditions, for the largest gap."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _limits as limits
from .._core.memory import slices
from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.slices.base import Slice, Units
from .._features.slices.copies import Copies, key_limit
from .._features.slices.segments import Segment, coarse_conditions
from .._features.slices.values import Empty
from .._features.tallies import Tallied
from .._input.reading.tables import Schema
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .bounds import BestFilters, ceiling_of, gaps_of

# Repeated rows come at least in twos, which about doubles the variance of their share.
_VARIANCE = 2.0

# The hashes of a block of rows, by table and way of repeating.
_Hashes = dict[tuple[int, int], NDArray[np.uint64]]
# Only so many pairs could become findings. The upper bound is over all of them.
_MOST_LISTED = 200
_CELLS_AT_ONCE = 2**22


class ListedSearch:
    """The bank's slices, apart from the segments: the search of pairs has them all."""

    def __init__(self, pilot: Tallied) -> None:
        listed = choose_slices(pilot, without=(Segment,))
        # Where the pilot is constant, a few other rows may still not be.
        self._rules = [entry.rule for entry in listed] or [Empty((0,))]
        self._bank = Bank(self._rules)

    def count(self, cells: Cells, labels: Ints) -> Floats:
        return self._bank.totals(cells.table, Units(labels, 2))

    def find(self, sums: Floats, sizes: Floats, z: float) -> BestFilters:
        shares, log_tries = sums / sizes, np.log(len(self._rules))
        ceiling = ceiling_of(shares, sizes, z)
        return BestFilters(self._rules, shares, sizes, ceiling, log_tries)


class RepeatSearch:
    """Compares the shares of repeated rows, in equally many rows of each table."""

    def __init__(self, pilot: Tallied, n_rows: int, seed: int) -> None:
        self._rules = [entry.rule for entry in Copies.choose(pilot)]
        self._limit, self._seed = key_limit(n_rows), seed

    def count(self, cells: Cells, labels: Ints) -> list[_Hashes]:
        kept: _Hashes = {}
        for i, rule in enumerate(self._rules):
            hashes = rule.hashes(cells)
            for label in 0, 1:
                kept[label, i] = hashes[(hashes <= self._limit) & (labels == label)]
        return [kept]

    def find(self, sums: list[_Hashes], sizes: Floats, z: float) -> BestFilters:
        rng, n_rows = np.random.default_rng(self._seed), sizes.min()
        # Of a very large table, only the rows with low hashes were kept.
        n_kept = n_rows * (int(self._limit) / 2**64)
        shares = np.zeros((2, len(self._rules)))
        for label, i in np.ndindex(shares.shape):
            hashes = rng.permutation(np.concatenate([part[label, i] for part in sums]))
            # More rows would repeat more often, so the larger table is thinned.
            hashes = hashes[: round(len(hashes) * n_rows / sizes[label, 0])]
            n_single = np.count_nonzero(np.unique(hashes, return_counts=True)[1] == 1)
            shares[label, i] = max(round(1 - n_single / n_kept, 12), 0)
        sizes, log_tries = np.full((2, 1), n_kept), np.log(len(self._rules))
        ceiling = ceiling_of(shares, sizes, z * np.sqrt(_VARIANCE))
        return BestFilters(self._rules, shares, sizes, ceiling, log_tries, _VARIANCE)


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
