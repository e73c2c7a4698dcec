"""Match generated rows with their nearest real rows, the most suspect first."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from .._core.equality import hash_rows
from .._core.matrices import dense, is_sparse, sklearn_rows
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._features.cells import Cells
from .._features.preparation import TablePreparation
from .._input.reading.alignment import select_columns
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix

# Generated rows that are looked up: as many as this many distances allow, and no fewer
# than this.
_DISTANCES, _FEWEST_QUERIES = 2e9, 2000
_FITTED_ROWS, _ROWS_AT_ONCE = 10_000, 2**15
# The shares of those rows, from the most suspect on, that are counted together.
_DEPTHS = 1.5 ** -np.arange(14.0)
# The critical value of Kolmogorov's test at the level 0.0001.
_MOVED = 2.23


def nearness_loads(
    real: Table, made: Table, rng: np.random.Generator
) -> tuple[Matrix, int]:
    """Count the rows of `made` that each real row is nearest to.

    There is one count for each view of the columns, and each depth of suspicion. Only
    the first rows are looked up, and their number is returned too.
    """
    # The order of the hashes says nothing of which rows were for training.
    order = np.argsort(hash_rows(real.values))
    n_asked = min(max(int(_DISTANCES / len(real)), _FEWEST_QUERIES), len(made))
    depths = np.unique(np.ceil(_DEPTHS * n_asked).astype(np.intp))
    within = sparse.csr_array(np.arange(n_asked)[:, None] < depths, dtype=np.float64)
    loads = []
    for seen, queries in _views(real, made.take(slice(n_asked)), order[:_FITTED_ROWS]):
        # Equal rows are one point, and share its load equally.
        _, first, points, counts = np.unique(hash_rows(seen.values), True, True, True)
        nearest = _nearest_by_suspicion(seen.take(first), counts, queries, rng)
        spread = membership(points, len(first), np.float64, 1 / counts[points]).T
        loads.append(spread @ (membership(nearest, len(first), np.float64) @ within))
    return sparse.hstack(loads), n_asked


def _views(real: Table, made: Table, some: Ints) -> Iterator[tuple[Table, Table]]:
    """Yield the tables as they are, and then without what could disguise a copy.

    A column that was rescaled or recoded would keep a copy far from its source. Such
    columns are dropped, or, if they are many, mapped to the real rows' quantiles.
    """
    yield real, made
    known, own, n_columns = Cells(real.take(some)), Cells(made), real.schema.n_columns
    distances = np.array([_distance(known[j], own[j]) for j in range(n_columns)])
    is_moved = distances > _MOVED * np.sqrt(1 / len(known) + 1 / len(own))
    # A poor generator moves many columns a little, and these still help to match.
    is_far = is_moved & (distances >= distances.max() / 2)
    if 0 < is_far.sum() <= n_columns / 2:
        kept = np.flatnonzero(~is_far).tolist()
        yield select_columns(real, kept, None), select_columns(made, kept, None)
    numbers = [
        j for j in np.flatnonzero(is_moved).tolist() if j not in real.schema.levels
    ]
    if numbers and is_moved.sum() > min(1, n_columns / 2):
        values = np.array(dense(made.values), np.float64)
        for j in numbers:
            if len(wanted := _filled(known[j])) and len(mine := _filled(own[j])):
                ranks = sum(np.searchsorted(mine, own[j], s) for s in ("left", "right"))
                at = np.minimum(ranks * len(wanted) // (2 * len(mine)), len(wanted) - 1)
                values[:, j] = np.where(np.isnan(own[j]), np.nan, wanted[at])
        yield (
            real,
            Table(
                sparse.csr_array(values) if is_sparse(made.values) else values,
                made.schema,
            ),
        )


def _filled(cells: Floats) -> Floats:
    return np.sort(cells[~np.isnan(cells)])


def _distance(one: Floats, other: Floats) -> float:
    """Return Kolmogorov's distance between two columns, with the empty cells last."""
    both = np.sort(np.r_[one, other])
    first, second = (
        np.searchsorted(np.sort(x), both, "right") / len(x) for x in (one, other)
    )
    return float(np.abs(first - second).max())


def _nearest_by_suspicion(
    points: Table, counts: Ints, queries: Table, rng: np.random.Generator
) -> Ints:
    """Return each query's nearest point, first where the second is much further."""
    prepare = TablePreparation("common").fit(points.take(slice(_FITTED_ROWS))).transform
    asked = sklearn_rows(prepare(queries))
    distances: list[Floats] = [np.full((len(queries), 1), 1e300)]
    places: list[Ints] = [np.zeros((len(queries), 1), np.intp)]
    for cut in slices(len(points), 1, _ROWS_AT_ONCE):
        search = NearestNeighbors(
            n_neighbors=min(2, cut.stop - cut.start), algorithm="brute"
        )
        far, at = search.fit(sklearn_rows(prepare(points.take(cut)))).kneighbors(asked)
        distances.append(far)
        places.append(at + cut.start)
    order = np.argsort(np.hstack(distances), kind="stable")[:, :2]
    one, two = np.take_along_axis(np.hstack(distances), order, axis=1).T
    nearest = np.take_along_axis(np.hstack(places), order, axis=1)[:, 0]
    # A row that real rows repeat is no surprise.
    ratios = (one + 1e-6) / (two + 1e-6) + (counts[nearest] > 1)
    return np.asarray(nearest[np.lexsort((rng.random(len(ratios)), ratios.round(3)))])
