"""Numbers and lines as people read them, in text and in HTML."""

import datetime as dt
from html import escape
from typing import TypeAlias

import numpy as np

# A heading and what follows it.
Line: TypeAlias = tuple[str, str]
Lines: TypeAlias = list[Line]


def format_pvalue(pvalue: float, alpha: float) -> str:
    """Round a p-value, but never across `alpha`."""
    for digits in range(2, 17):
        text = f"{pvalue:.{digits}g}"
        if (float(text) <= alpha) == (pvalue <= alpha):
            break
    return text


def as_text(lines: Lines) -> str:
    """Join the lines for `print`."""
    return "\n".join(f"{heading}: {text}" for heading, text in lines)


def as_html(lines: Lines) -> str:
    """Lay the lines out for a notebook. Whatever came from the data stays text."""
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(heading)}</th>'
        f'<td style="text-align:left">{escape(text)}</td></tr>'
        for heading, text in lines
    )
    return f'<table class="sklearn-kscore-result">{rows}</table>'


def format_value(value: float, kind: str, style: str, digits: int = 10) -> str:
    """Show a number or a date as the user's table does."""
    if kind == "date":
        moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=round(value, 3))
        text = moment.isoformat(" ").removesuffix("000")
        return f"{text} UTC" if style == "zoned" else text.removesuffix(" 00:00:00")
    if style in ("duration", "time"):
        span = str(dt.timedelta(seconds=abs(round(value, 6))))
        return "-" * (value < 0) + span
    if style == "boolean" and value in (0, 1):
        return str(bool(value))
    if value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        is_grouped = abs(whole) >= 10_000
        return f"{whole:0{style}}" if style.isdigit() else f"{whole:{',' * is_grouped}}"
    if abs(value) < 2**24 and float(np.float32(value)) == value:
        value = float(str(np.float32(value)))
    return f"{value:{',' * (abs(value) >= 10_000)}.{digits}g}"
