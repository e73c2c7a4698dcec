"""Near neighbours among rows whose order is random, and the graphs that they span."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._typing import Floats, Ints, Matrix
from .distances import squared_distances
from .matrices import count_below, dense
from .memory import slices

# Neighbours are searched within cells of at most this many rows, a time budget.
_CELL_ROWS = 2048
# The local density is estimated from this many neighbours, a rule of thumb.
_DENSITY_NEIGHBORS = 10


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
            block = distances[rows].astype(np.float32)
            np.fill_diagonal(block[:, rows], np.inf)
            found = np.argpartition(block, k - 1)[:, :k]
            values = np.take_along_axis(block, found, axis=1)
            order = np.argsort(values)
            indices[rows] = np.take_along_axis(found, order, axis=1)
            nearest[rows] = np.take_along_axis(values, order, axis=1)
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
