"""Kernels with their bandwidth fixed, and their Nyström features."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import manhattan_distances, pairwise_kernels

from ..._storage import stored
from ..._typing import Floats, Matrix
from ..distances import (
    median_positive,
    origin_of,
    squared_distances,
    upper_strips,
    weighted_median_positive,
)
from ..matrices import dense, is_sparse, sklearn_rows
from ..memory import slices

# The cells of a kernel that are computed at once, a memory budget.
_BLOCK_CELLS = 2**20
# Smaller kernel values would have denormal squares in single precision, which are slow.
SINGLE_LOG_FLOOR = -40


@stored("Kernel")
@dataclass(frozen=True)
class Kernel:
    """A kernel of scikit-learn, a callable or "precomputed", and its parameters.

    `gamma` is "median" until `resolve` has seen rows. `origin` is subtracted from
    the rows of the two kernels that expand products of them, "rbf" and "linear".
    """

    metric: str | Callable[..., float]
    gamma: float | str | None
    params: Mapping[str, Any]
    origin: Floats | None = None

    def resolve(
        self, X: Matrix, weights: Floats | None = None
    ) -> tuple["Kernel", Floats]:
        """Fix the bandwidth on `X`. Return that kernel and its Gram matrix."""
        kernel, is_median = self, self.gamma == "median"
        if self.metric in ("rbf", "linear"):
            kernel = replace(self, origin=origin_of(X))
            refuse_vanishing(rows := kernel.shift(X))
        strips: Iterable[Floats]
        if self.metric == "rbf":
            is_weighted = is_median and weights is not None
            strips = [squared_distances(rows)] if is_weighted else upper_strips(rows)
        elif self.metric == "laplacian" and is_median:
            strips = [manhattan_distances(sklearn_rows(self.shift(X)))]
        else:
            kernel = replace(kernel, gamma=None) if is_median else kernel
            return kernel, kernel(X, X)
        if not is_median:
            gamma = float(self.gamma or 1 / X.shape[1])
        elif weights is None:
            gamma = 1 / median_positive(strips := list(strips))
        else:
            gamma = 1 / weighted_median_positive(next(iter(strips)), weights)
        return replace(kernel, gamma=gamma), _gram_of(strips, gamma, X.shape[0])

    def shift(self, X: Matrix) -> Matrix:
        """Return the rows in double precision, measured from the origin."""
        if self.origin is not None:
            return dense(X) - self.origin
        return X.astype(np.float64, copy=False)

    def roughly(self, X: Matrix, Y: Matrix) -> Floats:
        """Return the kernel in single precision, where that is quicker."""
        gamma = self.gamma if isinstance(self.gamma, float) else 0
        if self.metric != "rbf" or not 1e-15 < gamma < 1e15:
            return self(X, Y)
        left, right = self.shift(X), self.shift(Y)
        distances = squared_distances(left, right, np.float32, width=1 / gamma)
        return decay(distances, gamma, SINGLE_LOG_FLOOR)

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        """Return the kernel between the rows of `X` and those of `Y`."""
        if self.metric == "precomputed":
            return dense(self.shift(X))
        left = self.shift(X)
        right = left if Y is X else self.shift(Y)
        if self.metric == "rbf":
            assert isinstance(self.gamma, float)
            return decay(squared_distances(left, right), self.gamma)
        params = dict(self.params)
        if self.gamma is not None:
            params["gamma"] = self.gamma
        if callable(self.metric) or "chi2" in self.metric:
            # These need dense rows that can be written to.
            left, right = dense(left).copy(), dense(right).copy()
        pair = sklearn_rows(left), None if Y is X else sklearn_rows(right)
        values = pairwise_kernels(*pair, self.metric, filter_params=True, **params)
        if not np.isfinite(values).all():
            raise ValueError(
                f"kernel={self.metric!r} gives NaN or infinity on these rows. "
                "Rescale the columns, or check the kernel's parameters."
            )
        return np.asarray(values)


def _gram_of(strips: Iterable[Floats], gamma: float, n: int) -> Floats:
    """Return the whole kernel matrix, from the distances on and above its diagonal."""
    gram = np.empty((n, n))
    for strip in strips:
        if len(strip) == n:
            return decay(strip, gamma)
        rest = gram[-strip.shape[1] :, -strip.shape[1] :]
        rest[: len(strip)] = decay(strip, gamma)
        rest[:, : len(strip)] = strip.T
    return gram


def refuse_vanishing(centred: Matrix) -> None:
    """Raise if centred rows are so small that their squares are 0."""
    if 0 < (spread := abs(centred).max()) < 1e-150:
        raise ValueError(
            f"Rows that differ by at most {spread:.3g} vanish when squared. "
            "Rescale the columns."
        )


def decay(
    distances: Floats, gamma: float, log_floor: float = -300, out: Floats | None = None
) -> Floats:
    """Turn distances into exp(-gamma * distance), in place unless `out` is given.

    Exponents stop at `log_floor`: smaller values would soon be denormal, and those
    are slow to multiply.
    """
    out = distances if out is None else out
    gamma = min(gamma, float(np.finfo(out.dtype).max))  # 0 times infinity would be NaN
    for rows in slices(*distances.shape):
        with np.errstate(over="ignore"):
            block = np.multiply(distances[rows], -gamma, out=out[rows])
        if block.min(initial=0) < log_floor:
            np.maximum(block, log_floor, out=block)
        np.exp(block, out=block)
    return out


@stored("Expansion")
@dataclass(frozen=True)
class Expansion:
    """Functions of a row x: the sums over j of ``weights[j] * k(x, basis[j])``.

    A fitted projection is one, and so is a set of Nyström features.
    """

    kernel: Kernel
    basis: Matrix
    weights: Floats

    def __call__(self, X: Matrix) -> Floats:
        """Evaluate the functions, one per column, in bounded memory."""
        values = np.empty((X.shape[0], self.weights.shape[1]))
        width = len(self.weights) + (0 if is_sparse(X) else X.shape[1])
        for rows in slices(X.shape[0], width, _BLOCK_CELLS):
            values[rows] = self.kernel(X[rows], self.basis) @ self.weights
        return values

    def offset(self) -> Floats | float:
        """Return what the functions lost when a linear kernel's origin was moved."""
        if self.kernel.metric != "linear" or self.kernel.origin is None:
            return 0.0
        basis = self.kernel.shift(self.basis)
        return np.asarray(basis @ self.kernel.origin @ self.weights)


def inverse_root(gram: Floats, cutoff: float = 1e-10) -> Floats:
    """Return R such that R R' inverts `gram`, without its negligible directions."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > cutoff * max(values[-1], 0)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
