"""Tails and ranges of numbers, and where to cut them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.equality import round_off
from ..._core.memory import slices
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import FULLY_SCANNED, MASK_CELLS, Family, Listed, Slice, SliceCounter, Units

DATE_STEPS = (86400.0, 3600.0, 60.0, 1.0)
# In an exponential tail, one gap in three thousand is this many times the usual one.
_ISOLATED = 8
# These bound the time and memory: distinct values in a block, and in an isolated end.
_BLOCK_VALUES, _MOST_ISOLATED = 2**16, 4000
ISOLATED = Family(2.0, 4.0)
_TAIL, _RANGE = Family(0.5, 0.75), Family(0.1, 0.15)
# Each tail holds this many times the rows of the last, in narrow and in wide tables.
# Ranges are one or three of so many equal parts. These figures are empirical.
_FINE_RATIO, _COARSE_RATIO, _PARTS = 1.6, 3.0, 12
# With this many rows per unit and in all, a histogram is quicker than a mask for every
# slice. Masks alone slow a test of a million rows by 70%, and histograms alone a
# monitor of small windows by half.
_HISTOGRAM_ROWS, _HISTOGRAM_TOTAL = 4, 2**10


class TailValues:
    """The distinct values of some columns, as seen from each of their two ends.

    End 2i is the low end of column i, and end 2i + 1 its high end, whose values are
    negated so that they rise too. A cut at depth k falls after the end's value k.

    Attributes
    ----------
    columns, signs, sizes, totals : each end's column, sign, distinct values and rows.
    """

    def __init__(self, tallies: Mapping[int, Tally], schema: Schema) -> None:
        sides = [(tally, sign) for tally in tallies.values() for sign in (1, -1)]
        self.columns: Ints = np.repeat(list(tallies), 2)
        self.signs: Ints = np.tile([1, -1], len(tallies))
        self.sizes: Ints = np.array([len(tally.values) for tally, _ in sides])
        self._reaches = [tally.weights[::sign].cumsum() for tally, sign in sides]
        self._reach = np.concatenate(self._reaches)
        self._values = np.concatenate([sign * t.values[::sign] for t, sign in sides])
        self._starts = self.sizes.cumsum() - self.sizes
        self._is_date = np.array([j in schema.dates for j in self.columns.tolist()])
        self.totals: Floats = self._reach[self._starts + self.sizes - 1]

    @classmethod
    def blocks(
        cls, tallies: Mapping[int, Tally], schema: Schema
    ) -> Iterator["TailValues"]:
        """Yield the ends of the numbers that have three values or more."""
        items = [(j, tally) for j, tally in tallies.items() if len(tally.values) > 2]
        longest = max((len(tally.values) for _, tally in items), default=1)
        for cut in slices(len(items), longest, _BLOCK_VALUES):
            yield cls(dict(items[cut]), schema)

    def depths(self, rows: Floats) -> Ints:
        """Return the least depths that hold so many `rows`, given one list per end."""
        return np.array(list(map(np.searchsorted, self._reaches, rows)))

    def rows(self, ends: Ints, depths: Ints) -> Floats:
        """Return the number of rows before each cut."""
        return np.asarray(self._reach[self._starts[ends] + depths])

    def distinct(self, depths: Ints) -> tuple[Ints, Ints]:
        """Return the ends and depths of the different cuts that lie inside a column."""
        ends, at = np.nonzero((depths >= 0) & (depths < self.sizes[:, None] - 1))
        longest = self.sizes.max()
        return np.divmod(np.unique(ends * longest + depths[ends, at]), longest)

    def even(self, n_parts: int) -> tuple[Ints, Ints]:
        """Return the cuts that split each column into parts of about equal size."""
        depths = self.depths(self.totals[:, None] * np.arange(1, n_parts) / n_parts)
        depths[1::2] = -1
        return self.distinct(depths)

    def nearest(self, shares: Floats) -> Ints:
        """Return each end's depths that come nearest to these shares of its rows."""
        wanted, ends = self.totals[:, None] * shares, np.c_[: len(self.sizes)]
        over = np.minimum(self.depths(wanted), self.sizes[:, None] - 2)
        under = np.maximum(over - 1, 0)
        misses = [np.abs(self.rows(ends, depths) - wanted) for depths in (under, over)]
        return np.where(misses[0] <= misses[1], under, over)

    def bounds(self, ends: Ints, depths: Ints) -> Floats:
        """Return the round number at which each cut falls."""
        at = self._starts[ends] + depths
        low, high = self._values[at], self._values[at + 1]
        return self.signs[ends] * round_between(low, high, self._is_date[ends])

    def isolated(self) -> Ints:
        """Return how many distinct values stand apart at each end."""
        starts, sizes = self._starts[:, None], self.sizes[:, None]
        depth = np.arange(1, min(sizes.max() // 3, _MOST_ISOLATED) + 1)
        near, far = np.minimum(depth, sizes - 1), np.minimum(3 * depth + 10, sizes - 1)
        halves = self._values / 2  # so that the widest range of floats cannot overflow
        values = halves[starts + near]
        with np.errstate(all="ignore"):
            # In an exponential tail, the gap at a depth is a constant over that depth.
            usual = (halves[starts + far] - values) / np.log((far + 1) / (depth + 1))
            ratios = (values - halves[starts + near - 1]) / (usual / depth)
        # Deeper gaps are more numerous, so they must be wider still.
        is_wide = (ratios > _ISOLATED + 2 * np.log(depth)) & (depth <= sizes // 3)
        # The deepest one counts, so that a lone outlier does not hide a cluster.
        found = (depth * (is_wide & (sizes >= 6))).max(axis=1)
        # A single negative value in a column of amounts is a code, however near it is.
        first, second = self._values[self._starts], self._values[self._starts + 1]
        is_code = (first < 0) & (second >= 0) & (self.signs == 1) & (self.sizes > 3)
        return np.asarray(np.where(found, found, is_code))


def even_bounds(
    tallies: Mapping[int, Tally], schema: Schema, n_parts: int
) -> dict[int, Floats]:
    """Return round bounds that cut each number into parts of about equal size."""
    found: dict[int, Floats] = {}
    for block in TailValues.blocks(tallies, schema):
        ends, depths = block.even(n_parts)
        bounds, columns = block.bounds(ends, depths), block.columns[ends]
        found |= {j: bounds[columns == j] for j in np.unique(columns).tolist()}
    return found


def round_between(low: Floats, high: Floats, is_date: Bools | bool) -> Floats:
    """Return the roundest number above each `low` and at most `high`."""
    with np.errstate(all="ignore"):
        powers = 10 ** np.floor(np.log10(high - low))[:, None]
        steps = powers * [1000, 100, 10, 5, 1]
        steps[np.broadcast_to(is_date, len(low))] = (*DATE_STEPS, 1)
        options = round_off(np.floor(high[:, None] / steps + 1e-9) * steps + 0.0)
    options = np.column_stack([options, high])
    fits = (options > low[:, None]) & (options <= high[:, None])
    return np.asarray(options[np.arange(len(low)), fits.argmax(axis=1)])


class _SpanCounter(SliceCounter):
    def __init__(self, rules: Sequence["Span"]) -> None:
        subjects = [rule.subject for rule in rules]
        self._columns, self._owners = np.unique(subjects, return_inverse=True)
        low, high = np.array([(rule.low, rule.high) for rule in rules]).T
        low = np.where([rule.is_open for rule in rules], np.nextafter(low, np.inf), low)
        self._spans = np.array([low, high])

    def masks(self, cells: Cells) -> Iterator[Bools]:
        columns = np.array([cells[j] for j in self._columns.tolist()])
        for cut in slices(len(self._owners), len(cells), MASK_CELLS // 4):
            numbers, (low, high) = columns[self._owners[cut]], self._spans[:, cut, None]
            yield ((numbers >= low) & (numbers < high)).T

    def __call__(self, cells: Cells, units: Units) -> Floats:
        if len(cells) < max(_HISTOGRAM_ROWS * units.count, _HISTOGRAM_TOTAL):
            return np.asarray(super().__call__(cells, units))
        counts = np.empty((len(self._owners), units.count), np.float32)
        for i, j in enumerate(self._columns.tolist()):
            spans = self._spans[:, self._owners == i]
            edges = np.unique(spans)
            # For so few edges, this is quicker than a binary search. An empty cell
            # reaches no edge, and so lies below every span.
            bins = np.empty(len(cells), np.min_scalar_type(len(edges)))
            for cut in slices(len(cells), len(edges), 2 * MASK_CELLS):
                reached = (cells[j][cut] >= edges[:, None]).view(np.uint8)
                reached.sum(axis=0, dtype=bins.dtype, out=bins[cut])
            places = bins.astype(np.intp) * units.count + units.of_rows
            sums = np.bincount(places, units.weights, (len(edges) + 1) * units.count)
            starts = np.r_[np.nan, edges]
            inside = (starts >= spans[0, :, None]) & (starts < spans[1, :, None])
            counts[self._owners == i] = inside * 1.0 @ sums.reshape(-1, units.count)
        return counts.T


@dataclass(frozen=True, eq=False)
class Span(Slice):
    """The values from `low` to below `high`; without `low` itself if `is_open`.

    `is_isolated` says that they stand apart from the rest of the column.
    """

    low: float = -np.inf
    high: float = np.inf
    is_open: bool = False
    is_isolated: bool = False

    is_span, counter = True, _SpanCounter

    @property
    def is_gradual(self) -> bool:
        return not self.is_isolated

    def rows(self, cells: Cells) -> Bools:
        numbers = cells[self.columns[0]]
        is_above = numbers > self.low if self.is_open else numbers >= self.low
        return is_above & (numbers < self.high)

    def name(self, schema: Schema) -> str:
        """Say ``price above 16,100``, or ``day from 2024-01-03 to before ...``."""
        (j,) = self.columns
        above, below = ("after", "before") if j in schema.dates else ("above", "below")
        bounds = (above if self.is_open else "from", self.low), (below, self.high)
        words = [f"{w} {schema.show(j, b + 0.0)}" for w, b in bounds if np.isfinite(b)]
        return f"{schema.name(j)} {' to '.join(words)}"


@stored("Tail")
class Tail(Span):
    """The values below or above a bound."""

    kind = "tail"

    @classmethod
    def beyond(
        cls, j: int, bound: float, sign: int, is_isolated: bool = False
    ) -> "Tail":
        """Return the lower tail if `sign` is 1, and the upper one if it is -1."""
        if sign == 1:
            return cls((j,), -np.inf, bound, False, is_isolated)
        return cls((j,), bound, np.inf, True, is_isolated)

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        ratio = _FINE_RATIO if len(pilot.tallies) <= FULLY_SCANNED else _COARSE_RATIO
        tails = []
        for block in TailValues.blocks(pilot.numbers, pilot.cells.schema):
            totals, last_isolated = block.totals[:, None], block.isolated() - 1
            steps = np.arange(np.log(totals.max()) / np.log(ratio))
            wanted = totals / 2 / ratio**steps
            depths = np.where(wanted < FEWEST_ROWS, 0, block.depths(wanted))
            depths = np.c_[depths, np.maximum(last_isolated, 0)]
            # Where one value fills the middle, the tail stops short of it.
            depths -= block.rows(np.c_[: len(totals)], depths) > 0.75 * totals
            ends, depths = block.distinct(depths)
            # A tail of one value is that value's slice.
            kept = (depths > 0) & (block.rows(ends, depths) >= FEWEST_ROWS)
            ends, depths = ends[kept], depths[kept]
            tails += _tails_at(block, ends, depths, depths == last_isolated[ends])
        return [Listed(tail, ISOLATED if tail.is_isolated else _TAIL) for tail in tails]


@stored("Range")
class Range(Span):
    """The values between two bounds."""

    kind = "range"

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        if len(pilot.tallies) > FULLY_SCANNED:
            return []
        least = 2 * _PARTS * FEWEST_ROWS
        tallies = {j: t for j, t in pilot.numbers.items() if t.weights.sum() >= least}
        return [
            Listed(cls((j,), low, high), _RANGE)
            for j, bounds in even_bounds(tallies, pilot.cells.schema, _PARTS).items()
            for width in (1, 3)
            for low, high in zip(bounds.tolist(), bounds[width:].tolist(), strict=False)
        ]


def coarse_tails(
    tallies: Mapping[int, Tally], schema: Schema, shares: Sequence[float]
) -> dict[tuple[int, int, float], Tail]:
    """Return the tail nearest to each share in size, by column, sign and share."""
    found = {}
    for block in TailValues.blocks(tallies, schema):
        depths = block.nearest(np.array(shares))
        ends, at = np.nonzero(block.rows(np.c_[: len(depths)], depths) >= FEWEST_ROWS)
        tails = _tails_at(block, ends, depths[ends, at], np.zeros(len(ends), bool))
        for tail, sign, i in zip(tails, block.signs[ends].tolist(), at, strict=True):
            found[tail.subject, sign, shares[int(i)]] = tail
    return found


def _tails_at(block: TailValues, ends: Ints, depths: Ints, apart: Bools) -> list[Tail]:
    """Return the tails that some cuts make. Those that stand `apart` are isolated."""
    fields = block.columns[ends], block.bounds(ends, depths), block.signs[ends], apart
    return list(map(Tail.beyond, *(field.tolist() for field in fields)))
