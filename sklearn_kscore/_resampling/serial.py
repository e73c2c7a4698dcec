"""Cut rows in time order into blocks that are long enough to be permuted.

Lengths are multiples of the integrated autocorrelation time, `tau`: the number of
consecutive rows that hold as much information as one independent row.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft
from scipy.stats import rankdata

from .._core.permutation.labelings import Design
from .._core.scores import normal_scores
from .._features.cells import Cells
from .._input.arguments.design import RowDesign
from .._input.notes import add_note, warn_user
from .._input.reading.tables import Table
from .._sources.samples import Samples
from .._typing import Floats, Ints

# The next three lines are empirical. The series of benchmarks/designs.py check them. A
# block and the gap after it span this many autocorrelation times, if the rows allow.
_TIMES_PER_BLOCK = 3
# The bounds on the number of blocks in the shortest sample. With fewer blocks the test
# has little power, and with more it would gain none.
_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 100
# A sample that spans fewer autocorrelation times than the first number is refused, and
# one that spans fewer than the second gets a warning.
_TIMES_NEEDED, _TIMES_WANTED = 6, 14
# To bound the time, autocorrelation is measured in at most this many columns, and in
# this many of a column's commonest categories.
_MOST_COLUMNS, _MOST_LEVELS = 200, 4
# Rows that were not declared to be in order are checked for autocorrelation too. To
# keep that quick, the check reads only this many rows and columns.
_CHECKED_ROWS, _CHECKED_COLUMNS = 2000, 30


def blocks_of(samples: Samples) -> RowDesign:
    """Return the design whose units are blocks of one length."""
    labels, shortest = samples.row_labels(), min(samples.sizes)
    tau, column = _longest_time(_by_sample(samples))
    cause = (
        f"Column {column!r} has an autocorrelation time of about {tau:,.0f} rows, and "
        f"the shortest sample has {shortest:,}."
    )
    cure = (
        f"About {_TIMES_WANTED * tau:,.0f} rows per sample are needed. If it is a "
        "time, an ID or a trend, leave it out or pass its changes from row to row."
    )
    if shortest < max(_TIMES_NEEDED * tau, _FEWEST_BLOCKS):
        raise ValueError(f"Too few blocks for ordered=True. {cause} {cure}")
    if shortest < _TIMES_WANTED * tau:
        warn_user(f"The blocks are short, so p may be too small. {cause} {cure}")
    wanted = shortest / (_TIMES_PER_BLOCK * tau)
    span = shortest // int(np.clip(wanted, _FEWEST_BLOCKS, _MOST_BLOCKS))
    length = span - int(min(tau / 2, span / 4))

    counts = np.array(samples.sizes) // span
    units, kept = np.empty(len(labels), np.intp), np.empty(len(labels), bool)
    for c, (n, count) in enumerate(zip(samples.sizes, counts, strict=True)):
        # The rows that are left over widen the gaps.
        blocks = np.arange(n) * count // n
        units[labels == c] = counts[:c].sum() + blocks
        kept[labels == c] = np.arange(n) - np.searchsorted(blocks, blocks) < length
    add_note(
        f"Rows are in order, with an autocorrelation time of about {tau:,.0f}. "
        f"{' + '.join(f'{n:,}' for n in counts)} blocks of {length:,} rows were "
        f"permuted, and {np.count_nonzero(~kept):,} rows between them were left out."
    )
    owners = np.repeat(np.arange(len(counts)), counts)
    design = Design(owners, np.zeros_like(owners), np.full(len(owners), length))
    return RowDesign(design, units, kept)


def warn_of_autocorrelation(samples: Samples) -> None:
    """Warn if neighbouring rows are alike in every sample, other than by sorting."""
    tables = _by_sample(samples, _CHECKED_ROWS)
    schema = tables[0].schema
    for j in _spread_out(schema.n_columns, _CHECKED_COLUMNS):
        if all(_is_autocorrelated(table, j) for table in tables):
            warn_user(
                f"Neighbouring rows are alike in {schema.name(j)!r}. If the rows are "
                "in time order, that alone can cause this result: pass ordered=True. "
                "If they come in clusters, pass groups."
            )
            return


def _is_autocorrelated(table: Table, j: int) -> bool:
    column = Cells(table)[j]
    column = column[~np.isnan(column)]
    steps = np.diff(column)
    if len(column) < 20 or (steps >= 0).all() or (steps <= 0).all():
        return False
    ranks = rankdata(column) - (len(column) + 1) / 2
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


def _longest_time(tables: Sequence[Table]) -> tuple[float, str]:
    """Return the longest autocorrelation time of any column, and that column's name."""
    schema, times = tables[0].schema, {}
    for j in _spread_out(schema.n_columns, _MOST_COLUMNS):
        # The k-th commonest category may differ between the samples. Pooling them is
        # still sound, because each series is standardised first.
        by_sample = [
            _series_of(Cells(table)[j], j in schema.levels) for table in tables
        ]
        times[j] = max(map(autocorrelation_time, zip(*by_sample, strict=True)))
    longest = max(times, key=times.__getitem__)
    return times[longest], schema.name(longest)


def _series_of(column: Floats, is_text: bool) -> Iterator[Floats]:
    """Yield the series in which a column's autocorrelation is measured.

    The first marks the filled cells. Text then gives an indicator for each common
    category, and numbers give their normal scores and the squares of those.
    """
    filled = ~np.isnan(column)
    yield filled * 1.0
    if is_text:
        counts: Ints = np.bincount(
            column[filled].astype(np.intp), minlength=_MOST_LEVELS
        )
        for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
            yield (column == code) * 1.0
        return
    scores = normal_scores(column)
    yield scores
    yield scores**2


def autocorrelation_time(series: Sequence[Floats]) -> float:
    """Estimate the integrated autocorrelation time that some series share.

    Their mean autocorrelations are summed by Geyer's initial monotone sequence.
    Independent noise on top of a slow process lowers that sum, but the dependence still
    reaches as far, and blocks must cover that distance. So the result is at least twice
    the mean lag, weighted by the autocorrelations. For an autoregressive series without
    added noise, the two estimates nearly agree.
    """
    n_lags = min(map(len, series)) // 2 * 2
    sums, total = np.zeros(n_lags), 0
    for values in series:
        if np.ptp(values) > 0:
            size = fft.next_fast_len(len(values) + n_lags, real=True)
            spectrum = fft.rfft((values - values.mean()) / values.std(), size)
            sums += fft.irfft(np.abs(spectrum) ** 2, size)[:n_lags]
            total += len(values)
    pairs = np.minimum.accumulate(sums.reshape(-1, 2).sum(axis=1)) / max(total, 1)
    pairs = pairs[pairs > 0]
    integrated = max(2 * float(pairs.sum()) - 1, 1)
    mean_lag = 4 * float(np.arange(len(pairs)) @ pairs) / integrated
    return max(integrated, 2 * mean_lag)
