"""The user's own `KernelDivergence` members, alone or at the end of a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._core.kernels.densities import Measure, SampleCounts
from ..._core.kernels.directions import (
    DirectionSettings,
    ExactSpace,
    KernelSpace,
    contrasts_of,
)
from ..._core.kernels.kernel import Expansion
from ..._core.permutation.sums import Labelings
from ..._features.maps import SINGLE_PRECISION_ROWS
from ..._input.arguments.settings import direction_of, read_measure
from ..._input.reading.alignment import match_columns
from ..._input.reading.encoding import TablePreparation, is_plain
from ..._input.reading.tables import Schema, Table
from ..._sources.layout import Layout
from ..._typing import Bools, Floats, Ints, Matrix
from ..fitting import Trainer, last_step
from .base import Statistic

Prepare = Callable[[Table], Matrix]
# The SVM's solver is far less precise than rounding, so its ties get a wider tolerance.
_SVM_TOLERANCE_FACTOR = 1e4


@dataclass(frozen=True)
class PlacedDivergence:
    """A `KernelDivergence` placed on the pilot. It is also a witness of the effect.

    `takes_raw_rows` says that `prepare` has nothing to encode.
    """

    settings: DirectionSettings
    measure: Measure
    space: KernelSpace
    prepare: Prepare
    takes_raw_rows: bool
    complexity: int = 0

    @property
    def is_plain_mmd(self) -> bool:
        """Whether the value is the squared distance between the means."""
        return self.measure.name == "mmd" and self.settings.direction == "means"

    def __call__(self, contrasts: Floats) -> Floats:
        return self.settings.project(self.space, contrasts)[1]

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        expansion = self.space.expand(self.settings.project(self.space, contrasts)[0])
        return partial(project_table, expansion, self.prepare)


def project_table(expansion: Expansion, prepare: Prepare, table: Table) -> Floats:
    """Project rows as they were read."""
    return expansion(prepare(table))


def place_divergences(
    estimators: Sequence[Any],
    settings: Sequence[DirectionSettings],
    layout: Layout,
    rng: np.random.Generator,
) -> list[PlacedDivergence]:
    """Put the pilot into each member's kernel space. Equal kernels share one."""
    prepare: Prepare
    if settings[0].kernel.metric == "precomputed":
        is_raw, prepare = True, partial(_columns_of_kernel, layout.positions)
    elif is_raw := _all_rows_are_plain(layout):
        prepare = partial(_plain_values, layout.pilot.schema)
    else:
        prepare = TablePreparation().fit(layout.pilot).transform
    rows = prepare(layout.pilot)
    placed: list[PlacedDivergence] = []
    for estimator, wanted in zip(estimators, settings, strict=True):
        twins = (other.space for other in placed if _same_space(other.settings, wanted))
        space = next(twins, None) or wanted.space(rows, rng)
        measure = read_measure(estimator)
        placed.append(PlacedDivergence(wanted, measure, space, prepare, is_raw))
    return placed


class DivergenceStatistic(Statistic):
    """What the statistics of a divergence share, however they are computed."""

    direction: str

    def tie_tolerance(self, values: Floats) -> Floats:
        factor = _SVM_TOLERANCE_FACTOR if self.direction == "svm" else 1
        return super().tie_tolerance(values) * factor


class _RowwiseDivergence(DivergenceStatistic):
    """What the member's own `fit` would give, for every labeling."""

    def __init__(self, placed: PlacedDivergence, units: Ints) -> None:
        self._placed, self._units, self.width = placed, units, len(units)
        self.direction = placed.settings.direction
        self.needs_refit = self.direction == "svm"

    def __call__(self, batch: Labelings) -> Floats:
        design = batch.design
        values = [self._against_rest(batch, label) for label in design.compared]
        return np.asarray(np.array(design.class_weights) @ values)

    def _against_rest(self, batch: Labelings, label: int) -> Floats:
        placed, inside = self._placed, batch.labels[self._units] == label
        if placed.is_plain_mmd:
            return placed.space.squared_mmd(contrasts_of(inside))
        key = placed.space, self.direction, placed.settings.regularization, label
        projections = batch.once(key, lambda: placed(contrasts_of(inside)))
        positive = inside.astype(np.float64)
        counts = SampleCounts(1 - positive, positive)
        return placed.measure(projections, counts, placed.space.variance_floor)


class _ScreenedMMD(Statistic):
    """A lone MMD, computed in single precision except near the observed value."""

    def __init__(self, space: ExactSpace, labels: Ints) -> None:
        self._space = space
        self._observed = space.squared_mmd(contrasts_of(labels[:, None] == 1)).item()

    def __call__(self, batch: Labelings) -> Floats:
        return self._space.screened_mmd(batch.contrasts(np.float32)[0], self._observed)


def rowwise_divergences(
    placed: Sequence[PlacedDivergence], layout: Layout
) -> list[Statistic]:
    """Return the members' statistics, where the pilot holds every row."""
    space = placed[0].space
    if (
        [member.is_plain_mmd for member in placed] == [True]
        and isinstance(space, ExactSpace)
        and space.fits_single_precision
        and space.n_rows >= SINGLE_PRECISION_ROWS
        and layout.is_rowwise
        and layout.design.counts.shape == (1, 2)
    ):
        return [_ScreenedMMD(space, layout.design.labels)]
    return [_RowwiseDivergence(member, layout.units) for member in placed]


def _all_rows_are_plain(layout: Layout) -> bool:
    return is_plain(layout.pilot) and (
        not layout.scores_other_rows
        or all(layout.source.collect(_chunk_is_plain, layout.assignments))
    )


def _chunk_is_plain(chunk: Table, _: object) -> bool:
    return is_plain(chunk)


def _plain_values(schema: Schema, table: Table) -> Matrix:
    return match_columns(table, schema).values


def _columns_of_kernel(positions: Ints, table: Table) -> Matrix:
    return table.values[:, positions]


def _same_space(first: DirectionSettings, second: DirectionSettings) -> bool:
    one, other = first.kernel, second.kernel
    return (
        (one.metric, one.gamma, first.n_landmarks)
        == (other.metric, other.gamma, second.n_landmarks)
        and one.params.keys() == other.params.keys()
        and all(
            np.array_equal(one.params[key], other.params[key]) for key in one.params
        )
    )


def member_names(estimators: Sequence[Any]) -> list[str]:
    """Name each by its measure and direction, and by whatever else sets it apart."""
    params = [
        estimator.get_params(deep=False) | {"direction": direction_of(estimator)}
        for estimator in estimators
    ]
    varying = [
        key
        for key in params[0]
        if key not in ("measure", "direction")
        and len({repr(p[key]) for p in params}) > 1
    ]
    names = [
        ", ".join(
            [f"{p['measure']} on {p['direction']}", *(f"{k}={p[k]}" for k in varying)]
        )
        for p in params
    ]
    return [
        f"{name} ({names[:i].count(name) + 1})" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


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
