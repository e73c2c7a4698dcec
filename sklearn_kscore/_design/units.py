"""The one rule for which rows count as a single observation.

Such a unit is a group that the user names, or a row with its copies and near copies.
Equal rows are no copies where a table is expected to repeat them.

Where rows come from a smooth density, the distances to a row's first, second and later
neighbours grow steadily. Near copies show as a jump in that sequence.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .. import _limits as limits
from .._core.distances import Neighbors, squared_distances
from .._core.equality import hash_rows
from .._core.matrices import count_distinct, dense, is_sparse
from .._core.memory import slices
from .._core.ranking.histograms import are_counts
from .._core.scaling import Scaler
from .._input.arguments.supervised import Training
from .._input.reading.alignment import select_columns
from .._input.reading.encoding import Encoder
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints, Matrix

# Time budgets: the rows that set the scales, and those that are probed for a jump.
_SCALING_ROWS, _PROBES = 300, 96
# With fewer sets of near copies than this, they cannot be told from clusters.
_FEWEST_SETS = 10
# A jump multiplies the distance by at least this much, and a smooth density would make
# it at that neighbour with at most this probability. Both are rules of thumb.
_LEAST_JUMP, _BY_CHANCE = 1.5, 0.01
# This share of the rows must have a jump, beyond the share in a table with shuffled
# columns. Rounded values and categories cause jumps in that table too, and up to a
# third more where they depend on each other.
_LEAST_SHARE = 0.4
# Links to this many neighbours connect a set of any size.
_LINKS = 8
# A row is a common value if it occurs more than this often, and this many times as
# often as the tenth commonest row. Oversampling, in contrast, repeats many rows alike.
_COMMON_COUNT, _COMMON_FACTOR = 10, 3
# Equal rows are separate observations if their targets differ at least this share as
# often as those of any two rows. The targets of copies never do.
_LEAST_DISAGREEMENT = 0.25


def number_near_copies(table: Table, rows: Ints) -> Ints:
    """Number some distinct `rows` so that near copies share a number."""
    n_rows, n_columns = len(rows), table.schema.n_columns
    everyone, most = np.arange(n_rows), min(n_rows // _FEWEST_SETS, limits.NEAR_COPIES)
    if most < 2 or (is_sparse(table.values) and n_columns > limits.NEAR_COPY_COLUMNS):
        return everyone
    if n_columns > limits.NEAR_COPY_COLUMNS:
        columns = _spaced(n_columns, limits.NEAR_COPY_COLUMNS).tolist()
        table = select_columns(table, columns, None)
    table = table.take(rows)
    table = Table(dense(table.values).astype(np.float64, copy=False), table.schema)
    points, rng = _standardised(table), np.random.default_rng(0)
    radii = _radii_of_jumps(points, most)
    share = np.mean(radii > 0)
    if share >= _LEAST_SHARE:
        shuffled = Table(rng.permuted(table.values, axis=0), table.schema)
        share -= np.mean(_radii_of_jumps(_standardised(shuffled), most) > 0)
    if share < _LEAST_SHARE:
        return everyone
    sets = _link(points, float(np.median(radii[radii > 0])), rng)
    return np.where(np.bincount(sets)[sets] > 2 * most, n_rows + everyone, sets)


def _spaced(n: int, count: int) -> Ints:
    return np.linspace(0, n - 1, min(n, count)).astype(np.intp)


def _standardised(table: Table) -> Floats:
    some = table.take(_spaced(len(table), _SCALING_ROWS))
    encoder = Encoder(some)
    scaler = Scaler(encoder(some))
    points = np.empty((len(table), len(encoder.sources)), np.float32)
    for rows in slices(*points.shape, 2**20):
        points[rows] = scaler.common(encoder(table.take(rows)))
    return points


def _radii_of_jumps(points: Floats, most: int) -> Floats:
    """Return for some rows a distance in the middle of their jump, or 0 for no jump."""
    probes = points[_spaced(len(points), _PROBES)]
    squares: Floats = np.empty((len(probes), 0))
    for rows in slices(len(points), len(probes), 2**20):
        squares = np.hstack([squares, squared_distances(probes, points[rows])])
        squares = np.partition(squares, most)[:, : most + 1]
    # The nearest row is the probe itself.
    logs = np.log(np.sort(squares)[:, 1:] + 1e-12) / 2
    jumps = np.diff(logs)
    # Under a smooth density, these are exponential with one mean at every neighbour.
    spacings = jumps * np.arange(1, most)
    usual = np.median(spacings.mean(axis=1))
    jumps[(spacings < -np.log(_BY_CHANCE) * usual) | (jumps < np.log(_LEAST_JUMP))] = 0
    widest = np.arange(len(jumps)), jumps.argmax(axis=1)
    return np.where(jumps[widest] > 0, np.exp(logs[widest] + jumps[widest] / 2), 0)


def _link(points: Floats, radius: float, rng: np.random.Generator) -> Ints:
    """Number the connected sets of rows that are closer than `radius`."""
    n = len(points)
    graph = sparse.csr_matrix((n, n))
    # The search cuts a long table into cells. A second one, with other cuts, joins most
    # of the sets that the first has cut in two.
    for _ in range(2):
        along = points @ rng.normal(size=(points.shape[1], 3))
        near = Neighbors.within_cells(points, _LINKS, along)
        rows, places = np.nonzero(near.distances < radius**2)
        links = np.ones(len(rows)), (rows, near.indices[rows, places])
        graph = graph + sparse.csr_matrix(links, (n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


@dataclass(frozen=True)
class Target:
    """Each row's class, as a code below `n_classes`, or its numbers if that is None."""

    values: Floats | Ints
    n_classes: int | None

    @classmethod
    def of(cls, training: Training) -> "Target":
        """Return the target that a `fit` was given."""
        classes = training.classes
        return cls(training.values, None if classes is None else len(classes))

    def take(self, rows: Ints) -> "Target":
        """Return the target of some rows."""
        return Target(self.values[rows], self.n_classes)

    def codes(self) -> Ints:
        """Number the distinct targets in their order."""
        if self.n_classes is not None:
            return self.values.astype(np.intp)
        axis = None if self.values.ndim == 1 else 0
        return np.unique(self.values, axis=axis, return_inverse=True)[1].ravel()


@dataclass(frozen=True)
class RowUnits:
    """How the rows of a table belong together.

    Attributes
    ----------
    ids : each row's unit, counted from 0.
    distinct : the same for equal rows. Their order does not depend on that of the
        table's rows or columns, so random draws in that order do not either.
    counts : how many observations each row stands for.
    is_repeat : marks the rows that recur as separate observations, and not as copies.
    """

    ids: Ints
    distinct: Ints
    counts: Floats
    is_repeat: Bools


def find_units(
    table: Table,
    target: Target | None = None,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> RowUnits:
    """Find the units among rows of positive weight. Whole weights count as copies."""
    n = len(table)
    counts = weights if weights is not None and are_counts(weights) else np.ones(n)
    _, first, distinct = np.unique(
        hash_rows(table.values), return_index=True, return_inverse=True
    )
    order = np.argsort(_sort_keys(table.values, first), kind="stable")
    rows, distinct = first[order], np.argsort(order)[distinct]
    totals = np.bincount(distinct, counts).astype(np.float64)

    tenth = np.sort(totals)[-10] if len(totals) >= 10 else 0
    is_repeat = totals > max(_COMMON_COUNT, _COMMON_FACTOR * tenth)
    if totals.max() > 1 and (
        _repeats_by_chance(table.values, rows, totals)
        or (target is not None and _disagree(distinct, target.codes(), counts))
    ):
        is_repeat = totals > 1
    is_repeat = is_repeat[distinct]

    ids = number_near_copies(table, rows)[distinct]
    if target is not None and target.n_classes is not None:
        ids = np.where(_is_class(ids, distinct, target.codes()), 2 * n + distinct, ids)
    ids = np.where(is_repeat, 3 * n + np.arange(n), ids)
    ids = np.unique(ids, return_inverse=True)[1]
    if groups is not None:
        ids = _join(groups, ids)
    return RowUnits(ids, distinct, counts, is_repeat)


def _sort_keys(values: Matrix, rows: Ints) -> Floats:
    """Sum the cells of some rows, each as a multiple of its column's mean magnitude."""
    if is_sparse(values):
        cells = sparse.csr_array(values[rows], dtype=np.float64)
        columns, numbers = cells.indices, np.nan_to_num(cells.data)
        sizes = np.bincount(columns, np.abs(numbers) / len(rows), values.shape[1])
        cells.data = numbers / np.maximum(sizes, 1e-300)[columns]
        return np.asarray(dense(cells.sum(axis=1)).ravel().round(9))
    keys = np.zeros(len(rows))
    for cut in slices(values.shape[1], len(values), 2**20):
        numbers = np.nan_to_num(values[:, cut][rows].astype(np.float64), copy=False)
        sizes = (np.abs(numbers) / len(rows)).sum(axis=0)
        keys += (numbers / np.maximum(sizes, 1e-300)).sum(axis=1)
    # Reordered sums differ in their last bits.
    return keys.round(9)


def _repeats_by_chance(values: Matrix, rows: Ints, totals: Floats) -> bool:
    """Tell whether independent columns would give half of the pairs of equal rows."""
    n = totals.sum()
    seen, by_chance = totals @ (totals - 1), n * (n - 1)
    for columns in slices(values.shape[1], 1, 8):
        block = dense(values[:, columns][rows]).T
        for column in block[count_distinct(block) > 1]:
            shares = np.bincount(np.unique(column, return_inverse=True)[1], totals) / n
            by_chance *= shares @ shares
        if 2 * by_chance < seen:
            return False
    return True


def _disagree(distinct: Ints, codes: Ints, counts: Floats) -> bool:
    """Tell whether equal rows often have different targets."""
    shares = np.bincount(codes, counts) / counts.sum()
    is_mixed = np.bincount(distinct[first_of_pairs(distinct, codes)]) > 1
    is_repeated = np.bincount(distinct, counts) > 1
    least = _LEAST_DISAGREEMENT * (1 - shares @ shares)
    return bool(is_mixed[is_repeated].mean() > least)


def _is_class(ids: Ints, distinct: Ints, labels: Ints) -> Bools:
    """Mark the sets that hold most of a class. They are its cluster, and no subject."""
    once = first_of_pairs(distinct, labels)
    cells = pair_codes(ids[once], labels[once])
    is_most = 2 * np.bincount(cells)[cells] > np.bincount(labels[once])[labels[once]]
    return np.isin(ids, ids[once][is_most])


def _join(groups: Ints, copies: Ints) -> Ints:
    """Merge the groups that share copies, unless chance ties chain many together."""
    n = len(groups)
    links = sparse.csr_matrix((np.ones(n), (groups, n + copies)), (2 * n, 2 * n))
    joined = connected_components(links, directed=False)[1][groups]
    is_chained = np.bincount(joined).max() > max(np.bincount(groups).max(), n / 10)
    return np.unique(groups if is_chained else joined, return_inverse=True)[1]


def pair_codes(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of two codes in their order."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def per_code(codes: Ints, values: Ints) -> Ints:
    """Return for each code the value that its rows share, or else one of theirs."""
    found = np.empty(codes.max() + 1, np.intp)
    found[codes] = values
    return found


def first_of_pairs(first: Ints, second: Ints) -> Ints:
    """Return the first row of each distinct pair of two codes."""
    return np.unique(pair_codes(first, second), return_index=True)[1]


def design_effects(ids: Ints, target: Target) -> Floats:
    """Return for each row how many rows of its unit are worth one independent row.

    This is Kish's 1 + (m - 1) r, for a unit of m rows whose targets correlate by r. It
    is m where a subject has one label, and 1 where units tell nothing of the target.
    """
    sizes, codes = np.bincount(ids), target.codes()
    if (n_pairs := sizes @ (sizes - 1.0)) == 0:
        return np.ones(len(ids))
    if target.n_classes is None:
        ranks = (codes - codes.mean()) / (codes.std() or 1)
        alike = np.sum(np.bincount(ids, ranks) ** 2) - ranks @ ranks
        correlation = alike / n_pairs
    else:
        cells = np.bincount(pair_codes(ids, codes))
        by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
        agreeing = cells @ (cells - 1.0) / n_pairs
        correlation = (agreeing - by_chance) / (1 - by_chance)
    return np.asarray(1 + (sizes[ids] - 1) * np.clip(correlation, 0, 1))
