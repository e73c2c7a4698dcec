"""Seasons: the ways to group windows with their like."""

import datetime as dt
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._storage import stored
from .._typing import Bools, Ints
from .windows import Clock

_DAY, _WEEK, _FIRST_MONDAY = 86400, 604800, 4 * 86400
# A season needs about three past windows in each phase. The limit is just below that,
# so that the longest history of hourly windows supports the hours of the week.
_FEWEST_CYCLES = 2.9
# Windows without rows are usual in a phase that lacked this share of them, or in all
# phases if the whole history lacked the second share. Both are conventions.
_OFTEN_EMPTY, _GENERALLY_EMPTY = 0.25, 0.1


@stored("Season")
@dataclass(frozen=True)
class Season:
    """A cycle of `period` windows, in which weekends may have phases of their own."""

    words: str = ""
    period: int = 1
    splits_weekend: bool = False

    @property
    def n_phases(self) -> int:
        """The number of groups."""
        return self.period * (1 + self.splits_weekend)

    def phases(self, clock: Clock, keys: Ints) -> Ints:
        """Return each window's group, by the local time at which it starts."""
        if clock.unit != "seconds":
            return keys % self.period
        seconds = clock.starts(keys).astype(np.int64) - _FIRST_MONDAY
        is_weekend = (seconds % _WEEK >= 5 * _DAY) & self.splits_weekend
        return np.asarray(
            seconds // clock.length % self.period + self.period * is_weekend
        )


def _calendar(clock: Clock) -> list[Season]:
    """Return the seasons that the calendar suggests, the simplest first."""
    if clock.unit == "months" and 12 % clock.length == 0:
        return [Season("in the same time of year", 12 // clock.length)]
    if clock.unit != "seconds" or _DAY % clock.length:
        return []
    if (per_day := _DAY // clock.length) == 1:
        return [
            Season("on weekdays or at weekends", 1, True),
            Season("on the same weekday", 7),
        ]
    return [
        Season("at the same time of day", per_day),
        Season("at the same time of day, on weekdays or at weekends", per_day, True),
        Season("at the same time on the same weekday", 7 * per_day),
    ]


def read_season(season: Any, clock: Clock, keys: Ints) -> list[Season]:
    """Check `season`, and return those to choose from. The first has a single phase."""
    if season is None:
        return [Season()]
    if isinstance(season, str) and season == "auto":
        return [
            Season(),
            *(s for s in _calendar(clock) if _is_supported(s, clock, keys)),
        ]
    period = _period(season, clock)
    if len(keys) < 2 * period:
        raise ValueError(
            f"season={season!r} spans {period:,} windows, so the history needs "
            f"{2 * period:,}; it has {len(keys):,}. Pass season='auto' or None."
        )
    return [Season(), Season(f"at the same place in a cycle of {period:,}", period)]


def _is_supported(season: Season, clock: Clock, keys: Ints) -> bool:
    n_seen = len(np.unique(season.phases(clock, keys)))
    n_cycles = (np.ptp(keys) + 1) / (
        season.period * (3.5 if season.splits_weekend else 1)
    )
    return bool(n_seen > 1 and min(len(keys) / n_seen, n_cycles) >= _FEWEST_CYCLES)


def _period(season: Any, clock: Clock) -> int:
    period = 0.0
    if isinstance(season, Integral) and not isinstance(season, bool):
        period = int(season)
    elif isinstance(season, str | dt.timedelta | np.timedelta64):
        try:
            own = Clock.of(season, "time")
            period = own.length / clock.length * (own.unit == clock.unit)
        except ValueError:
            pass
    if period < 2 or period % 1:
        raise ValueError(
            "season must be 'auto', None, or a period of two or more whole windows, "
            f"such as 7 or, for windows of a duration, '7D'; got {season!r}."
        )
    return int(period)


@stored("Attendance")
@dataclass(frozen=True)
class UsualGaps:
    """In which phases of a `season` it is usual for a window to have no rows."""

    season: Season
    is_often_empty: Bools

    @classmethod
    def of(cls, clock: Clock, keys: Ints) -> "UsualGaps":
        """Learn it from the windows with rows, in the finest cycle that they span."""
        span = np.arange(max(keys[0], keys[-1] - 100 * len(keys)), keys[-1] + 1)
        fitting = [s for s in _calendar(clock) if len(span) >= 2 * s.n_phases]
        season, is_empty = [Season(), *fitting][-1], ~np.isin(span, keys)
        phases = season.phases(clock, span)
        n_empty = np.bincount(phases, is_empty, season.n_phases)
        n_all = np.bincount(phases, None, season.n_phases)
        is_often = (n_empty >= 2) & (n_empty >= _OFTEN_EMPTY * n_all)
        others = is_empty[~is_often[phases]]
        return cls(
            season, is_often | (others.sum() > max(_GENERALLY_EMPTY * len(others), 1))
        )

    def is_expected(self, clock: Clock, keys: Ints) -> Bools:
        """Mark the windows that should have rows."""
        return np.asarray(~self.is_often_empty[self.season.phases(clock, keys)])
