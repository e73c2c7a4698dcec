"""Test with a pipeline that ends in a `KernelDivergence`, refitted each time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.sums import Labelings
from ..._input.design import RowDesign
from ..._input.warn import warn_user
from ..._typing import Floats, Ints
from ..data.layout import Layout
from ..data.samples import Samples
from ..explain.effect import Effect, cross_fit
from ..fitting import Trainer, last_step
from ..options import Options
from .base import Method
from .divergence import SVM_SLACK, member_names


@dataclass(frozen=True)
class _Refit:
    """The divergence from a whole fit on the rows at `positions`, in `units`."""

    trainer: Trainer
    positions: Ints
    units: Ints

    def __call__(self, batch: Labelings) -> Floats:
        design = batch.design
        values = [
            [self._divergence(labels == label) for label in design.compared]
            for labels in batch.labels[self.units].T
        ]
        return np.asarray(np.array(values) @ design.class_weights)[None]

    def _divergence(self, inside: Any) -> float:
        return float(last_step(self.trainer.fit(self.positions, inside)).divergence_)


class RefitTest(Method):
    """Every step sees each labeling anew, so a selector inside does no harm."""

    def __init__(
        self, samples: Samples, rows: RowDesign, layout: Layout, options: Options
    ) -> None:
        self.layout, self._rows = layout, rows
        estimator = options.estimators[0]
        self._trainer = Trainer.of(
            estimator, samples.joined(), samples.classes, samples.groups, options.rng
        )
        # In random order, a step that depends on the order treats all labelings alike.
        positions = options.rng.permutation(np.flatnonzero(rows.kept))
        shuffled = rows.take(positions)
        self.design = shuffled.design
        self.refit = self._refit = _Refit(self._trainer, positions, shuffled.units)
        self.names, self.weights = member_names([last_step(estimator)]), np.ones(1)
        self._is_svm = last_step(estimator).direction == "svm"

    def statistics(self, batch: Labelings) -> Floats:
        return self._refit(batch)

    def slack(self, values: Floats) -> Floats:
        return super().slack(values) * (SVM_SLACK if self._is_svm else 1)

    def _witness(self, contrasts: Floats) -> Floats:
        everyone, scores = np.arange(len(contrasts)), []
        for contrast in contrasts.T:
            training = np.flatnonzero(contrast)
            fitted = self._trainer.fit(training, contrast[training] > 0)
            scores.append(
                fitted.predict_proba(self._trainer.take(everyone, training))[:, 1]
            )
        return np.column_stack(scores)

    def explain(self, rng: np.random.Generator) -> tuple[Effect, Any]:
        rows = self._rows
        try:
            effect = cross_fit([self._witness], rows.design, rows.units, rng, rows.kept)
        except ValueError as error:
            warn_user(
                f"No effect size: the pipeline fails on part of the rows. {error}"
            )
            effect = Effect.unknown(len(rows.units), len(rows.design.labels))
        return effect, effect.scores

    def model(self, evidence: Floats, classes: Any, rng: np.random.Generator) -> Any:
        labels = self._rows.labels
        return self._trainer.fit(np.arange(len(labels)), labels == 1)
