"""Frames and Series of any library, through narwhals."""

import reprlib
from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from sklearn.utils.validation import check_array, validate_data

from ..._typing import Ints, TableLike
from .cells import fits_python, with_fixed_offsets


def is_dask(data: object) -> bool:
    """Tell whether `data` is a Dask collection."""
    return hasattr(type(data), "__dask_graph__")


def as_narwhals(data: TableLike) -> Any:
    """Return a narwhals frame or Series, or None for any other kind of data."""
    if is_dask(data):
        return None
    if is_pandas_vector(data):
        data = nw.dependencies.get_pandas().Series(data)
    elif type(data).__name__ == "RecordBatch":
        return nw.from_arrow(data, backend="pyarrow")
    try:
        wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError:
        raise repeated_name(getattr(data, "column_names", data.columns)) from None
    if isinstance(wrapped, nw.LazyFrame):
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
