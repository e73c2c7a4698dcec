"""A monitor's windows over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._typing import Bools, Floats
from .axes import MARKED, PLAIN, SHADES, set_ticks, trim

_MOST_COLUMNS, _MOST_TICKS = 15, 7


def draw_timeline(ax: Any, pvalues: Floats, alarms: Bools, alpha: float) -> None:
    """Draw each window's p-value, with the small ones at the top."""
    places, shown = np.arange(len(pvalues)), np.maximum(pvalues, alpha / 1e4)
    ax.plot(places, shown, color=PLAIN, marker=".", linewidth=1)
    ax.scatter(places[alarms], shown[alarms], color=MARKED, zorder=3)
    ax.axhline(alpha, color=MARKED, linestyle=":", linewidth=1)
    ax.set(yscale="log", ylim=(1.5, alpha / 2e4), ylabel="p-value")
    trim(ax)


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
