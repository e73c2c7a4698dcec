"""Forward selection by ridge regression on the columns' ranks."""

from collections.abc import Collection

import numpy as np

from .._core.matrices import dense, stack_rows
from .._typing import Floats, Ints, Matrix
from .screening import rank_features

# The ridge, for features of variance 1, is empirical. It is strong so that correlated
# columns support each other, where least squares would fit the noise of a few rows.
_RIDGE = 1.0
# A kept column is regressed out almost wholly, so that its proxies have nothing to add.
_KEPT_RIDGE = 0.01


def forward_ridge(
    values: Matrix,
    categorical: Collection[int],
    outputs: Floats,
    weights: Floats,
    n_kept: int,
    count: int,
) -> Ints:
    """Return up to `count` columns that each add most to those before them.

    The first `n_kept` columns are in the model from the start. Each step extends a
    Cholesky factor of the features' covariance, with one product over the rows.
    """
    blocks, owners, worths = zip(
        *(
            (b.T.astype(np.float32), *rest)
            for b, *rest in rank_features(values, categorical)
        ),
        strict=True,
    )
    features = stack_rows(list(blocks)).T
    columns, priors = np.concatenate(owners), np.concatenate(worths)
    shares = (weights / weights.sum()).astype(np.float32)
    means = shares @ features
    spreads = np.sqrt(np.maximum(shares @ features**2 - means**2, 0))
    is_open = spreads > 1e-3
    spreads[~is_open] = np.inf

    def covariances(others: Floats) -> Floats:
        centred = (shares[:, None] * (others - shares @ others)).astype(np.float32)
        return np.asarray(features.T @ centred / spreads[:, None])

    start = np.flatnonzero(is_open & (columns < n_kept))
    # A column has several features, so some steps bring no new column.
    factor = np.zeros((len(start) + 2 * count, len(columns)), np.float32)
    residuals, unexplained = covariances(outputs), np.ones(len(columns))
    chosen: dict[int, None] = {}
    for step in range(len(factor)):
        if len(chosen) == count or not is_open.any():
            break
        if step < len(start):
            best, ridge = start[step], _KEPT_RIDGE
        else:
            gains = np.einsum("ij,ij->i", residuals, residuals) / (unexplained + _RIDGE)
            best, ridge = np.argmax(np.where(is_open, priors * gains, -1)), _RIDGE
            chosen[int(columns[best])] = None
        is_open[best], root = False, np.sqrt(unexplained[best] + ridge)
        shared = covariances(dense(features[:, [best]]) / spreads[best])[:, 0]
        factor[step] = (shared - factor[:step, best] @ factor[:step]) / root
        residuals -= np.outer(factor[step], residuals[best] / root)
        unexplained = np.maximum(unexplained - factor[step] ** 2, 0)
    return np.array(list(chosen), dtype=np.intp)
