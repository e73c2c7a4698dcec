"""Describe a change within a stratum, or within a range of a covariate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._features.context import Context, Within
from ..._features.slices.base import Slice
from ..._features.slices.segments import Segment
from ..._features.slices.tails import coarse_tails
from ..._features.slices.values import rows_like
from ..._features.tallies import FEWEST_ROWS
from ..._sources.chunks import LocalSource
from ..._sources.layout import Layout
from .rows import Candidate, Compared

# The tails that are tried, by their share of all rows, and the most values.
_TAIL_SHARES, _MOST_VALUES = (0.1, 0.25, 0.5), 64


def by_layout(
    candidates: Sequence[Candidate], layout: Layout, context: Context | None
) -> list[tuple[list[Candidate], Layout]]:
    """Pair the candidates with the rows that they are to be measured in.

    Those within a cell need the context, which only the pilot has. They are dropped
    where the column's change in all rows is at least as strong.
    """
    plain = [c for c in candidates if not isinstance(c.rule, Within)]
    best: dict[int, float] = {}
    for c in plain:
        for j in c.rule.columns:
            best[j] = max(best.get(j, 0), c.strength - c.log_prior)
    within = [
        c
        for c in candidates
        if isinstance(c.rule, Within)
        and best.get(c.rule.columns[-1], 0) < c.strength - c.log_prior
    ]
    groups = [(plain, layout)] if plain else []
    if within and context:
        table, single = context.table, layout.source.single
        single = np.pad(single, (0, table.schema.n_columns - len(single)))
        source = LocalSource([table], 0, single)
        groups.append((within, replace(layout, source=source, pilot=table)))
    return groups


def as_segment(rule: Within, rows: Compared) -> Segment:
    """Pair the cell with the condition on the column that differs most within it."""
    j, cells, inside = rule.columns[-1], rows.cells, rule.cell.rows(rows.cells)
    values, counts = np.unique(cells[j], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    # Of two values, the higher one is named, so that a flag reads as true.
    conditions: list[Slice] = [
        rows_like(cells, j, values[at])
        for at in np.sort(common)[::-1]
        if counts[at] >= FEWEST_ROWS
    ]
    if j not in cells.schema.levels:
        conditions += coarse_tails(
            {j: rows.tally(j)}, cells.schema, _TAIL_SHARES
        ).values()
    conditions = conditions or [rows_like(cells, j, np.nan)]
    sides = rows.sides * inside
    sides /= np.maximum(sides.sum(axis=1, keepdims=True), 1e-300)
    first, second = sides @ np.array([c.rows(cells) for c in conditions]).T
    pooled = (first + second) / 2
    strengths = np.abs(second - first) / np.sqrt(pooled * (1 - pooled) + 1e-9)
    best = conditions[int(strengths.round(6).argmax())]
    return Segment(rule.columns, rule.cell, best)
