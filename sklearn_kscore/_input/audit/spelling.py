"""Find values that one sample spells another way.

The constants here are rules of thumb, and decide only whether there is a warning.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..._core.columns import commonest
from ..._typing import Ints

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
            return sorted([(sample, at), (int(counts[:, twin].argmax()), twin)])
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
    """Drop what spelling changes: case, spaces, accents and the order of a date."""
    if date := DATE.match(level):
        return str(sorted(int(number[-2:]) for number in date.group(1, 3, 4)))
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
