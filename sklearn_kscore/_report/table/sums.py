"""Add up, chunk by chunk, all that the table of columns needs."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._core.matrices import dense, is_sparse
from ..._core.memory import slices
from ..._features.cells import Cells
from ..._format import FEWEST_QUOTED
from ..._input.reading.tables import Table
from ..._sources.chunks import Sums
from ..._typing import Floats, Ints, Matrix

# By convention, the population stability index bins at the first sample's deciles.
_N_BINS = 10
# The rows of a dense block. With 64 columns, it stays in the processor's cache.
_BLOCK_ROWS = 2048
# The rows of a sample's "moments". From ABOVE on, each has the weight above a decile.
COUNT, FILLED, SQUARED_WEIGHTS, VALUES, SQUARES, CUBES, NOT_BINARY, ABOVE = range(8)


class ColumnSums:
    """Sums the columns of two samples. A pilot sets the bins and the categories.

    A number enters as ``value / scales - centres[sample]``, so that its square neither
    overflows nor loses its digits. Each category of five subjects in the pilot has
    a bin. Two more follow for each column: one for its other values, one for its empty
    cells. `starts` has each category column's first bin, and then the number of bins.
    """

    def __init__(self, pilot: Table, labels: Ints, subjects: Ints | None) -> None:
        cells = Cells(pilot, subjects)
        self.levels: dict[int, dict[str, int]] = {}
        for j in sorted(pilot.schema.levels):
            names, codes = cells.names(j)
            common = np.flatnonzero(cells.support(codes) >= FEWEST_QUOTED)
            self.levels[j] = {names[code]: i for i, code in enumerate(common)}
        self.starts = np.cumsum([0, *(len(bins) + 2 for bins in self.levels.values())])
        deciles = np.array([_deciles(pilot.values, labels == c) for c in (0, 1)])
        self.scales = np.ldexp(0.5, np.frexp(np.abs(deciles).max(axis=(0, 1)))[1])
        self.centres = deciles[:, _N_BINS // 2] / self.scales
        # A value that spans two deciles gets a bin of its own.
        self._edges = edges = deciles[0, 1:-1]
        is_repeated = edges[:-1] == edges[1:]
        with np.errstate(over="ignore"):  # minus infinity precedes the least double
            edges[:-1][is_repeated] = np.nextafter(edges[1:][is_repeated], -np.inf)
        if is_sparse(pilot.values):  # zeros must stay zeros
            self.centres[:] = 0

    def __call__(
        self, table: Table, labels: Ints, weights: Floats, by_unit: Matrix | None
    ) -> Sums:
        """Sum some rows by sample and, given the weighted matrix for it, by unit.

        `weights` has one row for each way of weighting, and the first is the main one.
        """
        bins, n_bins = self._bins(table), self.starts[-1]
        sides = np.array([weights * (labels == c) for c in (0, 1)]).swapaxes(0, 1)
        flat = (bins + n_bins * labels).ravel()
        counts = [np.bincount(flat, np.tile(w, len(bins)), 2 * n_bins) for w in weights]
        sums = {
            "totals": np.array([sides.sum(axis=2), (sides**2).sum(axis=2)]),
            "bins": np.reshape(counts, (len(weights), 2, n_bins)) * 1.0,
        }
        if by_unit is not None:
            ends = len(bins) * np.arange(len(table) + 1)
            one_hot = np.ones(bins.size), bins.T.ravel(), ends
            sums["unit bins"] = by_unit @ sparse.csr_array(
                one_hot, (len(table), n_bins)
            )
            sums["unit sizes"] = by_unit @ np.ones(len(table))
        with np.errstate(over="ignore", invalid="ignore"):
            return sums | self._of_numbers(table.values, labels, weights, by_unit)

    def _bins(self, table: Table) -> Ints:
        """Return the bin of each category column's cell, by column and row."""
        cells, bins = Cells(table), np.empty((len(self.levels), len(table)), np.intp)
        for i, (j, levels) in enumerate(self.levels.items()):
            places = cells.places(j, levels)
            rest = len(levels) + np.isnan(cells[j])
            bins[i] = self.starts[i] + np.where(places < 0, rest, places)
        return bins

    def _of_numbers(
        self, values: Matrix, labels: Ints, weights: Floats, by_unit: Matrix | None
    ) -> Sums:
        """Sum all columns as numbers. The sums of categories' codes are never read."""
        n_columns, is_thin = values.shape[1], is_sparse(values)
        moments = np.zeros((len(weights), 2, ABOVE + _N_BINS - 1, n_columns))
        height = len(labels) if is_thin else min(len(labels), _BLOCK_ROWS)
        parts = [
            (c, rows[cut], None if by_unit is None else by_unit[:, rows[cut]])
            for c, rows in enumerate(np.flatnonzero(labels == c) for c in (0, 1))
            for cut in slices(len(rows), 1, height)
        ]
        empties, offsets = [], []
        for cut in [slice(None)] if is_thin else slices(n_columns, height):
            empty: Any = 0
            offset: Any = 0
            for c, rows, to_units in parts:
                block = _Block(values[rows, cut])
                out = moments[:, c, :, cut]
                is_empty, centred = self._add(out, block, cut, c, weights[:, rows])
                if to_units is not None:
                    empty = empty + to_units @ is_empty
                    offset = offset + to_units @ centred
            if by_unit is not None:
                empties.append(sparse.csc_array(empty))
                offsets.append(offset)
        if by_unit is None:
            return {"moments": moments}
        return {
            "moments": moments,
            "unit empties": sparse.hstack(empties, "csc"),
            "unit values": offsets[0].tocsc() if is_thin else np.hstack(offsets),
        }

    def _add(
        self, out: Floats, block: "_Block", cut: slice, sample: int, weights: Floats
    ) -> tuple[Matrix, Matrix]:
        """Add a block's moments to `out`. Return its empty cells and centred values."""
        cells, is_empty = block.cells, np.isnan(block.cells)
        offsets = cells / block.spread(self.scales[cut])
        offsets -= block.spread(self.centres[sample, cut])
        offsets[is_empty] = 0
        powers = np.vstack([weights > 0, weights, weights**2])
        filled = block.total(powers, ~is_empty, True).reshape(3, len(weights), -1)
        out[:, :VALUES] += filled.swapaxes(0, 1)
        out[:, VALUES] += weights @ block.matrix(offsets)
        squares = offsets * offsets
        out[:, SQUARES] += weights @ block.matrix(squares)
        out[:, CUBES] += weights @ block.matrix(squares * offsets)
        is_other = (cells != 0) & (cells != 1) & ~is_empty
        out[:1, NOT_BINARY] += block.total(weights[:1], is_other, False)
        out[0, ABOVE:] += block.above(weights[:1], self._edges[:, cut])
        return block.matrix(is_empty), block.matrix(offsets)


class _Block:
    """Some rows and columns, dense or sparse. `cells` are the stored values."""

    def __init__(self, values: Matrix) -> None:
        self._pattern = values if is_sparse(values) else None
        cells = values if self._pattern is None else values.data
        self.cells: Floats = cells.astype(np.float64, copy=False)

    def spread(self, by_column: Any) -> Any:
        """Return the entry of each cell's column."""
        return by_column if self._pattern is None else by_column[self._pattern.indices]

    def matrix(self, entries: Any) -> Matrix:
        """Put one entry for each of the `cells` in its place."""
        if (like := self._pattern) is None:
            return entries
        return sparse.csr_array((entries * 1.0, like.indices, like.indptr), like.shape)

    def above(self, weights: Floats, edges: Floats) -> Floats:
        """Return each column's weight above each row of `edges`."""
        if self._pattern is None and (weights == 1).all():
            columns = np.ascontiguousarray(self.cells.T)
            marks = (columns > edges[:, :, None]).view(np.uint8)
            return np.asarray(np.einsum("ijk->ij", marks, dtype=np.uint16))
        return np.vstack(
            [self.total(weights, self.cells > self.spread(e), e < 0) for e in edges]
        )

    def total(self, weights: Floats, marked: Any, marks_zero: Any) -> Floats:
        """Return each column's weight of marked cells, its unstored zeros included."""
        if self._pattern is None:
            return np.asarray(weights @ marked.astype(np.float64))
        zero = np.broadcast_to(marks_zero, self._pattern.shape[1]) * 1.0
        stored = weights @ self.matrix(marked - self.spread(zero))
        return np.asarray(stored + np.outer(weights.sum(axis=1), zero))


def _deciles(values: Matrix, chosen: Any) -> Floats:
    """Return the least, the deciles and the largest of some rows' filled cells."""
    rows, n_columns = np.flatnonzero(chosen), values.shape[1]
    deciles, columns = np.zeros((_N_BINS + 1, n_columns)), np.arange(n_columns)
    if is_sparse(values):  # every decile of a thinner column is 0
        values = sparse.csc_array(values)
        columns = columns[np.diff(values.indptr) >= len(rows) // _N_BINS]
    for cut in slices(len(columns) if len(rows) else 0, len(rows)):
        block = dense(values[:, columns[cut]][rows])
        ordered = np.sort(block.T.astype(np.float64, order="C"))
        last = np.maximum(len(rows) - np.isnan(ordered).sum(axis=1) - 1, 0)
        places = np.outer(last, np.arange(_N_BINS + 1)) // _N_BINS
        deciles[:, columns[cut]] = np.take_along_axis(ordered, places, axis=1).T
    return np.nan_to_num(deciles)
