"""A result as one HTML page. It has no script, and holds its own style and pictures."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._format import html_attribute, html_tag
from .drawing.axes import trim
from .sections import Item, Section
from .settings import Settings, about_seed, as_call

# A budget of time and of the file's size. Only a monitor's long report reaches it.
_MOST_PICTURES = 40
# Inches. At the width of a phone, a small picture's labels can still be read.
_SMALL, _WIDE = (5.2, 3.2), (11.0, 5.0)
# The browser sets the text, in any script. The salt makes the file the same each time.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "page", "svg.image_inline": True}
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1f2328; background: #fff;
  max-width: 72rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere }
header { font-size: 1.2rem; color: #57606a }
h1 { font-size: 1.7rem; margin: .5rem 0 }
h2 { font-size: 1.2rem; margin: 2rem 0 .6rem; border-bottom: 1px solid #d0d7de }
p { margin: .4rem 0 }
figcaption, p, li { white-space: pre-wrap }
.aside { color: #57606a; font-size: .875rem }
.items { display: grid; gap: 1.2rem 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
figure { margin: 0 }
figure.wide { grid-column: 1 / -1 }
img { display: block; width: 100%; height: auto; margin-top: .3rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .85rem; width: 100%;
  font-variant-numeric: tabular-nums }
th, td { padding: .3rem .4rem; text-align: right; border-bottom: 1px solid #e6e9ed }
td { white-space: nowrap }
thead th { vertical-align: bottom; overflow-wrap: break-word; max-width: 9rem }
th:first-child, .words { text-align: left }
tbody th, td.words { font-weight: normal; white-space: normal; min-width: 5rem }
tr.moved th { font-weight: 600; box-shadow: inset 3px 0 #7b3294 }
summary { cursor: pointer; margin: .6rem 0 }
pre { background: #f6f8fa; padding: .7rem; font-size: .85rem; white-space: pre-wrap }
@media screen and (max-width: 56rem) {
  thead { display: none }
  tr { display: grid; gap: 0 1.2rem; padding: .4rem 0; border-bottom: 1px solid #d0d7de;
    grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)) }
  tbody th { grid-column: 1 / -1; font-size: 1rem }
  th, td { border: 0; padding: 0 .4rem }
  td { display: flex; justify-content: space-between; gap: 1rem; white-space: normal }
  td::before { content: attr(data-label); color: #57606a; text-align: left }
}
@media print { figure, tr { break-inside: avoid } .scroll { overflow: visible } }
"""


def as_page(
    sections: Sequence[Section],
    notes: Iterable[str],
    settings: Settings | None,
    title: str | None = None,
) -> str:
    """Lay out the sections, of which the first is the verdict, and then the rest."""
    verdict, *others = (s for s in sections if s.text or s.items or s.table)
    parts = [html_tag("h1", verdict.heading), html_tag("p", verdict.text)]
    if title is not None:
        parts.insert(0, html_tag("header", str(title)))
    parts += _body(others)
    if listed := "".join(html_tag("li", note) for note in notes):
        parts += [html_tag("h2", "Details"), f"<ul>{listed}</ul>"]
    if settings:
        parts += [html_tag("h2", "Settings"), html_tag("pre", as_call(settings))]
        parts.append(html_tag("p", about_seed(settings), 'class="aside"'))
    head = (
        '<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{html_tag('title', str(title or verdict.heading))}\n<style>{_STYLE}</style>"
    )
    body = "\n".join(parts)
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n{head}\n</head>\n'
        f"<body>\n{body}\n</body>\n</html>\n"
    )


def _body(sections: Sequence[Section]) -> Iterator[str]:
    pictures = [
        item for s in sections for item in s.items if item.caption and item.draw
    ]
    drawn = pictures[:_MOST_PICTURES] if pictures and _has_matplotlib() else []
    for heading, text, items, table, _ in sections:
        content = table.to_html() if table else ""
        if figures := [_figure(item, item in drawn) for item in items if item.caption]:
            content += f'<div class="items">{"".join(figures)}</div>'
        if content:
            yield html_tag("h2", heading) + content if heading else content
        elif text:
            lead = html_tag("strong", f"{heading}: ") if heading else ""
            yield f"<p>{lead}{html_tag('span', text)}</p>"
    if len(drawn) < len(pictures):
        why = "The pictures are left out, because matplotlib is not installed."
        if drawn:
            why = (
                f"Only the first {len(drawn)} of {len(pictures):,} pictures are drawn."
            )
        yield html_tag("p", why, 'class="aside"')


def _figure(item: Item, is_drawn: bool) -> str:
    caption, image = item.caption or "", ""
    if is_drawn:
        image = f'<img src="{_as_data_url(item)}" alt={html_attribute(caption)}>'
    kind = ' class="wide"' if item.is_wide or not is_drawn else ""
    return f"<figure{kind}>{html_tag('figcaption', caption)}{image}</figure>"


def _has_matplotlib() -> bool:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        return False
    return True


def _as_data_url(item: Item) -> str:
    """Draw a picture in matplotlib's default style, whatever the user has set.

    It does without pyplot, so no figure stays open.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    assert item.draw is not None
    file = io.BytesIO()
    with style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(_WIDE if item.is_wide else _SMALL, layout="constrained")
        item.draw(figure.subplots())
        for ax in figure.axes:
            trim(ax)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
