"""Read single columns of a table, and look their values up."""

import zlib
from collections.abc import Mapping
from functools import cached_property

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
            self._names[j] = self._find_names(j)
        return self._names[j]

    def checksums(self, j: int) -> Ints:
        """Return a number for each of the `names` that any table would give it."""
        sums = [zlib.crc32(name.encode(errors="replace")) for name in self.names(j)[0]]
        return np.array(sums, dtype=np.int64)

    def _find_names(self, j: int) -> tuple[list[str], Ints]:
        levels = self.schema.levels.get(j, ())
        codes = integer_codes(self[j]) + 1
        is_used = np.bincount(codes, minlength=len(levels) + 1) > 0
        is_used[0] = False
        used = np.flatnonzero(is_used).tolist()
        return [levels[at - 1] for at in used], (is_used.cumsum() - 1)[codes]

    def value(self, j: int, cell: float) -> float | str:
        """Return a cell as rules hold it: a number, or the name of a category."""
        return self.schema.levels[j][int(cell)] if j in self.schema.levels else cell

    def places(self, j: int, positions: Mapping[str, int]) -> Ints:
        """Look each row's category up in `positions`; -1 if it is not there."""
        names, codes = self.names(j)
        return np.array([*(positions.get(name, -1) for name in names), -1])[codes]


def find_sorted(wanted: Floats, cells: Floats) -> Ints:
    """Return each cell's position among the sorted `wanted`; -1 if it is not there."""
    if not len(wanted):
        return np.full(len(cells), -1)
    at = np.minimum(np.searchsorted(wanted, cells), len(wanted) - 1)
    return np.where(wanted[at] == cells, at, -1)
