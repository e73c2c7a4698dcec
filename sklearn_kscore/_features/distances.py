"""Distances on the common scale, which the kernels and the neighbours share."""

import numpy as np

from .._core.distances import squared_distances
from .._core.neighbors import Neighbors
from .._typing import Ints, Matrix
from .maps import Pilot, Rows
from .views import CommonScale

# The number of neighbours grows as the square root of the rows, the usual rate. The
# factor is empirical, and the upper bound is a time budget.
_NEIGHBOURS_PER_ROOT = 1.4
_NEIGHBOURS = (3, 64)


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
