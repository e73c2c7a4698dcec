"""What every kind of slice provides, and how much prior weight each slice gets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._core.permutation.labelings import membership
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats, Ints, Matrix
from ..cells import Cells
from ..rules import Rule, Scores
from ..tallies import Tallied

# Up to this many columns get every slice. To bound the time, more get fewer each.
FULLY_SCANNED = 40
# Masks are made in blocks of this many cells, which fit the processor's cache.
MASK_CELLS = 2**19


@dataclass(frozen=True)
class Units:
    """The unit of each row, the number of units, and the rows' weights, if any."""

    of_rows: Ints
    count: int
    weights: Floats | None = None

    @classmethod
    def single(cls, n_rows: int) -> "Units":
        """Put all rows in one unit."""
        return cls(np.zeros(n_rows, np.intp), 1)

    def take(self, rows: Any) -> "Units":
        """Return the units of some rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Units(self.of_rows[rows], self.count, weights)

    @cached_property
    def _adder(self) -> Matrix:
        if self.weights is None and np.array_equal(self.of_rows, np.arange(self.count)):
            return None
        return membership(self.of_rows, self.count, weights=self.weights)

    def add_up(self, masks: Bools) -> Floats:
        """Sum masks of shape (rows, slices) by unit."""
        flags = masks.astype(np.float32)
        return flags if self._adder is None else np.asarray(self._adder @ flags)


class SliceCounter:
    """Counts many slices of one kind by unit. Subclasses share work among them."""

    def __init__(self, rules: Sequence[Any]) -> None:
        self.rules = rules

    def masks(self, cells: Cells) -> Iterator[Bools]:
        """Yield the slices' rows in order, in blocks of shape (rows, slices)."""
        step = max(MASK_CELLS // len(cells), 1)
        for start in range(0, len(self.rules), step):
            yield np.array([r.rows(cells) for r in self.rules[start : start + step]]).T

    def __call__(self, cells: Cells, units: Units) -> Matrix:
        """Return the counts, with shape (units, slices)."""
        return np.hstack(list(map(units.add_up, self.masks(cells))))


@dataclass(frozen=True, eq=False)
class Family:
    """Slices that share a prior weight, on the scale of the panel's weights.

    The family has the weight `each` for every column with such slices, and `most` in
    all. If it is not `by_column`, all its slices count as those of one column.

    Clean continuous data have only tails, ranges and segments of numbers. These get
    little, so that the smooth members keep their power there. What looks odd without
    labels gets more, since that is where faults usually are. The figures are empirical:
    they were chosen on benchmarks/incidents.py and power_problems.py.
    """

    each: float
    most: float
    by_column: bool = True


class Listed(NamedTuple):
    """A rule, its `family`, and its `share` of that family's weight in its column."""

    rule: Any
    family: Family
    share: float = 1.0


class Slice(Rule):
    """A set of rows. A new kind defines `choose`, `rows` and `name`."""

    counter: ClassVar[type[SliceCounter]] = SliceCounter
    # A test of a large table counts it in the pilot alone, since it is costly.
    is_costly: ClassVar[bool] = False
    # A finding may add a second condition to it.
    can_narrow: ClassVar[bool] = True
    # Its rows lie together in the order of its column's values.
    is_local: ClassVar[bool] = True

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        """Return the slices of this kind that are worth counting."""
        raise NotImplementedError

    def rows(self, cells: Cells) -> Bools:
        """Mark its rows."""
        raise NotImplementedError

    def name(self, schema: Schema) -> str:
        """Describe it in the table's own names and values."""
        raise NotImplementedError

    def per_row(self, cells: Cells, scores: Scores) -> Floats:
        return self.rows(cells) * 1.0

    def measure_name(self, schema: Schema) -> str:
        return f"the share where {self.name(schema)}"


def prior_weights(listed: Sequence[Listed]) -> Floats:
    """Share each family's weight among its columns, and then among their slices."""
    places: dict[tuple[Family, tuple[int, ...]], int] = {}
    owners = [
        places.setdefault((family, rule.columns[: family.by_column]), len(places))
        for rule, family, _ in listed
    ]
    shares = np.array([entry.share for entry in listed], dtype=np.float64)
    totals = np.bincount(np.array(owners, dtype=np.intp), shares)
    # A column whose shares add up to less than 1 claims only that part of the weight.
    claims: defaultdict[Family, float] = defaultdict(float)
    for (family, _), total in zip(places, totals.tolist(), strict=True):
        claims[family] += min(total, 1)
    weights = [min(family.each, family.most / claims[family]) for family, _ in places]
    return np.asarray((weights / np.maximum(totals, 1))[owners] * shares)
