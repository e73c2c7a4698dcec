"""A value, all rare ones, empty cells or round values. Odd ones get more prior."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter

from ... import _limits as limits
from ..._format import outline
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats, Ints, Matrix
from ..cells import Cells, find_sorted
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import FULLY_SCANNED, Family, Listed, Slice, SliceCounter, Units
from .tails import DATE_STEPS, ISOLATED, TailValues

_PLAIN, _RARE = Family(0.5, 1.5), Family(1.0, 4.0)
_SPIKE, _EMPTY = Family(1.0, 3.0), Family(1.0, 2.0)
# A rare value has at most this share of the rows, or this many if that is more. A spike
# has this many times the rows of the values around it, and this many standard
# deviations more. These figures only move prior weight, and are empirical.
_RARE_SHARE, _RARE_ROWS = 0.025, 25
_SPIKE_RATIO, _SPIKE_Z, NEIGHBOURS = 1.4, 2.5, 9
# The rare values hold up to these shares of the rows, and are at least so many. New
# rows may raise such a share by this part at most. All are rules of thumb.
_RARE_SLICES, _FEWEST_RARE, _MOST_ADDED = np.array([0.005, 0.015, 0.05, 0.15]), 3, 0.1


class Indicators:
    """Counts the rows of some sorted values in each of some columns, sparsely."""

    def __init__(self, values: Mapping[int, Any]) -> None:
        self.starts: Ints = np.cumsum([0, *map(len, values.values())])
        self._lookups = {j: _lookup(wanted) for j, wanted in values.items()}

    def __call__(self, cells: Cells, units: Units) -> Matrix:
        rows, places = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for start, (j, lookup) in zip(self.starts, self._lookups.items(), strict=False):
            at = _places(cells, j, lookup)
            rows.append(np.flatnonzero(at >= 0))
            places.append(start + at[rows[-1]])
        found, at = units.take(np.concatenate(rows)), np.concatenate(places)
        amounts = np.ones(len(at)) if found.weights is None else found.weights
        entries = amounts.astype(np.float32), (found.of_rows, at)
        return sparse.csc_array(entries, (units.count, self.starts[-1]))


def _places(cells: Cells, j: int, lookup: Any) -> Ints:
    is_text = isinstance(lookup, dict)
    return cells.places(j, lookup) if is_text else find_sorted(lookup, cells[j])


def _lookup(values: Sequence[Any]) -> Any:
    if len(values) and isinstance(values[0], str):
        return {name: i for i, name in enumerate(values)}
    return np.array(values, np.float64)


class _ValueCounter(SliceCounter):
    def __init__(self, rules: Sequence["Value"]) -> None:
        pairs = [(rule.subject, rule.value) for rule in rules]
        places = {pair: i for i, pair in enumerate(sorted(set(pairs)))}
        by_column = defaultdict(list)
        for j, value in places:
            by_column[j].append(value)
        self._places = np.array([places[pair] for pair in pairs])
        self._indicators = Indicators(by_column)

    def __call__(self, cells: Cells, units: Units) -> Matrix:
        return self._indicators(cells, units)[:, self._places]


@stored("Value")
@dataclass(frozen=True, eq=False)
class Value(Slice):
    """The rows with one number, or with one category, which is given by name."""

    value: float | str

    kind, counter, is_point, is_followed = "value", _ValueCounter, True, True

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        schema, most = pilot.cells.schema, FULLY_SCANNED / max(len(pilot.tallies), 1)
        tallies = {
            j: tally
            for j, tally in pilot.tallies.items()
            if tally.counts.max(initial=0) >= FEWEST_ROWS
        }
        isolated: dict[int, Any] = {}
        numbers = {j: tally for j, tally in tallies.items() if j not in schema.levels}
        for block in TailValues.blocks(numbers, schema):
            both_ends = block.isolated().reshape(-1, 2)
            isolated |= zip(block.columns[::2].tolist(), both_ends, strict=True)
        listed, n_possible = [], 0
        for j, tally in tallies.items():
            found = _weighed(tally, isolated.get(j, (0, 0)))
            is_text = j in schema.levels
            usual = limits.SINGLE_CATEGORIES if is_text else limits.SINGLE_NUMBERS
            kept = islice(zip(*found, strict=True), max(int(min(most, 1) * usual), 8))
            listed += [Listed(cls((j,), v), family, share) for v, family, share in kept]
            n_possible += len(found[0])
        pilot.covered("single values", len(listed), n_possible)
        return listed

    def rows(self, cells: Cells) -> Bools:
        if isinstance(self.value, str):
            return np.asarray(cells.places(self.columns[0], {self.value: 0}) == 0)
        return np.asarray(cells[self.columns[0]] == self.value)

    def name(self, schema: Schema) -> str:
        (j,) = self.columns
        return f"{schema.name(j)} = {schema.show(j, self.value)}"

    def quoted(self, j: int) -> list[float | str]:
        return [self.value] if j in self.columns else []


def _weighed(tally: Tally, isolated: Any) -> tuple[list[Any], Any, Any]:
    """Return the values that can be slices, oddest first, with families and shares."""
    values, counts, weights, n_empty = tally
    n_rows, is_text = weights.sum() + n_empty, values.dtype == object
    is_usable = (counts >= FEWEST_ROWS) & (counts < n_rows)
    if len(values) == 2 and not n_empty and is_usable.all():
        is_usable[counts.argmax()] = False  # each is all but the other
    families = np.full(len(values), _PLAIN, dtype=object)
    shares = np.ones(len(values))
    is_rare = counts <= min(max(_RARE_SHARE * n_rows, _RARE_ROWS), n_rows / 4)
    if is_text:
        families[is_rare] = _RARE
        if len(values) <= limits.SINGLE_CATEGORIES:
            families[is_rare & _misfit_names(values)] = ISOLATED
    else:
        z = _spikes(counts)
        families[z > 0], shares[z > 0] = _SPIKE, z[z > 0] ** 2
        for end, depth in zip((0, -1), isolated, strict=True):
            if is_rare[end] and (depth == 1 or z[end] > 0):
                families[end], shares[end] = ISOLATED, 1
    order = np.lexsort((-counts, -shares, families == _PLAIN))
    kept = order[is_usable[order]]
    return values[kept].tolist(), families[kept], shares[kept]


def _misfit_names(names: Sequence[str]) -> Bools:
    """Mark names unlike the others, as "unknown" is among "TX" and "NY"."""
    forms = ["".join(sorted(set(outline(name)))) for name in names]
    shares = Counter(forms)
    is_uniform = max(shares.values()) > len(names) / 2 and len(names) > 3
    return np.array([is_uniform and shares[form] == 1 for form in forms])


def _spikes(counts: Ints) -> Floats:
    """Return how far each count stands above those around it; 0 if not clearly."""
    if len(counts) < NEIGHBOURS:
        return np.zeros(len(counts))
    around = median_filter(counts, NEIGHBOURS, mode="mirror")
    z = 2 * (np.sqrt(counts) - np.sqrt(around))
    is_spike = (counts > _SPIKE_RATIO * around) & (z > _SPIKE_Z)
    # A tall spike is found anyway, and must not take the others' prior weight.
    return np.where(is_spike, np.minimum(z, 4 * _SPIKE_Z), 0)


@stored("RareValues")
@dataclass(frozen=True, eq=False)
class RareValues(Slice):
    """The rows with any value but the sorted `common` ones, which a join may lose."""

    common: tuple[Any, ...]

    kind, is_local = "rare", False

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        return [
            Listed(cls((j,), tuple(tally.values[tally.counts > most].tolist())), _PLAIN)
            for j, tally in pilot.tallies.items()
            if j not in pilot.cells.schema.dates
            for most in _rare_counts(tally, pilot.with_absent)
        ]

    def rows(self, cells: Cells) -> Bools:
        is_common = _places(cells, self.subject, _lookup(self.common)) >= 0
        return np.asarray(~is_common & ~np.isnan(cells[self.subject]))

    def name(self, schema: Schema) -> str:
        name, n = schema.name(self.subject), len(self.common)
        return f"{name} has a rare value, which is not among its {n:,} commonest"


def _rare_counts(tally: Tally, is_for_new_rows: bool) -> list[int]:
    """Return the counts up to which values are rare, for slices of several sizes."""
    if not _FEWEST_RARE < len(tally.values) <= tally.counts.sum() / 2:
        return []
    if tally.values.dtype != object and (tally.values % 1).any():
        return []
    counts, n_values = np.unique(tally.counts, return_counts=True)
    rows, n_rare = (counts * n_values).cumsum(), n_values.cumsum()
    n_common = len(tally.values) - n_rare
    is_usable = (n_rare >= _FEWEST_RARE) & (rows >= FEWEST_ROWS)
    is_usable &= (n_common > 1) & (n_common <= limits.SINGLE_CATEGORIES)
    # By Good and Turing, new rows add those of the next count to the slice's share.
    added = np.diff(rows) * (np.diff(counts) == 1)
    is_usable[:-1] &= ~(is_for_new_rows & (added > _MOST_ADDED * rows[:-1]))
    at = np.searchsorted(rows[is_usable], _RARE_SLICES * rows[-1], "right") - 1
    return list(counts[is_usable][np.unique(at[at >= 0])].tolist())


@stored("Empty")
class Empty(Slice):
    """The rows without a value."""

    kind, is_point, is_followed, is_local = "empty", True, True, False

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        return [
            Listed(cls((j,)), _EMPTY)
            for j, tally in pilot.tallies.items()
            if tally.n_empty >= FEWEST_ROWS and tally.weights.sum()
        ]

    def rows(self, cells: Cells) -> Bools:
        return np.isnan(cells[self.columns[0]])

    def name(self, schema: Schema) -> str:
        return f"{schema.name(self.columns[0])} is empty"


def rows_like(cells: Cells, j: int, cell: float) -> Slice:
    """Return the slice of the rows whose column `j` holds this cell."""
    return Empty((j,)) if np.isnan(cell) else Value((j,), cells.value(j, float(cell)))


# Round values: the multiples of a step or, where most rows are round, the others.

# Stray digits are those of the few rows, under this share, that are not round.
_ROUND, _STRAY, _STRAY_SHARE = Family(0.5, 1.5), Family(1.0, 2.0), 0.03
# The relative error of a stored decimal, in double and in single precision.
_DOUBLE_ERROR, _SINGLE_ERROR = 1e-10, 2e-7
# Steps are tried down to this many digits below the column's range.
_DIGITS = 7
_DATE_WORDS = "at midnight", "on the hour", "on the minute", "on the second"


@stored("Rounding")
@dataclass(frozen=True, eq=False)
class Rounding(Slice):
    """The multiples of `step` to within a relative `error`, or the other values."""

    step: float
    error: float
    is_round: bool

    kind, is_local = "round", False

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        dates = pilot.cells.schema.dates
        return [
            entry
            for j, tally in pilot.numbers.items()
            for entry in _roundings_of(j, tally.take(tally.values != 0), j in dates)
        ]

    def rows(self, cells: Cells) -> Bools:
        numbers = cells[self.columns[0]]
        is_multiple = _is_multiple(numbers, self.step, self.error)
        return is_multiple if self.is_round else ~is_multiple & ~np.isnan(numbers)

    def name(self, schema: Schema) -> str:
        (j,) = self.columns
        if j in schema.dates:
            what = _DATE_WORDS[DATE_STEPS.index(self.step)]
        elif self.step == 1 and j not in schema.styles:
            what = "a whole number"
        else:
            what = f"a multiple of {schema.show(j, self.step)}"
        return f"{schema.name(j)} is {'' if self.is_round else 'not '}{what}"


def _roundings_of(j: int, tally: Tally, is_date: bool) -> Iterator[Listed]:
    """Yield a slice for each step that sets other values apart than the last did."""
    values = tally.values
    if len(values) < 2 * FEWEST_ROWS or not 1e-100 < np.abs(values).max() < 1e15:
        return
    is_whole = (np.rint(values) == values).all()
    is_single = not is_whole and (values.astype(np.float32) == values).all()
    error = 0.0 if is_date else _SINGLE_ERROR if is_single else _DOUBLE_ERROR
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    top = int(np.floor(np.log10(high - low)))
    steps = [m * 10.0**e for e in range(top - _DIGITS, top + 1) for m in (1, 5)][:-1]
    # Below this, any value would pass for a multiple.
    finest = 1e4 * error * max(abs(low), abs(high))
    total, found = tally.weights.sum(), {}
    # Large whole numbers that pass through single precision become multiples of this.
    gap = float(np.spacing(np.float32(np.median(np.abs(values))))) if is_whole else 0
    if gap >= 2 and not is_date:
        size = tally.weights[values % gap == 0].sum()
        if min(size, total - size) >= FEWEST_ROWS:
            yield Listed(Rounding((j,), gap, 0.0, True), _ROUND)
    for step in DATE_STEPS[::-1] if is_date else [s for s in steps if s > finest]:
        tally = tally.take(_is_multiple(tally.values, step, error))
        if len(tally.values) < 2 or tally.counts.sum() < FEWEST_ROWS:
            break
        found[float(tally.weights.sum())] = step
    for size, step in found.items():
        if total - size >= FEWEST_ROWS:
            yield Listed(
                Rounding((j,), step, error, bool(size <= total / 2)),
                _STRAY if total - size < _STRAY_SHARE * total else _ROUND,
                1.0 if f"{step:e}"[0] == "1" else 0.3,  # few people round to fives
            )


def _is_multiple(numbers: Floats, step: float, error: float) -> Bools:
    with np.errstate(over="ignore", invalid="ignore"):
        steps = numbers / step
        return np.asarray(np.abs(steps - np.rint(steps)) <= error * np.abs(steps))
