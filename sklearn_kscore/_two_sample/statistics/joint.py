"""Changes in how columns vary together, seen in their normal scores."""

from functools import partial

from ..._core.permutation.sums import soft_maximum
from ..._features.moments import (
    Products,
    RowSum,
    SquaredComponents,
    Whitened,
    WhitenedLength,
)
from .base import Statistic
from .witnesses import by_gaps
from .workspace import Workspace, pooled_squares


def decorrelated_location(space: Workspace) -> Statistic | None:
    """A shift in a direction where the rows vary little, as in Hotelling's test."""
    witness = by_gaps(space.pilot, Whitened, 3, few=False)
    totals = space.totals(Whitened, pooled=True)
    return pooled_squares(space, totals, witnesses=[witness])


def common_drift(space: Workspace) -> Statistic | None:
    """All columns moving one way."""
    return pooled_squares(space, space.totals(RowSum))


def decorrelated_spread(space: Workspace) -> Statistic | None:
    """A change in the Mahalanobis distance from the centre."""
    return pooled_squares(space, space.totals(WhitenedLength))


def correlation_of_few(space: Workspace) -> Statistic | None:
    """A few pairs of columns changing their rank correlation."""
    witness = by_gaps(space.pilot, Products, 8, few=True)
    return pooled_squares(space, space.totals(Products), soft_maximum, [witness])


def variance_along_axes(space: Workspace) -> Statistic | None:
    """A changed covariance, seen along the principal axes."""
    if (totals := space.totals(SquaredComponents)) is None:
        return None
    pool = partial(soft_maximum, priors=space.pilot.fitted(Whitened).components.priors)
    witness = by_gaps(space.pilot, SquaredComponents, 6, few=True)
    return pooled_squares(space, totals, pool, [witness])
