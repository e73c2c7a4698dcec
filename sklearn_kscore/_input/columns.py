"""Read one column, from NumPy, pandas or polars, without importing the last two."""

import datetime as dt
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._typing import Floats, Ints

Kind: TypeAlias = Literal["number", "date", "text"]


class Column(NamedTuple):
    """A column as floats, with NaN for an empty cell.

    Dates are seconds since 1970. Text is a position in the sorted `levels`.
    """

    values: Floats
    kind: Kind = "number"
    levels: tuple[str, ...] = ()


def library_of(data: object) -> str:
    """Return "pandas", "polars" or "dask" for their objects and subclasses, else ""."""
    for cls in type(data).__mro__:
        root = cls.__module__.partition(".")[0]
        if root in ("pandas", "polars", "dask"):
            return root
    return ""


def read_column(data: Any, name: str) -> Column:
    """Convert a Series or a one-dimensional array."""
    library = library_of(data)
    if library == "pandas":
        return _from_pandas(data, name)
    if library == "polars":
        if data.dtype.is_numeric():
            return Column(data.cast(float).to_numpy())
        data = data.to_numpy()
        if data.ndim > 1 and len(data):
            raise _unreadable(data[0], name)
    return _from_numpy(data, name)


def _from_pandas(series: Any, name: str) -> Column:
    dtype = series.dtype
    if dtype.kind in "biuf":
        return Column(series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.name.startswith("period"):
        series = series.dt.to_timestamp()
    elif getattr(dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(series.to_numpy(), name)
    codes, distinct = series.factorize()
    return _from_distinct(codes, list(distinct), name, dtype.name == "category")


def _from_numpy(array: Any, name: str) -> Column:
    kind = array.dtype.kind
    if kind in "biuf":
        return Column(array.astype(np.float64))
    if kind in "Mm":
        return Column(_seconds(array), "date" if kind == "M" else "number")
    if kind == "c":
        raise ValueError(f"Complex data not supported, in column {name!r}.")
    try:
        codes, distinct = factorize(array.tolist())
    except TypeError:
        cell = next(cell for cell in array if type(cell).__hash__ is None)
        raise _unreadable(cell, name) from None
    return _from_distinct(codes, distinct, name, False)


def factorize(cells: list[Any]) -> tuple[Ints, list[Any]]:
    """Return each cell's position among the distinct cells, and those cells."""
    seen: dict[Any, int] = {}
    codes = (seen.setdefault(cell, len(seen)) for cell in cells)
    return np.fromiter(codes, np.intp, len(cells)), list(seen)


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is None, NaN, NaT or pandas' NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _seconds(times: Any) -> Floats:
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(times / np.timedelta64(1, "s"))


def _read_cell(cell: Any, name: str) -> tuple[Kind, float]:
    if isinstance(cell, str):
        return "text", np.nan
    if isinstance(cell, np.datetime64 | np.timedelta64):
        is_date = isinstance(cell, np.datetime64)
        return "date" if is_date else "number", float(_seconds(cell))
    if isinstance(cell, Real | Decimal | np.bool_):
        return "number", float(cell)
    if isinstance(cell, dt.datetime):
        return "date", (
            cell if cell.tzinfo else cell.replace(tzinfo=dt.UTC)
        ).timestamp()
    if isinstance(cell, dt.date):
        return "date", (cell - dt.date(1970, 1, 1)).total_seconds()
    if isinstance(cell, dt.timedelta):
        return "number", cell.total_seconds()
    if isinstance(cell, dt.time):
        seconds = cell.second + cell.microsecond / 1e6
        return "number", 3600 * cell.hour + 60 * cell.minute + seconds
    if isinstance(cell, np.ndarray | complex) or " object at 0x" in str(cell):
        raise _unreadable(cell, name)
    return "text", np.nan


def _unreadable(cell: object, name: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds {cell!r:.60}, of type {type(cell).__name__}. Each "
        "cell of the argument must be a string, a date or a number."
    )


def _level_name(cell: object) -> str:
    # An empty cell turns a column of whole numbers into floats: 2.0 is still 2.
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if is_whole else str(cell)  # type: ignore[call-overload]


def _from_distinct(
    codes: Ints, distinct: list[Any], name: str, is_category: bool
) -> Column:
    """Interpret each distinct cell once. A code of -1 is an empty cell."""
    filled = [i for i, cell in enumerate(distinct) if not is_missing(cell)]
    read = [_read_cell(distinct[i], name) for i in filled]
    kinds = {kind for kind, _ in read} or {"number"}
    lookup = np.full(len(distinct) + 1, np.nan)
    if len(kinds) == 1 and "text" not in kinds and not (is_category and filled):
        lookup[filled] = [value for _, value in read]
        return Column(lookup[codes], kinds.pop())
    names = [_level_name(distinct[i]) for i in filled]
    # Sorted, so that nothing depends on which sample shows a level first.
    position = {level: i for i, level in enumerate(sorted(set(names)))}
    lookup[filled] = [position[level] for level in names]
    return Column(lookup[codes], "text", tuple(position))
