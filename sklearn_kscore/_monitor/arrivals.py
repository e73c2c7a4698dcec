"""Tell which windows can be used, and which are stray, missing or cut short."""

from typing import Any

import numpy as np

from .._format import format_count, format_some, format_span
from .._input.notes import add_note, warn_user
from .calendar import FEWEST_WINDOWS, LASTING, MOST_WINDOWS, Clock, stretches
from .history import History
from .windows import LocalWindows, Windows

# A window with this share of its usual rows counts as complete.
COMPLETE = 0.8
# Rows apart from all others are stray if they fill less than this share of a window, or
# fill only a few windows more than a year away. Both are conventions.
_FEW, _YEAR = 0.1, 366 * 86400


def _stray_keys(
    clock: Clock, sizes: dict[int, int], known: tuple[int, int, float] | None = None
) -> list[int]:
    """Return the windows whose times must be wrong.

    `known` has the first and the last window that were due, and the usual size.
    Without it, the longest stretch of these rows stands for them.
    """
    if not (sizes and clock.is_dated):
        return []
    parts, counts = stretches(list(sizes), LASTING), np.array(list(sizes.values()))
    totals = [sum(sizes[key] for key in part.tolist()) for part in parts]
    main = parts[np.argmax(totals)]
    first, last, usual = known or (main[0], main[-1], counts @ counts / counts.sum())
    year, found = _YEAR / np.diff(clock.edges(np.arange(2)))[0], []
    for stretch, total in zip(parts, totals, strict=True):
        distance = max(first - stretch[-1], stretch[0] - last)
        is_far = distance > year and len(stretch) < FEWEST_WINDOWS
        if distance > LASTING and (is_far or total < _FEW * usual):
            found += stretch.tolist()
    return found


def keys_to_learn(windows: Windows) -> list[int]:
    """Return the keys of the windows to learn from."""
    keys, clock = list(windows.sizes), windows.clock
    if strays := _stray_keys(clock, windows.sizes):
        warn_user(f"Some rows were not learned: {_name_strays(windows, strays)}.")
        keys = sorted(set(keys) - set(strays))
    if not clock.is_dated and (left := sum(windows.sizes.values()) % clock.length):
        keys.pop()
        add_note(
            f"The next window has {format_count(left, 'row')}, and waits for more."
        )
    if len(keys) > MOST_WINDOWS:
        add_note(f"Only the latest {MOST_WINDOWS} of {len(keys):,} windows are used.")
    return keys[-MOST_WINDOWS:]


def keys_in_time(
    history: History, windows: LocalWindows, due: list[int] | None
) -> tuple[list[int], list[tuple[str, float]]]:
    """Return the windows whose times are credible, and say which rows have none.

    `due` has further windows that were due, or is None if any may be.
    """
    sizes, (n_untimed, fault) = windows.sizes, windows.untimed
    total, usual = sum(sizes.values()) + n_untimed, history.forecast.size
    known = int(history.keys[0]), max([int(history.keys[-1]), *(due or [])]), usual
    is_free = due is None and total >= usual / 2
    strays = _stray_keys(history.clock, sizes, None if is_free else known)
    faults = []
    if n_untimed:
        text = f"{format_count(n_untimed, 'row')} without a time, since {fault}"
        faults.append((text, n_untimed / total))
    if strays:
        n_stray = sum(sizes[key] for key in strays)
        faults.append((_name_strays(windows, strays), n_stray / total))
    return sorted(set(sizes) - set(strays)), faults


def _name_strays(windows: Windows, strays: list[int]) -> str:
    count = format_count(sum(windows.sizes[key] for key in strays), "row")
    dates = format_some(list(map(windows.clock.name, strays)), separator="; ")
    return f"{count} with a time far from all others, in {dates}"


def name_gaps(clock: Clock, ends: list[Any]) -> str:
    """Name the periods without rows, given the first and the last window of each."""
    gaps = [format_span(map(clock.name, pair)) for pair in ends]
    return f"No rows are in these periods: {format_some(gaps, separator='; ')}."


def warn_if_cut_short(history: History, windows: LocalWindows, size: int) -> None:
    """Say so if the last window seems to have ended early."""
    clock, key = windows.clock, max(windows.sizes)
    usual_size, is_cut = history.like(key).sizes.mean(), size < clock.length
    if clock.is_dated:
        start, end = clock.edges(np.array([key, key + 1]))
        reached = (windows.times.max() - start) / (end - start)
        is_cut = max(size / usual_size, reached) < COMPLETE
    if is_cut:
        warn_user(
            f"The last window, {clock.name(key)}, may be incomplete: it has {size:,} "
            f"rows, and {usual_size:,.0f} are usual. It was judged as it is."
        )
