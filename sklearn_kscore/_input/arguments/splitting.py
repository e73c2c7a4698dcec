"""Apply `by` and `ignore` to the user's tables, before they are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._format import format_some
from ..._typing import Ints, TableLike
from ..reading.columns import as_narwhals, column_as_array, is_dask, is_lazy, take_rows
from ..reading.headers import find_column, read_columns
from ..reading.streams import Stream, as_stream
from .ids import align_with_rows, named_columns, read_ids, split_off


class SplitTable(NamedTuple):
    """The samples of one table, their names, and the places of their rows in it.

    `rows` is None for a frame that is not in memory.
    """

    samples: list[TableLike]
    names: tuple[Any, ...]
    rows: Ints | None

    def reordered(self, ids: Any, table: TableLike, role: str) -> Any:
        """Let an argument that has one entry per row follow the rows."""
        table = as_stream(table)
        if ids is None or named_columns(ids, [table], role):
            return ids
        if self.rows is None:
            raise ValueError(
                f"With by and a frame that is not in memory, {role} must name a column."
            )
        entries = column_as_array(align_with_rows(ids, [table], role))
        # A wrong length gets its error where the entries are read.
        return entries[self.rows] if entries.shape == self.rows.shape else entries


def split_by(table: TableLike, by: Any) -> SplitTable:
    """Make a sample of each value in the column `by`, in sorted or declared order."""
    if np.ndim(by) and not isinstance(by, tuple):
        raise ValueError(
            "by must be the name of one column. For labels beside the table, use "
            "TwoSampleTest().fit(X, y)."
        )
    if isinstance(table := as_stream(table), Stream):
        table = table.in_memory()
    if _names(table) is None:
        raise ValueError(f"by={by!r} needs a data frame; got {type(table).__name__}.")
    if is_lazy(table) or by not in getattr(getattr(table, "index", None), "names", ()):
        columns = _names(table) or []
        (j,) = read_columns("by", [by], [*map(str, columns)], len(columns))
        by = columns[j]
    if isinstance(table, Stream):
        chunks = (as_narwhals(chunk)[:, 0].unique() for chunk in table.select([by]))
        seen = np.concatenate(list(map(column_as_array, chunks)))
        names = _in_order(read_ids(seen, len(seen), "by")[1], None)
        return SplitTable([table.where(by, v).drop([by]) for v in names], names, None)
    if is_dask(table):
        found = table[by].drop_duplicates().compute()
        names = _in_order(read_ids(found, len(found), "by")[1], found)
        parts = [table[table[by] == name].drop(columns=by) for name in names]
        return SplitTable(parts, names, None)
    rest, (cells,) = split_off(table, [by])
    codes, found = read_ids(cells, len(cells), "by")
    names = _in_order(found, table[by] if by in (_names(table) or ()) else None)
    if len(names) > len(cells) / 2:
        raise ValueError(
            f"by={by!r} has {len(names):,} values in {len(cells):,} rows, and each "
            "sample needs at least 2 rows."
        )
    rows = [np.flatnonzero(codes == found.index(name)) for name in names]
    return SplitTable([take_rows(rest, at) for at in rows], names, np.concatenate(rows))


def _in_order(values: list[Any], column: Any) -> tuple[Any, ...]:
    declared = list(getattr(getattr(column, "dtype", None), "categories", ()))
    if all(value in declared for value in values):
        return tuple(sorted(values, key=declared.index))
    is_one_type = len(set(map(type, values))) == 1
    return tuple(sorted(values, key=None if is_one_type else str))


def describe_values(by: Any, names: Sequence[Any]) -> str:
    """Say how many values the column `by` has, and which."""
    return f"by={by!r} has {len(names):,}: {format_some([*map(repr, names)], 5)}"


def spoken_values(by: Any, names: Sequence[Any]) -> tuple[str, ...]:
    """Return the samples' names in a sentence: the value 1 is ``month 1``."""
    return tuple(
        name if isinstance(name, str) and name[:1].isalpha() else f"{by} {name}"
        for name in names
    )


def _names(table: TableLike) -> list[Any] | None:
    names = getattr(table if is_lazy(table) else as_narwhals(table), "columns", None)
    return None if names is None else list(names)


def ignored_names(ignore: Any, samples: Sequence[TableLike]) -> list[Any]:
    """Return the columns of frames that `ignore` names. One sample may lack them."""
    names = list(dict.fromkeys(name for s in samples for name in _names(s) or ()))
    if not names:
        return []
    found = read_columns("ignore", ignore, [*map(str, names)], len(names))
    return [names[j] for j in found]


def without_ignored(
    samples: Sequence[TableLike], ignore: Any
) -> tuple[list[TableLike], Any]:
    """Drop the columns of frames. Arrays keep theirs, so `ignore` is then handed on.

    What can be streamed becomes a `Stream`.
    """
    samples = list(map(as_stream, samples))
    if ignore is None or not all(map(_names, samples)):
        return samples, ignore
    ignored, rests = ignored_names(ignore, samples), []
    for sample in samples:
        columns = _names(sample) or ()
        present = [name for name in ignored if find_column(name, columns) is not None]
        if is_lazy(sample):
            rests.append(sample.drop(columns=present))
        else:
            rests.append(split_off(sample, present)[0])
    return rests, None
