"""Smooth features: the columns' ranks, their products, and distances from the centre.

Ranking would make a sparse matrix dense. So for sparse rows, location is the value on
the common scale, spread is whether the cell is nonzero, and there is no shape.
"""

import math

import numpy as np

from .. import _limits as limits
from .._core.components import Components, Correlations
from .._core.matrices import is_sparse, row_squares
from .._core.memory import slices
from .._core.ranks import MOST_SHAPED, Ranker
from .._sources.chunks import encoded_width
from .._typing import Floats, Ints, Matrix
from .maps import CommonScale, Encoded, Pilot, Rows

# The share of rows that count as lying in the tail, a rule of thumb.
_TAIL_SHARE = 0.2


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


class _OfScores:
    """A map of the normal scores. It needs two or more dense columns."""

    def fit(self, pilot: Pilot) -> None:
        self._location = pilot.fitted(Location)
        scores = pilot[self._location]
        self.applies = scores.shape[1] > 1 and not is_sparse(scores)
        if self.applies:
            self._fit(pilot, scores)

    def transform(self, rows: Rows) -> Matrix:
        return self._transform(rows) if self.applies else rows.nothing()

    def _fit(self, pilot: Pilot, scores: Floats) -> None:
        pass

    def _transform(self, rows: Rows) -> Matrix:
        raise NotImplementedError


class Whitened(_OfScores):
    """Principal components of nearly equal variance."""

    def _fit(self, pilot: Pilot, scores: Floats) -> None:
        self.components = Components(scores)

    def _transform(self, rows: Rows) -> Matrix:
        return self.components(rows[self._location])


class _OfWhitened(_OfScores):
    def _fit(self, pilot: Pilot, scores: Floats) -> None:
        self._whitened = pilot.fitted(Whitened)


class SquaredComponents(_OfWhitened):
    """The square of each principal component."""

    def _transform(self, rows: Rows) -> Matrix:
        return rows[self._whitened][:, self._whitened.components.distinct] ** 2


class WhitenedLength(_OfWhitened):
    """Each row's Mahalanobis distance from the centre."""

    def _transform(self, rows: Rows) -> Matrix:
        return np.sqrt(row_squares(rows[self._whitened]))[:, None]


class RowSum(_OfScores):
    """The sum of each row's normal scores."""

    def _transform(self, rows: Rows) -> Matrix:
        return rows[self._location].sum(axis=1, keepdims=True)


class Products(_OfScores):
    """Each row's influence on the correlations of pairs of columns."""

    def _fit(self, pilot: Pilot, scores: Floats) -> None:
        graded = pilot.fitted(Ranks).graded
        self.correlations = Correlations(scores, graded)
        # Pairs of categories are left to the segments.
        if (n_pairs := math.comb(len(graded), 2)) > limits.CORRELATED_PAIRS:
            done = len(self.correlations.pairs)
            pilot.left_out.append(f"{done:,} of {n_pairs:,} correlations")

    def _transform(self, rows: Rows) -> Matrix:
        return self.correlations(rows[self._location])

    def summed(self, rows: Rows, by_unit: Floats) -> Floats:
        return self.correlations.summed(rows[self._location], by_unit)


class _OfCommonScale:
    def fit(self, pilot: Pilot) -> None:
        self._common, self._dtype = pilot.fitted(CommonScale), pilot.dtype
        self._centre = np.asarray(pilot[self._common].mean(axis=0)).ravel()

    def _squared_radii(self, rows: Rows) -> Floats:
        common, centre = rows[self._common], self._centre
        return np.asarray(row_squares(common) - 2 * (common @ centre) + centre @ centre)

    def _as_feature(self, values: Floats) -> Floats:
        return values[:, None].astype(self._dtype)


class SquaredRadius(_OfCommonScale):
    def transform(self, rows: Rows) -> Matrix:
        return self._as_feature(self._squared_radii(rows))


class ExcessRadius(_OfCommonScale):
    """How far the squared radius exceeds that of most rows."""

    def fit(self, pilot: Pilot) -> None:
        super().fit(pilot)
        start = float(np.quantile(self._squared_radii(pilot), 1 - _TAIL_SHARE))
        # The margin keeps rows that tie with the quantile on one side of it.
        self._start = start * (1 + 1e-9)

    def transform(self, rows: Rows) -> Matrix:
        return self._as_feature(np.maximum(self._squared_radii(rows) - self._start, 0))


class LengthRatio(_OfCommonScale):
    """The L1 length over the L2 length, which is low where one cell stands out."""

    def transform(self, rows: Rows) -> Matrix:
        common = rows[self._common]
        if common.shape[1] <= 2:
            return rows.nothing()
        lengths = np.sqrt(row_squares(common) + 1e-9)
        sums = [
            abs(common[cut]).sum(axis=1)
            for cut in slices(len(rows), encoded_width(rows.table), 2**20)
        ]
        return self._as_feature(np.concatenate(sums) / lengths)
