"""Find the rows in which the model errs more than the reference led us to expect.

In each slice, the statistic is the covariance of two residuals: that of the loss, and
that of being a new row. It is Shah and Peters's generalised covariance measure, which
holds if either of the two is fitted well.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from .._core.matrices import dense
from .._core.memory import slices
from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.slices.base import FULLY_SCANNED, Slice, Units
from .._features.slices.relations import Relation
from .._features.slices.tails import coarse_tails
from .._features.tallies import Tallied
from .._input.notes import note_left_out
from .._input.reading.tables import Table
from .._report.findings.finding import weight_in_order
from .._typing import Bools, Floats, Matrix

# The prior weights of all rows at once, of single conditions, and of pairs of them.
_PRIORS = 0.1, 0.7, 0.2
# Finer tails than the bank has tell a column from those that go with it.
_SHARES = (np.arange(2, 29) / 40).tolist()
# A slice needs the information of about ten rows in each sample.
LEAST_INFORMATION = 5
# A residual is standardised by a spread that is partly the usual one, and is clipped,
# so that no single row decides.
_USUAL_PART, _FARTHEST = 0.5, 4
# Neither fit is exact. On many rows, this error in standard deviations allows for that.
_MISFIT = 0.015
# Budgets: the rows that choose slices and that show how they overlap, the draws of the
# maximum, the rows that are counted at once, and the slices that are compared and kept.
_PILOT_ROWS, _OVERLAP_ROWS, _N_DRAWS, _ROWS_AT_ONCE = 20_000, 2000, 999, 4096
_MOST_COMPARED, _MOST_KEPT = 200, 3


class Worse(NamedTuple):
    """A slice with its adjusted p-value, and its new rows' mean loss."""

    rule: Slice
    pvalue: float
    loss: float
    expected: float


class ErrorScan:
    """Scans the bank's slices. `pvalue` is for none of them having got worse."""

    def __init__(
        self,
        table: Table,
        is_new: Bools,
        ratios: Floats,
        losses: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Take the rows' density `ratios`, and three `losses` for each row.

        Those are its real loss, the expected one, and the standard deviation of that.
        """
        self._cells, self._is_new, self._ratios = Cells(table), is_new, ratios
        self._real, self._expected, spreads = losses.T
        scales = np.sqrt(spreads**2 + _USUAL_PART**2 * np.mean(spreads**2)) + 1e-300
        r = np.clip((self._real - self._expected) / scales, -_FARTHEST, _FARTHEST)
        self._residuals = r
        odds = ratios * is_new.sum() / (~is_new).sum()
        e = odds / (1 + odds)
        # Here r is the residual of the loss, e the chance of being a new row, and v the
        # variance of that. The terms' sums give a slice's covariance, error and skew.
        v, powers = e * (1 - e), r ** np.arange(4)[:, None]
        self._terms = np.vstack(
            [(is_new - e) * powers[:2], v * powers[:3], v * (1 - 2 * e) * powers]
        )
        order = rng.permutation(len(table))
        pilot = Tallied.of(table.take(np.sort(order[:_PILOT_ROWS])))
        listed = [entry.rule for entry in choose_slices(pilot, without=[Relation])]
        if len(pilot.numbers) <= FULLY_SCANNED:
            listed += coarse_tails(pilot.numbers, table.schema, _SHARES).values()
        note_left_out(pilot.left_out)
        bank = Bank(listed)
        self._rules = [None, *(listed[i] for at in bank.places for i in at)]
        sums = sum(
            self._terms[:, cut] @ _masks(bank, table.take(cut))
            for cut in slices(len(table), 1, _ROWS_AT_ONCE)
        )
        z = _z_scores(np.asarray(sums))
        self._tested = np.flatnonzero(np.isfinite(z))
        self._log_priors = _log_priors([self._rules[i] for i in self._tested])
        self._evidence = self._log_priors - log_ndtr(-z[self._tested])

        some = order[:_OVERLAP_ROWS]
        masks = _masks(bank, table.take(some))[:, self._tested]
        self._maxima = _maxima(masks, v[some], r[some], self._log_priors, rng)
        self.pvalue = self._pvalue(self._evidence.max(initial=-np.inf))

    def _pvalue(self, evidence: float) -> float:
        """Return the drawn p-value, or Bonferroni's where that is smaller."""
        drawn = (1 + np.sum(self._maxima >= evidence)) / (1 + _N_DRAWS)
        return float(min(drawn, np.exp(-np.clip(evidence, 0, 700))))

    def _sharpest(self, level: float) -> list[tuple[int, Slice, Bools]]:
        """Order the significant slices by the new rows alone, which is less noisy."""
        r, found = self._residuals[self._is_new], []
        r = (r - r.mean()) / (r.std() or 1)
        for at in np.argsort(-self._evidence)[:_MOST_COMPARED].tolist():
            rule = self._rules[self._tested[at]]
            # What is no clearer than all rows together says nothing of where.
            if rule is None or self._pvalue(self._evidence[at]) > level:
                break
            mask = rule.rows(self._cells)
            inside = mask[self._is_new]
            square = max(r @ inside, 0) ** 2 / (len(r) * inside.var() or np.inf)
            gain = weight_in_order(rule, square / 2) + self._log_priors[at]
            found.append((gain, (at, rule, mask)))
        return [entry for _, entry in sorted(found, key=lambda pair: -pair[0])]

    def worse(self, level: float) -> list[Worse]:
        """Return the clearest slice, and others that stand out beside it."""
        found: list[Worse] = []
        is_left = np.ones(len(self._is_new), bool)
        for at, rule, mask in self._sharpest(level):
            pvalue = self._pvalue(self._evidence[at])
            z = _z_scores(self._terms @ (mask & is_left)[:, None])[0]
            if not self._pvalue(self._log_priors[at] - log_ndtr(-z)) <= level:
                continue
            old, new = mask & ~self._is_new, mask & self._is_new
            missed = self._ratios[old] @ (self._real - self._expected)[old]
            missed /= self._ratios[old].sum() or 1
            loss, expected = self._real[new].mean(), self._expected[new].mean() + missed
            if loss > expected:
                found.append(Worse(rule, pvalue, float(loss), max(float(expected), 0)))
                is_left &= ~mask
        return found[:_MOST_KEPT]


def _masks(bank: Bank, table: Table) -> Matrix:
    """Return a column of ones, and one for each slice."""
    blocks = bank.blocks(Cells(table), Units(np.arange(len(table)), len(table)))
    return np.hstack([np.ones((len(table), 1)), *map(dense, blocks)], dtype=np.float32)


def _z_scores(sums: Floats) -> Floats:
    """Turn slices' sums of the terms into normal scores; -inf for too few rows."""
    t0, t1, v0, v1, v2, s0, s1, s2, s3 = sums
    with np.errstate(all="ignore"):
        c = v1 / v0
        variance = v2 - c * v1
        third = s3 - 3 * c * s2 + 3 * c**2 * s1 - c**3 * s0
        error = np.sqrt(variance + (_MISFIT * v0) ** 2)
        z, skew = (t1 - c * t0) / error, np.maximum(third / error**3, 1e-6)
        # Wilson and Hilferty's cube root, since a few errors give a long upper tail.
        z = 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6
    return np.where((v0 >= LEAST_INFORMATION) & np.isfinite(z), z, -np.inf)


def _log_priors(rules: Sequence[Slice | None]) -> Floats:
    """Share the weight of single conditions among columns, and then among slices."""
    sorts = [len(rule.parts) if rule else 0 for rule in rules]
    keys = [
        (sort, rule.subject if rule and sort == 1 else 0)
        for rule, sort in zip(rules, sorts, strict=True)
    ]
    sizes = Counter(keys)
    groups = Counter(sort for sort, _ in sizes)
    return np.log([_PRIORS[key[0]] / groups[key[0]] / sizes[key] for key in keys])


def _maxima(
    masks: Matrix, v: Floats, r: Floats, log_priors: Floats, rng: np.random.Generator
) -> Floats:
    """Draw the largest evidence of normal scores that go together as the slices' do."""
    centres = (v * r) @ masks / (v @ masks + 1e-300)
    masks *= np.sqrt(v, dtype=np.float32)[:, None]
    masks *= r.astype(np.float32)[:, None] - centres.astype(np.float32)
    norms = np.linalg.norm(masks, axis=0)
    z = rng.standard_normal((_N_DRAWS, len(v)), np.float32) @ masks / (norms + 1e-30)
    z[:, norms == 0] = rng.standard_normal((_N_DRAWS, np.sum(norms == 0)))
    # The largest evidence is never that of a score below 1.
    draws, at = np.nonzero(z > 1)
    maxima = np.full(_N_DRAWS, log_priors.max(initial=-np.inf) - log_ndtr(-1))
    np.maximum.at(maxima, draws, log_priors[at] - log_ndtr(-z[draws, at]))
    return maxima
