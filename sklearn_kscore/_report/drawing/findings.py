"""A finding's picture: both samples in one or two columns, with the slice marked."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._typing import Floats
from .axes import MARKED, PLAIN, draw_legend, label_axes, set_ticks, set_title

# By sample, and then outside or inside the slice.
_COLOURS = (PLAIN, "#30363D"), ("#6FA8D6", MARKED)
_TITLE_WIDTH = 58
_LARGEST_DOT = 170


def draw_finding(
    ax: Any,
    title: str,
    names: Sequence[str],
    axes: Sequence[dict[str, Any]],
    shares: Floats,
) -> None:
    """Draw `shares`, by sample, side of the slice, and bin of each of `axes`."""
    places = []
    for k, axis in enumerate(axes):
        used: Any = np.moveaxis(shares, 2 + k, 0).reshape(axis["size"], -1).any(axis=1)
        places.append(_places(axis, used))
        if "edges" in axis:  # an end bin gets a tick if it is mostly the slice
            parts = (
                np.moveaxis(shares, 2 + k, 0)
                .reshape(axis["size"], 2, 2, -1)
                .sum(axis=(1, 3))
            )
            used[:-1] = parts[:-1, 1] > parts[:-1, 0]
        _mark_ticks(ax.yaxis if k else ax.xaxis, axis, places[-1], used)
    handles, labels = [], []
    for inside in range(1 + bool(shares[:, 1].any())):
        for sample, name in enumerate(names):
            draw = _bars if len(axes) == 1 else _dots
            handles.append(draw(ax, places, shares, sample, inside))
            labels.append(f"{name}, in the slice" if inside else name)
    low, high = ax.get_ylim()
    ax.set_ylim(top=high + 0.22 * (high - low))  # room for the legend
    draw_legend(ax, handles, labels, ncols=2, loc="upper right", fontsize="small")
    if len(axes) == 1:
        label_axes(ax, axes[0]["name"], "Share of the sample")
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        # A small slice would be easy to miss.
        is_mostly = shares[:, 1].sum(axis=0) > shares[:, 0].sum(axis=0)
        for x in places[0][is_mostly]:
            ax.axvspan(x - 0.5, x + 0.5, color=MARKED, alpha=0.1, linewidth=0, zorder=0)
    else:
        label_axes(ax, axes[0]["name"], axes[1]["name"])
    set_title(ax, textwrap.fill(title, _TITLE_WIDTH, max_lines=3))


def _places(axis: dict[str, Any], used: Any) -> Floats:
    """Return where each bin stands. Unused categories take no room."""
    if "edges" not in axis:
        return np.asarray(used.cumsum() - 1.0)
    return np.append(np.arange(axis["size"] - 1.0), float(axis["size"]))


def _mark_ticks(ruler: Any, axis: dict[str, Any], places: Floats, used: Any) -> None:
    ticks = [
        (at if at % 1 else places[int(at)], text)
        for at, text in axis["ticks"]
        if at % 1 or used[int(at)]
    ]
    whole = [at for at, _ in ticks if not at % 1]
    ticks = [
        t
        for t in ticks
        if not t[0] % 1 or all(abs(t[0] - at) > axis["size"] / 9 for at in whole)
    ]
    is_crowded = sum(len(text) + 2 for _, text in ticks) > 55 and ruler.axis_name == "x"
    slant = (
        {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    set_ticks(ruler, [at for at, _ in ticks], [text for _, text in ticks], **slant)


def _bars(
    ax: Any, places: Sequence[Floats], shares: Floats, sample: int, inside: int
) -> Any:
    own = shares[sample]
    drawn = shares.any(axis=(0, 1))
    return ax.bar(
        places[0][drawn] + 0.42 * (sample - 0.5),
        own[inside, drawn],
        0.42,
        bottom=0 if inside else own[1, drawn],
        color=_COLOURS[sample][inside],
    )


def _dots(
    ax: Any, places: Sequence[Floats], shares: Floats, sample: int, inside: int
) -> Any:
    x, y = np.nonzero(shares[sample, inside])
    sizes = 5 + _LARGEST_DOT * shares[sample, inside, x, y] / shares.max()
    style = {"color": _COLOURS[sample][inside], "linewidths": 0, "alpha": 0.85}
    ax.scatter(places[0][x] + 0.36 * (sample - 0.5), places[1][y], sizes, **style)
    return ax.scatter([], [], 30, **style)
