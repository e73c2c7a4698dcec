"""The past windows, and the verdict on a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from .._input.reading.tables import Table
from .._report.findings.finding import Finding, largest
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .baseline import Baseline, bad_windows
from .explain import Explainer
from .moving_sums import MovingSums
from .summaries import Summaries

# The memory of a fitted monitor is bounded by this many windows.
MOST_WINDOWS = 500
# The share of alpha that goes to single windows. Lasting changes get the rest.
SINGLE_SHARE = 0.85


class WindowResult(NamedTuple):
    """One window's answers. `recent` is where the next moving sums start."""

    pvalue: float
    findings: tuple[Finding, ...]
    column_pvalues: Sequence[float]
    recent: Floats


@stored("History")
@dataclass(frozen=True)
class History:
    """The latest windows, and the baseline that the `is_used` ones give."""

    summaries: Summaries
    keys: Ints
    sizes: Floats
    values: Floats
    is_used: Bools
    worst: Ints
    baseline: Baseline
    moving_sums: MovingSums

    @classmethod
    def of(
        cls, summaries: Summaries, keys: Ints, sizes: Floats, values: Floats, seed: int
    ) -> "History":
        """Keep the latest windows, and of two with one key the one given later."""
        latest = (
            len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1][-MOST_WINDOWS:]
        )
        keys, sizes, values = keys[latest], sizes[latest], values[latest]
        is_bad, worst = bad_windows(summaries, values, sizes)
        usual, z = Baseline.of(summaries, values[~is_bad], sizes[~is_bad])
        return cls(
            summaries,
            keys,
            sizes,
            values,
            ~is_bad,
            worst,
            usual,
            MovingSums.of(summaries, z, seed),
        )

    def judge(self, window: Table, recent: Floats, alpha: float) -> WindowResult:
        """Test a window alone, and together with the `recent` ones."""
        summaries, values = self.summaries, self.summaries.measure(0, window)
        z, evidence = self.baseline.judge(summaries, values, len(window))
        alone, recent = (
            self._pvalue(float(logsumexp(evidence))),
            self.moving_sums.extended(recent, z),
        )
        in_sum, summary, length, is_up = self.moving_sums.judge(recent)
        in_sum /= 1 - SINGLE_SHARE

        by_column = np.full(window.schema.n_columns + 1, -np.inf)
        owners = [rule.subject for rule in summaries.rules]
        np.maximum.at(by_column, owners, evidence)
        columns = list(map(self._pvalue, by_column))
        columns[owners[summary]] = min(columns[owners[summary]], in_sum)
        if min(alone, in_sum) > alpha:
            return WindowResult(min(alone, in_sum), (), columns, recent)

        used = self.is_used
        explainer = Explainer(summaries, self.values[used], self.sizes[used], window)
        findings: tuple[Finding, ...] = ()
        if alone <= alpha:
            scores = self.baseline.scores
            least = scores[-max(int(alpha * SINGLE_SHARE * (len(scores) + 1)), 1)]
            chosen = explainer.unusual(evidence, least)
            pvalues = [alone, *(self._pvalue(c.strength) for c in chosen[1:])]
            findings = largest(
                explainer.finding(c.rule, c.position, p)
                for c, p in zip(chosen, pvalues, strict=True)
                if p <= alpha
            )
        else:
            findings = (explainer.lasting(summary, length, is_up, in_sum),)
        return WindowResult(min(alone, in_sum), findings, columns, recent[:0])

    def _pvalue(self, score: float) -> float:
        return min(self.baseline.pvalue(score) / SINGLE_SHARE, 1)
