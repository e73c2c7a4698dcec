"""Read single columns of a table, and look their values up."""

import zlib
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._core.columns import integer_codes
from .._core.matrices import dense, is_sparse
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix


class Cells:
    """A table's columns, each taken out once."""

    def __init__(self, table: Table) -> None:
        self.table, self.schema = table, table.schema
        # The traits of columns, by position and name.
        self.derived: dict[tuple[int, str], Cells] = {}
        self._columns: dict[int, Floats] = {}
        self._names: dict[int, tuple[list[str], Ints]] = {}

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def _by_column(self) -> Matrix:
        values = self.table.values
        return values.tocsc() if is_sparse(values) else values

    def __getitem__(self, j: int) -> Floats:
        if j not in self._columns:
            cells = dense(self._by_column[:, j : j + 1])[:, 0]
            self._columns[j] = np.ascontiguousarray(cells, dtype=np.float64)
        return self._columns[j]

    def names(self, j: int) -> tuple[list[str], Ints]:
        """Return the categories that occur, and each row's place among them, or -1."""
        if j not in self._names:
            levels, codes = self.schema.levels.get(j, ()), integer_codes(self[j])
            used = np.flatnonzero(np.bincount(codes + 1)[1:])
            places = np.full(len(levels) + 1, -1)
            places[used] = np.arange(len(used))
            self._names[j] = [levels[at] for at in used.tolist()], places[codes]
        return self._names[j]

    def checksums(self, j: int) -> Ints:
        """Return a number for each of the `names` that any table would give it."""
        sums = [zlib.crc32(name.encode(errors="replace")) for name in self.names(j)[0]]
        return np.array(sums, dtype=np.int64)

    def by_name(self, j: int, function: Callable[[str], Any], empty: Any) -> Any:
        """Return a function of each row's category, computed once for each name."""
        names, codes = self.names(j)
        return np.array([*map(function, names), empty])[codes]

    def value(self, j: int, cell: float) -> float | str:
        """Return a cell as rules hold it: a number, or the name of a category."""
        return self.schema.levels[j][int(cell)] if j in self.schema.levels else cell

    def places(self, j: int, positions: Mapping[str, int]) -> Ints:
        """Look each row's category up in `positions`; -1 if it is not there."""
        return np.asarray(self.by_name(j, lambda name: positions.get(name, -1), -1))


def find_sorted(wanted: Floats, cells: Floats) -> Ints:
    """Return each cell's position among the sorted `wanted`; -1 if it is not there."""
    if not len(wanted):
        return np.full(len(cells), -1)
    at = np.minimum(np.searchsorted(wanted, cells), len(wanted) - 1)
    return np.where(wanted[at] == cells, at, -1)
