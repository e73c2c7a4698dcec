"""Give every row a score from a fit that left it out, within the pilot and beyond."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._input.reading.tables import Table
from ..._report.findings.finding import Finding
from ..._sources.bins import BinAssignment
from ..._sources.layout import Layout, in_order, row_blocks
from ..._typing import Floats, Ints
from ..._witnesses.folds import out_of_fold
from ..statistics.base import PortableWitness
from .cross_fit import Effect

# A slice, and 1 if it leans to the second sample or -1 if to the first.
Lift: TypeAlias = tuple[Slice, int]
# A slice that leans less than this says little about any one of its rows.
_LEAST_LEAN = 2


def lifts_of(rules: Sequence[Rule], findings: Sequence[Finding]) -> list[Lift]:
    """Return the findings whose rows are to come before all others."""
    return [
        (rule, 1 if shares[1] > shares[0] else -1)
        for rule, finding in zip(rules, findings, strict=True)
        if isinstance(rule, Slice)
        and (shares := finding.shares)
        and max(shares) >= _LEAST_LEAN * min(shares)
    ]


@dataclass(frozen=True)
class _RowScorer:
    """Score any row by the rule of the fold that left its unit out.

    Each of the `rules` is a function, with the centre and the scale of its scores.
    """

    rules: Sequence[tuple[Callable[[Table], Floats], float, float]]
    folds: Ints

    def __call__(self, table: Table, units: Ints) -> Floats:
        def predict(fold: int, rows: Ints) -> Floats:
            function, centre, scale = self.rules[fold]
            return (function(table.take(rows))[:, 0] - centre) / scale

        return out_of_fold(predict, self.folds[units])


def score_all_rows(
    layout: Layout,
    effect: Effect,
    witnesses: Sequence[PortableWitness],
    lifts: Sequence[Lift],
) -> Any:
    """Return one score per row in input order, from a cross-fit on the pilot."""
    rules = [
        (witnesses[r.witness].extend(r.contrast[:, None]), r.centre, r.scale)
        for r in (effect.rules if layout.scores_other_rows else ())
    ]
    scorer = _RowScorer(rules, effect.folds) if rules else None
    order = np.argsort(layout.positions)
    positions, scores = layout.positions[order], effect.scores[order]
    ends = np.cumsum(list(chain(*layout.source.chunk_sizes)))
    cuts = np.searchsorted(positions, ends[:-1])
    known = zip(np.split(positions, cuts), np.r_[0, ends[:-1]], strict=True)
    local = [at - start for at, start in known]
    arguments = zip(layout.assignments, local, np.split(scores, cuts), strict=True)
    reach = max(float(np.abs(scores).max()), 1)
    task = partial(_score_chunk, scorer, lifts, reach)
    return layout.source.per_row(task, list(arguments))


def _score_chunk(
    scorer: _RowScorer | None,
    lifts: Sequence[Lift],
    reach: float,
    chunk: Table,
    argument: tuple[BinAssignment, Ints, Floats],
) -> Floats:
    assignment, known, known_scores = argument
    scores = np.zeros(len(chunk))
    scores[known] = known_scores
    if scorer is not None:
        units = assignment()[0]
        rows = np.delete(np.arange(len(chunk)), known)
        by_fold = rows[in_order(scorer.folds[units[rows]], len(scorer.rules))]
        for block in row_blocks(chunk, by_fold):
            scores[block] = scorer(chunk.take(block), units[block])
    if lifts and len(chunk):
        cells, offsets = Cells(chunk), np.zeros(len(chunk))
        for rank, (rule, side) in enumerate(reversed(lifts), 1):
            offsets[rule.rows(cells)] = 3 * side * rank * reach
        scores = np.clip(scores, -reach, reach) + offsets
    return scores
