"""Assign the rows of large samples at random to bins, which are permuted exactly.

Within each stratum, units are matched at random into tuples. A tuple has one unit of
the smallest sample and a proportional number from each other sample; those numbers are
its composition. Many tuples of one composition are then added up, place by place, into
a set of bins. For example, pairs give a set of two bins, one with the first rows and
one with the second. The bins of a set are exchangeable under the null hypothesis, so
each set is a stratum of the binned design.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import _limits as limits
from .._core.permutation.labelings import UnitDesign, ranks_within
from .._design.design import Design
from .._typing import Bools, Floats, Ints

# The test is exact for any values of the next three. The number of bins to aim for is a
# time budget, and the other two make sure that enough distinct labelings exist.
_BINS = 1024
_FEWEST_SETS = 48
_FEWEST_UNITS = 4096


class BinAssignment(Protocol):
    """Says, in the same way at every call, where the rows of one chunk go."""

    @property
    def weights(self) -> Floats | None:
        """The rows' weights, if they have any."""

    def __call__(self) -> tuple[Ints, Bools]:
        """Return each row's bin, and whether the row takes part in the test."""
        ...


@dataclass(frozen=True)
class _Listed:
    bins: Ints
    used: Bools
    weights: Floats | None = None

    def __call__(self) -> tuple[Ints, Bools]:
        return self.bins, self.used


@dataclass(frozen=True)
class _Drawn:
    bins: Ints
    counts: Ints  # one more than there are bins: the last counts the unused rows
    seed: int
    weights = None

    def __call__(self) -> tuple[Ints, Bools]:
        places = np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)
        np.random.default_rng(self.seed).shuffle(places)
        return np.append(self.bins, 0)[places], places < len(self.bins)


def split_assignment(
    bins: Ints, used: Bools, chunk_sizes: Sequence[int], weights: Floats | None = None
) -> list[BinAssignment]:
    """Cut one bin and one flag per row into an assignment per chunk."""
    cuts = np.cumsum(chunk_sizes)[:-1]
    arrays = (bins, used) if weights is None else (bins, used, weights)
    return list(map(_Listed, *(np.split(array, cuts) for array in arrays)))


def bin_units(
    rows: Design, chunk_sizes: Sequence[int], rng: np.random.Generator
) -> tuple[UnitDesign, list[BinAssignment]]:
    """Assign the units of any design to bins. If they are few, each is its own bin."""
    design = rows.design
    n_tuples, counts = _match(design.counts)
    if len(design.labels) <= _BINS:
        return design, split_assignment(rows.units, rows.kept, chunk_sizes)
    k = design.n_classes
    if not n_tuples.any():
        # No stratum holds two samples, so no label can move.
        sizes = np.bincount(design.labels, design.sizes).astype(np.intp)
        fixed = UnitDesign(np.arange(k), np.arange(k), sizes)
        return fixed, split_assignment(rows.labels, rows.kept, chunk_sizes)

    ranks = ranks_within(design.strata * k + design.labels, rng)
    used = ranks < counts[design.strata, design.labels]
    strata, labels = design.strata[used], design.labels[used]
    place, within = np.divmod(ranks[used], n_tuples[strata])
    starts = n_tuples.cumsum() - n_tuples
    owners = np.repeat(np.arange(len(n_tuples)), n_tuples)
    compositions = _compositions(
        counts[owners], n_tuples[owners], np.arange(len(owners)) - starts[owners]
    )
    kinds = np.zeros(len(owners), dtype=np.intp)
    for column in compositions.T:
        keys = kinds * (column.max() + 1) + column
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)

    n_sets, set_compositions = _stack(compositions[examples], np.bincount(kinds))
    sets = (n_sets.cumsum() - n_sets)[kinds] + ranks_within(kinds, rng) % n_sets[kinds]
    first_bins = set_compositions.cumsum() - set_compositions.ravel()
    bins = np.full(len(ranks), -1, dtype=np.int32)  # the units left over are in none
    bins[used] = first_bins[sets[starts[strata] + within] * k + labels] + place
    sizes = np.bincount(bins[used], design.sizes[used]).astype(np.intp)
    assignments = split_assignment(
        bins[rows.units], used[rows.units] & rows.kept, chunk_sizes
    )
    return _design_of(set_compositions, sizes), assignments


def bin_counts(
    sizes: Ints, labels: Ints, strata: Ints, rng: np.random.Generator
) -> tuple[UnitDesign, list[BinAssignment]]:
    """Assign independent rows to bins, knowing only the `sizes` of their parts.

    All rows of a part have the same label and stratum.
    """
    totals = np.zeros((strata.max() + 1, labels.max() + 1), np.int64)
    np.add.at(totals, (strata, labels), sizes)
    if totals.max() >= limits.SAMPLE_ROWS:
        raise ValueError(
            f"A sample has {totals.max():,} rows and the limit is "
            f"{limits.SAMPLE_ROWS - 1:,}. Test a random part of it."
        )
    n_tuples, counts = _match(totals)
    firsts = [
        np.unique(np.r_[0, c % n]) if n else np.empty(0, np.intp)
        for c, n in zip(counts, n_tuples, strict=True)
    ]
    owners = np.repeat(np.arange(len(firsts)), list(map(len, firsts)))
    per_kind = np.concatenate(
        [np.diff(np.r_[f, n]) for f, n in zip(firsts, n_tuples, strict=True)]
    )
    compositions = _compositions(
        counts[owners], n_tuples[owners], np.concatenate(firsts)
    )
    n_sets, set_compositions = _stack(compositions, per_kind)
    pairs = zip(per_kind, n_sets, strict=True)
    heights = np.concatenate([n // k + (np.arange(k) < n % k) for n, k in pairs])
    design = _design_of(
        set_compositions, np.repeat(heights, set_compositions.sum(axis=1))
    )
    of_bins = np.repeat(owners, n_sets)[design.strata]

    assignments: dict[int, BinAssignment] = {}
    for stratum, label in np.ndindex(*totals.shape):
        is_here = (design.labels == label) & (of_bins == stratum)
        bins = np.flatnonzero(is_here).astype(np.int32)
        n_unused = totals[stratum, label] - counts[stratum, label]
        room = np.append(design.sizes[bins], n_unused)
        for part in np.flatnonzero((strata == stratum) & (labels == label)).tolist():
            # The assignment must be uniform over the whole sample. If the rows are
            # sorted, spreading each chunk evenly would make the bins too much alike.
            drawn = rng.multivariate_hypergeometric(room, sizes[part])
            room = room - drawn
            assignments[part] = _Drawn(bins, drawn, int(rng.integers(2**63)))
    return design, [assignments[part] for part in range(len(sizes))]


def _match(counts: Ints) -> tuple[Ints, Ints]:
    """Return each stratum's number of tuples, and how many units they take by class."""
    present = counts > 0
    rarest = np.where(present, counts, counts.max()).min(axis=1)
    n_tuples = np.where(present.sum(axis=1) > 1, rarest, 0)
    # Beyond 20 to 1, more rows of the larger sample cut the variance by under 5%.
    # A tiny sample gets more, so that enough labelings exist.
    ratio = int(np.clip(_FEWEST_UNITS // max(n_tuples.sum(), 1), 20, 1000))
    return n_tuples, np.minimum(counts, ratio * n_tuples[:, None])


def _compositions(counts: Ints, n_tuples: Ints, numbers: Ints) -> Ints:
    """Return the units by class in the tuples with these `numbers` in their stratum."""
    each, extra = np.divmod(counts, n_tuples[:, None])
    return np.asarray(each + (numbers[:, None] < extra))


def _stack(compositions: Ints, n_tuples: Ints) -> tuple[Ints, Ints]:
    """Return the number of sets for each kind of tuple, and each set's composition."""
    share = max(
        _BINS / (n_tuples @ compositions.sum(axis=1)), _FEWEST_SETS / n_tuples.sum()
    )
    n_sets = np.clip(np.round(share * n_tuples), 1, n_tuples).astype(np.intp)
    return n_sets, np.repeat(compositions, n_sets, axis=0)


def _design_of(set_compositions: Ints, sizes: Ints) -> UnitDesign:
    cells = np.repeat(np.arange(set_compositions.size), set_compositions.ravel())
    strata, labels = np.divmod(cells, set_compositions.shape[1])
    return UnitDesign(labels, strata, sizes)
