"""Answer for several samples: which stand out, and how far apart each pair is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from .._core.permutation.pvalues import pooled_step_down
from .._core.permutation.sums import MANY_CLASSES
from .._input.notes import add_detail, collect_notes
from .._report.findings.finding import Finding, largest
from .._report.findings.within import by_layout
from .._sources.chunks import track
from .._sources.samples import Samples
from .._witnesses.linear import LinearWitness
from .answers import verdict_fields
from .combiners import tail_surprisals
from .engine import Outcome, run
from .explain.cross_fit import Effect, cross_fit
from .explain.effect import EffectRequest, copy_numbers, witnesses_of
from .explain.outstanding import outstanding
from .options import Options
from .plan import Plan, Planner
from .result import KSampleResult
from .statistics.base import Part

# To save time, pairs reuse the whole test's features from this many samples on.
_FEWEST_SHARING = 5
# Each pair gets this number divided by alpha as its resamples, a time budget. That is
# enough for any number of pairs, because `pooled_step_down` adjusts the p-values.
_RESAMPLES_BY_ALPHA = 10
# Among many samples, a pair whose own p-value is above this gets an effect size of 0.
# The estimate would be noise, and would take most of the time.
_NO_SIGN = 0.1


def k_sample_result(
    samples: Samples, options: Options, notes: list[str], names: tuple[Any, ...]
) -> KSampleResult:
    """Test all samples together, and then each pair."""
    planner = Planner(samples, options, with_columns=True)
    plan, k = planner.plan(), len(names)
    outcome, pairs = run(plan, options), list(combinations(range(k), 2))
    if k == 2:
        tested = iter([_with_effect(plan, outcome, options)])
    elif k >= MANY_CLASSES and outcome.pvalue > options.alpha:
        add_detail(
            f"No difference was found, so the {len(pairs):,} pairs were not compared. "
            "Each has the p-value 1 and the effect size 0."
        )
        tested = iter([])
    elif k >= _FEWEST_SHARING and _can_share(plan, options):
        tested = _sharing(planner, plan, options, pairs)
    else:
        tested = (_alone(samples, pair, options) for pair in pairs)
    surprisals, sizes, beyond = [], np.zeros((k, k)), np.zeros(len(pairs))
    for i, (part, effect) in enumerate(
        track(tested, len(pairs), "Pairs", options.verbose)
    ):
        surprisals.append(tail_surprisals(part.statistics))
        sizes[pairs[i]] = effect.size
        if options.tolerance:
            beyond[i] = min(len(pairs) * effect.pvalue_beyond(options.tolerance), 1)
    pvalue = max(outcome.pvalue, float(beyond.min()))
    adjusted = np.maximum(pooled_step_down(surprisals) if surprisals else 1, beyond)
    findings: tuple[Finding, ...] = ()
    if pvalue > options.alpha:  # then no pair is said to differ either
        adjusted = np.maximum(adjusted, pvalue)
    elif searched := outcome.searched:
        candidates, least = searched.candidates(options.alpha)
        findings = largest(
            finding
            for part, layout in by_layout(candidates, plan.layout, plan.context)
            for finding in outstanding(
                part, least, searched.pvalue, plan.samples, layout
            )
        )
    return KSampleResult(
        **verdict_fields(options, plan, outcome, pvalue, notes),
        names=names,
        effect_sizes=sizes + sizes.T,
        findings=findings,
        pair_pvalues=dict(zip(pairs, adjusted.tolist(), strict=True)),
    )


def _with_effect(
    plan: Plan, outcome: Outcome, options: Options
) -> tuple[Outcome, Effect]:
    request = EffectRequest(outcome.pvalue <= options.alpha, (), wants_scores=False)
    return outcome, plan.estimate_effect(options.rng, request)[0]


def _alone(
    whole: Samples, pair: tuple[int, int], options: Options
) -> tuple[Outcome, Effect]:
    samples, found = whole.pair(*pair), options.found
    if found.times is not None:
        found = replace(found, times=found.times[np.isin(whole.row_labels(), pair)])
    options = replace(options, verbose=0, found=found)
    with collect_notes():  # those of the whole test say enough
        plan = Planner(samples, options).plan()
    return _with_effect(plan, run(plan, options), options)


def _can_share(plan: Plan, options: Options) -> bool:
    """Tell whether the test is the default panel, and uses half the rows or more."""
    is_panel = not options.estimators and options.test_size is None
    return is_panel and plan.layout.design.n_rows >= plan.layout.n_rows / 2


def _sharing(
    planner: Planner, plan: Plan, options: Options, pairs: list[tuple[int, int]]
) -> Iterator[tuple[Outcome, Effect]]:
    """Permute each pair's own units, on the features of all samples.

    The features never saw labels, so each pair's test is as exact as its own would be.
    """
    layout, copies = plan.layout, copy_numbers(plan.layout)
    witnesses = [
        w for w in witnesses_of(plan.statistics) if isinstance(w, LinearWitness)
    ]
    n_resamples = min(
        options.n_resamples, round(_RESAMPLES_BY_ALPHA / options.alpha) - 1
    )
    options = replace(options, n_resamples=n_resamples, verbose=0)
    for pair in pairs:
        design, units = layout.design.pair(*pair)
        part, statistics = Part(units, planner.resample_design(design)), []
        for whole in plan.statistics:
            if restricted := whole.among(part):
                restricted.name, restricted.weight = whole.name, whole.weight
                statistics.append(restricted)
        own_plan = replace(
            plan,
            statistics=statistics or plan.statistics,
            resampler=part.resampler,
            search=None,
        )
        outcome = run(own_plan, options)
        is_many = layout.design.n_classes >= MANY_CLASSES
        if is_many and outcome.pvalue > max(_NO_SIGN, options.alpha):
            yield outcome, Effect.unknown(0, 0)
            continue
        rows = np.flatnonzero(np.isin(layout.units, units))
        effect = cross_fit(
            [witness.among(rows) for witness in witnesses],
            part.resampler,
            np.searchsorted(units, layout.units[rows]),
            options.rng,
            None if layout.weights is None else layout.weights[rows],
            copies=None if copies is None else copies[rows],
        )
        yield outcome, effect
