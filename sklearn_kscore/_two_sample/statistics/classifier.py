"""Test with any classifier: fit it once, and permute the labels of held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from ..._core.sums import Labelings
from ..._divergence import KernelDivergence
from ..._input.design import RowDesign
from ..._input.encoding import is_plain
from ..._input.tables import Table, read_table
from ..._input.warn import warn_user
from ..._typing import Floats, Ints, TableLike
from ..data.layout import Layout, lay_out, pilot_capacity
from ..data.samples import Samples
from ..data.sources import LocalSource
from ..explain.effect import Effect, cross_fit
from ..fitting import Trainer, decision_values, is_search, last_step
from ..options import Options
from ..preparation import TablePreparation
from ..resampling.splitting import split_units
from .base import Method
from .divergence import member_names


class HeldOutTest(Method):
    """The statistic is the gap between the samples' mean decision values."""

    def __init__(
        self, samples: Samples, rows: RowDesign, layout: Layout, options: Options
    ) -> None:
        self.layout, self._labels = layout, rows.labels
        estimators, X = _classifiers(samples, options)
        self.names, self.weights = list(estimators), np.ones(len(estimators))
        self._trainers = [
            Trainer.of(estimator, X, samples.classes, samples.groups, options.rng)
            for estimator in estimators.values()
        ]
        compared = rows.design.compared
        if isinstance(self._trainers[0].estimator, FrozenEstimator):
            self._fitted = [[_binary(self._trainers[0].estimator, len(compared))]]
            self._training, self._tested = np.arange(0), np.arange(len(rows.units))
            inputs = [X]
        else:
            tested = split_units(rows.design, options.test_size, options.rng)[
                rows.units
            ]
            self._training, self._tested = (
                np.flatnonzero(~tested),
                np.flatnonzero(tested),
            )
            labels = self._labels[self._training]
            self._fitted = [
                [t.fit(self._training, labels == c) for c in compared]
                for t in self._trainers
            ]
            inputs = [t.take(self._tested, self._training) for t in self._trainers]
        # One column per member and compared class.
        self._values = np.column_stack(
            [
                decision_values(classifier, held_out)
                for classifiers, held_out in zip(self._fitted, inputs, strict=True)
                for classifier in classifiers
            ]
        )

        kept = rows.kept[self._tested]
        source = LocalSource([read_table(self._values[kept])], verbose=0)
        self._held_out = lay_out(
            source, rows.take(self._tested[kept]), pilot_capacity(1), options.rng
        )
        self.design = self._held_out.design
        sums = self.design.centre(self._held_out.sum_rows(_values_of)["values"])
        self._sums = sums.T.reshape(len(estimators), len(compared), -1)
        self._magnitudes = (
            np.abs(self._values).max(axis=0).reshape(len(estimators), -1).max(axis=1)
        )

    def statistics(self, batch: Labelings) -> Floats:
        terms = zip(
            self.design.class_weights, batch.contrasts, batch.energies, strict=True
        )
        return np.asarray(
            sum(
                weight * (self._sums[:, c] @ contrast) / np.maximum(energy, 1e-300)
                for c, (weight, contrast, energy) in enumerate(terms)
            )
        )

    def slack(self, values: Floats) -> Floats:
        return np.asarray(super().slack(values) + 1e-13 * self._magnitudes[:, None])

    def explain(self, rng: np.random.Generator) -> tuple[Effect, Any]:
        held_out = self._held_out
        witnesses = [_Fixed(values) for values in held_out.pilot.values.T]
        effect = cross_fit(witnesses, held_out.design, held_out.units, rng)
        best = int(np.bincount([rule.witness for rule in effect.rules] or [0]).argmax())
        scores = np.full(len(self._labels), np.nan)
        scores[self._tested] = self._values[:, best]
        if len(self._training):
            try:
                scores[self._training] = self._score_training_rows(best)
            except ValueError as error:
                warn_user(
                    f"Training rows get no score: a fit on the rest fails. {error}"
                )
        return effect, scores

    def _score_training_rows(self, member: int) -> Floats:
        """Swap the parts, so that no row is scored by a fit that has seen it."""
        trainer, fitted = self._trainers[member], self._fitted[member][0]
        if is_search(fitted) and hasattr(fitted, "best_estimator_"):
            trainer = replace(trainer, estimator=fitted.best_estimator_)
        swapped = trainer.fit(self._tested, self._labels[self._tested] == 1)
        return decision_values(swapped, trainer.take(self._training, self._tested))

    def model(self, evidence: Floats, classes: Any, rng: np.random.Generator) -> Any:
        return self._fitted[int(evidence.argmax())][0]

    @property
    def training_rows(self) -> Ints | None:
        return self._training if len(self._training) else None


class _Fixed:
    """A witness that has already learnt all that it will."""

    def __init__(self, values: Floats) -> None:
        self._values = values

    def __call__(self, contrasts: Floats) -> Floats:
        return np.broadcast_to(self._values[:, None], contrasts.shape)


def _values_of(table: Table) -> dict[str, Floats]:
    return {"values": table.values}


def _binary(frozen: Any, n_compared: int) -> Any:
    if n_compared > 1 or len(frozen.classes_) != 2:
        raise ValueError(
            "A frozen estimator needs two classes, and compares two samples only; "
            f"it has {np.asarray(frozen.classes_).tolist()}."
        )
    return frozen


def _classifiers(
    samples: Samples, options: Options
) -> tuple[dict[str, Any], TableLike]:
    """Return the classifiers by name, and the table in the form that they take."""
    estimators = options.estimators
    if not estimators:
        defaults = {
            "distribution": ("common", "means"),
            "distribution, own units": ("own", "means"),
            "distribution, decorrelated": ("common", "fisher"),
        }
        return {
            name: make_pipeline(
                TablePreparation(view),
                KernelDivergence(direction, n_landmarks=options.n_landmarks),
            )
            for name, (view, direction) in defaults.items()
        }, samples.table()
    first = estimators[0]
    inner = first.estimator if is_search(first) else first
    is_divergence = isinstance(first, KernelDivergence)
    names = (
        member_names(estimators)
        if is_divergence
        else [f"held-out {type(last_step(first)).__name__}"]
    )
    if isinstance(inner, KernelDivergence) and not all(map(is_plain, samples.tables)):
        prepared = [
            make_pipeline(TablePreparation(), estimator) for estimator in estimators
        ]
        return dict(zip(names, prepared, strict=True)), samples.table()
    return dict(zip(names, estimators, strict=True)), samples.joined()
