"""Make one statistic of several, by rules that treat all labelings alike.

Each takes values of shape (members, labelings) whose ties have been merged.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from .._core.memory import slices
from .._core.permutation.pvalues import merge_ties, rank_pvalues
from .._input.arguments.seeding import seeded_clone
from .._typing import Floats

COMBINERS = ("harmonic", "nearest-neighbor")
_MOST_REFERENCES = 2000
# The log of the factor by which the fitted tail may lower a rank's p-value.
_MOST_TAIL_GAIN = 2


def combine(
    values: Floats,
    evidence: Floats,
    weights: Floats,
    rule: Any,
    rng: np.random.Generator,
) -> Floats:
    """Return one statistic per labeling. `evidence` is each value's `log_evidence`.

    "harmonic" is the log of the weighted mean of 1/p: Wilson's harmonic mean p-value,
    calibrated by the labelings themselves.
    """
    if len(values) == 1 or values.shape[1] == 1:
        return np.asarray(values[0])
    if rule == "harmonic":
        combined = logsumexp(evidence, axis=0, b=(weights / weights.sum())[:, None])
    else:
        order = rng.permutation(values.shape[1])
        points = _excesses(values).T[order]
        combined = np.empty(len(points))
        is_built_in = rule == "nearest-neighbor"
        combined[order] = (
            _isolation(points) if is_built_in else _outlier_scores(points, rule, rng)
        )
    return merge_ties(combined, 1e-9 * (1 + np.abs(combined)))


def log_evidence(values: Floats) -> Floats:
    """Return -log p for each labeling, with an exponential tail in the top tenth.

    Ranks alone could not tell an overwhelming value from one that is merely largest.
    """
    evidence = -np.log(rank_pvalues(values))
    n_top = max(len(values) // 10, min(9, len(values) // 3))
    ordered = np.sort(values)
    threshold, top = ordered[-n_top - 1], ordered[len(values) - n_top :]
    excesses = top - threshold
    # The largest value is left out of the fit, together with those that tie with it.
    fitted = excesses[excesses < excesses.max(initial=0)]
    if np.count_nonzero(fitted[1:] > fitted[:-1]) < 2:
        return evidence
    above = values > threshold
    tail = (values[above] - threshold) / fitted.mean() - np.log(above.mean())
    # Where the tail is in clumps, the curve would make many labelings look extreme.
    # Only the largest value, with the mirror image that ties with it, may run free.
    is_free = (values[above] == top[-1]) & (len(excesses) - len(fitted) <= 2)
    evidence[above] = np.where(
        is_free, tail, np.minimum(tail, evidence[above] + _MOST_TAIL_GAIN)
    )
    return evidence


def _excesses(values: Floats) -> Floats:
    """Standardise each member. Only large values are evidence, so small ones are 0."""
    centred = values - np.median(values, axis=1, keepdims=True)
    spread = np.abs(centred).mean(axis=1, keepdims=True) * np.sqrt(np.pi / 2)
    return np.asarray(np.maximum(centred, 0) / np.where(spread > 0, spread, 1))


def _isolation(points: Floats) -> Floats:
    """Return the mean max-norm distance to the nearest tenth of the other points."""
    references = points[:_MOST_REFERENCES]
    k = max(1, len(references) // 10)
    isolation = np.empty(len(points))
    for rows in slices(len(points), len(references)):
        distances = cdist(points[rows], references, "chebyshev")
        np.fill_diagonal(distances[:, rows], np.inf)
        isolation[rows] = np.partition(distances, k - 1)[:, :k].mean(axis=1)
    return isolation


def _outlier_scores(points: Floats, detector: Any, rng: np.random.Generator) -> Floats:
    """Return how unusual an outlier detector, fitted on all points, finds each."""
    if not points.any():
        return np.zeros(len(points))
    fitted = seeded_clone(detector, rng).fit(points)
    scores = -np.asarray(fitted.score_samples(points), dtype=np.float64)
    if np.isnan(scores).any():
        raise ValueError(f"combine={detector!r} gave NaN from score_samples.")
    scores = np.clip(scores, -1e300, 1e300)
    # A detector that sees the point itself scores all lone points nearly alike,
    # however far out they are. Those are put in order of their largest excess.
    tolerance = 1e-3 * (scores.max() - np.median(scores))
    is_lone = scores >= scores.max() - tolerance
    return np.where(is_lone, scores.max() + points.max(axis=1), scores)
