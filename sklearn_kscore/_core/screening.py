"""Screen a wide table: see how far each column follows a target by itself."""

from collections.abc import Collection, Iterator

import numpy as np

from .._typing import Floats, Ints, Matrix
from .columns import commonest
from .matrices import dense, row_squares
from .ranking.binning import Binning

# Normal scores of this many bins keep 98% of the variance of a normal column.
_BINNING = Binning(20, "quantile")
# By a rule of thumb, a difference in spread counts half as much as one in location.
SPREAD_WEIGHT = 0.5


def rank_features(
    values: Matrix, categorical: Collection[int], *, with_empty: bool = False
) -> Iterator[tuple[Matrix, Ints, Floats]]:
    """Yield blocks of features, their columns, and how much each feature counts.

    This is `column_basis` for thousands of columns at once. A number gives its normal
    scores and their squares, and a category its indicators. `with_empty` adds flags for
    the empty cells of dense numbers. Sparse columns stay sparse.
    """
    for block in _BINNING.blocks(values, categorical, None):
        columns, n_bins = block.columns, block.n_bins
        if columns[0] in categorical:
            indicators = block.codes.T == np.arange(n_bins)
            yield indicators * 1.0, columns.repeat(n_bins), np.ones(n_bins)
            continue
        priors = np.repeat([1, SPREAD_WEIGHT], len(columns))
        yield block.normal_scores(), np.tile(columns, 2), priors
        if with_empty and block.pattern is None:
            is_empty = block.codes.T == n_bins - 1
            if is_empty.any():
                yield is_empty * 1.0, columns, np.ones(len(columns))


def marginal_scores(
    values: Matrix,
    categorical: Collection[int],
    targets: list[Floats],
    *,
    with_empty: bool = False,
) -> Floats:
    """Return, by target and column, the most variance that one feature explains.

    A target has shape (rows, outputs). If it is one output of variance 1, the score is
    a squared z-score.
    """
    scores = np.zeros((len(targets), values.shape[1]))
    blocks = rank_features(values, categorical, with_empty=with_empty)
    for features, columns, priors in blocks:
        totals = dense(features.sum(axis=0)).ravel()
        scatter = row_squares(features.T) - totals**2 / values.shape[0]
        for best, outputs in zip(scores, targets, strict=True):
            explained = row_squares(features.T @ (outputs - outputs.mean(axis=0)))
            shares = priors * explained / np.maximum(scatter, 1e-6)
            np.maximum.at(best, columns, shares)
    return scores


def strongest_columns(
    values: Matrix, categorical: Collection[int], target: Floats, most: int
) -> Ints:
    """Return all columns, or the `most` that follow `target` best, in their order."""
    if values.shape[1] <= most:
        return np.arange(values.shape[1])
    (scores,) = marginal_scores(values, categorical, [target[:, None]], with_empty=True)
    return np.sort(commonest(scores, most))
