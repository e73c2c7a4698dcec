"""Describe each column by its ranks, and see how far it follows the target alone."""

from collections.abc import Collection, Iterator

import numpy as np

from .._core.binning import Binning
from .._core.matrices import dense, row_squares
from .._typing import Floats, Ints, Matrix

# Normal scores of this many bins keep 98% of the variance of a normal column.
_BINNING = Binning(20, "quantile")
# A difference in spread is the rarer kind, so it counts for less than one in location.
SPREAD_WEIGHT = 0.5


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
    values: Matrix, categorical: Collection[int], outputs: Floats
) -> Floats:
    """Return for each column the most variance that one of its features explains."""
    scores, centred = np.zeros(values.shape[1]), outputs - outputs.mean(axis=0)
    for features, columns, priors in rank_features(values, categorical):
        totals = dense(features.sum(axis=0)).ravel()
        scatter = row_squares(features.T) - totals**2 / len(outputs)
        explained = row_squares(features.T @ centred) / np.maximum(scatter, 1e-6)
        np.maximum.at(scores, columns, priors * explained)
    return scores
