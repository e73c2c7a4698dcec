"""Rows that are ordered, confounded or weighted."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
    TwoSampleTest,
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore._core.permutation.labelings import WeightedDesign
from sklearn_kscore._resampling.serial import _memory
from sklearn_kscore._resampling.weighted import WildBootstrap
from sklearn_kscore.exceptions import DataWarning

MEMBERS = [None, KernelDivergence(), KernelDivergence("fisher", measure="mmd")]


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


def series(rng, n, memory=0.9, width=2):
    noise = rng.normal(size=(2 * n + 200, width)) * np.sqrt(1 - memory**2)
    return np.split(lfilter([1], [1, -memory], noise, axis=0)[200:], 2)


def confounded(rng, n, effect):
    z, site = rng.normal(size=n), rng.choice(["north", "south", None], n)
    treated = rng.random(n) < expit(z + (site == "north"))
    outcome = 50 + 10 * z + 5 * rng.normal(size=n) + effect * treated
    table = pd.DataFrame({"outcome": outcome, "z": z, "site": site})
    table["kind"] = np.where(z + rng.normal(size=n) > 0, "high", "low")
    table.loc[rng.random(n) < 0.05, "outcome"] = np.nan
    return table[~treated], table[treated]


def tilted(rng, n, effect):
    a, b = rng.normal(size=(2, n, 2))
    b += [0.7, effect]
    return a, b, np.r_[np.ones(n), np.exp(-0.7 * b[:, 0])]


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_memory_is_that_of_theory(rng, memory):
    found = _memory([x[:, 0] for x in series(rng, 100_000, memory, 1)])
    assert found == pytest.approx((1 + memory) / (1 - memory), rel=0.1)


def test_noise_does_not_hide_how_far_a_memory_reaches(rng):
    hidden = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=1_000_000))
    noisy = hidden + np.sqrt(3) * rng.normal(size=len(hidden))
    # The correlations are 0.9^k / 4: their sum is 5.5, and that of lag times them 45.
    assert _memory([noisy]) == pytest.approx(2 * 45 / 5.5, rel=0.15)


@pytest.mark.parametrize("sparse_sums", [False, True])
def test_flips_are_blind_to_covariates_and_have_the_variance_stated(rng, sparse_sums):
    labels, weights = np.arange(200) % 2, rng.exponential(size=200)
    z = rng.normal(size=(200, 2))
    design = WeightedDesign(
        labels,
        0 * labels,
        weights,
        1 + 0 * labels,
        weights**2,
        weights[:, None] * z,
        weights,
    )
    flipped = WildBootstrap(design)
    (contrasts,) = next(flipped.batches(20_000, rng, 20_001)).contrasts()
    assert_allclose(contrasts.T @ design.covariates, 0, atol=1e-9)
    assert_allclose(contrasts.T @ weights, 0, atol=1e-9)
    # Heavy rows vary most in this feature, so the flips' own variance is the larger.
    sums = weights[:, None] * np.column_stack([weights * rng.normal(size=200), z[:, 0]])
    given = sparse.csr_array(sums) if sparse_sums else sums
    variances = flipped.standardise(given, np.float64, pooled=False).variances[0]
    assert_allclose(variances, [np.var(sums[:, 0] @ contrasts[:, 1:]), 0], rtol=0.04)


@pytest.mark.parametrize("estimator", MEMBERS[:2])
@pytest.mark.parametrize("design", ["ordered", "adjust_for", "sample_weight"])
@pytest.mark.filterwarnings("ignore:The blocks are short")
def test_level_of_each_design_is_far_below_that_of_ignoring_it(rng, design, estimator):
    """Without the argument nearly all 40 runs reject. A level of 0.08 gives 3.2."""
    rejections = 0
    for _ in range(40):
        if design == "ordered":
            samples, value = series(rng, 150, 0.7), True
        elif design == "adjust_for":
            samples, value = confounded(rng, 200, 0), ["z", "site"]
        else:
            *samples, value = tilted(rng, 100, 0)
        options = {design: value, "estimator": estimator, "n_resamples": 39}
        rejections += k_sample_test(*samples, random_state=rng, **options).reject
    assert rejections <= 8


@pytest.mark.parametrize("estimator", MEMBERS)
@pytest.mark.parametrize("n", [1500, 12_000])
def test_adjusted_difference_is_told_in_the_columns_units(rng, n, estimator):
    a, b = confounded(rng, n, -6)
    assert b.outcome.mean() > a.outcome.mean()
    result = run(a, b, adjust_for=["z", "site"], estimator=estimator)
    claim, sizes = result.findings[0].description.split(": median ")
    assert claim == "outcome is lower in b"
    assert np.diff(list(map(float, sizes.split(" against ")))) == pytest.approx(
        6, abs=1.5
    )
    assert result.feature_pvalues[1:3].tolist() == [1, 1]
    assert not result.is_exact
    assert "(approximate)" in str(result)
    assert "overlap" in result.notes[0]


@pytest.mark.parametrize("n", [1000, 20_000])
def test_weighted_result_describes_the_weighted_rows(rng, n):
    a, b, weights = tilted(rng, n, 0.5)
    result = run(a, b, sample_weight=weights)
    assert [f.columns for f in result.findings] == [("x1",)]
    # The total variation of that shift is 0.197; with the tilt it would be 0.333.
    assert result.effect_size == pytest.approx(0.197, abs=0.07)
    assert result.feature_scores[0] < result.feature_scores[1] / 4
    effective = weights[n:].sum() ** 2 / (weights[n:] ** 2).sum()
    assert f"{n:,} and {effective:,.0f}" in result.notes[0]


@pytest.mark.filterwarnings("ignore:Rows are weighted")
def test_weights_scale_container_and_zeros_change_nothing(rng):
    a, b, weights = tilted(rng, 40, 0.3)
    expected = run(a, b, sample_weight=weights).pvalue
    assert (
        run(a, b, sample_weight=weights * np.repeat([1e-9, 1e9], 40)).pvalue == expected
    )
    frames = [
        pd.DataFrame(x).assign(w=w)
        for x, w in zip((a, b), np.split(weights, 2), strict=True)
    ]
    assert run(*frames, sample_weight="w").pvalue == expected
    test = TwoSampleTest(n_resamples=199, random_state=0)
    test.fit(np.vstack([a, b]), np.repeat([0, 1], 40), sample_weight=weights)
    assert test.is_exact_ is False
    assert test.predict(a).shape == (40,)
    wild = run(a, np.vstack([b, b + 99]), sample_weight=np.r_[weights, np.zeros(40)])
    assert wild.effect_size < 0.3
    assert run(a, b, sample_weight=np.repeat([2, 5], 40)).is_exact


def test_weights_work_with_groups_and_sparse_rows(rng):
    a, b, weights = tilted(rng, 100, 1.5)
    a, b = (sparse.csr_array(x.repeat(3, axis=0)) for x in (a, b))
    result = run(a, b, sample_weight=weights.repeat(3), groups=np.arange(600) // 3)
    assert result.reject
    assert "of 100 and 100 groups" in result.notes[0]


def test_discrete_covariates_are_matched_exactly(rng):
    a, b = confounded(rng, 300, 0)
    result = run(a, b, adjust_for="site")
    kinds = pd.concat([a, b]).site.fillna("")
    assert result.is_exact
    assert (
        result.pvalue
        == run(a.assign(site=""), b.assign(site=""), strata=kinds.to_numpy()).pvalue
    )


def test_series_without_change_claims_no_effect(rng):
    a, b = series(rng, 3000, 0.98)
    with pytest.warns(DataWarning, match="pass ordered=True"):
        assert run(a, b).effect_size_interval[0] > 0.1
    result = run(a, b, ordered=True)
    assert result.effect_size_interval[0] == 0
    assert "blocks of" in result.notes[-1]
    assert len(result.sample_scores) == 6000
    assert run(a, np.add(b, [0, 3]), ordered=True).findings[0].columns == ("x1",)


def test_sorted_rows_get_no_note_of_memory(rng):
    a, b = np.sort(rng.normal(size=(2, 200)))
    assert run(a, b + 1).notes == ()


def test_three_samples_are_adjusted_in_each_pair(rng):
    (a, b), (_, c) = confounded(rng, 600, 0), confounded(rng, 600, 8)
    result = k_sample_test(a, b, c, adjust_for=[1, 2], random_state=0)
    assert [pair for pair, p in result.pair_pvalues.items() if p <= 0.01] == [
        (0, 2),
        (1, 2),
    ]


ROWS = np.random.default_rng(0).normal(size=(2, 60, 2))
WEIGHTS = np.arange(120) % 3 + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": "date"}, "ordered must be True or False"),
        (
            {"ordered": True, "adjust_for": 0},
            "ordered cannot be combined with adjust_for",
        ),
        ({"adjust_for": 0, "sample_weight": WEIGHTS}, "with sample_weight"),
        ({"ordered": True, "groups": np.arange(120)}, "with groups"),
        ({"sample_weight": WEIGHTS, "strata": WEIGHTS}, "with strata"),
        ({"ordered": True, "estimator": LogisticRegression()}, "with an estimator"),
        ({"adjust_for": "age"}, "'age' is neither"),
        ({"adjust_for": [0, 1]}, "leave another to compare"),
        ({"sample_weight": -WEIGHTS}, "not negative"),
        ({"sample_weight": WEIGHTS * np.inf}, "must be finite"),
        ({"sample_weight": np.arange(120) < 60}, "0 rows with any weight"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        run(*ROWS, **options)


def test_data_that_cannot_support_a_design_say_why():
    a, b = ROWS
    with pytest.raises(ValueError, match="with Dask"):
        run(da.from_array(a), da.from_array(b), ordered=True)
    with pytest.raises(
        ValueError, match=r"'x0' remembers .* rows per sample are needed"
    ):
        run(np.arange(60.0), np.arange(60.0), ordered=True)
    with pytest.raises(ValueError, match="no overlap in x0"):
        run(a, np.add(b, [20, 0]), adjust_for=0)
    with pytest.warns(DataWarning, match="So few rows carry the weight"):
        run(a, b, sample_weight=np.r_[1000, np.ones(119)])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("direction", ["means", "fisher", "svm"])
def test_whole_weights_equal_repeated_rows(rng, direction, kernel):
    X, y, weights = (
        rng.normal(size=(40, 3)),
        np.arange(40) % 2,
        rng.integers(4, size=40),
    )
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    tolerance = 2e-3 if direction == "svm" else 1e-8
    projection = KernelProjection(direction, kernel=kernel)
    expected = projection.fit(*repeated).transform(X)
    assert_allclose(
        projection.fit(X, y, sample_weight=weights).transform(X),
        expected,
        atol=tolerance,
    )
    divergence = KernelDivergence(direction, kernel=kernel, density="kde")
    expected = divergence.fit(*repeated).divergence_
    assert divergence.fit(X, y, weights).divergence_ == pytest.approx(
        expected, abs=tolerance
    )


def test_weights_are_routed(rng):
    a, b, weights = tilted(rng, 50, 0)
    X, y, split = np.vstack([a, b]), np.repeat([0, 1], 50), [(np.arange(100),) * 2]
    with sklearn.config_context(enable_metadata_routing=True):
        model = KernelDivergence().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        found = cross_validate(
            model,
            X,
            y,
            cv=split,
            params={"sample_weight": weights},
            return_estimator=True,
        )
    assert (
        found["estimator"][0].divergence_
        == KernelDivergence().fit(X, y, weights).divergence_
    )
    assert found["estimator"][0].divergence_ < KernelDivergence().fit(X, y).divergence_
