"""Judge new windows one after the other, and follow their incidents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from .._format import format_span
from .._input.reading.tables import Table
from .._report.findings.finding import Finding, largest
from .._typing import Floats, Ints
from .explain import usual_rows, whole_window
from .forecast import ForecastErrors, Series
from .history import SINGLE_SHARE, History
from .incidents import CERTAIN, Event, Incident, Runs
from .learning import MOST_WINDOWS
from .replays import find_replay, usual_repeats
from .rules import Size
from .windows import Clock

# The recent level is taken from at most so many windows since the history ended, which
# is five of its longer half-lives. A picture shows as many before an incident's scan.
_CARRIED = 30
# The usual band holds 95% of a normal distribution.
_BAND = 1.96


class WindowResult(NamedTuple):
    """One window's p-value and findings, and the p-value of each column."""

    pvalue: float
    findings: tuple[Finding, ...]
    column_pvalues: Sequence[float]


class Scanner:
    """Goes on from the `state` of an earlier report, which may be empty."""

    def __init__(
        self, history: History, clock: Clock, alpha: float, state: dict[str, Any]
    ) -> None:
        self._history, self._clock, self._alpha = history, clock, alpha
        self.last: int | None = state.get("last")
        self.missing: list[int] = []
        # Scans count windows of rows from 0, while the history's keys go on.
        after_history = int(history.keys[-1]) - state.get("last", -1)
        is_counted = clock.unit == "rows"
        self._offset = max(state.get("offset", 0), after_history) if is_counted else 0
        width = len(history.moving_sums.followed)
        self._recent = np.reshape(state.get("recent", ()), (-1, width))
        self._runs = Runs(state.get("runs", ()))
        nothing = history.series.take(slice(0))
        since = Series(*state.get("since", nothing))
        self._since, self._seen = since.take(since.keys > history.keys[-1]), nothing
        own = history.sketches
        keys, sketches = state.get("sketches", (history.keys[:0], own[:0]))
        self._sketches = np.r_[history.keys, keys], np.vstack([own, sketches])
        self._usual_repeats = usual_repeats(own)

    def state(self) -> dict[str, Any]:
        """Return what the next scan needs."""
        n = len(self._history.keys)
        state = {
            "offset": self._offset,
            "recent": self._recent.tolist(),
            "runs": self._runs.open,
            "since": tuple(self._since),
            "sketches": tuple(part[n:][-MOST_WINDOWS:] for part in self._sketches),
        }
        return state if self.last is None else state | {"last": self.last}

    def pass_to(self, key: int) -> None:
        """Take the windows between the last one and `key` to have had no rows."""
        if self.last is None or key <= self.last + 1:
            return
        keys = np.arange(self.last + 1, key)
        keys = keys[self._clock.stretch(keys) > 0]  # the clocks may have skipped some
        for own in keys[
            self._history.usual_gaps.is_expected(self._clock, keys)
        ].tolist():
            # One finding is enough for a long outage.
            if not self.missing or own != self.missing[-1] + 1:
                usual = usual_rows(self._history.usual_sizes(own, self._since))
                text = f"no rows arrived, {usual}"
                findings = (whole_window(text, "size", CERTAIN),)
            lead = len(self._history.summaries.rules) - 1
            self._runs.advance(Event(own, findings, 1.0, lead), None)
            self.missing.append(own)
        self.last = key - 1

    def judge(self, key: int, window: Table) -> WindowResult:
        """Test a window alone, and together with the recent ones."""
        self.pass_to(key)
        history, alpha, place = self._history, self._alpha, key + self._offset
        own, sketch = history.observe(history.summaries, place, window)
        errors = history.errors(own, self._since)
        (z,), (evidence,) = errors.z, errors.evidence
        alone = history.pvalue(errors.scores.item())
        recent = history.moving_sums.extended(self._recent, z)
        in_sum, lead, length, is_up = history.moving_sums.judge(recent)
        in_sum /= 1 - SINGLE_SHARE

        by_column = np.full(window.schema.n_columns + 1, -np.inf)
        owners = [rule.subject for rule in history.summaries.rules]
        np.maximum.at(by_column, owners, evidence)
        columns = list(map(history.pvalue, by_column))
        columns[owners[lead]] = min(columns[owners[lead]], in_sum)

        pvalue, event = min(alone, in_sum), None
        if replay := self._replayed(key, sketch):
            pvalue = columns[-1] = CERTAIN
            event = replay
        elif alone <= alpha:
            event = self._explained(key, window, own, errors, alone)
        elif in_sum <= alpha:
            found = history.explainer(place, window, self._since).lasting(
                lead, length, is_up, in_sum
            )
            event = Event(key, (found,), self._moved(lead, own, errors), lead, is_up)
        self._runs.advance(event, z)
        self.last, self._seen = key, self._seen.then(own)
        self._recent = recent[:0] if event else recent
        if not event and place > history.keys[-1]:
            self._since = self._since.then(own).take(slice(-_CARRIED, None))
        return WindowResult(pvalue, event.findings if event else (), columns)

    def _replayed(self, key: int, sketch: Any) -> Event | None:
        (keys, sketches), place = self._sketches, key + self._offset
        self._sketches = np.r_[keys, place], np.vstack([sketches, sketch])
        # Scanning the history itself is no replay.
        own_keys = np.where(keys == key, place, keys)
        replay = find_replay(place, sketch, own_keys, sketches, self._usual_repeats)
        if replay is None:
            return None
        if self._clock.unit != "rows":
            name = self._clock.name(replay.key)
        else:
            name = "an earlier window"
        text = f"{'the' if replay.share == 1 else 'most'} rows repeat those of {name}"
        return Event(key, (whole_window(text, "replay", CERTAIN),), replay.share)

    def _explained(
        self,
        key: int,
        window: Table,
        own: Series,
        errors: ForecastErrors,
        pvalue: float,
    ) -> Event:
        history, (evidence,) = self._history, errors.evidence
        explainer, scores = (
            history.explainer(int(own.keys[0]), window, self._since),
            history.forecast.scores,
        )
        least = scores[-max(int(self._alpha * SINGLE_SHARE * (len(scores) + 1)), 1)]
        found: dict[Finding, int] = {}
        for c in explainer.unusual(errors.of(0), least):
            i = int(c.position or 0)
            # A finding has the evidence of the best summary that names its column.
            alike = [
                c.rule.subject in (r.columns or [-1]) for r in history.summaries.rules
            ]
            p = history.pvalue(evidence[alike].max()) if found else pvalue
            finding = explainer.finding(c.rule, i, p)
            if p <= self._alpha and (not finding.shares or np.ptp(finding.shares) > 0):
                found[finding] = i
        findings = largest(found)
        lead = found[findings[0]] if findings else int(evidence.argmax())
        sizes = [
            float(np.ptp(f.shares)) if f.shares else self._moved(found[f], own, errors)
            for f in findings
        ]
        size = max(sizes, default=self._moved(lead, own, errors))
        return Event(key, findings, size, lead, bool(errors.z[0, lead] > 0))

    def _moved(self, i: int, own: Series, errors: ForecastErrors) -> float:
        """Return the share of the rows that would have to change to mend a summary."""
        summaries, value, due = (
            self._history.summaries,
            own.values[0, i],
            errors.expected[0, i],
        )
        if i < summaries.n_counts:
            return float(abs(value / own.sizes[0] - due))
        if isinstance(summaries.rules[i], Size):
            return float(-np.expm1(-abs(value - due)))
        # This is the total variation between two normal distributions that far apart.
        return float(2 * ndtr(abs(value - due) / 2) - 1)

    def incidents(self, tolerance: float) -> tuple[Incident, ...]:
        """Return the incidents that this scan saw, unless they are too small."""
        found = []
        for run in self._runs.touched:
            if run["size"] >= tolerance:
                keys = run["start"], run["key"]
                span = format_span(map(self._clock.name, keys))
                start, end = self._clock.starts(np.array(keys))
                is_ongoing, picture = run["key"] == self.last, self._picture(run)
                found.append(
                    Incident(
                        start,
                        end,
                        is_ongoing,
                        run["size"],
                        run["findings"],
                        span,
                        picture,
                    )
                )
        return tuple(found)

    def _picture(self, run: dict[str, Any]) -> dict[str, Any]:
        """Return the incident's main summary over time, with its usual band."""
        history, summaries, clock = self._history, self._history.summaries, self._clock
        i = len(summaries.rules) - 1 if run["lead"] is None else run["lead"]
        rule, forecast = summaries.rules[i], history.forecast
        missing = np.array(
            self.missing[-MOST_WINDOWS:] * isinstance(rule, Size), np.int64
        )
        first = min([*self._seen.keys[:1], *missing[:1], run["key"] + self._offset])
        earlier = history.series.take(np.flatnonzero(history.keys < first)[-_CARRIED:])
        keys: Ints = np.r_[earlier.keys, self._seen.keys, missing]
        sizes = np.r_[earlier.sizes, self._seen.sizes, 0 * missing]
        values: Floats = np.r_[
            earlier.values[:, i], self._seen.values[:, i], 0 * missing
        ]
        past = history.ordinary.then(self._since)
        due = forecast.of_one(summaries, past, keys, i)
        rows = np.exp(due) if isinstance(rule, Size) else sizes
        excess = max(forecast.variances[i] - 1, 0) / forecast.size
        reach = _BAND * np.sqrt(1 / rows + excess) * np.array([[-1], [1]])
        if i < summaries.n_counts:
            values, band = (
                values / sizes,
                (due + reach * np.sqrt(due * (1 - due))).clip(0, 1),
            )
        elif isinstance(rule, Size):
            values, band = sizes, np.exp(due + reach)
        else:
            band = due + reach
        order, marked = (
            np.argsort(keys),
            np.array([run["start"], run["key"]]) + self._offset,
        )
        return {
            "label": rule.measure_name(summaries.reference.schema),
            "is_share": i < summaries.n_counts,
            "names": [clock.name(key - self._offset) for key in keys[order].tolist()],
            "values": values[order],
            "band": band[:, order],
            "is_marked": (keys[order] >= marked[0]) & (keys[order] <= marked[1]),
        }
