"""Each column's minimum risk, from an estimate of the posterior that suits few rows.

A histogram estimates one probability per bin, which a few dozen rows cannot support. So
a number's posterior is a polynomial in its normal score, whose higher terms are shrunk.
What the polynomial leaves is added as far as the rows show a pattern in it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._typing import Bools, Floats, Ints
from ..columns import scores_of_shares
from ..permutation.labelings import membership
from .binning import Binned, Binning
from .histograms import NEGLIGIBLE, Comparisons, HistogramRisk, Labelled

# The term of degree k is shrunk as if it had 4 (k² - 1) more rows without any effect,
# as in a smoothing spline. The factor is empirical; benchmarks/selection.py checks it.
# The first entry is for the term that sets empty cells apart.
_PRIOR_ROWS = 4.0 * np.array([0, 0, 3, 8, 15])
# The prior probability of a pattern beyond those terms, a rule of thumb.
_PRIOR_OF_ROUGH = 0.02


class ColumnScores(NamedTuple):
    """Each column's risk, its divergence beyond chance, and whether it has one bin."""

    risks: Floats
    scores: Floats
    is_constant: Bools

    def order(self) -> Ints:
        """Return the columns from best to worst."""
        keys = self.is_constant, self.risks.round(13), -self.scores.round(13)
        return np.lexsort(keys)


def score_columns(
    data: Labelled, binning: Binning, risk: HistogramRisk, terms: Floats | None = None
) -> ColumnScores:
    """Score every column on its own. Without smoothing, only the histogram counts.

    What the strata and some `terms` tell of the classes does not count.
    """
    expected = _expected_classes(data, terms)
    found, chance = np.zeros((2, data.values.shape[1]))
    is_constant = np.zeros(len(found), dtype=bool)
    # The polynomial is fitted to half bins, which follow the ranks more closely.
    binning = replace(binning, bins=2 * binning.bins) if risk.smoothing else binning
    at_once = max(1, 2**15 // (binning.bins * min(len(data.totals), 50)))
    for block in binning.blocks(data.values, data.categorical, data.weights, at_once):
        counts = _count(block, data, expected)
        is_smooth = risk.smoothing and block.columns[0] not in data.categorical
        estimate = _smoothly if is_smooth else HistogramRisk.divergences
        parts = [estimate(risk, counts, data.sides)]
        if data.dominant is not None:
            others = np.delete(counts, data.dominant, axis=-1)
            parts.append(estimate(risk, others, data.sides.without(data.dominant)))
        found[block.columns], chance[block.columns] = np.mean(parts, axis=0)
        is_constant[block.columns] = np.count_nonzero(_sizes(counts), axis=1) == 1
    found[found < NEGLIGIBLE] = 0
    scores = np.where(found - chance < NEGLIGIBLE, 0, found - chance)
    return ColumnScores(0.5 - found, scores, is_constant)


def _sizes(counts: Floats) -> Floats:
    return counts @ np.ones(counts.shape[-1])


def _expected_classes(data: Labelled, terms: Floats | None) -> Floats | None:
    """Return each row's probabilities of the classes, by linear regression."""
    if data.strata is None and terms is None:
        return None
    strata = 0 * data.labels if data.strata is None else data.strata
    indicators = np.eye(len(data.totals))[data.labels]
    expected = stratum_means(indicators, strata, data.weights)
    if terms is not None:
        terms = terms - stratum_means(terms, strata, data.weights)
        weighted = terms.T * (1 if data.weights is None else data.weights)
        slopes = np.linalg.lstsq(weighted @ terms, weighted @ indicators, 1e-12)[0]
        expected += terms @ slopes
    return expected


def stratum_means(values: Floats, strata: Ints, weights: Floats | None) -> Floats:
    """Return for each row the weighted mean of the rows in its stratum."""
    by_stratum = membership(strata, strata.max() + 1, np.float64, weights)
    sizes = np.maximum(by_stratum.sum(axis=1), 1e-300)[:, None]
    return np.asarray((by_stratum @ values / sizes)[strata])


def _count(block: Binned, data: Labelled, expected: Floats | None) -> Floats:
    """Return the weight by column, bin and class, less what was `expected` by row."""
    totals, rows = data.totals, np.arange(len(data.labels))
    counts = block.count_classes(data.labels, data.weights, totals)
    if expected is None:
        return counts
    stored = block.by_unit(rows, len(rows), data.weights) @ expected
    overall = _sizes(counts)[..., None] * totals / totals.sum()
    return np.asarray(counts - block.with_zeros(stored, totals) + overall).clip(0)


def _smoothly(
    risk: HistogramRisk, counts: Floats, sides: Comparisons
) -> tuple[Floats, Floats]:
    """Return 1/2 less the risk, and about what shuffled labels would give."""
    results = np.empty((2, len(counts)))
    # With two values, there is nothing to smooth.
    is_rich = np.count_nonzero(_sizes(counts), axis=1) > 2
    results[:, ~is_rich] = risk.divergences(counts[~is_rich], sides)
    counts = counts[is_rich]

    total, n_inside = sides.totals.sum(), sides(sides.totals)
    sizes, variances = _sizes(counts), 1 / n_inside + 1 / (total - n_inside)
    shares, filled = sizes / total, sizes > 0
    # A bin's gap is the difference between its shares of the two sides.
    gaps = (sides(counts) - shares[..., None] * n_inside) * variances
    # Columns without ties have the same shares, and need their terms only once.
    is_new = np.diff(shares, axis=0, prepend=-1).any(axis=1)
    basis = _orthonormal_terms(shares[is_new])[is_new.cumsum() - 1]
    terms, is_used = basis @ gaps, basis.any(axis=2)
    shrinkage = 1 / (1 + _PRIOR_ROWS[:, None] * variances)
    squares = np.einsum("cbs,cb->cs", gaps**2, 1 / np.where(filled, shares, np.inf))
    left = ((squares - (terms**2).sum(axis=1)) / variances).mean(axis=1)
    n_free = filled.sum(axis=1) - 1 - is_used.sum(axis=1)
    rough = _share_of_rough(left, n_free)[:, None, None]
    smooth = basis.swapaxes(1, 2) @ (terms * (shrinkage - rough))
    inside = shares[..., None] * (n_inside + smooth / variances)
    inside += rough * gaps / variances
    inside, gains = inside[filled].clip(0, sizes[filled, None]), np.zeros(sizes.shape)
    gains[filled] = risk.gains(inside, sizes[filled, None], n_inside, total).mean(1)

    # By chance, the posterior would typically lean this far from 1/2.
    leans = np.minimum(np.sqrt(is_used @ shrinkage**2 * variances) / 2, 1)
    leans *= np.sum(shares * sizes / (sizes + 2 * risk.smoothing), 1, keepdims=True)
    chance = risk.risk(np.array([0.5])) - risk.risk(0.5 - leans / 2)
    results[:, is_rich] = gains.sum(axis=1), chance.mean(axis=1)
    return results[0], results[1]


def _share_of_rough(left: Floats, n_free: Ints) -> Floats:
    """Return how much to keep of what the terms leave, from its mean chi-squared.

    This is James and Stein's factor, times the probability that there is any pattern.
    """
    # This is the log Bayes factor of a pattern that doubles the statistic.
    evidence = left / 4 - n_free * np.log(2) / 2
    probability = special.expit(evidence + special.logit(_PRIOR_OF_ROUGH))
    return np.asarray(probability * np.maximum(1 - n_free / np.maximum(left, 1e-9), 0))


def _orthonormal_terms(shares: Floats) -> Floats:
    """Return by column, term and bin a flag for empty cells, and the polynomials.

    They are orthonormal under the bins' `shares`. A term that adds nothing is 0.
    """
    filled = shares[:, :-1] / np.maximum(1 - shares[:, -1:], 1e-300)
    scores = np.zeros(shares.shape)
    scores[:, :-1] = np.where(filled > 0, scores_of_shares(filled.clip(0, 1)), 0)
    scores = np.nan_to_num(scores, posinf=0, neginf=0)
    basis = np.zeros((len(shares), 1 + len(_PRIOR_ROWS), shares.shape[1]))
    basis[:, 0], basis[:, 1, -1] = 1, 1
    for k in range(1, basis.shape[1]):
        term = basis[:, 1] if k == 1 else scores * (basis[:, k - 1] if k > 2 else 1)
        overlaps = np.einsum("ckb,cb->ck", basis[:, :k], shares * term)
        term = term - np.einsum("ck,ckb->cb", overlaps, basis[:, :k])
        norms = np.sqrt(np.einsum("cb,cb,cb->c", term, term, shares))[:, None]
        basis[:, k] = term / np.where(norms > 1e-6, norms, np.inf)
    return basis[:, 1:]
