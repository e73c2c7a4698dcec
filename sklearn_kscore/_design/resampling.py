"""Draw the labelings that a design allows: by permutation, or by the wild bootstrap.

Where rows have weights, the difference between the samples in a feature is a sum of
independent terms, one per cluster. Once the feature is centred and the covariates are
regressed out, each term has mean 0 under the null hypothesis. Giving the terms random
signs then imitates the distribution of their sum. The regression is applied to the
contrasts instead of the features, which gives the same sums, so no statistic needs to
know of it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._core.matrices import column_dots, row_squares
from .._core.permutation.labelings import UnitDesign, WeightedUnits, membership
from .._core.permutation.orbits import Orbits
from .._core.permutation.sums import FeatureSums, Labelings, OrbitLabelings
from .._typing import Floats, Ints, Matrix
from .folds import folds_of_units

# Residuals are divided by 1 - leverage, as in MacKinnon and White's HC3. The cap is a
# convention, which keeps that factor at 2 or less.
MOST_LEVERAGE = 0.5
# A sample tends to lack some of the rare, heavy rows that it could have had, so the
# bootstrap underestimates the variance. A unit whose share of the variance exceeds the
# mean share therefore has it inflated, with this slope and up to this factor. Both are
# empirical. With less than half of this slope, the strong weights of
# benchmarks/designs.py get twice as many false alarms as they should at alpha = 0.01.
_INFLATION_SLOPE, _MOST_INFLATION = 90, 6
# Larger orbits would save no more time.
_LARGEST_ORBIT = 8


@dataclass
class Resampler:
    """Permutes the labels of a design's units within their strata.

    `is_exact` says that the observed labeling is exactly as likely as each other one.
    """

    design: UnitDesign
    is_exact: bool = True
    in_orbits = False

    def n_draws(self, n_resamples: int) -> int:
        """Return how many labelings `batches` yields, the observed one included."""
        return self.design.n_draws(n_resamples)

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        """Yield the observed labeling and then the others, `size` at a time.

        The sequence does not depend on `size`.
        """
        for labels in self.design.batches(n_resamples, rng, size):
            yield Labelings(self.design, labels)

    def standardise(self, sums: Matrix, dtype: type, *, pooled: bool) -> FeatureSums:
        """Centre and scale features that are summed by unit, for these labelings."""
        return FeatureSums(self.design, sums, dtype, pooled=pooled)

    def folds(self, rng: np.random.Generator) -> tuple[Ints, int]:
        """Return each unit's fold for cross-fitting, and the number of folds."""
        return folds_of_units(self.design, rng)


class OrbitResampler(Resampler):
    """Permutes rows that are in random order, as `Orbits` explains."""

    in_orbits = True

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        design, total = self.design, n_resamples + 1
        orbits = Orbits(len(design.labels), math.gcd(total, _LARGEST_ORBIT))
        n_orbits, each = total // orbits.size, max(size // orbits.size, 1)
        for labels in design.batches(n_orbits - 1, rng, each):
            yield OrbitLabelings(design, orbits.complete(labels), orbits)


def resampler_of(design: UnitDesign, is_exchangeable: bool = True) -> Resampler:
    """Return the one way of resampling that suits a design."""
    if not isinstance(design, WeightedUnits):
        return Resampler(design, is_exchangeable)
    is_plain = (design.squares == 1).all() and not design.groupings.size
    return ResidualPermutations(design) if is_plain else WildBootstrap(design)


def _by_cluster(clusters: Ints, weights: Floats) -> Matrix:
    """Return the matrix that sums the units of each cluster, with their `weights`."""
    return membership(clusters, clusters.max() + 1, np.float64, weights)


class _Contrasts(Labelings):
    """Bootstrap draws, which have contrasts for each compared class but no labels."""

    def __init__(self, design: UnitDesign, contrasts: list[Floats]) -> None:
        shape = contrasts[0].shape
        super().__init__(design, np.broadcast_to(design.labels[:, None], shape))
        self._contrasts = contrasts

    def _for(self, design: UnitDesign, c: int) -> Labelings:
        return _Contrasts(design, [self._contrasts[c]])

    @property
    def is_by_members(self) -> bool:
        return False

    def contrasts(self, dtype: type = np.float64) -> list[Floats]:
        return self.once(dtype, lambda: [v.astype(dtype) for v in self._contrasts])

    def sides(self) -> list[tuple[Floats, Floats]]:
        return [(np.maximum(-2 * v, 0), np.maximum(2 * v, 0)) for v in self._contrasts]

    @cached_property
    def energies(self) -> list[Floats]:
        design = self.design
        rows = np.bincount(design.labels, design.sizes)
        between = (rows @ design.coding) ** 2 / rows.sum()
        return list((rows @ design.coding**2 - between)[:, None])


class _Regression(Resampler):
    """Resamples the contrasts that are left once the covariates are regressed out.

    A subclass draws them, and gives `_loads`: for each way to estimate a variance, one
    matrix per compared class, which sums the units' residuals into independent terms.
    """

    _loads: list[list[Matrix]]

    def __init__(self, design: WeightedUnits) -> None:
        super().__init__(design, is_exact=False)
        self._roots: Floats = np.sqrt(design.sizes)[:, None]
        basis = np.column_stack([design.sizes, design.covariates]) / self._roots
        axes, lengths, _ = np.linalg.svd(basis, full_matrices=False)
        self._axes = axes[:, lengths > 1e-7 * lengths[0]]
        self._observed = self._project(design.coding[design.labels])

    def _project(self, contrasts: Matrix) -> Floats:
        """Regress the covariates out of the contrasts, by weighted least squares."""
        fitted = self._axes @ (self._axes.T @ (contrasts * self._roots))
        return np.asarray(contrasts - fitted / self._roots)

    def _draw(self, count: int, rng: np.random.Generator) -> list[Floats]:
        raise NotImplementedError

    def _for_all_units(self, variances: Floats) -> list[Matrix]:
        """Return the loads that give every row of weight 1 the same variance."""
        units, roots = np.arange(len(self._roots)), self._roots[:, 0]
        return [_by_cluster(units, variance**0.5 / roots) for variance in variances]

    def n_draws(self, n_resamples: int) -> int:
        return n_resamples + 1

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        for start in range(0, n_resamples + 1, size):
            contrasts = self._draw(min(size, n_resamples + 1 - start), rng)
            if not start:
                for contrast, observed in zip(contrasts, self._observed.T, strict=True):
                    contrast[:, 0] = observed
            yield _Contrasts(self.design, contrasts)

    def standardise(self, sums: Matrix, dtype: type, *, pooled: bool) -> FeatureSums:
        return FeatureSums(
            self.design, sums, dtype, pooled=pooled, variances_of=self._variances
        )

    def _variances(self, sums: Matrix) -> Floats:
        """Return the largest estimate of each feature's variance, for each class."""
        sums = sums.astype(np.float64)
        slopes, fits = (self._axes / self._roots).T @ sums, self._axes * self._roots

        def variance(load: Matrix) -> Floats:
            # Residuals would fill sparse sums in, so their square is expanded instead.
            terms, fitted = load @ sums, load @ fits
            whole = row_squares(terms.T)
            overlap = (fitted.T @ fitted) @ slopes - 2 * (fitted.T @ terms)
            left = whole + column_dots(slopes, overlap)
            return np.where(left < 1e-9 * whole, 0, left)

        estimates = np.array([list(map(variance, loads)) for loads in self._loads])
        return np.asarray(estimates.max(axis=0))


class ResidualPermutations(_Regression):
    """Permutes the labels' residuals, as in Smith's form of Freedman and Lane's test.

    It suits independent rows without weights. With a few dozen of those, random signs
    have almost no power against thousands of columns.
    """

    def __init__(self, design: WeightedUnits) -> None:
        super().__init__(design)
        self._lengths = np.linalg.norm(self._observed, axis=0)
        n_free = max(self._axes.shape[0] - self._axes.shape[1], 1)
        self._loads = [self._for_all_units(self._lengths**2 / n_free)]

    def _draw(self, count: int, rng: np.random.Generator) -> list[Floats]:
        orders = np.argsort(rng.random((count, len(self._roots)))).T
        drawn = [self._project(observed[orders]) for observed in self._observed.T]
        # At the observed length, a feature's sum is its partial correlation, scaled.
        return [
            v * length / np.maximum(np.linalg.norm(v, axis=0), 1e-300)
            for v, length in zip(drawn, self._lengths, strict=True)
        ]


class WildBootstrap(_Regression):
    """Gives each cluster's part of the contrasts a random sign.

    With several groupings, such as subjects and blocks of time, each has signs of its
    own and the draws are added. So are their variances, which errs on the safe side.
    """

    def __init__(self, design: WeightedUnits) -> None:
        super().__init__(design)
        self._row_counts = design.row_counts
        self._groupings = [
            np.unique(codes, return_inverse=True)[1] for codes in design.groupings.T
        ] or [np.arange(len(design.labels))]
        # Their shape is (classes, groupings, units).
        self._amplitudes = np.array(
            [
                [self._corrected(contrast, codes) for codes in self._groupings]
                for contrast in self._observed.T
            ]
        )
        as_bootstrapped = [
            sparse.vstack(list(map(_by_cluster, self._groupings, of_class)), "csr")
            for of_class in self._amplitudes
        ]
        # That alone would be too small for a rare value that happens to occur only in
        # rows of little weight. This is the variance if weights tell nothing of values.
        pooled = (self._amplitudes**2).sum(axis=1) @ design.squares
        pooled /= (design.squares / design.sizes).sum()
        self._loads = [as_bootstrapped, self._for_all_units(pooled)]

    def _corrected(self, contrast: Floats, clusters: Ints) -> Floats:
        """Enlarge the contrast of the clusters that have leverage, or much weight."""
        scaled = contrast * self._roots[:, 0]
        fitted = _by_cluster(clusters, scaled) @ self._axes
        lengths = np.maximum(np.bincount(clusters, scaled**2), 1e-300)
        leverages = np.minimum(row_squares(fitted) / lengths, MOST_LEVERAGE)
        # Heavy rows may be missing by chance, but a cluster's number of rows is given.
        totals = np.bincount(clusters, np.abs(contrast) * self.design.sizes)
        shares = (totals / np.bincount(clusters, self._row_counts)) ** 2
        excess = (shares - shares.mean()) / max(shares.sum(), 1e-300)
        inflation = np.sqrt(np.clip(1 + _INFLATION_SLOPE * excess, 1, _MOST_INFLATION))
        return np.asarray(contrast * (inflation / (1 - leverages))[clusters])

    def _draw(self, count: int, rng: np.random.Generator) -> list[Floats]:
        starts = np.cumsum([0, *(codes.max() + 1 for codes in self._groupings)])
        signs = np.where(rng.random((count, starts[-1])) < 0.5, -1.0, 1.0).T
        by_unit = signs[np.array(self._groupings) + starts[:-1, None]]
        return [
            self._project(np.einsum("gu,gud->ud", amplitudes, by_unit))
            for amplitudes in self._amplitudes
        ]
