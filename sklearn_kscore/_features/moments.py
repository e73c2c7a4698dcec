"""Features of how columns vary together, computed from their normal scores."""

import math

import numpy as np

from .. import _limits as limits
from .._core.components import Components, Correlations
from .._core.matrices import is_sparse, row_squares
from .._typing import Floats, Matrix
from .maps import Pilot, Rows
from .ranks import Location, Ranks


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
