"""Weights that give the reference rows the new rows' means: kernel mean matching.

The log of a weight is linear in the features, of which the classifier's log density
ratio is one. As in Zubizarreta's stable balancing weights, a gap that chance explains
is left alone, since closing it would only add noise.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from .. import _limits as limits
from .._core.columns import column_basis, normal_scores
from .._typing import Bools, Floats

# In standard errors, the gap that may remain. One that is significant at this level,
# among all features, is closed in full.
_ALLOWED, _LEVEL = 2, 0.02
# In standard errors, the ridge that keeps the weights finite if no match exists.
_RIDGE = 0.25
# Budgets of memory. The features with the widest gaps are kept.
_MOST_FEATURES, _FEWEST_FEATURES, _MOST_CELLS = 500, 100, 2**25
# A category needs this many rows for a feature of its own.
_FEWEST_ROWS = 10


def match(
    numbers: Floats, is_category: Bools, n_reference: int, target: Bools
) -> Floats:
    """Return the density ratio of the first rows, and of the `target` among the rest.

    The first rows' ratios have mean 1. None is above the root of their number, as in
    Ionides's truncation.
    """
    n, n_target = n_reference, int(target.sum())
    if n_target < 2:
        return np.ones(n + n_target)
    used = np.r_[np.ones(n, bool), target]
    most = int(np.clip(_MOST_CELLS // used.sum(), _FEWEST_FEATURES, _MOST_FEATURES))
    found: list[tuple[float, Floats]] = []
    for n_tried, feature in enumerate(_features(numbers[used], is_category, n), 1):
        if np.ptp(feature[:n]) > 1e-9 * np.ptp(feature):
            standard = (feature - feature[:n].mean()) / feature.std()
            found.append((standard[n:].mean(), standard))
        if n_tried % 50 == 0:
            found = sorted(found, key=lambda pair: -abs(pair[0]))[:most]
    if not found:
        return np.ones(n + n_target)
    gaps, features = map(np.array, zip(*found, strict=True))
    error = np.sqrt(1 / n + 1 / n_target)
    slopes, offset = _solve(features[:, :n], gaps, error, n_tried)
    ratios = expit(slopes @ features + offset)
    return np.asarray(ratios / ratios[:n].mean())


def _clear(n_tried: int) -> float:
    return float(-ndtri(_LEVEL / 2 / n_tried))


def _features(numbers: Floats, is_category: Bools, n: int) -> Iterator[Floats]:
    """Yield each column's basis, and the products of ranks that clearly moved."""
    for cells, has_codes in zip(numbers.T, is_category, strict=True):
        yield from column_basis(cells, has_codes, least_rows=_FEWEST_ROWS)
    paired = np.flatnonzero(~is_category)[: limits.MATCHED_CORRELATED_COLUMNS]
    scores = np.tanh(normal_scores(numbers[:, paired]))
    scores -= scores.mean(axis=0)
    old, new = scores[:n], scores[n:]
    gaps = np.triu(new.T @ new / len(new) - old.T @ old / n, 1)
    variances = (scores**2).T @ scores**2 * (1 / n + 1 / len(new)) / len(scores)
    is_clear = gaps**2 > _clear(gaps.size + 1) ** 2 * variances
    yield from (scores[:, i] * scores[:, j] for i, j in np.argwhere(is_clear))


def _solve(
    features: Floats, gaps: Floats, error: float, n_tried: int
) -> tuple[Floats, float]:
    """Solve the dual problem, a lasso, with a slope's two signs as two variables."""
    k, n = features.shape
    most, ridge = np.sqrt(n), _RIDGE * error
    allowed = _ALLOWED * error * (np.abs(gaps) < _clear(n_tried) * error)

    def loss(x: Floats) -> tuple[float, Floats]:
        slopes = x[:k] - x[k:-1]
        scores = x[-1] + slopes @ features - np.log(most - 1)
        value = most * np.logaddexp(0, scores).mean() - x[-1] - slopes @ gaps
        value += ridge * (slopes @ slopes) / 2 + allowed @ (x[:k] + x[k:-1])
        weights = most * expit(scores)
        left = features @ weights / n - gaps + ridge * slopes
        return value, np.r_[allowed + left, allowed - left, weights.mean() - 1]

    best = minimize(
        loss,
        np.zeros(2 * k + 1),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, np.inf)] * (2 * k) + [(-np.inf, np.inf)],
        options={"maxiter": 300, "gtol": error / 100},
    )
    return best.x[:k] - best.x[k:-1], float(best.x[-1] - np.log(most - 1))
