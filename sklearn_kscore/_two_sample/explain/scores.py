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
    """Score any row by the rule of the fold that left its unit out."""

    functions: Sequence[Callable[[Table], Floats]]
    centres: Sequence[float]
    scales: Sequence[float]
    folds: Ints

    @classmethod
    def of(cls, effect: Effect, witnesses: Sequence[PortableWitness]) -> "_RowScorer":
        """Collect the rules of a cross-fit."""
        rules = effect.rules
        functions = [witnesses[r.witness].extend(r.contrast[:, None]) for r in rules]
        return cls(
            functions, [r.centre for r in rules], [r.scale for r in rules], effect.folds
        )

    def __call__(self, table: Table, units: Ints) -> Floats:
        def predict(fold: int, rows: Ints) -> Floats:
            raw = self.functions[fold](table.take(rows))[:, 0]
            return (raw - self.centres[fold]) / self.scales[fold]

        return out_of_fold(predict, self.folds[units])


def score_all_rows(
    layout: Layout,
    effect: Effect,
    witnesses: Sequence[PortableWitness],
    lifts: Sequence[Lift],
) -> Any:
    """Return one score per row in input order, from a cross-fit on the pilot."""
    is_needed = layout.scores_other_rows and effect.rules
    scorer = _RowScorer.of(effect, witnesses) if is_needed else None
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
        by_fold = rows[in_order(scorer.folds[units[rows]], len(scorer.functions))]
        for block in row_blocks(chunk, by_fold):
            scores[block] = scorer(chunk.take(block), units[block])
    if lifts and len(chunk):
        cells, offsets = Cells(chunk), np.zeros(len(chunk))
        for rank, (rule, side) in enumerate(reversed(lifts), 1):
            offsets[rule.rows(cells)] = 3 * side * rank * reach
        scores = np.clip(scores, -reach, reach) + offsets
    return scores
