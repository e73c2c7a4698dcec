"""Samples that are compared at equal covariates."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from cases import pvalue
from level import TooManyFalseAlarms, assert_level
from scipy.special import expit
from simulated import confounded

from sklearn_kscore import (
    KernelDivergence,
    k_sample_test,
    two_sample_test,
)

MEMBERS = [None, KernelDivergence(), KernelDivergence("fisher", measure="mmd")]


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("estimator", MEMBERS)
@pytest.mark.parametrize("n", [1500, 12_000])
def test_adjusted_difference_is_told_in_the_columns_units(rng, n, estimator):
    a, b = confounded(rng, n, -6)
    assert b.outcome.mean() > a.outcome.mean()
    result = run(a, b, adjust_for=["z", "site"], estimator=estimator)
    claim, sizes = result.findings[0].description.split(": adjusted median ")
    # Only the larger samples tell an offset from a factor.
    offset = "outcome is about 6 lower in b, as if offset"
    assert claim == (offset if n > 1500 else "outcome is lower in b")
    assert np.diff(list(map(float, sizes.split(" against ")))) == pytest.approx(
        6, abs=1.5
    )
    assert result.feature_pvalues[1:3].tolist() == [1, 1]
    assert not result.is_exact
    assert "(approximate)" in str(result)
    assert "overlap" in result.notes[0]


@pytest.mark.usefixtures("few_trees")
def test_discrete_covariates_are_matched_exactly(rng):
    a, b = confounded(rng, 300, 0)
    result = run(a, b, adjust_for="site")
    kinds = pd.concat([a, b]).site.fillna("")
    assert result.is_exact
    assert (
        result.pvalue
        == run(a.assign(site=""), b.assign(site=""), strata=kinds.to_numpy()).pvalue
    )


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_three_samples_are_adjusted_in_each_pair(rng):
    (a, b), (_, c) = confounded(rng, 600, 0), confounded(rng, 600, 8)
    result = k_sample_test(a, b, c, adjust_for=[1, 2], random_state=0)
    assert [pair for pair, p in result.pair_pvalues.items() if p <= 0.01] == [
        (0, 2),
        (1, 2),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", MEMBERS[:2])
def test_level_holds_on_confounded_rows(estimator, rng):
    options = {"adjust_for": ["z", "site"], "estimator": estimator, "random_state": rng}
    assert_level(pvalue(confounded(rng, 200, 0), **options) for _ in count())


def with_hidden_confounder(rng, strength):
    for _ in count():
        z, hidden, noise = rng.normal(size=(3, 200))
        X = np.c_[z, z + strength * hidden + noise]
        treated = rng.random(200) < expit(z + hidden)
        yield pvalue([X[~treated], X[treated]], adjust_for=0, random_state=rng)


@pytest.mark.slow
def test_ignored_covariate_fails_the_check_of_the_level(rng):
    with pytest.raises(TooManyFalseAlarms):
        assert_level(with_hidden_confounder(rng, 0.6))
