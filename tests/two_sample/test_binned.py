"""The path through bins and landmarks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sklearn_kscore import (
    KernelDivergence,
    TwoSampleTest,
    k_sample_test,
    two_sample_test,
)

MMD = KernelDivergence(measure="mmd")

ESTIMATORS = {
    "panel": None,
    "mmd": MMD,
    "fisher": KernelDivergence("fisher", measure="mmd"),
    "pair": [MMD, KernelDivergence(measure="bkd")],
    "svm": KernelDivergence("svm", density="kde"),
    "classifier": LogisticRegression(),
}


def sorted_rows(rng):
    a, b = rng.normal(size=(450, 2)), rng.normal(size=(600, 2))
    return a[a[:, 0].argsort()], b[b[:, 1].argsort()], {}


def lopsided(rng):
    return rng.exponential(size=(3000, 2)), rng.exponential(size=(12, 2)), {}


def grouped(rng):
    groups = np.repeat(range(300), rng.integers(1, 6, size=300))
    X = 2 * rng.normal(size=(300, 2))[groups] + rng.normal(size=(len(groups), 2))
    return X[groups < 120], X[groups >= 120], {"groups": groups}


def few_groups(rng):
    X = rng.normal(size=(20, 2)).repeat(40, axis=0) + rng.normal(size=(800, 2))
    return X[:400], X[400:], {"groups": np.arange(800) // 40}


def paired(rng):
    return *(3 * rng.normal(size=(400, 2)) + rng.normal(size=(2, 400, 2))), {
        "strata": np.tile(range(400), 2)
    }


def confounded(rng):
    sites = np.repeat([0, 1, 2, 0, 1], [300, 70, 30, 100, 300])
    return *np.split(rng.normal(size=(800, 2)) + 2 * sites[:, None], 2), {
        "strata": sites
    }


DESIGNS = [sorted_rows, lopsided, grouped, few_groups, paired, confounded]


@pytest.mark.filterwarnings("ignore:Group sizes differ")
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("make", DESIGNS)
def test_difference_is_found_and_every_row_scored(make, name, shrunk, rng):
    a, b, design = make(rng)
    X, y = np.r_[a, b + np.array([0, 8])], np.repeat([0, 1], [len(a), len(b)])
    test = TwoSampleTest(
        ESTIMATORS[name], n_landmarks=32, n_resamples=99, random_state=0
    )
    test.fit(X, y, **design)
    assert test.reject_
    assert test.feature_pvalues_[1] == 0.01
    assert test.effect_size_ > 0.4
    assert roc_auc_score(y, test.sample_scores_) > 0.85
    assert roc_auc_score(y, test.decision_function(X)) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mmd", "fisher", "pair"])
def test_binned_statistic_is_near_the_exact_divergence(name, shrunk, rng):
    X, y = (
        np.r_[rng.normal(size=(2000, 1)), rng.normal(1, size=(2000, 1))],
        np.arange(4000) // 2000,
    )
    member = ESTIMATORS[name][1] if name == "pair" else ESTIMATORS[name]
    member = KernelDivergence(**member.get_params() | {"gamma": 0.3})
    # "pair" stands for BKD, which is measured on half of the rows.
    expected = pytest.approx(
        member.fit(X, y).divergence_, rel=0.2 if name == "pair" else 0.05
    )
    assert (
        TwoSampleTest(member, n_resamples=19, random_state=0).fit(X, y).statistic_
        == expected
    )


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("name", ["panel", "pair"])
def test_k_samples(name, shrunk, rng):
    options = {
        "estimator": ESTIMATORS[name],
        "n_landmarks": 16,
        "n_resamples": 199,
        "random_state": rng,
    }
    a, b, c = (rng.normal(size=(n, 2)) for n in (300, 450, 700))
    result = k_sample_test(a, b, c + 1, **options)
    assert [pair for pair, p in result.pair_pvalues.items() if p <= 0.02] == [
        (0, 2),
        (1, 2),
    ]


def test_seed_decides_the_result(shrunk, rng):
    a, b, design = confounded(rng)
    one, two = (two_sample_test(a, b, random_state=0, **design) for _ in range(2))
    assert_array_equal(one.null_distribution, two.null_distribution)
    assert_array_equal(one.sample_scores, two.sample_scores)


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("estimator", [None, KernelDivergence()])
def test_frames_and_sparse_matrices(estimator, shrunk, rng):
    def frame(shares):
        table = {
            "x": np.where(rng.random(900) < 0.002, np.nan, rng.normal(size=900)),
            "kind": rng.choice(["u", "v", None], 900, p=shares),
        }
        return (
            pd.DataFrame(table)
            .assign(id=rng.random(900))
            .astype({"id": str})
            .assign(id=lambda f: "n" + f["id"])
        )

    counts = rng.poisson(0.1, size=(2, 900, 30))
    counts[1, :300, 1] += 1
    for a, b in (
        (frame([0.6, 0.3, 0.1]), frame([0.2, 0.7, 0.1])),
        map(sparse.csr_array, counts),
    ):
        result = two_sample_test(
            a, b, estimator=estimator, n_landmarks=32, random_state=0
        )
        assert result.reject
        assert np.flatnonzero(result.feature_pvalues <= 0.002).tolist() == [1]
        assert np.isfinite(result.sample_scores).all()


def test_no_stratum_with_both_samples_gives_one(shrunk, rng):
    with pytest.warns(UserWarning, match="Too few labelings"):
        result = two_sample_test(
            *rng.normal(size=(2, 300)), strata=np.arange(600) // 300, n_landmarks=16
        )
    assert result.pvalue == 1


@pytest.mark.usefixtures("few_trees")
def test_local_difference_is_found_on_both_sides_of_the_switch(rng):
    for n in 2500, 2501:
        # A checkerboard of 576 cells: too fine for the landmarks.
        a, b = rng.random((n, 2)), rng.random((3 * n, 2))
        is_black = np.floor(24 * b).sum(axis=1) % 2 == 0
        b = b[is_black | (rng.random(3 * n) < 0.1)][:n]
        assert two_sample_test(a, b, n_resamples=99, random_state=0).pvalue <= 0.02


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_landmarks_find_a_small_tight_cluster(rng):
    for _ in range(5):
        a, b = rng.normal(size=(2, 2600, 10))
        b[:25] = rng.normal(size=10) + 0.2 * b[:25]
        assert two_sample_test(a, b, n_resamples=99, random_state=rng).reject


@pytest.mark.slow
def test_50_000_rows_per_sample_need_no_setting(rng):
    a, b = rng.normal(size=(2, 50_000, 20)).astype(np.float32)
    b[:, 3] += 1
    result = two_sample_test(a, b, random_state=0)
    assert result.pvalue == result.feature_pvalues[3] == 0.001
    assert_allclose(result.effect_size, 0.383, atol=0.02)
    assert roc_auc_score(
        np.arange(100_000) // 50_000, result.sample_scores
    ) == pytest.approx(0.760, abs=0.01)


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_tiny_shift_in_a_million_rows_is_significant_and_near_zero(rng):
    a, b = rng.normal(size=(2, 1_000_000))
    result = two_sample_test(a, b + 0.01, random_state=0)
    assert result.reject
    assert result.effect_size < 0.02
    assert "Effect size: 0.00 " in str(result)
