"""Dates by their weekday, their hour, and their day of the month."""

from dataclasses import dataclass

import numpy as np

from ..._core.columns import count_codes
from ..._input.reading.tables import Schema, Table
from ..._storage import stored
from ..._typing import Bools
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied
from ..traits import WEEKDAYS, trait_cells
from .base import Listed, Slice
from .inside import Inside, family_of
from .values import Empty

# Each trait's first and last value, and the lengths of the stretches that are tried.
# Days up to 12 are those that can be swapped with the month.
_CYCLES = {
    "weekday": (0, 6, (1, 2)),
    "hour": (0, 23, (1, 2, 4, 8, 12)),
    "day of the month": (1, 31, (1, 3, 12)),
}


@stored("DateTrait")
@dataclass(frozen=True, eq=False)
class DateTrait(Inside):
    """The rows whose trait lies from `first` to `last`, which may wrap around."""

    first: int
    last: int

    kind = "date"

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        listed = []
        for j in sorted(pilot.tallies.keys() & pilot.cells.schema.dates):
            for trait, (low, high, lengths) in _CYCLES.items():
                values = trait_cells(pilot.cells, j, trait)[0]
                sizes = count_codes(values, size=high + 1)
                n, cycle, found = sizes.sum(), np.arange(low, high + 1), {}
                for length in lengths:
                    for start in range(len(cycle)):
                        stretch = np.roll(cycle, -start)[:length]
                        # Values that never occur are trimmed from both ends.
                        seen, size = stretch[sizes[stretch] > 0], sizes[stretch].sum()
                        if FEWEST_ROWS <= size <= n - FEWEST_ROWS:
                            found[int(seen[0]), int(seen[-1])] = size
                        # A short history lacks some days of the month by its nature.
                        elif pilot.with_absent and size < FEWEST_ROWS and low == 0:
                            found[int(stretch[0]), int(stretch[-1])] = size
                listed += [
                    Listed(cls((j,), trait, *ends), family_of(size, n), 1 / len(found))
                    for ends, size in found.items()
                ]
        return listed

    def rows(self, cells: Cells) -> Bools:
        values = trait_cells(cells, self.subject, self.trait)[0]
        after, before = values >= self.first, values <= self.last
        return after & before if self.first <= self.last else after | before

    def shown(self, cells: Cells) -> tuple[Cells, Slice]:
        traits = trait_cells(cells, self.subject, self.trait)
        if self.trait == "weekday":
            days = tuple(f"{i + 1} {day[:3]}" for i, day in enumerate(WEEKDAYS))
            schema = Schema(1, traits.schema.names, {0: days})
            traits = Cells(Table(traits.table.values, schema))
        return traits, Empty((0,))

    def name(self, schema: Schema) -> str:
        first, last = self.first, self.last
        if self.trait == "weekday":
            days = dict.fromkeys([WEEKDAYS[first], WEEKDAYS[last]])
            when = f"on a {' or '.join(days)}"
        elif self.trait == "hour":
            when = f"between {first:02}:00 and {last:02}:59"
        elif first == last:
            when = f"on day {first} of the month"
        else:
            when = f"on days {first} to {last} of the month"
        zone = " in UTC" if schema.styles.get(self.subject) == "zoned" else ""
        return f"{schema.name(self.subject)} falls {when}{zone}"
