"""Numbers and lines as people read them, in text and in HTML."""

from html import escape
from typing import TypeAlias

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
