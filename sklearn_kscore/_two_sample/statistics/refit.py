"""A pipeline that ends in a `KernelDivergence`, refitted for each labeling."""

import numpy as np

from ..._core.permutation.sums import Labelings
from ..._typing import Bools, Floats, Ints
from ..fitting import Trainer, last_step
from .divergence import DivergenceStatistic, member_names


class RefittedDivergence(DivergenceStatistic):
    """The divergence from a whole fit on the rows at `positions`, which lie in `units`.

    Every step sees each labeling anew, so a selector inside does no harm.
    """

    needs_refit = True

    def __init__(self, trainer: Trainer, positions: Ints, units: Ints) -> None:
        self._trainer, self._positions, self._units = trainer, positions, units
        divergence = last_step(trainer.estimator)
        (self.name,), self.direction = member_names([divergence]), divergence.direction

    def __call__(self, batch: Labelings) -> Floats:
        design = batch.design
        values = [
            [self._divergence(labels == label) for label in design.compared]
            for labels in batch.labels[self._units].T
        ]
        return np.asarray(np.array(values) @ design.class_weights)

    def _divergence(self, inside: Bools) -> float:
        return float(last_step(self._trainer.fit(self._positions, inside)).divergence_)
