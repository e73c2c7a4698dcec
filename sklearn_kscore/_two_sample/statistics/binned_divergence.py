"""Test with `KernelDivergence` members on bins, where rows are too many to hold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from ..._core.densities import Counts
from ..._core.directions import AUTO_LANDMARKS, DirectionSettings, LandmarkSpace
from ..._core.kernels import Expansion
from ..._core.labelings import membership
from ..._core.matrices import column_dots, dense
from ..._core.sums import Labelings
from ..._input.tables import Table
from ..._typing import Bools, Floats
from ..data.layout import Layout
from ..data.samples import Samples
from ..data.sources import Sums
from ..options import Options
from ..resampling.splitting import split_units
from .divergence import DivergenceTest, Member, Prepare, project_table

_CELLS = 512


class BinnedDivergenceTest(DivergenceTest):
    """The gap of the means follows from the bins' sums, for every labeling.

    Any other measure needs each row's projection. Its direction is then fitted on
    half of the bins, and the histograms of the other half are permuted.
    """

    def __init__(self, samples: Samples, layout: Layout, options: Options) -> None:
        super().__init__(samples, layout, options)
        self.refit, self.width = None, _CELLS
        design = layout.design
        tested = np.ones(len(design.labels), dtype=bool)
        if not all(map(_follows_from_sums, self.members)):
            tested = split_units(design, 0.5, options.rng)
            self.design = design.take(np.flatnonzero(tested))

        # Members that share a space share its sums.
        spaces = {str(id(m.space)): _landmarks(m).features for m in self.members}
        sums = layout.sum_rows(
            partial(_landmark_kernels, spaces, self.members[0].prepare)
        )
        sums = {key: design.centre(sums[key]) @ spaces[key].weights for key in spaces}
        self._measures: list[list[Callable[[Floats], Floats]]] = []
        for member in self.members:
            features = sums[str(id(member.space))]
            if _follows_from_sums(member):
                measure = partial(self._squared_gap, member, features[tested])
                self._measures.append([measure] * len(design.compared))
            else:
                self._measures.append(
                    [
                        self._held_out(member, features, tested, c)
                        for c in design.compared
                    ]
                )

    def _settings(self) -> list[DirectionSettings]:
        most = len(self.layout.pilot) - 1
        return [
            replace(
                s,
                n_landmarks=min(
                    s.n_landmarks if isinstance(s.n_landmarks, int) else AUTO_LANDMARKS,
                    most,
                ),
            )
            for s in super()._settings()
        ]

    def _steer(self, member: Member, gaps: Floats) -> Floats:
        # The ridge is relative to the scatter of all rows, not just the pilot's.
        share = member.space.n_rows / self.layout.design.sizes.sum()
        settings = member.settings
        return _landmarks(member).steer(
            settings.direction, gaps, settings.regularization * share
        )

    def _squared_gap(self, member: Member, features: Floats, inside: Floats) -> Floats:
        sizes = self.design.sizes
        n_inside = sizes @ inside
        gaps = features.T @ (
            inside / n_inside - (1 - inside) / (sizes.sum() - n_inside)
        )
        directions = self._steer(member, gaps)
        return column_dots(gaps, directions) ** 2 / np.maximum(
            column_dots(directions, directions), 1e-300
        )

    def _held_out(
        self, member: Member, features: Floats, tested: Bools, label: int
    ) -> Callable[[Floats], Floats]:
        """Fit a direction on the bins set aside. Return the measure on the others."""
        layout, space = self.layout, member.space
        training = layout.design.take(np.flatnonzero(~tested))
        contrast = np.zeros((len(tested), 1))
        contrast[~tested] = training.contrasts(
            (training.labels == label)[:, None] * 1.0
        )
        if member.settings.direction == "svm":
            direction = member.settings.project(space, contrast[layout.units])[0]
        else:
            direction = self._steer(member, features.T @ contrast)
            direction /= max(float(np.linalg.norm(direction)), 1e-300)
        project = partial(project_table, space.expand(direction), member.prepare)
        low, high = np.quantile(project(layout.pilot), [0, 1])
        points = np.linspace(low, high, _CELLS)
        counts = dense(layout.sum_rows(partial(_cells, project, points))["cells"])[
            tested
        ]
        floor = space.total_variance / layout.design.sizes.sum()
        return partial(_measure_cells, member, points, counts.astype(np.float64), floor)

    def statistics(self, batch: Labelings) -> Floats:
        design = self.design
        values = np.zeros((len(self.members), batch.labels.shape[1]))
        for c, (label, weight) in enumerate(
            zip(design.compared, design.class_weights, strict=True)
        ):
            inside = (batch.labels == label).astype(np.float64)
            values += weight * np.array(
                [measures[c](inside) for measures in self._measures]
            )
        return values


def _follows_from_sums(member: Member) -> bool:
    return member.measure.name == "mmd" and member.settings.direction != "svm"


def _landmarks(member: Member) -> LandmarkSpace:
    assert isinstance(member.space, LandmarkSpace)
    return member.space


def _landmark_kernels(
    spaces: dict[str, Expansion], prepare: Prepare, table: Table
) -> Sums:
    rows = prepare(table)
    return {key: space.kernel(rows, space.basis) for key, space in spaces.items()}


def _cells(project: Callable[[Table], Floats], points: Floats, table: Table) -> Sums:
    cells = np.searchsorted(points[:-1] / 2 + points[1:] / 2, project(table)[:, 0])
    return {"cells": sparse.csr_array(membership(cells, len(points)).T)}


def _measure_cells(
    member: Member, points: Floats, counts: Floats, floor: float, inside: Floats
) -> Floats:
    positive = counts.T @ inside
    sides = Counts(counts.sum(axis=0)[:, None] - positive, positive)
    return member.measure(
        np.broadcast_to(points[:, None], positive.shape), sides, floor
    )
