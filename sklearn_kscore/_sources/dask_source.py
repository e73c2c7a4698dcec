"""Rows in Dask collections. Tasks go to the chunks, and only their results return.

A chunk is computed anew at each pass, and after a merge or a shuffle its rows may come
in any order. So each pass sorts them by their hashes, and checks that they are the same
rows.

This module is imported only when a sample is a Dask collection.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .._core.columns import evenly_spaced
from .._core.equality import hash_rows, scramble, single_precision_columns
from .._input.arguments.ids import read_ids, split_off
from .._input.audit.rows import count_empty_rows
from .._input.reading.alignment import (
    MOST_CODES,
    align_tables,
    drop_unused_levels,
    match_columns,
    stack_tables,
    words_among,
)
from .._input.reading.columns import is_dask
from .._input.reading.headers import check_headers, order_of
from .._input.reading.tables import Schema, Table, read_table
from .._typing import Bools, Floats, Ints, TableLike
from .chunks import Sums, Task, add_sums, equalised, track

T = TypeVar("T")
# To show progress, the tasks are computed in this many waves.
_WAVES = 10
# The partial sums that one task adds up.
_FAN_IN = 4
# A guess at the indicators of a text column, whose categories are not known yet.
_CELLS_PER_TEXT_COLUMN = 16
# Enough rows of a chunk to tell measurements from codes.
_SKETCH_ROWS = 4 * MOST_CODES
# To find keys and subjects, a chunk sends so many cells, in at most so many rows.
_SKETCH_CELLS, _MOST_SKETCHED = 2**14, 1000


class _ChunkOutline(NamedTuple):
    """What the first pass learns of a chunk.

    `sketch` has enough of its rows to tell each column's kind. `ids` has one entry for
    each run of rows with the same group and stratum, and `runs` has their lengths.
    """

    n_rows: int
    checksum: int
    sketch: Table
    ids: list[Any]
    runs: Ints
    single: Bools
    n_empty_rows: int


@dataclass(frozen=True)
class _Reader:
    """Reads a chunk in the same way at every pass.

    `id_names` are the columns of groups and strata. With `keeps_order` the rows are
    not sorted, because something beside them is matched by position. The `constant`
    columns keep only their empty cells.
    """

    id_names: Sequence[Any]
    roles: Sequence[str]
    keeps_order: bool
    is_vector: bool
    schema: Schema | None = None
    single: Bools | None = None
    constant: Sequence[int] = ()

    def _read(
        self, chunk: TableLike
    ) -> tuple[Table, Table, tuple[list[Any], Ints], Ints, int]:
        features, ids = split_off(chunk, self.id_names)
        table = read_table(features)
        if self.is_vector:
            table = Table(table.values, replace(table.schema, names=None))
        # Values are rounded first, so that a column that Dask summed in another order
        # does not change how the rows are sorted.
        double = np.zeros(table.schema.n_columns, bool)
        settled = rounded = equalised(table, double)
        if table.schema.levels:
            settled = equalised(align_tables([table])[0], double)
        hashes, places = hash_rows(settled.values), np.arange(len(table))
        codes = list(map(_in_name_order, ids, self.roles))
        order = places if self.keeps_order else np.lexsort((hashes, *codes))
        is_first = places == 0
        for column in codes:
            is_first[1:] |= np.diff(column[order]) != 0
        flags = is_first.astype(np.uint64) << np.uint64(63)
        checksum = int(scramble(hashes[order] ^ places.astype(np.uint64) ^ flags).sum())
        return table, rounded, (ids, np.flatnonzero(is_first)), order, checksum

    def outline(self, chunk: TableLike) -> _ChunkOutline:
        table, _, (ids, starts), order, checksum = self._read(chunk)
        n_rows = max(_SKETCH_ROWS, _SKETCH_CELLS // table.schema.n_columns)
        rows = [order[evenly_spaced(len(order), min(n_rows, _MOST_SKETCHED))]]
        for j, levels in table.schema.levels.items():
            cells = table.values[:, j]
            rows += [np.flatnonzero(cells == i)[:1] for i in words_among(levels)]
        return _ChunkOutline(
            len(table),
            checksum,
            drop_unused_levels(table.take(np.unique(np.concatenate(rows)))),
            [column[order[starts]] for column in ids],
            np.diff(np.r_[starts, len(table)]),
            single_precision_columns(table.values),
            count_empty_rows(table),
        )

    def run(
        self,
        task: Task[Any],
        is_per_row: bool,
        chunk: TableLike,
        argument: tuple[int, Any],
    ) -> Any:
        assert self.schema is not None and self.single is not None
        table, rounded, _, order, checksum = self._read(chunk)
        if checksum != argument[0]:
            raise ValueError(
                "A Dask partition gave other rows, or another order, when it was "
                "computed again. Call .persist() on the samples, and pass groups and "
                "strata as names of their columns."
            )
        is_plain = not (self.schema.levels or table.schema.levels or self.single.any())
        table = match_columns((rounded if is_plain else table).take(order), self.schema)
        del rounded
        # A text column is still one where this partition leaves it empty.
        levels = dict.fromkeys(self.schema.levels, ()) | table.schema.levels
        settled = replace(self.schema, levels=levels, empty=table.schema.empty)
        table = Table(table.values, settled)
        if self.constant:
            values = table.values.astype(np.float64)
            values[:, self.constant] *= 0
            levels |= {j: ("",) for j in self.constant if j in levels}
            table = Table(values, replace(settled, levels=levels))
        result = task(table if is_plain else equalised(table, self.single), argument[1])
        return result[np.argsort(order)] if is_per_row else result


@dataclass
class DaskSource:
    """Each sample as a list of delayed chunks, with what the first pass found."""

    chunks: list[list[Any]]
    checksums: list[list[int]]
    chunk_sizes: list[list[int]]
    n_empty_rows: list[int]
    width: int
    reader: _Reader
    sketches: list[list[Table]]
    verbose: int = 0
    is_local: bool = False

    @classmethod
    def of(
        cls,
        samples: Sequence[TableLike],
        owners: Sequence[str],
        named: Mapping[str, Sequence[Any]],
        keeps_order: bool,
        verbose: int,
    ) -> tuple["DaskSource", list[list[Any]], list[Ints]]:
        """Take Dask arrays, frames and Series; a sample in memory is one chunk.

        Also return each chunk's `named` columns by run, and its runs' lengths.
        """
        is_vector = all(getattr(sample, "ndim", 2) == 1 for sample in samples)
        is_renamed = is_vector and len({getattr(s, "name", None) for s in samples}) > 1
        roles = [role for role in named for _ in named[role]]
        reader = _Reader(list(chain(*named.values())), roles, keeps_order, is_renamed)
        chunks = list(map(_split, samples))
        outline = delayed(reader.outline, traverse=False)
        (outlines,) = compute([list(map(outline, c)) for c in chunks])
        check_headers([part[0].sketch.schema.names for part in outlines], owners)
        every = list(chain(*outlines))
        filled = [part for part in every if part.n_rows] or every[:1]
        schema = align_tables([part.sketch for part in filled])[0].schema
        single = np.zeros(schema.n_columns, dtype=bool)
        for part in filled:
            wanted, names = schema.names, part.sketch.schema.names
            order = order_of(wanted, names) if wanted and names else slice(None)
            single |= part.single[order]
        source = cls(
            chunks,
            [[s.checksum for s in part] for part in outlines],
            [[s.n_rows for s in part] for part in outlines],
            [sum(s.n_empty_rows for s in part) for part in outlines],
            schema.n_columns + _CELLS_PER_TEXT_COLUMN * len(schema.levels),
            replace(reader, schema=schema, single=single),
            [[s.sketch for s in part if s.n_rows] for part in outlines],
            verbose,
        )
        return source, [s.ids for s in filled], [s.runs for s in every]

    @property
    def single(self) -> Bools:
        assert self.reader.single is not None
        return self.reader.single

    @property
    def schema(self) -> Schema:
        assert self.reader.schema is not None
        return self.reader.schema

    def sketch(self) -> list[Table]:
        """Return a few rows from each chunk, by sample."""
        parts = align_tables(list(chain(*self.sketches)))
        ends = np.cumsum([0, *map(len, self.sketches)])
        return [stack_tables(parts[start:stop]) for start, stop in pairwise(ends)]

    def with_constant(self, columns: Sequence[int]) -> "DaskSource":
        """Return the source in which some columns keep only their empty cells."""
        return replace(self, reader=replace(self.reader, constant=columns))

    def _tasks(
        self, task: Task[Any], arguments: Sequence[Any], is_per_row: bool = False
    ) -> list[Any]:
        shared = delayed(partial(self.reader.run, task, is_per_row), traverse=False)
        pairs = zip(chain(*self.checksums), arguments, strict=True)
        return [
            shared(chunk, _as_it_is(pair))
            for chunk, pair in zip(chain(*self.chunks), pairs, strict=True)
        ]

    def collect(self, task: Task[T], arguments: Sequence[Any]) -> list[T]:
        waves = self._waves(task, arguments)
        return [part for tasks in waves for part in compute(*tasks)]

    def _waves(self, task: Task[Any], arguments: Sequence[Any]) -> Iterable[list[Any]]:
        """Return the tasks all at once or, to show progress, in a few waves."""
        tasks = self._tasks(task, arguments)
        size = max(-(-len(tasks) // _WAVES), _FAN_IN) if self.verbose else len(tasks)
        waves = [tasks[at : at + size] for at in range(0, len(tasks), size)]
        return track(waves, len(waves), "Rows", self.verbose)

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        total: Sums = {}
        for level in self._waves(task, arguments):
            while len(level) > 1:
                starts = range(0, len(level), _FAN_IN)
                level = [delayed(_add_all)(*level[at : at + _FAN_IN]) for at in starts]
            total = add_sums(total, level[0].compute())
        return total

    def per_row(self, task: Task[Floats], arguments: Sequence[Any]) -> Any:
        tasks = self._tasks(task, arguments, is_per_row=True)
        pairs = zip(tasks, chain(*self.chunk_sizes), strict=True)
        return da.concatenate([da.from_delayed(t, (n,), np.float64) for t, n in pairs])

    def select(self, tables: Sequence[int]) -> "DaskSource":
        fields = "chunks", "checksums", "chunk_sizes", "n_empty_rows", "sketches"
        parts: dict[str, Any] = {
            f: [getattr(self, f)[i] for i in tables] for f in fields
        }
        return replace(self, **parts)


def _in_name_order(ids: Any, role: str) -> Ints:
    """Number groups or strata in a way that the order of the rows cannot change."""
    if ids.dtype.kind != "O":
        return np.unique(ids, return_inverse=True)[1]
    codes, names = read_ids(ids, len(ids), role)
    return np.argsort(np.argsort(list(map(repr, names))))[codes]


def _identity(value: T) -> T:
    return value


def _as_it_is(value: Any) -> Any:
    """Delay a value without letting Dask look into it."""
    return delayed(partial(_identity, value), traverse=False)()


def _add_all(*parts: Sums) -> Sums:
    return reduce(add_sums, parts)


def _split(sample: TableLike) -> list[Any]:
    """Return a sample's delayed chunks of whole rows."""
    if not is_dask(sample):
        return [_as_it_is(sample)]
    if isinstance(sample, da.Array):
        whole_rows = sample.rechunk({1: -1}) if sample.ndim == 2 else sample
        return list(whole_rows.to_delayed().ravel())
    return list(sample.to_delayed())
