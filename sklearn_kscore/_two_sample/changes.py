"""What changed between two samples, for callers that ask a question of their own."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._report.findings.finding import Finding
from .._report.findings.search import describe, find
from .._serial.blocks import times_by_column
from .._serial.views import views_of
from .._sources.audit import audit
from .._sources.balance import Balance
from .._sources.samples import Samples
from .._typing import Floats
from .answers import column_pvalues, feature_table, find_changes
from .detection import detect
from .engine import run
from .options import Found as Found
from .options import Options
from .plan import Planner

_N_RESAMPLES = 999


def _defaults(alpha: float, rng: np.random.Generator) -> Options:
    return Options([], "harmonic", _N_RESAMPLES, alpha, None, "auto", None, rng, 0)


def with_keys_aside(
    samples: Samples, ignore: Any, *, finds_keys: bool = True
) -> tuple[Samples, Found]:
    """Set aside what is ignored, the keys and the subjects, and find any order."""
    options = _defaults(0.05, np.random.default_rng(0))
    options = replace(options, ignore=ignore, finds_design=finds_keys)
    samples, options = detect(samples, options)
    return samples, options.found


def autocorrelation_times(samples: Samples, found: Found) -> Floats | None:
    """Return each column's time in rows, if the samples were found to be a series."""
    if not found.ordered:
        return None
    changed = [j for j in found.unmeasured if j not in found.slow]
    measured = samples.blanked(changed) if changed else samples
    return times_by_column(views_of(measured, found.clock, found.times))


class Changes:
    """The default test's `findings` and `table` of columns, without the effect size.

    `moved` has the positions of the columns that differ, the clearest first.
    """

    def __init__(
        self, samples: Samples, alpha: float, rng: np.random.Generator
    ) -> None:
        self._alpha = alpha = max(alpha, 2 / (1 + _N_RESAMPLES))
        options = _defaults(alpha, rng)
        self._plan = plan = Planner(samples, options, with_columns=True).plan()
        self._outcome = outcome = run(plan, options)
        self.findings = find_changes(plan, outcome, alpha)[0]
        pvalues = column_pvalues(plan, outcome, alpha)
        self.table = feature_table(plan.samples, plan.layout, plan.columns, pvalues)
        # The caller has its own say on keys, so no column counts as having moved.
        audit(plan.samples, plan.layout, np.zeros(len(pvalues), bool), is_encoded=True)
        order = np.lexsort((-self.table["score"], self.table["pvalue"]))
        self.moved: list[int] = order[self.table["pvalue"][order] <= alpha].tolist()

    def of_columns(self, columns: list[int]) -> list[Finding]:
        """Return a finding for each of some `moved` columns, whatever explains it."""
        searched, samples = self._outcome.searched, self._plan.samples
        if searched is None or not columns:
            return []
        candidates, least = searched.candidates(self._alpha)
        balance = Balance.of(samples, self._plan.layout)
        found: list[Finding] = []
        for j in columns:
            of_column = [
                c for c in candidates if c.columns == {j} and not c.rule.is_relation
            ]
            chosen, rows = find(of_column, least, balance)
            for c in chosen[:1]:
                pvalues = [searched.pvalue(c.strength)]
                found += describe([c.rule], pvalues, rows, balance, samples.names)
        return found
