"""What a statistic is, and the witnesses that it may offer for the effect size."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ..._core.permutation.sums import FeatureSums, Labelings
from ..._design.resampling import Resampler
from ..._features.kernels import Gaussian
from ..._input.reading.tables import Table
from ..._typing import Floats, Ints


class Witness(Protocol):
    """A way to learn, from labelled rows, a score that is higher in the second sample.

    Each column of `contrasts` is one training set: its entries sum to 1 over the
    second sample and to -1 over the first, and are 0 on the rows left out.
    """

    def __call__(self, contrasts: Floats) -> Floats:
        """Return every row's score under each training set."""


class PortableWitness(Witness, Protocol):
    """A witness on the pilot that can also score other rows.

    Of two that do equally well, the one with the lower `complexity` is chosen.
    """

    @property
    def complexity(self) -> int: ...

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        """Return the same scores as a function of other rows. It must pickle."""


class Part:
    """Some units of a test, and their own resampler. It shares the test's features."""

    def __init__(self, units: Ints, resampler: Resampler) -> None:
        self.units, self.resampler = units, resampler
        self._known: dict[FeatureSums, FeatureSums] = {}

    def standardise(self, sums: FeatureSums, *, pooled: bool = False) -> FeatureSums:
        """Return some features as they vary among these units."""
        if sums not in self._known:
            by_unit = sums.of_units(self.units)
            self._known[sums] = self.resampler.standardise(
                by_unit, sums.dtype, pooled=pooled
            )
        return self._known[sums]


class Statistic(Protocol):
    """A number for each labeling, which grows with the difference between the samples.

    Subclasses inherit the defaults below.

    Attributes
    ----------
    name, weight : its key in `member_pvalues`, and its weight in the combination.
    width : the cells per labeling in its largest temporary array.
    needs_refit : whether each labeling takes a fit of its own. Such work is spread
        over `n_jobs`, so the statistic must pickle.
    witnesses : the rules that it suggests for telling the samples apart.
    kernel : that of a maximum mean discrepancy, which a fitted test may predict with.
    """

    name: str = ""
    weight: float = 1.0
    width: int = 1
    needs_refit: bool = False
    witnesses: Sequence[PortableWitness] = ()
    kernel: Gaussian | None = None

    def __call__(self, batch: Labelings) -> Floats:
        """Return the value for each labeling of the batch."""

    def among(self, part: "Part") -> "Statistic | None":
        """Return the statistic on some units; None if it does not carry over."""
        return None

    def tie_tolerance(self, values: Floats) -> Floats:
        """Return how far below each value another may lie, and still be a tie."""
        return np.asarray(1e-9 * np.abs(values).max())
