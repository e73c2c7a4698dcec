"""Every interval of each number, and of the differences between related numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._core.columns import bin_codes, commonest, normal_scores
from .._features.cells import Cells
from .._features.slices.base import Slice
from .._features.slices.tails import Range, Span, Tail, even_bounds
from .._features.tallies import Tallied, Tally
from .._input.reading.tables import Schema, Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .bounds import BestFilters, histogram, largest_error, stacked, step_of

# These are budgets of memory: the cuts in all, and the fewest and most in one number.
# What could hide between two cuts is added to the upper bound.
_ALL_CUTS, _CUTS = 2**19, (250, 4000)
# The interval with the largest gap takes in rows that only add noise. If each share of
# the rows costs this much gap, a narrower one wins, whose lower bound may be higher.
_ROW_COST = 0.2
# A difference shows more than its two columns do if they go together and have like
# spreads. Each column has a few such partners. Dates have more, since they often follow
# each other. These figures are rules of thumb.
_LEAST_CORRELATION, _WIDEST_RATIO, _PARTNERS, _DATE_PARTNERS = 0.5, 3, 2, 5


def _numbers(cells: Cells, columns: tuple[int, ...]) -> Floats:
    """Return one column, or the first of two minus the second."""
    if len(columns) == 1:
        return cells[columns[0]]
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(cells[columns[0]] - cells[columns[1]], -1e308, 1e308))


@stored("Difference")
@dataclass(frozen=True, eq=False)
class Difference(Slice):
    """The rows where one column minus another is from `low` to below `high`."""

    low: float
    high: float

    kind, is_relation = "relation", True

    def rows(self, cells: Cells) -> Bools:
        numbers = _numbers(cells, self.columns)
        return (numbers >= self.low) & (numbers < self.high)

    def name(self, schema: Schema) -> str:
        subject = " minus ".join(map(schema.name, self.columns))
        # In days, no span between two dates is too long to print.
        is_date = self.columns[0] in schema.dates
        unit, word = (86400, " (in days)") if is_date else (1, "")
        low, high = (float(f"{x / unit:.6g}") for x in (self.low, self.high))
        return Span((0,), low, high).name(Schema(1, (subject + word,)))


class _NumberBins:
    """Cuts one number into bins, and knows the commonest value in each."""

    def __init__(self, pilot: Cells, columns: tuple[int, ...], n_parts: int) -> None:
        dates = frozenset([0] if columns[0] in pilot.schema.dates else [])
        number = Table(_numbers(pilot, columns)[:, None], Schema(1, dates=dates))
        self.columns, tally = columns, Tally.of(Cells(number), 0)
        # A difference may have only two values, which need no search for the cut.
        bounds = even_bounds({0: tally}, number.schema, n_parts)
        self.edges: Floats = bounds.get(0, tally.values[1:])
        bins = bin_codes(self.edges, tally.values)
        order = np.lexsort((-tally.counts, bins))
        self.commonest = tally.values[order[np.unique(bins, return_index=True)[1]]]

    def count(self, cells: Cells, labels: Ints) -> Ints:
        """Count each bin's commonest value and its others, and last the empty cells."""
        numbers = _numbers(cells, self.columns)
        bins = np.searchsorted(self.edges, numbers, side="right")
        places = 2 * bins + (numbers != self.commonest[bins])
        places[np.isnan(numbers)] = last = 2 * len(self.commonest)
        return histogram(places, labels, last + 1)

    def search(self, shares: Floats) -> tuple[dict[Slice, Floats], float]:
        """Return the best intervals with their shares, and a bound on any one's gap."""
        others = shares[:, 1::2]
        below = np.c_[[0, 0], (shares[:, :-1:2] + others).cumsum(axis=1)]
        # The largest gap of an interval is the range of these, Kuiper's statistic.
        leads = (below[1] - below[0]).round(12)
        # Within a bin, the lead can stray only by the share of its other values.
        strays, ends = others.max(axis=0), np.array([leads[:-1], leads[1:]])
        most = (ends + strays).max() - (ends - strays).min()
        spans = {tuple(sorted((leads.argmin(), leads.argmax())))}
        for sign in 1, -1:
            worth = sign * leads - _ROW_COST * below.sum(axis=0)
            stop = (worth - np.minimum.accumulate(worth)).argmax()
            spans.add((worth[: stop + 1].argmin(), stop))
        found, edges = {}, [-np.inf, *self.edges.tolist(), np.inf]
        for start, stop in sorted(spans):
            # The interval of all values is the rows that are not empty.
            if 0 < stop - start < len(edges) - 1:
                rule = _interval(self.columns, edges[start], edges[stop])
                found[rule] = below[:, stop] - below[:, start]
        return found, float(most)


def _interval(columns: tuple[int, ...], low: float, high: float) -> Slice:
    if len(columns) > 1:
        return Difference(columns, low, high)
    return (Range if np.isfinite([low, high]).all() else Tail)(columns, low, high)


class IntervalSearch:
    """Finds the interval with the largest gap in each number and each difference."""

    def __init__(self, pilot: Tallied) -> None:
        graded = [j for j, tally in pilot.numbers.items() if len(tally.values) > 2]
        subjects = [(j,) for j in graded] + _related(pilot.cells, graded)
        n_parts = int(np.clip(_ALL_CUTS // max(len(subjects), 1), *_CUTS))
        binned = (_NumberBins(pilot.cells, columns, n_parts) for columns in subjects)
        self._bins = [bins for bins in binned if len(bins.edges)]

    def count(self, cells: Cells, labels: Ints) -> Ints:
        counts = [bins.count(cells, labels) for bins in self._bins]
        return np.hstack([np.empty((2, 0), np.intp), *counts])

    def find(self, sums: Ints, sizes: Floats, z: float) -> BestFilters:
        n_bins = np.array([len(bins.commonest) for bins in self._bins], np.intp)
        parts = np.split(sums / sizes, (2 * n_bins + 1).cumsum(), axis=1)
        found: dict[Slice, Floats] = {}
        ceiling = 0.0
        for bins, part in zip(self._bins, parts, strict=False):
            best, most = bins.search(part)
            found |= best
            ceiling = max(ceiling, most + z * largest_error(part, sizes))
        log_tries = np.log(max((n_bins * (n_bins + 1) / 2).sum(), 1))
        shares, ceiling = stacked(list(found.values())), ceiling + step_of(sizes)
        return BestFilters(list(found), shares, sizes, ceiling, log_tries)


def _related(pilot: Cells, columns: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the pairs of numbers whose difference is worth searching."""
    if len(columns) < 2:
        return []
    scores = np.array([normal_scores(pilot[j]) for j in columns], np.float32)
    # Each correlation is taken over the rows that fill both columns.
    squares = scores**2 @ (~np.isnan([pilot[j] for j in columns])).T.astype(np.float32)
    likeness = scores @ scores.T / np.sqrt(squares * squares.T + 1e-9)
    is_date = np.array([j in pilot.schema.dates for j in columns])
    # The spread of the distinct values is not upset by one that fills many rows.
    distinct = (Tally.of(pilot, j).values / 2 for j in columns)
    spreads = np.log([np.ptp(v[[len(v) // 4, -1 - len(v) // 4]]) for v in distinct])
    is_unlike = np.abs(spreads - spreads[:, None]) > np.log(_WIDEST_RATIO)
    likeness[is_unlike | (is_date != is_date[:, None])] = 0
    np.fill_diagonal(likeness, 0)
    n_partners = np.where(is_date, _DATE_PARTNERS, _PARTNERS)
    pairs = {
        (columns[max(i, k)], columns[min(i, k)])
        for i, row in enumerate(likeness)
        for k in commonest(row, n_partners[i], _LEAST_CORRELATION)
    }
    return sorted(pairs)
