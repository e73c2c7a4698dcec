"""Answer all three questions about two samples, and pack the answers as a result."""

from typing import Any

import numpy as np

from .._input.alignment import warn_of_numbers_in_text
from .._typing import Floats
from .data.samples import Samples
from .engine import Outcome, run_test
from .explain.identifiers import warn_of_giveaways
from .options import Options
from .result import TwoSampleResult


def verdict_fields(
    outcome: Outcome, samples: Samples, options: Options
) -> dict[str, Any]:
    """Return what both kinds of result hold, and warn of columns that mislead."""
    if not options.is_pairwise:
        warn_of_giveaways(outcome.method.layout)
        warn_of_numbers_in_text(outcome.method.layout.pilot.schema)
    return {
        "statistic": float(outcome.statistics[0]),
        "pvalue": outcome.pvalue,
        "reject": outcome.pvalue <= options.alpha,
        "null_distribution": outcome.statistics[1:],
        "member_pvalues": outcome.member_pvalues,
        "alpha": options.alpha,
        "sample_sizes": samples.sizes,
        "_is_exhaustive": outcome.is_exhaustive,
        "_n_thinned": outcome.n_thinned,
        "_strongest_member": outcome.method.names[int(outcome.evidence.argmax())],
    }


def explain_two_samples(
    samples: Samples, options: Options
) -> tuple[TwoSampleResult, Outcome]:
    """Test two samples, and find how much and where they differ."""
    outcome = run_test(samples, options, with_columns=True)
    method, columns = outcome.method, outcome.columns
    effect, sample_scores = method.explain(options.rng)
    names = []
    pvalues: Floats = np.empty(0)
    scores: Floats = np.empty(0)
    if columns is not None:
        schema = method.layout.pilot.schema
        names = [schema.name(j) for j in range(schema.n_columns)]
        pvalues, scores = columns.pvalues(), columns.scores(samples.strata is not None)
    result = TwoSampleResult(
        **verdict_fields(outcome, samples, options),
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
    return result, outcome
