"""Cut rows in time order into blocks that are long enough to be permuted.

Lengths are multiples of the integrated autocorrelation time, `tau`: the number of
consecutive rows that hold as much information as one independent row.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from .. import _limits as limits
from .._core.permutation.labelings import Design
from .._features.cells import Cells
from .._format import format_count
from .._input.arguments.design import RowDesign
from .._input.notes import add_note, warn_user
from .._input.reading.tables import Table
from .._sources.samples import Samples
from .._typing import Floats
from .dependence import (
    autocorrelation_time,
    autocorrelations,
    integrated_time,
    series_of,
    times_of_features,
)
from .interleaved import by_codes, by_period
from .spectrum import Time

# The next four lines are empirical. The series of benchmarks/designs.py and
# hard_designs.py check them. A block and the gap after it span this many
# autocorrelation times if the rows allow, and the second number to get more blocks.
_TIMES_PER_BLOCK, _LEAST_TIMES = 3, 2
# The shortest sample is cut into this many blocks. Two samples of four blocks are the
# fewest that can reach p = 0.05. Below eight there is little power, and above a hundred
# there is no more to gain.
_FEWEST_BLOCKS, _ENOUGH_BLOCKS, _MOST_BLOCKS = 4, 8, 100
# A sample that spans fewer autocorrelation times of a column than the first number is
# refused. One that spans fewer than the second, of anything, gets a warning.
_TIMES_NEEDED, _TIMES_WANTED = 6, 14
# If the samples do not differ, they have the same dependence. So features are measured
# in at most this many times the rows of the shortest sample, a memory budget.
_MOST_LENGTHS = 8
# Rows that were not declared to be in order are checked for autocorrelation too. To
# keep that quick, the check reads only this many rows and columns.
_CHECKED_ROWS, _CHECKED_COLUMNS = 2000, 30
# No advice is given if a difference stays significant at this level, a strict
# convention, once the autocorrelation is allowed for.
_PLAIN_LEVEL = 0.001


def blocks_of(samples: Samples) -> RowDesign:
    """Return the design whose units are blocks of one length."""
    labels, shortest = samples.row_labels(), min(samples.sizes)
    plain, interleaved = _times_of_columns(_by_sample(samples))
    if shortest < max(_TIMES_NEEDED * plain.sure, _ENOUGH_BLOCKS):
        raise ValueError(f"Too few blocks for ordered=True. {_why(plain, shortest)}")
    tested = times_of_features(_by_sample(samples, _MOST_LENGTHS * shortest))
    times = [plain, *interleaved, *tested]
    # A time that is merely likely lengthens the blocks, but brings no warning.
    surest = max(times, key=lambda time: time.sure)
    tau = min(max(times).likely, max(surest.sure, shortest / _TIMES_WANTED))
    if shortest < _TIMES_WANTED * surest.sure:
        warn_user(
            f"The blocks are short, so p may be too small. {_why(surest, shortest)}"
        )
    fewest = np.clip(
        shortest / (_LEAST_TIMES * tau - 1), _FEWEST_BLOCKS, _ENOUGH_BLOCKS
    )
    wanted = shortest / (_TIMES_PER_BLOCK * tau)
    span = shortest // int(np.clip(wanted, fewest, _MOST_BLOCKS))
    length = span - int(min(tau / 2, span / 4))

    counts = np.array(samples.sizes) // span
    units, kept = np.empty(len(labels), np.intp), np.empty(len(labels), bool)
    for c, (n, count) in enumerate(zip(samples.sizes, counts, strict=True)):
        # The rows that are left over widen the gaps.
        blocks = np.arange(n, dtype=np.int64) * count // n
        units[labels == c] = counts[:c].sum() + blocks
        kept[labels == c] = np.arange(n) - np.searchsorted(blocks, blocks) < length
    n_left = int(np.count_nonzero(~kept))
    add_note(
        f"Rows are in order, with an autocorrelation time of about {tau:,.0f}. "
        f"{' + '.join(f'{n:,}' for n in counts)} blocks of "
        f"{format_count(length, 'row')} were permuted, and "
        f"{format_count(n_left, 'row')} between them "
        f"{'was' if n_left == 1 else 'were'} left out."
    )
    owners = np.repeat(np.arange(len(counts)), counts)
    design = Design(owners, np.zeros_like(owners), np.full(len(owners), length))
    return RowDesign(design, units, kept)


def _why(time: Time, shortest: int) -> str:
    return (
        f"{time.subject} has an autocorrelation time of about {time.sure:,.0f} rows, "
        f"and the shortest sample has {shortest:,}. About "
        f"{_TIMES_WANTED * time.sure:,.0f} rows per sample are needed, from a longer "
        "period. If it is a time, an ID or a trend, leave it out or pass its changes "
        "from one time to the next."
    )


def _times_of_columns(tables: Sequence[Table]) -> tuple[Time, list[Time]]:
    """Return the longest time of any column, and the times of interleaved series."""
    schema, sizes = tables[0].schema, list(map(len, tables))
    columns = _spread_out(schema.n_columns, limits.INTERLEAVED_COLUMNS)
    if len(columns) < schema.n_columns:
        add_note(
            f"Dependence was measured in all {schema.n_columns:,} columns, but short "
            f"interleaved series were sought in only {len(columns)} of them."
        )
    coded = by_codes(tables, columns)
    plain, interleaved = [], []
    for j in columns:
        subject = f"Column {schema.name(j)!r}"
        # The k-th commonest category may differ between the samples. Pooling them is
        # still sound, because each series is standardised first.
        features = [
            np.array(list(series_of(Cells(table)[j], j in schema.levels))).T
            for table in tables
        ]
        found = [
            autocorrelations(series)
            for series in zip(*(own.T for own in features), strict=True)
        ]
        tau = max(map(integrated_time, found))
        plain.append(Time(tau, tau, subject))
        periodic = (by_period(correlations, sizes) for correlations in found)
        ways = {way.words: way for way in (*coded, *periodic) if way}
        for words, way in ways.items():
            time = way.time(features, len(columns) * len(ways))
            interleaved.append(time._replace(subject=f"{subject}, {words},"))
    return max(plain), interleaved


def warn_of_autocorrelation(samples: Samples) -> None:
    """Warn if neighbouring rows are alike, and that could explain a rejection."""
    tables = _by_sample(samples, _CHECKED_ROWS)
    schema = tables[0].schema
    columns = _spread_out(schema.n_columns, _CHECKED_COLUMNS)
    alike = (j for j in columns if all(_is_autocorrelated(t, j) for t in tables))
    if (j := next(alike, None)) is not None and not _differ_anyway(samples, columns):
        warn_user(
            f"Neighbouring rows are alike in {schema.name(j)!r}. If the rows are "
            "in time order, that alone can cause this result: pass ordered=True. "
            "If they come in clusters, pass groups."
        )


def _differ_anyway(samples: Samples, columns: Sequence[int]) -> bool:
    """Tell whether some column differs by more than its autocorrelation explains."""
    labels, whole = samples.row_labels(), samples.table()
    # Rows at even distances span the whole of each sample, and are a series too.
    by_sample = (np.flatnonzero(labels == c) for c in range(len(samples.sizes)))
    rows = [own[:: -(-len(own) // (10 * _CHECKED_ROWS))] for own in by_sample]
    cells, ends = Cells(whole.take(np.concatenate(rows))), np.cumsum([*map(len, rows)])
    # A table that is sorted by a category is compared within its categories.
    kinds = np.zeros(len(cells), np.intp)
    for j in set(columns) & set(whole.schema.levels):
        codes = np.unique(cells[j], return_inverse=True)[1]
        is_sorted = np.count_nonzero(np.diff(codes)) < len(ends) * (codes.max() + 1)
        if is_sorted and kinds.max() < codes.max() < _ENOUGH_BLOCKS:
            kinds = codes
    pvalues = []
    for j in columns:
        for values in series_of(cells[j], j in whole.schema.levels):
            means = np.bincount(kinds, values) / np.bincount(kinds)
            pvalues.append(_pvalue_of_means(np.split(values, ends[:-1])))
            if kinds.any():
                within = np.split((values - means[kinds]).round(9), ends[:-1])
                pvalues.append(_pvalue_of_means(within))
    return min(pvalues) * len(pvalues) <= _PLAIN_LEVEL


def _pvalue_of_means(series: Sequence[Floats]) -> float:
    """Compare the highest and the lowest mean, by a t-test on the effective rows."""
    low, *_, high = sorted(series, key=np.mean)
    tau = autocorrelation_time([low, high])
    variance = 0.0
    for values in low, high:
        # The means of a few long blocks also show dependence at distant lags.
        means = [part.mean() for part in np.array_split(values, _ENOUGH_BLOCKS)]
        variance += max(
            tau * values.var() / len(values), np.var(means) / (len(means) - 1)
        )
    n_times = min(len(low), len(high)) / tau
    gap = high.mean() - low.mean()
    if n_times < _TIMES_NEEDED or not variance:
        return float(n_times < _TIMES_NEEDED or not gap)
    n_pairs = len(series) * (len(series) - 1)
    return n_pairs * float(stats.t.sf(gap / variance**0.5, n_times / _LEAST_TIMES))


def _is_autocorrelated(table: Table, j: int) -> bool:
    column = Cells(table)[j]
    column = column[~np.isnan(column)]
    steps = np.diff(column / 2)  # halved, so that no step overflows
    if len(column) < 20 or (steps >= 0).all() or (steps <= 0).all():
        return False
    ranks = stats.rankdata(column) - (len(column) + 1) / 2
    # Ask for a lag-1 correlation of four standard errors, and at least 0.2. Where most
    # values tie, its tails are heavier than normal, so the rows count for fewer.
    varying = len(column) - np.unique(column, return_counts=True)[1].max()
    least = max(0.2, 4 / np.sqrt(min(len(column), 4 * varying)))
    return bool(ranks[1:] @ ranks[:-1] > least * (ranks @ ranks))


def _by_sample(samples: Samples, most: int | None = None) -> list[Table]:
    if samples.labels is None:
        return [table.take(slice(most)) for table in samples.tables]
    rows = (np.flatnonzero(samples.labels == c)[:most] for c in (0, 1))
    return list(map(samples.tables[0].take, rows))


def _spread_out(n_columns: int, most: int) -> range:
    return range(0, n_columns, -(-n_columns // most))
