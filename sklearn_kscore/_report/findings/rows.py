"""The rows on which candidates are compared with each other."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..._core.columns import scores_of_shares
from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.tallies import FEWEST_ROWS, Tally
from ..._input.reading.tables import Table
from ..._sources.balance import Balance
from ..._typing import Bools, Floats, Ints
from .conversion import Conversion, conversion_of
from .finding import is_exclusive

# The mean of Kuiper's statistic between equal distributions, in standard errors.
_KUIPER_MEAN = np.sqrt(np.pi / 2)

Method = TypeVar("Method", bound=Callable[..., Any])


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


def _remembered(method: Method) -> Method:
    """Keep a method's results on its object, so that they go when the rows do."""

    @wraps(method)
    def remembering(self: "ComparedRows", key: Hashable) -> Any:
        if (method, key) not in self._results:
            self._results[method, key] = method(self, key)
        return self._results[method, key]

    return cast(Method, remembering)


class ComparedRows:
    """Some rows of both samples. `weights` has the rows that each stands for.

    A row whose subject is not known has the subject -1.
    """

    def __init__(
        self,
        table: Table,
        in_second: Bools,
        weights: Floats,
        subjects: Ints | None = None,
    ) -> None:
        self.cells = Cells(table, subjects)
        self.in_second, self.weights = in_second, weights
        self._results: dict[Hashable, Any] = {}

    @classmethod
    def of_pilot(cls, balance: Balance) -> "ComparedRows":
        """Return the pilot's rows, weighed as the design asks."""
        layout = balance.layout
        return cls(layout.pilot, balance.labels == 1, balance.weights, layout.subjects)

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

    @_remembered
    def tally(self, j: int) -> Tally:
        """Count a column's values, without weights."""
        return Tally.of(self.cells, j)

    @_remembered
    def conversion(self, j: int) -> Conversion | None:
        """Return the factor or the offset that accounts for a column's change."""
        schema = self.cells.schema
        if j in schema.levels:
            return None
        return conversion_of(self.cells[j], self.sides, is_date=j in schema.dates)

    @_remembered
    def values(self, rule: Rule) -> Floats | Bools:
        """Return the number for each row whose mean differs between the samples.

        A rule that says only that its column changed marks the values or the range
        that moved most.
        """
        if isinstance(rule, Slice):  # slices are many, so their masks stay small
            return rule.rows(self.cells)
        values = rule.per_row(self.cells, self._scores)
        if values is not None:
            return values
        if not rule.columns:
            return np.zeros(len(self.cells))
        if rule.covers_column or rule.subject in self.cells.schema.levels:
            return self._leans(rule.subject) / 2
        gaps, codes = self._cumulative_gaps(rule.subject)
        start, stop = sorted((gaps.argmin(), gaps.argmax()))
        return np.asarray((codes >= start) & (codes < stop))

    @_remembered
    def means(self, rule: Rule) -> Floats:
        """Return each sample's mean of a rule's values. Of a slice, it is the share."""
        return np.asarray(self.sides @ self.values(rule))

    def can_quote(self, rule: Rule) -> bool:
        """Tell whether a rule is no slice whose rows are those of a few subjects."""
        if self.cells.subjects is None or not isinstance(rule, Slice):
            return True
        inside = self.cells.subjects[self.values(rule).astype(bool)]
        return bool((inside < 0).any() or len(np.unique(inside)) >= FEWEST_ROWS)

    def is_exclusive(self, rule: Rule) -> bool:
        """Tell whether a rule is a slice that occurs in only one sample."""
        return isinstance(rule, Slice) and is_exclusive(self.means(rule))

    @_remembered
    def size(self, rule: Rule) -> float:
        """Return the share of rows that a rule's change moves."""
        if isinstance(rule, Slice) or not rule.columns:
            return float(np.ptp(self.means(rule)))
        if rule.is_correlation:
            # The change in the share of rows that are high in both or low in both.
            return float(np.ptp(self.sides @ np.sign(self.values(rule)))) / 2
        if rule.subject in self.cells.schema.levels:
            return self.total_variation(rule.subject)
        gaps = self._cumulative_gaps(rule.subject)[0]
        if rule.covers_column:  # any two lots of numbers differ in many single values
            return min(self.total_variation(rule.subject), float(np.ptp(gaps)))
        if rule.is_vague:  # the largest gap in any range, beyond what chance gives
            return max(float(np.ptp(gaps)) - _KUIPER_MEAN * self.noise, 0)
        return float(np.abs(gaps).max())

    @_remembered
    def _scores(self, j: int) -> Floats:
        """Return a column's normal scores in the pooled rows; 0 for empty cells."""
        values, shares, codes = self.distribution(j)
        pooled = (shares.sum(axis=0) + 1e-12)[~np.isnan(values)]
        return np.asarray(np.r_[scores_of_shares(pooled / pooled.sum()), 0][codes])

    def _cumulative_gaps(self, j: int) -> tuple[Floats, Ints]:
        values, shares, codes = self.distribution(j)
        return cumulative_gaps(shares[:, ~np.isnan(values)]), codes

    def _leans(self, j: int) -> Floats:
        """Return 1 for the rows whose value is commoner in the second sample, or -1.

        Only the other rows with that value have a say. Otherwise a column of rare
        values would seem to differ wholly. Within a standard error the lean grows
        gradually, since a jump would make the total variation unsteady.
        """
        codes, own = self.distribution(j).codes, self._contrast(())
        gaps, squares = (np.bincount(codes, x)[codes] - x for x in (own, own**2))
        return np.asarray((gaps / np.sqrt(squares.clip(1e-24))).round(9).clip(-1, 1))

    def total_variation(self, j: int) -> float:
        """Return a low estimate of the total variation between a column's values."""
        return max(float(self._contrast(()) @ self._leans(j)) / 2, 0)

    def correlation(self, one: Rule, other: Rule) -> float:
        """Return the size of the correlation between two rules' values in all rows."""
        both, weights = [self.values(one), self.values(other)], self.sides.sum(axis=0)
        (first, shared), (_, second) = np.cov(both, aweights=weights, ddof=0)
        return float(abs(shared) / max(np.sqrt(first * second), 1e-300))

    def share_left(self, rule: Rule, known: Sequence[Rule]) -> float:
        """Return the part of a gap that remains among rows alike in `known` rules."""
        return self._share_of_gap(rule, self._contrast(tuple(known))) if known else 1.0

    def share_outside(self, rule: Rule, known: Sequence[Rule]) -> float:
        """Return the part of a gap that lies in none of one or more `known` slices."""
        is_outside = ~np.any([self.values(other) for other in known], axis=0)
        return self._share_of_gap(rule, self._contrast(()) * is_outside)

    def _share_of_gap(self, rule: Rule, contrast: Floats) -> float:
        gap = np.diff(self.means(rule)).item()
        if abs(gap) < 1e-12:
            return 1.0
        return float(np.clip(contrast @ self.values(rule) / gap, 0, 1))

    @_remembered
    def _contrast(self, known: tuple[Rule, ...]) -> Floats:
        """Return the rows' weights in a difference of means, adjusted for some rules.

        It is the analysis of covariance. Its slopes come from within the samples, so
        what merely separates them explains nothing.
        """
        plain = np.asarray(self.sides[1] - self.sides[0])
        if not known:
            return plain
        means = np.column_stack([self.means(rule) for rule in known])
        values: Floats = np.column_stack([self.values(rule) for rule in known])
        centred = values - means[self.in_second.astype(np.intp)]
        weighted = centred * self.sides.sum(axis=0)[:, None]
        covariance, gaps = centred.T @ weighted, means[1] - means[0]
        ridge = np.diag(1e-3 * (covariance.diagonal() + gaps**2) + 1e-15)
        return np.asarray(plain - weighted @ np.linalg.solve(covariance + ridge, gaps))


def cumulative_gaps(shares: Floats) -> Floats:
    """Return the second sample's distribution function less the first's, from 0 on.

    `shares` are those of the filled cells. They are compared as if both samples had as
    few of these as the emptier one, so that empty cells move nothing.
    """
    filled = shares.sum(axis=1, keepdims=True)
    first, second = shares / np.maximum(filled, 1e-300) * filled.min()
    return np.asarray(np.r_[0, (second - first).cumsum()])
