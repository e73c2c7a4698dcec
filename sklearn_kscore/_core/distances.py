"""Squared Euclidean distances, and the median of the positive ones."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._typing import Floats, Matrix
from .matrices import dense, is_sparse, row_squares
from .memory import slices

# Expanding |x - y|^2 leaves an error of about this share of |x|^2.
_ROUNDING, _SINGLE_ROUNDING = 1e-12, 2e-6
# If no squared length exceeds this many kernel widths, single precision still gives the
# kernel four correct digits.
_SINGLE_REACH = 200
# Rows with more columns than this are multiplied in parts, to save memory.
_WIDE = 1024


def origin_of(X: Matrix) -> Floats | None:
    """Return the columns' medians, or None for sparse rows, which cannot be centred.

    Distances that are computed from products lose their digits if the rows lie far from
    the origin. The median stays among the rows even if there are outliers.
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
    X: Matrix, Y: Matrix | None = None, dtype: type = np.float64, *, width: float = 0
) -> Floats:
    """Return all squared distances between centred rows; exactly 0 between copies.

    `width` is that of the kernel that they are for. If it is large compared with the
    rounding error of single precision, the products are computed in single precision.
    """
    Y = X if Y is None else Y
    x_squares, y_squares = refuse_overflow(X), refuse_overflow(Y)
    distances: Floats = np.empty((X.shape[0], Y.shape[0]), dtype)
    rounding = _ROUNDING
    is_padded = not (is_sparse(X) or is_sparse(Y) or X.shape[1] > _WIDE)
    if is_padded:
        reach = max(x_squares.max(initial=0), y_squares.max(initial=0))
        is_single = 1e-20 < reach < min(_SINGLE_REACH * width, 1e20)
        rounding, kind = (
            (_SINGLE_ROUNDING, np.float32) if is_single else (_ROUNDING, np.float64)
        )
        # Two more columns let one product add the squares as well.
        padded: Floats = np.empty((len(X), X.shape[1] + 2), kind)
        padded[:, :-2], padded[:, -2], padded[:, -1] = X, x_squares, 1
        right: Matrix = np.empty((X.shape[1] + 2, len(Y)), kind)
        right[:-2], right[-2], right[-1] = -2 * Y.T, 1, y_squares
        X = padded
    elif is_sparse(X) or is_sparse(Y):
        right = (-2 * Y.T).tocsr() if is_sparse(Y) else -2 * Y.T
    # For wide rows the product is the main cost, and it is quicker on larger blocks.
    for rows in slices(X.shape[0], Y.shape[0], 2**17 if X.shape[1] < 128 else 2**21):
        if is_direct := is_padded and X.dtype == dtype:
            block = np.matmul(X[rows], right, out=distances[rows])
        elif is_padded or is_sparse(X) or is_sparse(Y):
            block = dense(X[rows] @ right)
        else:
            block = -2 * _wide_products(X[rows], Y)
        if not is_padded:
            block += y_squares + x_squares[rows, None]
        noise = rounding * x_squares[rows, None]
        if block.min(initial=np.inf) <= noise.max():
            block[block <= noise] = 0
        if not is_direct:
            distances[rows] = block
    return distances


def _wide_products(X: Floats, Y: Floats) -> Floats:
    """Return X Y' in double precision, without a copy of either in it."""
    products = np.zeros((len(X), len(Y)))
    for cut in slices(X.shape[1], len(X) + len(Y), 2**21):
        products += X[:, cut].astype(np.float64) @ Y[:, cut].astype(np.float64).T
    return products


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
    """Return the median positive distance if each row occurs `weights` times."""
    first, second = np.triu_indices(len(weights), 1)
    pairs, amounts = distances[first, second], weights[first] * weights[second]
    kept = np.flatnonzero((pairs > 0) & (amounts > 0))
    if not len(kept):
        return 1.0
    kept = kept[np.argsort(pairs[kept])]
    reach = amounts[kept].cumsum()
    middles = np.searchsorted(reach, reach[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(pairs[kept[middles]].mean())
