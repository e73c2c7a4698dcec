"""Permutation p-values. The observed labeling is always the first of the draws."""

from collections.abc import Sequence

import numpy as np

from ..._typing import Floats, Ints


def merge_ties(values: Floats, tolerance: Floats | float) -> Floats:
    """Replace each value by the smallest one within `tolerance` below it.

    Reordered sums differ in their last bits. After this, equal in theory is equal.
    """
    return np.sort(values)[_count_below(values, values - tolerance)]


def _count_below(values: Floats, bounds: Floats) -> Ints:
    """Count the values below each one's bound. Searching in order is far quicker."""
    order, counts = np.argsort(values), np.empty(len(values), np.intp)
    counts[order] = np.searchsorted(values[order], bounds[order])
    return counts


def rank_pvalues(values: Floats) -> Floats:
    """Return, for each value, the share of all values that are at least as large."""
    return (len(values) - _count_below(values, values)) / len(values)


def pooled_step_down(surprisals: Sequence[Floats]) -> Floats:
    """Adjust several tests' p-values, given each one's surprisals by labeling.

    This is Holm's method, except that each term of the union bound is estimated from
    that test's own labelings. A result beyond all other tests' labelings therefore
    keeps its unadjusted p-value, however many tests there are.
    """
    observed = np.array([values[0] for values in surprisals])
    order = np.argsort(-observed, kind="stable")
    levels, bounds = observed[order] - 1e-9, np.zeros(len(order))
    for place, i in enumerate(order):
        others = np.sort(surprisals[i][1:])
        # A test is adjusted for those whose observed surprisal is no larger.
        above = len(others) - np.searchsorted(others, levels[: place + 1])
        above[place] += 1
        bounds[: place + 1] += above / len(surprisals[i])
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(bounds), 1)
    return adjusted


class StepDownMaximum:
    """Westfall and Young's step-down max-statistic p-values, fed batch by batch.

    The columns' statistics must share one scale. Memory does not grow with the
    number of labelings.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._n_draws = 0

    def update(self, statistics: Floats) -> None:
        """Take in an array of shape (columns, labelings)."""
        if self._n_draws == 0:
            self._order = np.argsort(statistics[:, 0])
            observed = statistics[self._order, :1]
            self._observed = observed - self._tolerance * (1 + np.abs(observed))
            self._hits = np.zeros(len(statistics), dtype=np.int64)
        # A column is adjusted for those whose observed statistic is no larger.
        largest = np.maximum.accumulate(statistics[self._order], axis=0)
        self._hits += np.count_nonzero(largest >= self._observed, axis=1)
        self._n_draws += statistics.shape[1]

    def pvalues(self) -> Floats:
        """Return one adjusted p-value per column."""
        pvalues = np.empty(len(self._hits))
        pvalues[self._order] = np.maximum.accumulate(self._hits[::-1])[::-1]
        return pvalues / self._n_draws
