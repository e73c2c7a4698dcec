"""Changes in how far rows lie from the centre, on the common scale."""

from ..._features.radii import ExcessRadius, LengthRatio, SquaredRadius
from .base import Statistic
from .witnesses import by_gaps
from .workspace import Workspace, pooled_squares


def overall_spread(space: Workspace) -> Statistic | None:
    """A change of scale in many columns."""
    witness = by_gaps(space.pilot, SquaredRadius, 5, few=False)
    return pooled_squares(space, space.totals(SquaredRadius), witnesses=[witness])


def outliers(space: Workspace) -> Statistic | None:
    """A few wild rows."""
    return pooled_squares(space, space.totals(ExcessRadius))


def tail_weight(space: Workspace) -> Statistic | None:
    """Heavier or lighter tails in many columns."""
    return pooled_squares(space, space.totals(LengthRatio))
