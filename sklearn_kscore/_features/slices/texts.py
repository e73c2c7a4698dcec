"""Texts by their length, letter case, pattern, ends, and the numbers in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._format import quote
from ..._input.audit.identifiers import could_name_rows
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied, Tally
from ..traits import CASES, TEXT_CATEGORIES, TEXT_NUMBERS, trait_cells
from .base import Listed, Slice
from .inside import Inside, adds_to_categories, family_of, uncommon_rows
from .tails import ISOLATED, Tail
from .values import Value

_WORDS = {
    "letter case": "is in",
    "pattern": "has the pattern",
    "start": "begins with",
    "end": "ends with",
}
_LENGTH_WORDS = {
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
        return [entry for j in texts for entry in _of_column(pilot, j)]

    def rows(self, cells: Cells) -> Bools:
        return self.condition.rows(self.shown(cells)[0])

    def shown(self, cells: Cells) -> tuple[Cells, Slice]:
        return trait_cells(cells, self.subject, self.trait), self.condition

    def name(self, schema: Schema) -> str:
        name, condition = schema.name(self.subject), self.condition
        if isinstance(condition, Unusual):
            return f"{name} has an unusual {self.trait}"
        if self.trait in _WORDS:
            (value,) = map(str, condition.quoted(0))
            shown = quote(value) if self.trait == "pattern" else value
            return f"{name} {_WORDS[self.trait]} {shown}"
        words = condition.name(Schema(1, ("",))).strip()
        if self.trait != "length":
            return f"the {self.trait} in {name} is {words.removeprefix('= ')}"
        sign, size = words.split()
        noun = "character" if size == "1" else "characters"
        return f"{name} {_LENGTH_WORDS[sign]} {size} {noun}"


def _absent(trait: str, tally: Tally) -> list[Slice]:
    """Return conditions for the values that a trait hardly ever has."""
    if trait in TEXT_NUMBERS:
        ends = zip(tally.values[[0, -1]].tolist(), (1, -1), strict=True)
        return [Tail.beyond(0, end, sign) for end, sign in ends if trait == "length"]
    usual = tuple(tally.values[tally.counts >= FEWEST_ROWS])
    if trait == "letter case":
        return [Value((0,), case) for case in CASES if case not in usual]
    return [Unusual((0,), usual)]


def _of_column(whole: Tallied, j: int) -> Iterator[Listed]:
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
