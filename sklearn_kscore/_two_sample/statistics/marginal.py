"""Statistics for changes in single columns: of location, of spread and of shape."""

from ..._core.permutation.sums import soft_maximum
from ..._features.ranks import Location, Shape, Spread
from ..._features.views import CommonScale
from .base import Statistic
from .witnesses import by_gaps
from .workspace import Workspace, pooled_squares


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
