"""A history on Dask. It is shuffled so that each window lies within one partition."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .._input.reading.tables import read_table
from .calendar import Clock
from .windows import (
    LocalWindows,
    T,
    Times,
    Window,
    find_time,
    read_times,
    with_time_as_column,
)

# A cluster shuffles only columns whose names are text, so the user's travel under their
# positions. These go with them: a row's window, its place in the input, its time if
# that only orders the rows, and its time if the windows have a duration.
_KEY, _PLACE, _TIME, _MOMENT = "key", "place", "time", "moment"


class DaskWindows:
    """The `Windows` of a Dask frame or array, with the rows that pandas would give."""

    def __init__(self, X: Any, clock: Clock) -> None:
        is_frame = isinstance(X, dd.DataFrame)
        frame = X if is_frame else dd.from_dask_array(X)
        parts, meta = frame.to_delayed(), with_time_as_column(frame._meta, clock.time)
        names = [str(name) if is_frame else f"x{name}" for name in meta.columns]
        j = None if clock.time is None else find_time(clock.time, names)
        self.names = names
        self._names = [n for i, n in enumerate(names) if i != j] if is_frame else None

        surveys = compute(*map(delayed(partial(_survey, clock, j)), parts))
        sizes, all_zones, are_ranked = zip(*surveys, strict=True)
        zones = dict(sorted(chain(*map(dict.items, all_zones))))
        self.clock = clock = clock.set_to(zones) if zones else clock

        mark = partial(_marked, clock, j, any(are_ranked))
        rows = _joined(mark, parts, sizes, meta)
        if _TIME in rows.columns:
            rows = rows.sort_values([_TIME, _PLACE]) if sum(sizes) else rows
            parts = rows.to_delayed()
            sizes = compute(*map(delayed(len), parts))
            rows = _joined(partial(_counted_off, clock), parts, sizes, rows._meta)
        self.sizes = dict(sorted(rows[_KEY].value_counts().compute().to_dict().items()))
        self._parts = rows.shuffle(_KEY).to_delayed()

    def map(self, function: Callable[[int, Window], T], keys: list[int]) -> list[T]:
        visit = partial(_visit, function, set(keys), self._names)
        found = dict(chain(*compute(*map(delayed(visit, traverse=False), self._parts))))
        return [found[key] for key in keys]


def _joined(function: Any, parts: Any, sizes: Any, meta: Any) -> Any:
    """Return the frame of a function of each part and the number of rows before it."""
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    tasks = list(map(delayed(function), parts, starts))
    return dd.from_delayed(tasks, meta=function(meta, 0), verify_meta=False)


def _times(clock: Clock, j: int | None, part: Any) -> Times:
    if j is None or not len(part):
        return Times(np.zeros(len(part)), {})
    column = part.iloc[:, [j]]
    try:
        return read_times(column, read_table(column), 0, clock)
    except ValueError as error:
        raise ValueError(f"In one partition: {error}") from None


def _survey(clock: Clock, j: int | None, part: Any) -> tuple[int, Any, bool]:
    times = _times(clock, j, with_time_as_column(part, clock.time))
    return len(part), times.zones, times.is_ranked


def _marked(clock: Clock, j: int | None, is_long: bool, part: Any, start: int) -> Any:
    """Replace the column of times by what decides each row's window and order."""
    part = with_time_as_column(part, clock.time).reset_index(drop=True)
    times = _times(clock, j, part).values
    rows = part.set_axis(list(map(str, range(part.shape[1]))), axis=1)
    rows = rows.assign(**{_PLACE: start + np.arange(len(rows))})
    if j is None:
        return _counted_off(clock, rows, start)
    column = rows.pop(str(j))
    if clock.is_dated:
        return rows.assign(**{_KEY: clock.keys(clock.shown(times)), _MOMENT: times})
    # Ranks hold only within a partition, so long whole numbers are sorted as they are.
    return rows.assign(**{_TIME: column if is_long else times})


def _counted_off(clock: Clock, part: Any, start: int) -> Any:
    rows = start + np.arange(len(part))
    places = {_KEY: rows // clock.length, _PLACE: rows}
    return part.drop(columns=_TIME, errors="ignore").assign(**places)


def _visit(
    function: Callable[[int, Window], T],
    wanted: set[int],
    names: list[str] | None,
    part: Any,
) -> list[tuple[int, T]]:
    part = part.sort_values(_PLACE)
    rows = part.drop(columns=[_KEY, _PLACE, _MOMENT], errors="ignore")
    times = part[_MOMENT].to_numpy() if _MOMENT in part else None
    rows = rows.to_numpy() if names is None else rows.set_axis(names, axis=1)
    placed = part[_KEY].to_numpy(), times
    windows = LocalWindows(rows, Clock(1, "rows", None), placed=placed)
    keys = [key for key in windows.sizes if key in wanted]
    return list(zip(keys, windows.map(function, keys), strict=True))
