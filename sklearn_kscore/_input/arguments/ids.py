"""Read groups and strata: as columns of the samples, or beside them."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._core.matrices import dense
from ..._typing import Ints, TableLike
from ..notes import warn_user
from ..reading.cells import shared_name
from ..reading.columns import as_narwhals, column_as_array, factorize, is_dask, is_lazy
from ..reading.headers import find_column
from .labels import refuse_missing


def read_ids(ids: Any, n_rows: int, role: str) -> tuple[Ints, list[Any]]:
    """Number groups or strata in order of appearance, and return their names too."""
    array = column_as_array(ids)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{role} must have one entry for each of the {n_rows} rows; got "
            f"{f'shape {array.shape}' if array.ndim else repr(ids)}."
        )
    refuse_missing(array, role)
    if array.dtype.kind != "O":
        codes, distinct = number_in_order(array)
        return codes, distinct.tolist()
    try:
        places, cells = factorize(array.tolist())
    except TypeError as error:
        raise TypeError(
            f"{role} must hold one value per row; got an {error}."
        ) from None
    if len(set(map(type, cells))) == 1:
        return places, cells
    # A day may be a date in one table, and a timestamp or text in the other.
    merged, names = factorize(list(map(shared_name, cells)))
    return merged[places], names


def number_in_order(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Number the distinct values as they first appear, and return them too."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], distinct[order]


def _names_in(sample: TableLike) -> tuple[list[Any], list[Any]]:
    """Return a frame's column names, and those of its index's levels."""
    frame = sample if is_lazy(sample) else as_narwhals(sample)
    levels = getattr(getattr(sample, "index", None), "names", ())
    named = [] if is_dask(sample) else [name for name in levels if name is not None]
    return list(getattr(frame, "columns", ())), named


def named_columns(ids: Any, samples: Sequence[TableLike], role: str) -> list[Any]:
    """Return the columns that `ids` names; none if it holds one entry per row."""
    if ids is None:
        return []
    known = [[*columns, *levels] for columns, levels in map(_names_in, samples)]

    def is_known(name: Any) -> bool:
        return all(find_column(name, names) is not None for names in known)

    if np.isscalar(ids) or (isinstance(ids, tuple) and ids in known[0]):
        names = [ids]
    elif isinstance(ids, list | tuple) and 0 < len(ids) < len(known[0]):
        # A short list could also have one entry per row. It is read as names if its
        # entries are distinct and at least one of them is a column.
        is_names = len(set(map(str, ids))) == len(ids) and any(map(is_known, ids))
        names = list(ids) if is_names else []
    else:
        names = []
    for name in names:
        if not is_known(name):
            raise ValueError(
                f"{role}={name!r} names no column of every sample. Pass the name of a "
                "data frame's column, a list of names, or one entry per row."
            )
    return names


def split_off(sample: TableLike, names: Sequence[Any]) -> tuple[TableLike, list[Any]]:
    """Return a frame without some columns or index levels, and those as arrays."""
    if not names:
        return sample, []
    frame, (columns, levels) = as_narwhals(sample), _names_in(sample)
    found = [find_column(name, [*columns, *levels]) or 0 for name in names]
    arrays = [
        frame[:, j]
        if j < len(columns)
        else sample.index.get_level_values(levels[j - len(columns)])
        for j in found
    ]
    rest = frame[:, [j for j in range(len(columns)) if j not in found]]
    if not rest.columns:
        raise ValueError(f"No column is left to compare besides {list(names)}.")
    return rest.to_native(), list(map(column_as_array, arrays))


def join_ids(parts: Sequence[Sequence[Any]], role: str) -> Any:
    """Return one entry per row, from each part's arrays of the named columns."""
    columns = []
    for arrays in zip(*parts, strict=True):
        is_alike = len({array.dtype for array in arrays}) == 1
        joined = np.concatenate(arrays, dtype=None if is_alike else object)
        codes, names = read_ids(joined, len(joined), role)
        columns.append(
            np.fromiter(names, object)[codes] if joined.dtype == object else joined
        )
    if len(columns) == 1:
        return columns[0]
    return np.fromiter(zip(*(c.tolist() for c in columns), strict=True), object)


def align_with_rows(entries: Any, samples: Sequence[TableLike], role: str) -> Any:
    """Return one entry per row. A pandas Series follows its index where it can."""
    if is_dask(entries):
        warn_user(
            f"{role} is computed apart from the rows, and matched to them by position. "
            "After a merge or a shuffle, their orders differ: pass the column's name."
        )
    if not nw.dependencies.is_pandas_series(entries):
        return entries
    frames = [as_narwhals(sample) for sample in samples]
    indexes = [None if f is None else nw.maybe_get_index(f) for f in frames]
    if any(rows is None for rows in indexes):
        return entries
    first: Any = indexes[0]
    rows, index = first.append(indexes[1:]), entries.index
    if index.equals(rows):
        return entries
    if index.is_unique and rows.is_unique and rows.isin(index).all():
        if len(index) == len(rows):  # then using it by position would have passed too
            warn_user(
                f"{role} is a Series in another order than the rows, and was matched "
                f"to them by its index. To match by position, pass {role}.to_numpy()."
            )
        return entries.loc[rows]
    if len(index) == len(rows) and not _counts_up(index):
        warn_user(
            f"{role} is a Series whose index does not follow the rows', so it was "
            f"matched by position. Pass a column's name, or {role}.to_numpy() if "
            "that is right."
        )
    return entries


def _counts_up(index: Any) -> bool:
    return bool(index.nlevels == 1 and np.array_equal(index, np.arange(len(index))))


def ids_of_fit(X: TableLike, ids: Any, role: str) -> tuple[Any, list[Any]]:
    """Return the groups or strata of a `fit` by row, and the columns that they name."""
    if names := named_columns(ids, [X], role):
        return join_ids([split_off(X, names)[1]], role), names
    return align_with_rows(ids, [X], role), []


def positions_of(X: TableLike, names: Sequence[Any]) -> tuple[int, ...]:
    """Return the positions of the named columns. Levels of an index have none."""
    found = (find_column(name, _names_in(X)[0]) for name in names)
    return tuple(j for j in found if j is not None)


def blank(X: TableLike, positions: Sequence[int]) -> TableLike:
    """Return `X` with zeros in some columns, so that nothing is learned from them."""
    if not positions or np.shape(X)[1:] <= (max(positions),):
        return X  # a wrong shape gets its error where the rows are read
    if (frame := as_narwhals(X)) is None:
        cells = dense(X).copy()
        cells[:, positions] = 0
        return cells
    zeros = (nw.nth(j).is_null().cast(nw.Float64) * 0 for j in positions)
    return frame.with_columns(zeros).to_native()


def without_columns(X: TableLike, positions: Sequence[int]) -> TableLike:
    """Return a frame or an array without some columns."""
    kept = [j for j in range(X.shape[1]) if j not in positions]
    frame = as_narwhals(X)
    return X[:, kept] if frame is None else frame[:, kept].to_native()
