"""Time zones by name, which is that of the IANA database or an offset: UTC+05:30.

Times are seconds since 1970. A moment counts them in UTC, and a local time as if the
local clock were in UTC.
"""

import datetime as dt
import re
from bisect import bisect_left
from contextlib import suppress
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._typing import Floats

DAY = 86400
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# The years 2 to 9998, in which Python can apply any offset.
_FIRST, _LAST = -62_104_060_800, 253_370_764_799


def is_offset(zone: str) -> bool:
    """Tell whether a zone is UTC or an offset from it, and names no place."""
    return bool(re.fullmatch(r"UTC|(UTC)?[+-][\d:.]+", zone))


@cache
def _zone(name: str) -> dt.tzinfo:
    if is_offset(name):
        text = name.removeprefix("UTC") or "Z"
        return dt.datetime.strptime(text, "%z").tzinfo or dt.UTC
    return ZoneInfo(name)


def zone_of(time: dt.datetime) -> str:
    """Name a time's zone or, failing that, its offset. Return "" if it has neither."""
    # These are the attributes of zoneinfo, pytz and dateutil.
    for attribute in "key", "zone", "_filename":
        if (path := getattr(time.tzinfo, attribute, None)) and (name := _known(path)):
            return name
    offset = time.utcoffset()
    return (
        ""
        if offset is None
        else str(dt.timezone(offset)) + ("" if offset else "+00:00")
    )


@cache
def _known(path: str) -> str:
    """Return the longest end of a path that names a zone."""
    parts = (Path(path).resolve() if path.endswith("localtime") else Path(path)).parts
    # The name localtime would mean another zone on another machine.
    for i in range(0 if "localtime" in parts else len(parts)):
        with suppress(ValueError, OSError, ZoneInfoNotFoundError):
            return ZoneInfo("/".join(parts[i:])).key
    return ""


def in_zone(moment: float, zone: str) -> dt.datetime:
    """Return a moment as the zone's clocks show it."""
    seconds = min(max(moment // 1, _FIRST), _LAST)
    return (_EPOCH + dt.timedelta(seconds=seconds)).astimezone(_zone(zone))


def offset_at(moment: float, zone: str) -> float:
    """Return how many seconds the zone is ahead of UTC at one moment."""
    return (in_zone(moment, zone).utcoffset() or dt.timedelta()).total_seconds()


def local_times(moments: Floats, zone: str) -> Floats:
    """Convert moments. They are looked up one by one only on days of a change."""
    look_up = np.vectorize(lambda m: offset_at(float(m), zone), otypes=[np.float64])
    days, day = np.unique(moments // DAY * DAY, return_inverse=True)
    first, last = look_up(days), look_up(days + DAY)
    offsets, is_changing = first[day], (first != last)[day]
    seconds, second = np.unique(moments[is_changing] // 1, return_inverse=True)
    offsets[is_changing] = look_up(seconds)[second]
    local: Floats = moments + offsets
    return local


def first_moment(local: float, zone: str) -> float:
    """Return when the clocks first reach a time, which they may repeat or skip."""
    before, after = (offset_at(local + step, zone) for step in (-DAY, DAY))
    if offset_at(local - before, zone) == before:
        return local - before
    if offset_at(local - after, zone) == after:
        return local - after
    jump = range(int(local - after), int(local - before) + 1)
    return jump[bisect_left(jump, after, key=lambda m: offset_at(m, zone))]
