"""Rows that repeat: exactly, but for an ID, or nearly. Rows are compared by hash."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..._core.equality import hash_rows
from ..._core.matrices import is_sparse
from ..._input.reading.tables import Schema
from ..._typing import Bools
from .base import Cells, Rule, Tally

# Near copies share a cell of this width in every number, in units of its middle half.
_GRID = 0.25
_OFFSET = 0.3679  # keeps round values away from the lines of the grid
_FEWEST_GRIDDED = 3
_MOST_GRIDDED = 24
# Beyond this many rows, copies are sought in a part of them, chosen by their hashes.
_MOST_HASHES = 2**21


def copy_rules(tallies: Mapping[int, Tally], pilot: Cells) -> list[Rule]:
    """Return the ways in which rows may repeat. They name no column."""
    schema, n_columns = pilot.schema, pilot.schema.n_columns
    if is_sparse(pilot.table.values):
        return [{"kind": "copies", "columns": (), "apart_from": (), "steps": {}}]
    ids, steps = [], {}
    for j, tally in tallies.items():
        is_number = j not in schema.levels and j not in schema.dates
        is_measured = is_number and (tally.values % 1).any()
        if not is_measured and tally.counts.max(initial=1) == 1:
            ids.append(j)
        elif is_number and len(tally.values) > 20:
            reach = tally.weights.cumsum()
            low, high = tally.values[
                np.searchsorted(reach, reach[-1] * np.array([0.25, 0.75]))
            ]
            if 0 < high / 2 - low / 2 < 1e300:
                steps[j] = float(_GRID * (high - low))
    apart_from = tuple(ids) if len(ids) < n_columns else ()
    exact = {"kind": "copies", "columns": (), "apart_from": apart_from, "steps": {}}
    if len(steps) < _FEWEST_GRIDDED or len(tallies) < n_columns:
        return [exact]
    # In many columns, a near copy would cross some line of the grid. A few tell enough.
    ignored = list(steps)[_MOST_GRIDDED:]
    kept = dict(list(steps.items())[:_MOST_GRIDDED])
    return [exact, exact | {"steps": kept | dict.fromkeys(ignored, np.inf)}]


def row_keys(rule: Rule, cells: Cells) -> NDArray[np.uint64]:
    """Return a hash that a row shares with its copies, in this table or any other."""
    values, schema = cells.table.values, cells.schema
    if schema.levels or rule["apart_from"] or rule["steps"]:
        values = np.array(values, dtype=np.float64, order="F")
        for j in schema.levels.keys() - set(rule["apart_from"]):
            values[:, j] = np.r_[cells.checksums(j), np.nan][cells.names(j)[1]]
        values[:, list(rule["apart_from"])] = 0
        for j, step in rule["steps"].items():
            with np.errstate(over="ignore"):
                values[:, j] = np.floor(values[:, j] / step + _OFFSET)
    return hash_rows(values)


def key_limit(n_rows: int) -> np.uint64:
    """Return the largest key to keep, among this many rows."""
    return np.uint64(int(min(_MOST_HASHES / n_rows, 1) * (2**64 - 2**12)))


def repeats(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows that have a copy in this table, or among the rule's own "keys"."""
    keys = row_keys(rule, cells)
    if "keys" in rule:
        return np.isin(keys, rule["keys"])
    _, at, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[at] > 1)


def name_copies(rule: Rule, schema: Schema) -> str:
    """Say ``rows that repeat but for id``."""
    names = [schema.name(j) for j in rule["apart_from"]]
    but = f" but for {', '.join(names[:3])}{' and others' * (len(names) > 3)}"
    return f"rows that {'nearly ' * bool(rule['steps'])}repeat{but * bool(names)}"
