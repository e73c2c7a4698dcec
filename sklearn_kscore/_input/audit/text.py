"""Warn of text that can hardly be used, or that one sample spells another way.

The constants here are rules of thumb, and decide only whether there is a warning.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..._format import FEWEST_QUOTED, outline
from ..._typing import Bools, Ints
from ..notes import warn_user
from ..reading.alignment import MOST_CODES, words_among
from ..reading.cells import is_long
from ..reading.columns import CATEGORY
from ..reading.headers import separator_in
from ..reading.tables import Table

# With fewer rows, most categories are seen once anyway.
_FEWEST_ROWS = 10
# A spelling is peculiar to one sample if all of its rows would fall there by chance
# with less than this probability.
_BY_CHANCE = 1e-3
_MOST_SPELLINGS = 5000
_PLACEHOLDERS = ("n/a", "na", "null", "none", "missing", "unknown", "#n/a", "#div/0!")


def _quote(text: str, n_rows: int) -> str:
    """Quote a value, or only its pattern if it is rare enough to identify a row."""
    is_safe = n_rows >= FEWEST_QUOTED or text.strip().casefold() in _PLACEHOLDERS
    return (
        f"{text!r:.60}"
        if is_safe or outline(text) == text
        else f"text of the form {outline(text)!r}"
    )


def _level_counts(table: Table, j: int, labels: Ints) -> Ints:
    """Return the rows by sample and level."""
    cells, n_levels = table.values[:, j], len(table.schema.levels[j])
    filled = ~np.isnan(cells)
    flat = labels[filled] * n_levels + cells[filled].astype(np.intp)
    shape = int(labels.max()) + 1, n_levels
    return np.bincount(flat, minlength=shape[0] * shape[1]).reshape(shape)


def audit_text(
    table: Table, labels: Ints, owners: Sequence[str] | None, *, is_encoded: bool = True
) -> None:
    """Check each column that came as text.

    `owners` names the samples, if they are tables of their own. `is_encoded` is false
    if the text goes to the user's estimator, which may well be able to use it.
    """
    schema = table.schema
    for j, words in schema.blanks.items():
        looks = "like dates" if j in schema.dates else "numeric"
        warn_user(
            f"Column {schema.name(j)!r} looks {looks} "
            f"but also holds {', '.join(_quote(w, 0) for w in words)}, which counted "
            "as empty cells. If that is wrong, replace the words, or make it a "
            "categorical."
        )
    for j in schema.levels:
        counts = _level_counts(table, j, labels)
        if is_encoded and _warn_if_hardly_used(table, j, counts):
            continue
        if owners and (pair := _spellings(schema.levels[j], counts)):
            (one, v), (other, w) = (
                (owners[c], _quote(schema.show(j, at), counts[:, at].sum()))
                for c, at in pair
            )
            warn_user(
                f"Column {schema.name(j)!r} may be spelled another way in one table: "
                f"{one} has {v} where {other} has {w}. That counts as a "
                "difference. If the values mean the same, write them alike."
            )


def _warn_if_hardly_used(table: Table, j: int, counts: Ints) -> bool:
    schema, pooled = table.schema, counts.sum(axis=0)
    levels = [schema.levels[j][i] for i in np.flatnonzero(pooled)]
    if pooled.sum() < _FEWEST_ROWS:
        return False
    some = levels[:: 1 + len(levels) // 200]
    # Amounts and dates start with a digit or a sign, and come in many values.
    n_amounts = sum(bool(re.match(r"[\W\d]*\d", v)) and not is_long(v) for v in some)
    is_amounts = len(levels) > MOST_CODES and n_amounts >= 0.8 * len(some)
    if 2 * np.count_nonzero(pooled == 1) > pooled.sum():
        cause = "nearly all its values are distinct text"
    elif is_amounts and schema.styles.get(j) != CATEGORY:
        cause = "its amounts or dates have no order as text"
    else:
        return False
    example = levels[next(iter(words_among(levels)), 0)]
    cure = "Convert it to numbers or dates, or drop it if it is an ID or free text."
    if separator := schema.names and separator_in(schema.names):
        cure = f"Read the file again, with {separator!r} as the separator."
    warn_user(
        f"Column {schema.name(j)!r} could hardly be used: {cause}, such as "
        f"{_quote(example, 0)}. {cure}"
    )
    return True


def _gist(level: str) -> str:
    """Drop what spelling changes: case, spaces, accents and the order of a date."""
    numbers = re.findall(r"\d+", level)
    if len(numbers) >= 3:
        return str(sorted(int(number[-2:]) for number in numbers[:3]))
    bare = re.sub(r"[\s\x00_.\"']|(?<=\w)-(?=\w)", "", level.casefold())
    plain = bare.encode("ascii", "ignore").decode()
    return plain if 2 * len(plain) > len(bare) else bare


def _spellings(levels: Sequence[str], counts: Ints) -> list[tuple[int, int]] | None:
    """Find two spellings of one value, each as a pair of a sample and a level."""
    sizes, pooled = counts.sum(axis=1), counts.sum(axis=0)
    for own in np.flatnonzero((sizes > 0) & (sizes < sizes.sum())).tolist():
        rest = pooled - counts[own]
        is_own: Bools = (rest == 0) & (pooled > 0)
        share = sizes[own] / sizes.sum()
        if not is_own.any():
            continue
        mine, theirs = (
            np.argsort(-c, kind="stable")[: min(np.count_nonzero(c), _MOST_SPELLINGS)]
            for c in (pooled * is_own, rest)
        )
        by_gist = {_gist(levels[at]): at for at in theirs[::-1].tolist()}
        twins = {at: by_gist.get(_gist(levels[at])) for at in mine.tolist()}
        pairs = [(at, twin) for at, twin in twins.items() if twin is not None]
        n_twinned = pooled[[at for at, _ in pairs]].sum()
        # Among many rare values, some are bound to look like another.
        is_twinned = bool(pairs) and (
            rest[pairs[0][1]] >= _FEWEST_ROWS
            or (share**n_twinned < _BY_CHANCE and 4 * n_twinned > pooled[is_own].sum())
        )
        is_disjoint = pooled[is_own].sum() > 0.9 * sizes[own] > 2 * len(mine) > 2
        if is_twinned or (
            is_disjoint and len(theirs) > 1 and share ** sizes[own] < _BY_CHANCE
        ):
            at, twin = pairs[0] if is_twinned else (mine[0], theirs[0])
            return sorted([(own, int(at)), (int(counts[:, twin].argmax()), int(twin))])
    return None
