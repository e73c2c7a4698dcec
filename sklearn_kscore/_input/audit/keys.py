"""Find keys: the columns that say which rows were exported, and nothing about them.

A fault can also give each sample values of its own, as when amounts turn to cents. So
every rule asks for more than that: a key runs on at the same pace in all samples.
The constants without a stated source are rules of thumb.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import gammaln
from scipy.stats import rankdata

from ..._core.columns import integer_codes
from ..._core.matrices import is_sparse
from ..._typing import Bools, Floats, Ints
from ..notes import likewise, warn_user
from ..reading.tables import Table

CONSTANT = "constant within each sample"
RUNNING = "a running number"
CLOCK = "a time whose periods do not overlap"

_FEWEST_ROWS = 8
# A constant column is a key only if chance would split the rows like that this seldom.
_BY_CHANCE = 1e-6
# Whole numbers are an ID if random ones in their range would have had this many ties,
# and they have at most this share of those. A faulty export may repeat a few.
_EXPECTED_TIES, _MOST_TIES = 7, 0.05
# Two ranges are apart if at most this share of each reaches into the other.
_STRAYS = 0.05
# Periods lie at most this many seconds apart. Further off, dates were read wrongly.
_LONGEST_GAP = 15 * 365 * 86400
# A running number covers its range evenly, to this Kolmogorov distance or within the
# 1% critical value. With fewer shuffled rows, a normal distribution could do that too.
_EVEN, _CRITICAL, _FEWEST_SHUFFLED = 0.1, 1.63, 100
# Its steps differ by at most this factor between the samples. Other units differ by 10.
MOST_PACE = 4
# A counter has this rank correlation with the order of the rows, and so many values.
# Three equal steps reach 0.94, and a single step only 0.87.
_ADVANCING, _FEWEST_TICKS = 0.93, 6
# The digits after a decimal point are no such number.
_ENDS_IN_NUMBER = re.compile(r"(?:\S*[^\d\s] ?)?(?<!\d[.,])([0-9]{1,15})")


def find_keys(table: Table, labels: Ints, columns: Sequence[int]) -> dict[int, str]:
    """Return those of some `columns` that are keys, each with the reason.

    `table` holds some or all rows in their order. `labels` gives each row's sample.
    """
    if is_sparse(table.values):
        return {}
    samples = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    keys = {}
    for j in columns:
        cells = table.values[:, j].astype(np.float64)
        parts = _filled(cells, samples)
        if min(map(len, parts)) < 2:
            continue  # that a column went empty is a finding
        if not any(map(np.ptp, parts)):
            is_key, reason = _marks_samples(parts), CONSTANT
        elif j in table.schema.dates:
            is_key, reason = _are_periods(parts), CLOCK
        else:
            if j in table.schema.levels:
                parts = _filled(_last_numbers(table.schema.levels[j], cells), samples)
            is_key, reason = _is_running(parts), RUNNING
        if is_key:
            keys[j] = reason
    return keys


def audit_keys(table: Table, labels: Ints, moved: Bools) -> None:
    """Warn of running numbers and times among the columns that `moved`."""
    keys = find_keys(table, labels, np.flatnonzero(moved).tolist())
    names = [table.schema.name(j) for j, reason in keys.items() if reason != CONSTANT]
    if names and table.schema.n_columns > 1:
        warn_user(
            f"Column {names[0]!r} looks like an ID or a timestamp"
            f"{likewise(names[1:])}. It can separate the samples on its own, and hide "
            "every other difference: drop it and run again."
        )


def could_name_rows(distinct: Any, n_rows: int, most_ties: float = 0.02) -> bool:
    """Tell whether so many `distinct` values could be the IDs of `n_rows` rows.

    Measurements with fractions cannot. This needs no labels, so features may use it.
    """
    has_fractions = distinct.dtype.kind == "f" and (distinct % 1).any()
    return not has_fractions and len(distinct) >= (1 - most_ties) * n_rows


def moves_on(parts: Sequence[Floats]) -> bool:
    """Tell whether successive parts rise or fall, and leave the first one behind."""
    is_apart = _are_apart([parts[0], parts[-1]])
    return is_apart and _follows_rows([np.concatenate(parts)])


def _are_apart(parts: Sequence[Floats]) -> bool:
    return all(a.max() <= b.min() for a, b in pairwise(sorted(parts, key=np.min)))


def _filled(cells: Floats, samples: Sequence[Ints]) -> list[Floats]:
    # Numbers are clipped, so that no range overflows.
    parts = (cells[rows].clip(-1e300, 1e300) for rows in samples)
    return [part[~np.isnan(part)] for part in parts]


def separating(table: Table, labels: Ints, columns: Sequence[int]) -> list[int]:
    """Return those `columns` that give each sample a range or categories of its own."""
    samples = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    lows, highs = (
        [end.reduce(table.values[rows]) for rows in samples]
        for end in (np.fmin, np.fmax)
    )
    are_apart: Any = (np.sort(highs, 0)[:-1] < np.sort(lows, 0)[1:]).all(axis=0)
    found = []
    for j in (j for j in columns if are_apart[j] or j in table.schema.levels):
        parts = _filled(table.values[:, j].astype(np.float64), samples)
        is_found = all(map(len, parts)) and _is_beyond_chance(parts)
        if is_found and j in table.schema.levels:
            n_values = len(np.unique(np.concatenate(parts)))
            is_found = _FEWEST_ROWS * n_values <= len(labels)
            is_found &= n_values == sum(len(np.unique(part)) for part in parts)
        found += [j] if is_found else []
    return found


def _marks_samples(parts: Sequence[Floats]) -> bool:
    return len({part[0] for part in parts}) == len(parts) and _is_beyond_chance(parts)


def _is_beyond_chance(parts: Sequence[Floats]) -> bool:
    sizes = np.array([len(part) for part in parts])
    log_labelings = gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum()
    return bool(log_labelings > -np.log(_BY_CHANCE))


def _gaps(parts: Sequence[Floats]) -> Floats:
    """Return the distances between successive ranges; negative where they overlap."""
    shares = [_STRAYS, 1 - _STRAYS]
    ranges = sorted(
        np.quantile(part, shares, method="nearest").tolist() for part in parts
    )
    return np.array([later[0] - earlier[1] for earlier, later in pairwise(ranges)])


def _are_periods(parts: Sequence[Floats]) -> bool:
    # Two periods may share an end: a day on which one export stops and the next starts.
    gaps, medians = _gaps(parts), {float(np.median(part)) for part in parts}
    is_apart = gaps.min() >= 0 and len(medians) == len(parts)
    is_long = _is_beyond_chance(parts)
    # One day's export has a single date only if the dates of the others repeat too.
    if not all(map(np.ptp, parts)):
        is_long &= all(2 * len(np.unique(part)) <= len(part) for part in parts)
    return bool(is_apart and is_long and gaps.max() <= _LONGEST_GAP)


def _is_running(parts: Sequence[Floats]) -> bool:
    if min(map(len, parts)) < _FEWEST_ROWS:
        return False
    is_whole = not any((part[:_FEWEST_ROWS] % 1).any() for part in parts)
    is_apart = _are_apart(parts)
    if not (is_whole or is_apart):
        return False
    distinct = list(map(np.unique, parts))
    sizes, counts = (np.array([len(p) for p in of]) for of in (parts, distinct))
    spans = np.array([np.ptp(values) for values in distinct])
    if is_whole:
        expected = np.minimum(sizes * (sizes - 1) / 2 / (spans + 1), sizes / 2)
        has_few = (sizes - counts <= _MOST_TIES * expected).all()
        if has_few and (len(parts) * expected >= _EXPECTED_TIES).all():
            return True
    if not (is_apart and counts.min() > 2):
        return False
    steps = spans / (counts - 1)
    is_shuffled_id = is_whole and counts.min() >= _FEWEST_SHUFFLED
    is_shuffled_id &= bool((counts >= (1 - _MOST_TIES) * sizes).all())
    return bool(
        steps.max() <= MOST_PACE * steps.min()
        and all(map(is_even, parts))
        and (is_shuffled_id or _follows_rows(parts))
    )


def is_even(values: Floats) -> bool:
    """Tell whether numbers cover their range about evenly."""
    distinct, counts = np.unique(values, return_counts=True)
    places = (distinct - distinct[0]) / np.ptp(distinct)
    middles = counts.cumsum() - counts / 2
    distance = np.abs(places - (middles - middles[0]) / np.ptp(middles)).max()
    return bool(distance < max(_EVEN, _CRITICAL / np.sqrt(len(values))))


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


def _last_numbers(levels: Sequence[str], cells: Floats) -> Floats:
    """Return the number that ends each text, as in ``INV-1234``, or else NaN."""
    used, places = np.unique(integer_codes(cells), return_inverse=True)
    if len(used) < (1 - _MOST_TIES) * np.count_nonzero(~np.isnan(cells)):
        return np.full(len(cells), np.nan)
    found = (
        code >= 0 and _ENDS_IN_NUMBER.fullmatch(levels[code][:64]) for code in used
    )
    numbers = np.array([float(match[1]) if match else np.nan for match in found])
    is_most = np.count_nonzero(np.isnan(numbers)) <= 1 + _STRAYS * len(numbers)
    return numbers[places] if is_most else np.full(len(cells), np.nan)
