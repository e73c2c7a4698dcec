"""Witnesses that are weighted sums of features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.matrices import row_squares
from .._features.maps import FeatureMap, Pilot, Rows
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix

Weigh = Callable[[Matrix, Floats], Floats]

# A witness of a few features drops those whose gap is below this share of the largest.
# The share is a rule of thumb.
_STRONGEST = 0.75


@dataclass(frozen=True)
class LinearWitness:
    """A witness whose score is a weighted sum of features.

    `weigh` turns the features and the contrasts into weights. It is None for a kernel
    between the pilot's rows, whose weights are the contrasts themselves. `features` is
    None if the features exist only for the pilot's rows.
    """

    features: FeatureMap | None
    of_pilot: Matrix
    weigh: Weigh | None
    complexity: int

    def _weights(self, contrasts: Floats) -> Floats:
        dtype = self.of_pilot.dtype
        contrasts = contrasts.astype(dtype)
        weights = self.weigh(self.of_pilot, contrasts) if self.weigh else contrasts
        return weights.astype(dtype, copy=False)

    def among(self, rows: Ints) -> "LinearWitness":
        """Return the witness on some of the pilot's rows."""
        values = self.of_pilot[rows]
        return replace(
            self, features=None, of_pilot=values if self.weigh else values[:, rows]
        )

    def __call__(self, contrasts: Floats) -> Floats:
        return np.asarray(self.of_pilot @ self._weights(contrasts))

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        assert self.features is not None
        return partial(_score, self.features, self._weights(contrasts))


def _score(features: FeatureMap, weights: Floats, table: Table) -> Floats:
    return np.asarray(Rows(table)[features] @ weights)


def by_gaps(
    pilot: Pilot, kind: Callable[[], FeatureMap], complexity: int, *, few: bool
) -> LinearWitness:
    """Weigh each feature by the gap between its means, over its variance.

    With `few`, only the features with the largest gaps are used.
    """
    values = pilot.values(kind).astype(pilot.dtype, copy=False)
    weigh = partial(_gap_weights, few)
    return LinearWitness(pilot.fitted(kind), values, weigh, complexity)


def _gap_weights(few: bool, values: Matrix, contrasts: Floats) -> Floats:
    means = np.asarray(values.mean(axis=0)).ravel()
    squares = row_squares(values.T) / values.shape[0]
    variances = squares - means**2
    spreads = np.sqrt(np.where(variances > 1e-5 * squares, variances, np.inf))[:, None]
    gaps = (values.T @ contrasts) / spreads
    if few:
        gaps[np.abs(gaps) < _STRONGEST * np.abs(gaps).max(axis=0)] = 0
    return np.asarray(gaps / spreads)
