"""Recognise a window whose rows were all, or nearly all, delivered before."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._features.tallies import FEWEST_ROWS
from .._typing import Floats, Ints

# Each row is one window: a fingerprint of all its rows, and then its smallest hashes.
Sketches: TypeAlias = NDArray[np.uint64]
# So many hashes estimate an overlap to within about 0.07.
_SIZE = 48
# A window is a replay if it shares this much with an earlier one, provided that nine in
# ten past windows shared less than the second figure. Both are conventions.
_REPLAYED, _USUALLY = 0.75, 0.25


class Replay(NamedTuple):
    """The key of the earlier window, and the share of the rows that it has too."""

    key: int
    share: float


def sketch_of(hashes: NDArray[np.uint64]) -> Sketches:
    """Return one window's sketch. It does not depend on the order of the rows."""
    sketch = np.zeros(1 + _SIZE, np.uint64)
    if len(hashes) >= FEWEST_ROWS:  # fewer rows may well repeat by chance
        sketch[0], smallest = hashes.sum() | np.uint64(1), np.unique(hashes)[:_SIZE]
        sketch[1 : 1 + len(smallest)] = smallest
    return sketch


def _overlaps(sketch: Sketches, earlier: Sketches) -> tuple[Any, Floats]:
    """Return which earlier windows are equal to this one, and how much each shares."""
    own = sketch[1:][sketch[1:] > 0]
    shared = np.isin(earlier[:, 1:], own).sum(axis=1) / max(len(own), 1)
    return (earlier[:, 0] == sketch[0]) & (sketch[0] > 0), shared


def usual_repeats(sketches: Sketches) -> tuple[bool, bool]:
    """Tell whether it is usual for windows to be equal, and for them to overlap."""
    latest = range(max(len(sketches) - 50, 1), len(sketches))
    found = [_overlaps(sketches[i], sketches[:i]) for i in latest]
    equal, shared = np.quantile([(e.any(), s.max()) for e, s in found], 0.9, axis=0)
    return bool(equal > 0.5), bool(shared >= _USUALLY)


def find_replay(
    key: int, sketch: Sketches, keys: Ints, earlier: Sketches, usual: tuple[bool, bool]
) -> Replay | None:
    """Return the other window that this one repeats, unless such repeats are usual."""
    is_equal, shared = _overlaps(sketch, earlier)
    shares = np.maximum(is_equal * (not usual[0]), shared * (not usual[1])) * (
        keys != key
    )
    at = int(shares.argmax())
    return Replay(int(keys[at]), float(shares[at])) if shares[at] >= _REPLAYED else None
