"""Count each column's distinct values. The slices are chosen from these counts.

A large table is counted in parts that add up. What is kept must depend on the pooled
rows alone: a value that one chunk happened to repeat would be likelier to lie in one
sample, and would raise false alarms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _limits as limits
from .._core.columns import commonest
from .._core.matrices import is_sparse
from .._core.memory import slices
from .._format import FEWEST_QUOTED
from .._input.reading.tables import Table
from .._sources.chunks import Sums
from .._sources.layout import Layout
from .._sources.lazy import LazySource
from .._sources.outline import Values
from .._typing import Floats, Ints, Matrix
from .cells import Cells, find_sorted

# Smaller slices cannot be significant, and their values would point at single rows.
FEWEST_ROWS = FEWEST_QUOTED
# The values of a column that are counted, a budget of time and memory.
_MOST_VALUES = 2**18
# If more of the pilot's rows than this have a value of their own, the column has too
# many to count. Only the values at its ends and those that the pilot repeats are
# then followed through the table.
_MOST_SINGLE_NUMBERS, _MOST_SINGLE_NAMES = 0.25, 0.75
_END_VALUES = 16


class Tally(NamedTuple):
    """A column's distinct values in order: numbers, or the names of its categories.

    `counts` are the rows that were seen with each, or the subjects if those are known.
    `weights` are the rows that each stands for, more where only the pilot was read.
    """

    values: Any
    counts: Ints
    weights: Floats
    n_empty: int

    @classmethod
    def of(cls, cells: Cells, j: int) -> "Tally":
        """Count every value of a column."""
        if j in cells.schema.levels:
            names, codes = cells.names(j)
            counts = np.bincount(codes + 1, minlength=len(names) + 1)
            tally = cls(
                np.array(names, object), counts[1:], counts[1:] * 1.0, int(counts[0])
            )
        else:
            tally = cls._of_numbers(cells[j])
        if cells.subjects is None:
            return tally
        if j not in cells.schema.levels:
            codes = find_sorted(tally.values, cells[j])
        return tally._replace(counts=cells.support(codes, len(tally.values)))

    @classmethod
    def _of_numbers(cls, numbers: Floats) -> "Tally":
        filled = numbers[~np.isnan(numbers)]
        values, counts = np.unique(filled, return_counts=True)
        return cls(values, counts, counts * 1.0, len(numbers) - len(filled))

    def __add__(self, other: Any) -> "Tally":
        values, at = np.unique(np.r_[self.values, other.values], return_inverse=True)
        weights = np.bincount(at, np.r_[self.counts, other.counts]) * 1.0
        n_empty = self.n_empty + other.n_empty
        return Tally(values, weights.astype(np.intp), weights, n_empty).bounded()

    def take(self, at: Any) -> "Tally":
        """Return the tally of some of the values."""
        return Tally(self.values[at], self.counts[at], self.weights[at], self.n_empty)

    def bounded(self) -> "Tally":
        """Keep only the two ends if there are too many. Any order of adding agrees."""
        if len(self.values) <= _MOST_VALUES:
            return self
        return self.take(np.r_[: _MOST_VALUES // 2, -_MOST_VALUES // 2 : 0])


@dataclass(frozen=True)
class Tallied:
    """A pilot, and the `tallies` of the columns that get slices, by position.

    Whatever meets a limit adds a phrase to `left_out` that says what it did cover.
    `with_absent` asks for traits that the pilot lacks too: later rows may have them.
    """

    cells: Cells
    tallies: dict[int, Tally]
    left_out: list[str] = field(default_factory=list)
    with_absent: bool = False

    def covered(self, what: str, done: int, possible: int) -> None:
        """Record that only some of the possible things were searched."""
        if done < possible:
            self.left_out.append(f"{done:,} of {possible:,} {what}")

    @classmethod
    def of(cls, pilot: Table, columns: Sequence[int] | None = None) -> "Tallied":
        """Count the pilot's own values, by default in the columns that look oddest."""
        cells = Cells(pilot)
        columns = _oddest_columns(pilot) if columns is None else columns
        tallied = cls(cells, {j: Tally.of(cells, j) for j in columns})
        tallied.covered("columns for slices", len(columns), pilot.schema.n_columns)
        return tallied

    @classmethod
    def of_layout(cls, layout: Layout) -> "Tallied":
        """Count the values of all rows, in one pass if the pilot is not all."""
        pilot, n_rows = cls.of(layout.pilot), layout.design.n_rows
        if layout.is_whole or not pilot.tallies:
            return pilot
        source, is_all = layout.source, n_rows == layout.n_rows
        if is_all and isinstance(source, LazySource) and source.has_values:
            for j, tally in pilot.tallies.items():
                pilot.tallies[j] = _with_pilot(source.values(j), tally, n_rows)
            return pilot
        counters = {j: _ValueSketch(j, tally) for j, tally in pilot.tallies.items()}
        found = layout.gather(partial(_count_all, counters))
        for j, counter in counters.items():  # in place, since they can be large
            pilot.tallies[j] = counter.completed(found.pop(j), pilot.tallies[j], n_rows)
        return pilot

    @property
    def numbers(self) -> dict[int, Tally]:
        """The tallies of the numbers and dates."""
        levels = self.cells.schema.levels
        return {j: tally for j, tally in self.tallies.items() if j not in levels}


def _with_pilot(counted: Values, in_pilot: Tally, n_rows: int) -> Tally:
    """Let the pilot's values stand for the rows whose values were not counted."""
    cells, levels = counted.table.values[:, 0], counted.table.schema.levels
    values, counts = cells[cells == cells], counted.counts[cells == cells]
    if levels:
        values = np.array(levels[0], object)[values.astype(np.intp)]
    n_empty = int(counted.counts.sum() - counts.sum())
    if not counted.is_cut:
        return Tally(values, counts, counts * 1.0, n_empty)
    others = in_pilot.take(~np.isin(in_pilot.values, values))
    weights = (
        others.weights
        * (n_rows - n_empty - counts.sum())
        / max(others.weights.sum(), 1)
    )
    # Among so many values, two of the pilot's rows share one by chance.
    seen = np.where(others.counts > 2, weights.round().astype(np.intp), others.counts)
    tally = Tally(
        np.r_[values, others.values],
        np.r_[counts, seen],
        np.r_[counts, weights],
        n_empty,
    )
    return tally.take(np.argsort(tally.values))


def _count_all(counters: dict[int, "_ValueSketch"], table: Table, *_: object) -> Sums:
    cells = Cells(table)
    return {j: count(cells) for j, count in counters.items()}


class _ValueSketch:
    """Counts, in any rows, the values of one column that the pilot says to follow."""

    def __init__(self, j: int, in_pilot: Tally) -> None:
        values, counts = in_pilot.values, in_pilot.counts
        self._j, self._is_text = j, values.dtype == object
        most = _MOST_SINGLE_NAMES if self._is_text else _MOST_SINGLE_NUMBERS
        self._follows_all = len(values) <= 2 * _END_VALUES or (
            np.count_nonzero(counts == 1) <= most * counts.sum()
        )
        if not self._follows_all:
            self._repeated = values[counts > 1]
            self._low, self._high = values[_END_VALUES], values[-_END_VALUES - 1]

    def __call__(self, cells: Cells) -> Tally:
        if self._follows_all:
            return Tally.of(cells, self._j).bounded()
        if self._is_text:
            tally, wanted = Tally.of(cells, self._j), set(self._repeated)
            return tally.take(np.array([v in wanted for v in tally.values], dtype=bool))
        numbers = cells[self._j]
        is_inside = (numbers >= self._low) & (numbers <= self._high)
        is_inside &= find_sorted(self._repeated, numbers) < 0
        return Tally._of_numbers(numbers[~is_inside]).bounded()

    def completed(self, followed: Tally, in_pilot: Tally, n_rows: int) -> Tally:
        """Let the pilot's other values stand for the rows that were not followed."""
        if self._follows_all or self._is_text:
            return followed
        others = in_pilot.values[find_sorted(followed.values, in_pilot.values) < 0]
        n_others = max(n_rows - followed.n_empty - followed.counts.sum(), 0)
        values = np.r_[followed.values, others]
        counts = np.r_[followed.counts, np.ones(len(others), np.intp)]
        each = n_others / max(len(others), 1)
        weights = np.r_[followed.counts, np.full(len(others), each)]
        order = np.argsort(values)
        return Tally(values[order], counts[order], weights[order], followed.n_empty)


def _oddest_columns(pilot: Table) -> list[int]:
    """Return the columns to scan: all, or of a wide table those that look oddest."""
    values, n_columns = pilot.values, pilot.schema.n_columns
    if n_columns <= limits.SLICED_COLUMNS:
        return list(range(n_columns))
    if is_sparse(values):
        stored = np.bincount(values.indices, minlength=n_columns)
        sizes = np.abs(np.nan_to_num(values.data.astype(np.float64)))
        largest = np.zeros(n_columns)
        np.maximum.at(largest, values.indices, sizes)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1
        irregularity = np.log1p(stored) + np.log1p(largest / typical)
        irregularity[stored < FEWEST_ROWS] = 0
    else:
        cuts = slices(n_columns, len(pilot), 2**20)
        irregularity = np.concatenate([_irregularity(values[:, cut]) for cut in cuts])
        irregularity[list(pilot.schema.levels)] += 1
    chosen = commonest(irregularity, limits.SLICED_COLUMNS)
    return sorted(chosen[irregularity[chosen] > 0].tolist())


def _irregularity(block: Matrix) -> Floats:
    """Return 0 for a smooth column, and more for ties, empty cells or distant ends."""
    ordered = np.sort(block.T.astype(np.float64)) / 2
    n, k = len(block), FEWEST_ROWS - 1
    if n < 4 * FEWEST_ROWS:
        return np.zeros(len(ordered))
    n_tied = np.count_nonzero(ordered[:, k:] == ordered[:, :-k], axis=1)
    has_gaps = np.isnan(ordered[:, -FEWEST_ROWS])
    with np.errstate(all="ignore"):
        middle = ordered[:, -n // 10] - ordered[:, n // 10]
        reach = np.nan_to_num((ordered[:, -1] - ordered[:, 0]) / middle, posinf=0)
    # A normal column's range is about 3 times that of its middle 80%, so 5 is unusual.
    # A few ties in a column are odder than many.
    ties = np.where(n_tied > 0, 1.1 - n_tied / n, 0)
    return np.asarray(np.log(np.maximum(reach / 5, 1)) + ties + has_gaps)
