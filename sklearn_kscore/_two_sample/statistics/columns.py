"""The smooth changes of single columns, on a scale that all columns share."""

from collections.abc import Iterator

import numpy as np

from ..._core.permutation.sums import Labelings
from ..._features.ranks import Location, Ranks, Shape, Spread
from ..._features.rules import LocationChange, ShapeChange, Share, SpreadChange
from ..._features.views import Encoded
from ..._report.findings.rows import Candidate
from ..._typing import Floats, Ints
from .bayes_factors import square_as_log_bayes_factor
from .workspace import Workspace

# The prior weight of all these, beside that of the slices.
_WEIGHT = 12


class SmoothColumns:
    """The evidence on each column's location, spread and shape, with its log prior.

    The values have one row for each column in `tested`: those that vary.
    """

    def __init__(self, space: Workspace) -> None:
        pilot = space.pilot
        self._shape, ranks = pilot.fitted(Shape), pilot.fitted(Ranks)
        self._totals = [space.totals(kind) for kind in (Location, Spread, Shape)]
        sources = pilot.fitted(Encoded).encoder.sources
        n_graded = sum(totals is not None for totals in self._totals[1:])
        self._sources = np.r_[sources, np.tile(sources[ranks.graded], n_graded)]
        # An indicator has no location to speak of: the share of some value changed.
        self._kinds = np.full(len(self._sources), Share, dtype=object)
        self._kinds[ranks.graded] = LocationChange
        if ranks.ranker is not None:
            kinds = np.array([SpreadChange, ShapeChange][:n_graded])
            self._kinds[len(sources) :] = kinds.repeat(len(ranks.graded))
        tested, owners, n_tests = np.unique(
            self._sources, return_inverse=True, return_counts=True
        )
        self.tested: Ints = tested
        # Round r holds the r-th statistic of every column that has that many.
        order, starts = np.argsort(owners, kind="stable"), n_tests.cumsum() - n_tests
        self._rounds = [
            (np.flatnonzero(n_tests > r), order[starts[n_tests > r] + r])
            for r in range(n_tests.max(initial=0))
        ]
        self._log_priors: Floats = np.log(_WEIGHT / len(tested) / n_tests).astype(
            pilot.dtype
        )
        self._owners = owners

    def _squares(self, batch: Labelings) -> Floats:
        parts = [batch.single_squares(t.sums) for t in self._totals if t is not None]
        if self._totals[-1] is not None:
            parts[-1] = self._shape.by_column(parts[-1])
        return np.concatenate(parts)

    def __call__(self, batch: Labelings) -> Floats:
        squares = self._squares(batch)
        largest = squares[self._rounds[0][1]]
        for columns, rows in self._rounds[1:]:
            largest[columns] = np.maximum(largest[columns], squares[rows])
        return square_as_log_bayes_factor(largest) + self._log_priors[:, None]

    def candidates(self, batch: Labelings, least: float) -> Iterator[Candidate]:
        """Yield what has the `least` evidence under a batch's first labeling."""
        priors = self._log_priors[self._owners]
        evidence = square_as_log_bayes_factor(self._squares(batch)[:, 0]) + priors
        for at in np.flatnonzero(evidence >= least):
            rule = self._kinds[at]((int(self._sources[at]),))
            yield Candidate(rule, float(evidence[at]), float(priors[at]))
