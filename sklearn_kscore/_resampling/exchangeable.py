"""Permutations of units within their strata, which give exact p-values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._core.permutation.labelings import Design, ranks_within
from .._core.permutation.sums import FeatureSums, Labelings
from .._typing import Ints, Matrix

# The folds for cross-fitting, as many as scikit-learn takes by default.
_FOLDS = 5


@dataclass
class Exchangeable:
    """The `Resampler` for independent rows, groups and strata."""

    design: Design
    is_exact: bool = True

    def n_draws(self, n_resamples: int) -> int:
        return self.design.n_draws(n_resamples)

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        for labels in self.design.batches(n_resamples, rng, size):
            yield Labelings(self.design, labels)

    def standardise(self, sums: Matrix, dtype: type, *, pooled: bool) -> FeatureSums:
        return FeatureSums(self.design, sums, dtype, pooled=pooled)

    def folds(self, rng: np.random.Generator) -> tuple[Ints, int]:
        design = self.design
        # A stratum is cut into only as many parts as can each hold both samples.
        parts = np.minimum(design.counts.min(axis=1), _FOLDS)
        order = rng.permutation(len(parts))
        first = np.empty_like(parts)
        first[order] = parts[order].cumsum() - parts[order]
        ranks = ranks_within(2 * design.strata + design.labels, rng)
        n_folds = int(np.clip(parts.sum(), 1, _FOLDS))
        part = ranks % np.maximum(parts, 1)[design.strata]
        return (first[design.strata] + part) % n_folds, n_folds
