"""Any classifier, fitted once. The labels of the held-out rows are permuted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._core.permutation.sums import Labelings
from ..._design.design import Design
from ..._design.folds import split_rows
from ..._input.reading.tables import Table, read_table
from ..._sources.chunks import LocalSource, Sums, pilot_capacity
from ..._sources.designs import lay_out_design
from ..._typing import Floats
from ..fitting import Trainer, decision_values
from .base import Statistic


class HeldOut:
    """Classifiers fitted on the `training` rows, and their values on the `tested` ones.

    Attributes
    ----------
    fitted : for each trainer, one classifier per compared class.
    values : their decision values, one column each.
    layout : that of the tested rows, whose table is `values`.
    """

    def __init__(
        self,
        trainers: Sequence[Trainer],
        rows: Design,
        test_size: float,
        rng: np.random.Generator,
    ) -> None:
        self.trainers, self.labels = trainers, rows.labels
        compared, first = rows.design.compared, trainers[0]
        if isinstance(first.estimator, FrozenEstimator):
            self.fitted = [[_binary(first.estimator, len(compared))]]
            self.training, self.tested = np.arange(0), np.arange(len(rows.units))
            inputs = [first.X]
        else:
            is_tested = split_rows(rows, test_size, rng)
            self.training = np.flatnonzero(~is_tested)
            self.tested = np.flatnonzero(is_tested)
            labels = self.labels[self.training]
            self.fitted = [
                [t.fit(self.training, labels == c) for c in compared] for t in trainers
            ]
            inputs = [t.take(self.tested, self.training) for t in trainers]
        self.values = np.column_stack(
            [
                decision_values(classifier, held_out)
                for classifiers, held_out in zip(self.fitted, inputs, strict=True)
                for classifier in classifiers
            ]
        )
        kept = rows.kept[self.tested]
        source = LocalSource([read_table(self.values[kept])], verbose=0)
        self.layout = lay_out_design(
            source, rows.take(self.tested[kept]), pilot_capacity(1), rng
        )

    def statistics(self, names: Sequence[str]) -> list[Statistic]:
        """Return one statistic per trainer."""
        sums = self.layout.design.centre(self.layout.sum_rows(_values_of)[0])
        by_trainer = sums.T.reshape(len(names), -1, len(sums))
        largest = np.abs(self.values).max(axis=0).reshape(len(names), -1).max(axis=1)
        return list(map(_DecisionGap, names, by_trainer, largest))


class _DecisionGap(Statistic):
    """The gap between the samples' mean decision values."""

    def __init__(self, name: str, sums: Floats, largest_value: float) -> None:
        self.name, self._sums, self._largest_value = name, sums, largest_value

    def __call__(self, batch: Labelings) -> Floats:
        parts = zip(self._sums, batch.contrasts(), batch.energies, strict=True)
        gaps = [sums @ v / np.maximum(energy, 1e-300) for sums, v, energy in parts]
        return np.asarray(np.array(batch.design.class_weights) @ gaps)

    def tie_tolerance(self, values: Floats) -> Floats:
        # Centring leaves an error in proportion to the decision values themselves.
        return super().tie_tolerance(values) + 1e-13 * self._largest_value


def _values_of(table: Table) -> Sums:
    return {0: table.values}


def _binary(frozen: Any, n_compared: int) -> Any:
    if n_compared > 1 or len(frozen.classes_) != 2:
        raise ValueError(
            "A frozen estimator needs two classes, and compares two samples only; "
            f"it has {np.asarray(frozen.classes_).tolist()}."
        )
    return frozen
