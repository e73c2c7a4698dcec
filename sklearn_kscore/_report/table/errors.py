"""Cluster-robust errors of differences in means, from sums by unit.

A difference is a sum of independent terms, one for each cluster, and its variance is
estimated by their squares. A cluster is a unit of the design: a row, a group, a block
of a series or a bin. A stratum that has only one unit of some sample, such as a pair,
is one cluster as a whole, as in Pashley and Miratrix's hybrid estimator, and so is a
subject in both samples. Terms are
centred within their family: the units of one sample in one stratum, or all small
strata. The formulas reduce to Welch's t interval for rows, and to the paired one for
pairs.
"""

from typing import NamedTuple

import numpy as np

from ..._core.permutation.labelings import UnitDesign, WeightedUnits, membership
from ..._design.resampling import MOST_LEVERAGE
from ..._typing import Floats


class StandardErrors(NamedTuple):
    """By column: the variance, its degrees of freedom, and a bias that may be left."""

    variances: Floats
    freedom: Floats
    biases: Floats


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Divide, with 0 where the divisor is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def satterthwaite(variances: Floats, freedom: Floats) -> Floats:
    """Return the degrees of freedom of a sum of variances, along the first axis."""
    shares = ratio(variances, variances.sum(axis=0))
    return np.maximum(ratio(np.ones(1), ratio(shares**2, freedom).sum(axis=0)), 1)


class Clusters:
    """The clusters of a design. Its strata count only if they `are_given`.

    Unless `regresses`, the weights of an adjustment are taken as fixed.
    """

    def __init__(self, design: UnitDesign, are_given: bool, regresses: bool) -> None:
        labels, is_weighted = design.labels, isinstance(design, WeightedUnits)
        strata = design.strata if are_given else 0 * labels
        clusters = design.clusters(2 if are_given or is_weighted else 0)
        first = np.unique(clusters, return_index=True)[1]
        is_small = (design.counts.min(axis=1) < 2)[design.strata] & are_given
        is_small |= (
            np.bincount(clusters, labels != labels[first][clusters])[clusters] > 0
        )
        self._families = np.where(is_small, 0, 1 + 2 * strata + labels)[first]
        self._labels, self._signs = labels, 2.0 * labels[:, None] - 1
        self._by_sample = membership(labels, 2, np.float64)
        self._by_cluster = membership(clusters, len(first), np.float64)
        self._by_family = membership(self._families, 3 + 2 * strata.max(), np.float64)
        self._axes = None
        if regresses and isinstance(design, WeightedUnits) and design.covariates.size:
            self._fit_covariates(design)

    def _terms(self, sums: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each unit's term and share in its sample's mean, and those means."""
        totals = self._by_sample @ sizes
        means = ratio(self._by_sample @ sums, totals)
        shares = ratio(sizes, totals[self._labels])
        terms = ratio(sums, totals[self._labels]) - shares * means[self._labels]
        return terms, shares, means

    def _fit_covariates(self, design: WeightedUnits) -> None:
        """Prepare a weighted regression on the covariates, within the samples.

        Weights that were fitted to balance the covariates remove the part of the error
        that these explain. The imbalance that they leave, times the slopes, is a bias.
        """
        terms, shares, means = self._terms(
            design.covariates, design.sizes[:, None] * 1.0
        )
        self._roots = np.sqrt(shares)
        scaled = ratio(terms, self._roots)
        squares, directions = np.linalg.eigh(scaled.T @ scaled)
        is_kept = squares > 1e-10 * squares[-1]  # the others are rounding error
        directions = directions[:, is_kept] / np.sqrt(squares[is_kept])
        self._axes = scaled @ directions
        self._imbalance = (means[1] - means[0]) @ directions
        leverages = (self._axes**2).sum(axis=1, keepdims=True)
        self._free = 1 - np.minimum(leverages, MOST_LEVERAGE)

    def errors(self, sums: Floats, sizes: Floats) -> StandardErrors:
        """Take the units' weighted sums, and the weights of their filled cells."""
        terms, shares, _ = self._terms(sums, sizes)
        has_few = (self._by_sample @ (sizes > 0) < 2).any(axis=0)
        biases = np.zeros(sums.shape[1])
        if self._axes is not None:  # with MacKinnon and White's HC3 correction
            slopes = self._axes.T @ ratio(terms, self._roots)
            terms = (terms - self._roots * (self._axes @ slopes)) / self._free
            biases = np.abs(self._imbalance @ slopes)
        families, by_family = self._families, self._by_family
        terms = self._by_cluster @ (self._signs * terms)
        shares = self._by_cluster @ shares
        in_family = ratio(shares, (by_family @ shares)[families])
        # A small stratum, or a cluster that is alone in its family, is centred only on
        # the means of the whole samples. That errs on the wide side.
        is_pooled = (families == 0)[:, None] | (in_family > 1 - 1e-9)
        terms -= ~is_pooled * in_family * (by_family @ terms)[families]
        # Bell and McCaffrey's correction for the share of each cluster in its centre.
        leverages = np.where(is_pooled, shares / 2, in_family)
        variances = by_family @ ratio(terms**2, 1 - leverages)
        n_effective = ratio((by_family @ in_family**2) ** 2, by_family @ in_family**4)
        freedom = satterthwaite(variances, np.maximum(n_effective - 1, 1))
        has_few |= (shares > 0).sum(axis=0) < 2
        return StandardErrors(
            np.where(has_few, np.nan, variances.sum(axis=0)), freedom, biases
        )
