"""The minimum risk of each column, from its histogram, with equal class priors."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from ..._typing import Floats, Ints, Matrix
from ...risks import Risk
from ..columns import scores_of_shares
from ..matrices import is_sparse
from ..memory import slices
from ..permutation.labelings import compared_classes

# Below this, a divergence is rounding error.
NEGLIGIBLE = 1e-13
# Weights that add up to more are not read as counts of rows, because the log-gamma
# function would lose its precision.
_MOST_ROWS = 1e11


@dataclass(frozen=True)
class Comparisons:
    """The comparisons among classes of these `totals`: each class, or each cut."""

    totals: Floats
    is_ordered: bool

    def __call__(self, by_class: Floats) -> Floats:
        """Return the totals to set against the rest: by class, or below each cut."""
        if self.is_ordered:
            return by_class.cumsum(axis=-1)[..., :-1]
        return by_class[..., compared_classes(by_class.shape[-1])]

    def without(self, label: int) -> "Comparisons":
        """Return the comparisons among the other classes."""
        return Comparisons(np.delete(self.totals, label), self.is_ordered)


@dataclass(frozen=True)
class HistogramRisk:
    """A risk computed from a histogram.

    A bin of m rows has its class probability shrunk to 1/2 by m / (m + 2 smoothing).
    """

    risk: Risk
    smoothing: float
    _by_chance: dict[tuple[int, int], dict[int, float]] = field(default_factory=dict)

    def gains(
        self, inside: Floats, sizes: Floats, n_inside: Floats | float, total: float
    ) -> Floats:
        """Return what each bin adds to 1/2 less the risk, for a class and the rest.

        `inside` of a bin's `sizes` rows belong to the class, as do `n_inside` of all.
        """
        p = inside / n_inside
        q = np.maximum(sizes - inside, 0) / (total - n_inside)
        mass = p + q
        lean = np.abs(p - q)
        lean *= sizes / (sizes + 2 * self.smoothing + 1e-300)
        lean /= mass + 1e-300
        top = self.risk(np.array([0.5]))
        return np.asarray(mass / 2 * (top - self.risk(0.5 - 0.5 * lean)))

    def divergences(self, counts: Floats, sides: Comparisons) -> tuple[Floats, Floats]:
        """Return 1/2 less the risk, and what shuffled labels would give on average.

        `counts` has shape (..., bins, classes). The comparisons of `sides` are
        averaged. Without smoothing, the second result is 0.
        """
        sizes, total = counts @ np.ones(counts.shape[-1]), float(sides.totals.sum())
        filled, n_inside = sizes > 0, sides(sides.totals)
        found, chance = np.zeros((2, *sizes.shape))
        gains = self.gains(sides(counts[filled]), sizes[filled, None], n_inside, total)
        found[filled] = gains @ np.ones(len(n_inside))
        if self.smoothing:
            distinct, repeats = np.unique(n_inside.round(), return_counts=True)
            for n, times in zip(distinct, repeats, strict=True):
                chance += times * self._expected_gains(sizes, n, total)
        return found.sum(axis=-1) / len(n_inside), chance.sum(axis=-1) / len(n_inside)

    def _expected_gains(self, sizes: Floats, n_inside: float, total: float) -> Floats:
        n1, n0 = max(round(n_inside), 1), max(round(total - n_inside), 1)
        known = self._by_chance.setdefault((n1, n0), {0: 0.0})
        distinct = np.union1d(sizes, 0)
        # Fractional weights give fractional sizes: interpolate between whole ones.
        whole = np.union1d(np.floor(distinct), np.ceil(distinct))
        whole = np.unique(whole.clip(max=n1 + n0))
        new = np.array([m for m in whole.astype(np.int64).tolist() if m not in known])
        if len(new):
            known.update(zip(new.tolist(), self._average(new, n1, n0), strict=True))
        return np.asarray(np.interp(sizes, whole, [known[int(m)] for m in whole]))

    def _average(self, sizes: Ints, n1: int, n0: int) -> Floats:
        """Average the gain over the hypergeometric count of a class in a bin."""
        n = n1 + n0
        spreads = np.sqrt(sizes * (n1 / n) * (n0 / n) * (1 - sizes / n))
        # A wide distribution is smooth, so a sum over every few counts will do.
        strides = np.maximum(spreads // 8, 1)
        reach = int(8 * (spreads / strides).max()) + 12
        averages = np.empty(len(sizes))
        for cut in slices(len(sizes), 2 * reach + 1):
            m = sizes[cut, None].astype(np.float64)
            offsets = strides[cut, None] * np.arange(-reach, reach + 1)
            near = np.round(m * n1 / n) + offsets
            k = np.clip(near, np.maximum(m - n0, 0), np.minimum(m, n1))
            log = -gammaln([k + 1, n1 - k + 1, m - k + 1, n0 - m + k + 1]).sum(axis=0)
            odds = np.exp(log - log.max(axis=1, keepdims=True)) * (k == near)
            averages[cut] = np.average(self.gains(k, m, n1, n), axis=1, weights=odds)
        return averages


def trends(totals: Floats, dominant: int | None = None) -> Floats:
    """Return the normal scores of ordered classes, with mean 0 and variance 1.

    With a `dominant` class, a second column has the scores among the others alone.
    """
    shares = totals / totals.sum()
    scores = scores_of_shares(shares)[:, None]
    scores -= shares @ scores
    if dominant is not None:
        others = trends(np.delete(totals, dominant))
        scores = np.hstack([scores, np.insert(others, dominant, 0, axis=0)])
    return np.asarray(scores / np.sqrt(shares @ scores**2))


@dataclass(frozen=True)
class Labelled:
    """A table's cells, its category columns, and each row's class and weight.

    If there are `numbers`, they are a continuous target, and the classes are its bins.
    If most of them are equal, such as amounts that are mostly 0, that value is the
    `dominant` class. Classes are compared within `strata`, if there are any.
    """

    values: Matrix
    categorical: Collection[int]
    labels: Ints
    weights: Floats | None = None
    numbers: Floats | None = None
    dominant: int | None = None
    strata: Ints | None = None

    @property
    def is_ordered(self) -> bool:
        """Whether the classes have an order."""
        return self.numbers is not None

    @cached_property
    def totals(self) -> Floats:
        """The weight of each class."""
        return np.bincount(self.labels, self.weights).astype(np.float64)

    @property
    def sides(self) -> Comparisons:
        """What is compared."""
        return Comparisons(self.totals, self.is_ordered)

    @property
    def halves(self) -> Ints:
        """The classes or, of ordered ones, whether each row is in the upper half."""
        if not self.is_ordered:
            return self.labels
        cut = np.abs(self.totals.cumsum()[:-1] - self.totals.sum() / 2).argmin()
        return np.asarray(self.labels > cut, np.intp)

    def rows(self, chosen: Ints) -> "Labelled":
        """Return some of the rows, which hold every class."""
        by_row = "values", "labels", "weights", "numbers", "strata"
        given = {name: getattr(self, name) for name in by_row}
        taken = {name: v[chosen] for name, v in given.items() if v is not None}
        return replace(self, **taken)

    def columns(self, chosen: Ints) -> "Labelled":
        """Return some of the columns."""
        categorical = [at for at, j in enumerate(chosen) if j in self.categorical]
        cells = self.values
        cells = cells[:, chosen] if is_sparse(cells) else cells.take(chosen, axis=1)
        return replace(self, values=cells, categorical=categorical)


def are_counts(weights: Floats) -> bool:
    """Tell whether weights are numbers of rows."""
    return bool(np.all(weights == np.round(weights)) and weights.sum() <= _MOST_ROWS)


def as_counts(weights: Floats, labels: Ints) -> Floats | None:
    """Return positive weights that can be read as numbers of rows; None if all are 1.

    Whole numbers stay. Others are scaled, class by class, to add up to their effective
    sample size, so that their scale changes neither the smoothing nor the chance level.
    """
    if not are_counts(weights):
        largest = np.zeros(labels.max() + 1)
        np.maximum.at(largest, labels, weights)
        weights = weights / largest[labels]
        factors = np.bincount(labels, weights) / np.bincount(labels, weights**2)
        weights = weights * factors[labels]
    return None if np.all(weights == 1) else weights
