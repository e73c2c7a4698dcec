"""The effect sizes between several samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from ..._typing import Floats
from .axes import SHADES, set_ticks

_MOST_NAMED = 25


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
        min(24, 150 / len(names)),
        "white",
        edgecolors="black",
        linewidths=0.5,
    )
    places = range(0, len(names), -(-len(names) // _MOST_NAMED))
    texts = [names[order[i]] for i in places]
    set_ticks(ax.xaxis, places, texts, rotation=90 * (sum(map(len, texts)) > 30))
    set_ticks(ax.yaxis, places, texts)
    ax.set_title("Effect sizes; a dot marks a pair that differs", fontsize="medium")
    ax.figure.colorbar(image, ax=ax)
