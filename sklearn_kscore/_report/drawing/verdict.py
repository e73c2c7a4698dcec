"""The pictures of a test: its null distribution, members, columns and rows."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from ..._format import format_pvalue
from ..._typing import Bools, Floats
from .axes import (
    MARKED,
    PLAIN,
    SAMPLES,
    as_percent,
    draw_bars,
    draw_legend,
    name_samples,
    set_ticks,
)

# The rows' scores are drawn by their order, in tenths if the rows are enough.
_PARTS = 10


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
    observed = f"observed: {statistic:.3g}" + is_far * ", off the scale"
    draw_legend(ax, [bars[0], line], ["labels shuffled", observed])
    ax.set_ylim(top=1.3 * ax.get_ylim()[1])
    title = f"Could it be chance? p = {format_pvalue(pvalue, alpha)}"
    ax.set(xlabel="Statistic", ylabel="Labelings")
    ax.set_title(title, fontsize="medium")


def draw_members(
    ax: Any, member_pvalues: Mapping[str, float], alpha: float, reject: bool
) -> None:
    """Draw each member's own p-value."""
    names = sorted(member_pvalues, key=member_pvalues.__getitem__)
    pvalues = np.array([member_pvalues[name] for name in names])
    draw_bars(ax, names, -np.log10(pvalues), (pvalues <= alpha) & reject)
    ax.axvline(-np.log10(alpha), color="black", linestyle=":", linewidth=1)
    ticks = np.arange(np.ceil(-np.log10(min(pvalues.min(), alpha))) + 1)
    ax.set_xticks(ticks, [f"{10**-tick:g}" for tick in ticks])
    ax.tick_params(axis="y", labelsize="small")
    ax.set(xlabel="p-value, not adjusted")
    ax.set_title("What kind of difference?", fontsize="medium")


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
    ax.set_title("Which columns?", fontsize="medium")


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
    as_percent(ax, 1.2 * highest)  # room for the legend
    draw_legend(ax, handles, list(samples))
    ax.set(xlabel=xlabel, ylabel="Share of the sample")


def draw_ranks(ax: Any, scores: Mapping[str, Floats]) -> None:
    """Draw where two samples fall when all rows are sorted by their scores.

    Only the scores' order has a meaning, since the rows of findings are moved to the
    ends. Both samples weigh alike in it, so equal samples give bars of one height.
    """
    samples = [np.sort(own[np.isfinite(own)]) for own in scores.values()]
    n_parts = int(np.clip(min(map(len, samples)) // _PARTS, 4, _PARTS))
    edges, handles, highest = np.linspace(0, 1, n_parts + 1), [], 0.0
    values = np.unique(np.concatenate(samples))
    reached = [
        np.r_[0, np.searchsorted(own, values, "right") / max(len(own), 1)]
        for own in samples
    ]
    for sample, own in enumerate(reached):
        # Interpolating spreads tied rows evenly over the places that they share.
        shares = np.diff(np.interp(edges, np.mean(reached, axis=0), own))
        places = edges[:-1] + (0.29 + 0.42 * sample) / n_parts
        handles.append(ax.bar(places, shares, 0.42 / n_parts, color=SAMPLES[sample]))
        highest = max(highest, shares.max())
    as_percent(ax, highest)
    name_samples(ax, handles, list(scores))
    set_ticks(ax.xaxis, [0.15, 0.85], [f"more like {name}" for name in scores])
    ax.tick_params(axis="x", length=0)
    ax.set(
        xlim=(0, 1),
        xlabel="All rows, sorted by their scores",
        ylabel="Share of the sample",
    )
