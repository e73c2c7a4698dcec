"""Add rows of rare slices to the pilot, which holds too few to compare them."""

from collections.abc import Mapping

import numpy as np

from ..._features.cells import Cells
from ..._features.slices.base import Slice
from ..._features.slices.values import Value
from ..._input.reading.alignment import drop_unused_levels, stack_tables
from ..._input.reading.tables import Table
from ..._sources.balance import Balance
from ..._sources.chunks import Sums
from ..._typing import Floats, Ints
from .rows import ComparedRows

# A slice with fewer rows than this in the pilot gets as many from all rows.
ROWS_PER_SLICE = 100


class RareRows:
    """Draws the rows of some slices from any chunk, each slice at its own rate."""

    def __init__(self, rates: Mapping[Slice, float]) -> None:
        self.rules = set(rates)
        # A column may have thousands of rare categories, which are looked up together.
        self._by_name: dict[int, dict[str, float]] = {}
        self._others: list[tuple[Slice, float]] = []
        for rule, rate in rates.items():
            if isinstance(rule, Value) and isinstance(rule.value, str):
                self._by_name.setdefault(rule.subject, {})[rule.value] = rate
            else:
                self._others.append((rule, rate))

    def _rates(self, cells: Cells) -> Floats:
        rates = np.zeros(len(cells))
        for j, known in self._by_name.items():
            found = np.array([*known.values(), 0])
            at = cells.places(j, dict(zip(known, range(len(known)), strict=True)))
            rates = np.maximum(rates, found[at])
        for rule, rate in self._others:
            at = np.flatnonzero(rule.rows(cells))
            rates[at] = np.maximum(rates[at], rate)
        return np.minimum(rates, 1)

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> Sums:
        """Draw from a chunk whose columns have not been read yet."""
        return self.draw(Cells(table), labels, weights)

    def draw(self, cells: Cells, labels: Ints, weights: Floats) -> Sums:
        """Return the drawn rows with their weights, and each sample's total."""
        table, rates = cells.table, self._rates(cells)
        rng = np.random.default_rng(len(table))
        at = np.flatnonzero(rng.random(len(table)) < rates)
        part = drop_unused_levels(table.take(at)), labels[at], weights[at] / rates[at]
        return {"rows": [part], "totals": np.bincount(labels, weights, 2)}

    def compared(self, balance: Balance, sums: Sums) -> ComparedRows:
        """Join the drawn rows to the pilot's rows that lie in none of the slices."""
        layout, labels, weights = balance.layout, balance.labels, balance.weights
        tables, more_labels, more_weights = zip(*sums["rows"], strict=True)
        others = self._rates(Cells(layout.pilot)) == 0
        # The pilot's rows stand for all of their sample.
        scales = sums["totals"] / np.maximum(np.bincount(labels, weights, 2), 1e-300)
        weights = weights * scales[labels]
        subjects = layout.subjects
        if subjects is not None:
            subjects = np.r_[subjects[others], np.full(sum(map(len, tables)), -1)]
        return ComparedRows(
            stack_tables([layout.pilot.take(others), *tables]),
            np.concatenate([labels[others], *more_labels]) == 1,
            np.concatenate([weights[others], *more_weights]),
            subjects,
        )
