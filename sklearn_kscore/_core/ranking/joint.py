"""Look at pairs of columns: for those that act together, and for copies."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from ... import _limits as limits
from ..._typing import Floats, Ints
from ..columns import commonest
from ..matrices import dense, row_squares
from ..memory import slices
from .binning import Binning
from .column_pvalues import FINE_BINS
from .histograms import Labelled, trends

# Below this many rows, most cells of a 4 x 4 table would be nearly empty.
_ROWS_FOR_QUARTILES = 100
# A column is a copy if another explains this share of its variation, a rule of thumb.
_COPY_OVERLAP = 0.75
# Bonferroni's rule gives pairs this share of alpha, and single columns the rest. The
# share is a convention.
_PAIRS_SHARE = 0.1
# Pairs are screened by the side of the median on which each cell lies.
_HALVES = Binning(2, "quantile")
# The most pairs that are returned, and the most classes that are tried: time budgets.
_MOST_PAIRS, _MOST_CLASSES = 50, 6
# The most cells that are read, and the columns in one product: memory budgets.
_MOST_CELLS, _BLOCK_COLUMNS = 2**26, 256
# A column is tested for being a copy of at most this many others, whose normal scores
# have at least this correlation with its own. Both are rules of thumb.
_LEAST_CORRELATION, _MOST_ORIGINALS = 0.5, 3


def _overlaps(data: Labelled) -> Floats:
    """Return at [i, j] the share of j's variation that i explains, on coarse bins."""
    n, d = data.values.shape
    n_bins = 4 if data.totals.sum() >= _ROWS_FOR_QUARTILES else 2
    codes = np.empty((n, d), np.uint8)
    for block in data.binned(Binning(n_bins, "quantile")):
        # A category's rarer levels share the bin of the empty cells.
        codes[:, block.columns] = np.minimum(block.dense_codes(), n_bins).T
    n_bins = int(codes.max()) + 1
    sizes = np.zeros((d * n_bins, d * n_bins))
    for cut in slices(n, d * n_bins, 2**22):
        members = (codes[cut, :, None] == np.arange(n_bins)).astype(np.float32)
        members = members.reshape(len(members), -1)
        weights = 1 if data.weights is None else data.weights[cut, None]
        sizes += (members * weights).T @ members
    return _goodman_kruskal(sizes.reshape(d, n_bins, d, n_bins).swapaxes(1, 2))


def _goodman_kruskal(sizes: Floats) -> Floats:
    """Return how much of the second column's Gini variation the first explains."""
    shares = sizes / sizes.sum(axis=(2, 3), keepdims=True)
    purity = (shares.sum(axis=2) ** 2).sum(axis=-1)
    by_bin = (shares**2).sum(axis=3) / np.maximum(shares.sum(axis=3), 1e-300)
    given = by_bin.sum(axis=-1)
    varies = purity < 1 - 1e-12
    return np.where(varies, (given - purity) / np.where(varies, 1 - purity, 1), 1.0)


def significant_jointly(
    data: Labelled,
    order: Ints,
    pvalues: Floats,
    alpha: float,
    kept: Ints,
    with_pairs: bool,
) -> tuple[Floats, Ints]:
    """Return new p-values and the significant columns, without copies of others."""
    if with_pairs and len(order) > 1:
        pairs = screen_pairs(data.columns(order[: limits.JOINT_PAIRED_COLUMNS]))
        pvalues = np.minimum(pvalues / (1 - _PAIRS_SHARE), 1)
        of_pairs = pairs.pvalues[:, None] / _PAIRS_SHARE
        np.minimum.at(pvalues, order[pairs.columns], of_pairs)
    chosen = np.r_[kept, order[(pvalues[order] <= alpha) & ~np.isin(order, kept)]]
    scanned, rest = np.split(chosen, [limits.JOINT_COPIED_COLUMNS])
    if len(scanned) > 1:
        overlap = np.triu(_overlaps(data.columns(scanned)), 1)
        scanned = scanned[overlap.max(axis=0) < _COPY_OVERLAP]
        scanned = scanned[without_noisy_copies(data.columns(scanned), alpha)]
    return pvalues, np.r_[scanned, rest]


class ScreenedPairs(NamedTuple):
    """Pairs of columns, best first, and bounds on their family-wise p-values."""

    columns: Ints
    pvalues: Floats


def _targets(data: Labelled) -> Floats:
    """Return the target's scores, or the indicators of the largest classes, centred."""
    totals = data.totals
    if data.is_ordered:
        return trends(totals, data.dominant)[data.labels]
    largest = commonest(totals, _MOST_CLASSES if len(totals) > 2 else 1)
    shares = totals[largest] / totals.sum()
    return np.asarray((data.labels[:, None] == largest) - shares)


def screen_pairs(data: Labelled) -> ScreenedPairs:
    """Find the pairs whose product of signs about the median follows the target."""
    n, d = data.values.shape
    rows: slice | Ints = slice(None)
    if n * d > _MOST_CELLS:
        rows = np.random.default_rng(0).choice(n, n := _MOST_CELLS // d, replace=False)
    weights = np.ones(n) if data.weights is None else data.weights[rows]
    targets = _targets(data)[rows]
    n_sums, needed = d * d * targets.shape[1], 4 * np.log(d)
    if not data.is_ordered:
        # `needed` is the z² at which Bonferroni's bound over d² pairs reaches 1. A
        # class with a share p of the rows has a z² of at most n p / (1 - p), and two
        # thirds of that if a tenth of its rows break the pattern. Skip classes that
        # cannot reach it.
        sizes = np.count_nonzero(targets > 0, axis=0)
        sizes = np.minimum(sizes, n - sizes)
        targets = targets[:, n * sizes / (n - sizes) * 2 / 3 > needed]
        if not targets.shape[1]:
            return ScreenedPairs(np.empty((0, 2), np.intp), np.empty(0))
    targets = targets * weights[:, None]
    targets -= np.outer(weights, targets.sum(axis=0) / weights.sum())

    signs = np.empty((d, n), bool)
    given = None if data.weights is None else weights
    for block in _HALVES.blocks(data.values[rows], data.categorical, given, 512):
        codes = block.dense_codes()
        # The sign says whether a cell is in the column's commonest bin.
        is_second = (codes == 1).sum(axis=1) > (codes == 0).sum(axis=1)
        signs[block.columns] = codes == is_second[:, None]
    # A side with fewer rows than this could not show the z² that is needed.
    n_ones = signs.sum(axis=1)
    usable = np.flatnonzero(np.minimum(n_ones, n - n_ones) >= needed)
    centred = signs[usable].astype(np.float32)
    centred -= (centred @ (weights / weights.sum()).astype(np.float32))[:, None]
    spreads = np.sqrt(row_squares(centred) / n).astype(np.float32) + np.float32(0.05)
    pairs = _strongest_pairs(centred / spreads[:, None], targets)

    products = (centred[pairs[:, 0]] * centred[pairs[:, 1]]).astype(np.float64)
    products -= products.mean(axis=1, keepdims=True)
    pooled = np.outer((products**2).mean(axis=1), (targets**2).sum(axis=0))
    variances = np.maximum(products**2 @ targets**2, pooled) + 1e-300
    squares = ((products @ targets) ** 2 / variances).max(axis=1)
    # Hoeffding's bound for a self-normalised sum, times the number of sums.
    bounds = n_sums * np.exp(-squares / 2)
    return ScreenedPairs(usable[pairs], np.minimum(bounds, 1))


def _strongest_pairs(signs: Floats, targets: Floats) -> Ints:
    """Return the pairs of rows of `signs` whose product follows a target most."""
    found, strengths = [np.empty((0, 2), np.intp)], [np.empty(0)]
    units = (targets / np.linalg.norm(targets, axis=0)).T.astype(np.float32)
    for cut, target in product(slices(len(signs), 1, _BLOCK_COLUMNS), units):
        sums = (signs[cut] * target) @ signs[cut.start :].T
        sums[np.tril_indices(len(sums))] = 0
        tops = np.maximum(sums.max(axis=1), -sums.min(axis=1))
        # Only these rows can hold one of the best pairs so far.
        least = np.sort(np.concatenate([*strengths, tops, [0]]))[-_MOST_PAIRS:][0]
        rows = np.flatnonzero(tops >= max(least, 1e-6))
        first, second = np.nonzero(np.abs(sums[rows]) >= max(least, 1e-6))
        sizes = np.abs(sums[rows[first], second])
        best = commonest(sizes, _MOST_PAIRS)
        found.append(cut.start + np.c_[rows[first], second][best])
        strengths.append(sizes[best])
    return np.vstack(found)[commonest(np.concatenate(strengths), _MOST_PAIRS)]


def without_noisy_copies(data: Labelled, alpha: float) -> list[int]:
    """Keep the columns that tell more of the target than similar, earlier ones do.

    The test is Shah and Peters' generalised covariance, on normal scores.
    """
    n, d = data.values.shape
    scores, targets = np.zeros((n, d)), _targets(data)
    for block in FINE_BINS.blocks(data.values, data.categorical, None):
        if block.columns[0] not in data.categorical:
            plain = block.normal_scores()[:, : len(block.columns)]
            scores[:, block.columns] = dense(plain)
    scores -= scores.mean(axis=0)
    scores /= scores.std(axis=0) + 1e-12
    links = np.abs(scores.T @ scores) / n
    kept: list[int] = []
    for j in range(d):
        near = commonest(links[kept, j], _MOST_ORIGINALS, _LEAST_CORRELATION)
        known = scores[:, [kept[i] for i in near]]
        if not len(near) or _pvalue_given(known, scores[:, j], targets) <= alpha / d:
            kept.append(j)
    return kept


def _pvalue_given(known: Floats, column: Floats, targets: Floats) -> float:
    """Test whether a column is independent of the target, given the `known` ones."""
    bends = [np.maximum(known - knot, 0) for knot in (-1, -0.3, 0.3, 1)]
    basis = np.column_stack([np.ones(len(column)), known, known**2, *bends])
    both = np.column_stack([column, column**2, targets])
    left = both - basis @ np.linalg.lstsq(basis, both, rcond=1e-8)[0]
    products = (left[:, :2, None] * left[:, None, 2:]).reshape(len(column), -1)
    squares = products.sum(axis=0) ** 2 / ((products**2).sum(axis=0) + 1e-9)
    return float(len(squares) * chi2.sf(squares.max(), 1))
