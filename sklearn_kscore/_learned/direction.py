"""One learned direction: from a table to estimates of its outputs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _limits as limits
from .._core.kernels.directions import landmark_count, require_kernel_memory
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._design.units import pair_codes
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats, Ints
from .features import Features
from .importances import total_effects
from .regression import Regression, fit_exactly, fit_on_landmarks
from .rows import Observations, draw
from .scales import learn_scales
from .screening import screen_columns
from .steps import Bins, fit_steps

_CHUNK_ROWS = 2048
# The multiples of the most likely ridge among which held-out rows choose. The
# likelihood assumes normal noise of one variance, and real noise mostly needs more.
RIDGE_FACTORS = (1.0, 3.0, 1 / 4, 10.0, 50.0)


class Recipe(NamedTuple):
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
class LearnedDirection:
    """Estimates of the standardised class indicators, or of the standardised target.

    Attributes
    ----------
    importances : each column's share of their variance. The shares add up to 1,
        unless no column moves the estimates.
    """

    importances: Floats

    def __init__(
        self,
        features: Features,
        roots: Floats,
        regression: Regression,
        steps: list[tuple[Bins, Floats]],
        spreads: Floats,
    ) -> None:
        self._features, self._roots, self._regression = features, roots, regression
        self._steps, self._spreads = steps, spreads

    def _estimate(self, rows: Floats) -> Floats:
        estimates = self._regression(rows * self._roots)
        for bins, effects in self._steps:
            estimates += effects[bins(rows)]
        return estimates

    def _gradients(self, rows: Floats) -> Floats:
        return self._regression.gradients(rows * self._roots) * self._roots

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


class Draft:
    """A direction that is fitted for each of `RIDGE_FACTORS`, until one is chosen."""

    def __init__(
        self,
        table: Table,
        rows: Observations,
        outputs: Floats,
        recipe: Recipe,
        rng: np.random.Generator,
    ) -> None:
        """Learn the kernel on a sample, and then fit the direction to all rows."""
        units = rows.units if rows.has_subjects else None
        self._n_columns = table.schema.n_columns
        guides, least_ridge = outputs, 0.0
        if not recipe.is_classes:
            rows, guides, least_ridge = _allow_for_equal_targets(rows, outputs)
        drawn = rows.sample(limits.LEARNED_ROWS, rng)
        sample = table.take(rows.positions[drawn])
        own = None if units is None else units[drawn]
        self._features = features = Features(
            sample,
            screen_columns(sample, guides[drawn], own, rng),
            np.maximum(rows.weights[drawn], 1),
        )
        self._table = features.read(table)
        self._sample = features(features.read(sample))
        scales = learn_scales(
            self._sample,
            features.parts,
            features.sources,
            guides[drawn],
            rows.draw_weights[drawn],
            rng,
            own,
            pools_units=recipe.pools_units,
            least_ridge=least_ridge,
        )
        self._roots = roots = np.sqrt(scales.weights)[features.parts]

        precisions = rows.precisions
        if units is not None and recipe.pools_units:
            precisions, units = precisions / np.bincount(units)[units], None
        # Equal rows need only one equation, which has their precisions added up.
        equal = pair_codes(0 * rows.units if units is None else units, rows.distinct)
        first = np.unique(equal, return_index=True)[1]
        sums = membership(equal, len(first), np.float64, precisions) @ outputs
        self._positions = positions = rows.positions[first]
        self._precisions = precisions = np.bincount(equal, precisions) * 1.0
        self._outputs = outputs = sums / precisions[:, None]
        units = None if units is None else units[first]

        count = landmark_count(
            recipe.n_landmarks,
            len(first),
            limits.LEARNED_LANDMARKS,
            limits.LEARNED_EXACT_ROWS,
        )
        require_kernel_memory(len(first), count)
        ridges = [scales.ridge * factor for factor in RIDGE_FACTORS]
        self._is_exact = count is None
        if count is None:
            scaled = features(self._table.take(positions)) * roots
            self._fits = fit_exactly(scaled, outputs, precisions, units, scales, ridges)
            return
        chunks = (
            (c * roots, outputs[cut], precisions[cut], _part(units, cut))
            for cut, c in _chunks(features, self._table, positions)
        )
        picked = draw((rows.draw_weights * rows.presence)[first], count, rng)
        landmarks = features(self._table.take(positions[picked])) * roots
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
        owners = features.columns[features.sources[features.parts]]
        effects = total_effects(
            direction._estimate, direction._gradients, self._sample, owners, rng
        )
        direction.importances = np.zeros(self._n_columns)
        direction.importances[: len(effects)] = effects / (effects.sum() or 1)
        return direction

    def _fit_steps(self, regression: Regression) -> list[tuple[Bins, Floats]]:
        features = self._features
        ends = np.searchsorted(features.parts, np.arange(features.n_plain + 1)).tolist()
        binnings = [
            Bins.of(self._sample, *ends[at : at + 2]) for at in range(len(ends) - 1)
        ]
        codes = np.empty((len(binnings), len(self._positions)), np.uint8)
        residuals = self._outputs.copy()
        for cut, chunk in _chunks(features, self._table, self._positions):
            residuals[cut] -= regression(chunk * self._roots)
            for own, bins in zip(codes, binnings, strict=True):
                own[cut] = bins(chunk)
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


def _part(units: Ints | None, cut: slice) -> Ints | None:
    return None if units is None else units[cut]
