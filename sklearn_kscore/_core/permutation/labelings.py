"""Define and draw the labelings that are equally likely under the null hypothesis."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from ..._typing import Floats, Ints, Matrix
from ..memory import LARGE_CELLS, slices

# Units are pooled only while about this many pools remain, in all and in each class.
# Sums over so many pools are close to normal, so pooling costs little power. The
# numbers are rules of thumb, and the test is exact for any others.
_POOLS, _POOLS_PER_CLASS = 4000, 50
# From this many units on, z^2 can exceed the price of any search.
_FEW_UNITS = 64


def compared_classes(n_classes: int) -> list[int]:
    """Return the classes to set against the rest. Of two, the second is enough."""
    return [1] if n_classes == 2 else list(range(n_classes))


def membership(
    codes: Ints, n_codes: int, dtype: type = np.float32, weights: Floats | None = None
) -> Matrix:
    """Return the sparse matrix whose product with rows sums them by code."""
    n = len(codes)
    entries: Floats = np.ones(n, dtype) if weights is None else weights.astype(dtype)
    return sparse.csc_array((entries, codes, np.arange(n + 1)), (n_codes, n))


def ranks_within(codes: Ints, rng: np.random.Generator) -> Ints:
    """Number the items of each code 0, 1, 2, ... in a uniformly random order."""
    shuffled = rng.permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    counts = np.bincount(codes)
    ranks = np.empty(len(codes), dtype=np.intp)
    ranks[order] = np.arange(len(codes)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


@dataclass(frozen=True)
class UnitDesign:
    """Units that swap labels within strata. A unit is a row, a group or a bin.

    `labels`, `strata` and `sizes` have one entry per unit: its class, its stratum
    (both counted from 0) and its number of rows. Classes that are ranges of a quantity
    have `scores`, with one row for each class and one column for each function of the
    quantity. Those functions are then compared, in the place of the classes.
    """

    labels: Ints
    strata: Ints
    sizes: Ints
    scores: Floats | None = field(default=None, kw_only=True)

    @cached_property
    def counts(self) -> Ints:
        """The number of units by stratum and class."""
        shape = int(self.strata.max()) + 1, int(self.labels.max()) + 1
        cells = self.strata * shape[1] + self.labels
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @property
    def n_rows(self) -> int:
        """The number of rows in all units."""
        return int(self.sizes.sum())

    @property
    def unseen_variance(self) -> float:
        """What to add to a count's variance, for heavy rows that it happens to lack."""
        return 0.0

    @cached_property
    def _is_rowwise(self) -> bool:
        return bool((self.sizes == 1).all())

    @property
    def n_classes(self) -> int:
        """The number of samples that are compared."""
        return int(self.counts.shape[1])

    @property
    def compared(self) -> list[int]:
        """The classes that are set against the rest, or else the columns of scores."""
        if self.scores is not None:
            return list(range(self.scores.shape[1]))
        return compared_classes(self.n_classes)

    @cached_property
    def coding(self) -> Floats:
        """What a unit of each class counts as, in each of those comparisons."""
        if self.scores is not None:
            return self.scores
        return np.eye(self.n_classes)[:, self.compared]

    @property
    def n_free(self) -> int:
        """The degrees of freedom of all comparisons."""
        return self.n_classes - 1 if self.scores is None else self.scores.shape[1]

    def coded(self, labels: Ints, c: int, dtype: type = np.float64) -> Floats:
        """Return what some labels count as in the comparison `c`."""
        if self.scores is None:
            return np.asarray(labels == c, dtype)
        return np.asarray(self.scores[:, c], dtype).take(labels)

    @cached_property
    def class_weights(self) -> list[float]:
        """The weights that sum those comparisons as an analysis of variance does."""
        if self.n_free == len(self.compared):
            return [1.0] * self.n_free
        return [float(1 - n / len(self.labels)) for n in self.counts.sum(axis=0)]

    def unbounded(self, squares: Floats) -> Floats:
        """Turn squared z-scores into likelihood ratios, if the units are few and large.

        Among n units z^2 is at most n - 1, however plain a difference is. With a few
        groups or blocks, it could then never outweigh the price of a wide search.
        """
        n_free = len(self.labels) - len(self.counts)
        if self._is_rowwise or not 1 < n_free < _FEW_UNITS:
            return squares
        return np.asarray(-n_free * np.log1p(-np.minimum(squares / n_free, 0.999)))

    def clusters(self, fewest: int = 2) -> Ints:
        """Number the sets of units that are independent of each other.

        That is each unit, unless its stratum has fewer than the `fewest` units of some
        class. Such a stratum, a pair for example, is one cluster.
        """
        units, is_small = np.arange(len(self.labels)), self.counts.min(axis=1) < fewest
        codes = np.where(is_small[self.strata], len(units) + self.strata, units)
        return np.unique(codes, return_inverse=True)[1]

    def take(self, units: Ints) -> "UnitDesign":
        """Return the design of some units, in the order given."""
        strata = np.unique(self.strata[units], return_inverse=True)[1]
        return UnitDesign(self.labels[units], strata, self.sizes[units])

    def pair(self, first: int, second: int) -> tuple["UnitDesign", Ints]:
        """Return the design of two classes alone, and its units."""
        units = np.flatnonzero((self.labels == first) | (self.labels == second))
        design = self.take(units)
        return replace(design, labels=(design.labels == second) * 1), units

    @cached_property
    def n_labelings(self) -> float:
        """The number of distinct labelings; infinite if far too many to enumerate."""
        counts = self.counts
        log = gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
        return math.inf if log > 25 else round(math.exp(log))

    def smallest_pvalue(self, one_sided: bool) -> float:
        """Return the least p-value that any data can give."""
        # Swapping two classes that have the same size in every stratum leaves a
        # two-sided statistic unchanged, so those labelings always tie.
        twins = Counter(column.tobytes() for column in self.counts.T).values()
        n_tied = 1 if one_sided else math.prod(map(math.factorial, twins))
        return 0.0 if math.isinf(self.n_labelings) else n_tied / self.n_labelings

    def n_draws(self, n_resamples: int) -> int:
        """Return how many labelings `batches` yields, the observed one included."""
        return int(min(self.n_labelings, n_resamples + 1))

    def batches(
        self, n_resamples: int, rng: np.random.Generator, batch_size: int
    ) -> Iterator[Ints]:
        """Yield the observed labeling and then others, as (units, labelings) arrays.

        The others are `n_resamples` random ones, or all that exist if those are no
        more. The sequence does not depend on `batch_size`.
        """
        total = self.n_draws(n_resamples)
        labels = self.labels.astype(np.min_scalar_type(self.n_classes))
        every = self._enumerate(labels) if total == self.n_labelings else None
        for start in range(0, total, batch_size):
            count = min(batch_size, total - start)
            if every is not None:
                batch = np.array(list(itertools.islice(every, count)))
            elif start == 0:
                batch = np.vstack([labels, self._draw(labels, count - 1, rng)])
            else:
                batch = self._draw(labels, count, rng)
            yield np.ascontiguousarray(batch.T)

    def _draw(self, labels: Ints, count: int, rng: np.random.Generator) -> Ints:
        if self.counts.shape == (1, 2):
            return _draw_two_classes(labels, count, rng)
        keys = rng.random((count, len(labels)))
        by_stratum = np.argsort(self.strata, kind="stable")
        keys += 2 * self.strata[by_stratum]
        drawn = np.empty(keys.shape, dtype=labels.dtype)
        drawn[:, by_stratum] = labels[by_stratum][np.argsort(keys, axis=1)]
        return drawn

    def _enumerate(self, labels: Ints) -> Iterator[Ints]:
        mixed = np.flatnonzero((self.counts > 0).sum(axis=1) > 1)
        places = [np.flatnonzero(self.strata == stratum) for stratum in mixed]

        def vary(current: Ints, depth: int) -> Iterator[Ints]:
            if depth == len(places):
                yield current.copy()
                return
            for arrangement in _arrangements(labels[places[depth]]):
                current[places[depth]] = arrangement
                yield from vary(current, depth + 1)

        yield labels
        yield from (x for x in vary(labels.copy(), 0) if not np.array_equal(x, labels))

    def centre(self, sums: Floats) -> Floats:
        """Subtract from each unit's sums its size times its stratum's mean per row."""
        means = self._mean_per_row(sums)
        if (
            sums.size > LARGE_CELLS
            and np.abs(means).max() < 1e-6 * np.abs(sums[0]).max()
        ):
            return sums  # they are centred already, and a copy would be large
        if not self._is_rowwise:
            means = means * self.sizes[:, None].astype(sums.dtype)
        return sums - means

    def contrasts(self, members: Floats) -> Floats:
        """Subtract from 0/1 memberships, in place, each stratum's share of members.

        Summed over rows, each stratum's contrast is 0, so that a difference between
        strata adds nothing to a difference between samples.
        """
        rows = members
        if not self._is_rowwise:
            rows = members * self.sizes[:, None].astype(members.dtype)
        members -= self._mean_per_row(rows)
        return members

    def _mean_per_row(self, sums: Floats) -> Floats:
        n_strata = len(self.counts)
        if n_strata == 1:
            totals = sums.sum(axis=0, dtype=np.float64)
            return np.asarray(totals / self.sizes.sum(), dtype=sums.dtype)
        means = self.by_stratum @ sums / self.rows_by_stratum.astype(sums.dtype)
        return np.asarray(means.take(self.strata, axis=0))

    @cached_property
    def rows_by_stratum(self) -> Floats:
        """A column with each stratum's number of rows, or 1 if it has none."""
        return np.maximum(np.bincount(self.strata, self.sizes), 1.0)[:, None]

    @cached_property
    def variance_factors(self) -> Floats:
        """What turns a stratum's sum of squares into a class's variance."""
        return np.asarray(self.scatters / np.maximum(self.counts.sum(axis=1) - 1, 1))

    @cached_property
    def scatters(self) -> Floats:
        """The sum of squares of the centred coding, by comparison and stratum."""
        totals, squares = ((self.counts @ self.coding**k).T for k in (1, 2))
        scatters = squares - totals**2 / np.maximum(self.counts.sum(axis=1), 1)
        return np.where(scatters > 1e-12 * squares, scatters, 0)

    @cached_property
    def by_stratum(self) -> Matrix:
        """The matrix that sums units by stratum."""
        return membership(self.strata, len(self.counts))


@dataclass(frozen=True)
class WeightedUnits(UnitDesign):
    """Units whose rows have weights. `sizes` holds the sums of those, as floats.

    For each unit, `row_counts` is its number of rows, `heaviest` its largest weight,
    `squares` the sum of its squared weights, and `covariates` the weighted sums of the
    covariates that are adjusted for. `groupings` has a column for each way in which
    units depend on each other, such as their subject and their block of time.
    """

    row_counts: Ints
    squares: Floats
    covariates: Floats
    heaviest: Floats
    groupings: Ints

    def clusters(self, fewest: int = 2) -> Ints:
        """Return the grouping with the fewest groups, or the units if there is none."""
        found = [np.unique(g, return_inverse=True)[1] for g in self.groupings.T]
        return min(found, key=np.max, default=np.arange(len(self.labels)))

    @cached_property
    def n_labelings(self) -> float:
        return 2.0**n if (n := self.clusters().max() + 1) < 36 else math.inf

    def unbounded(self, squares: Floats) -> Floats:
        return squares  # the bootstrap has a variance of its own

    def smallest_pvalue(self, one_sided: bool) -> float:
        return (1 if one_sided else 2) / self.n_labelings

    @property
    def unseen_variance(self) -> float:
        # Heavy rows are rare, so a small slice may lack the one that would balance it.
        # Allow for the variance that the heaviest row would add.
        shares = np.bincount(self.labels, self.sizes) / self.sizes.sum()
        excess = (1 - shares[self.labels]) ** 2 * (self.heaviest**2 - 1)
        return max(float(excess.max()), 0)

    @property
    def n_rows(self) -> int:
        return int(self.row_counts.sum())

    def take(self, units: Ints) -> "WeightedUnits":
        by_unit = (f.name for f in fields(self) if not f.kw_only)
        return replace(self, **{name: getattr(self, name)[units] for name in by_unit})


def pool_units(design: UnitDesign, rng: np.random.Generator) -> tuple[UnitDesign, Ints]:
    """Merge units at random into pools. Return their design and each unit's pool.

    Only units of one class and stratum are pooled, equally many at a time. The pools
    are exchangeable if the units were, so a test on them is still exact. The units that
    are left over form a stratum of their own.
    """
    counts = design.counts
    fewest = np.where(counts > 0, counts, len(design.labels)).min(axis=1)
    per_pool = np.minimum(fewest // _POOLS_PER_CLASS, len(design.labels) // _POOLS)
    if per_pool.max() < 2:
        return design, np.arange(len(design.labels))
    per_pool = np.maximum(per_pool, 1)[design.strata]
    cells = design.strata * design.n_classes + design.labels
    ranks = ranks_within(cells, rng)
    is_left_over = ranks // per_pool == counts.ravel()[cells] // per_pool
    keys = cells * len(cells) + np.where(is_left_over, ranks, ranks - ranks % per_pool)
    _, first, pools = np.unique(keys, return_index=True, return_inverse=True)
    _, strata = np.unique(
        (2 * design.strata + is_left_over)[first], return_inverse=True
    )
    sizes = np.bincount(pools, design.sizes).astype(np.intp)
    return UnitDesign(design.labels[first], strata, sizes), pools


def _draw_two_classes(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Mark the units with the largest random keys, which is faster than shuffling."""
    n_ones = np.count_nonzero(labels)
    drawn = np.empty((count, len(labels)), dtype=labels.dtype)
    for rows in slices(count, len(labels), 2**16):
        part = drawn[rows]
        keys = rng.integers(2**32, size=part.shape, dtype=np.uint32)
        np.greater_equal(keys, np.partition(keys, -n_ones)[:, [-n_ones]], out=part)
        for row in np.flatnonzero(part.sum(axis=1, dtype=np.uint32) != n_ones):
            # Keys tied at the cut. Seeding from them leaves `rng`'s sequence alone.
            part[row] = np.random.default_rng(keys[row]).permutation(labels)
    return drawn


def _arrangements(labels: Ints) -> Iterator[Ints]:
    """Yield every distinct order of `labels`."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) == 1:
        yield labels
        return
    rarest = classes[counts.argmin()]
    for chosen in itertools.combinations(range(len(labels)), counts.min()):
        order = np.full_like(labels, rarest)
        free = np.delete(np.arange(len(labels)), chosen)
        for rest in _arrangements(labels[labels != rarest]):
            order[free] = rest
            yield order.copy()
