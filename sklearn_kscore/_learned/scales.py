"""Learn the length scales by automatic relevance determination.

The outputs are modelled as a Gaussian process with a free mean. The gradient of its log
marginal likelihood by the log of any weight is the difference of two positive terms:
what the weight is seen to explain, and what the model expects it to. A fixed-point
step multiplies the weight by their ratio, as in MacKay's update rule.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats, Ints
from .matern import matern_terms
from .rows import draw, one_row_each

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


class Terms(NamedTuple):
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


def even_scales(sources: Ints) -> Scales:
    """Return the start, in which each column has the same share of the distance."""
    shares = _shares(sources)
    return Scales(shares / max(shares.sum(), 1))


def _shares(sources: Ints) -> Floats:
    return np.asarray(1 / np.bincount(sources)[sources])


def learn_scales(
    features: Floats,
    parts: Ints,
    sources: Ints,
    outputs: Floats,
    draw_weights: Floats,
    rng: np.random.Generator,
    units: Ints | None = None,
    *,
    pools_units: bool = False,
    least_ridge: float = 0.0,
) -> Scales:
    """Take a few steps from even scales, each on blocks drawn by `draw_weights`.

    Nothing is gained by telling `units` apart. With `pools_units`, a block has only one
    row of each, and otherwise each unit gets a random function.
    """
    scales = even_scales(sources)
    features, outputs = features.astype(np.float32), outputs.astype(np.float32)
    draws: list[Ints] = [np.arange(len(features))]
    for most_blocks in SCHEDULE:
        if units is not None and pools_units:
            n_draws = np.clip(_BLOCK_ROWS // len(np.unique(units)), 1, _MOST_DRAWS)
            draws = [one_row_each(units, rng) for _ in range(n_draws)]
        blocks = [
            drawn[block]
            for drawn in draws
            for block in draw_blocks(draw_weights[drawn], most_blocks, rng)
        ]
        groups = None if pools_units else units
        terms = summed_terms(scales, features, parts, outputs, blocks, groups)
        terms = Terms._make(term / len(draws) for term in terms)
        scales = step(scales, terms, parts, sources, outputs.shape[1])
        scales = replace(scales, ridge=max(scales.ridge, least_ridge))
    return scales


def draw_blocks(
    draw_weights: Floats, most_blocks: int, rng: np.random.Generator
) -> list[Ints]:
    """Return disjoint sets of rows: all rows, unless they fill too many blocks."""
    n_blocks = len(draw_weights) // _BLOCK_ROWS
    if n_blocks <= 1:
        return [np.arange(len(draw_weights))]
    size = len(draw_weights) if n_blocks <= most_blocks else most_blocks * _BLOCK_ROWS
    drawn = rng.permutation(draw(draw_weights, size, rng))
    return np.array_split(drawn, min(n_blocks, most_blocks))


def summed_terms(
    scales: Scales,
    features: Floats,
    parts: Ints,
    outputs: Floats,
    blocks: list[Ints],
    groups: Ints | None = None,
    with_sensitivities: bool = False,
) -> Terms:
    """Add up the terms of the blocks, which count as independent of each other."""
    roots = np.sqrt(scales.weights)[parts].astype(features.dtype)
    terms = [
        gradient_terms(
            features[b] * roots,
            outputs[b],
            scales,
            None if groups is None else groups[b],
            with_sensitivities,
        )
        for b in blocks
    ]
    return Terms(*(np.sum(term, axis=0) for term in zip(*terms, strict=True)))


def step(
    scales: Scales, terms: Terms, parts: Ints, sources: Ints, n_outputs: int
) -> Scales:
    """Return better scales."""
    seen, expected = terms.seen, terms.expected
    if not (seen[VARIANCE] > 1e-9 * expected[VARIANCE] > 0 and len(parts)):
        return scales  # the outputs or the rows are all equal
    # The likelihood is maximised over the outputs' variance.
    seen = seen * (expected[VARIANCE] / seen[VARIANCE])
    ridge = _next_ridge(scales.ridge, seen, expected, terms.squares)
    factors = _ratio(seen, expected)
    n_free = max(n_outputs - 1, 1)
    seen, expected = (
        n_free * np.maximum(np.bincount(parts, term[: len(parts)]), 0)
        for term in (seen, expected)
    )
    shares = _shares(sources)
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
) -> Terms:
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
    precision = precision_of(gram, scales.ridge)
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
    return Terms(terms[0], terms[1], squares, sensitivities)


def _sensitivities(
    rows: Floats, outputs: Floats, duals: Floats, slope: Floats
) -> Floats:
    """Return the fit's mean squared gradient by each feature, times its variance.

    At each row only the fit of that row's own class is differentiated, so one product
    serves any number of classes.
    """
    own = outputs / (np.linalg.norm(outputs, axis=1, keepdims=True) + 1e-15)
    slope *= np.dot(own, duals.T)
    np.fill_diagonal(slope, 0)
    gradients = slope @ rows - slope.sum(axis=1, keepdims=True) * rows
    return np.asarray(np.mean(gradients**2, axis=0) * rows.var(axis=0))


def precision_of(gram: Floats, ridge: float) -> Floats:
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
