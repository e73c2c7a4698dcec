"""Name the values or the range that moved most, from each sample's shares by bin."""

from typing import NamedTuple

import numpy as np

from ..._features.slices.tails import Range
from ..._format import format_list, quote
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats
from .pictures import Axis

# A sentence has room for so many values. Each has this part of the largest one's gap.
_MOST_NAMED, _LEAST_PART = 4, 0.2


class Named(NamedTuple):
    """Some `bins` of an axis, and the words for their rows."""

    words: str
    bins: Bools


def moved_most(j: int, axis: Axis, shares: Floats, schema: Schema) -> Named | None:
    """Name the values or the range whose share differs most, if any does."""
    gaps = shares[1] - shares[0]
    if "edges" in axis:
        reach = np.r_[0, gaps[:-1].cumsum()]
        start, stop = sorted((int(reach.argmin()), int(reach.argmax())))
        is_part = 0 < stop - start < len(gaps) - 1
        return range_of(j, axis, start, stop, schema) if is_part else None
    gaps = gaps[:-2].round(12)
    if not gaps.any():
        return None
    # Either those that became more common are named, or those that became rarer.
    sides = [np.argsort(-s * gaps, kind="stable")[:_MOST_NAMED] for s in (1, -1)]
    sides = [
        at[s * gaps[at] >= _LEAST_PART * np.abs(gaps).max()]
        for s, at in zip((1, -1), sides, strict=True)
    ]
    at = max(sides, key=lambda at: (round(abs(gaps[at].sum()), 9), -len(at)))
    at = at if j in schema.levels else np.sort(at)
    texts = [schema.show(j, axis["values"][i]) for i in at]
    listed = format_list(texts, "or")
    if len(texts) > 1 and any("," in text or " or " in text for text in texts):
        is_text = j in schema.levels
        listed = (
            format_list([*map(quote, texts)], "or") if is_text else " or ".join(texts)
        )
    return Named(f"{schema.name(j)} = {listed}", np.isin(np.arange(axis["size"]), at))


def range_of(j: int, axis: Axis, start: int, stop: int, schema: Schema) -> Named:
    """Name the bins from `start` to before `stop`."""
    bounds, at = [-np.inf, *axis["edges"], np.inf], np.arange(axis["size"])
    words = Range((j,), bounds[start], bounds[stop]).name(schema)
    if stop == len(bounds) - 1 and j not in schema.dates:
        words = f"{schema.name(j)} at least {schema.show(j, bounds[start])}"
    return Named(words, (at >= start) & (at < stop))


def outer_range(
    j: int, axis: Axis, shares: Floats, level: float, schema: Schema
) -> Named:
    """Name the tail beyond the edge that lies nearest to a pooled quantile."""
    pooled = shares[:, :-1].sum(axis=0)
    cut = int(np.abs(pooled.cumsum()[:-1] / pooled.sum() - level).argmin()) + 1
    start, stop = (cut, len(pooled)) if level > 0.5 else (0, cut)
    return range_of(j, axis, start, stop, schema)
