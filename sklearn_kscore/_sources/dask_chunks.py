"""Run tasks on the chunks of Dask collections. Only their results leave the workers.

This module is imported only when a sample is a Dask collection.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .._input.reading.columns import is_dask
from .._typing import TableLike
from .chunks import Task, track

T = TypeVar("T")
# To show progress, the tasks are computed in this many waves.
_WAVES = 10
# The partial results that one task joins.
_FAN_IN = 4


class DaskChunks:
    """The `Chunks` of Dask collections. A table in memory is one chunk."""

    # After a merge or a shuffle, a chunk's rows may come in any order.
    keeps_order = False
    changed = (
        "A Dask partition gave other rows, or another order, when it was computed "
        "again. Call .persist() on the samples, and pass groups and strata as names of "
        "their columns."
    )

    def __init__(self, samples: Sequence[TableLike], verbose: int) -> None:
        self._samples, self._verbose = samples, verbose
        self._chunks = list(map(_split, samples))

    def select(self, tables: Sequence[int]) -> "DaskChunks":
        return DaskChunks([self._samples[i] for i in tables], self._verbose)

    def _tasks(self, task: Task[Any], arguments: Sequence[Any] | None) -> list[Any]:
        chunks, shared = list(chain(*self._chunks)), delayed(task, traverse=False)
        pairs = zip(chunks, arguments or range(len(chunks)), strict=True)
        return [shared(chunk, _as_it_is(argument)) for chunk, argument in pairs]

    def fold(
        self, task: Task[T], arguments: Sequence[Any] | None, join: Callable[[T, T], T]
    ) -> list[T]:
        tasks = self._tasks(task, arguments)
        owners = np.repeat(range(len(self._chunks)), list(map(len, self._chunks)))
        size = max(-(-len(tasks) // _WAVES), _FAN_IN) if self._verbose else len(tasks)
        starts, totals = range(0, len(tasks), size), dict[int, T]()
        for at in track(starts, len(starts), "Rows", self._verbose):
            by_owner: dict[int, list[Any]] = {}
            for owner, part in zip(
                owners[at:].tolist(), tasks[at : at + size], strict=False
            ):
                by_owner.setdefault(owner, []).append(part)
            trees = (_tree(parts, join) for parts in by_owner.values())
            for owner, part in zip(by_owner, compute(*trees), strict=True):
                totals[owner] = join(totals[owner], part) if owner in totals else part
        return list(totals.values())

    def per_row(
        self, task: Task[Any], arguments: Sequence[Any], sizes: list[int]
    ) -> Any:
        pairs = zip(self._tasks(task, arguments), sizes, strict=True)
        return da.concatenate([da.from_delayed(t, (n,), np.float64) for t, n in pairs])


def _tree(level: list[Any], join: Callable[[T, T], T]) -> Any:
    joined = delayed(partial(_join_all, join), traverse=False)
    while len(level) > 1:
        level = [
            joined(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)
        ]
    return level[0]


def _join_all(join: Callable[[T, T], T], *parts: T) -> T:
    return reduce(join, parts)


def _identity(value: T) -> T:
    return value


def _as_it_is(value: Any) -> Any:
    """Delay a value without letting Dask look into it."""
    return delayed(partial(_identity, value), traverse=False)()


def _split(sample: TableLike) -> list[Any]:
    """Return a sample's delayed chunks of whole rows."""
    if not is_dask(sample):
        return [_as_it_is(sample)]
    if isinstance(sample, da.Array):
        whole_rows = sample.rechunk({1: -1}) if sample.ndim == 2 else sample
        return list(whole_rows.to_delayed().ravel())
    return list(sample.to_delayed())
