"""The sections of a result, and the text that they make."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._format import format_pvalue, html_tag, writable
from .drawing.findings import draw_finding
from .findings.finding import Finding, printed
from .table.html import TableView

# A finding's p-value is printed unless it is this many times below alpha.
_BEYOND_DOUBT = 10


class Item(NamedTuple):
    """An entry of a section, with a function to `draw` its picture on given axes.

    It is printed if it has a `line`, is on the page if it has a `caption`, and is a
    panel of the figure if it has a `title`. An empty title leaves the picture's own.
    """

    draw: Callable[[Any], object] | None = None
    line: str | None = None
    caption: str | None = None
    title: str | None = None
    is_wide: bool = False


class Section(NamedTuple):
    """A heading with what follows it: a sentence, some items, or the table of columns.

    All of it is plain text. On the page, items take the place of the sentence. The
    sentence of a headline also stands above the figure.
    """

    heading: str = ""
    text: str = ""
    items: Sequence[Item] = ()
    table: TableView | None = None
    is_headline: bool = False

    @property
    def leads(self) -> bool:
        """Whether it belongs with the verdict, above any notes."""
        return self.is_headline or self.heading == "Design"


def headline(heading: str, text: str) -> Section:
    """Return a section that gives a verdict."""
    return Section(heading, text, is_headline=True)


def picture(caption: str, draw: Callable[[Any], object]) -> Item:
    """Return a picture for both the page and the figure."""
    return Item(draw, caption=f"{caption}.", title=caption)


def is_doubtful(pvalue: float, alpha: float) -> bool:
    """Tell whether a p-value is near enough to `alpha` for a reader to need it."""
    return not pvalue <= alpha / _BEYOND_DOUBT


def finding_items(
    findings: Sequence[Finding],
    alpha: float,
    n_panels: int = 0,
    line: str = "{number}. {text}{p}",
) -> list[Item]:
    """List findings: all on the page, the chief ones in print, the first as panels."""
    chief, items = printed(findings), []
    for number, finding in enumerate(findings, 1):
        text, p = finding.description, format_pvalue(finding.pvalue, alpha)
        said = f" (p = {p})" if is_doubtful(finding.pvalue, alpha) else ""
        flat = line.format(number=number, text=" ".join(text.splitlines()), p=said)
        items.append(
            Item(
                partial(draw_finding, **finding._picture) if finding._picture else None,
                line=flat if finding in chief else None,
                caption=f"{number}. {text} (p\xa0=\xa0{p})",
                title=text if number <= n_panels else None,
            )
        )
    if n_more := len(findings) - len(chief):
        items.append(Item(line=f"and {n_more} more in `findings`."))
    return items


def _printed(sections: Sequence[Section]) -> list[tuple[str, str, list[str]]]:
    """Return the heading, the sentence and the lines of each section that has text."""
    parts = [
        (s.heading, s.text, [item.line for item in s.items if item.line])
        for s in sections
    ]
    return [(heading, text, lines) for heading, text, lines in parts if text or lines]


def as_text(sections: Sequence[Section]) -> str:
    """Lay the sections out for `print`."""
    rows = []
    for heading, text, lines in _printed(sections):
        rows.append(" ".join(filter(None, [heading and f"{heading}:", text])))
        rows += [f"  {line}" for line in lines]
    return writable("\n".join(rows))


def as_notebook_table(sections: Sequence[Section]) -> str:
    """Lay out as HTML what `print` shows. Whatever came from the data stays text."""
    rows = ""
    for heading, text, lines in _printed(sections):
        body = "\n".join([text, *lines]).strip()
        cells = html_tag("th", heading, 'style="text-align:left;vertical-align:top"')
        cells += html_tag("td", body, 'style="text-align:left;white-space:pre-wrap"')
        rows += f"<tr>{cells}</tr>"
    return f'<table class="sklearn-kscore-result">{rows}</table>'
