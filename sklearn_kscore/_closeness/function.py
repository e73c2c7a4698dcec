"""The test of closeness."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _limits as limits
from .._core.equality import scramble
from .._features.cells import Cells
from .._features.slices.copies import Copies
from .._input.arguments.parameters import (
    check_fraction,
    check_integer,
    check_names,
    make_generator,
)
from .._input.arguments.splitting import without_ignored
from .._input.audit.rows import audit_shared_rows
from .._input.notes import add_note, collect_notes, note_left_out, warn_user
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._report.settings import settings_of
from .._report.table.figures import mark_as_not_compared
from .._report.table.measure import ColumnTable, column_scores
from .._sources.audit import audit
from .._sources.balance import Balance
from .._sources.chunks import Sums, equalised
from .._sources.samples import Samples
from .._two_sample.changes import Found, autocorrelation_times, with_keys_aside
from .._typing import Floats, Ints, Seed, TableLike
from .copying import measure_copying
from .findings import furthest_off
from .gap import FilterGaps
from .result import ClosenessResult

# Tables with fewer distinct rows could be equal by chance, a rule of thumb.
_FEWEST_DISTINCT = 8
# A holdout from a random split is said to differ at most this often.
_HOLDOUT_LEVEL = 0.01
_AS_THEY_ARE = (
    " The bounds hold for the process behind it. To compare just these rows, shuffle "
    "them and leave out their times."
)


def closeness_test(
    a: TableLike,
    b: TableLike,
    *,
    margin: float = 0.05,
    holdout: TableLike | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    random_state: Seed = None,
    names: Sequence[Any] = ("a", "b"),
    ignore: Any = None,
) -> ClosenessResult:
    """Test whether two tables are alike to within a margin, and whether one copies.

    The gap is the largest difference in the share of rows that pass a filter. Filters
    are intervals and sets of one column's values, coarse conditions on any two columns,
    relations between columns, repeated rows, and the rows that a cross-fitted
    classifier picks. Keys are set aside, and subjects and series allowed for, as in
    :func:`two_sample_test`.

    Parameters
    ----------
    a, b : array, data frame, sparse matrix or lazy table
        The tables, as for :func:`two_sample_test`. For synthetic data, `a` is what the
        generator was trained on, and `b` what it made.
    margin : float, default=0.05
        The gap that is too large, as a share of the rows.
    holdout : array, data frame or sparse matrix, default=None
        Real rows that the generator never saw, split from `a` at random. They allow
        the test for copied rows and reused rare values, and play no part in the gap.
    alpha : float, default=0.05
        The chance of saying "close" when a filter that is searched has a gap of
        `margin` or more.
    n_resamples : int, default=999
        The permutations for the test of copying.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible.
    names : pair of str, default=("a", "b")
        What the tables are called in sentences, notes, tables and pictures.
    ignore : name, position or list of them, default=None
        Columns that are neither compared nor searched for copies.

    Returns
    -------
    ClosenessResult
        The verdict, the gap and the slices that are furthest off.

    See Also
    --------
    two_sample_test : Tests whether there is any difference.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import closeness_test
    >>> a, b = np.random.default_rng(0).normal(size=(2, 10_000, 3))
    >>> closeness_test(a, b, random_state=0).is_close
    True
    >>> closeness_test(a, b + 0.2, random_state=0).is_close
    False
    """
    margin, alpha = check_fraction("margin", margin), check_fraction("alpha", alpha)
    n_resamples = check_integer("n_resamples", n_resamples, 1)
    rng = make_generator(random_state)
    names = check_names(names)
    if holdout is not None and "holdout" in names:
        raise ValueError(f"names must leave 'holdout' to the holdout; got {names!r}.")
    with collect_notes() as notes:
        tables, left = without_ignored([a, b, holdout][: 3 - (holdout is None)], ignore)
        three, samples, found, ignored = _read(tables, names, left, rng)
        if sentence := found.sentence(samples.source.schema, can_overrule=False):
            add_note(sentence + _AS_THEY_ARE * found.ordered)
        source = samples.source
        if (n_columns := len(source.single)) > limits.CLOSENESS_COLUMNS:
            raise ValueError(
                f"closeness_test takes at most {limits.CLOSENESS_COLUMNS:,} columns; "
                f"got {n_columns:,}."
            )
        times = autocorrelation_times(samples, found)
        gaps = FilterGaps(samples, margin, alpha, rng, times)
        columns = ColumnTable(samples, gaps.balance.layout)
        findings = furthest_off(gaps, alpha, samples.names)
        off = [
            rule.subject
            for rule, gap in zip(gaps.rules, gaps.gaps, strict=True)
            if gap > margin and len(rule.columns) == 1
        ]
        moved = np.isin(np.arange(n_columns), off)
        audit(samples, gaps.balance.layout, moved, is_encoded=True)
        is_same = _hold_same_rows(gaps.balance, samples.sizes)
        # The audit reads only the pilot, so it cannot tell this of large tables.
        same = f"The samples {' and '.join(names)} hold the same rows"
        if is_same and not any(same in note for note in notes):
            warn_user(
                f"{same}, so they look more alike than two draws would. Check that the "
                "right tables were passed."
            )
        copying, can_find, holdout_differs = None, True, False
        if holdout is not None:
            can_find = _check_reach(three, alpha, n_resamples)
            holdout_differs = _check_holdout(three, margin, rng)
            real, made, unseen = (equalised(t, source.single) for t in three.tables)
            copying = measure_copying(
                real, made, unseen, alpha, n_resamples, rng, names[1]
            )
        note_left_out(gaps.left_out)
        table = columns.table() | {"score": column_scores(samples, gaps.balance.layout)}
        mark_as_not_compared(table, ignored + found.replaced)
    call = f"closeness_test(a, b,{'' if holdout is None else ' holdout=holdout,'}{{}})"
    given: dict[str, Any] = {"margin": margin, "alpha": alpha}
    given |= {"n_resamples": n_resamples, "random_state": random_state, "names": names}
    given["ignore"] = ignore
    return ClosenessResult(
        is_close=gaps.interval[1] < margin,
        gap=float(gaps.gaps.max()),
        gap_interval=gaps.interval,
        findings=findings,
        copied_share=copying.share if copying else None,
        copying_pvalue=copying.pvalue if copying else None,
        margin=margin,
        alpha=alpha,
        notes=tuple(notes),
        _rows_needed=gaps.rows_needed(margin, samples.sizes),
        _searched=_searched(n_columns, gaps.has_classifier),
        _is_same=is_same,
        _crowded=gaps.crowded,
        _names=names,
        _table=table,
        _settings=settings_of(call, given),
        _has_copies=bool(copying and copying.has_rows),
        _reused=tuple(copying.reused.items()) if copying else (),
        _can_find_copies=can_find,
        _holdout_differs=holdout_differs,
    )


def _read(
    tables: Sequence[TableLike],
    names: Sequence[str],
    ignore: Any,
    rng: np.random.Generator,
    subjects: str | None = None,
) -> tuple[Samples, Samples, Found, list[int]]:
    """Return all tables, the two to compare, their design and the ignored columns."""
    owners = (*names, "holdout")[: len(tables)]
    three = Samples.from_tables(tables, subjects, None, 0, names=owners, rng=rng)
    if len(tables) > 2 and not three.source.is_local:
        raise ValueError(
            "holdout cannot be combined with Dask collections or streamed tables."
        )
    three, ignored = with_keys_aside(three, ignore, finds_keys=False)
    samples, found = with_keys_aside(three.pair(0, 1), None)
    if found.groups_name:
        return _read(tables, names, ignore, rng, found.groups_name)
    found = replace(found, groups_name=subjects)
    return three, samples.by_row(), found, ignored.replaced


def _searched(n_columns: int, has_classifier: bool) -> str:
    """Say which filters were searched."""
    sorts = ["each column's intervals, sets of values, rounding and traits"]
    if n_columns > 1:
        sorts += ["all pairs of columns, coarsely", "relations"]
    sorts.append("repeated rows")
    if has_classifier:
        sorts.append("what a classifier can learn")
    return f"{'; '.join(sorts[:-1])}; and {sorts[-1]}."


def _hold_same_rows(balance: Balance, sizes: tuple[int, ...]) -> bool:
    """Tell whether both tables have the same rows, in any order."""
    some = Copies(()).hashes(Cells(balance.layout.pilot))
    if sizes[0] != sizes[1] or len(np.unique(some)) < _FEWEST_DISTINCT:
        return False
    sums = balance.add_up(_sum_of_hashes)
    return bool((sums[0] - sums[1]) % 2**64 == 0)


def _sum_of_hashes(table: Table, labels: Ints, _: Floats) -> Sums:
    # A row's hash is a sum over its cells, which shuffling a column would not change.
    hashes = scramble(Copies(()).hashes(Cells(table)))
    return {c: int(hashes[labels == c].sum(dtype=np.uint64)) for c in (0, 1)}


def _check_holdout(three: Samples, margin: float, rng: np.random.Generator) -> bool:
    """Warn of a holdout that was not split from `a` at random. Tell if it differs."""
    for c in 0, 1:
        pair = three.pair(c, 2)
        table = stack_tables(pair.tables)
        audit_shared_rows(table, pair.row_labels(), 1, pair.names, False)
    gaps = FilterGaps(three.pair(0, 2), margin, _HOLDOUT_LEVEL, rng)
    if gaps.pvalues.min() > _HOLDOUT_LEVEL:
        return False
    a = three.names[0]
    gaps.shares *= gaps.pvalues <= _HOLDOUT_LEVEL
    finding = furthest_off(gaps, 1, (a, "holdout"))[0]
    warn_user(
        f"The holdout differs from {a} ({finding}). Rows that merely resemble {a} "
        "then look like copies, so copied_share and copying_pvalue cannot be trusted. "
        f"Split the real rows into {a} and holdout at random, before the generator is "
        "trained."
    )
    return True


def _check_reach(three: Samples, alpha: float, n_resamples: int) -> bool:
    """Warn if no p-value for copying could reach `alpha`. Tell whether one can."""
    n_training, _, n_held = three.sizes
    # Any `alpha` in use is within reach of 50 rows, and more would be slow to count.
    n_splits = math.comb(n_training + n_held, min(n_training, n_held, 50))
    if 1 / (1 + n_resamples) > alpha:
        cause = f"with n_resamples={n_resamples}"
        cure = f"Pass n_resamples={math.ceil(1 / alpha) - 1} or more."
    elif 1 / n_splits > alpha:
        cause = f"with {n_training} rows in {three.names[0]} and {n_held} in holdout"
        cure = "Pass more real rows."
    else:
        return True
    warn_user(
        f"No copying can be found {cause}, since the p-value cannot reach "
        f"alpha={alpha:g}. {cure}"
    )
    return False
