"""The effect size and the rows' scores, for each way of testing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._design.design import Design
from ..._design.resampling import Resampler
from ..._design.units import find_units
from ..._input.notes import warn_user
from ..._sources.layout import Layout
from ..._typing import Floats, Ints
from ..._witnesses.classifiers import FEWEST_TO_LEARN, Witnesses
from ..fitting import Trainer, decision_values, is_search
from ..statistics.base import PortableWitness, Statistic
from ..statistics.classifier import HeldOut
from .cross_fit import Effect, cross_fit
from .scores import Lift, score_all_rows


class EffectRequest(NamedTuple):
    """What the effect size needs to know of the test's outcome.

    `lifts` are the slices whose rows are to get the highest scores.
    """

    reject: bool
    lifts: Sequence[Lift]
    wants_scores: bool = True
    verbose: int = 0


def effect_of_panel(
    layout: Layout,
    resampler: Resampler,
    statistics: Sequence[Statistic],
    rng: np.random.Generator,
    request: EffectRequest,
) -> tuple[Effect, Any]:
    """Choose among the members' witnesses and, after a rejection, the classifiers."""
    witnesses = witnesses_of(statistics)
    costly: list[PortableWitness] = []
    sizes = np.bincount(layout.design.labels[layout.units], minlength=2)
    if request.reject and sizes.min() >= FEWEST_TO_LEARN:
        classifiers = Witnesses(layout.pilot)
        costly = [classifiers.parity(), classifiers.trees(int(rng.integers(2**31)))]
    effect = cross_fit(
        witnesses,
        resampler,
        layout.units,
        rng,
        layout.weights,
        copies=copy_numbers(layout),
        costly=costly,
        verbose=request.verbose,
    )
    if not request.wants_scores:
        return effect, None
    return effect, score_all_rows(layout, effect, witnesses + costly, request.lifts)


def witnesses_of(statistics: Sequence[Statistic]) -> list[PortableWitness]:
    """Return the statistics' witnesses, the simplest first."""
    witnesses = [witness for s in statistics for witness in s.witnesses]
    return sorted(witnesses, key=lambda witness: witness.complexity)


def copy_numbers(layout: Layout) -> Ints | None:
    """Number the pilot's rows so that copies share a number; None if there are none."""
    ids = find_units(layout.pilot).ids
    return ids if ids.max() + 1 < len(ids) else None


def effect_on_pilot(
    layout: Layout,
    resampler: Resampler,
    statistics: Sequence[Statistic],
    rng: np.random.Generator,
    request: EffectRequest,
) -> tuple[Effect, Any]:
    """Choose among the statistics' own witnesses, without trees or slices."""
    plain = request._replace(reject=False, lifts=())
    return effect_of_panel(layout, resampler, statistics, rng, plain)


def effect_of_pipeline(
    trainer: Trainer,
    rows: Design,
    resampler: Resampler,
    rng: np.random.Generator,
    request: EffectRequest,
) -> tuple[Effect, Any]:
    """Fit the user's pipeline on each training set."""
    witness = partial(_refitted_scores, trainer)
    try:
        effect = cross_fit([witness], resampler, rows.units, rng, rows.kept)
    except ValueError as error:
        warn_user(f"No effect size: the pipeline fails on part of the rows. {error}")
        effect = Effect.unknown(len(rows.units), len(rows.design.labels))
    return effect, effect.scores


def _refitted_scores(trainer: Trainer, contrasts: Floats) -> Floats:
    everyone, scores = np.arange(len(contrasts)), []
    for contrast in contrasts.T:
        training = np.flatnonzero(contrast)
        fitted = trainer.fit(training, contrast[training] > 0)
        scores.append(fitted.predict_proba(trainer.take(everyone, training))[:, 1])
    return np.column_stack(scores)


def effect_on_held_out(
    held_out: HeldOut,
    resampler: Resampler,
    rng: np.random.Generator,
    request: EffectRequest,
) -> tuple[Effect, Any]:
    """Use the classifiers as they are: only the threshold is left to choose."""
    layout = held_out.layout
    witnesses = [partial(_fixed_scores, values) for values in layout.pilot.values.T]
    effect = cross_fit(witnesses, resampler, layout.units, rng, layout.weights)
    best = int(np.bincount([rule.witness for rule in effect.rules] or [0]).argmax())
    scores = np.full(len(held_out.labels), np.nan)
    scores[held_out.tested] = held_out.values[:, best]
    if len(held_out.training):
        try:
            scores[held_out.training] = _score_training_rows(held_out, best)
        except ValueError as error:
            warn_user(f"Training rows get no score: a fit on the rest fails. {error}")
    return effect, scores


def _fixed_scores(values: Floats, contrasts: Floats) -> Floats:
    return np.broadcast_to(values[:, None], contrasts.shape)


def _score_training_rows(held_out: HeldOut, member: int) -> Floats:
    """Swap the parts, so that no row is scored by a fit that has seen it."""
    trainer, fitted = held_out.trainers[member], held_out.fitted[member][0]
    if is_search(fitted) and hasattr(fitted, "best_estimator_"):
        trainer = replace(trainer, estimator=fitted.best_estimator_)
    swapped = trainer.fit(held_out.tested, held_out.labels[held_out.tested] == 1)
    return decision_values(swapped, trainer.take(held_out.training, held_out.tested))
