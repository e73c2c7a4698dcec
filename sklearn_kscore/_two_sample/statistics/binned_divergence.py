"""`KernelDivergence` members on bins, for rows that are too many or have weights.

The gap of the means follows from the bins' sums, for every labeling. Any other measure
needs each row's projection. Its direction is then fitted on half of the bins, and the
histograms of the other half are permuted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..._core.kernels.densities import SampleCounts
from ..._core.kernels.directions import (
    AUTO_LANDMARKS,
    DirectionSettings,
    LandmarkSpace,
    covariance_of,
    fisher_directions,
    moments_of,
)
from ..._core.kernels.kernel import Expansion
from ..._core.matrices import column_dots, dense
from ..._core.permutation.labelings import UnitDesign, membership
from ..._core.permutation.sums import Labelings
from ..._design.folds import split_units
from ..._input.reading.tables import Table
from ..._sources.chunks import Sums
from ..._sources.layout import Layout
from ..._typing import Bools, Floats, Ints
from .base import Statistic
from .divergence import DivergenceStatistic, PlacedDivergence, Prepare, project_table

# The cells of the histogram of the projections, a time budget.
_CELLS = 512


class _BinnedDivergence(DivergenceStatistic):
    """A member whose `measures`, one per compared class, take the batch's `sides`."""

    width = _CELLS

    def __init__(
        self, direction: str, measures: Sequence[Callable[[Floats, Floats], Floats]]
    ) -> None:
        self.direction, self._measures = direction, measures

    def __call__(self, batch: Labelings) -> Floats:
        pairs = zip(self._measures, batch.sides(), strict=True)
        values = [measure(*sides) for measure, sides in pairs]
        return np.asarray(np.array(batch.design.class_weights) @ values)


def with_landmarks(settings: DirectionSettings, layout: Layout) -> DirectionSettings:
    """Ask for landmarks, even where the pilot alone would allow an exact kernel."""
    wanted = settings.n_landmarks
    count = wanted if isinstance(wanted, int) else AUTO_LANDMARKS
    return replace(settings, n_landmarks=min(count, len(layout.pilot) - 1))


def binned_divergences(
    placed: Sequence[PlacedDivergence], layout: Layout, rng: np.random.Generator
) -> tuple[list[Statistic], UnitDesign]:
    """Return the members' statistics, and the design of the bins that they test."""
    design = layout.design
    tested = np.ones(len(design.labels), dtype=bool)
    if not all(map(_follows_from_sums, placed)):
        tested = split_units(design, 0.5, rng)
        design = design.take(np.flatnonzero(tested))

    # Members that share a space share its sums.
    spaces = {id(member.space): _landmarks(member).features for member in placed}
    sums = layout.sum_rows(partial(_landmark_kernels, spaces, placed[0].prepare))
    statistics: list[Statistic] = []
    for member in placed:
        key = id(member.space)
        features = layout.design.centre(sums[key]) @ spaces[key].weights
        bins = _BinFeatures(member, layout, features, tested)
        measures = [
            bins.squared_gap if _follows_from_sums(member) else bins.held_out(label)
            for label in design.compared
        ]
        statistics.append(_BinnedDivergence(member.settings.direction, measures))
    return statistics, design


@dataclass(frozen=True)
class _BinFeatures:
    """A member's Nyström features, summed by bin and centred."""

    member: PlacedDivergence
    layout: Layout
    features: Floats
    tested: Bools

    @cached_property
    def _covariance(self) -> Floats:
        task = partial(_moments, _landmarks(self.member).features, self.member.prepare)
        return covariance_of(self.layout.total(task))

    def _steer(self, gaps: Floats) -> Floats:
        settings, variance = self.member.settings, self.member.space.total_variance
        if settings.direction == "means" or variance == 0:
            return gaps
        ridge = settings.regularization * variance / self.layout.design.sizes.sum()
        return fisher_directions(self._covariance, ridge, gaps)

    def squared_gap(self, outside: Floats, inside: Floats) -> Floats:
        """Return the squared gap of the means along the member's direction."""
        sizes: Ints = self.layout.design.sizes[self.tested]
        gaps = self.features[self.tested].T @ (
            inside / (sizes @ inside) - outside / (sizes @ outside)
        )
        directions = self._steer(gaps)
        return column_dots(gaps, directions) ** 2 / np.maximum(
            column_dots(directions, directions), 1e-300
        )

    def held_out(self, label: int) -> Callable[[Floats, Floats], Floats]:
        """Fit a direction on the bins set aside. Return the measure on the others."""
        member, layout, tested = self.member, self.layout, self.tested
        space, training = member.space, layout.design.take(np.flatnonzero(~tested))
        contrast = np.zeros((len(tested), 1))
        contrast[~tested] = training.contrasts(
            (training.labels == label)[:, None] * 1.0
        )
        if member.settings.direction == "svm":
            direction = member.settings.project(space, contrast[layout.units])[0]
        else:
            direction = self._steer(self.features.T @ contrast)
            direction /= max(float(np.linalg.norm(direction)), 1e-300)
        project = partial(project_table, space.expand(direction), member.prepare)
        low, high = np.quantile(project(layout.pilot), [0, 1])
        points = np.linspace(low, high, _CELLS)
        counts = dense(layout.sum_rows(partial(_cells, project, points))["cells"])
        counts = counts[tested].astype(np.float64)
        floor = space.total_variance / layout.design.sizes.sum()

        def measure(outside: Floats, inside: Floats) -> Floats:
            positive = counts.T @ inside
            projections = np.broadcast_to(points[:, None], positive.shape)
            sides = SampleCounts(counts.T @ outside, positive)
            return member.measure(projections, sides, floor)

        return measure


def _follows_from_sums(member: PlacedDivergence) -> bool:
    return member.measure.name == "mmd" and member.settings.direction != "svm"


def _landmarks(member: PlacedDivergence) -> LandmarkSpace:
    assert isinstance(member.space, LandmarkSpace)
    return member.space


def _landmark_kernels(
    spaces: dict[int, Expansion], prepare: Prepare, table: Table
) -> Sums:
    rows = prepare(table)
    return {key: space.kernel(rows, space.basis) for key, space in spaces.items()}


def _moments(features: Expansion, prepare: Prepare, table: Table) -> Floats:
    return moments_of(features(prepare(table)))


def _cells(project: Callable[[Table], Floats], points: Floats, table: Table) -> Sums:
    cells = np.searchsorted(points[:-1] / 2 + points[1:] / 2, project(table)[:, 0])
    return {"cells": sparse.csr_array(membership(cells, len(points)).T)}
