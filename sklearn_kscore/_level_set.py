"""The outlier detector that estimates a density level set."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from . import _limits as limits
from ._core.kernels.one_class import (
    TruncatedDensity,
    held_out_stretch,
    most_copies,
    neighbor_bandwidth,
)
from ._core.scaling import deviations, pull_in_wild
from ._input.arguments.parameters import (
    all_or_nothing,
    check_fraction,
    check_positive,
    check_row_limit,
    is_auto,
)
from ._input.arguments.settings import read_numbers
from ._storage import stored
from ._typing import Floats, Ints, TableLike

# Rows are pulled in to this many bandwidths, so that their squares cannot overflow.
_FARTHEST = 1e140


@stored("DensityLevelSet")
class DensityLevelSet(OutlierMixin, BaseEstimator):
    """The region where the density exceeds a level, from a consistent one-class SVM.

    With a shrinking bandwidth the one-class SVM estimates the density, cut off at
    ``truncation_``. Its level sets below that are consistent, and the SVM's own
    boundary is not used. It fits up to 50,000 rows.

    Parameters
    ----------
    mass : float, default=0.9
        The share of new rows that the set should hold. The level is set from
        leave-one-out densities.
    level : float, default=None
        The level itself, as a density in the units of `X`. It overrides `mass`.
    nu : "auto" or float in (0, 1], default="auto"
        The share of the probability mass that lies below the truncation.
        ``"auto"`` is 1, the kernel density estimate, if `bandwidth` is ``"auto"``.
        Otherwise it starts at 0.5 and rises until the level is below the truncation.
    bandwidth : "auto" or float, default="auto"
        The Gaussian kernel's standard deviation. A number is in the units of `X`.
        ``"auto"`` standardises the columns, and takes a third of the root mean square
        distance to the k-th distinct neighbour; k is sqrt(n), or more below four
        columns. Constant columns then count in distances, but not in the density,
        and a training row is scored without itself, unless ties are to be expected.

    Attributes
    ----------
    level_ : float
        The level. With hundreds of columns it may round to 0; ``offset_`` does not.
    offset_ : float
        The log of the level.
    truncation_ : float
        The density at which the estimate is cut off: 2 lambda in Vert and Vert.
    nu_ : float
        The value of `nu` in use.
    bandwidth_ : float
        The bandwidth, in units of ``scale_``.
    scale_ : ndarray of shape (n_features,)
        If `bandwidth` is ``"auto"``, each column's standard deviation without its wild
        values, and else 1.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    sklearn.svm.OneClassSVM : The solver, whose own boundary lies at the truncation.

    References
    ----------
    - R. Vert and J.-P. Vert, *Consistency and Convergence Rates of One-Class SVMs and
      Related Algorithms*, Journal of Machine Learning Research 7, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import DensityLevelSet
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> DensityLevelSet(mass=0.9).fit(X).predict([[0, 0], [3, 3]])
    array([ 1, -1])
    """

    def __init__(
        self,
        mass: float = 0.9,
        *,
        level: float | None = None,
        nu: float | str = "auto",
        bandwidth: float | str = "auto",
    ) -> None:
        self.mass = mass
        self.level = level
        self.nu = nu
        self.bandwidth = bandwidth

    @all_or_nothing
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Estimate the truncated density and the level.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        candidates = self._candidates()
        data: Floats = read_numbers(
            self, X, reset=True, dtype=np.float64, ensure_min_samples=2
        )
        check_row_limit(self, len(data), limits.LEVEL_SET_ROWS, "IsolationForest")
        tamed = pull_in_wild(data)
        copies = self._fit_units(tamed)
        rows = self._in_bandwidths(data)
        stretch: Floats = np.ones(len(data))
        if is_auto(self.bandwidth):
            stretch = held_out_stretch(self._in_bandwidths(tamed))
        is_fixed = self.level is not None and not is_auto(self.nu)
        for nu in candidates:
            density = TruncatedDensity.fit(rows, nu, copies)
            if self.level is None:
                log_level = density.log_level(self.mass, rows, stretch)
            else:
                log_level = float(np.log(self.level)) - self._log_constant
            ceiling = density.log_truncation
            if nu < 1 and not is_fixed:
                ceiling = density.log_ceiling(len(rows))
            if -np.inf < log_level < ceiling:
                break
        else:
            raise ValueError(self._why_not(density.log_truncation, log_level, nu))

        self._density, self.nu_ = density, nu
        self.offset_ = log_level + self._log_constant
        self.level_ = _exp(self.offset_) if self.level is None else float(self.level)
        self.truncation_ = _exp(density.log_truncation + self._log_constant)
        return self

    def _candidates(self) -> list[float]:
        """Check the parameters, and return the values of nu to try in turn."""
        if self.level is None:
            check_fraction("mass", self.mass)
        else:
            check_positive("level", self.level, "None")
        if not is_auto(self.bandwidth):
            check_positive("bandwidth", self.bandwidth, "'auto'")
        if not is_auto(self.nu):
            is_one = self.nu == 1 and self.nu is not True
            return [1.0 if is_one else check_fraction("nu", self.nu, "'auto', 1")]
        if is_auto(self.bandwidth):
            # With a truncation, a cluster of outliers would score like ordinary rows.
            return [1.0]
        # All the mass outside the set must lie below the truncation.
        outside = 1 - self.mass if self.level is None else 0
        return [nu for nu in (0.5, 0.75, 0.9, 0.97) if nu > outside] + [1.0]

    def _fit_units(self, data: Floats) -> int:
        """Set the scales and the bandwidth, and return the density's `most_copies`."""
        (n, d), copies = data.shape, 0
        self._origin = np.median(data, axis=0)
        self._varying = np.ones(d)
        self.scale_: Floats = np.ones(d)
        if is_auto(self.bandwidth):
            varies, self.scale_ = np.ptp(data, axis=0) > 0, deviations(data)
            centred = (data - self._origin)[:, varies]
            self._varying, d = 1.0 * varies, max(int(varies.sum()), 1)
            distinct = np.unique(centred / self.scale_[varies], axis=0)
            self.bandwidth_ = neighbor_bandwidth(distinct, n, d)
            # At this bandwidth a row's own kernel can outweigh all the others. It would
            # put every training row inside the set, and copies would raise the level.
            copies = most_copies(distinct, n)
        else:
            self.bandwidth_ = float(self.bandwidth)
        widths = np.sqrt(2 * np.pi) * self.bandwidth_ * self.scale_
        self._log_constant = -float(self._varying @ np.log(widths))
        return copies

    def _in_bandwidths(self, data: Floats) -> Floats:
        with np.errstate(over="ignore"):
            rows = (data - self._origin) / self.scale_ / self.bandwidth_
        return np.asarray(np.clip(rows, -_FARTHEST, _FARTHEST))

    def _why_not(self, log_truncation: float, log_level: float, nu: float) -> str:
        """Say why the level cannot be estimated at the highest `nu` that was tried."""
        if log_level == -np.inf:
            return f"nu={nu} leaves a single support vector. Raise nu, or use 'auto'."
        asked = f"mass={self.mass}" if self.level is None else f"level={self.level}"
        way_out = "Raise nu, or use nu='auto'."
        if nu == 1:
            way_out = "No row has so high a density: lower the level."
        cut = _exp(log_truncation + self._log_constant)
        return (
            f"{asked} reaches the truncation. With nu={nu} the density is cut off at "
            f"{cut:.3g}, and only levels clearly below that can be estimated; this "
            f"one is {_exp(log_level + self._log_constant):.3g}. {way_out}"
        )

    def score_samples(self, X: TableLike) -> Floats:
        """Return the log of the truncated density at each row, in the units of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher is more ordinary.
        """
        check_is_fitted(self)
        rows = self._in_bandwidths(read_numbers(self, X, reset=False, dtype=np.float64))
        return self._density.log_density(rows) + self._log_constant

    def decision_function(self, X: TableLike) -> Floats:
        """Return the log of the density over the level; negative outside the set.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``score_samples`` less ``offset_``.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> Ints:
        """Return 1 for rows inside the set, and -1 for outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 or -1 for each row.
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def excess_mass(self, X: TableLike) -> float:
        """Return the share of `X` in the set, less the level times the set's volume.

        Higher is better, and at a given level the true level set scores highest. Do
        not compare it across levels. The volume is a Monte Carlo estimate, which
        adds a standard error below 0.004.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        float
            The excess mass, at most 1.
        """
        inside = float(np.mean(self.decision_function(X) >= 0))
        log_level = self.offset_ - self._log_constant
        return inside - self._density.level_times_volume(log_level, self._varying)

    def score(self, X: TableLike, y: object = None) -> float:
        """Return the mean log likelihood of `X` under the estimate, scaled to mass 1.

        Higher is better. Use it to search over ``bandwidth``. It ignores `y` and the
        level, and favours a high ``nu``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.
        y : None
            Ignored.

        Returns
        -------
        float
            The mean log likelihood.
        """
        return float(self.score_samples(X).mean() - np.log(self.nu_))


def _exp(log: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(log))
