"""Rows and columns that are wholly empty, and rows that two samples have in common."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binom

from ..._core.equality import hash_rows
from ..._core.matrices import is_sparse
from ..._typing import Ints
from ..notes import likewise, warn_user
from ..reading.tables import Table

# The checks need at least this many rows, a rule of thumb.
_FEWEST_DISTINCT = 8
# The level of the test for shared rows, so low that it hardly ever warns in vain.
_BY_CHANCE = 1e-6


def count_empty_rows(table: Table) -> int:
    """Return the number of rows without any value."""
    values = table.values
    if is_sparse(values) or values.dtype.kind != "f" or not len(table):
        return 0
    rows = np.flatnonzero(np.isnan(values[:, 0]) & np.isnan(values[:, -1]))
    for j in range(1, values.shape[1] - 1):
        if not len(rows := rows[np.isnan(values[rows, j])]):
            break
    return len(rows)


def audit_empty_rows(some: Table, n_rows: int, counts: dict[str, int]) -> None:
    """Warn if more rows are wholly empty than the gaps in `some` rows explain."""
    if not any(counts.values()) or some.schema.n_columns == 1:
        return
    missing = np.isnan(some.values)
    others = missing[~missing.all(axis=1)]
    # Leaving the empty rows out lowers these shares, and the doubling allows for that.
    chance = min(2 * others.mean(axis=0).prod(), 1) if len(others) else 0
    if binom.sf(sum(counts.values()) - 1, n_rows, chance) < 0.01:
        found = " and ".join(f"{n:,} in {who}" for who, n in counts.items() if n)
        warn_user(
            f"Some rows are wholly empty: {found}. They count as empty cells in every "
            "column. If they are only blank lines of a file, drop them."
        )


def audit_empty_columns(table: Table, labels: Ints, owners: Sequence[str]) -> None:
    """Tell of columns that one sample leaves empty, and the others mostly fill."""
    if is_sparse(table.values) or table.values.dtype.kind != "f":
        return
    for label, who in enumerate(owners):
        rows = np.flatnonzero(labels == label)
        if len(rows) < _FEWEST_DISTINCT:
            continue
        columns = np.flatnonzero(np.isnan(table.values[rows[0]]))
        missing = np.isnan(table.values[:, columns])
        is_filled = missing[labels != label].mean(axis=0) < 0.5
        is_lost = missing[rows].all(axis=0) & is_filled
        if is_lost.any():
            first, *rest = map(table.schema.name, columns[is_lost].tolist())
            warn_user(
                f"Column {first!r} is wholly empty in {who}{likewise(rest)}, which "
                "alone tells the samples apart. Fill it in, or drop it to compare the "
                "other columns."
            )


def audit_shared_rows(
    table: Table, labels: Ints, share: float, owners: Sequence[str], is_paired: bool
) -> None:
    """Warn if two samples have too many rows in common. `table` is a `share` of all."""
    codes = np.unique(hash_rows(table.values), return_inverse=True)[1]
    n_distinct = int(codes.max()) + 1
    if len(owners) != 2 or not _FEWEST_DISTINCT <= n_distinct < len(table):
        return
    first, second = (np.bincount(codes[labels == c], None, n_distinct) for c in (0, 1))
    # `chance` is the probability that a row's two copies fall into different samples.
    n_twice = np.count_nonzero(first + second == 2)
    n_split = np.count_nonzero((first == 1) & (second == 1))
    chance = 2 * first.sum() * second.sum() / (len(table) * (len(table) - 1))
    both = " and ".join(owners)
    if share == 1 and np.array_equal(first, second):
        found = f"{both} hold the same rows"
    elif not is_paired and binom.sf(n_split - 1, n_twice, chance) < _BY_CHANCE:
        beyond = (n_split - chance * n_twice) / (1 - chance) / share
        part = min(beyond / min(first.sum(), second.sum()), 1)
        found = f"{both} partly hold the same rows, about {part:.0%} of the smaller"
    else:
        return
    warn_user(
        f"The samples {found}, so they look more alike than two draws would. Check "
        "that the right tables were passed, and drop the rows that they share."
    )
