"""Fisher's discriminants, for changes that are spread over many columns.

Trees miss those. The features are the columns' terms, the numbers' squares, the squares
of principal components, Gaussian kernels around landmarks, or kernels around the
centre, which read a row's radius. Unlike the test's own features, they store no row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._core.columns import column_basis
from .._core.permutation.labelings import membership
from .._features.tallies import FEWEST_ROWS
from .._storage import stored
from .._typing import Floats, Ints
from .bins import ColumnBins
from .trees import Codes

# This bounds the time: the indicators of categories in all, and in one column.
_ALL_LEVELS, _MOST_LEVELS = 500, 16
# Beside the ridge that the number of features calls for, this keeps twins solvable.
_LEAST_RIDGE = 1e-3
# The test has as many landmarks, and its widths span the same shares of the typical
# squared distance. Each landmark is the mean of about so many rows or more.
_LANDMARKS, _WIDTHS, _ROWS_PER_LANDMARK = 256, (1 / 2, 1 / 8), 30
# Kernels of these widths around the centre span the smooth functions of the radius.
_RADIAL_WIDTHS = tuple(2.0**power for power in range(-4, 2))
# Dependence shows most in the widest and the narrowest components, so many of each.
_COMPONENTS = 16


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

    def features(self, codes: Codes) -> Floats:
        """Return what the weights multiply, with shape (features, rows)."""
        pairs = zip(self.owners, self.basis, strict=True)
        terms = np.array([term.take(codes[j]) for j, term in pairs])
        if self.axes is not None:
            return np.asarray((self.axes @ terms) ** 2)
        if self.landmarks is None:
            return terms
        distances = _distances(self.landmarks, terms)
        # Far kernels are cut off, since arithmetic on tiny numbers is slow.
        return np.vstack([np.exp(-np.minimum(distances / w, 20)) for w in self.widths])

    def scores(self, codes: Codes) -> Floats:
        """Return a score for each row, which is positive if it favours sample 1."""
        assert self.weights is not None
        return np.asarray(self.weights @ self.features(codes) - self.offset)

    def learner(self, codes: Codes) -> Callable[[Floats], "Discriminant"]:
        """Return the function that fits the weights to a contrast of these rows."""
        features, n_rows = self.features(codes), codes.shape[1]
        means, spreads = features.mean(axis=1), features.std(axis=1) + 1e-6
        features = (features - means[:, None]) / spreads[:, None]
        # The covariance uses no labels, so all rows may inform it.
        covariance = (features @ features.T).astype(np.float64) / n_rows
        covariance += (_LEAST_RIDGE + len(means) / n_rows) * np.eye(len(means))
        inverse = np.linalg.inv(covariance)

        def learn(contrast: Floats) -> Discriminant:
            sides = np.array([contrast, np.abs(contrast) / 2], np.float32)
            gaps, middle = sides @ features.T
            # Kernels overlap too much for their gaps to be shrunk as if independent.
            if self.landmarks is None:
                gaps = _shrunk(gaps, float(contrast @ contrast))
            weights = inverse @ gaps / spreads
            offset = float(weights @ (means + spreads * middle))
            return replace(self, weights=weights, offset=offset)

        return learn


def _shrunk(gaps: Floats, noise: float) -> Floats:
    """Shrink the differences in mean towards their average, as James and Stein do."""
    excess = noise * max(1 - 3 / len(gaps), 0) / (float(gaps.var()) + 1e-30)
    # A tenth always stays, so that the direction is not lost where all may be noise.
    return np.asarray(gaps.mean() + max(1 - excess, 0.1) * (gaps - gaps.mean()))


def discriminants(codes: Codes, bins: ColumnBins) -> Iterator[Discriminant]:
    """Yield the sorts that draw on two columns or more, as yet without weights."""
    linear, squares = _terms(codes, bins)
    if len(set(squares.owners)) > 1:
        yield squares
    if len(set(linear.owners)) < 2:
        return
    yield linear
    terms = linear.features(codes)
    variances, axes = np.linalg.eigh(terms @ terms.T / terms.shape[1])
    # The indicators of one column add up to a constant, which is no component.
    at = np.flatnonzero(variances > _LEAST_RIDGE * variances.mean())
    at = np.union1d(at[:_COMPONENTS], at[-_COMPONENTS:])
    yield replace(linear, axes=(axes[:, at] / np.sqrt(variances[at])).T)

    typical = 2 * float(variances.sum())
    centre = np.zeros((1, len(terms)), np.float32)
    for landmarks, shares in (centre, _RADIAL_WIDTHS), (_landmarks(terms), _WIDTHS):
        widths = tuple(typical * share for share in shares)
        yield replace(linear, landmarks=landmarks, widths=widths)


def _terms(codes: Codes, bins: ColumnBins) -> tuple[Discriminant, Discriminant]:
    """Tabulate each column's basis by bin. The numbers' squares are kept apart."""
    owners, basis, is_square = [], [], []
    n_levels = int(np.clip(_ALL_LEVELS // len(codes), 1, _MOST_LEVELS))
    empty_codes = bins.empty_codes
    for j, column in enumerate(codes):
        cells = np.where(column == empty_codes[j], np.nan, column.astype(np.float64))
        regressors = column_basis(
            cells, not bins.is_ordered[j], most_levels=n_levels, with_value=False
        )
        for place, regressor in enumerate(regressors):
            if regressor.var() > 1e-9:
                by_bin = np.zeros(empty_codes.max() + 1, np.float32)
                by_bin[column] = regressor - regressor.mean()
                owners.append(j)
                basis.append(by_bin)
                is_square.append(bins.is_ordered[j] and place == 2)
    linear, squares = (
        Discriminant(np.array(owners, np.intp)[kept], np.array(basis)[kept])
        for kept in (~np.array(is_square, bool), np.array(is_square, bool))
    )
    return linear, squares


def _landmarks(terms: Floats) -> Floats:
    """Take one step of k-means from the first rows, so that no row is stored."""
    count = min(_LANDMARKS, terms.shape[1] // _ROWS_PER_LANDMARK + 1)
    nearest = _distances(terms[:, :count].T, terms).argmin(axis=0)
    sizes = np.bincount(nearest, minlength=count)
    sums, kept = membership(nearest, count) @ terms.T, sizes >= FEWEST_ROWS
    return np.asarray(sums[kept] / sizes[kept, None], np.float32)


def _distances(landmarks: Floats, terms: Floats) -> Floats:
    lengths = (landmarks**2).sum(axis=1)[:, None]
    return np.asarray(lengths - 2 * landmarks @ terms + (terms**2).sum(axis=0))
