"""The classifier that a fitted `TwoSampleTest` predicts with.

Each function takes the same last arguments: every statistic's surprisal (-log p), and a
random generator.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from .._divergence import KernelDivergence
from .._input.arguments.parameters import seeded_clone
from .._input.reading.encoding import TablePreparation
from .._sources.layout import Layout
from .._sources.samples import Samples
from .._typing import Floats, Ints
from .fitting import Trainer
from .statistics.base import Statistic
from .statistics.classifier import HeldOut
from .statistics.divergence import PlacedDivergence

# Of the kernels with p below 0.01, a conventional bound, the first listed is chosen.
_ENOUGH_SURPRISAL = -math.log(0.01)


def strongest_kernel(
    samples: Samples,
    layout: Layout,
    statistics: Sequence[Statistic],
    surprisals: Floats,
    rng: np.random.Generator,
) -> Any:
    """Return a divergence on the panel's kernel with the smallest p-value."""
    strengths = {
        statistic.kernel: min(strength, _ENOUGH_SURPRISAL)
        for statistic, strength in zip(statistics, surprisals, strict=True)
        if statistic.kernel is not None
    }
    best = max(strengths, key=strengths.__getitem__, default=None)
    view, gamma = ("common", 1.0) if best is None else (best.view, 1 / best.width)
    return _fit_on_pilot(
        view, KernelDivergence("means", gamma=gamma), samples, layout, rng
    )


def strongest_divergence(
    samples: Samples,
    layout: Layout,
    estimators: Sequence[Any],
    placed: Sequence[PlacedDivergence],
    surprisals: Floats,
    rng: np.random.Generator,
) -> Any:
    """Return the user's member with the smallest p-value, fitted."""
    best = int(surprisals.argmax())
    estimator = seeded_clone(estimators[best], rng)
    if (
        not placed[best].takes_raw_rows
        or layout.weights is not None
        or samples.is_blanked
    ):
        return _fit_on_pilot(None, estimator, samples, layout, rng)
    X, y = samples.joined(), samples.classes[samples.row_labels()]
    if estimator.kernel == "precomputed" or layout.scores_other_rows:
        return estimator.fit(X, y)
    return estimator._fit(X, y, None, None, (placed[best].space, layout.positions))


def whole_pipeline(
    trainer: Trainer, labels: Ints, surprisals: Floats, rng: np.random.Generator
) -> Any:
    """Return the user's pipeline, fitted on all rows."""
    return trainer.fit(np.arange(len(labels)), labels == 1)


def strongest_classifier(
    held_out: HeldOut, surprisals: Floats, rng: np.random.Generator
) -> Any:
    """Return the classifier with the smallest p-value, as it was tested."""
    return held_out.fitted[int(surprisals.argmax())][0]


def _fit_on_pilot(
    view: str | None,
    estimator: Any,
    samples: Samples,
    layout: Layout,
    rng: np.random.Generator,
) -> Any:
    pipeline = make_pipeline(TablePreparation(view), seeded_clone(estimator, rng))
    y = samples.classes[layout.design.labels[layout.units]]
    pipeline[-1].fit(pipeline[0].fit_transform(layout.pilot), y, layout.weights)
    return pipeline
