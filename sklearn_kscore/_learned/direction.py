"""One learned direction: from a table to estimates, and each column's importance."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import _limits as limits
from .._core.columns import commonest, quantile_positions
from .._core.kernels.directions import landmark_count, require_kernel_memory
from .._core.matrices import row_squares
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._design.units import pair_codes
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats, Ints
from .features import Features, screen_columns
from .regression import Regression, StepBins, fit_exactly, fit_on_landmarks, fit_steps
from .rows import Observations, draw
from .scales import TrainingSet, learn_scales

_CHUNK_ROWS = 2048
# The multiples of the most likely ridge among which held-out rows choose. The
# likelihood assumes normal noise of one variance, and real noise mostly needs more.
RIDGE_FACTORS = (1.0, 3.0, 1 / 4, 10.0, 50.0)
# This many gradients, or pairs of rows for one column, give about one correct digit.
_GRADIENTS, _PAIRS = 512, 48
# To save time, only this many of the most important columns are measured on pairs of
# rows. The others have long length scales, so their gradients describe them well.
_MOST_CURVED = 24


class FitSettings(NamedTuple):
    """How a direction is learned.

    Attributes
    ----------
    n_landmarks : as in `KernelProjection`.
    is_classes : whether the outputs are class indicators.
    pools_units : a unit's rows share the weight of one row. Otherwise they count in
        full, and their unit gets a random effect.
    """

    n_landmarks: int | str | None
    is_classes: bool
    pools_units: bool = True


@stored("LearnedDirection")
@dataclass(eq=False, repr=False)
class LearnedDirection:
    """Estimates of the standardised class indicators, or of the standardised target.

    Attributes
    ----------
    importances : each column's share of their variance. The shares add up to 1,
        unless no column moves the estimates.
    """

    _features: Features
    _roots: Floats
    _regression: Regression
    _steps: list[tuple[StepBins, Floats]]
    _spreads: Floats
    importances: Floats = field(init=False)

    def _estimate(self, rows: Floats) -> Floats:
        estimates = self._regression(rows * self._roots)
        for bins, effects in self._steps:
            estimates += effects[bins(rows)]
        return estimates

    def __call__(self, table: Table) -> Floats:
        """Project rows that have the fitted columns."""
        projected = np.empty((len(table), len(self._spreads)))
        table = self._features.read(table)
        for cut, chunk in _chunks(self._features, table, np.arange(len(table))):
            projected[cut] = self._estimate(chunk)
        return projected / self._spreads


def _chunks(
    features: Features, table: Table, positions: Ints
) -> Iterator[tuple[slice, Floats]]:
    for cut in slices(len(positions), 1, _CHUNK_ROWS):
        yield cut, features(table.take(positions[cut]))


class RidgePath:
    """A direction that is fitted for each of `RIDGE_FACTORS`, until one is chosen."""

    def __init__(
        self,
        table: Table,
        rows: Observations,
        outputs: Floats,
        settings: FitSettings,
        rng: np.random.Generator,
    ) -> None:
        """Learn the kernel on a sample, and then fit the direction to all rows."""
        self._n_columns = table.schema.n_columns
        units = rows.units if rows.has_subjects else None
        targets, least_ridge = outputs, 0.0
        if not settings.is_classes:
            rows, targets, least_ridge = _allow_for_equal_targets(rows, outputs)
        drawn = rows.sample(limits.LEARNED_ROWS, rng)
        sample, targets = table.take(rows.positions[drawn]), targets[drawn]
        subjects = _part(units, drawn)
        columns = screen_columns(sample, targets, subjects, rng)
        features = Features(sample, columns, np.maximum(rows.weights[drawn], 1))
        self._features, self._table = features, features.read(table)
        self._sample = features(features.read(sample))
        cells, targets = self._sample.astype(np.float32), targets.astype(np.float32)
        parts, balancing = features.parts, rows.draw_weights[drawn]
        seen = TrainingSet(cells, parts, features.sources, targets, subjects, balancing)
        scales = learn_scales(seen, settings.pools_units, least_ridge, rng)
        self._roots = roots = np.sqrt(scales.weights)[parts]

        precisions = rows.precisions
        if units is not None and settings.pools_units:
            precisions, units = precisions / np.bincount(units)[units], None
        # Equal rows need only one equation, which has their precisions added up.
        equal = pair_codes(0 * rows.units if units is None else units, rows.distinct)
        first = np.unique(equal, return_index=True)[1]
        sums = membership(equal, len(first), np.float64, precisions) @ outputs
        self._positions, units = rows.positions[first], _part(units, first)
        self._precisions = precisions = np.bincount(equal, precisions) * 1.0
        self._outputs = outputs = sums / precisions[:, None]

        auto = limits.LEARNED_LANDMARKS, limits.LEARNED_EXACT_ROWS
        count = landmark_count(settings.n_landmarks, len(first), *auto)
        require_kernel_memory(len(first), count)
        ridges = [scales.ridge * factor for factor in RIDGE_FACTORS]
        self._is_exact = count is None
        if count is None:
            scaled = features(self._table.take(self._positions)) * roots
            self._fits = fit_exactly(scaled, outputs, precisions, units, scales, ridges)
            return
        chunks = (
            (chunk * roots, outputs[cut], precisions[cut], _part(units, cut))
            for cut, chunk in _chunks(features, self._table, self._positions)
        )
        picked = draw((rows.draw_weights * rows.presence)[first], count, rng)
        landmarks = features(self._table.take(self._positions[picked])) * roots
        self._fits = fit_on_landmarks(chunks, landmarks, scales, ridges)

    def estimates(self, positions: Ints) -> Floats:
        """Return the estimates for some rows of the table, by row, ridge and output."""
        chunks = _chunks(self._features, self._table, positions)
        found = np.vstack([self._fits(chunk * self._roots) for _, chunk in chunks])
        return found.reshape(len(positions), len(RIDGE_FACTORS), -1)

    def choose(self, ridge: int) -> None:
        """Keep the ridge at this position, and fit steps to what landmarks leave."""
        self._fits = self._fits.part(ridge, len(RIDGE_FACTORS))
        self._steps = [] if self._is_exact else self._fit_steps(self._fits)

    def steps(self, positions: Ints) -> Floats:
        """Return what the steps add to the estimates for some rows of the table."""
        added = np.zeros((len(positions), self._outputs.shape[1]))
        for cut, chunk in _chunks(self._features, self._table, positions):
            added[cut] = sum(effects[bins(chunk)] for bins, effects in self._steps)
        return added

    def finish(
        self, with_steps: bool, spreads: Floats, rng: np.random.Generator
    ) -> LearnedDirection:
        """Return the direction, whose estimates are divided by `spreads`."""
        features, steps = self._features, self._steps if with_steps else []
        direction = LearnedDirection(features, self._roots, self._fits, steps, spreads)
        direction.importances = self._importances(direction, rng)
        return direction

    def _importances(
        self, direction: LearnedDirection, rng: np.random.Generator
    ) -> Floats:
        """Return each column's share of Sobol's total effects.

        Such an effect is half the mean squared change when the column is taken from
        another row.
        """
        features, rows, roots = self._features, self._sample, self._roots
        owners = features.columns[features.sources[features.parts]]
        effects = np.zeros(self._n_columns)
        n_rows = max(_GRADIENTS // len(direction._spreads), 32)
        some = rows[:: 1 + (len(rows) - 1) // n_rows]
        slopes = self._fits.gradients(some * roots) * roots
        for column in np.unique(owners):
            part = np.flatnonzero(owners == column)
            covariance = rows[:, part].T @ rows[:, part] / len(rows)
            effects[column] = np.vdot(slopes[:, part] @ covariance, slopes[:, part])
        effects /= len(some)

        first, second = rng.integers(len(rows), size=(2, max(len(rows), 1000)))
        for column in commonest(effects, _MOST_CURVED, least=np.finfo(float).tiny):
            part = np.flatnonzero(owners == column)
            moves = rows[np.ix_(second, part)] - rows[np.ix_(first, part)]
            if not (lengths := row_squares(moves)).any():
                continue
            # Pairs are drawn by their squared distance, so that rare values are seen.
            shares = (np.arange(_PAIRS) + 0.5) / _PAIRS
            order = np.argsort(lengths, kind="stable")
            drawn = order[quantile_positions(lengths[order], shares)]
            both = rows[np.tile(first[drawn], 2)]
            both[_PAIRS:, part] += moves[drawn]
            before, after = np.split(direction._estimate(both), 2)
            secants = row_squares(after - before) / lengths[drawn]
            effects[column] = secants.mean() * lengths.mean() / 2
        effects = np.where(effects > 1e-20, effects, 0)
        return effects / (effects.sum() or 1)

    def _fit_steps(self, regression: Regression) -> list[tuple[StepBins, Floats]]:
        features = self._features
        ends = np.searchsorted(features.parts, np.arange(features.n_plain + 1)).tolist()
        binnings = [StepBins.of(self._sample, *part) for part in pairwise(ends)]
        codes = np.empty((len(binnings), len(self._positions)), np.uint8)
        residuals = self._outputs.copy()
        for cut, chunk in _chunks(features, self._table, self._positions):
            residuals[cut] -= regression(chunk * self._roots)
            for at, bins in enumerate(binnings):
                codes[at, cut] = bins(chunk)
        fitted = fit_steps(codes, residuals, self._precisions)
        return [(binnings[at], effects) for at, effects in fitted]


def _allow_for_equal_targets(
    rows: Observations, outputs: Floats
) -> tuple[Observations, Floats, float]:
    """Return the rows, outputs and least ridge from which to learn the scales.

    Where most targets are equal, as in rainfall, the few largest would decide, and the
    likelihood would reward a kernel so narrow that it passes through each of them. So
    the other rows are drawn more often, their amounts are damped, and noise is assumed.
    """
    excess = outputs - np.quantile(outputs, 0.5, method="lower")
    is_other = excess[:, 0] != 0
    if not 0 < (share := is_other.mean()) < 0.5:
        return rows, outputs, 0.0
    rows = replace(rows, draw_weights=np.where(is_other, 1 / share, 1 / (1 - share)))
    damped = np.sign(excess) * np.sqrt(np.abs(excess))
    return rows, (damped - damped.mean()) / damped.std(), float(0.5 - share)


def _part(units: Ints | None, cut: slice | Ints) -> Ints | None:
    return None if units is None else units[cut]
