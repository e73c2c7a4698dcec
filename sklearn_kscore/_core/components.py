"""Features that describe how standardised columns vary together."""

from itertools import pairwise

import numpy as np

from .. import _limits as limits
from .._typing import Floats, Ints
from .memory import slices

# These are time budgets. With more columns than the first, or more columns than rows,
# the components come from a subset of the rows, bounded by the other two.
_WIDEST_COVARIANCE = 1024
_ROWS_IF_WIDER, _CELLS_IF_WIDER = 512, 2**22
# The ridge, as a share of the mean variance. Without it, axes that hold only rounding
# error would count fully. Its size is empirical.
_RIDGE = 0.03


class Components:
    """Principal components, scaled to nearly equal variance by a light ridge."""

    def __init__(self, X: Floats) -> None:
        n, d = X.shape
        is_tall = d <= min(n, _WIDEST_COVARIANCE)
        n_rows = min(_ROWS_IF_WIDER, max(_CELLS_IF_WIDER // d, 128))
        rows = (X if is_tall else X[:n_rows]).astype(np.float64)
        squares, axes = np.linalg.eigh(rows.T @ rows if is_tall else rows @ rows.T)
        kept = squares > 1e-7 * squares[-1]
        squares, axes = squares[kept], axes[:, kept]
        if not is_tall:
            axes = rows.T @ (axes / np.sqrt(squares))
        variances = squares / len(rows)
        spreads = np.sqrt(variances + _RIDGE * variances.mean())
        self._axes = (axes / spreads).astype(X.dtype)
        # Axes with equal variance could be rotated at will. They are left out, because
        # a statistic on them would break ties between labelings arbitrarily.
        close = np.diff(squares) < 1e-6 * squares[1:]
        self.distinct: Ints = np.flatnonzero(
            ~(np.r_[close, False] | np.r_[False, close])
        )
        # Changes of dependence show most at the two ends of the spectrum, so those get
        # the most prior weight. The exponent is empirical.
        from_end = np.minimum(self.distinct + 1, len(squares) - self.distinct)
        self.priors: Floats = from_end**-1.5

    def __call__(self, X: Floats) -> Floats:
        """Return the scaled components, from the least variance to the most."""
        return np.asarray(X @ self._axes)


class Correlations:
    """Each row's influence on the correlation of each pair of columns."""

    def __init__(self, X: Floats, preferred: Ints) -> None:
        d = X.shape[1]
        takes_all = d * (d - 1) <= 2 * limits.CORRELATED_PAIRS or len(preferred) < 2
        columns = (np.arange(d) if takes_all else preferred)[:_WIDEST_COVARIANCE]
        rows = X[:, columns]
        first, second = np.triu_indices(len(columns), 1)
        halves = (rows.T @ rows)[first, second] / (2 * len(X))
        if len(halves) > limits.CORRELATED_PAIRS:
            # A correlation in one sample shows in the pooled rows too, unless the other
            # sample has the opposite one. So half of the pairs kept are the most
            # correlated, and the others are spread evenly over the rest.
            count = limits.CORRELATED_PAIRS // 2
            strongest = np.argpartition(-np.abs(halves), count)[:count]
            rest = np.delete(np.arange(len(halves)), strongest)
            spread = rest[np.linspace(0, len(rest) - 1, count).astype(int)]
            kept = np.sort(np.r_[strongest, spread])
            first, second, halves = first[kept], second[kept], halves[kept]
        self._columns, places = np.unique(
            columns[np.r_[first, second]], return_inverse=True
        )
        (self._first, self._second), self._halves = np.split(places, 2), halves
        # Between copies of one column, only rounding error would be left.
        varies = np.abs(self._halves) < 0.49999
        self._first, self._second = self._first[varies], self._second[varies]
        self._halves = self._halves[varies, None]

    @property
    def pairs(self) -> Ints:
        """The two columns of each feature, with shape (features, 2)."""
        return self._columns[np.column_stack([self._first, self._second])]

    def __call__(self, X: Floats) -> Floats:
        """Return one feature per pair. Changes of variance alone do not move it."""
        columns = np.ascontiguousarray(X[:, self._columns].T)
        squares = columns * columns
        influence = np.empty((len(self._first), len(X)), X.dtype)
        for cut in slices(*influence.shape, 2**16):
            first, second = self._first[cut], self._second[cut]
            np.multiply(columns[first], columns[second], out=influence[cut])
            both = squares[first]
            both += squares[second]
            both *= self._halves[cut]
            influence[cut] -= both
        return np.asarray(influence.T)

    def summed(self, X: Floats, by_unit: Floats) -> Floats:
        """Sum the features in units that are runs of rows, by one product for each."""
        columns = X[:, self._columns]
        weighted = columns * by_unit.sum(axis=0)[:, None]
        cuts = np.searchsorted(by_unit.argmax(axis=0), np.arange(len(by_unit) + 1))
        grams = np.array([weighted[i:j].T @ columns[i:j] for i, j in pairwise(cuts)])
        first, second = self._first, self._second
        both = grams[:, first, first] + grams[:, second, second]
        return np.asarray(grams[:, first, second] - self._halves[:, 0] * both)
