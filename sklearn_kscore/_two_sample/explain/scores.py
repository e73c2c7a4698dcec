"""Give every row a score from a fit that left it out, within the pilot and beyond."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..._input.tables import Table
from ..._typing import Floats, Ints
from ..data.bins import BinAssignment
from ..data.layout import Layout, row_blocks
from ..statistics.base import PortableWitness
from .cross_fit import Effect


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
        scores, folds = np.zeros(len(table)), self.folds[units]
        for fold, function in enumerate(self.functions):
            if (folds == fold).any():
                raw = function(table.take(folds == fold))[:, 0]
                scores[folds == fold] = (raw - self.centres[fold]) / self.scales[fold]
        return scores


def score_all_rows(
    layout: Layout, effect: Effect, witnesses: Sequence[PortableWitness]
) -> Any:
    """Return one score per row in input order, from a cross-fit on the pilot."""
    scorer = _RowScorer.of(effect, witnesses) if layout.scores_other_rows else None
    order = np.argsort(layout.positions)
    positions, scores = layout.positions[order], effect.scores[order]
    ends = np.cumsum(list(chain(*layout.source.chunk_sizes)))
    cuts = np.searchsorted(positions, ends[:-1])
    known = zip(np.split(positions, cuts), np.r_[0, ends[:-1]], strict=True)
    local = [at - start for at, start in known]
    arguments = zip(layout.assignments, local, np.split(scores, cuts), strict=True)
    return layout.source.per_row(partial(_score_chunk, scorer), list(arguments))


def _score_chunk(
    scorer: _RowScorer | None,
    chunk: Table,
    argument: tuple[BinAssignment, Ints, Floats],
) -> Floats:
    assignment, known, known_scores = argument
    scores = np.zeros(len(chunk))
    scores[known] = known_scores
    if scorer is not None:
        units = assignment()[0]
        rows = np.delete(np.arange(len(chunk)), known)
        by_fold = rows[np.argsort(scorer.folds[units[rows]], kind="stable")]
        for block in row_blocks(chunk, by_fold):
            scores[block] = scorer(chunk.take(block), units[block])
    return scores
