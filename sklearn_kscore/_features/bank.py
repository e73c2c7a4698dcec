"""The bank: choose slices once without labels, and count them by unit in any rows.

The test, the monitor and the closeness test all get their slices here. A unit is a row
or a bin in the test, a window in the monitor, and a whole sample for closeness.

Most slices, and the copies, are counted in all rows. The costly kinds are counted in
the pilot.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _limits as limits
from .._core.columns import commonest
from .._core.matrices import dense, is_sparse
from .._core.memory import slices
from .._input.reading.tables import Table
from .._sources.chunks import Sums
from .._sources.layout import Layout, OfRows
from .._typing import Floats, Ints, Matrix
from .cells import Cells
from .rules import Levels
from .slices.base import FULLY_SCANNED, Family, Listed, Slice, SliceCounter, Units
from .slices.copies import MOST_HASHES, Copies, key_limit
from .slices.inside import Contains, DateTrait, TextTrait
from .slices.relations import Relation
from .slices.segments import Segment
from .slices.tails import Range, Tail
from .slices.values import Empty, Indicators, RareValues, Rounding, Value
from .tallies import FEWEST_ROWS, Tallied

# Every kind of slice that one row decides. Copies depend on the other rows, so each
# question counts them in its own way.
KINDS: list[type[Slice]] = [Tail, Range, Empty, Rounding, Value, Segment, Relation]
KINDS += [TextTrait, Contains, DateTrait, RareValues]
# This bounds the memory of the masks.
_ROWS_AT_ONCE = 2**14
_LEVELS = Family(0.5, 1.0)
# A column needs this many repeated values for a statistic over all of them.
_FEWEST_LEVELS = 6
# If more rows than this have an exact or a near copy, repeats are in the data's nature.
_MOST_COPIED, _MOST_NEARLY_COPIED = 0.9, 0.3


def choose_slices(pilot: Tallied, without: Sequence[type[Slice]] = ()) -> list[Listed]:
    """Return the slices of all kinds that are worth counting."""
    return [e for kind in KINDS if kind not in without for e in kind.choose(pilot)]


class Bank:
    """Counts many slices by unit. Those that share a counter are counted together.

    Attributes
    ----------
    places : for each block of counts, the positions of its rules.
    """

    def __init__(self, rules: Sequence[Slice]) -> None:
        groups: defaultdict[type[SliceCounter], list[int]] = defaultdict(list)
        for i, rule in enumerate(rules):
            groups[rule.counter].append(i)
        self.places, self._n_rules = list(groups.values()), len(rules)
        self._counters = [kind([rules[i] for i in at]) for kind, at in groups.items()]

    def blocks(self, cells: Cells, units: Units) -> list[Matrix]:
        """Return dense or sparse blocks of counts, each with one row per unit."""
        return [count(cells, units) for count in self._counters]

    def totals(self, table: Table, units: Units) -> Floats:
        """Return the counts of all rules in a few units, with shape (units, rules)."""
        counts = np.zeros((units.count, self._n_rules))
        for cut in slices(len(table), 1, _ROWS_AT_ONCE):
            blocks = self.blocks(Cells(table.take(cut)), units.take(cut))
            for at, block in zip(self.places, blocks, strict=True):
                counts[:, at] += dense(block)
        return counts


class Counts(NamedTuple):
    """Slices, and their rows by unit among `n_rows`. Those of the pilot are centred."""

    listed: list[Listed]
    by_unit: Matrix
    sizes: Floats
    n_rows: float

    @classmethod
    def of(cls, listed: list[Listed], by_unit: Matrix, n_rows: float) -> "Counts":
        """Add the slices' sizes."""
        sizes = np.asarray(by_unit.sum(axis=0, dtype=np.float64)).ravel()
        return cls(listed, by_unit, sizes, n_rows)


class ByValue(NamedTuple):
    """The rows by unit of all the values that repeat: a column's, or whole rows'."""

    listed: Listed
    by_unit: Matrix


def count_slices(
    layout: Layout,
    gather: Callable[[OfRows], Sums],
    left_out: list[str],
    prepare: Callable[[Tallied, list[Slice]], None],
) -> tuple[list[Counts], list[ByValue]]:
    """Choose the slices, and count them in the one pass that `gather` makes.

    Before that, `prepare` is told of the slices that are counted in all rows.
    """
    pilot, design = Tallied.of_layout(layout), layout.design
    n_units, listed = len(design.labels), choose_slices(pilot)
    cheap = [entry for entry in listed if not entry.rule.is_costly]
    bank, repeated = Bank([entry.rule for entry in cheap]), dict(_repeated(pilot))
    levels = Indicators(repeated)
    # Under weights, how often a row was drawn says nothing of the population.
    copies = Copies.choose(pilot) if layout.weights is None else []
    cells, limit = pilot.cells, key_limit(design.n_rows)
    n_rows = design.n_rows
    pilot.covered("rows for segments, relations and neighbours", len(cells), n_rows)
    if copies:
        pilot.covered("rows for copies", MOST_HASHES, n_rows)
    left_out += pilot.left_out
    prepare(pilot, [entry.rule for entry in cheap])
    del pilot  # the tallies can be large, and the pass needs the memory
    cells = cells if layout.is_whole else Cells(layout.pilot)
    found = gather(partial(_count, bank, levels, copies, limit, n_units))

    blocks = [found["slices", i] for i in range(len(bank.places))]
    counts = _joined(cheap, bank, blocks, float(design.sizes.sum()))
    counts += _in_pilot([e for e in listed if e.rule.is_costly], cells, layout)
    by_value = [
        ByValue(Listed(Levels((j,)), _LEVELS), found["levels"][:, start:stop])
        for j, (start, stop) in zip(repeated, pairwise(levels.starts), strict=True)
    ]
    n_copied = 0
    for i, (rule, family, _) in enumerate(copies):
        keys, units = map(np.concatenate, zip(*found["copies", i], strict=True))
        ordered = np.sort(keys)
        repeats = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        is_copy = np.isin(keys, repeats)
        most = _MOST_NEARLY_COPIED if rule.steps else _MOST_COPIED
        # Near copies only get a slice if they are more numerous than the exact ones.
        if not n_copied + FEWEST_ROWS <= is_copy.sum() <= most * len(keys):
            continue
        n_copied, rule = is_copy.sum(), replace(rule, keys=repeats)
        by_unit = np.bincount(units, is_copy, n_units)[:, None]
        counts.append(Counts.of([Listed(rule, family)], by_unit, n_rows))
        if not rule.steps:
            places = units[is_copy], np.searchsorted(rule.keys, keys[is_copy])
            shape = n_units, len(rule.keys)
            by_key = sparse.csc_array((np.ones(n_copied), places), shape)
            by_value.append(ByValue(Listed(rule, family, 0.3), by_key))
    return counts, by_value


def _repeated(pilot: Tallied) -> Iterator[tuple[int, Any]]:
    """Yield each column of categories or of codes, with the values that repeat."""
    schema, n_columns = pilot.cells.schema, len(pilot.tallies)
    for j, (values, counts, weights, _) in pilot.tallies.items():
        is_text, n_repeated = j in schema.levels, int((counts > 1).sum())
        if n_repeated < _FEWEST_LEVELS:
            continue
        # Codes are many whole numbers, each of which repeats.
        is_scanned = schema.kind(j) == "number" and n_columns <= FULLY_SCANNED
        is_code = is_scanned and 50 < len(values) < weights.sum() / 3
        if is_text or (is_code and not (values % 1).any()):
            most = limits.SLICED_CATEGORIES // (1 if is_text else n_columns)
            pilot.covered(f"values of {schema.name(j)!r}", most, n_repeated)
            yield j, values[np.sort(commonest(counts, most, least=2))]


def _count(
    bank: Bank,
    levels: Indicators,
    copies: Sequence[Listed],
    limit: np.uint64,
    n_units: int,
    table: Table,
    of_rows: Ints,
    weights: Floats | None,
) -> Sums:
    cells, units = Cells(table), Units(of_rows.astype(np.intp), n_units, weights)
    found: Sums = {("slices", i): b for i, b in enumerate(bank.blocks(cells, units))}
    for i, entry in enumerate(copies):
        keys = entry.rule.hashes(cells)
        # The chunks' lists are added up like their counts.
        found["copies", i] = [(keys[keys <= limit], units.of_rows[keys <= limit])]
    return found | {"levels": levels(cells, units)}


def _joined(
    listed: list[Listed], bank: Bank, blocks: list[Matrix], n_rows: float
) -> list[Counts]:
    """Join the dense blocks into one matrix, and the sparse ones into another."""
    counts = []
    for wants_sparse, join in (False, np.hstack), (True, sparse.hstack):
        if kept := [i for i, b in enumerate(blocks) if is_sparse(b) == wants_sparse]:
            entries = [listed[at] for i in kept for at in bank.places[i]]
            by_unit = join([blocks[i] for i in kept]) if kept[1:] else blocks[kept[0]]
            counts.append(Counts.of(entries, by_unit, n_rows))
    return counts


def _in_pilot(listed: list[Listed], cells: Cells, layout: Layout) -> list[Counts]:
    bank = Bank([entry.rule for entry in listed])
    units = Units(layout.units, len(layout.design.labels), layout.weights)
    counts = _joined(listed, bank, bank.blocks(cells, units), layout.pilot_sizes.sum())
    for _, by_unit, sizes, n_rows in [] if layout.is_whole else counts:
        # The pilot's rows per unit vary by chance, which must not pass for a gap.
        by_unit -= np.outer(layout.pilot_sizes, sizes / n_rows)
    return counts
