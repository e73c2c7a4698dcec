"""The slices that the test and the monitor count too: the bank's, and repeated rows."""

import numpy as np
from numpy.typing import NDArray

from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.slices.base import Units
from .._features.slices.copies import Copies, key_limit
from .._features.slices.segments import Segment
from .._features.slices.values import Empty
from .._features.tallies import Tallied
from .._typing import Floats, Ints
from .bounds import BestFilters, ceiling_of

# Repeated rows come at least in twos, which about doubles the variance of their share.
_VARIANCE = 2.0

# The hashes of a block of rows, by table and way of repeating.
_Hashes = dict[tuple[int, int], NDArray[np.uint64]]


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
