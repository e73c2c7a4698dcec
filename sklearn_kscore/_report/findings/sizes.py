"""The size of a change, which is the share of rows that it moves, and what is kept."""

from collections.abc import Sequence

import numpy as np

from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._typing import Floats
from .rows import Compared

# A column differs much from this size on. It is the Kolmogorov-Smirnov statistic of a
# normal distribution that moved by half its standard deviation, Cohen's medium effect.
MUCH = 0.2
# One finding can stand for another if it has this share of its size or its evidence.
# It only chooses the wording and the order, and comes from benchmarks/findings.py.
NEARLY = 0.7
# A reader takes in only a few findings. More are kept for columns that differ much,
# and for what occurs in only one sample.
USUAL_FINDINGS, _MOST_FINDINGS, MOST_EXCLUSIVE = 8, 20, 3
# A slice is exclusive to one sample if the other has at most this part of its share.
# That allows for a stray row in a large table.
_STRAY = 0.01
# The mean of Kuiper's statistic between equal distributions, in standard errors.
_KUIPER_MEAN = np.sqrt(np.pi / 2)


def is_exclusive(shares: Sequence[float] | Floats | None) -> bool:
    """Tell whether a slice with these shares occurs in only one sample."""
    return shares is not None and bool(0 < max(shares) * _STRAY >= min(shares))


def exclusive(rule: Rule, rows: Compared) -> bool:
    """Tell whether a rule is a slice that occurs in only one sample."""
    return isinstance(rule, Slice) and is_exclusive(rows.shares(rule))


def size_of(rule: Rule, rows: Compared) -> float:
    """Return the share of rows that a rule's change moves."""
    if isinstance(rule, Slice):
        return float(np.ptp(rows.shares(rule)))
    if rule.is_correlation:
        # The change in the share of rows that are high in both columns or low in both.
        return float(np.ptp(rows.sides @ np.sign(np.asarray(rows.values(rule))))) / 2
    if not rule.columns:
        return 0.0
    if rule.subject in rows.cells.schema.levels:
        return total_variation(rule.subject, rows)
    values, shares, _ = rows.distribution(rule.subject)
    gaps = cumulative_gaps(shares[:, ~np.isnan(values)])
    if rule.covers_column:  # any two lots of numbers differ in many single values
        return min(total_variation(rule.subject, rows), float(np.ptp(gaps)))
    if rule.is_vague:  # the largest gap in any range, beyond what chance gives
        return max(float(np.ptp(gaps)) - _KUIPER_MEAN * rows.noise, 0)
    return float(np.abs(gaps).max())


def cumulative_gaps(shares: Floats) -> Floats:
    """Return the second sample's distribution function less the first's, from 0 on.

    `shares` are those of the filled cells. They are compared as if both samples had as
    few of these as the emptier one, so that empty cells move nothing.
    """
    filled = shares.sum(axis=1, keepdims=True)
    first, second = shares / np.maximum(filled, 1e-300) * filled.min()
    return np.asarray(np.r_[0, (second - first).cumsum()])


def total_variation(j: int, rows: Compared) -> float:
    """Return a low estimate of the total variation between a column's values.

    The other rows with a row's value say which way it leans. Were the row itself to
    have a say, a column of rare values would seem to differ wholly.
    """
    _, (first, second), codes = rows.distribution(j)
    own = rows.sides[1] - rows.sides[0]
    leans = np.sign(((second - first)[codes] - own).round(12))
    return max(float(own @ leans) / 2, 0)


def weight_in_order(rule: Rule, size: float) -> float:
    """Return the size by which a finding is ordered. One condition goes before two."""
    return size * (NEARLY if len(set(rule.columns)) > 1 or rule.is_relation else 1)


def kept(
    sizes: Sequence[float], exclusives: Sequence[bool], most: int = USUAL_FINDINGS
) -> list[int]:
    """Return the places of the findings to report, the largest first."""
    order = sorted(range(len(sizes)), key=lambda i: -round(sizes[i], 9))
    much = [i for i in order[most:_MOST_FINDINGS] if sizes[i] >= MUCH]
    rest = [i for i in order[most + len(much) :] if exclusives[i]]
    return order[:most] + much + rest[:MOST_EXCLUSIVE]
