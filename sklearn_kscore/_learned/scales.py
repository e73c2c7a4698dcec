"""The Matérn kernel, and its length scales by automatic relevance determination.

The kernel takes rows that are already divided by their length scales. The outputs are
modelled as a Gaussian process with a free mean. The gradient of its log marginal
likelihood by the log of any weight is the difference of two positive terms: what the
weight is seen to explain, and what the model expects it to. A fixed-point step
multiplies the weight by their ratio, as in MacKay's update rule.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats, Ints
from .rows import draw, one_row_each

# Beyond this distance the kernel is below 1e-11. Smaller values are slow to multiply.
_FARTHEST = 30
# The Matérn 1/2 term has a cusp at distance 0, where its slope by r² is infinite. So
# the slope is taken at this distance or more, which is a rule of thumb.
_CUSP = 0.03
# A step inverts blocks of this many rows, or of up to twice as many if there are no
# more. Larger blocks cost more for each row and were no more accurate.
_BLOCK_ROWS = 500
# The most blocks in each step, a time budget. Early steps take fewer, because they only
# need the direction of the change.
SCHEDULE = (1, 1, 2, 2, 4, 4, 8, 8)
# Few units are drawn up to this many times in a step, each time with other rows.
_MOST_DRAWS = 8
# No step changes a parameter by more than this factor, which is empirical.
_LARGEST_STEP = 5.0
# The strength of the prior that pulls each column's log weight towards the mean of them
# all. The pull is bounded, so a column with a clear effect escapes it. The strength is
# empirical; benchmarks/learned.py checks it.
_PULL = 0.5
# Below this ridge, or above this weight, single precision is not enough.
_LEAST_RIDGE, _MOST_WEIGHT = 1e-3, 10.0
# These bounds only keep the parameters finite and positive.
_MOST_RIDGE, _LEAST_WEIGHT = 1e3, 1e-9
# The places of these parameters in a gradient, after those of the features.
GROUPING, RIDGE, ROUGHNESS, VARIANCE = range(-4, 0)


def _distances(X: Floats, Y: Floats) -> Floats:
    """Return the Euclidean distances between centred rows, in their own precision."""
    ones = np.ones((max(len(X), len(Y)), 1), X.dtype)
    x_squares, y_squares = (np.einsum("ij,ij->i", Z, Z)[:, None] for Z in (X, Y))
    # Two more columns let one product add the squares as well.
    squares: Floats = (
        np.hstack([X, x_squares, ones[: len(X)]])
        @ np.hstack([-2 * Y, ones[: len(Y)], y_squares]).T
    )
    np.clip(squares, 0, _FARTHEST**2, out=squares)
    return np.sqrt(squares, out=squares)


def matern(X: Floats, Y: Floats, roughness: float) -> Floats:
    """Return (1 + r) exp(-r) + roughness exp(-r): Matérn 3/2 plus some Matérn 1/2."""
    r = _distances(X, Y)
    decay = np.negative(r)
    r += 1 + roughness
    r *= np.exp(decay, out=decay)
    return r


def matern_terms(X: Floats, Y: Floats, roughness: float) -> tuple[Floats, ...]:
    """Return the kernel, exp(-r), and the slope: -2 times its derivative by r²."""
    r = _distances(X, Y)
    decay = np.negative(r)
    np.exp(decay, out=decay)
    slope = np.maximum(r, _CUSP)
    np.divide(roughness, slope, out=slope)
    slope += 1
    slope *= decay
    r += 1 + roughness
    r *= decay
    return r, decay, slope


@dataclass(frozen=True)
class Scales:
    """A kernel's parameters.

    Attributes
    ----------
    weights : for each part, 1 over its squared length scale.
    ridge : the variance of the noise, relative to the kernel.
    roughness : the weight of the kernel's Matérn 1/2 term.
    grouping : the variance of each group's own function, relative to the kernel.
    """

    weights: Floats
    ridge: float = 0.1
    roughness: float = 0.05
    grouping: float = 1.0

    @classmethod
    def even(cls, sources: Ints) -> "Scales":
        """Return the start, in which each column has the same share of the distance."""
        shares = _shares(sources)
        return cls(shares / max(shares.sum(), 1))


class GradientTerms(NamedTuple):
    """What a block of rows says about the parameters. Blocks add up.

    Attributes
    ----------
    seen, expected : the gradient's terms, for each feature and the other parameters.
    squares : the sum of the squares of the precision matrix.
    sensitivities : if asked for, how strongly the fit responds to each feature.
    """

    seen: Floats
    expected: Floats
    squares: float
    sensitivities: Floats


class TrainingSet(NamedTuple):
    """The rows from which scales are learned, in single precision.

    `parts` and `sources` are those of `Features`. Rows of one subject share their entry
    of `units`, if there are subjects. Blocks are drawn by the `draw_weights`.
    """

    features: Floats
    parts: Ints
    sources: Ints
    outputs: Floats
    units: Ints | None
    draw_weights: Floats

    def blocks(self, rows: Ints, most: int, rng: np.random.Generator) -> list[Ints]:
        """Return disjoint sets of some `rows`: all, unless they fill too many sets."""
        n_blocks = len(rows) // _BLOCK_ROWS
        if n_blocks <= 1:
            return [rows]
        size = len(rows) if n_blocks <= most else most * _BLOCK_ROWS
        drawn = rng.permutation(draw(self.draw_weights[rows], size, rng))
        return np.array_split(rows[drawn], min(n_blocks, most))

    def terms(
        self, scales: Scales, blocks: list[Ints], with_sensitivities: bool = False
    ) -> GradientTerms:
        """Add up the terms of the blocks, which count as independent of each other."""
        roots, found = np.sqrt(scales.weights)[self.parts].astype(np.float32), []
        for block in blocks:
            rows, outputs = self.features[block] * roots, self.outputs[block]
            units = None if self.units is None else self.units[block]
            terms = gradient_terms(rows, outputs, scales, units, with_sensitivities)
            found.append(terms)
        return GradientTerms._make(np.sum(t, axis=0) for t in zip(*found, strict=True))


def _shares(sources: Ints) -> Floats:
    return np.asarray(1 / np.bincount(sources)[sources])


def learn_scales(
    rows: TrainingSet, pools_units: bool, least_ridge: float, rng: np.random.Generator
) -> Scales:
    """Take a few steps from even scales, each on newly drawn blocks.

    Nothing is gained by telling units apart. With `pools_units`, a block has only one
    row of each, and otherwise each unit gets a random function.
    """
    scales, pooled = Scales.even(rows.sources), rows.units if pools_units else None
    rows = rows._replace(units=None) if pools_units else rows
    draws: list[Ints] = [np.arange(len(rows.outputs))]
    for most_blocks in SCHEDULE:
        if pooled is not None:
            n_draws = np.clip(_BLOCK_ROWS // len(np.unique(pooled)), 1, _MOST_DRAWS)
            draws = [one_row_each(pooled, rng) for _ in range(n_draws)]
        blocks = [b for drawn in draws for b in rows.blocks(drawn, most_blocks, rng)]
        terms = rows.terms(scales, blocks)
        scales = step(scales, rows, GradientTerms._make(t / len(draws) for t in terms))
        scales = replace(scales, ridge=max(scales.ridge, least_ridge))
    return scales


def step(scales: Scales, rows: TrainingSet, terms: GradientTerms) -> Scales:
    """Return better scales."""
    seen, expected, parts = terms.seen, terms.expected, rows.parts
    if not (seen[VARIANCE] > 1e-9 * expected[VARIANCE] > 0 and len(parts)):
        return scales  # the outputs or the rows are all equal
    # The likelihood is maximised over the outputs' variance.
    seen = seen * (expected[VARIANCE] / seen[VARIANCE])
    ridge = _next_ridge(scales.ridge, seen, expected, terms.squares)
    factors = _ratio(seen, expected)
    n_free = max(rows.outputs.shape[1] - 1, 1)
    seen, expected = (
        n_free * np.maximum(np.bincount(parts, term[: len(parts)]), 0)
        for term in (seen, expected)
    )
    shares = _shares(rows.sources)
    logs = np.log(scales.weights / shares)
    relative = np.exp(logs - np.average(logs, weights=shares))
    pull = 2 * _PULL * shares / (1 + relative)
    # The prior pulls the weights together, and leaves their common factor free.
    common = _ratio(seen.sum(), expected.sum())
    weights = scales.weights * _ratio(seen + common * pull, expected + relative * pull)
    return Scales(
        np.clip(weights, _LEAST_WEIGHT, _MOST_WEIGHT),
        float(np.clip(ridge, _LEAST_RIDGE, _MOST_RIDGE)),
        float(np.clip(scales.roughness * factors[ROUGHNESS], 1e-6, 1e3)),
        float(np.clip(scales.grouping * factors[GROUPING], 1e-6, 1e2)),
    )


def _next_ridge(ridge: float, seen: Floats, expected: Floats, squares: float) -> float:
    """Take half a step of Fisher scoring, since the weights move at the same time.

    A narrow kernel acts like noise, so the ratio would raise the ridge very slowly.
    """
    information = ridge**2 * (squares - expected[RIDGE] ** 2 / expected[VARIANCE])
    # The 1 keeps the ridge in place where a handful of rows says nothing about it.
    change = ridge * (seen[RIDGE] - expected[RIDGE]) / (2 * information + 1)
    return float(ridge * np.exp(np.clip(change, *np.log(_LARGEST_STEP) * np.r_[-1, 1])))


def _ratio(seen: Floats, expected: Floats) -> Floats:
    """Return the factor of a fixed-point step."""
    return np.clip(seen / np.maximum(expected, 1e-30), 1 / _LARGEST_STEP, _LARGEST_STEP)


def gradient_terms(
    rows: Floats,
    outputs: Floats,
    scales: Scales,
    groups: Ints | None = None,
    with_sensitivities: bool = False,
) -> GradientTerms:
    """Return the terms of one block of rows, which are already scaled.

    Each of the `groups` gets a random function of its own, so that no column gains by
    telling a row's group.
    """
    gram, decay, slope = matern_terms(rows, rows, scales.roughness)
    if groups is not None:
        is_together = groups[:, None] == groups
        together = gram * is_together
        for matrix in gram, decay, slope:
            matrix[is_together] *= 1 + scales.grouping
    precision = _precision_of(gram, scales.ridge)
    duals = precision @ outputs
    squares = float(np.vdot(precision, precision))
    terms = np.zeros((2, rows.shape[1] + 4))
    terms[:, VARIANCE] = np.vdot(duals, outputs - outputs[0]), len(rows) - 1
    for term, matrix in zip(terms, (np.dot(duals, duals.T), precision), strict=True):
        term[RIDGE], term[ROUGHNESS] = matrix.trace(), np.vdot(matrix, decay)
        term[GROUPING] = 0 if groups is None else np.vdot(matrix, together)
        matrix *= slope
        np.fill_diagonal(matrix, 0)
        # This is -1/4 of the sum of matrix[i, k] (rows[i] - rows[k])².
        term[:GROUPING] = np.einsum("ij,ij->j", matrix @ rows, rows) / 2
        term[:GROUPING] -= matrix.sum(axis=1) @ rows**2 / 2
    sensitivities = np.zeros(rows.shape[1])
    if with_sensitivities:
        sensitivities += _sensitivities(rows, outputs, duals, slope)
    return GradientTerms(terms[0], terms[1], squares, sensitivities)


def _sensitivities(
    rows: Floats, outputs: Floats, duals: Floats, slope: Floats
) -> Floats:
    """Return the fit's mean squared gradient by each feature, times its variance.

    At each row only the fit of that row's own class is differentiated, so one product
    serves any number of classes.
    """
    directions = outputs / (np.linalg.norm(outputs, axis=1, keepdims=True) + 1e-15)
    slope *= np.dot(directions, duals.T)
    np.fill_diagonal(slope, 0)
    gradients = slope @ rows - slope.sum(axis=1, keepdims=True) * rows
    return np.asarray(np.mean(gradients**2, axis=0) * rows.var(axis=0))


def _precision_of(gram: Floats, ridge: float) -> Floats:
    """Invert the ridged kernel in single precision, and project out the mean."""
    diagonal, failure = gram.diagonal().max(), 1
    while failure:
        np.fill_diagonal(gram, diagonal + ridge)
        factor, failure = lapack.spotrf(gram.T, lower=True)
        ridge *= 10  # in case rounding has left the kernel with negative eigenvalues
    lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    precision: Floats = np.add(lower, lower.T, out=gram)
    np.fill_diagonal(precision, lower.diagonal())
    sums = precision.sum(axis=1)
    precision -= np.outer(sums, sums / sums.sum())
    return precision
