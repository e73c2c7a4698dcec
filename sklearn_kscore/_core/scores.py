"""Normal scores: the standard normal quantile at each value's mid-rank."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from .._typing import Floats


def normal_scores(values: Floats) -> Floats:
    """Return the normal score of each value within its column, and 0 for NaN.

    Ties share their average rank. Only the filled cells of a column are ranked.
    """
    # Newer SciPy ranks in the precision of its input, which is too coarse if single.
    values = np.asarray(values, dtype=np.float64)
    filled = ~np.isnan(values)
    ranks = rankdata(values, axis=0, nan_policy="propagate" if filled.all() else "omit")
    shares = (ranks - 0.5) / np.maximum(filled.sum(axis=0), 1)
    return np.asarray(ndtri(np.where(filled, shares, 0.5)))


def scores_of_shares(shares: Floats) -> Floats:
    """Return the normal score of each of some ordered groups, given their shares.

    The shares add up to 1 along the last axis. An empty group at either end has no
    finite score.
    """
    return np.asarray(ndtri(shares.cumsum(axis=-1) - shares / 2))
