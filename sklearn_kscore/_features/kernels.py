"""Features of the distances between rows: neighbours and Gaussian kernels.

A kernel's basis is all of the pilot's rows, or some landmarks among them.
"""

import math
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from .._core.distances import (
    Neighbors,
    median_positive,
    squared_distances,
    upper_strips,
)
from .._core.kernels.kernel import SINGLE_LOG_FLOOR, decay
from .._core.memory import slices
from .._typing import Floats, Ints, Matrix
from .maps import CommonScale, FeatureMap, OwnUnits, Pilot, Rows

# The number of neighbours grows as the square root of the rows, the usual rate. The
# factor is empirical, and the upper bound is a time budget.
_NEIGHBOURS_PER_ROOT = 1.4
_NEIGHBOURS = (3, 64)
# Bandwidths come from this many rows at any sample size, so that they do not jump when
# the test switches to landmarks. The neighbour graphs cover finer detail.
_BANDWIDTH_ROWS = 400
# An empirical bound on the finest width, as a share of the median squared distance.
_FINEST = 1 / 16
# Raising a kernel to the power p multiplies its relative rounding error by p. Beyond
# this power, a kernel is computed from the distances instead.
_HIGHEST_POWER = 16


class Distances:
    """Squared distances to a basis: the pilot's rows at `chosen`, all or landmarks."""

    # The finest kernel's width, which decides whether single precision is enough. It is
    # set once the pilot's own distances are known.
    width = 0.0

    def fit(self, pilot: Pilot) -> None:
        self._common, self._dtype = pilot.fitted(CommonScale), pilot.dtype
        self.is_exact = pilot.n_landmarks is None
        self.chosen: Ints | slice = slice(None)
        if pilot.n_landmarks is not None:
            self.chosen = pilot.once(neighbours_of).landmarks(pilot.n_landmarks)
        self.basis = pilot[self._common][self.chosen]

    def transform(self, rows: Rows) -> Matrix:
        return squared_distances(
            rows[self._common], self.basis, self._dtype, width=self.width
        )


def neighbours_of(pilot: Pilot) -> Neighbors:
    """Find each pilot row's nearest others. Call it through `Pilot.once`."""
    n = len(pilot)
    k = min(n - 1, int(np.clip(_NEIGHBOURS_PER_ROOT * np.sqrt(n), *_NEIGHBOURS)))
    if pilot.n_landmarks is None:
        return Neighbors.from_distances(pilot.values(Distances), k)
    return Neighbors.within_cells(pilot.values(CommonScale), k)


def gaussian(distances: Floats, width: float, out: Floats | None = None) -> Floats:
    out = np.empty_like(distances) if out is None else out
    return decay(distances, 1 / width, SINGLE_LOG_FLOOR, out)


def _without_self(kernel: Floats, rows: Rows, is_exact: bool) -> Floats:
    """Set each row's kernel with itself to 0, since no labeling changes it."""
    if is_exact and isinstance(rows, Pilot):
        np.fill_diagonal(kernel, 0)
    return kernel


class _LadderValues(NamedTuple):
    kernels: list[Floats]
    densities: Floats


class _Ladder:
    """Three kernels on the common scale, and density estimates from the finer two."""

    def fit(self, pilot: Pilot) -> None:
        self.distances = pilot.fitted(Distances)
        pilot.once(neighbours_of)  # while the distances are at hand
        some = squared_distances(pilot.values(CommonScale)[:_BANDWIDTH_ROWS])
        widest = median_positive([some])
        k = min(2, len(some) - 1)
        third = np.partition(np.where(some > 0, some, np.inf), k)[:, k]
        narrowest = min(widest * _FINEST, float(np.median(third)))
        # The widths differ by powers of 2, so that squaring gives the next kernel.
        octaves = np.round(np.log2(widest / narrowest) * np.arange(1, 4) / 3)
        self.widths: list[float] = (widest / 2**octaves).tolist()
        self._basis_roots: Floats | None = None
        if self.distances.is_exact:
            rungs = pilot[self]
            self._basis_roots = _roots(rungs.densities).T
            rungs.kernels[1] /= self._basis_roots
        else:
            self._is_unique = np.count_nonzero(pilot[self.distances] == 0, axis=0) == 1
            self.distances.width = self.widths[-1]

    def transform(self, rows: Rows) -> _LadderValues:
        distances, is_exact = rows[self.distances], self.distances.is_exact
        rows.forget(self.distances)
        kernels = [_without_self(k, rows, is_exact) for k in self._climb(distances)]
        ones = np.ones(distances.shape[1], distances.dtype)
        densities = np.column_stack([kernel @ ones for kernel in kernels[1:]])
        # This division gives regions of low density as much weight as dense ones.
        kernels[1] *= 1 / _roots(densities)
        if self._basis_roots is not None:
            kernels[1] /= self._basis_roots
        if not is_exact:
            # A row that is itself a landmark must not count towards its own density.
            nearest = distances.argmin(axis=1)
            is_landmark = distances[np.arange(len(nearest)), nearest] == 0
            for row in np.flatnonzero(is_landmark & self._is_unique[nearest]):
                others = np.delete(distances[row], nearest[row])[None]
                densities[row] = [gaussian(others, w).sum() for w in self.widths[1:]]
        return _LadderValues(kernels, densities)

    def _climb(self, distances: Floats) -> list[Floats]:
        """Return the kernels from the broadest on, with few exponentials.

        Squaring saves up to a tenth of a test's time.
        """
        kernels = [gaussian(distances, self.widths[0])]
        for wider, width in pairwise(self.widths):
            power = round(wider / width)
            if power > _HIGHEST_POWER:
                kernels.append(gaussian(distances, width))
                continue
            kernel, floor = np.empty_like(distances), math.exp(SINGLE_LOG_FLOOR / power)
            for cut in slices(*distances.shape):
                block = kernels[-1][cut]
                block = np.maximum(block, floor) if block.min() < floor else block
                for _ in range(power.bit_length() - 1):
                    block = np.square(block, out=kernel[cut])
            kernels.append(kernel)
        return kernels


def _roots(densities: Floats) -> Floats:
    return np.asarray(np.sqrt(densities[:, :1] + 1e-9))


class Gaussian(FeatureMap, Protocol):
    """One kernel, exp(-squared distance / `width`), on a `view` of the columns."""

    view: str
    width: float
    basis: Matrix


class _Rung(Gaussian):
    view = "common"
    step: int

    def fit(self, pilot: Pilot) -> None:
        self._ladder = ladder = pilot.fitted(_Ladder)
        self.width, self.basis = ladder.widths[self.step], ladder.distances.basis

    def transform(self, rows: Rows) -> Matrix:
        return rows[self._ladder].kernels[self.step]


class Broad(_Rung):
    step = 0


class Medium(_Rung):
    step = 1


class Fine(_Rung):
    step = 2


class InOwnUnits(Gaussian):
    view = "own"

    def fit(self, pilot: Pilot) -> None:
        self._view, self._dtype = pilot.fitted(OwnUnits), pilot.dtype
        distances, points = pilot.fitted(Distances), pilot[self._view]
        self._is_exact = distances.is_exact
        self.width = median_positive(upper_strips(points[:_BANDWIDTH_ROWS]))
        # An exact kernel is rarely applied to other rows, so its basis is recomputed
        # when needed instead of stored.
        self._pilot = pilot.table if self._is_exact else None
        self.basis = None if self._is_exact else points[distances.chosen]

    def transform(self, rows: Rows) -> Matrix:
        points, is_pilot = rows[self._view], isinstance(rows, Pilot)
        rows.forget(self._view)
        basis = self.basis
        if self._pilot is not None:
            basis = points if is_pilot else Rows(self._pilot)[self._view]
        distances = squared_distances(
            points, basis, self._dtype, width=0 if is_pilot else self.width
        )
        kernel = gaussian(distances, self.width, out=distances)
        return _without_self(kernel, rows, self._is_exact)


class Crowding:
    """Two kernel estimates of the density at each row."""

    def fit(self, pilot: Pilot) -> None:
        self._ladder = pilot.fitted(_Ladder)

    def transform(self, rows: Rows) -> Matrix:
        return rows[self._ladder].densities
