"""Read single columns of a table, and the traits inside their texts and dates.

Stored findings and monitors refer to traits by name, so a definition must not change.
"""

import re
import string
import unicodedata
import zlib
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from .._core.columns import integer_codes
from .._core.matrices import dense, is_sparse
from .._design.units import first_of_pairs
from .._format import quote
from .._input.reading.columns import as_categories
from .._input.reading.tables import Schema, Table
from .._typing import Floats, Ints, Matrix

# Longer texts are prose, whose patterns would all differ.
_LONGEST_PATTERN = 48
# Only the start of a text is searched for words, which bounds the time and memory.
SEARCHED_LENGTH = 2000
# Splitting at spaces and punctuation keeps the combining marks of Indic scripts, which
# `\w` would drop. Longer runs are no words: they are codes, or scripts without spaces.
_WORD = re.compile(r"[^\s!-&(-/:-@\[-`{-~\u2000-\u206f\u3000-\u303f\u060c\u0964]+")
_LONGEST_WORD = 24
_NUMBER = re.compile(r"[0-9]{1,15}")
_LETTERS = re.compile(r"([Xx])\1+")
_DAY = 86400
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_ORDINALS = "first", "second", "third"
CASES = "capitals", "lower case", "mixed case"
_SIGN, _ACCENT, _DIGIT = "a sign outside ASCII", "an accented letter", "a digit"
_ASCII = frozenset(map(chr, range(128)))
_SPACES = "two spaces in a row"
# A monitor watches for these even if its history has none.
WATCHED_CHARACTERS = _SIGN, _ACCENT, _DIGIT, _SPACES, *string.punctuation, "\n", "\t"


class Cells:
    """A table's columns, each taken out once. `subjects` are those of its rows."""

    def __init__(self, table: Table, subjects: Ints | None = None) -> None:
        self.table, self.schema, self.subjects = table, table.schema, subjects
        # The traits of columns, by position and name.
        self.derived: dict[tuple[int, str], Cells] = {}
        self._columns: dict[int, Floats] = {}
        self._names: dict[int, tuple[list[str], Ints]] = {}

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def _by_column(self) -> Matrix:
        values = self.table.values
        return values.tocsc() if is_sparse(values) else values

    def __getitem__(self, j: int) -> Floats:
        if j not in self._columns:
            cells = dense(self._by_column[:, j : j + 1])[:, 0]
            self._columns[j] = np.ascontiguousarray(cells, dtype=np.float64)
        return self._columns[j]

    def support(self, codes: Ints, size: int = 0) -> Ints:
        """Count the subjects, or else the rows, that have each code. -1 is no code."""
        if self.subjects is not None:
            codes = codes[first_of_pairs(codes + 1, self.subjects + 1)]
        return np.bincount(codes + 1, minlength=size + 1)[1:]

    def names(self, j: int) -> tuple[list[str], Ints]:
        """Return the categories that occur, and each row's place among them, or -1."""
        if j not in self._names:
            levels, codes = self.schema.levels.get(j, ()), integer_codes(self[j])
            used = np.flatnonzero(np.bincount(codes + 1)[1:])
            places = np.full(len(levels) + 1, -1)
            places[used] = np.arange(len(used))
            self._names[j] = [levels[at] for at in used.tolist()], places[codes]
        return self._names[j]

    def checksums(self, j: int) -> Ints:
        """Return a number for each of the `names` that any table would give it."""
        sums = [zlib.crc32(name.encode(errors="replace")) for name in self.names(j)[0]]
        return np.array(sums, dtype=np.int64)

    def by_name(self, j: int, function: Callable[[str], Any], empty: Any) -> Any:
        """Return a function of each row's category, computed once for each name."""
        names, codes = self.names(j)
        return np.array([*map(function, names), empty])[codes]

    def value(self, j: int, cell: float) -> float | str:
        """Return a cell as rules hold it: a number, or the name of a category."""
        return self.schema.levels[j][int(cell)] if j in self.schema.levels else cell

    def places(self, j: int, positions: Mapping[str, int]) -> Ints:
        """Look each row's category up in `positions`; -1 if it is not there."""
        return np.asarray(self.by_name(j, lambda name: positions.get(name, -1), -1))


def find_sorted(wanted: Floats, cells: Floats) -> Ints:
    """Return each cell's position among the sorted `wanted`; -1 if it is not there."""
    if not len(wanted):
        return np.full(len(cells), -1)
    at = np.minimum(np.searchsorted(wanted, cells), len(wanted) - 1)
    return np.where(wanted[at] == cells, at, -1)


class _Outlines(dict[int, str]):
    """Maps each character to 9, X or x, or to itself if it is a sign."""

    def __missing__(self, code: int) -> str:
        c = chr(code)
        if c.isdigit() or c.isupper():
            self[code] = "9" if c.isdigit() else "X"
        else:
            self[code] = "x" if unicodedata.category(c)[0] in "LM" else c
        return self[code]


_OUTLINES = _Outlines()


def _pattern(text: str) -> str | None:
    """Turn ``Oslo 0150`` into ``Xx 9999``. Digits are counted, and letters are not."""
    if not 0 < len(text) <= _LONGEST_PATTERN:
        return None
    return _LETTERS.sub(r"\1", text.translate(_OUTLINES))


def _case(text: str) -> str | None:
    if text.isupper() or text.islower():
        return CASES[text.islower()]
    return None if text.upper() == text.lower() else CASES[2]


def _end(inward: str, step: int) -> str | None:
    """Name a text's end, given its three outermost characters from that end inward."""
    outline = inward.translate(_OUTLINES)
    if not outline or outline[0].isspace():
        return "a space" if outline else None
    if n_signs := len(re.split(r"[9Xx\s]", outline)[0]):
        return quote(inward[:n_signs][::step])
    if inward[0].islower():
        return "a small letter"
    return {"9": "a digit", "X": "a capital", "x": "a letter"}[outline[0]]


def _number(place: int) -> Callable[[str], float]:
    def read(text: str) -> float:
        found = _NUMBER.findall(text) if len(text) <= _LONGEST_PATTERN else ()
        return float(found[place]) if place < len(found) else np.nan

    return read


def _day_of_month(seconds: Floats) -> Floats:
    days = (np.nan_to_num(seconds) // _DAY).astype(np.int64).astype("datetime64[D]")
    numbers = (days - days.astype("datetime64[M]")).astype(int) + 1
    return np.where(np.isnan(seconds), np.nan, numbers)


TEXT_CATEGORIES: dict[str, Callable[[str], str | None]] = {
    "letter case": _case,
    "pattern": _pattern,
    "start": lambda text: _end(text[:3], 1),
    "end": lambda text: _end(text[:-4:-1], -1),
}
TEXT_NUMBERS: dict[str, Callable[[str], float]] = {
    "length": len,
    **{f"{name} number": _number(i) for i, name in enumerate(_ORDINALS)},
}
DATE_NUMBERS: dict[str, Callable[[Floats], Floats]] = {
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,  # 1970 began on a Thursday
    "hour": lambda seconds: seconds // 3600 % 24,
    "day of the month": _day_of_month,
}


def trait_cells(cells: Cells, j: int, trait: str) -> Cells:
    """Return one trait of a column as a table of its own, computed once."""
    if (j, trait) not in cells.derived:
        levels: dict[int, tuple[str, ...]] = {}
        if trait in DATE_NUMBERS:
            values = DATE_NUMBERS[trait](cells[j])
        elif trait in TEXT_NUMBERS:
            values = cells.by_name(j, TEXT_NUMBERS[trait], np.nan)
        else:
            names, codes = cells.names(j)
            column = as_categories(codes, [*map(TEXT_CATEGORIES[trait], names), None])
            values, levels[0] = column.values, column.levels
        schema = Schema(1, (f"{trait} of {cells.schema.name(j)}",), levels)
        cells.derived[j, trait] = Cells(Table(values[:, None], schema))
    return cells.derived[j, trait]


def words_of(text: str) -> set[str]:
    """Return the words at the start of a text, in lower case."""
    found = set(_WORD.findall(text[:SEARCHED_LENGTH].casefold()))
    return {word for word in found if 1 < len(word) <= _LONGEST_WORD}


@cache
def _class_of(character: str) -> str:
    if unicodedata.category(character)[0] not in "LM":
        return _SIGN
    script = unicodedata.name(character, "UNNAMED").split()[0].split("-")[0]
    if script in ("LATIN", "COMBINING"):
        return _ACCENT
    return f"a letter of the {script if script == 'CJK' else script.title()} script"


def characters_of(text: str) -> set[str]:
    """Return a text's characters, and phrases for the classes that they belong to."""
    found = set(text)
    classes = set() if text.isascii() else set(map(_class_of, found - _ASCII))
    if not found.isdisjoint("0123456789"):
        classes.add(_DIGIT)
    if "  " in text:
        classes.add(_SPACES)
    return found | classes


# A text has a set of each of these.
TOKENS: dict[str, Callable[[str], set[str]]] = {
    "word": words_of,
    "character": characters_of,
}
