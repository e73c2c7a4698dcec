"""Rows in Dask collections. Tasks go to the chunks, and only their results return.

This module is imported only when a sample is a Dask collection.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from ..._input.alignment import match_columns
from ..._input.columns import library_of
from ..._input.tables import Schema, read_table
from ..._typing import Floats, TableLike
from .sources import Sums, Task, add_sums

T = TypeVar("T")
_FAN_IN = 4
_CELLS_PER_TEXT_COLUMN = 16


@dataclass
class DaskSource:
    """Each sample as a list of delayed chunks. A chunk is recomputed at each pass."""

    chunks: list[list[Any]]
    chunk_sizes: list[list[int]]
    width: int
    is_local: bool = False

    @classmethod
    def of(cls, samples: Sequence[TableLike]) -> "DaskSource":
        """Take Dask arrays, frames and Series; a sample in memory is one chunk."""
        headers = [read_table(_no_rows(sample)) for sample in samples]
        first = headers[0].schema
        # An empty table cannot show what a column holds, so only names are matched.
        blank = Schema(
            first.n_columns, first.names, empty=frozenset(range(first.n_columns))
        )
        for header in headers[1:]:
            match_columns(header, blank)
        dtypes = getattr(samples[0], "dtypes", ())
        n_text = (
            sum(getattr(t, "kind", "") == "O" for t in dtypes)
            if np.iterable(dtypes)
            else 0
        )
        chunks, sizes = zip(*map(_split, samples), strict=True)
        known = compute(*sizes)
        width = first.n_columns + _CELLS_PER_TEXT_COLUMN * n_text
        return cls(list(chunks), [list(map(int, part)) for part in known], width)

    def _tasks(self, task: Task[Any], arguments: Sequence[Any]) -> list[Any]:
        shared = delayed(partial(_run, task), traverse=False)
        chunks = [chunk for part in self.chunks for chunk in part]
        return [
            shared(chunk, delayed(partial(_identity, argument), traverse=False)())
            for chunk, argument in zip(chunks, arguments, strict=True)
        ]

    def collect(self, task: Task[T], arguments: Sequence[Any]) -> list[T]:
        return list(compute(*self._tasks(task, arguments)))

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        level = self._tasks(task, arguments)
        while len(level) > 1:
            starts = range(0, len(level), _FAN_IN)
            level = [delayed(_add_all)(*level[at : at + _FAN_IN]) for at in starts]
        total: Sums = level[0].compute()
        return total

    def per_row(self, task: Task[Floats], arguments: Sequence[Any]) -> Any:
        sizes = [size for part in self.chunk_sizes for size in part]
        pairs = zip(self._tasks(task, arguments), sizes, strict=True)
        return da.concatenate([da.from_delayed(t, (n,), np.float64) for t, n in pairs])

    def select(self, tables: Sequence[int]) -> "DaskSource":
        chunks = [self.chunks[i] for i in tables]
        return DaskSource(chunks, [self.chunk_sizes[i] for i in tables], self.width)


def _run(task: Task[T], chunk: TableLike, argument: Any) -> T:
    return task(read_table(chunk), argument)


def _identity(value: T) -> T:
    return value


def _add_all(*parts: Sums) -> Sums:
    return reduce(add_sums, parts)


def _no_rows(sample: TableLike) -> TableLike:
    if library_of(sample) != "dask":
        return read_table(sample)
    if isinstance(sample, da.Array):
        return np.empty((0, *sample.shape[1:]), sample.dtype)
    return sample.head(0, npartitions=1)


def _split(sample: TableLike) -> tuple[list[Any], list[Any]]:
    """Return a sample's delayed chunks of whole rows, and their (delayed) sizes."""
    if library_of(sample) != "dask":
        table = read_table(sample)
        return [delayed(partial(_identity, table), traverse=False)()], [len(table)]
    if isinstance(sample, da.Array):
        whole_rows = sample.rechunk({1: -1}) if sample.ndim == 2 else sample
        chunks = list(whole_rows.to_delayed().ravel())
        if not np.isnan(whole_rows.chunks[0]).any():
            return chunks, list(whole_rows.chunks[0])
    else:
        chunks = list(sample.to_delayed())
    return chunks, [chunk.shape[0] for chunk in chunks]
