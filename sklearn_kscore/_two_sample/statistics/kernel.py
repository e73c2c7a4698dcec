"""Any difference, at four scales: the maximum mean discrepancy of Gaussian kernels.

The statistic is that of Gretton and others. With landmarks, it is computed from Nyström
features.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._core.distances import squared_distances
from ..._core.kernels.kernel import inverse_root
from ..._core.permutation.sums import Labelings, soft_maximum
from ..._features.kernels import (
    Broad,
    Crowding,
    Fine,
    Gaussian,
    InOwnUnits,
    Medium,
    gaussian,
)
from ..._typing import Floats
from .base import Part, Statistic
from .witnesses import LinearWitness, Weigh
from .workspace import Workspace, pooled_squares, quadratic_form

# Directions below this share of the top eigenvalue are lost in single precision.
_WHITENING_CUTOFF = 1e-5
# Enough rows of a kernel to tell the size of its entries.
_SCALE_ROWS = 256


class Discrepancy(Statistic):
    """The squared distance between the samples' means in the space of a `kernel`."""

    def __init__(
        self, kind: Callable[[], Gaussian], complexity: int, space: Workspace
    ) -> None:
        self.kernel = kernel = space.pilot.fitted(kind)
        values = space.pilot[kernel]
        weigh: Weigh | None = None
        inner: Statistic | None
        if space.pilot.n_landmarks is None:
            scale = np.sqrt(np.mean(values[:_SCALE_ROWS].astype(np.float64) ** 2))
            inner = quadratic_form(space, values, float(scale))
        else:
            among = gaussian(squared_distances(kernel.basis), kernel.width)
            whitening = inverse_root(among, _WHITENING_CUTOFF)
            totals = space.totals(kind, pooled=True, whitening=whitening)
            inner = pooled_squares(space, totals)
            weigh = partial(_by_landmarks, whitening)
        assert inner is not None
        self._inner = inner
        self.witnesses = [LinearWitness(kernel, values, weigh, complexity)]

    def __call__(self, batch: Labelings) -> Floats:
        return self._inner(batch)

    def among(self, part: Part) -> Statistic | None:
        return self._inner.among(part)

    def tie_tolerance(self, values: Floats) -> Floats:
        return self._inner.tie_tolerance(values)


def _by_landmarks(whitening: Floats, values: Floats, contrasts: Floats) -> Floats:
    return whitening @ (whitening.T @ (values.T @ contrasts))


own_units = partial(Discrepancy, InOwnUnits, 9)
broad = partial(Discrepancy, Broad, 10)
medium = partial(Discrepancy, Medium, 11)
fine = partial(Discrepancy, Fine, 12)


def crowding(space: Workspace) -> Statistic | None:
    """One sample lying where the pooled density is higher."""
    return pooled_squares(space, space.totals(Crowding), soft_maximum)
