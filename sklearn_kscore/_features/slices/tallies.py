"""Count each column's values over all rows, in parts that add up.

What is kept must depend on the pooled rows alone. A value that one chunk happened to
repeat would be likelier to lie in one sample, and would raise false alarms.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Ints
from .base import Cells, Tally, find_sorted

_MOST_VALUES = 2**18
# If more of the pilot's rows than this have a value of their own, the column has too
# many to count: only its ends, and the values that the pilot repeats, are followed.
_MOST_SINGLE_NUMBERS, _MOST_SINGLE_NAMES = 0.25, 0.75
_END_VALUES = 16


@dataclass(frozen=True)
class Counted:
    """Distinct values in order, with their numbers of rows."""

    values: Any
    counts: Ints
    n_empty: int

    def __add__(self, other: "Counted") -> "Counted":
        values, at = np.unique(np.r_[self.values, other.values], return_inverse=True)
        counts = np.bincount(at, np.r_[self.counts, other.counts]).astype(np.intp)
        return Counted(values, counts, self.n_empty + other.n_empty).bounded()

    def bounded(self) -> "Counted":
        """Keep only the two ends if there are too many. Any order of adding agrees."""
        if len(self.values) <= _MOST_VALUES:
            return self
        ends = np.r_[: _MOST_VALUES // 2, -_MOST_VALUES // 2 : 0]
        return Counted(self.values[ends], self.counts[ends], self.n_empty)

    def tally(self) -> Tally:
        """Return the counts as those of all rows."""
        return Tally(self.values, self.counts, self.counts * 1.0, self.n_empty)


def count_values(cells: Cells, j: int, is_text: bool) -> Counted:
    """Count every value of a column."""
    if is_text:
        names, codes = cells.names(j)
        counts = np.bincount(codes + 1, minlength=len(names) + 1)
        return Counted(np.array(names, dtype=object), counts[1:], int(counts[0]))
    return _count_numbers(cells[j], 0)


def _count_numbers(numbers: Any, n_empty: int) -> Counted:
    filled = numbers[~np.isnan(numbers)]
    values, counts = np.unique(filled, return_counts=True)
    return Counted(values, counts, n_empty + len(numbers) - len(filled))


class Follower:
    """Counts, in any rows, the values of one column that the pilot says to follow."""

    def __init__(self, j: int, is_text: bool, in_pilot: Counted) -> None:
        self._j, self._is_text = j, is_text
        values, counts = in_pilot.values, in_pilot.counts
        most = _MOST_SINGLE_NAMES if is_text else _MOST_SINGLE_NUMBERS
        self._follows_all = len(values) <= 2 * _END_VALUES or (
            np.count_nonzero(counts == 1) <= most * counts.sum()
        )
        if not self._follows_all:
            self._repeated = values[counts > 1]
            self._low, self._high = values[_END_VALUES], values[-_END_VALUES - 1]

    def __call__(self, cells: Cells) -> Counted:
        if self._follows_all:
            return count_values(cells, self._j, self._is_text).bounded()
        if self._is_text:
            counted, wanted = count_values(cells, self._j, True), set(self._repeated)
            kept = np.array([name in wanted for name in counted.values], dtype=bool)
            return Counted(counted.values[kept], counted.counts[kept], counted.n_empty)
        numbers = cells[self._j]
        is_inside = (numbers >= self._low) & (numbers <= self._high)
        is_inside &= find_sorted(self._repeated, numbers) < 0
        return _count_numbers(numbers[~is_inside], 0).bounded()

    def tally(self, followed: Counted, in_pilot: Counted, n_rows: int) -> Tally:
        """Let the pilot's other values stand for the rows that were not followed."""
        if self._follows_all or self._is_text:
            return followed.tally()
        others = in_pilot.values[find_sorted(followed.values, in_pilot.values) < 0]
        n_others = max(n_rows - followed.n_empty - followed.counts.sum(), 0)
        values = np.r_[followed.values, others]
        counts = np.r_[followed.counts, np.ones(len(others), np.intp)]
        weights = np.r_[
            followed.counts, np.full(len(others), n_others / max(len(others), 1))
        ]
        order = np.argsort(values)
        return Tally(values[order], counts[order], weights[order], followed.n_empty)
