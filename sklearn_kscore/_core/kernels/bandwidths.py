"""A density estimate's bandwidth, from the distances between neighbouring rows."""

import numpy as np

from ..._typing import Floats
from ..distances import squared_distances
from ..memory import slices

# The neighbour lies three bandwidths away, where a Gaussian bump has fallen to 1%.
# Chosen on 22 tables of ADBench: narrower kernels rank outliers better after a fit on
# clean rows, and wider ones after a fit on contaminated rows.
_BANDWIDTHS_TO_NEIGHBOR = 3
# The mean is taken over at most so many rows, which keeps the time linear in the rows.
_MOST_QUERIES = 2000
# Squared distances keep 12 digits, and this leaves the kernel about four of them.
_NARROWEST = 1e-4


def neighbor_bandwidth(distinct: Floats, n_rows: int, d: int) -> float:
    """Return the bandwidth for `n_rows` standardised rows, in which `d` columns vary.

    `distinct` has each row once, so that copies cannot bring the distances to 0.
    """
    m = len(distinct)
    # Taking n^(4 / (d + 4)) neighbours gives a bandwidth that shrinks as n^(-1 / (d +
    # 4)), the rate that minimises the squared error. With many columns that would be a
    # single neighbour, so at least the square root of n is taken.
    k = min(int(m ** max(4 / (d + 4), 0.5)), m - 1)
    distance = _distance_to_neighbor(distinct, k) if k else 1.0
    # The bandwidth must shrink with the number of rows even if the new ones are copies.
    shrinkage = (m / n_rows) ** (1 / (d + 4))
    return float(max(distance / _BANDWIDTHS_TO_NEIGHBOR * shrinkage, _NARROWEST))


def held_out_stretch(rows: Floats) -> Floats:
    """Return the factor by which each row's squared distances would grow if held out.

    A training row contributes to the standard deviations that scale it, and a new row
    does not. With few rows and many columns, new rows therefore look further away, and
    most of them would fall outside the level set.
    """
    n, deviations = len(rows), rows.std(axis=0)
    if not deviations.any():
        return np.ones(n)
    varying = rows[:, deviations > 0]
    squares = ((varying - varying.mean(axis=0)) / deviations[deviations > 0]) ** 2
    # The other rows' variance, as a share of that of all. Where it is 0 but for
    # rounding, they would leave the column unscaled.
    others = n / (n - 1) * (1 - squares / (n - 1))
    others[others < 1e-12] = 1
    # The mean squared distance to the other rows is proportional to squares + 1.
    stretch = ((squares + 1) / others).sum(axis=1) / (squares + 1).sum(axis=1)
    # A factor below 1 could lift the level above a tie that should be inside.
    return np.asarray(np.maximum(stretch, 1))


def _distance_to_neighbor(rows: Floats, k: int) -> float:
    """Return the root mean square of the distance from a row to its `k`-th neighbour.

    Unlike the median it grows with the tails, where a level set has its boundary.
    """
    n, queries = len(rows), rows
    if n > _MOST_QUERIES:
        # Pick rows evenly by their distance from the centre, to cover the tails.
        outwards = np.argsort(np.linalg.norm(rows, axis=1), kind="stable")
        places = (np.arange(_MOST_QUERIES) + 0.5) * n / _MOST_QUERIES
        queries = rows[outwards[places.astype(np.intp)]]
    total = 0.0
    for cut in slices(len(queries), n, 2**20):
        # Place 0 is the row itself.
        total += np.partition(squared_distances(queries[cut], rows), k)[:, k].sum()
    return float(np.sqrt(total / len(queries)))
