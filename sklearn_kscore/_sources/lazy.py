"""Rows that are not in memory, and are computed or read anew at each pass.

Each pass checks that a chunk holds the same rows. Where their order may change, it
sorts them by their hashes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from operator import add
from typing import Any, Protocol, TypeVar

import numpy as np

from .._core.equality import hash_rows, scramble
from .._core.matrices import is_sparse
from .._input.arguments.ids import read_ids, split_off
from .._input.reading.alignment import align_tables, match_columns, select_columns
from .._input.reading.columns import is_dask
from .._input.reading.headers import check_headers, order_of
from .._input.reading.tables import Schema, Table, read_table
from .._typing import Bools, Floats, Ints, TableLike
from .chunks import Sums, Task, add_sums, equalised, total_of
from .outline import Drawn, Outline, Values
from .stream_chunks import StreamChunks

T = TypeVar("T")
# A guess at the indicators of a text column, whose categories are not known yet.
_CELLS_PER_TEXT_COLUMN = 16


class Chunks(Protocol):
    """The user's samples in chunks. `changed` is the error if a chunk's rows change."""

    keeps_order: bool
    changed: str

    def fold(
        self, task: Task[T], arguments: Sequence[Any] | None, join: Callable[[T, T], T]
    ) -> list[T]:
        """Join each sample's results in order. By default, chunks get numbers."""

    def per_row(
        self, task: Task[Any], arguments: Sequence[Any], sizes: list[int]
    ) -> Any:
        """Return the task's results end to end, as an array that is computed later."""

    def select(self, tables: Sequence[int]) -> "Chunks":
        """Return the chunks of some of the samples."""


@dataclass(frozen=True)
class _Reader:
    """Reads a chunk in the same way at every pass.

    `id_names` are the columns of groups and strata. With `keeps_order` the rows are
    not sorted. `constant` has the columns that are made constant, and tells for each
    whether it keeps its empty cells.
    """

    id_names: Sequence[Any]
    roles: Sequence[str]
    keeps_order: bool
    is_vector: bool
    changed: str
    schema: Schema
    single: Bools
    constant: dict[int, bool] = field(default_factory=dict)

    def _read(self, chunk: TableLike) -> tuple[Table, list[Any], Ints, Ints, int]:
        """Return the rows in order, their runs' IDs and starts, and a checksum."""
        features, ids = split_off(chunk, self.id_names)
        table = read_table(features)
        if self.is_vector:
            table = Table(table.values, replace(table.schema, names=None))
        # Values are rounded first, so that a column that was summed in another order
        # does not change how the rows are sorted.
        settled = align_tables([table])[0] if table.schema.levels else table
        rounded = equalised(settled, np.zeros(table.schema.n_columns, bool))
        hashes, places = hash_rows(rounded.values), np.arange(len(table))
        codes = list(map(_in_name_order, ids, self.roles))
        order = places if self.keeps_order else np.lexsort((hashes, *codes))
        is_first = places == 0
        for column in codes:
            is_first[1:] |= np.diff(column[order]) != 0
        flags = is_first.astype(np.uint64) << np.uint64(63)
        checksum = int(scramble(hashes[order] ^ places.astype(np.uint64) ^ flags).sum())
        starts = np.flatnonzero(is_first)
        table = table if self.keeps_order else table.take(order)
        return table, [column[order[starts]] for column in ids], starts, order, checksum

    def outline(self, seed: int, chunk: TableLike, number: int) -> Outline:
        table, ids, starts, order, checksum = self._read(chunk)
        runs = np.diff(np.r_[starts, len(table)])
        return Outline.of(table, checksum, ids, runs, order, number, seed)

    def column(self, table: Table, j: int) -> Floats:
        """Return a column of numbers as it was read, even if it is `constant`."""
        return np.asarray(match_columns(table, self.schema).values[:, j], np.float64)

    def settled(self, table: Table) -> Table:
        """Return rows with the kinds and the precision that all samples agreed on."""
        table = match_columns(table, self.schema)
        # A text column is still one where this chunk leaves it empty.
        levels = dict.fromkeys(self.schema.levels, ()) | table.schema.levels
        values = table.values
        if self.constant:
            values = values.astype(np.float64)
            for j, keeps_empty in self.constant.items():
                values[:, j] = 0 * values[:, j] if keeps_empty else 0
            levels |= {j: ("",) for j in self.constant if j in levels}
        schema = replace(self.schema, levels=levels, empty=table.schema.empty)
        return equalised(Table(values, schema), self.single)

    def _again(self, chunk: TableLike, checksum: int) -> tuple[Table, Ints]:
        table, _, _, order, found = self._read(chunk)
        if found != checksum:
            raise ValueError(self.changed)
        return table, order

    def run(
        self,
        task: Task[Any],
        is_per_row: bool,
        chunk: TableLike,
        argument: tuple[int, Any],
    ) -> Any:
        table, order = self._again(chunk, argument[0])
        result = task(table := self.settled(table), argument[1])
        return result[np.argsort(order)] if is_per_row else result

    def times(
        self, clock: int | None, chunk: TableLike, argument: tuple[int, int]
    ) -> list[Floats]:
        table, order = self._again(chunk, argument[0])
        if clock is None or not len(table):
            return [order + 1.0 * argument[1]]
        return [self.column(table, clock)]


@dataclass
class LazySource:
    """The chunks of each sample, with the `outlines` that the first pass made."""

    chunks: Chunks
    outlines: list[Outline]
    reader: _Reader
    is_local: bool = False

    def __post_init__(self) -> None:
        self.chunk_sizes = [outline.sizes for outline in self.outlines]
        self.n_empty_rows = [outline.n_empty_rows for outline in self.outlines]
        self.schema, self.single = self.reader.schema, self.reader.single
        self.is_sparse = any(is_sparse(o.head.values) for o in self.outlines)
        self.width = self.schema.n_columns
        self.width += _CELLS_PER_TEXT_COLUMN * len(self.schema.levels)

    @classmethod
    def of(
        cls,
        samples: Sequence[TableLike],
        owners: Sequence[str],
        named: Mapping[str, Sequence[Any]],
        keeps_order: bool,
        verbose: int,
        seed: int,
    ) -> "LazySource":
        """Make the first pass. `named` has the columns of groups and strata."""
        chunks: Chunks = StreamChunks(samples, owners, verbose)
        if any(map(is_dask, samples)):
            from .dask_chunks import DaskChunks

            chunks = DaskChunks(samples, verbose)
        is_vector = all(getattr(sample, "ndim", 2) == 1 for sample in samples)
        is_renamed = is_vector and len({getattr(s, "name", None) for s in samples}) > 1
        reader = _Reader(
            list(chain(*named.values())),
            [role for role in named for _ in named[role]],
            keeps_order or chunks.keeps_order,
            is_renamed,
            chunks.changed,
            Schema(0),
            np.empty(0, bool),
        )
        outlines = chunks.fold(partial(reader.outline, seed), None, add)
        check_headers([outline.drawn.rows.schema.names for outline in outlines], owners)
        filled = [outline for outline in outlines if sum(outline.sizes)] or outlines[:1]
        schema = align_tables([t for part in filled for t in part.sketches])[0].schema
        single = np.any([part.single[_order(part, schema)] for part in filled], axis=0)
        return cls(chunks, outlines, replace(reader, schema=schema, single=single))

    def drawn(self) -> list[Drawn]:
        """Return the random rows that the first pass kept of each sample."""
        parts = [outline.drawn for outline in self.outlines]
        return [part._replace(rows=self.reader.settled(part.rows)) for part in parts]

    @property
    def has_values(self) -> bool:
        """Whether the first pass counted the columns' values."""
        return all(outline.values for outline in self.outlines)

    def values(self, j: int) -> Values:
        """Return a column's values in all rows."""
        sample = Table(np.empty((0, self.schema.n_columns)), self.schema)
        schema = select_columns(sample, [j], None).schema
        constant = {0: self.reader.constant[j]} if j in self.reader.constant else {}
        reader = replace(
            self.reader, schema=schema, single=self.single[[j]], constant=constant
        )
        parts = [o.values[_order(o, self.schema)[j]] for o in self.outlines]
        settled = [replace(part, table=reader.settled(part.table)) for part in parts]
        total: Values = reduce(add, settled)
        # If one sample's text hid its ends, the other's must not stand alone.
        if any(part.is_cut and part.table.schema.levels for part in parts):
            at = np.isnan(total.table.values[:, 0])
            return Values(total.table.take(at), total.counts[at], True)
        return total

    @property
    def drawn_share(self) -> float:
        """The share of rows that the first pass kept of every sample."""
        pairs = ((outline.drawn.keys, sum(outline.sizes)) for outline in self.outlines)
        return min(1.0 if len(keys) == n else float(keys.max()) for keys, n in pairs)

    def times(self, clock: int | None) -> Floats | None:
        """Return what puts all rows in the order of a `clock`, or else as they came."""
        if clock is None and self.reader.keeps_order:
            return None
        starts = np.cumsum([0, *chain(*self.chunk_sizes)])[:-1].tolist()
        task = partial(self.reader.times, clock)
        parts = self.chunks.fold(task, self._checked(starts), add)
        return np.concatenate([*chain(*parts)])

    def blanked(
        self, columns: Sequence[int], keeps_empty: bool = False
    ) -> "LazySource":
        old = self.reader.constant
        constant = old | {j: keeps_empty and old.get(j, True) for j in columns}
        return replace(self, reader=replace(self.reader, constant=constant))

    def _checked(self, arguments: Sequence[Any]) -> list[tuple[int, Any]]:
        checksums = chain(*(outline.checksums for outline in self.outlines))
        return list(zip(checksums, arguments, strict=True))

    def collect(self, task: Task[T], arguments: Sequence[Any]) -> list[T]:
        return list(self.add_up(partial(_listed, task), arguments)[0])

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        run = partial(self.reader.run, task, False)
        return total_of(self.chunks.fold(run, self._checked(arguments), add_sums))

    def per_row(self, task: Task[Floats], arguments: Sequence[Any]) -> Any:
        run, sizes = partial(self.reader.run, task, True), [*chain(*self.chunk_sizes)]
        return self.chunks.per_row(run, self._checked(arguments), sizes)

    def select(self, tables: Sequence[int]) -> "LazySource":
        outlines = [self.outlines[i] for i in tables]
        return LazySource(self.chunks.select(tables), outlines, self.reader)


def _listed(task: Task[T], chunk: Table, argument: Any) -> Sums:
    return {0: [task(chunk, argument)]}


def _order(outline: Outline, schema: Schema) -> list[int]:
    """Return where the schema's columns are in a sample."""
    wanted, names = schema.names, outline.drawn.rows.schema.names
    return order_of(wanted, names) if wanted and names else [*range(schema.n_columns)]


def _in_name_order(ids: Any, role: str) -> Ints:
    """Number groups or strata in a way that the order of the rows cannot change."""
    if ids.dtype.kind != "O":
        return np.unique(ids, return_inverse=True)[1]
    codes, names = read_ids(ids, len(ids), role)
    return np.argsort(np.argsort(list(map(repr, names))))[codes]
