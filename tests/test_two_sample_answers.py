"""What the default test finds, and what it says about how much and where."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from sklearn_kscore import (
    KernelDivergence,
    MinimumRiskSelector,
    TwoSampleTest,
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore._format import format_pvalue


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


@pytest.mark.parametrize("n_resamples", [99, 999])
def test_one_overwhelming_column_of_2000_gives_the_smallest_pvalue(n_resamples, rng):
    for _ in range(5):
        a, b = rng.normal(size=(2, 30, 2000))
        b[:, 7] += 10
        result = two_sample_test(a, b, n_resamples=n_resamples, random_state=rng)
        assert result.pvalue == result.feature_pvalues[7] == 1 / (n_resamples + 1)
        assert result.effect_size > 0.9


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


def test_effect_interval_rarely_excludes_zero_without_a_difference(rng):
    runs = [
        two_sample_test(*rng.normal(size=(2, 40, 5)), n_resamples=19, random_state=rng)
        for _ in range(200)
    ]
    assert np.mean([result.effect_size_interval[0] > 0 for result in runs]) <= 0.05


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


@pytest.fixture
def found(rng):
    a, b = (
        pd.DataFrame(rng.normal(size=(150, 2)), columns=["calm", "<b>x&y</b>"])
        for _ in range(2)
    )
    return two_sample_test(a, b + np.array([0, 2]), n_resamples=99, random_state=0)


def test_print_gives_verdict_effect_and_columns(found):
    text = str(found)
    assert text.startswith(
        "The samples differ: p = 0.01, the smallest that 99 resamples allow."
    )
    assert f"Effect size: {found.effect_size:.2f}" in text
    assert "What changed:\n  1. <b>x&y</b> is higher in b: median " in text


def test_print_claims_nothing_when_nothing_is_found(rng):
    a = rng.normal(size=(50, 3))
    text = str(two_sample_test(a, a + 1e-6))
    assert text.startswith("No difference was found")
    assert "may exist" in text
    assert not re.search("same|identical|Columns|smallest", text)


def test_printed_pvalue_stays_on_its_side_of_alpha():
    assert format_pvalue(0.0504, 0.05) == "0.0504"
    assert format_pvalue(0.4321, 0.05) == "0.43"


def test_html_keeps_column_names_as_text(found):
    html = found._repr_html_()
    assert "&lt;b&gt;x&amp;y&lt;/b&gt;" in html
    assert "<b>" not in html


def test_results_go_through_json_and_pickle(found, rng):
    several = k_sample_test(*rng.normal(size=(3, 20)), n_resamples=99)
    for result in found, several:
        plain = json.loads(json.dumps(result.to_dict(full=True), allow_nan=False))
        assert plain["pvalue"] == result.pvalue
        assert plain["null_distribution"] == result.null_distribution.tolist()
        copy = pickle.loads(pickle.dumps(result))
        assert (str(copy), copy.to_dict(full=True)) == (str(result), plain)
    assert list(several.to_dict()["pair_pvalues"]) == ["0-1", "0-2", "1-2"]


def test_k_samples_name_only_the_pairs_that_differ(rng):
    a, b, c, d = rng.normal(size=(4, 60, 3))
    result = k_sample_test(a, b, c * 3, d, random_state=0)
    assert result.pvalue == 0.001
    differing = {pair: p for pair, p in result.pair_pvalues.items() if p <= 0.05}
    assert differing == pytest.approx(dict.fromkeys([(0, 2), (1, 2), (2, 3)], 0.001))
    assert "0 and 2" in str(result)


def test_k_sample_linear_mmd_is_the_analysis_of_variance(rng):
    samples = [rng.normal(shift, size=3) for shift in (0, 0.5, 2)]
    expected = stats.permutation_test(
        samples,
        lambda *x, axis: stats.f_oneway(*x, axis=axis).statistic,
        n_resamples=np.inf,
        alternative="greater",
    )
    linear = KernelDivergence(measure="mmd", kernel="linear")
    with pytest.warns(UserWarning, match="Too few labelings"):
        result = k_sample_test(*samples, estimator=linear, n_resamples=1999)
    assert result.pvalue == pytest.approx(expected.pvalue)


def test_k_sample_limits_are_explained():
    with pytest.raises(ValueError, match=r"got 1\. Pass a dict"):
        k_sample_test([[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="Sample 2 shares no stratum"):
        k_sample_test([1, 2], [3, 4], [5, 6], strata=[0, 0, 0, 0, 1, 1])
