"""The largest difference in share over slices of one or two columns, and its bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from .._features.bank import Bank, choose_slices
from .._features.slices.base import Slice, Units
from .._features.slices.cuts import Ends
from .._features.slices.relations import Relation
from .._features.slices.segments import MOST_PAIRED, Segment
from .._features.slices.tails import Tail
from .._features.slices.values import Empty
from .._features.tallies import FEWEST_ROWS, Tallied
from .._input.notes import add_note
from .._input.reading.tables import Table
from .._sources.balance import Balance
from .._sources.chunks import Sums
from .._typing import Floats, Ints

# Each number is cut in this many places. Between two cuts, little can hide.
_CUTS = 100
# The normal tail is an approximation, and smaller values would claim too much.
_LEAST_PVALUE = 1e-9


def _even_tails(pilot: Tallied) -> Iterator[Tail]:
    for block in Ends.blocks(pilot.numbers, pilot.cells.schema):
        ends, depths = block.even(_CUTS)
        kept = block.rows(ends, depths) >= FEWEST_ROWS
        yield from Tail.at(block, ends[kept], depths[kept])


def _count(bank: Bank, table: Table, labels: Ints, _: Floats) -> Sums:
    return {0: bank.totals(table, Units(labels.astype(np.intp), 2))}


@dataclass(frozen=True)
class Gaps:
    """The slices' `shares` of both samples, with shape (2, slices)."""

    rules: list[Slice]
    shares: Floats
    sizes: Floats

    @classmethod
    def of(cls, balance: Balance, sizes: tuple[int, ...]) -> "Gaps":
        """Choose slices in the pooled pilot, and count them in all rows."""
        table = balance.layout.pilot
        pilot = Tallied.of(table, range(table.schema.n_columns))
        listed = choose_slices(pilot, without=(Segment, Relation))
        listed += Segment.choose(pilot, with_halves=True)
        rules = [*(entry.rule for entry in listed), *_even_tails(pilot)]
        if len(pilot.tallies) > MOST_PAIRED:
            add_note(
                f"Each column is checked, but only the first {MOST_PAIRED} in pairs."
            )
        # Where the pilot is constant, a few other rows may still not be.
        rules = rules or [Empty((0,))]
        n = np.array(sizes, dtype=np.float64)[:, None]
        return cls(rules, balance.add_up(partial(_count, Bank(rules)))[0] / n, n)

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
