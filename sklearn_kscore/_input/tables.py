"""Read any table as one matrix of numbers plus a description of its columns."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from .._core.matrices import is_sparse
from .._typing import Matrix, TableLike
from .columns import Column, Kind, library_of, read_column

_CELLS_PER_SCAN = 2**22


@dataclass(frozen=True)
class Schema:
    """What a table's columns are called and what they hold.

    `names` is None for a table without names. `levels` has an entry for each text
    or category column, by position. `empty` lists the columns of a frame that hold
    no value, and therefore fit any kind.
    """

    n_columns: int
    names: tuple[str, ...] | None = None
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dates: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()

    def name(self, column: int) -> str:
        """Return a column's name, or scikit-learn's stand-in for one."""
        return f"x{column}" if self.names is None else self.names[column]

    def kind(self, column: int) -> Kind:
        """Return what a column holds."""
        if column in self.levels:
            return "text"
        return "date" if column in self.dates else "number"


@dataclass(frozen=True)
class Table:
    """Rows as numbers: NaN for an empty cell, seconds for a date, a code for text.

    `values` is a CSR array or a dense array of any real type. It may be the
    caller's own array or memory map, so it is never written to.
    """

    values: Matrix
    schema: Schema

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def take(self, rows: Any) -> "Table":
        """Return the table of some rows."""
        return Table(self.values[rows], self.schema)


def read_table(data: TableLike) -> Table:
    """Read a frame, Series, list, array or sparse matrix. A vector is one column."""
    if isinstance(data, Table):
        return data
    table = _read(data)
    if table.schema.n_columns == 0:
        raise ValueError(
            f"Found a table with 0 feature(s) (shape={table.values.shape}) while a "
            "minimum of 1 is required."
        )
    _refuse_infinity(table)
    return table


def read_features(estimator: Any, X: TableLike, *, reset: bool) -> Table:
    """Read an estimator's `X`, after `check_features`."""
    return read_table(check_features(estimator, X, reset=reset))


def check_features(estimator: Any, X: TableLike, *, reset: bool) -> TableLike:
    """Record or check the columns as scikit-learn does. Return `X` with a shape."""
    if library_of(X) == "dask":
        raise TypeError(
            f"{type(estimator).__name__} takes rows in memory; got a Dask collection. "
            "Compute it first, or pass it to two_sample_test."
        )
    X = X if hasattr(X, "shape") else _as_array(X)
    if len(X.shape) == 1:
        raise ValueError(
            "Expected a table with rows and columns, got a 1D array. Reshape your data "
            "with X.reshape(-1, 1), or X.to_frame(), if it is a single column."
        )
    if not X.shape[0]:
        raise ValueError(f"X has no rows: its shape is {X.shape}.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X


def _read(data: TableLike) -> Table:
    if is_sparse(data):
        return _read_sparse(data)
    if library_of(data) == "pandas" and not hasattr(data, "iloc"):
        data = sys.modules["pandas"].Series(data)  # an Index or a Categorical
    if library_of(data) in ("pandas", "polars"):
        return _read_frame(data)
    array = _as_array(data)
    if array.dtype.names:
        columns = [read_column(array[name], name) for name in array.dtype.names]
        return _assemble(columns, array.dtype.names, len(array))
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(
            f"Expected a table of rows and columns; got a {type(data).__name__} of "
            f"shape {array.shape}."
        )
    if array.dtype.kind in "biuf":
        return Table(array, Schema(array.shape[1]))
    columns = [read_column(column, f"x{j}") for j, column in enumerate(array.T)]
    return _assemble(columns, None, len(array))


def _as_array(data: TableLike) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        cells = data.data.astype(np.float64 if data.dtype.kind in "biuf" else object)
        cells[np.ma.getmaskarray(data)] = np.nan
        return cells
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows must all have one length: {error}") from None
    if array.dtype.kind in "US" and isinstance(data, list | tuple):
        # NumPy has turned the numbers of mixed rows into text.
        return np.array(data, dtype=object)
    return array


def _read_sparse(data: Matrix) -> Table:
    if data.dtype.kind == "c":
        raise ValueError("Complex data not supported, in a sparse matrix.")
    values = sparse.csr_array(data.reshape(-1, 1) if data.ndim == 1 else data)
    if not values.has_canonical_format:
        # SciPy would otherwise sort the caller's arrays in place.
        values = values.copy()
        values.sum_duplicates()
    return Table(values, Schema(values.shape[1]))


def _read_frame(frame: Any) -> Table:
    if not hasattr(frame, "shape"):
        raise TypeError(f"Cannot read a {type(frame).__name__}; collect it first.")
    if len(frame.shape) == 1:
        name = str(frame.name) if frame.name not in (None, "") else None
        column = read_column(frame, name or "x0")
        return _assemble([column], (name,) if name else None, len(frame))
    names = tuple(map(str, frame.columns))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Column names must be unique; got {repeated[0]!r} twice.")
    if library_of(frame) == "polars":
        series = frame.get_columns()
    elif all(isinstance(t, np.dtype) and t.kind in "biuf" for t in frame.dtypes):
        values = frame.to_numpy(dtype=np.float64)
        return Table(values, Schema(len(names), names, empty=_empty_columns(values)))
    else:
        series = [column for _, column in frame.items()]
    columns = [read_column(*pair) for pair in zip(series, names, strict=True)]
    return _assemble(columns, names, len(frame))


def _empty_columns(values: Matrix) -> frozenset[int]:
    return frozenset(np.flatnonzero(np.isnan(values).all(axis=0)).tolist())


def _assemble(
    columns: Sequence[Column], names: tuple[str, ...] | None, n_rows: int
) -> Table:
    values = np.empty((n_rows, len(columns)), order="F")
    for j, column in enumerate(columns):
        values[:, j] = column.values
    levels = {j: c.levels for j, c in enumerate(columns) if c.kind == "text"}
    dates = frozenset(j for j, c in enumerate(columns) if c.kind == "date")
    schema = Schema(len(columns), names, levels, dates, _empty_columns(values))
    return Table(values, schema)


def _refuse_infinity(table: Table) -> None:
    values, schema = table.values, table.schema
    if values.dtype.kind != "f":
        return
    if is_sparse(values):
        found = values.indices[np.isinf(values.data)]
    else:
        has_infinity = np.zeros(schema.n_columns, dtype=bool)
        step = max(1, _CELLS_PER_SCAN // schema.n_columns)
        for start in range(0, len(values), step):
            infinite = np.isinf(values[start : start + step])
            if infinite.any():
                has_infinity |= infinite.any(axis=0)
        found = np.flatnonzero(has_infinity)
    if found.size:
        raise ValueError(
            f"Column {schema.name(int(found.min()))!r} contains infinity. Replace it "
            "with a finite value, or with NaN to count it as missing."
        )
