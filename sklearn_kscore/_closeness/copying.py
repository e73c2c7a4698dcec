"""Test whether generated rows follow the training rows more than held-out ones.

Each real row gets loads, which say how closely the generated rows follow it. Nothing in
them depends on which real rows were for training, so permuting that is an exact test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from .. import _limits as limits
from .._core.equality import hash_rows
from .._core.matrices import dense, is_sparse, sklearn_rows
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._features.cells import Cells, find_sorted
from .._features.tallies import FEWEST_ROWS
from .._input.notes import add_detail
from .._input.reading.alignment import select_columns, stack_tables
from .._input.reading.encoding import TablePreparation
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix

# The permutations are drawn in batches of this many cells.
_BATCH_CELLS = 2**21
# A share is estimated only from an excess of this many standard deviations.
_SURE = 3
# Generated rows that are looked up: as many as this many distances allow, and no fewer
# than this.
_DISTANCES, _FEWEST_QUERIES = 2e9, 2000
_FITTED_ROWS, _ROWS_AT_ONCE = 10_000, 2**15
# The shares of those rows, from the most suspect on, that are counted together.
_DEPTHS = 1.5 ** -np.arange(14.0)
# The critical value of Kolmogorov's test at the level 0.0001.
_MOVED = 2.23


class Copying(NamedTuple):
    """What the generated rows took from the training rows, beyond chance.

    `share` is that of the rows that are copies, and `has_rows` says that there are
    some. `reused` has the share of rows with a reused rare value, by column. `pvalue`
    is for all of this together, and what is named is significant beside all the rest.
    """

    share: float
    pvalue: float
    has_rows: bool
    reused: dict[str, float]


def measure_copying(
    training: Table,
    made: Table,
    holdout: Table,
    alpha: float,
    n_resamples: int,
    rng: np.random.Generator,
    name: str = "b",
) -> Copying:
    """Look for copies of whole rows, and for reuse of each column's rare values."""
    real, n_made = stack_tables([training, holdout]), len(made)
    made = made.take(rng.permutation(n_made)[: limits.COPYING_ROWS])
    near, n_asked = _nearness_loads(real, made, rng)
    if n_asked < n_made:
        add_detail(
            f"Of {name}'s {n_made:,} rows, a random {n_asked:,} were searched for "
            f"copies and {len(made):,} for reused values, so a handful could be missed."
        )
    by_value, by_row = zip(*_reuse_loads(real, made), strict=True)
    loads = sparse.csr_array(sparse.hstack([near, *by_value]))
    excess, spreads, pvalues = _permuted(loads, len(training), n_resamples, rng)
    # Chance alone would give the training rows most of a copy's load.
    beyond, k = len(real) / len(holdout), near.shape[1]
    sure = excess[:k] - _SURE * spreads[:k]
    share = excess[sure.argmax()] * beyond / n_asked if sure.max() > 0 else 0
    contrast = (np.arange(len(real)) < len(training)) - len(training) / len(real)
    shares = sparse.hstack(by_row).T @ contrast * beyond / len(made)
    order = np.argsort(-shares, kind="stable")
    columns = order[pvalues[k + order] <= alpha].tolist()
    return Copying(
        float(min(share, 1)),
        float(pvalues.min()),
        bool(pvalues[:k].min() <= alpha),
        {real.schema.name(j): float(np.clip(shares[j], 0, 1)) for j in columns},
    )


def _reuse_loads(real: Table, made: Table) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield each column's loads by rare value, and by the rows that reuse each.

    The real rows that have a value share its load equally.
    """
    # The tables were read together, so a text has the same code in both.
    real_cells, made_cells = Cells(real), Cells(made)
    for j in range(real.schema.n_columns):
        values, counts = np.unique(made_cells[j], return_counts=True)
        at = find_sorted(values, real_cells[j])
        rows = np.flatnonzero(at >= 0)
        holders = np.bincount(at[rows], minlength=1)[at[rows]]
        rows, holders = rows[holders < FEWEST_ROWS], holders[holders < FEWEST_ROWS]
        by_value = sparse.csc_array((1 / holders, (rows, 0 * rows)), (len(real), 1))
        yield by_value, by_value * counts[at, None]


def _permuted(
    loads: Matrix, n_training: int, n_resamples: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return the training rows' excess loads, their spreads, and adjusted p-values."""
    n_real, totals = loads.shape[0], loads.sum(axis=0)
    share = n_training / n_real
    squares = loads.power(2).sum(axis=0) - totals**2 / n_real
    spreads = np.sqrt(share * (1 - share) * np.maximum(squares, 1e-9))
    excess = loads[:n_training].sum(axis=0) - share * totals
    # Only the rows with a load need a place in the permutation.
    loads = loads[np.flatnonzero(np.diff(loads.indptr))]
    n_rows, n_above = loads.shape[0], np.zeros(len(totals))
    for cut in slices(n_resamples, n_rows, _BATCH_CELLS):
        size = cut.stop - cut.start
        n_drawn = rng.hypergeometric(n_training, n_real - n_training, n_rows, size)
        drawn = rng.permuted(np.arange(n_rows) < n_drawn[:, None], axis=1)
        z = ((loads.T @ (drawn.T * 1.0)).T - share * totals) / spreads
        n_above += (z.max(axis=1, keepdims=True) >= excess / spreads - 1e-6).sum(axis=0)
    return excess, spreads, (1 + n_above) / (1 + n_resamples)


def _nearness_loads(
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
    known, cells = Cells(real.take(some)), Cells(made)
    n_columns = real.schema.n_columns
    distances = np.array([_distance(known[j], cells[j]) for j in range(n_columns)])
    is_moved = distances > _MOVED * np.sqrt(1 / len(known) + 1 / len(cells))
    # A poor generator moves many columns a little, and these still help to match.
    is_far = is_moved & (distances >= distances.max() / 2)
    if 0 < is_far.sum() <= n_columns / 2:
        kept = np.flatnonzero(~is_far).tolist()
        yield select_columns(real, kept, None), select_columns(made, kept, None)
    numbers = set(np.flatnonzero(is_moved).tolist()) - real.schema.levels.keys()
    if numbers and is_moved.sum() > min(1, n_columns / 2):
        values = np.array(dense(made.values), np.float64)
        for j in numbers:
            wanted, rows = np.sort(known[j][~np.isnan(known[j])]), ~np.isnan(cells[j])
            if len(wanted):
                shares = (rankdata(cells[j][rows]) - 0.5) / rows.sum()
                values[rows, j] = wanted[(shares * len(wanted)).astype(np.intp)]
        mapped = sparse.csr_array(values) if is_sparse(made.values) else values
        yield real, Table(mapped, made.schema)


def _distance(one: Floats, other: Floats) -> float:
    """Return Kolmogorov's distance between two columns, with the empty cells last."""
    grid = np.r_[one, other]
    first, second = (
        np.searchsorted(np.sort(x), grid, "right") / len(x) for x in (one, other)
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
        known = sklearn_rows(prepare(points.take(cut)))
        search = NearestNeighbors(algorithm="brute").fit(known)
        far, at = search.kneighbors(asked, min(2, known.shape[0]))
        distances.append(far)
        places.append(at + cut.start)
    order = np.argsort(np.hstack(distances), kind="stable")[:, :2]
    one, two = np.take_along_axis(np.hstack(distances), order, axis=1).T
    nearest = np.take_along_axis(np.hstack(places), order, axis=1)[:, 0]
    # A row that real rows repeat is no surprise.
    ratios = (one + 1e-6) / (two + 1e-6) + (counts[nearest] > 1)
    return np.asarray(nearest[np.lexsort((rng.random(len(ratios)), ratios.round(3)))])
