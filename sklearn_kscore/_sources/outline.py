"""What the first pass learns of rows that are not in memory. Outlines add up.

Nothing here may depend on how the rows are cut into chunks or samples: a value that one
chunk happened to repeat would be likelier to lie in one sample.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _limits as limits
from .._core.columns import evenly_spaced
from .._core.equality import single_precision_columns
from .._core.matrices import is_sparse
from .._input.audit.rows import count_empty_rows
from .._input.reading.alignment import (
    MOST_CODES,
    drop_unused_levels,
    select_columns,
    stack_tables,
    words_among,
)
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints
from .chunks import pilot_capacity

# Enough rows of a chunk to tell measurements from codes.
_SKETCH_ROWS = 4 * MOST_CODES
# Of a number with too many values to count, so many at each end are counted.
_END_VALUES = 2**12


class Drawn(NamedTuple):
    """The `rows` with the least random `keys`, their `chunks` and `places` in those.

    `turns` are the places that they had before their chunks were sorted.
    """

    rows: Table
    keys: Floats
    chunks: Ints
    places: Ints
    turns: Ints

    def below(self, limit: float) -> "Drawn":
        """Return the rows whose keys are at most `limit`."""
        at = np.flatnonzero(self.keys <= limit)
        rows = drop_unused_levels(self.rows.take(at))
        return Drawn(
            rows, self.keys[at], self.chunks[at], self.places[at], self.turns[at]
        )


def _least(*parts: Drawn) -> Drawn:
    """Join some parts, and keep as many of their rows as a pilot can hold."""
    keys = np.concatenate([part.keys for part in parts])
    most = pilot_capacity(parts[0].rows.schema.n_columns)
    limit = np.partition(keys, most - 1)[most - 1] if len(keys) > most else 1
    tables, *others = zip(*(part.below(limit) for part in parts), strict=True)
    return Drawn(stack_tables(tables), *map(np.concatenate, others))


@dataclass(frozen=True)
class Values:
    """A `table` of one column's distinct cells, with their `counts`.

    If they were too many, it `is_cut`, and has only the empty cell and a number's ends.
    """

    table: Table
    counts: Ints
    is_cut: bool

    @classmethod
    def of(
        cls, column: Table, counts: Ints | None = None, is_cut: bool = False
    ) -> "Values":
        """Count the cells of a column, each of which may stand for several rows."""
        cells, found = np.unique(column.values[:, 0], return_counts=True)
        if counts is not None:
            found = np.bincount(np.searchsorted(cells, column.values[:, 0]), counts)
        n_filled, at = int(np.sum(cells == cells)), np.arange(len(cells))
        if is_cut := is_cut or n_filled > limits.COUNTED_VALUES:
            n_end = 0 if column.schema.levels else _END_VALUES
            at = at[(at < n_end) | (at >= n_filled - n_end)]
        table = drop_unused_levels(Table(cells[at, None] * 1.0, column.schema))
        return cls(table, found[at].astype(np.intp), is_cut)

    def __add__(self, other: "Values") -> "Values":
        both, counts = [self.table, other.table], np.r_[self.counts, other.counts]
        return Values.of(stack_tables(both), counts, self.is_cut or other.is_cut)


@dataclass(frozen=True)
class Outline:
    """Some successive chunks, from the one with the number `first`.

    A sketch has enough of a chunk's rows to tell each column's kind. `ids` have one
    entry for each run of rows with the same group and stratum, and `runs` have their
    lengths. A chunk without rows has no sketch and no IDs. `values` are by column, and
    are not counted in a wide or a sparse table. `head` has the first rows, unsorted.
    """

    first: int
    sizes: list[int]
    checksums: list[int]
    sketches: list[Table]
    ids: list[list[Any]]
    runs: list[Ints]
    n_empty_rows: int
    single: Bools
    drawn: Drawn
    head: Table
    values: list[Values]

    @classmethod
    def of(
        cls,
        table: Table,
        checksum: int,
        ids: list[Any],
        runs: Ints,
        turns: Ints,
        number: int,
        seed: int,
    ) -> "Outline":
        """Outline the chunk with this `number`."""
        n, n_columns = table.values.shape
        rows = [evenly_spaced(n, _SKETCH_ROWS)]
        for j, levels in table.schema.levels.items():
            cells = table.values[:, j]
            rows += [np.flatnonzero(cells == i)[:1] for i in words_among(levels)]
        sketch = drop_unused_levels(table.take(np.unique(np.concatenate(rows))))
        keys = np.random.default_rng([seed, number]).random(n)
        most = pilot_capacity(n_columns)
        is_counted = n_columns <= limits.SLICED_COLUMNS and not is_sparse(table.values)
        columns = (
            select_columns(table, [j], None) for j in range(n_columns * is_counted)
        )
        return cls(
            number,
            [n],
            [checksum],
            [sketch],
            [ids],
            [runs],
            count_empty_rows(table),
            single_precision_columns(table.values),
            _least(Drawn(table, keys, np.full(n, number), np.arange(n), turns)),
            drop_unused_levels(table.take(np.argsort(turns)[:most])),
            list(map(Values.of, columns)),
        )

    def __add__(self, other: "Outline") -> "Outline":
        # The types of a chunk without rows say nothing.
        parts = [part for part in (self, other) if sum(part.sizes)] or [self]
        values = zip(*(part.values for part in parts), strict=True)
        head = parts[0].head
        if len(head) < (most := pilot_capacity(head.schema.n_columns)):
            head = stack_tables([part.head for part in parts]).take(slice(most))
        return Outline(
            self.first,
            self.sizes + other.sizes,
            self.checksums + other.checksums,
            [sketch for part in parts for sketch in part.sketches],
            [ids for part in parts for ids in part.ids],
            self.runs + other.runs,
            self.n_empty_rows + other.n_empty_rows,
            np.any([part.single for part in parts], axis=0),
            _least(*(part.drawn for part in parts)),
            head,
            [sum(rest, first) for first, *rest in values],
        )
