"""What a monitor remembers of its past windows: how it is learned, and described."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._format import format_some
from .._input.notes import add_detail, add_note, warn_user
from .._input.reading.alignment import drop_unused_levels
from .._input.reading.tables import Table
from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .calendar import FEWEST_WINDOWS, LASTING, Clock, Seasons, due_windows, read_season
from .changes import CLEAR_EVIDENCE, Change, describe, find_steps
from .choosing import choose_summaries, pilot_of
from .forecast import Forecast, ForecastErrors, Models, MovingSums, Series
from .intake import conformed
from .pieces import ROW_BYTES, SUMMED, Received, add_piece, within_budget
from .summaries import KEPT_ROWS, Sketches, Summaries, overlaps
from .windows import Window, Windows

# The share of alpha that goes to single windows. Moving sums get the rest.
SINGLE_SHARE = 0.85
# A history that is this many times too short for `alpha` gets a warning.
_FAR_TOO_SHORT = 5
# A finding's usual range comes from so many of the latest like windows.
_FEWEST_LIKE, _MOST_LIKE = 3, 60
# This share of the highest past scores gives the scale of the tail beyond them, and at
# most the second share of a history is set aside. Both are from benchmarks/monitor.py.
_TAIL_SHARE, _MOST_BAD = 0.2, 0.1
# Without its outer tenth, a normal sample has this share of its variance.
_TRIMMED_VARIANCE = 0.62
# A window is a replay if it shares this much with an earlier one, provided that nine in
# ten past windows shared less than the second figure. Both are conventions.
_REPLAYED, _USUALLY = 0.75, 0.25
# A change is described by the rows of at most four weeks of days on each side.
_DESCRIBED = 28


@stored("History")
@dataclass
class History:
    """The latest windows, and the forecast that the `is_used` ones give after `fit`.

    The first four fields are those of `Models`. `is_due` marks the windows of a cycle
    that should have rows.

    Attributes
    ----------
    fitted : the last window that `learn` saw.
    leads : for each later window that is broken, 1 + the position of its main summary,
        with the sign of its error; otherwise 0.
    received : what arrived in the latest windows. `values` may have stand-ins.
    waiting, batches : the rows that fill no window yet, and the latest batches' prints.
    unwatched : the columns to ignore.
    accepted, muted, excused : for the incidents that were accepted, the last window by
        identity, the summaries that moved by their first window, and the findings on
        columns that came, went or changed type.
    """

    summaries: Summaries
    clock: Clock
    seasons: Seasons
    cuts: tuple[int, ...]
    keys: Ints
    sizes: Floats
    values: Floats
    sketches: Sketches
    is_used: Bools
    is_due: Bools
    seed: int
    fitted: int = None  # type: ignore[assignment]
    leads: Ints = None  # type: ignore[assignment]
    received: dict[int, Received] = field(default_factory=dict)
    waiting: Table | None = None
    batches: tuple[int, ...] = ()
    unwatched: tuple[int, ...] = ()
    accepted: dict[tuple[int, str], int] = field(default_factory=dict)
    muted: dict[int, Ints] = field(default_factory=dict)
    excused: frozenset[tuple[str, ...]] = frozenset()
    forecast: Forecast = field(init=False)
    moving_sums: MovingSums = field(init=False)

    def __post_init__(self) -> None:
        if self.leads is None:
            self.fitted = int(self.keys[-1])
            self.leads = np.zeros(len(self.keys), np.intp)

    @classmethod
    def of(cls, models: Models, series: Series, sketches: Sketches, seed: int) -> Any:
        """Set the broken windows aside. The result is not fitted yet."""
        is_used = ~_broken(models, series)
        is_due = due_windows(models.clock, series.keys)
        return cls(*models[:4], *series, sketches, is_used, is_due, seed)

    def fit_forecast(self) -> ForecastErrors:
        """Learn the forecast alone. Return the past windows' errors."""
        self.is_used = self.is_used | (self.is_used.sum() < FEWEST_WINDOWS - 1)
        self.forecast, errors = Forecast.of(self.models, self.series, self.is_used)
        return errors

    def fit(self) -> ForecastErrors:
        """Learn the forecast and the moving sums. Return the past windows' errors."""
        errors = self.fit_forecast()
        z = errors.z[self.is_used]
        self.moving_sums = MovingSums.of(self.summaries, z, self.seed)
        return errors

    @property
    def token(self) -> list[int]:
        """What tells the reports of this fit from those of others."""
        return [self.seed, len(self.summaries.rules)]

    @property
    def models(self) -> Models:
        """The ways to forecast."""
        muted: tuple[int, ...] = ()
        for cut, moved in self.muted.items():
            if self.is_used[self.keys >= cut].sum() < LASTING:
                muted += tuple(moved.tolist())
        return Models(self.summaries, self.clock, self.seasons, self.cuts, muted)

    def take(self, at: Any) -> "History":
        """Return the history of some windows. It is not fitted."""
        names = *Series._fields, "sketches", "is_used", "leads"
        return replace(self, **{name: getattr(self, name)[at] for name in names})

    def record(self, key: int) -> Received | None:
        """Return what has arrived of a window."""
        if key in self.received or key not in self.keys:
            return self.received.get(key)
        i = np.searchsorted(self.keys, key)
        return Received(int(self.sizes[i]), self.values[i].copy(), self.sketches[i])

    def conformed(self, window: Window) -> tuple[Window, list[Finding]]:
        """Return a window with the history's columns, and findings on what differs."""
        schema = self.summaries.reference.schema
        window, found = conformed(window, schema, self.unwatched)
        return window, [f for f in found if excuse(f) not in self.excused]

    @property
    def series(self) -> Series:
        """All the windows."""
        return Series(self.keys, self.sizes, self.values)

    @property
    def ordinary(self) -> Series:
        """The windows that were not set aside."""
        return self.series.take(self.is_used)

    def errors(self, window: Series, since: Series) -> ForecastErrors:
        """Return a new window's errors, given the ordinary ones `since` the history."""
        return self.forecast.errors(self.models, self.ordinary.then(since), window)

    def pvalue(self, score: Any) -> float:
        """Rank a single window's score. Beyond the past ones, follow a fitted tail."""
        scores, n = self.forecast.scores, len(self.forecast.scores)
        if score <= scores[-1] + 1e-9:
            rank: Any = n + 1 - np.searchsorted(scores, score - 1e-9)
        else:
            top = scores[-max(int(_TAIL_SHARE * n), 4) - 1 :]
            # The chance of a log Bayes factor falls by at most a factor of e per unit.
            scale = max(float(np.mean(top[1:] - top[0])), 1)
            rank = np.exp(max((scores[-1] - score) / scale, -500))
        return min(float(rank / (n + 1)) / SINGLE_SHARE, 1)

    def like(self, key: int) -> Series:
        """Return the latest windows in the same phase of the season as this one."""
        past, season = self.ordinary, self.seasons[self.forecast.season(self.models)]
        phases = self.clock.phases(season, np.r_[key, past.keys])
        is_recent = past.keys >= max(self.cuts, default=past.keys[0])
        for is_like in is_recent & (phases[1:] == phases[0]), is_recent:
            if is_like.sum() >= _FEWEST_LIKE:
                return past.take(np.flatnonzero(is_like)[-_MOST_LIKE:])
        return past


def excuse(finding: Finding) -> tuple[str, ...]:
    """Return what a finding on a column says, without the figures that vary."""
    fault = finding.description.removeprefix(f"the column {finding.columns[0]}")
    return finding.columns[0], *fault.split()[:2]


class Replays:
    """Recognises a window whose rows were all, or nearly all, delivered before."""

    def __init__(self, history: History) -> None:
        self.keys, self.sketches = history.keys, history.sketches
        latest = range(max(len(self.keys) - 50, 1), len(self.keys))
        found = [overlaps(self.sketches[i], self.sketches[:i]).max(1) for i in latest]
        # Equal windows, or overlapping ones, are no fault where they are usual.
        self._is_rare = np.quantile(found, 0.9, axis=0) < [0.5, _USUALLY]

    def add(self, keys: Any, sketches: Sketches) -> None:
        """Remember one window, or several."""
        self.keys = np.r_[self.keys, keys]
        self.sketches = np.vstack([self.sketches, sketches])

    def find(self, sketch: Sketches, *own_keys: int) -> tuple[int, float] | None:
        """Return the other window that this one repeats, and the share of its rows."""
        shares = overlaps(sketch, self.sketches)[self._is_rare].max(axis=0, initial=0)
        shares[np.isin(self.keys, own_keys)] = 0
        key, share = int(self.keys[shares.argmax()]), float(shares.max())
        return (key, share) if share >= _REPLAYED else None


def learn(
    windows: Windows, keys: list[int], season: Any, seed: int, by: int | None
) -> tuple[History, list[Change]]:
    """Choose the summaries, find the lasting changes, and set broken windows aside."""
    clock = windows.clock
    seasons = read_season(season, clock, np.array(keys))
    summaries, series, sketches = choose_summaries(windows, keys, seed, by)
    phases = clock.phases(list(seasons.values())[-1], series.keys)
    steps = find_steps(summaries, series, phases, np.random.default_rng(seed))

    def rows_of(part: slice) -> Table:
        return summaries.read(pilot_of(windows, keys[part], seed)[0])

    changes = []
    for at, first, stop, pvalue, evidence in steps:
        before = slice(max(first, at - _DESCRIBED), at)
        after = slice(at, min(stop, at + _DESCRIBED))
        rows = rows_of(before), rows_of(after)
        sizes = series.sizes[before].mean(), series.sizes[after].mean()
        findings = describe(summaries, rows, sizes, evidence, pvalue)
        changes.append(Change.at(clock, keys[at], pvalue, findings))
    if steps:
        summaries = with_reference(summaries, rows_of(slice(steps[-1].at, None)))
    models = Models(summaries, clock, seasons, tuple(keys[step.at] for step in steps))
    history = History.of(models, series, sketches, seed)
    warn_of_broken(history, history.fit(), keys)
    history.received = _latest_records(history, windows)
    return history, changes


def _latest_records(history: History, windows: Windows) -> dict[int, Received]:
    """Return what arrived in the latest windows, to which rows may yet be added."""
    summaries, keys = history.summaries, history.keys[-SUMMED:].tolist()
    records: dict[int, Any] = {key: history.record(key) for key in keys}
    most = ROW_BYTES / 8 / summaries.reference.schema.n_columns * history.clock.is_dated
    small = [key for key in keys[-LASTING:] if records[key].size < most]
    pieces: Any = windows.map(lambda _, rows: add_piece(summaries, None, rows), small)
    for key, (rows, prints) in zip(small, pieces, strict=True):
        table, times = rows.take(slice(None)), rows.times
        records[key] = replace(records[key], prints=prints, rows=table, times=times)
    for key, stretch in zip(keys, history.clock.stretch(np.array(keys)), strict=True):
        records[key].values[-1] += np.log(max(stretch, 0.01))
    return within_budget(records)


def _broken(models: Models, series: Series) -> Bools:
    """Mark the windows that are far from ordinary, a tenth of them at most.

    Each summary's own worst windows are first left out of its variance, so that several
    with one fault do not hide each other. The suspects are then judged as new windows.
    """
    n, n_bad = len(series.keys), max(int(_MOST_BAD * len(series.keys)), 1)
    forecast, errors = Forecast.of(models, series, np.ones(n, bool))
    gaps = models.gaps(series, errors.expected, np.arange(len(forecast.choice)))
    gaps -= np.median(gaps, axis=0)
    variances = np.sort(gaps**2, axis=0)[:-n_bad].mean(axis=0) / _TRIMMED_VARIANCE
    robust = models.standardised(
        series.sizes, forecast.size, errors.expected, gaps, variances, n
    )
    is_suspect = np.isin(np.arange(n), np.argsort(robust.scores)[-n_bad:])
    scores = Forecast.of(models, series, ~is_suspect)[1].scores
    return np.asarray(scores > max(CLEAR_EVIDENCE, scores[~is_suspect].max() + 3))


def warn_of_broken(history: History, errors: ForecastErrors, new: list[int]) -> None:
    """Name the `new` windows that were set aside, each with its worst summary."""
    texts, summaries = [], history.summaries
    for i in np.flatnonzero(~history.is_used & np.isin(history.keys, new)):
        worst = summaries.rules[errors.evidence[i].argmax()]
        what = worst.measure_name(summaries.reference.schema)
        texts.append(f"{history.clock.name(history.keys[i])}, for {what}")
    if texts:
        listed = format_some(texts, separator="; ")
        warn_user(
            f"Some past windows are far from ordinary, and were set aside: {listed}."
        )


def note_length(history: History, alpha: float, *, may_warn: bool) -> None:
    """Say so if alarms rest on the fitted tail."""
    n, needed = int(history.is_used.sum()), math.ceil(1 / (alpha * SINGLE_SHARE)) - 1
    if n < needed:
        (warn_user if may_warn and n * _FAR_TOO_SHORT < needed else add_detail)(
            f"With {n:,} past windows, p-values below {1 / (n + 1) / SINGLE_SHARE:.2g} "
            "come from a fitted tail, and are only approximate. To avoid that at "
            f"alpha={alpha:g}, {needed:,} are needed."
        )


def note_model(history: History, changes: list[Change], is_chosen: bool) -> None:
    """Say which season is used, if any, and which lasting changes were found."""
    given = list(history.seasons)[-1]
    if season := history.forecast.season(history.models) if is_chosen else given:
        add_detail(
            f"Each window is compared with those {season}, at the recent level. "
            "The p-values are approximate."
        )
    if changes:
        starts = format_some([change._name for change in changes], separator="; ")
        add_note(f"The history has lasting changes, from {starts}. See `changes_`.")


def with_reference(summaries: Summaries, rows: Table) -> Summaries:
    """Return the summaries with other rows to describe alarms by."""
    return replace(summaries, reference=drop_unused_levels(rows.take(slice(KEPT_ROWS))))
