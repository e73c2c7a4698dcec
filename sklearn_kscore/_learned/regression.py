"""Kernel ridge regression with a free intercept, exactly or through landmarks.

On centred class indicators, its solution is the regularised Fisher discriminant. With
`units`, each unit also gets a random intercept, which no prediction includes.

Many rows can show that one exact amount or one rare category matters, which landmarks
miss. So each bin of a column may get a random effect, fitted to the residuals: a step.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._storage import stored
from .._typing import Floats, Ints
from .scales import Scales, matern, matern_terms

# Keeps the system solvable where landmarks nearly coincide.
_JITTER = 1e-6
# As many bins as scikit-learn's boosted trees use, so that a code fits in one byte.
_BINS = 255
# A bin's mean is shrunk as if it held this many more rows with a residual of 0. Each
# column takes the most likely of these values.
_PRIOR_ROWS = np.geomspace(1, 10_000, 9)[:, None]
# Twice the log likelihood ratio that a column needs. This is the 1% point for testing a
# variance component, whose null distribution is half 0 and half chi-squared.
_LEAST_GAIN = 5.4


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
            kernel = matern(rows[cut], self.basis, self.roughness)
            values[cut] = kernel @ self.coefficients
        return values + self.intercept

    def part(self, index: int, n_parts: int) -> "Regression":
        """Return one of several equally long runs of outputs."""
        coefficients = np.hsplit(self.coefficients, n_parts)[index].copy()
        intercept = np.split(self.intercept, n_parts)[index]
        return Regression(self.basis, coefficients, intercept, self.roughness)

    def gradients(self, rows: Floats) -> Floats:
        """Return the gradients, stacked for one output after another."""
        slope = matern_terms(rows, self.basis, self.roughness)[2]
        pulls = (slope * column for column in self.coefficients.T)
        return np.vstack([p @ self.basis - p.sum(1)[:, None] * rows for p in pulls])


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
    by_ridge = np.hstack(coefficients), np.hstack(intercepts)
    return Regression(rows, *by_ridge, scales.roughness)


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
            design = _less_intercepts(design, precisions, units, scales)
            outputs = _less_intercepts(outputs, precisions, units, scales)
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


@stored("Bins")
@dataclass(frozen=True)
class StepBins:
    """The bins of the part that has the features from `start` to `stop`."""

    start: int
    stop: int
    edges: Floats

    @classmethod
    def of(cls, features: Floats, start: int, stop: int) -> "StepBins":
        """Put the edges between the distinct values, evenly by their number."""
        values = np.unique(_as_number(features[:, start:stop]).round(9))
        between = (values[1:] + values[:-1]) / 2
        n_edges = min(len(between), _BINS)
        picks = np.linspace(0, len(between) - 1, n_edges).astype(np.intp)
        return cls(start, stop, between[picks])

    def __call__(self, features: Floats) -> Ints:
        """Return each row's bin."""
        numbers = _as_number(features[:, self.start : self.stop])
        return np.searchsorted(self.edges, numbers).astype(np.uint8)


def _as_number(features: Floats) -> Floats:
    """Return a single feature as it is, and one-hot features as one code."""
    return features @ np.arange(1.0, features.shape[1] + 1)


def fit_steps(
    codes: Ints, residuals: Floats, precisions: Floats
) -> Iterator[tuple[int, Floats]]:
    """Yield each row of `codes` that explains some residuals, and its bins' effects.

    The effects are subtracted from `residuals` in place.
    """
    for at, bins in enumerate(codes):
        weighted = precisions[:, None] * residuals
        sizes = np.bincount(bins, precisions, _BINS + 1)
        sums = np.column_stack([np.bincount(bins, r, _BINS + 1) for r in weighted.T])
        # The expected squared sum of a bin under pure noise, per unit of its size.
        noise = np.vdot(weighted, weighted) / sizes.sum() + 1e-300
        squares = (sums**2).sum(axis=1) / noise
        gains = squares / (sizes + _PRIOR_ROWS) - np.log1p(sizes / _PRIOR_ROWS)
        if (gains := gains.sum(axis=1)).max() > _LEAST_GAIN:
            effects = sums / (sizes + _PRIOR_ROWS[gains.argmax()])[:, None]
            residuals -= effects[bins]
            yield at, effects
