"""One statistic per input column, on a scale that all columns share."""

import numpy as np

from ..._core.sums import Labelings
from ..._typing import Floats, Ints
from ..data.views import Encoded
from .base import Statistic
from .marginal import Location, Ranks, Shape, Spread
from .workspace import Workspace


class ColumnStatistics(Statistic):
    """The largest squared z-score of each column's location, spread and shape.

    The values have one row for each column in `tested`: those that vary.
    """

    def __init__(self, space: Workspace) -> None:
        pilot = space.pilot
        self.tolerance, self._shape = pilot.tie_tolerance, pilot.fitted(Shape)
        self._totals = [space.totals(kind) for kind in (Location, Spread, Shape)]
        sources = pilot.fitted(Encoded).encoder.sources
        graded = sources[pilot.fitted(Ranks).graded]
        n_graded = sum(totals is not None for totals in self._totals[1:])
        tested, owners, n_tests = np.unique(
            np.r_[sources, np.tile(graded, n_graded)],
            return_inverse=True,
            return_counts=True,
        )
        self.tested: Ints = tested
        # Round r holds the r-th statistic of every column that has that many.
        order, starts = np.argsort(owners, kind="stable"), n_tests.cumsum() - n_tests
        self._rounds = [
            (np.flatnonzero(n_tests > r), order[starts[n_tests > r] + r])
            for r in range(n_tests.max(initial=0))
        ]
        # The largest of m squared z-scores lies about 2 log m higher by chance alone.
        self._handicaps = 2 * np.log(n_tests)[:, None].astype(pilot.dtype)

    def __call__(self, batch: Labelings) -> Floats:
        parts = [batch.squares(t.sums) for t in self._totals if t is not None]
        if self._totals[-1] is not None:
            parts[-1] = self._shape.by_column(parts[-1])
        squares = np.concatenate(parts)
        largest = squares[self._rounds[0][1]]
        for columns, rows in self._rounds[1:]:
            largest[columns] = np.maximum(largest[columns], squares[rows])
        return np.asarray(largest - self._handicaps)
