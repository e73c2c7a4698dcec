"""Read any table as one matrix of numbers plus a description of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..._core.matrices import is_sparse
from ..._core.memory import slices
from ..._format import format_value
from ..._storage import stored
from ..._typing import Matrix, TableLike
from .cells import Kind, read_text
from .columns import (
    CATEGORY,
    Column,
    as_narwhals,
    as_readable,
    fits_doubles,
    fits_numpy,
    has_long,
    is_dask,
    read_array,
    read_series,
    repeated_name,
    validate,
)


@stored("Schema")
@dataclass(frozen=True)
class Schema:
    """What a table's columns are called and what they hold.

    `names` is None for a table without names. `levels` has an entry for each text
    or category column, by position. `empty` lists the columns of a frame that hold
    no value, and therefore fit any kind. `styles` has those of `Column`. `blanks` has
    the words, such as "n/a", that count as empty cells among numbers or dates.
    `is_parsed` says that some numbers came as text. The `spelled` columns came wholly
    as text, so ``02134`` and ``2134`` are two of their categories.
    """

    n_columns: int
    names: tuple[str, ...] | None = None
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dates: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()
    styles: dict[int, str] = field(default_factory=dict)
    blanks: dict[int, tuple[str, ...]] = field(default_factory=dict)
    is_parsed: bool = False
    spelled: frozenset[int] = frozenset()

    @property
    def all_names(self) -> list[str]:
        """What each column is called, also if the table gave it no name."""
        return list(map(self.name, range(self.n_columns)))

    def name(self, column: int) -> str:
        """Return a column's name, or scikit-learn's stand-in for one."""
        return f"x{column}" if self.names is None else self.names[column]

    def show(self, column: int, value: float | str) -> str:
        """Return a number, or a category by code or name, as the table shows it."""
        kind, style = self.kind(column), self.styles.get(column, "")
        if kind != "text":
            return format_value(float(value), kind, style)
        level = value if isinstance(value, str) else self.levels[column][int(value)]
        cell = read_text(level)
        is_plain = cell.kind == "text" or style in ("", CATEGORY)
        is_plain |= column in self.spelled and style.isdigit()
        return level if is_plain else format_value(cell.value, cell.kind, style)

    def kind(self, column: int) -> Kind:
        """Return what a column holds."""
        if column in self.levels:
            return "text"
        return "date" if column in self.dates else "number"


@stored("Table")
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
        values = self.values
        is_listed = isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"
        if is_listed and type(values) is np.ndarray and values.flags.c_contiguous:
            # This is several times as quick as indexing.
            return Table(values.take(rows, axis=0), self.schema)
        return Table(values[rows], self.schema)


def read_table(data: TableLike, *, literal: bool = False, finite: bool = True) -> Table:
    """Read a frame, Series, list, array or sparse matrix. A vector is one column.

    With `literal`, text is taken as it stands, and never as a number or a date.
    Infinity is refused if the cells must be `finite`.
    """
    if isinstance(data, Table):
        return data
    table = _read(data, literal)
    if table.schema.n_columns == 0:
        raise ValueError(
            f"Found a table with 0 feature(s) (shape={table.values.shape}) while a "
            "minimum of 1 is required."
        )
    if finite:
        _refuse_infinity(table)
    return table


def check_features(estimator: Any, X: TableLike, *, reset: bool) -> TableLike:
    """Record or check the columns as scikit-learn does. Return `X` with a shape."""
    if is_dask(X):
        raise TypeError(
            f"{type(estimator).__name__} takes rows in memory; got a Dask collection. "
            "Compute it first, or pass it to two_sample_test."
        )
    if as_narwhals(X) is None and not hasattr(X, "shape"):
        X = _as_array(X)
    if len(getattr(X, "shape", [0])) == 1:
        raise ValueError(
            "Expected a table with rows and columns, got a 1D array. Reshape your data "
            "with X.reshape(-1, 1), or X.to_frame(), if it is a single column."
        )
    if not X.shape[0]:
        raise ValueError(f"X has no rows: its shape is {X.shape}.")
    validate(estimator, X, reset=reset, skip_check_array=True)
    return X


def _read(data: TableLike, literal: bool) -> Table:
    if is_sparse(data):
        return _read_sparse(data)
    if (frame := as_readable(data)) is not None:
        return _read_frame(frame, literal)
    array = _as_array(data)
    if array.dtype.names:
        columns = [read_array(array[name], name, literal) for name in array.dtype.names]
        return _assemble(columns, array.dtype.names, len(array))
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(
            f"Expected a table of rows and columns; got a {type(data).__name__} of "
            f"shape {array.shape}."
        )
    if fits_doubles(array) or (literal and array.dtype.kind in "iu"):
        return Table(array, Schema(array.shape[1]))
    columns = [read_array(column, f"x{j}", literal) for j, column in enumerate(array.T)]
    return _assemble(columns, None, len(array))


def _as_array(data: TableLike) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        cells = data.data.astype(np.float64 if fits_doubles(data.data) else object)
        cells[np.ma.getmaskarray(data)] = np.nan
        return cells
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows must all have one length: {error}") from None
    kind = array.dtype.kind
    if isinstance(data, list | tuple) and (
        kind in "US" or (kind == "f" and has_long(array))
    ):
        # In mixed rows, NumPy has turned numbers into text, or long ones into floats.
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


def _read_frame(frame: Any, literal: bool) -> Table:
    if isinstance(frame, nw.Series):
        name = str(frame.name) if frame.name not in (None, "") else None
        column = read_series(frame, name or "x0", literal)
        return _assemble([column], (name,) if name else None, len(frame))
    names = tuple(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise repeated_name(names)
    if names and all(map(fits_numpy, dtypes := frame.schema.dtypes())):
        # Thousands of columns are far quicker to take at once.
        values = frame.to_numpy()
        has_whole = any(dtype.is_integer() for dtype in dtypes)
        if values.dtype.kind in "iuf" and not (has_whole and has_long(values)):
            values = values.astype(np.float64, copy=False)
            schema = Schema(len(names), names, empty=_empty_columns(values))
            return Table(values, schema)
    pairs = zip(frame.iter_columns(), names, strict=True)
    columns = [read_series(series, name, literal) for series, name in pairs]
    return _assemble(columns, names, len(frame))


def _empty_columns(values: Matrix) -> frozenset[int]:
    return frozenset(np.flatnonzero(np.isnan(values).all(axis=0)).tolist())


def _assemble(
    columns: Sequence[Column], names: tuple[str, ...] | None, n_rows: int
) -> Table:
    values = np.empty((n_rows, len(columns)), order="F")
    for j, column in enumerate(columns):
        values[:, j] = column.values
    schema = Schema(
        len(columns),
        names,
        levels={j: c.levels for j, c in enumerate(columns) if c.kind == "text"},
        dates=frozenset(j for j, c in enumerate(columns) if c.kind == "date"),
        empty=_empty_columns(values),
        styles={j: c.style for j, c in enumerate(columns) if c.style},
        is_parsed=any(c.is_parsed for c in columns),
        spelled=frozenset(j for j, c in enumerate(columns) if c.is_spelled),
    )
    return Table(values, schema)


def _refuse_infinity(table: Table) -> None:
    values, schema = table.values, table.schema
    if values.dtype.kind != "f":
        return
    if is_sparse(values):
        found = values.indices[np.isinf(values.data)]
    else:
        cuts = slices(len(values), schema.n_columns, 2**22)
        blocks = (np.isinf(values[cut]) for cut in cuts)
        found = np.flatnonzero(sum(b.any(axis=0) for b in blocks if b.any()))
    if found.size:
        raise ValueError(
            f"Column {schema.name(int(found.min()))!r} contains infinity. Replace it "
            "with a finite value, or with NaN to count it as missing."
        )
