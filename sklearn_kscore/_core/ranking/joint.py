"""With ``k="auto"``: add significant pairs to the discoveries, and drop copies."""

import numpy as np

from ... import _limits as limits
from ..._typing import Floats, Ints
from ..memory import slices
from .binning import Binning
from .histograms import Labelled
from .screening import screen_pairs, without_noisy_copies

# Below this many rows, most cells of a 4 x 4 table would be nearly empty.
_ROWS_FOR_QUARTILES = 100
# A column is a copy if another explains this share of its variation, a rule of thumb.
_COPY_OVERLAP = 0.75
# Bonferroni's rule gives pairs this share of alpha, and single columns the rest. The
# share is a convention.
_PAIRS_SHARE = 0.1


def _overlaps(data: Labelled) -> Floats:
    """Return at [i, j] the share of j's variation that i explains, on coarse bins."""
    n, d = data.values.shape
    n_bins = 4 if data.totals.sum() >= _ROWS_FOR_QUARTILES else 2
    codes = np.empty((n, d), np.uint8)
    for block in Binning(n_bins, "quantile").blocks(
        data.values, data.categorical, data.weights
    ):
        # A category's rarer levels share the bin of the empty cells.
        codes[:, block.columns] = np.minimum(block.dense_codes(), n_bins).T
    n_bins = int(codes.max()) + 1
    sizes = np.zeros((d * n_bins, d * n_bins))
    for cut in slices(n, d * n_bins, 2**22):
        members = (codes[cut, :, None] == np.arange(n_bins)).astype(np.float32)
        members = members.reshape(len(members), -1)
        weighted = (
            members if data.weights is None else members * data.weights[cut, None]
        )
        sizes += weighted.T @ members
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
        np.minimum.at(
            pvalues, order[pairs.columns], pairs.pvalues[:, None] / _PAIRS_SHARE
        )
    chosen = np.r_[kept, order[(pvalues[order] <= alpha) & ~np.isin(order, kept)]]
    scanned, rest = (
        chosen[: limits.JOINT_COPIED_COLUMNS],
        chosen[limits.JOINT_COPIED_COLUMNS :],
    )
    if len(scanned) > 1:
        overlap = np.triu(_overlaps(data.columns(scanned)), 1)
        scanned = scanned[overlap.max(axis=0) < _COPY_OVERLAP]
        scanned = scanned[without_noisy_copies(data.columns(scanned), alpha)]
    return pvalues, np.r_[scanned, rest]
