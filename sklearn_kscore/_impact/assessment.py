"""Expect a score for some new rows, and hold it against their labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.reading.tables import Table
from .._typing import Bools
from .errors import LEAST_INFORMATION, ErrorScan
from .estimate import estimate, scores_under_label_shift
from .matching import match
from .model import Scorer
from .outcomes import ClassOutcomes, NumericOutcomes, Outcomes
from .overlap import Overlap
from .result import as_findings
from .rows import StackedRows


class Assessment:
    """What the reference says of the other rows of a table.

    Attributes
    ----------
    expected : their score, from matching the rows in the `kept` columns.
    overlap : which of them are unfamiliar.
    """

    def __init__(
        self, scorer: Scorer, table: Table, kept: list[int], rng: np.random.Generator
    ) -> None:
        self._scorer, self._table = scorer, table
        outputs, old = scorer.outputs, scorer.y
        self._is_rate, n = outputs.classes is not None, len(old)
        summary = outputs.summary()
        self._rows = rows = StackedRows(table, kept, n, rng, summary)
        self.overlap = Overlap(rows)
        self._outcomes: Outcomes = (
            ClassOutcomes(rows, old, outputs.predicted, outputs.margins)
            if self._is_rate
            else NumericOutcomes(rows, old, outputs.predicted)
        )
        outcomes, is_familiar = self._outcomes, ~self.overlap.is_unfamiliar
        self._ratios = self.overlap.ratios(is_familiar, outcomes.losses)
        few = np.c_[summary, outcomes.losses]
        few_ratios = match(few, np.zeros(few.shape[1], bool), n, is_familiar)
        weights = few_ratios[:n], self._ratios[:n]
        self.expected = estimate(scorer, outcomes, weights, ~is_familiar, rng)
        if isinstance(outcomes, ClassOutcomes):
            others = scores_under_label_shift(scorer, rows, outcomes.chances)
            self.expected = replace(self.expected, others=others)

    def tested(self, new: Any, alpha: float, single: Bools) -> dict[str, Any]:
        """Return a result's fields on the `new` labels. Its findings are the errors."""
        expected, outcomes, table = self.expected, self._outcomes, self._table
        score, reference = self._scorer.real(1, new), self._scorer.reference
        n, is_familiar = len(self._scorer.y), ~self.overlap.is_unfamiliar
        losses, scan = outcomes.loss(np.r_[self._scorer.y, new]), None
        if is_familiar.sum() >= LEAST_INFORMATION:
            at = np.flatnonzero(np.r_[np.ones(n, bool), is_familiar])
            compared = np.c_[losses, outcomes.losses, outcomes.spreads][at]
            rng = self._rows.rng
            scan = ErrorScan(table.take(at), at >= n, self._ratios, compared, rng)
        # The score and the scan are combined by Simes's rule.
        pvalues = expected.pvalue(score), scan.pvalue if scan else 1.0
        pvalue = min(2 * min(pvalues), max(pvalues))
        worse = scan.worse(alpha) if scan and pvalue <= alpha else []
        errors = as_findings(worse, table, self._rows.is_new, single, self._is_rate)
        is_hurt, unfamiliar_losses = False, None
        if not is_familiar.all():
            strange, usual = losses[n:][~is_familiar].mean(), losses[:n].mean()
            unfamiliar_losses = float(strange), float(usual)
            is_hurt = strange > usual and expected.is_below(score, reference, alpha)
        return {
            "findings": tuple(errors),
            "score": score,
            "mix_effect": expected.score - reference,
            "relation_effect": score - expected.score,
            "pvalue": pvalue,
            "reject": pvalue <= alpha,
            "_losses": tuple(
                (w.rule.name(table.schema), w.loss, w.expected) for w in errors.values()
            ),
            "_is_hurt": bool(is_hurt),
            "_unfamiliar_losses": unfamiliar_losses,
        }
