"""Groups and strata."""

import numpy as np
import pytest
from simulated import subjects
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import KernelDivergence, two_sample_test


def grouped(rng):
    return subjects(rng, [20] * 12, 6)


def paired(rng):
    a, b = 5 * rng.normal(size=(30, 3)) + rng.normal(size=(2, 30, 3))
    return a, b, {"strata": np.tile(range(30), 2)}


def confounded(rng):
    sites = np.repeat([0, 1, 0, 1], [40, 10, 10, 40])
    return *np.split(rng.normal(size=(100, 3)) + 3 * sites[:, None], 2), {
        "strata": sites
    }


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("make", [grouped, confounded])
def test_the_same_data_alarm_if_the_design_is_ignored(make, rng):
    alarms = [
        two_sample_test(*make(rng)[:2], n_resamples=39, random_state=rng).reject
        for _ in range(10)
    ]
    assert sum(alarms) >= 8


@pytest.mark.slow
def test_pairing_is_stronger(rng):
    wins = np.zeros(2)
    for _ in range(20):
        a, b, options = paired(rng)
        wins += [
            two_sample_test(a, b + 1, n_resamples=99, random_state=rng, **o).reject
            for o in (options, {})
        ]
    assert wins[0] >= 16
    assert wins[1] <= 4


def test_effect_and_columns_look_within_sites(rng):
    sites = np.repeat([0, 1, 0, 1], [800, 200, 200, 800])
    a, b = np.split(rng.normal(size=(2000, 2)) + np.outer(sites, [5, 0]), 2)
    b[:, 1] += 1
    result = two_sample_test(a, b, strata=sites, n_resamples=199, random_state=0)
    assert result.effect_size == pytest.approx(0.383, abs=0.08)
    assert result.feature_pvalues[1] == 0.005 < result.feature_pvalues[0]
    assert result.feature_scores[0] < 0.01 < result.feature_scores[1]


@pytest.mark.parametrize(
    "estimator",
    [None, KernelDivergence(), make_pipeline(StandardScaler(), KernelDivergence())],
)
def test_thinning_is_announced_and_every_row_is_scored(estimator, rng):
    a, b, options = subjects(rng, [3] * 15 + [20] * 15, 15)
    with pytest.warns(UserWarning, match="thinned .* 90 of 345 rows"):
        result = two_sample_test(
            a, b + 4, estimator=estimator, n_resamples=39, random_state=0, **options
        )
    assert "255 rows were left out" in str(result)
    assert roc_auc_score(np.arange(345) >= 45, result.sample_scores) > 0.95
