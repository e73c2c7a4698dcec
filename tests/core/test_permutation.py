"""The machinery under every p-value, against enumeration and theory."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from sklearn_kscore._core.permutation.labelings import UnitDesign
from sklearn_kscore._core.permutation.orbits import Orbits
from sklearn_kscore._core.permutation.pvalues import StepDownMaximum, pooled_step_down
from sklearn_kscore._core.permutation.sums import FeatureSums, Labelings
from sklearn_kscore._design.resampling import OrbitResampler

DESIGNS = [
    UnitDesign(np.array([0, 1, 1, 0, 1, 1]), np.zeros(6, int), np.ones(6, int)),
    UnitDesign(
        np.array([0, 1, 0, 1, 1, 0, 1]),
        np.array([0, 1, 1, 0, 1, 1, 2]),
        np.arange(1, 8),
    ),
    UnitDesign(np.array([0, 1, 2, 2, 1]), np.zeros(5, int), np.ones(5, int)),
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


def test_pooled_step_down_counts_the_remaining_tests_labelings():
    others = np.arange(1.0, 10)
    # Of the other labelings, none reaches 99, 1 per test reaches 9, and 3 reach 7.
    found = pooled_step_down([np.r_[x, others] for x in (7, 99, 9)])
    assert_allclose(found, [(1 + 3) / 10, 1 / 10, (1 + 2 * 1) / 10])


def test_many_samples_of_one_size_do_not_overflow():
    labels = np.arange(342) // 2
    assert UnitDesign(labels, 0 * labels, 1 + 0 * labels).smallest_pvalue(False) == 0


@pytest.mark.parametrize("n_units", [16, 21])
@pytest.mark.parametrize("size", [1, 2, 8])
def test_orbits_are_closed_and_give_the_plain_products(n_units, size, rng):
    orbits = Orbits(n_units, size)
    drawn = orbits.complete(rng.normal(size=(n_units, 3)))
    # Any member of an orbit has the same orbit, which makes the test exact.
    for member in range(size):
        again = orbits.complete(drawn[:, [member]])
        assert {*map(tuple, again.T)} == {*map(tuple, drawn[:, :size].T)}
    coordinates, sums = orbits.coordinates(drawn), rng.normal(size=(n_units, 5))
    for stored in sums, np.asfortranarray(sums):
        found = orbits.products(stored, coordinates)
        np.testing.assert_allclose(found, sums.T @ drawn)
    matrix = sums @ sums.T
    wanted = np.einsum("ib,ij,jb->b", drawn, matrix, drawn)
    np.testing.assert_allclose(orbits.forms(matrix, coordinates), wanted)


def test_orbits_give_each_score_its_plain_quadratic_form(rng):
    labels, ones = np.arange(32) % 4, np.ones(32, int)
    design = UnitDesign(labels, 0 * ones, ones, scores=rng.normal(size=(4, 2)))
    (batch,) = OrbitResampler(design).batches(15, rng, 16)
    matrix = np.cov(rng.normal(size=(32, 5)))
    for c in 0, 1:
        v = design.scores[batch.labels, c] - design.scores[:, c].mean()
        wanted = np.einsum("ib,ij,jb->b", v, matrix, v)
        found = batch.only(c).dense_quadratic(matrix, np.float64)
        np.testing.assert_allclose(found / found[0], wanted / wanted[0])
