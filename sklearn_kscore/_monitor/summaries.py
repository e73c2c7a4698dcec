"""What is measured in every window: the bank's slices, and some means."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.equality import equalise
from .._core.matrices import count_below
from .._core.scores import normal_scores
from .._features.bank import Bank
from .._features.cells import Cells
from .._features.slices.base import Units
from .._features.slices.values import rows_like
from .._features.tallies import FEWEST_ROWS
from .._input.notes import add_note
from .._input.reading.alignment import (
    match_columns,
)
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .replays import Sketches, sketch_of
from .rules import LevelWithin, Unseen, levels_within

# These are budgets of memory: the rows that a monitor stores, the quantiles of each
# column, and the categories that are remembered.
KEPT_ROWS, GRID, MOST_KNOWN = 2000, 256, 20_000
# A rule for this value is a spare one, kept for a category that appears later.
SPARE = "\0"


@stored("Summaries")
@dataclass(frozen=True)
class Summaries:
    """A rule and a log prior for each summary. The first `n_counts` count rows.

    The others are means, scaled so that chance moves them by 1 / sqrt(rows).
    `reference` is a sample of the history's rows, and `grid` has its quantiles. A tail
    of an overdispersed column may look steady in a short history, so `leaders` gives
    the position of that column's level. Of the `ignored` columns, only the empty
    cells are watched.
    """

    rules: list[Any]
    log_priors: Floats
    n_counts: int
    reference: Table
    single: Bools
    grid: Floats
    leaders: Ints
    ignored: tuple[int, ...] = ()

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
        values = equalise(table.values, self.single)
        if self.ignored:
            values = values * ~np.isin(np.arange(schema.n_columns), self.ignored)
        return Table(values, replace(schema, levels=levels, empty=frozenset()))

    def scores(self, table: Table) -> Floats:
        """Return normal scores among past values, by column; 0 for text or NaN."""
        values = np.ascontiguousarray(table.values.T)
        twice = count_below(self.grid, values)
        twice += count_below(self.grid, values, or_equal=True)
        scores = normal_scores(np.arange(2.0 * GRID + 1))[twice]
        scores[np.isnan(values) | np.isnan(self.grid[:, :1])] = 0
        return np.asarray(scores)

    def measure(self, _: int, window: Table) -> tuple[Floats, Sketches]:
        """Return a window's summaries and its sketch."""
        table = self.read(window)
        cells, scores = Cells(table), self.scores(table)
        copies, *means = self.rules[self.n_counts - 1 :]
        hashes = copies.hashes(cells)
        times = np.unique(hashes, return_counts=True)[1]
        within = [rule for rule in means if isinstance(rule, LevelWithin)]
        values = np.r_[
            self._bank.totals(table, Units.single(len(table)))[0],
            times[times > 1].sum(),
            levels_within(within, cells, scores) if within else [],
            [rule.mean(cells, scores.__getitem__) for rule in means[len(within) :]],
        ]
        return values.astype(np.float32), sketch_of(hashes)

    def with_rules(self, new: dict[int, Any]) -> "Summaries":
        """Replace the rules at some positions."""
        rules = [new.get(i, rule) for i, rule in enumerate(self.rules)]
        return replace(self, rules=rules) if new else self

    def watching(self, window: Table, past: Floats) -> "Summaries":
        """Give spare rules to a window's new categories, unless new ones are usual."""
        cells, wanted = Cells(self.read(window)), []
        for i, rule in enumerate(self.rules):
            if isinstance(rule, Unseen) and np.mean(past[:, i] > 0) < 0.1:
                new = cells[rule.subject][rule.rows(cells)]
                codes, sizes = np.unique(new, return_counts=True)
                wanted += [
                    rows_like(cells, rule.subject, c)
                    for c in codes[sizes >= FEWEST_ROWS]
                ]
        spare = [i for i, r in enumerate(self.rules) if r.quoted(r.subject) == [SPARE]]
        if len(wanted) > len(spare):
            add_note(
                f"{len(wanted) - len(spare):,} new categories are known now, but their "
                "shares are not watched. Call fit again to watch them."
            )
        return self.with_rules(dict(zip(spare, wanted, strict=False)))

    def having_seen(self, window: Table) -> "Summaries":
        """Return the summaries for which a window's categories are no longer new."""
        cells = Cells(self.read(window))

        def extended(rule: Unseen) -> Ints:
            known = np.union1d(rule.known, cells.checksums(rule.subject))
            return known if len(known) <= 2 * MOST_KNOWN else rule.known

        return self.knowing(extended)

    def knowing(self, known: Callable[[Unseen], Ints]) -> "Summaries":
        rules = [
            replace(rule, known=known(rule)) if isinstance(rule, Unseen) else rule
            for rule in self.rules
        ]
        return replace(self, rules=rules)
