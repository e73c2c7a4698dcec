"""Which findings are kept, and in what order. A size is a share of rows that moved."""

from collections.abc import Sequence

from ..._features.rules import Rule
from ..._typing import Floats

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


def is_exclusive(shares: Sequence[float] | Floats | None) -> bool:
    """Tell whether a slice with these shares occurs in only one sample."""
    return shares is not None and bool(0 < max(shares) * _STRAY >= min(shares))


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
