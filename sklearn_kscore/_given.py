"""The paper's directions, in a kernel that is given: on all rows, or held out."""

import numpy as np

from ._core.kernels.directions import DirectionSettings, KernelSpace, contrasts_of
from ._core.permutation.labelings import compared_classes
from ._design.units import Target, design_effects
from ._input.arguments.supervised import Training
from ._input.reading.tables import read_table
from ._typing import Floats, Ints


class GivenFit:
    """One direction for each compared class, fitted in a new `space` or a given one.

    Attributes
    ----------
    weights : what each training row counted for, or None if all counted once.
    projected : the training rows' projections, less the offset of the `expansion`.
    floor : the `variance_floor` of the space.
    """

    def __init__(
        self,
        settings: DirectionSettings,
        training: Training,
        rng: np.random.Generator,
        space: KernelSpace | None = None,
    ) -> None:
        assert training.classes is not None
        self.settings, self.training, self.rng = settings, training, rng
        self.weights = weights = _subject_weights(training)
        space = space or settings.space(training.table.values, rng, weights)
        members = training.values[:, None] == compared_classes(len(training.classes))
        contrasts = contrasts_of(members, weights)
        coefficients, self.projected = settings.project(space, contrasts)
        self.expansion, self.floor = space.expand(coefficients), space.variance_floor

    def hold_out(self, splits: list[tuple[Ints, Ints]], aligned: bool = True) -> Floats:
        """Return `projected`, with each split's held-out rows from a fit on the others.

        If they are `aligned`, all fits give their training rows the mean of
        `projected`, so that no fold has an offset of its own.
        """
        training, held_out = self.training, self.projected.copy()
        centre = np.average(self.projected, 0, training.weights)
        for train, test in splits:
            part, rows = training.take(train), training.table.values[test]
            if self.settings.kernel.metric == "precomputed":
                gram = part.table.values[:, train]
                part, rows = part._replace(table=read_table(gram)), rows[:, train]
            refit = GivenFit(self.settings, part, self.rng)
            moved = centre - np.average(refit.projected, 0, part.weights)
            offset = moved if aligned else refit.expansion.offset()
            held_out[test] = refit.expansion(rows) + offset
            del refit  # It holds a copy of its rows, and the next fit needs the room.
        return held_out


def _subject_weights(training: Training) -> Floats | None:
    """Return the rows' weights, lowered where a group's rows repeat each other."""
    if training.groups is None:
        return training.weights
    weights = 1 / design_effects(training.groups, Target.of(training))
    weights /= weights.mean()
    return weights if training.weights is None else weights * training.weights
