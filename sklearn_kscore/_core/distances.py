"""Squared Euclidean distances, and the median of the positive ones."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._typing import Floats, Matrix
from .matrices import dense, is_sparse, row_squares
from .memory import slices

# Expanding |x - y|^2 leaves an error of about this share of |x|^2.
_ROUNDING = 1e-12


def origin_of(X: Matrix) -> Floats | None:
    """Return a point amid the rows, or None for sparse rows, which cannot be moved.

    Distances expanded around a far origin lose their digits. The median stays amid
    the rows whatever the outliers do.
    """
    return None if is_sparse(X) else np.asarray(np.median(X, axis=0), np.float64)


def refuse_overflow(X: Matrix) -> Floats:
    """Return the rows' sums of squares, unless sums of those would overflow."""
    squares = row_squares(X)
    with np.errstate(over="ignore"):
        if np.isfinite(8 * squares.sum()):
            return squares
    raise ValueError(
        f"Values as large as {abs(X).max():.3g} overflow when squared. Rescale the "
        "columns."
    )


def squared_distances(
    X: Matrix, Y: Matrix | None = None, dtype: type = np.float64
) -> Floats:
    """Return all squared distances between centred rows; exactly 0 between copies."""
    Y = X if Y is None else Y
    x_squares, y_squares = refuse_overflow(X), refuse_overflow(Y)
    is_dense = not (is_sparse(X) or is_sparse(Y))
    if is_dense:
        # Two more columns let one product add the squares as well.
        X = np.column_stack([X, x_squares, np.ones(len(X))])
        right = np.vstack([-2 * Y.T, np.ones(len(Y)), y_squares])
    else:
        right = (-2 * Y.T).tocsr() if is_sparse(Y) else -2 * Y.T
    distances: Floats = np.empty((X.shape[0], Y.shape[0]), dtype)
    # Wide rows make the product the main cost, and it wants taller blocks.
    budget = 2**17 if X.shape[1] < 128 else 2**21
    for rows in slices(X.shape[0], Y.shape[0], budget):
        block = dense(X[rows] @ right)
        if not is_dense:
            block += y_squares + x_squares[rows, None]
        noise = _ROUNDING * x_squares[rows, None]
        if block.min() <= noise.max():
            block[block <= noise] = 0
        distances[rows] = block
    return distances


def upper_strips(X: Matrix) -> Iterator[Floats]:
    """Yield the squared distances from each strip of rows to it and the later rows.

    That is the whole symmetric matrix, for about half the work.
    """
    for rows in slices(X.shape[0], 1, max(128, X.shape[0] // 32)):
        yield squared_distances(X[rows], X[rows.start :])


def median_positive(strips: Iterable[Floats]) -> float:
    """Return the median positive distance; 1 if there is none.

    `strips` are as from `upper_strips`. A square matrix is a single strip.
    """
    parts = []
    for strip in strips:
        height = len(strip)
        parts += [
            strip[:, :height][np.tri(height, k=-1, dtype=bool)],
            strip[:, height:],
        ]
    pairs = np.concatenate(parts, axis=None)
    n_zeros = len(pairs) - np.count_nonzero(pairs > 0)
    if n_zeros == len(pairs):
        return 1.0
    middle = (n_zeros + len(pairs)) // 2
    pairs.partition(middle)
    is_odd = (len(pairs) - n_zeros) % 2
    return float(
        pairs[middle] if is_odd else (pairs[middle] + pairs[:middle].max()) / 2
    )


def weighted_median_positive(distances: Floats, weights: Floats) -> float:
    """Return what `median_positive` would, were each row there `weights` times."""
    first, second = np.triu_indices(len(weights), 1)
    pairs, amounts = distances[first, second], weights[first] * weights[second]
    kept = np.flatnonzero((pairs > 0) & (amounts > 0))
    if not len(kept):
        return 1.0
    kept = kept[np.argsort(pairs[kept])]
    reach = amounts[kept].cumsum()
    middles = np.searchsorted(reach, reach[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(pairs[kept[middles]].mean())
