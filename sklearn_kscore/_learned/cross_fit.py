"""The learned kernel as a whole: one direction for each fold, and their mean.

Each training row is projected by the direction that never saw it. Those projections
choose the ridge and the steps, how subjects count, and whether wild targets are kept.
They also calibrate the classifier's probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._core.memory import require_memory
from .._core.scaling import pull_in_wild
from .._design.folds import (
    NEVER_HELD_OUT,
    deal_folds,
    splits_of,
    warn_of_confined_classes,
)
from .._design.units import Target
from .._input.arguments.supervised import Training
from .._input.notes import warn_user
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .direction import FitSettings, LearnedDirection, RidgePath
from .rows import Observations

# At most this many held-out rows of a fold judge its ridges, a time budget.
_JUDGING_ROWS = 4000
# The ridges are tried in their order, and the first is taken whose loss is within this
# many standard errors of the least.
_STANDARD_ERRORS = 1.0
# More extreme targets than this share are part of the distribution, by convention.
_MOST_WILD = 0.05

# The calibration takes logs of estimates, which can be negative. Below this part of a
# class's share, the log is continued smoothly. The value is empirical.
_SOFTNESS = 0.25
# The variance of a weak normal prior on its parameters, which keeps them finite.
_PRIOR_VARIANCE = 25.0
# At this slope the probabilities are the classes' shares, but rows keep their order.
_LEAST_SLOPE = 1e-3


@stored("CrossFitted")
@dataclass(frozen=True)
class FoldAverage:
    """One direction for each fold. New rows get the mean of their projections."""

    directions: list[LearnedDirection]

    def __call__(self, table: Table) -> Floats:
        """Project rows that have the fitted columns."""
        total = sum(direction(table) for direction in self.directions)
        return np.asarray(total / len(self.directions))

    @property
    def importances(self) -> Floats:
        """The columns' mean importances."""
        totals: Floats = np.sum([d.importances for d in self.directions], axis=0)
        return totals / (totals.sum() or 1)


class CrossFit(NamedTuple):
    """A fitted kernel, and what it says of the rows that it held out.

    Attributes
    ----------
    model : its projections p estimate ``centres + deviations * p``, which is a class's
        indicator or the target.
    rows, entries : the observations, and each row's place among them.
    held_out : the observations' projections.
    is_held_out : false where every fold needed an observation for training.
    """

    model: FoldAverage
    centres: Floats
    deviations: Floats
    rows: Observations
    entries: Ints
    held_out: Floats
    is_held_out: Bools

    def project_training(self, table: Table) -> Floats:
        """Return the held-out projections of the table that was fitted."""
        projected, unseen = self.held_out[self.entries], self.entries < 0
        projected[unseen] = self.model(table.take(np.flatnonzero(unseen)))
        return projected


class _Trial:
    """One fit for each split under the same settings, and the ridge that does best."""

    def __init__(
        self,
        table: Table,
        splits: list[tuple[Ints, Ints]],
        rng: np.random.Generator,
        rows: Observations,
        settings: FitSettings,
    ) -> None:
        outputs, self.centres, self.unit = rows.standardised(settings.is_classes)
        self._paths = [
            RidgePath(table, rows.take(train), outputs[train], settings, rng)
            for train, _ in splits
        ]
        judged = [test[:: 1 + len(test) // _JUDGING_ROWS] for _, test in splits]
        self._positions = [rows.positions[test] for test in judged]
        self._judged = np.concatenate(judged)
        self._weights = rows.weights[self._judged] / rows.weights.max()
        pairs = zip(self._paths, self._positions, strict=True)
        found = np.vstack([path.estimates(positions) for path, positions in pairs])
        errors = found - outputs[self._judged, None]
        losses = self._weights[:, None] * (errors**2).sum(axis=2)
        self._ridge = _choose_ridge(losses, rows.take(self._judged).units)
        self._estimates, self._errors = found[:, self._ridge], errors[:, self._ridge]

    def loss(self, rows: Observations, power: int) -> float:
        """Return the held-out error against the targets of `rows`, in their units."""
        truth = rows.means[self._judged, -len(self.centres) :]
        errors = np.abs(self._estimates - (truth - self.centres) / self.unit)
        mean = np.average((errors**power).sum(axis=1), weights=self._weights)
        return float(self.unit * mean ** (1 / power))

    def finish(self, spreads: Floats, rng: np.random.Generator) -> FoldAverage:
        """Return the directions, with their steps if those help on held-out rows."""
        for path in self._paths:
            path.choose(self._ridge)
        pairs = zip(self._paths, self._positions, strict=True)
        added = np.vstack([path.steps(positions) for path, positions in pairs])
        change = self._weights @ (added * (added + 2 * self._errors)).sum(axis=1)
        return FoldAverage([p.finish(change < 0, spreads, rng) for p in self._paths])


def cross_fit(
    training: Training, n_landmarks: int | str | None, rng: np.random.Generator
) -> CrossFit:
    """Learn a kernel and a direction in each fold."""
    table, target = training.table, Target.of(training)
    require_memory(
        64.0 * len(table) * (target.n_classes or 1),
        f"Projecting {len(table):,} rows for {target.n_classes} classes",
        "Merge the rare classes.",
    )
    warn_of_confined_classes(training)
    rows, entries = Observations.of(table, target, training.weights, training.groups)
    is_classes = target.n_classes is not None
    labels = rows.means.argmax(axis=1) if is_classes else rows.means[:, 0]
    folds = deal_folds(rows.units, Target(labels, target.n_classes), rng)
    splits = splits_of(folds) or [(np.arange(len(rows)),) * 2]
    trial = partial(_Trial, table, splits, rng)
    best = _best_trial(trial, rows, FitSettings(n_landmarks, is_classes))

    centres = best.centres
    spreads = np.sqrt(centres * (1 - centres)) / best.unit if is_classes else np.ones(1)
    spreads[spreads == 0] = 1
    model, is_held_out = best.finish(spreads, rng), folds != NEVER_HELD_OUT
    held_out = np.empty((len(rows), len(spreads)))
    held_out[~is_held_out] = model(table.take(rows.positions[~is_held_out]))
    for direction, (_, test) in zip(model.directions, splits, strict=True):
        held_out[test] = direction(table.take(rows.positions[test]))
    deviations = spreads * best.unit
    return CrossFit(model, centres, deviations, rows, entries, held_out, is_held_out)


def _best_trial(
    trial: Callable[..., _Trial], rows: Observations, settings: FitSettings
) -> _Trial:
    """Also try the other way to count any subjects, and to keep any wild targets."""
    tamed = rows
    if not settings.is_classes:
        tamed = replace(rows, means=pull_in_wild(rows.means, _MOST_WILD))
    best = trial(tamed, settings)
    if rows.has_subjects and _varies_within(rows):
        in_full = settings._replace(pools_units=False)
        other = trial(tamed, in_full)
        if other.loss(tamed, 2) < best.loss(tamed, 2):
            best, settings = other, in_full
    if (is_wild := (tamed.means != rows.means)[:, 0]).any():
        other = trial(rows, settings)
        # Under squared errors, the wild rows alone would decide.
        if other.loss(rows, 1) < best.loss(rows, 1):
            return other
        _warn_of_wild(rows.means[is_wild, 0], tamed.means[is_wild, 0])
    return best


def _choose_ridge(losses: Floats, units: Ints) -> int:
    """Return the first of `RIDGE_FACTORS` that is about as good as the best."""
    by_unit = np.column_stack([np.bincount(units, loss) for loss in losses.T])
    excess = by_unit - by_unit[:, [by_unit.sum(axis=0).argmin()]]
    errors = excess.std(axis=0) / np.sqrt(len(excess))
    return int(np.argmax(excess.mean(axis=0) <= _STANDARD_ERRORS * errors + 1e-12))


def _varies_within(rows: Observations) -> bool:
    """Tell whether any unit has different targets."""
    first = np.unique(rows.units, return_index=True)[1]
    return not np.allclose(rows.means, rows.means[first][rows.units], 1e-9, 0)


def _warn_of_wild(wild: Floats, tamed: Floats) -> None:
    farthest = np.abs(wild / 2 - tamed / 2).argmax()
    warn_user(
        f"y has wild values that the columns do not explain, {len(wild):,} in all. "
        f"They were pulled in to the range of the others, so {wild[farthest]:.6g} "
        f"counts as {tamed[farthest]:.6g}."
    )


@stored("Calibration")
@dataclass(frozen=True)
class Calibration:
    """A softmax of each class's estimate and of its log, with slopes that all share.

    With the log alone, the estimates would be taken as they are. With the estimate
    alone, this would be Platt's method.
    """

    centres: Floats
    deviations: Floats
    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, fitted: CrossFit) -> "Calibration":
        """Minimise the log loss, with as much evidence as there are units."""
        rows = fitted.rows
        weights = rows.weights / rows.weights.sum()
        shares = weights @ rows.means
        n_units = 1 / np.sum(np.bincount(rows.units, weights) ** 2)
        terms = _terms(fitted.held_out, fitted.centres, fitted.deviations)
        prior = np.r_[0, 1, np.log(shares)]

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logs = special.log_softmax(terms @ parameters[:2] + parameters[2:], axis=1)
            errors = weights[:, None] * (np.exp(logs) - rows.means)
            pull = (parameters - prior) / (_PRIOR_VARIANCE * n_units)
            log_loss = -weights @ (rows.means * logs).sum(axis=1)
            value = log_loss + pull @ (parameters - prior) / 2
            return value, pull + np.r_[np.tensordot(errors, terms), errors.sum(axis=0)]

        bounds = [(_LEAST_SLOPE, None), (0, None), *[(None, None)] * len(shares)]
        found = optimize.minimize(loss, prior, jac=True, bounds=bounds, tol=1e-12).x
        return cls(fitted.centres, fitted.deviations, found[:2], found[2:])

    def __call__(self, projected: Floats) -> Floats:
        """Return one probability per row and class."""
        terms = _terms(projected, self.centres, self.deviations)
        logits = terms @ self.slopes + self.intercepts
        return np.asarray(special.softmax(logits, axis=1))


def _terms(projected: Floats, centres: Floats, deviations: Floats) -> Floats:
    """Return by row and class the estimate less its share, and their log ratio."""
    excess = projected * deviations
    if len(centres) == 1:
        excess, centres = excess * [-1, 1], np.r_[1 - centres, centres]
    ratios = 1 + excess / np.maximum(centres, 1e-12)
    return np.stack([excess, np.arcsinh(ratios / (2 * _SOFTNESS))], axis=2)
