"""Find IDs and timestamps, which describe the export rather than the data.

The constants here decide only whether there is a warning. Those without a stated source
are rules of thumb.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..._core.matrices import is_sparse
from ..._typing import Bools, Floats, Ints
from ..notes import warn_user
from ..reading.tables import Table
from .phrases import likewise

_FEWEST_ROWS = 8
# Running numbers span at most this many times the rows, so that some may be missing.
_WIDEST_SPAN = 3
# Distinct whole numbers are an ID if random ones in their range would have had this
# many ties. The probability of having none is then at most e^-7.
_EXPECTED_TIES = 7
# The 1% critical value of Kolmogorov's test, here for a uniform distribution.
_EVEN = 1.63
# The share of IDs that may repeat, as they do in a faulty export.
_MOST_TIES = 0.02
# An ID that is text starts with a letter, and ends in its number.
_TEXT_ID = re.compile(r"[^\W\d]\S*? ?([0-9]{1,15})")


def audit_identifiers(table: Table, labels: Ints, n_rows: int, moved: Bools) -> None:
    """Warn of columns that look like IDs or timestamps. They are still tested.

    `table` holds some or all of `n_rows` rows, in their order. `moved` marks the
    columns that differ between the samples.
    """
    schema = table.schema
    if is_sparse(table.values) or schema.n_columns == 1 or len(table) < _FEWEST_ROWS:
        return
    values = table.values
    low, high = np.fmin.reduce(values) * 1.0, np.fmax.reduce(values) * 1.0
    is_whole = ~(values[:_FEWEST_ROWS] * 1.0 % 1 > 0).any(axis=0)
    is_serial = is_whole & (high / 2 - low / 2 <= _WIDEST_SPAN * n_rows / 2)
    is_serial &= high / 2 - low / 2 >= (np.bincount(labels).max() - 1) / 2
    order = np.argsort(labels, kind="stable")
    cuts = np.bincount(labels).cumsum()[:-1]
    for rows in np.split(order, cuts):
        # Ruling out columns with ties here makes the loop below short for counts.
        cells = np.sort(values[np.ix_(rows, is_serial)], axis=0)
        n_ties = np.count_nonzero(cells[1:] == cells[:-1], axis=0)
        is_serial[is_serial] = n_ties <= _MOST_TIES * len(rows)
    names = []
    for j in np.flatnonzero(is_serial | moved).tolist():
        column = values[order, j].astype(np.float64)
        if j in schema.levels:
            if not moved[j]:
                continue
            column = _last_numbers(schema.levels[j], column)
        parts = np.split(column, cuts)
        parts = [p for part in parts if len(p := part[~np.isnan(part)])]
        if (len(parts) > 1 and moved[j] and _dates_rows(parts, j in schema.dates)) or (
            parts and j not in schema.dates and _numbers_rows(parts, n_rows, moved[j])
        ):
            names.append(schema.name(j))
    if names:
        warn_user(
            f"Column {names[0]!r} looks like an ID or a timestamp"
            f"{likewise(names[1:])}. It "
            "can separate the samples on its own, and hide every other difference: "
            "drop it and run again."
        )


def _last_numbers(levels: Sequence[str], codes: Floats) -> Floats:
    """Return the number that ends each text, as in ``order-1234``, or else NaN."""
    used, at = np.unique(np.nan_to_num(codes, nan=-1).astype(int), return_inverse=True)
    ends = [
        _TEXT_ID.fullmatch(levels[code][:64]) if code >= 0 else None for code in used
    ]
    is_distinct = len(used) >= (1 - _MOST_TIES) * len(codes)
    return np.array([float(end[1]) if end and is_distinct else np.nan for end in ends])[
        at
    ]


def _dates_rows(parts: list[Floats], is_date: bool) -> bool:
    """Tell whether a column is sorted or a date, and gives each sample a period.

    A date that is sorted counts even if the periods overlap.
    """
    lows, highs = [part.min() for part in parts], [part.max() for part in parts]
    # Two ranges may share an end: a day on which one export stops and the next starts.
    is_apart = min(highs) <= max(lows) and min(lows) < max(highs)
    if not (is_date or is_apart):
        return False
    # Halved, so that the widest range of floats cannot overflow.
    steps = np.concatenate([np.diff(part / 2) for part in parts])
    is_sorted = np.count_nonzero(steps) >= _FEWEST_ROWS - 2 and (
        np.all(steps >= 0) or np.all(steps <= 0)
    )
    return bool(is_sorted or (is_date and is_apart))


def _numbers_rows(parts: list[Floats], n_rows: int, has_moved: bool) -> bool:
    """Tell whether a column holds distinct whole numbers, dense or evenly spread."""
    if any(
        (part % 1).any() or len(np.unique(part)) < (1 - _MOST_TIES) * len(part)
        for part in parts
    ):
        return False
    spans = np.array([np.ptp(part) + 1 for part in parts])
    sizes = np.array([len(part) for part in parts])
    if spans.max() <= _WIDEST_SPAN * n_rows:
        return bool((sizes * (sizes - 1) / spans).sum() / 2 >= _EXPECTED_TIES)
    distances = [
        np.abs((np.sort(part) - part.min()) / span - np.linspace(0, 1, len(part))).max()
        for part, span in zip(parts, spans, strict=True)
    ]
    # With fewer rows, a normal distribution could pass for a uniform one.
    is_even = sizes.min() >= 100 and (distances * np.sqrt(sizes) < _EVEN).all()
    return bool(has_moved and is_even)
