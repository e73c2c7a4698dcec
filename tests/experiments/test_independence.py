"""The test of an outcome: its level, its power, its findings and its errors."""

import json
import pickle
from itertools import count, permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from level import as_pvalue, assert_exact, assert_level
from scipy import signal, sparse, stats

from sklearn_kscore import TwoSampleTest, independence_test, k_sample_test
from sklearn_kscore.exceptions import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:Too few labelings")


def run(X, y, **arguments):
    return independence_test(
        X, y, **{"random_state": 0, "n_resamples": 199} | arguments
    )


@pytest.mark.slow
@pytest.mark.parametrize("strata", [None, [0, 0, 0, 1, 1]])
def test_pvalue_is_exact_over_all_orders(strata, rng):
    X, y = rng.normal(size=(5, 2)), rng.normal(size=5)
    orders = [o for o in permutations(range(5)) if strata is None or max(o[:3]) == 2]
    results = [run(X, y[list(order)], strata=strata) for order in orders]
    assert all(result.is_exact for result in results)
    assert_exact([result.pvalue for result in results])


@pytest.mark.parametrize(
    ("outcome", "columns", "words"),
    [
        (lambda x, e: x[1] + e, ("x1",), "where x1 is"),
        (lambda x, e: np.sin(4 * x[1]) + e / 2, ("x1",), "where x1 is"),
        (lambda x, e: x[1] * x[2] + e / 2, ("x1", "x2"), "is higher where x1 and x2"),
        (lambda x, e: np.exp(x[1]) * e, ("x1",), "varies"),
    ],
)
def test_finding_names_the_relation(outcome, columns, words, rng):
    X = rng.normal(size=(400, 4))
    result = run(X, outcome(X.T, rng.normal(size=400)))
    assert result.reject
    assert result.findings[0].columns == columns
    assert words in result.findings[0].description
    assert result.feature_table["pvalue"][3] > 0.05


@pytest.mark.parametrize("library", [pd, pl])
def test_finding_gives_the_medians_of_its_rows(library, rng):
    age, city = rng.integers(20, 81, 600), rng.choice(["Oslo", "Lima"], 600)
    days = rng.poisson(np.where(age > 60, 40, 25))
    table = library.DataFrame({"age": age, "city": city, "days": days})
    finding = run(table, "days").findings[0]
    inside = finding.mask(table)
    medians = (np.quantile(days[m], 0.5, method="lower") for m in (inside, ~inside))
    assert finding.description.startswith("days is higher where age is above 6")
    assert finding.description.endswith("median {} against {}".format(*medians))


def test_effect_size_is_that_of_the_best_rule_at_any_size(rng):
    # The signs of two normals with the correlation r agree by 2 arcsin(r) / pi.
    for n in 1500, 12_000:
        X = rng.normal(size=(n, 3))
        result = run(X, 0.6 * X[:, 0] + 0.8 * rng.normal(size=n))
        assert result.effect_size == pytest.approx(2 * np.arcsin(0.6) / np.pi, abs=0.06)


def test_order_preserving_change_of_the_outcome_changes_nothing(rng):
    X = rng.normal(size=(100, 3))
    y = X[:, 0] + 4 * rng.normal(size=100)
    assert run(X, y).statistic == run(X, np.exp(y)).statistic


def test_classes_go_to_the_k_sample_test(rng):
    X, y = rng.normal(size=(90, 3)), np.repeat(["a", "b", "c"], 30)
    X[60:, 0] += 0.8
    expected = k_sample_test(*np.split(X, 3), random_state=0, n_resamples=199)
    result = run(X, y)
    assert (result.pvalue, result.statistic) == (expected.pvalue, expected.statistic)
    assert result.effect_size == expected.effect_sizes.max()


def test_several_targets_are_named(rng):
    X, y = rng.normal(size=(300, 3)), pd.DataFrame(rng.normal(size=(300, 3)))
    y = y.set_axis(["u", "v", "w"], axis=1).assign(w=lambda y: y.w - X[:, 1])
    (finding,) = run(X, y).findings
    assert finding.description.startswith("w is")


def test_sparse_columns_and_a_mostly_zero_outcome(rng):
    X = sparse.csr_array(rng.poisson(0.2, (800, 40)))
    y = (rng.random(800) < 0.04 + 0.4 * X[:, [7]].toarray()[:, 0]) * rng.random(800)
    assert run(X, y).findings[0].description.startswith("y is lower where x7 = 0: mean")


def confounded(rng, effect=0.0, n=150):
    age, noise = rng.normal(size=n), rng.normal(size=(3, n))
    common = age + 3 * (age > 0.3)
    X = pd.DataFrame({"age": age, "gene": common + noise[0], "dose": noise[1]})
    return X, common - effect * noise[1] + noise[2]


def visits(rng, effect=0.0):
    patient = rng.permutation(np.arange(50).repeat(4))
    values = 1.5 * rng.normal(size=(50, 3))[patient] + rng.normal(size=(200, 3))
    X = pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "patient_id": patient})
    return X, values[:, 2] + effect * X.a


def series(rng, effect=0.0, correlation=0.8, n=200):
    values = signal.lfilter([1], [1, -correlation], rng.normal(size=(3, n))).T
    return values[:, 1:], values[:, 0] + effect * values[:, 1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("problem", [confounded, visits, series])
def test_level_holds(problem, rng):
    design = {"adjust_for": "age"} if problem is confounded else {}
    arguments = {"n_resamples": 39, "random_state": rng, **design}
    assert_level(as_pvalue(run(*problem(rng), **arguments).reject) for _ in count())


def test_conditional_test_finds_what_the_covariate_does_not_explain(rng):
    result = run(*confounded(rng, 1, 300), adjust_for="age")
    assert (result.reject, result.is_exact) == (True, False)
    assert {finding.columns[-1] for finding in result.findings} == {"dose"}
    assert "given the covariates" in str(result)


def test_categories_are_matched_exactly(rng):
    site = rng.integers(5, size=300)
    X = pd.DataFrame(
        {"site": np.array(list("abcde"))[site], "x": 2 * site + rng.normal(size=300)}
    )
    y = 5 * site - X.x + rng.normal(size=300)
    result = run(X, y, adjust_for="site")
    assert stats.spearmanr(X.x, y)[0] > 0.5
    assert result.is_exact
    assert any(
        words in result.findings[0].description
        for words in ("lower where x is above", "higher where x is below")
    )


def test_design_is_found(rng):
    X, y = visits(rng, 1)
    result = run(X.assign(row=np.arange(200)), y)
    assert result.reject
    assert result.design["groups"] == "patient_id"
    assert result.design["set_aside"] == {"row": "a running number"}
    X, y = series(rng, 1)
    assert run(X, y).reject and run(X, y).design["ordered"]
    days = pd.date_range("2020", periods=200)
    shuffled = pd.DataFrame({"x": X[:, 0], "day": days, "y": y}).sample(
        frac=1, random_state=0
    )
    assert run(shuffled, "y").design["ordered"]
    assert not run(X, y, design=None).design["ordered"]


def test_long_series_is_cut_into_blocks(rng):
    result = run(*series(rng, 0.15, 0.5, 6000))
    assert result.reject
    assert any("blocks of" in note for note in result.notes)


@pytest.mark.parametrize("by", ["x", "y"])
def test_sorted_file_is_no_series(by, rng):
    table = pd.DataFrame({"x": rng.normal(size=300), "u": rng.normal(size=300)})
    table["y"] = table.x + 0.3 * rng.normal(size=300)
    result = run(table.sort_values(by), "y")
    assert result.reject and result.is_exact


def test_two_trends_get_no_pvalue(rng):
    X, y = series(rng, 5, 1)
    with pytest.warns(DataWarning, match="both move too slowly"):
        result = run(X, y)
    assert np.isnan(result.pvalue) and not result.reject


def test_result_prints_plots_and_pickles(rng):
    X = pd.DataFrame({"<b>": rng.normal(size=100)})
    result = run(X, (X["<b>"] + rng.normal(size=100)).rename("<i>"))
    assert str(result).startswith("The columns are related to <i>: p = 0.005")
    assert "<i>" not in result.to_html() and "&lt;i&gt;" in result.to_html()
    assert len(result.plot().axes) == len(result.findings) + 1
    again = pickle.loads(pickle.dumps(result))
    assert json.dumps(again.to_dict()) == json.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(30, 2.5), "y is constant, with 2.5"),
        (np.ones(30, int), "y is constant, with 1"),
        (["a"] * 30, "at least 2 classes"),
        (np.arange(29) / 2, "X has 30 rows and y has 29"),
        (np.r_[np.nan, np.arange(29)], "empty cell: nan in row 0"),
        ("price", "y='price' names no column"),
        (None, "needs an outcome"),
        (np.ones((30, 51)), "1 to 50 targets; got 51"),
    ],
)
def test_bad_outcome_is_explained(y, message, rng):
    with pytest.raises(ValueError, match=message):
        run(pd.DataFrame({"x": rng.normal(size=30)}), y)


@pytest.mark.parametrize("y", [np.arange(60) / 7, np.arange(60) // 2])
def test_two_sample_estimator_points_here(y, rng):
    with pytest.raises(ValueError, match="use independence_test"):
        TwoSampleTest().fit(rng.normal(size=(60, 2)), y)
