"""Phrases that several warnings share."""

from collections.abc import Sequence

from ..._format import FEWEST_QUOTED, format_list, outline

# A warning names at most so many further columns, so that it stays short.
_MOST_NAMED = 4
_PLACEHOLDERS = ("n/a", "na", "null", "none", "missing", "unknown", "#n/a", "#div/0!")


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
