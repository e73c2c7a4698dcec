"""Cut rows in time order into blocks that are long enough to be permuted.

Lengths are multiples of the integrated autocorrelation time, `tau`: the number of
consecutive rows that hold as much information as one independent row.
"""

import math
from collections.abc import Sequence

import numpy as np

from .. import _limits as limits
from .._core.columns import evenly_spaced
from .._format import format_count
from .._input.notes import add_detail, warn_user
from .._input.reading.tables import Table
from .._sources.samples import Samples
from .._typing import Bools, Floats, Ints
from .dependence import by_codes, times_of_column, times_of_features
from .order import TIMES_NEEDED, TIMES_WANTED
from .spectrum import Time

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


def rows_in_order(labels: Ints, times: Floats | None) -> list[Ints]:
    """Return each sample's rows, in the order of their `times` or else as they come."""
    rows: list[Ints] = [
        np.flatnonzero(labels == label) for label in range(labels.max() + 1)
    ]
    if times is None:
        return rows
    return [at[np.argsort(times[at], kind="stable")] for at in rows]


def by_sample(samples: Samples, rows: Sequence[Ints]) -> tuple[list[Table], list[Ints]]:
    """Return the table that holds each sample's `rows`, and their places in it."""
    if samples.labels is not None:
        return [samples.tables[0]] * len(rows), list(rows)
    starts = np.cumsum([0, *samples.sizes[:-1]])
    return list(samples.tables), [
        at - start for at, start in zip(rows, starts, strict=True)
    ]


def blocks_of(
    samples: Samples, rows: Sequence[Ints], is_asked: bool
) -> tuple[Ints, Bools, str]:
    """Return each row's block, whether it is kept, and any doubt about a rejection.

    All blocks keep equally many rows. `rows` are in order. If that order `is_asked`
    for, too short a sample is refused, and interleaved series are sought.
    """
    shortest = min(samples.sizes)
    tables = [
        table.take(at[: max(_MOST_LENGTHS * shortest, _LEAST_MEASURED)])
        for table, at in zip(*by_sample(samples, rows), strict=True)
    ]
    plain, of_columns = _times_of_columns(tables, is_asked)
    if is_asked and shortest < max(TIMES_NEEDED * plain.sure, _ENOUGH_BLOCKS):
        plain = plain._replace(sure=max(plain.sure, 1))
        raise ValueError(f"Too few blocks for ordered=True. {_why(plain, shortest)}")
    tested = times_of_features(
        [t.take(slice(_MOST_LENGTHS * shortest)) for t in tables]
    )
    times = [Time(1, 1, "The table"), *of_columns, *tested]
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
    length, counts = span - n_gap, np.array(samples.sizes) // span

    # The seed is fixed, so that the blocks do not depend on random_state.
    rng, n_rows = np.random.default_rng(0), sum(samples.sizes)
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


def _times_of_columns(
    tables: Sequence[Table], may_interleave: bool
) -> tuple[Time, list[Time]]:
    """Return the longest time of any column, and all times in the columns."""
    schema = tables[0].schema
    columns = evenly_spaced(schema.n_columns, limits.INTERLEAVED_COLUMNS).tolist()
    if may_interleave and len(columns) < schema.n_columns:
        add_detail(
            f"Dependence was measured in all {schema.n_columns:,} columns, but short "
            f"interleaved series were sought in only {len(columns)} of them."
        )
    coded = by_codes(tables, columns) if may_interleave else None
    found = [times_of_column(tables, j, coded, len(columns)) for j in columns]
    plain = max((times[0] for times in found), key=lambda time: time.sure)
    return plain, [time for times in found for time in times]
