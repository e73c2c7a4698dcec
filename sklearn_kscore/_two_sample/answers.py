"""Answer all three questions about two samples, and pack the answers as a result."""

from typing import Any

import numpy as np

from .._typing import Floats
from .data.samples import Samples
from .engine import Outcome
from .explain.audit import audit
from .explain.columns import column_scores
from .options import Options
from .plan import Plan
from .result import TwoSampleResult


def verdict_fields(
    samples: Samples, options: Options, plan: Plan, outcome: Outcome, notes: list[str]
) -> dict[str, Any]:
    """Check the rows, and return what both kinds of result hold."""
    if not options.is_pairwise:
        # Without a test of the columns, any of them may be behind a rejection.
        moved = np.full(
            plan.layout.pilot.schema.n_columns, outcome.pvalue <= options.alpha
        )
        if plan.columns is not None:
            moved[:] = False
            moved[plan.columns.tested] = outcome.column_pvalues <= options.alpha
        audit(samples, plan.layout, moved, is_encoded=plan.encodes_text)
    return {
        "statistic": float(outcome.statistics[0]),
        "pvalue": outcome.pvalue,
        "reject": outcome.pvalue <= options.alpha,
        "null_distribution": outcome.statistics[1:],
        "member_pvalues": outcome.member_pvalues,
        "alpha": options.alpha,
        "sample_sizes": samples.sizes,
        "_is_exhaustive": len(outcome.statistics) == plan.resampler.design.n_labelings,
        "notes": tuple(notes),
        "_strongest_member": plan.statistics[int(outcome.evidence.argmax())].name,
    }


def two_sample_result(
    samples: Samples, options: Options, plan: Plan, outcome: Outcome, notes: list[str]
) -> TwoSampleResult:
    """Add to a verdict how much and where two samples differ."""
    effect, sample_scores = plan.estimate_effect(options.rng)
    names = []
    pvalues: Floats = np.empty(0)
    scores: Floats = np.empty(0)
    if not options.is_pairwise:
        schema = plan.layout.pilot.schema
        names = [schema.name(j) for j in range(schema.n_columns)]
        pvalues = np.ones(schema.n_columns)
        if plan.columns is not None:
            pvalues[plan.columns.tested] = outcome.column_pvalues
        scores = column_scores(plan.layout, samples.strata is not None)
    return TwoSampleResult(
        **verdict_fields(samples, options, plan, outcome, notes),
        effect_size=effect.size,
        effect_size_interval=effect.interval,
        sample_scores=sample_scores,
        feature_names=np.array(names, dtype=object),
        feature_pvalues=pvalues,
        feature_scores=scores,
        _in_second=None if samples.labels is None else samples.labels == 1,
        _class_names=samples.names,
    )
