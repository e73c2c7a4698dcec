"""Read one column of any container, and take rows of it."""

import reprlib
from collections import Counter
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from sklearn.utils.validation import check_array, validate_data

from ..._typing import Floats, Ints, TableLike
from .cells import (
    FIRST_LONG,
    TEXT,
    Cell,
    Kind,
    fits_python,
    is_missing,
    is_numeral,
    is_whole,
    level_name,
    literal_name,
    read_cell,
    seconds,
    with_fixed_offsets,
    without_spelling,
)
from .streams import Stream, is_stream

# The style of a column whose type says that its values are categories.
CATEGORY = "category"
# The style of whole numbers that are kept as text, because a double would lose digits.
LONG = "long"
# Text with more distinct fractions than this holds measurements, however it is spelled.
_MOST_SPELLED = 1000


def is_dask(data: object) -> bool:
    """Tell whether `data` is a Dask collection."""
    return hasattr(type(data), "__dask_graph__")


def is_lazy(data: object) -> bool:
    """Tell whether `data` is a Dask collection or a `Stream`."""
    return is_dask(data) or isinstance(data, Stream)


def as_narwhals(data: TableLike) -> Any:
    """Return a narwhals frame or Series, or None for any other kind of data."""
    if isinstance(data, np.ndarray) or is_lazy(data):
        return None
    if is_pandas_vector(data):
        data = nw.dependencies.get_pandas().Series(data)
    elif type(data).__name__ == "RecordBatch":
        return nw.from_arrow(data, backend="pyarrow")
    try:
        wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError:
        raise repeated_name(getattr(data, "column_names", data.columns)) from None
    if isinstance(wrapped, nw.LazyFrame) or is_stream(data):
        raise TypeError(f"Cannot read a {type(data).__name__}; collect it first.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def as_readable(data: TableLike) -> Any:
    """Do as `as_narwhals`, but also wrap pyarrow's arrays, which NumPy misreads."""
    pa = nw.dependencies.get_pyarrow()
    is_plain = pa is not None and isinstance(data, pa.Array)
    return as_narwhals(pa.chunked_array([data]) if is_plain else data)


def is_pandas_vector(data: object) -> bool:
    """Tell whether `data` is a pandas Index or array, which narwhals does not wrap."""
    pd = nw.dependencies.get_pandas()
    return pd is not None and isinstance(
        data, (pd.Index, pd.api.extensions.ExtensionArray)
    )


def repeated_name(names: Any) -> ValueError:
    """Return the error for columns that share a name."""
    name = Counter(map(str, names)).most_common(1)[0][0]
    return ValueError(f"Column names must be unique; got {name!r} twice.")


def is_wide(dtype: Any) -> bool:
    """Tell whether a narwhals type has 128 bits, for which NumPy has no whole type."""
    return dtype in (nw.Int128, nw.UInt128)


def fits_numpy(dtype: Any) -> bool:
    """Tell whether a narwhals type holds numbers for which NumPy has a type."""
    return bool((dtype.is_float() or dtype.is_integer()) and not is_wide(dtype))


def without_wide_types(frame: Any) -> Any:
    """Turn polars' 128-bit columns into decimals, which other libraries can take."""
    wide = [name for name, dtype in frame.schema.items() if is_wide(dtype)]
    if not wide:
        return frame
    decimal = nw.dependencies.get_polars().Decimal(38, 0)
    return nw.from_native(frame.to_native().cast(dict.fromkeys(wide, decimal)))


def as_times(series: Any) -> Any:
    """Return a Series of dates or durations in NumPy's types, in UTC; else None."""
    if series.dtype not in (nw.Datetime, nw.Date, nw.Duration):
        return None
    if getattr(series.dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    array = series.to_numpy()
    return array if array.dtype.kind in "Mm" else None


def column_as_array(data: Any) -> Any:
    """Return a vector as a NumPy array, with text, dates and categories as objects."""
    series = as_readable(data)
    if not isinstance(series, nw.Series):
        array = np.asarray(data)
        if array.dtype != object or array.ndim != 1:
            return array
        cells = array.tolist()
    elif fits_numpy(series.dtype) or series.dtype == nw.Boolean:
        return series.to_numpy()
    elif (times := as_times(series)) is not None and not fits_python(times):
        return times
    else:
        cells = series.to_list()
    return np.fromiter(with_fixed_offsets(cells), object, len(cells))


def _without_views(data: TableLike) -> TableLike:
    """Replace pyarrow's view types, from which it cannot take rows."""
    pa = nw.dependencies.get_pyarrow()
    plain = {"string_view": "large_string", "binary_view": "large_binary"}
    if pa and isinstance(data, pa.Table):
        return pa.table(list(map(_without_views, data.columns)), data.column_names)
    if pa and isinstance(data, pa.ChunkedArray) and str(data.type) in plain:
        return data.cast(plain[str(data.type)])
    return data


def take_rows(data: TableLike, rows: Ints) -> TableLike:
    """Return some rows of the user's data, in the same type."""
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows].asformat(data.format)
    wrapped = None if is_pandas_vector(data) else as_narwhals(_without_views(data))
    return data[rows] if wrapped is None else wrapped[rows].to_native()


def validate(estimator: Any, X: TableLike, *, reset: bool = True, **checks: Any) -> Any:
    """Do as `validate_data`, which misses polars 2's names before scikit-learn 1.9."""
    is_named = reset or hasattr(estimator, "feature_names_in_")
    if is_named and type(X).__name__ == "RecordBatch":  # it misses those too
        return validate(estimator, as_narwhals(X).to_native(), reset=reset, **checks)
    if not (is_named and nw.dependencies.is_polars_dataframe(X)):
        return validate_data(estimator, X, reset=reset, **checks)
    if reset:
        estimator.n_features_in_ = len(X.columns)
        estimator.feature_names_in_ = np.array(X.columns, dtype=object)
    elif X.columns != (fitted := estimator.feature_names_in_.tolist()):
        raise ValueError(
            "The feature names should match those that were passed during fit, in the "
            f"same order: expected {reprlib.repr(fitted)}, got "
            f"{reprlib.repr(X.columns)}."
        )
    if checks.pop("skip_check_array", False):
        return X
    return check_array(X, input_name="X", estimator=estimator, **checks)


class Column(NamedTuple):
    """A column as floats, with NaN for an empty cell.

    Dates are seconds since 1970. Text is a position in the sorted `levels`. `style` is
    that of `Cell`, `CATEGORY` or `LONG`. `is_parsed` says that values came as text.
    `is_spelled` says that all did, and that their numbers are named as written.
    """

    values: Floats
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    style: str = ""
    is_parsed: bool = False
    is_spelled: bool = False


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
    pairs = [(c, r) for c, r in zip(distinct, read, strict=True) if not r.is_empty]
    is_spelled = not literal and all(isinstance(cell, str) for cell, _ in pairs)
    if len(kinds) == 1 and "text" not in kinds and not (is_category and filled):
        numerals = [cell.strip() for cell, r in pairs if is_spelled and is_numeral(r)]
        is_few = len(numerals) <= _MOST_SPELLED
        is_respelled = style.isdigit() or any(
            without_spelling(text) != text if is_few else not text.isdigit()
            for text in numerals
        )
        # Only the pooled column shows whether "1.10" is a number or a name.
        if not (is_spelled and is_respelled and (is_few or style.isdigit())):
            values = np.array([cell.value for cell in read], np.float64)[codes]
            is_parsed = any(isinstance(cell, str) for cell in distinct)
            is_spelled &= not is_respelled
            return Column(values, kinds.pop(), (), style, is_parsed, is_spelled)

    def name_of(cell: Any, r: Cell) -> str:
        if literal:
            return literal_name(cell)
        return cell.strip() if is_spelled and is_numeral(r) else level_name(cell, r)

    names = [
        None if r.is_empty else name_of(cell, r)
        for cell, r in zip(distinct, read, strict=True)
    ]
    column = as_categories(codes, names, style or (CATEGORY if is_category else ""))
    return column._replace(is_spelled=is_spelled)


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
