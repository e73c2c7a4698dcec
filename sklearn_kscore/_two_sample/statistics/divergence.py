"""Test with the user's own `KernelDivergence` members, on all labelings at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.densities import Counts
from ..._core.directions import (
    EXACT_ROWS,
    DirectionSettings,
    ExactSpace,
    KernelSpace,
    contrasts_of,
)
from ..._core.kernels import Expansion
from ..._core.measures import Measure
from ..._core.sums import Labelings
from ..._input.alignment import match_columns
from ..._input.encoding import is_plain
from ..._input.settings import read_direction, read_measure
from ..._input.tables import Schema, Table
from ..._typing import Floats, Ints, Matrix
from ..data.layout import Layout
from ..data.samples import Samples
from ..explain.effect import Effect
from ..fitting import seeded_clone
from ..options import Options
from ..preparation import TablePreparation, prepared_model
from .base import Method
from .columns import SINGLE_PRECISION_ROWS

Prepare = Callable[[Table], Matrix]
# The SVM's solver stops long before rounding matters, so its ties need more room.
SVM_SLACK = 1e4


@dataclass(frozen=True)
class Member:
    """A `KernelDivergence` placed on the pilot. It is also a witness of the effect."""

    settings: DirectionSettings
    measure: Measure
    space: KernelSpace
    prepare: Prepare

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


@dataclass(frozen=True)
class _Divergences:
    """The members' values for labelings of the units that the pilot rows lie in."""

    members: Sequence[Member]
    units: Ints

    def __call__(self, batch: Labelings) -> Floats:
        design = batch.design
        labels = batch.labels[self.units]
        return np.asarray(
            sum(
                weight * self._one_against_rest(labels == label)
                for label, weight in zip(
                    design.compared, design.class_weights, strict=True
                )
            )
        )

    def _one_against_rest(self, inside: Any) -> Floats:
        contrasts = contrasts_of(inside)
        projections: dict[tuple[int, str, float], Floats] = {}
        values = []
        for member in self.members:
            if member.is_plain_mmd:
                values.append(member.space.squared_mmd(contrasts))
                continue
            key = (
                id(member.space),
                member.settings.direction,
                member.settings.regularization,
            )
            if key not in projections:
                projections[key] = member(contrasts)
            positive = inside.astype(np.float64)
            counts = Counts(1 - positive, positive)
            values.append(
                member.measure(projections[key], counts, member.space.variance_floor)
            )
        return np.array(values)


def member_settings(options: Options) -> list[DirectionSettings]:
    """Return each member's settings. The test's own `n_landmarks` overrides "auto"."""
    settings = [read_direction(estimator) for estimator in options.estimators]
    return [
        replace(s, n_landmarks=options.n_landmarks) if s.n_landmarks == "auto" else s
        for s in settings
    ]


def rowwise_limit(options: Options, capacity: int) -> float:
    """Return the most rows for which every labeling gets a direction of its own."""
    settings = member_settings(options)
    if options.is_pairwise or any(s.n_landmarks is None for s in settings):
        return np.inf
    return EXACT_ROWS if any(s.direction == "svm" for s in settings) else capacity


class DivergenceTest(Method):
    """Every member is what its own `fit` would give, for every labeling."""

    def __init__(self, samples: Samples, layout: Layout, options: Options) -> None:
        self.layout, self.design, self.width = layout, layout.design, len(layout.units)
        self._samples, self._options = samples, options
        prepare = self._preparation()
        rows = prepare(layout.pilot)
        self.members: list[Member] = []
        for estimator, settings in zip(
            options.estimators, self._settings(), strict=True
        ):
            twins = (m.space for m in self.members if _same_space(m.settings, settings))
            space = next(twins, None) or settings.space(rows, options.rng)
            self.members.append(
                Member(settings, read_measure(estimator), space, prepare)
            )
        self.names = member_names(options.estimators)
        self.weights = np.ones(len(self.members))
        self._evaluate = _Divergences(self.members, layout.units)
        self._screen = self._lone_mmd()
        if any(member.settings.direction == "svm" for member in self.members):
            self.refit = self._evaluate

    def _lone_mmd(self) -> Callable[[Floats], Floats] | None:
        """Return the shortcut for one MMD, whose p-value needs few exact values."""
        space = self.members[0].space
        if not (
            [member.is_plain_mmd for member in self.members] == [True]
            and isinstance(space, ExactSpace)
            and space.fits_single_precision
            and space.n_rows >= SINGLE_PRECISION_ROWS
            and self.layout.is_rowwise
            and self.design.counts.shape == (1, 2)
        ):
            return None
        self.dtype = np.float32
        observed = space.squared_mmd(contrasts_of(self.design.labels[:, None] == 1))
        return partial(space.screened_mmd, observed=observed.item())

    def _settings(self) -> list[DirectionSettings]:
        return member_settings(self._options)

    def _preparation(self) -> Prepare:
        layout = self.layout
        if self._options.is_pairwise:
            self._is_plain = True
            return partial(_columns_of_kernel, layout.positions)
        self._is_plain = is_plain(layout.pilot)
        if self._is_plain and layout.scores_other_rows:
            self._is_plain = all(layout.source.collect(_chunk_is_plain, layout.tickets))
        if self._is_plain:
            return partial(_plain_values, layout.pilot.schema)
        return TablePreparation().fit(layout.pilot).transform

    def statistics(self, batch: Labelings) -> Floats:
        if self._screen is None:
            return self._evaluate(batch)
        return self._screen(batch.contrasts[0])[None]

    def slack(self, values: Floats) -> Floats:
        is_svm = np.array([m.settings.direction == "svm" for m in self.members])
        return super().slack(values) * np.where(is_svm, SVM_SLACK, 1)[:, None]

    def explain(self, rng: np.random.Generator) -> tuple[Effect, Any]:
        return self.layout.cross_fit(self.members, rng)

    def model(self, evidence: Floats, classes: Any, rng: np.random.Generator) -> Any:
        best = int(evidence.argmax())
        estimator = seeded_clone(self._options.estimators[best], rng)
        if not self._options.is_pairwise:
            estimator.set_params(
                n_landmarks=member_settings(self._options)[best].n_landmarks
            )
        if not self._is_plain:
            return prepared_model(
                TablePreparation(), estimator, self.layout, classes, rng
            )
        X, y = self._samples.joined(), classes[self._samples.row_labels()]
        if self._options.is_pairwise or self.layout.scores_other_rows:
            return estimator.fit(X, y)
        return estimator._fit(X, y, (self.members[best].space, self.layout.positions))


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
    params = [estimator.get_params(deep=False) for estimator in estimators]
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
