"""What changed between two samples, for callers that ask a question of their own."""

import numpy as np

from .._report.findings.finding import Finding
from .._report.findings.search import describe, find
from .._sources.balance import Balance
from .._sources.samples import Samples
from .answers import find_changes, verdict_fields
from .engine import run
from .options import Options
from .plan import Planner

_N_RESAMPLES = 999


class Changes:
    """The default test's `findings` and `table` of columns, without the effect size.

    `moved` has the positions of the columns that differ, the clearest first.
    """

    def __init__(
        self, samples: Samples, alpha: float, rng: np.random.Generator
    ) -> None:
        self._alpha = alpha = max(alpha, 2 / (1 + _N_RESAMPLES))
        options = Options(
            [], "harmonic", _N_RESAMPLES, alpha, None, "auto", None, rng, 0
        )
        self._plan = plan = Planner(samples, options, with_columns=True).plan()
        self._outcome = outcome = run(plan, options)
        self.findings = find_changes(plan, outcome, alpha)[0]
        self.table = verdict_fields(options, plan, outcome, outcome.pvalue, [])[
            "_table"
        ]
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
