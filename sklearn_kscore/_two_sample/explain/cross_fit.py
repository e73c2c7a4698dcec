"""Estimate the effect size by judging witnesses on rows that they did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from ..._core.permutation.labelings import UnitDesign, membership
from ..._design.resampling import Resampler
from ..._sources.chunks import track
from ..._typing import Bools, Floats, Ints
from ..._witnesses.folds import out_of_fold, training_contrasts
from ..statistics.base import Witness

# A costly witness is fitted on all folds only if, on the first, its gap comes within a
# standard error of beating the others by this much. The margin is a rule of thumb.
_WORTH_FITTING = 0.03
# By a rule of thumb, rules are compared by their gap less this many standard errors.
_PENALTY_ERRORS = 3
# Standardised scores that are this close differ only by rounding.
_TIED = 1e-4


@dataclass(frozen=True)
class FoldRule:
    """What one fold learnt from the others, and how to standardise its scores."""

    witness: int
    contrast: Floats
    centre: float
    scale: float


@dataclass(frozen=True)
class Effect:
    """The estimate and its interval, the rows' scores, and each unit's fold."""

    size: float
    interval: tuple[float, float]
    scores: Floats
    folds: Ints
    rules: Sequence[FoldRule]
    error: float = np.inf
    df: int = 1

    def pvalue_beyond(self, tolerance: float) -> float:
        """Test for an effect of at most `tolerance`, consistently with the interval."""
        return min(2 * float(stdtr(self.df, (tolerance - self.size) / self.error)), 1)

    @classmethod
    def unknown(cls, n_rows: int, n_units: int) -> "Effect":
        """Return an effect of 0 with the interval (0, 1), if nothing can be learnt."""
        return cls(0.0, (0.0, 1.0), np.zeros(n_rows), np.zeros(n_units, np.intp), [])


def cross_fit(
    witnesses: Sequence[Witness],
    resampler: Resampler,
    units: Ints,
    rng: np.random.Generator,
    counted: Bools | Floats | None = None,
    *,
    copies: Ints | None = None,
    costly: Sequence[Witness] = (),
    verbose: int = 0,
) -> Effect:
    """Estimate how much probability mass moved, from rows that lie in `units`.

    For each fold, the witness and its threshold are chosen on the other folds, from
    scores that are themselves cross-fitted. `counted` marks the rows that take part, or
    gives their weights; the others only get a score. Rows that share a number in
    `copies` are never used to train for each other.

    A `costly` witness is fitted only once per fold, and is dropped if the first fold
    shows that it would not help. The rules number these after the other witnesses.
    """
    design, (unit_folds, n_folds) = resampler.design, resampler.folds(rng)
    folds, labels = unit_folds[units], design.labels[units]
    weights = np.ones(len(units)) if counted is None else counted.astype(np.float64)
    cells = design.strata[units] * n_folds + folds
    # Both samples weigh the same in each stratum of each fold.
    contrast = weights * (labels - _cell_means(labels, cells, weights))
    if len(np.unique(folds[contrast != 0])) < max(n_folds, 2) or not witnesses:
        return Effect.unknown(len(units), len(unit_folds))

    left_out: list[tuple[int, ...]] = [(fold,) for fold in range(n_folds)]
    left_out += combinations(range(n_folds), 2) if n_folds > 2 else []
    trains = np.array([[f not in out for out in left_out] for f in range(n_folds)])
    training = _training_sets(contrast, trains[folds], copies)
    raw: Floats = np.array(
        [witness(training) for witness in witnesses], dtype=np.float64
    )
    numbers = list(range(len(witnesses)))
    for number, witness in enumerate(costly if n_folds > 2 else (), len(witnesses)):
        if _would_help(witness, raw, training, contrast * (folds == 0)):
            added = _once_per_fold(witness, training, folds, verbose)
            raw, numbers = np.concatenate([raw, added[None]]), [*numbers, number]
    centres = np.ones(len(units)) @ raw / len(units)
    standard = raw  # in place, since it is large
    standard -= centres[:, None]
    scales = np.sqrt(np.einsum("ijk,ijk->ik", standard, standard) / len(units))
    scales[scales <= 1e-6 * np.abs(centres)] = np.inf
    standard /= scales[:, None]

    scores, flagged, rules = np.zeros(len(units)), np.zeros(len(units)), []
    for fold in range(n_folds):
        best, threshold, middle = 0, 0.0, 0.0
        if n_folds > 2:
            rows = np.flatnonzero((folds != fold) & (contrast != 0))
            pairs = [tuple(sorted({fold, other})) for other in range(n_folds)]
            columns = np.array([left_out.index(pair) for pair in pairs])[folds[rows]]
            best, threshold, middle = _choose(
                standard[:, rows, columns], contrast[rows]
            )
        held_out = standard[best, folds == fold, fold]
        scores[folds == fold] = held_out - middle
        flagged[folds == fold] = held_out > threshold
        scale = scales[best, fold]
        centre = centres[best, fold] + (middle * scale if np.isfinite(scale) else 0)
        rules.append(FoldRule(numbers[best], training[:, fold], centre, scale))

    flagged -= _cell_means(flagged, cells, weights)
    size, error, df = _gap_and_error(flagged, contrast, design, units)
    margin = stdtrit(df, 0.975) * error
    low, size, high = np.clip([size - margin, size, size + margin], 0, 1).tolist()
    return Effect(size, (low, high), scores, unit_folds, rules, error, df)


def _training_sets(contrast: Floats, trains: Bools, copies: Ints | None) -> Floats:
    """Return one contrast per column of `trains`, whose sides add up to 1 and -1."""
    if copies is not None:
        has_left_out = membership(copies, int(copies.max()) + 1) @ (~trains * 1.0) > 0
        apart = ~has_left_out[copies]
        is_usable = ((contrast > 0) @ apart) & ((contrast < 0) @ apart)
        trains = np.where(is_usable, apart, trains)
    return training_contrasts(contrast, trains)


def _would_help(costly: Witness, raw: Floats, training: Floats, first: Floats) -> bool:
    """Tell whether it may beat the `raw` scores, given the `first` fold's contrast."""
    rows = np.flatnonzero(first)
    scores = np.vstack([raw[:, rows, 0], costly(training[:, [0]])[rows, 0]])
    scores /= scores.std(axis=1, keepdims=True) + 1e-300
    *others, gap = _threshold_gaps(scores, first[rows])[1].max(axis=1, initial=0)
    return bool(gap > max(max(others) + _WORTH_FITTING - _error_of_gap(first), 0))


def _once_per_fold(
    costly: Witness, training: Floats, folds: Ints, verbose: int
) -> Floats:
    """Return its scores under every training set, though it is fitted only by fold."""
    n_folds = int(folds.max()) + 1
    steps = track(range(n_folds), n_folds, "Effect size", verbose)
    by_fold = np.hstack([costly(training[:, [fold]]) for fold in steps])
    # Where two folds are left out, each row has the score from leaving out its own.
    held_out = out_of_fold(lambda fold, rows: by_fold[rows, fold], folds)
    return np.column_stack([by_fold, *[held_out] * (training.shape[1] - n_folds)])


def _threshold_gaps(scores: Floats, contrast: Floats) -> tuple[Ints, Floats]:
    """Order each witness's rows, and give the gap of a threshold after each of them."""
    order = np.argsort(scores)
    gaps = -np.cumsum(contrast[order], axis=1)[:, :-1] / (np.abs(contrast).sum() / 2)
    # No threshold fits between tied scores.
    steps = np.diff(np.take_along_axis(scores, order, axis=1))
    gaps[steps < _TIED] = -np.inf
    return order, gaps


def _error_of_gap(contrast: Floats) -> float:
    """Return the standard error of the gap of a rule that flags half of the rows."""
    return float(np.linalg.norm(contrast) / np.abs(contrast).sum())


def _cell_means(values: Floats | Ints, cells: Ints, weights: Floats) -> Floats:
    totals = np.maximum(np.bincount(cells, weights), 1e-300)
    return np.asarray((np.bincount(cells, weights * values) / totals)[cells])


def _choose(scores: Floats, contrast: Floats) -> tuple[int, float, float]:
    """Return the best witness, its best threshold, and the midpoint of its means."""
    order, gaps = _threshold_gaps(scores, contrast)
    # Rounding lets an earlier, simpler witness win a tie.
    cuts = gaps.round(9).argmax(axis=1)
    each, total = np.arange(len(scores)), np.abs(contrast).sum()
    best_gaps = gaps[each, cuts]
    # The gap of a rule that flags few rows has a smaller standard error. Without the
    # penalty, the noise of a broad rule would hide the real gap of a narrow one.
    below = np.cumsum(np.abs(contrast)[order], axis=1)[each, cuts] / total
    errors = 2 * _error_of_gap(contrast) * np.sqrt(np.abs(below * (1 - below)))
    penalised = best_gaps - _PENALTY_ERRORS * errors
    best = (penalised if penalised.max() > 0 else best_gaps).round(9).argmax()
    around = scores[best, order[best, cuts[best] : cuts[best] + 2]]
    middle = np.average(scores[best], weights=np.abs(contrast))
    threshold = around.mean() if best_gaps[best] > 0 else np.inf
    return int(best), float(threshold), float(middle)


def _gap_and_error(
    flagged: Floats, contrast: Floats, design: UnitDesign, units: Ints
) -> tuple[float, float, int]:
    """Return 2 x balanced accuracy - 1, its error, and the degrees of freedom."""
    contrast = contrast / (np.abs(contrast).sum() / 2)
    labels = design.labels[units]
    rates = np.bincount(labels, np.abs(contrast) * flagged)
    blocks = design.clusters()[units]
    errors = np.bincount(blocks, contrast * (flagged - rates[labels]))
    n_blocks = np.array(
        [np.count_nonzero(np.bincount(blocks, side * contrast > 0)) for side in (-1, 1)]
    )
    n = int(n_blocks.min())
    if n < 2:
        return float(rates[1] - rates[0]), np.inf, 1
    # The last term adds one misclassified block per sample, so that the error is not 0
    # when a few rows happen to be separated perfectly.
    variance = errors @ errors * n / (n - 1) + (1 / n_blocks**2).sum()
    # The folds share training rows, so their errors are correlated. Doubling the
    # variance is a rule of thumb that allows for that.
    return float(rates[1] - rates[0]), float(np.sqrt(2 * variance)), n - 1
