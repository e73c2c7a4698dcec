"""Permutation p-values for columns, from their location, spread and histogram."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from .._core.matrices import is_sparse
from .._core.permutation.labelings import membership, pool_units
from .._core.permutation.sums import Labelings, chi2_as_z
from .._core.ranking.binning import FINE_BINS, Binned, Binning
from .._core.ranking.histograms import NEGLIGIBLE, HistogramRisk, Labelled, trends
from .._design.design import Design, weighted_bins
from .._design.resampling import resampler_of
from .._typing import Floats, Ints, Matrix

# The most cells in a temporary array, a memory budget.
_CELLS = 2**22
# More weighted rows than this are summed in bins, a time budget.
_UNBINNED = 4000
# The prior weights of a change in location, in spread and in the histogram. They are
# empirical, and favour shifts as the commonest change.
_PRIORS = np.array([0.76, 0.16, 0.08])
# About the 99% quantile of an ordinary column's surprisals under the null hypothesis.
_USUAL_TOP = 4.0
# If this many of a column's own labelings reach its observed value, they give its
# p-value to within about a quarter. With fewer, the other columns' labelings help.
_ENOUGH_HITS = 20
# The edges of the histogram in which the surprisals of all columns are pooled.
_GRID = np.r_[-np.inf, np.arange(-3, 30, 0.005), np.geomspace(30, 1e9, 1000)]


class ColumnPvalues(NamedTuple):
    """Each column's p-value, by itself and adjusted by the maximum over all columns."""

    unadjusted: Floats
    family_wise: Floats


class _ColumnTest:
    """The test of all columns, on the same draws."""

    def __init__(
        self,
        data: Labelled,
        rows: Design,
        risk: HistogramRisk,
        n_resamples: int,
        rng: np.random.Generator,
    ) -> None:
        self.data, self.risk, self._n_resamples = data, risk, n_resamples
        design, units, weighting = rows.design, rows.units, rows.weighting
        if weighting is None:
            design, pools = pool_units(design, rng)
            units = pools[units]
        else:
            if len(units) > _UNBINNED:
                weighting, design, units = weighted_bins(rows, rng)
            design = weighting.summed(units, design)
        if data.is_ordered:
            totals = np.bincount(design.labels, design.sizes) * 1.0
            design = replace(design, scores=trends(totals, data.dominant))
        self.design, self.units = design, units[rows.kept]
        self.resampler = resampler_of(design)
        # Every labeling then gives each class the same number of rows.
        kinds = set(zip(design.strata, design.sizes, strict=True))
        self._is_even = len(kinds) == len(design.counts)
        self._weights = weighting and weighting.weights[rows.kept]
        n_cells = len(design.labels) * len(design.compared)
        self._size = int(np.clip(_CELLS // n_cells, 8, 128))
        if weighting:
            self._seed = rng.integers(2**63)
            return
        # To save memory, labelings are packed into planes, one for each bit of a label.
        bits = range((design.n_classes - 1).bit_length())
        batches = design.batches(n_resamples, rng, self._size)
        self._planes = [[np.packbits(b.T >> i & 1, 1) for i in bits] for b in batches]

    def _batches(self) -> Iterator[Labelings]:
        if self._weights is not None:
            rng = np.random.default_rng(self._seed)
            yield from self.resampler.batches(self._n_resamples, rng, self._size)
            return
        n, kind = len(self.design.labels), np.min_scalar_type(self.design.n_classes)
        for planes in self._planes:
            bits = (np.unpackbits(plane, axis=1, count=n) for plane in planes)
            labels = sum(bit.astype(kind) << i for i, bit in enumerate(bits))
            yield Labelings(self.design, np.ascontiguousarray(np.transpose(labels)))

    def surprisals(self, block: Binned, fine: Binned) -> Floats:
        """Return an approximate surprisal, -log p, by column and labeling."""
        n_units, df = len(self.design.labels), self.design.n_free
        standardise = partial(self.resampler.standardise, dtype=float, pooled=False)
        by_unit = membership(self.units, n_units, np.float64, self._weights)
        sums = standardise(by_unit @ fine.normal_scores())
        counts = block.by_unit(self.units, n_units, self._weights)
        # The bootstrap has no labels to count, so it takes chi-squared for the risk.
        of_bins = None if self._weights is None else standardise(counts.T)
        ranks, gains = [], []
        for batch in self._batches():
            squares = batch.squares(sums)
            ranks.append(
                squares / 2 if df == 1 else _signed_square(chi2_as_z(squares, df))
            )
            if of_bins is None:
                gains.append(self._gains(block, counts, batch))
            else:
                by_bin = batch.squares(of_bins).reshape(-1, block.n_bins, len(batch))
                gains.append(by_bin.sum(axis=1))
        # The cube root makes the tails alike for columns with few bins and with many.
        roots = np.cbrt(np.hstack(gains))
        roots -= roots.mean(axis=1, keepdims=True)
        spreads = roots.std(axis=1, keepdims=True)
        z = roots / np.where(spreads > 1e-9, spreads, np.inf)
        surprisals = _signed_square(z)
        if block.columns[0] not in self.data.categorical:
            parts = np.array([*np.split(np.hstack(ranks), 2), surprisals])
            top = parts.max(axis=0)
            surprisals = top + np.log(np.tensordot(_PRIORS, np.exp(parts - top), 1))
        # Rare values give a column's surprisals a long tail, which would dominate the
        # maximum over all columns. Such a column is scaled down.
        tops = np.quantile(surprisals, 0.99, axis=1, keepdims=True)
        surprisals /= np.maximum(tops / _USUAL_TOP, 1)
        is_fixed = np.ptp(surprisals, axis=1) < 1e-7
        surprisals[is_fixed] = -np.inf
        return surprisals

    def _gains(self, block: Binned, counts: Matrix, batch: Labelings) -> Floats:
        labels, n_rows = batch.labels, len(self.units)
        sizes = block.with_zeros(counts.sum(axis=1), np.array([n_rows * 1.0]))
        filled, total = sizes[..., 0] > 0, 0.0
        sides: Iterable[Any] = ()
        if self.data.is_ordered:
            sides = (labels <= c for c in range(self.design.n_classes - 1))
        elif batch.is_by_members and self._is_even:
            total = self._gains_of_many(block, counts, sizes, labels)  # type: ignore[assignment]
        else:
            sides = (labels == c for c in self.design.compared)
        for side in sides:
            n_inside = np.einsum("i,ij->j", self.design.sizes * 1.0, side)
            stored = counts @ side.astype(np.float32)
            inside = block.with_zeros(stored, n_inside)[filled]
            total += self.risk.gains(inside, sizes[filled], n_inside, n_rows)  # type: ignore[assignment]
        gains = np.add.reduceat(total, np.r_[0, filled.sum(axis=1).cumsum()[:-1]])
        return np.where(gains > NEGLIGIBLE, gains, 0)

    def _gains_of_many(
        self, block: Binned, counts: Matrix, sizes: Floats, labels: Ints
    ) -> Floats:
        """Count all classes at once, and look up their gains, as totals are fixed."""
        design, entries, filled = self.design, counts.tocoo(), sizes[..., 0] > 0
        totals, k = np.bincount(design.labels, design.sizes), design.n_classes
        distinct, kinds = np.unique(totals.astype(np.intp), return_inverse=True)
        lengths = np.minimum(distinct, int(sizes.max())) + 1
        inside = np.concatenate(list(map(np.arange, lengths)))
        inside = np.minimum(inside, sizes[filled])
        table = self.risk.gains(
            inside, sizes[filled], distinct.repeat(lengths) * 1.0, len(self.units)
        )
        starts = (lengths.cumsum() - lengths)[kinds]
        starts = starts + table.shape[1] * np.arange(len(table))[:, None]
        gains, places = [], entries.row.astype(np.intp) * k
        for drawn in labels.T:
            stored = np.bincount(
                places + drawn[entries.col], entries.data, k * counts.shape[0]
            )
            found = block.with_zeros(stored.reshape(-1, k), totals * 1.0)[filled]
            gains.append(table.take(starts + found.astype(np.intp)).sum(axis=1))
        return np.transpose(gains)

    def summarise(self, block: Binned, fine: Binned) -> tuple[NDArray[Any], ...]:
        """Reduce a block's surprisals to what the p-values need.

        That is its columns, their observed surprisals, how many other labelings reach
        those, the largest surprisal under each labeling, and a histogram of them all.
        """
        surprisals = self.surprisals(block, fine)
        observed = surprisals[:, 0] - 1e-7
        hits = np.count_nonzero(surprisals[:, 1:] >= observed[:, None], axis=1)
        steps = np.searchsorted(_GRID, surprisals[:, 1:].ravel(), "right") - 1
        histogram = np.bincount(steps, minlength=len(_GRID))
        return block.columns, observed, hits, surprisals.max(axis=0), histogram


def _signed_square(z: Floats) -> Floats:
    """Turn a one-sided z into z^2 / 2 of a two-sided one. Negative z stay in order."""
    return np.asarray(np.where(z > 0, z * z / 2, z / 10) + 0.35)


def column_pvalues(
    data: Labelled,
    rows: Design,
    binning: Binning,
    risk: HistogramRisk,
    n_resamples: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> ColumnPvalues:
    """Test every column on the same labelings.

    A p-value that is too small to estimate from a column's own labelings is estimated
    from those of all columns together. It is then valid on average over the columns,
    which is what the control of error rates needs.
    """
    test = _ColumnTest(data, rows, risk, n_resamples, rng)
    n_draws = test.resampler.n_draws(n_resamples)
    most_columns = max(1, _CELLS // (n_resamples + 1) // binning.bins)
    tested, values = _without_empty_columns(
        data.values if rows.kept.all() else data.values[rows.kept]
    )
    coarse = binning.blocks(values, data.categorical, None, most_columns)
    fine = FINE_BINS.blocks(values, data.categorical, None, most_columns)
    tasks = map(delayed(test.summarise), coarse, fine)
    observed = np.full(data.values.shape[1], -np.inf)
    hits = np.full(data.values.shape[1], n_draws - 1)
    largest, pooled = np.full(n_draws, -np.inf), np.zeros(len(_GRID))
    run = Parallel(n_jobs, prefer="threads", require="sharedmem", return_as="generator")
    for columns, first, reached, most, steps in run(tasks):
        observed[tested[columns]], hits[tested[columns]] = first, reached
        np.maximum(largest, most, out=largest)
        pooled += steps
    family_wise = 1 - np.searchsorted(np.sort(largest), observed) / n_draws

    n_above = pooled[::-1].cumsum()[::-1][np.searchsorted(_GRID, observed, "right") - 1]
    in_all = (1 + n_above) / (n_draws * max(np.isfinite(observed).sum(), 1))
    at_least = (hits - 2 * np.sqrt(hits)) / n_draws
    exact = (1 + np.maximum(hits, _ENOUGH_HITS)) / n_draws
    estimated = np.minimum(np.maximum(in_all, at_least), exact)
    unadjusted = np.where(hits < _ENOUGH_HITS, estimated, exact)
    return ColumnPvalues(np.minimum(unadjusted, 1), family_wise.round(12))


def _without_empty_columns(values: Matrix) -> tuple[Ints, Matrix]:
    """Drop the sparse columns that store nothing, as most do after feature hashing."""
    if not is_sparse(values) or not values.nnz:
        return np.arange(values.shape[1]), values
    by_column = sparse.csc_array(values)
    filled = np.flatnonzero(np.diff(by_column.indptr))
    return filled, by_column[:, filled]
