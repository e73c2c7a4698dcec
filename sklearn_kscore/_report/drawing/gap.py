"""The gap between two tables, against the margin."""

from typing import Any

from .axes import MARKED, PLAIN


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
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
