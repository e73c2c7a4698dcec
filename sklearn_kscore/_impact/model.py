"""Ask the user's model for its outputs once, and score any labels against them."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._input.reading.columns import column_as_array, take_rows
from .._typing import Floats, Ints, TableLike

_METHODS = "predict_proba", "decision_function", "predict"
# No probability is taken to be smaller than this.
_LEAST_CHANCE = 1e-6
# The fits see the margins of so many classes, a budget of time.
_MOST_MARGINS = 10
# Scores by class have their top at the predicted class in this share of the rows.
_MOSTLY = 0.9
# So many rows show whether two ways of scoring agree.
_TRIAL_ROWS = 301


def check_model(model: Any) -> None:
    """Refuse what is no classifier or regressor."""
    has_tags = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    kinds = "classifier", "regressor", None
    if not (
        has_tags
        and get_tags(model).estimator_type in kinds
        and hasattr(model, "predict")
    ):
        raise TypeError(
            "model must be a fitted scikit-learn classifier, regressor or Pipeline, "
            f"with predict, or the name of a column of logged predictions; got "
            f"{model!r:.80}."
        )


class Outputs:
    """What a model says of all rows, with the reference's first.

    Attributes
    ----------
    tables : the user's two tables, which the model is given as they are.
    classes : those of a classifier; None for a regressor.
    predicted : each row's prediction, as a number or as a position among `classes`.
    finest : the method whose output says most.
    """

    def __init__(
        self, model: Any, tables: Sequence[TableLike], n_reference: int, n_rows: int
    ) -> None:
        self.model, self.tables = model, tables
        self.parts = np.split(np.arange(n_rows), [n_reference])
        self._known: dict[str, Any] = {}
        predicted = self["predict"]
        if predicted.size != n_rows or predicted.ndim > 2:
            raise ValueError(
                "shift_impact takes a model with one target; this one predicts an "
                f"array of shape {predicted.shape[1:]} for each row."
            )
        self.classes = getattr(model, "classes_", None)
        methods = _METHODS[-1:] if self.classes is None else _METHODS
        self.finest = next(name for name in methods if hasattr(model, name))
        self.predicted: Any = predicted.ravel()
        if self.classes is not None:
            self.classes = column_as_array(self.classes)
            self.predicted = (predicted.reshape(-1, 1) == self.classes).argmax(axis=1)
        elif predicted.dtype.kind not in "biuf":
            raise TypeError("A model that predicts labels needs classes_.")
        else:
            self.predicted = self.predicted.astype(np.float64)

    def __getitem__(self, method: str) -> Any:
        if method not in self._known:
            names = zip(self.tables, ("X", "X_new"), strict=True)
            self._known[method] = np.concatenate(
                [self.ask(method, *pair) for pair in names]
            )
        return self._known[method]

    def take(self, rows: Ints) -> TableLike:
        """Return some rows, which are all in one of the tables."""
        part = int(rows[0] >= len(self.parts[0]))
        if np.array_equal(rows, self.parts[part]):
            return self.tables[part]
        return take_rows(self.tables[part], rows - self.parts[part][0])

    def ask(self, method: str, X: TableLike, who: str) -> Any:
        """Call one of the model's methods on rows that messages call `who`."""
        try:
            found = np.asarray(getattr(self.model, method)(X))
        except Exception as error:
            if isinstance(self.model, BaseEstimator):
                cure = "The %(name)s is not fitted. Fit it on other rows than X first."
                check_is_fitted(self.model, msg=cure)
            raise ValueError(f"The model cannot {method} {who}: {error}") from error
        if found.dtype.kind == "f" and not np.isfinite(found).all():
            raise ValueError(f"The model's {method} gives NaN or infinity on {who}.")
        return found

    @cached_property
    def margins(self) -> Floats:
        """By how much each class leads the best of the others in each row."""
        assert self.classes is not None
        scores = np.eye(len(self.classes))[self.predicted]
        if self.finest == "predict_proba":
            scores = np.log(np.maximum(self["predict_proba"], _LEAST_CHANCE))
        elif self.finest == "decision_function":
            found = self["decision_function"]
            if found.ndim == 1:
                scores = np.column_stack([0 * found, found])
            # Decisions between pairs of classes do not peak at the predicted one.
            elif found.shape == scores.shape:
                is_top = found.argmax(axis=1) == self.predicted
                scores = found if is_top.mean() > _MOSTLY else scores
        second, first = np.sort(scores)[:, -2:].T[:, :, None]
        return np.asarray(scores - np.where(scores == first, second, first), np.float64)

    def summary(self) -> Floats:
        """Return a few numbers for each row that sum up what the model says."""
        if self.classes is None:
            return np.asarray(self.predicted[:, None])
        margins = self.margins
        if len(self.classes) == 2:
            return margins[:, 1:]
        return np.column_stack([margins.max(axis=1), margins[:, :_MOST_MARGINS]])

    def labels(self, y: Any) -> Any:
        """Return outcomes as the model names them."""
        return y if self.classes is None else self.classes[y]


class _Replay:
    """Stands in for the model, and answers from memory when asked about `X` itself."""

    def __init__(self, outputs: Outputs, rows: Ints) -> None:
        self._outputs, self._rows = outputs, rows
        self.X = outputs.take(rows)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._outputs.model, name)
        if name not in _METHODS:
            return attribute

        @wraps(attribute)
        def recall(X: TableLike, *args: Any, **options: Any) -> Any:
            if X is self.X and not (args or options):
                return self._outputs[name][self._rows]
            return attribute(X, *args, **options)

        return recall

    def __getitem__(self, step: Any) -> Any:
        return self._outputs.model[step]


class Scorer:
    """Scores some rows under any labels.

    Attributes
    ----------
    outputs, y : what the model says of all rows, and the reference's labels.
    name : what the score is called in sentences.
    takes_weights : whether a weight of 2 counts as the row twice.
    """

    def __init__(self, outputs: Outputs, scoring: Any, y: Any) -> None:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise TypeError(
                f"scoring must be one name, one scorer or None; got {scoring!r:.80}."
            )
        self.outputs, self.y = outputs, y
        self._scorer = check_scoring(outputs.model, scoring)
        self.name = scoring if isinstance(scoring, str) else "score"
        self.takes_weights = True  # until it is seen not to
        self.reference = self.real(0, y)
        # Unequal classes and wrong labels tell apart the scores that often coincide.
        rng = np.random.default_rng(0)
        rows = np.r_[np.unique(y, return_index=True)[1][:_TRIAL_ROWS], 0]
        rows = np.r_[rows, rng.integers(len(y), size=_TRIAL_ROWS)]
        wrong = np.r_[y[rng.permutation(rows[:-100])], y[rows[-100:]]]
        if scoring is None:
            self._recognise(rows, wrong)
        counts = rng.integers(1, 4, len(rows))
        repeated = self.on(rows.repeat(counts))(wrong.repeat(counts))
        try:
            weighted = self.on(rows, counts * 1.0)(wrong)
        except (TypeError, KeyError):
            weighted = np.nan
        self.takes_weights = bool(np.isclose(weighted, repeated, rtol=1e-6))

    def _recognise(self, rows: Ints, y: Any) -> None:
        """Replace the model's `score` by a named one, which need not predict anew."""
        model, given, wanted = self.outputs.model, self._scorer, self.on(rows)(y)
        usual = "r2" if self.outputs.classes is None else "accuracy"
        for name in usual, getattr(model, "scoring", None):
            if name in get_scorer_names():
                self._scorer = check_scoring(model, name)
                if np.isclose(self.on(rows)(y), wanted, rtol=1e-6):
                    self.name = str(name)
                    return
        self._scorer = given

    def real(self, part: int, y: Any) -> float:
        """Return the score of one table under its own labels."""
        rows = self.outputs.parts[part]
        try:
            score = self._score(_Replay(self.outputs, rows), rows, y, None)
        except (AttributeError, TypeError, ValueError) as error:
            cause = str(error).replace(_Replay.__name__, "The model")
            raise ValueError(f"The {self.name} cannot be computed: {cause}") from error
        if not np.isfinite(score):
            raise ValueError(
                f"The {self.name} on {('X', 'X_new')[part]} is {score}. Check that its "
                "labels have every class, or pass another scoring."
            )
        return score

    def _score(self, replay: _Replay, rows: Ints, y: Any, weights: Any) -> float:
        outputs = self.outputs
        options = {} if weights is None else {"sample_weight": weights}
        try:
            return float(self._scorer(replay, replay.X, outputs.labels(y), **options))
        except ValueError:
            n_classes = 0 if outputs.classes is None else len(outputs.classes)
            absent = np.setdiff1d(np.arange(n_classes), y)
            if not (len(absent) and self.takes_weights):
                raise
        # A score such as the log loss wants every class, if only in rows of no weight.
        rows = np.r_[rows, 0 * absent + rows[0]]
        weights = np.r_[np.ones(len(y)) if weights is None else weights, 0 * absent]
        return self._score(_Replay(outputs, rows), rows, np.r_[y, absent], weights)

    def on(self, rows: Ints, weights: Floats | None = None) -> Callable[[Any], float]:
        """Return the score of some rows as a function of their labels.

        Made-up labels may lack a class. The score is then NaN.
        """
        if self.name == "accuracy":  # the scorer's checks would take half of the call
            predicted = self.outputs.predicted[rows]
            return lambda y: float(np.average(y == predicted, weights=weights))
        replay = _Replay(self.outputs, rows)

        def score(y: Any) -> float:
            with (
                warnings.catch_warnings(action="ignore"),
                config_context(skip_parameter_validation=True),
            ):
                try:
                    return self._score(replay, rows, y, weights)
                except ValueError:
                    return np.nan

        return score
