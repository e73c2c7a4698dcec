"""Find the columns that follow the target only in pairs, as in an XOR.

Each cell counts only by the side of its column's middle on which it lies. All products
then have about the same variance, so one matrix product screens thousands of columns.
"""

import numpy as np

from .._core.columns import commonest
from .._core.conditional.terms import Dictionary
from .._core.matrices import dense
from .._core.memory import slices
from .._core.ranking.histograms import Labelled
from .._typing import Floats, Ints

# The most outputs that are tried, and pairs that are returned: time budgets.
_MOST_OUTPUTS, _MOST_PAIRS = 6, 50
# A pattern that a tenth of the rows break keeps this share of its z².
_IMPERFECT = 0.8**2


def paired_columns(pool: Labelled, outputs: Floats, weights: Floats) -> Ints:
    """Return the columns of the pairs whose product follows an output beyond chance."""
    targets = outputs.T[commonest(outputs.var(axis=0), _MOST_OUTPUTS)] * weights
    targets /= np.maximum(np.linalg.norm(targets, axis=1, keepdims=True), 1e-300)
    # At this z², Hoeffding's bound times the number of sums is 1.
    needed = 2 * np.log(pool.values.shape[1] ** 2 * len(targets))
    targets = targets[_IMPERFECT * np.abs(targets).sum(axis=1) ** 2 > needed]
    if not len(targets):
        return np.empty(0, np.intp)
    sides = Dictionary(dense(pool.values), pool.categorical, 1).first[0] > 0
    n_above = sides.sum(axis=1)
    usable = np.flatnonzero(np.minimum(n_above, len(weights) - n_above) > needed)
    signs = sides[usable].astype(np.float32)
    signs -= (signs @ (weights / weights.sum()).astype(np.float32))[:, None]
    signs /= signs.std(axis=1, keepdims=True)
    found, squares = [], []
    for target in targets.astype(np.float32):
        pairs = _strongest_pairs(signs, target)
        products = signs[pairs].prod(axis=1)
        products -= products.mean(axis=1, keepdims=True)
        variances = np.maximum(products**2 @ target**2, products.var(axis=1))
        found.append(pairs)
        squares.append((products @ target) ** 2 / np.maximum(variances, 1e-30))
    best = commonest(np.concatenate(squares), _MOST_PAIRS, needed)
    return usable[np.vstack(found)[best].ravel()]


def _strongest_pairs(signs: Floats, target: Floats) -> Ints:
    """Pair each row of `signs` with its best later one, and return the best pairs."""
    partners, strengths = np.zeros(len(signs), np.intp), np.zeros(len(signs))
    for cut in slices(len(signs), 1, 256):
        sums = (signs[cut] * target) @ signs[cut.start :].T
        sums[np.tril_indices(len(sums))] = 0
        best = np.abs(sums, out=sums).argmax(axis=1)
        partners[cut], strengths[cut] = cut.start + best, sums[range(len(best)), best]
    firsts = commonest(strengths, _MOST_PAIRS, 1e-6)
    return np.column_stack([firsts, partners[firsts]])
