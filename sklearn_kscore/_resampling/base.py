"""What a way of resampling provides."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from .._core.permutation.labelings import Design
from .._core.permutation.sums import FeatureSums, Labelings
from .._typing import Ints, Matrix


class Resampler(Protocol):
    """Draws the labels that a design's units could have had under the null hypothesis.

    `is_exact` says that the observed labeling is exactly as likely as each other one.
    """

    design: Design
    is_exact: bool

    def n_draws(self, n_resamples: int) -> int:
        """Return how many labelings `batches` yields, the observed one included."""

    def batches(
        self, n_resamples: int, rng: np.random.Generator, size: int
    ) -> Iterator[Labelings]:
        """Yield the observed labeling and then the others, `size` at a time.

        The sequence must not depend on `size`.
        """

    def standardise(self, sums: Matrix, dtype: type, *, pooled: bool) -> FeatureSums:
        """Centre and scale features that are summed by unit, for these labelings."""

    def folds(self, rng: np.random.Generator) -> tuple[Ints, int]:
        """Return each unit's fold for cross-fitting, and the number of folds."""
