"""Look again at a rejection, which the design or a single column may explain."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._format import format_pvalue, format_some
from .._input.audit.keys import CONSTANT
from .._input.notes import add_note, collect_notes, warn_user
from .._sources.samples import Samples
from .detection import set_aside
from .engine import run
from .options import Options
from .plan import Planner
from .result import KSampleResult, Result, TwoSampleResult

R = TypeVar("R", bound=Result)


def looked_at_again(
    result: R,
    samples: Samples,
    options: Options,
    answer: Callable[[Samples, Options, list[str]], R],
) -> R:
    """Qualify a rejection that a trend or a single column could explain.

    `answer` gives such a result for other samples.
    """
    found = options.found
    everything, line = range(len(result._table["column"])), ""
    if result.reject and found.slow and not result._doubt:
        with collect_notes() as notes:
            rest = answer(
                set_aside(samples, dict.fromkeys(found.slow, ""), options),
                options,
                notes,
            )
        doubt = (
            "the rows are too few to tell a trend from a change in "
            f"{_listed(samples, found.slow)}."
        )
        if rest.reject and not rest._doubt:
            result = _judged_by(rest, voided(result, found.slow))
            line = f"The p-value comes from the other columns, since {doubt}"
        else:
            result = replace(result, _doubt=doubt)
    elif result.reject and found.separating and not result._doubt:
        with collect_notes():
            # Nothing of these columns may remain, not even the form of their cells.
            aside = dict.fromkeys(found.separating, CONSTANT)
            plan = Planner(set_aside(samples, aside, options), options).plan()
            pvalue = run(plan, options).pvalue
        verdict = "no difference was found"
        if pvalue <= options.alpha:
            verdict = "the samples still differ"
        line = (
            f"{_listed(samples, found.separating)} can tell the samples apart alone. "
            f"In the other columns, {verdict} (p = "
            f"{format_pvalue(pvalue, options.alpha)})."
        )
    if result._doubt:
        line = result._undecided()
        warn_user(line)
        return replace(voided(result, everything), notes=(*result.notes, line))
    if not line:
        return result
    add_note(line)
    return replace(
        result, notes=(*result.notes, line), _design_notes=(*result._design_notes, line)
    )


def _listed(samples: Samples, columns: tuple[int, ...]) -> str:
    name = samples.source.schema.name
    return format_some([repr(name(j)) for j in columns])


def voided(result: R, columns: Iterable[int]) -> R:
    """Remove the p-values of the verdict, of some columns and of their findings.

    The findings that keep theirs then come first.
    """
    table, positions = result.feature_table, list(columns)
    table["pvalue"][positions] = np.nan
    valid = set(table["column"]) - set(table["column"][positions])
    sure, others = [], []
    for finding in result.findings:
        if valid and valid.issuperset(finding.columns):
            sure.append(finding)
        else:
            others.append(replace(finding, pvalue=np.nan))
    changed: dict[str, Any] = {}
    if isinstance(result, TwoSampleResult):
        changed = {"feature_pvalues": table["pvalue"]}
    if isinstance(result, KSampleResult):
        changed = {"pair_pvalues": dict.fromkeys(result.pair_pvalues, np.nan)}
    members = dict.fromkeys(result.member_pvalues, np.nan)
    return replace(
        result,
        pvalue=np.nan,
        reject=False,
        findings=(*sure, *others),
        member_pvalues=members,
        _table=table,
        **changed,
    )


def _judged_by(rest: R, result: R) -> R:
    """Take the verdict from a test of the `rest` of the columns."""
    names = "statistic pvalue reject null_distribution member_pvalues pair_pvalues"
    verdict = {
        name: getattr(rest, name) for name in names.split() if hasattr(rest, name)
    }
    return replace(result, **verdict)
