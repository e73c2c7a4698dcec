"""The total variation between two tables' counts of values, of shape (2, values).

It is the gap of the best set of values. In the counts themselves it errs high, and in a
set that is learned on some rows and counted on others it errs low.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import binom

from .._typing import Floats, Ints


def effective_number(counts: Ints) -> float:
    """Return how many equally common values would add as much noise as these do."""
    return float(np.sqrt(counts.sum(axis=0) / counts.sum()).sum() ** 2)


def upper_bound(counts: Ints, reach: float) -> float:
    """Bound the total variation. `reach` is its standard error times a quantile.

    The mean of an observed absolute difference is convex in the true one. For a given
    total variation, the observed one is therefore least on average if every value is
    off by equally many standard errors. The bound is the total variation at which that
    average is the observed one plus `reach`.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / sizes
    wanted = np.abs(shares[1] - shares[0]).sum() / 2 + reach
    noise = np.sqrt((shares * (1 - shares) / sizes).sum(axis=0)).sum() / 2 + 1e-300

    def surplus(total: float) -> float:
        x = min(total / noise, 40)  # the normal density is 0 from here on
        folded = noise * np.sqrt(2 / np.pi) * np.exp(-x * x / 2)
        return float(folded + total * (2 * ndtr(x) - 1) - wanted)

    return 0.0 if surplus(0) >= 0 else float(brentq(surplus, 0, wanted + 1))


def excess(counts: Ints) -> float:
    """Return by how many standard deviations the counts differ more than by chance."""
    totals = counts.sum(axis=0)
    share = counts[0].sum() / totals.sum()
    # This is de Moivre's formula for the mean absolute deviation of a binomial count.
    above = np.floor(totals * share) + 1
    means = 2 * above * (1 - share) * binom.pmf(above, totals, share)
    variance = (totals * share * (1 - share) - means**2).sum()
    surplus = (np.abs(counts[0] - totals * share) - means).sum()
    return float(surplus / np.sqrt(max(variance, 1e-9)))


def cross_fitted(
    counts: Ints, side: int, n_folds: int, rng: np.random.Generator
) -> Floats:
    """Count each fold's rows in the set that the other folds choose.

    That set is the values that the second table favours if `side` is 1, and else the
    first. A set that favours the wrong table has no gap, so its counts are evened out.
    """
    sizes = counts.sum(axis=1)
    folds = rng.multinomial(counts, np.full(n_folds, 1 / n_folds))
    others = counts[..., None] - folds
    is_in = side * (others[1] * float(sizes[0]) - others[0] * float(sizes[1])) > 0
    inside = (folds * is_in).sum(axis=(1, 2))
    if side * (inside[1] / sizes[1] - inside[0] / sizes[0]) < 0:
        return np.asarray(sizes * inside.sum() / sizes.sum())
    return np.asarray(inside * 1.0)
