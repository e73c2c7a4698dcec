"""A finding's picture: both samples in one or two columns, with its rows marked."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._format import format_share
from ..._typing import Floats
from ..findings.pictures import Axis
from .axes import (
    PANEL_WIDTH,
    SAMPLES,
    label_axes,
    name_samples,
    scale_shares,
    set_ticks,
)

# The characters that fit below an axis.
_TICKS_WIDTH = 55
# The opacity of the rows outside a finding, and the grey behind those inside.
_PALE, _BAND = 0.35, "#00000014"
# Beside a bar this many times as high, the differences between others cannot be seen.
_DWARFING = 8


def draw_finding(
    ax: Any, names: Sequence[str], axes: Sequence[Axis], shares: Floats
) -> None:
    """Draw `shares`, by sample, side of the slice, and bin of each of `axes`."""
    if len(axes) == 1:
        _draw_bars(ax, names, axes[0], shares, axes[0]["name"])
        return
    # If the slice lies in one value of a column, show the other column among its rows.
    for k, axis in enumerate(axes):
        by_value = np.moveaxis(shares, 2 + k, 0)
        inside = np.flatnonzero(by_value[:, :, 1].any(axis=(1, 2)))
        value = dict(axis["ticks"]).get(inside[0]) if len(inside) == 1 else None
        if value and ("values" in axis or value == "empty"):
            label = f"{axes[1 - k]['name']}, where {axis['name']} is {value}"
            _draw_bars(ax, names, axes[1 - k], by_value[inside[0]], label)
            return
    _draw_maps(ax, names, axes, shares)


def _draw_bars(
    ax: Any, names: Sequence[str], axis: Axis, shares: Floats, label: str
) -> None:
    """Draw the samples side by side. The slice's rows are solid, and the rest pale."""
    drawn: Any = shares.any(axis=(0, 1))
    places, has_slice = _places(axis, drawn), bool(shares[:, 1].any())
    is_mostly = shares[:, 1].sum(axis=0) > shares[:, 0].sum(axis=0)
    _set_ticks(ax.xaxis, _ticks(axis, places, drawn, is_mostly), _TICKS_WIDTH)
    for inside in range(1 + has_slice):
        handles = [
            ax.bar(
                places[drawn] + 0.42 * (sample - 0.5),
                heights[inside, drawn],
                0.42,
                bottom=0 if inside else heights[1, drawn],
                color=SAMPLES[sample],
                alpha=1 if inside == has_slice else _PALE,
                linewidth=0,
            )
            for sample, heights in enumerate(shares)
        ]
    for x in places[is_mostly]:  # a small slice would be easy to miss
        ax.axvspan(x - 0.5, x + 0.5, color=_BAND, linewidth=0, zorder=0)
    _scale(ax, places, shares.sum(axis=1), is_mostly)
    name_samples(ax, handles, names)
    label = textwrap.fill(label, PANEL_WIDTH, max_lines=2)
    label_axes(ax, label, "Share of the sample")
    _add_key(ax, "Solid: the rows of the finding" if has_slice else "")


def _add_key(ax: Any, text: str) -> None:
    """Say below the x axis how to read the picture."""
    style = {"ha": "center", "va": "top", "fontsize": "small", "color": "dimgrey"}
    ax.annotate(text, (0.5, -0.2), xycoords=ax.xaxis.label, **style)


def _scale(ax: Any, places: Floats, heights: Floats, is_mostly: Any) -> None:
    """Scale the bars. Cut off a bin that dwarfs the others, and write its heights."""
    tops = heights.max(axis=0)
    second, first = np.argsort(tops)[-2:]
    is_pile = heights[:, first].min() > _DWARFING * tops[second] > 0
    if is_cut := is_pile and not is_mostly[first]:
        is_left = places[first] < np.mean(ax.get_xlim())
        ax.annotate(
            "cut off: " + " and ".join(map(format_share, heights[:, first].round(6))),
            (places[first] + (0.6 if is_left else -0.6), 1.45 * tops[second]),
            ha="left" if is_left else "right",
            fontsize="small",
        )
    scale_shares(ax, float(1.5 * tops[second] if is_cut else tops[first]))


def _draw_maps(
    ax: Any, names: Sequence[str], axes: Sequence[Axis], shares: Floats
) -> None:
    """Draw each sample's rows as a map in its own colour, and frame the slice."""
    from matplotlib.colors import to_rgb

    parts = [np.moveaxis(shares, 2 + k, 0).sum(axis=(1, 3)) for k in (0, 1)]
    used = [part.any(axis=1) for part in parts]
    x, y = map(_places, axes, used)
    left, bottom = x[used[0]].min(), y[used[1]].min()
    offset = x[used[0]].max() - left + 2
    totals, handles, ticks = shares.sum(axis=1), [], []
    is_inside = shares[:, 1] > shares[:, 0]
    is_inside = is_inside if is_inside.any() else shares[:, 1] > 0
    for sample, total in enumerate(totals):
        i, j = np.nonzero(total)
        # A square root, and a floor, keep the cells of few rows visible.
        opacity = 0.12 + 0.88 * np.sqrt(total[i, j] / totals.max())
        colours = np.column_stack([[to_rgb(SAMPLES[sample])] * len(i), opacity])
        at = x + sample * offset
        if len(i):
            ax.bar(at[i], 1, 1, y[j] - 0.5, color=colours, linewidth=0)
        i, j = np.nonzero(is_inside[sample])
        ax.bar(at[i], 1, 1, y[j] - 0.5, fill=False, edgecolor="black", linewidth=0.7)
        handles.append(ax.scatter([], [], s=60, c=SAMPLES[sample], marker="s"))
        marks = _ticks(axes[0], at, used[0], 0 * used[0])
        ticks += marks[:: 2 if "edges" in axes[0] and len(marks) > 3 else 1]
    ax.axvline(left + offset - 1, color="grey", linewidth=0.6)
    _set_ticks(ax.xaxis, ticks, _TICKS_WIDTH)
    _set_ticks(ax.yaxis, _ticks(axes[1], y, used[1], 0 * used[1]), np.inf)
    top = y[used[1]].max() + 0.5
    ax.set_xlim(left - 0.7, left + 2 * offset - 1.3)
    ax.set_ylim(bottom - 0.7, top + 0.2)
    name_samples(ax, handles, names)
    label_axes(ax, axes[0]["name"], axes[1]["name"])
    framed = ". Framed: the rows of the finding" if is_inside.any() else ""
    _add_key(ax, f"Darker: more rows{framed}")


def _places(axis: Axis, used: Any) -> Floats:
    """Return where each bin stands. Unused categories take no room."""
    if "edges" not in axis:
        return np.asarray(used.cumsum() - 1.0)
    return np.append(np.arange(axis["size"] - 1.0), float(axis["size"]))


def _ticks(
    axis: Axis, places: Floats, used: Any, is_mostly: Any
) -> list[tuple[float, str]]:
    """Return the ticks to show. An end bin gets one if it `is_mostly` the slice."""
    if "edges" in axis:
        used = np.append(is_mostly[:-1], used[-1])
    ticks = [
        (places[0] + at if at % 1 else places[int(at)], text)
        for at, text in axis["ticks"]
        if at % 1 or used[int(at)]
    ]
    whole = [at for at, _ in ticks if not at % 1]
    return [
        t
        for t in ticks
        if not t[0] % 1 or all(abs(t[0] - at) > axis["size"] / 9 for at in whole)
    ]


def _set_ticks(along: Any, ticks: list[tuple[float, str]], width: float) -> None:
    ticks = [(at, text.replace(" 00:00:00 UTC", "")) for at, text in ticks]
    pairs = list(pairwise(sorted(ticks)))
    span = 1 + sum(after[0] - before[0] for before, after in pairs)
    is_crowded = any(
        len(one + other) / 2 + 2 > (right - left) / span * width
        for (left, one), (right, other) in pairs
    )
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    style = slant if is_crowded else {}
    set_ticks(along, [at for at, _ in ticks], [text for _, text in ticks], **style)
