"""What every search for a filter provides, and the bounds on a gap in share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from .._features.cells import Cells
from .._features.slices.base import Slice
from .._typing import Floats, Ints

# Each fold helps to choose the filters of the others, so the folds' counts are
# correlated. That can at most double the variance of their sum.
CROSS_FIT_VARIANCE = 2.0


class BestFilters(NamedTuple):
    """A search's best `rules`, with their `shares` of shape (2, rules).

    `ceiling` is an upper confidence bound on the gap of every filter that the search
    stands for, listed or not. `log_tries` is the log of the number of filters that each
    rule was the best of, and `variance` multiplies the binomial variance of its gap.
    `crowded` has further bounds, for the columns that have very many values.
    """

    rules: Sequence[Slice]
    shares: Floats
    sizes: Floats
    ceiling: float
    log_tries: Floats | float
    variance: Floats | float = 1.0
    crowded: Mapping[int, float] = {}

    def tested(self, alpha: float, n_searches: int) -> Floats:
        """Return the gaps' lower bounds and p-values, with Bonferroni's correction."""
        clear = gaps_of(self.shares) - step_of(self.sizes)
        errors = errors_of(self.shares, self.sizes) * np.sqrt(self.variance)
        log_tries = self.log_tries + np.log(2 * n_searches)
        lows = clear + ndtri_exp(np.log(alpha) - log_tries) * errors
        log_pvalues = np.minimum(log_tries + log_ndtr(-clear / errors), 0)
        return np.array([lows, np.exp(log_pvalues)])


class FilterSearch(Protocol):
    """Counts rows in sums that add up, and then finds the largest gaps in the sums."""

    def count(self, cells: Cells, labels: Ints) -> Any:
        """Return the sums of some rows, whose `labels` are 0 or 1."""

    def find(self, sums: Any, sizes: Floats, z: float) -> BestFilters:
        """Bound the gaps by `z` standard errors. `sizes` has shape (2, 1)."""


def gaps_of(shares: Floats) -> Floats:
    """Return the differences between two tables' shares."""
    return np.asarray(np.abs(shares[1] - shares[0]))


def errors_of(shares: Floats, sizes: Floats) -> Floats:
    """Return Agresti and Caffo's standard errors, which hold near shares of 0 and 1."""
    shares = (shares * sizes + 2) / (sizes + 4)
    return np.asarray(np.sqrt((shares * (1 - shares) / sizes).sum(axis=0)))


def step_of(sizes: Floats) -> float:
    """Return the correction for counts being whole."""
    return float((0.5 / sizes).sum())


def ceiling_of(
    shares: Floats, sizes: Floats, z: float, n_folds: float = np.inf
) -> float:
    """Return the largest of some filters' upper bounds.

    It holds if the bound of the truly largest gap does, so it needs no correction.
    A cross-fitted filter was learned without one of `n_folds`, and all rows would have
    found a better one. Its gap grows at most about as the root of the rows, which the
    bound allows for. It adds at most `z` standard errors, so that more rows decide.
    """
    gaps, reach = gaps_of(shares), z * errors_of(shares, sizes)
    unlearned = np.minimum(gaps / np.sqrt(1 - 1 / n_folds) - gaps, reach)
    return float((gaps + unlearned + reach).max(initial=0)) + step_of(sizes)


def largest_error(shares: Floats, sizes: Floats) -> float:
    """Return the largest standard error of any union of bins with these `shares`."""
    # A union holds the fullest bin or leaves it out, so may never be near a half.
    rest = 1 - shares.max(axis=1, keepdims=True)
    return float(errors_of(np.minimum(rest, 0.5), sizes)[0])


def histogram(bins: Ints, labels: Ints, n_bins: int) -> Ints:
    """Count the rows of each table in each bin, with shape (2, bins)."""
    return np.bincount(labels * n_bins + bins, minlength=2 * n_bins).reshape(2, -1)


def stacked(shares: Sequence[Floats]) -> Floats:
    """Join the pairs of shares of any number of rules, with shape (2, rules)."""
    return np.reshape(shares, (-1, 2)).T
