"""The slices that the test and the monitor count too."""

import numpy as np

from ..._features.bank import Bank, choose_slices
from ..._features.cells import Cells
from ..._features.slices.base import Units
from ..._features.slices.segments import Segment
from ..._features.slices.values import Empty
from ..._features.tallies import Tallied
from ..._typing import Floats, Ints
from .base import Found, ceiling_of


class ListedSearch:
    """The bank's slices, apart from the segments: the search of pairs has them all."""

    def __init__(self, pilot: Tallied) -> None:
        listed = choose_slices(pilot, without=(Segment,))
        # Where the pilot is constant, a few other rows may still not be.
        self._rules = [entry.rule for entry in listed] or [Empty((0,))]
        self._bank = Bank(self._rules)

    def count(self, cells: Cells, labels: Ints) -> Floats:
        return self._bank.totals(cells.table, Units(labels, 2))

    def find(self, sums: Floats, sizes: Floats, z: float) -> Found:
        shares, log_tries = sums / sizes, np.log(len(self._rules))
        ceiling = ceiling_of(shares, sizes, z)
        return Found(self._rules, shares, sizes, ceiling, log_tries)
