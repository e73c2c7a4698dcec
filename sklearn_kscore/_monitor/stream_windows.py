"""The windows of a stream. Only the rows' times and a few windows are in memory."""

from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._input.reading.columns import take_rows
from .._input.reading.streams import Stream, with_progress
from .._input.reading.tables import Table, read_table
from .._typing import Floats, Ints, TableLike
from .intake import flattened
from .windows import LocalWindows, Times, read_times

# The cells of the windows that are read together, a budget of memory.
_CELLS = 2**23


class StreamWindows(LocalWindows):
    """Windows that are read when they are visited. Rows in time order take one pass."""

    def _read(self, X: Stream) -> Floats:
        self._stream, is_strict = X, not self._is_new
        self._loaded: Ints = np.empty(0, np.intp)
        # The pass that is under way, its latest chunk, and where that begins.
        self._pass: tuple[Iterator[Any], Any, int] | None = None
        self._name_columns(X.columns)

        def read(j: int) -> Times:
            column = X.select([X.columns[j]]).in_memory(np.inf)
            table = read_table(column, finite=is_strict)
            return read_times(column, table, 0, self.clock, is_strict=is_strict)

        return self._moments_of(read, lambda: sum(map(len, X.select(X.columns[:1]))))

    def _take(self, key: int) -> Table:
        rows = self._rows[key]
        if not np.isin(rows[0], self._loaded):
            later = [at for k, at in self._rows.items() if k >= key]
            cells = accumulate(len(at) * len(self.names) for at in later)
            n_windows = len(list(takewhile(lambda n: n <= _CELLS, cells))) or 1
            self._loaded = np.sort(np.concatenate(later[:n_windows]))
            frame = self._load(self._loaded)
            frame = flattened(frame) if self._is_new else frame
            table = read_table(frame, finite=not self._is_new)
            self._table = self._watched(table, is_partial=True)
        return self._table.take(np.searchsorted(self._loaded, rows))

    def _load(self, rows: Ints) -> TableLike:
        """Return the rows at some rising positions. A pass goes on if it can."""
        if self._pass is None or self._pass[2] > rows[0]:
            n_rows = sum(self.sizes.values())
            chunks = with_progress(iter(self._stream), "Reading", n_rows)
            self._pass = chunks, next(chunks), 0
        (chunks, chunk, start), parts = self._pass, []
        while True:
            first, stop = np.searchsorted(rows, [start, start + len(chunk)])
            parts.append(nw.from_native(take_rows(chunk, rows[first:stop] - start)))
            if stop == len(rows):
                self._pass = chunks, chunk, start
                return nw.concat(parts).to_native()
            start, chunk = start + len(chunk), next(chunks, None)
            if chunk is None:
                raise ValueError("The source gave fewer rows when it was read again.")
