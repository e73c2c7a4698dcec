"""Fit and read users' estimators without touching them or the global random state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._input.arguments.ids import read_ids
from .._input.arguments.parameters import parts_of, seeded_clone, splits_by_groups
from .._input.reading.columns import take_rows
from .._input.reading.tables import Table
from .._sources.samples import Samples
from .._typing import Bools, Floats, Ints, TableLike


def last_step(estimator: Any) -> Any:
    """Return the end of a pipeline, or the estimator itself."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Any) -> bool:
    """Tell whether an estimator is one of the parameter searches."""
    return all(
        name in vars(estimator) for name in ("estimator", "refit", "error_score")
    )


def is_pairwise(estimator: Any) -> bool:
    """Tell whether an estimator takes a kernel matrix in place of rows."""
    return bool(get_tags(estimator).input_tags.pairwise)


def _take_rows(X: TableLike, rows: Ints) -> TableLike:
    return X.take(rows) if isinstance(X, Table) else take_rows(X, rows)


def _takers_of_groups(estimator: Any, prefix: str = "") -> dict[str, Any]:
    """Return the steps that take `groups` without routing, by their `fit` keyword."""
    if isinstance(estimator, Pipeline):
        return {
            key: taker
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key, taker in _takers_of_groups(step, f"{prefix}{name}__").items()
        }
    has_splitter = is_search(estimator) and hasattr(estimator.cv, "split")
    takes = has_splitter or has_fit_parameter(estimator, "groups")
    return {f"{prefix}groups": estimator} if takes else {}


def _fit_with_groups(estimator: Any, X: TableLike, y: Any, groups: Any) -> Any:
    """Fit an already cloned estimator, and pass `groups` to the parts that use them."""
    takers, parts = _takers_of_groups(estimator), list(parts_of(estimator))
    splitting = [p for p in parts if splits_by_groups(getattr(p, "cv", None))]
    if get_config()["enable_metadata_routing"]:
        if get_routing_for_object(estimator).consumes("fit", ["groups"]):
            return estimator.fit(X, y, groups=groups)
        if not splitting:
            return estimator.fit(X, y)
    # Groups reach RFECV in a pipeline without metadata routing. They need routing to
    # reach TunedThresholdClassifierCV, or a splitter within a search.
    needs_routing = not all(part in takers.values() for part in splitting)
    with config_context(enable_metadata_routing=needs_routing):
        if not needs_routing:
            return estimator.fit(X, y, **dict.fromkeys(takers, groups))
        for part in parts:
            if hasattr(part, "set_fit_request") and has_fit_parameter(part, "groups"):
                part.set_fit_request(groups=True)
        return estimator.fit(X, y, groups=groups)


def decision_values(classifier: Any, X: TableLike) -> Floats:
    """Return a fitted binary classifier's scores, positive for its second class."""
    if hasattr(classifier, "decision_function"):
        values = np.asarray(classifier.decision_function(X), dtype=np.float64)
    elif hasattr(classifier, "predict_proba"):
        values = np.asarray(classifier.predict_proba(X), dtype=np.float64)[:, 1] - 0.5
    else:
        values = (np.asarray(classifier.predict(X)) == classifier.classes_[1]) - 0.5
    if not np.isfinite(values).all():
        raise ValueError(f"{classifier!r} gave NaN or infinity as a decision value.")
    return values.reshape(len(values))


@dataclass(frozen=True)
class Trainer:
    """Fits clones of a user's estimator on parts of the user's own table."""

    estimator: Any
    X: TableLike
    classes: Any
    groups: Any
    is_pairwise: bool

    @classmethod
    def of(
        cls, estimator: Any, X: TableLike, samples: Samples, rng: np.random.Generator
    ) -> "Trainer":
        """Seed the estimator once, so that every fit makes the same random choices."""
        classes, groups = samples.classes, samples.groups
        names = classes if len(classes) == 2 else np.arange(2)
        ids = None if groups is None else read_ids(groups, len(groups), "groups")[0]
        return cls(seeded_clone(estimator, rng), X, names, ids, is_pairwise(estimator))

    def take(self, rows: Ints, training: Ints) -> TableLike:
        """Return some rows; of a kernel matrix, only the `training` rows' columns."""
        part = _take_rows(self.X, rows)
        return _take_rows(part.T, training).T if self.is_pairwise else part

    def fit(self, rows: Ints, is_second: Bools) -> Any:
        """Return a clone fitted to tell the marked rows from the others."""
        estimator = clone(self.estimator)
        X, y = self.take(rows, rows), self.classes[is_second.astype(np.intp)]
        if self.groups is None:
            return estimator.fit(X, y)
        return _fit_with_groups(estimator, X, y, self.groups[rows])


def score_weighted(estimator: Any, X: TableLike, y: Any, sample_weight: Any) -> float:
    """Return a fitted estimator's score, whatever its settings for metadata routing."""
    if sample_weight is None:
        return float(estimator.score(X, y))
    if isinstance(estimator, FrozenEstimator):
        return score_weighted(estimator.estimator, X, y, sample_weight)
    if isinstance(estimator, Pipeline):
        rows = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return score_weighted(estimator[-1], rows, y, sample_weight)
    if not is_search(estimator):
        return float(estimator.score(X, y, sample_weight=sample_weight))
    if estimator.scoring is None:
        return score_weighted(estimator.best_estimator_, X, y, sample_weight)
    scorer = estimator.scorer_
    scorer = scorer[estimator.refit] if isinstance(scorer, dict) else scorer
    with config_context(enable_metadata_routing=False):
        score = scorer(estimator.best_estimator_, X, y, sample_weight=sample_weight)
    return float(score[estimator.refit] if isinstance(score, dict) else score)
