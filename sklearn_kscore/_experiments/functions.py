"""Run the panel, and the search for findings, on each function of the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from .._core.permutation.sums import Labelings
from .._design.resampling import OrbitResampler, resampler_of
from .._report.findings.rows import Candidate
from .._two_sample.plan import Plan
from .._two_sample.statistics.base import Statistic
from .._two_sample.statistics.search import Search
from .._typing import Floats
from .series import Series, Shifts
from .targets import Quantities


class _OfFunction(Statistic):
    """A member of the panel, for one function."""

    def __init__(self, member: Statistic, function: int, name: str, weight: float):
        self._member, self.function, self.width = member, function, member.width
        self.name, self.weight = f"{name}: {member.name}", weight * member.weight

    def __call__(self, batch: Labelings) -> Floats:
        return self._member(batch.only(self.function))

    def tie_tolerance(self, values: Floats) -> Floats:
        return self._member.tie_tolerance(values)


class _SearchOfAll:
    """The search for each function. A candidate's `position` is its function."""

    def __init__(
        self, search: Search, functions: Sequence[int], weights: Floats
    ) -> None:
        self._search, self._logs = search, {c: np.log(weights[c]) for c in functions}
        self.tested, self.tolerance = search.tested, search.tolerance
        self.width = search.width

    def __call__(self, batch: Labelings) -> Floats:
        found = [self._search(batch.only(c)) + log for c, log in self._logs.items()]
        return np.asarray(np.max(found, axis=0))

    def candidates(self, batch: Labelings, least: float) -> Iterator[Candidate]:
        for c, log in self._logs.items():
            for found in self._search.candidates(batch.only(c), least - log):
                strength, prior = found.strength + log, found.log_prior + log
                yield found._replace(strength=strength, log_prior=prior, position=c)


def for_all_functions(
    plan: Plan, targets: Quantities, scores: Floats, series: Series | None
) -> tuple[Plan, list[int]]:
    """Extend a plan for the first function, and return each statistic's function.

    All functions have one variance, so the members need not be built again. To save
    time, a spread gets only the slices and the members of more than ordinary weight.
    """
    names = [f"{what} of {n}" for what in ("level", "spread") for n in targets.names]
    functions = np.flatnonzero(scores.any(axis=0)).tolist() or [0]
    statistics = [
        _OfFunction(member, c, names[c], targets.weights[c])
        for c in functions
        for member in plan.statistics
        if c < len(targets.names) or member.weight > 1 or member.name == "slices"
    ]
    layout = plan.layout
    design = replace(layout.design, scores=scores)
    resampler = (OrbitResampler if plan.resampler.in_orbits else resampler_of)(design)
    if series and layout.weights is None:
        resampler = Shifts(design, np.argsort(series.order)[layout.positions])
    assert plan.search is not None
    search = cast(Search, _SearchOfAll(plan.search, functions, targets.weights))
    plan = replace(plan, statistics=statistics, search=search, resampler=resampler)
    return plan, [statistic.function for statistic in statistics]
