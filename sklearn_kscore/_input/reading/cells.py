"""Read one cell, and give equal values one name however they were typed."""

import datetime as dt
import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np

from ..._format import format_date

Kind: TypeAlias = Literal["number", "date", "text"]

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_TRUTH = {"true": 1.0, "false": 0.0}
_NOTHING = ("", "nan", "NaN")
# A double holds every whole number of up to 15 digits. Longer ones may be IDs.
_LONG = re.compile(r"-?[0-9]{16,}")
# A duration as Python and pandas write it, and as Dask converts it.
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
# From here on, a double cannot hold every whole number.
FIRST_LONG = 2**53
# Microseconds in 64 bits reach a little further from 1970 than this many seconds.
MICROSECONDS_END = 9e12
# The years 1 to 9999 in seconds since 1970, less a day for time zones.
_PYTHON_RANGE = -62_135_510_400, 253_402_214_400


class Cell(NamedTuple):
    """A value. Dates are seconds since 1970, and an empty cell is the number NaN.

    `style` says how to show it again: "boolean", "duration", "time", "zoned", a
    number of digits to pad to, or "".
    """

    kind: Kind
    value: float = math.nan
    style: str = ""

    @property
    def is_empty(self) -> bool:
        """Whether the cell holds nothing."""
        return self.kind != "text" and math.isnan(self.value)


EMPTY, TEXT = Cell("number"), Cell("text")


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is None, NaN, NaT or pandas' NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def seconds(times: Any) -> Any:
    """Convert NumPy's dates or durations."""
    if times.dtype.kind == "m":
        return times / np.timedelta64(1, "s")
    coarse, fine = (
        (times.astype(f"M8[{unit}]") - np.datetime64(0, unit)) / np.timedelta64(1, "s")
        for unit in ("s", "us")
    )
    return np.where(np.abs(coarse) < MICROSECONDS_END, fine, coarse)


def fits_python(times: Any) -> bool:
    """Tell whether NumPy's dates or durations are safe to convert to Python's."""
    low, high = _PYTHON_RANGE
    return not np.any((seconds(times) < low) | (seconds(times) > high))


def is_long(text: str) -> bool:
    """Tell whether a text is a whole number with more digits than a double holds."""
    return _LONG.fullmatch(text) is not None


def is_whole(cell: Any) -> bool:
    """Tell whether a cell is a whole number, in a type that keeps all of its digits."""
    if isinstance(cell, Decimal):
        return cell.is_finite() and cell == cell.to_integral_value()
    return isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64)


def with_fixed_offsets(cells: list[Any]) -> list[Any]:
    """Replace the zones of times by their offsets, so that they compare as instants.

    Within one zone, Python takes the hour that repeats in autumn for a single one.
    """
    if not any(issubclass(kind, dt.datetime) for kind in set(map(type, cells))):
        return cells
    return [
        cell.replace(tzinfo=dt.timezone(offset))
        if isinstance(cell, dt.datetime)
        and not isinstance(cell.tzinfo, dt.timezone | None)
        and dt.MINYEAR <= cell.year <= dt.MAXYEAR
        and (offset := cell.utcoffset()) is not None
        else cell
        for cell in cells
    ]


def read_text(text: str) -> Cell:
    """Read a plain number, true or false, an ISO date or time, or a duration."""
    text = text.strip()
    if text in _NOTHING:
        return EMPTY
    if text[0] not in "0123456789+-.":
        truth = _TRUTH.get(text.lower())
        return TEXT if truth is None else Cell("number", truth, "boolean")
    with suppress(ValueError):
        # Python also takes 20240101-1234 for a time, which is more likely an ID.
        if text[4:5] == text[7:8] == "-" and text[10:11] in ("", "T", " "):
            return read_cell(dt.datetime.fromisoformat(text))
        if text[2:3] == ":":
            return read_cell(dt.time.fromisoformat(text))
        if ":" in text and (found := _DURATION.fullmatch(text)):
            parts = [float(part or 0) for part in found.groups()]
            span = round(float(np.dot(parts, [86400, 3600, 60, 1])), 6)
            return Cell("number", span, "duration")
        is_id = "_" in text or is_long(text)
        if not is_id and math.isfinite(value := float(text)):
            is_padded = text[0] == "0" and len(text) > 1 and text.isdigit()
            return Cell("number", value, str(len(text)) if is_padded else "")
    return TEXT


def read_cell(cell: Any) -> Cell:
    """Read any cell. Raise TypeError for one that has no value to compare."""
    if isinstance(cell, str):
        return read_text(cell)
    if isinstance(cell, np.ndarray | complex) or type(cell).__hash__ is None:
        raise TypeError
    if is_missing(cell):
        return EMPTY
    if isinstance(cell, bool | np.bool_):
        return Cell("number", float(cell), "boolean")
    if isinstance(cell, np.datetime64):
        return Cell("date", float(seconds(cell)))
    if isinstance(cell, np.timedelta64):
        return Cell("number", float(seconds(cell)), "duration")
    if isinstance(cell, Real | Decimal):
        with suppress(OverflowError):
            return Cell("number", float(cell))
    if isinstance(cell, dt.datetime):
        if not dt.MINYEAR <= cell.year <= dt.MAXYEAR:  # only pandas reaches so far
            return read_cell(cast(Any, cell).to_datetime64())
        if cell.tzinfo:
            return Cell("date", cell.timestamp(), "zoned")
        return Cell("date", cell.replace(tzinfo=dt.UTC).timestamp())
    if isinstance(cell, dt.date):
        return Cell("date", (cell - EPOCH.date()).total_seconds())
    if isinstance(cell, dt.timedelta):
        return Cell("number", cell.total_seconds(), "duration")
    if isinstance(cell, dt.time):
        moment = dt.datetime.combine(EPOCH, cell, cell.tzinfo or dt.UTC)
        return Cell("number", moment.timestamp() % 86400, "time")
    if hasattr(type(cell), "start_time"):  # a period
        with suppress(ValueError):  # before pandas 3, that ends with the year 2262
            return read_cell(cell.start_time)
        return Cell("date", float(cell.asfreq("s", "start").ordinal))
    if " object at 0x" in str(cell):
        raise TypeError
    return TEXT


def value_name(kind: Kind, value: float) -> str:
    """Return a number's or a date's name as a category, which `read_text` reads."""
    if kind == "date":
        return format_date(value, 6).removesuffix(" 00:00:00")
    if value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    is_single = abs(value) < 2**24 and float(np.float32(value)) == value
    return f"{float(str(np.float32(value))) if is_single else value:.11g}"


def level_name(cell: Any, read: Cell) -> str:
    """Return the name that a cell shares with every equal one."""
    if is_whole(cell):
        return str(int(cell))
    if read.kind != "text":
        return value_name(read.kind, read.value)
    if hasattr(cell, "closed"):  # an interval
        left, right = (level_name(e, read_cell(e)) for e in (cell.left, cell.right))
        return f"{'(['[cell.closed_left]}{left}, {right}{')]'[cell.closed_right]}"
    return unicodedata.normalize("NFC", str(cell))


def is_numeral(cell: Cell) -> bool:
    """Tell whether a cell is a plain number, and no truth value, time or duration."""
    return cell.kind == "number" and not (cell.is_empty or cell.style.isalpha())


def without_spelling(name: str) -> str:
    """Turn ``02134`` into ``2134`` and ``1.10`` into ``1.1``. Other names stay."""
    cell = read_text(name)
    return value_name("number", cell.value) if is_numeral(cell) else name


def shared_name(cell: Any) -> Any:
    """Return the `level_name` of a group or stratum, which any object may label."""
    try:
        return level_name(cell, read_cell(cell))
    except TypeError:
        return cell


def literal_name(cell: Any) -> str:
    """Return a cell as it prints, without reading a number or a date in it."""
    is_integer = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if is_integer else str(cell)
