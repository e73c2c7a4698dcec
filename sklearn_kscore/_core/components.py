"""Features that describe how standardised columns vary together."""

import numpy as np

from .._typing import Floats, Ints

_WIDEST_COVARIANCE = 1024
_ROWS_IF_WIDER = 512
# As a share of the mean variance. Without it, axes of mere rounding would count fully.
_RIDGE = 0.03
_MOST_PAIRED_COLUMNS = 64


class Components:
    """Principal components, scaled to nearly equal variance by a light ridge."""

    def __init__(self, X: Floats) -> None:
        n, d = X.shape
        is_tall = d <= min(n, _WIDEST_COVARIANCE)
        rows = (X if is_tall else X[:_ROWS_IF_WIDER]).astype(np.float64)
        squares, axes = np.linalg.eigh(rows.T @ rows if is_tall else rows @ rows.T)
        kept = squares > 1e-7 * squares[-1]
        squares, axes = squares[kept], axes[:, kept]
        if not is_tall:
            axes = rows.T @ (axes / np.sqrt(squares))
        variances = squares / len(rows)
        self._axes = (axes / np.sqrt(variances + _RIDGE * variances.mean())).astype(
            X.dtype
        )
        # An axis is arbitrary where its variance ties with a neighbour's. A statistic
        # on it would tell apart labelings that the data cannot.
        close = np.diff(squares) < 1e-6 * squares[1:]
        self.distinct: Ints = np.flatnonzero(
            ~(np.r_[close, False] | np.r_[False, close])
        )
        # Changes of dependence show most at the two ends of the spectrum.
        from_end = np.minimum(self.distinct + 1, len(squares) - self.distinct)
        self.priors: Floats = from_end**-1.5

    def __call__(self, X: Floats) -> Floats:
        """Return the scaled components, from the least variance to the most."""
        return np.asarray(X @ self._axes)


class Correlations:
    """Each row's influence on the correlation of each pair of columns."""

    def __init__(self, X: Floats, preferred: Ints) -> None:
        d = X.shape[1]
        columns = np.arange(d) if d <= _MOST_PAIRED_COLUMNS else preferred
        self._columns = columns if len(columns) <= _MOST_PAIRED_COLUMNS else columns[:0]
        rows = X[:, self._columns]
        self._first, self._second = np.triu_indices(len(self._columns), 1)
        self._halves = (rows.T @ rows)[self._first, self._second] / (2 * len(X))
        # Between copies of one column, only rounding error would be left.
        varies = np.abs(self._halves) < 0.49999
        self._first, self._second = self._first[varies], self._second[varies]
        self._halves = self._halves[varies, None]

    def __len__(self) -> int:
        return len(self._first)

    def __call__(self, X: Floats) -> Floats:
        """Return one feature per pair. Changes of variance alone do not move it."""
        columns = np.ascontiguousarray(X[:, self._columns].T)
        left, right = columns[self._first], columns[self._second]
        influence = left * right
        left *= left
        right *= right
        left += right
        left *= self._halves
        influence -= left
        return np.asarray(influence.T)
