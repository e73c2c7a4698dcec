"""Cut rows into windows: of so many rows, or of a duration along a column of times."""

import datetime as dt
import re
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from .. import _limits as limits
from .._core.matrices import dense
from .._format import format_value
from .._input.arguments.parameters import check_integer
from .._input.notes import warn_user
from .._input.reading.alignment import align_tables, drop_unused_levels, select_columns
from .._input.reading.cells import EMPTY, read_cell
from .._input.reading.tables import Schema, Table, read_table
from .._storage import stored
from .._typing import Floats, Ints, TableLike
from .times import find_time, read_times, with_time_as_column
from .zones import DAY, first_moment, in_zone, is_offset, local_times, offset_at

T = TypeVar("T")

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_MONTHS = ("mo", "M", "MS", "ME")
_FIRST_MONDAY = 4 * DAY
# No zone moves its clocks by more seconds for the summer.
_LONGEST_CHANGE = 7200


@stored("Clock")
@dataclass(frozen=True)
class Clock:
    """Numbers the windows. Their `unit` is rows, seconds or months.

    `zone` is where the history's days begin; "" if its times had no zone.

    Long windows follow the zone's clocks, so a day may last 23 or 25 hours. Windows
    that a change of the clocks would skip or repeat follow its standard time instead,
    which is `offset` seconds ahead of UTC.
    """

    length: int
    unit: str
    time: Any
    zone: str | None = None
    offset: float | None = None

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

        The times are those that `keys` takes. With `is_new`, a history will decide
        whether long whole numbers are codes.
        """
        if _has_no_rows(X):
            return Table(np.empty((0, 0)), Schema(0)), np.empty(0), self
        X = with_time_as_column(X, self.time)
        table = read_table(X)
        schema, times, clock = table.schema, np.arange(len(table)) * 1.0, self
        if schema.n_columns > limits.MONITOR_COLUMNS:
            raise ValueError(
                f"DriftMonitor takes at most {limits.MONITOR_COLUMNS:,} columns; got "
                f"{schema.n_columns:,}. Reduce them in a Pipeline."
            )
        if self.time is not None:
            names = list(map(schema.name, range(schema.n_columns)))
            j = find_time(self.time, names)
            found = read_times(X, table, j, self.time, needs_dates=self.unit != "rows")
            clock = self.set_to(found.zones)
            times = clock.shown(found.values)
            rest = [i for i in range(len(names)) if i != j]
            kept = schema.names and tuple(names[i] for i in rest)
            table = select_columns(table, rest, kept)
        return align_tables([table], keeps_long=is_new)[0], times, clock

    def set_to(self, zones: dict[str, float]) -> "Clock":
        """Return the clock for times in these zones, each with its latest moment."""
        if "" in zones and len(zones) > 1:
            raise ValueError(
                f"time={self.time!r} has a time zone in some rows, such as "
                f"{max(zones)}, and none in others. Give it one in all of them."
            )
        latest, zone = max((moment, zone) for zone, moment in zones.items())
        if self.zone is not None and bool(self.zone) != bool(zone):
            raise ValueError(
                f"time={self.time!r} had {self.zone or 'no time zone'} in the history, "
                f"and has {zone or 'none'} here. Give it one type in both."
            )
        if not zone:
            return replace(self, zone="")
        offsets = {name: offset_at(latest, name) for name in sorted(zones)}
        if self.zone is None:
            # Offsets that differ by more than summer time are not those of one place.
            is_local = max(offsets.values()) - min(offsets.values()) <= _SECONDS["h"]
            zone = zone.removesuffix("+00:00") if is_local else "UTC"
            clock, is_told = self._in(zone, latest), len(zones) > 1
        else:
            own = offset_at(latest, self.zone)
            others = [z for z in zones if z != "UTC" and offsets[z] != own]
            clock, is_told = self, is_offset(self.zone) and any(map(is_offset, others))
        if is_told and self.unit != "rows":
            warn_user(
                f"time={self.time!r} has times in {', '.join(list(offsets)[:5])}, and "
                f"the windows are cut in {clock.zone} all year. To follow local time, "
                "convert it to a named zone before fit, for example with "
                "pandas.to_datetime(times, utc=True).dt.tz_convert('Europe/Oslo')."
            )
        return clock

    def _in(self, zone: str, latest: float) -> "Clock":
        year = [offset_at(latest - day * DAY, zone) for day in range(0, 366, 14)]
        change = min(max(year) - min(year), _LONGEST_CHANGE) or _SECONDS["h"]
        is_short = self.unit == "seconds" and self.length <= change
        is_steady = is_short or self.unit == "rows"
        return replace(self, zone=zone, offset=min(year) if is_steady else None)

    def shown(self, moments: Floats) -> Floats:
        """Return moments in UTC as this clock shows them."""
        if self.offset is not None:
            return moments + self.offset
        return local_times(moments, self.zone) if self.zone else moments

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
            time = self.shown(np.array([time]))[0]
        elif self.zone and self.offset is not None:
            time = first_moment(time, self.zone) + self.offset
        return int(self.keys(np.array([time]))[0])

    @property
    def _origin(self) -> int:
        return _FIRST_MONDAY * (self.length % _SECONDS["w"] == 0)

    def edges(self, keys: Ints) -> Ints:
        """Return where windows of a duration begin, among the times of `read`."""
        if self.unit == "months":
            return (keys * self.length).astype("M8[M]").astype("M8[s]").astype(np.int64)
        return keys * self.length + self._origin

    def starts(self, keys: Ints) -> Any:
        """Return each window's local start or, for windows of rows, its number."""
        if self.unit == "rows":
            return keys
        if self.zone and self.offset is not None:
            local = local_times(self.edges(keys) - self.offset, self.zone)
            return local.astype(np.int64).astype("M8[s]")
        return self.edges(keys).astype("M8[s]")

    def stretch(self, keys: Ints) -> Floats:
        """Return each window's duration over the usual one, such as 25 / 24."""
        if not self.zone or self.offset is not None or self.unit == "rows":
            return np.ones(len(keys))
        edges = np.array([self.edges(keys), self.edges(keys + 1)], np.float64)
        moments = np.vectorize(first_moment, otypes=[np.float64])(edges, self.zone)
        ratios: Floats = (moments[1] - moments[0]) / (edges[1] - edges[0])
        return ratios

    def name(self, key: int) -> str:
        """Say which window it is, with its offset if its start comes twice."""
        start = self.starts(keys := np.array([key]))[0]
        if self.zone and self.offset is not None and self.unit != "rows":
            local = in_zone(float(self.edges(keys)[0] - self.offset), self.zone)
            if local.replace(fold=1 - local.fold).utcoffset() != local.utcoffset():
                return local.isoformat(" ")
        return name_window(start)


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
