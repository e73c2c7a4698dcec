"""Allow for rows in time order, in a test of an outcome.

The outcome is shifted in a circle against the table, which keeps the course of both. A
long series, or one with weights, groups or covariates, is cut into blocks instead.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.columns import evenly_spaced, normal_scores
from .._core.matrices import dense, is_sparse
from .._core.permutation.labelings import UnitDesign
from .._core.permutation.sums import Labelings
from .._design.resampling import Resampler
from .._input.notes import add_detail, collect_notes
from .._input.reading.alignment import dense_columns
from .._input.reading.tables import Schema, Table
from .._serial.blocks import blocks_of
from .._serial.order import TIMES_NEEDED, find_order
from .._serial.views import View
from .._sources.samples import Samples
from .._two_sample.detection import set_aside
from .._two_sample.options import Options
from .._typing import Bools, Floats, Ints

# Time budgets: the first rows in which an order is sought, the columns that set the
# blocks' length, and the rows that are shifted.
_FIRST_ROWS, _MEASURED_COLUMNS, _SHIFTED_ROWS = 20_000, 32, 2000
# With fewer blocks, random signs have less power than shifts of some of the rows.
_MANY_BLOCKS = 64
# Neighbours must be more alike than rows this far apart, by this many standard errors.
# Chance gives that to an outcome once in 160 times, and a column must have it too.
_LAG, _LEAST_Z = 4, 2.5


class Series(NamedTuple):
    """The rows in `order`, and why a rejection could not be trusted, if it cannot."""

    order: Ints
    doubt: str


def find_series(
    samples: Samples, values: Floats, options: Options
) -> tuple[Samples, Options, Series | None]:
    """Return the series, if the rows are said or seen to be one.

    Two series can follow each other by chance only if both have neighbours that are
    alike, so the order must show in both.
    """
    table, target = samples.tables[0], Table(values, Schema(values.shape[1]))
    order = np.arange(len(values))
    if not options.ordered:
        clock = min(table.schema.dates, default=None)
        is_open = clock is not None or samples.groups is samples.strata is None
        if not (options.finds_design and is_open) or is_sparse(table.values):
            return samples, options, None
        if clock is not None:
            order = np.argsort(table.values[:, clock], kind="stable")
            table = samples.blanked([clock]).tables[0]
        has_clock, first = clock is not None, order[:_FIRST_ROWS]
        if not all(_is_series(t, first, has_clock) for t in (target, table)):
            return samples, options, None
        aside = {} if clock is None else {clock: "the clock of a series"}
        found = replace(options.found, ordered=True, clock=clock)
        found = replace(found, set_aside=found.set_aside | aside)
        samples = set_aside(samples, aside, options)
        options = replace(options, ordered=True, found=found)
    doubt = ""
    if _slow_columns(target, order) and (slow := _slow_columns(table, order)):
        doubt = (
            f"the outcome and {table.schema.name(slow[0])!r} both move too "
            "slowly to tell a relation from two trends. Test their changes from one "
            "row to the next."
        )
    return samples, options, Series(order, doubt)


def _is_series(table: Table, rows: Ints, has_clock: bool) -> bool:
    """Tell whether some column's neighbours are alike.

    Without a clock, the file may merely be sorted, which leaves its rows exchangeable.
    Rows in such a file are no more alike than those a few places apart.
    """
    if has_clock and find_order([View([table], [rows])], True):
        return True
    if len(rows) <= 2 * _LAG:
        return False
    scores = _scores(table, rows)[1]
    steps = np.diff(scores, axis=0)
    is_sorted = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    near, far = (np.mean((scores[k:] - scores[:-k]) ** 2, axis=0) for k in (1, _LAG))
    are_alike = (far - near) * np.sqrt(len(rows) / 2) > _LEAST_Z * far
    return bool(are_alike[~is_sorted].any())


def _scores(table: Table, rows: Ints) -> tuple[Ints, Floats]:
    columns = evenly_spaced(table.schema.n_columns, _MEASURED_COLUMNS)
    return columns, normal_scores(dense(table.values[:, columns])[rows])


def _slow_columns(table: Table, order: Ints) -> list[int]:
    """Return the columns whose course the series is too short to judge."""
    columns, scores = _scores(table, order)
    # That is the number of autocorrelation times, to judge by neighbours alone.
    n_times = np.sum(np.diff(scores, axis=0) ** 2, axis=0) / 4
    slow = columns[n_times < TIMES_NEEDED * scores.var(axis=0)].tolist()
    found = find_order([View([table], [order])], True)
    return [*slow, *(found.slow if found else ())]


def blocks_or_shifts(
    table: Table, values: Floats, order: Ints, may_shift: bool
) -> tuple[Ints | None, Bools]:
    """Return each row's block, or None for shifts, and whether the row takes part."""
    if not may_shift:
        return _blocks(table, values, order)
    if len(order) > _SHIFTED_ROWS:
        with warnings.catch_warnings(action="ignore"), collect_notes():
            n_blocks = _blocks(table, values, order)[0].max() + 1
        if n_blocks >= _MANY_BLOCKS:
            return _blocks(table, values, order)
    kept = np.zeros(len(order), bool)
    kept[order[evenly_spaced(len(order), _SHIFTED_ROWS)]] = True
    some = "" if kept.all() else f", in {kept.sum():,} evenly spaced rows"
    add_detail(f"The outcome was shifted in time against the table{some}.")
    return None, kept


def _blocks(table: Table, values: Floats, order: Ints) -> tuple[Ints, Bools]:
    """Measure the products that the test sums. In reverse, the outcome is unrelated."""
    columns = evenly_spaced(table.schema.n_columns, _MEASURED_COLUMNS).tolist()
    part, places = dense_columns(table, columns), np.argsort(order)
    reverse = normal_scores(values[order[::-1][places]]).mean(axis=1, keepdims=True)
    schema = Schema(len(columns), part.schema.names)
    products = Table(normal_scores(part.values) * reverse, schema)
    halves = np.array_split(order, 2)
    return blocks_of([View([products] * 2, halves)], halves, False)[:2]


class Shifts(Resampler):
    """Shifts the labels in a circle. `times` has each unit's place in time."""

    def __init__(self, design: UnitDesign, times: Ints) -> None:
        super().__init__(design, is_exact=False)
        self._order = np.argsort(times)

    def n_draws(self, n_resamples: int) -> int:
        return min(len(self.design.labels), n_resamples + 1)

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        design, order = self.design, self._order
        places, n = np.argsort(order)[:, None], len(order)
        lags = np.r_[0, 1 + rng.permutation(n - 1)][: n_resamples + 1]
        for start in range(0, len(lags), size):
            shifted = order[(places + lags[start : start + size]) % n]
            yield Labelings(design, design.labels[shifted])
