"""Warn at the line of the user's own code, and keep the messages for the result."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from .._format import FEWEST_QUOTED, format_list, outline
from ..exceptions import DataWarning

# A warning names at most so many further columns, so that it stays short.
_MOST_NAMED = 4
_PLACEHOLDERS = ("n/a", "na", "null", "none", "missing", "unknown", "#n/a", "#div/0!")
_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Detail(str):
    """A note that changes no reader's conclusion, so a result does not print it."""

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[str]]:
        return str, (str(self),)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Collect the notes and warnings of a block, each only once."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def add_note(message: str) -> bool:
    """Record a note without a warning, and return whether it is new."""
    notes = _NOTES.get()
    is_new = notes is None or message not in notes
    if notes is not None and is_new:
        notes.append(message)
    return is_new


def add_detail(message: str) -> None:
    """Record a note that is kept, but not printed."""
    add_note(Detail(message))


def note_left_out(searched: Iterable[str]) -> None:
    """Say which parts of a search met a limit. Each text says what it did cover."""
    if parts := "; ".join(dict.fromkeys(searched)):
        add_detail(
            f"The search met its limits, and covered only {parts}. This causes no "
            "false alarms, but a change elsewhere may be missed."
        )


def warn_user(message: str, category: type[UserWarning] = DataWarning) -> None:
    """Record a note, and warn from the first caller outside this package."""
    if not add_note(message):
        return
    package = __name__.partition(".")[0]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quote_safely(text: str, n_rows: int) -> str:
    """Quote a value, or only its pattern if it is rare enough to identify a row."""
    is_safe = n_rows >= FEWEST_QUOTED or text.strip().casefold() in _PLACEHOLDERS
    if is_safe or outline(text) == text:
        return f"{text!r:.60}"
    return f"text of the form {outline(text)!r}"


def likewise(names: Sequence[str]) -> str:
    """Name the further columns that a warning holds for, so that one is enough."""
    if not names:
        return ""
    return f" (likewise {format_list(list(map(repr, names)), most=_MOST_NAMED)})"
