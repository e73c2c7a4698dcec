"""The rows on which candidates are compared with each other."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..._core.scores import normal_scores
from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.tallies import Tally
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats, Ints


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

    @property
    def evidence(self) -> float:
        """Its strength without the prior, and above zero."""
        return max(self.strength - self.log_prior, 1e-9)


class Distribution(NamedTuple):
    """One column's distinct `values` in order, and each sample's `shares` of them.

    `codes` are the rows' places among the values. Empty cells come last, as NaN.
    """

    values: Floats
    shares: Floats
    codes: Ints


class Compared:
    """Some rows of both samples. `weights` has the rows that each stands for."""

    def __init__(self, table: Table, in_second: Bools, weights: Floats) -> None:
        self.cells, self.in_second, self.weights = Cells(table), in_second, weights
        self._tallies: dict[int, Tally] = {}
        self._values: dict[Rule, Floats | Bools | None] = {}

    @cached_property
    def sides(self) -> Floats:
        """Each sample's weights, adding up to 1, with shape (2, rows)."""
        sides = np.array([~self.in_second, self.in_second]) * self.weights
        return np.asarray(sides / np.maximum(sides.sum(axis=1, keepdims=True), 1e-300))

    @cached_property
    def noise(self) -> float:
        """The standard error of a difference in means, for a variance of 1."""
        return float(np.sqrt((self.sides**2).sum()))

    def distribution(self, j: int) -> Distribution:
        """Weigh a column's values in each sample."""
        values, codes = np.unique(self.cells[j], return_inverse=True)
        shares = [np.bincount(codes, side, len(values)) for side in self.sides]
        return Distribution(values, np.array(shares), codes)

    def tally(self, j: int) -> Tally:
        """Count a column's values, without weights."""
        if j not in self._tallies:
            self._tallies[j] = Tally.of(self.cells, j)
        return self._tallies[j]

    def values(self, rule: Rule) -> Floats | None:
        """Return the number per row whose mean differs, where one number will do."""
        if rule not in self._values:
            scores = partial(_scores_of, self.cells)
            # Slices are many, and their masks take an eighth of the memory.
            self._values[rule] = (
                rule.rows(self.cells)
                if isinstance(rule, Slice)
                else rule.per_row(self.cells, scores)
            )
        values = self._values[rule]
        return None if values is None else values.astype(np.float64, copy=False)

    def shares(self, rule: Rule) -> Floats:
        """Return each sample's share in a slice."""
        return np.asarray(self.sides @ np.asarray(self.values(rule)))


def _scores_of(cells: Cells, j: int) -> Floats:
    return normal_scores(cells[j])
