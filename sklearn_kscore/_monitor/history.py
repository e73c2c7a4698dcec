"""What a monitor remembers of its past windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .changes import Change
from .explain import Explainer
from .forecast import Forecast, ForecastErrors, Series
from .moving_sums import MovingSums
from .replays import Sketches
from .seasons import UsualGaps
from .summaries import Summaries

# The share of alpha that goes to single windows. Lasting changes get the rest.
SINGLE_SHARE = 0.85
# A finding's usual range comes from so many of the latest like windows.
_FEWEST_LIKE, _MOST_LIKE = 3, 60
# This share of the highest past scores gives the scale of the tail beyond them. It is
# empirical, from benchmarks/monitor.py.
_TAIL_SHARE = 0.2


@stored("History")
@dataclass(frozen=True)
class History:
    """The latest windows, and the forecast that the `is_used` ones give.

    `worst` is each window's most unusual summary.
    """

    summaries: Summaries
    keys: Ints
    sizes: Floats
    values: Floats
    is_used: Bools
    worst: Ints
    forecast: Forecast
    moving_sums: MovingSums
    sketches: Sketches
    usual_gaps: UsualGaps
    changes: Sequence[Change] = ()

    @property
    def series(self) -> Series:
        """All the windows."""
        return Series(self.keys, self.sizes, self.values)

    @property
    def ordinary(self) -> Series:
        """The windows that were not set aside."""
        return self.series.take(self.is_used)

    def observe(
        self, summaries: Summaries, key: int, window: Table
    ) -> tuple[Series, Sketches]:
        """Measure one window, and return it as a series with its sketch."""
        values, sketch = summaries.measure(key, window)
        own = Series(np.array([key]), np.array([len(window)], np.float64), values[None])
        return own.per_duration(self.forecast.models.clock), sketch

    def usual_sizes(self, key: int, since: Series) -> tuple[float, float]:
        """Return the range that holds nine in ten such windows' numbers of rows."""
        past, own = self.ordinary, self.forecast
        if own.models.clock.unit == "rows":
            low, high = np.quantile(past.sizes, (0.05, 0.95))
            return low, high
        keys, last = np.array([key]), len(own.choice) - 1
        log_due = own.of_one(self.summaries, past.then(since), keys, last)
        due = (np.exp(log_due) * own.models.clock.stretch(keys)).item()
        reach = 1.645 * np.sqrt(
            own.variances[-1] / max(due, own.size) + max(1 / due - 1 / own.size, 0)
        )
        return due * np.exp(-reach), due * np.exp(reach)

    def errors(self, window: Series, since: Series) -> ForecastErrors:
        """Return a new window's errors, given the ordinary ones `since` the history."""
        return self.forecast.errors(self.summaries, self.ordinary.then(since), window)

    def pvalue(self, score: float) -> float:
        """Return a single window's p-value, allowing for the moving sums' share."""
        return min(_tail_pvalue(self.forecast.scores, score) / SINGLE_SHARE, 1)

    def like(self, key: int) -> Series:
        """Return the latest windows in the same phase of the season as this one."""
        past = self.ordinary
        models, season = self.forecast.models, self.forecast.season(self.summaries)
        phases = season.phases(models.clock, np.r_[key, past.keys])
        is_recent = past.keys >= max(models.cuts, default=past.keys[0])
        for is_like in is_recent & (phases[1:] == phases[0]), is_recent:
            if is_like.sum() >= _FEWEST_LIKE:
                return past.take(np.flatnonzero(is_like)[-_MOST_LIKE:])
        return past

    def explainer(self, key: int, window: Table, since: Series) -> Explainer:
        """Return what puts a window's differences into words."""
        like = self.like(key)
        sizes = self.usual_sizes(key, since)
        return Explainer(self.summaries, like.values, like.sizes, window, sizes)


def _tail_pvalue(scores: Floats, score: float) -> float:
    """Rank a score among ordered ones. Beyond them, follow an exponential tail."""
    n = len(scores)
    if score <= scores[-1] + 1e-9:
        return float((n + 1 - np.searchsorted(scores, score - 1e-9)) / (n + 1))
    top = scores[-max(int(_TAIL_SHARE * n), 4) - 1 :]
    # The chance of a log Bayes factor falls by at most a factor of e per unit.
    scale = max(float(np.mean(top[1:] - top[0])), 1)
    return float(np.exp(max((scores[-1] - score) / scale, -500)) / (n + 1))
