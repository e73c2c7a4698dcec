"""Find the column of times, and read it with its time zones."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._core.matrices import dense
from .._format import format_count, quote
from .._input.reading.cells import fits_python, read_text
from .._input.reading.columns import LONG
from .._input.reading.frames import as_narwhals, as_times
from .._input.reading.headers import read_columns
from .._input.reading.tables import Table
from .._typing import Floats, TableLike
from .zones import is_offset, zone_of

_MOST_SHOWN = 7


class Times(NamedTuple):
    """Moments in UTC, times without a zone, or numbers.

    `zones` has the latest value in each zone, with "" for none. `is_ranked` says that
    the values are the ranks of whole numbers that are too long for doubles.
    """

    values: Floats
    zones: dict[str, float]
    is_ranked: bool = False


def with_time_as_column(X: TableLike, time: Any) -> TableLike:
    """Move `time` out of a pandas index, if it is there."""
    if time is not None and time in getattr(getattr(X, "index", None), "names", ()):
        return X.reset_index(time, drop=time in X)
    return X


def find_time(time: Any, names: Sequence[str]) -> int:
    """Return the position of the column that `time` names or numbers."""
    found = read_columns("time", [time], names, len(names))
    if len(names) < 2:
        raise ValueError(f"time={time!r} is the only column, so none is left to watch.")
    return found[0]


def read_times(
    X: TableLike, table: Table, j: int, time: Any, *, needs_dates: bool
) -> Times:
    """Read column `j` of `table`, which is what `read_table` made of `X`."""
    schema, style = table.schema, table.schema.styles.get(j)
    values = dense(table.values[:, [j]])[:, 0].astype(np.float64)
    if n_empty := int(np.isnan(values).sum()):
        raise ValueError(
            f"time={time!r} is empty in {format_count(n_empty, 'row')}. "
            "Fill or drop them."
        )
    if needs_dates and (style == LONG or schema.kind(j) == "number"):
        raise _not_dates(time, "got numbers. Convert it")
    if j in schema.levels:
        levels, codes = schema.levels[j], values.astype(np.intp)
        if style == LONG:
            ranks = np.argsort(np.argsort(np.array([*map(int, levels)], dtype=object)))
            return Times(ranks[codes] * 1.0, {"": 0.0}, is_ranked=True)
        values = _values_of_text(levels, codes, time, needs_dates)
    if style != "zoned":
        return Times(values, {"": values.max()})
    return Times(values, _zones(X, j, values))


def _not_dates(time: Any, fault: str) -> ValueError:
    return ValueError(
        f"time={time!r} must hold dates, or ISO text such as 2024-01-31; {fault}, for "
        "example with pandas.to_datetime."
    )


def _values_of_text(
    levels: Sequence[str], codes: Any, time: Any, needs_dates: bool
) -> Any:
    """Read categories as times, or show the cells that are none."""
    cells = [read_text(level) for level in levels]
    kinds = np.array([cell.kind for cell in cells])[codes]
    is_counted = not needs_dates and np.mean(kinds == "number") > 0.5
    bad = codes[kinds != ("number" if is_counted else "date")]
    if not len(bad):
        return np.array([cell.value for cell in cells])[codes]
    shown = [quote(levels[i][:40]) for i in list(dict.fromkeys(bad))[:_MOST_SHOWN]]
    raise _not_dates(
        time,
        f"got something else in {len(bad):,} of {len(codes):,} rows, such as "
        f"{', '.join(shown)}. Drop those rows or convert them",
    )


def _zones(X: TableLike, j: int, moments: Floats) -> dict[str, float]:
    if isinstance(X, Table):
        return {"UTC": moments.max()}
    if (frame := as_narwhals(X)) is None:
        array = np.asarray(X, None if hasattr(X, "dtype") else object)
        cells = array[array.dtype.names[j]] if array.dtype.names else array[:, j]
    else:
        if (series := frame[:, j]).dtype == nw.Datetime:
            if (times := as_times(series)) is not None and not fits_python(times):
                raise ValueError(
                    f"time={series.name!r} holds dates at or beyond the years 1 and "
                    "9999, for which a time zone has no local time. Drop those rows."
                )
            # The type has one zone, but only a cell tells it alike in every library.
            first = series.head(1).to_list()[0]
            zone, is_fixed = zone_of(first), first.tzinfo.utcoffset(None) is not None
            if is_fixed or not is_offset(zone):
                return {zone.removesuffix("+00:00"): moments.max()}
        cells = series.to_list()
    return {_zone_of_cell(cells[i]): moments[i] for i in np.argsort(moments).tolist()}


def _zone_of_cell(cell: Any) -> str:
    if isinstance(cell, str):
        cell = dt.datetime.fromisoformat(cell.strip())
    return zone_of(cell) if isinstance(cell, dt.datetime) else ""
