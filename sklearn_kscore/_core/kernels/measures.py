"""How far apart two projected samples are, for many labelings at once."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Floats
from ...risks import Risk
from ..memory import slices
from .densities import Density, Gaussians, SampleCounts, fit_density

MEASURES = ("kd", "bkd", "mmd")


@dataclass(frozen=True)
class Measure:
    """The checked parameters that turn projections into a divergence."""

    name: str
    density: str
    risk: Risk

    def fit(self, points: Floats, samples: SampleCounts, floor: float) -> Density:
        """Model the projected samples."""
        return fit_density(self.density, points, samples, floor)

    def __call__(self, points: Floats, samples: SampleCounts, floor: float) -> Floats:
        """Return one divergence per column of `points`."""
        parts = []
        for cut in slices(points.shape[1], max(len(points), 512), 2**18):
            some = SampleCounts(samples.negative[:, cut], samples.positive[:, cut])
            parts.append(self._measure(points[:, cut], some, floor))
        return np.concatenate(parts)

    def _measure(self, points: Floats, samples: SampleCounts, floor: float) -> Floats:
        if self.name == "mmd":
            means = samples.means(points - points.mean(axis=0))
            return np.asarray((means[1] - means[0]) ** 2)
        if self.name == "bkd":
            return -np.expm1(-Gaussians.fit(points, samples, floor).bhattacharyya()) / 2
        log_odds = self.fit(points, samples, floor).log_odds(points)
        # C is symmetric, and the smaller of the two probabilities has more digits.
        odds = np.exp(-np.abs(log_odds))
        gain = self.risk(np.array([0.5])) - self.risk(odds / (1 + odds))
        return np.asarray(np.maximum(samples.means(gain).mean(axis=0), 0))
