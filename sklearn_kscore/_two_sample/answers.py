"""Answer all three questions about two samples, and pack the answers as a result."""

from typing import Any

import numpy as np

from .._input.alignment import warn_of_numbers_in_text
from .._typing import Floats
from .data.samples import Samples
from .engine import Outcome
from .explain.columns import column_scores
from .explain.identifiers import warn_of_identifiers
from .options import Options
from .plan import Plan
from .result import TwoSampleResult


def verdict_fields(
    samples: Samples, options: Options, plan: Plan, outcome: Outcome
) -> dict[str, Any]:
    """Return what both kinds of result hold, and warn of columns that mislead."""
    if not options.is_pairwise:
        warn_of_identifiers(plan.layout)
        warn_of_numbers_in_text(plan.layout.pilot.schema)
    return {
        "statistic": float(outcome.statistics[0]),
        "pvalue": outcome.pvalue,
        "reject": outcome.pvalue <= options.alpha,
        "null_distribution": outcome.statistics[1:],
        "member_pvalues": outcome.member_pvalues,
        "alpha": options.alpha,
        "sample_sizes": samples.sizes,
        "_is_exhaustive": len(outcome.statistics) == plan.resampler.design.n_labelings,
        "_n_thinned": plan.n_thinned,
        "_strongest_member": plan.statistics[int(outcome.evidence.argmax())].name,
    }


def two_sample_result(
    samples: Samples, options: Options, plan: Plan, outcome: Outcome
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
        **verdict_fields(samples, options, plan, outcome),
        effect_size=effect.size,
        effect_size_interval=effect.interval,
        sample_scores=sample_scores,
        feature_names=np.array(names, dtype=object),
        feature_pvalues=pvalues,
        feature_scores=scores,
        _in_second=None if samples.labels is None else samples.labels == 1,
        _class_names=("a", "b")
        if samples.labels is None
        else tuple(map(str, samples.classes)),
    )
