"""Minimise C sum(loss(y f)) + |f|^2 / 2 over f = K c, with no intercept.

scikit-learn's kernel machines always fit an intercept, and know only the hinge.
"""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from ... import _limits as limits
from ..._typing import Bools, Floats
from ..distances import squared_distances
from ..matrices import row_squares
from ..memory import slices
from .kernel import Expansion, Kernel, decay

# A smooth loss gives its value and its first two derivatives at each margin.
_Smooth = Callable[[Floats], tuple[Floats, Floats, Floats]]
# A safeguard, at which the solver gives up with a warning.
_MOST_NEWTON_STEPS = 200


def _squared_hinge(margins: Floats) -> tuple[Floats, Floats, Floats]:
    short = np.maximum(1 - margins, 0)
    return short**2, -2 * short, 2.0 * (short > 0)


def _logistic(margins: Floats) -> tuple[Floats, Floats, Floats]:
    wrong = expit(-margins)
    return np.logaddexp(0, -margins), -wrong, wrong * (1 - wrong)


def _exponential(margins: Floats) -> tuple[Floats, Floats, Floats]:
    loss = np.exp(np.minimum(-margins, 300))
    return loss, -loss, loss


_SMOOTH: dict[str, _Smooth] = {
    "squared_hinge": _squared_hinge,
    "logistic": _logistic,
    "exponential": _exponential,
}
LOSSES = ("hinge", *_SMOOTH)


class LeanGram:
    """Computes rows on demand, and keeps one single-precision triangle for products."""

    def __init__(self, centred: Floats, gamma: float) -> None:
        self._rows, self._gamma, self._squares = centred, gamma, row_squares(centred)
        self.shape = len(centred), len(centred)

    def __getitem__(self, i: int) -> Floats:
        distances = self._squares + self._squares[i] - 2 * (self._rows @ self._rows[i])
        distances[i] = 0
        return decay(np.maximum(distances, 0)[None], self._gamma)[0]  # type: ignore[no-any-return]

    @cached_property
    def _strips(self) -> list[tuple[slice, Floats]]:
        X = self._rows
        cuts = list(slices(len(X), len(X), 2**19))
        distances = (squared_distances(X[cut], X[cut.start :]) for cut in cuts)
        strips = (decay(d, self._gamma, -80).astype(np.float32) for d in distances)
        return list(zip(cuts, strips, strict=True))

    def __matmul__(self, vector: Floats) -> Floats:
        product = np.zeros(len(vector))
        for cut, stored in self._strips:
            strip = stored.astype(np.float64)
            product[cut] += strip @ vector[cut.start :]
            product[cut.stop :] += vector[cut] @ strip[:, len(strip) :]
        return product


_Gram: TypeAlias = Floats | LeanGram


def fit_machine(
    rows: Floats, members: Bools, loss: str, C: float, bandwidth: float
) -> Expansion:
    """Fit a function in the Gaussian kernel to each column of `members`."""
    origin, gamma = np.median(rows, axis=0), 0.5 / bandwidth**2
    kernel = Kernel("rbf", gamma, {}, origin)
    is_small = len(rows) <= limits.EXACT_ROWS
    gram = kernel.resolve(rows)[1] if is_small else LeanGram(rows - origin, gamma)
    weights = np.column_stack([_solve(gram, 2.0 * m - 1, loss, C) for m in members.T])
    support = weights.any(axis=1)
    return Expansion(kernel, rows[support], weights[support])


def _solve(gram: _Gram, signs: Floats, loss: str, C: float) -> Floats:
    """Return the coefficients c for labels `signs` and a kernel with unit diagonal."""
    if loss == "hinge":
        coefficients, converged = _coordinate_ascent(gram, signs, C)
    else:
        coefficients, converged = _newton(gram, signs, _SMOOTH[loss], C)
    if not converged:
        message = "The solver did not converge. Raise regularization."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return coefficients


def _coordinate_ascent(gram: _Gram, signs: Floats, C: float) -> tuple[Floats, bool]:
    """Solve the hinge's dual, always moving the coefficient that has furthest to go."""
    n = len(signs)
    low, high = np.minimum(C * signs, 0), np.maximum(C * signs, 0)
    coefficients, residuals, steps = np.zeros(n), signs.copy(), np.empty(n)
    for _ in range(200 * n + 200_000):
        np.add(coefficients, residuals, out=steps)
        np.minimum(np.maximum(steps, low, out=steps), high, out=steps)
        steps -= coefficients
        i = int(np.abs(steps).argmax())
        if abs(steps[i]) <= 1e-4 * min(C, 1):
            return coefficients, True
        coefficients[i] += steps[i]
        residuals -= steps[i] * gram[i]
    return coefficients, False


def _newton(gram: _Gram, signs: Floats, loss: _Smooth, C: float) -> tuple[Floats, bool]:
    """Find the root of c + C y loss'(y f) by Newton steps with a line search."""

    def objective(c: Floats, f: Floats) -> float:
        return float(C * loss(signs * f)[0].sum() + c @ f / 2)

    coefficients, outputs = np.zeros((2, len(signs)))
    for _ in range(_MOST_NEWTON_STEPS):
        _, slopes, curvatures = loss(signs * outputs)
        residual = coefficients + C * signs * slopes
        pull = gram @ residual
        if np.abs(pull).max() <= 1e-7 * min(C, 1):
            return coefficients, True
        step = _newton_step(gram, np.sqrt(C * curvatures), residual, pull)
        change, before = gram @ step, objective(coefficients, outputs)
        while objective(coefficients + step, outputs + change) > before * (1 + 1e-13):
            step, change = step / 2, change / 2
        coefficients, outputs = coefficients + step, outputs + change
    return coefficients, False


def _newton_step(gram: _Gram, roots: Floats, residual: Floats, pull: Floats) -> Floats:
    """Solve (I + roots^2 K) step = -residual through a symmetric system."""
    system = LinearOperator(
        gram.shape, lambda u: u + roots * (gram @ (roots * u)), dtype=np.float64
    )
    right = roots * pull
    size = max(float(np.abs(right).max()), 1e-300)
    solved = cg(system, right / size, maxiter=500)[0] * size
    return np.asarray(roots * solved - residual)
