"""Find what the user left open of the design: keys, subjects and order.

Each rule fires only on a pattern that exchangeable rows almost never show.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._design.covariates import find_covariates
from .._design.subjects import find_subjects, likely_ids, number_subjects
from .._input.arguments.ids import blank
from .._input.audit.keys import CLOCK, CONSTANT, RUNNING, find_keys, separating
from .._input.reading.alignment import dense_columns, select_columns, stack_tables
from .._input.reading.columns import take_rows
from .._input.reading.headers import read_columns
from .._input.reading.tables import Table
from .._serial.order import find_order
from .._serial.views import rows_in_order, view_of, views_of
from .._sources.chunks import LocalSource
from .._sources.lazy import LazySource
from .._sources.samples import Samples
from .._typing import Ints
from .aside import donors_of, forms_differ, with_donors
from .options import IGNORED, Found, Options

# Keys and subjects are sought in this many rows of each sample, a time budget.
_ROWS = 10_000


def detect(
    samples: Samples, options: Options, *, is_outcome: bool = False
) -> tuple[Samples, Options]:
    """Return the samples and options that an expert would pass for these tables.

    If the samples are the halves of an outcome, a subject's rows keep to them less
    strictly, and they are no stretches of a series.
    """
    samples, ignored = _without_ignored(samples, options)
    options = replace(options, found=Found(dict.fromkeys(ignored, IGNORED)))
    source, covariates, times = samples.source, [], None
    if not options.finds_design or options.is_pairwise or source.is_sparse:
        return samples, options
    if options.adjust_for is not None:
        covariates = find_covariates(options.adjust_for, source.schema)
    if isinstance(source, LazySource):
        found, clock = _in_drawn_rows(samples, source)
        aside = found.set_aside
    else:
        found = _keys_and_subjects(
            samples, *_pilot(samples, covariates), not is_outcome
        )
        clock, aside = _clock(found), found.set_aside
        times = None if clock is None else samples.columns([clock]).values[:, 0]
        if (subject := found.groups) is not None:
            cells = samples.columns([subject]).values[:, 0]
            aside = aside | {subject: ""}
            samples = replace(samples, groups=number_subjects(cells))
    samples = set_aside(samples, aside, options)

    found = replace(found, set_aside=found.set_aside | options.found.set_aside)
    is_asked = options.ordered
    is_timed = is_asked or clock is not None
    has_design = not (samples.groups is samples.strata is found.groups_name is None)
    if not is_outcome and (is_timed or not has_design):
        views = views_of(samples, *((None, None) if is_asked else (clock, times)))
        if order := find_order(views, is_timed):
            slow = tuple(j for j in order.slow if j not in (*covariates, *aside))
            found = replace(found, slow=slow)
        if order and not is_asked:
            unmeasured = tuple(order.unmeasured)
            found = replace(
                found, ordered=True, clock=clock, times=times, unmeasured=unmeasured
            )
    return samples, replace(
        options, found=found, ordered=options.ordered or found.ordered
    )


def _clock(found: Found) -> int | None:
    return next((j for j, reason in found.set_aside.items() if reason == CLOCK), None)


def _keys_and_subjects(
    samples: Samples,
    pilot: Table,
    labels: Ints,
    columns: list[int],
    is_strict: bool = True,
) -> Found:
    """Search a `pilot`, which holds some rows and `columns` of the samples."""
    keys = find_keys(pilot, labels, range(len(columns)))
    varies = np.fmax.reduce(pilot.values) > np.fmin.reduce(pilot.values)
    others = [i for i in np.flatnonzero(varies).tolist() if i not in keys]
    if not others:
        return Found()  # nothing would be left to compare
    # A running number that the samples share may name pairs.
    suspects = [i for i, reason in keys.items() if reason == RUNNING] + others
    subject = None
    if samples.groups is None:
        subject = find_subjects(pilot, labels, suspects, others, is_strict=is_strict)
    others = [i for i in others if i != subject]
    apart = [columns[i] for i in separating(pilot, labels, others)]
    return Found(
        {columns[i]: reason for i, reason in keys.items() if i != subject},
        None if subject is None else columns[subject],
        separating=tuple(apart) if len(apart) < len(others) else (),
    )


def _in_drawn_rows(samples: Samples, source: LazySource) -> tuple[Found, int | None]:
    """Return what was found, and the clock. A key whose form differs must stay.

    Subjects are only named, and the caller reads the rows again with them.
    """
    parts = [drawn.rows for drawn in source.drawn()]
    schema, sizes = parts[0].schema, list(map(len, parts))
    columns, labels = likely_ids(schema), np.repeat(np.arange(len(parts)), sizes)
    rows = stack_tables(parts)
    found = _keys_and_subjects(samples, dense_columns(rows, columns), labels, columns)
    keys = {
        j: reason
        for j, reason in found.set_aside.items()
        if reason == CONSTANT
        or not forms_differ(select_columns(rows, [j], None), labels)
    }
    name = None
    if schema.names and found.groups is not None:
        name = schema.names[found.groups]
    return Found(keys, groups_name=name), _clock(found)


def _without_ignored(samples: Samples, options: Options) -> tuple[Samples, list[int]]:
    """Make ignored columns of arrays constant, so that the others keep their names."""
    if options.ignore is None:
        return samples, []
    if options.is_pairwise:
        raise ValueError("ignore cannot be combined with a precomputed kernel.")
    schema = samples.source.schema
    names = schema.all_names
    columns = read_columns("ignore", options.ignore, names, len(names))
    if len(columns) == len(names):
        raise ValueError("ignore leaves no column to compare.")
    given = (
        [blank(X, columns) for X in samples.given]
        if options.estimators and samples.source.is_local
        else samples.given
    )
    return replace(samples.blanked(columns), is_blanked=False, given=given), columns


def _pilot(samples: Samples, left_out: Sequence[int]) -> tuple[Table, Ints, list[int]]:
    """Return some rows in their order, their labels, and the columns that they hold."""
    columns = [j for j in likely_ids(samples.tables[0].schema) if j not in left_out]
    # The seed is fixed, so that the design does not depend on random_state.
    rng, labels = np.random.default_rng(0), samples.row_labels()
    rows = [
        np.sort(rng.choice(at, _ROWS, replace=False)) if len(at) > _ROWS else at
        for at in rows_in_order(labels, None)
    ]
    pairs = zip(*view_of(samples, rows)[:2], strict=True)
    parts = [dense_columns(table.take(at), columns) for table, at in pairs]
    pilot = Table(np.vstack([part.values for part in parts]), parts[0].schema)
    return pilot, labels[np.concatenate(rows)], columns


def set_aside(
    samples: Samples, reasons: Mapping[int, str], options: Options
) -> Samples:
    """Return the samples with other cells in some columns, as `aside.py` describes.

    In rows that are not in memory, the columns are made constant.
    """
    if not reasons:
        return samples
    if isinstance(samples.source, LazySource):
        return replace(
            samples, source=samples.source.blanked([*reasons], keeps_empty=True)
        )
    labels, tables = samples.row_labels(), samples.tables
    copies = [table.values.copy() for table in tables]
    ends, donors = np.cumsum([len(table) for table in tables]), {}
    for j, reason in reasons.items():
        column = samples.columns([j])
        donors[j] = donors_of(column, labels, has_forms=reason != CONSTANT)
        parts = np.split(column.values[donors[j], 0], ends[:-1])
        for values, part in zip(copies, parts, strict=True):
            values[:, j] = part
    given = samples.given
    if options.estimators:
        joined = with_donors(samples.joined(), donors)
        given = [
            take_rows(joined, at) for at in np.split(np.arange(ends[-1]), ends[:-1])
        ]
    tables = [Table(v, table.schema) for v, table in zip(copies, tables, strict=True)]
    source = LocalSource(tables, options.verbose, samples.source.single)
    return replace(samples, source=source, given=given)
