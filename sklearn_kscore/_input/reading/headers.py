"""Match the columns of tables by name, and explain it when that fails."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from ..._format import format_some
from ..notes import warn_user

_MOST_LISTED = 8
_SEPARATORS = ";\t|,"
# What pandas, polars and pyarrow call a column whose header cell is empty.
_UNNAMED = re.compile(r"|Unnamed: \d+|_duplicated_\d+|__UNNAMED__\d+")


def loosely(name: Any) -> str:
    """Drop what may differ between two names of a column: case, spaces and quotes."""
    return re.sub(r"[\s_\ufeff\u200b]+", " ", str(name)).strip(" \"'").casefold()


def find_column(name: Any, names: Sequence[Any]) -> int | None:
    """Return a name's position, or that of the one that differs only in spelling."""
    if name in names:
        return list(names).index(name)
    alike = [j for j, other in enumerate(names) if loosely(other) == loosely(name)]
    return alike[0] if len(alike) == 1 else None


def read_columns(parameter: str, given: Any, names: Sequence[str], n: int) -> list[int]:
    """Return the distinct positions of some of `n` columns, given by name or place.

    A number that is also among the `names`, as a pandas label can be, is that name.
    """
    if given is None:
        return []
    is_single = np.isscalar(given) or not np.iterable(given)
    positions = []
    for column in [given] if is_single else given:
        if (at := find_column(str(column), names)) is not None:
            positions.append(at)
        elif isinstance(column, str):
            close = get_close_matches(column, names, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(
                f"{parameter} names {str(column)!r}, which is no column of the table."
                + (hint if names else " It has no column names, so give positions.")
            )
        elif isinstance(column, Integral) and not isinstance(column, bool):
            if not -n <= int(column) < n:
                raise ValueError(
                    f"{parameter} has the position {column}, but there are {n} columns."
                )
            positions.append(int(column) % n)
        else:
            raise ValueError(
                f"{parameter} must hold column names or positions; got {column!r}."
            )
    return list(dict.fromkeys(positions))


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Find each `wanted` column among `names`, or -1. Case and spaces may differ."""
    position = {name: j for j, name in enumerate(names)}
    spare: dict[str, list[int]] = {}
    for name in position.keys() - set(wanted):
        spare.setdefault(loosely(name), []).append(position[name])
    order = []
    for name in wanted:
        alike = [position[name]] if name in position else spare.pop(loosely(name), [])
        order.append(alike[0] if len(alike) == 1 else -1)
    return order


def order_of(
    wanted: Sequence[str],
    names: Sequence[str],
    owners: tuple[str, str] = ("the first table", "another"),
) -> list[int]:
    """Do as `find_names`, but raise unless both have the same columns."""
    order = find_names(wanted, names)
    missing = [name for name, j in zip(wanted, order, strict=True) if j < 0]
    extra = [names[j] for j in sorted(set(range(len(names))) - set(order))]
    if missing or extra:
        sides = zip(owners, (missing, extra), strict=True)
        gaps = ", and ".join(f"only {who} has {_listed(n)}" for who, n in sides if n)
        cause = _likely_cause(owners[1], names, wanted)
        cause = cause or _likely_cause(owners[0], wanted, names)
        raise ValueError(f"The samples must have the same columns, but {gaps}.{cause}")
    return order


def check_headers(
    headers: Sequence[Sequence[str] | None], owners: Sequence[str]
) -> None:
    """Raise unless the tables that have names match, and tell of other spellings."""
    named = [(h, who) for h, who in zip(headers, owners, strict=True) if h]
    for names, who in named[1:]:
        wanted, first = named[0]
        matched = [names[j] for j in order_of(wanted, names, (first, who))]
        if pairs := [(w, n) for w, n in zip(wanted, matched, strict=True) if w != n]:
            warn_user(
                f"Column {_listed([w for w, _ in pairs])} of {first} is spelled "
                f"{_listed([n for _, n in pairs])} in {who}, and was matched all the "
                "same. Give the columns the same names to silence this."
            )


def _listed(names: Sequence[str]) -> str:
    return format_some([f"{name!r:.80}" for name in names], _MOST_LISTED)


def separator_in(names: Sequence[str]) -> str | None:
    """If a table's only column has a separator in its name, return that separator."""
    found = max(_SEPARATORS, key=names[0].count)
    return found if len(names) == 1 and found in names[0] else None


def _likely_cause(who: str, names: Sequence[str], others: Sequence[str]) -> str:
    known = set(map(loosely, others))
    n_shared = sum(loosely(name) in known for name in names)
    n_unnamed = sum(bool(_UNNAMED.fullmatch(name)) for name in names)
    separator = separator_in(names)
    if separator and known & set(map(loosely, names[0].split(separator))):
        return f" Read {who} again, with {separator!r} as the separator."
    if n_unnamed and n_shared == len(others):
        return (
            " A column without a name is often a saved index, or follows a last "
            f"separator: drop it from {who}."
        )
    is_data = sum(name[:1].isdigit() for name in names) * 3 > len(names)
    is_title = 2 * n_unnamed >= len(names) or len(names) == 1 < len(others)
    if not n_shared and (is_title or is_data):
        return (
            f" The header of {who} looks like a title row or a row of data: read it "
            "again, from the row that holds the names."
        )
    return ""
