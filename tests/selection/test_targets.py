"""The selector on continuous targets, its error rates, and pairs among many columns."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from level import assert_exact, assert_level
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.feature_selection import SelectFdr, SelectFwe

from sklearn_kscore import (
    KernelProjection,
    LearnedKernelClassifier,
    LearnedKernelRegressor,
    MinimumRiskSelector,
    _selection,
)
from sklearn_kscore._core.permutation import labelings
from sklearn_kscore.exceptions import DataWarning
from sklearn_kscore.metrics import minimum_risk_classif, minimum_risk_test


def kept(X, y, k, **params):
    selector = MinimumRiskSelector(k, random_state=0, **params)
    return selector.fit(X, y).get_support(indices=True).tolist()


def test_diabetes_gives_bmi_and_s5():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    selector = MinimumRiskSelector(2).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["bmi", "s5"]
    assert (selector.target_, selector.classes_) == ("continuous", None)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("strategy", ["rank", "joint"])
@pytest.mark.parametrize("k", [5, "auto"])
def test_friedman_gives_its_five_columns(k, strategy, container):
    X, y = make_friedman1(1000, 50, noise=1, random_state=0)
    assert kept(container(X), y, k, strategy=strategy) == [0, 1, 2, 3, 4]


def test_continuous_score_is_the_mean_over_cuts_and_takes_weights(rng):
    X, weights = rng.normal(size=(160, 3)), rng.integers(3, size=160)
    y = X[:, 0] + rng.normal(size=160)
    cuts = [
        minimum_risk_classif(X, y > q, smoothing=0)
        for q in np.quantile(y, np.arange(1, 8) / 8)
    ]
    selector = MinimumRiskSelector(1, smoothing=0)
    assert_allclose(selector.fit(X, y).scores_, np.mean(cuts, axis=0))
    expected = selector.fit(X.repeat(weights, axis=0), y.repeat(weights)).scores_
    assert_allclose(selector.fit(X, y, weights).scores_, expected)


def test_kinds_of_target(rng):
    X = rng.normal(size=(855, 4))
    prices = np.exp(6 + X[:, 1] + rng.normal(size=855)).astype(int)
    for y, kind in (
        (prices, "continuous"),
        (pd.qcut(prices, 4), "classes"),
        ((prices > 400).astype(int).astype(object), "classes"),
        (np.argsort(np.argsort(prices)) // 5, "continuous"),  # 171 in a telling order
    ):
        selector = MinimumRiskSelector("auto", alpha=0.01, random_state=0).fit(X, y)
        assert selector.target_ == kind
        assert selector.get_support(indices=True).tolist() == [1]
    with pytest.raises(ValueError, match="needs numbers"):
        kept(X, [f"${price}" for price in prices], 1, target="continuous")


@pytest.mark.filterwarnings("error:y ")
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pl.Series])
@pytest.mark.parametrize("decimals", [2, 0])
def test_numbers_stored_as_text_give_the_result_of_the_numbers(
    container, decimals, rng
):
    X = rng.normal(size=(150, 3))
    y = (100 + 20 * X[:, 1] + rng.normal(size=150)).round(decimals)
    text = container([f"{value:.{decimals}f}" for value in y])
    selector = MinimumRiskSelector(1).fit(X, text)
    assert selector.target_ == "continuous"
    assert_allclose(selector.scores_, MinimumRiskSelector(1).fit(X, y).scores_)
    if container is list:
        expected = KernelProjection().fit_transform(X, y)
        assert_allclose(KernelProjection().fit_transform(X, text), expected)
        model = LearnedKernelRegressor().fit(X, text)
        assert model.score(X, text) == LearnedKernelRegressor().fit(X, y).score(X, y)


@pytest.mark.filterwarnings("error")
def test_labels_that_are_digits_stay_the_users_own(rng):
    y = np.array(["007", "10", "2"])[np.arange(90) % 3]
    X = rng.normal(size=(90, 2)) + 10 * (np.arange(90) % 3)[:, None]
    for model in MinimumRiskSelector(1), KernelProjection(), LearnedKernelClassifier():
        assert model.fit(X, y).classes_.tolist() == ["007", "10", "2"]
    assert model.predict(X).tolist() == y.tolist()


def test_padded_codes_and_bad_cells_among_numbers_as_text_are_named(rng):
    X, postcodes = rng.normal(size=(90, 2)), [f"{i % 30 * 99:04}" for i in range(90)]
    with pytest.warns(DataWarning, match="leading zeros.* 30 classes"):
        assert MinimumRiskSelector(1).fit(X, postcodes).classes_[1] == "0099"
    amounts = [f"{value:.2f}" for value in X[1:, 0]]
    with pytest.raises(ValueError, match="needs numbers in y; got 'n/a'"):
        LearnedKernelRegressor().fit(X, [*amounts, "n/a"])
    with pytest.raises(ValueError, match="empty cell: nan in row 89"):
        MinimumRiskSelector(1).fit(X, [*amounts, ""])


@pytest.mark.slow
def test_continuous_pvalues_are_exact():
    X = np.array([[1, 0], [2, 0], [4, 1], [5, np.nan], [9, 3]])
    selector = MinimumRiskSelector("auto")
    assert_exact(
        [selector.fit(X, y).pvalues_.min() for y in permutations(np.arange(5) + 0.5)]
    )


@pytest.mark.slow
def test_shifts_are_found_nearly_as_often_as_by_the_f_test(rng):
    X, y = rng.normal(size=(80, 2000)), np.arange(80) % 2
    X[:, :300] += y[:, None]
    assert len(kept(X, y, "auto")) >= 0.7 * SelectFwe().fit(X, y).get_support().sum()
    found = np.array(kept(X, y, "auto", control="fdr"))
    assert len(found) >= 0.9 * SelectFdr().fit(X, y).get_support().sum()
    assert np.mean(found >= 300) < 0.085  # 0.043 is expected, with an error of 0.012


def test_spread_and_shape_are_still_found(rng):
    X, y = rng.normal(size=(1000, 20)), np.arange(1000) % 2
    X[y == 1, 3] *= 1.5
    X[y == 1, 8] = rng.choice([-1.22, 0, 1.22], 500) + 0.1 * rng.normal(size=500)
    assert kept(X, y, "auto", alpha=0.01) == [3, 8]


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3, 0])
def test_own_pvalues_hold_on_ties_counts_and_skew(rng, n_classes):
    shape = 60, 1000
    X = np.hstack(
        [
            rng.poisson(0.1, shape),
            rng.integers(3, size=shape),
            rng.lognormal(0, 2, shape),
        ]
    )
    y = np.minimum(np.arange(60) // 10, n_classes - 1) if n_classes else rng.random(60)
    pvalues = minimum_risk_test(X, y, n_resamples=199)[1]
    for level in 0.001, 0.01, 0.05, 0.2:
        assert (pvalues <= level).sum() <= stats.binom.isf(0.001, 3000, level)
    assert (pvalues <= 0.2).mean() > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, "auto"])
def test_xor_pair_among_2000_columns(rng, k):
    X = rng.normal(size=(400, 2000))
    y = (X[:, 70] > 0) ^ (X[:, 1900] > 0) ^ (rng.random(400) < 0.1)
    assert kept(X, y, k, strategy="joint", alpha=0.01) == [70, 1900]


def test_noisy_copies_are_dropped_and_related_causes_are_not(rng):
    X = rng.normal(size=(1500, 8))
    X[:, 1] += X[:, 0]
    y = X[:, 0] + X[:, 1] + 2 * rng.normal(size=1500) > 0
    X[:, 2:5] = X[:, [0, 1, 1]] + 0.6 * X[:, 2:5]
    assert kept(X, y, "auto", alpha=0.01) == [0, 1, 2, 3, 4]
    assert kept(X, y, "auto", alpha=0.01, strategy="joint") == [0, 1]


def test_polars_frame_keeps_its_types_as_pandas_output(rng):
    X = pl.DataFrame({"x": rng.random(40), "kind": ["u", "v"] * 20})
    selector = MinimumRiskSelector("all").set_output(transform="pandas")
    assert selector.fit_transform(X, np.arange(40) % 2).x.dtype == np.float64


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classes", "continuous", "strata"])
def test_pvalues_on_pooled_rows_are_uniform_and_find_effects(kind, rng, monkeypatch):
    monkeypatch.setattr(labelings, "_POOLS", 100)
    monkeypatch.setattr(labelings, "_POOLS_PER_CLASS", 10)
    n, design = 1013, {}
    X = np.c_[rng.poisson(0.1, (n, 200)), rng.lognormal(0, 2, (n, 200))]
    y = rng.normal(size=n)
    if kind == "strata":
        design = {"strata": np.arange(n) % 3}
        X[:, 200:] *= 1 + design["strata"][:, None]
        y += design["strata"]
    X[:, -1] = y + 3 * rng.normal(size=n)
    y = y if kind == "continuous" else y > 0.5
    seen = []
    monkeypatch.setattr(
        _selection, "false_discovery_control", lambda p: seen.append(p) or p
    )
    MinimumRiskSelector("auto", control="fdr", random_state=0).fit(X, y, **design)
    assert seen[0][-1] < 0.002
    assert stats.kstest(seen[0][:-1], "uniform").pvalue > 0.001
    assert_level(rng.permutation(seen[0][:-1]))


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize("youngest", [0, 18])
def test_ages_are_a_quantity_at_any_number_of_rows(youngest, n, rng):
    X, ages = rng.normal(size=(n, 20)), rng.integers(youngest, 70, n)
    X[:, 3] += ages / 20
    selector = MinimumRiskSelector(1).fit(X, ages)
    assert (selector.target_, selector.get_support(indices=True)) == ("continuous", 3)
    assert MinimumRiskSelector(1).fit(X, ages, np.full(n, 2)).target_ == "continuous"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("first", "k", "each"), [(0, 10, 9), (1, 26, 40), (0, 40, 2)])
def test_codes_stay_classes(first, k, each, container, rng):
    codes = np.arange(k * each) % k
    X = container(rng.normal(size=(k, 200))[codes] + rng.normal(size=(k * each, 200)))
    assert MinimumRiskSelector().fit(X, first + codes).target_ == "classes"
    # A fold may lack a class, and a weight of 2 is a repeated row.
    assert MinimumRiskSelector().fit(X, first + codes, codes != 5).target_ == "classes"
    once = MinimumRiskSelector().fit(X[:k], first + codes[:k], np.full(k, 2))
    assert once.target_ == "classes"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("k", "strategy"), [(2, "rank"), ("auto", "rank"), (2, "joint")]
)
def test_mostly_zero_target_shows_what_sets_its_amount(k, strategy, sign, rng):
    X = rng.normal(size=(1500, 30))
    y = sign * (X[:, 2] > 1.555) * np.exp(X[:, 7] + 0.3 * rng.normal(size=1500))
    assert kept(X, y, k, strategy=strategy, alpha=0.01) == [2, 7]


@pytest.mark.slow
def test_level_holds_on_a_mostly_zero_target(rng):
    y = np.r_[np.zeros(90), rng.exponential(size=10)]
    pvalues = minimum_risk_test(rng.lognormal(size=(100, 2000)), y, n_resamples=199)[1]
    assert_level(pvalues)


def test_group_may_lie_in_two_classes(rng):
    groups, y = np.arange(300) // 3, rng.integers(2, size=300)
    X = rng.normal(size=(300, 5)) + rng.normal(size=(100, 5))[groups]
    X[:, 2] += y
    selector = MinimumRiskSelector("auto", alpha=0.01).fit(X, y, groups=groups)
    assert selector.get_support(indices=True).tolist() == [2]


def test_labels_in_bytes_give_the_result_of_text(rng):
    X = rng.normal(size=(60, 4))
    y = np.where(X[:, 2] > 0, "yes", "no")
    as_text, as_bytes = (MinimumRiskSelector(1).fit(X, v) for v in (y, y.astype("S")))
    assert as_bytes.scores_.tolist() == as_text.scores_.tolist()
    assert as_bytes.classes_.tolist() == [b"no", b"yes"]


def test_many_classes_at_once_give_the_pvalues_of_one_at_a_time(monkeypatch, rng):
    y = rng.integers(30, size=600)
    X = rng.normal(size=(600, 6)).round(1) + np.outer(y % 2, [0.3, 0.6, 0, 0, 0, 2])
    X[::7, 2] = np.nan
    selector = MinimumRiskSelector("auto", target="classes", random_state=0)
    at_once = selector.fit(X, y).pvalues_
    monkeypatch.setattr("sklearn_kscore._core.permutation.sums.MANY_CLASSES", 99)
    assert at_once == pytest.approx(selector.fit(X, y).pvalues_, abs=0.003)
    assert at_once.min() < 0.05 < at_once.max()
