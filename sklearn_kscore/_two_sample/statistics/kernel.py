"""The default panel's four Gaussian kernels, exact or against landmarks."""

import math
from itertools import pairwise

import numpy as np

from ..._core.distances import median_positive, squared_distances, upper_strips
from ..._core.kernels import decay, inverse_root
from ..._core.memory import slices
from ..._typing import Floats, Ints, Matrix

KERNEL_KEYS = ("own", "broad", "medium", "fine")
# Bandwidths come from this many rows at any sample size, so that they do not jump
# where landmarks take over. Finer detail is left to the neighbour graphs.
_BANDWIDTH_ROWS = 400
# Smaller kernel values would have denormal squares in single precision, which are slow.
_LOG_FLOOR = -40
# A power multiplies the relative rounding error by itself.
_HIGHEST_POWER = 16


class PanelKernels:
    """Kernels between any rows and a basis: all pilot rows, or some landmarks.

    "own" works on the columns in their own units; the others on a common scale.
    """

    def __init__(
        self, common: Matrix, own: Matrix, landmarks: Ints | None, dtype: type
    ) -> None:
        self.is_exact, self._dtype = landmarks is None, dtype
        basis = slice(None) if landmarks is None else landmarks
        self._common, self._own = common[basis], own[basis]
        some = squared_distances(common[:_BANDWIDTH_ROWS])
        widest = median_positive([some])
        third = np.sort(np.where(some > 0, some, np.inf))[:, min(2, len(some) - 1)]
        narrowest = min(widest / 16, float(np.median(third)))
        own_width = median_positive(upper_strips(own[:_BANDWIDTH_ROWS]))
        # With whole octaves between them, one kernel follows from another by squaring.
        octaves = np.round(np.log2(widest / narrowest) * np.arange(1, 4) / 3)
        widths = [own_width, *(widest / 2**octaves).tolist()]
        self.widths = dict(zip(KERNEL_KEYS, widths, strict=True))
        self._basis_roots: Floats | None = None
        if not self.is_exact:
            copies = np.count_nonzero(self.distances(common) == 0, axis=0)
            self._is_unique = copies == 1

    def distances(self, common: Matrix) -> Floats:
        """Return the squared distances to the basis, on the common scale."""
        return squared_distances(common, self._common, self._dtype)

    def whitening(self, key: str) -> Floats:
        """Return the matrix that turns landmark kernels into Nyström features."""
        distances = squared_distances(self._own if key == "own" else self._common)
        return inverse_root(self._decay(distances, key), 1e-5)

    def _decay(self, distances: Floats, key: str, out: Floats | None = None) -> Floats:
        out = np.empty_like(distances) if out is None else out
        return decay(distances, 1 / self.widths[key], _LOG_FLOOR, out)

    def _ladder(self, distances: Floats) -> dict[str, Floats]:
        """Return the kernels on the common scale, with few exponentials."""
        kernels = {"broad": self._decay(distances, "broad")}
        for wider, key in pairwise(KERNEL_KEYS[1:]):
            power = round(self.widths[wider] / self.widths[key])
            if power > _HIGHEST_POWER:
                kernels[key] = self._decay(distances, key)
                continue
            kernels[key], floor = np.empty_like(distances), math.exp(_LOG_FLOOR / power)
            for rows in slices(*distances.shape):
                block = kernels[wider][rows]
                block = np.maximum(block, floor) if block.min() < floor else block
                for _ in range(power.bit_length() - 1):
                    block = np.square(block, out=kernels[key][rows])
        return kernels

    def on_own_units(self, own: Matrix, *, is_basis: bool = False) -> Floats:
        """Return the kernel on the columns in their own units."""
        distances = squared_distances(own, self._own, self._dtype)
        return _hollow(self._decay(distances, "own", out=distances), is_basis)

    def on_common_scale(
        self, distances: Floats, *, is_basis: bool = False
    ) -> dict[str, Floats]:
        """Return the three other kernels, and how crowded each row's surroundings are.

        `is_basis` says that the rows are the exact basis. Their kernel with
        themselves is then left out: it is the same for every labeling.
        """
        kernels = {
            key: _hollow(k, is_basis) for key, k in self._ladder(distances).items()
        }
        ones = np.ones(distances.shape[1], distances.dtype)
        crowding = np.column_stack([kernels["medium"] @ ones, kernels["fine"] @ ones])
        # Dividing by the crowding gives thin regions as much say as dense ones.
        roots = np.sqrt(crowding[:, :1] + 1e-9)
        kernels["medium"] /= roots
        if is_basis:
            self._basis_roots = roots.T
        if self._basis_roots is not None:
            kernels["medium"] /= self._basis_roots
        if not self.is_exact:
            # A landmark is not crowded by itself.
            nearest = distances.argmin(axis=1)
            is_landmark = distances[np.arange(len(nearest)), nearest] == 0
            for row in np.flatnonzero(is_landmark & self._is_unique[nearest]):
                others = np.delete(distances[row], nearest[row])[None]
                crowding[row] = [
                    self._decay(others, key).sum() for key in KERNEL_KEYS[2:]
                ]
        return kernels | {"crowding": crowding}


def _hollow(kernel: Floats, is_basis: bool) -> Floats:
    if is_basis:
        np.fill_diagonal(kernel, 0)
    return kernel
