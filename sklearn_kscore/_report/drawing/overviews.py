"""The pictures of whole results: a test, a gap, a model under shift and a monitor."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import wrap
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from ..._format import format_pvalue, format_some
from ..._typing import Bools, Floats, Ints
from .axes import (
    MARKED,
    PLAIN,
    SAMPLES,
    SHADES,
    as_percent,
    draw_bars,
    draw_legend,
    label_axes,
    label_bars,
    name_samples,
    scale_shares,
    set_ticks,
    set_title,
)

# The rows' scores are drawn by their order, in tenths if the rows are enough.
_PARTS = 10
# An approximate p-value is not to be trusted to more digits.
_MOST_DIGITS = 8
# More bars, names of samples, rows of a map or names of windows could not be read.
_MOST_BARS, _MOST_NAMED, _MOST_MAPPED, _MOST_TICKS = 10, 25, 15, 7


def draw_null(
    ax: Any, null: Floats, statistic: float, pvalue: float, alpha: float
) -> None:
    """Draw the statistic under the other labelings, and mark the observed one."""
    low, high = (null.min(), null.max()) if len(null) else (statistic,) * 2
    span = high - low if high - low > 1e-9 * abs(high) else max(abs(high), 1.0)
    bars = ax.hist(null, np.linspace(low, low + span, 41), color=PLAIN)[2]
    # A far value would squeeze the histogram into a line.
    is_far = bool(statistic > high + 3 * span)
    line = ax.axvline(
        high + span / 2 if is_far else statistic,
        color=MARKED,
        linestyle="--" if is_far else "-",
    )
    observed = f"observed: {statistic:.3g}{', off the scale' if is_far else ''}"
    draw_legend(ax, [bars[0], line], ["labels shuffled", observed])
    ax.set_ylim(top=1.3 * ax.get_ylim()[1])
    ax.set(xlabel="Statistic", ylabel="Labelings")
    set_title(ax, f"Could it be chance? p = {format_pvalue(pvalue, alpha)}")


def draw_members(
    ax: Any,
    member_pvalues: Mapping[str, float],
    alpha: float,
    reject: bool,
    title: str = "What kind of difference?",
) -> None:
    """Draw the own p-value of each member, or of each column."""
    names = sorted(member_pvalues, key=member_pvalues.__getitem__)
    pvalues = np.array([member_pvalues[name] for name in names])
    draw_bars(ax, names, -np.log10(pvalues), (pvalues <= alpha) & reject)
    ax.axvline(-np.log10(alpha), color="black", linestyle=":", linewidth=1)
    ticks = np.arange(np.ceil(-np.log10(min(pvalues.min(), alpha))) + 1)
    ax.set_xticks(ticks, [f"{10**-tick:g}" for tick in ticks])
    ax.tick_params(axis="y", labelsize="small")
    ax.set(xlabel="p-value, not adjusted")
    set_title(ax, title)


def draw_columns(
    ax: Any,
    feature_names: Sequence[str],
    scores: Floats,
    pvalues: Floats,
    moved: Bools,
    alpha: float,
) -> None:
    """Draw the columns' divergences, labelled with their p-values."""
    bars = draw_bars(ax, feature_names, scores, moved)
    labels = [f"p = {format_pvalue(p, alpha)}" for p in pvalues]
    ax.bar_label(bars, labels, padding=3, fontsize="small")
    ax.set_xlim(0, 1.3 * max(scores.max(initial=0), 0.01))
    ax.set(xlabel="Divergence of the column (0 to 0.5)")
    set_title(ax, "Which columns?")


def draw_discoveries(
    ax: Any,
    names: Sequence[str],
    pvalues: Floats,
    selected: Bools,
    stand_ins: Sequence[Sequence[str]],
    alpha: float,
) -> None:
    """Draw the evidence for each column, and name its stand-ins beside it."""
    lengths = -np.log10(np.maximum(pvalues, 10.0**-_MOST_DIGITS))
    bars = draw_bars(ax, names, lengths, selected)
    listed = [f"or {format_some(others, 3)}" if others else "" for others in stand_ins]
    label_bars(ax, bars, listed)
    ax.axvline(-np.log10(alpha), color="black", linestyle=":", linewidth=1)
    ticks = np.arange(0, _MOST_DIGITS + 1, 2)
    texts = [f"{10.0**-tick:g}" for tick in ticks]
    ax.set_xticks(ticks, [*texts[:-1], f"≤ {texts[-1]}"])
    ax.set(xlim=(0, 1.25 * _MOST_DIGITS), xlabel=f"Adjusted p-value; dotted: {alpha:g}")
    what = "Columns that matter" if selected.any() else "No column was shown to matter"
    set_title(ax, f"{what}, given all the others")


def draw_power(
    ax: Any,
    curve: tuple[Ints, Floats],
    runs: Ints,
    power: float,
    interval: tuple[float, float],
    unit: str,
) -> None:
    """Draw a curve of power. `runs` has each test's size, and whether it rejected."""
    sizes, rejected = runs[:, runs[0] >= curve[0][0]]
    parts = np.unique(np.round(5 * np.log(sizes)), return_inverse=True)[1]
    counts = np.bincount(parts)
    points = (np.bincount(parts, values) / counts for values in (sizes, rejected))
    handles = [
        *ax.plot(*curve, color=MARKED),
        ax.scatter(*points, s=6 * counts**0.7, c=SAMPLES[0], alpha=0.6, clip_on=False),
    ]
    if np.isfinite(interval[1]):
        handles.append(ax.axvspan(*interval, color=PLAIN, alpha=0.25, linewidth=0))
    names = ["Fitted curve", "Simulations, by number", "Interval of the answer"]
    draw_legend(ax, handles, names[: len(handles)], fontsize="small", loc="best")
    ax.axhline(power, color="black", linestyle=":", linewidth=1)
    ax.set(xlabel=f"{unit.capitalize()}s per sample", ylabel="Power")
    scale_shares(ax, 1)


def draw_histograms(ax: Any, projections: Mapping[str, Floats], xlabel: str) -> None:
    """Draw one histogram per sample, on shared bins."""
    samples = {name: v[np.isfinite(v)] for name, v in projections.items()}
    samples = {name: values for name, values in samples.items() if len(values)}
    pooled = np.concatenate(list(samples.values()))
    # The outermost rows go into the end bins, so that they do not set the scale.
    low, high = np.quantile(pooled, [0.002, 0.998])
    n_bins = int(np.clip(np.sqrt(len(pooled)), 8, 50))
    edges = np.histogram_bin_edges(
        [low, high if high - low > 1e-9 * abs(high) else low], n_bins
    )
    handles, highest = [], 0.0
    colours = dict(zip(projections, cycle(SAMPLES)))
    for name, values in samples.items():
        counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0]
        shares = counts / len(values)
        handles.append(
            ax.stairs(shares, edges, fill=True, alpha=0.55, color=colours[name])
        )
        highest = max(highest, shares.max())
    scale_shares(ax, 1.2 * highest)  # room for the legend
    draw_legend(ax, handles, list(samples))
    ax.set(xlabel=xlabel, ylabel="Share of the sample")


def draw_ranks(ax: Any, scores: Mapping[str, Floats]) -> None:
    """Draw where two samples fall when all rows are sorted by their scores.

    Only the scores' order has a meaning, since the rows of findings are moved to the
    ends. Both samples weigh alike in it, so equal samples give bars of one height.
    """
    samples = [np.sort(s[np.isfinite(s)]) for s in scores.values()]
    n_parts = int(np.clip(min(map(len, samples)) // _PARTS, 4, _PARTS))
    edges, handles, highest = np.linspace(0, 1, n_parts + 1), [], 0.0
    values = np.unique(np.concatenate(samples))
    reached = [
        np.r_[0, np.searchsorted(s, values, "right") / max(len(s), 1)] for s in samples
    ]
    for sample, cumulative in enumerate(reached):
        # Interpolating spreads tied rows evenly over the places that they share.
        shares = np.diff(np.interp(edges, np.mean(reached, axis=0), cumulative))
        places = edges[:-1] + (0.29 + 0.42 * sample) / n_parts
        handles.append(ax.bar(places, shares, 0.42 / n_parts, color=SAMPLES[sample]))
        highest = max(highest, shares.max())
    scale_shares(ax, highest)
    name_samples(ax, handles, list(scores))
    set_ticks(ax.xaxis, [0.15, 0.85], [f"more like {name}" for name in scores])
    ax.tick_params(axis="x", length=0)
    ax.set_xlim(0, 1)
    label_axes(ax, "All rows, sorted by their scores", "Share of the sample")


def draw_pairs(
    ax: Any, names: Sequence[str], sizes: Floats, differ: Sequence[tuple[int, int]]
) -> None:
    """Draw a heat map with like samples adjacent. Dot the pairs that `differ`."""
    order = leaves_list(linkage(squareform(np.nan_to_num(sizes)), "average"))
    top = max(float(np.nanmax(sizes)), 0.2)
    image = ax.imshow(
        sizes[np.ix_(order, order)], cmap=SHADES, vmin=0, vmax=top, aspect="auto"
    )
    first, second = np.argsort(order)[np.array(differ, dtype=int).reshape(-1, 2)].T
    ax.scatter(
        [*first, *second],
        [*second, *first],
        s=min(24, 150 / len(names)),
        c="white",
        edgecolors="black",
        linewidths=0.5,
    )
    places = range(0, len(names), -(-len(names) // _MOST_NAMED))
    texts = [names[order[i]] for i in places]
    set_ticks(ax.xaxis, places, texts, rotation=90 if sum(map(len, texts)) > 30 else 0)
    set_ticks(ax.yaxis, places, texts)
    ax.figure.colorbar(image, ax=ax)


def draw_gap(ax: Any, gap: float, interval: tuple[float, float], margin: float) -> None:
    """Draw the gap with its bounds, over the stretch that counts as close."""
    low, high = interval
    ax.axvspan(0, margin, color=PLAIN, alpha=0.35, linewidth=0)
    ax.text(margin / 2, 0.8, "close", ha="center")
    ax.errorbar(
        gap, 0, xerr=[[gap - low], [high - gap]], fmt="o", color=MARKED, capsize=6
    )
    ax.set(xlim=(0, min(1.25 * max(high, margin), 1.02)), ylim=(-1, 1), yticks=[])
    ax.set_xlabel("Largest difference in share, over the filters that were searched")
    as_percent(ax.xaxis)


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
    ax.scatter(known, range(len(known)), s=60, c=colours, zorder=3)
    set_ticks(ax.yaxis, range(len(known)), names)
    ax.set_ylim(len(known) - 0.4, -0.6)
    label_axes(ax, metric, "")


def draw_losses(
    ax: Any, losses: Sequence[tuple[str, float, float]], name: str, is_rate: bool
) -> None:
    """Draw each slice's expected loss beside its real one."""
    slices, real, expected = zip(*losses, strict=True)
    places = np.arange(len(slices))
    upper = ax.barh(places - 0.2, expected, 0.38, color=MARKED)
    lower = ax.barh(places + 0.2, real, 0.38, color=SAMPLES[1])
    name_samples(ax, [upper, lower], ["expected", "labelled"])
    set_ticks(ax.yaxis, places.tolist(), slices)
    ax.set_ylim(len(slices) + 0.1, -1.1)
    label_axes(ax, name.capitalize(), "")
    if is_rate:
        as_percent(ax.xaxis)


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
        as_percent(ax.xaxis)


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
        as_percent(ax.yaxis)
    ticks = range(0, len(names), -(-len(names) // 3))
    set_ticks(ax.xaxis, ticks, [names[i] for i in ticks])


def draw_timeline(
    ax: Any,
    windows: Sequence[str],
    pvalues: Floats,
    columns: Sequence[str],
    column_pvalues: Floats,
    alpha: float,
) -> None:
    """Draw each window's p-value, the small ones highest, above its columns' ones."""
    top, bottom = ax.get_subplotspec().subgridspec(2, 1, height_ratios=(2, 3))
    ax.set_subplotspec(top)
    places, shown = np.arange(len(pvalues)), np.maximum(pvalues, alpha / 1e4)
    alarms = pvalues <= alpha
    ax.plot(places, shown, color=PLAIN, marker=".", linewidth=1)
    ax.scatter(places[alarms], shown[alarms], color=MARKED, zorder=3)
    ax.axhline(alpha, color=MARKED, linestyle=":", linewidth=1)
    ax.set(yscale="log", ylim=(1.5, alpha / 2e4), ylabel="p-value")
    ax.tick_params(labelbottom=False)
    below = ax.figure.add_subplot(bottom, sharex=ax)
    _draw_column_map(below, windows, columns, column_pvalues, alpha)


def _draw_column_map(
    ax: Any, windows: Sequence[str], names: Sequence[str], pvalues: Floats, alpha: float
) -> None:
    """Shade the most unusual columns by window. `pvalues` has one row per window."""
    surprisal = -np.log10(np.maximum(pvalues, alpha / 10))
    order = np.argsort(-(surprisal**2).sum(axis=0), kind="stable")[:_MOST_MAPPED]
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
