"""The bank: choose slices once without labels, and count them by unit in any rows.

The test, the monitor and the closeness test all get their slices here. A unit is a row
or a bin in the test, a window in the monitor, and a whole sample for closeness.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .._core.matrices import dense
from .._core.memory import slices
from .._input.reading.tables import Table
from .._typing import Floats, Matrix
from .cells import Cells
from .slices.base import Listed, Slice, SliceCounter, Units
from .slices.inside import Contains, DateTrait, TextTrait
from .slices.relations import Relation
from .slices.segments import Segment
from .slices.tails import Range, Tail
from .slices.values import Empty, Rounding, Value
from .tallies import Tallied

# Every kind of slice that one row decides. Copies depend on the other rows, so each
# question counts them in its own way.
KINDS: list[type[Slice]] = [Tail, Range, Empty, Rounding, Value, Segment, Relation]
KINDS += [TextTrait, Contains, DateTrait]
# This bounds the memory of the masks.
_ROWS_AT_ONCE = 2**14


def choose_slices(pilot: Tallied, without: Sequence[type[Slice]] = ()) -> list[Listed]:
    """Return the slices of all kinds that are worth counting."""
    return [e for kind in KINDS if kind not in without for e in kind.choose(pilot)]


class Bank:
    """Counts many slices by unit. Those that share a counter are counted together.

    Attributes
    ----------
    places : for each block of counts, the positions of its rules.
    """

    def __init__(self, rules: Sequence[Slice]) -> None:
        groups: defaultdict[type[SliceCounter], list[int]] = defaultdict(list)
        for i, rule in enumerate(rules):
            groups[rule.counter].append(i)
        self.places, self._n_rules = list(groups.values()), len(rules)
        self._counters = [kind([rules[i] for i in at]) for kind, at in groups.items()]

    def blocks(self, cells: Cells, units: Units) -> list[Matrix]:
        """Return dense or sparse blocks of counts, each with one row per unit."""
        return [count(cells, units) for count in self._counters]

    def totals(self, table: Table, units: Units) -> Floats:
        """Return the counts of all rules in a few units, with shape (units, rules)."""
        counts = np.zeros((units.count, self._n_rules))
        for cut in slices(len(table), 1, _ROWS_AT_ONCE):
            blocks = self.blocks(Cells(table.take(cut)), units.take(cut))
            for at, block in zip(self.places, blocks, strict=True):
                counts[:, at] += dense(block)
        return counts
