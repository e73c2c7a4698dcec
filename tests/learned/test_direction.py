"""The learned direction, in the projection, the divergence and a test."""

import tracemalloc
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import pvalue
from level import EXACT, assert_level
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, sparse, stats
from scipy.special import expit
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold

from sklearn_kscore import KernelDivergence, KernelProjection, two_sample_test
from sklearn_kscore._learned import scales
from sklearn_kscore.plotting import ProjectionDisplay


def learned(**options):
    return KernelProjection("learned", random_state=0, **options)


def xor(rng, n, d=12):
    X = rng.normal(size=(n, d))
    return X, X[:, 2] * X[:, 5] > 0


@pytest.mark.parametrize("n_landmarks", [None, 100])
def test_finds_an_interaction_among_noise_in_any_units(n_landmarks, rng):
    X, y = xor(rng, 900)
    X *= 10.0 ** rng.integers(-6, 7, 12)
    model = learned(n_landmarks=n_landmarks).fit(X[:400], y[:400])
    assert roc_auc_score(y[400:], model.transform(X[400:])) > 0.98
    assert model.feature_importances_[[2, 5]].sum() > 0.9
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_importances_drive_selectors(rng):
    X, y = xor(rng, 300)
    for selector in (
        SelectFromModel(learned()),
        RFE(learned(), n_features_to_select=2, step=5),
    ):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [2, 5]
    assert not hasattr(KernelProjection("means").fit(X, y), "feature_importances_")


def test_importances_of_a_linear_target_are_its_shares_of_variance(rng):
    X = rng.normal(size=(400, 4))
    y = X @ [3, 2, 1, 0] + 0.1 * rng.normal(size=400)
    importances = learned().fit(X * [1, 100, 0.01, 1], y).feature_importances_
    assert_allclose(importances, np.array([9, 4, 1, 0]) / 14, atol=0.03)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_mixed_table_and_continuous_target(library, rng):
    n = 600
    size, city = rng.lognormal(sigma=3, size=n), rng.choice(list("abcde"), n)
    day, is_empty = rng.integers(1000, size=n), rng.random(n) < 0.3
    y = np.log(size) / 3 + (city == "c") + day / 500 + is_empty
    table = library(
        {
            "size": size,
            "city": city,
            "day": (np.datetime64("2020-01-01") + day).astype("M8[ms]"),
            "note": np.where(is_empty, np.nan, rng.normal(size=n)),
            "noise": rng.choice(list("xyz"), n),
            "constant": np.ones(n),
        }
    )
    model = learned().fit(table[:400], y[:400])
    assert (model.target_, model.classes_) == ("continuous", None)
    estimates = y[:400].mean() + y[:400].std() * model.transform(table[400:])[:, 0]
    assert r2_score(y[400:], estimates) > 0.98
    variances = np.array([1, 0.16, 1 / 3, 0.21])
    shares = variances / variances.sum()
    assert_allclose(model.feature_importances_[:4], shares, rtol=0.35)
    assert model.feature_importances_[4] < 0.02
    assert model.feature_importances_[5] == 0
    pytest.importorskip("matplotlib").use("Agg")
    thirds = ProjectionDisplay.from_estimator(model, table[400:], y[400:]).projections
    assert np.all(np.diff([values.mean() for values in thirds.values()]) > 0.5)


def test_sparse_rows_give_what_dense_rows_give(rng):
    X = rng.poisson(0.3, size=(150, 30)) * 1.0
    y = X[:, 3] + rng.normal(size=150) > 0.3
    expected = learned().fit_transform(X, y)
    assert_allclose(learned().fit_transform(sparse.csr_array(X), y), expected, 0, 0.02)


@pytest.mark.parametrize("cv", ["auto", 2])
def test_cv_leaks_nothing(cv, rng):
    X, y = rng.normal(size=(200, 200)), np.arange(200) % 2
    assert roc_auc_score(y, learned(cv=None).fit_transform(X, y)) > 0.9
    # The standard error of an AUC is 0.04 here.
    assert abs(roc_auc_score(y, learned(cv=cv).fit_transform(X, y)) - 0.5) < 0.13


@pytest.mark.parametrize("cv", ["auto", 4, GroupKFold(4)])
def test_cv_keeps_groups_whole(cv, rng):
    groups = np.arange(300) // 3
    X = rng.normal(size=(100, 5))[groups] + 0.01 * rng.normal(size=(300, 5))
    y = rng.normal(size=100)[groups]
    assert np.corrcoef(y, learned(cv=None).fit_transform(X, y)[:, 0])[0, 1] > 0.5
    held_out = learned(cv=cv).fit_transform(X, y, groups=groups)[:, 0]
    assert abs(np.corrcoef(y, held_out)[0, 1]) < 0.35


def test_weights_set_the_estimated_mean(rng):
    """Half the rows follow x and half follow -x. The weights say which count."""
    x, sign = rng.normal(size=600), rng.choice([-1, 1], 600)
    y, weights = sign * x, np.where(sign > 0, 9, 1)
    model = learned().fit(x[:, None], y, sample_weight=weights)
    assert_allclose(model.transform([[-1], [1]])[:, 0], [-0.8, 0.8], atol=0.15)


@pytest.mark.parametrize("n_values", [2, 3, 6])
def test_few_distinct_rows_keep_their_means(n_values, rng):
    codes = rng.integers(n_values, size=600)
    y = 3.0 * codes + rng.normal(size=600)
    projected = learned().fit_transform(
        pd.DataFrame({"x": codes.astype(str)}) + "th", y
    )
    assert r2_score(y, y.mean() + y.std() * projected) > 0.95 * r2_score(y, 3 * codes)


def test_rows_without_weight_change_nothing(rng):
    X, y = xor(rng, 150)
    weights = np.r_[np.ones(100), np.zeros(50)]
    X[100:] *= 1e6
    expected = learned().fit(X[:100], y[:100]).transform(X[:100])
    fitted = learned().fit(X, y, sample_weight=weights)
    assert_allclose(fitted.transform(X[:100]), expected, atol=1e-6)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X, rng: np.c_[X, np.ones((len(X), 5))],
        lambda X, rng: np.c_[X, X[:, [0] * 10]],
        lambda X, rng: np.sign(X) * np.exp(6 * np.abs(X)),
        lambda X, rng: np.c_[X, rng.standard_cauchy((len(X), 5))],
        lambda X, rng: X * 1e200,
        lambda X, rng: X * 1e-200,
    ],
    ids=["constant", "copies", "heavy tails", "heavy noise", "huge", "tiny"],
)
def test_awkward_columns(spoil, rng):
    X, y = xor(rng, 600, 6)
    X = spoil(X, rng)
    assert (
        roc_auc_score(y[300:], learned().fit(X[:300], y[:300]).transform(X[300:]))
        > 0.97
    )


def test_class_of_three_rows(rng):
    X, y = rng.normal(size=(203, 4)), np.r_[np.arange(200) % 2, 2, 2, 2]
    X[:, 0] += 3 * y
    X[y == 2, 1] += 6
    projected = (
        learned().fit(X, y).transform([[0, 0, 0, 0], [3, 0, 0, 0], [6, 6, 0, 0]])
    )
    assert_array_equal(projected.argmax(axis=1), [0, 1, 2])


def test_nothing_to_learn(rng):
    model = learned().fit(np.ones((20, 3)), np.arange(20) % 2)
    assert_allclose(model.transform(rng.normal(size=(4, 3))), 0, atol=1e-9)
    assert_array_equal(model.feature_importances_, 0)
    X, y = rng.normal(size=(1000, 5)), rng.normal(size=1000)
    assert learned().fit(X[:500], y[:500]).transform(X[500:]).std() < 0.25


def test_ridge_rises_to_the_noise_of_a_rare_class(rng):
    X = rng.normal(size=(6000, 20))
    y = rng.random(6000) < expit(X[:, 0] - 3.3)
    projected = learned().fit(X[:3000], y[:3000]).transform(X[3000:])
    best = roc_auc_score(y[3000:], X[3000:, 0])
    assert roc_auc_score(y[3000:], projected) > best - 0.06


def test_very_wide_table(rng):
    X, y = rng.normal(size=(160, 20_000)), np.arange(160) % 2
    X[:, -10:] += 1.5 * y[:, None]
    model = learned().fit(X[:60], y[:60])
    assert roc_auc_score(y[60:], model.transform(X[60:])) > 0.95
    assert np.argmax(model.feature_importances_) >= 19_990


def test_many_rows_need_no_square_matrix(rng):
    X, y = xor(rng, 20_000, 6)
    tracemalloc.start()
    model = learned(n_landmarks=200).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert roc_auc_score(y, model.transform(X)) > 0.99


@pytest.mark.parametrize("kind", [KernelProjection, KernelDivergence])
@pytest.mark.parametrize(
    "option",
    [{"kernel": "linear"}, {"gamma": 1}, {"kernel_params": {}}, {"regularization": 2}],
)
def test_kernel_parameters_are_refused(kind, option, rng):
    with pytest.raises(ValueError, match=f"so {next(iter(option))} must keep"):
        kind("learned", **option).fit(*xor(rng, 20))


def test_other_directions_point_a_continuous_target_to_learned(rng):
    X = rng.normal(size=(20, 2))
    for target in "auto", "continuous":
        with pytest.raises(ValueError, match="'learned'"):
            KernelProjection("means", target=target).fit(X, X[:, 0])


@pytest.mark.parametrize("density", ["gaussian", "kde", "histogram"])
def test_divergence_is_near_zero_between_equal_distributions(density, rng):
    X, y = rng.normal(size=(400, 30)), np.arange(400) % 2
    model = KernelDivergence("learned", density=density, random_state=0).fit(X, y)
    assert 0 <= model.divergence_ < 0.03
    assert KernelDivergence("fisher", density=density).fit(X, y).divergence_ > 0.06


def test_divergence_and_probabilities_match_theory(rng):
    """N(0, 1) against a quarter as many rows of N(2, 1), beside noise."""
    y = np.arange(1500) % 5 == 0
    X = rng.normal(size=(1500, 5))
    X[:, 0] += 2 * y
    model = KernelDivergence("learned", risk="ls", random_state=0).fit(X, y)
    p, q = stats.norm(0).pdf, stats.norm(2).pdf
    risk = integrate.quad(lambda x: p(x) * q(x) / (p(x) + q(x)), -8, 10)[0]
    assert model.divergence_ == pytest.approx(0.5 - risk, abs=0.03)
    new = rng.normal(size=(1000, 5))
    new[:500, 0] += 2
    errors = model.predict_proba(new)[:, 1] - expit(2 * new[:, 0] - 2)
    assert np.abs(errors).mean() < 0.06


@pytest.mark.slow
def test_level_of_a_test_on_the_learned_direction(monkeypatch, rng):
    monkeypatch.setattr(scales, "SCHEDULE", (1,))
    options = {"estimator": KernelDivergence("learned"), "random_state": rng}
    assert_level(
        (pvalue(rng.normal(size=(2, 6, 3)), **options) for _ in count()), EXACT
    )


def test_test_finds_a_change_that_hides_in_a_mixed_table(rng):
    X, y = xor(rng, 400)
    table = (
        pd.DataFrame(X).add_prefix("x").assign(x2=np.where(X[:, 2] > 0, "up", "down"))
    )
    estimator = KernelDivergence("learned")
    result = two_sample_test(table[y], table[~y], estimator=estimator, random_state=0)
    assert result.pvalue == 0.001
    in_blocks = two_sample_test(
        table[y], table[~y], estimator=estimator, ordered=True, random_state=0
    )
    assert in_blocks.reject


def test_importance_of_a_rare_flag_is_its_share_of_the_variance(rng):
    X = np.c_[rng.normal(size=2000), np.arange(2000) < 20, rng.normal(size=2000)]
    y = np.sin(2 * X[:, 0]) + 7 * X[:, 1] + 0.1 * rng.normal(size=2000)
    importances = learned().fit(X, y).feature_importances_
    assert_allclose(importances, [0.5, 0.5, 0], atol=0.15)
