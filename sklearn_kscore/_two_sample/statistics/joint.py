"""Changes in how columns vary together, seen in their normal scores."""

from functools import partial

import numpy as np

from ..._core.components import Components, Correlations
from ..._core.matrices import is_sparse, row_squares
from ..._core.permutation.sums import soft_maximum
from ..._features.maps import Pilot, Rows
from ..._typing import Floats, Matrix
from .base import Statistic
from .marginal import Location, Ranks
from .witnesses import by_gaps
from .workspace import Workspace, pooled_squares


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


class _SquaredComponents(_OfWhitened):
    def _transform(self, rows: Rows) -> Matrix:
        return rows[self._whitened][:, self._whitened.components.distinct] ** 2


class _WhitenedLength(_OfWhitened):
    def _transform(self, rows: Rows) -> Matrix:
        return np.sqrt(row_squares(rows[self._whitened]))[:, None]


class _RowSum(_OfScores):
    def _transform(self, rows: Rows) -> Matrix:
        return rows[self._location].sum(axis=1, keepdims=True)


class Pairs(_OfScores):
    """Each row's influence on the correlations of pairs of columns."""

    def _fit(self, pilot: Pilot, scores: Floats) -> None:
        self.correlations = Correlations(scores, pilot.fitted(Ranks).graded)

    def _transform(self, rows: Rows) -> Matrix:
        return self.correlations(rows[self._location])


def decorrelated_location(space: Workspace) -> Statistic | None:
    """A shift in a direction where the rows vary little, as in Hotelling's test."""
    witness = by_gaps(space.pilot, Whitened, 3, few=False)
    totals = space.totals(Whitened, pooled=True)
    return pooled_squares(space, totals, witnesses=[witness])


def common_drift(space: Workspace) -> Statistic | None:
    """All columns moving one way."""
    return pooled_squares(space, space.totals(_RowSum))


def decorrelated_spread(space: Workspace) -> Statistic | None:
    """A change in the Mahalanobis distance from the centre."""
    return pooled_squares(space, space.totals(_WhitenedLength))


def correlation_of_few(space: Workspace) -> Statistic | None:
    """A few pairs of columns changing their rank correlation."""
    witness = by_gaps(space.pilot, Pairs, 8, few=True)
    return pooled_squares(space, space.totals(Pairs), soft_maximum, [witness])


def variance_along_axes(space: Workspace) -> Statistic | None:
    """A changed covariance, seen along the principal axes."""
    if (totals := space.totals(_SquaredComponents)) is None:
        return None
    pool = partial(soft_maximum, priors=space.pilot.fitted(Whitened).components.priors)
    witness = by_gaps(space.pilot, _SquaredComponents, 6, few=True)
    return pooled_squares(space, totals, pool, [witness])
