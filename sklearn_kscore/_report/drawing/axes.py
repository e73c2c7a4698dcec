"""What all pictures share: the colours, the axes, and text that stays text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._format import writable
from ..._typing import Bools, Floats

# The samples take these colours in order. They are Okabe and Ito's, which colour-blind
# readers can tell apart. No sample has the colour that marks a significant thing.
SAMPLES = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"
MARKED, PLAIN, SHADES = "#7B3294", "#9AA5B1", "Purples"
# Users' names must not be read as TeX or mathtext.
_LITERAL = {"parse_math": False, "usetex": False}
# The characters that fit beside an axis, across a panel, and across a figure.
_LONGEST_LABEL, PANEL_WIDTH, _HEADING_WIDTH = 36, 58, 100


def pyplot() -> Any:
    """Import matplotlib, or say how to install it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib: run `pip install matplotlib`, or "
            '`pip install ".[plot]"` in a clone of sklearn-kscore.'
        ) from error
    return plt


def panels(are_wide: Sequence[bool]) -> tuple[Any, list[Any]]:
    """Return a new figure, with axes in two columns and then the wide ones below.

    If the narrow ones are odd in number, the first takes both columns.
    """
    narrow = [i for i, is_wide in enumerate(are_wide) if not is_wide]
    wide = [i for i, is_wide in enumerate(are_wide) if is_wide]
    places = narrow[: len(narrow) % 2] + narrow + np.repeat(wide, 2).tolist()
    rows = np.reshape(places, (-1, 2)).tolist()
    heights = [6.0 if row[0] in wide else 3.7 for row in rows]
    figure = pyplot().figure(figsize=(11, 0.5 + sum(heights)), layout="constrained")
    axes = figure.subplot_mosaic(rows, height_ratios=heights) if rows else {}
    return figure, [axes[i] for i in range(len(are_wide))]


def trim(ax: Any) -> None:
    """Remove the frame's top and right."""
    ax.spines[["top", "right"]].set_visible(False)


def as_percent(axis: Any) -> None:
    """Label the x or the y axis in percent."""
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def scale_shares(ax: Any, highest: float) -> None:
    """Scale the y axis for shares up to `highest`. It never goes past 100%."""
    ax.set_ylim(0, min(1.05 * highest, 1) or 1)
    as_percent(ax.yaxis)


def _shorten(name: object) -> str:
    text = writable(" ".join(str(name).splitlines()))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def draw_bars(ax: Any, names: Sequence[Any], lengths: Floats, marked: Bools) -> Any:
    """Draw named horizontal bars, the first at the top."""
    places = np.arange(len(names))
    bars = ax.barh(places, lengths, color=np.where(marked, MARKED, PLAIN).tolist())
    ax.set_yticks(places, list(map(_shorten, names)), **_LITERAL)
    # Axes that share this one show the same names, on ticks of their own.
    for sibling in ax.get_shared_y_axes().get_siblings(ax):
        for tick in sibling.yaxis.get_major_ticks(len(names)):
            tick.label1.set(**_LITERAL)
            tick.label2.set(**_LITERAL)
    ax.set_ylim(max(len(names), 5) - 0.4, -0.6)
    ax.set_xlim(left=0)
    return bars


def label_bars(ax: Any, bars: Any, texts: Sequence[str]) -> None:
    """Put users' text at the ends of bars."""
    ax.bar_label(
        bars, list(map(_shorten, texts)), padding=3, fontsize="small", **_LITERAL
    )


def draw_legend(
    ax: Any, handles: Sequence[Any], names: Sequence[Any], **style: Any
) -> None:
    """Add a legend. The names are set late, or those with a leading _ would vanish."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_shorten(name), **_LITERAL)


def name_samples(ax: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put the samples' legend just above the axes, where it hides nothing."""
    style = {"bbox_to_anchor": (0.5, 1), "borderaxespad": 0, "fontsize": "small"}
    draw_legend(ax, handles, names, ncols=2, loc="lower center", **style)


def label_axes(ax: Any, x: str, y: str) -> None:
    """Name the axes after a user's columns."""
    ax.set_xlabel(writable(x), **_LITERAL)
    ax.set_ylabel(writable(y), **_LITERAL)


def set_ticks(
    axis: Any, places: Sequence[float], texts: Sequence[str], **style: Any
) -> None:
    """Put a user's values along one axis."""
    axis.set_ticks(
        places, list(map(_shorten, texts)), fontsize="small", **_LITERAL, **style
    )


def _wrapped(text: str, width: int, max_lines: int | None = None) -> str:
    lines = writable(text).split("\n")
    return "\n".join(textwrap.fill(line, width, max_lines=max_lines) for line in lines)


def set_heading(figure: Any, text: str) -> None:
    """Put a verdict above all panels."""
    figure.suptitle(_wrapped(text, _HEADING_WIDTH), fontweight="bold", **_LITERAL)


def set_title(ax: Any, text: str) -> None:
    """Give a title that may quote the user's table, above any legend."""
    pad = 22 if ax.get_legend() else None
    ax.set_title(_wrapped(text, PANEL_WIDTH, 3), fontsize="medium", pad=pad, **_LITERAL)
