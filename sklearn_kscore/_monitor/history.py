"""The past windows, and the verdict on a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from .._input.reading.tables import Table
from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .baseline import Baseline, bad_windows
from .explain import Explainer
from .moving_sums import MovingSums
from .summaries import Summaries

MOST_WINDOWS = 500
# The share of alpha that goes to single windows. Lasting changes get the rest.
SINGLE_SHARE = 0.85


class WindowResult(NamedTuple):
    """One window's answers. `recent` is what the next window's runs start from."""

    pvalue: float
    findings: tuple[Finding, ...]
    column_pvalues: Sequence[float]
    recent: Floats


@stored("History")
@dataclass(frozen=True)
class History:
    """The latest windows' keys, sizes and traits, and what the `is_used` ones show."""

    traits: Summaries
    keys: Ints
    sizes: Floats
    values: Floats
    is_used: Bools
    worst: Ints
    usual: Baseline
    runs: MovingSums

    @classmethod
    def of(
        cls, traits: Summaries, keys: Ints, sizes: Floats, values: Floats, seed: int
    ) -> "History":
        """Keep the latest windows, and of two with one key the one given later."""
        latest = (
            len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1][-MOST_WINDOWS:]
        )
        keys, sizes, values = keys[latest], sizes[latest], values[latest]
        is_bad, worst = bad_windows(traits, values, sizes)
        usual, z = Baseline.of(traits, values[~is_bad], sizes[~is_bad])
        return cls(
            traits,
            keys,
            sizes,
            values,
            ~is_bad,
            worst,
            usual,
            MovingSums.of(traits, z, seed),
        )

    def judge(self, window: Table, recent: Floats, alpha: float) -> WindowResult:
        """Test a window alone, and together with the `recent` ones."""
        traits, values = self.traits, self.traits.measure(0, window)
        z, evidence = self.usual.judge(traits, values, len(window))
        alone, recent = (
            self._pvalue(float(logsumexp(evidence))),
            self.runs.extended(recent, z),
        )
        in_run, trait, length, is_up = self.runs.judge(recent)
        in_run /= 1 - SINGLE_SHARE

        # A trait counts for the last column that it names, or for the one out of line.
        by_column = np.full(window.schema.n_columns + 1, -np.inf)
        owners = [
            (r["columns"] or (-1,))[-(r["kind"] == "segment")] for r in traits.rules
        ]
        np.maximum.at(by_column, owners, evidence)
        columns = list(map(self._pvalue, by_column))
        columns[owners[trait]] = min(columns[owners[trait]], in_run)
        if min(alone, in_run) > alpha:
            return WindowResult(min(alone, in_run), (), columns, recent)

        used = self.is_used
        explainer = Explainer(traits, self.values[used], self.sizes[used], window)
        findings: tuple[Finding, ...] = ()
        if alone <= alpha:
            scores = self.usual.scores
            least = scores[-max(int(alpha * SINGLE_SHARE * (len(scores) + 1)), 1)]
            chosen = explainer.unusual(evidence, max(least, evidence.max() / 2))
            pvalues = [alone, *(self._pvalue(c.strength) for c in chosen[1:])]
            rules = [c.rule for c, p in zip(chosen, pvalues, strict=True) if p <= alpha]
            findings = explainer.findings(rules, pvalues)
        else:
            findings = (explainer.lasting(trait, length, is_up, in_run),)
        return WindowResult(min(alone, in_run), findings, columns, recent[:0])

    def _pvalue(self, score: float) -> float:
        return min(self.usual.pvalue(score) / SINGLE_SHARE, 1)
