"""Boosted trees that tell two samples apart. They find what no feature was made for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from .._core.matrices import dense, is_sparse
from .._core.memory import slices
from .._input.reading.alignment import select_columns
from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .cells import Cells
from .maps import Pilot
from .tallies import Tally
from .views import CommonScale, Encoded

FEWEST_ROWS = 50  # in each sample
_MOST_COLUMNS = 100
_MOST_LEVELS = 254
_ROWS_PER_BIN, _FEWEST_BINS = 64, 32
_ROWS_PER_LEAF = 20  # scikit-learn's default
# Large steps, and an early stop, spend the time where there is something to learn.
# The stop is patient, because an interaction may show only after a plateau.
_SETTINGS = {"learning_rate": 0.2, "max_iter": 150, "n_iter_no_change": 30}


class Trees:
    """A witness that is fitted once for each training set that it is asked about."""

    complexity = 20

    def __init__(self, pilot: Table, seed: int, **settings: float) -> None:
        self._pilot, self._seed, self._settings = pilot, seed, settings
        self._known: dict[bytes, Callable[[Table], Floats]] = {}
        cells, self._levels = Cells(pilot), {}
        for j in pilot.schema.levels:
            counted = Tally.of(cells, j)
            common = np.argsort(-counted.counts, kind="stable")[:_MOST_LEVELS]
            names = counted.values[common[counted.counts[common] > 1]]
            self._levels[j] = {name: i for i, name in enumerate(names)}

    def __call__(self, contrasts: Floats) -> Floats:
        return self.extend(contrasts)(self._pilot)

    def numbers(self) -> Floats:
        """Return the pilot as the trees see it, with rare categories pooled."""
        columns = np.arange(self._pilot.schema.n_columns)
        return _numbers(columns, self._levels, self._pilot)

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        """Return the scores under one training set, as a function of rows."""
        key = contrasts.tobytes()
        if key not in self._known:
            self._known[key] = self._fit(contrasts[:, 0])
        return self._known[key]

    def _fit(self, contrast: Floats) -> Callable[[Table], Floats]:
        rows, columns = np.flatnonzero(contrast), self._columns(contrast)
        X = _numbers(columns, self._levels, self._pilot)[rows]
        # scikit-learn 1.9 cannot bin a column whose values all fell into the rows that
        # it holds out. A column with too few values for a leaf cannot be split anyway.
        X[:, np.count_nonzero(~np.isnan(X), axis=0) < _ROWS_PER_LEAF] = 0
        weights, y = np.abs(contrast[rows]), contrast[rows] > 0
        is_plain = weights.max() < 1.2 * weights.min()  # weights slow the binning down
        # With few rows, fine bins would spend the trees on noise.
        n_bins = max(
            len(rows) // _ROWS_PER_BIN,
            _FEWEST_BINS,
            *(len(v) + 1 for v in self._levels.values()),
        )
        model = HistGradientBoostingClassifier(
            max_bins=min(n_bins, _MOST_LEVELS + 1),
            categorical_features=np.isin(columns, list(self._levels)),
            early_stopping=bool(np.bincount(y).min() >= FEWEST_ROWS / 2),
            min_samples_leaf=_ROWS_PER_LEAF,
            random_state=self._seed,
            **_SETTINGS | self._settings,
        ).fit(X, y, None if is_plain else weights / weights.mean())
        return partial(_decide, model, columns, self._levels)

    def _columns(self, contrast: Floats) -> Ints:
        """Return all columns, or of many those that moved in the training rows."""
        n_columns = self._pilot.schema.n_columns
        if n_columns <= _MOST_COLUMNS:
            return np.arange(n_columns)
        gaps, table = np.zeros(n_columns), self._pilot
        for cut in slices(
            n_columns, 1 if is_sparse(table.values) else len(table), 2**19
        ):
            part = Pilot(
                select_columns(table, range(n_columns)[cut], None), shape_terms=0
            )
            values = part.values(CommonScale)
            by_feature = np.maximum(
                np.abs(values.T @ contrast), np.abs(abs(values).T @ contrast)
            )
            np.maximum.at(gaps[cut], part.fitted(Encoded).encoder.sources, by_feature)
        return np.sort(np.argsort(-gaps, kind="stable")[:_MOST_COLUMNS])


def _numbers(columns: Ints, levels: dict[int, dict[str, int]], table: Table) -> Floats:
    X = np.array(dense(table.values[:, columns]), dtype=np.float64)
    cells = Cells(table)
    for at, j in enumerate(columns.tolist()):
        if j in levels:
            codes = cells.places(j, levels[j])
            X[:, at] = np.where(
                np.isnan(X[:, at]), np.nan, np.where(codes < 0, len(levels[j]), codes)
            )
    return np.clip(X, -1e299, 1e299)


def _decide(
    model: Any, columns: Ints, levels: dict[int, dict[str, int]], table: Table
) -> Floats:
    return np.asarray(model.decision_function(_numbers(columns, levels, table)))[
        :, None
    ]
