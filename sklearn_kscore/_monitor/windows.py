"""Cut rows into windows: of so many rows, or of a duration along a column of times."""

import datetime as dt
import re
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from .._core.matrices import dense
from .._format import format_value
from .._input.arguments.parameters import check_integer
from .._input.reading.alignment import align_tables, drop_unused_levels, select_columns
from .._input.reading.cells import EMPTY, read_cell
from .._input.reading.columns import LONG
from .._input.reading.frames import as_narwhals
from .._input.reading.headers import find_column
from .._input.reading.tables import Schema, Table, read_table
from .._storage import stored
from .._typing import Floats, Ints, TableLike

T = TypeVar("T")

MOST_COLUMNS = 2000
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_MONTHS = ("mo", "M", "MS", "ME")
_FIRST_MONDAY = 4 * 86400


@stored("Clock")
@dataclass(frozen=True)
class Clock:
    """Numbers the windows. Their `unit` is rows, seconds or months.

    `zone` is where the history's days begin; "" if its times had no zone.
    """

    length: int
    unit: str
    time: Any
    zone: str | None = None

    @classmethod
    def of(cls, window: Any, time: Any) -> "Clock":
        """Check the monitor's parameters."""
        if isinstance(window, dt.timedelta | np.timedelta64):
            window = f"{np.timedelta64(window) / np.timedelta64(1, 's'):.0f}s"
        if not isinstance(window, str):
            return cls(check_integer("window", window, 1, "a duration"), "rows", time)
        match = re.fullmatch(r"([1-9]\d*)? ?([A-Za-z]+)", window)
        count, unit = (int(match[1] or 1), match[2]) if match else (0, "")
        if unit not in _MONTHS and (unit.lower() not in _SECONDS):
            raise ValueError(
                "window must be a number of rows, or a duration such as '30s', "
                f"'15min', '6h', '1D', '1W' or '1mo'; got {window!r}."
            )
        if time is None:
            raise ValueError(f"window={window!r} needs time, the column of the dates.")
        if unit in _MONTHS:
            return cls(count, "months", time)
        return cls(count * _SECONDS[unit.lower()], "seconds", time)

    def read(self, X: TableLike, is_new: bool = False) -> tuple[Table, Floats, "Clock"]:
        """Return the other columns, the rows' times, and the clock with their zone.

        With `is_new`, a history will decide whether long whole numbers are codes.
        """
        if _has_no_rows(X):
            return Table(np.empty((0, 0)), Schema(0)), np.empty(0), self
        zone = ""
        if self.time is not None and (frame := as_narwhals(X)) is not None:
            if self.time in getattr(getattr(X, "index", None), "names", ()):
                frame = as_narwhals(X.reset_index(self.time, drop=self.time in X))
            for name, dtype in frame.schema.items():
                if name == self.time and getattr(dtype, "time_zone", None):
                    zone = self.zone or str(dtype.time_zone)
                    local = nw.col(name).dt.convert_time_zone(zone)
                    frame = frame.with_columns(local.dt.replace_time_zone(None))
            X = frame.to_native()
        (table,) = align_tables([read_table(X)], keeps_long=is_new)
        if table.schema.n_columns > MOST_COLUMNS:
            raise ValueError(
                f"DriftMonitor takes at most {MOST_COLUMNS:,} columns; got "
                f"{table.schema.n_columns:,}. Reduce them in a Pipeline."
            )
        if self.time is None:
            return table, np.arange(len(table)) * 1.0, self
        return self._split_off_time(table, zone)

    def _split_off_time(self, table: Table, zone: str) -> tuple[Table, Floats, "Clock"]:
        schema, time = table.schema, self.time
        names = list(map(schema.name, range(schema.n_columns)))
        j = find_column(str(time), names)
        if j is None and isinstance(time, int) and 0 <= time < len(names):
            j = time
        if j is None or len(names) < 2:
            raise ValueError(
                f"time={time!r} must name one of several columns; got {names[:8]}."
            )
        times = dense(table.values[:, [j]])[:, 0].astype(np.float64)
        if n_empty := int(np.isnan(times).sum()):
            raise ValueError(
                f"time={time!r} is empty in {n_empty:,} rows. Fill or drop them."
            )
        # The codes of long whole numbers, such as nanoseconds, become their ranks.
        if is_long := schema.styles.get(j) == LONG and j in schema.levels:
            numbers = np.array([*map(int, schema.levels[j])], dtype=object)
            times = np.argsort(np.argsort(numbers))[times.astype(np.intp)].astype(
                np.float64
            )
        if len(times) and (
            (j in schema.levels and not is_long)
            or (self.unit != "rows" and j not in schema.dates)
        ):
            raise ValueError(
                f"time={time!r} must hold dates, or ISO text such as 2024-01-31; got "
                f"{schema.kind(j)}s. Convert it, for example with pandas.to_datetime."
            )
        if schema.styles.get(j) == "zoned":  # text with offsets, which was read as UTC
            zone = "UTC"
        if self.zone not in (None, zone) and len(times):
            raise ValueError(
                f"time={time!r} had {self.zone or 'no time zone'} in the history, and "
                f"has {zone or 'none'} here. Give it one type in both."
            )
        rest = [i for i in range(len(names)) if i != j]
        kept = schema.names and tuple(names[i] for i in rest)
        return select_columns(table, rest, kept), times, replace(self, zone=zone)

    def keys(self, times: Floats, n_before: int = 0) -> Ints:
        """Return each row's window. Windows of rows are counted on from `n_before`."""
        if self.unit == "rows":
            places = np.empty(len(times), np.int64)
            places[np.argsort(times, kind="stable")] = np.arange(len(times))
            return n_before + places // self.length
        seconds = np.floor(times).astype(np.int64)
        if self.unit == "months":
            return (
                seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) // self.length
            )
        return (seconds - self._origin) // self.length

    def complete_before(self, until: Any) -> int:
        """Return the key of the first window that has not ended by the time `until`."""
        if self.unit == "rows":
            raise ValueError(
                "until needs windows of a duration, such as window='1D'; these are "
                f"windows of {self.length:,} rows."
            )
        is_time = isinstance(until, str | dt.date | np.datetime64)
        kind, time, style = read_cell(until) if is_time else EMPTY
        if kind != "date":
            raise (ValueError if is_time else TypeError)(
                "until must be a date, a datetime or ISO text such as "
                f"'2024-01-31 06:00'; got {until!r:.60}."
            )
        if style == "zoned":
            if not self.zone:
                raise ValueError(
                    f"until={until!r} has a time zone, and the history had none. Give "
                    "it without one, on the same clock as the history's times."
                )
            local = dt.datetime.fromtimestamp(time, ZoneInfo(self.zone))
            time = local.replace(tzinfo=dt.UTC).timestamp()
        return int(self.keys(np.array([time]))[0])

    @property
    def _origin(self) -> int:
        return _FIRST_MONDAY * (self.length % _SECONDS["w"] == 0)

    def starts(self, keys: Ints) -> Any:
        """Return each window's first moment or, for windows of rows, its number."""
        if self.unit == "rows":
            return keys
        if self.unit == "months":
            return (keys * self.length).astype("M8[M]").astype("M8[s]")
        return (keys * self.length + self._origin).astype("M8[s]")

    def name(self, key: int) -> str:
        """Say which window it is."""
        return name_window(self.starts(np.array([key]))[0])


def _has_no_rows(X: TableLike) -> bool:
    if hasattr(X, "shape"):
        return tuple(X.shape[:1]) == (0,)
    return isinstance(X, Sized) and not len(X)


def name_window(start: Any) -> str:
    """Say ``2024-01-31``, or ``window 12``."""
    if isinstance(start, np.datetime64):
        return format_value(float(start.astype(np.int64)), "date", "")
    return f"window {start}"


class Windows(Protocol):
    """Windows that can be visited as often as needed. `sizes` is by key, in order."""

    clock: Clock
    sizes: dict[int, int]

    def map(self, function: Callable[[int, Table], T], keys: list[int]) -> list[T]:
        """Return a function of each of some windows' key and rows."""


class LocalWindows:
    """Rows in memory. `keys` has their windows, if the rows alone do not tell."""

    def __init__(
        self,
        X: TableLike,
        clock: Clock,
        n_before: int = 0,
        keys: Ints | None = None,
        *,
        is_new: bool = False,
    ) -> None:
        self._table, self.times, self.clock = clock.read(X, is_new)
        keys = self.clock.keys(self.times, n_before) if keys is None else keys
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        self._rows = dict(
            zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
        )
        self.sizes = {key: len(rows) for key, rows in self._rows.items()}

    def map(self, function: Callable[[int, Table], T], keys: list[int]) -> list[T]:
        tables = (drop_unused_levels(self._table.take(self._rows[key])) for key in keys)
        return [
            function(key, Table(dense(table.values).astype(np.float64), table.schema))
            for key, table in zip(keys, tables, strict=True)
        ]
