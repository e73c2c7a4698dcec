"""The densities of projected rows, and the measures that compare them.

Projections have shape (points, labelings). `floor` is added to every variance:
without it, nearly every labeling of wide data looks perfectly separated.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import fft, optimize, special

from ..._storage import stored
from ..._typing import Floats
from ...risks import Risk
from ..matrices import column_dots
from ..memory import slices

DENSITIES = ("gaussian", "histogram", "kde")
# The densities are computed on a grid of about this many cells, a time budget.
_GRID_CELLS = 512
# At this slope every probability is close to 1/2, but the rows still keep their order.
_LEAST_SLOPE = 1e-3
MEASURES = ("kd", "bkd", "mmd")


@dataclass(frozen=True)
class SampleCounts:
    """How many rows of each sample sit at each point, per labeling."""

    negative: Floats
    positive: Floats

    @property
    def sizes(self) -> Floats:
        """The two sample sizes, with shape (2, labelings)."""
        return np.array([self.negative.sum(axis=0), self.positive.sum(axis=0)])

    def means(self, values: Floats) -> Floats:
        """Return each sample's mean of `values`, with shape (2, labelings)."""
        sums = [column_dots(side, values) for side in (self.negative, self.positive)]
        return np.asarray(sums / self.sizes)


@stored("Gaussians")
@dataclass(frozen=True)
class Gaussians:
    """Two normal distributions. Both fields have shape (2, labelings)."""

    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, points: Floats, samples: SampleCounts, floor: float) -> "Gaussians":
        """Match each sample's mean and widened variance."""
        centre = points.mean(axis=0)
        centred = points - centre
        means = samples.means(centred)
        centred *= centred
        variances = np.maximum(samples.means(centred) - means**2, 0) + floor
        # With all rows equal the floor is 0 too, and any common variance will do.
        return cls(means + centre, np.where(variances > 0, variances, 1.0))

    def log_odds(self, points: Floats) -> Floats:
        (m0, m1), (v0, v1) = self.means, self.variances
        offsets = points - m0
        odds: Floats = offsets * (0.5 / v0 - 0.5 / v1)
        odds += (m1 - m0) / v1
        odds *= offsets
        odds += 0.5 * (np.log(v0 / v1) - (m1 - m0) ** 2 / v1)
        return odds

    def bhattacharyya(self) -> Floats:
        """Return the Bhattacharyya distance."""
        (m0, m1), (v0, v1) = self.means, self.variances
        shape = np.log1p((v0 - v1) ** 2 / (4 * v0 * v1))
        return np.asarray((shape + (m1 - m0) ** 2 / (v0 + v1)) / 4)


@stored("Logistic")
@dataclass(frozen=True)
class Logistic:
    """Log odds that rise linearly, as those of two Gaussians with one variance do.

    They are fitted to the labels of one labeling, by Platt's method. So they stay
    calibrated where the samples are not normal, as near the bounds of a projection.
    """

    slope: float
    intercept: float

    @classmethod
    def fit(cls, points: Floats, samples: SampleCounts) -> "Logistic":
        """Minimise the log loss, in which each sample weighs one half."""
        centre, unit = points.mean(), points.std() or 1.0
        design = np.c_[(points - centre) / unit, np.ones(len(points))]
        sides = np.c_[samples.negative, samples.positive]
        # Laplace's rule of succession keeps the slope finite if the samples separate.
        smoothing = 1 / (sides.sum(axis=0).min() + 2)
        shares = sides / sides.sum(axis=0)
        weights, positive = shares.sum(axis=1), shares @ [smoothing, 1 - smoothing]

        def loss(parameters: Floats) -> tuple[float, Floats]:
            odds = design @ parameters
            value = weights @ np.logaddexp(0, odds) - positive @ odds
            return float(value), (weights * special.expit(odds) - positive) @ design

        bounds = [(_LEAST_SLOPE, None), (None, None)]
        slope, shift = optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=bounds).x
        # Chance alone gives some slope, and twice the usual variance of it where folds
        # share training rows. James and Stein's factor takes that much off.
        gain = loss(np.zeros(2))[0] - loss(np.array([slope, shift]))[0]
        z_squared = 4 * gain / np.sum(1 / sides.sum(axis=0))
        kept = max(1 - 2 / max(z_squared, 2), _LEAST_SLOPE / slope)
        slope, shift = kept * slope, kept * shift
        return cls(float(slope / unit), float(shift - slope * centre / unit))

    def log_odds(self, points: Floats) -> Floats:
        return self.slope * points + self.intercept


@stored("Tabulated")
@dataclass(frozen=True)
class Tabulated:
    """Log odds on equal cells from `low` over `span`, constant beyond them."""

    low: Floats
    span: Floats
    table: Floats
    interpolate: bool

    def log_odds(self, points: Floats) -> Floats:
        n_cells = len(self.table)
        position = (points - self.low) * (n_cells / self.span)
        if not self.interpolate:
            cells = np.clip(position, 0, n_cells - 1).astype(np.intp)
            return np.take_along_axis(self.table, cells, axis=0)
        cells, beyond = _between_centres(position, n_cells)
        left = np.take_along_axis(self.table, cells, axis=0)
        right = np.take_along_axis(self.table, cells + 1, axis=0)
        return left + beyond * (right - left)


# Two fitted densities. `log_odds` is the log of the positive over the negative one.
Density: TypeAlias = Gaussians | Logistic | Tabulated


def _between_centres(position: Floats, n_cells: int) -> tuple[np.ndarray, Floats]:
    """Return the cell whose centre lies left of each position, and how far left."""
    position = np.clip(position - 0.5, 0, n_cells - 1)
    cells = np.minimum(position.astype(np.intp), n_cells - 2)
    return cells, position - cells


def _tabulate(
    points: Floats, samples: SampleCounts, blur: Floats, n_bins: int | None
) -> Tabulated:
    """Blur each sample on a fine grid. `n_bins` pools the grid into a histogram."""
    margin = np.sqrt(blur.max(axis=0)) * (3 if n_bins is None else 1)
    low = points.min(axis=0) - margin
    span = points.max(axis=0) + margin - low
    span[span == 0] = 1
    n_cells = _GRID_CELLS if n_bins is None else n_bins * (_GRID_CELLS // n_bins + 1)
    width = points.shape[1]
    cells, beyond = _between_centres((points - low) * (n_cells / span), n_cells)
    flat = (cells * width + np.arange(width)).ravel()
    frequencies = np.pi * np.arange(n_cells)[:, None] / span

    logs = []
    sides = samples.negative, samples.positive
    for counts, size, variance in zip(sides, samples.sizes, blur, strict=True):
        mass = np.bincount(flat, (counts * (1 - beyond)).ravel(), n_cells * width)
        mass += np.bincount(flat + width, (counts * beyond).ravel(), n_cells * width)
        # The cosine transform reflects at the ends, so no mass is lost.
        spectrum = fft.dct(mass.reshape(n_cells, width) / size, axis=0)
        shares = fft.idct(spectrum * np.exp(-variance * frequencies**2 / 2), axis=0)
        # A thin uniform background keeps the odds finite, and 1 far from all rows.
        shares = np.maximum(shares, 0) + 1 / (n_cells * samples.sizes.sum(axis=0))
        if n_bins is not None:
            shares = shares.reshape(n_bins, -1, width).sum(axis=1)
        logs.append(np.log(shares))
    return Tabulated(low, span, logs[1] - logs[0], interpolate=n_bins is None)


def fit_density(
    name: str, points: Floats, samples: SampleCounts, floor: float
) -> Density:
    """Model both samples of every labeling."""
    if name == "logistic":
        return Logistic.fit(points, samples)
    sizes = samples.sizes
    if name == "histogram":
        # Rice's rule, made odd so that a point of symmetry is on no edge.
        n_bins = 2 * int(np.cbrt(sizes[:, 0].sum() / 2) + 1e-9) + 1
        return _tabulate(points, samples, np.full(sizes.shape, floor), n_bins)
    gaussians = Gaussians.fit(points, samples, floor)
    if name == "gaussian":
        return gaussians
    silverman = gaussians.variances * (0.75 * sizes) ** -0.4
    return _tabulate(points, samples, silverman + floor, None)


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
