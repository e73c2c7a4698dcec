"""The bins of a finding's picture, and words for the bins that moved most.

Bins are plain data, and point at no single row.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._core.columns import bin_codes, commonest, quantile_positions
from ..._core.equality import round_off
from ..._features.cells import Cells, find_sorted
from ..._features.rules import Rule
from ..._features.slices.tails import Range
from ..._features.tallies import FEWEST_ROWS, Tally
from ..._format import format_list, quote
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats, Ints

# "name", "size", "ticks" as (place, text), and "edges" or "values" to bin by. The last
# bin is for empty cells.
Axis: TypeAlias = dict[str, Any]

# More bars or ticks than these could not be read.
_MOST_VALUES, _TICKS = 12, 5
_DATE_STEPS = np.array([1, 60, 600, 3600, 21600, *(86400 * np.array([1, 7, 28, 364]))])
# A sentence has room for so many values. Each has this part of the largest one's gap.
_MOST_NAMED, _LEAST_PART = 4, 0.2


class Named(NamedTuple):
    """Some `bins` of an axis, and the words for their rows."""

    words: str
    bins: Bools


def axis_of(j: int, tally: Tally, schema: Schema, rule: Rule, n_bins: int) -> Axis:
    """Return about `n_bins` bins for a column, or one per common value."""
    if j in schema.levels or len(tally.values) <= _MOST_VALUES:
        common = commonest(tally.counts, _MOST_VALUES, FEWEST_ROWS)
        values = tally.values[common].tolist()
        values += [value for value in rule.quoted(j) if value not in values]
        values = values if j in schema.levels else sorted(values)
        if values or j in schema.levels or len(tally.values) < 2:
            return _axis_of_values(j, values, schema)
    edges = _edges(tally, j in schema.dates, n_bins).tolist()
    marks, n_edges = [schema.show(j, edge) for edge in edges], len(edges)
    every = -(-n_edges // _TICKS)
    ticks = [(i + 0.5, marks[i]) for i in range(every // 2, n_edges, every)]
    ticks += [(0, f"< {marks[0]}"), (n_edges, f"≥ {marks[-1]}"), (n_edges + 1, "empty")]
    return {"name": schema.name(j), "size": n_edges + 2, "ticks": ticks, "edges": edges}


def _axis_of_values(j: int, values: list[Any], schema: Schema) -> Axis:
    ticks = list(enumerate([*(schema.show(j, x) for x in values), "other", "empty"]))
    name = schema.name(j)
    return {"name": name, "size": len(ticks), "ticks": ticks, "values": values}


def fewer_values(
    j: int, axis: Axis, shares: Floats, schema: Schema
) -> tuple[Axis, Floats]:
    """Keep the bins of the marked values and of the commonest. The rest are "other"."""
    unmarked, marked = shares[:, :, :-2].sum(axis=0)
    at = np.lexsort((-unmarked, -marked))[:_MOST_VALUES]
    at = at if j in schema.levels else np.sort(at)
    other = np.delete(shares[:, :, :-1], at, axis=2).sum(axis=2, keepdims=True)
    return (
        _axis_of_values(j, [axis["values"][i] for i in at], schema),
        np.concatenate([shares[:, :, at], other, shares[:, :, -1:]], axis=2),
    )


def _edges(tally: Tally, is_date: bool, n_bins: int) -> Floats:
    """Cover the bulk of the values. The far ones go in the end bins."""
    values = tally.values / 4  # so that no difference overflows
    for cut in 0.1, 0.01, 0:
        near, far = values[quantile_positions(tally.weights, [cut, 1 - cut - 1e-12])]
        if far > near:
            break
    low, high = values[quantile_positions(tally.weights, [0.003, 0.997])]
    fence = 1.5 * (far - near)
    bulk = values[(values >= near - fence) & (values <= far + fence)]
    low, high = max(min(low, near), bulk[0]), min(max(high, far), bulk[-1])
    wanted = max((high - low) / n_bins, np.diff(bulk).min(), 1e-300) * 4
    steps = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 5, 10])
    if is_date and wanted >= 1:
        steps = np.outer(_DATE_STEPS, [1, 2, 3]).ravel() * 1.0
    step = steps[np.abs(np.log(steps / wanted)).argmin()]
    step *= max(np.round(wanted / step), 1)
    first, last = np.floor(low / step * 4), np.floor(high / step * 4) + 1
    with np.errstate(over="ignore"):
        edges = (first + np.arange(last - first + 1)) * step + 0.0
    return np.asarray(round_off(np.nan_to_num(edges)))


def bins_of(axis: Axis, j: int, cells: Cells) -> Ints:
    """Return each row's bin."""
    if "edges" in axis:
        return bin_codes(axis["edges"], cells[j])
    if j in cells.schema.levels:
        at = cells.places(j, {name: i for i, name in enumerate(axis["values"])})
    else:
        at = find_sorted(np.array(axis["values"], dtype=np.float64), cells[j])
    return np.asarray(np.where(at < 0, len(axis["values"]) + np.isnan(cells[j]), at))


def moved_most(j: int, axis: Axis, shares: Floats, schema: Schema) -> Named | None:
    """Name the values or the range whose share differs most, if any does."""
    gaps = shares[1] - shares[0]
    if "edges" in axis:
        reach = np.r_[0, gaps[:-1].cumsum()]
        start, stop = sorted((int(reach.argmin()), int(reach.argmax())))
        is_part = 0 < stop - start < len(gaps) - 1
        return _range_of(j, axis, start, stop, schema) if is_part else None
    gaps = gaps[:-2].round(12)
    if not gaps.any():
        return None
    # Either those that became more common are named, or those that became rarer.
    least = _LEAST_PART * np.abs(gaps).max()
    sides = [commonest(sign * gaps, _MOST_NAMED, least) for sign in (1, -1)]
    at = max(sides, key=lambda at: (round(abs(gaps[at].sum()), 9), -len(at)))
    at = at if j in schema.levels else np.sort(at)
    texts = [schema.show(j, axis["values"][i]) for i in at]
    listed = format_list(texts, "or")
    if len(texts) > 1 and any("," in text or " or " in text for text in texts):
        quoted = format_list([*map(quote, texts)], "or")
        listed = quoted if j in schema.levels else " or ".join(texts)
    return Named(f"{schema.name(j)} = {listed}", np.isin(np.arange(axis["size"]), at))


def _range_of(j: int, axis: Axis, start: int, stop: int, schema: Schema) -> Named:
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
    return _range_of(j, axis, start, stop, schema)
