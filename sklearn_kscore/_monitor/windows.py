"""Read a table's column of times, and cut its other columns into windows."""

import datetime as dt
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from .. import _limits as limits
from .._core.columns import integer_codes
from .._core.matrices import dense
from .._format import format_count, quote
from .._input.reading.alignment import align_tables, drop_unused_levels, select_columns
from .._input.reading.cells import EMPTY, fits_python, read_text
from .._input.reading.columns import LONG, as_narwhals, as_times
from .._input.reading.headers import read_columns
from .._input.reading.tables import Schema, Table, read_table
from .._typing import Floats, Ints, TableLike
from .calendar import Clock, is_offset, zone_of

T = TypeVar("T")
_MOST_SHOWN = 7


@dataclass(frozen=True)
class Window(Table):
    """Rows in the order of their `times`. Windows of so many rows just number them."""

    times: Floats


class Windows(Protocol):
    """Windows that can be visited as often as needed. `sizes` is by key, in order.

    `names` are those of the input's columns, with that of the times.
    """

    clock: Clock
    sizes: dict[int, int]
    names: list[str]

    def map(self, function: Callable[[int, Window], T], keys: list[int]) -> list[T]:
        """Return a function of each of some windows' key and rows."""


class Edited:
    """Other `Windows`, each of which passes through a function first."""

    def __init__(self, windows: Windows, edit: Callable[[Window], Window]) -> None:
        self._windows, self._edit = windows, edit
        self.clock, self.sizes, self.names = windows.clock, windows.sizes, windows.names

    def map(self, function: Callable[[int, Window], T], keys: list[int]) -> list[T]:
        edit = self._edit
        return self._windows.map(lambda key, rows: function(key, edit(rows)), keys)


class LocalWindows:
    """Rows in memory. `placed` has their windows and times, if the rows do not tell.

    With `is_new`, a history will decide whether long whole numbers are codes, and rows
    without a time are no error. They are left out, and `untimed` says how many and why.
    """

    def __init__(
        self,
        X: TableLike,
        clock: Clock,
        n_before: int = 0,
        placed: tuple[Ints, Floats | None] | None = None,
        *,
        is_new: bool = False,
    ) -> None:
        self.clock, self.names, self.untimed = clock, list[str](), (0, "")
        self._table, self._is_new = Table(np.empty((0, 0)), Schema(0)), is_new
        moments = self._read(X)
        timed = np.flatnonzero(np.isfinite(moments))
        if len(timed) < len(moments):
            fault = self.untimed[1] or f"{clock.time} is empty, or is no time"
            self.untimed = len(moments) - len(timed), fault
        self.times = self.clock.shown(moments[timed])
        keys, given = placed or (self.clock.keys(self.times, n_before), None)
        self._moments = moments if clock.is_dated else given
        order = np.lexsort(((moments if given is None else given)[timed], keys))
        distinct, starts = np.unique(keys[order], return_index=True)
        rows = np.split(timed[order], starts)[1:]
        self._rows = dict(zip(distinct.tolist(), rows, strict=True))
        self.sizes = {key: len(rows) for key, rows in self._rows.items()}

    def map(self, function: Callable[[int, Window], T], keys: list[int]) -> list[T]:
        return [function(key, self.window(key)) for key in keys]

    def window(self, key: int) -> Window:
        """Return one window's rows."""
        table, rows = drop_unused_levels(self._take(key)), self._rows[key]
        moments = self._moments
        times = np.arange(len(rows)) * 1.0 if moments is None else moments[rows]
        return Window(dense(table.values).astype(np.float64), table.schema, times)

    def _read(self, X: TableLike) -> Floats:
        """Keep the watched columns, and return the rows' times."""
        shape = (
            X.shape if hasattr(X, "shape") else [len(X)] if isinstance(X, Sized) else []
        )
        if 0 in shape[:1]:
            return np.empty(0)
        X, is_strict = with_time_as_column(X, self.clock.time), not self._is_new
        table = read_table(X, finite=is_strict)
        self._name_columns(table.schema.all_names)
        read = partial(read_times, X, table, clock=self.clock, is_strict=is_strict)
        moments = self._moments_of(read, lambda: len(table))
        if not self.untimed[1]:
            self._table = self._watched(table, self._is_new)
        return moments

    def _take(self, key: int) -> Table:
        return self._table.take(self._rows[key])

    def _name_columns(self, names: list[str]) -> None:
        if len(names) > limits.MONITOR_COLUMNS:
            raise ValueError(
                f"DriftMonitor takes at most {limits.MONITOR_COLUMNS:,} columns; got "
                f"{len(names):,}. Reduce them in a Pipeline."
            )
        self.names = names

    def _moments_of(
        self, read: Callable[[int], "Times"], count_rows: Callable[[], int]
    ) -> Floats:
        """Read the column of times, and set the clock's zone, or number the rows."""
        if self.clock.time is None:
            return np.arange(count_rows()) * 1.0
        try:
            found = read(find_time(self.clock.time, self.names))
            self.clock = self.clock.set_to(found.zones)
        except ValueError as error:
            if not self._is_new:
                raise
            self.untimed = 0, str(error).removesuffix(".")
            return np.full(count_rows(), np.nan)
        return found.values

    def _watched(self, table: Table, is_partial: bool) -> Table:
        """Return a table without its times, and with its columns' kinds decided."""
        if self.clock.time is not None:
            j = find_time(self.clock.time, self.names)
            rest = [i for i in range(len(self.names)) if i != j]
            kept = table.schema.names and tuple(self.names[i] for i in rest)
            table = select_columns(table, rest, kept)
        return align_tables([table], is_partial=is_partial)[0]


def watched_columns(windows: Windows, parameter: str, given: Any) -> list[int]:
    """Return the positions that some of the input's columns have in a window."""
    names, time = windows.names, windows.clock.time
    found = read_columns(parameter, given, names, len(names))
    j = len(names) if time is None else find_time(time, names)
    if j in found:
        raise ValueError(
            f"{parameter} names {names[j]!r}, which is the monitor's time."
        )
    return [i - (i > j) for i in found]


class Times(NamedTuple):
    """Moments in UTC, times without a zone, or numbers.

    `zones` has the latest value in each zone, with "" for none. `is_ranked` says that
    the values are the ranks of whole numbers that are too long for doubles.
    """

    values: Floats
    zones: dict[str, float]
    is_ranked: bool = False


def with_time_as_column(X: TableLike, time: Any) -> TableLike:
    """Move `time` out of a pandas index, if it is there."""
    if time is not None and time in getattr(getattr(X, "index", None), "names", ()):
        return X.reset_index(time, drop=time in X)
    return X


def find_time(time: Any, names: Sequence[str]) -> int:
    """Return the position of the column that `time` names or numbers."""
    found = read_columns("time", [time], names, len(names))
    if len(names) < 2:
        raise ValueError(f"time={time!r} is the only column, so none is left to watch.")
    return found[0]


def read_times(
    X: TableLike, table: Table, j: int, clock: Clock, *, is_strict: bool = True
) -> Times:
    """Read column `j` of `table`, which is what `read_table` made of `X`.

    Unless it `is_strict`, some of the cells may be no times, and give NaN.
    """
    schema, style = table.schema, table.schema.styles.get(j)
    values: Floats = dense(table.values[:, [j]])[:, 0].astype(np.float64)
    n_empty = int(np.isnan(values).sum())
    if n_empty and (is_strict or n_empty == len(values)):
        raise ValueError(
            f"time={clock.time!r} is empty in {format_count(n_empty, 'row')}. "
            "Fill or drop them."
        )
    if clock.is_dated and (style == LONG or schema.kind(j) == "number"):
        raise _not_dates(clock, "got numbers. Convert it")
    if j in schema.levels:
        levels, codes = schema.levels[j], integer_codes(values)
        if style == LONG:
            ranks = np.argsort(np.argsort(np.array([*map(int, levels)], dtype=object)))
            return Times(np.r_[ranks, np.nan][codes], {"": 0.0}, is_ranked=True)
        values = _values_of_text(levels, codes, clock, is_strict)
    zones = _zones(X, j, values) if style == "zoned" else {"": float(np.nanmax(values))}
    return Times(values, zones)


def _not_dates(clock: Clock, fault: str) -> ValueError:
    return ValueError(
        f"time={clock.time!r} must hold dates, or ISO text such as 2024-01-31; "
        f"{fault}, for example with pandas.to_datetime."
    )


def _values_of_text(
    levels: Sequence[str], codes: Ints, clock: Clock, is_strict: bool
) -> Floats:
    """Read categories as times, or show the cells that are none."""
    cells = [read_text(level) for level in levels] + [EMPTY]
    kinds = np.array([cell.kind for cell in cells])[codes]
    is_counted = not clock.is_dated and np.mean(kinds == "number") > 0.5
    is_time = kinds == ("number" if is_counted else "date")
    if is_time.all() or (is_time.any() and not is_strict):
        values = np.array([cell.value for cell in cells], np.float64)
        return np.where(is_time, values[codes], np.nan)
    bad = codes[~is_time & (codes >= 0)]
    shown = [quote(levels[i][:40]) for i in list(dict.fromkeys(bad))[:_MOST_SHOWN]]
    raise _not_dates(
        clock,
        f"got something else in {len(bad):,} of {len(codes):,} rows, such as "
        f"{', '.join(shown)}. Drop those rows or convert them",
    )


def _zones(X: TableLike, j: int, moments: Floats) -> dict[str, float]:
    """Return the latest moment in each time zone of a column."""
    if (frame := as_narwhals(X)) is None:
        array = np.asarray(X, None if hasattr(X, "dtype") else object)
        cells = array[array.dtype.names[j]] if array.dtype.names else array[:, j]
    else:
        if (series := frame[:, j]).dtype == nw.Datetime:
            times = as_times(filled := series.drop_nulls())
            if times is not None and not fits_python(times):
                raise ValueError(
                    f"time={series.name!r} holds dates at or beyond the years 1 and "
                    "9999, for which a time zone has no local time. Drop those rows."
                )
            # The type has one zone, but only a cell tells it alike in every library.
            first = filled.head(1).to_list()[0]
            zone, is_fixed = zone_of(first), first.tzinfo.utcoffset(None) is not None
            if is_fixed or not is_offset(zone):
                return {zone.removesuffix("+00:00"): float(np.nanmax(moments))}
        cells = series.to_list()
    order = np.argsort(moments)[: np.count_nonzero(~np.isnan(moments))].tolist()
    return {_zone_of_cell(cells[i]): moments[i] for i in order}


def _zone_of_cell(cell: Any) -> str:
    if isinstance(cell, str):
        cell = dt.datetime.fromisoformat(cell.strip())
    return zone_of(cell) if isinstance(cell, dt.datetime) else ""
