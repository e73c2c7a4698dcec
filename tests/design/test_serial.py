"""Rows in time order."""

import warnings
from itertools import count

import numpy as np
import pytest
from cases import planner, pvalue
from level import TooManyFalseAlarms, as_pvalue, assert_level
from scipy.signal import lfilter
from simulated import series

from sklearn_kscore import (
    KernelDivergence,
    two_sample_test,
)
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore._serial.dependence import times_of_column, times_of_features


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


def time_of(parts):
    return times_of_column(list(map(read_table, parts)), 0, None, 1)[0].likely


@pytest.mark.parametrize("memory", [0.5, 0.9])
def test_memory_is_that_of_theory(rng, memory):
    found = time_of(series(rng, 100_000, memory, 1))
    # The grid of times has steps of a quarter.
    assert found == pytest.approx(-2 / np.log(memory), rel=0.15)


def test_noise_does_not_hide_how_far_a_memory_reaches(rng):
    hidden = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=1_000_000))
    noisy = hidden + np.sqrt(3) * rng.normal(size=len(hidden))
    # The correlations are 0.9^k / 4: their sum is 5.5, and that of lag times them 45.
    assert time_of([noisy]) == pytest.approx(2 * 45 / 5.5, rel=0.15)


@pytest.mark.parametrize("shift", [1, 2, 3])
def test_difference_between_the_samples_is_no_dependence(rng, shift):
    a, b = rng.normal(size=(2, 2000, 3))
    design = planner([a, b + shift], ordered=True).plan().layout.design
    assert design.sizes.tolist() == [20] * 200


@pytest.mark.slow
def test_series_without_change_claims_no_effect(rng):
    a, b = series(rng, 3000, 0.98)
    assert run(a, b, design=None).effect_size_interval[0] > 0.1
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


def test_few_blocks_still_show_a_plain_fault(rng):
    a, b = series(rng, 3000, 0.99, 8)
    # The many values of a column that drifts have counts that go together.
    a[:, 0], b[:, 0] = (np.round(20 * x[:, 0]) for x in (a, b))
    b[rng.random(3000) < 0.03, 5] = -999
    assert run(a, b).findings[0].description.startswith("x5 = -999")


@pytest.mark.parametrize("n_rows", [2400, 2410, 4810])
def test_gaps_between_blocks_do_not_keep_step_with_the_hours(n_rows, rng):
    a, b = series(rng, n_rows, 0.7)
    hours = np.split(
        (np.arange(2 * n_rows) + 7 * (np.arange(2 * n_rows) >= n_rows)) % 24, 2
    )
    result = run(np.c_[a, hours[0]], np.c_[b, hours[1]], ordered=True)
    assert result.feature_pvalues[2] > 0.2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize(("memory", "n"), [(0.9, 100), (0.95, 200)])
def test_five_autocorrelation_times_are_seldom_said_to_differ(memory, n, rng):
    def verdict():
        a, b = lfilter([1], [1, -memory], rng.normal(size=(2, 3 * n, 2)), 1)[:, -n:]
        options = {"ordered": bool(rng.integers(2)), "n_resamples": 39}
        try:
            return as_pvalue(two_sample_test(a, b, random_state=0, **options).reject)
        except ValueError as error:
            assert "Too few blocks" in str(error)
            return 1.0

    assert_level(verdict() for _ in count())


def test_rare_events_are_dependent_in_a_burst_and_not_by_chance(rng):
    def is_found(*events):
        return time_of([np.isin(np.arange(1000), at) * 1.0 for at in events]) > 0

    # Two of so few events are neighbours once in 25 tables.
    assert not is_found([100, 101, 400, 650, 900], [50, 300, 550, 700, 950])
    assert is_found(np.r_[100:110], np.r_[550:560])


def test_small_slices_of_independent_rows_show_no_dependence(rng):
    def is_found():
        tables = list(map(read_table, rng.normal(size=(2, 1000, 3))))
        return times_of_features(tables)[-2].likely > 0

    # The search has a level of 0.01, which gives three of 30 once in 300 times.
    assert sum(is_found() for _ in range(30)) < 3


def test_column_that_sticks_in_one_sample_is_a_change_however_slow_it_is(rng):
    walk = np.sin(np.arange(4000) / 300) + 0.1 * rng.normal(size=4000)
    walk[:1500] = 0.1
    result = run(walk[:2000], walk[2000:])
    assert result.reject and result.findings[0].shares == (0.75, 0)


def test_noisy_drift_is_a_series_and_a_few_steps_are_not(rng):
    noise = rng.normal(size=(4000, 2))
    drift = 0.05 * rng.normal(size=(4000, 2)).cumsum(axis=0)
    steps = 2 * rng.normal(size=(5, 2)).repeat(800, axis=0)
    with warnings.catch_warnings(action="ignore"):
        assert run(*np.split(drift + noise, 2)).design["ordered"]
    assert run(*np.split(steps + noise, 2)).is_exact


def test_sure_change_comes_before_a_larger_trend(rng):
    rows = rng.normal(size=(2000, 2))
    rows[:, 0] = np.linspace(0, 3, 2000) + np.sin(np.arange(2000) / 50) + rows[:, 0] / 9
    rows[1000:, 1] += 0.5
    first, second = run(rows[:1000], rows[1000:]).findings
    assert first.columns == ("x1",) and np.isnan(second.pvalue)


@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("is_empty", [True, False], ids=["empty", "repeated"])
def test_one_odd_cell_does_not_turn_a_trend_into_a_change(is_empty, rng):
    trend = np.linspace(0, 3, 2000) + np.sin(np.arange(2000) / 50)
    trend += rng.normal(size=2000) / 9
    trend[500] = np.nan if is_empty else trend[499]
    assert np.isnan(run(trend[:1000], trend[1000:]).pvalue)
