"""A history on Dask. It is shuffled so that each window lies within one partition."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import dask.dataframe as dd
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .._input.reading.tables import Table
from .windows import Clock, LocalWindows

T = TypeVar("T")
_KEY = "__window__"


class DaskWindows:
    """The `Windows` of a Dask frame or array."""

    def __init__(self, X: Any, clock: Clock) -> None:
        self._is_array = not isinstance(X, dd.DataFrame)
        frame = dd.from_dask_array(X) if self._is_array else X
        if clock.time is not None and clock.time == frame.index.name:
            frame = frame.reset_index()
        if clock.unit == "rows" and clock.time is not None:
            frame = frame.sort_values(clock.time)
        parts = frame.to_delayed()
        surveys = compute(*(delayed(partial(_survey, clock))(part) for part in parts))
        self.clock = next((c for n, c in surveys if n), clock)
        starts = np.cumsum([0, *(n for n, _ in surveys)]).tolist()
        keyed = dd.from_delayed(
            [
                delayed(partial(_with_keys, self.clock))(*pair)
                for pair in zip(parts, starts, strict=False)
            ],
            meta=frame._meta.assign(**{_KEY: 0}),
            verify_meta=False,
        )
        self.sizes = dict(
            sorted(keyed[_KEY].value_counts().compute().to_dict().items())
        )
        self._parts = keyed.shuffle(_KEY).to_delayed()

    def map(self, function: Callable[[int, Table], T], keys: list[int]) -> list[T]:
        visit = partial(_visit, self.clock, function, set(keys), self._is_array)
        task = delayed(visit, traverse=False)
        found = dict(chain(*compute(*map(task, self._parts))))
        return [found[key] for key in keys]


def _survey(clock: Clock, part: Any) -> tuple[int, Clock]:
    return len(part), clock.read(part)[2]


def _with_keys(clock: Clock, part: Any, start: int) -> Any:
    if clock.unit == "rows":
        return part.assign(**{_KEY: (start + np.arange(len(part))) // clock.length})
    return part.assign(**{_KEY: clock.keys(clock.read(part)[1])})


def _visit(
    clock: Clock,
    function: Callable[[int, Table], T],
    wanted: set[int],
    is_array: bool,
    part: Any,
) -> list[tuple[int, T]]:
    rows = part.drop(columns=_KEY)
    windows = LocalWindows(
        rows.to_numpy() if is_array else rows, clock, keys=part[_KEY].to_numpy()
    )
    keys = [key for key in windows.sizes if key in wanted]
    return list(zip(keys, windows.map(function, keys), strict=True))
