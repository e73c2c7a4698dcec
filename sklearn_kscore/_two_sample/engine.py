"""Carry out a plan: draw the labelings, evaluate the statistics, and combine them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._core.memory import slices
from .._core.permutation.pvalues import StepDownMaximum, merge_ties
from .._core.permutation.sums import Labelings
from .._design.resampling import Resampler
from .._report.findings.rows import Candidate
from .._sources.chunks import track
from .._typing import Floats
from .combiners import combine, tail_surprisals
from .options import Options
from .plan import Plan
from .statistics.base import Statistic
from .statistics.search import ColumnSearch

# The most cells in an array of one batch, a memory budget.
BATCH_CELLS = 2**22
# Matrix products reach full speed with this many labelings, so more only cost memory.
_WIDEST_BATCH = 512
_REFITS_PER_TASK = 16


class Searched:
    """Collects a search's results by labeling, for p-values of columns and findings."""

    def __init__(self, search: ColumnSearch) -> None:
        self._search, self._maximum = search, StepDownMaximum(search.tolerance)
        self._largest = np.empty(0)

    def update(self, batch: Labelings) -> None:
        """Take in a batch."""
        evidence = self._search(batch)
        if not len(self._largest):
            self._observed = batch
        self._maximum.update(evidence[:-1])
        self._largest = np.r_[self._largest, evidence.max(axis=0)]

    def column_pvalues(self, n_columns: int) -> Floats:
        """Return every column's p-value, adjusted by the step-down maximum."""
        pvalues = np.ones(n_columns)
        pvalues[self._search.tested] = self._maximum.pvalues()
        return pvalues

    def pvalue(self, evidence: float) -> float:
        """Return the share of labelings under which anything has this much evidence."""
        tolerance = self._search.tolerance * (1 + abs(evidence))
        return float(np.mean(self._largest >= evidence - tolerance))

    def candidates(self, alpha: float) -> tuple[list[Candidate], float]:
        """Return all that is significant, and the least evidence that would be."""
        n_allowed = int(alpha * len(self._largest) + 1e-9)
        least = float(np.sort(self._largest)[-n_allowed - 1])
        found = self._search.candidates(self._observed, least)
        return [c for c in found if self.pvalue(c.strength) <= alpha], least


@dataclass(frozen=True)
class Outcome:
    """What the labelings showed.

    `statistics` is the combined value of each labeling, the observed one first.
    `surprisals` has each member's -log p. `searched` is None if nothing was searched.
    """

    statistics: Floats
    member_pvalues: dict[str, float]
    surprisals: Floats
    searched: Searched | None

    @property
    def pvalue(self) -> float:
        """The share of labelings whose statistic is at least the observed one."""
        return float(np.mean(self.statistics >= self.statistics[0]))


def run(plan: Plan, options: Options) -> Outcome:
    """Compute the p-value and, on the same labelings if possible, the columns'."""
    statistics, search = plan.statistics, plan.search
    searched = Searched(search) if search else None
    needs_refit = any(statistic.needs_refit for statistic in statistics)
    width = max(
        plan.width, search.width if search else 1, *(s.width for s in statistics)
    )
    # Refits are handed out a batch at a time, so wide batches keep more workers busy.
    widest = BATCH_CELLS if needs_refit else _WIDEST_BATCH
    parts = []
    for batch in _batches(plan.resampler, width, widest, "Labelings", options):
        if needs_refit:
            cuts = list(slices(len(batch), 1, _REFITS_PER_TASK))
            tasks = (delayed(_evaluate)(statistics, batch.take(cut)) for cut in cuts)
            tracked = track(tasks, len(cuts), "Refits", options.verbose)
            parts += Parallel(options.n_jobs)(tracked)
        else:
            parts.append(_evaluate(statistics, batch))
        if searched:
            searched.update(batch)
        del batch  # its contrasts would stay while the next are made

    merged = {
        statistic.name: merge_ties(values, statistic.tie_tolerance(values))
        for statistic, values in zip(statistics, np.hstack(parts), strict=True)
    }
    weights = np.array([statistic.weight for statistic in statistics], dtype=float)
    values = np.array([*merged.values()])
    surprisals = np.array(list(map(tail_surprisals, values)))
    outcome = Outcome(
        combine(values, surprisals, weights, options.combine, options.rng),
        dict(zip(merged, (values >= values[:, :1]).mean(axis=1).tolist(), strict=True)),
        surprisals[:, 0],
        searched,
    )
    if plan.late_search is None:
        return outcome
    late = plan.late_search(outcome.pvalue <= options.alpha)
    searched, width = Searched(late), max(late.width, late.space.width)
    for batch in _batches(
        late.space.resampler, width, _WIDEST_BATCH, "Columns", options
    ):
        searched.update(batch)
    return replace(outcome, searched=searched)


def _evaluate(statistics: Sequence[Statistic], batch: Labelings) -> Floats:
    return np.array([statistic(batch) for statistic in statistics], dtype=np.float64)


def _batches(
    resampler: Resampler, width: int, widest: int, what: str, options: Options
) -> Iterable[Labelings]:
    design = resampler.design
    cells = max(len(design.labels), width) * len(design.compared)
    if resampler.in_orbits:  # each batch transforms the sums anew
        widest *= 2
    size = int(np.clip(BATCH_CELLS // cells, 1, widest))
    total = -(-resampler.n_draws(options.n_resamples) // size)
    batches = resampler.batches(options.n_resamples, options.rng, size)
    return track(batches, total, what, options.verbose)
