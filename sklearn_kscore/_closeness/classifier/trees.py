"""Boosted trees, for changes that take several columns together.

scikit-learn's own keep their nodes in private attributes, which a finding cannot store.
These are fitted by least squares to signs, one level of a tree at a time.
"""

from dataclasses import dataclass

import numpy as np

from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from .bins import Codes, ColumnBins
from .screens import Parity, Start, interactions, most_different

# The settings follow the trees of the test's effect size: 32 leaves, large steps, and a
# patient stop, because an interaction may show only after a plateau.
_DEPTH, _RATE, _MOST_TREES, _PATIENCE, _VALIDATION_SHARE = 5, 0.2, 150, (5, 30), 0.1
# Few rows cannot pay for a long search, so there is one round of patience for so many.
_ROWS_PER_ROUND = 100
# A leaf has at least this many rows, and this share of them.
_LEAF_ROWS, _LEAF_SHARE = 20, 0.005
# A few trees beyond the best are kept, since a slight gain may not show in validation.
_SPARE_TREES = 5
# A split moves the leaves as far as its gain exceeds chance, but at least this share of
# the way, so that the next tree differs. The figure is empirical.
_LEAST_TRUST = 0.2


@stored("BinnedTrees")
@dataclass(frozen=True, eq=False)
class BinnedTrees:
    """For each tree and node, the column that it reads and the bins that go right.

    The children of node i are 2i + 1 and 2i + 2. `gains` are by column.
    """

    columns: Ints
    goes_right: Bools
    leaves: Floats
    gains: Floats

    @classmethod
    def fit(
        cls, codes: Codes, is_second: Bools, bins: ColumnBins
    ) -> tuple["BinnedTrees", Parity]:
        """Fit rows that are in random order. Return the best interaction too."""
        # Both tables get the same total weight.
        weights = 0.5 / np.where(is_second, is_second.mean(), 1 - is_second.mean())
        residuals = 2.0 * is_second - 1
        used = most_different(codes, weights * residuals)
        own, n_fit = codes[used], round((1 - _VALIDATION_SHARE) * len(weights))
        patience = np.clip(n_fit // _ROWS_PER_ROUND, *_PATIENCE)
        starts = interactions(own, weights * residuals)
        best = [(int(used[j]), cut) for start in starts[:1] for j, cut in start]
        parity = Parity.fit(codes, weights * residuals, best)
        is_text, losses = ~bins.is_ordered[used], [weights[n_fit:].sum()]
        trees: list[tuple[Ints, Bools, Floats, Floats]] = []
        while len(trees) < min(np.argmin(losses) + patience, _MOST_TREES):
            start = starts[len(trees)] if len(trees) < len(starts) else []
            tree = _grow(
                own, residuals[:n_fit], weights[:n_fit], is_text, bins.count, start
            )
            residuals -= tree[2][tree[4]]
            trees.append(tree[:4])
            losses.append(weights[n_fit:] @ residuals[n_fit:] ** 2)
        kept = trees[: np.argmin(losses) + _SPARE_TREES]
        columns, right, leaves, gains = map(np.array, zip(*kept, strict=True))
        by_column = np.bincount(used[columns].ravel(), gains.ravel(), len(codes))
        return cls(used[columns], right, leaves, by_column * 1.0), parity

    def importances(self, codes: Codes) -> Floats:
        """Return each column's gain beyond chance, which needs no rows."""
        return self.gains

    def scores(self, codes: Codes) -> Floats:
        """Return a score for each row, which is positive if it favours table 1."""
        rows, total = np.arange(codes.shape[1]), np.zeros(codes.shape[1])
        for columns, right, leaves in zip(
            self.columns, self.goes_right, self.leaves, strict=True
        ):
            at = np.zeros(len(rows), np.intp)
            for _ in range(_DEPTH):
                at = 2 * at + 1 + right[at, codes[columns[at], rows]]
            total += leaves[at - len(columns)]
        return total


def _grow(
    codes: Codes,
    residuals: Floats,
    weights: Floats,
    is_text: Bools,
    n_bins: int,
    start: Start,
) -> tuple[Ints, Bools, Floats, Floats, Ints]:
    """Fit a tree to the first rows. Return its arrays, and the leaf of every row."""
    n_fit, pulls = len(weights), weights * residuals
    least, noise = max(_LEAF_ROWS, _LEAF_SHARE * n_fit), (pulls**2).mean() + 1e-12
    by_chance = 2 * np.log(len(codes) * n_bins)
    rows, levels = np.arange(codes.shape[1]), []
    at, means, leaves = np.zeros(len(rows), np.intp), np.zeros(1), np.zeros(1)
    for depth in range(_DEPTH):
        if depth < len(start):
            (j, cut), gains = start[depth], np.zeros(2**depth)
            columns = np.full(2**depth, j)
            right = np.tile(np.arange(n_bins) > cut, (2**depth, 1))
        else:
            sums, firsts = (
                np.empty((2, len(codes), 2**depth * n_bins)),
                at[:n_fit] * n_bins,
            )
            for j, own in enumerate(codes):
                places = firsts + own[:n_fit]
                sums[0, j] = np.bincount(places, pulls, sums.shape[2])
                sums[1, j] = np.bincount(places, weights, sums.shape[2])
            by_node = sums.reshape(2, len(codes), -1, n_bins)
            columns, right, gains = _splits(by_node, is_text, least, noise)
        levels.append((columns, right, np.maximum(gains - by_chance, 0)))
        at = 2 * at + right[at, codes[columns[at], rows]]
        pull, weight = (
            np.bincount(at[:n_fit], x, 2 * len(means)) for x in (pulls, weights)
        )
        parents, means = means.repeat(2), pull / (weight + 1)
        trust = np.maximum(1 - by_chance / np.maximum(gains, 1), _LEAST_TRUST)
        # A start has been tested, so it is learned in one step.
        rates = 1 if depth < len(start) else _RATE * trust.repeat(2)
        leaves = leaves.repeat(2) + rates * (means - parents)
        if depth == len(start) - 1:
            for _, _, own in levels:
                own += means @ pull / noise / len(own)
    columns, right, gains = map(np.concatenate, zip(*levels, strict=True))
    return columns, right, leaves, gains, at


def _splits(
    sums: Floats, is_text: Bools, least: float, noise: float
) -> tuple[Ints, Bools, Floats]:
    """Return each node's best column, the bins that go right, and its gain.

    `sums` has the weighted residuals and the weights, by column, node and bin.
    """
    _, n_columns, n_nodes, n_bins = sums.shape
    order = np.tile(np.arange(n_bins), (n_columns, n_nodes, 1))
    text = sums[:, is_text]
    order[is_text] = np.argsort(text[0] / (text[1] + _LEAF_ROWS), kind="stable")
    sums[:, is_text] = np.take_along_axis(text, order[None, is_text], axis=3)
    pull, weight = sums.cumsum(axis=3)
    total, rest = weight[..., -1:] + 1e-9, weight[..., -1:] - weight
    gains = (
        (pull - weight * pull[..., -1:] / total) ** 2 * total / (weight * rest + 1e-9)
    )
    gains[np.minimum(weight, rest) < least] = -np.inf
    cuts, gains = gains.argmax(axis=2), gains.max(axis=2) / noise
    # Sorting categories by their residuals gains 2/π for each of them by chance.
    gains[is_text] -= 2 / np.pi * np.maximum(np.count_nonzero(text[1], axis=2) - 8, 0)
    best, nodes = gains.argmax(axis=0), np.arange(n_nodes)
    gain, right = (
        gains[best, nodes],
        np.argsort(order[best, nodes]) > cuts[best, nodes, None],
    )
    return best, right & np.isfinite(gain)[:, None], gain
