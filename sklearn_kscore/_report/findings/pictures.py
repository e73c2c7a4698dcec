"""The bins of a finding's picture. They are plain data, and point at no single row."""

from typing import Any, TypeAlias

import numpy as np

from ..._core.equality import round_off
from ..._features.cells import Cells, find_sorted
from ..._features.rules import Rule
from ..._features.tallies import FEWEST_ROWS, Tally
from ..._input.reading.tables import Schema
from ..._typing import Floats, Ints

# "name", "size", "ticks" as (place, text), and "edges" or "values" to bin by. The last
# bin is for empty cells.
Axis: TypeAlias = dict[str, Any]

# More bars or ticks than these could not be read.
_MOST_VALUES, _TICKS = 12, 5
_DATE_STEPS = np.array([1, 60, 600, 3600, 21600, *(86400 * np.array([1, 7, 28, 364]))])


def axis_of(j: int, tally: Tally, schema: Schema, rule: Rule, n_bins: int) -> Axis:
    """Return about `n_bins` bins for a column, or one per common value."""
    if j in schema.levels or len(tally.values) <= _MOST_VALUES:
        order = np.argsort(-tally.counts, kind="stable")[:_MOST_VALUES]
        values = tally.values[order[tally.counts[order] >= FEWEST_ROWS]].tolist()
        values += [value for value in rule.quoted(j) if value not in values]
        values = values if j in schema.levels else sorted(values)
        if values or j in schema.levels or len(tally.values) < 2:
            return _axis_of_values(j, values, schema)
    edges = _edges(tally, j in schema.dates, n_bins).tolist()
    marks, every = [schema.show(j, edge) for edge in edges], -(-len(edges) // _TICKS)
    inner = [(i + 0.5, marks[i]) for i in range(every // 2, len(edges), every)]
    ends = (
        (0, f"< {marks[0]}"),
        (len(edges), f"≥ {marks[-1]}"),
        (len(edges) + 1, "empty"),
    )
    return {
        "name": schema.name(j),
        "size": len(edges) + 2,
        "ticks": [*inner, *ends],
        "edges": edges,
    }


def _axis_of_values(j: int, values: list[Any], schema: Schema) -> Axis:
    texts = [*(schema.show(j, value) for value in values), "other", "empty"]
    return {
        "name": schema.name(j),
        "size": len(texts),
        "ticks": list(enumerate(texts)),
        "values": values,
    }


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
    reach = tally.weights.cumsum() / tally.weights.sum()
    for cut in 0.1, 0.01, 0:
        near, far = tally.values[np.searchsorted(reach, [cut, 1 - cut - 1e-12])] / 4
        if far > near:
            break
    low, high = tally.values[np.searchsorted(reach, [0.003, 0.997])] / 4
    fence = 1.5 * (far - near)
    bulk = (
        tally.values[
            (tally.values / 4 >= near - fence) & (tally.values / 4 <= far + fence)
        ]
        / 4
    )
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
    at: Ints
    if "edges" in axis:
        at = np.searchsorted(axis["edges"], cells[j], side="right")
    elif j in cells.schema.levels:
        at = cells.places(j, {name: i for i, name in enumerate(axis["values"])})
    else:
        at = find_sorted(np.array(axis["values"], dtype=np.float64), cells[j])
    return np.where(
        np.isnan(cells[j]), axis["size"] - 1, np.where(at < 0, axis["size"] - 2, at)
    )
