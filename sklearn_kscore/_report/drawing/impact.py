"""A model under shift: its scores, its errors, and what moves its output."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._typing import Floats
from .axes import MARKED, PLAIN, SAMPLES, draw_bars, label_axes, name_samples, set_ticks

# More bars than these could not be read.
_MOST_BARS = 10


def draw_scores(
    ax: Any,
    metric: str,
    scores: tuple[float, float, float | None],
    interval: tuple[float, float],
) -> None:
    """Draw the reference's score, the expected one, and any real one."""
    known = [score for score in scores if score is not None]
    names = ["reference", "new, expected", "new, labelled"][: len(known)]
    ax.axvline(known[0], color=PLAIN, linewidth=0.8, linestyle=":")
    ax.plot(interval, [1, 1], color=MARKED, marker="|", markersize=12)
    colours = [SAMPLES[0], MARKED, SAMPLES[1]][: len(known)]
    ax.scatter(known, range(len(known)), 60, colours, zorder=3)
    set_ticks(ax.yaxis, range(len(known)), names)
    ax.set_ylim(len(known) - 0.4, -0.6)
    label_axes(ax, f"{metric}; higher is better", "")


def draw_losses(
    ax: Any, losses: Sequence[tuple[str, float, float]], name: str, is_rate: bool
) -> None:
    """Draw each slice's expected loss beside its real one."""
    slices, real, expected = zip(*losses, strict=True)
    places = np.arange(len(slices))
    handles = [
        ax.barh(places + offset, lengths, 0.38, color=colour)
        for offset, lengths, colour in (
            (-0.2, expected, MARKED),
            (0.2, real, SAMPLES[1]),
        )
    ]
    name_samples(ax, handles, ["expected", "labelled"])
    set_ticks(ax.yaxis, places.tolist(), slices)
    ax.set_ylim(len(slices) + 0.1, -1.1)
    label_axes(ax, name.capitalize(), "")
    if is_rate:
        _as_percent(ax)


def draw_moves(
    ax: Any, columns: Any, moves: Floats, least: float, measure: str
) -> None:
    """Draw how far each changed column moves the output. Those above `least` count."""
    order = np.argsort(-moves, kind="stable")[:_MOST_BARS]
    order = order[~np.isnan(moves[order])]
    draw_bars(ax, [columns[j] for j in order], moves[order], moves[order] > least)
    ax.set_xlim(0, max(1.05 * moves[order].max(), 5 * least) or 1)
    label_axes(ax, measure.capitalize(), "")
    if measure.startswith("share"):
        _as_percent(ax)


def _as_percent(ax: Any) -> None:
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
