"""The wild bootstrap, for rows that have weights.

The weighted difference between the samples in a feature is a sum of independent terms,
one per unit. Once the feature is centred and the covariates are regressed out, each
term has mean 0 under the null hypothesis. Giving the terms random signs then imitates
the distribution of their sum. The regression is applied to the contrasts instead of the
features, which gives the same sums, so no statistic needs to know of it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._core.permutation.labelings import Design, WeightedDesign
from .._core.permutation.sums import FeatureSums, Labelings
from .._typing import Floats, Ints, Matrix
from .exchangeable import Exchangeable

# Residuals are divided by 1 - leverage, as in MacKinnon and White's HC3. The cap is a
# convention, which keeps that factor at 2 or less.
_MOST_LEVERAGE = 0.5
# A sample tends to lack some of the rare, heavy rows that it could have had, so the
# bootstrap underestimates the variance. A unit whose share of the variance exceeds the
# mean share therefore has it inflated, with this slope and up to this factor. Both are
# empirical. Without them, the strong weights of benchmarks/designs.py get twice as many
# false alarms.
_INFLATION_SLOPE, _MOST_INFLATION = 40, 3


class _Contrasts(Labelings):
    """Bootstrap draws, which have contrasts for each compared class but no labels."""

    def __init__(self, design: Design, contrasts: list[Floats]) -> None:
        shape = contrasts[0].shape
        super().__init__(design, np.broadcast_to(design.labels[:, None], shape))
        self._contrasts = contrasts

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
        inside = np.bincount(design.labels, design.sizes)[design.compared]
        return list((inside * (1 - inside / design.sizes.sum()))[:, None])


class WildBootstrap:
    """The `Resampler` for sampling weights, and for the weights of an adjustment."""

    is_exact = False

    def __init__(self, design: Design) -> None:
        assert isinstance(design, WeightedDesign)
        self.design: Design = design
        self._roots: Floats = np.sqrt(design.sizes)[:, None]
        basis = np.column_stack([design.sizes, design.covariates]) / self._roots
        axes, lengths, _ = np.linalg.svd(basis, full_matrices=False)
        self._axes = axes[:, lengths > 1e-7 * lengths[0]]
        leverages = np.minimum((self._axes**2).sum(axis=1), _MOST_LEVERAGE)
        self._observed = self._project(design.labels[:, None] == design.compared)
        shares = (self._observed * design.sizes[:, None]) ** 2
        excess = (shares - shares.mean(axis=0)) / np.maximum(shares.sum(axis=0), 1e-300)
        inflation = np.sqrt(np.clip(1 + _INFLATION_SLOPE * excess, 1, _MOST_INFLATION))
        self._amplitudes = self._observed * inflation / (1 - leverages)[:, None]
        # A feature's variance is a weighted sum of its squared residuals, and `_loads`
        # holds two sets of weights for it. The first gives the variance under the
        # random signs. The second gives the variance that the feature would have if it
        # were independent of the rows' weights.
        as_bootstrapped = self._amplitudes.T**2 * design.sizes
        as_pooled = (
            design.squares @ self._amplitudes**2 / (design.squares / design.sizes).sum()
        )
        as_pooled = np.outer(as_pooled, np.ones(len(basis)))
        self._loads = np.vstack([as_bootstrapped, as_pooled])

    def _project(self, contrasts: Matrix) -> Floats:
        """Regress the covariates out of the contrasts, by weighted least squares."""
        fitted = self._axes @ (self._axes.T @ (contrasts * self._roots))
        return np.asarray(contrasts - fitted / self._roots)

    def n_draws(self, n_resamples: int) -> int:
        return n_resamples + 1

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        for start in range(0, n_resamples + 1, size):
            count = min(size, n_resamples + 1 - start)
            signs = np.where(rng.random((count, len(self._roots))) < 0.5, -1.0, 1.0).T
            contrasts = [self._project(signs * a[:, None]) for a in self._amplitudes.T]
            if not start:
                for contrast, observed in zip(contrasts, self._observed.T, strict=True):
                    contrast[:, 0] = observed
            yield _Contrasts(self.design, contrasts)

    def standardise(self, sums: Matrix, dtype: type, *, pooled: bool) -> FeatureSums:
        return FeatureSums(
            self.design, sums, dtype, pooled=pooled, variances_of=self._variances
        )

    def _variances(self, sums: Matrix) -> Floats:
        """Return the larger of the two variances of each feature.

        The bootstrap's variance alone would be too small for a rare value that happens
        to occur only in rows of little weight.
        """
        sums, axes, roots = sums.astype(np.float64), self._axes, self._roots
        slopes = (axes / roots).T @ sums
        whole = (self._loads / self.design.sizes) @ (sums * sums)
        left = whole.copy()
        for row, load in zip(left, self._loads, strict=True):
            loaded = axes * load[:, None]
            overlap = (loaded.T @ axes) @ slopes - 2 * ((loaded / roots).T @ sums)
            row += (slopes * overlap).sum(axis=0)
        left[left < 1e-9 * whole] = 0
        return np.asarray(np.maximum(*np.split(left, 2)))

    def folds(self, rng: np.random.Generator) -> tuple[Ints, int]:
        return Exchangeable(self.design).folds(rng)
