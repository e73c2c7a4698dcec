"""Kernel ridge regression with a free intercept, exactly or through landmarks.

On centred class indicators, its solution is the regularised Fisher discriminant. With
`units`, each unit also gets a random intercept, which no prediction includes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._storage import stored
from .._typing import Floats, Ints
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
        for cut in slices(len(rows), len(self.basis), 2**16):
            values[cut] = (
                matern(rows[cut], self.basis, self.roughness) @ self.coefficients
            )
        return values + self.intercept

    def part(self, index: int, n_parts: int) -> "Regression":
        """Return one of several equally long runs of outputs."""
        return replace(
            self,
            coefficients=np.hsplit(self.coefficients, n_parts)[index].copy(),
            intercept=np.split(self.intercept, n_parts)[index],
        )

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
    rows: Floats,
    outputs: Floats,
    precisions: Floats,
    units: Ints | None,
    scales: Scales,
    ridges: Sequence[float],
) -> Regression:
    """Give every row a coefficient. The outputs are fitted once for each ridge."""
    gram = np.zeros((len(rows), len(rows)))
    for cut in slices(len(rows), len(rows), 2**16):
        # The factorisation reads only one triangle.
        gram[cut, : cut.stop] = matern(rows[cut], rows[: cut.stop], scales.roughness)
    coefficients, intercepts = [], []
    for ridge in ridges:
        system = gram.copy()
        system.flat[:: len(rows) + 1] += ridge / precisions + _JITTER
        if units is not None:
            system[units[:, None] == units] += ridge * scales.grouping / scales.ridge
        solved = _solve(system, np.column_stack([outputs, np.ones(len(rows))]))
        intercepts.append(solved[:, :-1].sum(axis=0) / solved[:, -1].sum())
        coefficients.append(solved[:, :-1] - np.outer(solved[:, -1], intercepts[-1]))
    return Regression(
        rows, np.hstack(coefficients), np.hstack(intercepts), scales.roughness
    )


def fit_on_landmarks(
    chunks: Iterable[tuple[Floats, Floats, Floats, Ints | None]],
    landmarks: Floats,
    scales: Scales,
    ridges: Sequence[float],
) -> Regression:
    """Give only landmarks a coefficient.

    Chunks are rows, outputs, precisions and units. A unit that spans several chunks
    gets an intercept in each.
    """
    size = len(landmarks)
    products, moments = np.zeros((size + 1, size + 1)), np.zeros((size + 1, 1))
    for rows, outputs, precisions, units in chunks:
        design: Floats = np.ones((len(rows), size + 1))
        for cut in slices(len(rows), size, 2**16):
            design[cut, :size] = matern(rows[cut], landmarks, scales.roughness)
        if units is not None:
            design, outputs = (
                _less_intercepts(values, precisions, units, scales)
                for values in (design, outputs)
            )
        roots = np.sqrt(precisions)[:, None]
        design *= roots
        products += design.T @ design
        moments = moments + design.T @ (roots * outputs)
    products.flat[:: size + 2] += 1e-12 * products.diagonal().max()
    penalty = np.zeros_like(products)
    penalty[:size, :size] = matern(landmarks, landmarks, scales.roughness)
    penalty[np.arange(size), np.arange(size)] += _JITTER
    solved = np.hstack([_solve(products + r * penalty, moments) for r in ridges])
    return Regression(landmarks, solved[:size], solved[size], scales.roughness)


def _less_intercepts(
    values: Floats, precisions: Floats, units: Ints, scales: Scales
) -> Floats:
    """Subtract as much of each unit's mean as makes the errors independent."""
    units = np.unique(units, return_inverse=True)[1]
    totals = np.bincount(units, precisions)
    left = np.sqrt(scales.ridge / (scales.ridge + scales.grouping * totals))
    sums = membership(units, len(totals), np.float64, precisions) @ values
    return np.asarray(values - (sums * ((1 - left) / totals)[:, None])[units])


def _solve(lower: Floats, right: Floats) -> Floats:
    factor = linalg.cho_factor(lower.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))
