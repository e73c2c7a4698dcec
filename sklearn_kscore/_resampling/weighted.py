"""Random signs on the units' contributions, for rows that have weights.

The weighted gap in a feature is a sum of independent terms. Once the feature is
centred, and freed of any covariates, each has mean 0 under the null hypothesis. Random
signs then imitate the sum's distribution: the wild bootstrap. The centring is moved
from the features to the contrasts, so that no statistic needs to know of it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._core.permutation.labelings import Design, WeightedDesign
from .._core.permutation.sums import FeatureSums, Labelings
from .._typing import Floats, Ints, Matrix
from .exchangeable import Exchangeable

# Residuals are scaled up by their leverage, as in MacKinnon and White's HC3.
_MOST_LEVERAGE = 0.5
# A sample tends to lack some of the rare, heavy rows that it could have had. So a unit
# with a twentieth of the variance, or more, counts three times.
_CAUTION = 40


class _Contrasts(Labelings):
    """Labelings that exist only as one matrix of contrasts per compared class."""

    def __init__(self, design: Design, contrasts: list[Floats]) -> None:
        shape = contrasts[0].shape
        super().__init__(design, np.broadcast_to(design.labels[:, None], shape))
        self._contrasts = contrasts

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
        caution = np.sqrt(1 + np.clip(_CAUTION * excess, 0, 2))
        self._sizes = self._observed * caution / (1 - leverages)[:, None]
        # A feature's variance is a weighted sum of its squared residuals per weight.
        # The first weights give that of the flips. The second give what it would be if
        # the feature had nothing to do with the weights.
        as_flipped = self._sizes.T**2 * design.sizes
        as_pooled = (
            design.squares @ self._sizes**2 / (design.squares / design.sizes).sum()
        )
        self._loads = np.vstack([as_flipped, np.outer(as_pooled, np.ones(len(basis)))])

    def _project(self, contrasts: Matrix) -> Floats:
        """Make contrasts blind to whatever the covariates predict."""
        fitted = self._axes @ (self._axes.T @ (contrasts * self._roots))
        return np.asarray(contrasts - fitted / self._roots)

    def n_draws(self, n_resamples: int) -> int:
        return n_resamples + 1

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        for start in range(0, n_resamples + 1, size):
            count = min(size, n_resamples + 1 - start)
            signs = np.where(rng.random((count, len(self._sizes))) < 0.5, -1.0, 1.0).T
            contrasts = [self._project(signs * own[:, None]) for own in self._sizes.T]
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

        The flips alone would trust a rare value that only light rows happen to have.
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
