"""Features of each column's ranks, for its location, its spread and its shape.

Ranking would make a sparse matrix dense. So for sparse rows, location is the value on
the common scale, spread is whether the cell is nonzero, and there is no shape.
"""

import numpy as np

from .._core.matrices import is_sparse
from .._core.ranks import MOST_SHAPED, Ranker
from .._typing import Floats, Ints, Matrix
from .maps import Pilot, Rows
from .views import CommonScale, Encoded


class Ranks:
    """Each encoded value's position in its column. `ranker` is None for sparse rows.

    `graded` lists the encoded columns that have a spread.
    """

    def fit(self, pilot: Pilot) -> None:
        self.encoded = pilot.fitted(Encoded)
        values = pilot[self.encoded]
        self.ranker: Ranker | None = None
        self.graded: Ints = np.arange(values.shape[1])
        if is_sparse(values):
            pilot.left_out.append("what sparse rows allow: no shapes or correlations")
            return
        self.ranker = Ranker(values, pilot.shape_terms, pilot.dtype)
        self.graded = self.ranker.graded
        if not self.ranker.n_terms and len(self.graded) > MOST_SHAPED:
            pilot.left_out.append("the columns' location and spread, not their shape")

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

    def summed(self, rows: Rows, by_unit: Floats) -> Floats:
        assert self._ranks.ranker is not None
        return self._ranks.ranker.summed_shape(rows[self._ranks], by_unit)

    def by_column(self, squares: Floats) -> Floats:
        """Pool the features' squared z-scores into one per graded column."""
        assert self._ranks.ranker is not None
        return self._ranks.ranker.pool_shapes(squares)
