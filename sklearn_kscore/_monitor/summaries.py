"""What is measured in every window: the bank's slices, some means, and a sketch.

The rules here are those that only a monitor has, since they compare with a history.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from .._core.columns import normal_scores, twice_ranks
from .._core.equality import equalise
from .._features.bank import Bank
from .._features.cells import Cells, find_sorted
from .._features.context import Within
from .._features.rules import Rule
from .._features.slices.base import Slice, Units
from .._features.slices.values import NEIGHBOURS, Value, rows_like
from .._features.tallies import FEWEST_ROWS
from .._input.notes import add_note
from .._input.reading.alignment import match_columns
from .._input.reading.tables import Schema, Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .timed import Timed
from .windows import Window

# These are budgets of memory: the rows that a monitor stores, the quantiles of each
# column, and the categories that are remembered.
KEPT_ROWS, GRID, MOST_KNOWN = 2000, 256, 20_000
# A rule for this value is a spare one, kept for a category that appears later.
SPARE = "\0"
# So many hashes estimate the overlap of two windows to within about 0.07.
_SKETCH_SIZE = 48

# Each row is one window: a fingerprint of all its rows, and then its smallest hashes.
Sketches: TypeAlias = NDArray[np.uint64]


@stored("Unseen")
@dataclass(frozen=True, eq=False)
class Unseen(Slice):
    """The rows whose category is not among the `known` checksums."""

    known: Ints

    kind = "unseen"

    def rows(self, cells: Cells) -> Bools:
        is_new = ~np.isin(cells.checksums(self.subject), self.known)
        return np.asarray(np.r_[is_new, False][cells.names(self.subject)[1]])

    def name(self, schema: Schema) -> str:
        return f"{schema.name(self.subject)} has a new value"


@stored("SmallSegments")
@dataclass(frozen=True, eq=False)
class SmallSegments(Slice):
    """The rows that are in none of the `large` segments."""

    large: tuple[Any, ...]

    kind = "value"

    def rows(self, cells: Cells) -> Bools:
        if self.subject in cells.schema.levels:
            return cells.places(self.subject, dict.fromkeys(self.large, 0)) < 0
        return np.asarray(~np.isin(cells[self.subject], self.large))

    def name(self, schema: Schema) -> str:
        return f"{schema.name(self.subject)} is one of the small segments"


@stored("LoneGap")
@dataclass(frozen=True, eq=False)
class LoneGap(Slice):
    """The empty cells beside which the `partner`, unlike in the past, is filled."""

    partner: int

    kind, is_point, is_local = "empty", True, False

    def rows(self, cells: Cells) -> Bools:
        is_empty = np.isnan(cells[self.subject])
        return np.asarray(is_empty & ~np.isnan(cells[self.partner]))

    def name(self, schema: Schema) -> str:
        name, other = schema.name(self.subject), schema.name(self.partner)
        return f"{name} is empty though {other} is filled"


@stored("Ties")
@dataclass(frozen=True, eq=False)
class Ties(Rule):
    """The tallest spike of equal numbers, beyond the `shares` of the past `values`."""

    values: Floats
    shares: Floats

    kind = "ties"

    def spike(self, cells: Cells) -> tuple[float, float]:
        """Return the value most above its neighbours and its past, with its z-score."""
        column = cells[self.subject]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not len(values):
            return 0.0, 0.0
        usual = np.r_[self.shares, 0][find_sorted(self.values, values)] * len(cells)
        around = median_filter(counts, NEIGHBOURS, mode="constant")
        z = 2 * (np.sqrt(counts) - np.sqrt(np.maximum(np.maximum(around, usual), 1)))
        return float(values[z.argmax()]), max(float(z.max()), 0)

    def mean(self, cells: Cells, scores: object) -> float:
        return float(self.spike(cells)[1] / np.sqrt(len(cells)))

    def measure_name(self, schema: Schema) -> str:
        return f"the largest pile of equal values of {schema.name(self.subject)}"


@stored("LevelWithin")
@dataclass(frozen=True, eq=False)
class LevelWithin(Within):
    """A number's level among the rows of one category, less its usual `centre`."""

    centre: float
    scale: float

    def measure_name(self, schema: Schema) -> str:
        name = schema.name(self.subject)
        return f"the level of {name} where {self.cell.name(schema)}"

    @property
    def subject(self) -> int:
        return self.columns[-1]


def _levels_within(rules: list[LevelWithin], cells: Cells, scores: Floats) -> Floats:
    """Return each rule's mean over all rows, in which other categories count as 0."""
    places: dict[Slice, int] = {}
    category = [places.setdefault(rule.cell, len(places)) for rule in rules]
    flags = np.array([cell.rows(cells) for cell in places], np.float64)
    columns, column = np.unique([rule.subject for rule in rules], return_inverse=True)
    is_filled = ~np.isnan([cells[j] for j in columns.tolist()])
    sums = (flags @ scores[columns].T)[category, column]
    sizes = (flags @ is_filled.T)[category, column]
    centres, scales = np.array([(rule.centre, rule.scale) for rule in rules]).T
    return np.asarray((sums - centres * sizes) / len(cells) / scales)


@stored("Size")
class Size(Rule):
    """The log of the number of rows. It is the last summary of dated windows."""

    kind = "size"

    def mean(self, cells: Cells, scores: object) -> float:
        return float(np.log(len(cells)))

    def measure_name(self, schema: Schema) -> str:
        return "the number of rows"


@stored("Summaries")
@dataclass(frozen=True)
class Summaries:
    """A rule and a log prior for each summary. The first `n_counts` count rows.

    The others are means, scaled so that chance moves them by 1 / sqrt(rows).
    `reference` is a sample of the history's rows, and `grid` has its quantiles. A tail
    of an overdispersed column may look steady in a short history, so `leaders` gives
    the position of that column's level. The `ignored` columns keep rising, so the bank
    sees only their empty cells. `by` is the column of the segments.
    """

    reference: Table
    single: Bools
    grid: Floats
    ignored: tuple[int, ...] = ()
    rules: list[Any] = field(default_factory=list)
    n_counts: int = 0
    log_priors: Any = None
    leaders: Any = None
    by: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bank"}

    @cached_property
    def _bank(self) -> Bank:
        return Bank(self.rules[: self.n_counts - 1])  # the last count is of copies

    def matched(self, window: Any) -> Window:
        """Return a window with the history's columns, read as they were there."""
        schema = self.reference.schema
        table = match_columns(window, schema)
        levels = dict.fromkeys(schema.levels, ()) | table.schema.levels
        schema = replace(schema, levels=levels, empty=frozenset())
        times: Any = getattr(window, "times", None)
        return Window(equalise(table.values, self.single), schema, times)

    def read(self, window: Table) -> Table:
        """Return a window as the bank sees it."""
        return self._for_bank(self.matched(window))

    def _for_bank(self, table: Table) -> Table:
        is_kept = ~np.isin(np.arange(table.schema.n_columns), self.ignored)
        values = table.values * is_kept if self.ignored else table.values
        return Table(values, table.schema)

    def hashes(self, window: Table) -> NDArray[np.uint64]:
        """Return the hashes of a window's rows that its sketch is made of."""
        copies = self.rules[self.n_counts - 1]
        return np.asarray(copies.hashes(Cells(self.read(window))))

    def naming(self, columns: Collection[int]) -> Bools:
        """Mark the summaries that depend on some columns."""
        wanted = set(columns) - {-1}
        return np.array(
            [
                bool(wanted and rule.is_relation)
                or not wanted.isdisjoint([*rule.columns, getattr(rule, "partner", -1)])
                for rule in self.rules
            ]
        )

    def segment(self, rule: Rule) -> Any:
        """Return the segment that a rule is about, or None."""
        for part in [rule.cell] if isinstance(rule, Within) else rule.parts:
            if part.columns == (self.by,) and isinstance(part, SmallSegments):
                return "(small segments)"
            if part.columns == (self.by,) and isinstance(part, Value):
                is_whole = not isinstance(part.value, str) and not part.value % 1
                return int(part.value) if is_whole else part.value
        return None

    def scores(self, table: Table) -> Floats:
        """Return normal scores among past values, by column; 0 for text or NaN."""
        values = np.ascontiguousarray(table.values.T)
        by_rank = normal_scores(np.arange(2.0 * GRID + 1))
        scores = by_rank[twice_ranks(self.grid, values)]
        scores[np.isnan(values) | np.isnan(self.grid[:, :1])] = 0
        return np.asarray(scores)

    def measure(self, window: Window) -> tuple[Floats, Sketches]:
        """Return a window's summaries and its sketch."""
        table = self._for_bank(window := self.matched(window))
        cells, scores = Cells(table), self.scores(table)
        copies, *means = self.rules[self.n_counts - 1 :]
        hashes = copies.hashes(cells)
        times = np.unique(hashes, return_counts=True)[1]
        within = [rule for rule in means if isinstance(rule, LevelWithin)]
        values = np.r_[
            self._bank.totals(table, Units.single(len(table)))[0],
            times[times > 1].sum(),
            _levels_within(within, cells, scores) if within else [],
            [
                rule.of(window.values[:, rule.subject], window.times)
                if isinstance(rule, Timed)
                else rule.mean(cells, scores.__getitem__)
                for rule in means[len(within) :]
            ],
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
                common = codes[sizes >= FEWEST_ROWS]
                wanted += [rows_like(cells, rule.subject, code) for code in common]
        spare = [i for i, r in enumerate(self.rules) if r.quoted(r.subject) == [SPARE]]
        if len(wanted) > len(spare):
            add_note(
                f"{len(wanted) - len(spare):,} new categories are known now, but their "
                "shares are not watched. Call fit again to watch them."
            )
        return self.with_rules(dict(zip(spare, wanted, strict=False)))

    def having_seen(self, window: Table) -> "Summaries":
        """Return the summaries for which a window's categories are no longer new."""
        cells, new = Cells(self.read(window)), {}
        for i, rule in enumerate(self.rules):
            if isinstance(rule, Unseen):
                known = np.union1d(rule.known, cells.checksums(rule.subject))
                if len(rule.known) < len(known) <= 2 * MOST_KNOWN:
                    new[i] = replace(rule, known=known)
        return self.with_rules(new)


def sketch_of(hashes: NDArray[np.uint64]) -> Sketches:
    """Return one window's sketch. It does not depend on the order of the rows."""
    sketch = np.zeros(1 + _SKETCH_SIZE, np.uint64)
    if len(hashes) >= FEWEST_ROWS:  # fewer rows may well repeat by chance
        smallest = np.unique(hashes)[:_SKETCH_SIZE]
        sketch[0], sketch[1 : 1 + len(smallest)] = hashes.sum() | np.uint64(1), smallest
    return sketch


def overlaps(sketch: Sketches, earlier: Sketches) -> Floats:
    """Return whether each earlier window is equal to this one, and what it shares."""
    hashes = sketch[1:][sketch[1:] > 0]
    shared = np.isin(earlier[:, 1:], hashes).sum(axis=1) / max(len(hashes), 1)
    return np.array([(earlier[:, 0] == sketch[0]) & (sketch[0] > 0), shared])
