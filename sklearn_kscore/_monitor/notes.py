"""Tell the user what is odd about a history, or about the windows of a scan."""

import math
from collections.abc import Sequence

import numpy as np

from .._format import format_some, format_span
from .._input.audit.text import audit_text
from .._input.notes import add_note, warn_user
from .history import SINGLE_SHARE, History
from .windows import Clock, LocalWindows

_MOST_NAMED = 5
# A history that is this many times too short for `alpha` gets a warning.
_FAR_TOO_SHORT = 5


def _listed(texts: Sequence[str]) -> str:
    return format_some(texts, _MOST_NAMED, "; ")


def note_length(history: History, alpha: float, *, may_warn: bool) -> None:
    """Say so if alarms rest on the fitted tail."""
    n, needed = int(history.is_used.sum()), math.ceil(1 / (alpha * SINGLE_SHARE)) - 1
    if n < needed:
        (warn_user if may_warn and n * _FAR_TOO_SHORT < needed else add_note)(
            f"With {n:,} past windows, p-values below {1 / (n + 1) / SINGLE_SHARE:.2g} "
            "come from a fitted tail, and are only approximate. To avoid that at "
            f"alpha={alpha:g}, {needed:,} are needed."
        )


def note_history(history: History, clock: Clock, new: Sequence[int]) -> None:
    """Point out bad `new` windows, and columns that cannot be watched."""
    summaries, schema = history.summaries, history.summaries.reference.schema
    bad = np.flatnonzero(~history.is_used & np.isin(history.keys, new))
    if len(bad):
        texts = [
            f"{clock.name(history.keys[i])}, for "
            f"{summaries.rules[history.worst[i]].measure_name(schema)}"
            for i in bad
        ]
        warn_user(
            "Some past windows are far from ordinary, and were set aside: "
            f"{_listed(texts)}."
        )
    audit_text(summaries.reference, np.zeros(len(summaries.reference), np.intp), None)


def note_model(history: History, is_chosen: bool) -> None:
    """Say which season is used, if any, and which lasting changes were found."""
    forecast = history.forecast
    season = (
        forecast.season(history.summaries) if is_chosen else forecast.models.seasons[-1]
    )
    if season.words:
        add_note(
            f"Each window is compared with those {season.words}, at the recent level. "
            "The p-values are approximate."
        )
    if history.changes:
        starts = _listed([change._name for change in history.changes])
        add_note(f"The history has lasting changes, from {starts}. See `changes_`.")


def note_gaps(clock: Clock, missing: Sequence[int], *, is_scan: bool) -> None:
    """Name the periods without rows."""
    runs = (
        np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1) if missing else []
    )
    gaps = [format_span(map(clock.name, run[[0, -1]])) for run in runs]
    if gaps:
        (warn_user if is_scan else add_note)(
            f"No rows are in these periods: {_listed(gaps)}."
        )


def note_last_window(windows: LocalWindows, usual_size: float) -> None:
    """Say so if the last window seems to have ended early."""
    clock, (key, size) = windows.clock, max(windows.sizes.items())
    if clock.unit == "rows":
        is_cut = size < clock.length
    else:
        start, end = clock.edges(np.array([key, key + 1]))
        is_cut = size < 0.8 * usual_size and windows.times.max() < start + 0.8 * (
            end - start
        )
    if is_cut:
        warn_user(
            f"The last window, {clock.name(key)}, may be incomplete: it has {size:,} "
            f"rows, and {usual_size:,.0f} are usual. It was judged as it is."
        )
