"""Weighted rows and the wild bootstrap."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from cases import MMD, pvalue
from level import TooManyFalseAlarms, assert_level
from numpy.testing import assert_allclose
from scipy import sparse
from simulated import tilted

from sklearn_kscore import KernelDivergence, TwoSampleTest, two_sample_test
from sklearn_kscore._core.permutation.labelings import WeightedUnits
from sklearn_kscore._design.resampling import WildBootstrap


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


@pytest.mark.parametrize("sparse_sums", [False, True])
def test_flips_are_blind_to_covariates_and_have_the_variance_stated(rng, sparse_sums):
    labels, weights = np.arange(200) % 2, rng.exponential(size=200)
    z = rng.normal(size=(200, 2))
    design = WeightedUnits(
        labels,
        0 * labels,
        weights,
        1 + 0 * labels,
        weights**2,
        weights[:, None] * z,
        weights,
        np.empty((200, 0), int),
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


@pytest.mark.slow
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


@pytest.mark.usefixtures("few_trees")
def test_weights_work_with_groups_and_sparse_rows(rng):
    a, b, weights = tilted(rng, 100, 1.5)
    a, b = (sparse.csr_array(x.repeat(3, axis=0)) for x in (a, b))
    result = run(a, b, sample_weight=weights.repeat(3), groups=np.arange(600) // 3)
    assert result.reject
    assert "of 100 and 100 groups" in result.notes[0]


def null_pvalues(rng, n=100, rows_per_group=1, **options):
    groups = np.arange(2 * n).repeat(rows_per_group)
    for _ in count():
        a, b, weights = tilted(rng, n, 0)
        X = np.r_[a, b][groups] + 0.3 * rng.normal(size=(len(groups), 2))
        yield pvalue(
            np.split(X, 2),
            groups=groups if rows_per_group > 1 else None,
            sample_weight=weights[groups],
            random_state=rng,
            **options,
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Rows are weighted")
@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": KernelDivergence()}, {"n": 60, "rows_per_group": 2}],
    ids=["panel", "divergence", "groups"],
)
def test_level_holds_on_weighted_rows(options, rng):
    assert_level(null_pvalues(rng, **options))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Rows are weighted")
def test_level_holds_on_weighted_bins(rng, monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (100, 100))
    monkeypatch.setattr("sklearn_kscore._design.design._BINS_PER_SAMPLE", 100)
    assert_level(null_pvalues(rng, 300, estimator=MMD, n_landmarks=8))


def shrink_contrasts(monkeypatch, factor):
    batches = WildBootstrap.batches

    def shrunken(*arguments):
        for batch in batches(*arguments):
            for contrasts in batch.contrasts() + batch.contrasts(np.float32):
                contrasts[:, 1:] *= factor
            yield batch

    monkeypatch.setattr(WildBootstrap, "batches", shrunken)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Rows are weighted")
def test_shrunken_contrasts_fail_the_check_of_the_level(rng, monkeypatch):
    shrink_contrasts(monkeypatch, 0.6)
    with pytest.raises(TooManyFalseAlarms):
        assert_level(null_pvalues(rng))
