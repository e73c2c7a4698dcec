"""Learn a history from its windows, and add later windows to it."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.notes import add_note
from .._input.reading.alignment import drop_unused_levels, stack_tables
from .._input.reading.tables import Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import largest
from .._report.findings.rows import Candidate, Compared
from .._report.findings.survey import Survey
from .._typing import Bools, Floats, Ints
from .changes import LASTING, Change, Step, find_steps
from .choosing import choose_summaries, pilot_of
from .explain import whole_window, with_segment
from .forecast import Forecast, ForecastErrors, Models, Series, standardised
from .history import History
from .moving_sums import MovingSums
from .replays import Sketches, find_replay, usual_repeats
from .rules import Size, Ties, Unseen
from .seasons import UsualGaps, read_season
from .summaries import KEPT_ROWS, Summaries
from .windows import Clock, Windows

# The memory of a fitted monitor is bounded by this many windows. With fewer than the
# second number, no variance can be estimated.
MOST_WINDOWS, FEWEST_WINDOWS = 500, 6
# A change is described by the rows of at most four weeks of days on each side.
_DESCRIBED = 28
# A summary has kept its change in a window if its z-score is this large, the same way.
_STILL_CHANGED = 2
# At most this share of a history is set aside, for this much evidence of a fault. Both
# are empirical, from benchmarks/monitor.py.
_MOST_BAD, _BAD_EVIDENCE = 0.1, 14
# Without its outer tenth, a normal sample has this share of its variance.
_TRIMMED_VARIANCE = 0.62


def learn(windows: Windows, keys: list[int], season: Any, seed: int) -> History:
    """Choose the summaries, find the lasting changes, and set broken windows aside."""
    clock = windows.clock
    seasons = read_season(season, clock, np.array(keys))
    summaries, values, sketches = choose_summaries(windows, keys, seed)
    sizes = np.array([windows.sizes[key] for key in keys], np.float64)
    series, rng = Series(np.array(keys), sizes, values), np.random.default_rng(seed)
    series = series.per_duration(clock)
    steps = find_steps(summaries, series, seasons[-1].phases(clock, series.keys), rng)
    changes = [_described(step, summaries, series, windows, seed) for step in steps]
    if steps:
        recent = summaries.read(pilot_of(windows, keys[steps[-1].at :], seed)[0])
        summaries = _with_reference(summaries, recent)
    models = Models(clock, seasons, tuple(keys[step.at] for step in steps))
    history = history_of(summaries, models, series, sketches, seed)
    return replace(history, changes=changes)


def history_of(
    summaries: Summaries, models: Models, series: Series, sketches: Sketches, seed: int
) -> History:
    """Set the broken windows aside, and forecast from the others."""
    is_used = ~_broken(summaries, models, series)
    usual_gaps = UsualGaps.of(models.clock, series.keys)
    return _fitted(summaries, models, series, is_used, sketches, usual_gaps, seed)[0]


def _fitted(
    summaries: Summaries,
    models: Models,
    series: Series,
    is_used: Bools,
    sketches: Sketches,
    usual_gaps: UsualGaps,
    seed: int,
) -> tuple[History, ForecastErrors]:
    is_used = is_used | (is_used.sum() < FEWEST_WINDOWS - 1)
    forecast, errors = Forecast.of(summaries, models, series, is_used)
    sums = MovingSums.of(summaries, errors.z[is_used], seed)
    (keys, sizes, values), worst = series, errors.evidence.argmax(1)
    history = History(
        summaries,
        keys,
        sizes,
        values,
        is_used,
        worst,
        forecast,
        sums,
        sketches,
        usual_gaps,
    )
    return history, errors


def _broken(summaries: Summaries, models: Models, series: Series) -> Bools:
    """Mark the windows that are far from ordinary, a tenth of them at most.

    Each summary's own worst windows are first left out of its variance, so that several
    with one fault do not hide each other. The suspects are then judged as new windows.
    """
    n, n_bad = len(series.keys), max(int(_MOST_BAD * len(series.keys)), 1)
    forecast, errors = Forecast.of(summaries, models, series, np.ones(n, bool))
    gaps = forecast.gaps(summaries, series, errors.expected)
    gaps -= np.median(gaps, axis=0)
    variances = np.sort(gaps**2, axis=0)[:-n_bad].mean(axis=0) / _TRIMMED_VARIANCE
    robust = standardised(
        summaries, series.sizes, forecast.size, errors.expected, gaps, variances, n
    )
    is_suspect = np.isin(np.arange(n), np.argsort(robust.scores)[-n_bad:])
    scores = Forecast.of(summaries, models, series, ~is_suspect)[1].scores
    return np.asarray(scores > max(_BAD_EVIDENCE, scores[~is_suspect].max() + 3))


def _with_reference(summaries: Summaries, rows: Table) -> Summaries:
    return replace(summaries, reference=drop_unused_levels(rows.take(slice(KEPT_ROWS))))


def _described(
    step: Step, summaries: Summaries, series: Series, windows: Windows, seed: int
) -> Change:
    first, stop = (
        max(step.first, step.at - _DESCRIBED),
        min(step.stop, step.at + _DESCRIBED),
    )
    sides = series.take(slice(first, step.at)), series.take(slice(step.at, stop))
    tables = [
        summaries.read(pilot_of(windows, s.keys.tolist(), seed)[0]) for s in sides
    ]
    labels = np.repeat([0, 1], list(map(len, tables)))
    rows = Compared(stack_tables(tables), labels == 1, np.ones(len(labels)))
    least = max(step.evidence.max() / 4, min(step.evidence.max(), _BAD_EVIDENCE))
    candidates = shortlist(
        Candidate(
            summaries.rules[i], float(step.evidence[i]), float(summaries.log_priors[i])
        )
        for i in np.flatnonzero(step.evidence >= least).tolist()
        if not isinstance(summaries.rules[i], Size | Ties)
    )
    named = [with_segment(candidate, rows) for candidate in candidates]
    rules = [candidate.rule for candidate in choose(named, rows, least)]
    survey = Survey(rules, rows, len(labels))
    sums, names = (
        survey(rows.cells.table, labels, rows.weights),
        ("the rows before", "the rows after"),
    )
    findings = survey.findings(
        sums, [step.pvalue] * len(rules), names, summaries.single
    )
    if isinstance(summaries.rules[-1], Size) and step.evidence[-1] >= least:
        before, after = (side.sizes.mean() for side in sides)
        text = (
            f"a window has {after:,.0f} rows on average, against {before:,.0f} before"
        )
        size = 1 - min(before, after) / max(before, after)
        findings += (replace(whole_window(text, "size", step.pvalue), _size=size),)
    key = int(series.keys[step.at])
    return _change(windows.clock, key, step.pvalue, largest(findings))


def _change(clock: Clock, key: int, pvalue: float, findings: Any) -> Change:
    return Change(clock.starts(np.array([key]))[0], pvalue, findings, clock.name(key))


def _latest(keys: Ints) -> Ints:
    """Keep the latest windows, and of two with one key the one given later."""
    return len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1][-MOST_WINDOWS:]


def extend(
    history: History, windows: Windows, keys: list[int], alpha: float, seed: int
) -> History:
    """Add windows. Broken ones are set aside, unless their change has lasted."""
    summaries, forecast = history.summaries, history.forecast
    series, sketches = history.series, history.sketches
    is_used, since = history.is_used.tolist(), series.take(slice(0))
    last = None

    def take_in(key: int, window: Table) -> None:
        nonlocal summaries, series, sketches, since, last
        summaries = summaries.watching(window, series.values)
        own, sketch = history.observe(summaries, key, window)
        # An alarm alone is not enough: leaving out every ordinary window that alarms
        # would make the later false alarms ever more frequent.
        pvalue = history.pvalue(history.errors(own, since).scores.item())
        is_broken = pvalue <= min(alpha, 0.5 / (len(forecast.scores) + 1))
        usual = usual_repeats(sketches)
        is_broken |= bool(find_replay(key, sketch, series.keys, sketches, usual))
        is_used.append(not is_broken)
        since = since if is_broken or key <= history.keys[-1] else since.then(own)
        sketches, series = np.vstack([sketches, sketch]), series.then(own)
        summaries, last = summaries.having_seen(window), window

    windows.map(take_in, keys)
    kept = _latest(series.keys)
    series = series.take(kept)
    unchanged = sketches[kept], history.usual_gaps, seed
    used, changes = np.array(is_used)[kept], list(history.changes)
    new, errors = _fitted(summaries, forecast.models, series, used, *unchanged)
    n_lasted = _lasted(
        errors.z, used, series.keys > max(forecast.models.cuts, default=-np.inf)
    )
    if last is not None and n_lasted:
        key, evidence = int(series.keys[-n_lasted]), errors.evidence[-1]
        pvalue = new.pvalue(errors.scores[-n_lasted:].max())
        explainer = new.explainer(int(series.keys[-1]), last, series.take(slice(0)))
        chosen = explainer.unusual(errors.of(-1), evidence.max() / 2)
        findings = largest(
            explainer.finding(c.rule, c.position, pvalue) for c in chosen
        )
        changes.append(_change(windows.clock, key, pvalue, findings))
        add_note(
            f"A change has lasted for {n_lasted} windows, and is now the new normal. "
            f"{changes[-1]}."
        )
        used[-n_lasted:] = True
        # A category was new only once, and its own share is watched from here on.
        series.values[-n_lasted:, [isinstance(r, Unseen) for r in summaries.rules]] = 0
        models = replace(forecast.models, cuts=(*forecast.models.cuts, key))
        rows = summaries.read(last).take(
            np.random.default_rng(seed).permutation(len(last))
        )
        new = _fitted(
            _with_reference(summaries, rows), models, series, used, *unchanged
        )[0]
    return replace(new, changes=changes)


def _lasted(z: Floats, is_used: Bools, is_recent: Bools) -> int:
    """Return for how many windows a change has lasted; 0 if for too few.

    It must begin with a broken window, and have broken most windows since.
    """
    is_changed = (z * np.sign(z[-1]) > _STILL_CHANGED) & is_recent[:, None]
    longest = int(is_changed[::-1].cumprod(axis=0).sum(axis=0).max())
    is_broken = ~is_used[len(z) - longest :]
    n_lasted = longest - int(is_broken.argmax()) if is_broken.any() else 0
    return n_lasted * bool(n_lasted >= LASTING and is_broken.sum() > n_lasted / 2)
