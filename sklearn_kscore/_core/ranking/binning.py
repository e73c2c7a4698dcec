"""Put every cell of a table into a bin of its column, without looking at labels."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ... import _limits as limits
from ..._typing import Floats, Ints, Matrix
from ..columns import (
    commonest,
    count_codes,
    integer_codes,
    scores_of_shares,
    twice_ranks,
)
from ..equality import round_off
from ..matrices import count_below, is_sparse
from ..memory import slices

BINNINGS = ("quantile", "uniform")
# The cells that are binned at once, a memory budget.
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Binned:
    """The bins of some columns. The last of the `n_bins` holds the empty cells.

    Dense: `codes` has shape (columns, rows). Sparse: `codes` has one entry per stored
    value of `pattern`, and `zero_codes` gives the bin of each column's zeros.
    """

    columns: Ints
    n_bins: int
    codes: Ints
    pattern: Matrix = None
    zero_codes: Ints | None = None

    def _cells(self) -> Ints:
        """Number the bins of all columns in one sequence, and return each entry's."""
        starts = np.arange(len(self.columns)) * self.n_bins
        if self.pattern is None:
            return np.asarray(self.codes + starts[:, None])
        return np.asarray(self.codes + np.repeat(starts, np.diff(self.pattern.indptr)))

    def count_classes(
        self, labels: Ints, weights: Floats | None, totals: Floats
    ) -> Floats:
        """Return the weight by column, bin and class. `totals` is that by class."""
        rows = slice(None) if self.pattern is None else self.pattern.indices
        cells = self._cells()
        cells *= len(totals)
        cells += labels[rows]
        if weights is not None:
            weights = np.broadcast_to(weights[rows], cells.shape).ravel()
        size = len(self.columns) * self.n_bins * len(totals)
        return self.with_zeros(np.bincount(cells.ravel(), weights, size), totals)

    def by_unit(
        self, units: Ints, n_units: int, weights: Floats | None = None
    ) -> Matrix:
        """Return the weight of the stored cells of each bin and column in each unit."""
        cells = self._cells()
        rows = slice(None) if self.pattern is None else self.pattern.indices
        weights = np.ones(len(units), np.float32) if weights is None else weights
        owners = np.broadcast_to(units[rows], cells.shape).ravel()
        entries = np.broadcast_to(weights[rows], cells.shape).ravel()
        shape = len(self.columns) * self.n_bins, n_units
        return sparse.csc_array((entries, (cells.ravel(), owners)), shape=shape)

    def with_zeros(self, stored: Floats | Ints, totals: Floats) -> Floats:
        """Arrange counts by column and bin, and add the zeros of sparse columns."""
        counts = stored.astype(np.float64).reshape(-1, self.n_bins, len(totals))
        if self.zero_codes is not None:
            zeros = totals - counts.sum(axis=1)
            zeros[zeros < 1e-12 * totals] = 0
            counts[np.arange(len(counts)), self.zero_codes] += zeros
        return counts

    def normal_scores(self) -> Matrix:
        """Return the normal scores of all columns, followed by the squares of those.

        An empty cell gets the mean. A sparse column is shifted so that it stays sparse.
        """
        n_rows = self.codes.shape[1] if self.pattern is None else self.pattern.shape[0]
        cells = self._cells()
        counts = np.bincount(cells.ravel(), minlength=len(self.columns) * self.n_bins)
        sizes = self.with_zeros(counts, np.array([n_rows * 1.0]))[..., 0]
        sizes[:, -1] = 0
        filled = np.maximum(sizes.sum(axis=1, keepdims=True), 1)
        scores = np.where(sizes > 0, scores_of_shares(sizes / filled), 0)
        tables = np.array([scores, scores**2])
        tables[..., -1] = (tables * sizes).sum(axis=-1) / filled[:, 0]
        if self.zero_codes is None:
            return np.hstack([table.ravel()[cells].T for table in tables])
        tables -= tables[:, np.arange(len(sizes)), self.zero_codes, None]
        places, shape = (self.pattern.indices, self.pattern.indptr), self.pattern.shape
        parts = [sparse.csc_array((t.ravel()[cells], *places), shape) for t in tables]
        return sparse.hstack(parts, "csr")


@dataclass(frozen=True)
class Binning:
    """A rule that bins columns: `bins` by "quantile" or "uniform", plus one for NaN.

    A value's quantile bin is that of its mid-rank. Ties thus stay together, and a
    value that fills two bins' worth of rows has a bin to itself.
    """

    bins: int
    method: str

    def blocks(
        self,
        values: Matrix,
        categorical: Collection[int],
        weights: Floats | None,
        most_columns: int = 2**14,
    ) -> Iterator[Binned]:
        """Bin all columns, a bounded block at a time. Weights must be positive."""
        n_rows, n_columns = values.shape
        if is_sparse(values):
            by_column = sparse.csc_array(values)
            per_column = max(by_column.nnz // n_columns, _BLOCK_CELLS // most_columns)
            for cut in slices(n_columns, per_column, _BLOCK_CELLS):
                yield self._bin_sparse(by_column[:, cut], np.r_[cut], weights)
            return
        for column in categorical:
            yield _bin_categories(values[:, column], column, weights)
        numeric = np.delete(np.arange(n_columns), list(categorical))
        budget = min(_BLOCK_CELLS, most_columns * n_rows)
        for cut in slices(len(numeric), n_rows, budget):
            block = values[:, numeric[cut] if categorical else cut]
            block = np.array(block.T, np.float64, order="C")
            yield Binned(numeric[cut], self.bins + 1, self._codes(block, weights))

    def _codes(self, block: Floats, weights: Floats | None) -> Ints:
        """Return the bins of dense cells, which have one row for each column."""
        if self.method == "quantile":
            block = round_off(block)
        if self.method == "uniform":
            edges = self._even_edges(np.fmin.reduce(block, 1), np.fmax.reduce(block, 1))
        elif weights is None:
            edges = self._edges_of_sorted(np.sort(block))
        else:
            owners = np.repeat(np.arange(len(block)), block.shape[1])
            spread = np.tile(weights, len(block))
            edges = self._weighted_edges(block.ravel(), owners, spread, len(block))
        codes = np.zeros(block.shape, np.min_scalar_type(self.bins))
        for edge in edges.T:
            codes += (block >= edge[:, None]).view(np.uint8)
        codes[np.isnan(block)] = self.bins
        return codes

    def _bin_sparse(
        self, block: Matrix, columns: Ints, weights: Floats | None
    ) -> Binned:
        n_rows, n = block.shape
        weights = np.ones(n_rows) if weights is None else weights
        n_stored = np.diff(block.indptr)
        owners, stored = np.repeat(np.arange(n), n_stored), weights[block.indices]
        # A column's zeros enter as one more value, with the weight of them all.
        zeros = weights.sum() - np.bincount(owners, stored, n)
        has_zeros = n_stored < n_rows
        values = np.r_[block.data.astype(np.float64), np.where(has_zeros, 0, np.nan)]
        owners = np.r_[owners, np.arange(n)]
        if self.method == "uniform":
            low, high = np.full((2, n), np.nan)
            np.fmin.at(low, owners, values)
            np.fmax.at(high, owners, values)
            edges = self._even_edges(low, high)
        else:
            values = round_off(values)
            edges = self._weighted_edges(values, owners, np.r_[stored, zeros], n)
        codes = np.zeros(len(values), np.min_scalar_type(self.bins))
        for edge in edges.T:
            codes += values >= edge[owners]
        codes[np.isnan(values)] = self.bins
        return Binned(columns, self.bins + 1, codes[:-n], block, codes[-n:])

    def _even_edges(self, low: Floats, high: Floats) -> Floats:
        step = high / self.bins - low / self.bins
        # The same operations as numpy.histogram, unless the range overflows.
        with np.errstate(over="ignore"):
            step = np.where(np.isinf(high - low), step, (high - low) / self.bins)
            return np.asarray(np.arange(1, self.bins) * step[:, None] + low[:, None])

    def _edges_of_sorted(self, ordered: Floats) -> Floats:
        """Return the least value of each bin but the first, for unweighted rows."""
        filled = count_below(ordered, np.full((len(ordered), 1), np.inf))
        targets = filled * np.arange(1, self.bins)  # in units of 1 / bins rows
        pivots = np.take_along_axis(ordered, targets // self.bins, axis=1)
        joins_upper = twice_ranks(ordered, pivots) * self.bins >= 2 * targets
        with np.errstate(over="ignore"):  # infinity follows the largest double
            return np.where(joins_upper, pivots, np.nextafter(pivots, np.inf))

    def _weighted_edges(
        self, values: Floats, owners: Ints, weights: Floats, n_columns: int
    ) -> Floats:
        """Return the same edges for a flat list of weighted values."""
        edges = np.full((n_columns, self.bins), np.inf)
        order = np.flatnonzero(~np.isnan(values))
        if len(order):
            order = order[np.lexsort((values[order], owners[order]))]
            values, owners = values[order], owners[order]
            is_new = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
            runs = np.flatnonzero(np.r_[True, is_new])
            values, owners = values[runs], owners[runs]
            mass = np.add.reduceat(weights[order], runs)
            totals = np.bincount(owners, mass, n_columns)
            midranks = mass.cumsum() - mass / 2 - (totals.cumsum() - totals)[owners]
            bins = (midranks * self.bins / totals[owners] + 1e-9).astype(np.intp)
            np.minimum.at(edges, (owners, np.minimum(bins, self.bins - 1)), values)
        return np.minimum.accumulate(edges[:, :0:-1], axis=1)[:, ::-1]


# Percentiles stand in for ranks, because they are quicker and nearly as fine.
FINE_BINS = Binning(100, "quantile")


def _bin_categories(cells: Floats, column: int, weights: Floats | None) -> Binned:
    """Give each common category a bin, commonest first, and pool the rare ones."""
    mass = count_codes(cells, weights)
    total = len(cells) if weights is None else weights.sum()
    least = max(min(5, total / 10), total / limits.RANKED_CATEGORIES, 2)
    common = commonest(mass, least=least)
    lookup = np.r_[np.full(len(mass), len(common)), len(common) + 1]
    lookup[common] = np.arange(len(common))
    codes = lookup[integer_codes(cells)]
    return Binned(np.array([column]), len(common) + 2, codes[None])
