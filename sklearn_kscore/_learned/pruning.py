"""Backward elimination of columns by their weights in a learned kernel."""

from dataclasses import replace

import numpy as np

from .._core.labelings import membership
from .._typing import Bools, Floats, Ints
from .features import Features
from .rows import DistinctRows
from .scales import Scales, draw_blocks, even_scales, gradient_terms, next_ridge, ratio

# Each round keeps this share of the columns, after some rounds that only learn.
_SURVIVORS, _FIRST_ROUNDS = 0.8, 2
# The first round takes one block of rows, and each later one another, up to this many.
_MOST_BLOCKS = 6
# The kernel is only asked for the order of the columns. Outside these bounds, the ridge
# would let it interpolate the labels or ignore them.
_RIDGES = 0.03, 1.0
# Beside a heavier column, a column is worth 1 - r^16 of its weight, for a correlation
# r. That is 0.8 at r = 0.9, and 0.15 at 0.99.
_OVERLAP_POWER = 8


def prune(
    features: Features,
    cells: Floats,
    rows: DistinctRows,
    groups: Ints | None,
    is_kept: Bools,
    count: int,
    rng: np.random.Generator,
) -> Ints:
    """Return the positions of the `count` best of `features.columns`, best first."""
    cells, outputs = cells.astype(np.float32), rows.outputs.astype(np.float32)
    sources, inclusion = features.sources, rows.inclusion
    overlaps = _overlaps(cells, sources[features.parts], len(is_kept))
    scales, alive = even_scales(sources), np.arange(len(is_kept))
    for at, size in enumerate(_sizes(len(alive), count)):
        weights = scales.weights * np.isin(sources, alive)
        scales = replace(scales, weights=weights / (weights.sum() or 1))
        drawn = np.flatnonzero(rng.random(len(rows)) < inclusion)
        blocks = draw_blocks(rows.chances[drawn], min(1 + at, _MOST_BLOCKS), rng)
        scales = _step(
            scales, cells, features.parts, outputs, groups, [drawn[b] for b in blocks]
        )
        worth = np.bincount(sources, scales.weights, len(is_kept))
        worth[is_kept] = np.inf
        alive = alive[np.argsort(-worth[alive], kind="stable")]
        closest = np.triu(overlaps[np.ix_(alive, alive)], 1).max(axis=0)
        novelty = np.maximum(1 - closest**_OVERLAP_POWER, 1e-6)
        alive = alive[np.argsort(-worth[alive] * novelty, kind="stable")[:size]]
    return alive


def _sizes(start: int, end: int) -> list[int]:
    """Return how many columns are left after each round."""
    sizes = [start] * _FIRST_ROUNDS
    while sizes[-1] > end:
        sizes.append(max(end, int(_SURVIVORS * sizes[-1])))
    return sizes


def _step(
    scales: Scales,
    cells: Floats,
    parts: Ints,
    outputs: Floats,
    groups: Ints | None,
    blocks: list[Ints],
) -> Scales:
    """Move the weights that are above 0, halfway between two fixed-point rules.

    The marginal likelihood divides what a weight explains by what is expected of it,
    and is best at dropping noise. Minimising the residual divides by the weight itself,
    and is best at spreading a few columns over many classes.
    """
    used = np.flatnonzero(scales.weights[parts])
    scaled = cells[:, used] * np.sqrt(scales.weights[parts[used]], dtype=np.float32)
    terms = [
        gradient_terms(
            scaled[b], outputs[b], scales, None if groups is None else groups[b]
        )
        for b in blocks
    ]
    seen, expected = np.sum([own for own, _ in terms], axis=0)
    if not (seen[-1] > 1e-9 * expected[-1] > 0 and len(used)):
        return scales  # the outputs or the rows are all equal
    seen *= expected[-1] / seen[-1]
    ridge = next_ridge(scales.ridge, seen, expected, sum(own for _, own in terms))
    seen, expected = (
        np.maximum(np.bincount(parts[used], term[:-3], len(scales.weights)), 1e-20)
        for term in (seen, expected)
    )
    proposed = seen * np.sqrt(scales.weights / expected)
    weights = scales.weights * ratio(proposed / proposed.sum(), scales.weights)
    return replace(scales, weights=weights, ridge=float(np.clip(ridge, *_RIDGES)))


def _overlaps(cells: Floats, owners: Ints, n_columns: int) -> Floats:
    """Return Escoufier's RV coefficients: squared correlations of sets of features."""
    by_column = membership(owners, n_columns)
    shared = by_column @ (by_column @ (cells.T @ cells / len(cells)) ** 2).T
    norms = np.sqrt(shared.diagonal()) + 1e-15
    return np.asarray(np.minimum(shared / norms / norms[:, None], 1))
