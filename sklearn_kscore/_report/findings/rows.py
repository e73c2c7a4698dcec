"""The rows on which candidates are compared with each other."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..._features.slices.base import Cells, Rule, Tally
from ..._features.slices.rules import is_slice, rows_of
from ..._features.slices.tallies import count_values
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats


class Candidate(NamedTuple):
    """A slice or a smooth change. Its `strength` includes the `log_prior`."""

    rule: Rule
    strength: float
    log_prior: float = 0.0

    @property
    def kind(self) -> str:
        """The kind of its rule."""
        return str(self.rule["kind"])

    @property
    def columns(self) -> set[int]:
        """The columns that it names."""
        return set(self.rule["columns"])


class Compared:
    """Some rows of both samples. `weights` has the rows that each stands for."""

    def __init__(self, table: Table, in_second: Bools, weights: Floats) -> None:
        self.cells, self.in_second, self.weights = Cells(table), in_second, weights
        self._tallies: dict[int, Tally] = {}
        self._masks: dict[int, tuple[Rule, Bools]] = {}

    @cached_property
    def sides(self) -> Floats:
        """Each sample's weights, adding up to 1, with shape (2, rows)."""
        sides = np.array([~self.in_second, self.in_second]) * self.weights
        return np.asarray(sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300))

    def tally(self, j: int) -> Tally:
        """Count a column's values, without weights."""
        if j not in self._tallies:
            is_text = j in self.cells.schema.levels
            self._tallies[j] = count_values(self.cells, j, is_text).tally()
        return self._tallies[j]

    def mask(self, rule: Rule) -> Bools:
        """Mark the rows of a slice."""
        if id(rule) not in self._masks:
            self._masks[id(rule)] = rule, rows_of(rule, self.cells)
        return self._masks[id(rule)][1]

    def shares(self, rule: Rule) -> Floats:
        """Return each sample's share in a slice."""
        return self.sides @ self.mask(rule)

    def values(self, rule: Rule) -> Floats | None:
        """Return the number per row whose mean differs, where one number will do."""
        if is_slice(rule):
            return self.mask(rule) * 1.0
        if rule["kind"] not in ("location", "spread", "correlation"):
            return None
        scores = [self._normal_scores(j) for j in rule["columns"]]
        return scores[0] if rule["kind"] == "location" else scores[0] * scores[-1]

    def _normal_scores(self, j: int) -> Floats:
        numbers, scores = self.cells[j], np.zeros(len(self.cells))
        filled = ~np.isnan(numbers)
        scores[filled] = ndtri((rankdata(numbers[filled]) - 0.5) / max(filled.sum(), 1))
        return scores
