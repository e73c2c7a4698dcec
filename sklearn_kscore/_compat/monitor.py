"""Migrations of the monitor and its reports. `estimators.py` explains the names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format import format_span
from .._monitor.forecast import Models
from .._monitor.incidents import Event, Incident, Runs
from .._monitor.learning import history_of
from .._monitor.replays import sketch_of
from .._monitor.seasons import Season
from .._monitor.windows import name_window
from .._storage import State, migrates, stored
from .._typing import Bools
from .results import as_rule


@stored("Baseline")
class Baseline:
    """How release 0.2.0 scored a window. Its monitor drops it on loading."""


@migrates("Summaries")
def summaries_to_0_3(state: State) -> State:
    if not isinstance(state["rules"][0], dict):
        return state
    shared: dict[int, Any] = {}
    return state | {"rules": [as_rule(old, shared) for old in state["rules"]]}


@migrates("History")
def history_to_0_4(state: State) -> State:
    names = {"traits": "summaries", "runs": "moving_sums"}
    names |= {"usual": "forecast", "baseline": "forecast", "attendance": "usual_gaps"}
    return {names.get(name, name): value for name, value in state.items()}


@migrates("DriftMonitor")
def monitor_to_0_3(state: State) -> State:
    """Learn a monitor of release 0.2.0 again, from the windows that it stored."""
    state = {"season": None, "tolerance": 0.0} | state
    if not isinstance(getattr(state.get("_history"), "forecast", None), Baseline):
        return state
    old, clock = state["_history"], state["_clock"]
    # The rows are gone, so a replay of these windows cannot be recognised.
    sketches = np.tile(sketch_of(np.empty(0, np.uint64)), (len(old.keys), 1))
    models, series = Models(clock, [Season()]), old.series.per_duration(clock)
    history = history_of(old.summaries, models, series, sketches, state["_seed"])
    unusual = state["windows_"][~history.is_used]
    return state | {"_history": history, "unusual_windows_": unusual, "changes_": ()}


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
    for i, own in enumerate(findings):
        size = max((abs(f.shares[1] - f.shares[0]) for f in own if f.shares), default=0)
        runs.advance(Event(i, own, size) if alarms[i] else None, None)
    for run in runs.touched:
        first, last = run["start"], run["key"]
        span = format_span((names[first], names[last]))
        is_ongoing, size = last == len(names) - 1, run["size"] or float("nan")
        found.append(
            Incident(
                windows[first], windows[last], is_ongoing, size, run["findings"], span
            )
        )
    return tuple(found)
