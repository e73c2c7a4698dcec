"""Kernel ridge regression with a free intercept, exactly or through landmarks.

On centred class indicators, its solution is the regularised Fisher discriminant.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._core.memory import slices
from .._storage import stored
from .._typing import Floats
from .matern import matern, matern_terms
from .scales import Scales

# Keeps the system solvable where landmarks nearly coincide.
_JITTER = 1e-6


@stored("Regression")
@dataclass(frozen=True)
class Regression:
    """The functions ``intercept + k(x, basis) @ coefficients`` of scaled rows x."""

    basis: Floats
    coefficients: Floats
    intercept: Floats
    roughness: float

    def __call__(self, rows: Floats) -> Floats:
        """Return one column per output."""
        values = np.empty((len(rows), len(self.intercept)))
        for cut in slices(len(rows), len(self.basis), 2**18):
            values[cut] = (
                matern(rows[cut], self.basis, self.roughness) @ self.coefficients
            )
        return values + self.intercept

    def gradients(self, rows: Floats) -> Floats:
        """Return the gradients, stacked for one output after another."""
        slope = matern_terms(rows, self.basis, self.roughness)[2]
        return np.vstack(
            [
                (slope * own) @ self.basis - (slope @ own)[:, None] * rows
                for own in self.coefficients.T
            ]
        )


def fit_exactly(
    rows: Floats, outputs: Floats, precisions: Floats, scales: Scales
) -> Regression:
    """Give every row a coefficient."""
    gram = np.empty((len(rows), len(rows)))
    for cut in slices(len(rows), len(rows), 2**18):
        # The factorisation reads only one triangle.
        gram[cut, : cut.stop] = matern(rows[cut], rows[: cut.stop], scales.roughness)
    gram.flat[:: len(rows) + 1] += scales.ridge / precisions + _JITTER
    solved = _solve(gram, np.column_stack([outputs, np.ones(len(rows))]))
    intercept = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
    coefficients = solved[:, :-1] - np.outer(solved[:, -1], intercept)
    return Regression(rows, coefficients, intercept, scales.roughness)


def fit_on_landmarks(
    chunks: Iterable[tuple[Floats, Floats, Floats]], landmarks: Floats, scales: Scales
) -> Regression:
    """Give only landmarks a coefficient. Chunks are rows, outputs and precisions."""
    size = len(landmarks)
    products, moments = np.zeros((size + 1, size + 1)), np.zeros((size + 1, 1))
    for rows, outputs, precisions in chunks:
        design = np.ones((len(rows), size + 1))
        for cut in slices(len(rows), size, 2**18):
            design[cut, :size] = matern(rows[cut], landmarks, scales.roughness)
        roots = np.sqrt(precisions)[:, None]
        design *= roots
        products += design.T @ design
        moments = moments + design.T @ (roots * outputs)
    penalty = scales.ridge * matern(landmarks, landmarks, scales.roughness)
    penalty.flat[:: size + 1] += (
        _JITTER * scales.ridge + 1e-12 * products.diagonal().max()
    )
    products[:size, :size] += penalty
    solved = _solve(products, moments)
    return Regression(landmarks, solved[:size], solved[size], scales.roughness)


def _solve(lower: Floats, right: Floats) -> Floats:
    factor = linalg.cho_factor(lower.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))
