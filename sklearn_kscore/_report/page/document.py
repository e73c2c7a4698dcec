"""Lay out the page. It has no script, and its style and pictures are inside it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..._format import Lines, format_pvalue
from ..drawing.findings import draw_finding
from ..drawing.svg import SMALL, Picture, as_data_url, has_matplotlib
from ..findings.finding import Finding, pictures_of
from ..settings import Settings, about_seed, as_call
from .markup import quoted, tag

# A budget of time and of the file's size. Only a monitor's long report reaches it.
_MOST_PICTURES = 40
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1f2328; background: #fff;
  max-width: 72rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: .5rem 0 }
h2 { font-size: 1.2rem; margin: 2rem 0 .6rem; border-bottom: 1px solid #d0d7de }
p { margin: .4rem 0 }
figcaption { white-space: pre-line }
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


class Item(NamedTuple):
    """A sentence, and the picture that shows it."""

    text: str
    picture: Picture | None = None


class Section(NamedTuple):
    """A heading and what stands under it."""

    heading: str
    items: Sequence[Item]


def items_of(findings: Sequence[Finding], alpha: float) -> list[Item]:
    """Return numbered findings, each with its picture if it has one."""
    items = []
    for i, (f, parts) in enumerate(
        zip(findings, pictures_of(findings), strict=True), 1
    ):
        parts["title"] = ""  # the page has it as text
        draw = partial(draw_finding, **parts)
        items.append(
            Item(
                f"{i}. {f.description} (p\xa0=\xa0{format_pvalue(f.pvalue, alpha)})",
                Picture.of(draw) if "shares" in parts else None,
            )
        )
    return items


def page(
    summary: Lines,
    sections: Sequence[Section],
    columns: str,
    notes: Iterable[str],
    settings: Settings | None,
) -> str:
    """Join the parts. `columns` is HTML, and all else is plain text."""
    (verdict, reason), *figures = summary
    parts = [tag("h1", verdict), tag("p", reason)]
    parts += [
        f"<p>{tag('strong', f'{h}:')} {tag('span', t)}</p>" if h else tag("p", t)
        for h, t in figures
    ]
    parts += _sections(sections)
    if columns:
        parts += [tag("h2", "Columns"), columns]
    if listed := "".join(tag("li", note) for note in notes):
        parts += [tag("h2", "Notes"), f"<ul>{listed}</ul>"]
    if settings:
        parts += [tag("h2", "Settings"), tag("pre", as_call(settings))]
        parts.append(tag("p", about_seed(settings), 'class="aside"'))
    head = (
        '<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', verdict)}\n<style>{_STYLE}</style>"
    )
    body = "\n".join(parts)
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n{head}\n</head>\n'
        f"<body>\n{body}\n</body>\n</html>\n"
    )


def _sections(sections: Sequence[Section]) -> Iterator[str]:
    n_pictures = sum(bool(item.picture) for s in sections for item in s.items)
    room = _MOST_PICTURES if n_pictures and has_matplotlib() else 0
    if n_pictures > room:
        why = "The pictures are left out, because matplotlib is not installed."
        why = (
            f"Only the first {room} of {n_pictures:,} pictures are drawn."
            if room
            else why
        )
        yield tag("p", why, 'class="aside"')
    for heading, items in sections:
        figures = []
        for text, picture in items:
            image, is_wide = "", True
            if picture and room:
                room, is_wide = room - 1, picture.size != SMALL
                image = f'<img src="{as_data_url(picture)}" alt={quoted(text)}>'
            kind = ' class="wide"' if is_wide else ""
            figures.append(f"<figure{kind}>{tag('figcaption', text)}{image}</figure>")
        if figures:
            yield f'{tag("h2", heading)}\n<div class="items">{"".join(figures)}</div>'
