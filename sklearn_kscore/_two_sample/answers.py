"""Answer all three questions about two samples, and pack the answers as a result."""

from typing import Any

import numpy as np

from .._format import format_pvalue
from .._input.notes import add_note
from .._report.findings.finding import Finding, largest
from .._report.findings.search import describe, find, weighing_of
from .._report.findings.within import by_layout
from .._report.table.figures import mark_as_not_compared, named_columns
from .._report.table.measure import ColumnTable, column_scores
from .._sources.audit import audit
from .._sources.balance import Balance
from .._sources.layout import Layout
from .._sources.samples import Samples
from .._typing import Floats
from .engine import Outcome, run
from .explain.effect import EffectRequest
from .explain.scores import Lift, lifts_of
from .options import Options
from .plan import Plan, Planner
from .result import TwoSampleResult

_WORDS = "column", "type", "summary"
_FIGURES = (
    "value_a value_b difference low high standardized_difference psi score pvalue"
)


def feature_table(
    samples: Samples, layout: Layout, columns: ColumnTable | None, pvalues: Floats
) -> dict[str, Any]:
    """Return a test's table. Only two samples have `columns` to compare."""
    table = columns.table() if columns else named_columns(layout.pilot.schema)
    raw = {key: table.pop(key) for key in list(table) if key.startswith("raw")}
    return table | {"score": column_scores(samples, layout), "pvalue": pvalues} | raw


def no_columns() -> dict[str, Any]:
    """Return the table of a precomputed kernel, which has no entries."""
    words = {key: np.empty(0, object) for key in _WORDS}
    return words | {key: np.empty(0) for key in _FIGURES.split()}


def verdict_fields(
    options: Options, plan: Plan, outcome: Outcome, pvalue: float, notes: list[str]
) -> dict[str, Any]:
    """Check the rows, and return what both kinds of result hold."""
    samples = plan.samples
    is_exact = plan.resampler.is_exact and not (options.tolerance or plan.is_thinned)
    if options.tolerance:
        add_note(
            f"p is for a difference of more than tolerance={options.tolerance:g}. For "
            "any difference at all, it is "
            f"{format_pvalue(outcome.pvalue, options.alpha)}."
        )
    table, schema = no_columns(), plan.layout.pilot.schema
    if sentence := options.found.sentence(schema):
        add_note(sentence)
    if not options.is_pairwise:
        pvalues = column_pvalues(plan, outcome, options.alpha)
        moved = pvalues <= options.alpha
        if pvalue > options.alpha:  # a tolerance may have undone the rejection
            pvalues = np.maximum(pvalues, pvalue)
        table = feature_table(samples, plan.layout, plan.columns, pvalues)
        mark_as_not_compared(table, options.found.replaced)
        audit(
            samples,
            plan.layout,
            moved,
            is_encoded=plan.encodes_text,
            has_traits=not options.estimators,
            are_tables=plan.resampler.design.scores is None,
        )
    return {
        "statistic": float(outcome.statistics[0]),
        "pvalue": pvalue,
        "reject": pvalue <= options.alpha,
        "null_distribution": outcome.statistics[1:],
        "member_pvalues": outcome.member_pvalues,
        "alpha": options.alpha,
        "sample_sizes": samples.sizes,
        "is_exact": is_exact,
        "_is_exhaustive": is_exact
        and len(outcome.statistics) == plan.resampler.design.n_labelings,
        "_tolerance": options.tolerance,
        "notes": tuple(notes),
        "design": options.found.as_plain(schema) | {"ordered": options.ordered},
        "_doubt": plan.doubt if pvalue <= options.alpha else "",
        "_design_notes": (sentence,) if sentence else (),
        "_table": table,
        "_spoken_names": samples.spoken_names,
        "_has_strata": samples.strata is not None,
        "_covariates": plan.covariates,
        "_strongest_member": plan.statistics[int(outcome.surprisals.argmax())].name,
    }


def column_pvalues(plan: Plan, outcome: Outcome, alpha: float) -> Floats:
    """Return each column's p-value, from a plan that was made with columns."""
    assert outcome.searched is not None
    pvalues = outcome.searched.column_pvalues(plan.layout.pilot.schema.n_columns)
    # No column is said to have moved unless the samples are said to differ.
    return pvalues if outcome.pvalue <= alpha else np.maximum(pvalues, outcome.pvalue)


def find_changes(
    plan: Plan, outcome: Outcome, alpha: float
) -> tuple[tuple[Finding, ...], list[Lift]]:
    """Return the findings, and how each raises the scores of its rows."""
    if outcome.searched is None or outcome.pvalue > alpha:
        return (), []
    candidates, least = outcome.searched.candidates(alpha)
    names = plan.samples.spoken_names
    found: list[Finding] = []
    lifts = []
    for contenders, layout in by_layout(candidates, plan.layout, plan.context):
        balance = Balance.of(plan.samples, layout)
        chosen, rows = find(contenders, least, balance, ahead=plan.ahead)
        rules, strengths = [c.rule for c in chosen], [c.strength for c in chosen]
        pvalues = list(map(outcome.searched.pvalue, strengths))
        weighing = weighing_of(plan.samples, balance)
        findings = (
            plan.ahead.findings(rules, pvalues, rows, names) if plan.ahead else None
        )
        if findings is None:
            findings = describe(rules, pvalues, rows, balance, names, weighing)
        found += findings
        lifts += lifts_of(rules, findings) if layout is plan.layout else []
    return largest(found), lifts


def answer_for_two(
    samples: Samples, options: Options, notes: list[str]
) -> TwoSampleResult:
    """Plan and run the test of two samples, and explain it."""
    plan = Planner(samples, options, with_columns=True).plan()
    return two_sample_result(options, plan, run(plan, options), notes)


def two_sample_result(
    options: Options, plan: Plan, outcome: Outcome, notes: list[str]
) -> TwoSampleResult:
    """Add to a verdict how much two samples differ, and what changed."""
    samples = plan.samples
    findings, lifts = find_changes(plan, outcome, options.alpha)
    differ = outcome.pvalue <= options.alpha
    request = EffectRequest(differ, lifts, verbose=options.verbose)
    effect, sample_scores = plan.estimate_effect(options.rng, request)
    pvalue = outcome.pvalue
    if options.tolerance:
        pvalue = max(pvalue, effect.pvalue_beyond(options.tolerance))
    fields = verdict_fields(options, plan, outcome, pvalue, notes)
    table = fields["_table"]
    return TwoSampleResult(
        **fields,
        effect_size=effect.size,
        effect_size_interval=effect.interval,
        findings=findings if pvalue <= options.alpha else (),
        sample_scores=sample_scores,
        feature_names=table["column"],
        feature_pvalues=table["pvalue"],
        feature_scores=table["score"],
        _in_second=None if samples.labels is None else samples.labels == 1,
        _class_names=samples.names,
    )
