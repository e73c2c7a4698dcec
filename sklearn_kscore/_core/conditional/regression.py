"""Least squares on features that come in turn, and score tests of further ones.

Features and outputs have one row each, and one column for each row of the table.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ..._typing import Floats, Ints
from ..matrices import row_squares
from ..permutation.labelings import membership

# Of a feature with variance 1, less than this is taken for rounding error. So is less
# than this of an output.
_NEGLIGIBLE = 1e-5
# The cap on a unit's leverage only keeps its corrected residual finite.
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Regression:
    """A fit of some outputs, within strata.

    Attributes
    ----------
    axes : an orthonormal basis of the features so far, in blocks.
    outputs, residuals : the outputs have variance 1, and the fit leaves the residuals.
    priors : the share of the level that each output gets in a test.
    units : the sets of rows that depend on each other, if there are any.
    """

    axes: tuple[Floats, ...]
    outputs: Floats
    residuals: Floats
    priors: Floats
    strata: Ints
    units: Ints | None

    @classmethod
    def of(
        cls, outputs: Floats, priors: Floats, strata: Ints | None, units: Ints | None
    ) -> "Regression":
        """Return the fit without any features."""
        strata = np.zeros(outputs.shape[1], np.intp) if strata is None else strata
        fit = cls((), outputs, outputs, priors / priors.sum(), strata, units)
        return replace(fit, residuals=fit.left_of(outputs))

    @property
    def size(self) -> int:
        """The number of independent features."""
        return sum(map(len, self.axes))

    def left_of(self, features: Floats) -> Floats:
        """Return the residuals of some features."""
        if self.strata.any():
            sizes = np.maximum(np.bincount(self.strata), 1)
            means = features @ membership(self.strata, len(sizes)).T / sizes
            features = features - means[:, self.strata]
        else:
            features = features - features.mean(axis=1, keepdims=True, dtype=np.float64)
        for axes in self.axes:
            features -= (features @ axes.T) @ axes
        return np.asarray(features)

    def plus(self, features: Floats) -> "Regression":
        """Return the fit with more features."""
        left = self.left_of(features)
        squares, turns = np.linalg.eigh(left @ left.T)
        is_new = squares > _NEGLIGIBLE * left.shape[1]
        axes = (turns[:, is_new] / np.sqrt(squares[is_new])).T @ left
        residuals = self.residuals - (self.residuals @ axes.T) @ axes
        return replace(self, axes=(*self.axes, axes), residuals=residuals)

    @cached_property
    def variances(self) -> Floats:
        """The variance of each output's noise."""
        n_free = (
            len(self.strata) - self.size - int(np.sum(np.bincount(self.strata) > 0))
        )
        return np.asarray(row_squares(self.residuals) / max(n_free, 1) + _NEGLIGIBLE)

    def _by_unit(self, features: Floats) -> Floats:
        if self.units is None:
            return features
        return np.asarray(features @ membership(self.units, self.units.max() + 1).T)

    @cached_property
    def _enlarged(self) -> Floats:
        """The residuals, with what the fit has taken from each unit's put back."""
        leverages = 1 / np.bincount(self.strata)[self.strata]
        if self.units is None:
            leverages += sum(np.einsum("ij,ij->j", axes, axes) for axes in self.axes)
        else:
            taken = [
                sum((self._by_unit(axes * r) ** 2).sum(axis=0) for axes in self.axes)
                / np.maximum(self._by_unit(r[None] ** 2)[0], 1e-300)
                for r in self.residuals
            ]
            leverages = leverages + np.array(taken)[:, self.units]
        return np.asarray(
            self.residuals / np.sqrt(1 - leverages.clip(0, _MOST_LEVERAGE))
        )

    def surprisals(self, features: Floats) -> Floats:
        """Return -log p for the first feature, for the first two, and so on.

        The score's variance is taken once as the same for all rows, and once from each
        unit's residuals. The first is too small where noise varies or rows depend on
        each other, the second where a few rows decide. The weaker result counts.
        """
        left = self.left_of(features)
        floor = _NEGLIGIBLE * left.shape[1] * np.eye(len(left))
        roots = np.linalg.cholesky(left @ left.T + floor)
        df = np.maximum(np.cumsum(1 - floor.diagonal() / roots.diagonal() ** 2), 1)
        scores = left @ self.residuals.T
        chi2 = np.cumsum(np.linalg.solve(roots, scores) ** 2, axis=0) / self.variances
        for at, residuals in enumerate(self._enlarged):
            terms = self._by_unit(left * residuals)
            roots = np.linalg.cholesky(terms @ terms.T + _NEGLIGIBLE * floor)
            robust = np.cumsum(np.linalg.solve(roots, scores[:, at]) ** 2)
            chi2[:, at] = np.minimum(chi2[:, at], robust)
        return np.asarray(
            (_surprisals(chi2, df[:, None]) + np.log(self.priors)).max(axis=1)
        )

    def lead(self, features: Floats, second: "Regression") -> float:
        """Return the log likelihood ratio of adding some features, against a rival fit.

        An output counts as far as the features explain it. As in Vuong's test, the
        ratio is divided by the factor by which uneven or dependent noise inflates it.
        """
        first = self.plus(features)
        before, left, other = (
            row_squares(fit.residuals) / first.variances
            for fit in (self, first, second)
        )
        by_chance = (first.size - self.size) / np.maximum(before - left, 1e-9)
        weights = np.maximum(1 - by_chance, 1e-9) ** 2
        weights /= weights.max()
        ratio = weights @ (other - left - first.size + second.size) / 2
        gaps = (second.residuals - first.residuals) * (weights / first.variances)[
            :, None
        ]
        terms = first._by_unit((gaps * first._enlarged).sum(axis=0, keepdims=True))
        expected = max(row_squares(gaps) @ first.variances, 1e-9)
        return float(ratio / max(row_squares(terms)[0] / expected, 1))


def _surprisals(chi2: Floats, df: Floats) -> Floats:
    """Return -log p of chi-squared, and go on where p is too small for a double."""
    within = np.minimum(chi2, df + 1000)
    return np.asarray((chi2 - within) / 2 - np.log(chdtrc(df, within)))
