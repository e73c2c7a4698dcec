"""Tails at depths that grow geometrically, and ranges in the middle of a column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.memory import slices
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import FULLY_SCANNED, MASK_CELLS, Family, Listed, Slice, SliceCounter, Units
from .cuts import TailValues, even_bounds

ISOLATED = Family(2.0, 4.0)
_TAIL, _RANGE = Family(0.5, 0.75), Family(0.1, 0.15)
# Each tail holds this many times the rows of the last, in narrow and in wide tables.
# Ranges are one or three of so many equal parts. These figures are empirical.
_FINE_RATIO, _COARSE_RATIO, _PARTS = 1.6, 3.0, 12
# With this many rows per unit and in all, a histogram is quicker than a mask for every
# slice. Masks alone slow a test of a million rows by 70%, and histograms alone a
# monitor of small windows by half.
_HISTOGRAM_ROWS, _HISTOGRAM_TOTAL = 4, 2**10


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
            bins = (cells[j] >= edges[:, None]).sum(axis=0, dtype=np.uint16)
            places = bins.astype(np.intp) * units.count + units.of_rows
            sums = np.bincount(places, units.weights, (len(edges) + 1) * units.count)
            below = sums.reshape(-1, units.count).cumsum(axis=0)
            low, high = np.searchsorted(edges, spans)
            counts[self._owners == i] = below[high] - below[low]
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
