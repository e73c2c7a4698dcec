"""Witnesses that are weighted sums of features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.matrices import row_squares
from .._core.memory import slices
from .._features.maps import FeatureMap, Pilot, Rows
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix

Weigh = Callable[[Matrix, Floats], Floats]

# A witness of a few features drops those whose gap is below this share of the largest.
# The share is a rule of thumb.
_STRONGEST = 0.75
# The rows and the cells whose features are held at once, budgets of memory.
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 2**21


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


@dataclass(frozen=True)
class _InBlocks:
    """A witness by gaps whose features are too large to hold for the whole pilot."""

    features: FeatureMap
    table: Table
    few: bool
    complexity: int

    def _blocks(self) -> Iterator[tuple[slice, Matrix]]:
        most = min(_BLOCK_ROWS, _BLOCK_CELLS // self.table.schema.n_columns)
        for cut in slices(len(self.table), 1, most):
            yield cut, Rows(self.table.take(cut))[self.features]

    def _weights(self, contrasts: Floats) -> Floats:
        contrasts = contrasts.astype(np.float32)
        sums = sum(_sums(values, contrasts[cut]) for cut, values in self._blocks())
        return _from_sums(self.few, np.asarray(sums), len(contrasts)).astype(np.float32)

    def __call__(self, contrasts: Floats) -> Floats:
        weights = self._weights(contrasts)
        return np.vstack([values @ weights for _, values in self._blocks()])

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        return partial(_score, self.features, self._weights(contrasts))


def _score(features: FeatureMap, weights: Floats, table: Table) -> Floats:
    return np.asarray(Rows(table)[features] @ weights)


def by_gaps(
    pilot: Pilot, kind: Callable[[], FeatureMap], complexity: int, *, few: bool
) -> LinearWitness | _InBlocks:
    """Weigh each feature by the gap between its means, over its variance.

    With `few`, only the features with the largest gaps are used.
    """
    features, weigh = pilot.fitted(kind), partial(_gap_weights, few)
    if pilot.is_large(features):
        return _InBlocks(features, pilot.table, few, complexity)
    values = pilot[features].astype(pilot.dtype, copy=False)
    return LinearWitness(features, values, weigh, complexity)


def _gap_weights(few: bool, values: Matrix, contrasts: Floats) -> Floats:
    return _from_sums(few, _sums(values, contrasts), len(contrasts))


def _sums(values: Matrix, contrasts: Floats) -> Floats:
    """Return each feature's sum, its sum of squares, and its contrasts."""
    totals = np.asarray(values.sum(axis=0)).ravel()
    return np.column_stack([totals, row_squares(values.T), values.T @ contrasts])


def _from_sums(few: bool, sums: Floats, n_rows: int) -> Floats:
    means, squares = sums[:, :2].T / n_rows
    variances = squares - means**2
    spreads = np.sqrt(np.where(variances > 1e-5 * squares, variances, np.inf))[:, None]
    gaps = sums[:, 2:] / spreads
    if few:
        gaps[np.abs(gaps) < _STRONGEST * np.abs(gaps).max(axis=0)] = 0
    return np.asarray(gaps / spreads)
