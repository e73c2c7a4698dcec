"""Fisher's discriminants, for changes that are spread over many columns.

BinnedTrees miss those. The features are the columns' terms, the numbers' squares, the
squares of principal components, Gaussian kernels around landmarks, or kernels around
the centre, which read a row's radius.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._core.permutation.labelings import membership
from ..._core.scores import scores_of_shares
from ..._features.tallies import FEWEST_ROWS
from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from .bins import Codes, ColumnBins

# This bounds the time: the indicators of categories in all, and in one column.
_ALL_LEVELS, _MOST_LEVELS = 500, 16
# Beside the ridge that the number of features calls for, this keeps twins solvable.
_LEAST_RIDGE = 1e-3
# The test has as many landmarks, and its widths span the same shares of the typical
# squared distance. Each landmark is the mean of about so many rows or more.
_LANDMARKS, _WIDTHS, _ROWS_PER_LANDMARK = 256, np.array([1 / 2, 1 / 8]), 30
# Kernels of these widths around the centre span the smooth functions of the radius.
_RADIAL_WIDTHS = 2.0 ** np.arange(-4, 2)
# Dependence shows most in the widest and the narrowest components, so many of each.
_COMPONENTS = 16
# This many rows tell which columns matter.
_GRADIENT_ROWS = 500


@stored("Discriminant")
@dataclass(frozen=True, eq=False)
class Discriminant:
    """A weighted sum of terms, of squares along `axes`, or of kernels at `landmarks`.

    Each term is a row of `basis`, with a value for each bin of its column in `owners`.
    """

    owners: Ints
    basis: Floats
    axes: Floats | None = None
    landmarks: Floats | None = None
    widths: tuple[float, ...] = ()
    weights: Floats | None = None
    offset: float = 0.0

    def terms(self, codes: Codes) -> Floats:
        """Return the terms, with shape (terms, rows)."""
        pairs = zip(self.owners, self.basis, strict=True)
        return np.array([term[codes[j]] for j, term in pairs])

    def features(self, codes: Codes) -> Floats:
        """Return what the weights multiply, with shape (features, rows)."""
        if self.axes is not None:
            return np.asarray((self.axes @ self.terms(codes)) ** 2)
        if self.landmarks is None:
            return self.terms(codes)
        distances = _distances(self.landmarks, self.terms(codes))
        # Far kernels are cut off, since arithmetic on tiny numbers is slow.
        return np.vstack([np.exp(-np.minimum(distances / w, 20)) for w in self.widths])

    def scores(self, codes: Codes) -> Floats:
        """Return a score for each row, which is positive if it favours table 1."""
        assert self.weights is not None
        return np.asarray(self.weights @ self.features(codes) - self.offset)

    def importances(self, codes: Codes) -> Floats:
        """Return how much the score varies along each column, in the first rows."""
        assert self.weights is not None
        codes = codes[:, :_GRADIENT_ROWS]
        terms, slopes = self.terms(codes), self.weights[:, None]
        if self.axes is not None:
            slopes = self.axes.T @ (slopes * (self.axes @ terms))
        if self.landmarks is not None:
            pulls = (slopes * self.features(codes)).reshape(
                len(self.widths), len(self.landmarks), -1
            )
            pulls = np.tensordot(1 / np.array(self.widths), pulls, 1)
            slopes = self.landmarks.T @ pulls - terms * pulls.sum(axis=0)
        sizes = (slopes**2).mean(axis=1) * terms.var(axis=1)
        return np.bincount(self.owners, sizes, len(codes)) * 1.0


def fit_discriminants(
    codes: Codes, is_second: Bools, trainings: list[Bools], bins: ColumnBins
) -> Iterator[list[Discriminant]]:
    """Yield each sort of discriminant, as fitted to each of some sets of rows."""
    for model in _unfitted(codes, bins):
        features = model.features(codes)
        means, spreads = features.mean(axis=1), features.std(axis=1) + 1e-6
        features = (features - means[:, None]) / spreads[:, None]
        # The covariance uses no labels, so all rows may inform it.
        covariance = (features @ features.T).astype(np.float64) / len(is_second)
        covariance += (_LEAST_RIDGE + len(means) / len(is_second)) * np.eye(len(means))
        leads, middles = [], []
        for rows in trainings:
            sides = np.array([rows & ~is_second, rows & is_second], np.float32)
            first, second = sides / sides.sum(axis=1, keepdims=True) @ features.T
            noise = (1 / sides.sum(axis=1)).sum() * (model.landmarks is None)
            leads.append(_shrunk(second - first, noise))
            middles.append(means + spreads * (first + second) / 2)
        solved = np.linalg.solve(covariance, np.transpose(leads)).T / spreads
        yield [
            replace(model, weights=weights, offset=float(weights @ middle))
            for weights, middle in zip(solved, middles, strict=True)
        ]


def _shrunk(leads: Floats, noise: float) -> Floats:
    """Shrink the differences in mean towards their average, as James and Stein do."""
    # A tenth always stays, so that the direction is not lost where all may be noise.
    kept = max(
        1 - noise * max(1 - 3 / len(leads), 0) / (float(leads.var()) + 1e-30), 0.1
    )
    return np.asarray(leads.mean() + kept * (leads - leads.mean()))


def _unfitted(codes: Codes, bins: ColumnBins) -> Iterator[Discriminant]:
    """Yield the sorts of features that draw on two columns or more."""
    plain, squares = (_terms(codes, bins, power) for power in (1, 2))
    yield from (own for own in (plain, squares) if len(set(own.owners)) > 1)
    if len(set(plain.owners)) < 2:
        return
    terms = plain.terms(codes)
    variances, axes = np.linalg.eigh(terms @ terms.T / terms.shape[1])
    # The indicators of one column add up to a constant, which is no component.
    at = np.flatnonzero(variances > _LEAST_RIDGE * variances.mean())
    at = np.union1d(at[:_COMPONENTS], at[-_COMPONENTS:])
    yield replace(plain, axes=(axes[:, at] / np.sqrt(variances[at])).T)
    typical = 2 * terms.var(axis=1).sum()
    centre = np.zeros((1, len(terms)), np.float32)
    yield replace(
        plain, landmarks=centre, widths=(*(typical * _RADIAL_WIDTHS).tolist(),)
    )
    # The rows are in random order. One step of k-means makes sure that none is stored.
    n_landmarks = min(_LANDMARKS, codes.shape[1] // _ROWS_PER_LANDMARK + 1)
    nearest = _distances(terms[:, :n_landmarks].T, terms).argmin(axis=0)
    counts = np.bincount(nearest, minlength=n_landmarks)
    sums, kept = membership(nearest, n_landmarks) @ terms.T, counts >= FEWEST_ROWS
    landmarks = (sums[kept] / counts[kept, None]).astype(np.float32)
    yield replace(plain, landmarks=landmarks, widths=(*(typical * _WIDTHS).tolist(),))


def _terms(codes: Codes, bins: ColumnBins, power: int) -> Discriminant:
    """Raise the numbers' normal scores to a power. The first has indicators too."""
    owners, basis = [], []
    n_levels = int(np.clip(_ALL_LEVELS // len(codes), 1, _MOST_LEVELS))
    for j, own in enumerate(codes):
        shares, forms = np.bincount(own, minlength=bins.count) / len(own), []
        levels = np.argsort(-shares, kind="stable")[:n_levels]
        if bins.is_ordered[j]:
            empty = len(bins.marks[j]) + 1
            filled, levels = shares[:empty] + 1e-9, np.array([empty])
            scores = scores_of_shares(filled / filled.sum()) ** power
            forms.append(np.r_[scores, np.zeros(bins.count - empty)])
        if power == 1:
            forms += [np.arange(bins.count) == level for level in levels]
        for centred in (form - shares @ form for form in forms):
            if shares @ centred**2 > 1e-9:
                owners.append(j)
                basis.append(centred)
    return Discriminant(np.array(owners, np.intp), np.array(basis, np.float32))


def _distances(landmarks: Floats, terms: Floats) -> Floats:
    lengths = (landmarks**2).sum(axis=1)[:, None]
    return np.asarray(lengths - 2 * landmarks @ terms + (terms**2).sum(axis=0))
