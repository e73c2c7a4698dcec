"""Add a second condition to a slice, if its surplus rows all meet one."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.stats import binom

from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.segments import Segment
from ..._features.slices.tails import coarse_tails
from ..._features.slices.values import rows_like
from ..._features.tallies import FEWEST_ROWS
from ..._typing import Bools, Floats
from .rows import Compared

# These figures only choose the wording, and come from benchmarks/findings.py.
_MOST_COLUMNS = 64
_TAIL_SHARES = (0.03, 0.06, 0.12, 0.25, 0.5)
# The condition must hold this much of the surplus, and at most this much of like rows.
_LEAST_COVERED, _MOST_USUAL = 0.9, 0.6
# The chance that some condition would hold so many of the slice's rows by accident.
_BY_CHANCE = 1e-3
# So many of the other sample's rows show what is usual for rows like these.
_NEIGHBOURS = 40


def narrowed(rule: Rule, rows: Compared, moved: Collection[int]) -> Rule:
    """Return a segment such as ``state = TX and income below 900``, or else `rule`.

    The columns that `moved` themselves are no condition: where two columns both differ,
    the surplus of one meets that of the other as a matter of course.
    """
    if not (isinstance(rule, Slice) and rule.can_narrow):
        return rule
    inside, shares = rule.rows(rows.cells), rows.means(rule)
    side = int(shares.argmax())
    own = inside & (rows.sides[side] > 0)
    if shares.max() < 2 * shares.min() or own.sum() < 2 * FEWEST_ROWS:
        return rule
    surplus = (rows.sides[side] - rows.sides[1 - side]) * inside
    others, alike = rows.sides[1 - side], _like_rows(rule, rows, inside, side)
    rest = rows.sides[side] * ~inside  # nor may the sample's other rows meet it
    conditions = list(_conditions({*rule.columns, *moved}, rows, own))
    best, least = rule, np.log(_BY_CHANCE / max(len(conditions), 1))
    for condition in conditions:
        meets = condition.rows(rows.cells)
        if surplus @ meets < _LEAST_COVERED * surplus.sum():
            continue
        # A condition that such rows usually meet says nothing about the change.
        usual = max(others @ meets, (meets[alike].sum() + 1) / (alike.sum() + 2))
        usual = max(usual, float(rest @ meets) / max(rest.sum(), 1e-300))
        n_met = np.count_nonzero(meets & own)
        chance = max(binom.logsf(n_met - 1, own.sum(), usual), n_met * np.log(usual))
        if usual <= _MOST_USUAL and chance < least:
            best, least = Segment.of(condition, rule), chance
    return best


def _like_rows(rule: Slice, rows: Compared, inside: Bools, side: int) -> Bools:
    """Mark the other sample's rows in the slice or, failing those, nearest to it."""
    others: Bools = rows.sides[1 - side] > 0
    j = rule.columns[0]
    if np.count_nonzero(others & inside) >= _NEIGHBOURS:
        return np.asarray(others & inside)
    if not rule.is_local or j in rows.cells.schema.levels:
        return others
    numbers = rows.cells[j] / 2
    centre, own = np.median(numbers[inside]), numbers[~others]
    distances: Floats = np.abs(numbers - centre)
    # A pile at the end of a column stands for the values beyond it.
    for end, beyond in (
        (np.nanmax(own), numbers > centre),
        (np.nanmin(own), numbers < centre),
    ):
        distances[beyond & (centre == end)] = 0
    distances[~others | np.isnan(distances)] = np.inf
    reach = np.sort(distances)[:_NEIGHBOURS][-1]
    return np.asarray(others & (distances <= reach))


def _conditions(apart_from: set[int], rows: Compared, own: Bools) -> Iterator[Slice]:
    """Yield each other column's commonest value among the `own` rows, and its tails."""
    schema = rows.cells.schema
    others = [j for j in range(schema.n_columns)[:_MOST_COLUMNS] if j not in apart_from]
    for j in others:
        values, counts = np.unique(rows.cells[j][own], return_counts=True)
        if counts.max() >= FEWEST_ROWS:
            yield rows_like(rows.cells, j, values[counts.argmax()])
    numbers = {j: rows.tally(j) for j in others if j not in schema.levels}
    yield from coarse_tails(numbers, schema, _TAIL_SHARES).values()
