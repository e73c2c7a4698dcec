"""Cut rows in time order into blocks that are long enough to be permuted.

Lengths are multiples of the integrated autocorrelation time, `tau`: the number of
consecutive rows that hold as much information as one independent row.
"""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from .. import _limits as limits
from .._core.columns import evenly_spaced
from .._format import format_count
from .._input.notes import add_detail, warn_user
from .._typing import Bools, Floats, Ints
from .dependence import by_codes, times_of_column, times_of_features
from .order import TIMES_NEEDED, TIMES_WANTED
from .spectrum import Time
from .views import View

# The next two lines are empirical. The series of benchmarks/designs.py and
# hard_designs.py check them. A block and the gap after it span this many
# autocorrelation times if the rows allow, and the second number to get more blocks.
_TIMES_PER_BLOCK, _LEAST_TIMES = 3, 2
# The shortest sample is cut into this many blocks. Two samples of four blocks are the
# fewest that can reach p = 0.05. Below eight there is little power, and above a hundred
# there is no more to gain.
_FEWEST_BLOCKS, _ENOUGH_BLOCKS, _MOST_BLOCKS = 4, 8, 100
# If the samples do not differ, they have the same dependence. So features are measured
# in at most this many times the rows of the shortest sample, a memory budget.
# The columns are measured in at least the second number, if they have so many.
_MOST_LENGTHS, _LEAST_MEASURED = 8, 100_000


def blocks_of(
    views: Sequence[View], rows: Sequence[Ints], is_asked: bool
) -> tuple[Ints, Bools, str]:
    """Return each row's block, whether it is kept, and any doubt about a rejection.

    All blocks keep equally many rows. `rows` are in order. If that order `is_asked`
    for, too short a sample is refused, and interleaved series are sought.
    """
    sizes = list(map(len, rows))
    shortest = min(sizes)
    by_column = [t for view in views for t in _times_of_columns(view, is_asked)]
    plain = max((times[0] for times in by_column), key=lambda time: time.sure)
    if is_asked and shortest < max(TIMES_NEEDED * plain.sure, _ENOUGH_BLOCKS):
        plain = plain._replace(sure=max(plain.sure, 1))
        raise ValueError(f"Too few blocks for ordered=True. {_why(plain, shortest)}")
    times = [Time(1, 1, "The table"), *chain(*by_column)]
    for view in views:
        tested = times_of_features(view.first(_MOST_LENGTHS * view.shortest))
        times += [time.scaled(view.step) for time in tested]
    # A time that is merely likely lengthens the blocks, but brings no warning.
    surest = max(times, key=lambda time: time.sure)
    tau = min(max(times).likely, max(surest.sure, shortest / TIMES_WANTED))
    if not is_asked:  # an order that was merely found must not hide a real change
        tau = min(tau, shortest / (_LEAST_TIMES * _ENOUGH_BLOCKS))
    doubt = ""
    if is_asked and shortest < TIMES_NEEDED * surest.sure:
        doubt = f"the rows are too few. {_why(surest, shortest)}"
    elif is_asked and shortest < TIMES_WANTED * surest.sure:
        warn_user(
            f"The blocks are short, so p may be too small. {_why(surest, shortest)}"
        )
    fewest = np.clip(
        shortest / (_LEAST_TIMES * tau - 1), _FEWEST_BLOCKS, _ENOUGH_BLOCKS
    )
    wanted = shortest / (_TIMES_PER_BLOCK * tau)
    span = shortest // int(np.clip(wanted, fewest, _MOST_BLOCKS))
    n_gap = int(min(tau / 2, span / 4))
    if n_gap:
        span = _out_of_step(span, shortest // _FEWEST_BLOCKS)
    length, counts = span - n_gap, np.array(sizes) // span

    # The seed is fixed, so that the blocks do not depend on random_state.
    rng, n_rows = np.random.default_rng(0), sum(sizes)
    units, kept = np.empty(n_rows, np.intp), np.empty(n_rows, bool)
    for c, (at, count) in enumerate(zip(rows, counts, strict=True)):
        # Each block lies at random within its span, lest all omit one phase of a cycle.
        starts = span * np.arange(count) + rng.integers(n_gap + 1, size=count)
        blocks = np.minimum(np.arange(len(at)) // span, count - 1)
        places = np.arange(len(at)) - starts[blocks]
        units[at], kept[at] = (
            counts[:c].sum() + blocks,
            (places >= 0) & (places < length),
        )
    n_left = int(np.count_nonzero(~kept))
    add_detail(
        f"Rows are in order, with an autocorrelation time of about {tau:,.0f}. "
        f"{' + '.join(f'{n:,}' for n in counts)} blocks of "
        f"{format_count(length, 'row')} were resampled, and "
        f"{format_count(n_left, 'row')} between them "
        f"{'was' if n_left == 1 else 'were'} left out."
    )
    return units, kept, doubt


def _out_of_step(span: int, longest: int) -> int:
    """Return a span near this one that shares no factor with hours, days or weeks."""
    near = sorted(
        range(max(span - 5, 2), min(span + 6, longest + 1)),
        key=lambda n: (n > span, abs(n - span)),
    )
    return next((n for n in near if math.gcd(n, 2 * 3 * 5 * 7) == 1), span)


def _why(time: Time, shortest: int) -> str:
    return (
        f"{time.subject} has an autocorrelation time of about {time.sure:,.0f} rows, "
        f"and the shortest sample has {shortest:,}. About "
        f"{TIMES_WANTED * time.sure:,.0f} rows per sample are needed, from a longer "
        "period. If it is a time, an ID or a trend, leave it out or pass its changes "
        "from one time to the next."
    )


def times_by_column(views: Sequence[View]) -> Floats:
    """Return each column's likely time, or the longest for one that is not measured."""
    n_columns = views[0].tables[0].schema.n_columns
    found = [[of[0].likely for of in _times_of_columns(view, False)] for view in views]
    times = np.full(n_columns, np.max(found))
    times[evenly_spaced(n_columns, limits.INTERLEAVED_COLUMNS)] = np.max(found, axis=0)
    return times.clip(1)


def _times_of_columns(view: View, may_interleave: bool) -> list[list[Time]]:
    """Return each measured column's time, and those within interleaved series."""
    tables = view.first(max(_MOST_LENGTHS * view.shortest, _LEAST_MEASURED))
    schema = tables[0].schema
    columns = evenly_spaced(schema.n_columns, limits.INTERLEAVED_COLUMNS).tolist()
    if may_interleave and len(columns) < schema.n_columns:
        add_detail(
            f"Dependence was measured in all {schema.n_columns:,} columns, but short "
            f"interleaved series were sought in only {len(columns)} of them."
        )
    coded = by_codes(tables, columns) if may_interleave else None
    found = (times_of_column(tables, j, coded, len(columns)) for j in columns)
    return [[time.scaled(view.step) for time in times] for times in found]
