"""Estimate autocorrelation times from the low frequencies of many features at once.

The variance of a long block's mean is the spectrum near frequency 0. Blocks are long
enough where the spectrum has levelled off, at whatever lags the dependence lies. A fit
of "autoregression plus white noise" by Whittle's likelihood finds that place.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtri

from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._typing import Floats

# Frequencies are pooled in bands of half an octave. These cover 2**32 steps.
_N_BANDS = 64
# The models that are fitted: times of decay in steps, a third of an octave apart, and
# the white noise's shares of the spectrum at 0. A finer grid would only cost time.
_DECAYS_PER_OCTAVE, _NOISE_SHARES = 3, np.r_[0, 2.0 ** -np.arange(0.5, 13, 0.75)]
# The level of one search for dependence. It is small, because a false find costs power
# and may bring a warning.
_FALSE_FINDS = 0.01
# No band counts for more than a slower one's upper confidence bound, which fails this
# seldom. A false trough would make the slower bands look like a peak.
_FALSE_TROUGHS = 1e-5
# A band also counts for at most this many times the mean of the slower ones, if they
# hold this many coefficients. One flat spectrum in twenty is cut by that bound.
_MOST_RISE, _FEWEST_COEFFICIENTS = 3, 8
# No band counts for less than this share of the mean. A cycle that repeats exactly
# leaves some bands empty. A series of 100 steps' autocorrelation time stays above it.
_FLOOR = 1e-3
# The deviance of three standard errors, the usual convention for being sure.
_SURE = 9


class Time(NamedTuple):
    """An autocorrelation time that is `likely`, and one that it is `sure` to reach."""

    likely: float = 0.0
    sure: float = 0.0
    subject: str = ""

    def scaled(self, step: float) -> "Time":
        """Return the time in rows, if it was measured in steps of so many."""
        return Time(self.likely * step, self.sure * step, self.subject)


class Spectrum:
    """The squared cosine coefficients of some features, pooled over series by band."""

    def __init__(self, n_features: int) -> None:
        self._energies = np.zeros((_N_BANDS, n_features))
        self._counts, self._frequencies = np.zeros((2, _N_BANDS))
        self._concentrations, self._cumulants = np.zeros((2, n_features))

    def add(self, series: Floats) -> None:
        """Take in an array of shape (steps, series, features). Means do not count."""
        n_steps, n_series, n_features = series.shape
        frequencies = np.arange(1, n_steps) / n_steps
        bands = (-2 * np.log2(frequencies)).astype(np.intp)
        pooling = membership(bands, _N_BANDS, np.float64)
        self._counts += n_series * pooling.sum(axis=1)
        self._frequencies += n_series * np.pi * (pooling @ frequencies)
        for cut in slices(n_features, n_steps * n_series, 2**20):
            moves = series[:, :, cut] - series[:1, :, cut]
            squares = fft.dct(moves, axis=0, norm="ortho")[1:] ** 2
            energies = pooling @ squares.sum(axis=1)
            self._energies[:, cut] += energies
            n_coefficients = max(len(bands) * n_series, 1)
            normal = energies.sum(axis=0) ** 2 / n_coefficients
            self._concentrations[cut] += normal
            squares = np.square(moves - moves.mean(axis=0), dtype=np.float64)
            self._cumulants[cut] += (
                np.einsum("ijk,ijk->k", squares, squares) - 3 * normal
            )

    def longest_time(self, step: float, n_searches: int = 1) -> tuple[Time, int]:
        """Return the longest time in rows, given those of a `step`, and its feature.

        The largest of many noisy estimates would be far too long. So the feature is the
        one whose lower confidence bound is largest, and the time is 0 if no bound is
        above 0. The bounds allow for all features, in `n_searches` such spectra.
        """
        used = np.flatnonzero(self._counts)[::-1]  # the slowest band first
        if not (len(used) and self._energies.any()):
            return Time(), 0
        counts = self._counts[used]
        energies = _without_cycles(self._energies[used], counts)
        shapes, times = _models(self._frequencies[used] / counts)
        times *= step
        # A feature that varies in only one sample has only that sample's coefficients
        # to show for it. This is Kish's design effect, by which deviances are too high.
        totals = np.maximum(self._energies.sum(axis=0) ** 2, 1e-300)
        inflations = counts.sum() * self._concentrations / totals
        margin = 2 * np.log(energies.shape[1] * n_searches / _FALSE_FINDS)
        # A feature of m rare events has a rarity of 1 / m, and two of them that meet by
        # chance would pass for dependence. Bernstein's inequality allows for that.
        rarities = self._cumulants.clip(0) / totals
        best = 0.0, Time(), 0
        # Quick dependence would drown a weak, slow one. So the fit is repeated, with
        # one more octave left out each time.
        for end in range(len(used), 2, -2):
            bands = energies[:end], counts[:end], shapes[:end]
            tails = (1 + rarities * np.sqrt(margin * counts[:end].sum()) / 6) ** 2
            best = max(best, _fit(*bands, times, margin, inflations * tails))
        return best[1:]


def _without_cycles(energies: Floats, counts: Floats) -> Floats:
    """Cut the peaks that lie away from frequency 0. A cycle cancels within a block."""
    floors = _FLOOR * np.outer(counts, energies.sum(axis=0) / counts.sum())
    energies = np.maximum(energies, floors)
    ceilings = np.minimum.accumulate(
        energies / np.c_[chdtri(counts, 1 - _FALSE_TROUGHS)]
    )
    energies = np.minimum(energies, counts[:, None] * ceilings)
    total = np.zeros(energies.shape[1])
    for band, n_slower in enumerate(counts.cumsum() - counts):
        if n_slower >= _FEWEST_COEFFICIENTS:
            most = _MOST_RISE * counts[band] * total / n_slower
            energies[band] = np.minimum(energies[band], most)
        total += energies[band]
    return np.asarray(energies)


def _models(frequencies: Floats) -> tuple[Floats, Floats]:
    """Return each model's spectrum by band, and its time. The first is white noise.

    A step holds the sum of a process whose autocorrelation decays at some rate. The
    time is twice the mean lag, weighted by the autocorrelations.
    """
    octaves = np.arange(-1, 1 + np.log2(np.pi / frequencies[0]), 1 / _DECAYS_PER_OCTAVE)
    rates, noise = map(np.ravel, np.meshgrid(2**-octaves, _NOISE_SHARES))
    rates, noise = np.r_[1, rates], np.r_[1, noise]
    quickness = np.sin(frequencies[:, None] / 2) ** 2
    ratios = np.sinh(rates) / rates
    slow = 1 - ratios * quickness / (np.sinh(rates / 2) ** 2 + quickness)
    times = 2 * (1 - noise) / rates
    order = np.argsort(times)
    return (noise + (1 - noise) * slow)[:, order], times[order]


def _fit(
    energies: Floats,
    counts: Floats,
    shapes: Floats,
    times: Floats,
    margin: float,
    inflations: Floats,
) -> tuple[float, Time, int]:
    """Return the largest lower bound on a time, the time itself, and the feature."""
    best = 0.0, Time(), 0
    n, varying = counts.sum(), np.flatnonzero(energies.any(axis=0))
    levels = energies[:, varying] / energies[:, varying].sum(axis=0) * n
    # No model gains more on white noise than one that fits every band.
    gains = -counts @ np.log(levels / counts[:, None])
    uneven = np.flatnonzero(gains > margin * inflations[varying])
    inverses = np.exp(counts @ np.log(shapes) / n) / shapes
    for cut in slices(len(uneven), len(times)):
        # The deviance is n times the log of these.
        misfits = levels[:, uneven[cut]].T @ inverses
        least = misfits.min(axis=1, keepdims=True)
        scales = inflations[varying[uneven[cut]], None] / n
        bounds = times[(misfits <= least * np.exp(margin * scales)).argmax(axis=1)]
        at = bounds.argmax()
        if bounds[at] > best[0]:
            fits = misfits[at] <= least[at] * np.exp(np.c_[[0, _SURE]] * scales[at])
            time = Time(*times[fits.argmax(axis=1)].tolist())
            best = float(bounds[at]), time, int(varying[uneven[cut][at]])
    return best
