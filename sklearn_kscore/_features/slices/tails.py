"""Tails at depths that grow geometrically, and ranges, with round bounds."""

import numpy as np

from ..._core.equality import round_off
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats
from .base import FEWEST_ROWS, Cells, Rule, Slice, Tally, depths

# In an exponential tail, one gap in three thousand is this many times the usual one.
# Deeper gaps are many, so they must be wider still.
_ISOLATED = 8
_RANGES = 12
DATE_STEPS = (86400.0, 3600.0, 60.0, 1.0)


def tail_slices(j: int, tally: Tally, is_date: bool, ratio: float) -> list[Slice]:
    """Return a column's ranges, and tails each `ratio` times as deep as the last."""
    values, weights, slices = tally.values, tally.weights, []
    if len(values) < 3:
        return []
    for side, isolated in zip((1, -1), isolated_ends(values), strict=True):
        inward, reach = side * values[::side], weights[::side].cumsum()
        # Where one value fills the middle, the tails on its far side still count.
        wanted = depths(FEWEST_ROWS, reach[-1] / 2, ratio)
        ends = np.unique(np.r_[np.searchsorted(reach, wanted), isolated - 1])
        ends = np.unique(ends - (reach[ends] > 0.75 * reach[-1]))
        # A tail of one value is that value's slice.
        ends = ends[
            (ends > 0) & (ends < len(values) - 1) & (reach[ends] >= FEWEST_ROWS)
        ]
        bounds = side * round_between(inward[ends], inward[ends + 1], is_date)
        for end, bound in zip(ends.tolist(), bounds.tolist(), strict=True):
            rule = {
                "kind": "tail",
                "columns": (j,),
                "below" if side == 1 else "above": bound,
            }
            if end + 1 == isolated:
                slices.append(Slice(rule | {"is_odd": True}, "isolated"))
            else:
                slices.append(Slice(rule, "tail"))
    if ratio < 2 and reach[-1] >= 2 * _RANGES * FEWEST_ROWS:
        reach = weights.cumsum()
        ends = np.unique(
            np.searchsorted(reach, reach[-1] * np.arange(1, _RANGES) / _RANGES)
        )
        ends = ends[ends < len(values) - 1]
        cuts = round_between(values[ends], values[ends + 1], is_date).tolist()
        slices += [
            Slice(
                {"kind": "range", "columns": (j,), "from": low, "below": high}, "range"
            )
            for width in (1, 3)
            for low, high in zip(cuts, cuts[width:], strict=False)
        ]
    return slices


def coarse_tail(
    j: int, tally: Tally, is_date: bool, share: float, side: int
) -> Rule | None:
    """Return the lower (`side` 1) or upper (-1) tail nearest to `share` in size."""
    inward, reach = side * tally.values[::side], tally.weights[::side].cumsum()
    end = int(np.abs(reach[:-1] - share * reach[-1]).argmin())
    if reach[end] < FEWEST_ROWS:
        return None
    bound = side * round_between(inward[[end]], inward[[end + 1]], is_date).item()
    return {"kind": "tail", "columns": (j,), "below" if side == 1 else "above": bound}


def isolated_ends(values: Floats) -> tuple[int, int]:
    """Return how many distinct values stand apart at the low and the high end."""
    low, high = _isolated(values), _isolated(-values[::-1])
    # A few negative values in a column of amounts are codes, however near they lie.
    n_negative = int(np.searchsorted(values, 0))
    return low or n_negative * (n_negative == 1 and len(values) > 3), high


def _isolated(values: Floats) -> int:
    depth = np.arange(1, min(len(values) // 3, 4000) + 1)
    if len(values) < 6:
        return 0
    far = np.minimum(3 * depth + 10, len(values) - 1)
    halves = values / 2  # so that the widest range of floats cannot overflow
    # In an exponential tail, the gap at a depth is a constant over that depth.
    usual = (halves[far] - halves[depth]) / np.log((far + 1) / (depth + 1)) / depth
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        ratios = (halves[depth] - halves[depth - 1]) / usual
    # The deepest wide gap, so that a lone outlier does not hide a cluster within it.
    wide = depth[ratios > _ISOLATED + 2 * np.log(depth)]
    return int(wide[-1]) if len(wide) else 0


def round_between(low: Floats, high: Floats, is_date: bool) -> Floats:
    """Return the roundest number above each `low` and at most `high`."""
    with np.errstate(all="ignore"):
        powers = 10 ** np.floor(np.log10(high - low))[:, None]
        steps = np.array(DATE_STEPS) if is_date else powers * [1000, 100, 10, 5, 1]
        options = round_off(np.floor(high[:, None] / steps + 1e-9) * steps + 0.0)
    options = np.column_stack([options, high])
    fits = (options > low[:, None]) & (options <= high[:, None])
    return np.asarray(options[np.arange(len(low)), fits.argmax(axis=1)])


def span_of(rule: Rule) -> tuple[float, float]:
    """Return the least value inside, and the least beyond."""
    low = (
        np.nextafter(rule["above"], np.inf)
        if "above" in rule
        else rule.get("from", -np.inf)
    )
    return float(low), rule.get("below", np.inf)


def is_within(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows of a tail or a range."""
    (low, high), numbers = span_of(rule), cells[rule["columns"][0]]
    return (numbers >= low) & (numbers < high)


def name_span(rule: Rule, schema: Schema) -> str:
    """Say ``price above 16,100``, or ``day from 2024-01-03 to before 2024-02-01``."""
    (j,) = rule["columns"]
    words = {"above": "after", "below": "before"} if j in schema.dates else {}
    parts = [
        f"{words.get(key, key)} {schema.show(j, rule[key] + 0.0)}"
        for key in ("from", "above", "below")
        if key in rule
    ]
    return f"{schema.name(j)} {' to '.join(parts)}"
