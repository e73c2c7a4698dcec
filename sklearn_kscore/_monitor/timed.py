"""Summaries that need the rows' times: a stuck value, and a column that keeps rising.

The bank cannot watch a running ID, a second timestamp or a steadily rising price, since
every new value lies beyond the past ones. It sees such a column as zeros.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._features.rules import Rule
from .._features.slices.values import Value
from .._features.tallies import FEWEST_ROWS
from .._format import format_share
from .._input.reading.tables import Schema
from .._storage import stored
from .._typing import Floats

# Rows far from the others count as if chance gave each this standard deviation.
_RARE = 0.05
# They lie this many times as far from the median as most windows reach.
_FAR = 3
_DURATIONS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


class Timed(Rule):
    """A summary of one column, whose rows are in the order of their `times`."""

    def of(self, column: Floats, times: Floats) -> float:
        """Return the summary, scaled as a mean is."""
        raise NotImplementedError

    def account(
        self, column: Floats, times: Floats, schema: Schema
    ) -> tuple[str, Rule, float]:
        """Say what is unusual, with a rule for it and the share of the rows."""
        raise NotImplementedError


@stored("Stuck")
class Stuck(Timed):
    """The longest time for which a number kept one value."""

    kind = "stuck"

    def _longest(self, column: Floats, times: Floats) -> tuple[int, float]:
        # Rows with equal times have no order, so a run counts its distinct times.
        starts = np.flatnonzero(np.r_[True, column[1:] != column[:-1]])
        steps = np.add.reduceat(np.r_[1, times[1:] > times[:-1]], starts)
        return int(steps.max()), float(column[starts[steps.argmax()]])

    def of(self, column: Floats, times: Floats) -> float:
        longest = self._longest(column, times)[0]
        return float(2 * (np.sqrt(longest) - 1) / np.sqrt(len(column)))

    def account(
        self, column: Floats, times: Floats, schema: Schema
    ) -> tuple[str, Rule, float]:
        (count, value), j = self._longest(column, times), self.subject
        text = f"{schema.name(j)} is stuck at {schema.show(j, value)}"
        if count < FEWEST_ROWS:
            return f"{schema.name(j)} repeats its value unusually", self, 0
        return f"{text} for {count:,} rows in a row", self, count / len(column)

    def measure_name(self, schema: Schema) -> str:
        return f"the longest run of one value of {schema.name(self.subject)}"


@dataclass(frozen=True, eq=False)
class _Rising(Timed):
    """A rising column, or its logarithm. A date counts `since` the column so named."""

    since: str
    is_log: bool

    kind = "trend"

    def read(self, column: Floats, times: Floats) -> Floats:
        values = (column - times * bool(self.since)).clip(-1e150, 1e150)
        return np.log(np.maximum(values, 1e-300)) if self.is_log else values


@stored("FarOff")
@dataclass(frozen=True, eq=False)
class FarOff(_Rising):
    """The rows that lie beyond a `reach` of their own window's median."""

    reach: float

    def _rows(self, column: Floats, times: Floats) -> Floats:
        values = self.read(column, times)
        return np.asarray(column[np.abs(values - _median(values)) > self.reach])

    def of(self, column: Floats, times: Floats) -> float:
        return len(self._rows(column, times)) / len(column) / _RARE

    def account(
        self, column: Floats, times: Floats, schema: Schema
    ) -> tuple[str, Rule, float]:
        far, name = self._rows(column, times), schema.name(self.subject)
        values, counts = np.unique(far, return_counts=True)
        share, rule = len(far) / len(column), self
        text = f"{name} is far from {self.since or 'its other values'}"
        if counts.max(initial=0) >= max(FEWEST_ROWS, 0.8 * len(far)):
            one = Value(self.columns, float(values[counts.argmax()]))
            share = counts.max() / len(column)
            return f"{one.name(schema)}: {format_share(share)} of the rows", one, share
        return f"{text}: {format_share(share)} of the rows", rule, share

    def measure_name(self, schema: Schema) -> str:
        return f"the rows far from the other values of {schema.name(self.subject)}"


@stored("OffTrend")
@dataclass(frozen=True, eq=False)
class OffTrend(_Rising):
    """How far a window's median is from a `line` in the time, in units of `scale`."""

    line: tuple[float, float]
    scale: float

    def _both(self, column: Floats, times: Floats) -> Floats:
        due = float(np.polyval(self.line, times.mean()))
        return np.array([_median(self.read(column, times), due), due])

    def of(self, column: Floats, times: Floats) -> float:
        median, due = self._both(column, times)
        return float(np.clip((median - due) / self.scale, -1e6, 1e6))

    def account(
        self, column: Floats, times: Floats, schema: Schema
    ) -> tuple[str, Rule, float]:
        both, j = self._both(column, times), self.subject
        if self.since:
            now, due = map(_duration, both)
            text = f"lies {now} from {self.since} at the median, usually {due}"
        else:
            due = np.exp(both[1]) if self.is_log else both[1]
            now, due = (f"{value:,.5g}" for value in (_median(column), due))
            text = f"is off its trend: the median is {now}, and the trend gives {due}"
        return f"{schema.name(j)} {text}", self, 1.0

    def measure_name(self, schema: Schema) -> str:
        return f"the distance of {schema.name(self.subject)} from its trend"


def _median(values: Floats, otherwise: float = np.nan) -> float:
    filled = values[~np.isnan(values)]
    return float(np.median(filled)) if len(filled) else otherwise


def _duration(seconds: float) -> str:
    unit = next((u for u, s in _DURATIONS.items() if abs(seconds) >= 2 * s), "seconds")
    return f"{seconds / _DURATIONS[unit]:,.3g} {unit}"


def course(column: Floats, times: Floats, since: str) -> Sequence[float]:
    """Return a window's time and rows, and a column's least, median and largest."""
    values = _Rising((), since, False).read(column, times)
    ends = np.fmin.reduce(values), _median(values), np.fmax.reduce(values)
    return float(times.mean()), len(times), *ends


def trend_rules(
    j: int, courses: Floats, since: str, has_level: bool
) -> Iterator[Timed]:
    """Yield the rules of a rising column, from its `course` in each past window."""
    times, sizes, *ends = courses[~np.isnan(courses).any(axis=1)].T
    if len(times) < 3:
        return

    def misfit(values: Floats) -> float:
        fitted = np.polynomial.Polynomial.fit(times, values, 1)(times)
        return float(np.std(values - fitted) / (np.std(values) + 1e-300))

    is_log = has_level and not since and bool(ends[0].min() > 0)
    is_log = is_log and misfit(np.log(ends[1])) < misfit(ends[1])
    lows, medians, highs = np.log(ends) if is_log else ends
    steps = np.diff(medians)
    least = max(abs(np.median(steps)), 1.0 * bool(since), 1e-12)
    reach = np.quantile(np.maximum(highs - medians, medians - lows), 0.85)
    yield FarOff((j,), since, is_log, float(_FAR * max(reach, least)))
    if has_level:
        # The line joins the medians of the two halves, which a broken window spares.
        (t0, y0), (t1, y1) = (
            np.median(half, axis=0) for half in np.array_split(np.c_[times, medians], 2)
        )
        slope = float((y1 - y0) / (t1 - t0))
        line = slope, float(np.median(medians - slope * times))
        spread = max(np.median(np.abs(steps - np.median(steps))), least)
        yield OffTrend((j,), since, is_log, line, float(spread * np.sqrt(sizes.mean())))
