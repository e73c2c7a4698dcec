"""What a monitor remembers of its past windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .baseline import Baseline, tail_pvalue
from .changes import Change
from .explain import Explainer
from .forecast import Errors, Forecast, Models, Series
from .moving_sums import MovingSums
from .replays import Sketches
from .seasons import Attendance, Season
from .summaries import Summaries
from .windows import Clock

# The share of alpha that goes to single windows. Lasting changes get the rest.
SINGLE_SHARE = 0.85
# A finding's usual range comes from so many of the latest like windows.
_FEWEST_LIKE, _MOST_LIKE = 3, 60


@stored("History")
@dataclass(frozen=True)
class History:
    """The latest windows, and the baseline that the `is_used` ones give.

    `worst` is each window's most unusual summary. A history from release 0.2.0 has a
    `Baseline` and none of the optional fields, and is scored as that release did.
    """

    summaries: Summaries
    keys: Ints
    sizes: Floats
    values: Floats
    is_used: Bools
    worst: Ints
    baseline: Baseline | Forecast
    moving_sums: MovingSums
    sketches: Sketches | None = None
    attendance: Attendance | None = None
    changes: Sequence[Change] = ()

    @property
    def series(self) -> Series:
        """All the windows."""
        return Series(self.keys, self.sizes, self.values)

    @property
    def ordinary(self) -> Series:
        """The windows that were not set aside."""
        return self.series.take(self.is_used)

    def forecast(self, clock: Clock) -> Forecast:
        """Return the baseline as a forecast."""
        if isinstance(own := self.baseline, Forecast):
            return own
        choice = np.zeros(len(own.means), np.intp)
        return Forecast(Models(clock, [Season()]), choice, **vars(own))

    def observe(
        self, summaries: Summaries, key: int, window: Table
    ) -> tuple[Series, Sketches]:
        """Measure one window, and return it as a series with its sketch."""
        values, sketch = summaries.measure(key, window)
        own = Series(np.array([key]), np.array([len(window)], np.float64), values[None])
        if isinstance(self.baseline, Forecast):
            own = own.per_duration(self.baseline.models.clock)
        return own, sketch

    def usual_sizes(self, key: int, since: Series) -> tuple[float, float]:
        """Return the range that holds nine in ten such windows' numbers of rows."""
        past = self.ordinary
        if (
            not isinstance(own := self.baseline, Forecast)
            or own.models.clock.unit == "rows"
        ):
            low, high = np.quantile(past.sizes, (0.05, 0.95))
            return low, high
        keys, last = np.array([key]), len(own.choice) - 1
        log_due = own.of_one(self.summaries, past.then(since), keys, last)
        due = (np.exp(log_due) * own.models.clock.stretch(keys)).item()
        reach = 1.645 * np.sqrt(
            own.variances[-1] / max(due, own.size) + max(1 / due - 1 / own.size, 0)
        )
        return due * np.exp(-reach), due * np.exp(reach)

    def errors(self, window: Series, since: Series) -> Errors:
        """Return a new window's errors, given the ordinary ones `since` the history."""
        if isinstance(own := self.baseline, Forecast):
            past = self.ordinary.then(since)
            return own.errors(self.summaries, past, window)
        z, evidence = own.judge(self.summaries, window.values[0], int(window.sizes[0]))
        return Errors(own.means[None], z[None], z[None], evidence[None])

    def pvalue(self, score: float) -> float:
        """Return a single window's p-value, allowing for the moving sums' share."""
        return min(tail_pvalue(self.baseline.scores, score) / SINGLE_SHARE, 1)

    def like(self, key: int) -> Series:
        """Return the latest windows in the same phase of the season as this one."""
        past = self.ordinary
        if not isinstance(self.baseline, Forecast):
            return past
        models, season = self.baseline.models, self.baseline.season(self.summaries)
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
