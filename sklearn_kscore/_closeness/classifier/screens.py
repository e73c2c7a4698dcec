"""Find where trees should look. `contrast` has the rows' weights, signed by table."""

from dataclasses import dataclass

import numpy as np

from ... import _limits as limits
from ..._core.memory import slices
from ..._storage import stored
from ..._typing import Floats, Ints
from .bins import Codes

# Products of four are tested among this many columns, and of three among more.
_FOURFOLD, _CELLS_AT_ONCE = 30, 2**21
# So many interactions are given to the trees as starts.
_MOST_STARTS = 3

# The column and the last bin on the left, for each of a tree's first levels.
Start = list[tuple[int, int]]


@stored("Parity")
@dataclass(frozen=True, eq=False)
class Parity:
    """The product of some columns' signs, each of which is 1 above the column's cut.

    As a classifier of its own, it is free of the noise that trees add to it.
    """

    start: Start
    sign: float = 1.0

    @classmethod
    def fit(cls, codes: Codes, contrast: Floats, start: Start) -> "Parity":
        """Choose the sign. Without a `start`, no row favours table 1."""
        sign = np.sign(cls(start).scores(codes) @ contrast) if start else 0
        return cls(start, float(sign))

    def scores(self, codes: Codes) -> Floats:
        """Return a score for each row, which is positive if it favours table 1."""
        n_below = sum(
            (codes[j] <= cut for j, cut in self.start), np.zeros(codes.shape[1])
        )
        return np.asarray(self.sign * (1 - 2 * (n_below % 2)))

    def importances(self, codes: Codes) -> Floats:
        """Return 1 for each of its columns, and 0 for the others."""
        return np.isin(np.arange(len(codes)), [j for j, _ in self.start]) * 1.0


def most_different(codes: Codes, contrast: Floats) -> Ints:
    """Return all columns, or of many those that differ most, alone or in a pair."""
    if len(codes) <= limits.CLOSENESS_TREE_COLUMNS:
        return np.arange(len(codes))
    alone = np.empty(len(codes))
    for j, own in enumerate(codes):
        sums, squares = np.bincount(own, contrast), np.bincount(own, contrast**2)
        n_bins = np.count_nonzero(squares)
        # This is Fisher's normal approximation to a chi-squared statistic.
        statistic = (sums**2 / (squares + 1e-9)).sum()
        alone[j] = np.sqrt(2 * statistic) - np.sqrt(2 * n_bins - 1)
    centred = (codes - codes.mean(axis=1, keepdims=True)).astype(np.float32)
    centred /= centred.std(axis=1, keepdims=True) + 1e-9
    paired = np.abs(centred * contrast.astype(np.float32) @ centred.T)
    np.fill_diagonal(paired, 0)
    # Chance alone makes the largest of a column's pairs about this large.
    by_chance = np.sqrt(2 * np.log(len(codes)))
    paired = paired.max(axis=1) / np.linalg.norm(contrast) - by_chance
    return np.sort(
        np.argsort(-np.maximum(alone, paired), kind="stable")[
            : limits.CLOSENESS_TREE_COLUMNS
        ]
    )


def interactions(codes: Codes, contrast: Floats) -> list[Start]:
    """Return the first splits of trees that lead to a change in up to four columns.

    Such a change may show in no single split, so a greedy tree finds it only by luck.
    Here each column is cut in half, and all products of the halves' signs are tested.
    """
    n_columns, n_rows = codes.shape
    cuts = [int(np.abs(np.bincount(c).cumsum() - n_rows / 2).argmin()) for c in codes]
    # With a row of ones, the products of two rows include the single columns.
    signs = np.vstack([codes > np.c_[cuts], np.ones(n_rows, bool)]) * np.float32(2) - 1
    left = np.array(np.triu_indices(len(signs), 1))
    right = left if n_columns <= _FOURFOLD else left[:, left[1] == n_columns]
    unit = (contrast / np.linalg.norm(contrast)).astype(np.float32)
    scores = np.zeros((left.shape[1], right.shape[1]), np.float32)
    for cut in slices(n_rows, left.shape[1], _CELLS_AT_ONCE):
        one, other = (signs[i, cut] * signs[k, cut] for i, k in (left, right))
        scores += one @ (other * unit[cut]).T
    found: list[set[int]] = []
    by_chance = np.sqrt(2 * np.log(scores.size))
    above = np.flatnonzero(np.abs(scores) > by_chance)
    for at in above[np.argsort(-np.abs(scores.flat[above]), kind="stable")].tolist():
        i, k = divmod(at, right.shape[1])
        # The square of a sign is 1, so a column that occurs twice drops out.
        columns = (set(left[:, i].tolist()) ^ set(right[:, k].tolist())) - {n_columns}
        if len(columns) > 1 and columns not in found:
            found.append(columns)
        if len(found) == _MOST_STARTS:
            break
    return [[(j, cuts[j]) for j in sorted(columns)] for columns in found]
