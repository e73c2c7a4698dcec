"""Turn what stood out in the search into the findings of a test."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from ..._features.cells import Cells
from ..._features.context import Within
from ..._features.rules import Levels, Rule, Share
from ..._features.slices.base import Slice
from ..._features.slices.values import rows_like
from ..._features.tallies import FEWEST_ROWS
from ..._input.reading.alignment import drop_unused_levels, stack_tables
from ..._input.reading.tables import Table
from ..._sources.balance import Balance
from ..._sources.chunks import Sums
from ..._sources.samples import Samples
from ..._typing import Floats, Ints
from .choice import choose, shortlist
from .finding import Finding
from .rows import Candidate, ComparedRows
from .survey import Survey
from .within import as_segment

# A slice with fewer rows than this in the pilot gets as many from all rows.
# To bound the memory, only so many slices do.
_ROWS_PER_SLICE, _MOST_RARE = 100, 40


def find(
    candidates: Sequence[Candidate],
    least: float,
    balance: Balance,
    moved: Collection[int] = (),
) -> tuple[list[Candidate], ComparedRows]:
    """Choose among the candidates, which reach the `least` evidence that counts."""
    candidates = shortlist(candidates)
    rows = _compared(candidates, balance)
    named = (_named(candidate, rows) for candidate in candidates)
    return choose(
        [c for c in named if rows.can_quote(c.rule)], rows, least, moved=moved
    ), rows


def _named(candidate: Candidate, rows: ComparedRows) -> Candidate:
    """Give a candidate that only points at a column the slice that shows it best."""
    if isinstance(candidate.rule, Within):
        return candidate._replace(rule=as_segment(candidate.rule, rows))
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
    single = balance.layout.source.single
    return survey.findings(balance.add_up(survey), pvalues, names, single, weighing)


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


def _compared(candidates: Sequence[Candidate], balance: Balance) -> ComparedRows:
    """Return the pilot, with more rows for the slices that it hardly holds."""
    layout, labels, weights = balance.layout, balance.labels, balance.weights
    rare = [
        (c.rule, _ROWS_PER_SLICE / (c.share * layout.n_rows))
        for c in candidates
        if isinstance(c.rule, Slice) and c.share * len(labels) < _ROWS_PER_SLICE
    ][:_MOST_RARE]
    if layout.is_whole or not rare:
        return ComparedRows(layout.pilot, labels == 1, weights, layout.subjects)
    found = balance.add_up(partial(_rows_of_rare, rare))
    tables, more_labels, more_weights = zip(*found["rows"], strict=True)
    others = _rates(rare, layout.pilot) == 0
    # The pilot's rows stand for all of their sample.
    scales = found["totals"] / np.maximum(np.bincount(labels, weights, 2), 1e-300)
    weights = weights * scales[labels]
    subjects = layout.subjects
    if subjects is not None:
        subjects = np.r_[subjects[others], np.full(sum(map(len, tables)), -1)]
    return ComparedRows(
        stack_tables([layout.pilot.take(others), *tables]),
        np.concatenate([labels[others], *more_labels]) == 1,
        np.concatenate([weights[others], *more_weights]),
        subjects,
    )


def _rates(rare: Sequence[tuple[Slice, float]], table: Table) -> Floats:
    cells, rates = Cells(table), np.zeros(len(table))
    for rule, rate in rare:
        rates = np.maximum(rates, min(rate, 1) * rule.rows(cells))
    return rates


def _rows_of_rare(
    rare: Sequence[tuple[Slice, float]], table: Table, labels: Ints, weights: Floats
) -> Sums:
    rates = _rates(rare, table)
    at = np.flatnonzero(np.random.default_rng(len(table)).random(len(table)) < rates)
    part = drop_unused_levels(table.take(at)), labels[at], weights[at] / rates[at]
    return {"rows": [part], "totals": np.bincount(labels, weights, 2)}
