"""Learn from the reference how the outcome follows from the columns and the output."""

from typing import Protocol

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import logit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from .._typing import Floats, Ints
from .rows import StackedRows

_N_TREES, _ROWS_PER_LEAF = 16, 10
# Budgets of time: the cells that a fit predicts, and the columns tried at a split.
_MOST_CELLS, _MOST_TRIED = 64_000, 20
# A correction keeps at least this share of a chance, and a spread of the mean spread.
_LEAST_KEPT = 0.2
# Up to this many classes, each is calibrated in its own way.
_FEW_CLASSES = 10
# This share of the errors at each end is clipped for the forests, as outliers.
_OUTLYING = 0.002


class Outcomes(Protocol):
    """The distribution of every row's outcome, fitted without that row.

    Attributes
    ----------
    losses, spreads : the mean and the standard deviation of each row's loss, which is
        1 for a wrong class, or the absolute error.
    """

    losses: Floats
    spreads: Floats

    def draw(self, uniforms: Floats) -> Floats | Ints:
        """Return each row's outcome at one quantile."""

    def loss(self, y: Floats | Ints) -> Floats:
        """Return the losses of the first rows, whose outcomes are `y`."""


class ClassOutcomes(Outcomes):
    """The model's calibrated confidence, corrected by a forest on the columns."""

    def __init__(
        self, rows: StackedRows, y: Ints, predicted: Ints, margins: Floats
    ) -> None:
        n, n_classes = len(y), margins.shape[1]
        seen = np.eye(n_classes)[y]
        chances = _calibrated(rows, seen, predicted, margins)
        corrected = chances + _correction(rows, seen - chances[:n], chances, predicted)
        # One more error than was seen, so that a flawless model has an interval too.
        chances = np.maximum(corrected, _LEAST_KEPT * chances) + 1 / n / n_classes
        chances /= chances.sum(axis=1, keepdims=True)
        self._predicted, self._below = predicted, chances.cumsum(axis=1)[:, :-1]
        self.chances = chances
        self.losses = 1 - chances[np.arange(len(chances)), predicted]
        self.spreads = np.sqrt(self.losses * (1 - self.losses))

    def draw(self, uniforms: Floats) -> Ints:
        return np.asarray((uniforms[:, None] > self._below).sum(axis=1))

    def loss(self, y: Floats | Ints) -> Floats:
        return np.asarray(y != self._predicted[: len(y)], np.float64)


def _calibrated(
    rows: StackedRows, seen: Floats, predicted: Ints, margins: Floats
) -> Floats:
    """Regress whether a class is right on its margin. All classes share the curve."""
    n_classes = seen.shape[1]
    scaled = np.arcsinh(margins / (np.abs(margins[: len(seen)]).mean() or 1))
    priors = logit((seen.sum(axis=0) + 1) / (len(seen) + n_classes))
    indicators = np.eye(n_classes)[:, : n_classes if n_classes <= _FEW_CLASSES else 0]

    def terms(at: Ints) -> Floats:
        s, is_chosen = scaled[at], predicted[at, None] == np.arange(n_classes)
        shared = np.dstack(
            [3 * s, np.sinh(s), np.tanh(4 * s), is_chosen, priors + 0 * s]
        )
        apart = [indicators * part[:, :, None] for part in (1 + 0 * s, np.abs(s))]
        return np.dstack([shared, *apart]).reshape(s.size, -1)

    def fit(training: Ints, held_out: Ints) -> Floats:
        training = training[: _MOST_CELLS // n_classes + 1]
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(terms(training), seen[training].ravel())
        chances = model.predict_proba(terms(held_out))[:, 1].reshape(-1, n_classes)
        chances += 1e-12
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    return rows.cross_fit(fit, both=False)


class NumericOutcomes(Outcomes):
    """The prediction, plus an error whose centre and spread forests have learned."""

    def __init__(self, rows: StackedRows, y: Floats, predicted: Floats) -> None:
        n, errors = len(y), y - predicted[: len(y)]
        centres = _trend(rows, errors)
        scales = _trend(rows, np.abs(errors - centres[:n]))
        self._scales = np.maximum(scales, _LEAST_KEPT * scales[:n].mean())
        self._noise = np.sort((errors - centres[:n]) / (self._scales[:n] + 1e-300))
        self._centres, self._predicted = predicted + centres, predicted
        # Some scorers refuse what is not positive.
        self._least = y.min() if y.min() >= 0 else None
        grid = (np.arange(64) + 0.5) / 64
        losses = np.array([self.loss(self.draw(np.full(1, u))) for u in grid])
        self.losses, self.spreads = losses.mean(axis=0), losses.std(axis=0)

    def draw(self, uniforms: Floats) -> Floats:
        noise = self._noise[(uniforms * (len(self._noise) - 1e-6)).astype(np.intp)]
        y = self._centres + self._scales * noise
        return np.asarray(y if self._least is None else np.where(y > 0, y, self._least))

    def loss(self, y: Floats | Ints) -> Floats:
        return np.asarray(np.abs(y - self._predicted[: len(y)]))


def _trend(rows: StackedRows, values: Floats) -> Floats:
    """Predict the reference's `values` in all rows."""
    clipped = np.clip(values, *np.quantile(values, [_OUTLYING, 1 - _OUTLYING]))
    centred = clipped[:, None] - clipped.mean()
    return np.asarray(clipped.mean() + _shrunk([_forest(rows, centred)], centred)[:, 0])


def _correction(
    rows: StackedRows, residuals: Floats, chances: Floats, predicted: Ints
) -> Floats:
    """Learn where a class is more common than its chance, and where the model errs."""
    is_chosen = predicted[:, None] == np.arange(chances.shape[1])
    found = _forest(
        rows, np.c_[residuals[is_chosen[: len(residuals)]], residuals[:, 1:]]
    )
    others = chances * ~is_chosen
    to_chosen = found[:, :1] * (is_chosen - others / others.sum(axis=1, keepdims=True))
    by_class = np.c_[-found[:, 1:].sum(axis=1), found[:, 1:]]
    return _shrunk([to_chosen, by_class], residuals)


def _shrunk(guesses: list[Floats], targets: Floats) -> Floats:
    """Add up held-out guesses, each as far as the reference's `targets` bear it out."""
    terms = np.column_stack([guess[: len(targets)].ravel() for guess in guesses])
    unit = np.abs(targets).max() or 1
    slopes = lsq_linear(terms / unit, targets.ravel() / unit, (0, 1), "bvls").x
    return np.tensordot(slopes, guesses, 1)


def _forest(rows: StackedRows, targets: Floats) -> Floats:
    """Predict the reference's `targets` in all rows."""
    X, unit = rows.regressors, np.abs(targets).max() or 1

    def fit(training: Ints, held_out: Ints) -> Floats:
        training = training[: max(_MOST_CELLS // targets.shape[1], 2000)]
        forest = ExtraTreesRegressor(
            _N_TREES,
            min_samples_leaf=_ROWS_PER_LEAF,
            max_features=min(X.shape[1], _MOST_TRIED),
            random_state=int(rows.rng.integers(2**31)),
        )
        forest.fit(X[training], np.squeeze(targets[training]) / unit)
        # The forest's own `predict` fails if the user has asked joblib for processes.
        found = np.mean([tree.predict(X[held_out]) for tree in forest], axis=0)
        return np.asarray(found).reshape(len(held_out), -1)

    return np.asarray(unit * rows.cross_fit(fit, both=False))
