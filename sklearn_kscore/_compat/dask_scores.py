"""The lazy ``sample_scores`` of a result that release 0.1.0 made from Dask input.

Such a pickle carries the scores' graph. The classes here take that graph's state as it
is, and compute no more than those scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.distances import squared_distances
from .._core.kernels.kernel import decay
from .._core.matrices import row_squares
from .._core.memory import slices
from .._core.ranks import Ranker
from .._input.reading.alignment import match_columns
from .._input.reading.tables import Schema, Table, read_table
from .._typing import Floats, Ints, Matrix, TableLike


class Attributes:
    """The attributes of an object whose class is gone."""


class OldRanker(Ranker):
    """A ranker without the lookup table that later releases added."""

    _buckets = None


class ListedBins(Attributes):
    bins: Ints

    def __call__(self) -> Ints:
        return self.bins


class DrawnBins(Attributes):
    bins: Ints
    counts: Ints
    seed: int

    def __call__(self) -> Ints:
        places = np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)
        np.random.default_rng(self.seed).shuffle(places)
        return np.append(self.bins, 0)[places]


def identity(value: Any) -> Any:
    return value


def run(task: Callable[..., Floats], chunk: TableLike, argument: Any) -> Floats:
    return task(read_table(chunk, literal=True), argument)


def score_chunk(scorer: Any, chunk: Table, argument: Any) -> Floats:
    bins, known, known_scores = argument
    scores = np.zeros(len(chunk))
    for fold, function in enumerate(scorer.functions if scorer else ()):
        rows = np.flatnonzero(scorer.folds[bins()] == fold)
        for cut in slices(len(rows), 1, 1024):
            raw = function(chunk.take(rows[cut]))[:, 0]
            scores[rows[cut]] = (raw - scorer.centres[fold]) / scorer.scales[fold]
    scores[known] = known_scores
    return scores


def plain_values(schema: Schema, table: Table) -> Matrix:
    return match_columns(table, schema).values


def project_table(expansion: Any, prepare: Any, table: Table) -> Any:
    return expansion(prepare(table))


def score(panel: Any, key: str, weights: Floats, table: Table) -> Any:
    encoded = panel.columns.encoder(table)
    if key in panel.kernels.widths:
        return _kernel(panel, key, encoded) @ weights
    if key == "values":
        return panel.scaler.common(encoded) @ weights
    if key == "radius":
        centred = panel.scaler.common(encoded) - panel._centre
        return row_squares(centred)[:, None] @ weights
    ranker = panel.columns._ranker
    if key in ("location", "scale", "shape"):
        return getattr(ranker, key)(ranker.positions(encoded)) @ weights
    scores = ranker.location(ranker.positions(encoded))
    if key == "pairs":
        return panel._pairs(scores) @ weights
    components = panel.components(scores)
    if key == "axes":
        components = components[:, panel.components.distinct] ** 2
    return components @ weights


def _kernel(panel: Any, key: str, encoded: Matrix) -> Floats:
    kernels, view = panel.kernels, "own" if key == "own" else "common"
    rows, basis = getattr(panel.scaler, view)(encoded), getattr(kernels, f"_{view}")
    values = decay(squared_distances(rows, basis), 1 / kernels.widths[key], -40)
    if key == "medium":
        values /= np.sqrt(values.sum(axis=1, keepdims=True) + 1e-9)
        values /= 1 if kernels._basis_roots is None else kernels._basis_roots
    return values
