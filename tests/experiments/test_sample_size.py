"""The rows that a test needs, and the samples that are drawn to find that out."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_kscore import _limits, sample_size, two_sample_test
from sklearn_kscore._experiments import planning
from sklearn_kscore._experiments.population import Population


@pytest.fixture
def t_test(monkeypatch):
    """Simulate a t-test of the first column, whose power is known."""

    def rejects(tables, given):
        a, b = (np.asarray(table, dtype=float)[:, 0] for table in tables)
        if (groups := given["groups"]) is not None:
            means = np.bincount(groups, np.r_[a, b]) / np.bincount(groups)
            a, b = np.split(means, 2)
        test = stats.ttest_ind if given["strata"] is None else stats.ttest_rel
        return test(a, b).pvalue <= given["alpha"]

    monkeypatch.setattr(planning, "rejects", rejects)


def power_of(n, shift, alpha=0.05):
    return stats.nct.sf(
        stats.t.isf(alpha / 2, 2 * n - 2), 2 * n - 2, shift * (n / 2) ** 0.5
    )


@pytest.mark.parametrize(
    ("shift", "power", "alpha"), [(0.5, 0.8, 0.05), (0.08, 0.8, 0.05), (0.3, 0.9, 0.01)]
)
def test_answer_has_the_power_that_theory_gives(shift, power, alpha, t_test, rng):
    pilot = stats.zscore(rng.normal(size=(500, 3)))
    result = sample_size(pilot, {0: shift}, power=power, alpha=alpha, random_state=0)
    low, high = result.n_rows_interval
    assert power_of(result.n_rows, shift, alpha) == pytest.approx(power, abs=0.08)
    assert low < result.n_rows < high < 2 * low
    assert_allclose(result.powers, power_of(result.sizes, shift, alpha), atol=0.15)


@pytest.mark.parametrize("groups", ["patient", None])
def test_subjects_are_drawn_and_counted(groups, t_test, rng):
    means = stats.zscore(rng.normal(size=150))
    pilot = pd.DataFrame({"x": means.repeat(4), "patient": np.arange(600) // 4})
    result = sample_size(pilot, {"x": 0.3}, groups=groups, random_state=0)
    assert power_of(result.n_rows, 0.3) == pytest.approx(0.8, abs=0.08)
    assert "subjects per sample" in str(result)


def test_pairs_stay_pairs(t_test, rng):
    x = 10 * rng.normal(size=200).repeat(2) + stats.zscore(rng.normal(size=400))
    result = sample_size(x, {0: 0.5}, strata=np.arange(400) // 2, random_state=0)
    assert power_of(result.n_rows, 0.5) == pytest.approx(0.8, abs=0.1)


@pytest.mark.slow
def test_real_test_has_the_power_on_fresh_rows(rng):
    def widen(table):
        return table * 2.5

    quick = {"n_resamples": 39}
    n = sample_size(rng.normal(size=(400, 1)), widen, random_state=0, **quick).n_rows
    fresh = (rng.normal(size=(2, n, 1)) for _ in range(150))
    power = np.mean(
        [
            two_sample_test(a, widen(b), random_state=rng, **quick).reject
            for a, b in fresh
        ]
    )
    assert power == pytest.approx(0.8, abs=0.12)


@pytest.fixture
def clinic(rng):
    is_male, size = rng.random(200) < 0.5, rng.normal(size=200)
    return {
        "sex": np.where(is_male, "m", "f"),
        "height": (165 + 12 * is_male + 7 * size).round(1),
        "weight": np.where(rng.random(200) < 0.1, np.nan, np.exp(4 + 0.2 * size)),
        "visits": rng.poisson(2, 200),
    }


@pytest.mark.parametrize("library", [pd, pl])
def test_rows_beyond_the_pilot_are_new_and_like_it(library, clinic, rng):
    population = Population(library.DataFrame(clinic), {"visits": 0.25}, {})
    a, b = population.draw(20_000, rng)[0]
    assert isinstance(a, library.DataFrame)
    a, b, pilot = (
        pd.DataFrame({k: np.asarray(t[k]) for k in clinic}) for t in (a, b, clinic)
    )
    assert not a.dropna().duplicated().any()
    assert_allclose(a.height, a.height.round(1))
    assert a.weight.isna().mean() == pytest.approx(pilot.weight.isna().mean(), abs=0.01)
    for summary in "mean", "std":
        found, given = (t.groupby("sex").height.agg(summary) for t in (a, pilot))
        assert_allclose(found, given, atol=0.7)
    assert a.height.corr(a.weight) == pytest.approx(
        pilot.height.corr(pilot.weight), abs=0.05
    )
    assert b.visits.mean() - a.visits.mean() == pytest.approx(0.25, abs=0.05)
    assert not (b.visits % 1).any()


def test_repeated_rows_add_no_power(rng):
    population = Population(rng.normal(size=(40, 3)), {0: 0.005}, {})
    assert not two_sample_test(*population.draw(600, rng)[0], random_state=0).reject


@pytest.mark.parametrize("arguments", [{"ordered": True}, {"design": "auto"}])
def test_series_keeps_its_neighbours(arguments, rng):
    x = np.convolve(rng.normal(size=619), np.ones(20), "valid")
    a = Population(x, {0: 1}, arguments).draw(2000, rng)[0][0][:, 0]
    assert len(a) == 2000 and np.corrcoef(a[1:], a[:-1])[0, 1] > 0.9


@pytest.mark.parametrize("change", [{0: 0}, lambda table: table, {0: 1e-6}])
def test_hopeless_change_gets_a_quick_answer(change, t_test, monkeypatch, rng):
    monkeypatch.setattr(_limits, "SIMULATED_ROWS", 5000)
    result = sample_size(rng.normal(size=(50, 2)), change, random_state=0)
    assert (result.n_rows, result.n_rows_interval[1]) == (None, np.inf)
    assert "is enough" in str(result) and result._runs.shape[1] < 25
    result.plot()


def test_result_repeats_prints_plots_and_pickles(t_test, rng, capsys):
    pilot = rng.normal(size=(50, 2))
    before = pilot.copy()

    def change(table):
        table += 1
        return table

    result = sample_size(pilot, change, random_state=0, verbose=1)
    assert "Simulations" in capsys.readouterr().err
    assert (pilot == before).all()
    assert result.n_rows == sample_size(pilot, change, random_state=0).n_rows
    # The variance of 50 rows is uncertain by a factor of exp(1.96 √(2 / 50)).
    assert result.n_rows_interval[1] >= 1.48 * result.n_rows
    assert "<img" in result.to_html()
    again = pickle.loads(pickle.dumps(result))
    assert json.dumps(again.to_dict()) == json.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"hight": 1}, {}, "change names 'hight'.*Did you mean 'height'"),
        ({"sex": 1}, {}, "'sex' is no measurement"),
        ({"height": "1"}, {}, "must be a number"),
        ({}, {}, "dictionary of shifts"),
        (lambda table: None, {}, "returned None"),
        ({"height": 1}, {"power": 0.04}, "power must exceed alpha"),
        ({"height": 1}, {"groups": "sex"}, "pilot has 2 subjects, and at least 20"),
        ({"height": 1}, {"adjust_for": "age"}, "adjust_for names 'age'"),
        ({"height": 1}, {"resamples": 9}, "unexpected keyword argument 'resamples'"),
    ],
)
def test_bad_request_is_explained(change, arguments, message, clinic):
    with pytest.raises((ValueError, TypeError), match=message):
        sample_size(pd.DataFrame(clinic), change, **arguments)


def test_small_pilot_is_refused(rng):
    with pytest.raises(ValueError, match="pilot has 9 rows, and at least 20"):
        sample_size(rng.normal(size=(9, 2)), {0: 1})
