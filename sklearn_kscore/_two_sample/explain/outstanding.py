"""Find the sample that stands out in each thing that the search of several saw."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..._features.context import Within
from ..._features.rules import Moment, Rule
from ..._features.slices.base import Slice
from ..._input.notes import add_note
from ..._report.findings.choice import shortlist
from ..._report.findings.finding import NEARLY, Finding
from ..._report.findings.pictures import axis_of, bins_of
from ..._report.findings.rows import Candidate, ComparedRows
from ..._report.findings.search import describe, find, weighing_of
from ..._sources.balance import Balance
from ..._sources.layout import Layout
from ..._sources.samples import Samples
from ..._typing import Floats, Ints

# Time bounds the samples that are described. A column is compared in so many bins.
_MOST_SAMPLES, _BINS = 5, 10


def outstanding(
    candidates: Sequence[Candidate],
    least: float,
    pvalue: Callable[[float], float],
    samples: Samples,
    layout: Layout,
) -> Iterator[Finding]:
    """Describe each candidate as one sample against the others."""
    labels, names = layout.design.labels[layout.units], samples.names
    weights = np.ones(len(labels)) if layout.weights is None else layout.weights
    rows = ComparedRows(layout.pilot, labels == 1, weights, layout.subjects)
    by_sample = defaultdict(list)
    # Within strata, each sample is compared with its like.
    members = layout.design.labels[:, None] == np.arange(len(names))
    contrasts = layout.design.contrasts(members * 1.0)[layout.units] * weights[:, None]
    candidates = shortlist(candidates)
    for candidate in candidates:
        # The plainer rule may go to another sample, where the two would not meet.
        if len(names) > 2 and _has_plainer(candidate, candidates):
            continue
        owner = 1 if len(names) == 2 else _furthest(candidate.rule, rows, contrasts)
        by_sample[owner].append(candidate)
    if len(by_sample) > _MOST_SAMPLES:
        add_note(
            f"{len(by_sample)} samples stand out, and the findings describe the "
            f"{_MOST_SAMPLES} that do so most. See `pair_pvalues` for the others."
        )
    moved = {c.rule.subject for c in candidates if len(c.columns) == 1}
    owners: dict[int, list[int]] = defaultdict(list)
    for owner, assigned in list(by_sample.items())[:_MOST_SAMPLES]:
        balance = Balance.of(samples, layout, owner)
        new = [c for c in assigned if _stands_out(c.rule, owner, owners, rows, labels)]
        if not new:
            continue
        chosen, compared = find(new, least, balance, moved)
        for candidate in chosen:
            owners[candidate.rule.subject].append(owner)
        yield from describe(
            [c.rule for c in chosen],
            [pvalue(c.strength) for c in chosen],
            compared,
            balance,
            names if len(names) == 2 else ("the others", names[owner]),
            weighing_of(samples, balance),
        )


def _is_one_number(rule: Rule) -> bool:
    """Tell whether a rule measures the same whichever samples are compared."""
    return isinstance(rule, Slice | Moment | Within)


def _has_plainer(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """Tell whether one of a rule's several columns has nearly its evidence alone."""
    return not candidate.rule.is_alone and any(
        other.rule.is_alone
        and other.columns <= candidate.columns
        and other.evidence >= NEARLY * candidate.evidence
        for other in others
    )


def _stands_out(
    rule: Rule,
    owner: int,
    owners: dict[int, list[int]],
    rows: ComparedRows,
    labels: Ints,
) -> bool:
    """Tell whether a sample still differs without those already named for the column.

    If one sample is high, each of the others is lower than the rest, which is no news.
    """
    if not (named := owners.get(rule.subject)):
        return True
    values, is_owner = rows.values(rule), labels == owner
    is_rest = ~is_owner & ~np.isin(labels, named)
    if not _is_one_number(rule) or not (is_owner.any() and is_rest.any()):
        return False
    mean, others, rest = (values[at].mean() for at in (is_owner, ~is_owner, is_rest))
    return bool((mean - rest) * np.sign(mean - others) >= NEARLY * abs(mean - others))


def _furthest(rule: Rule, rows: ComparedRows, contrasts: Floats) -> int:
    """Return the sample that differs most from the others in what a rule measures."""
    if not _is_one_number(rule):
        j = rule.subject
        axis = axis_of(j, rows.tally(j), rows.cells.schema, rule, _BINS)
        bins = bins_of(axis, j, rows.cells)
        values = (bins[:, None] == np.unique(bins)) * 1.0
    else:
        values = rows.values(rule) * 1.0
    values = values.reshape(len(contrasts), -1)
    gaps = contrasts.T @ (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    return int(((gaps**2).sum(axis=1) / ((contrasts**2).sum(axis=0) + 1e-300)).argmax())
