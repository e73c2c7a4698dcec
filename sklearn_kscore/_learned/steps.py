"""Step functions of single columns, which add detail that the landmarks miss.

Many rows can show that one exact amount or one rare category matters. Each bin of a
column gets a random effect, fitted to what the kernel has left unexplained.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._storage import stored
from .._typing import Floats, Ints

# As many bins as scikit-learn's boosted trees use, so that a code fits in one byte.
_BINS = 255
# A bin's mean is shrunk as if it held this many more rows with a residual of 0. Each
# column takes the most likely of these values.
_PRIOR_ROWS = np.geomspace(1, 10_000, 9)[:, None]
# Twice the log likelihood ratio that a column needs. This is the 1% point for testing a
# variance component, whose null distribution is half 0 and half chi-squared.
_LEAST_GAIN = 5.4


@stored("Bins")
@dataclass(frozen=True)
class Bins:
    """The bins of the part that has the features from `start` to `stop`."""

    start: int
    stop: int
    edges: Floats

    @classmethod
    def of(cls, features: Floats, start: int, stop: int) -> "Bins":
        """Put the edges between the distinct values, evenly by their number."""
        values = np.unique(_as_number(features[:, start:stop]).round(9))
        between = (values[1:] + values[:-1]) / 2
        n_edges = min(len(between), _BINS)
        picks = np.linspace(0, len(between) - 1, n_edges).astype(np.intp)
        return cls(start, stop, between[picks])

    def __call__(self, features: Floats) -> Ints:
        """Return each row's bin."""
        numbers = _as_number(features[:, self.start : self.stop])
        return np.searchsorted(self.edges, numbers).astype(np.uint8)


def _as_number(features: Floats) -> Floats:
    """Return a single feature as it is, and one-hot features as one code."""
    return features @ np.arange(1.0, features.shape[1] + 1)


def fit_steps(
    codes: Ints, residuals: Floats, precisions: Floats
) -> Iterator[tuple[int, Floats]]:
    """Yield each row of `codes` that explains some residuals, and its bins' effects.

    The effects are subtracted from `residuals` in place.
    """
    for at, own in enumerate(codes):
        weighted = precisions[:, None] * residuals
        sizes = np.bincount(own, precisions, _BINS + 1)
        sums = np.column_stack([np.bincount(own, r, _BINS + 1) for r in weighted.T])
        # The expected squared sum of a bin under pure noise, per unit of its size.
        noise = np.vdot(weighted, weighted) / sizes.sum() + 1e-300
        squares = (sums**2).sum(axis=1) / noise
        gains = squares / (sizes + _PRIOR_ROWS) - np.log1p(sizes / _PRIOR_ROWS)
        if (gains := gains.sum(axis=1)).max() > _LEAST_GAIN:
            effects = sums / (sizes + _PRIOR_ROWS[gains.argmax()])[:, None]
            residuals -= effects[own]
            yield at, effects
