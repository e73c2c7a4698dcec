"""The private names that released pickles hold, and that the package no longer has.

A result that 0.1.0 made from Dask input carries the lazy graph of its
``sample_scores``. The classes here take that graph's state as it is, and compute no
more than those scores. `MODULES` says where a pickle will look for each.

If you move or remove any other class that a release has pickled, list it there too.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ._core.distances import squared_distances
from ._core.kernels import decay
from ._core.matrices import row_squares
from ._core.memory import slices
from ._input.alignment import match_columns
from ._input.tables import Schema, Table, read_table
from ._typing import Floats, Ints, Matrix, TableLike


class _State:
    """The attributes of an object whose class is gone."""


class _Listed(_State):
    bins: Ints

    def __call__(self) -> Ints:
        return self.bins


class _Drawn(_State):
    bins: Ints
    counts: Ints
    seed: int

    def __call__(self) -> Ints:
        places = np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)
        np.random.default_rng(self.seed).shuffle(places)
        return np.append(self.bins, 0)[places]


def _identity(value: Any) -> Any:
    return value


def _run(task: Callable[..., Floats], chunk: TableLike, argument: Any) -> Floats:
    return task(read_table(chunk, literal=True), argument)


def _score_chunk(scorer: Any, chunk: Table, argument: Any) -> Floats:
    bins, known, known_scores = argument
    scores = np.zeros(len(chunk))
    for fold, function in enumerate(scorer.functions if scorer else ()):
        rows = np.flatnonzero(scorer.folds[bins()] == fold)
        for cut in slices(len(rows), 1, 1024):
            raw = function(chunk.take(rows[cut]))[:, 0]
            scores[rows[cut]] = (raw - scorer.centres[fold]) / scorer.scales[fold]
    scores[known] = known_scores
    return scores


def _plain_values(schema: Schema, table: Table) -> Matrix:
    return match_columns(table, schema).values


def _project_table(expansion: Any, prepare: Any, table: Table) -> Any:
    return expansion(prepare(table))


def _score(panel: Any, key: str, weights: Floats, table: Table) -> Any:
    encoded = panel.columns.encoder(table)
    if key in panel.kernels.widths:
        return _kernel(panel, key, encoded) @ weights
    if key == "values":
        return panel.scaler.common(encoded) @ weights
    if key == "radius":
        return (
            row_squares(panel.scaler.common(encoded) - panel._centre)[:, None] @ weights
        )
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


MODULES: dict[str, dict[str, object]] = {
    "_two_sample.bins": {"_Drawn": _Drawn, "_Listed": _Listed},
    "_two_sample.columns": {"ColumnFeatures": _State},
    "_two_sample.dask_source": {"_identity": _identity, "_run": _run},
    "_two_sample.divergences": {
        "_plain_values": _plain_values,
        "project_table": _project_table,
    },
    "_two_sample.effect": {"RowScorer": _State},
    "_two_sample.layout": {"_score_chunk": _score_chunk},
    "_two_sample.panel_features": {"PanelFeatures": _State},
    "_two_sample.panel_kernels": {"PanelKernels": _State},
    "_two_sample.panel_witnesses": {"_score": _score},
}


def register() -> None:
    """Make the old modules importable."""
    for path, names in MODULES.items():
        module = ModuleType(f"{__package__}.{path}")
        vars(module).update(names)
        sys.modules[module.__name__] = module
