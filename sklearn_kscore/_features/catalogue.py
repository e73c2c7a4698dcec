"""The slices of a test's rows, with their counts by unit. No label is read here.

Single columns and copies are counted in all rows. Segments and relations need the rows
at hand, and are counted in the pilot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.memory import slices as cuts_of
from .._core.permutation.labelings import membership
from .._input.reading.tables import Table
from .._sources.chunks import Sums
from .._sources.layout import Layout
from .._typing import Bools, Floats, Ints, Matrix
from .slices.base import FEWEST_ROWS, Cells, Rule, Slice, Tally
from .slices.columns import ColumnSlices, choose_columns, count_columns
from .slices.copies import copy_rules, key_limit, row_keys
from .slices.relations import relation_slices
from .slices.rules import rows_of
from .slices.segments import conditions_of, segment_slices
from .slices.tallies import Follower, count_values

# If more rows than this have an exact or a near copy, repeats are in the data's nature.
_MOST_COPIED, _MOST_NEARLY_COPIED = 0.9, 0.3


class Counts(NamedTuple):
    """Slices, and their rows by unit among `n_rows`. Those of the pilot are centred."""

    slices: list[Slice]
    by_unit: Matrix
    sizes: Floats
    n_rows: float


class Levels(NamedTuple):
    """The rows by unit of all the values that repeat: a column's, or whole rows'."""

    piece: Slice
    by_unit: Matrix


@dataclass(frozen=True)
class Catalogue:
    """All slices."""

    counts: list[Counts]
    levels: list[Levels]

    @classmethod
    def of(cls, layout: Layout) -> "Catalogue":
        """Choose the slices and count them, in two passes if the pilot is not all."""
        pilot, n_rows = Cells(layout.pilot), layout.design.n_rows
        n_units, schema = len(layout.design.labels), pilot.schema
        tallies = _tallies(layout, pilot, n_rows)
        columns = [ColumnSlices(j, t, schema, len(tallies)) for j, t in tallies.items()]
        # Under weights, how often a row was drawn says nothing of the population.
        rules = copy_rules(tallies, pilot) if layout.weights is None else []
        total = float(layout.design.sizes.sum())
        limit = key_limit(n_rows)
        found = layout.gather(partial(_count, columns, rules, limit, n_units))

        broad = [s for column in columns for s in column.broad]
        starts = np.cumsum([0, *(column.n_values for column in columns)])
        by_value = sparse.csc_array(found["points"])
        at = [start + c.places for start, c in zip(starts, columns, strict=False)]
        points = by_value[:, np.concatenate([np.empty(0, np.intp), *at])]
        counts = [
            _counted(broad, found["broad"], total),
            _counted([s for column in columns for s in column.points], points, total),
            _joint_counts(layout, pilot, tallies),
        ]
        levels = [
            Levels(
                Slice({"kind": "levels", "columns": (column.j,)}, "levels"),
                by_value[:, start : start + column.n_values],
            )
            for start, column in zip(starts, columns, strict=False)
            if column.has_levels
        ]
        n_copied = 0
        for i, rule in enumerate(rules):
            keys, units = map(np.concatenate, zip(*found[i], strict=True))
            distinct, codes, sizes = np.unique(
                keys, return_inverse=True, return_counts=True
            )
            is_copy = sizes[codes] > 1
            most = _MOST_NEARLY_COPIED if rule["steps"] else _MOST_COPIED
            # Near copies are only worth a slice where there are more of them than
            # exact.
            if not n_copied + FEWEST_ROWS <= is_copy.sum() <= most * len(keys):
                continue
            n_copied, rule = is_copy.sum(), rule | {"keys": distinct[sizes > 1]}
            by_unit = np.bincount(units, is_copy, n_units)[:, None]
            counts.append(_counted([Slice(rule, "copies")], by_unit, n_rows))
            if not rule["steps"]:
                groups = np.searchsorted(rule["keys"], keys[is_copy])
                by_group = sparse.csc_array(
                    (np.ones(n_copied), (units[is_copy], groups)),
                    (n_units, len(rule["keys"])),
                )
                levels.append(Levels(Slice(rule, "copies", 0.3), by_group))
        return cls([c for c in counts if c.slices], levels)


def _tallies(layout: Layout, pilot: Cells, n_rows: int) -> dict[int, Tally]:
    levels = pilot.schema.levels
    seen = {
        j: count_values(pilot, j, j in levels) for j in choose_columns(layout.pilot)
    }
    if layout.is_whole or not seen:
        return {j: counted.tally() for j, counted in seen.items()}
    followers = {j: Follower(j, j in levels, counted) for j, counted in seen.items()}
    followed = layout.gather(partial(_follow, followers))
    return {j: followers[j].tally(followed[j], seen[j], n_rows) for j in seen}


def _follow(followers: dict[int, Follower], table: Table, *_: object) -> Sums:
    cells = Cells(table)
    return {j: follow(cells) for j, follow in followers.items()}


def _count(
    columns: list[ColumnSlices],
    rules: Sequence[Rule],
    limit: Any,
    n_units: int,
    table: Table,
    units: Ints,
    weights: Floats | None,
) -> Sums:
    cells, units = Cells(table), units.astype(np.intp)
    broad, points = count_columns(columns, cells, units, n_units, weights)
    found: Sums = {"broad": broad, "points": points}
    for i, rule in enumerate(rules):
        keys = row_keys(rule, cells)
        found[i] = [(keys[keys <= limit], units[keys <= limit])]  # lists add up too
    return found


def _counted(slices: list[Slice], by_unit: Matrix, n_rows: float) -> Counts:
    sizes = np.asarray(by_unit.sum(axis=0, dtype=np.float64)).ravel()
    return Counts(slices, by_unit, sizes, n_rows)


def _joint_counts(layout: Layout, pilot: Cells, tallies: dict[int, Tally]) -> Counts:
    """Count the segments and the rows out of line."""
    conditions = conditions_of(tallies, pilot.schema) if len(tallies) > 1 else []
    relations, lines = relation_slices(tallies, pilot)
    masks: Bools = np.array(
        [*(rows_of(rule, pilot) for rule in conditions), *lines], dtype=bool
    ).reshape(-1, len(pilot))
    segments, first, second = segment_slices(conditions, masks[: len(conditions)])
    alone = np.arange(len(conditions), len(masks))
    first, second = np.r_[first, alone], np.r_[second, alone]
    n_units = len(layout.design.labels)
    by_unit = np.zeros((n_units, len(first)), np.float32)
    masks = np.ascontiguousarray(masks.T)
    order = np.argsort(layout.units, kind="stable")
    for cut in cuts_of(len(pilot), len(first), 2**21):
        rows = masks[order[cut]]
        both = rows.take(first, axis=1) & rows.take(second, axis=1)
        if layout.is_rowwise:
            by_unit[cut] = both
        else:
            present, codes = np.unique(layout.units[order[cut]], return_inverse=True)
            weights = None if layout.weights is None else layout.weights[order[cut]]
            adder = membership(codes, len(present), weights=weights)
            by_unit[present] += adder @ both.astype(np.float32)
    counts = _counted(segments + relations, by_unit, layout.pilot_sizes.sum())
    if not layout.is_whole:
        # The pilot's rows per unit vary by chance, which must not pass for a
        # difference.
        by_unit -= np.outer(layout.pilot_sizes, counts.sizes / counts.n_rows)
    return counts
