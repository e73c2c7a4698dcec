"""Say how strongly a quantity is related to a table, and where it is higher.

Both answers compare two samples: the rows that a function of the quantity scores above
its median, and the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from .._core.columns import quantile_positions
from .._core.conditional.regression import Regression
from .._design.resampling import resampler_of
from .._features.cells import Cells
from .._features.context import Within
from .._features.rules import Rule
from .._features.slices.base import Slice
from .._features.slices.tails import Range, Span
from .._format import format_apart
from .._input.arguments.ids import read_ids
from .._input.reading.tables import Schema, Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding, largest, reworded
from .._report.findings.rows import Candidate, ComparedRows
from .._report.findings.survey import describe_rows
from .._report.findings.within import as_segment, by_layout, tail_slices, value_slices
from .._sources.layout import Layout
from .._two_sample.engine import Searched
from .._two_sample.explain.cross_fit import Effect
from .._two_sample.explain.effect import EffectRequest, effect_of_panel
from .._two_sample.plan import Plan
from .._two_sample.scheme import Scheme
from .._typing import Floats, Ints
from .targets import Quantities

# A smooth relation is stated by a tail of about one of these shares, by the range
# between two such tails, or by one of so many values.
_TAILS, _MOST_VALUES = (0.1, 0.2, 0.33, 0.5), 64


def in_two(layout: Layout, scores: Floats) -> Layout:
    """Return the layout with the classes above the median score as second sample."""
    design = layout.design
    by_unit = scores[design.labels].round(9)
    order = np.argsort(by_unit)
    middle = by_unit[order[quantile_positions(design.sizes[order], 0.5)]]
    is_upper = by_unit > middle if middle < by_unit.max() else by_unit == middle
    return replace(layout, design=replace(design, labels=is_upper * 1, scores=None))


def effect_of(
    plan: Plan, scores: Floats, reject: bool, rng: np.random.Generator
) -> Effect:
    """Return the effect size for one function's `scores`."""
    layout, request = in_two(plan.layout, scores), EffectRequest(reject, (), False)
    resampler = resampler_of(layout.design)
    return effect_of_panel(layout, resampler, plan.statistics, rng, request)[0]


def findings_of(
    plan: Plan, scheme: Scheme, targets: Quantities, searched: Searched, alpha: float
) -> tuple[Finding, ...]:
    """Return the findings of all functions."""
    assert scheme.rows and scheme.rows.design.scores is not None
    candidates, least = searched.candidates(alpha)
    found: list[Finding] = []
    for c, scores in enumerate(scheme.rows.design.scores.T):
        is_spread, at = divmod(c, len(targets.names))
        # A level that moves tends to move the spread too, which is then no news.
        of_level = [x for x in candidates if is_spread and x.position == at]
        news = [x for x in candidates if x.position == c and not _is_shown(x, of_level)]
        for part, layout in by_layout(news, in_two(plan.layout, scores), plan.context):
            target = _Target(targets, at, bool(is_spread), scheme)
            is_whole = layout.pilot is plan.layout.pilot
            table = plan.samples.tables[0] if is_whole else None
            rows = _compared(layout)
            chosen = _chosen(part, rows, least)
            pvalues = [searched.pvalue(x.strength) for x in chosen]
            rules, single = [x.rule for x in chosen], layout.source.single
            for finding in describe_rows(rules, pvalues, rows, target.sides, single):
                found += target.restated(finding, table, rows, layout.positions)
    return largest(found)


class _Target:
    """One target's values and the rows' weights, as its findings compare them.

    `sides` has the names of the two samples.
    """

    def __init__(self, targets: Quantities, at: int, is_spread: bool, scheme: Scheme):
        """Take from a target what strata and covariates explain, and keep its mean."""
        assert scheme.rows is not None
        self._name, self._is_spread = targets.names[at], is_spread
        y, weighting = targets.values[:, at], scheme.rows.weighting
        strata = scheme.samples.strata
        self._is_adjusted = strata is not None or scheme.covariates is not None
        if self._is_adjusted:
            codes = None if strata is None else read_ids(strata, len(y), "strata")[0]
            fit = Regression.of(y[None], np.ones(1), codes, None)
            fit = fit.plus(weighting.basis.T) if weighting else fit
            y = fit.residuals[0] + y.mean()
        self._values = y
        self._weights = weighting.weights if weighting else np.ones(len(y))
        words = ("middling", "extreme") if is_spread else ("lower", "higher")
        self.sides = [f"{word} {self._name}" for word in words]

    def restated(
        self,
        finding: Finding,
        table: Table | None,
        pilot: ComparedRows,
        positions: Ints,
    ) -> Iterator[Finding]:
        """Yield a finding in terms of the target, from the whole table if it can."""
        rule, y, weights = finding._rule, self._values, self._weights
        if table is not None and isinstance(rule, Slice):
            inside = rule.rows(Cells(table))
        else:
            inside = pilot.values(rule) > 0
            y, weights = y[positions], weights[positions]
        parts = [(y[mask], weights[mask]) for mask in (inside, ~inside)]
        if all(weights.any() for _, weights in parts):
            verb, figures = _compare(parts, self._is_spread)
            claim = f"{self._name} {verb} {_where(rule, pilot.cells.schema)}"
            figures = f"adjusted {figures}" if self._is_adjusted else figures
            yield reworded(finding, (claim, figures))


def _compared(layout: Layout) -> ComparedRows:
    in_second = layout.design.labels[layout.units] == 1
    weights = np.ones(len(in_second)) if layout.weights is None else layout.weights
    return ComparedRows(layout.pilot, in_second, weights, layout.subjects)


def _is_shown(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    return any(
        x.columns & candidate.columns and x.evidence > candidate.evidence
        for x in others
    )


def _chosen(
    candidates: Sequence[Candidate], rows: ComparedRows, least: float
) -> list[Candidate]:
    """Choose the findings, and state each by a set of rows if it has one column."""
    named = (
        x._replace(rule=as_segment(x.rule, rows)) if isinstance(x.rule, Within) else x
        for x in shortlist(candidates)
    )
    chosen = choose(
        [x for x in named if rows.can_quote(x.rule)], rows, least, narrow=False
    )
    stated = [x._replace(rule=rule) for x in chosen for rule in _as_slice(x.rule, rows)]
    # Two changes in one column may come to the same slice.
    by_name = {x.rule.measure_name(rows.cells.schema): x for x in stated[::-1]}
    return list(by_name.values())


def _as_slice(rule: Rule, rows: ComparedRows) -> Iterator[Rule]:
    """Yield the slice that shows a smooth rule best, if there is any."""
    if isinstance(rule, Slice) or rule.is_correlation:
        yield rule
        return
    j = rule.subject
    tails = tail_slices([j], rows, _TAILS)
    tried = [*tails, *value_slices(j, rows, _MOST_VALUES)]
    if rule.kind != "location":
        bounds = sorted(
            {b for tail in tails for b in (tail.low, tail.high) if np.isfinite(b)}
        )
        tried += [Range((j,), low, high) for low, high in combinations(bounds, 2)]

    def strength(candidate: Slice) -> float:
        share = rows.means(candidate).mean()
        return float(rows.size(candidate) / np.sqrt(share * (1 - share) + 1e-9))

    yield from sorted(filter(rows.can_quote, tried), key=strength)[-1:]


def _where(rule: Rule, schema: Schema) -> str:
    """Return the words for a finding's rows, such as ``where age is above 60``."""
    if not isinstance(rule, Slice):
        names = " and ".join(map(schema.name, rule.columns))
        return f"where {names} are both high or both low"
    words = rule.name(schema)
    for part in (part for part in rule.parts if isinstance(part, Span)):
        column, old = schema.name(part.subject), part.name(schema)
        words = words.replace(old, f"{column} is{old.removeprefix(column)}")
    return f"where {words}" if rule.columns else f"in {words}"


def _compare(
    parts: Sequence[tuple[Floats, Floats]], is_spread: bool
) -> tuple[str, str]:
    """Say how a target differs between two sets of rows, and give the figures."""
    quartiles, means, deviations = [], [], []
    for y, weights in parts:
        order = np.argsort(y)
        at = quantile_positions(weights[order], [0.25, 0.5, 0.75])
        quartiles.append(y[order[at]])
        means.append(np.average(y, weights=weights))
        deviations.append(np.average(np.abs(y - means[-1]), weights=weights))
    low, middle, high = np.transpose(quartiles)
    measures = {"median": middle, "mean": means}
    if is_spread:
        measures = {"interquartile range": high - low, "mean deviation": deviations}
    word = next(
        (w for w, pair in measures.items() if pair[0] != pair[1]), [*measures][-1]
    )
    inside, outside = format_apart(*measures[word])
    verbs = ("varies less", "varies more") if is_spread else ("is lower", "is higher")
    verb = verbs[bool(inside > outside)]
    return verb, f"{word} {inside:,.10g} against {outside:,.10g}"
