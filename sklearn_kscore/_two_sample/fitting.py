"""Fit and read users' estimators without touching them or the global random state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._input.columns import library_of
from .._input.tables import Table
from .._typing import Bools, Floats, Ints, TableLike


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone an estimator, and seed whatever in it has no seed."""
    copy = clone(estimator)
    if copy is estimator:  # it is frozen
        return copy
    seed = int(rng.integers(2**31))
    if vars(copy).get("random_state", seed) is None:
        copy.random_state = seed  # OneClassSVM has one that is no parameter
    frozen = tuple(
        f"{name}__"
        for name, value in copy.get_params().items()
        if type(value).__name__ == "FrozenEstimator"
    )
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state"
        and value is None
        and not name.startswith(frozen)
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


def last_step(estimator: Any) -> Any:
    """Return the end of a pipeline, or the estimator itself."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Any) -> bool:
    """Tell whether an estimator is one of the parameter searches."""
    return all(name in vars(estimator) for name in ("estimator", "cv", "refit"))


def is_pairwise(estimator: Any) -> bool:
    """Tell whether an estimator takes a kernel matrix in place of rows."""
    return bool(get_tags(estimator).input_tags.pairwise)


def _take_rows(X: TableLike, rows: Ints) -> TableLike:
    """Return some rows of whatever kind of table."""
    if isinstance(X, Table):
        return X.take(rows)
    return X.iloc[rows] if library_of(X) == "pandas" else X[rows]


def _group_arguments(estimator: Any, groups: Any) -> dict[str, Any]:
    """Return the arguments of `fit` that hand `groups` to an inner search."""
    if groups is None:
        return {}
    if get_config()["enable_metadata_routing"]:
        is_wanted = get_routing_for_object(estimator).consumes("fit", ["groups"])
        return {"groups": groups} if is_wanted else {}
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": groups
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key in _group_arguments(step, groups)
        }
    has_splitter = is_search(estimator) and hasattr(estimator.cv, "split")
    return (
        {"groups": groups}
        if has_splitter or has_fit_parameter(estimator, "groups")
        else {}
    )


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
        cls,
        estimator: Any,
        X: TableLike,
        classes: Any,
        groups: Any,
        rng: np.random.Generator,
    ) -> "Trainer":
        """Seed the estimator once, so that every fit makes the same random choices."""
        names = classes if len(classes) == 2 else np.arange(2)
        ids = None if groups is None else np.asarray(groups)
        return cls(seeded_clone(estimator, rng), X, names, ids, is_pairwise(estimator))

    def take(self, rows: Ints, training: Ints) -> TableLike:
        """Return some rows; of a kernel matrix, only the `training` rows' columns."""
        part = _take_rows(self.X, rows)
        return _take_rows(part.T, training).T if self.is_pairwise else part

    def fit(self, rows: Ints, is_second: Bools) -> Any:
        """Return a clone fitted to tell the marked rows from the others."""
        estimator = clone(self.estimator)
        groups = None if self.groups is None else self.groups[rows]
        y = self.classes[is_second.astype(np.intp)]
        return estimator.fit(
            self.take(rows, rows), y, **_group_arguments(estimator, groups)
        )


def score_weighted(estimator: Any, X: TableLike, y: Any, sample_weight: Any) -> float:
    """Return a fitted estimator's score, whatever its settings for metadata routing."""
    if sample_weight is None:
        return float(estimator.score(X, y))
    if isinstance(estimator, Pipeline):
        rows = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return score_weighted(estimator[-1], rows, y, sample_weight)
    if is_search(estimator):
        return float(
            estimator.scorer_(
                estimator.best_estimator_, X, y, sample_weight=sample_weight
            )
        )
    return float(estimator.score(X, y, sample_weight=sample_weight))
