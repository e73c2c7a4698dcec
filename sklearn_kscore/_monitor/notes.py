"""Tell the user what is odd about a history, or about the windows of a scan."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata

from .._features.rules import LocationChange
from .._input.audit.text import audit_text
from .._input.notes import add_note, warn_user
from .history import SINGLE_SHARE, History
from .windows import Clock, LocalWindows

_MOST_NAMED = 5
# A history that is this many times too short for `alpha` gets a warning.
_FAR_TOO_SHORT = 5
# A level whose rank correlation with time is this high in so many windows is a trend.
_STEADY_TREND, _FEWEST_FOR_TREND = 0.95, 10


def _listed(texts: Sequence[str]) -> str:
    rest = len(texts) - _MOST_NAMED
    return "; ".join(texts[:_MOST_NAMED]) + f"; and {rest:,} more" * (rest > 0)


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
    n = len(history.keys)
    for rule, values in zip(summaries.rules, history.values.T, strict=True):
        if (
            isinstance(rule, LocationChange)
            and n >= _FEWEST_FOR_TREND
            and np.ptp(values)
        ):
            if abs(np.corrcoef(rankdata(values), np.arange(n))[0, 1]) > _STEADY_TREND:
                warn_user(
                    f"Column {schema.name(rule.subject)!r} moves one way all through "
                    "the history, so new windows will alarm. If it is a time or an ID, "
                    "drop it."
                )


def note_gaps(clock: Clock, keys: Sequence[int], *, is_scan: bool) -> None:
    """Name the periods without rows."""
    gaps = [
        " to ".join(map(clock.name, sorted({before + 1, after - 1})))
        for before, after in pairwise(keys)
        if after > before + 1
    ]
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
