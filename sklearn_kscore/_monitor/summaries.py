"""What is measured in every window: the bank's slices, and some means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from .._core.equality import equalise, hash_rows, single_precision_columns
from .._core.matrices import count_below
from .._core.scores import normal_scores
from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.rules import Correlation, LocationChange, Moment, Rule, SpreadChange
from .._features.slices.base import Units, prior_weights
from .._features.slices.copies import Copies
from .._features.slices.cuts import round_between
from .._features.slices.tails import Tail
from .._features.slices.values import Empty
from .._features.tallies import Tallied
from .._input.notes import note_left_out
from .._input.reading.alignment import (
    align_tables,
    drop_unused_levels,
    match_columns,
    stack_tables,
)
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .rules import Size, Ties, Unseen
from .windows import Windows

# These are budgets of memory: the pilot, the rows that a monitor stores, the quantiles
# of each column, the categories that are remembered, and the columns that are paired.
_PILOT_CELLS, _PILOT_ROWS, _KEPT_ROWS = 2**21, 20_000, 2000
_GRID, _MOST_KNOWN, _MOST_PAIRED = 256, 20_000, 20
# In a column with no more values than this, ties are ordinary.
_FEWEST_VALUES = 20


@stored("Summaries")
@dataclass(frozen=True)
class Summaries:
    """A rule and a log prior for each summary. The first `n_counts` count rows.

    The others are means, scaled so that chance moves them by 1 / sqrt(rows).
    `reference` is a sample of the history's rows, and `grid` has its quantiles. A tail
    of an overdispersed column may look steady in a short history, so `leaders` gives
    the position of that column's level.
    """

    rules: list[Any]
    log_priors: Floats
    n_counts: int
    reference: Table
    single: Bools
    grid: Floats
    leaders: Ints

    @classmethod
    def of(
        cls, windows: Windows, keys: list[int], seed: int
    ) -> tuple["Summaries", Floats]:
        """Choose the summaries of a history, and measure them in each window."""
        pilot, single = _pilot(windows, keys, seed)
        reference = drop_unused_levels(pilot.take(slice(_KEPT_ROWS)))
        bare = cls(
            [], np.empty(0), 0, reference, single, _grid_of(pilot), np.empty(0, np.intp)
        )
        lows, highs, levels = zip(
            *windows.map(partial(_outline, bare), keys), strict=True
        )
        tallied, columns = Tallied.of(pilot), range(pilot.schema.n_columns)
        listed = choose_slices(replace(tallied, with_absent=True), without=[Empty])
        unseen, once = _unseen_rules(levels)
        # Each group shares a prior weight. These come from benchmarks/monitor.py.
        counts: list[tuple[list[Any], float]] = [
            ([entry.rule for entry in listed], 1),
            (_beyond(np.array(lows), np.array(highs), tallied.cells), 0.5),
            ([Empty((j,)) for j in columns], 0.3),
            (unseen, 0.3),
            ([Copies.choose(tallied)[0].rule], 0.1),
        ]
        groups = [*counts, *bare._means(tallied)]
        groups.append(([Size(())] * (windows.clock.unit != "rows"), 0.05))
        shares = [prior_weights(listed), *(np.ones(len(own)) for own, _ in groups[1:])]
        priors = np.concatenate(
            [
                weight * own / max(own.sum(), 1e-300)
                for own, (_, weight) in zip(shares, groups, strict=True)
            ]
        )
        tallied.covered("columns for new categories", len(unseen), len(levels[0]))
        note_left_out(tallied.left_out)
        every = [rule for rules, _ in groups for rule in rules]
        summaries = replace(
            bare,
            rules=every,
            leaders=_leaders(every),
            log_priors=np.log(priors / priors.sum()),
            n_counts=sum(len(rules) for rules, _ in counts),
        )
        # A past window's category is new if no other window has it.
        blind = summaries._knowing(lambda r: np.setdiff1d(r.known, once[r.subject]))
        return summaries, np.array(windows.map(blind.measure, keys))

    def _means(self, pilot: Tallied) -> list[tuple[list[Any], float]]:
        cells, tallies = pilot.cells, pilot.tallies
        scores = self._scores(cells.table)
        graded = [
            j
            for j in np.flatnonzero(scores.std(axis=1) > 1e-6).tolist()
            if j not in tallies or len(tallies[j].values) > 2
        ]

        def scaled(rule: Moment) -> Moment:
            values = rule.per_row(cells, scores.__getitem__)
            return replace(rule, scale=float(values.std()) + 1e-6)

        pairs = combinations(graded[:_MOST_PAIRED], 2)
        pilot.covered("columns for correlations", _MOST_PAIRED, len(graded))
        ties = [
            Ties((j,), t.values[t.counts > 2], t.counts[t.counts > 2] / len(cells))
            for j, t in tallies.items()
            if j in graded and len(t.values) > _FEWEST_VALUES
        ]
        return [
            ([scaled(LocationChange((j,))) for j in graded], 0.4),
            ([scaled(SpreadChange((j,))) for j in graded], 0.15),
            ([scaled(Correlation(pair)) for pair in pairs], 0.15),
            (ties, 0.3),
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bank"}

    @cached_property
    def _bank(self) -> Bank:
        return Bank(self.rules[: self.n_counts - 1])  # the last count is of copies

    def read(self, window: Table) -> Table:
        """Return a window with the history's columns, read as they were there."""
        schema = self.reference.schema
        table = match_columns(window, schema)
        levels = dict.fromkeys(schema.levels, ()) | table.schema.levels
        return Table(
            equalise(table.values, self.single),
            replace(schema, levels=levels, empty=frozenset()),
        )

    def _scores(self, table: Table) -> Floats:
        """Return normal scores among past values, by column; 0 for text or NaN."""
        values = np.ascontiguousarray(table.values.T)
        twice = count_below(self.grid, values)
        twice += count_below(self.grid, values, or_equal=True)
        scores = normal_scores(np.arange(2.0 * _GRID + 1))[twice]
        scores[np.isnan(values) | np.isnan(self.grid[:, :1])] = 0
        return np.asarray(scores)

    def measure(self, _: int, window: Table) -> Floats:
        """Return a window's summaries."""
        table = self.read(window)
        cells, scores = Cells(table), self._scores(table)
        copies, *means = self.rules[self.n_counts - 1 :]
        values = np.r_[
            self._bank.totals(table, Units.single(len(table)))[0],
            copies.rows(cells).sum(),
            [rule.mean(cells, scores.__getitem__) for rule in means],
        ]
        return np.asarray(values, dtype=np.float32)

    def having_seen(self, window: Table) -> "Summaries":
        """Return the summaries for which a window's categories are no longer new."""
        cells = Cells(self.read(window))

        def extended(rule: Unseen) -> Ints:
            known = np.union1d(rule.known, cells.checksums(rule.subject))
            return known if len(known) <= 2 * _MOST_KNOWN else rule.known

        return self._knowing(extended)

    def _knowing(self, known: Callable[[Unseen], Ints]) -> "Summaries":
        rules = [
            replace(rule, known=known(rule)) if isinstance(rule, Unseen) else rule
            for rule in self.rules
        ]
        return replace(self, rules=rules)


def _leaders(rules: Sequence[Rule]) -> Ints:
    levels = {
        r.columns: i for i, r in enumerate(rules) if isinstance(r, LocationChange)
    }
    leaders = np.arange(len(rules))
    for i, rule in enumerate(rules):
        for part in rule.parts:
            if part.is_gradual:
                leaders[i] = levels.get(part.columns, i)
    return leaders


def _pilot(windows: Windows, keys: list[int], seed: int) -> tuple[Table, Bools]:
    """Return some rows of each window, shuffled, and the columns' precision."""
    tables = windows.map(partial(_some_rows, len(keys), seed), keys)
    pilot = stack_tables(align_tables(tables))
    single = single_precision_columns(pilot.values)
    order = np.random.default_rng(seed).permutation(len(pilot))
    return Table(equalise(pilot.values[order], single), pilot.schema), single


def _some_rows(n_windows: int, seed: int, key: int, window: Table) -> Table:
    most = min(_PILOT_ROWS, _PILOT_CELLS // window.schema.n_columns) // n_windows + 1
    # In the order of their hashes, the rows are the same however they came.
    window = drop_unused_levels(window)
    rows = np.argsort(
        hash_rows(equalise(window.values, np.zeros(window.schema.n_columns, bool)))
    )
    return drop_unused_levels(
        window.take(np.random.default_rng([seed, abs(key)]).permutation(rows)[:most])
    )


def _grid_of(pilot: Table) -> Floats:
    ordered = np.sort(pilot.values.T)
    n_filled = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    picks = ((np.arange(_GRID) + 0.5) / _GRID * n_filled).astype(np.intp)
    grid = np.take_along_axis(ordered, picks, axis=1)
    grid[list(pilot.schema.levels)] = np.nan
    return grid


def _outline(
    summaries: Summaries, _: int, window: Table
) -> tuple[Floats, Floats, dict[int, Ints]]:
    table = summaries.read(window)
    cells, texts = Cells(table), summaries.reference.schema.levels
    levels = {j: np.unique(cells.checksums(j))[: _MOST_KNOWN + 1] for j in texts}
    return np.fmin.reduce(table.values), np.fmax.reduce(table.values), levels


def _unseen_rules(
    levels: Sequence[dict[int, Ints]],
) -> tuple[list[Unseen], dict[int, Ints]]:
    """Return a rule per column of categories, and those that only one window has."""
    rules, once = [], {}
    for j in levels[0]:
        known, counts = np.unique(
            np.concatenate([w[j] for w in levels]), return_counts=True
        )
        if len(known) <= _MOST_KNOWN:
            rules.append(Unseen((j,), known))
            once[j] = known[counts == 1]
    return rules, once


def _beyond(lows: Floats, highs: Floats, cells: Cells) -> list[Tail]:
    """Return tails that few windows reach, and tails well beyond those."""
    rules: list[Tail] = []
    for j in set(range(lows.shape[1])) - set(cells.schema.levels):
        filled = ~np.isnan(lows[:, j])
        if not filled.any():
            continue
        low = np.quantile(lows[filled, j], 0.15, method="lower")
        high = np.quantile(highs[filled, j], 0.85, method="higher")
        # Halved, so that the widest range of floats cannot overflow.
        middle = np.nanmedian(np.r_[cells[j], low, high] / 2) * 2
        for side, end, ends in (-1, low, lows), (1, high, highs):
            with np.errstate(over="ignore"):
                step = abs(end - middle) or high - low
                far = max(step / 2, 4 * abs(end - np.nanmedian(ends[:, j] / 2) * 2))
                starts = side * end + np.array([0, far])
                starts, stops = np.nan_to_num([starts, starts + step / 50])
            bounds = side * round_between(starts, stops, j in cells.schema.dates)
            bounds = bounds if step else np.array([end, end])  # a constant column
            rules += [
                Tail.beyond(j, bound, -side, bool(is_far))
                for is_far, bound in enumerate(bounds.tolist())
            ]
    return rules
