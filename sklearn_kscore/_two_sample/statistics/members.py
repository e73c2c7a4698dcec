"""The panel's smooth members: of columns, of their relations, and of distances.

The neighbour graphs give a weighted form of Schilling's and Henze's test. The kernels
give the maximum mean discrepancy of Gretton and others, from Nyström features where
there are landmarks.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ..._core.columns import normal_scores
from ..._core.distances import squared_distances
from ..._core.kernels.kernel import inverse_root
from ..._core.permutation.sums import soft_maximum
from ..._features.kernels import (
    Broad,
    Crowding,
    Fine,
    Gaussian,
    InOwnUnits,
    Medium,
    gaussian,
    neighbours_of,
)
from ..._features.maps import CommonScale
from ..._features.moments import (
    ExcessRadius,
    LengthRatio,
    Location,
    Products,
    RowSum,
    Shape,
    Spread,
    SquaredComponents,
    SquaredRadius,
    Whitened,
    WhitenedLength,
)
from ..._typing import Floats
from ..._witnesses.linear import LinearWitness, Weigh, by_gaps
from .base import Statistic
from .workspace import Workspace, pooled_squares, quadratic_form

# Directions below this share of the top eigenvalue are lost in single precision.
_WHITENING_CUTOFF = 1e-5
# Enough rows of a kernel to tell the size of its entries.
_SCALE_ROWS = 256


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


def _most_neighbours(space: Workspace) -> int:
    return int(space.pilot.once(neighbours_of).indices.shape[1])


def _shared_labels(
    space: Workspace, k: int, *, is_witness: bool = False
) -> Statistic | None:
    graph = space.pilot.once(neighbours_of).graph(k)
    if not graph.nnz:
        return None
    # The diagonal keeps rows that are neighbours of many from dominating the sum.
    degrees = (graph.sum(axis=0) + graph.sum(axis=1)) / (len(space.pilot) - 2)
    matrix = sparse.csr_array(graph + sparse.diags_array(degrees))
    scale = np.sqrt(graph.data @ graph.data) / space.layout.design.sizes.sum()
    witnesses = []
    if is_witness and not space.layout.scores_other_rows:
        witnesses = [LinearWitness(None, graph + graph.T, None, 13)]
    return quadratic_form(space, matrix, float(scale), witnesses)


def near_neighbours(space: Workspace) -> Statistic | None:
    """Rows being in the same sample as their nearest neighbours."""
    widest = _most_neighbours(space)
    return _shared_labels(space, min(max(widest // 3, 2), widest))


def wider_neighbourhoods(space: Workspace) -> Statistic | None:
    """The same, with three times as many neighbours."""
    return _shared_labels(space, _most_neighbours(space), is_witness=True)


def local_density(space: Workspace) -> Statistic | None:
    """One sample lying where rows are closer together."""
    scores = normal_scores(space.pilot.once(neighbours_of).reach())
    return pooled_squares(space, space.pilot_totals((scores - scores.mean())[:, None]))


def _discrepancy(
    kind: Callable[[], Gaussian], complexity: int, space: Workspace
) -> Statistic:
    """The squared distance between the samples' means in the space of a kernel."""
    kernel = space.pilot.fitted(kind)
    values = space.pilot[kernel]
    weigh: Weigh | None = None
    statistic: Statistic | None
    if space.pilot.n_landmarks is None:
        scale = np.sqrt(np.mean(values[:_SCALE_ROWS].astype(np.float64) ** 2))
        statistic = quadratic_form(space, values, float(scale))
    else:
        among = gaussian(squared_distances(kernel.basis), kernel.width)
        whitening = inverse_root(among, _WHITENING_CUTOFF)
        totals = space.totals(kind, pooled=True, whitening=whitening)
        statistic = pooled_squares(space, totals)
        weigh = partial(_by_landmarks, whitening)
    assert statistic is not None
    statistic.kernel = kernel
    statistic.witnesses = [LinearWitness(kernel, values, weigh, complexity)]
    return statistic


def _by_landmarks(whitening: Floats, values: Floats, contrasts: Floats) -> Floats:
    return whitening @ (whitening.T @ (values.T @ contrasts))


own_units = partial(_discrepancy, InOwnUnits, 9)
broad = partial(_discrepancy, Broad, 10)
medium = partial(_discrepancy, Medium, 11)
fine = partial(_discrepancy, Fine, 12)


def crowding(space: Workspace) -> Statistic | None:
    """One sample lying where the pooled density is higher."""
    return pooled_squares(space, space.totals(Crowding), soft_maximum)
