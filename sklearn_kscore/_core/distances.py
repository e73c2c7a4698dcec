"""Squared Euclidean distances, their median, and the nearest neighbours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._typing import Floats, Ints, Matrix
from .matrices import count_below, dense, is_sparse, row_squares
from .memory import slices

# Expanding |x - y|^2 leaves an error of about this share of |x|^2.
_ROUNDING, _SINGLE_ROUNDING = 1e-12, 2e-6
# If no squared length exceeds this many kernel widths, single precision still gives the
# kernel four correct digits.
_SINGLE_REACH = 200
# Rows with more columns than this are multiplied in parts, to save memory.
_WIDE = 1024
# Neighbours are searched within cells of at most this many rows, a time budget.
_CELL_ROWS = 2048
# The local density is estimated from this many neighbours, a rule of thumb.
_DENSITY_NEIGHBORS = 10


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


@dataclass(frozen=True)
class Neighbors:
    """Each row's nearest other rows and their squared distances, nearest first."""

    indices: Ints
    distances: Floats

    @classmethod
    def from_distances(cls, distances: Floats, k: int) -> "Neighbors":
        """Pick the `k` nearest from a square matrix."""
        n = len(distances)
        indices, nearest = np.empty((n, k), np.intp), np.empty((n, k), np.float32)
        for rows in slices(n, n):
            # Single precision, so that distances that are equal in theory tie.
            block = distances[rows].astype(np.float32, order="C")
            np.fill_diagonal(block[:, rows], np.inf)
            # The bits of a distance sort as it does. With the place after them, that
            # takes half the time of `argpartition`.
            keys = block.view(np.int32).astype(np.int64)
            keys <<= 32
            keys |= np.arange(n)
            keys.partition(k - 1)
            high, indices[rows] = np.divmod(np.sort(keys[:, :k]), 2**32)
            nearest[rows] = high.astype(np.int32).view(np.float32)
        return cls(indices, nearest)

    @classmethod
    def within_cells(cls, X: Matrix, k: int, along: Matrix = None) -> "Neighbors":
        """Search only within cells of space, so that the time is linear in the rows.

        The cells are cut in `X`, or in the coordinates `along`.
        """
        n = X.shape[0]
        indices, nearest = np.empty((n, k), np.intp), np.empty((n, k), np.float32)
        for cell in _cells(X if along is None else along, np.arange(n)):
            found = cls.from_distances(squared_distances(X[cell], dtype=np.float32), k)
            indices[cell], nearest[cell] = cell[found.indices], found.distances
        return cls(indices, nearest)

    def reach(self) -> Floats:
        """Return each row's mean distance to its nearest neighbours."""
        return np.asarray(np.sqrt(self.distances[:, :_DENSITY_NEIGHBORS]).mean(axis=1))

    def landmarks(self, count: int) -> Ints:
        """Return `count` rows: random ones, and up to a quarter at peaks of density.

        Random rows alone would often miss a small, tight cluster.
        """
        reach = self.reach()
        around = reach[self.indices[:, :_DENSITY_NEIGHBORS]]
        peaks = np.flatnonzero(reach < around.min(axis=1))
        peaks = peaks[np.argsort(reach[peaks])][: count // 4]
        return np.r_[peaks, np.delete(np.arange(len(reach)), peaks)][:count]  # type: ignore[no-any-return]

    def graph(self, k: int) -> Matrix:
        """Return a graph whose weights fall linearly with rank, to 0 at neighbour `k`.

        Tied neighbours all get their highest rank, so the order of the rows never
        matters.
        """
        nearest = np.ascontiguousarray(self.distances[:, :k])
        weights = 1 - count_below(nearest, nearest, or_equal=True) / k
        n = len(weights)
        parts = weights.ravel(), self.indices[:, :k].ravel(), k * np.arange(n + 1)
        graph = sparse.csr_array(parts, (n, n), copy=True)
        graph.eliminate_zeros()
        return graph


def _cells(X: Matrix, rows: Ints) -> Iterator[Ints]:
    """Halve the rows across their longest axis until few enough are left."""
    if len(rows) <= _CELL_ROWS:
        yield rows
        return
    some = X[rows[:: len(rows) // 500]]
    axis = dense(some[[0]] - some[[1]]).ravel()
    for _ in range(5):
        along = some @ axis
        axis = some.T @ (along - along.mean())
        axis /= max(np.linalg.norm(axis), 1e-300)
    order = rows[np.argsort(X[rows] @ axis, kind="stable")]
    for half in np.array_split(order, 2):
        yield from _cells(X, np.sort(half))
