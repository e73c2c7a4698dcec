"""Read one column: an array, or a Series of any library that narwhals knows."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._typing import Floats, Ints
from .cells import (
    FIRST_LONG,
    TEXT,
    Kind,
    is_missing,
    is_whole,
    level_name,
    literal_name,
    read_cell,
    seconds,
    with_fixed_offsets,
)
from .frames import as_times, fits_numpy

# The style of a column whose type says that its values are categories.
CATEGORY = "category"
# The style of whole numbers that are kept as text, because a double would lose digits.
LONG = "long"


class Column(NamedTuple):
    """A column as floats, with NaN for an empty cell.

    Dates are seconds since 1970. Text is a position in the sorted `levels`. `style` is
    that of `Cell`, `CATEGORY` or `LONG`. `is_parsed` says that values came as text.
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
    if fits_numpy(dtype) or dtype == nw.Boolean:
        array = series.to_numpy()  # with empty cells, whole numbers come as floats
        is_rounded = dtype.is_integer() and array.dtype.kind == "f" and has_long(array)
        if array.dtype.kind in "biuf" and not is_rounded:
            return read_array(array, name, literal)
    elif (times := as_times(series)) is not None:
        column = read_array(times, name, literal)
        is_zoned = getattr(dtype, "time_zone", None)
        return column._replace(style="zoned") if is_zoned else column
    is_category = dtype in (nw.Categorical, nw.Enum)
    return _read_cells(series.to_list(), name, literal, is_category)


def read_array(array: Any, name: str, literal: bool) -> Column:
    """Convert a one-dimensional array."""
    kind = array.dtype.kind
    if fits_doubles(array):
        return Column(array.astype(np.float64), style="boolean" if kind == "b" else "")
    if kind in "iu" and not literal:
        distinct, codes = np.unique(array, return_inverse=True)
        return as_categories(codes, list(map(str, distinct.tolist())), LONG)
    if kind == "M":
        return Column(seconds(array), "date")
    if kind == "m":
        return Column(seconds(array), style="duration")
    return _read_cells(array.tolist(), name, literal, False)


def fits_doubles(array: Any) -> bool:
    """Tell whether an array holds numbers that lose no digit as doubles."""
    kind = array.dtype.kind
    return kind in "bf" or (kind in "iu" and not has_long(array))


def has_long(numbers: Any) -> bool:
    """Tell whether an array reaches the sizes at which doubles skip whole numbers."""
    return bool(numbers.size and numbers.itemsize > 4) and (
        float(np.fmax.reduce(numbers, axis=None)) >= FIRST_LONG
        or float(np.fmin.reduce(numbers, axis=None)) <= -FIRST_LONG
    )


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
        codes, distinct = factorize(with_fixed_offsets(cells))
        if not (literal or is_category) and _are_long(distinct):
            digits = [None if is_missing(c) else str(int(c)) for c in distinct]
            return as_categories(codes, digits, LONG)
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
    return as_categories(codes, names, style or (CATEGORY if is_category else ""))


def _are_long(cells: list[Any]) -> bool:
    return all(is_whole(cell) or is_missing(cell) for cell in cells) and any(
        is_whole(cell) and abs(int(cell)) >= FIRST_LONG for cell in cells
    )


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
