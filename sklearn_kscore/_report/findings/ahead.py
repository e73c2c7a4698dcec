"""Measure what findings may need during the test's own pass, to save two later ones.

That is every column's distribution, the correlations, and some rows of each rare slice.
It is done only for rows that are not in memory.
"""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ... import _limits as limits
from ..._core.columns import order_by_bits
from ..._core.matrices import dense
from ..._core.permutation.labelings import membership
from ..._features.bank import Counts
from ..._features.cells import Cells
from ..._features.rules import Levels, LocationChange, Rule
from ..._features.slices.base import Slice
from ..._features.slices.copies import Copies
from ..._features.tallies import FEWEST_ROWS, Tallied
from ..._input.reading.tables import Schema, Table
from ..._sources.balance import Balance
from ..._sources.chunks import Sums
from ..._typing import Floats, Ints
from .finding import Finding, with_figures
from .rare import ROWS_PER_SLICE, RareRows
from .rows import ComparedRows
from .smooth import Wording, pair_sums
from .survey import Survey, measure_of

# The rows of rare slices that are kept in all, a budget of memory.
_MOST_RARE_ROWS = 2**15


class Ahead:
    """Asks the layout's next pass for the sums, and then describes findings by them.

    Attributes
    ----------
    rare : draws rows of the rare ones among the `slices`.
    """

    def __init__(
        self, balance: Balance, pilot: Tallied, slices: Sequence[Slice]
    ) -> None:
        self._layout = layout = balance.layout
        self._rows = ComparedRows.of_pilot(balance)
        least = ROWS_PER_SLICE * layout.n_rows / len(layout.pilot)
        sizes = {r: n for r in slices if (n := _size(r, pilot)) < least}
        each = np.clip(
            _MOST_RARE_ROWS / max(len(sizes), 1), FEWEST_ROWS, ROWS_PER_SLICE
        )
        self.rare = RareRows({rule: each / max(n, 1) for rule, n in sizes.items()})
        self._task = balance.take_along(_Sums(self._rows, layout.n_rows, self.rare))
        self._counts: dict[Hashable, Floats] = {}

    @property
    def sums(self) -> Sums:
        """What the pass added up."""
        return self._task.result(self._layout.source)

    def keep(self, counts: Sequence[Counts]) -> None:
        """Keep each sample's rows in the slices that were counted in all rows."""
        by_sample = membership(self._layout.design.labels, 2, np.float64)
        for listed, by_unit, *_ in counts:
            if not listed[0].rule.is_costly:
                found = dense(by_sample @ by_unit).T
                self._counts |= zip((_key(e.rule) for e in listed), found, strict=True)

    def findings(
        self,
        rules: Sequence[Rule],
        pvalues: Sequence[float],
        rows: ComparedRows,
        names: Sequence[str],
    ) -> tuple[Finding, ...] | None:
        """Describe some rules; None if one of them needs a pass of its own."""
        layout, keys = self._layout, list(map(_smooth_key, rules))
        if any(isinstance(r, Copies) for r in rules) or {*keys} - {*self.sums, None}:
            return None
        survey = Survey(rules, rows, layout.n_rows, self._rows)
        sums = survey(rows.cells.table, rows.in_second * 1, rows.weights)
        totals, estimated = self.sums["totals"], set()
        for i, (rule, key) in enumerate(zip(rules, keys, strict=True)):
            if rule.is_correlation:
                sums[i, "moments"] = self.sums[key]
            elif key is not None:
                axis = survey.measures[i].axes[rule.subject]
                has_values = rule.is_vague and "values" in axis
                sums[i, "histogram"] = self.sums[rule.subject, has_values]
                sums[i, "moments"] = self.sums.get((rule.subject, "moments"))
            elif (inside := self._counts.get(_key(rule))) is not None:
                wanted = np.c_[totals - inside, inside]
                sums[i, "histogram"] = _scaled(sums[i, "histogram"], wanted)
            else:
                estimated.add(i)
        found = survey.findings(sums, pvalues, Wording(names), layout.source.single)
        return tuple(
            with_figures(f, f"{f._clauses[-1][1]}, in a sample of the rows")
            if i in estimated
            else f
            for i, f in enumerate(found)
        )


def _key(rule: Rule) -> Hashable:
    """Tell rules apart by identity, but single values by what they are."""
    return (rule.columns, *rule.quoted(rule.subject)) if rule.is_point else rule


def _smooth_key(rule: Rule) -> Hashable:
    if isinstance(rule, Slice):
        return None
    return ("pair", *rule.columns) if rule.is_correlation else (rule.subject, True)


def _one_column(cells: Floats, schema: Schema) -> Cells:
    """Return a table that has these cells in every column, at no cost."""
    shape = len(cells), schema.n_columns
    return Cells(Table(np.broadcast_to(cells[:, None], shape), schema))


def _size(rule: Slice, pilot: Tallied) -> float:
    """Return a slice's number of rows, if the tally of its column tells."""
    tally = pilot.tallies[rule.subject]
    if rule.is_point:
        at = np.searchsorted(tally.values, rule.quoted(rule.subject))
        return float(tally.weights[at[0]] if len(at) else tally.n_empty)
    if tally.values.dtype == object:
        return np.inf
    inside = rule.rows(_one_column(tally.values, pilot.cells.schema))
    return float(inside @ tally.weights)


def _scaled(histogram: Floats, wanted: Floats) -> Floats:
    """Give each sample and side of a slice its `wanted` total."""
    flat = histogram.reshape(2, 2, -1)
    # A few rows may not have been drawn.
    flat = flat + 1e-12 * flat.sum(axis=0) + 1e-300
    flat *= (wanted / np.maximum(flat.sum(axis=2), 1e-200))[:, :, None]
    return np.asarray(flat.reshape(histogram.shape))


class _Sums:
    """Sums a chunk. It holds no rows, since it may be sent to workers."""

    def __init__(self, rows: ComparedRows, n_rows: int, rare: RareRows) -> None:
        schema, self._rare = rows.cells.schema, rare
        columns = range(schema.n_columns)
        self._levels = {j: measure_of(Levels((j,)), (), rows, n_rows) for j in columns}
        self._shifts: dict[int, Any] = {
            j: measure_of(LocationChange((j,)), (), rows, n_rows)
            for j in columns
            if j not in schema.levels and len(rows.tally(j).values)
        }

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> Sums:
        # A chunk's rows are all of one sample and weight, so each column can be sorted,
        # which makes it several times as quick to bin.
        sums = self._rare.draw(cells := Cells(table), labels, weights)
        ranks = np.empty((len(self._shifts), len(table)))
        for j, measure in self._levels.items():
            order = order_by_bits(cells[j])
            column = _one_column(cells[j][order], table.schema), labels, weights
            sums[j, True] = measure.histogram(*column)
            if shift := self._shifts.get(j):
                sums[j, False] = shift.histogram(*column)
                sums[j, "moments"] = shift.moments(*column)
                ranks[[*self._shifts].index(j), order] = shift.sketch.ranks(column[0])
        n = len(ranks)
        if n * (n - 1) > 2 * limits.CORRELATED_PAIRS:
            return sums
        by_pair = pair_sums(ranks, labels, weights)
        for (i, j), (k, other) in combinations(enumerate(self._shifts), 2):
            sums["pair", j, other] = by_pair[i, k]
        return sums
