"""Features that describe each column by its ranks: location, scale and shape."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Ints
from .columns import normal_scores
from .matrices import count_below, count_distinct
from .memory import CACHE_CELLS, LARGE_CELLS, slices
from .permutation.sums import chi2_as_square

_BUCKETS_PER_POINT = 16
T = TypeVar("T", bound=np.generic)
# Values are ranked among this many quantiles, a budget for time and memory.
_GRID = 512
# From this many rows on, a lookup table is quicker than a binary search of the grid.
_TALL = 10_000
# The cosines of the rank are tabulated at this many points, a memory budget.
_SHAPE_CELLS = 128
# A column gets one cosine for this many rows, a rule of thumb.
_ROWS_PER_TERM = 12
# The most cosines in all columns together, a time budget.
_MOST_SHAPE_FEATURES = 2048
# Each column needs four cosines, so more columns than this get none.
MOST_SHAPED = _MOST_SHAPE_FEATURES // 4
# A combination of cosines is dropped if ties, location and scale leave it less than
# this share of its variance. The share is a rule of thumb.
_LEAST_VARIANCE = 0.2
# Far in the tail, a two-sided z^2 exceeds a one-sided one with the same p by 2 log 2.
_OTHER_SIDE = 1.4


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


class Ranker:
    """Rank values among a grid of quantiles of the fitted rows.

    Attributes
    ----------
    graded : the columns with more than two values. Only they have a scale and shape.
    shape_ranks : how many independent shape features each of those has.
    n_terms : the shape features stored per graded column; 0 if there are too many
        columns or too few rows.
    """

    def __init__(self, X: Floats, most_terms: int, dtype: type) -> None:
        size = min(len(X), _GRID if X.size <= LARGE_CELLS else _GRID // 4)
        picks = np.linspace(0, len(X) - 1, size).round().astype(np.intp)
        self._grid, n_values = np.empty((X.shape[1], size)), np.empty(X.shape[1])
        for cut in slices(X.shape[1], len(X), 2**20):
            ordered = np.sort(X[:, cut].T)
            self._grid[cut] = ordered[:, picks]
            n_values[cut] = count_distinct(ordered)
        run_ends = count_below(self._grid, self._grid, or_equal=True)
        self._run_ends = run_ends.astype(np.int16)
        is_tall = len(X) >= _TALL and X.shape[1] <= _GRID // 4
        self._buckets = Buckets(self._grid) if is_tall else None
        self.graded: Ints = np.flatnonzero(n_values > 2)

        # A position is twice the mid-rank, from 0 to twice the size of the grid.
        positions = np.arange(2.0 * len(picks) + 1)
        self._normal_scores: Floats = normal_scores(positions).astype(dtype)
        shares = (positions + 0.5) / len(positions)
        self._cells = (shares * _SHAPE_CELLS).astype(np.intp)
        of_grid = count_below(self._grid, self._grid) + self._run_ends
        scores = self._normal_scores[of_grid]
        self._means, self._spreads = scores.mean(axis=1), scores.std(axis=1)
        # A rare value may fall between the quantiles.
        self._spreads[self._spreads < 1e-6] = 1

        affordable = _MOST_SHAPE_FEATURES // max(len(self.graded), 1)
        n_terms = min(most_terms, len(X) // _ROWS_PER_TERM, affordable)
        self.n_terms = n_terms if n_terms >= 4 and len(self.graded) else 0
        if self.n_terms:
            self._fit_shapes(self._cells[of_grid[self.graded]], dtype)

    def _fit_shapes(self, cells: Ints, dtype: type) -> None:
        """Tabulate cosines of the rank, orthonormal on each column's own values."""
        centres = (np.arange(_SHAPE_CELLS) + 0.5) / _SHAPE_CELLS
        frequencies = 1 + np.arange(self.n_terms)
        waves = np.sqrt(2) * np.cos(np.pi * np.outer(centres, frequencies))
        scores = normal_scores(centres)
        trends = np.column_stack([np.ones(_SHAPE_CELLS), scores, scores**2])
        flat = (cells + _SHAPE_CELLS * np.arange(len(cells))[:, None]).ravel()
        counts = np.bincount(flat, minlength=_SHAPE_CELLS * len(cells))
        roots = np.sqrt(counts / cells.shape[1]).reshape(len(cells), -1, 1)
        # Regress out location and scale, so that the cosines see only other changes.
        slopes = np.linalg.pinv(roots * trends, 1e-6) @ (roots * waves)
        waves = waves - trends @ slopes
        seen = roots * waves
        variances, axes = np.linalg.eigh(seen.swapaxes(1, 2) @ seen)
        kept = variances > _LEAST_VARIANCE
        lengths = kept / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
        self.shape_ranks: Ints = kept.sum(axis=1)
        tables = waves @ (axes * lengths[:, None])
        self._shapes: Floats = tables.reshape(-1, self.n_terms).astype(dtype)

    def positions(self, X: Floats) -> Ints:
        """Return each value's position, with the shape of `X`."""
        positions, size = np.empty(X.shape, np.int16), self._grid.shape[1]
        cuts = [slice(None)] if self._buckets else slices(X.shape[1], len(X), 2**18)
        for cut in cuts:
            values, grid = np.ascontiguousarray(X[:, cut].T), self._grid[cut]
            below = (
                self._buckets.count_below(values)
                if self._buckets
                else count_below(grid, values)
            )
            at = np.minimum(below, size - 1)
            at += size * np.arange(len(values))[:, None]
            tied = np.flatnonzero(grid.take(at) == values)
            lower = below.astype(np.int16).ravel()
            up_to = lower.copy()
            up_to[tied] = self._run_ends[cut].take(at.take(tied))
            positions[:, cut] = (lower + up_to).reshape(values.shape).T
        return positions

    def location(self, positions: Ints) -> Floats:
        """Return normal scores with mean 0 and variance 1."""
        scores: Floats = _look_up(self._normal_scores, positions)
        scores -= self._means
        scores /= self._spreads
        return scores

    def scale(self, positions: Ints) -> Floats:
        """Return the graded columns' squared normal scores."""
        return _look_up(self._normal_scores**2, positions.take(self.graded, axis=1))

    def _places(self, positions: Ints) -> Ints:
        cells: Ints = _look_up(self._cells, positions.take(self.graded, axis=1))
        cells += _SHAPE_CELLS * np.arange(len(self.graded))
        return cells

    def shape(self, positions: Ints) -> Floats:
        """Return `n_terms` features for each graded column in turn."""
        cells = self._places(positions)
        return self._shapes.take(cells, axis=0).reshape(len(positions), -1)

    def summed_shape(self, positions: Ints, by_unit: Floats) -> Floats:
        """Sum those features by unit, through a histogram of the ranks."""
        cells, d = self._places(positions), len(self.graded)
        cells += len(self._shapes) * by_unit.argmax(axis=0)[:, None]
        weights, size = by_unit.sum(axis=0).repeat(d), len(by_unit) * len(self._shapes)
        counts = np.bincount(cells.ravel(), weights, size).astype(self._shapes.dtype)
        by_column = counts.reshape(len(by_unit), d, -1).swapaxes(0, 1)
        sums = by_column @ self._shapes.reshape(d, _SHAPE_CELLS, -1)
        return np.asarray(sums.swapaxes(0, 1).reshape(len(by_unit), -1))

    def pool_shapes(self, squares: Floats) -> Floats:
        """Pool each column's squared z-scores of shape, on the scale of one z^2."""
        df = np.maximum(self.shape_ranks, 1)[:, None].astype(squares.dtype)
        chi2 = squares.reshape(len(df), self.n_terms, -1).sum(axis=1)
        return chi2_as_square(chi2, df) + _OTHER_SIDE


def _look_up(table: NDArray[T], positions: Ints) -> NDArray[T]:
    # `take` is quicker, but first copies all positions into a wider type.
    return table.take(positions) if positions.size <= CACHE_CELLS else table[positions]
