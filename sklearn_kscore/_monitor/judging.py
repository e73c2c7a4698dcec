"""Test one new window, alone and with the recent ones, and say why it alarms."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._features.rules import Rule
from .._format import format_count, format_span
from .._report.findings.finding import Finding, largest, reworded
from .._typing import Floats, Ints
from .calendar import MOST_WINDOWS
from .explain import USUAL, Explainer, whole_window
from .forecast import ForecastErrors, Series
from .history import SINGLE_SHARE, History, Replays
from .incidents import CERTAIN, Event
from .pieces import Received
from .summaries import Size
from .timed import Timed
from .windows import Window

# The recent level is taken from at most so many windows since the history ended, which
# is five of its longer half-lives. A picture shows as many before an incident's scan.
CARRIED = 30
# A reader takes in only a few findings on one window, and on a few more segments.
_FINDINGS = 4
# If an alarm is accepted, the summaries that are this far out are learned anew.
_MOVED = 1.5


class Verdict(NamedTuple):
    """A window's p-value, that of each column, its z-scores, and its alarm, if any."""

    pvalue: float
    column_pvalues: list[float]
    z: Floats
    event: Event | None


class Judge:
    """Knows the windows since the history, from a report's `state`, which may be empty.

    Scans count windows of rows from 0, while the history's keys go on. A window's
    `place` is its key in the history's count, which is `offset` more.
    """

    def __init__(
        self, history: History, alpha: float, state: dict[str, Any], offset: int
    ) -> None:
        self._history, self._clock, self._alpha = history, history.clock, alpha
        self._summaries, self._offset = history.summaries, offset
        width = len(history.moving_sums.followed)
        self._recent = np.reshape(state.get("recent", ()), (-1, width))
        self._replays = Replays(history)
        if "sketches" in state:
            self._replays.add(*state["sketches"])
        since = Series(*state.get("since", history.series.take(slice(0))))
        self.since = since.take(since.keys > history.keys[-1])

    def state(self) -> dict[str, Any]:
        """Return what it knows, as plain data."""
        n, known = len(self._history.keys), (self._replays.keys, self._replays.sketches)
        return {
            "offset": self._offset,
            "recent": self._recent.tolist(),
            "since": tuple(self.since),
            "sketches": tuple(part[n:][-MOST_WINDOWS:] for part in known),
        }

    def series(self, key: int, record: Received) -> Series:
        """Return one window in the history's count."""
        place = key + self._offset
        return Series.of(self._clock, [place], [record.size], [record.values])

    def remember(self, key: int, record: Received, verdict: Verdict) -> None:
        """Move on past a window."""
        history, latest = self._history, self.series(key, record)
        recent = history.moving_sums.extended(self._recent, verdict.z)
        self._recent = recent[:0] if verdict.event else recent
        self._replays.add(latest.keys, record.sketch)
        if not verdict.event and latest.keys[0] > history.keys[-1]:
            self.since = self.since.then(latest).take(slice(-CARRIED, None))

    def __call__(
        self, key: int, record: Received, rows: Window | None, notices: list[Finding]
    ) -> Verdict:
        """Judge a window by its sums. `notices` are on columns that changed form."""
        history, latest = self._history, self.series(key, record)
        rules, schema = self._summaries.rules, self._summaries.reference.schema
        errors = history.errors(latest, self.since)
        noticed = {name for notice in notices for name in notice.columns}
        unread = [j for j in range(schema.n_columns) if schema.name(j) in noticed]
        if unread:
            errors.evidence[self._summaries.naming(unread)] = -np.inf
        alone = history.pvalue(errors.scores)
        recent = history.moving_sums.extended(self._recent, errors.z)
        in_sum, lead, length, is_up = history.moving_sums.judge(recent)
        in_sum /= 1 - SINGLE_SHARE
        pvalue, found, event = min(alone, in_sum), {}, None
        # Scanning the history itself is no replay.
        if replay := self._replays.find(record.sketch, key, latest.keys[0]):
            notices = [self._of_replay(*replay), *notices]
        elif alone <= self._alpha:
            found = dict(self._explained(latest, rows, errors, alone))
        elif in_sum <= self._alpha:
            course = f"{'high' if is_up else 'low'} for {length} windows"
            found = {self._of_sum(latest, rows, lead, course, in_sum): lead}
        if notices or pvalue <= self._alpha:
            event = self._event(key, notices, found, latest, errors)

        # A summary of two columns cannot tell which of them changed. The findings can.
        named = {name for finding in found for name in finding.columns}
        subjects = np.array([rule.subject for rule in rules])
        blamed = [
            not named or not r.columns or r.is_alone or schema.name(r.subject) in named
            for r in rules
        ]
        by_column = np.full(schema.n_columns + 1, -np.inf)
        np.maximum.at(by_column, subjects[blamed], errors.evidence[blamed])
        columns = np.array([*map(history.pvalue, by_column)])
        columns[subjects[lead]] = min(columns[subjects[lead]], in_sum)
        columns[unread + [-1] * bool(replay)] = CERTAIN
        z = errors.z.astype(np.float32)
        return Verdict(CERTAIN if notices else pvalue, columns.tolist(), z, event)

    def _event(
        self,
        key: int,
        notices: list[Finding],
        found: dict[Finding, int],
        latest: Series,
        errors: ForecastErrors,
    ) -> Event:
        """Gather a window's findings. `found` has the main summary of each."""
        each: list[Any] = [(notice._size, None, False, None) for notice in notices]
        for finding in (findings := largest(found)):
            i = found[finding]
            if isinstance(self._summaries.rules[i], Timed):
                size = finding._size
            elif finding.shares:
                size = np.ptp(finding.shares)
            else:
                size = self._moved(i, latest, errors)
            segment = self._summaries.segment(finding._rule)
            each.append((float(size), i, bool(errors.z[i] > 0), segment))
        worst = int(errors.evidence.argmax())
        vague = self._moved(worst, latest, errors), worst, bool(errors.z[worst] > 0)
        moved = tuple(np.flatnonzero(np.abs(errors.z) > _MOVED).tolist())
        event = Event(key, (*notices, *findings), *vague, tuple(each), moved)
        return event.part(list(range(len(each))))

    def _explainer(self, rows: Window) -> Explainer:
        summaries = self._summaries
        return Explainer(summaries, summaries.reference, summaries.read(rows))

    def _of_summary(self, i: int, rows: Window | None, pvalue: float) -> Finding:
        """Describe a summary that the explainer cannot."""
        rule, schema = self._summaries.rules[i], self._summaries.reference.schema
        names = tuple(map(schema.name, rule.columns))
        if rows is None or not isinstance(rule, Timed):
            text = f"{rule.measure_name(schema)} is unusual"
            return whole_window(text, rule.kind, pvalue, 0, names)
        column = rows.values[:, rule.subject]
        text, its_rule, share = rule.account(column, rows.times, schema)
        finding = whole_window(text, its_rule.kind, pvalue, share, names)
        if its_rule is rule:
            return finding
        single = tuple(np.flatnonzero(self._summaries.single).tolist())
        plain = replace(schema, levels=dict.fromkeys(schema.levels, ()))
        return replace(
            finding, shares=(0.0, share), _rule=its_rule, _schema=plain, _single=single
        )

    def _of_sum(
        self, latest: Series, rows: Window | None, i: int, course: str, pvalue: float
    ) -> Finding:
        """Describe a summary that has been slightly out for some windows."""
        if rows is None:
            return self._of_summary(i, rows, pvalue)
        rule, like = self._summaries.rules[i], self._history.like(latest.keys[0])
        now = self._explainer(rows).against_usual(rule, pvalue, like, latest)
        (claim, figures), *others = now._clauses
        lasting = f"{rule.measure_name(rows.schema)} has been {course}", ""
        return reworded(now, lasting, (f"now {claim}", figures), *others)

    def _of_replay(self, key: int, share: float) -> Finding:
        name = self._clock.name(key) if self._clock.is_dated else "an earlier window"
        text = f"{'the' if share == 1 else 'most'} rows repeat those of {name}"
        return whole_window(text, "replay", CERTAIN, share)

    def of_size(self, key: int, n_rows: int, pvalue: float) -> Finding:
        """Say ``60 rows, usually 2,400 to 2,600``."""
        keys, i = np.array([key]), len(self._history.summaries.rules) - 1
        low, high = self.band(i, keys, np.ones(1), USUAL)[:, 0]
        what = format_count(n_rows, "row") if n_rows else "no rows arrived"
        text = f"{what}, usually {format_span((f'{low:,.0f}', f'{high:,.0f}'))}"
        fewer, more = sorted((n_rows, float(np.clip(n_rows, low, high))))
        return whole_window(text, "size", pvalue, 1 - fewer / more)

    def _explained(
        self, latest: Series, rows: Window | None, errors: ForecastErrors, p: float
    ) -> Iterator[tuple[Finding, int]]:
        """Describe a window that alarms by itself, with the p-value `p`."""
        history, rules, place = self._history, self._summaries.rules, latest.keys[0]
        scores, evidence = history.forecast.scores, errors.evidence
        least = scores[-max(int(self._alpha * SINGLE_SHARE * (len(scores) + 1)), 1)]
        least, named = min(least, evidence.max()), set[int]()
        explainer = None if rows is None else self._explainer(rows)
        chosen = list(self._chosen(explainer, errors, least)) if explainer else []
        strong = [i for i in np.argsort(-evidence).tolist() if evidence[i] >= least]
        timed = [i for i in strong if isinstance(rules[i], Timed)]
        direct = timed if explainer else strong[:1]
        for rule, i in [*chosen, *((rules[i], i) for i in direct)]:
            if named:
                # It has the evidence of the best summary that names its column.
                is_alike = [rule.subject in (other.columns or [-1]) for other in rules]
                p = history.pvalue(evidence[is_alike].max())
            if isinstance(rule, Size):
                finding = self.of_size(place, int(latest.sizes[0]), p)
            elif explainer and not isinstance(rule, Timed):
                finding = explainer.against_usual(rule, p, history.like(place), latest)
            elif rule.subject in named:
                continue
            else:
                finding = self._of_summary(i, rows, p)
            if p <= self._alpha and (not finding.shares or np.ptp(finding.shares) > 0):
                named.add(rule.subject)
                yield finding, i

    def _chosen(
        self, explainer: Explainer, errors: ForecastErrors, least: float
    ) -> Iterator[tuple[Rule, int]]:
        """Choose among the summaries, and then among those of other segments."""
        summaries, evidence = self._summaries, errors.evidence.copy()
        # A summary that often varies has less evidence, and may still be the plainest
        # account. So the candidates are compared by their errors in units of sampling.
        strengths = np.maximum(errors.gaps**2 / 2 + summaries.log_priors, evidence)
        for _ in range(_FINDINGS):
            chosen = explainer.choose(evidence, strengths, least, _FINDINGS)
            yield from ((c.rule, c.position or 0) for c in chosen)
            told = [(c.rule.subject, summaries.segment(c.rule)) for c in chosen]
            segments = {None, *(segment for _, segment in told)}
            for i in np.flatnonzero(evidence >= least):
                rule = summaries.rules[i]
                # A segment's share also rises when another loses rows.
                is_echo = rule.subject == summaries.by and errors.z[i] > 0
                is_told = (rule.subject, None) in told
                if is_echo or is_told or summaries.segment(rule) in segments:
                    evidence[i] = -np.inf
            if not chosen or evidence.max() < least:
                break

    def _moved(self, i: int, latest: Series, errors: ForecastErrors) -> float:
        """Return the share of the rows that would have to change to mend a summary."""
        value, due = latest.values[0, i], errors.expected[i]
        if i < self._summaries.n_counts:
            return float(abs(value / latest.sizes[0] - due))
        if isinstance(self._summaries.rules[i], Size):
            return float(-np.expm1(-abs(value - due)))
        # This is the total variation between two normal distributions that far apart.
        return float(2 * ndtr(abs(value - due) / 2) - 1)

    def band(self, i: int, places: Ints, sizes: Floats, quantiles: Any) -> Floats:
        """Return the usual share, mean or number of rows, by quantile and window."""
        history, forecast = self._history, self._history.forecast
        past = history.ordinary.then(self.since)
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
