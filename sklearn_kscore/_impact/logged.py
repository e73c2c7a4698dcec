"""Let a column of logged predictions stand in for the model that made them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.stats import mannwhitneyu
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._input.arguments.labels import (
    places_among,
    read_continuous,
    read_target,
    refuse_missing,
    unboxed,
)
from .._input.notes import add_note
from .._input.reading.alignment import dense_columns
from .._input.reading.headers import read_columns
from .._input.reading.tables import Table
from .._typing import Floats, TableLike
from .rows import LEVEL

# A model may predict a class that the reference lacks, but only in a few rows.
_MOSTLY_KNOWN = 0.95


class _Logged(BaseEstimator):
    """A model whose input is its own output, as one column of numbers."""

    def fit(self, X: Floats, y: Any) -> Self:
        return self  # scikit-learn's scorers ask for this method

    def __sklearn_is_fitted__(self) -> bool:
        return True


class _Numbers(RegressorMixin, _Logged):
    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


class _Classes(ClassifierMixin, _Logged):
    classes_: Any

    def predict(self, X: Floats) -> Any:
        return self.classes_[np.rint(X[:, 0]).astype(np.intp)]


class _Chances(_Classes):
    def predict_proba(self, X: Floats) -> Floats:
        return np.hstack([1 - X, X])


def logged_model(
    name: Any, table: Table, n: int, y: Any
) -> tuple[Any, Sequence[TableLike]]:
    """Return a model and its two tables. The first `n` rows have the labels `y`."""
    schema = table.schema
    names = schema.all_names
    (j,) = read_columns("model", [name], names, len(names))
    cells, what = dense_columns(table, [j]).values[:, 0], f"model={name!r}"
    refuse_missing(cells, f"{what}, in X and then X_new,")
    y, is_text = read_target(y, n), j in schema.levels
    has_fractions, classes = bool((cells % 1).any()), np.unique(y)
    is_quantity = read_continuous(y, table.take(slice(n)), "auto") is not None
    if not is_text and (is_quantity or (has_fractions and len(classes) > 2)):
        return _Numbers(), np.split(cells[:, None], [n])
    model = _Chances() if has_fractions else _Classes()
    if not has_fractions:
        distinct, codes = np.unique(cells, return_inverse=True)
        labels = (
            np.array(schema.levels[j])[distinct.astype(int)] if is_text else distinct
        )
        is_known = np.any([labels == label for label in classes], axis=0)
        if is_known[codes].mean() > _MOSTLY_KNOWN:
            classes = np.unique(np.r_[classes, labels[~is_known].astype(object)])
            classes = unboxed(classes)
        cure = (
            f"y holds only {classes.tolist()!r:.200}. The column must hold predicted "
            "classes, or for two classes a probability from 0 to 1"
        )
        cells = places_among(labels, classes, what, cure)[codes] * 1.0
    elif cells.min() < 0 or cells.max() > 1:
        raise ValueError(
            f"y has two classes, so {what} must hold classes or probabilities; got "
            f"numbers from {cells.min():.3g} to {cells.max():.3g}."
        )
    elif len(classes) == 2:
        first, second = (cells[:n][y == label] for label in classes)
        is_of_first = mannwhitneyu(first, second, alternative="greater").pvalue < LEVEL
        cells = 1 - cells if is_of_first else cells
        label = classes[int(not is_of_first)]
        if is_of_first or classes.tolist() != [0, 1]:
            add_note(f"{names[j]!r} was read as the probability of {str(label)!r}.")
    model.classes_ = classes
    return model, np.split(cells[:, None], [n])
