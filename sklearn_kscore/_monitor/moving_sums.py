"""Sums over the latest windows, which show a change that is slight but lasts."""

from dataclasses import dataclass

import numpy as np

from .._storage import stored
from .._typing import Floats, Ints
from .summaries import Summaries

# The numbers of windows that are summed.
LENGTHS = (2, 4, 8)
# One window counts for at most this many standard deviations.
_MOST_Z = 3
# These bound the time: the summaries that are followed, and the draws of the null.
_MOST_FOLLOWED, _DRAWS = 300, 2000


@stored("MovingSums")
@dataclass(frozen=True)
class MovingSums:
    """The `followed` summaries, their sums' `scales` by length, and the sums' null."""

    followed: Ints
    scales: Floats
    null: Floats
    in_history: Floats

    @classmethod
    def of(cls, summaries: Summaries, z: Floats, seed: int) -> "MovingSums":
        """Calibrate on the past windows' z-scores: in their order, and shuffled."""
        is_plain = np.array([rule.is_followed for rule in summaries.rules])
        order = np.argsort(-summaries.log_priors, kind="stable")
        followed = order[is_plain[order]][:_MOST_FOLLOWED]
        z, n = np.clip(z[:, followed], -_MOST_Z, _MOST_Z), len(z)
        drawn = np.random.default_rng(seed).integers(n, size=(LENGTHS[-1], _DRAWS))
        null, in_history, scales = np.zeros(_DRAWS), np.zeros(n), []
        for length in LENGTHS:
            sums = sum(np.roll(z, lag, axis=0) for lag in range(length)) / np.sqrt(
                length
            )
            # Where neighbouring windows are alike, their sums reach further.
            scale = np.maximum(np.sqrt((sums**2).mean(axis=0)), 1)
            in_history = np.maximum(in_history, np.abs(sums / scale).max(axis=1))
            shuffled = sum(z[rows] for rows in drawn[:length]) / np.sqrt(length)
            null = np.maximum(null, np.abs(shuffled).max(axis=1))
            # New windows also share the error of the history's mean.
            scales.append(scale * np.sqrt(length * (1 + length / n)))
        return cls(followed, np.array(scales), np.sort(null), in_history)

    def extended(self, recent: Floats, z: Floats) -> Floats:
        """Add a window's z-scores to those of the latest ones."""
        latest = np.clip(z[self.followed], -_MOST_Z, _MOST_Z)
        return np.vstack([recent, latest])[-LENGTHS[-1] :]

    def judge(self, recent: Floats) -> tuple[float, int, int, bool]:
        """Return the p-value, the summary, the sum's length, and whether it rose."""
        sums = np.array([recent[-n:].sum(axis=0) * (n <= len(recent)) for n in LENGTHS])
        sums /= self.scales
        i, j = np.unravel_index(np.abs(sums).argmax(), sums.shape)
        top, null = abs(sums[i, j]), self.null
        pvalue = (1 + np.count_nonzero(null >= top)) / (1 + len(null))
        pvalue *= np.exp(-max(top**2 - null[-1] ** 2, 0) / 2)
        pvalue = np.maximum(pvalue, np.mean(self.in_history >= top))
        return float(pvalue), int(self.followed[j]), LENGTHS[i], bool(sums[i, j] > 0)
