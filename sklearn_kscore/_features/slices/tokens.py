"""Texts that contain a word, a character, or a class of characters."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ... import _limits as limits
from ..._core.permutation.labelings import membership
from ..._format import quote
from ..._input.reading.tables import Schema, Table
from ..._storage import stored
from ..._typing import Bools, Matrix
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied
from ..traits import SEARCHED_LENGTH, TOKENS, WATCHED_CHARACTERS
from .base import Family, Listed, Slice, SliceCounter, Units
from .inside import Inside, adds_to_categories, family_of, uncommon_rows
from .values import Value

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
        return [entry for j in columns for entry in _of_column(pilot, j, most)]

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


def _of_column(pilot: Tallied, j: int, most: int) -> Iterator[Listed]:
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
    for trait, tokens_of in TOKENS.items():
        sizes: Counter[str] = Counter()
        in_common: Counter[str] = Counter()
        for code, count in texts.items():
            tokens = [*tokens_of(names[code])] * count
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
