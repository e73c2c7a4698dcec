"""Read a table's column of times, and cut its other columns into windows."""

import datetime as dt
from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple, Protocol, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from .. import _limits as limits
from .._core.matrices import dense
from .._format import format_count, quote
from .._input.reading.alignment import align_tables, drop_unused_levels, select_columns
from .._input.reading.cells import fits_python, read_text
from .._input.reading.columns import LONG, as_narwhals, as_times
from .._input.reading.headers import read_columns
from .._input.reading.tables import Schema, Table, read_table
from .._typing import Floats, Ints, TableLike
from .calendar import Clock, is_offset, zone_of

T = TypeVar("T")
_MOST_SHOWN = 7


class Windows(Protocol):
    """Windows that can be visited as often as needed. `sizes` is by key, in order."""

    clock: Clock
    sizes: dict[int, int]

    def map(self, function: Callable[[int, Table], T], keys: list[int]) -> list[T]:
        """Return a function of each of some windows' key and rows."""


class LocalWindows:
    """Rows in memory. `keys` has their windows, if the rows alone do not tell.

    With `is_new`, a history will decide whether long whole numbers are codes.
    """

    def __init__(
        self,
        X: TableLike,
        clock: Clock,
        n_before: int = 0,
        keys: Ints | None = None,
        *,
        is_new: bool = False,
    ) -> None:
        self._table, self.times, self.clock = _read(X, clock, is_new)
        keys = self.clock.keys(self.times, n_before) if keys is None else keys
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        rows = np.split(order, starts)[1:]
        self._rows = dict(zip(distinct.tolist(), rows, strict=True))
        self.sizes = {key: len(rows) for key, rows in self._rows.items()}

    def map(self, function: Callable[[int, Table], T], keys: list[int]) -> list[T]:
        return [function(key, self._window(key)) for key in keys]

    def _window(self, key: int) -> Table:
        table = drop_unused_levels(self._table.take(self._rows[key]))
        return Table(dense(table.values).astype(np.float64), table.schema)


def _read(X: TableLike, clock: Clock, is_new: bool) -> tuple[Table, Floats, Clock]:
    """Return the watched columns, the rows' times, and the clock with their zone."""
    shape = X.shape if hasattr(X, "shape") else [len(X)] if isinstance(X, Sized) else []
    if 0 in shape[:1]:
        return Table(np.empty((0, 0)), Schema(0)), np.empty(0), clock
    X = with_time_as_column(X, clock.time)
    table = read_table(X)
    schema, times = table.schema, np.arange(len(table)) * 1.0
    if schema.n_columns > limits.MONITOR_COLUMNS:
        raise ValueError(
            f"DriftMonitor takes at most {limits.MONITOR_COLUMNS:,} columns; got "
            f"{schema.n_columns:,}. Reduce them in a Pipeline."
        )
    if clock.time is not None:
        names = list(map(schema.name, range(schema.n_columns)))
        j = find_time(clock.time, names)
        found = read_times(X, table, j, clock)
        clock = clock.set_to(found.zones)
        times = clock.shown(found.values)
        rest = [i for i in range(len(names)) if i != j]
        kept = schema.names and tuple(names[i] for i in rest)
        table = select_columns(table, rest, kept)
    return align_tables([table], keeps_long=is_new)[0], times, clock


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


def read_times(X: TableLike, table: Table, j: int, clock: Clock) -> Times:
    """Read column `j` of `table`, which is what `read_table` made of `X`."""
    schema, style = table.schema, table.schema.styles.get(j)
    values: Floats = dense(table.values[:, [j]])[:, 0].astype(np.float64)
    if n_empty := int(np.isnan(values).sum()):
        raise ValueError(
            f"time={clock.time!r} is empty in {format_count(n_empty, 'row')}. "
            "Fill or drop them."
        )
    if clock.is_dated and (style == LONG or schema.kind(j) == "number"):
        raise _not_dates(clock, "got numbers. Convert it")
    if j in schema.levels:
        levels, codes = schema.levels[j], values.astype(np.intp)
        if style == LONG:
            ranks = np.argsort(np.argsort(np.array([*map(int, levels)], dtype=object)))
            return Times(ranks[codes] * 1.0, {"": 0.0}, is_ranked=True)
        values = _values_of_text(levels, codes, clock)
    zones = _zones(X, j, values) if style == "zoned" else {"": values.max()}
    return Times(values, zones)


def _not_dates(clock: Clock, fault: str) -> ValueError:
    return ValueError(
        f"time={clock.time!r} must hold dates, or ISO text such as 2024-01-31; "
        f"{fault}, for example with pandas.to_datetime."
    )


def _values_of_text(levels: Sequence[str], codes: Ints, clock: Clock) -> Floats:
    """Read categories as times, or show the cells that are none."""
    cells = [read_text(level) for level in levels]
    kinds = np.array([cell.kind for cell in cells])[codes]
    is_counted = not clock.is_dated and np.mean(kinds == "number") > 0.5
    bad = codes[kinds != ("number" if is_counted else "date")]
    if not len(bad):
        return np.array([cell.value for cell in cells])[codes]
    shown = [quote(levels[i][:40]) for i in list(dict.fromkeys(bad))[:_MOST_SHOWN]]
    raise _not_dates(
        clock,
        f"got something else in {len(bad):,} of {len(codes):,} rows, such as "
        f"{', '.join(shown)}. Drop those rows or convert them",
    )


def _zones(X: TableLike, j: int, moments: Floats) -> dict[str, float]:
    """Return the latest moment in each time zone of a column."""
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
