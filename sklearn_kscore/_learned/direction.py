"""A learned direction as a whole: from a table to its projection."""

from collections.abc import Iterator

import numpy as np

from .._core.kernels.directions import landmark_count, require_kernel_memory
from .._core.memory import require_memory, slices
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats, Ints
from .features import Features
from .importances import total_effects
from .regression import fit_exactly, fit_on_landmarks
from .rows import DistinctRows, Target
from .scales import learn_scales
from .screening import screen_columns
from .steps import Bins, fit_steps

# The features and the scales are fitted on at most this many rows, a time budget.
_SAMPLE_ROWS = 8000
# The number of landmarks is a time budget. They become quicker than the exact solution
# at about the second number of rows.
_LANDMARKS, _EXACT_ROWS = 1000, 2500
_CHUNK_ROWS = 2048


@stored("LearnedDirection")
class LearnedDirection:
    """Estimates of the standardised class indicators, or of the standardised target.

    Attributes
    ----------
    importances : each column's share of their variance. The shares add up to 1,
        unless no column moves the estimates.
    """

    def __init__(
        self,
        table: Table,
        target: Target,
        weights: Floats | None,
        n_landmarks: int | str | None,
        rng: np.random.Generator,
    ) -> None:
        """Learn the kernel on a sample, and then fit the direction to all rows."""
        require_memory(
            24.0 * len(table) * (target.n_classes or 1),
            f"Projecting {len(table):,} rows for {target.n_classes} classes",
            "Merge the rare classes.",
        )
        rows = DistinctRows.of(table, target, weights)
        n_landmarks = landmark_count(n_landmarks, len(rows), _LANDMARKS, _EXACT_ROWS)
        require_kernel_memory(len(rows), n_landmarks)
        drawn = rows.sample(_SAMPLE_ROWS, rng)
        sample, outputs = table.take(rows.positions[drawn]), rows.outputs[drawn]
        self._features = features = Features(
            sample,
            screen_columns(sample, outputs, rng),
            np.maximum(rows.weights[drawn], 1),
        )
        table, learning = features.read(table), features(features.read(sample))
        scales = learn_scales(
            learning,
            features.parts,
            features.sources,
            outputs,
            rows.draw_weights[drawn],
            rng,
        )
        self._roots = np.sqrt(scales.weights)[features.parts]
        self._spreads = rows.spreads
        self._steps: list[tuple[Bins, Floats]] = []

        precisions = rows.precisions
        if n_landmarks is None:
            is_same = len(drawn) == len(rows)
            every = learning if is_same else features(table.take(rows.positions))
            self._regression = fit_exactly(
                every * self._roots, rows.outputs, precisions, scales
            )
        else:
            picked = rows.positions[rows.sample(n_landmarks, rng)]
            chunks = (
                (chunk * self._roots, rows.outputs[cut], precisions[cut])
                for cut, chunk in self._chunks(table, rows.positions)
            )
            landmarks = features(table.take(picked)) * self._roots
            self._regression = fit_on_landmarks(chunks, landmarks, scales)
            self._fit_steps(table, rows, learning)
        self.importances = np.zeros(sample.schema.n_columns)
        owners = features.columns[features.sources[features.parts]]
        effects = total_effects(self._estimate, self._gradients, learning, owners, rng)
        self.importances[: len(effects)] = effects
        self.importances /= self.importances.sum() or 1

    @property
    def n_outputs(self) -> int:
        """The number of columns of a projection."""
        return len(self._spreads)

    def _chunks(self, table: Table, positions: Ints) -> Iterator[tuple[slice, Floats]]:
        for cut in slices(len(positions), 1, _CHUNK_ROWS):
            yield cut, self._features(table.take(positions[cut]))

    def _fit_steps(self, table: Table, rows: DistinctRows, learning: Floats) -> None:
        features = self._features
        ends = np.searchsorted(features.parts, np.arange(features.n_plain + 1)).tolist()
        binnings = [
            Bins.of(learning, *ends[at : at + 2]) for at in range(len(ends) - 1)
        ]
        codes = np.empty((len(binnings), len(rows)), np.uint8)
        residuals = rows.outputs.copy()
        for cut, chunk in self._chunks(table, rows.positions):
            residuals[cut] -= self._regression(chunk * self._roots)
            for own, bins in zip(codes, binnings, strict=True):
                own[cut] = bins(chunk)
        fitted = fit_steps(codes, residuals, rows.precisions)
        self._steps = [(binnings[at], effects) for at, effects in fitted]

    def _estimate(self, rows: Floats) -> Floats:
        estimates = self._regression(rows * self._roots)
        for bins, effects in self._steps:
            estimates += effects[bins(rows)]
        return estimates

    def _gradients(self, rows: Floats) -> Floats:
        return self._regression.gradients(rows * self._roots) * self._roots

    def __call__(self, table: Table) -> Floats:
        """Project rows that have the fitted columns."""
        projected = np.empty((len(table), self.n_outputs))
        for cut, chunk in self._chunks(
            self._features.read(table), np.arange(len(table))
        ):
            projected[cut] = self._estimate(chunk)
        return projected / self._spreads
