"""Directions in kernel space, for many labelings at once.

A labeling comes as a column of contrasts: 1/n1 on one sample, -1/n0 on the other,
and 0 on rows that take no part.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.svm import SVC

from ... import _limits as limits
from ..._typing import Bools, Floats, Ints, Matrix
from ..matrices import column_dots, quadratic_forms
from ..memory import require_memory, slices
from .kernel import Expansion, Kernel, inverse_root

DIRECTIONS = ("means", "fisher", "svm")
# These three are budgets for time and memory. Beyond the exact kernel's limit, the
# bandwidth and the SVM are fitted on subsets.
AUTO_LANDMARKS = 512
_BANDWIDTH_ROWS = 2000
_SVM_ROWS_PER_CLASS = 2500
# Nyström features of up to this many cells are stored. Larger ones are recomputed.
_STORED_FEATURES = 2**25
# Single precision is used only if whitening magnifies its errors by less than this.
_MOST_MAGNIFIED = 50


class KernelSpace(ABC):
    """Training rows in kernel space. Building one never looks at labels.

    A row counts as often as its entry of `weights` says, if there are any.
    """

    n_rows: int
    weights: Floats | None
    kernel: Kernel
    _largest_entry: float

    @property
    @abstractmethod
    def total_variance(self) -> float:
        """The mean eigenvalue of the centred Gram matrix, tr(K_c) / N."""

    @abstractmethod
    def _solve(self, direction: str, contrasts: Floats, strength: float) -> Floats:
        """Return the coefficients of one direction per labeling, at any length."""

    @abstractmethod
    def _apply(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the rows' products with the directions, and their squared norms."""

    @abstractmethod
    def expand(self, coefficients: Floats) -> Expansion:
        """Return the directions as functions of new rows."""

    @abstractmethod
    def squared_mmd(self, contrasts: Floats) -> Floats:
        """Return the squared distance between the two means, per labeling."""

    @property
    def variance_floor(self) -> float:
        """What is added to each projected variance: tr(K_c) / N^2."""
        return self.total_variance / self._total

    @property
    def _total(self) -> float:
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def _svm(self, gram: Floats, contrast: Floats, strength: float) -> Floats:
        """Return the dual coefficients for some rows, with the classes balanced."""
        rows, is_weighted = np.flatnonzero(contrast), self.weights is not None
        svm = SVC(
            kernel="precomputed",
            C=1 / strength,
            class_weight=None if is_weighted else "balanced",
            tol=1e-6,  # tight, so that labelings that tie in theory do so in practice
            random_state=0,  # unused, but None would draw from NumPy's global state
        )
        gram = gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)]
        weights = np.abs(contrast[rows]) * self._total / 2 if is_weighted else None
        svm.fit(gram, contrast[rows] > 0, weights)
        duals = np.zeros(len(contrast))
        duals[rows[svm.support_]] = svm.dual_coef_[0]
        return duals

    def project(
        self, direction: str, contrasts: Floats, regularization: float
    ) -> tuple[Floats, Floats]:
        """Return unit directions, and every row's projection on each.

        The positive sample lies higher. Where the samples coincide, both are 0.
        """
        coefficients = self._solve(direction, contrasts, regularization)
        products, squared_norms = self._apply(coefficients)
        gaps = column_dots(products, contrasts)
        # A kernel that is not positive definite can give a negative squared norm.
        norms = np.sqrt(np.abs(squared_norms))
        exists = (norms > 0) & (gaps**2 > self._noise(contrasts) * norms**2)
        scale = np.divide(np.sign(gaps), norms, out=np.zeros_like(norms), where=exists)
        products *= scale
        return coefficients * scale, products

    def _noise(self, contrasts: Floats) -> Floats:
        """Return the squared gap of the means that rounding alone can produce."""
        share = self.n_rows * np.finfo(np.float64).eps * self._largest_entry
        return np.asarray(share * column_dots(contrasts, contrasts))


class ExactSpace(KernelSpace):
    """The whole Gram matrix. A direction has one coefficient per row."""

    def __init__(
        self, kernel: Kernel, X: Matrix, weights: Floats | None = None
    ) -> None:
        self.n_rows, self.weights = X.shape[0], weights
        self.kernel, self._gram = kernel.resolve(X, weights)
        self._counts = np.ones(self.n_rows) if weights is None else weights
        self._rows = None if kernel.metric == "precomputed" else X
        self._largest_entry = float(np.abs(self._gram.diagonal()).max())
        self._solvers: dict[float, Callable[[Floats], Floats]] = {}

    @cached_property
    def total_variance(self) -> float:
        return _variance_of(self._gram, self._counts)

    def _solve(self, direction: str, contrasts: Floats, strength: float) -> Floats:
        if direction == "means" or self.total_variance == 0:
            return contrasts
        if direction == "svm":
            return np.array([self._svm(self._gram, c, strength) for c in contrasts.T]).T
        if strength not in self._solvers:
            self._solvers[strength] = _solver(partial(self._ridged, strength))
        roots = np.sqrt(self._counts)[:, None]
        solved = roots * self._solvers[strength](contrasts / np.where(roots, roots, 1))
        return np.asarray(solved - roots**2 * (solved.sum(axis=0) / self._total))

    def _ridged(self, regularization: float) -> Floats:
        means = self._counts @ self._gram / self._total
        matrix: Floats = self._gram - means
        matrix -= (means - means @ self._counts / self._total)[:, None]
        if self.weights is not None:
            matrix *= np.sqrt(self.weights)
            matrix *= np.sqrt(self.weights)[:, None]
        matrix.flat[:: self.n_rows + 1] += regularization * self.total_variance
        return matrix

    def _apply(self, coefficients: Floats) -> tuple[Floats, Floats]:
        products = self._gram @ coefficients
        squared_norms = column_dots(products, coefficients)
        squared_norms[np.abs(squared_norms) <= self._noise(coefficients)] = 0
        return products, squared_norms

    def expand(self, coefficients: Floats) -> Expansion:
        basis = None if self._rows is None else self._rows.copy()
        return Expansion(self.kernel, basis, coefficients)

    def squared_mmd(self, contrasts: Floats) -> Floats:
        values = np.abs(quadratic_forms(self._gram, contrasts))
        return np.where(values > self._noise(contrasts), values, 0.0)

    @cached_property
    def _single_gram(self) -> Floats:
        return self._gram.astype(np.float32)

    def screened_mmd(self, contrasts: Floats, observed: float) -> Floats:
        """Return `squared_mmd` for single-precision contrasts, in about half the time.

        Here a contrast is L - n1 / N, and n1 is the same for all. Values that rounding
        could put on the wrong side of `observed` are computed again in full.
        """
        n_ones = np.count_nonzero(contrasts[:, 0] > 0)
        scale = 1 / n_ones + 1 / (self.n_rows - n_ones)
        values = np.abs(quadratic_forms(self._single_gram, contrasts)) * scale**2
        doubt = 1e-4 * (observed + self._largest_entry * scale)
        is_close = np.abs(values - observed) <= doubt
        values[is_close] = self.squared_mmd(contrasts_of(contrasts[:, is_close] > 0))
        return values

    @property
    def fits_single_precision(self) -> bool:
        """Whether `screened_mmd` is safe from overflow and underflow."""
        return 1e-20 < self._largest_entry < 1e20


class LandmarkSpace(KernelSpace):
    """Nyström features. A direction has one coefficient per feature."""

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        n_landmarks: int,
        rng: np.random.Generator,
        weights: Floats | None = None,
    ) -> None:
        self.n_rows, self._rows, self.weights = X.shape[0], X, weights
        self._order = rng.permutation(self.n_rows)
        if weights is not None:
            self._order = self._order[weights[self._order] > 0]
        first = self._order[: max(n_landmarks, _BANDWIDTH_ROWS)]
        pilot = X[first]
        self.kernel, gram = kernel.resolve(pilot, self._weights_of(first))
        self._largest_entry = float(np.abs(gram.diagonal()).max())
        root = inverse_root(gram[:n_landmarks, :n_landmarks])
        self.features = Expansion(self.kernel, pilot[:n_landmarks].copy(), root)
        is_small = self.n_rows * n_landmarks <= _STORED_FEATURES
        self._stored = self.features(X) if is_small else None

    def _weights_of(self, rows: slice | Ints) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def _features_of(self, rows: slice | Ints) -> Floats:
        stored = self._stored
        return self.features(self._rows[rows]) if stored is None else stored[rows]

    @cached_property
    def covariance(self) -> Floats:
        """The features' covariance over all rows."""
        cuts = slices(self.n_rows, len(self.features.weights), 2**21)
        parts = (moments_of(self._features_of(c), self._weights_of(c)) for c in cuts)
        return covariance_of(sum(parts))

    @cached_property
    def total_variance(self) -> float:
        # The variance that the landmarks miss counts too, as in the exact matrix.
        rows = self._rows[self._order[:_BANDWIDTH_ROWS]]
        gram, n = self.kernel(rows, rows), rows.shape[0]
        if self.weights is not None:
            return _variance_of(gram, self.weights[self._order[:n]])
        unbiased = _variance_of(gram, np.ones(n)) * n / max(n - 1, 1)
        return float(unbiased * (1 - 1 / self.n_rows))

    def _mean_gaps(self, contrasts: Floats) -> Floats:
        if self._stored is not None:
            return self._stored.T @ contrasts
        gaps = np.zeros((len(self.features.weights), contrasts.shape[1]))
        for rows, kernel in self._kernel_blocks():
            gaps += kernel.T @ contrasts[rows].astype(kernel.dtype)
        return self.features.weights.T @ gaps

    def _kernel_blocks(self) -> Iterator[tuple[slice, Floats]]:
        basis = self.features.basis
        # Landmarks that are nearly dependent would magnify the rounding.
        is_safe = np.abs(self.features.weights).max(initial=0) < _MOST_MAGNIFIED
        kernel = self.kernel.roughly if is_safe else self.kernel
        for rows in slices(self.n_rows, basis.shape[0] + basis.shape[1], 2**20):
            yield rows, kernel(self._rows[rows], basis)

    def _solve(self, direction: str, contrasts: Floats, strength: float) -> Floats:
        if direction == "svm":
            return np.column_stack([self._normal(c, strength) for c in contrasts.T])
        gaps = self._mean_gaps(contrasts)
        if direction == "means" or self.total_variance == 0:
            return gaps
        return fisher_directions(self.covariance, strength * self.variance_floor, gaps)

    def _normal(self, contrast: Floats, strength: float) -> Floats:
        """Return the normal of an SVM that is fitted to some rows of each sample."""
        signs = np.sign(contrast[self._order])
        sides = [self._order[signs == sign][:_SVM_ROWS_PER_CLASS] for sign in (-1, 1)]
        rows = np.concatenate(sides)
        features = self._features_of(rows)
        duals = self._svm(features @ features.T, contrast[rows], strength)
        return np.asarray(features.T @ duals)

    def _apply(self, coefficients: Floats) -> tuple[Floats, Floats]:
        if self._stored is None:
            weights = self.expand(coefficients).weights
            parts = [k @ weights.astype(k.dtype) for _, k in self._kernel_blocks()]
            products = np.concatenate(parts, dtype=np.float64)
        else:
            products = self._stored @ coefficients
        return products, column_dots(coefficients, coefficients)

    def expand(self, coefficients: Floats) -> Expansion:
        features = self.features
        return Expansion(self.kernel, features.basis, features.weights @ coefficients)

    def squared_mmd(self, contrasts: Floats) -> Floats:
        values = (self._mean_gaps(contrasts) ** 2).sum(axis=0)
        return np.where(values > self._noise(contrasts), values, 0.0)


def _variance_of(gram: Floats, weights: Floats) -> float:
    shares = weights / weights.sum()
    return abs(float(shares @ gram.diagonal() - shares @ gram @ shares))


def moments_of(features: Floats, weights: Floats | None = None) -> Floats:
    """Return the rows' count, sums and sums of products. Those of parts add up."""
    padded = np.column_stack([np.ones(len(features)), features])
    if weights is not None:
        padded *= np.sqrt(weights)[:, None]
    return padded.T @ padded


def covariance_of(moments: Any) -> Floats:
    """Return the covariance of the rows that `moments_of` has summed."""
    means = moments[0, 1:] / moments[0, 0]
    return np.asarray(moments[1:, 1:] / moments[0, 0] - np.outer(means, means))


def fisher_directions(covariance: Floats, ridge: float, gaps: Floats) -> Floats:
    """Turn gaps between mean features into Fisher's directions.

    The covariance must come from all the rows that the gaps come from. The ridge is
    tiny, so in a direction in which a subset does not vary, the noise of the other rows
    would be magnified until it decided the result.
    """
    return np.linalg.solve(covariance + ridge * np.eye(len(gaps)), gaps)


def _solver(build: Callable[[], Floats]) -> Callable[[Floats], Floats]:
    """Factor a symmetric matrix once, in place, for any number of right-hand sides."""
    try:
        cholesky = linalg.cho_factor(build().T, overwrite_a=True, check_finite=False)
        return partial(linalg.cho_solve, cholesky, check_finite=False)
    except linalg.LinAlgError:
        # Not every kernel is positive definite: "sigmoid" is not.
        return partial(linalg.lu_solve, linalg.lu_factor(build().T, overwrite_a=True))


def contrasts_of(members: Floats | Bools, weights: Floats | None = None) -> Floats:
    """Return L / n1 - (1 - L) / n0 for a 0/1 matrix L with one labeling per column."""
    contrasts: Floats = members.astype(np.float64)
    if weights is not None:
        ones, zeros = weights[:, None] * contrasts, weights[:, None] * (1 - contrasts)
        return np.asarray(ones / ones.sum(axis=0) - zeros / zeros.sum(axis=0))
    n_ones = contrasts.sum(axis=0)
    n_zeros = len(members) - n_ones
    contrasts *= 1 / n_ones + 1 / n_zeros
    contrasts -= 1 / n_zeros
    return contrasts


def landmark_count(
    n_landmarks: int | str | None,
    n_rows: int,
    auto: int = AUTO_LANDMARKS,
    most_exact: float = limits.EXACT_ROWS,
) -> int | None:
    """Return the number of landmarks to use, or None for the exact kernel."""
    if n_landmarks == "auto":
        return None if n_rows <= most_exact else auto
    count = n_rows if n_landmarks is None else int(n_landmarks)
    return count if count < n_rows else None


def require_kernel_memory(n_rows: int, n_landmarks: int | None) -> None:
    """Refuse a kernel matrix that, with its working copies, cannot fit."""
    if n_landmarks is None:
        size, request = n_rows, f"An exact kernel on {n_rows:,} rows"
    else:
        size, request = 2 * n_landmarks, f"n_landmarks={n_landmarks:,}"
    way_out = "Use n_landmarks='auto', or a few hundred landmarks."
    require_memory(3 * 8.0 * size**2, request, way_out)


@dataclass(frozen=True)
class DirectionSettings:
    """The checked parameters that define a projection."""

    direction: str
    kernel: Kernel
    regularization: float
    n_landmarks: int | str | None

    def space(
        self, X: Matrix, rng: np.random.Generator, weights: Floats | None = None
    ) -> KernelSpace:
        """Place the rows in kernel space, exactly or through landmarks."""
        if self.kernel.metric == "precomputed":
            return ExactSpace(self.kernel, X, weights)
        count = landmark_count(self.n_landmarks, X.shape[0])
        require_kernel_memory(X.shape[0], count)
        if count is None:
            return ExactSpace(self.kernel, X, weights)
        return LandmarkSpace(self.kernel, X, count, rng, weights)

    def project(self, space: KernelSpace, contrasts: Floats) -> tuple[Floats, Floats]:
        """Return unit directions and projections, as `KernelSpace.project` does."""
        return space.project(self.direction, contrasts, self.regularization)
