"""Rows in time order."""

from itertools import count

import numpy as np
import pytest
from cases import pvalue
from level import TooManyFalseAlarms, assert_level
from scipy.signal import lfilter
from simulated import series

from sklearn_kscore import (
    KernelDivergence,
    two_sample_test,
)
from sklearn_kscore._resampling.serial import autocorrelation_time
from sklearn_kscore.exceptions import DataWarning


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_memory_is_that_of_theory(rng, memory):
    found = autocorrelation_time([x[:, 0] for x in series(rng, 100_000, memory, 1)])
    assert found == pytest.approx((1 + memory) / (1 - memory), rel=0.1)


def test_noise_does_not_hide_how_far_a_memory_reaches(rng):
    hidden = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=1_000_000))
    noisy = hidden + np.sqrt(3) * rng.normal(size=len(hidden))
    # The correlations are 0.9^k / 4: their sum is 5.5, and that of lag times them 45.
    assert autocorrelation_time([noisy]) == pytest.approx(2 * 45 / 5.5, rel=0.15)


@pytest.mark.slow
def test_series_without_change_claims_no_effect(rng):
    a, b = series(rng, 3000, 0.98)
    with pytest.warns(DataWarning, match="pass ordered=True"):
        assert run(a, b).effect_size_interval[0] > 0.1
    result = run(a, b, ordered=True)
    assert result.effect_size_interval[0] == 0
    assert "blocks of" in result.notes[-1]
    assert len(result.sample_scores) == 6000
    assert run(a, np.add(b, [0, 3]), ordered=True).findings[0].columns == ("x1",)


def test_sorted_rows_get_no_note_of_autocorrelation(rng):
    a, b = np.sort(rng.normal(size=(2, 200)))
    assert run(a, b + 1).notes == ()


def null_pvalues(rng, correlation, **options):
    for _ in count():
        yield pvalue(series(rng, 150, correlation), random_state=rng, **options)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, KernelDivergence()])
@pytest.mark.filterwarnings("ignore:The blocks are short")
def test_level_holds_on_autocorrelated_rows(estimator, rng):
    assert_level(null_pvalues(rng, 0.7, ordered=True, estimator=estimator))


@pytest.mark.slow
def test_blocks_of_one_row_fail_the_check_of_the_level(rng):
    with pytest.raises(TooManyFalseAlarms):
        assert_level(null_pvalues(rng, 0.5))
