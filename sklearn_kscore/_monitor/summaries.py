"""What is measured in every window: slices, and traits that no value fixes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtri

from .._core.equality import equalise, hash_rows, single_precision_columns
from .._core.matrices import count_below
from .._features.slices.base import Cells, Rule, Slice, Tally, find_sorted
from .._features.slices.copies import copy_rules
from .._features.slices.listing import RuleCounter, plain_slices, tallies_of
from .._features.slices.priors import prior_weights
from .._features.slices.relations import relation_slices
from .._features.slices.rules import rows_of
from .._features.slices.tails import round_between
from .._input.reading.alignment import (
    align_tables,
    drop_unused_levels,
    match_columns,
    stack_tables,
)
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .windows import Windows

_PILOT_CELLS, _PILOT_ROWS, _KEPT_ROWS = 2**21, 20_000, 2000
_GRID = 256
_MOST_KNOWN = 20_000
_MOST_PAIRED = 20
_FEWEST_VALUES, _NEIGHBOURS = 20, 9
# The prior weight that the traits of a kind share. The slices share 1 in all.
_WEIGHTS = {
    "slices": 1,
    "beyond": 0.5,
    "empty": 0.3,
    "unseen": 0.3,
    "copies": 0.1,
    "location": 0.4,
    "spread": 0.15,
    "correlation": 0.15,
    "ties": 0.3,
    "size": 0.05,
}


@stored("Summaries")
@dataclass(frozen=True)
class Summaries:
    """One rule and log prior per trait. The first `n_counts` are counts of rows.

    The others are means, scaled so that chance moves them by 1 / sqrt(rows).
    `reference` is a sample of the history's rows, and `grid` has its quantiles. A
    tail of a restless column may look steady, so `leaders` gives it that column's
    level.
    """

    rules: list[Rule]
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
        """Choose the traits in a history, and measure them in each of its windows."""
        pilot, single = _pilot(windows, keys, seed)
        reference = drop_unused_levels(pilot.take(slice(_KEPT_ROWS)))
        bare = cls(
            [], np.empty(0), 0, reference, single, _grid_of(pilot), np.empty(0, np.intp)
        )
        lows, highs, levels = zip(
            *windows.map(partial(_outline, bare), keys), strict=True
        )
        cells = Cells(pilot)
        tallies, columns = tallies_of(cells), range(pilot.schema.n_columns)
        slices = plain_slices(tallies, cells) + relation_slices(tallies, cells)[0]
        slices = [s for s in slices if s.rule["kind"] != "empty"]
        unseen, once = _unseen_rules(levels)
        counts = {
            "slices": [s.rule for s in slices],
            "beyond": _beyond(np.array(lows), np.array(highs), cells),
            "empty": [{"kind": "empty", "columns": (j,)} for j in columns],
            "unseen": unseen,
            "copies": copy_rules(tallies, cells)[:1],
        }
        groups = counts | bare._means(tallies, pilot, windows.clock.unit != "rows")
        priors = np.concatenate(
            [_priors(kind, len(rules), slices) for kind, rules in groups.items()]
        )
        every = [rule for rules in groups.values() for rule in rules]
        traits = replace(
            bare,
            rules=every,
            leaders=_leaders(every),
            log_priors=np.log(priors / priors.sum()),
            n_counts=sum(map(len, counts.values())),
        )
        # A past window's category is new if no other window has it.
        blind = traits._knowing(
            lambda rule: np.setdiff1d(rule["known"], once[rule["columns"][0]])
        )
        return traits, np.array(windows.map(blind.measure, keys))

    def _means(
        self, tallies: dict[int, Tally], pilot: Table, has_size: bool
    ) -> dict[str, list[Rule]]:
        scores = self._scores(pilot)
        graded = [
            j
            for j in np.flatnonzero(scores.std(axis=0) > 1e-6).tolist()
            if j not in tallies or len(tallies[j].values) > 2
        ]
        groups: dict[str, list[Rule]] = {}
        named: dict[str, Sequence[tuple[int, ...]]] = {
            "location": [(j,) for j in graded],
            "spread": [(j,) for j in graded],
            "correlation": list(combinations(graded[:_MOST_PAIRED], 2)),
        }
        for kind, owners in named.items():
            rules: list[Rule] = [
                {"kind": kind, "columns": columns} for columns in owners
            ]
            groups[kind] = [
                r | {"scale": _per_row(r, scores).std() + 1e-6} for r in rules
            ]
        groups["ties"] = [
            {
                "kind": "ties",
                "columns": (j,),
                "values": t.values[t.counts > 2],
                "shares": t.counts[t.counts > 2] / len(pilot),
            }
            for j, t in tallies.items()
            if j in graded and len(t.values) > _FEWEST_VALUES
        ]
        return groups | {"size": [{"kind": "size", "columns": ()}] * has_size}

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
        """Return normal scores among past values; 0 for text and empty cells."""
        values = np.ascontiguousarray(table.values.T)
        twice = count_below(self.grid, values) + count_below(
            self.grid, values, or_equal=True
        )
        scores = ndtri((np.arange(2 * _GRID + 1) + 0.5) / (2 * _GRID + 1))[twice]
        scores[np.isnan(values + self.grid[:, :1])] = 0
        return np.asarray(scores.T)

    def measure(self, _: int, window: Table) -> Floats:
        """Return a window's traits."""
        table = self.read(window)
        cells, scores = Cells(table), self._scores(table)
        *plain, copies = self.rules[: self.n_counts]
        values = [*RuleCounter(plain)(table), rows_of(copies, cells).sum()]
        for rule in self.rules[self.n_counts :]:
            if rule["kind"] == "ties":
                values.append(tallest_spike(rule, cells)[1] / np.sqrt(len(table)))
            elif rule["kind"] == "size":
                values.append(np.log(len(table)))
            else:
                values.append(_per_row(rule, scores).mean() / rule["scale"])
        return np.array(values, dtype=np.float32)

    def having_seen(self, window: Table) -> "Summaries":
        """Return the traits for which a window's categories are no longer new."""
        cells = Cells(self.read(window))

        def extended(rule: Rule) -> Any:
            known = np.union1d(rule["known"], cells.checksums(rule["columns"][0]))
            return known if len(known) <= 2 * _MOST_KNOWN else rule["known"]

        return self._knowing(extended)

    def _knowing(self, known: Callable[[Rule], Any]) -> "Summaries":
        rules = [r | {"known": known(r)} if "known" in r else r for r in self.rules]
        return replace(self, rules=rules)


def _priors(kind: str, count: int, slices: Sequence[Slice]) -> Floats:
    weights = prior_weights(slices) if kind == "slices" else np.ones(count)
    return np.asarray(_WEIGHTS[kind] * weights / max(weights.sum(), 1e-300))


def _leaders(rules: Sequence[Rule]) -> Ints:
    levels = {r["columns"]: i for i, r in enumerate(rules) if r["kind"] == "location"}
    leaders = np.arange(len(rules))
    for i, rule in enumerate(rules):
        for part in rule.get("parts", [rule]):
            if part["kind"] in ("tail", "range") and not part.get("is_odd"):
                leaders[i] = levels.get(part["columns"], i)
    return leaders


def _per_row(rule: Rule, scores: Floats) -> Floats:
    first, last = (scores[:, rule["columns"][i]] for i in (0, -1))
    return first if rule["kind"] == "location" else first * last


def tallest_spike(rule: Rule, cells: Cells) -> tuple[float, float]:
    """Return the value most above its neighbours and its past, with its z."""
    column = cells[rule["columns"][0]]
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not len(values):
        return 0.0, 0.0
    usual = np.r_[rule["shares"], 0][find_sorted(rule["values"], values)] * len(cells)
    around = median_filter(counts, _NEIGHBOURS, mode="constant")
    z = 2 * (np.sqrt(counts) - np.sqrt(np.maximum(np.maximum(around, usual), 1)))
    return float(values[z.argmax()]), max(float(z.max()), 0)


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
    traits: Summaries, _: int, window: Table
) -> tuple[Floats, Floats, dict[int, Ints]]:
    table = traits.read(window)
    cells, texts = Cells(table), traits.reference.schema.levels
    levels = {j: np.unique(cells.checksums(j))[: _MOST_KNOWN + 1] for j in texts}
    return np.fmin.reduce(table.values), np.fmax.reduce(table.values), levels


def _unseen_rules(
    levels: Sequence[dict[int, Ints]],
) -> tuple[list[Rule], dict[int, Ints]]:
    """Return a rule per column of categories, and those that only one window has."""
    rules, once = [], {}
    for j in levels[0]:
        known, counts = np.unique(
            np.concatenate([w[j] for w in levels]), return_counts=True
        )
        if len(known) <= _MOST_KNOWN:
            rules.append({"kind": "unseen", "columns": (j,), "known": known})
            once[j] = known[counts == 1]
    return rules, once


def _beyond(lows: Floats, highs: Floats, cells: Cells) -> list[Rule]:
    """Return tails that few windows reach, and tails well beyond those."""
    rules: list[Rule] = []
    for j in set(range(lows.shape[1])) - set(cells.schema.levels):
        filled = ~np.isnan(lows[:, j])
        if not filled.any():
            continue
        low = np.quantile(lows[filled, j], 0.15, method="lower")
        high = np.quantile(highs[filled, j], 0.85, method="higher")
        middle = np.nanmedian(np.r_[cells[j], low, high])
        for key, side, end, ends in ("below", -1, low, lows), ("above", 1, high, highs):
            step = abs(end - middle) or high - low
            far = max(step / 2, 4 * abs(end - np.nanmedian(ends[:, j])))
            starts = side * end + np.array([0, far])
            bounds = side * round_between(
                starts, starts + step / 50, j in cells.schema.dates
            )
            bounds = bounds if step else np.array([end, end])  # a constant column
            rules += [
                {"kind": "tail", "columns": (j,), key: bound, "is_odd": bool(is_far)}
                for is_far, bound in enumerate(bounds.tolist())
            ]
    return rules
