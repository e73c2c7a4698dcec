"""Find keys: the IDs and clocks that describe the export rather than the data.

The constants without a stated source are rules of thumb.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from ..._core.columns import integer_codes
from ..._core.matrices import is_sparse
from ..._typing import Bools, Floats, Ints
from ..notes import likewise, warn_user
from ..reading.tables import Table

_FEWEST_ROWS = 8
# A clock has this rank correlation with the order of the rows, and so many values. A
# single step reaches only 0.87.
_ADVANCING, _FEWEST_TICKS = 0.95, 6
# Running numbers span at most this many times the rows, so that some may be missing.
_WIDEST_SPAN = 3
# Distinct whole numbers are an ID if random ones in their range would have had this
# many ties. The probability of having none is then at most e^-7.
_EXPECTED_TIES = 7
# The 1% critical value of Kolmogorov's test, here for a uniform distribution.
_EVEN = 1.63
# With fewer rows, a normal distribution could pass for a uniform one.
_FEWEST_EVEN = 100
# The share of IDs that may repeat, as they do in a faulty export.
_MOST_TIES = 0.02
# An ID that is text starts with a letter, and ends in its number.
_TEXT_ID = re.compile(r"[^\W\d]\S*? ?([0-9]{1,15})")


def find_keys(
    table: Table, labels: Ints, n_rows: int, moved: Bools
) -> dict[int, Literal["clock", "ID"]]:
    """Return the columns that are clocks or IDs, by position.

    `table` holds some or all of `n_rows` rows, in their order. `labels` gives each
    row's sample or class. `moved` marks the columns that may differ between
    those. Any other column is a key only as a dense run of numbers.
    """
    schema = table.schema
    if is_sparse(table.values) or len(table) < _FEWEST_ROWS:
        return {}
    order = np.argsort(labels, kind="stable")
    cuts = np.bincount(labels).cumsum()[:-1]
    suspects = moved | _may_be_running(table, np.split(order, cuts), n_rows)
    keys: dict[int, Literal["clock", "ID"]] = {}
    for j in np.flatnonzero(suspects).tolist():
        column, is_date = table.values[order, j].astype(np.float64), j in schema.dates
        if j in schema.levels:
            column = _last_numbers(schema.levels[j], column)
        parts = [part[~np.isnan(part)] for part in np.split(column, cuts)]
        parts = [part for part in parts if len(part)]
        if len(parts) > 1 and moved[j] and is_clock(parts, is_date, in_order=False):
            keys[j] = "clock"
        elif parts and not is_date and _is_id(parts, n_rows, moved[j]):
            keys[j] = "ID"
    return keys


def audit_identifiers(table: Table, labels: Ints, n_rows: int, moved: Bools) -> None:
    """Warn of the columns that `find_keys` finds. They are still tested."""
    if table.schema.n_columns > 1 and (keys := find_keys(table, labels, n_rows, moved)):
        first, *rest = map(table.schema.name, keys)
        warn_user(
            f"Column {first!r} looks like an ID or a timestamp{likewise(rest)}. It "
            "can separate the samples on its own, and hide every other difference: "
            "drop it and run again."
        )


def could_name_rows(distinct: Any, n_rows: int, most_ties: float = _MOST_TIES) -> bool:
    """Tell whether so many `distinct` values could be the IDs of `n_rows` rows.

    Measurements with fractions cannot. This needs no labels, so features may use it.
    """
    has_fractions = distinct.dtype.kind == "f" and (distinct % 1).any()
    return not has_fractions and len(distinct) >= (1 - most_ties) * n_rows


def is_clock(parts: Sequence[Floats], is_date: bool, *, in_order: bool = True) -> bool:
    """Tell whether a column moves on with time, given its filled cells in parts.

    A number must follow the order of the rows, and leave its first parts' values
    behind. For a date, either is enough. Unless the parts are `in_order` of time, only
    the order within them counts, since any good predictor rises from class to class.
    """
    quarter = max(len(parts) // 4, 1)
    first, last = np.concatenate(parts[:quarter]), np.concatenate(parts[-quarter:])
    lows, highs = (first.min(), last.min()), (first.max(), last.max())
    # Two ranges may share an end: a day on which one export stops and the next starts.
    is_apart = bool(min(highs) <= max(lows) and min(lows) < max(highs))
    if is_apart == is_date:
        return is_date
    return _follows_rows([np.concatenate(parts)] if in_order else parts)


def _follows_rows(parts: Sequence[Floats]) -> bool:
    """Tell whether the values rise with the rows in all parts, or fall in all."""
    ranks = np.concatenate([rankdata(part) - (len(part) + 1) / 2 for part in parts])
    places = np.concatenate([np.arange(len(p)) - (len(p) - 1) / 2 for p in parts])
    if len(np.unique(np.concatenate(parts))) < _FEWEST_TICKS:
        return False
    # With the parts' means taken out, this many pairs of rows must be left to compare.
    if len(ranks) - len(parts) < _FEWEST_ROWS - 2:
        return False
    scale = np.linalg.norm(ranks) * np.linalg.norm(places)
    return bool(abs(ranks @ places) > _ADVANCING * scale)


def _is_id(parts: Sequence[Floats], n_rows: int, has_moved: bool) -> bool:
    """Tell whether a column holds distinct whole numbers, dense or evenly spread."""
    if not all(could_name_rows(np.unique(part), len(part)) for part in parts):
        return False
    spans = np.array([np.ptp(part) + 1 for part in parts])
    sizes = np.array([len(part) for part in parts])
    if spans.max() <= _WIDEST_SPAN * n_rows:
        return bool((sizes * (sizes - 1) / spans).sum() / 2 >= _EXPECTED_TIES)
    distances = [
        np.abs((np.sort(part) - part.min()) / span - np.linspace(0, 1, len(part))).max()
        for part, span in zip(parts, spans, strict=True)
    ]
    is_even = (distances * np.sqrt(sizes) < _EVEN).all()
    return bool(has_moved and sizes.min() >= _FEWEST_EVEN and is_even)


def _may_be_running(table: Table, samples: list[Ints], n_rows: int) -> Bools:
    """Rule out most columns as running numbers at once, since there may be many."""
    values = table.values
    # Halved, so that the widest range of floats cannot overflow.
    halves = np.fmax.reduce(values) / 2 - np.fmin.reduce(values) / 2
    possible: Bools = ~(values[:_FEWEST_ROWS] * 1.0 % 1 > 0).any(axis=0)
    possible &= halves <= _WIDEST_SPAN * n_rows / 2
    possible &= halves >= (max(map(len, samples)) - 1) / 2
    possible[list(table.schema.levels)] = False
    for rows in samples:
        cells = np.sort(values[np.ix_(rows, possible)], axis=0)
        n_ties = np.count_nonzero(cells[1:] == cells[:-1], axis=0)
        possible[possible] = n_ties <= _MOST_TIES * len(rows)
    return possible


def _last_numbers(levels: Sequence[str], codes: Floats) -> Floats:
    """Return the number that ends each text, as in ``order-1234``, or else NaN."""
    used, at = np.unique(integer_codes(codes), return_inverse=True)
    numbers = np.full(len(used), np.nan)
    if could_name_rows(used, len(codes)):
        for i, code in enumerate(used):
            if code >= 0 and (end := _TEXT_ID.fullmatch(levels[code][:64])):
                numbers[i] = float(end[1])
    return numbers[at]
