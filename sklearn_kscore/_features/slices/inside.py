"""What the slices of traits share: they look inside the cells of one column."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Bools
from ..cells import Cells
from ..tallies import FEWEST_ROWS
from .base import Family, Slice

# A fault usually makes a trait appear that the column otherwise lacks, so those of at
# most this share of the rows get more of the prior. The figures are empirical, from
# benchmarks/text_incidents.py.
_ODD, _BROAD, _ODD_SHARE = Family(3.0, 6.0), Family(1.0, 2.0), 0.1
# A category with this share of the rows, and this many, needs only its own slice.
_COMMON_SHARE, _COMMON_ROWS = 0.01, 10


@dataclass(frozen=True, eq=False)
class Inside(Slice):
    """The rows with some `trait` in one column."""

    trait: str

    is_trait, can_narrow = True, False


def family_of(size: float, n_rows: float) -> Family:
    """Return the family of a slice with so many of the rows."""
    return _ODD if min(size, n_rows - size) <= _ODD_SHARE * n_rows else _BROAD


def uncommon_rows(cells: Cells, j: int) -> Bools:
    """Mark the rows whose text is too rare to be judged well as a category."""
    codes = cells.names(j)[1]
    sizes = np.bincount(codes + 1)[codes + 1]
    least = max(_COMMON_SHARE * len(codes), _COMMON_ROWS)
    return np.asarray((codes >= 0) & (sizes < least))


def adds_to_categories(size: int, n_uncommon: int, uncommon: Bools, n: int) -> bool:
    """Tell whether a slice's smaller side is large enough, and mostly of rare texts."""
    if size > n / 2:
        size, n_uncommon = n - size, int(uncommon.sum()) - n_uncommon
    return bool(size >= FEWEST_ROWS and n_uncommon >= size / 2)
