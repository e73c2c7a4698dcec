"""Backward elimination of columns with a learned kernel.

Each round improves the length scales by one step, and drops the columns to which the
fit responds least. The length scales alone would rank worse: a column with a strong
linear effect needs only a long one.
"""

from dataclasses import replace

import numpy as np

from .._core.permutation.labelings import membership
from .._typing import Bools, Floats, Ints
from .features import Features
from .rows import Observations
from .scales import (
    GROUPING,
    SCHEDULE,
    Scales,
    draw_blocks,
    even_scales,
    gradient_terms,
    step,
    summed_terms,
)

# Each round keeps this share of the columns, after this many rounds that drop none.
# Both are empirical; benchmarks/selection.py checks them.
_SURVIVORS, _FIRST_ROUNDS = 0.8, 2
# Each round takes one more block of rows than the last, up to this time budget.
_MOST_BLOCKS = 6
# A column with the correlation r to a more important one keeps 1 - r^16 of its
# importance: 0.8 at r = 0.9, and 0.15 at 0.99. This power of r² is empirical.
_OVERLAP_POWER = 8


def prune(
    features: Features,
    cells: Floats,
    rows: Observations,
    outputs: Floats,
    is_kept: Bools,
    count: int,
    rng: np.random.Generator,
) -> Ints:
    """Return the positions of the `count` best of `features.columns`, best first."""
    cells, outputs = cells.astype(np.float32), outputs.astype(np.float32)
    groups = rows.units if rows.has_subjects else None
    parts, sources, inclusion = features.parts, features.sources, rows.inclusion
    overlaps = _overlaps(cells, sources[parts], len(is_kept))
    scales, alive = even_scales(sources), np.arange(len(is_kept))
    for at, size in enumerate(_sizes(len(alive), count)):
        stays = np.isin(sources, alive)
        cells, sources = cells[:, stays[parts]], sources[stays]
        parts = (np.cumsum(stays) - 1)[parts[stays[parts]]]
        scales = replace(scales, weights=scales.weights[stays])
        drawn = np.flatnonzero(rng.random(len(rows)) < inclusion)
        chosen = draw_blocks(rows.draw_weights[drawn], min(1 + at, _MOST_BLOCKS), rng)
        blocks: list[Ints] = [drawn[block] for block in chosen]
        terms = summed_terms(scales, cells, parts, outputs, blocks, groups, True)
        before = scales.weights
        scales = step(scales, terms, parts, sources, outputs.shape[1])
        # A sensitivity grows as the square of the weight, which the step has changed.
        weights = np.bincount(parts, terms.sensitivities) + 1e-30
        weights *= (scales.weights / before) ** 2
        weights *= _reliability(scales, parts, len(rows))
        if groups is not None:
            own = blocks[0]
            weights = weights * _information_left(
                scales, cells[own], parts, groups[own]
            )
        worth = np.where(is_kept, np.inf, np.bincount(sources, weights, len(is_kept)))
        alive = alive[np.argsort(-worth[alive], kind="stable")]
        closest = np.triu(overlaps[np.ix_(alive, alive)], 1).max(axis=0)
        novelty = np.maximum(1 - closest**_OVERLAP_POWER, 1e-6)
        alive = alive[np.argsort(-worth[alive] * novelty, kind="stable")[:size]]
    return alive


def _reliability(scales: Scales, parts: Ints, n_rows: int) -> Floats:
    """Return the share of each part's effect that so many rows can estimate.

    A column of many categories spreads its weight over as many effects. It then acts
    like noise, and the likelihood changes little if its weight stays high.
    """
    errors = (np.bincount(parts) - 1) * (1 + scales.ridge) / n_rows
    return np.asarray(scales.weights / (scales.weights + errors))


def _information_left(
    scales: Scales, cells: Floats, parts: Ints, groups: Ints
) -> Floats:
    """Return the share of each part's degrees of freedom that the groups leave to it.

    A part that is constant within groups has its weight from a few groups alone, so
    chance can make it heavy. The model's expected terms do not depend on the outputs.
    """
    rows = cells * np.sqrt(scales.weights)[parts].astype(cells.dtype)
    left, whole = (
        np.bincount(
            parts, gradient_terms(rows, rows[:, :1], scales, ids).expected[:GROUPING]
        )
        for ids in (groups, None)
    )
    return np.asarray(np.clip(left / np.maximum(whole, 1e-30), 1e-6, 1))


def _sizes(start: int, end: int) -> list[int]:
    """Return how many columns are left after each round.

    A short list gets more rounds at the start, since the weights need time to settle.
    """
    sizes = [start] * _FIRST_ROUNDS
    while sizes[-1] > end:
        sizes.append(max(end, int(_SURVIVORS * sizes[-1])))
    return [start] * (len(SCHEDULE) - len(sizes)) + sizes


def _overlaps(cells: Floats, owners: Ints, n_columns: int) -> Floats:
    """Return Escoufier's RV coefficients: squared correlations of sets of features."""
    by_column = membership(owners, n_columns)
    shared = by_column @ (by_column @ (cells.T @ cells / len(cells)) ** 2).T
    norms = np.sqrt(shared.diagonal()) + 1e-15
    return np.asarray(np.minimum(shared / norms / norms[:, None], 1))
