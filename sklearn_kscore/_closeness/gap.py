"""The largest difference in share over slices of one or two columns, and its bounds."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from .._features.slices.base import FEWEST_ROWS, Cells, Rule, Tally
from .._features.slices.listing import RuleCounter, plain_slices
from .._features.slices.segments import MOST_PAIRED
from .._features.slices.tails import round_between
from .._features.slices.tallies import count_values
from .._input.notes import add_note
from .._input.reading.tables import Table
from .._sources.balance import Balance
from .._sources.chunks import Sums
from .._typing import Floats, Ints

# Each number is cut in this many places. Between two cuts, little can hide.
_CUTS = 100
# The normal tail is an approximation, and smaller values would claim too much.
_LEAST_PVALUE = 1e-9


def _even_tails(j: int, tally: Tally, is_date: bool) -> list[Rule]:
    reach = tally.weights.cumsum()
    ends = np.unique(np.searchsorted(reach, reach[-1] * np.arange(1, _CUTS) / _CUTS))
    ends = ends[(ends < len(reach) - 1) & (reach[ends] >= FEWEST_ROWS)]
    bounds = round_between(tally.values[ends], tally.values[ends + 1], is_date)
    return [{"kind": "tail", "columns": (j,), "below": b} for b in bounds.tolist()]


def _count(counter: RuleCounter, table: Table, labels: Ints, _: Floats) -> Sums:
    return {c: counter(table.take(labels == c)) for c in (0, 1)}


@dataclass(frozen=True)
class Gaps:
    """The slices' `shares` of both samples, with shape (2, slices)."""

    rules: list[Rule]
    shares: Floats
    sizes: Floats

    @classmethod
    def of(cls, balance: Balance, sizes: tuple[int, ...]) -> "Gaps":
        """Choose slices in the pooled pilot, and count them in all rows."""
        cells = Cells(balance.layout.pilot)
        schema = cells.schema
        tallies = {
            j: count_values(cells, j, j in schema.levels).tally()
            for j in range(schema.n_columns)
        }
        rules = [s.rule for s in plain_slices(tallies, cells, with_halves=True)]
        for j, tally in tallies.items():
            if j not in schema.levels and len(tally.values) > 2:
                rules += _even_tails(j, tally, j in schema.dates)
        if len(tallies) > MOST_PAIRED:
            add_note(
                f"Each column is checked, but only the first {MOST_PAIRED} in pairs."
            )
        # Where the pilot is constant, a few other rows may still not be.
        rules = rules or [{"kind": "empty", "columns": (0,)}]
        counts = balance.add_up(partial(_count, RuleCounter(rules)))
        n = np.array(sizes, dtype=np.float64)[:, None]
        return cls(rules, np.array([counts[0], counts[1]]) / n, n)

    @cached_property
    def gaps(self) -> Floats:
        """Each slice's difference in share."""
        return np.asarray(np.abs(self.shares[1] - self.shares[0]))

    @cached_property
    def _errors(self) -> Floats:
        """Agresti and Caffo's standard errors, which hold near shares of 0 and 1."""
        shares = (self.shares * self.sizes + 2) / (self.sizes + 4)
        return np.asarray(np.sqrt((shares * (1 - shares) / self.sizes).sum(axis=0)))

    @property
    def _step(self) -> float:
        """The correction for counts being whole."""
        return float((0.5 / self.sizes).sum())

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return a lower and an upper bound, each of which fails `alpha` of the time.

        The upper one holds if that of the truly largest gap does, so it needs no
        correction. The lower one has Bonferroni's.
        """
        reach = -ndtri(alpha / 2 / len(self.rules)) * self._errors + self._step
        high = self.gaps - ndtri(min(alpha, 0.5)) * self._errors + self._step
        return max(float((self.gaps - reach).max()), 0.0), min(float(high.max()), 1.0)

    def pvalues(self) -> Floats:
        """Return each slice's p-value for having no gap, as the lower bound has it."""
        tails = ndtr((self._step - self.gaps) / self._errors)
        return np.asarray(np.clip(2 * len(self.rules) * tails, _LEAST_PVALUE, 1))

    def rows_needed(self, margin: float, alpha: float) -> int:
        """Estimate the rows per sample that would decide. Errors fall as their root."""
        (low, high), gap = self.interval(alpha), float(self.gaps.max())
        # The largest of many gaps errs high, unless it stands clear of the rest.
        likely = 0 if low == 0 else gap - (gap - low) * (1 - low / gap) / 2
        reach = high - likely if likely < margin else likely - low
        factor = 1.3 * (reach / max(abs(margin - likely), margin / 20)) ** 2
        needed = max(factor, 1.3) * 2 / (1 / self.sizes).sum()
        return int(round(needed, 1 - int(math.log10(needed))))
