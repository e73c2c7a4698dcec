"""Squared Euclidean distances, and the median of the positive ones."""

from typing import Any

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


def squared_distances(
    X: Matrix, Y: Matrix | None = None, dtype: type = np.float64
) -> Floats:
    """Return all squared distances between centred rows; exactly 0 between copies."""
    Y = X if Y is None else Y
    x_squares, y_squares = row_squares(X), row_squares(Y)
    if not np.isfinite(4 * (x_squares.sum() + y_squares.sum())):
        raise ValueError(
            f"Values as large as {max(abs(X).max(), abs(Y).max()):.3g} overflow when "
            "squared. Rescale the columns."
        )
    right = -2 * Y.T
    right = right.tocsr() if is_sparse(right) else right
    distances: Floats = np.empty((X.shape[0], Y.shape[0]), dtype)
    # Wide rows make the product the main cost, and it wants taller blocks.
    budget = 2**17 if X.shape[1] < 128 else 2**21
    for rows in slices(X.shape[0], Y.shape[0], budget):
        block = dense(X[rows] @ right)
        block += y_squares
        block += x_squares[rows, None]
        block[block <= _ROUNDING * x_squares[rows, None]] = 0
        distances[rows] = block
    return distances


def median_positive(distances: Floats) -> float:
    """Return the median positive entry of a symmetric matrix; 1 if there is none."""
    n = len(distances)
    # These rectangles hold each pair once, and are cheaper than a triangular mask.
    parts: list[Any] = []
    for rows in slices(n, 1, 128):
        corner = distances[rows, rows]
        parts += [corner[np.tri(len(corner), k=-1, dtype=bool)]]
        parts += [distances[rows, rows.stop :].ravel()]
    pairs = np.concatenate(parts)
    n_zeros = len(pairs) - np.count_nonzero(pairs)
    if n_zeros == len(pairs):
        return 1.0
    middle = (n_zeros + len(pairs)) // 2
    pairs.partition(middle)
    is_odd = (len(pairs) - n_zeros) % 2
    return float(
        pairs[middle] if is_odd else (pairs[middle] + pairs[:middle].max()) / 2
    )
