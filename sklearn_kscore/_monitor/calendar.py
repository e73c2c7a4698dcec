"""The monitor's calendar: which window a time falls in, and which windows are alike.

Times are seconds since 1970. A moment counts them in UTC, and a local time as if the
local clock were in UTC. A time zone is kept as its name in the IANA database, or as an
offset such as UTC+05:30. The zones' rules come from `zoneinfo`, and the months from
NumPy, so that dated windows need no library of data frames.
"""

import datetime as dt
import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._format import format_value
from .._input.arguments.parameters import check_integer, is_auto
from .._input.notes import warn_user
from .._input.reading.cells import EMPTY, EPOCH, read_cell
from .._storage import stored
from .._typing import Bools, Floats, Ints

_HOUR, _DAY, _WEEK = 3600, 86400, 604800
_SECONDS = {"s": 1, "min": 60, "h": _HOUR, "d": _DAY, "w": _WEEK}
_MONTHS = ("mo", "M", "MS", "ME")
_FIRST_MONDAY = 4 * _DAY
# The years 2 to 9998, in which Python can apply any offset.
_FIRST, _LAST = -62_104_060_800, 253_370_764_799
# A season needs about three past windows in each phase. The limit is just below that,
# so that the longest history of hourly windows supports the hours of the week.
_FEWEST_CYCLES = 2.9
# Windows without rows are usual in a phase that lacked this share of them, or in all
# phases if the second share of all windows began a gap. Both are conventions.
_OFTEN_EMPTY, _GENERALLY_EMPTY = 0.25, 0.1
# The memory of a fitted monitor is bounded by this many windows. With fewer than the
# second number, no variance can be estimated.
MOST_WINDOWS, FEWEST_WINDOWS = 500, 6
# A change has lasted after this many windows.
LASTING = 7

# A season gives a phase to each window of a cycle. For days, [0, 0, 0, 0, 0, 1, 1] sets
# the weekend apart. Seasons are listed by the words for the windows that are alike.
Seasons: TypeAlias = dict[str, Ints]
NO_SEASON: Seasons = {"": np.zeros(1, np.int64)}


def is_offset(zone: str) -> bool:
    """Tell whether a zone is UTC or an offset from it, and names no place."""
    return bool(re.fullmatch(r"UTC|(UTC)?[+-][\d:.]+", zone))


def zone_of(time: dt.datetime) -> str:
    """Name a time's zone or, failing that, its offset. Return "" if it has neither."""
    # These are the attributes of zoneinfo, pytz and dateutil.
    for attribute in "key", "zone", "_filename":
        if (path := getattr(time.tzinfo, attribute, None)) and (name := _zone_at(path)):
            return name
    if (offset := time.utcoffset()) is None:
        return ""
    return str(dt.timezone(offset)) if offset else "UTC+00:00"


@cache
def _zone_at(path: str) -> str:
    """Return the longest end of a path that names a zone."""
    parts = (Path(path).resolve() if path.endswith("localtime") else Path(path)).parts
    # The name localtime would mean another zone on another machine.
    for i in range(0 if "localtime" in parts else len(parts)):
        with suppress(ValueError, OSError, ZoneInfoNotFoundError):
            return ZoneInfo("/".join(parts[i:])).key
    return ""


@cache
def _tzinfo(zone: str) -> dt.tzinfo | None:
    if is_offset(zone):
        return dt.datetime.strptime(zone.removeprefix("UTC") or "Z", "%z").tzinfo
    return ZoneInfo(zone)


def _in_zone(moment: float, zone: str) -> dt.datetime:
    seconds = min(max(moment // 1, _FIRST), _LAST)
    return (EPOCH + dt.timedelta(seconds=seconds)).astimezone(_tzinfo(zone))


def _offset(moment: float, zone: str) -> float:
    """Return how many seconds the zone is ahead of UTC at one moment."""
    return (_in_zone(float(moment), zone).utcoffset() or dt.timedelta()).total_seconds()


def _local_times(moments: Floats, zone: str) -> Floats:
    """Convert moments. They are looked up one by one only on days of a change."""
    look_up = np.vectorize(lambda moment: _offset(moment, zone), otypes=[np.float64])
    days, day = np.unique(moments // _DAY * _DAY, return_inverse=True)
    first, last = look_up(days), look_up(days + _DAY)
    offsets, is_changing = first[day], (first != last)[day]
    seconds, second = np.unique(moments[is_changing] // 1, return_inverse=True)
    offsets[is_changing] = look_up(seconds)[second]
    return np.asarray(moments + offsets)


def _first_moment(local: float, zone: str) -> float:
    """Return when the clocks first reach a time, which they may repeat or skip."""
    before, after = _offset(local - _DAY, zone), _offset(local + _DAY, zone)
    for offset in before, after:
        if _offset(local - offset, zone) == offset:
            return local - offset
    jump = range(int(local - after), int(local - before) + 1)
    return jump[bisect_left(jump, after, key=lambda moment: _offset(moment, zone))]


def _read_duration(value: Any) -> tuple[int, str]:
    """Return a duration in whole "seconds" or "months", or 0 and "" if it is none."""
    if isinstance(value, dt.timedelta | np.timedelta64):
        span = np.timedelta64(value)
        unit = "M" if np.datetime_data(span.dtype)[0] in ("Y", "M") else "s"
        value = f"{span / np.timedelta64(1, unit):.15g}{unit}"  # type: ignore[call-overload]
    if match := re.fullmatch(r"([1-9]\d*)? ?([A-Za-z]+)", str(value)):
        count, unit = int(match[1] or 1), match[2]
        if unit in _MONTHS:
            return count, "months"
        if unit.lower() in _SECONDS:
            return count * _SECONDS[unit.lower()], "seconds"
    return 0, ""


@stored("Clock")
@dataclass(frozen=True)
class Clock:
    """Numbers the windows with keys. Their `unit` is rows, seconds or months.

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
        if not isinstance(window, str | dt.timedelta | np.timedelta64):
            return cls(check_integer("window", window, 1, "a duration"), "rows", time)
        length, unit = _read_duration(window)
        if not unit:
            raise ValueError(
                "window must be a number of rows, or a duration such as '30s', "
                f"'15min', '6h', '1D', '1W' or '1mo'; got {window!r}."
            )
        if time is None:
            raise ValueError(f"window={window!r} needs time, the column of the dates.")
        return cls(length, unit, time)

    @property
    def is_dated(self) -> bool:
        """Whether the windows have a duration, and not a number of rows."""
        return self.unit != "rows"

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
        offsets = {name: _offset(latest, name) for name in sorted(zones)}
        if self.zone is None:
            # Offsets that differ by more than summer time are not those of one place.
            is_local = max(offsets.values()) - min(offsets.values()) <= _HOUR
            zone = zone.removesuffix("+00:00") if is_local else "UTC"
            clock, is_in_doubt = self._in(zone, latest), len(zones) > 1
        else:
            known = _offset(latest, self.zone)
            others = [z for z in zones if z != "UTC" and offsets[z] != known]
            clock = self
            is_in_doubt = is_offset(self.zone) and any(map(is_offset, others))
        if is_in_doubt and self.is_dated:
            warn_user(
                f"time={self.time!r} has times in {', '.join(list(offsets)[:5])}, and "
                f"the windows are cut in {clock.zone} all year. To follow local time, "
                "convert it to a named zone before fit, for example with "
                "pandas.to_datetime(times, utc=True).dt.tz_convert('Europe/Oslo')."
            )
        return clock

    def _in(self, zone: str, latest: float) -> "Clock":
        year = [_offset(latest - day * _DAY, zone) for day in range(0, 366, 14)]
        # No zone moves its clocks by more than two hours for the summer.
        change = min(max(year) - min(year), 2 * _HOUR) or _HOUR
        is_short = self.unit == "seconds" and self.length <= change
        return replace(self, zone=zone, offset=min(year) if is_short else None)

    def shown(self, moments: Floats) -> Floats:
        """Return moments as this clock shows them. Windows of rows need only order."""
        if self.offset is not None:
            return moments + self.offset
        is_local = self.zone and self.is_dated
        return _local_times(moments, str(self.zone)) if is_local else moments

    @property
    def _dtype(self) -> str:
        return "M8[M]" if self.unit == "months" else "M8[s]"

    @property
    def _origin(self) -> int:
        return 0 if self.length % _WEEK else _FIRST_MONDAY

    def keys(self, times: Floats, n_before: int = 0) -> Ints:
        """Return each row's window. Windows of rows go on from `n_before` rows."""
        if not self.is_dated:
            places = np.empty(len(times), np.int64)
            places[np.argsort(times, kind="stable")] = np.arange(len(times))
            return (n_before + places) // self.length
        dates = np.floor(times).astype(np.int64).astype("M8[s]").astype(self._dtype)
        return (dates.astype(np.int64) - self._origin) // self.length

    def edges(self, keys: Ints) -> Ints:
        """Return where dated windows begin, as this clock shows it."""
        dates = (keys * self.length + self._origin).astype(self._dtype)
        return dates.astype("M8[s]").astype(np.int64)

    def starts(self, keys: Ints) -> Any:
        """Return each window's local start or, for windows of rows, its number."""
        if not self.is_dated:
            return keys
        starts: Any = self.edges(keys)
        if self.zone and self.offset is not None:
            starts = _local_times(starts - self.offset, self.zone).astype(np.int64)
        return starts.astype("M8[s]")

    def name(self, key: int) -> str:
        """Say which window it is, with its offset if its start comes twice."""
        keys = np.array([key])
        if self.is_dated and self.zone and self.offset is not None:
            local = _in_zone(float(self.edges(keys)[0] - self.offset), self.zone)
            if local.replace(fold=1 - local.fold).utcoffset() != local.utcoffset():
                return local.isoformat(" ")
        return name_window(self.starts(keys)[0])

    def stretch(self, keys: Ints) -> Floats:
        """Return each window's duration over the usual one, such as 25 / 24."""
        if not (self.is_dated and self.zone) or self.offset is not None:
            return np.ones(len(keys))
        edges = np.array([self.edges(keys), self.edges(keys + 1)], np.float64)
        moments = np.vectorize(_first_moment, otypes=[np.float64])(edges, self.zone)
        return np.asarray((moments[1] - moments[0]) / (edges[1] - edges[0]))

    def complete_before(self, until: Any) -> int:
        """Return the key of the first window that has not ended by the time `until`."""
        if not self.is_dated:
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
            time = _first_moment(time, self.zone) + self.offset
        return int(self.keys(np.array([time]))[0])

    def phases(self, cycle: Any, keys: Ints) -> Any:
        """Return each window's entry in a cycle, by the local time of its start."""
        if self.unit == "seconds" and len(cycle) > 1:
            keys = (self.starts(keys).astype(np.int64) - _FIRST_MONDAY) // self.length
        return cycle[keys % len(cycle)]

    def seasons(self) -> Seasons:
        """Return the seasons that the calendar suggests, the simplest first."""
        if self.unit == "months" and 12 % self.length == 0:
            return {"in the same time of year": np.arange(12 // self.length)}
        if self.unit != "seconds" or _DAY % self.length:
            return {}
        day = np.arange(_DAY // self.length)
        week = np.arange(7 * len(day))
        weekends = np.r_[np.tile(day, 5), np.tile(day + len(day), 2)]
        if len(day) == 1:
            return {"on weekdays or at weekends": weekends, "on the same weekday": week}
        return {
            "at the same time of day": day,
            "at the same time of day, on weekdays or at weekends": weekends,
            "at the same time on the same weekday": week,
        }


def name_window(start: Any) -> str:
    """Say ``2024-01-31``, or ``window 12``."""
    if isinstance(start, np.datetime64):
        return format_value(float(start.astype(np.int64)), "date", "")
    return f"window {start}"


def read_season(season: Any, clock: Clock, keys: Ints) -> Seasons:
    """Check `season`, and return those to choose from. The first has a single phase."""
    if season is None:
        return NO_SEASON
    if is_auto(season):
        seasons = clock.seasons().items()
        return NO_SEASON | {w: s for w, s in seasons if _is_supported(s, clock, keys)}
    length, unit = _read_duration(season)
    period = length / clock.length if unit == clock.unit else 0
    if isinstance(season, Integral) and not unit:
        period = int(season)
    if period < 2 or period % 1:
        raise ValueError(
            "season must be 'auto', None, or a period of two or more whole windows, "
            f"such as 7 or, for windows of a duration, '7D'; got {season!r}."
        )
    if len(keys) < 2 * (period := int(period)):
        raise ValueError(
            f"season={season!r} spans {period:,} windows, so the history needs "
            f"{2 * period:,}; it has {len(keys):,}. Pass season='auto' or None."
        )
    words = f"at the same place in a cycle of {period:,}"
    return NO_SEASON | {words: np.arange(period)}


def _is_supported(season: Ints, clock: Clock, keys: Ints) -> bool:
    """Tell whether the history has enough of the usual phase, and spans the rarest."""
    n_phases = len(np.unique(clock.phases(season, keys)))
    n_rarest = (np.ptp(keys) + 1) * np.bincount(season).min() / len(season)
    return bool(n_phases > 1 and min(len(keys) / n_phases, n_rarest) >= _FEWEST_CYCLES)


def due_windows(clock: Clock, keys: Ints) -> Bools:
    """Mark the windows that should have rows, in the finest cycle that `keys` span."""
    season, span = NO_SEASON[""], _span(keys, 1)
    for cycle in clock.seasons().values():
        if len(its_span := _span(keys, len(cycle))) >= 2 * (cycle.max() + 1):
            season, span = cycle, its_span
    phases, is_empty = clock.phases(season, span), ~np.isin(span, keys)
    n_empty = np.bincount(phases, is_empty, len(season))
    n_all = np.bincount(phases, None, len(season))
    # Two outages may meet in a phase by chance.
    is_often_empty = (n_empty >= np.clip(n_all / 2, 2, 3)) & (
        n_empty >= _OFTEN_EMPTY * n_all
    )
    others = is_empty[~is_often_empty[phases]]
    n_gaps = np.count_nonzero(others[1:] & ~others[:-1])
    is_patchy = n_gaps > max(_GENERALLY_EMPTY * len(others), 2)
    return np.asarray(~(is_often_empty | is_patchy)[season])


def _span(keys: Ints, cycle: int) -> Ints:
    """Return all keys from the first to the last, but for outages beyond a cycle."""
    longest = min(max(cycle, LASTING), 100 * len(keys))
    parts = stretches(keys, longest)
    return np.concatenate([np.arange(some[0], some[-1] + 1) for some in parts])


def stretches(keys: Any, longest: int = 1) -> list[Ints]:
    """Cut sorted keys wherever two lie more than `longest` apart."""
    return np.split(np.asarray(keys), np.flatnonzero(np.diff(keys) > longest) + 1)
