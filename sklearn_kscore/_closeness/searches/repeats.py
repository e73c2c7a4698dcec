"""The rows that repeat within their own table."""

from typing import Any

import numpy as np

from ..._features.cells import Cells
from ..._features.slices.copies import Copies, key_limit
from ..._features.tallies import Tallied
from ..._typing import Floats, Ints
from .base import Found, ceiling_of

# Repeated rows come at least in twos, which about doubles the variance of their share.
_VARIANCE = 2.0


class RepeatSearch:
    """Compares the shares of repeated rows, in equally many rows of each table."""

    def __init__(self, pilot: Tallied, n_rows: int, seed: int) -> None:
        self._rules = [entry.rule for entry in Copies.choose(pilot)]
        self._limit, self._seed = key_limit(n_rows), seed

    def count(self, cells: Cells, labels: Ints) -> list[Any]:
        hashes = [rule.hashes(cells) for rule in self._rules]
        kept = [(own <= self._limit, own) for own in hashes]
        return [[[own[at & (labels == c)] for c in (0, 1)] for at, own in kept]]

    def find(self, sums: list[Any], sizes: Floats, z: float) -> Found:
        rng, n_rows = np.random.default_rng(self._seed), sizes.min()
        # Of a very large table, only the rows with low hashes were kept.
        n_kept = n_rows * (int(self._limit) / 2**64)
        shares = np.zeros((2, len(self._rules)))
        for c, i in np.ndindex(shares.shape):
            hashes = np.concatenate([part[i][c] for part in sums])
            # More rows would repeat more often, so the larger table is thinned.
            hashes = rng.permutation(hashes)[
                : round(len(hashes) * n_rows / sizes[c, 0])
            ]
            n_single = np.count_nonzero(np.unique(hashes, return_counts=True)[1] == 1)
            shares[c, i] = max(round(1 - n_single / n_kept, 12), 0)
        sizes = np.full((2, 1), n_kept)
        ceiling = ceiling_of(shares, sizes, z * np.sqrt(_VARIANCE))
        log_tries = np.log(len(self._rules))
        return Found(self._rules, shares, sizes, ceiling, log_tries, _VARIANCE)
