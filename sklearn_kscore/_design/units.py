"""The one rule for which rows count as a single observation.

Such a unit is a group that the user names, or a row with its copies and near copies.
Equal rows are no copies where a table is expected to repeat them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._core.equality import hash_rows
from .._core.matrices import count_distinct, dense, is_sparse
from .._core.memory import slices
from .._core.ranking.histograms import are_counts
from .._input.arguments.supervised import Training
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints, Matrix
from .near_copies import number_near_copies

# A row is a common value if it occurs more than this often, and this many times as
# often as the tenth commonest row. Oversampling, in contrast, repeats many rows alike.
_COMMON_COUNT, _COMMON_FACTOR = 10, 3
# Equal rows are separate observations if their targets differ at least this share as
# often as those of any two rows. The targets of copies never do.
_LEAST_DISAGREEMENT = 0.25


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
    rows, distinct = table.take(first[order]), np.argsort(order)[distinct]
    totals = np.bincount(distinct, counts).astype(np.float64)

    tenth = np.sort(totals)[-10] if len(totals) >= 10 else 0
    is_repeat = totals > max(_COMMON_COUNT, _COMMON_FACTOR * tenth)
    if totals.max() > 1 and (
        _repeats_by_chance(rows.values, totals)
        or (target is not None and _disagree(distinct, target.codes(), counts))
    ):
        is_repeat = totals > 1
    is_repeat = is_repeat[distinct]

    ids = number_near_copies(rows)[distinct]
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
    for cut in slices(values.shape[1], len(values), 2**22):
        numbers = np.nan_to_num(values[:, cut][rows].astype(np.float64), copy=False)
        sizes = (np.abs(numbers) / len(rows)).sum(axis=0)
        keys += (numbers / np.maximum(sizes, 1e-300)).sum(axis=1)
    # Reordered sums differ in their last bits.
    return keys.round(9)


def _repeats_by_chance(rows: Matrix, totals: Floats) -> bool:
    """Tell whether independent columns would give half of the pairs of equal rows."""
    n = totals.sum()
    seen, by_chance = totals @ (totals - 1), n * (n - 1)
    for columns in slices(rows.shape[1], 1, 8):
        block = dense(rows[:, columns]).T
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
