"""Migrations of the monitor and its reports. `estimators.py` explains the names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format import format_span
from .._monitor.calendar import NO_SEASON, name_window
from .._monitor.forecast import Models, Series
from .._monitor.history import History
from .._monitor.incidents import Event, Incident, Runs
from .._monitor.summaries import sketch_of
from .._storage import State, migrates, stored
from .._typing import Bools, Ints
from .results import as_rule

_UNCHANGED = "summaries", "keys", "sizes", "values", "sketches", "is_used"


@stored("Baseline")
class Baseline:
    """How release 0.2.0 scored a window. Its monitor drops it on loading."""


@stored("Models")
class OldModels:
    """The clock, the seasons and the cuts of a forecast of release 0.3.0."""


@stored("Season")
class OldSeason:
    """A cycle of `period` windows, in which weekends may have phases of their own."""


@stored("Attendance")
class OldGaps:
    """In which phases of a `season` it was usual for a window to have no rows."""


@migrates("Summaries")
def summaries_to_0_3(state: State) -> State:
    if not isinstance(state["rules"][0], dict):
        return state
    shared: dict[int, Any] = {}
    return state | {"rules": [as_rule(old, shared) for old in state["rules"]]}


@migrates("DriftMonitor")
def monitor_to_0_3(state: State) -> State:
    """Learn a monitor of release 0.2.0 again, from the windows that it stored."""
    state = {"season": None, "tolerance": 0.0} | state
    old = vars(state["_history"]) if "_history" in state else {}
    if not any(isinstance(part, Baseline) for part in old.values()):
        return state
    clock, seed = state.pop("_clock"), state.pop("_seed")
    # The rows are gone, so a replay of these windows cannot be recognised.
    sketches = np.tile(sketch_of(np.empty(0, np.uint64)), (len(old["keys"]), 1))
    models = Models(old.get("summaries") or old["traits"], clock, NO_SEASON)
    series = Series.of(clock, old["keys"], old["sizes"], old["values"])
    history = History.of(models, series, sketches, seed)
    history.fit()
    unusual = state["windows_"][~history.is_used]
    return state | {"_history": history, "unusual_windows_": unusual, "changes_": ()}


@migrates("DriftMonitor")
def monitor_to_0_4(state: State) -> State:
    """The history gains the clock and the seed, and holds its seasons as arrays."""
    state = {"by": None, "ignore": None} | state
    if "_history" not in state or "_clock" not in state:
        return state
    old = vars(state["_history"])
    models, gaps = vars(old["baseline"]).pop("models"), old["attendance"]
    history = History(
        clock=state.pop("_clock"),
        seasons={season.words: _phases(season) for season in models.seasons},
        cuts=models.cuts,
        is_due=~gaps.is_often_empty[_phases(gaps.season)],
        seed=state.pop("_seed"),
        **{key: old[key] for key in _UNCHANGED},
    )
    history.forecast, history.moving_sums = old["baseline"], old["moving_sums"]
    return state | {"_history": history}


def _phases(season: Any) -> Ints:
    day = np.arange(season.period)
    if not season.splits_weekend:
        return day
    return np.concatenate([day] * 5 + [day + season.period] * 2)


@migrates("DriftReport")
def report_to_0_3(state: State) -> State:
    if "_table" in state:
        return state
    names = tuple(map(name_window, state["windows"]))
    parts = (state[key] for key in ("windows", "alarms", "findings"))
    table = {
        "column": np.array(state["_columns"][:-1], dtype=object),
        "pvalue": state["_column_pvalues"][:, :-1].min(axis=0).astype(np.float64),
    }
    added = {"_names": names, "_table": table, "incidents": _incidents(names, *parts)}
    return added | state


def _incidents(
    names: Sequence[str], windows: Any, alarms: Bools, findings: Sequence[Any]
) -> tuple[Incident, ...]:
    """Join the alarms of a report from release 0.2.0. A size that it lacks is NaN."""
    runs, found = Runs(), []
    for i, some in enumerate(findings):
        size = max((float(np.ptp(f.shares)) for f in some if f.shares), default=0)
        event = Event(i, some, size) if alarms[i] else None
        runs.touch(runs.advance(i, event, np.empty(0)))
    for run in runs.touched:
        first, last = run["start"], run["key"]
        span = format_span((names[first], names[last]))
        is_ongoing, size = last == len(names) - 1, run["size"] or float("nan")
        start, end = windows[first], windows[last]
        found.append(Incident(start, end, is_ongoing, size, run["findings"], span))
    return tuple(found)
