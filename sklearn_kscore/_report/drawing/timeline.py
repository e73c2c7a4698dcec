"""A monitor's windows over time."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

import numpy as np

from ..._typing import Bools, Floats
from .axes import MARKED, PLAIN, SHADES, draw_legend, label_axes, set_ticks, trim

_MOST_COLUMNS, _MOST_TICKS = 15, 7


def draw_timeline(ax: Any, pvalues: Floats, alarms: Bools, alpha: float) -> None:
    """Draw each window's p-value, with the small ones at the top."""
    places, shown = np.arange(len(pvalues)), np.maximum(pvalues, alpha / 1e4)
    ax.plot(places, shown, color=PLAIN, marker=".", linewidth=1)
    ax.scatter(places[alarms], shown[alarms], color=MARKED, zorder=3)
    ax.axhline(alpha, color=MARKED, linestyle=":", linewidth=1)
    ax.set(yscale="log", ylim=(1.5, alpha / 2e4), ylabel="p-value")
    trim(ax)


def draw_incident(
    ax: Any,
    label: str,
    is_share: bool,
    names: Sequence[str],
    values: Floats,
    band: Floats,
    is_marked: Bools,
) -> None:
    """Draw one quantity over time, with its usual band and the incident's windows."""
    places = np.arange(len(names))
    usual = ax.fill_between(
        places, *band, color=PLAIN, alpha=0.35, step="mid", linewidth=0
    )
    ax.plot(places, values, color="#52606D", marker=".", linewidth=1)
    marked = ax.scatter(places[is_marked], values[is_marked], color=MARKED, zorder=3)
    draw_legend(ax, [usual, marked], ["usual", "incident"], fontsize="small")
    label_axes(ax, "", "\n".join(wrap(label, 28, max_lines=3, placeholder="…")))
    if is_share:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ticks = range(0, len(names), -(-len(names) // 3))
    set_ticks(ax.xaxis, ticks, [names[i] for i in ticks])


def draw_column_map(
    ax: Any, windows: Sequence[str], names: Sequence[str], pvalues: Floats, alpha: float
) -> None:
    """Shade the most unusual columns by window. `pvalues` has one row per window."""
    surprisal = -np.log10(np.maximum(pvalues, alpha / 10))
    order = np.argsort(-(surprisal**2).sum(axis=0), kind="stable")[:_MOST_COLUMNS]
    image = ax.imshow(
        surprisal[:, order].T,
        aspect="auto",
        cmap=SHADES,
        vmin=0,
        vmax=-np.log10(alpha / 10),
        interpolation="nearest",
    )
    set_ticks(ax.yaxis, range(len(order)), [names[j] for j in order])
    places = range(0, len(windows), -(-len(windows) // _MOST_TICKS))
    set_ticks(ax.xaxis, places, [windows[i] for i in places])
    bar = ax.figure.colorbar(image, ax=ax, label="The column's p-value", pad=0.01)
    bar.set_ticks([0, -np.log10(alpha)], labels=["1", f"{alpha:g}"])
