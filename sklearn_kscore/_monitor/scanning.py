"""Judge new windows one after the other, and report their incidents.

Rows may still be added to the latest windows. A report's state therefore describes the
time before those, and has a `log` of them, which each scan goes through again.
"""

from typing import Any

import numpy as np

from .._features.slices.tails import Tail
from .._features.slices.values import Empty
from .._format import format_count, format_span
from .._input.notes import add_note
from .._report.settings import Settings
from .._report.table.figures import named_columns
from .._typing import Ints
from .arrivals import COMPLETE
from .calendar import LASTING, MOST_WINDOWS
from .explain import whole_window
from .history import History
from .incidents import CERTAIN, Event, Incident, Run, Runs, identity
from .judging import CARRIED, Judge, Verdict
from .pieces import Received, add_piece, measured
from .report import DriftReport
from .summaries import Size, Ties, Unseen
from .windows import LocalWindows, Window

# A picture's usual band lies between these quantiles.
_BAND = (0.025, 0.975)
# A summary counts gross faults if it usually has less than this share of the rows.
_RARE = 0.01
# Of a long outage, only so many windows at each end are looked at.
_ENDS = 20_000


class Scanner:
    """Goes on from the `state` of an earlier report, which may be empty.

    Attributes
    ----------
    last : the last window that was due.
    judged : the size and the verdict of each window of this scan.
    missing : the windows that this scan found to have no rows.
    """

    def __init__(self, history: History, alpha: float, state: dict[str, Any]) -> None:
        self._history, self._clock, self._alpha = history, history.clock, alpha
        self._is_chained, self._log = bool(state), dict(state.get("log", {}))
        self._reached: int | None = state.get("last")
        self.last: int | None = state.get("end", self._reached)
        after_history = int(history.keys[-1]) - state.get("last", -1)
        offset = max(state.get("offset", 0), after_history)
        self._offset = 0 if history.clock.is_dated else offset
        self._judge = Judge(history, alpha, state, self._offset)
        accepted = {run: end - self._offset for run, end in history.accepted.items()}
        self._runs = Runs(state.get("runs", ()), accepted)
        self._seen, self._all_missing = history.series.take(slice(0)), list[int]()
        self._others: list[Incident] = []
        self.judged: dict[int, tuple[int, Verdict]] = {}
        self.missing: list[int] = []
        self._state: dict[str, Any] = {}

    def scan(self, windows: LocalWindows, keys: list[int], stop: int | None) -> None:
        """Judge some of the `windows`, and look for gaps before the window `stop`."""
        learned, is_dated = int(self._history.keys[-1]), self._clock.is_dated
        if self._reached is not None:
            for key in (key for key in keys if key <= self._reached):
                self._scan_late(windows, key)
            keys = [key for key in keys if key > self._reached]
        elif is_dated and not self._log and min(keys, default=np.inf) > learned:
            self._reached = learned
        order, base = sorted({*self._log, *keys}), None
        ended = max([*keys, self.last or -np.inf]) + 1 if stop is None else stop
        for i, key in enumerate(order):
            if is_dated and len(order) - i <= LASTING:
                base = base or self._snapshot()
            entry, rows = self._log.get(key), None
            if is_given := key in windows.sizes:
                entry, rows = self._received(key, entry, windows.window(key))
            self._log[key] = self._take_in(key, entry, rows, key >= ended, is_given)
            if base is None:
                del self._log[key]
        base = base or self._snapshot()
        after_last = -np.inf if self.last is None else self.last + 1
        self._pass_to(max(stop or -np.inf, after_last))
        self.last = self._reached
        self._runs.touch(run for run in self._runs.open if run["key"] == self.last)
        self._state = base | {"log": self._log, "end": self.last}

    def _snapshot(self) -> dict[str, Any]:
        state = self._judge.state() | {"runs": [dict(run) for run in self._runs.open]}
        return state if self._reached is None else state | {"last": self._reached}

    def _received(
        self, key: int, entry: dict[str, Any] | None, piece: Window
    ) -> tuple[dict[str, Any], Window | None]:
        """Add a piece to a window's entry in the log. Also return the rows at hand."""
        summaries = self._history.summaries
        piece, notices = self._history.conformed(piece)
        old = self._history.record(key) if self._clock.is_dated else None
        if entry and not (old and entry["record"].prints <= old.prints):
            old = entry["record"]
        elif old and not self._is_chained:
            # A whole window that is scanned by itself stands for itself.
            old = None if self._is_complete(key, min(old.size, len(piece))) else old
        if new := add_piece(summaries, old, piece):
            record, rows = measured(summaries, old, *new), new[0]
        else:
            record, rows = old, old.window or summaries.matched(piece)  # type: ignore[assignment, union-attr]
        if entry and record.size == entry["record"].size and "verdict" in entry:
            return entry, rows
        earlier = {f.columns: f for f in entry["notices"]} if entry else {}
        notices = list((earlier | {f.columns: f for f in notices}).values())
        return {"record": record.sums, "notices": notices}, rows

    def _is_complete(self, key: int, size: int) -> bool:
        usual = self._history.like(key + self._offset).sizes.mean()
        return bool(size >= COMPLETE * usual)

    def _take_in(
        self, key: int, entry: Any, rows: Window | None, is_open: bool, is_given: bool
    ) -> dict[str, Any]:
        """Judge a window unless it is known, or is still filling. Return its entry."""
        record: Received = entry["record"]
        is_news = is_given or "verdict" not in entry
        if "verdict" in entry:
            *parts, event = entry["verdict"]
            verdict = Verdict(*parts, event and Event(*event))  # type: ignore[call-arg]
        elif is_open and not self._is_complete(key, record.size):
            add_note(
                f"{self._clock.name(key)} has not ended. Its "
                f"{format_count(record.size, 'row')} will be judged with the rest."
            )
            return dict(entry)
        else:
            kept = self._history.received.get(key)
            rows = rows or (kept.window if kept else None)
            verdict = self._judge(key, record, rows, entry["notices"])
        self._pass_to(key)
        runs = self._runs.advance(key, verdict.event, verdict.z)
        self._judge.remember(key, record, verdict)
        self._reached = key
        self._seen = self._seen.then(self._judge.series(key, record))
        if is_news:
            self._runs.touch(runs)
            self.judged[key] = record.size, verdict
        *parts, event = verdict
        return dict(entry, verdict=(*parts, event and tuple(event)))

    def _scan_late(self, windows: LocalWindows, key: int) -> None:
        """Judge a window that lies before the log by itself, if its rows are new."""
        history = self._history
        piece = history.conformed(windows.window(key))[0]
        if add_piece(history.summaries, history.record(key), piece):
            alone = Scanner(history, self._alpha, {"last": key - 1})
            alone.scan(windows, [key], None)
            alone.last = None
            self.judged |= alone.judged
            self._others += alone._incidents(0)
        else:
            add_note("Earlier windows whose rows are known were not judged again.")

    def _pass_to(self, stop: Any) -> None:
        """Take the windows between the last one and `stop` to have had no rows."""
        if self._reached is None or stop <= self._reached + 1:
            return
        history, first = self._history, self._reached + 1
        ends = np.r_[first : min(first + _ENDS, stop), max(stop - _ENDS, first) : stop]
        keys: Ints = np.setdiff1d(ends, history.keys)
        keys = keys[self._clock.stretch(keys) > 0]  # the clocks may have skipped some
        keys = keys[self._clock.phases(history.is_due, keys)]
        is_news = keys > (-np.inf if self.last is None else self.last)
        self._all_missing += keys.tolist()
        self.missing += keys[is_news].tolist()
        lead = len(history.summaries.rules) - 1
        # An outage is told by its ends, and by where it was accepted.
        marks = [*keys[:1], *keys[-1:], *(end + 1 for end in history.accepted.values())]
        for key in np.intersect1d(keys, marks).tolist():
            event = Event(key, (self._judge.of_size(key, 0, CERTAIN),), 1.0, lead)
            runs = self._runs.advance(key, event, None)
            self._runs.touch(runs if is_news.any() else ())
        self._reached = stop - 1

    def add_fault(self, text: str, share: float) -> None:
        """Report some rows that belong to no window."""
        learned = int(self._history.keys[-1]) - self._offset
        key = learned if self.last is None else self.last
        (start,) = self._clock.starts(np.array([key]))
        findings = (whole_window(text, "time", CERTAIN, share),)
        incident = Incident(start, start, False, share, findings, "Rows left out")
        self._others.append(incident)

    def report(
        self, tolerance: float, notes: tuple[str, ...], settings: Settings
    ) -> DriftReport:
        """Return all that this scan found."""
        history, keys = self._history, sorted(self.judged)
        schema = history.summaries.reference.schema
        results = [self.judged[key][1] for key in keys]
        pvalues = np.array([result.pvalue for result in results])
        columns = (*schema.all_names, "(whole rows)")
        by_column = np.reshape([r.column_pvalues for r in results], (-1, len(columns)))
        least = by_column[:, :-1].min(axis=0, initial=1)
        table = named_columns(schema) | {"pvalue": least}
        return DriftReport(
            windows=self._clock.starts(np.array(keys, np.int64)),
            sizes=np.array([self.judged[key][0] for key in keys], np.int64),
            incidents=self._incidents(tolerance),
            _names=tuple(map(self._clock.name, keys)),
            pvalues=pvalues,
            alarms=pvalues <= self._alpha,
            findings=tuple(r.event.findings if r.event else () for r in results),
            alpha=self._alpha,
            notes=notes,
            state=self._state | {"monitor": history.token},
            _columns=columns,
            _column_pvalues=by_column.astype(np.float32),
            _table={k: np.delete(v, history.unwatched) for k, v in table.items()},
            _settings=settings,
        )

    def _incidents(self, tolerance: float) -> tuple[Incident, ...]:
        """Return the incidents that this scan saw, unless they are too small."""
        found = [*map(self._incident, self._runs.touched), *self._others]
        return tuple(incident for incident in found if incident.size >= tolerance)

    def _incident(self, run: Run) -> Incident:
        keys, summaries = (run["start"], run["key"]), self._history.summaries
        start, end = self._clock.starts(np.array(keys))
        span = format_span(map(self._clock.name, keys))
        facts = run["key"] == self.last, run["size"], run["findings"]
        # Accepting it must not accept what other incidents are about.
        others = [r for r in self._runs.open if r is not run and r["key"] >= run["key"]]
        columns = self._columns([run])
        is_theirs = summaries.naming(self._columns(others) - columns)
        is_theirs[list({r["lead"] for r in others} - {None, run["lead"]})] = True
        # Its columns are learned anew, but gross faults in them stay watched.
        is_rare = self._history.forecast.means < _RARE
        is_gross = [
            isinstance(rule, Ties) or (isinstance(rule, Empty | Tail | Unseen) and rare)
            for rule, rare in zip(summaries.rules, is_rare, strict=True)
        ]
        is_moved = summaries.naming(columns) & ~np.array(is_gross)
        is_moved[list(run["moved"])] = True
        return Incident(
            start,
            end,
            *facts,
            span,
            self._picture(run) if run["lead"] is not None else {},
            run["each"][0][-1] if run["each"] else None,
            self._history.seed,
            identity(run),
            (keys[0] + self._offset, keys[1] + self._offset),
            tuple(np.flatnonzero(is_moved & ~is_theirs).tolist()),
        )

    def _columns(self, runs: list[Run]) -> set[int]:
        schema = self._history.summaries.reference.schema
        names = {name for run in runs for f in run["findings"] for name in f.columns}
        return {j for j in range(schema.n_columns) if schema.name(j) in names}

    def _picture(self, run: Run) -> dict[str, Any]:
        """Return the incident's main summary over time, with its usual band."""
        history, summaries = self._history, self._history.summaries
        i = run["lead"]
        rule, is_share = summaries.rules[i], i < summaries.n_counts
        start, end = run["start"] + self._offset, run["key"] + self._offset
        missing = self._all_missing[-MOST_WINDOWS:] if isinstance(rule, Size) else []
        first = min([*self._seen.keys[:1], *missing[:1], end])
        earlier = history.series.take(np.flatnonzero(history.keys < first)[-CARRIED:])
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
            "band": self._judge.band(i, places, sizes[order], _BAND),
            "is_marked": (places >= start) & (places <= end),
        }
