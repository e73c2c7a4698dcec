"""The rows on which candidates are compared with each other."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..._core.scores import normal_scores
from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.tallies import Tally
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats


class Candidate(NamedTuple):
    """A rule that stood out. Its `strength` includes the `log_prior`.

    `position` is its place in the caller's own list, and `share` the part of all rows
    that it holds, where these are known.
    """

    rule: Rule
    strength: float
    log_prior: float = 0.0
    position: int | None = None
    share: float = 1.0

    @property
    def columns(self) -> set[int]:
        """The columns that it names."""
        return set(self.rule.columns)


class Compared:
    """Some rows of both samples. `weights` has the rows that each stands for."""

    def __init__(self, table: Table, in_second: Bools, weights: Floats) -> None:
        self.cells, self.in_second, self.weights = Cells(table), in_second, weights
        self._tallies: dict[int, Tally] = {}
        self._values: dict[Rule, Floats | None] = {}

    @cached_property
    def sides(self) -> Floats:
        """Each sample's weights, adding up to 1, with shape (2, rows)."""
        sides = np.array([~self.in_second, self.in_second]) * self.weights
        return np.asarray(sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300))

    def tally(self, j: int) -> Tally:
        """Count a column's values, without weights."""
        if j not in self._tallies:
            self._tallies[j] = Tally.of(self.cells, j)
        return self._tallies[j]

    def values(self, rule: Rule) -> Floats | None:
        """Return the number per row whose mean differs, where one number will do."""
        if rule not in self._values:
            scores = partial(_scores_of, self.cells)
            self._values[rule] = rule.per_row(self.cells, scores)
        return self._values[rule]

    def shares(self, rule: Rule) -> Floats:
        """Return each sample's share in a slice."""
        return np.asarray(self.sides @ np.asarray(self.values(rule)))


def _scores_of(cells: Cells, j: int) -> Floats:
    return normal_scores(cells[j])
