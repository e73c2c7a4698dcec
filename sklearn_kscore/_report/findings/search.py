"""Turn what stood out in the search into the findings of a test."""

from collections.abc import Collection, Sequence

import numpy as np

from ..._features.context import Within
from ..._features.rules import Levels, Rule, Share
from ..._features.slices.base import Slice
from ..._features.slices.inside import Contains
from ..._features.slices.values import rows_like
from ..._features.tallies import FEWEST_ROWS
from ..._sources.balance import Balance
from ..._sources.samples import Samples
from .ahead import Ahead
from .choice import choose, shortlist
from .finding import Finding
from .rare import ROWS_PER_SLICE, RareRows
from .rows import Candidate, ComparedRows
from .smooth import Wording
from .survey import Survey
from .within import as_segment

# To bound the memory, only so many slices get more rows than the pilot has.
_MOST_RARE = 40


def find(
    candidates: Sequence[Candidate],
    least: float,
    balance: Balance,
    moved: Collection[int] = (),
    ahead: Ahead | None = None,
) -> tuple[list[Candidate], ComparedRows]:
    """Choose among the candidates, which reach the `least` evidence that counts."""
    candidates = shortlist(candidates)
    rows = _compared(candidates, balance, ahead)
    named = (_named(candidate, rows) for candidate in candidates)
    quotable = [c for c in named if rows.can_quote(c.rule)]
    return choose(quotable, rows, least, moved=moved), rows


def _named(candidate: Candidate, rows: ComparedRows) -> Candidate:
    """Give a candidate the plainest slice that shows it, such as a whole category."""
    if isinstance(candidate.rule, Within):
        return candidate._replace(rule=as_segment(candidate.rule, rows))
    if isinstance(rule := candidate.rule, Contains):
        texts = np.unique(rows.cells[rule.subject][rule.rows(rows.cells)])
        if len(texts) == 1:
            return candidate._replace(rule=rows_like(rows.cells, rule.subject, *texts))
    is_share = isinstance(candidate.rule, Share)
    return _with_value(candidate, rows) if is_share else candidate


def describe(
    rules: Sequence[Rule],
    pvalues: Sequence[float],
    rows: ComparedRows,
    balance: Balance,
    names: Sequence[str],
    weighing: str = "",
) -> tuple[Finding, ...]:
    """Measure the chosen rules in all rows. `weighing` comes from `weighing_of`."""
    survey = Survey(rules, rows, balance.layout.n_rows)
    wording, single = Wording(names, weighing), balance.layout.source.single
    return survey.findings(balance.add_up(survey), pvalues, wording, single)


def weighing_of(samples: Samples, balance: Balance) -> str:
    """Return the word for figures in which rows count unequally, or else nothing."""
    if samples.is_blanked:
        return "adjusted"
    if samples.weights is not None:
        return "weighted"
    # Pairs, and other strata of one mix, leave the figures as they are.
    sides = [balance.weights[balance.labels == side] for side in (0, 1)]
    is_even = all(np.allclose(w / w.max(initial=1e-300), 1) for w in sides)
    return "" if is_even else "adjusted"


def _with_value(candidate: Candidate, rows: ComparedRows) -> Candidate:
    """Name the value of a column whose share changed most clearly."""
    (j,) = candidate.columns
    values, (first, second), codes = rows.distribution(j)
    counts, pooled = rows.cells.support(codes), (first + second) / 2
    strengths = np.abs(second - first) / np.sqrt(pooled * (1 - pooled) + 1e-12)
    strengths[(counts < FEWEST_ROWS) & ~np.isnan(values)] = -1
    # Of two values, the rarer one is the more telling.
    best = np.lexsort((counts, -strengths.round(9)))[0]
    is_named = strengths[best] > 0 or np.isnan(values[best])
    rule = rows_like(rows.cells, j, values[best]) if is_named else Levels((j,))
    return candidate._replace(rule=rule)


def _compared(
    candidates: Sequence[Candidate], balance: Balance, ahead: Ahead | None
) -> ComparedRows:
    """Return the pilot, with more rows for the slices that it hardly holds."""
    layout, labels = balance.layout, balance.labels
    rates = [
        (c.rule, ROWS_PER_SLICE / (c.share * layout.n_rows))
        for c in candidates
        if isinstance(c.rule, Slice) and c.share * len(labels) < ROWS_PER_SLICE
    ][:_MOST_RARE]
    if layout.is_whole or not rates:
        return ComparedRows.of_pilot(balance)
    # What was tested in the pilot alone has enough rows there.
    if ahead and all(r in ahead.rare.rules or r.is_costly for r, _ in rates):
        return ahead.rare.compared(balance, ahead.sums)
    rare = RareRows(dict(rates))
    return rare.compared(balance, balance.add_up(rare))
