"""Put columns on one scale, in a way that outliers cannot upset."""

import numpy as np

from .._storage import stored
from .._typing import Floats, Matrix
from .matrices import is_sparse
from .memory import LARGE_CELLS, slices

_NORMAL_90 = 1.645  # nine in ten standard normal values lie within this of 0
# Outliers are pulled in to this many units, which normal values hardly ever reach.
_SOFT_LIMIT = 5
# Values are clipped at this many units, so that their squares cannot overflow.
_FARTHEST = 1e9
# Values are wild if they lie this many times as far from the median as all the others.
# It is a rule of thumb.
_WILD_GAP = 3


def pull_in_wild(X: Floats, most: float = 0.2) -> Floats:
    """Clip the values that a wide gap parts from their column, such as a 99999.

    Of the values that differ from the median, at most the share `most` are wild. One
    always may be, if ten differ.
    """
    centres, tamed = np.quantile(X, 0.5, axis=0, method="lower"), X.copy()
    for column, centre in zip(tamed.T, centres, strict=True):
        # Halved, so that the widest range of floats cannot overflow.
        distances = np.abs(column / 2 - centre / 2)
        ordered = np.sort(distances[distances > 0])
        tail = ordered[-1 - max(int(most * len(ordered)), len(ordered) >= 10) :]
        if (gaps := tail[1:] / _WILD_GAP > tail[:-1]).any():
            others = column[distances <= tail[gaps.argmax()]]
            column.clip(others.min(), others.max(), out=column)
    return tamed


def deviations(X: Floats) -> Floats:
    """Return each column's standard deviation at any magnitude, or 1 if it has none."""
    spans = np.ptp(X, axis=0)
    shares = (X - X[0]) / np.where(spans > 0, spans, 1)
    return np.where(spans > 0, spans * shares.std(axis=0), 1)


def robust_units(X: Floats) -> tuple[Floats, Floats]:
    """Return each column's median, and a unit that is 1 for a standard normal."""
    cuts = slices(X.shape[1], len(X), 2**20)
    parts = [_robust_units(X[:, cut].astype(np.float64)) for cut in cuts]
    centres, units = np.hstack([np.empty((2, 0)), *parts])
    return centres, units


def _robust_units(X: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(X.T)
    n = len(X)
    centres = ordered[:, (n - 1) // 2] / 2 + ordered[:, n // 2] / 2
    # Halved, so that the widest range of floats cannot overflow.
    deviations = np.sort(np.abs(ordered / 2 - centres[:, None] / 2))
    units = deviations[:, round(0.9 * (n - 1))] / _NORMAL_90
    flat = (units == 0) & (deviations[:, -1] > 0)
    largest = deviations[flat, -1:]
    mean_squares = ((deviations[flat] / largest) ** 2).mean(axis=1)
    units[flat] = largest[:, 0] * np.sqrt(mean_squares)
    return centres, np.where(units > 0, 2 * np.minimum(units, 1e307), 1.0)


@stored("Scaler")
class Scaler:
    """Two views of the columns: on a common scale, and in their own proportions.

    Sparse columns are not centred, and their unit is their mean stored magnitude.
    """

    def __init__(self, X: Matrix) -> None:
        if is_sparse(X):
            n = X.shape[1]
            stored = np.maximum(np.bincount(X.indices, X.data != 0, n), 1)
            self._centres = np.zeros(n)
            self._units: Floats = np.bincount(X.indices, np.abs(X.data), n) / stored
            return
        self._centres, self._units = robust_units(X)
        # The unit of a yes/no column is its range, so that a category with many rare
        # levels does not outweigh the other columns.
        low, high = X.min(axis=0), X.max(axis=0)
        is_binary = ((X == low) | (X == high)).all(axis=0) & (high > low)
        self._units[is_binary] = high[is_binary] - low[is_binary]

    def common(self, X: Matrix) -> Matrix:
        """Standardise each column and pull in its outliers."""
        return self._rescale(X, self._units, soften=True)

    def own(self, X: Matrix) -> Matrix:
        """Centre the columns and divide them all by one number."""
        units = np.full_like(self._units, self._units.max(initial=0))
        return self._rescale(X, units, soften=False)

    def _rescale(self, X: Matrix, units: Floats, *, soften: bool) -> Matrix:
        if is_sparse(X) or X.size <= LARGE_CELLS:
            return self._rescale_block(X, units, soften)
        scaled = np.empty(X.shape, np.float32)
        for rows in slices(len(X), X.shape[1], 2**20):
            scaled[rows] = self._rescale_block(X[rows], units, soften)
        return scaled

    def _rescale_block(self, X: Matrix, units: Floats, soften: bool) -> Matrix:
        with np.errstate(over="ignore"):
            if is_sparse(X):
                scaled = X.copy()
                cells = scaled.data
                cells /= units[scaled.indices]
            else:
                cells = scaled = X - self._centres
                cells /= units
        np.clip(cells, -_FARTHEST, _FARTHEST, out=cells)
        if soften:
            factors = np.square(cells * (1 / _SOFT_LIMIT))
            factors += 1
            cells /= np.sqrt(factors, out=factors)
        return scaled
