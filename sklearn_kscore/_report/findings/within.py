"""Make segments: of a change within a stratum, or of a slice with a second condition.

The figures here only choose the wording, and come from benchmarks/findings.py.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import binom

from ..._core.columns import commonest
from ..._features.context import Context, Within
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.segments import Segment
from ..._features.slices.tails import Tail, coarse_tails
from ..._features.slices.values import rows_like
from ..._features.tallies import FEWEST_ROWS
from ..._sources.chunks import LocalSource
from ..._sources.layout import Layout
from ..._typing import Bools, Floats
from .rows import Candidate, ComparedRows

# The tails that are tried within a stratum and as a second condition, by their share of
# all rows. Time bounds the values of one column, and the columns.
_WIDE_TAILS, _ALL_TAILS = (0.1, 0.25, 0.5), (0.03, 0.06, 0.12, 0.25, 0.5)
_MOST_VALUES = _MOST_COLUMNS = 64
# The condition must hold this much of the surplus, and at most this much of like rows.
_LEAST_COVERED, _MOST_USUAL = 0.9, 0.6
# The chance that some condition would hold so many of the slice's rows by accident.
_BY_CHANCE = 1e-3
# So many of the other sample's rows show what is usual for rows like these.
_NEIGHBOURS = 40


def by_layout(
    candidates: Sequence[Candidate], layout: Layout, context: Context | None
) -> list[tuple[list[Candidate], Layout]]:
    """Pair the candidates with the rows that they are to be measured in.

    Those within a cell need the context, which only the pilot has. They are dropped
    where the column's change in all rows is at least as strong.
    """
    plain = [c for c in candidates if not isinstance(c.rule, Within)]
    best: dict[int, float] = {}
    for c in plain:
        best |= {j: max(best.get(j, 0), c.evidence) for j in c.rule.columns}
    within = [c for c in candidates if isinstance(c.rule, Within)]
    within = [c for c in within if best.get(c.rule.columns[-1], 0) < c.evidence]
    groups = [(plain, layout)] if plain else []
    if within and context:
        table, single = context.table, layout.source.single
        single = np.pad(single, (0, table.schema.n_columns - len(single)))
        source = LocalSource([table], 0, single)
        groups.append((within, replace(layout, source=source, pilot=table)))
    return groups


def value_slices(
    j: int, rows: ComparedRows, most: int, among: Bools | slice = slice(None)
) -> list[Slice]:
    """Return the slices of a column's commonest values `among` some rows, in order."""
    values, codes = np.unique(rows.cells[j], return_inverse=True)
    counted = np.full(len(codes), -1)
    counted[among] = codes[among]
    counts = rows.cells.support(counted)
    common = values[np.sort(commonest(counts, most, FEWEST_ROWS))]
    return [rows_like(rows.cells, j, value) for value in common]


def tail_slices(
    columns: Sequence[int], rows: ComparedRows, shares: Sequence[float]
) -> list[Tail]:
    """Return the tails of some columns that hold about these shares of the rows."""
    schema = rows.cells.schema
    numbers = {j: rows.tally(j) for j in columns if j not in schema.levels}
    return list(coarse_tails(numbers, schema, shares).values())


def as_segment(rule: Within, rows: ComparedRows) -> Segment:
    """Pair the cell with the condition on the column that differs most within it."""
    j, cells, inside = rule.columns[-1], rows.cells, rule.cell.rows(rows.cells)
    # Of two values, the higher one is named, so that a flag reads as true.
    conditions = value_slices(j, rows, _MOST_VALUES)[::-1]
    conditions += tail_slices([j], rows, _WIDE_TAILS)
    conditions = conditions or [rows_like(cells, j, np.nan)]
    sides = rows.sides * inside
    sides /= np.maximum(sides.sum(axis=1, keepdims=True), 1e-300)
    first, second = sides @ np.array([c.rows(cells) for c in conditions]).T
    pooled = (first + second) / 2
    strengths = np.abs(second - first) / np.sqrt(pooled * (1 - pooled) + 1e-9)
    best = conditions[int(strengths.round(6).argmax())]
    return Segment(rule.columns, rule.cell, best)


def narrowed(rule: Rule, rows: ComparedRows, moved: Collection[int]) -> Rule:
    """Return a segment such as ``state = TX and income below 900``, or else `rule`.

    The columns that `moved` themselves are no condition: where two columns both differ,
    the surplus of one meets that of the other as a matter of course.
    """
    if not (isinstance(rule, Slice) and rule.can_narrow):
        return rule
    inside, shares = rule.rows(rows.cells), rows.means(rule)
    side = int(shares.argmax())
    members = inside & (rows.sides[side] > 0)
    if shares.max() < 2 * shares.min() or members.sum() < 2 * FEWEST_ROWS:
        return rule
    # A condition would only describe a category that is new or gone.
    if rule.subject in rows.cells.schema.levels and rule.is_point and not shares.min():
        return rule
    surplus = (rows.sides[side] - rows.sides[1 - side]) * inside
    others, alike = rows.sides[1 - side], _like_rows(rule, rows, inside, side)
    rest = rows.sides[side] * ~inside  # nor may the sample's other rows meet it
    columns = range(min(rows.cells.schema.n_columns, _MOST_COLUMNS))
    free = [j for j in columns if j not in rule.columns and j not in moved]
    conditions = [value for j in free for value in value_slices(j, rows, 1, members)]
    conditions += tail_slices(free, rows, _ALL_TAILS)
    best, least = rule, np.log(_BY_CHANCE / max(len(conditions), 1))
    for condition in conditions:
        meets = condition.rows(rows.cells)
        if surplus @ meets < _LEAST_COVERED * surplus.sum():
            continue
        # A condition that such rows usually meet says nothing about the change.
        usual = max(others @ meets, (meets[alike].sum() + 1) / (alike.sum() + 2))
        usual = max(usual, float(rest @ meets) / max(rest.sum(), 1e-300))
        n_met = np.count_nonzero(meets & members)
        chance = max(
            binom.logsf(n_met - 1, members.sum(), usual), n_met * np.log(usual)
        )
        if usual <= _MOST_USUAL and chance < least:
            best, least = Segment.of(condition, rule), chance
    return best


def _like_rows(rule: Slice, rows: ComparedRows, inside: Bools, side: int) -> Bools:
    """Mark the other sample's rows in the slice or, failing those, nearest to it."""
    others: Bools = rows.sides[1 - side] > 0
    j = rule.columns[0]
    if np.count_nonzero(others & inside) >= _NEIGHBOURS:
        return np.asarray(others & inside)
    if not rule.is_local or j in rows.cells.schema.levels:
        return others
    numbers = rows.cells[j] / 2
    centre, sample = np.median(numbers[inside]), numbers[~others]
    distances: Floats = np.abs(numbers - centre)
    # A pile at the end of a column stands for the values beyond it.
    distances[(numbers > centre) & (centre == np.nanmax(sample))] = 0
    distances[(numbers < centre) & (centre == np.nanmin(sample))] = 0
    distances[~others | np.isnan(distances)] = np.inf
    reach = np.sort(distances)[:_NEIGHBOURS][-1]
    return np.asarray(others & (distances <= reach))
