"""Test whether generated rows lie nearer to the training rows than to held-out ones."""

from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._core.equality import hash_rows
from .._core.matrices import sklearn_rows
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._features.preparation import TablePreparation
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._typing import Floats, Ints

# Generated rows that are looked up: as many as this many distances allow, within
# bounds.
_DISTANCES, _QUERIES = 2e9, (2000, 10_000)
_FITTED_ROWS, _ROWS_AT_ONCE = 10_000, 2**15
# The shares of those rows, from the most suspect on, that are counted together.
_DEPTHS = 1.5 ** -np.arange(14.0)


class Copying(NamedTuple):
    """The share of generated rows that are copies beyond chance, and its p-value."""

    share: float
    pvalue: float


def measure_copying(
    training: Table,
    made: Table,
    holdout: Table,
    n_resamples: int,
    rng: np.random.Generator,
) -> Copying:
    """Permute which real rows were for training. All else is blind to that."""
    real, share = (
        stack_tables([training, holdout]),
        len(training) / (len(training) + len(holdout)),
    )
    # Equal rows are one point. The points' order, by hash, says nothing of their
    # sample.
    _, first, points, counts = np.unique(
        hash_rows(real.values),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    n_queries = min(int(np.clip(_DISTANCES / len(first), *_QUERIES)), len(made))
    queries = made.take(rng.choice(len(made), n_queries, replace=False))
    nearest = _nearest_by_suspicion(real.take(first), counts, queries, rng)

    rows = np.flatnonzero(np.isin(points, nearest))
    depths = np.unique(np.ceil(_DEPTHS * n_queries).astype(np.intp))
    within = np.arange(n_queries)[:, None] < depths
    # A generated row counts the share of training rows among those at its point.
    loads = (membership(nearest, len(first), np.float64) @ within)[
        points[rows]
    ] / counts[points[rows], None]
    spreads = np.sqrt(
        share
        * (1 - share)
        * np.maximum((loads**2).sum(axis=0) - loads.sum(axis=0) ** 2 / len(real), 1e-9)
    )
    excess = ((rows < len(training)) - share) @ loads
    observed, n_above = (excess / spreads).max(), 0
    for _ in range(n_resamples):
        drawn = np.arange(len(rows)) < rng.hypergeometric(
            len(training), len(holdout), len(rows)
        )
        n_above += (
            (rng.permutation(drawn) - share) @ loads / spreads
        ).max() >= observed - 1e-9
    sure = excess - 3 * spreads
    copied = excess[sure.argmax()] / (1 - share) / n_queries if sure.max() > 0 else 0
    return Copying(float(min(copied, 1)), float((1 + n_above) / (1 + n_resamples)))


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
