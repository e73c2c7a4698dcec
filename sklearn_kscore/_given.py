"""The paper's directions, in a kernel that is given: on all rows, or held out."""

from typing import NamedTuple

import numpy as np

from ._core.kernels.directions import DirectionSettings, KernelSpace, contrasts_of
from ._core.kernels.kernel import Expansion
from ._core.permutation.labelings import compared_classes
from ._design.units import Target, design_effects
from ._input.arguments.supervised import Training
from ._input.reading.tables import read_table
from ._typing import Floats, Ints


class GivenDirection(NamedTuple):
    """A fitted direction, and the training rows' projections less its offset."""

    expansion: Expansion
    projected: Floats
    variance_floor: float


def fit_given(
    settings: DirectionSettings,
    training: Training,
    rng: np.random.Generator,
    space: KernelSpace | None = None,
) -> GivenDirection:
    """Fit one direction for each compared class, in a new `space` or a given one."""
    assert training.classes is not None
    weights = subject_weights(training)
    space = space or settings.space(training.table.values, rng, weights)
    members = training.values[:, None] == compared_classes(len(training.classes))
    coefficients, projected = settings.project(space, contrasts_of(members, weights))
    return GivenDirection(space.expand(coefficients), projected, space.variance_floor)


def subject_weights(training: Training) -> Floats | None:
    """Return the rows' weights, lowered where a group's rows repeat each other."""
    if training.groups is None:
        return training.weights
    weights = 1 / design_effects(training.groups, Target.of(training))
    weights /= weights.mean()
    return weights if training.weights is None else weights * training.weights


def hold_out(
    settings: DirectionSettings,
    training: Training,
    splits: list[tuple[Ints, Ints]],
    projected: Floats,
    rng: np.random.Generator,
    aligned: bool = True,
) -> Floats:
    """Return `projected`, with each split's held-out rows from a fit on its other rows.

    If they are `aligned`, all fits give their training rows the mean of `projected`, so
    that no fold has an offset of its own.
    """
    held_out, centre = projected.copy(), np.average(projected, 0, training.weights)
    for train, test in splits:
        part, rows = training.take(train), training.table.values[test]
        if settings.kernel.metric == "precomputed":
            gram = part.table.values[:, train]
            part, rows = part._replace(table=read_table(gram)), rows[:, train]
        expansion, in_sample, _ = fit_given(settings, part, rng)
        moved = centre - np.average(in_sample, 0, part.weights)
        held_out[test] = expansion(rows) + (moved if aligned else expansion.offset())
    return held_out
