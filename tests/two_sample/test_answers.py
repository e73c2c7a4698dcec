"""What the default test finds, and what it says about how much and where."""

from itertools import count

import numpy as np
import pytest
from level import assert_level
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from sklearn_kscore import (
    KernelDivergence,
    MinimumRiskSelector,
    TwoSampleTest,
    two_sample_test,
)


def changed(kind, b, rng):
    if kind == "location":
        b[:, 0] += 0.8
    elif kind == "spread":
        b[:, 0] *= 2
    elif kind == "shape":
        b[:, 0] = rng.choice([-1, 1], len(b)) + 0.2 * b[:, 0]
    elif kind == "correlation":
        b[:, 1] = 0.8 * b[:, 0] + 0.6 * b[:, 1]
    else:
        b[:25] *= 4
    return b


@pytest.mark.parametrize(
    "member",
    [
        "location, a few columns",
        "spread, a few columns",
        "shape, a few columns",
        "correlation, a few pairs",
        "outliers",
    ],
)
def test_each_kind_of_difference_shows_in_its_member(member, rng):
    a, b = rng.normal(size=(2, 250, 12))
    result = two_sample_test(a, changed(member.split(",")[0], b, rng), random_state=0)
    assert result.reject
    assert result.member_pvalues[member] <= 0.005


@pytest.mark.slow
@pytest.mark.parametrize("n_resamples", [99, 999])
def test_one_overwhelming_column_of_2000_gives_the_smallest_pvalue(n_resamples, rng):
    for _ in range(5):
        a, b = rng.normal(size=(2, 30, 2000))
        b[:, 7] += 10
        result = two_sample_test(a, b, n_resamples=n_resamples, random_state=rng)
        assert result.pvalue == result.feature_pvalues[7] == 1 / (n_resamples + 1)
        assert result.effect_size > 0.9


@pytest.mark.slow
def test_effect_size_estimates_the_total_variation(rng):
    truth = 2 * stats.norm.cdf(0.5) - 1
    runs = [
        two_sample_test(
            rng.normal(size=2000),
            rng.normal(1, size=2000),
            n_resamples=19,
            random_state=rng,
        )
        for _ in range(4)
    ]
    assert np.mean([result.effect_size for result in runs]) == pytest.approx(
        truth, abs=0.05
    )
    assert all(result.effect_size_interval[0] < truth for result in runs)


@pytest.mark.slow
def test_effect_interval_rarely_excludes_zero_without_a_difference(rng):
    results = (
        two_sample_test(*rng.normal(size=(2, 40, 5)), n_resamples=19, random_state=rng)
        for _ in count()
    )
    # The lower end of a 95% interval may fail 2.5% of the time.
    verdicts = (0.025 if r.effect_size_interval[0] > 0 else 1 for r in results)
    assert_level(verdicts, {0.025: 0.08})


def test_sample_scores_are_held_out(rng):
    X, y = rng.normal(size=(300, 768)), rng.permutation(300) % 2
    scores = TwoSampleTest(n_resamples=19, random_state=0).fit(X, y).sample_scores_
    assert roc_auc_score(y, scores) == pytest.approx(0.5, abs=0.13)


def test_sample_scores_point_to_the_new_rows_in_input_order(rng):
    X, y = rng.normal(size=(600, 8)), rng.permutation(600) % 2
    is_new = (y == 1) & (rng.random(600) < 0.25)
    X[is_new] += 3
    scores = TwoSampleTest(n_resamples=19, random_state=0).fit(X, y).sample_scores_
    assert roc_auc_score(is_new, scores) > 0.95
    assert np.mean(scores[is_new] > 0) > 0.95


def test_feature_scores_are_the_selectors(rng):
    X, y = rng.normal(size=(200, 6)), np.arange(200) % 2
    X[:, :3] += y[:, None]
    scores = TwoSampleTest(n_resamples=19).fit(X, y).feature_scores_
    assert_allclose(scores, MinimumRiskSelector(k=1).fit(X, y).scores_, atol=1e-12)


def test_own_estimator_searches_slices_only_after_a_rejection(rng, monkeypatch):
    a, b = rng.normal(size=(2, 200, 3))
    mmd = KernelDivergence(measure="mmd")
    spoiled = b.copy()
    spoiled[:50, 0] = -9
    found = two_sample_test(a, spoiled, estimator=mmd, random_state=0)
    assert "x0 = -9: 25% of b, none of a" in map(str, found.findings)
    monkeypatch.delattr("sklearn_kscore._two_sample.statistics.slices.count_slices")
    same = two_sample_test(a, b, estimator=mmd, random_state=0)
    assert not same.reject and (same.feature_pvalues >= same.pvalue).all()
