"""The default test: a panel of statistics, each tuned to one kind of difference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.permutation.sums import Labelings
from ..._features.maps import Encoded
from ..._features.moments import Whitened
from ..._typing import Floats
from . import members as smooth
from . import slices, within
from .base import Statistic
from .workspace import Workspace


class Member(NamedTuple):
    """A statistic's name, weight and builder, which gives None if it cannot apply."""

    name: str
    weight: float | None  # None if the statistic weighs itself
    build: Callable[[Workspace], Statistic | None]
    # Its weight if there are more columns than rows; None to keep `weight`.
    wide_weight: float | None = None
    # Its weight if the columns cannot be decorrelated; None to keep `weight`.
    lone_weight: float | None = None
    needs_numbers: bool = True
    # Neighbour graphs depend on the rows' order in time and on how they were drawn, so
    # those members are valid only under exact permutations.
    needs_exchangeable: bool = False


# A weight is the prior belief that a member will be the one to detect the difference,
# with 1 for an ordinary member. Doubling it has the effect of halving the member's
# p-value, so power changes slowly with it, and the level not at all. The weights are
# empirical: they were chosen for mean power on the problems and gene sets of
# docs/benchmarks/power.md. Shifts are the commonest change and get a quarter of the
# total. The lone weights keep that share when the decorrelated member does not apply.
MEMBERS = (
    Member("distribution, broad", 1, smooth.broad),
    Member("distribution, own units", 1.5, smooth.own_units, wide_weight=6),
    Member("distribution, medium", 1.25, smooth.medium),
    Member("distribution, fine", 0.75, smooth.fine),
    Member("near neighbours", 1, smooth.near_neighbours, needs_exchangeable=True),
    Member(
        "wider neighbourhoods",
        1,
        smooth.wider_neighbourhoods,
        needs_exchangeable=True,
    ),
    Member("local density", 1, smooth.local_density, needs_exchangeable=True),
    Member("crowding", 1.25, smooth.crowding),
    Member("location, a few columns", 1.25, smooth.location_of_few, lone_weight=3.125),
    Member("location, many columns", 1.25, smooth.location_of_many, lone_weight=3.125),
    Member("location, decorrelated", 2.5, smooth.decorrelated_location, wide_weight=10),
    Member("location, all columns one way", 0.5, smooth.common_drift),
    Member("spread, a few columns", 0.5, smooth.spread_of_few),
    Member("spread, overall", 1, smooth.overall_spread),
    Member("spread, decorrelated", 0.5, smooth.decorrelated_spread),
    Member("shape, a few columns", 0.75, smooth.shape_of_few),
    Member("outliers", 1, smooth.outliers),
    Member("tail weight", 0.5, smooth.tail_weight),
    Member("correlation, a few pairs", 0.5, smooth.correlation_of_few),
    Member("variance along principal axes", 0.75, smooth.variance_along_axes),
    Member("within many strata", 2, within.within_many),
    Member("within a few strata", 1, within.within_few),
    Member("slices", None, slices.scan, needs_numbers=False),
)


class _Constant(Statistic):
    name = "no column varies"

    def __call__(self, batch: Labelings) -> Floats:
        return np.zeros(len(batch))


def build_panel(space: Workspace, members: Sequence[Member]) -> list[Statistic]:
    """Return the statistics of the members that apply to these rows."""
    n_columns = space.pilot.values(Encoded).shape[1]
    is_wide = n_columns > space.layout.design.n_rows
    is_lone = not n_columns or not space.pilot.fitted(Whitened).applies
    statistics = []
    for member in members:
        if (member.needs_numbers and not n_columns) or (
            member.needs_exchangeable and not space.resampler.is_exact
        ):
            continue
        if (statistic := member.build(space)) is not None:
            statistic.name = member.name
            statistic.weight = (
                (is_wide and member.wide_weight)
                or (is_lone and member.lone_weight)
                or member.weight
                or statistic.weight
            )
            statistics.append(statistic)
    return statistics or [_Constant()]
