"""Make one statistic of several, by rules that treat all labelings alike.

Each rule takes values of shape (members, labelings) whose ties have been merged.
Because all labelings are treated alike, the constants here affect power but not the
level.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from .._core.memory import slices
from .._core.permutation.pvalues import merge_ties, rank_pvalues
from .._input.arguments.parameters import seeded_clone
from .._typing import Floats

COMBINERS = ("harmonic", "nearest-neighbor")
# Distances are taken to at most this many labelings, which keeps the time linear.
_MOST_REFERENCES = 2000
# The most that the fitted tail may add to the surprisal of a rank. It is empirical.
_MOST_TAIL_GAIN = 2


def combine(
    values: Floats,
    surprisals: Floats,
    weights: Floats,
    rule: Any,
    rng: np.random.Generator,
) -> Floats:
    """Return one statistic per labeling, given the values and their `tail_surprisals`.

    "harmonic" is the log of the weighted mean of 1/p: Wilson's harmonic mean p-value,
    calibrated by the labelings themselves.
    """
    if len(values) == 1 or values.shape[1] == 1:
        return np.asarray(values[0])
    if rule == "harmonic":
        combined = logsumexp(surprisals, axis=0, b=(weights / weights.sum())[:, None])
    else:
        order = rng.permutation(values.shape[1])
        points = _excesses(values).T[order]
        combined = np.empty(len(points))
        is_built_in = rule == "nearest-neighbor"
        combined[order] = (
            _isolation(points) if is_built_in else _outlier_scores(points, rule, rng)
        )
    return merge_ties(combined, 1e-9 * (1 + np.abs(combined)))


def tail_surprisals(values: Floats) -> Floats:
    """Return each labeling's surprisal, -log p, with an exponential tail fitted.

    The tail is fitted to the top tenth of the values. Ranks alone could not tell an
    overwhelming value from one that is merely the largest.
    """
    surprisals = -np.log(rank_pvalues(values))
    n_top = max(len(values) // 10, min(9, len(values) // 3))
    ordered = np.sort(values)
    threshold, top = ordered[-n_top - 1], ordered[len(values) - n_top :]
    excesses = top - threshold
    # The largest value is left out of the fit, together with those that tie with it.
    fitted = excesses[excesses < excesses.max(initial=0)]
    if np.count_nonzero(fitted[1:] > fitted[:-1]) < 2:
        return surprisals
    above = values > threshold
    tail = (values[above] - threshold) / fitted.mean() - np.log(above.mean())
    # If the top values come in clumps, the fitted tail would make many labelings look
    # extreme, so its effect is capped. Only the largest value is exempt, together with
    # the labeling that swaps the two samples and so ties with it.
    is_free = (values[above] == top[-1]) & (len(excesses) - len(fitted) <= 2)
    surprisals[above] = np.where(
        is_free, tail, np.minimum(tail, surprisals[above] + _MOST_TAIL_GAIN)
    )
    return surprisals


def _excesses(values: Floats) -> Floats:
    """Standardise each member, and set the values below its median to 0."""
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
    # A detector that was fitted on the isolated points scores them all nearly alike,
    # however far out they lie. So they are ordered by their largest excess.
    tolerance = 1e-3 * (scores.max() - np.median(scores))
    is_lone = scores >= scores.max() - tolerance
    return np.where(is_lone, scores.max() + points.max(axis=1), scores)
