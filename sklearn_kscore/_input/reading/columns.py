"""Read one column: an array, or a Series of any library that narwhals knows."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._typing import Floats, Ints
from .cells import TEXT, Kind, level_name, literal_name, read_cell, seconds

# The style of a column whose type says that its values are categories.
CATEGORY = "category"


class Column(NamedTuple):
    """A column as floats, with NaN for an empty cell.

    Dates are seconds since 1970. Text is a position in the sorted `levels`. `style` is
    that of `Cell`, or `CATEGORY`. `is_parsed` says that values were read from text.
    """

    values: Floats
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    style: str = ""
    is_parsed: bool = False


def read_series(series: Any, name: str, literal: bool) -> Column:
    """Convert a narwhals Series. With `literal`, text is never a number or a date."""
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(
            f"Column {name!r} holds lists or records ({dtype}). Each cell of the "
            "argument must be a string, a date or a number: unnest it, or drop it."
        )
    if dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean:
        array = series.to_numpy()
        if array.dtype.kind in "biuf":
            return read_array(array, name, literal)
    elif dtype == nw.Datetime and dtype.time_zone is not None:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(seconds(utc.to_numpy()), "date", style="zoned")
    elif dtype in (nw.Datetime, nw.Duration):
        return read_array(series.to_numpy(), name, literal)
    is_category = dtype in (nw.Categorical, nw.Enum)
    return _read_cells(series.to_list(), name, literal, is_category)


def read_array(array: Any, name: str, literal: bool) -> Column:
    """Convert a one-dimensional array."""
    kind = array.dtype.kind
    if kind in "biuf":
        return Column(array.astype(np.float64), style="boolean" * (kind == "b"))
    if kind == "M":
        return Column(seconds(array), "date")
    if kind == "m":
        return Column(seconds(array), style="duration")
    return _read_cells(array.tolist(), name, literal, False)


def factorize(cells: list[Any]) -> tuple[Ints, list[Any]]:
    """Return each cell's position among the distinct cells, and those cells."""
    distinct = list(dict.fromkeys(cells))
    position = {cell: i for i, cell in enumerate(distinct)}
    return np.fromiter(map(position.__getitem__, cells), np.intp, len(cells)), distinct


def as_categories(codes: Ints, names: list[str | None], style: str = "") -> Column:
    """Return the column whose cell i is ``names[codes[i]]``; None is an empty cell."""
    # Sorted, so that nothing depends on which sample shows a level first.
    levels = tuple(sorted({name for name in names if name is not None}))
    position: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
    lookup = np.array([position.get(name, np.nan) for name in names], np.float64)
    return Column(lookup[codes], "text", levels, style)


def _read_cells(
    cells: list[Any], name: str, literal: bool, is_category: bool
) -> Column:
    """Interpret each distinct cell once."""
    try:
        codes, distinct = factorize(cells)
        read = [
            TEXT if literal and isinstance(cell, str) else read_cell(cell)
            for cell in distinct
        ]
    except TypeError:
        raise _unreadable(cells, name) from None
    filled = [cell for cell in read if not cell.is_empty]
    kinds = {cell.kind for cell in filled} or {"number"}
    style = max((cell.style for cell in filled), default="")
    if len(kinds) == 1 and "text" not in kinds and not (is_category and filled):
        values = np.array([cell.value for cell in read], np.float64)[codes]
        is_parsed = any(isinstance(cell, str) for cell in distinct)
        return Column(values, kinds.pop(), (), style, is_parsed)
    names = [
        None if r.is_empty else literal_name(cell) if literal else level_name(cell, r)
        for cell, r in zip(distinct, read, strict=True)
    ]
    return as_categories(codes, names, style or CATEGORY * is_category)


def _unreadable(cells: list[Any], name: str) -> Exception:
    for cell in cells:
        try:
            hash(cell), read_cell(cell)
        except TypeError:
            break
    if isinstance(cell, complex):
        return ValueError(f"Complex data not supported, in column {name!r}.")
    return TypeError(
        f"Column {name!r} holds {cell!r:.60}, of type {type(cell).__name__}. Each "
        "cell of the argument must be a string, a date or a number."
    )
