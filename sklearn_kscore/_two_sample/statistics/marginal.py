"""Changes in single columns: of location, of spread and of shape.

Ranks would fill a sparse matrix in. There, location is the softened value, spread is
whether the cell is not zero, and there is no shape.
"""

import numpy as np

from ..._core.matrices import is_sparse
from ..._core.permutation.sums import soft_maximum
from ..._core.ranks import Ranker
from ..._features.maps import Pilot, Rows
from ..._features.views import CommonScale, Encoded
from ..._typing import Floats, Ints, Matrix
from .base import Statistic
from .witnesses import by_gaps
from .workspace import Workspace, pooled_squares


class Ranks:
    """Each encoded value's position in its column. `ranker` is None for sparse rows.

    `graded` lists the encoded columns that have a spread.
    """

    def fit(self, pilot: Pilot) -> None:
        self.encoded = pilot.fitted(Encoded)
        values = pilot[self.encoded]
        self.ranker: Ranker | None = None
        self.graded: Ints = np.arange(values.shape[1])
        if not is_sparse(values):
            self.ranker = Ranker(values, pilot.shape_terms, pilot.dtype)
            self.graded = self.ranker.graded

    def transform(self, rows: Rows) -> Matrix:
        assert self.ranker is not None
        return self.ranker.positions(rows[self.encoded])


class _OfRanks:
    def fit(self, pilot: Pilot) -> None:
        self._ranks, self._dtype = pilot.fitted(Ranks), pilot.dtype


class Location(_OfRanks):
    """Normal scores of the ranks, as in van der Waerden's test."""

    def fit(self, pilot: Pilot) -> None:
        super().fit(pilot)
        if self._ranks.ranker is None:
            self._common = pilot.fitted(CommonScale)

    def transform(self, rows: Rows) -> Matrix:
        if self._ranks.ranker is None:
            return rows[self._common].astype(self._dtype)
        return self._ranks.ranker.location(rows[self._ranks])


class Spread(_OfRanks):
    """Squared normal scores, as in Klotz's test."""

    def transform(self, rows: Rows) -> Matrix:
        if self._ranks.ranker is None:
            return (rows[self._ranks.encoded] != 0).astype(self._dtype)
        return self._ranks.ranker.scale(rows[self._ranks])


class Shape(_OfRanks):
    """Cosines of the ranks, as in Neyman's smooth test, beyond location and spread."""

    def transform(self, rows: Rows) -> Matrix:
        ranker = self._ranks.ranker
        if ranker is None or not ranker.n_terms:
            return rows.nothing()
        return ranker.shape(rows[self._ranks])

    def by_column(self, squares: Floats) -> Floats:
        """Pool the features' squared z-scores into one per graded column."""
        assert self._ranks.ranker is not None
        return self._ranks.ranker.shape_evidence(squares)


def location_of_few(space: Workspace) -> Statistic | None:
    """A shift, or a changed share, in a few columns."""
    witnesses = [
        by_gaps(space.pilot, CommonScale, 0, few=True),
        by_gaps(space.pilot, Location, 1, few=True),
    ]
    return pooled_squares(space, space.totals(Location), soft_maximum, witnesses)


def location_of_many(space: Workspace) -> Statistic | None:
    """Small shifts in many columns."""
    witness = by_gaps(space.pilot, Location, 2, few=False)
    return pooled_squares(space, space.totals(Location), witnesses=[witness])


def spread_of_few(space: Workspace) -> Statistic | None:
    """A change of scale in a few columns."""
    witness = by_gaps(space.pilot, Spread, 4, few=True)
    return pooled_squares(space, space.totals(Spread), soft_maximum, [witness])


def shape_of_few(space: Workspace) -> Statistic | None:
    """Modes, spikes and ripples in a few columns."""
    shape = space.pilot.fitted(Shape)
    return pooled_squares(
        space,
        space.totals(Shape),
        lambda squares: soft_maximum(shape.by_column(squares)),
        [by_gaps(space.pilot, Shape, 7, few=True)],
    )
