"""Find which new rows are familiar, and how much each reference row counts."""

from collections.abc import Callable

import numpy as np

from .._format import format_list
from .._input.notes import warn_user
from .._input.reading.tables import Table
from .._typing import Bools, Floats
from .matching import match
from .overlap import log_ratio, outside, unfamiliar
from .pooled import Pooled, narrow, with_columns

# A column sets the samples apart if this share of the new rows lies outside its values.
_APART = 0.5
_MOST_NAMED = 5


class Columns:
    """At most a few hundred columns, as `Pooled` rows, and their old `positions`."""

    def __init__(
        self,
        table: Table,
        n_reference: int,
        rng: np.random.Generator,
        tell: Callable[[str], object],
    ) -> None:
        narrowed, self.positions = narrow(table, n_reference, tell)
        self.rows = Pooled(narrowed, n_reference, rng)

    def without_clocks(
        self, may_go: Callable[[int], bool], why: str, extra: Floats | None = None
    ) -> Pooled:
        """Leave out what sets the samples apart by itself, as a time or an ID does."""
        rows, shares = self.rows, outside(self.rows).mean(axis=0)
        gone = [
            at
            for at, j in enumerate(self.positions)
            if shares[at] > _APART and may_go(j)
        ]
        kept = [at for at in range(len(shares)) if at not in gone]
        if not kept and extra is None:
            return rows
        if gone:
            names = [repr(rows.table.schema.name(at)) for at in gone]
            listed = format_list(names, most=_MOST_NAMED)
            warn_user(f"The rows were not matched in {listed}, {why}")
        return Pooled(with_columns(rows.table, kept, extra), rows.n_reference, rows.rng)


class Overlap:
    """Marks the unfamiliar rows, and names the `columns` that make them so."""

    def __init__(self, rows: Pooled) -> None:
        self._rows, self._log_ratios, cells = rows, log_ratio(rows), outside(rows)
        self.is_unfamiliar = unfamiliar(rows, self._log_ratios, cells)
        counts = cells.sum(axis=0)
        order = np.argsort(-counts, kind="stable")
        # A column that explains less than a tenth of them would mislead.
        named = order[counts[order] > self.is_unfamiliar.sum() / 10].tolist()
        self.columns = tuple(filter(None, map(rows.table.schema.name, named)))

    def ratios(self, target: Bools, *extra: Floats) -> Floats:
        """Return the density ratio of the reference rows and of the `target` rows."""
        rows = self._rows
        numbers = np.column_stack([rows.numbers, self._log_ratios, *extra])
        is_category = np.r_[rows.is_category, np.zeros(1 + len(extra), bool)]
        return match(numbers, is_category, rows.n_reference, target)
