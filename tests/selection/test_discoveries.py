"""The columns that matter given the others, and the bound on false discoveries."""

import pickle
from itertools import count

import numpy as np
import pandas as pd
import pytest
from level import assert_level
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.signal import lfilter

from sklearn_kscore import MinimumRiskSelector, _limits
from sklearn_kscore._core.conditional import discoveries
from sklearn_kscore._core.conditional.regression import Regression
from sklearn_kscore._core.conditional.search import Model
from sklearn_kscore._core.conditional.terms import Dictionary
from sklearn_kscore._significance import conditional
from sklearn_kscore.exceptions import DataWarning
from sklearn_kscore.plotting import RankingDisplay


def fit(X, y, alpha=0.01, params=None, **design):
    selector = MinimumRiskSelector(
        "auto", strategy="joint", alpha=alpha, **params or {}
    )
    return selector.fit(X, y, **design)


def claims(X, y, **design):
    found = fit(X, y, **design).stand_ins_
    return sorted(sorted([column, *others]) for column, others in found.items())


def test_score_test_is_the_smaller_of_two_textbook_ones(rng):
    known, new = rng.normal(size=(2, 200)), rng.normal(size=(3, 200))
    y = known[0] + 0.3 * new[0] + np.exp(new[1] / 2) * rng.normal(size=200)
    design = np.c_[np.ones(200), known.T]
    hat = design @ np.linalg.pinv(design)
    r, left = y - hat @ y, new.T - hat @ new.T
    score, weights = left.T @ r, r**2 / (1 - hat.diagonal())
    plain = score @ np.linalg.solve(left.T @ left, score) / (r @ r / 197)
    robust = score @ np.linalg.solve(left.T * weights @ left, score)
    found = Regression.of(y[None], np.ones(1), None, None).plus(known).surprisals(new)
    assert_allclose(found[-1], -stats.chi2.logsf(min(plain, robust), 3), rtol=1e-3)


@pytest.mark.parametrize("is_continuous", [False, True])
def test_followers_are_left_out_and_any_shape_is_found(is_continuous, rng):
    X = rng.normal(size=(1200, 14))
    y = X[:, 0] + 1.5 * np.sin(4 * X[:, 1]) + np.sign(X[:, 2] * X[:, 3])
    y += np.abs(X[:, 4]) + rng.normal(size=1200)
    X[:, 5:10] = X[:, :5] + 0.6 * X[:, 5:10]
    assert claims(X, y if is_continuous else y > 1) == [[0], [1], [2], [3], [4]]


def test_three_columns_that_only_act_together(rng):
    X = rng.normal(size=(600, 15))
    assert claims(X, X[:, [2, 7, 11]].prod(axis=1) > 0) == [[2], [7], [11]]


def test_column_that_only_sets_the_spread(rng):
    X = rng.normal(size=(600, 10))
    assert claims(X, np.exp(X[:, 4] / 2) * rng.normal(size=600)) == [[4]]


@pytest.mark.parametrize("width", [5, 400])
def test_small_difference_of_near_copies(width, rng):
    X = rng.normal(size=(500, width))
    cost = 100 + 20 * X[:, 0]
    X[:, :2] = np.c_[cost, cost + 2 * X[:, 1]]
    assert claims(X, X[:, 1] - X[:, 0] + 0.2 * rng.normal(size=500) > 0) == [[0], [1]]


def test_copies_are_stand_ins(rng):
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=["metres", "age", "u", "v"])
    y = X.metres + X.age + rng.normal(size=400)
    selector = fit(X.assign(feet=3.28 * X.metres, rounded=X.metres.round(3)), y)
    (name,) = set(selector.stand_ins_) - {"age"}
    assert {name, *selector.stand_ins_[name]} == {"metres", "feet", "rounded"}
    assert selector.stand_ins_["age"] == []
    assert set(selector.get_feature_names_out()) == {name, "age"}
    assert pickle.loads(pickle.dumps(selector)).stand_ins_ == selector.stand_ins_


def test_two_columns_do_not_hide_each_other(rng):
    for _ in range(10):
        cause, first, second = rng.normal(size=(3, 400))
        X = np.c_[cause + 0.25 * first, cause + 0.25 * second, rng.normal(size=400)]
        assert {0, 1} & set(np.ravel(claims(X, cause + rng.normal(size=400))))


def test_raw_table(rng):
    X = pd.DataFrame(rng.normal(size=(900, 4))).add_prefix("noise")
    codes = rng.integers(30, size=900)
    X["city"] = np.char.add("city ", codes.astype(str))
    X["altitude"] = rng.normal(size=10)[codes % 10]
    X["income"] = np.where(rng.random(900) < 0.3, np.nan, rng.lognormal(size=900))
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=900), "D")
    y = rng.normal(size=30)[codes] + X.income.isna() + (X.day.dt.year == 2021)
    assert claims(X, y + rng.normal(size=900)) == [["city"], ["day"], ["income"]]


@pytest.mark.parametrize("n_classes", [4, 16])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_classes_need_every_bit(n_classes, container, rng):
    X, bits = rng.integers(2, size=(800, 30)), int(np.log2(n_classes))
    y = X[:, :bits] @ 2 ** np.arange(bits)
    assert claims(container(X), y) == [[j] for j in range(bits)]


def test_strata_and_covariates_explain_and_are_not_claimed(rng):
    site = rng.integers(40, size=800)
    X = pd.DataFrame(rng.normal(size=(800, 4)), columns=["age", "gene", "dose", "u"])
    level = rng.normal(size=40)[site]
    X = X.assign(gene=X.age + 0.3 * X.gene, local=level + 0.3 * X.u)
    y = X.age + X.dose + 2 * level + rng.normal(size=800)
    assert claims(X, y, strata=site) == [["age"], ["dose"]]
    assert claims(X, y, strata=site, params={"adjust_for": "age"}) == [["dose"]]


def test_order_of_rows_and_columns_does_not_matter(rng):
    X = pd.DataFrame(rng.normal(size=(300, 3)) @ rng.normal(size=(3, 9))).add_prefix(
        "x"
    )
    X += 0.4 * rng.normal(size=X.shape)
    y = X.x0 + np.abs(X.x1) + rng.normal(size=300)
    first, second = fit(X, y, 0.1), fit(X.iloc[::-1, ::-1], y[::-1], 0.1)
    assert first.stand_ins_ == second.stand_ins_ != {}
    assert_allclose(first.pvalues_, second.pvalues_[::-1], rtol=0.01)
    assert_array_equal(first.pvalues_, fit(X, y, 0.1).pvalues_)


@pytest.mark.parametrize("n", [2, 4, 8])
def test_too_few_rows_give_nothing(n, rng):
    X = rng.normal(size=(n, 20))
    assert claims(X, X[:, 0]) == claims(X, np.arange(n) % 2) == []


def test_long_table_finds_a_weak_cause_that_its_first_rows_miss(monkeypatch, rng):
    monkeypatch.setattr(conditional, "_FIRST_ROWS", 300)
    X = rng.normal(size=(6000, 8))
    y = np.abs(X[:, 0]) + 0.05 * X[:, 1] + 0.5 * rng.normal(size=6000)
    X[:, 2] = X[:, 0] + 0.2 * X[:, 2]
    assert claims(X, y) == [[0], [1]]


@pytest.mark.parametrize("is_continuous", [True, False])
def test_noisy_product_of_correlated_causes_is_no_discovery(is_continuous, rng):
    X = lfilter([0.6], [1, -0.8], rng.normal(size=(10_000, 12)))[:, 8:]
    X[:, 3] = X[:, 0] * X[:, 2] + 0.1 * rng.normal(size=len(X))
    y = X[:, 0] * X[:, 2] + np.cos(4 * X[:, 0]) + 2 * rng.normal(size=len(X))
    found = claims(X, y if is_continuous else y > 0)
    assert [0] in found and all({0, 2} & set(claim) for claim in found)


def test_long_table_predicts_a_maximum_nearly_as_well_as_its_noise_allows(rng):
    X = rng.normal(size=(12_000, 4))
    X[:, 3] = X[:, :3].max(axis=1) + 0.1 * X[:, 3]
    empty = Regression.of(X[:, :1].T, np.ones(1), None, None)
    twin = discoveries._predicted(Model.of(Dictionary(X, ()), empty), 3, ())
    noise = 0.1**2 / X[:, 3].var()
    assert discoveries._boosted(twin).fit.residuals.var() == pytest.approx(noise, 0.2)


def test_too_wide_a_table_is_screened_with_a_warning(monkeypatch, rng):
    monkeypatch.setattr(_limits, "CONDITIONAL_CELLS", 300 * 10)
    X = rng.normal(size=(300, 50))
    with pytest.warns(DataWarning, match="Of 50 columns, only the 10"):
        assert claims(X, X[:, 33] + rng.normal(size=300)) == [[33]]


def noise(rng):
    return rng.lognormal(size=(80, 6)), rng.standard_t(2, 80), []


def follower(rng):
    X = rng.normal(size=(150, 4))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    return X, np.abs(X[:, 0]) + 0.5 * rng.normal(size=150) > 0.8, [0]


def total(rng):
    X = rng.normal(size=(200, 7))
    signal = X[:, :6].sum(axis=1)
    X[:, 6] = signal + X[:, 6]
    return X, signal + 6 * rng.normal(size=200), range(6)


def rare_values(rng):
    return rng.random((200, 8)) < 0.03, np.arange(200) < 10, []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("problem", [noise, follower, total, rare_values])
def test_chance_of_any_false_claim_is_bounded(problem, rng):
    def least_false_pvalues():
        for _ in count():
            X, y, causes = problem(rng)
            selector = fit(X, y, 0.05)
            sets = ([j, *others] for j, others in selector.stand_ins_.items())
            yield 0.05 if any(set(causes).isdisjoint(s) for s in sets) else 1.0

    assert_level(least_false_pvalues())


def test_plot_names_discoveries_and_stand_ins(rng):
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["$a$", "b", "c"])
    display = RankingDisplay.from_estimator(
        fit(X.assign(copy=X["$a$"]), X["$a$"] + X.b)
    )
    names = [label.get_text() for label in display.ax_.get_yticklabels()]
    labels = dict(zip(names, (t.get_text() for t in display.ax_.texts), strict=True))
    assert labels in ({"b": "", "$a$": "or copy"}, {"b": "", "copy": "or $a$"})
    nothing = RankingDisplay.from_estimator(fit(X, np.arange(300) % 2))
    assert "No column" in nothing.ax_.get_title()
