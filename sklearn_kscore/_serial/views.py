"""The samples' rows in time order, as far as they are in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._sources.lazy import LazySource
from .._sources.samples import Samples
from .._typing import Floats, Ints

# Fewer rows show no dependence.
FEWEST_ROWS = 20


class View(NamedTuple):
    """Each sample's table, and its `rows` in order. A row stands for `step` rows."""

    tables: Sequence[Table]
    rows: Sequence[Ints]
    step: float = 1

    def first(self, n_rows: float) -> list[Table]:
        """Return the earliest rows of each sample."""
        pairs = zip(self.tables, self.rows, strict=True)
        return [table.take(at[: int(n_rows)]) for table, at in pairs]

    @property
    def shortest(self) -> int:
        """The fewest rows of any sample."""
        return min(map(len, self.rows))


def rows_in_order(labels: Ints, times: Floats | None) -> list[Ints]:
    """Return each sample's rows, in the order of their `times` or else as they come."""
    rows: list[Ints] = [
        np.flatnonzero(labels == label) for label in range(labels.max() + 1)
    ]
    if times is None:
        return rows
    return [at[np.argsort(times[at], kind="stable")] for at in rows]


def view_of(samples: Samples, rows: Sequence[Ints]) -> View:
    """Return the view of some rows in memory, given by their places in all samples."""
    if samples.labels is not None:
        return View([samples.tables[0]] * len(rows), rows)
    starts = np.cumsum([0, *samples.sizes[:-1]])
    return View(samples.tables, [at - n for at, n in zip(rows, starts, strict=True)])


def views_of(samples: Samples, clock: int | None, times: Floats | None) -> list[View]:
    """Return views in the order of a `clock`, which has these `times` in memory.

    Other rows have two views: a random share of all, and each sample's first rows,
    which show a quicker dependence.
    """
    source = samples.source
    if not isinstance(source, LazySource):
        return [view_of(samples, rows_in_order(samples.row_labels(), times))]
    heads = [outline.head for outline in source.outlines]
    views = [_sorted(source, heads, clock)]
    share = source.drawn_share
    if min(map(len, heads)) < min(samples.sizes):
        parts = [outline.drawn.below(share) for outline in source.outlines]
        tables = [p.rows.take(np.lexsort((p.turns, p.chunks))) for p in parts]
        if min(map(len, tables)) >= FEWEST_ROWS:
            views.insert(0, _sorted(source, tables, clock)._replace(step=1 / share))
    return views


def _sorted(source: LazySource, tables: Sequence[Table], clock: int | None) -> View:
    labels, times = np.repeat(range(len(tables)), list(map(len, tables))), None
    if clock is not None:
        times = np.concatenate([source.reader.column(t, clock) for t in tables])
    whole = stack_tables(list(map(source.reader.settled, tables)))
    return View([whole] * len(tables), rows_in_order(labels, times))
