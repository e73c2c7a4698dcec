"""How much prior weight each slice gets, on the scale of the panel's weights."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..._typing import Floats
from .base import Slice

# The weight of a family for each column that has such slices, and its most in all.
# Clean continuous data have only tails, ranges and segments of numbers, so the smooth
# members keep their power there. What looks odd without labels is where incidents
# usually are. The figures are empirical: chosen on benchmarks/incidents.py and
# power_problems.py.
_WEIGHTS = {
    "tail": (0.5, 0.75),
    "range": (0.1, 0.15),
    "value": (0.5, 1.5),
    "empty": (1.0, 2.0),
    "rare level": (1.0, 4.0),
    "spike": (1.0, 3.0),
    "isolated": (2.0, 4.0),
    "round": (0.5, 1.5),
    "stray digits": (1.0, 2.0),
    "relation": (1.5, 5.0),
    "copies": (1.0, 1.0),
    "levels": (0.5, 1.0),
    "numbers": (0.25, 0.25),
    "categories": (1.5, 1.5),
    "number in category": (8.0, 8.0),
}
_SEGMENTS = ("numbers", "categories", "number in category")


def prior_weights(slices: Sequence[Slice]) -> Floats:
    """Share each family's weight among its columns, and then their slices."""
    owners = [
        (s.family, () if s.family in _SEGMENTS else s.rule["columns"][:1])
        for s in slices
    ]
    totals: defaultdict[tuple[str, tuple[int, ...]], float] = defaultdict(float)
    for owner, piece in zip(owners, slices, strict=True):
        totals[owner] += piece.share
    # A column whose shares add up to less than 1 claims only that part of the weight.
    claims: Counter[str] = Counter()
    for (family, _), total in totals.items():
        claims[family] += min(total, 1)  # type: ignore[assignment]
    scales = {}
    for owner, total in totals.items():
        each, most = _WEIGHTS[owner[0]]
        scales[owner] = min(each, most / claims[owner[0]]) / max(total, 1)
    return np.array([scales[o] * s.share for o, s in zip(owners, slices, strict=True)])
