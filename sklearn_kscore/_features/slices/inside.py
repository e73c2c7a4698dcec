"""Slices that look inside the cells of one column: the traits of dates and texts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ... import _limits as limits
from ..._core.columns import count_codes
from ..._core.permutation.labelings import membership
from ..._format import quote
from ..._input.audit.keys import could_name_rows
from ..._input.reading.tables import Schema, Table
from ..._storage import stored
from ..._typing import Bools, Matrix
from ..cells import (
    CASES,
    SEARCHED_LENGTH,
    TEXT_CATEGORIES,
    TEXT_NUMBERS,
    TOKENS,
    WATCHED_CHARACTERS,
    WEEKDAYS,
    Cells,
    trait_cells,
)
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import Family, Listed, Slice, SliceCounter, Units
from .tails import ISOLATED, Tail
from .values import Empty, Value

# A fault usually makes a trait appear that the column otherwise lacks, so those of at
# most this share of the rows get more of the prior. The figures are empirical, from
# benchmarks/text_incidents.py.
_ODD, _BROAD, _ODD_SHARE = Family(3.0, 6.0), Family(1.0, 2.0), 0.1
# A category with this share of the rows, and this many, needs only its own slice.
_COMMON_SHARE, _COMMON_ROWS = 0.01, 10


@dataclass(frozen=True, eq=False)
class Inside(Slice):
    """The rows with some `trait` in one column."""

    trait: str

    can_narrow = False


def family_of(size: float, n_rows: float) -> Family:
    """Return the family of a slice with so many of the rows."""
    return _ODD if min(size, n_rows - size) <= _ODD_SHARE * n_rows else _BROAD


def uncommon_rows(cells: Cells, j: int) -> Bools:
    """Mark the rows whose text is too rare to be judged well as a category."""
    codes = cells.names(j)[1]
    sizes = np.bincount(codes + 1)[codes + 1]
    least = max(_COMMON_SHARE * len(codes), _COMMON_ROWS)
    return np.asarray((codes >= 0) & (sizes < least))


def adds_to_categories(size: int, n_uncommon: int, uncommon: Bools, n: int) -> bool:
    """Tell whether a slice's smaller side is large enough, and mostly of rare texts."""
    if size > n / 2:
        size, n_uncommon = n - size, int(uncommon.sum()) - n_uncommon
    return bool(size >= FEWEST_ROWS and n_uncommon >= size / 2)


# Dates by their weekday, their hour, and their day of the month.

# Each trait's first and last value, and the lengths of the stretches that are tried.
# Days up to 12 are those that can be swapped with the month.
_CYCLES = {
    "weekday": (0, 6, (1, 2)),
    "hour": (0, 23, (1, 2, 4, 8, 12)),
    "day of the month": (1, 31, (1, 3, 12)),
}


@stored("DateTrait")
@dataclass(frozen=True, eq=False)
class DateTrait(Inside):
    """The rows whose trait lies from `first` to `last`, which may wrap around."""

    first: int
    last: int

    kind = "date"

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        listed = []
        for j in sorted(pilot.tallies.keys() & pilot.cells.schema.dates):
            for trait, (low, high, lengths) in _CYCLES.items():
                values = trait_cells(pilot.cells, j, trait)[0]
                sizes = count_codes(values, size=high + 1)
                n, cycle, found = sizes.sum(), np.arange(low, high + 1), {}
                for length in lengths:
                    for start in range(len(cycle)):
                        stretch = np.roll(cycle, -start)[:length]
                        # Values that never occur are trimmed from both ends.
                        seen, size = stretch[sizes[stretch] > 0], sizes[stretch].sum()
                        if FEWEST_ROWS <= size <= n - FEWEST_ROWS:
                            found[int(seen[0]), int(seen[-1])] = size
                        # A short history lacks some days of the month by its nature.
                        elif pilot.with_absent and size < FEWEST_ROWS and low == 0:
                            found[int(stretch[0]), int(stretch[-1])] = size
                listed += [
                    Listed(cls((j,), trait, *ends), family_of(size, n), 1 / len(found))
                    for ends, size in found.items()
                ]
        return listed

    def rows(self, cells: Cells) -> Bools:
        values = trait_cells(cells, self.subject, self.trait)[0]
        after, before = values >= self.first, values <= self.last
        return after & before if self.first <= self.last else after | before

    def shown(self, cells: Cells) -> tuple[Cells, Slice]:
        traits = trait_cells(cells, self.subject, self.trait)
        if self.trait == "weekday":
            days = tuple(f"{i + 1} {day[:3]}" for i, day in enumerate(WEEKDAYS))
            schema = Schema(1, traits.schema.names, {0: days})
            traits = Cells(Table(traits.table.values, schema))
        return traits, Empty((0,))

    def name(self, schema: Schema) -> str:
        first, last = self.first, self.last
        if self.trait == "weekday":
            days = dict.fromkeys([WEEKDAYS[first], WEEKDAYS[last]])
            when = f"on a {' or '.join(days)}"
        elif self.trait == "hour":
            when = f"between {first:02}:00 and {last:02}:59"
        elif first == last:
            when = f"on day {first} of the month"
        else:
            when = f"on days {first} to {last} of the month"
        zone = " in UTC" if schema.styles.get(self.subject) == "zoned" else ""
        return f"{schema.name(self.subject)} falls {when}{zone}"


# Texts by their length, letter case, pattern, ends, and the numbers in them.

_VERBS = {
    "letter case": "is in",
    "pattern": "has the pattern",
    "start": "begins with",
    "end": "ends with",
}
_LENGTH_VERBS = {
    "=": "has exactly",
    "above": "is longer than",
    "below": "is shorter than",
}
# Of two traits with the same rows, the plainer one should be reported, so it gets more
# of the prior. Each trait's share is split among its slices.
_SHARES = {"letter case": 1.0, "length": 2.0, "pattern": 1.5}
_OTHER_SHARE = 0.5
# A number inside a text is taken for an ID even if this share of the rows repeat it.
_MOST_TIES = 0.5


@stored("Unusual")
@dataclass(frozen=True, eq=False)
class Unusual(Slice):
    """The rows whose category is none of the `usual` ones."""

    usual: tuple[str, ...]

    def rows(self, cells: Cells) -> Bools:
        is_other = cells.places(self.subject, dict.fromkeys(self.usual, 0)) < 0
        return np.asarray(is_other & ~np.isnan(cells[self.subject]))


@stored("TextTrait")
@dataclass(frozen=True, eq=False)
class TextTrait(Inside):
    """The rows whose trait meets a `condition`, which is a value or a tail of it."""

    condition: Slice

    kind, is_costly = "text", True

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        texts = [j for j in pilot.tallies if j in pilot.cells.schema.levels]
        return [entry for j in texts for entry in _traits_of(pilot, j)]

    def rows(self, cells: Cells) -> Bools:
        return self.condition.rows(self.shown(cells)[0])

    def shown(self, cells: Cells) -> tuple[Cells, Slice]:
        return trait_cells(cells, self.subject, self.trait), self.condition

    def name(self, schema: Schema) -> str:
        name, condition = schema.name(self.subject), self.condition
        if isinstance(condition, Unusual):
            return f"{name} has an unusual {self.trait}"
        if self.trait in _VERBS:
            (value,) = map(str, condition.quoted(0))
            shown = quote(value) if self.trait == "pattern" else value
            return f"{name} {_VERBS[self.trait]} {shown}"
        words = condition.name(Schema(1, ("",))).strip()
        if self.trait != "length":
            return f"the {self.trait} in {name} is {words.removeprefix('= ')}"
        sign, size = words.split()
        noun = "character" if size == "1" else "characters"
        return f"{name} {_LENGTH_VERBS[sign]} {size} {noun}"


def _absent(trait: str, tally: Tally) -> list[Slice]:
    """Return conditions for the values that a trait hardly ever has."""
    if trait in TEXT_NUMBERS:
        ends = zip(tally.values[[0, -1]].tolist(), (1, -1), strict=True)
        return [Tail.beyond(0, end, sign) for end, sign in ends if trait == "length"]
    usual = tuple(tally.values[tally.counts >= FEWEST_ROWS])
    if trait == "letter case":
        return [Value((0,), case) for case in CASES if case not in usual]
    return [Unusual((0,), usual)]


def _traits_of(whole: Tallied, j: int) -> Iterator[Listed]:
    cells = whole.cells
    uncommon, n = uncommon_rows(cells, j), int((cells[j] >= 0).sum())
    if uncommon.sum() < FEWEST_ROWS:
        return
    for trait in *TEXT_CATEGORIES, *TEXT_NUMBERS:
        traits = trait_cells(cells, j, trait)
        tally = Tally.of(traits, 0)
        # Numbers are only followed where most of the texts have them.
        if trait in TEXT_NUMBERS and tally.counts.sum() < n / 2:
            continue
        # A running number would tell any two periods apart, and hide all else.
        if trait.endswith("number") and could_name_rows(tally.values, n, _MOST_TIES):
            continue
        pilot, found = Tallied(traits, {0: tally}), []
        listed = Value.choose(pilot) + Tail.choose(pilot)
        if trait.endswith("number"):  # above 12, it is no month and no hour of a clock
            listed.append(Listed(Tail.beyond(0, 12.0, -1), ISOLATED))
        for condition, family, share in listed:
            rows = condition.rows(traits)
            size = int(rows.sum())
            if adds_to_categories(size, int((rows & uncommon).sum()), uncommon, n):
                # What would be odd in a column is odd in a trait.
                weight = family.each * np.sqrt(share) / np.sqrt(size)
                found.append((TextTrait((j,), trait, condition), size, weight))
        for condition in _absent(trait, tally) if whole.with_absent else ():
            size = max(int(condition.rows(traits).sum()), FEWEST_ROWS)
            weight = ISOLATED.each / np.sqrt(size)
            found.append((TextTrait((j,), trait, condition), size, weight))
        total = sum(weight for *_, weight in found) / _SHARES.get(trait, _OTHER_SHARE)
        for rule, size, weight in found:
            yield Listed(rule, family_of(size, n), weight / total * uncommon.sum() / n)


# Texts that contain a word, a character, or a class of characters.

_WORDS = Family(1.5, 3.0)
# These bound the time and memory: the least tokens for one column, and the characters
# of a column in which they are sought.
_FEWEST_TOKENS, _MOST_READ = 20, 2**21
# An invisible character makes a poor finding if a visible one has the same rows, so it
# gets this share of the prior.
_INVISIBLE_SHARE = 0.5


def _incidence(cells: Cells, rules: Sequence["Contains"]) -> Matrix:
    """Return the rules that each distinct text meets, after a row for empty cells."""
    places = {rule.token: i for i, rule in enumerate(rules)}
    wanted, lacked = set(places), {rule.token for rule in rules if rule.is_lacking}
    found = [np.empty(0, np.int32)]
    for text in cells.names(rules[0].subject)[0]:
        met = (TOKENS[rules[0].trait](text) & wanted) ^ lacked
        found.append(np.fromiter(map(places.get, met), np.int32))
    starts = np.cumsum([0, *map(len, found)])
    entries = np.ones(starts[-1], np.float32), np.concatenate(found), starts
    return sparse.csr_array(entries, (len(found), len(rules)))


class _TokenCounter(SliceCounter):
    def __init__(self, rules: Sequence["Contains"]) -> None:
        groups = defaultdict(list)
        for i, rule in enumerate(rules):
            groups[rule.subject, rule.trait].append(i)
        self._groups = [[rules[i] for i in at] for at in groups.values()]
        self._order = np.argsort(np.concatenate(list(groups.values())))

    def __call__(self, cells: Cells, units: Units) -> Matrix:
        adder = membership(units.of_rows, units.count, weights=units.weights)
        blocks = [
            adder @ _incidence(cells, rules)[cells.names(rules[0].subject)[1] + 1]
            for rules in self._groups
        ]
        return sparse.csc_array(sparse.hstack(blocks))[:, self._order]


@stored("Contains")
@dataclass(frozen=True, eq=False)
class Contains(Inside):
    """The rows whose text has a `token`, or lacks it. The trait is the token's sort."""

    token: str
    is_lacking: bool = False

    kind, counter, is_costly, most_per_column = "text", _TokenCounter, True, 4

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        cells = pilot.cells
        texts = [j for j in pilot.tallies if j in cells.schema.levels]
        columns = [j for j in texts if uncommon_rows(cells, j).sum() >= FEWEST_ROWS]
        most = max(limits.WORDS // max(len(columns), 1), _FEWEST_TOKENS)
        return [entry for j in columns for entry in _tokens_of(pilot, j, most)]

    def rows(self, cells: Cells) -> Bools:
        return np.asarray(self.shown(cells)[0][0] > 0)

    def shown(self, cells: Cells) -> tuple[Cells, Slice]:
        key = self.subject, self.name(cells.schema)
        if key not in cells.derived:
            flags = _incidence(cells, [self]).toarray()[cells.names(key[0])[1] + 1]
            schema = Schema(1, key[1:], {0: ("no", "yes")})
            cells.derived[key] = Cells(Table(flags, schema))
        return cells.derived[key], Value((0,), "yes")

    def name(self, schema: Schema) -> str:
        is_class = self.trait == "character" and len(self.token) > 1
        shown = self.token if is_class else quote(self.token)
        verb = "does not contain" if self.is_lacking else "contains"
        return f"{schema.name(self.subject)} {verb} {shown}"


def _tokens_of(pilot: Tallied, j: int, most: int) -> Iterator[Listed]:
    cells, name = pilot.cells, pilot.cells.schema.name(j)
    (names, codes), uncommon = cells.names(j), uncommon_rows(cells, j)
    lengths = cells.by_name(j, len, 0)
    pilot.covered(f"characters of the longest {name!r}", SEARCHED_LENGTH, lengths.max())
    # The pilot is in random order, so its first rows are a fair sample.
    n_read = int(np.searchsorted(lengths.clip(0, SEARCHED_LENGTH).cumsum(), _MOST_READ))
    pilot.covered(f"rows of {name!r} to choose words", n_read, len(cells))
    codes, uncommon = codes[:n_read], uncommon[:n_read]
    n, texts = int((codes >= 0).sum()), Counter(codes[codes >= 0].tolist())
    is_uncommon = set(codes[uncommon].tolist())
    for trait, tokenise in TOKENS.items():
        sizes: Counter[str] = Counter()
        in_common: Counter[str] = Counter()
        for code, count in texts.items():
            tokens = [*tokenise(names[code])] * count
            sizes.update(tokens)
            if code not in is_uncommon:
                in_common.update(tokens)
        useful = [
            (token, size)
            for token, size in sizes.items()
            if size >= FEWEST_ROWS
            # Plain letters and digits occur in any text, and would only echo its words.
            and not (len(token) == 1 and token.isascii() and token.isalnum())
            and adds_to_categories(size, size - in_common[token], uncommon, n)
        ]
        kept = sorted(useful, key=lambda pair: (-pair[1], pair[0]))[:most]
        pilot.covered(f"{trait}s of {name!r}", len(kept), len(useful))
        if pilot.with_absent and trait == "character":
            kept += [(c, 0) for c in WATCHED_CHARACTERS if sizes[c] < FEWEST_ROWS]
        shares = [1 if t.isprintable() else _INVISIBLE_SHARE for t, _ in kept]
        scale = uncommon.sum() / max(n, 1) / max(sum(shares), 1)
        for (token, size), share in zip(kept, shares, strict=True):
            family = _WORDS if trait == "word" else family_of(size, n)
            rule = Contains((j,), trait, token, is_lacking=size > n / 2)
            yield Listed(rule, family, share * scale)
