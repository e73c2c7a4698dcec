"""Tell of text that can hardly be used, or that one sample spells another way.

The constants here are rules of thumb, and decide only whether there is a warning. Each
problem gets one warning, however many columns have it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..._core.columns import commonest
from ..._format import FEWEST_QUOTED
from ..._typing import Ints
from ..notes import Detail, add_detail, likewise, quote_safely, warn_user
from ..reading.alignment import MOST_CODES, words_among
from ..reading.cells import is_long, without_spelling
from ..reading.columns import CATEGORY
from ..reading.headers import separator_in
from ..reading.tables import Schema, Table

# With fewer rows, most categories are seen once anyway.
_FEWEST_ROWS = 10
# A column holds amounts or dates if this share of so many of its values look so.
_MOSTLY, _MOST_READ = 0.8, 200
# Postcodes have at least this many digits.
_SHORTEST_CODE = 4
# A number between a currency and a unit, either of which may be missing.
_AMOUNT = re.compile(
    r"(\W{0,3}|[A-Z]{3} )(\d+(?:,\d\d)*(?:[,.'\s]\d{3})*(?:[.,]\d+)?)(\D{0,12})"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MOMENT = re.compile(
    rf"(?i)\d\d?:\d\d|\d{{4}}-\d\d$|\d\d?/\d{{4}}$|(\d\d?\W+)?{_MONTH}\W+\d\d?\W|"
    rf"(\d\d?\W+)?{_MONTH}\W+(\d\d){{1,2}}\b"
)


def _level_counts(table: Table, j: int, labels: Ints) -> Ints:
    """Return the rows by sample and level."""
    cells, n_levels = table.values[:, j], len(table.schema.levels[j])
    filled = ~np.isnan(cells)
    flat = labels[filled] * n_levels + cells[filled].astype(np.intp)
    shape = int(labels.max()) + 1, n_levels
    return np.bincount(flat, minlength=shape[0] * shape[1]).reshape(shape)


def audit_text(
    table: Table,
    labels: Ints,
    owners: Sequence[str] | None,
    *,
    is_encoded: bool = True,
    has_traits: bool = True,
) -> None:
    """Check each column that came as text.

    `owners` names the samples, if they are tables of their own. `is_encoded` is false
    if the text goes to the user's estimator, which may well be able to use it.
    `has_traits` says that the answer looks inside texts.
    """
    schema = table.schema
    _warn_of_blanks(schema)
    # These hold an example for each column, by the column's name.
    amounts: dict[str, str] = {}
    distinct: dict[str, str] = {}
    respelled: dict[str, str] = {}
    is_stray = True  # so few rows have a spelling that no verdict rests on it
    for j in schema.levels:
        counts, name = _level_counts(table, j, labels), schema.name(j)
        pooled = counts.sum(axis=0)
        levels = [schema.levels[j][i] for i in np.flatnonzero(pooled)]
        is_judged = is_encoded and pooled.sum() >= _FEWEST_ROWS
        is_distinct = 2 * np.count_nonzero(pooled == 1) > pooled.sum()
        is_many = len(levels) > MOST_CODES and schema.styles.get(j) != CATEGORY
        if is_judged and (is_many or is_distinct) and _are_amounts(levels):
            amounts[name] = _example(levels)
        elif is_judged and is_distinct:
            distinct[name] = _example(levels)
        elif owners and (pair := spellings(schema.levels[j], counts)):
            is_stray &= min(pooled[at] for _, at in pair) < FEWEST_QUOTED
            respelled[name] = " where ".join(
                f"{owners[c]} has {quote_safely(schema.show(j, at), pooled[at])}"
                for c, at in pair
            )
    _warn_of_unused(amounts, "its amounts or dates have no order as text", schema)
    if not has_traits or (schema.names and separator_in(schema.names)):
        _warn_of_unused(distinct, "nearly all its values are distinct text", schema)
    elif distinct:
        first, *rest = distinct
        add_detail(
            f"Column {first!r} has mostly distinct texts{likewise(rest)}, so it is "
            "compared by their length, letter case, pattern, characters and words."
        )
    if respelled:
        first, *rest = respelled
        message = (
            f"Column {first!r} may be spelled another way in one table"
            f"{likewise(rest)}: {respelled[first]}. That counts as a difference. If "
            "the values mean the same, write them alike."
        )
        warn_user(Detail(message) if is_stray else message)


def _warn_of_blanks(schema: Schema) -> None:
    for looks, is_date in ("numeric", False), ("like dates", True):
        if columns := [j for j in schema.blanks if (j in schema.dates) == is_date]:
            first, *rest = map(schema.name, columns)
            words = ", ".join(quote_safely(w, 0) for w in schema.blanks[columns[0]])
            warn_user(
                f"Column {first!r} looks {looks} but also holds {words}, which counted "
                f"as empty cells{likewise(rest)}. If that is wrong, replace the words, "
                "or make it a categorical."
            )


def _example(levels: Sequence[str]) -> str:
    return quote_safely(levels[next(iter(words_among(levels)), 0)], 0)


def _warn_of_unused(examples: dict[str, str], cause: str, schema: Schema) -> None:
    if not examples:
        return
    first, *rest = examples
    cure = "Convert it to numbers or dates, or drop it if it is an ID or free text."
    if separator := schema.names and separator_in(schema.names):
        cure = f"Read the file again, with {separator!r} as the separator."
    warn_user(
        f"Column {first!r} could hardly be used{likewise(rest)}: {cause}, such as "
        f"{examples[first]}. {cure}"
    )


def _are_amounts(levels: Sequence[str]) -> bool:
    """Tell amounts and dates, which have an order, from codes, which have none."""
    some = [level.strip() for level in levels[:: 1 + len(levels) // _MOST_READ]]
    least = _MOSTLY * len(some)
    if sum(bool(DATE.match(text) or _MOMENT.match(text)) for text in some) >= least:
        return True
    found = [match for text in some if (match := _AMOUNT.fullmatch(text))]
    # Amounts have a few units, while the letters of a code vary.
    units = Counter((m[1].strip("+-( "), m[3].strip(") ")) for m in found)
    if sum(n for _, n in units.most_common(3)) < least:
        return False
    if any(re.match(r"0\d", m[2]) or is_long(m[0]) for m in found):
        return False
    # Bare digits that mostly have their full length are a code, even without its zeros.
    lengths = [len(m[0]) for m in found if m[0].lstrip("#+").isdecimal()]
    return 2 * lengths.count(max([_SHORTEST_CODE, *lengths])) < len(found)


# Find values that one sample spells another way.

# One stray spelling counts if the usual one has this many rows.
_USUAL_ROWS = 10
# A spelling is peculiar to one sample if all of its rows would fall there by chance
# with less than this probability.
_BY_CHANCE = 1e-3
_MOST_SPELLINGS = 5000
DATE = re.compile(r"\s*(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?![-/.]?\d)")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "on"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "off"), False
)


def spellings(levels: Sequence[str], counts: Ints) -> list[tuple[int, int]] | None:
    """Find two spellings of one value, each as a pair of a sample and a level."""
    sizes, pooled = counts.sum(axis=1), counts.sum(axis=0)
    for sample in np.flatnonzero((sizes > 0) & (sizes < sizes.sum())).tolist():
        size, rest = sizes[sample], pooled - counts[sample]
        peculiar, share = np.where(rest == 0, pooled, 0), size / sizes.sum()
        if not peculiar.any():
            continue
        mine = commonest(peculiar, _MOST_SPELLINGS, least=1).tolist()
        theirs = commonest(rest, _MOST_SPELLINGS, least=1).tolist()
        pairs, pair = _twins(levels, mine, theirs), None
        n_twinned = pooled[[at for at, _ in pairs]].sum()
        # Among many rare values, some are bound to look like another.
        is_common = share**n_twinned < _BY_CHANCE and 4 * n_twinned > peculiar.sum()
        is_disjoint = peculiar.sum() > 0.9 * size > 2 * len(mine) > 2
        if pairs and (rest[pairs[0][1]] >= _USUAL_ROWS or is_common):
            pair = pairs[0]
        elif is_disjoint and share**size < _BY_CHANCE:
            pair = _recoded(levels, mine, theirs)
        if pair:
            at, twin = pair
            others = np.where(np.arange(len(counts)) == sample, 0, counts[:, twin])
            return sorted([(sample, at), (int(others.argmax()), twin)])
    return None


def _twins(
    levels: Sequence[str], mine: list[int], theirs: list[int]
) -> list[tuple[int, int]]:
    """Pair each of `mine` with the commonest of `theirs` that has the same gist."""
    # A letter that could not be decoded may have been any that is not ASCII.
    garbled = {at: re.sub(r"[^\x00-\x7f]", "\ufffd", levels[at]) for at in theirs}
    by_gist = {_gist(garbled[at]): at for at in theirs[::-1]}
    by_gist |= {_gist(levels[at]): at for at in theirs[::-1]}
    gists = {at: _gist(levels[at]) for at in mine}
    return [(at, by_gist[gist]) for at, gist in gists.items() if gist in by_gist]


def _gist(level: str) -> str:
    """Drop what spelling changes: case, spaces, accents, zeros and a date's order."""
    if date := DATE.match(level):
        return str(sorted(int(number[-2:]) for number in date.group(1, 3, 4)))
    level = without_spelling(level)
    for encoding in "latin-1", "cp1252":
        with suppress(UnicodeError):  # UTF-8 that was read in this encoding
            level = level.encode(encoding).decode()
    letters = unicodedata.normalize("NFKD", level).casefold()
    return re.sub(r"[\s\x00_.\"'\u0300-\u036f]|(?<=\w)-(?=\w)", "", letters)


def _recoded(
    levels: Sequence[str], mine: list[int], theirs: list[int]
) -> tuple[int, int] | None:
    """Pair two values if the samples have two codes for the same few things.

    That the samples share no value is no sign of it, since they may hold other things.
    """
    if len(mine) != len(theirs):
        return None
    one, other = ([levels[at].strip().casefold() for at in s] for s in (mine, theirs))
    if all(text in _FLAGS for text in one + other):
        twins = [[_FLAGS[x] == _FLAGS[y] for y in other] for x in one]
    elif all(map(str.isdecimal, one)) != all(map(str.isdecimal, other)):
        return mine[0], theirs[0]  # numbers stand for words
    else:
        twins = [[_abbreviates(x, y) or _abbreviates(y, x) for y in other] for x in one]
    is_one_to_one = all(map(any, twins)) and all(map(any, zip(*twins, strict=True)))
    return (mine[0], theirs[twins[0].index(True)]) if is_one_to_one else None


def _abbreviates(short: str, long: str) -> bool:
    """Tell whether `short` could stand for `long`, as "tx" does for "texas"."""
    letters = iter(long)
    is_start = short[:1] == long[:1] and 2 * len(short) <= len(long)
    return is_start and short.isalpha() and all(c in letters for c in short)
