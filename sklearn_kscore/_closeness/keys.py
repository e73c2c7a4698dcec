"""Stand a number in for each cell, so that rules hold no text and fit any table."""

import numpy as np

from .._features.cells import Cells, find_sorted
from .._typing import Floats, Ints


def keys_of(cells: Cells, j: int) -> Floats:
    """Return a column's numbers, or the checksums of its texts. Empty cells are NaN."""
    if j not in cells.schema.levels:
        return cells[j]
    return np.asarray(np.r_[cells.checksums(j), np.nan][cells.names(j)[1]])


def count_keys(cells: Cells, j: int) -> tuple[Floats, Ints]:
    """Return a column's distinct keys in order, and the rows that have each."""
    keys = keys_of(cells, j)
    return np.unique(keys[~np.isnan(keys)], return_counts=True)


def places_among(known: Floats, cells: Cells, j: int) -> Ints:
    """Return each cell's place among sorted keys. Other and empty cells follow."""
    keys = keys_of(cells, j)
    at = find_sorted(known, keys)
    return np.where(at >= 0, at, len(known) + np.isnan(keys))
