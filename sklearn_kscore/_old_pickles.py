"""The paths that pickles of releases 0.1.0 and 0.2.0 hold, and what each means now.

A result that 0.1.0 made from Dask input carries the lazy graph of its
``sample_scores``. The classes here take that graph's state as it is, and compute no
more than those scores. Later releases pickle no paths; see `_storage.py`.
"""

import sys
from collections.abc import Callable
from dataclasses import fields
from types import ModuleType
from typing import Any

import numpy as np

from ._core.components import Components, Correlations
from ._core.distances import squared_distances
from ._core.kernels.kernel import decay
from ._core.matrices import row_squares
from ._core.memory import slices
from ._core.ranks import Ranker
from ._input.reading.alignment import match_columns
from ._input.reading.tables import Schema, Table, read_table
from ._storage import CLASSES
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


class _Migrated:
    """Becomes the stored class `now` when it gets its state, which it first updates."""

    now: str

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(self.updated(state))
        self.__class__ = CLASSES[self.now]

    def updated(self, state: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError


class _Finding(_Migrated):
    now = "Finding"

    def updated(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"_rule": _rule(state["_rule"], {})}


class _Traits(_Migrated):
    now = "Summaries"

    def updated(self, state: dict[str, Any]) -> dict[str, Any]:
        shared: dict[int, Any] = {}
        return state | {"rules": [_rule(old, shared) for old in state["rules"]]}


class _History(_Migrated):
    now = "History"

    def updated(self, state: dict[str, Any]) -> dict[str, Any]:
        names = {"traits": "summaries", "usual": "baseline", "runs": "moving_sums"}
        return {names.get(name, name): value for name, value in state.items()}


def _rule(old: dict[str, Any], shared: dict[int, Any]) -> Any:
    """Turn a dictionary of 0.2.0 into a rule. Parts that were `shared` stay so."""
    state, name = dict(old), old["kind"].replace("round", "rounding").title()
    if "parts" in old:
        state["first"], state["second"] = (
            shared.get(id(part)) or shared.setdefault(id(part), _rule(part, shared))
            for part in old["parts"]
        )
    elif "terms" in old:
        if id(old["terms"]) not in shared:
            shared[id(old["terms"])] = [CLASSES["Term"](**t) for t in old["terms"]]
        state["terms"] = shared[id(old["terms"])]
    elif name in ("Tail", "Range"):
        state["low"] = old.get("above", old.get("from", -np.inf))
        state["high"], state["is_open"] = old.get("below", np.inf), "above" in old
        state["is_isolated"] = old.get("is_odd", False)
    known = state.keys() & {field.name for field in fields(CLASSES[name])}
    return CLASSES[name](**{key: state[key] for key in known})


# For each old module, what its names mean now. A text is the name of a stored class.
# The modules at the top of the package keep their paths, and need no entry.
PATHS: dict[str, dict[str, object]] = {
    "_closeness.result": {"ClosenessResult": "ClosenessResult"},
    "_core.components": {"Components": Components, "Correlations": Correlations},
    "_core.densities": {"Gaussians": "Gaussians", "Tabulated": "Tabulated"},
    "_core.kernels": {"Expansion": "Expansion", "Kernel": "Kernel"},
    "_core.one_class": {"TruncatedDensity": "TruncatedDensity"},
    "_core.ranks": {"Ranker": Ranker},
    "_core.scaling": {"Scaler": "Scaler"},
    "_findings.finding": {"Finding": _Finding},
    "_input.encoding": {"Encoder": "Encoder"},
    "_input.tables": {"Schema": "Schema", "Table": "Table"},
    "_monitor.estimator": {"DriftMonitor": "DriftMonitor"},
    "_monitor.history": {"History": _History},
    "_monitor.report": {"DriftReport": "DriftReport"},
    "_monitor.runs": {"Runs": "MovingSums"},
    "_monitor.traits": {"Traits": _Traits},
    "_monitor.usual": {"Usual": "Baseline"},
    "_monitor.windows": {"Clock": "Clock"},
    "_two_sample.bins": {"_Drawn": _Drawn, "_Listed": _Listed},
    "_two_sample.columns": {"ColumnFeatures": _State},
    "_two_sample.dask_source": {"_identity": _identity, "_run": _run},
    "_two_sample.divergences": {
        "_plain_values": _plain_values,
        "project_table": _project_table,
    },
    "_two_sample.effect": {"RowScorer": _State},
    "_two_sample.estimator": {"TwoSampleTest": "TwoSampleTest"},
    "_two_sample.layout": {"_score_chunk": _score_chunk},
    "_two_sample.panel_features": {"PanelFeatures": _State},
    "_two_sample.panel_kernels": {"PanelKernels": _State},
    "_two_sample.panel_witnesses": {"_score": _score},
    "_two_sample.preparation": {"TablePreparation": "TablePreparation"},
    "_two_sample.result": {name: name for name in ("KSampleResult", "TwoSampleResult")},
}


def register() -> None:
    """Make the old modules importable."""
    for path, names in PATHS.items():
        path = f"{__package__}.{path}"
        module = sys.modules.setdefault(path, ModuleType(path))
        for name, now in names.items():
            setattr(module, name, CLASSES[now] if isinstance(now, str) else now)
