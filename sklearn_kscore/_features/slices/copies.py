"""Rows that repeat: exactly, but for an ID, or nearly. Rows are compared by hash."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..._core.columns import quantile_positions
from ..._core.equality import hash_rows
from ..._core.matrices import is_sparse
from ..._input.audit.keys import could_name_rows
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools
from ..cells import Cells
from ..tallies import Tallied
from .base import Family, Listed, Slice

_COPIES = Family(1.0, 1.0)
# Near copies share a cell of this width in every number, in units of its middle half.
# The offset keeps round values away from the lines of that grid.
_GRID, _OFFSET = 0.25, 0.3679
# In fewer numbers, rows would share a cell by chance. In more, a near copy would be
# likely to cross some line of the grid.
_FEWEST_GRIDDED, _MOST_GRIDDED = 3, 24
# Beyond this many rows, copies are sought in a part of them, chosen by their hashes.
MOST_HASHES = 2**21


@stored("Copies")
@dataclass(frozen=True, eq=False)
class Copies(Slice):
    """The rows that have a copy in their table, or whose hash is among `keys`.

    The columns `apart_from` are ignored, and those in `steps` are rounded.
    """

    apart_from: tuple[int, ...] = ()
    steps: dict[int, float] = field(default_factory=dict)
    keys: NDArray[np.uint64] | None = None

    kind, can_narrow = "copies", False

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        """Return the ways in which rows may repeat: exactly, and perhaps nearly."""
        schema, n_columns = pilot.cells.schema, pilot.cells.schema.n_columns
        if is_sparse(pilot.cells.table.values):
            return [Listed(cls(()), _COPIES)]
        ids, steps = [], {}
        for j, tally in pilot.tallies.items():
            # Where an ID repeats, its rows are exact copies and should be named so.
            values = tally.values // 1 if j in schema.dates else tally.values
            if could_name_rows(values, tally.counts.sum(), most_ties=0):
                ids.append(j)
            elif schema.kind(j) == "number" and len(tally.values) > 20:
                low, high = values[quantile_positions(tally.weights, [0.25, 0.75])]
                if 0 < high / 2 - low / 2 < 1e300:
                    steps[j] = float(_GRID * (high - low))
        apart_from = tuple(ids) if len(ids) < n_columns else ()
        rules = [cls((), apart_from)]
        if len(steps) >= _FEWEST_GRIDDED and len(pilot.tallies) == n_columns:
            ignored = dict.fromkeys(list(steps)[_MOST_GRIDDED:], np.inf)
            rules.append(cls((), apart_from, steps | ignored))
        return [Listed(rule, _COPIES) for rule in rules]

    def hashes(self, cells: Cells) -> NDArray[np.uint64]:
        """Return a hash that a row shares with its copies in any table."""
        values, schema = cells.table.values, cells.schema
        if schema.levels or self.apart_from or self.steps:
            values = np.array(values, dtype=np.float64, order="F")
            for j in schema.levels.keys() - set(self.apart_from):
                values[:, j] = np.r_[cells.checksums(j), np.nan][cells.names(j)[1]]
            values[:, list(self.apart_from)] = 0
            for j, step in self.steps.items():
                with np.errstate(over="ignore"):
                    values[:, j] = np.floor(values[:, j] / step + _OFFSET)
        return hash_rows(values)

    def rows(self, cells: Cells) -> Bools:
        if self.keys is not None:
            return np.isin(self.hashes(cells), self.keys)
        hashes = self.hashes(cells)
        _, at, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        return np.asarray(sizes[at] > 1)

    def name(self, schema: Schema) -> str:
        names = [schema.name(j) for j in self.apart_from]
        verb = "nearly repeat" if self.steps else "repeat"
        if not names:
            return f"rows that {verb}"
        more = " and others" if len(names) > 3 else ""
        return f"rows that {verb} but for {', '.join(names[:3])}{more}"

    def measure_name(self, schema: Schema) -> str:
        return f"the share of {self.name(schema)}"


def key_limit(n_rows: int) -> np.uint64:
    """Return the largest key to keep, among this many rows."""
    return np.uint64(int(min(MOST_HASHES / n_rows, 1) * (2**64 - 2**12)))
