"""Assigning many rows to a few bins."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_kscore._design.design import read_design
from sklearn_kscore._sources.bins import bin_counts, bin_units


def deal_chunks(sizes, rng):
    labels = np.repeat(np.arange(len(sizes)), list(map(len, sizes)))
    return bin_counts(np.concatenate(sizes), labels, 0 * labels, rng)


def dealt(assignments):
    return map(
        np.concatenate, zip(*(assignment() for assignment in assignments), strict=True)
    )


@pytest.mark.parametrize(
    "sizes", [(3000, 3000), (4001, 9103), (50_000, 7), (900, 2000, 1501)]
)
def test_deal_by_counts_fills_equal_bins_of_one_sample(sizes, rng):
    design, assignments = deal_chunks([[n // 3, 0, n - n // 3] for n in sizes], rng)
    bins, used = dealt(assignments)
    labels = np.repeat(range(len(sizes)), sizes)
    assert_array_equal(design.labels[bins[used]], labels[used])
    assert_array_equal(np.bincount(bins[used]), design.sizes)
    assert all(
        np.ptp(design.sizes[design.strata == s]) == 0 for s in set(design.strata)
    )
    assert used.all() or (max(sizes) > 20 * min(sizes) and used[labels == 1].all())


def test_deal_is_uniform_over_sorted_chunks(rng):
    design, assignments = deal_chunks([[20_000, 20_000], [40_000]], rng)
    from_first = np.bincount(assignments[0]()[0], minlength=len(design.labels))[
        design.labels == 0
    ]
    sizes = design.sizes[design.labels == 0]
    # An even deal would leave no variance; a uniform one has the binomial's.
    assert np.mean((from_first - sizes / 2) ** 2 / (sizes / 4)) == pytest.approx(
        1, abs=0.25
    )


def test_bins_of_a_set_have_the_same_strata_and_whole_groups(rng):
    groups = rng.integers(4000, size=12_000)
    site = rng.integers(30, size=4000)
    labels = (rng.random(4000) < 0.2 + site / 50).astype(int)
    rows = read_design(labels[groups], groups, site[groups], rng)
    design, assignments = bin_units(rows, [5000, 7000], rng)
    bins, used = dealt(assignments)
    assert_array_equal(design.labels[bins[used]], labels[groups[used]])
    members = np.unique(np.c_[groups, bins][used], axis=0)
    assert len(members) == len(set(groups[used]))
    make_up = np.zeros((len(design.labels), 30))
    np.add.at(make_up, (members[:, 1], site[members[:, 0]]), 1)
    assert not any(
        np.ptp(make_up[design.strata == s], axis=0).any() for s in set(design.strata)
    )
