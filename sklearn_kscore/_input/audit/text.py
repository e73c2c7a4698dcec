"""Tell of text that can hardly be used, or that one sample spells another way.

The constants here are rules of thumb, and decide only whether there is a warning. Each
problem gets one warning, however many columns have it.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..._typing import Ints
from ..notes import add_note, warn_user
from ..reading.alignment import MOST_CODES, words_among
from ..reading.cells import is_long
from ..reading.columns import CATEGORY
from ..reading.headers import separator_in
from ..reading.tables import Schema, Table
from .phrases import likewise, quote_safely
from .spelling import DATE, spellings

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
            respelled[name] = " where ".join(
                f"{owners[c]} has {quote_safely(schema.show(j, at), pooled[at])}"
                for c, at in pair
            )
    _warn_of_unused(amounts, "its amounts or dates have no order as text", schema)
    if not has_traits or (schema.names and separator_in(schema.names)):
        _warn_of_unused(distinct, "nearly all its values are distinct text", schema)
    elif distinct:
        first, *rest = distinct
        add_note(
            f"Column {first!r} has mostly distinct texts{likewise(rest)}, so it is "
            "compared by their length, letter case, pattern, characters and words."
        )
    if respelled:
        first, *rest = respelled
        warn_user(
            f"Column {first!r} may be spelled another way in one table"
            f"{likewise(rest)}: {respelled[first]}. That counts as a difference. If "
            "the values mean the same, write them alike."
        )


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
