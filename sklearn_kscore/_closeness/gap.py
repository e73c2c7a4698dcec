"""The largest difference in share over all the filters that are searched."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from scipy.special import ndtri

from .. import _limits as limits
from .._core.memory import LARGE_CELLS, slices
from .._design.design import read_design
from .._design.units import pair_codes
from .._features.cells import Cells
from .._features.slices.base import Slice
from .._features.tallies import Tallied
from .._input.reading.alignment import drop_unused_levels, stack_tables
from .._input.reading.tables import Table
from .._sources.balance import Balance
from .._sources.chunks import Sums, add_sums, chunk_labels, pilot_capacity
from .._sources.layout import lay_out
from .._sources.samples import Samples
from .._typing import Floats, Ints
from .._witnesses.classifiers import FEWEST_TO_LEARN
from .bounds import FilterSearch, gaps_of
from .intervals import IntervalSearch
from .listed import ListedSearch, PairSearch, RepeatSearch
from .regions import RegionSearch
from .sets import SetSearch

# The normal tail is an approximation, and smaller values would claim too much.
_LEAST_PVALUE = 1e-9


class FilterGaps:
    """The best `rules`, their `shares` of shape (2, rules), and their `pvalues`.

    Each bound in `interval` fails at most `alpha` of the time. The lower one and the
    p-values, which are for having no gap, have Bonferroni's correction. `crowded` names
    the columns whose many values alone keep the upper bound above the margin.
    """

    def __init__(
        self,
        samples: Samples,
        margin: float,
        alpha: float,
        rng: np.random.Generator,
        times: Floats | None = None,
    ) -> None:
        """Prepare the searches in a pilot, and count their filters in all rows.

        In a series, the columns have these autocorrelation `times`.
        """
        limit, rows = pilot_capacity(samples.source.width), None
        if sum(samples.sizes) <= limit:
            rows = read_design(samples.row_labels(), None, None, rng)
        layout = lay_out(samples.source, rows, limit, rng)
        if samples.groups is not None:
            layout = replace(layout, groups=samples.groups[layout.positions])
        self.balance = balance = Balance.of(samples, layout)
        pilot = Tallied.of(balance.layout.pilot, range(len(samples.source.single)))
        searches = _searches(samples, balance, pilot, rng)
        sums = balance.add_up(partial(_count, searches))
        sizes, z = np.array(samples.sizes, np.float64)[:, None], -ndtri(min(alpha, 0.5))
        inflation = _design_effect(samples)
        z *= np.sqrt(inflation + (0 if times is None else times.max() - 1))
        found = [search.find(sums[i], sizes, z) for i, search in enumerate(searches)]
        self.has_classifier = isinstance(searches[-1], RegionSearch)
        if self.has_classifier and times is not None:
            # It knows a row by its neighbours in time, so it gives only an upper bound.
            found[-1] = found[-1]._replace(rules=[], shares=np.empty((2, 0)))
        for i, best in enumerate(found):
            serial = np.array([_serial_effect(rule, times) for rule in best.rules])
            found[i] = best._replace(variance=best.variance * (inflation + serial))
        self.rules = [rule for best in found for rule in best.rules]
        self.shares = np.hstack([best.shares for best in found])
        lows, pvalues = np.hstack([best.tested(alpha, len(found)) for best in found])
        self.pvalues: Floats = np.maximum(pvalues, _LEAST_PVALUE)
        usual = max(best.ceiling for best in found)
        by_column = {j: end for best in found for j, end in best.crowded.items()}
        high = min(float(max([usual, *by_column.values()])), 1.0)
        self.interval = float(lows.max(initial=0)), high
        crowded = [j for j, end in by_column.items() if usual < margin <= end]
        self.crowded = tuple(map(samples.source.schema.name, crowded))
        # The search of sets has the single values that the bank left out.
        self.left_out = [part for part in pilot.left_out if "single values" not in part]

    @property
    def gaps(self) -> Floats:
        """Each rule's difference in share. Equal ones tie, whatever the rounding."""
        return gaps_of(self.shares).round(12)

    def rows_needed(self, margin: float, sizes: Sequence[int]) -> int:
        """Estimate the rows per sample that would decide. Errors fall as their root."""
        (low, high), gap = self.interval, float(self.gaps.max())
        # The largest of many gaps errs high, unless it stands clear of the rest.
        likely = 0 if low == 0 else gap - (gap - low) * (1 - low / gap) / 2
        reach = high - likely if likely < margin else likely - low
        factor = 1.3 * (reach / max(abs(margin - likely), margin / 20)) ** 2
        needed = max(factor, 1.3) * 2 / sum(1 / n for n in sizes)
        return int(round(needed, 1 - int(math.log10(needed))))


def _design_effect(samples: Samples) -> float:
    """Return the most by which subjects can multiply the variance of a share."""
    if samples.groups is None:
        return 1.0
    sizes = np.bincount(pair_codes(samples.groups, samples.row_labels()))
    return float(sizes @ sizes / sizes.sum())


def _serial_effect(rule: Slice, times: Floats | None) -> float:
    """Return what a series adds to the factor on the variance of a filter's share."""
    if times is None:
        return 0
    return float(times[list(rule.columns) or slice(None)].max()) - 1


def _searches(
    samples: Samples, balance: Balance, pilot: Tallied, rng: np.random.Generator
) -> list[FilterSearch]:
    """Return the searches, with those first whose filters are the easiest to read."""
    layout, seed = balance.layout, int(rng.integers(2**63))
    searches: list[FilterSearch] = [
        ListedSearch(pilot),
        IntervalSearch(pilot),
        PairSearch(pilot),
        SetSearch(pilot, layout, seed),
        RepeatSearch(pilot, layout.n_rows, seed),
    ]
    # In a single column with two values, nothing is left for a classifier to find.
    is_rich = len(pilot.tallies) > 1 or len(pilot.tallies[0].values) > 2
    # It would tell subjects apart, and not the tables.
    if is_rich and min(samples.sizes) >= FEWEST_TO_LEARN and samples.groups is None:
        rows = (pilot.cells, balance.labels) if layout.is_whole else _draw(samples, rng)
        searches.append(RegionSearch(*rows, rng))
        n_columns = len(pilot.tallies)
        pilot.covered("columns for the trees", limits.TREE_COLUMNS, n_columns)
    return searches


def _draw(samples: Samples, rng: np.random.Generator) -> tuple[Cells, Ints]:
    """Draw shuffled rows to learn from. Unlike the pilot, they favour a small table."""
    source, sizes = samples.source, np.array(samples.sizes)
    # The classifiers hold one byte per cell, however many categories there are.
    room = pilot_capacity(max(len(source.single) // 2, 1))
    wanted, owners = max(room // 2, room - sizes.min()), chunk_labels(source)
    seeds = rng.integers(2**63, size=len(owners)).tolist()
    rates = (wanted / sizes)[owners].tolist()
    parts = source.collect(_pick, list(zip(rates, seeds, strict=True)))
    labels = owners.repeat(list(map(len, parts)))
    order = rng.permutation(len(labels))
    return Cells(stack_tables(parts).take(order)), labels[order]


def _pick(chunk: Table, argument: tuple[float, int]) -> Table:
    rate, seed = argument
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chunk)) < rate)
    return drop_unused_levels(chunk.take(rows))


def _count(
    searches: Sequence[FilterSearch], table: Table, labels: Ints, _: Floats
) -> Sums:
    def of_block(cut: slice) -> Sums:
        block = Cells(table.take(cut)), labels[cut].astype(np.intp)
        return {i: search.count(*block) for i, search in enumerate(searches)}

    cuts = slices(len(table), table.schema.n_columns, LARGE_CELLS)
    return reduce(add_sums, map(of_block, cuts))
