"""Describe each column by its ranks, and see how far it follows the target alone."""

from collections.abc import Collection, Iterator

import numpy as np

from .._core.matrices import dense, row_squares
from .._core.ranking.binning import Binning
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix

# Normal scores of this many bins keep 98% of the variance of a normal column.
_BINNING = Binning(20, "quantile")
# By a rule of thumb, a difference in spread counts half as much as one in location.
SPREAD_WEIGHT = 0.5
# The columns are screened if they outnumber the rows, with the number of rows clipped
# to these bounds. Among more columns, the kernel cannot find the few that matter. The
# lower bound is empirical, and the upper one a time budget.
_UNSCREENED = 200, 2000


def rank_features(
    values: Matrix, categorical: Collection[int]
) -> Iterator[tuple[Matrix, Ints, Floats]]:
    """Yield blocks of features, their columns, and how much each feature counts.

    A number gives its normal scores and their squares, and a category its indicators.
    Sparse columns stay sparse.
    """
    for block in _BINNING.blocks(values, categorical, None):
        if block.columns[0] in categorical:
            indicators = block.codes.T == np.arange(block.n_bins)
            yield (
                indicators * 1.0,
                block.columns.repeat(block.n_bins),
                np.ones(block.n_bins),
            )
        else:
            priors = np.repeat([1, SPREAD_WEIGHT], len(block.columns))
            yield block.normal_scores(), np.tile(block.columns, 2), priors


def marginal_scores(
    values: Matrix, categorical: Collection[int], targets: list[Floats]
) -> Floats:
    """Return, by target and column, the most variance that one feature explains."""
    scores = np.zeros((len(targets), values.shape[1]))
    for features, columns, priors in rank_features(values, categorical):
        totals = dense(features.sum(axis=0)).ravel()
        scatter = row_squares(features.T) - totals**2 / values.shape[0]
        for own, outputs in zip(scores, targets, strict=True):
            explained = row_squares(features.T @ (outputs - outputs.mean(axis=0)))
            np.maximum.at(own, columns, priors * explained / np.maximum(scatter, 1e-6))
    return scores


def screen_columns(
    sample: Table, outputs: Floats, units: Ints | None, rng: np.random.Generator
) -> Ints:
    """Return all columns or, of too many, those that follow the outputs most closely.

    Their number is set by higher criticism (Donoho and Jin, 2008): it maximises the
    excess over what shuffled outputs give, relative to the noise that they bring.
    """
    n_rows, n_columns = sample.values.shape
    shuffled = rng.permutation(n_rows)
    if units is not None:
        # Each unit gets the outputs of another one, so that chance has as much room.
        sizes, grouped = np.bincount(units), np.argsort(units, kind="stable")
        present = np.flatnonzero(sizes)
        donors = rng.permutation(present)[np.searchsorted(present, units)]
        shuffled = grouped[(sizes.cumsum() - sizes)[donors] + shuffled % sizes[donors]]
    if n_columns <= np.clip(n_rows, *_UNSCREENED):
        return np.arange(n_columns)
    targets = [outputs, outputs[shuffled]]
    scores, unrelated = marginal_scores(sample.values, sample.schema.levels, targets)
    best = np.argsort(-scores, kind="stable")[: _UNSCREENED[1]]
    counts = np.arange(1, len(best) + 1)
    by_chance = n_columns - np.searchsorted(np.sort(unrelated), scores[best])
    # Both counts vary by chance, so take two standard errors off their difference.
    excess = counts - by_chance - 2 * np.sqrt(2 * by_chance)
    count = counts[np.argmax(excess / np.sqrt(counts))]
    # With enough rows, the kernel finds columns that show nothing by themselves.
    return np.sort(best[: max(count, n_rows // 4)])
