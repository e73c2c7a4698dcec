"""List the slices of rows that are at hand, and count such a list in other rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..._core.memory import slices as cuts_of
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats
from .base import Cells, Rule, Slice, Tally, find_sorted
from .columns import ColumnSlices, choose_columns
from .relations import out_of_line
from .rules import rows_of
from .segments import conditions_of, segment_slices
from .tails import span_of
from .tallies import count_values

_ROWS_AT_ONCE = 2**14


def tallies_of(cells: Cells) -> dict[int, Tally]:
    """Count the values of the columns that get slices."""
    levels = cells.schema.levels
    return {
        j: count_values(cells, j, j in levels).tally()
        for j in choose_columns(cells.table)
    }


def plain_slices(
    tallies: Mapping[int, Tally], cells: Cells, *, with_halves: bool = False
) -> list[Slice]:
    """Return the slices that a filter on one or two columns gives."""
    schema = cells.schema
    columns = [ColumnSlices(j, t, schema, len(tallies)) for j, t in tallies.items()]
    conditions = conditions_of(tallies, schema) if len(tallies) > 1 else []
    segments = segment_slices(
        conditions, _masks(conditions, cells), with_halves=with_halves
    )[0]
    return [s for column in columns for s in column.broad + column.points] + segments


def _masks(rules: Sequence[Rule], cells: Cells) -> Bools:
    masks = [rows_of(rule, cells) for rule in rules]
    return np.array(masks, dtype=bool).reshape(-1, len(cells))


class RuleCounter:
    """Counts the rows of many rules, with one look at each column. Not for copies."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._groups: dict[tuple[str, int], list[int]] = defaultdict(list)
        for i, rule in enumerate(rules):
            kind = "tail" if rule["kind"] == "range" else rule["kind"]
            j = rule["columns"][0] if kind in ("tail", "value") else -1
            self._groups[kind, j].append(i)

    def __call__(self, table: Table) -> Floats:
        counts = np.zeros(len(self._rules))
        for cut in cuts_of(len(table), 1, _ROWS_AT_ONCE):
            cells = Cells(table.take(cut))
            for (kind, j), at in self._groups.items():
                counts[at] += _count(kind, j, [self._rules[i] for i in at], cells)
        return counts


def _count(kind: str, j: int, rules: Sequence[Rule], cells: Cells) -> Floats:
    if kind == "tail":
        low, high = np.searchsorted(np.sort(cells[j]), list(map(span_of, rules))).T
        return np.asarray(high - low)
    if kind == "value":
        values, at = np.unique([rule["value"] for rule in rules], return_inverse=True)
        if values.dtype.kind == "U":
            found = cells.places(j, {v: i for i, v in enumerate(values.tolist())})
        else:
            found = find_sorted(values, cells[j])
        return np.bincount(found + 1, minlength=len(values) + 1)[1 + at] * 1.0
    if kind == "segment":
        parts = {id(part): part for rule in rules for part in rule["parts"]}
        places = {key: i for i, key in enumerate(parts)}
        flags = _masks(list(parts.values()), cells).astype(np.float32)
        first, second = np.array([[places[id(p)] for p in r["parts"]] for r in rules]).T
        return np.asarray((flags @ flags.T)[first, second])
    masks = out_of_line(rules, cells) if kind == "relation" else _masks(rules, cells)
    return np.asarray(masks.sum(axis=1))
