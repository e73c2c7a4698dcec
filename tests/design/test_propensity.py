"""Covariates that act through codes, the calendar or products."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from cases import planner, pvalue
from level import assert_level
from scipy.special import expit

from sklearn_kscore import two_sample_test
from sklearn_kscore._design.propensity import PropensityModel
from sklearn_kscore._input.notes import collect_notes
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore.exceptions import DataWarning


def fitted(rng, covariates, lean):
    labels = (rng.random(len(lean)) < expit(lean)) * 1
    compared = [read_table(lean + rng.normal(size=len(lean)))]
    return PropensityModel(read_table(pd.DataFrame(covariates)), labels, compared)


def unexplained(model, lean):
    """Return the share of the true log odds' variance that the terms cannot give."""
    terms = np.column_stack([np.ones(len(lean)), model.basis])
    return np.var(lean - terms @ np.linalg.lstsq(terms, lean)[0]) / np.var(lean)


def times(rng, n_rows, zone=None):
    seconds = pd.to_timedelta(rng.integers(365 * 86400, size=n_rows), unit="s")
    return pd.Timestamp("2023-01-01", tz=zone) + seconds


@pytest.mark.parametrize("spell", [int, "{:04}".format, "site {}".format])
def test_each_of_many_codes_gets_a_term(rng, spell):
    site = rng.integers(120, size=800)
    lean = rng.normal(size=120)[site]
    covariates = {"site": list(map(spell, site)), "age": rng.normal(size=800)}
    assert unexplained(fitted(rng, covariates, lean), lean) < 1e-9


@pytest.mark.parametrize(
    ("zone", "effect"),
    [
        (None, lambda t: t.day_of_week >= 5),
        (None, lambda t: t.hour % 2),
        (None, lambda t: t.month % 2),
        ("Asia/Tokyo", lambda t: t.day_of_week >= 5),
    ],
)
def test_timestamp_acts_through_its_calendar(rng, zone, effect):
    time = times(rng, 1000, zone)
    lean = 3.0 * np.asarray(effect(time)) - 1
    assert unexplained(fitted(rng, {"time": time}, lean), lean) < 0.1


def test_product_that_matters_enters_and_the_others_are_noted(rng):
    z = rng.normal(size=(500, 20))
    lean = 1.5 * z[:, 17] * z[:, 19]
    with collect_notes() as notes:
        model = fitted(rng, z, lean)
        model.misfit()
    assert unexplained(model, lean) < 0.05
    assert "no room for" in notes[-1]


def test_code_that_shows_only_in_a_compared_column_enters(rng):
    site, labels = rng.integers(100, size=400), np.arange(400) % 2
    effects = rng.normal(size=100)[site]
    compared = [read_table(effects + rng.normal(size=400))]
    model = PropensityModel(read_table(site), labels, compared)
    assert unexplained(model, effects) < 1e-9


def test_codes_without_room_are_a_misfit(rng):
    site = rng.integers(800, size=3000)
    covariates = {"site": site, "age": rng.normal(size=3000)}
    model = fitted(rng, covariates, rng.normal(size=800)[site])
    assert "the values of 'site', which has too many" in model.misfit()


@pytest.mark.usefixtures("few_trees")
def test_pattern_that_no_term_has_gets_no_pvalue(rng):
    u, v = rng.random((2, 3000))
    lean = 3 * np.sin(30 * (u + v))
    table = pd.DataFrame({"u": u, "v": v, "y": lean + rng.normal(size=3000)})
    table["arm"] = rng.random(3000) < expit(lean)
    with pytest.warns(DataWarning, match="there is no p-value: .* 'u' .* 'v'"):
        result = two_sample_test(table, by="arm", adjust_for=["u", "v"], n_resamples=99)
    assert np.isnan(result.pvalue)
    assert not result.reject
    assert np.isnan(result.feature_pvalues).all()


def coded(rng):
    site, z = rng.integers(15, size=300), rng.normal(size=300)
    lean = rng.normal(size=15)[site] + 0.4 * z
    table = np.column_stack([site, z, lean + rng.normal(size=300)])
    is_second = rng.random(300) < expit(lean)
    return table[~is_second], table[is_second]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_level_holds_on_sites_that_are_coded_as_numbers(rng):
    options = {"adjust_for": [0, 1], "random_state": rng}
    assert_level(pvalue(coded(rng), **options) for _ in count())


@pytest.mark.parametrize("wrong", [slice(2), len, 1.5])
def test_what_names_no_column_is_refused_by_name(rng, wrong):
    with pytest.raises(ValueError, match="adjust_for must hold column names"):
        planner(coded(rng), adjust_for=wrong)
