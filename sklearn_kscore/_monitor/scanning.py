"""Judge new windows one after the other, and follow their incidents."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._format import format_count, format_span
from .._input.reading.tables import Table
from .._report.findings.finding import Finding, largest, reworded
from .._typing import Floats, Ints
from .explain import USUAL, Explainer, whole_window
from .forecast import ForecastErrors, Series
from .history import MOST_WINDOWS, SINGLE_SHARE, History, Replays
from .incidents import CERTAIN, Event, Incident, Run, Runs
from .summaries import Size

# The recent level is taken from at most so many windows since the history ended, which
# is five of its longer half-lives. A picture shows as many before an incident's scan.
_CARRIED = 30
# A picture's usual band lies between these quantiles.
_BAND = (0.025, 0.975)
# A reader takes in only a few findings on one window.
_FINDINGS = 4


class WindowResult(NamedTuple):
    """One window's p-value and findings, and the p-value of each column."""

    pvalue: float
    findings: tuple[Finding, ...]
    column_pvalues: list[float]


class Scanner:
    """Goes on from the `state` of an earlier report, which may be empty.

    Scans count windows of rows from 0, while the history's keys go on. A window's
    `place` is its key in the history's count.
    """

    def __init__(self, history: History, alpha: float, state: dict[str, Any]) -> None:
        self._history, self._clock, self._alpha = history, history.clock, alpha
        self.last: int | None = state.get("last")
        self.missing: list[int] = []
        after_history = int(history.keys[-1]) - state.get("last", -1)
        offset = max(state.get("offset", 0), after_history)
        self._offset = 0 if history.clock.is_dated else offset
        width = len(history.moving_sums.followed)
        self._recent = np.reshape(state.get("recent", ()), (-1, width))
        self._runs, self._replays = Runs(state.get("runs", ())), Replays(history)
        if "sketches" in state:
            self._replays.add(*state["sketches"])
        self._seen = history.series.take(slice(0))
        since = Series(*state.get("since", self._seen))
        self._since = since.take(since.keys > history.keys[-1])

    def state(self) -> dict[str, Any]:
        """Return what the next scan needs."""
        n, known = len(self._history.keys), (self._replays.keys, self._replays.sketches)
        state = {
            "offset": self._offset,
            "recent": self._recent.tolist(),
            "runs": self._runs.open,
            "since": tuple(self._since),
            "sketches": tuple(part[n:][-MOST_WINDOWS:] for part in known),
        }
        return state if self.last is None else state | {"last": self.last}

    def pass_to(self, stop: int) -> None:
        """Take the windows between the last one and `stop` to have had no rows."""
        if self.last is None or stop <= self.last + 1:
            return
        keys, history = np.arange(self.last + 1, stop), self._history
        keys = keys[self._clock.stretch(keys) > 0]  # the clocks may have skipped some
        for key in keys[self._clock.phases(history.is_due, keys)].tolist():
            # One finding is enough for a long outage.
            if key - 1 not in self.missing[-1:]:
                findings = (self._of_size(key, 0, CERTAIN),)
            lead = len(history.summaries.rules) - 1
            self._runs.advance(Event(key, findings, 1.0, lead), None)
            self.missing.append(key)
        self.last = stop - 1

    def judge(self, key: int, window: Table) -> WindowResult:
        """Test a window alone, and together with the recent ones."""
        self.pass_to(key)
        history, place = self._history, key + self._offset
        values, sketch = history.summaries.measure(window)
        latest = Series.of(self._clock, [place], [len(window)], [values])
        errors = history.errors(latest, self._since)
        alone = history.pvalue(errors.scores)
        recent = history.moving_sums.extended(self._recent, errors.z)
        in_sum, lead, length, is_up = history.moving_sums.judge(recent)
        in_sum /= 1 - SINGLE_SHARE

        by_column = np.full(window.schema.n_columns + 1, -np.inf)
        subjects = [rule.subject for rule in history.summaries.rules]
        np.maximum.at(by_column, subjects, errors.evidence)
        columns = list(map(history.pvalue, by_column))
        columns[subjects[lead]] = min(columns[subjects[lead]], in_sum)

        pvalue, event = min(alone, in_sum), None
        # Scanning the history itself is no replay.
        if replay := self._replays.find(sketch, key, place):
            pvalue = columns[-1] = CERTAIN
            event = Event(key, (self._of_replay(*replay),), replay[1])
        elif alone <= self._alpha:
            event = self._explained(key, window, latest, errors, alone)
        elif in_sum <= self._alpha:
            rule, like = history.summaries.rules[lead], history.like(place)
            now = self._explainer(window).against_usual(rule, in_sum, like)
            what, side = rule.measure_name(window.schema), "high" if is_up else "low"
            (claim, figures), *others = now._clauses
            lasting = f"{what} has been {side} for {length} windows", ""
            finding = reworded(now, lasting, (f"now {claim}", figures), *others)
            size = self._moved(lead, latest, errors)
            event = Event(key, (finding,), size, lead, is_up)
        self._runs.advance(event, errors.z)
        self._replays.add(place, sketch)
        self.last, self._seen = key, self._seen.then(latest)
        self._recent = recent[:0] if event else recent
        if not event and place > history.keys[-1]:
            self._since = self._since.then(latest).take(slice(-_CARRIED, None))
        return WindowResult(pvalue, event.findings if event else (), columns)

    def _explainer(self, window: Table) -> Explainer:
        summaries = self._history.summaries
        return Explainer(summaries, summaries.reference, summaries.read(window))

    def _of_replay(self, key: int, share: float) -> Finding:
        name = self._clock.name(key) if self._clock.is_dated else "an earlier window"
        text = f"{'the' if share == 1 else 'most'} rows repeat those of {name}"
        return whole_window(text, "replay", CERTAIN)

    def _of_size(self, key: int, n_rows: int, pvalue: float) -> Finding:
        """Say ``60 rows, usually 2,400 to 2,600``."""
        keys, i = np.array([key]), len(self._history.summaries.rules) - 1
        low, high = self._band(i, keys, np.ones(1), USUAL)[:, 0]
        what = format_count(n_rows, "row") if n_rows else "no rows arrived"
        text = f"{what}, usually {format_span((f'{low:,.0f}', f'{high:,.0f}'))}"
        fewer, more = sorted((n_rows, float(np.clip(n_rows, low, high))))
        return whole_window(text, "size", pvalue, 1 - fewer / more)

    def _explained(
        self, key: int, rows: Table, latest: Series, errors: ForecastErrors, p: float
    ) -> Event:
        """Describe a window that alarms by itself, with the p-value `p`."""
        history, explainer = self._history, self._explainer(rows)
        scores, like = history.forecast.scores, history.like(key + self._offset)
        least = scores[-max(int(self._alpha * SINGLE_SHARE * (len(scores) + 1)), 1)]
        least = min(least, errors.evidence.max())
        # A summary that often varies has less evidence, and may still be the plainest
        # account. So the candidates are compared by their errors in units of sampling.
        by_sampling = errors.gaps**2 / 2 + history.summaries.log_priors
        strengths = np.maximum(by_sampling, errors.evidence)
        found: dict[Finding, int] = {}
        for candidate in explainer.choose(errors.evidence, strengths, least, _FINDINGS):
            rule = candidate.rule
            if found:
                # It has the evidence of the best summary that names its column.
                named = (other.columns or [-1] for other in history.summaries.rules)
                is_alike = [rule.subject in columns for columns in named]
                p = history.pvalue(errors.evidence[is_alike].max())
            if isinstance(rule, Size):
                finding = self._of_size(key, len(rows), p)
            else:
                finding = explainer.against_usual(rule, p, like)
            if p <= self._alpha and (not finding.shares or np.ptp(finding.shares) > 0):
                found[finding] = candidate.position or 0
        findings = largest(found)
        lead = found[findings[0]] if findings else int(errors.evidence.argmax())
        sizes = [
            np.ptp(f.shares) if f.shares else self._moved(found[f], latest, errors)
            for f in findings
        ]
        size = float(max(sizes, default=self._moved(lead, latest, errors)))
        return Event(key, findings, size, lead, bool(errors.z[lead] > 0))

    def _moved(self, i: int, latest: Series, errors: ForecastErrors) -> float:
        """Return the share of the rows that would have to change to mend a summary."""
        summaries = self._history.summaries
        value, due = latest.values[0, i], errors.expected[i]
        if i < summaries.n_counts:
            return float(abs(value / latest.sizes[0] - due))
        if isinstance(summaries.rules[i], Size):
            return float(-np.expm1(-abs(value - due)))
        # This is the total variation between two normal distributions that far apart.
        return float(2 * ndtr(abs(value - due) / 2) - 1)

    def _band(self, i: int, places: Ints, sizes: Floats, quantiles: Any) -> Floats:
        """Return the usual share, mean or number of rows, by quantile and window."""
        history, forecast = self._history, self._history.forecast
        past = history.ordinary.then(self._since)
        due = forecast.expect(history.models, past, places, np.array([i]))[:, 0]
        is_size = isinstance(history.summaries.rules[i], Size)
        excess = max(forecast.variances[i] - 1, 0) / forecast.size
        if is_size:  # unlike a share, it may vary less than chance would have it
            n_due, usual = np.exp(due), forecast.size
            variances = forecast.variances[i] / np.maximum(n_due, usual)
            variances += np.maximum(1 / n_due - 1 / usual, 0)
        else:
            variances = 1 / sizes + excess
        reach = np.outer(ndtri(quantiles), np.sqrt(variances))
        if i < history.summaries.n_counts:
            return np.asarray(due + reach * np.sqrt(due * (1 - due))).clip(0, 1)
        band: Floats = due + reach
        return np.exp(band) * self._clock.stretch(places) if is_size else band

    def incidents(self, tolerance: float) -> tuple[Incident, ...]:
        """Return the incidents that this scan saw, unless they are too small."""
        runs = [run for run in self._runs.touched if run["size"] >= tolerance]
        return tuple(map(self._incident, runs))

    def _incident(self, run: Run) -> Incident:
        keys = run["start"], run["key"]
        start, end = self._clock.starts(np.array(keys))
        span = format_span(map(self._clock.name, keys))
        facts = run["key"] == self.last, run["size"], run["findings"]
        return Incident(start, end, *facts, span, self._picture(run))

    def _picture(self, run: Run) -> dict[str, Any]:
        """Return the incident's main summary over time, with its usual band."""
        history, summaries = self._history, self._history.summaries
        i = len(summaries.rules) - 1 if run["lead"] is None else run["lead"]
        rule, is_share = summaries.rules[i], i < summaries.n_counts
        start, end = run["start"] + self._offset, run["key"] + self._offset
        missing = self.missing[-MOST_WINDOWS:] if isinstance(rule, Size) else []
        first = min([*self._seen.keys[:1], *missing[:1], end])
        earlier = history.series.take(np.flatnonzero(history.keys < first)[-_CARRIED:])
        shown, zeros = earlier.then(self._seen), np.zeros(len(missing))
        places = np.array([*shown.keys, *missing])
        sizes, values = np.r_[shown.sizes, zeros], np.r_[shown.values[:, i], zeros]
        if is_share:
            values = values / sizes
        places, order = np.sort(places), np.argsort(places)
        return {
            "label": rule.measure_name(summaries.reference.schema),
            "is_share": is_share,
            "names": [self._clock.name(key) for key in places - self._offset],
            "values": (sizes if isinstance(rule, Size) else values)[order],
            "band": self._band(i, places, sizes[order], _BAND),
            "is_marked": (places >= start) & (places <= end),
        }
