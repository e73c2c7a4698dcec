"""Pick columns by the risk of pairs: skip copies, and find those that work together."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Ints
from .binning import Binning
from .histograms import HistogramRisk, Labelled
from .memory import slices
from .screening import MOST_SCREENED, screen_pairs, without_noisy_copies

MOST_COLUMNS = 500
# Below this many rows, most cells of a 4 x 4 table would be nearly empty.
_ROWS_FOR_QUARTILES = 100
# A column that another explains to this degree is a copy of it.
COPY_OVERLAP = 0.75
_RELATED_OVERLAP = 0.1
# The share of alpha that goes to pairs.
_PAIRS_SHARE = 0.1


@dataclass(frozen=True)
class PairScores:
    """For columns i and j, on coarse bins.

    `added[i, j]` is the divergence that j adds to i. `synergy[i, j]` is what the two
    have beyond the sum of their own, less what the best of all pairs would have by
    chance. `overlap[i, j]` is the share of j's variation that i explains.
    """

    added: Floats
    synergy: Floats
    overlap: Floats


def score_pairs(data: Labelled, risk: HistogramRisk) -> PairScores:
    """Scan all pairs of at most `MOST_COLUMNS` columns."""
    totals, d = data.totals, data.values.shape[1]
    n_bins = 4 if totals.sum() >= _ROWS_FOR_QUARTILES else 2
    codes = np.empty((len(data.labels), d), np.uint8)
    for block in Binning(n_bins, "quantile").blocks(
        data.values, data.categorical, data.weights
    ):
        # A category's rarer levels share the bin of the empty cells.
        codes[:, block.columns] = np.minimum(block.dense_codes(), n_bins).T
    n_bins = int(codes.max()) + 1

    pair, chance, overlap, n_cells = np.empty((4, d, d))
    for cut in slices(d, d * n_bins**2 * len(totals), 2**22):
        counts = _pair_counts(codes, cut, n_bins, data)
        cells = counts.reshape(*counts.shape[:2], -1, len(totals))
        found, chance[cut] = risk.divergences(cells, data)
        pair[cut] = found - chance[cut]
        sizes = counts.sum(axis=-1)
        n_cells[cut], overlap[cut] = (
            np.count_nonzero(sizes, axis=(2, 3)),
            _goodman_kruskal(sizes),
        )

    alone = pair.diagonal()
    # Laurent and Massart's bound on the largest of many chi-squared variables.
    ratio = np.log(d * d / 2 + 1) / np.maximum(n_cells - 1, 1)
    luck = 2 * chance * (np.sqrt(ratio) + ratio)
    synergy = np.maximum(pair - alone - alone[:, None] - luck, 0)
    np.fill_diagonal(synergy, 0)
    return PairScores(np.maximum(pair - alone[:, None], 0), synergy, overlap)


def _pair_counts(codes: Ints, cut: slice, n_bins: int, data: Labelled) -> Floats:
    """Return the weight by first column, second column, their two bins, and class."""
    d, n_classes = codes.shape[1], len(data.totals)
    counts = np.zeros((n_classes, (cut.stop - cut.start) * n_bins, d * n_bins))
    for label in range(n_classes):
        members = np.flatnonzero(data.labels == label)
        for part in slices(len(members), d * n_bins, 2**22):
            rows = members[part]
            right = (codes[rows][:, :, None] == np.arange(n_bins)).astype(np.float32)
            left = right[:, cut].reshape(len(rows), -1)
            if data.weights is not None:
                left = left * data.weights[rows, None]
            counts[label] += left.T @ right.reshape(len(rows), -1)
    return (
        counts.reshape(n_classes, -1, n_bins, d, n_bins).transpose(1, 3, 2, 4, 0).copy()
    )


def _goodman_kruskal(sizes: Floats) -> Floats:
    """Return how much of the second column's Gini variation the first explains."""
    shares = sizes / sizes.sum(axis=(2, 3), keepdims=True)
    purity = (shares.sum(axis=2) ** 2).sum(axis=-1)
    given = ((shares**2).sum(axis=3) / np.maximum(shares.sum(axis=3), 1e-300)).sum(
        axis=-1
    )
    varies = purity < 1 - 1e-12
    return np.where(varies, (given - purity) / np.where(varies, 1 - purity, 1), 1.0)


def _pick(scores: Floats, pairs: PairScores, count: int) -> list[int]:
    """Return `count` columns in the order picked. `scores` are their own, best first.

    A column is worth the least that it adds to any one chosen column, plus its best
    synergy with one, in proportion to how little of it they explain. Two columns are
    taken together when that is worth more for each.
    """
    chosen: list[int] = []
    added, synergy, novelty = scores.copy(), np.zeros(len(scores)), np.ones(len(scores))
    while len(chosen) < count:
        # Among columns that add nothing, copies come last.
        worth = novelty * (added + synergy + 1e-12)
        worth[chosen] = -np.inf
        picks = [int(worth.argmax())]
        if count - len(chosen) > 1:
            bonus = pairs.synergy * np.outer(novelty, novelty)
            together = np.where(bonus > 0, bonus + worth + worth[:, None], -np.inf)
            if together.max() > 2 * worth.max():
                picks = sorted(divmod(int(together.argmax()), len(scores)))
        for pick in picks:
            chosen.append(pick)
            # A column that is unrelated keeps its own score, which is the less noisy.
            unrelated = scores * (1 - pairs.overlap[pick] / _RELATED_OVERLAP)
            added = np.minimum(added, np.maximum(pairs.added[pick], unrelated))
            synergy = np.maximum(synergy, pairs.synergy[pick])
            novelty = np.minimum(novelty, np.clip(1 - pairs.overlap[pick], 0, 1))
    return chosen


def best_jointly(
    data: Labelled, order: Ints, scores: Floats, risk: HistogramRisk, count: int
) -> Ints:
    """Pick among the best columns in `order`, and the pairs that a screen suggests."""
    is_scanned = np.arange(len(order)) < MOST_COLUMNS
    if not is_scanned.all():
        places = np.unique(screen_pairs(data.columns(order[:MOST_SCREENED])).columns)
        is_scanned[MOST_COLUMNS - len(places) :] = False
        is_scanned[places] = True
    scanned = order[is_scanned]
    picks = _pick(
        scores[scanned],
        score_pairs(data.columns(scanned), risk),
        min(count, len(scanned)),
    )
    return np.asarray(np.r_[scanned[picks], order[~is_scanned]][:count])


def significant_jointly(
    data: Labelled,
    order: Ints,
    pvalues: Floats,
    risk: HistogramRisk,
    alpha: float,
    *,
    with_pairs: bool,
) -> tuple[Ints, Floats]:
    """Return the significant columns and pairs less copies, and new p-values."""
    if with_pairs and len(order) > 1:
        pairs = screen_pairs(data.columns(order[:MOST_SCREENED]))
        pvalues = np.minimum(pvalues / (1 - _PAIRS_SHARE), 1)
        np.minimum.at(
            pvalues, order[pairs.columns], pairs.pvalues[:, None] / _PAIRS_SHARE
        )
    chosen = order[pvalues[order] <= alpha]
    scanned, rest = chosen[:MOST_COLUMNS], chosen[MOST_COLUMNS:]
    if len(scanned) > 1:
        overlap = np.triu(score_pairs(data.columns(scanned), risk).overlap, 1)
        scanned = scanned[overlap.max(axis=0) < COPY_OVERLAP]
        scanned = scanned[without_noisy_copies(data.columns(scanned), alpha)]
    return np.r_[scanned, rest], pvalues
