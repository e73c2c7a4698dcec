"""Rows in time order: measure their memory, and cut them into blocks with gaps."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft
from scipy.stats import rankdata

from .._core.permutation.labelings import Design
from .._core.scores import normal_scores
from .._features.slices.base import Cells
from .._input.arguments.design import RowDesign
from .._input.notes import add_note, warn_user
from .._input.reading.tables import Table
from .._sources.samples import Samples
from .._typing import Floats, Ints

# A block and its gap span this many memories, if the rows allow.
_MEMORIES_PER_BLOCK = 3
# Blocks in the shortest sample. Fewer have little power, and more would gain none.
_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 100
# The shortest sample must span the first number of memories, and should the second.
_NEEDED, _WANTED = 6, 14
_MOST_COLUMNS, _MOST_LEVELS = 200, 4
# The check of rows that were not declared to be in order reads this corner of a table.
_CHECKED_ROWS, _CHECKED_COLUMNS = 2000, 30


def blocks_of(samples: Samples) -> RowDesign:
    """Return the design whose units are blocks of one length."""
    labels, shortest = samples.row_labels(), min(samples.sizes)
    memory, column = _longest_memory(_by_sample(samples))
    cause = (
        f"Column {column!r} remembers about {memory:,.0f} rows, and the shortest "
        f"sample has {shortest:,}."
    )
    cure = (
        f"About {_WANTED * memory:,.0f} rows per sample are needed. If it is a time, "
        "an "
        "ID or a trend, leave it out or pass its changes from row to row."
    )
    if shortest < max(_NEEDED * memory, _FEWEST_BLOCKS):
        raise ValueError(f"Too few blocks for ordered=True. {cause} {cure}")
    if shortest < _WANTED * memory:
        warn_user(f"The blocks are short, so p may be too small. {cause} {cure}")
    wanted = shortest / (_MEMORIES_PER_BLOCK * memory)
    span = shortest // int(np.clip(wanted, _FEWEST_BLOCKS, _MOST_BLOCKS))
    length = span - int(min(memory / 2, span / 4))

    counts = np.array(samples.sizes) // span
    units, kept = np.empty(len(labels), np.intp), np.empty(len(labels), bool)
    for c, (n, count) in enumerate(zip(samples.sizes, counts, strict=True)):
        # The rows that are left over widen the gaps.
        blocks = np.arange(n) * count // n
        units[labels == c] = counts[:c].sum() + blocks
        kept[labels == c] = np.arange(n) - np.searchsorted(blocks, blocks) < length
    add_note(
        f"Rows are in order, with a memory of about {memory:,.0f}. "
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
        if all(_follows_itself(table, j) for table in tables):
            warn_user(
                f"Neighbouring rows are alike in {schema.name(j)!r}. If the rows are "
                "in "
                "time order, that alone can cause this result: pass ordered=True. If "
                "they come in clusters, pass groups."
            )
            return


def _follows_itself(table: Table, j: int) -> bool:
    column = Cells(table)[j]
    column = column[~np.isnan(column)]
    steps = np.diff(column)
    if len(column) < 20 or (steps >= 0).all() or (steps <= 0).all():
        return False
    ranks = rankdata(column) - (len(column) + 1) / 2
    # Ties make chance reach further than its standard error says.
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


def _longest_memory(tables: Sequence[Table]) -> tuple[float, str]:
    """Return the longest `_memory` of any trait, in rows, and its column."""
    schema, memories = tables[0].schema, {}
    for j in _spread_out(schema.n_columns, _MOST_COLUMNS):
        # The k-th trait of one sample need not be that of another: each is
        # standardised.
        by_sample = [_traits(Cells(table)[j], j in schema.levels) for table in tables]
        memories[j] = max(map(_memory, zip(*by_sample, strict=True)))
    longest = max(memories, key=memories.__getitem__)
    return memories[longest], schema.name(longest)


def _traits(column: Floats, is_text: bool) -> Iterator[Floats]:
    """Yield the empty cells, and then the common categories or the level and spread."""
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


def _memory(series: Sequence[Floats]) -> float:
    """Sum the mean autocorrelations by Geyer's initial monotone sequence.

    Noise lowers that sum but not the lags that it reaches, which decide what a block
    misses. So twice their mean counts if it is more; without noise the two are alike.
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
    worth = max(2 * float(pairs.sum()) - 1, 1)
    mean_lag = 4 * float(np.arange(len(pairs)) @ pairs) / worth
    return max(worth, 2 * mean_lag)
