"""Turn what stood out in the search into the findings of a test."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._features.slices.base import FEWEST_ROWS, Cells, Rule
from ..._features.slices.rules import rows_of
from ..._input.reading.alignment import drop_unused_levels, stack_tables
from ..._input.reading.tables import Table
from ..._sources.balance import Balance
from ..._sources.chunks import Sums
from ..._typing import Floats, Ints
from .choice import choose, shortlist
from .finding import Finding
from .rows import Candidate, Compared
from .survey import Survey

# A slice with fewer rows than this in the pilot gets as many from all rows.
_ROWS_PER_SLICE = 100
_MOST_RARE = 40


def find(
    candidates: Sequence[Candidate], least: float, balance: Balance
) -> tuple[list[Candidate], Compared]:
    """Choose among the candidates, which reach the `least` evidence that counts."""
    candidates = shortlist(candidates)
    rows = _compared([c.rule for c in candidates], balance)
    named = [_with_value(c, rows) if c.kind == "share" else c for c in candidates]
    return choose(named, rows, least), rows


def describe(
    rules: Sequence[Rule],
    pvalues: Sequence[float],
    rows: Compared,
    balance: Balance,
    names: Sequence[str],
) -> tuple[Finding, ...]:
    """Measure the chosen rules in all rows."""
    survey = Survey(rules, rows, balance.layout.n_rows)
    return survey.findings(
        balance.add_up(survey), pvalues, names, balance.layout.source.single
    )


def _with_value(candidate: Candidate, rows: Compared) -> Candidate:
    """Name the value of a column whose share changed most clearly."""
    (j,), schema = candidate.columns, rows.cells.schema
    values, codes, counts = np.unique(
        rows.cells[j], return_inverse=True, return_counts=True
    )
    first, second = (np.bincount(codes, side, len(values)) for side in rows.sides)
    pooled = (first + second) / 2
    strengths = np.abs(second - first) / np.sqrt(pooled * (1 - pooled) + 1e-12)
    strengths[(counts < FEWEST_ROWS) & ~np.isnan(values)] = -1
    # Of two values, the rarer one is the more telling.
    best = np.lexsort((counts, -strengths.round(9)))[0]
    rule: Rule = {"kind": "levels", "columns": (j,)}
    if np.isnan(value := float(values[best])):
        rule["kind"] = "empty"
    elif strengths[best] > 0:
        name = schema.levels[j][int(value)] if j in schema.levels else value
        rule |= {"kind": "value", "value": name}
    return candidate._replace(rule=rule)


def _compared(rules: Sequence[Rule], balance: Balance) -> Compared:
    """Return the pilot, with more rows for the slices that it hardly holds."""
    layout, labels, weights = balance.layout, balance.labels, balance.weights
    rare = [
        (rule, _ROWS_PER_SLICE / (rule["pooled_share"] * layout.n_rows))
        for rule in rules
        if rule.get("pooled_share", np.inf) * len(labels) < _ROWS_PER_SLICE
    ][:_MOST_RARE]
    if layout.is_whole or not rare:
        return Compared(layout.pilot, labels == 1, weights)
    found = balance.add_up(partial(_rows_of_rare, rare))
    tables, more_labels, more_weights = zip(*found["rows"], strict=True)
    others = _rates(rare, layout.pilot) == 0
    # The pilot's rows stand for all of their sample.
    weights = (
        weights
        * (found["totals"] / np.maximum(np.bincount(labels, weights, 2), 1e-300))[
            labels
        ]
    )
    return Compared(
        stack_tables([layout.pilot.take(others), *tables]),
        np.concatenate([labels[others], *more_labels]) == 1,
        np.concatenate([weights[others], *more_weights]),
    )


def _rates(rare: Sequence[tuple[Rule, float]], table: Table) -> Floats:
    cells, rates = Cells(table), np.zeros(len(table))
    for rule, rate in rare:
        rates = np.maximum(rates, min(rate, 1) * rows_of(rule, cells))
    return rates


def _rows_of_rare(
    rare: Sequence[tuple[Rule, float]], table: Table, labels: Ints, weights: Floats
) -> Sums:
    rates = _rates(rare, table)
    at = np.flatnonzero(np.random.default_rng(len(table)).random(len(table)) < rates)
    part = drop_unused_levels(table.take(at)), labels[at], weights[at] / rates[at]
    return {"rows": [part], "totals": np.bincount(labels, weights, 2)}
