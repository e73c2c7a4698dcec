"""Dependence that no single column shows from one row to the next."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from cases import planner, pvalue
from level import assert_level
from scipy.signal import lfilter

from sklearn_kscore import two_sample_test
from sklearn_kscore._serial.dependence import times_of_features
from sklearn_kscore._serial.spectrum import Spectrum
from sklearn_kscore._sources.samples import Samples
from sklearn_kscore.exceptions import DataWarning


def autoregressive(rng, correlation, *shape):
    noise = rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=0)


def stores(rng, n_stores, days):
    return np.split(autoregressive(rng, 0.8, 2 * days, n_stores).reshape(-1, 1), 2)


def switching(rng, n_rows, n_columns=2):
    """The correlation of the last two columns flips its sign about every 30 rows."""
    x = rng.normal(size=(2 * n_rows, n_columns))
    signs = (-1) ** np.cumsum(rng.random(len(x)) < 1 / 30)
    x[:, -1] = 0.8 * signs * x[:, -2] + 0.6 * x[:, -1]
    return np.split(x, 2)


def longest(samples):
    return max(times_of_features(Samples.from_tables(samples, None, None, 0).tables))


@pytest.mark.parametrize("correlation", [0.7, 0.95])
def test_spectrum_gives_the_time_of_theory_and_its_feature(rng, correlation):
    series = rng.normal(size=(1000, 30, 3))
    series[:, :, 1] = autoregressive(rng, correlation, 1000, 30)
    spectrum = Spectrum(3)
    spectrum.add(series)
    time, feature = spectrum.longest_time(1)
    assert feature == 1
    assert time.likely == pytest.approx(-2 / np.log(correlation), rel=0.3)


def test_cycle_of_a_few_rows_is_no_long_dependence(rng):
    x = rng.normal(size=(4000, 1)) + np.tile(3 * rng.normal(size=(10, 1)), (400, 1))
    assert longest(np.split(x, 2)).sure < 10


def test_switching_correlation_is_measured_and_named(rng):
    time = longest(switching(rng, 4000, 6))
    assert time.subject == "Column 'x4' with 'x5'"
    assert 15 < time.likely < 60  # twice the mean lag is 30


def test_last_column_of_a_wide_table_is_measured(rng):
    x = rng.normal(size=(600, 202))
    x[:, -1] = autoregressive(rng, 0.8, 600)
    assert planner(np.split(x, 2), ordered=True).plan().layout.design.sizes.min() > 12


def test_many_short_series_get_no_pvalue_and_their_number_is_given(rng):
    a, b = stores(rng, 200, 8)
    with pytest.warns(DataWarning, match="'x0', read in steps of 200 rows, has"):
        result = two_sample_test(a, b + 5, ordered=True, random_state=0)
    assert np.isnan(result.pvalue)


def test_series_in_random_order_are_told_apart_by_their_column(rng):
    store = rng.permuted(np.tile(np.arange(200), (16, 1)), axis=1)
    sales = autoregressive(rng, 0.8, 16, 200)[np.c_[:16], store]
    table = pd.DataFrame({"store": store.ravel(), "sales": sales.ravel()})
    plan = planner([table[:1600], table[1600:]], ordered=True).plan()
    assert "'sales', within each 'store', has" in plan.doubt


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The blocks are short")
@pytest.mark.parametrize(
    ("draw", "sizes"),
    [(stores, (5, 100)), (switching, (400,))],
    ids=["stores", "signs"],
)
def test_level_holds_on_hidden_dependence(rng, draw, sizes):
    options = {"ordered": True, "random_state": rng}
    assert_level(pvalue(draw(rng, *sizes), **options) for _ in count())


def test_sorted_table_gets_no_advice_that_would_leave_the_verdict_alone(rng):
    kind = np.repeat(np.arange(3), 50)
    a, b = (
        pd.DataFrame({"kind": np.r_[list("pqr")][kind], "mass": 3 * kind + noise})
        for noise in rng.normal(size=(2, 150))
    )
    b["mass"] += 1.5
    result = two_sample_test(a, b, n_resamples=19, random_state=0)
    assert result.reject
    assert result.notes == ()
