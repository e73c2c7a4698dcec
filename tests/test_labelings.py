"""The machinery under every p-value, against enumeration and theory."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from sklearn_kscore._core.buckets import Buckets
from sklearn_kscore._core.matrices import count_below, quadratic_forms
from sklearn_kscore._core.permutation.labelings import Design
from sklearn_kscore._core.permutation.pvalues import StepDownMaximum, pooled_step_down
from sklearn_kscore._core.permutation.sums import FeatureSums, Labelings
from sklearn_kscore._input.arguments.design import read_design
from sklearn_kscore._sources.bins import bin_counts, bin_units

DESIGNS = [
    Design(np.array([0, 1, 1, 0, 1, 1]), np.zeros(6, int), np.ones(6, int)),
    Design(
        np.array([0, 1, 0, 1, 1, 0, 1]),
        np.array([0, 1, 1, 0, 1, 1, 2]),
        np.arange(1, 8),
    ),
    Design(np.array([0, 1, 2, 2, 1]), np.zeros(5, int), np.ones(5, int)),
]


def allowed(design):
    orders = map(list, permutations(range(len(design.labels))))
    return {
        tuple(design.labels[o])
        for o in orders
        if (design.strata[o] == design.strata).all()
    }


@pytest.mark.parametrize("design", DESIGNS)
def test_enumeration_gives_each_labeling_once_and_the_observed_first(design, rng):
    drawn = np.hstack(list(design.batches(999, rng, 4)))
    assert_array_equal(drawn[:, 0], design.labels)
    assert sorted(map(tuple, drawn.T)) == sorted(allowed(design))


@pytest.mark.parametrize("design", DESIGNS)
def test_random_labelings_are_uniform(design, rng):
    drawn = np.hstack([next(design.batches(8, rng, 9))[:, 1:] for _ in range(500)])
    counts = Counter(map(tuple, drawn.T))
    assert set(counts) == allowed(design)
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("design", DESIGNS[:2])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_z_scores_have_variance_one_over_all_labelings(design, container, rng):
    sums = rng.poisson(1.0, size=(len(design.labels), 3)) * rng.random(
        (len(design.labels), 3)
    )
    batch = Labelings(design, next(design.batches(999, rng, 999)))
    squares = batch.squares(FeatureSums(design, container(sums), np.float64))
    assert_allclose(squares.mean(axis=1), 1)


def test_step_down_equals_its_definition(rng):
    values = rng.normal(size=(5, 60))
    values[:2, 0] += 2
    maximum = StepDownMaximum(0)
    for part in np.array_split(values, 4, axis=1):
        maximum.update(part)
    observed = values[:, 0]
    raw = np.array([np.mean(values[observed <= t].max(axis=0) >= t) for t in observed])
    assert_allclose(maximum.pvalues(), [raw[observed >= t].max() for t in observed])


def deal_chunks(sizes, rng):
    labels = np.repeat(np.arange(len(sizes)), list(map(len, sizes)))
    return bin_counts(np.concatenate(sizes), labels, 0 * labels, rng)


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "poisson"])
def test_buckets_count_as_a_binary_search_does(rng, draw):
    values = getattr(rng, draw)(size=(3, 5000)) * 1.0
    grid = np.sort(values[:, :40])
    values[:, -3:] = -1e308, 1e308, np.nan
    expected = list(map(np.searchsorted, grid, values[:, :-1]))
    assert np.array_equal(Buckets(grid).count_below(values)[:, :-1], expected)


def test_pooled_step_down_counts_the_remaining_tests_labelings():
    others = np.arange(1.0, 10)
    # Of the other labelings, none reaches 99, 1 per test reaches 9, and 3 reach 7.
    found = pooled_step_down([np.r_[x, others] for x in (7, 99, 9)])
    assert_allclose(found, [(1 + 3) / 10, 1 / 10, (1 + 2 * 1) / 10])


@pytest.mark.parametrize("n", [1, 2, 7, 300])
def test_array_helpers_match_numpy(rng, n):
    ordered, values = (
        np.sort(rng.integers(9, size=(3, n))),
        rng.integers(-1, 11, size=(3, 20)),
    )
    for side in "left", "right":
        expected = [
            np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)
        ]
        assert_array_equal(
            count_below(ordered, values, or_equal=side == "right"), expected
        )
    half, vectors = rng.normal(size=(n, n)), rng.normal(size=(n, 4))
    matrix = half + half.T
    assert_allclose(
        quadratic_forms(matrix, vectors), np.diag(vectors.T @ matrix @ vectors)
    )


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
