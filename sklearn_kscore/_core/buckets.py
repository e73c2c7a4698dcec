"""Find where values lie in sorted grids, mostly by looking them up in a table."""

import numpy as np

from .._typing import Floats, Ints
from .matrices import count_below

_BUCKETS_PER_POINT = 16


class Buckets:
    """A lookup table that cuts the range of each row of a finite `grid` evenly."""

    def __init__(self, grid: Floats) -> None:
        self._grid, self._size = grid, _BUCKETS_PER_POINT * grid.shape[1]
        self._lows = grid[:, :1] / 2
        spans = np.maximum(grid[:, -1:] / 2 - self._lows, 1e-300)
        self._scales = (self._size - 1) / spans
        counts = np.bincount(
            self._place(grid).ravel(), minlength=len(grid) * self._size
        )
        self._steps = int(counts.max())
        # Each row ends with infinity, so that no search runs on into the next row.
        self._padded = np.column_stack([grid, np.full(len(grid), np.inf)]).ravel()
        self._starts = np.arange(len(grid))[:, None] * (grid.shape[1] + 1)
        self._firsts = counts.cumsum() - counts + np.arange(len(counts)) // self._size

    def _place(self, values: Floats) -> Ints:
        with np.errstate(over="ignore"):
            places = values * 0.5
            places -= self._lows
            places *= self._scales
        # Unlike `clip`, these also give NaN a place.
        np.fmin(np.fmax(places, 0, out=places), self._size - 1, out=places)
        found = places.astype(np.intp)
        found += self._size * np.arange(len(values))[:, None]
        return found

    def count_below(self, values: Floats) -> Ints:
        """Return how many points of each row lie below each of that row's `values`."""
        # If ties or long tails crowd one bucket, binary search is quicker.
        if 2**self._steps > self._grid.shape[1]:
            return count_below(self._grid, values)
        found = self._firsts.take(self._place(values))
        for _ in range(self._steps):
            found += self._padded.take(found) < values
        found -= self._starts
        return np.asarray(found)
