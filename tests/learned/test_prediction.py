"""The classifier and the regressor, and what their default fit must get right."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.pipeline import make_pipeline

from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
    LearnedKernelClassifier,
    LearnedKernelRegressor,
)
from sklearn_kscore.exceptions import DataWarning

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table(rng):
    """Numbers in unlike units, text and empty cells, and a score that uses each."""
    x, z, noise = rng.normal(size=(3, 300))
    city = rng.choice(["Oslo", "Lima", "Pune"], 300)
    X = pd.DataFrame({"x": 1000 * x, "z": z, "city": city, "noise": noise})
    X.loc[::7, "z"] = np.nan
    return X, x + np.sin(2 * z) + (city == "Lima")


@pytest.mark.parametrize("kind", [KernelProjection, KernelDivergence])
def test_auto_is_learned_unless_a_kernel_parameter_is_set(kind, rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    assert kind().fit(X, y).direction_ == "learned"
    assert kind(n_landmarks=5).fit(X, y).direction_ == "learned"
    for given in {"gamma": 1.0}, {"kernel": "linear"}, {"regularization": 2}:
        auto, means = (kind(own, **given).fit(X, y) for own in ("auto", "means"))
        assert auto.direction_ == "means"
        method = "transform" if kind is KernelProjection else "decision_function"
        assert_allclose(getattr(auto, method)(X), getattr(means, method)(X))
    assert KernelDivergence(measure="mmd").fit(X, y).direction_ == "means"


@pytest.mark.parametrize("given", [{}, {"measure": "bkd"}, {"gamma": 0.3}])
def test_default_divergence_is_near_zero_between_equal_distributions(given, rng):
    X, y = rng.normal(size=(300, 20)), np.arange(300) % 2
    assert KernelDivergence(**given).fit(X, y).divergence_ < 0.03


def test_divergence_without_a_row_to_hold_out_is_no_number(rng):
    with pytest.warns(DataWarning, match="divergence_ is NaN"):
        model = KernelDivergence().fit(rng.normal(size=(9, 2)), [1] + [0] * 8)
    assert np.isnan(model.divergence_)


@pytest.mark.parametrize(
    "model",
    [
        LearnedKernelClassifier(),
        make_pipeline(KernelProjection(), LogisticRegression()),
    ],
)
def test_weak_signal_leaves_it_about_as_sure_as_it_is_right(model, rng):
    runs = []
    # The gap has a standard error of 0.04 in one draw, from the 300 training rows.
    for X in rng.normal(size=(5, 2300, 50)):
        y = rng.random(2300) < expit(0.4 * X[:, :5].sum(axis=1))
        chances = model.fit(X[:300], y[:300]).predict_proba(X[300:])
        gap = chances.max(axis=1).mean() - model.score(X[300:], y[300:])
        runs.append([gap, log_loss(y[300:], chances)])
    gap, loss = np.mean(runs, axis=0)
    assert abs(gap) < 0.05
    assert loss < np.log(2)


@pytest.mark.parametrize("intercepts", [[0, -3], [0, -1, -2.5]])
def test_probabilities_are_the_true_ones_for_unequal_classes(intercepts, rng):
    X = rng.normal(size=(2500, 4))
    truth = softmax(1.5 * X[:, : len(intercepts)] + intercepts, axis=1)
    y = (truth.cumsum(axis=1) < rng.random((2500, 1))).sum(axis=1)
    names = np.array(["a", "b", "c"])[y[:1500]]
    chances = LearnedKernelClassifier().fit(X[:1500], names).predict_proba(X[1500:])
    assert np.abs(chances - truth[1500:]).mean() < 0.04
    assert_allclose(chances.mean(axis=0), truth.mean(axis=0), atol=0.025)


@pytest.mark.parametrize("is_classes", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X.iloc[:, ::-1],
        lambda X: X.assign(empty=np.nan),
        lambda X: X.assign(x=X.x / 1000),
        lambda X: X.iloc[::-1],
    ],
    ids=["again", "columns reversed", "empty column", "other units", "rows reversed"],
)
def test_the_same_table_gives_the_same_fit(change, is_classes, table):
    X, y = table
    y = pd.Series(y > 0.5 if is_classes else y)
    other = change(X)
    one, two = (
        KernelProjection().fit(X, y),
        KernelProjection().fit(other, y[other.index]),
    )
    assert_allclose(two.transform(other.sort_index()), one.transform(X), atol=2e-3)
    importances = pd.Series(two.feature_importances_, other.columns)[X.columns]
    assert_allclose(importances, one.feature_importances_, atol=0.005)


@pytest.mark.parametrize("noise", [0, 30])
@pytest.mark.parametrize("is_redundant", [False, True])
def test_four_groups_get_their_means(is_redundant, noise, rng):
    codes = np.arange(1000) % 4
    X = np.c_[codes, codes % 2, codes**2][:, : 3 if is_redundant else 1]
    y = 100.0 * codes + noise * rng.normal(size=1000)
    predicted = LearnedKernelRegressor().fit(X, y).predict(X[:4])
    assert_allclose(predicted, y.reshape(-1, 4).mean(axis=0), atol=1.5)


def test_table_of_counts_equals_its_rows(rng):
    X, y = np.repeat([[0], [1], [2]], 2, axis=0), np.tile([0, 1], 3)
    counts = np.array([270, 30, 100, 100, 20, 180])
    counted = LearnedKernelClassifier().fit(X, y, counts).predict_proba(X[::2])
    rows = X.repeat(counts, axis=0), y.repeat(counts)
    assert_allclose(LearnedKernelClassifier().fit(*rows).predict_proba(X[::2]), counted)
    assert_allclose(counted[:, 1], [0.1, 0.5, 0.9], atol=0.02)


@pytest.mark.parametrize("wild", [999, -1e300])
def test_one_wild_target_changes_little(wild, rng):
    X = rng.normal(size=(800, 4))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=800)
    clean = LearnedKernelRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:])
    y[0] = wild
    with pytest.warns(DataWarning, match="y has wild values .* 1 in all"):
        model = LearnedKernelRegressor().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > clean - 0.02


def test_projection_still_estimates_the_standardised_target_beside_a_wild_one(rng):
    X = rng.normal(size=(200, 2))
    y = np.r_[999, X[1:, 0]]
    with pytest.warns(DataWarning, match="999 counts as"):
        projected = KernelProjection().fit(X, y).transform(X[1:])
    assert r2_score(y[1:], y.mean() + y.std() * projected) > 0.95


def test_extreme_targets_that_a_column_explains_are_kept(rng):
    X = np.c_[rng.normal(size=400), np.arange(400) < 12]
    y = X[:, 0] + 100 * X[:, 1] + 0.1 * rng.normal(size=400)
    predicted = LearnedKernelRegressor().fit(X, y).predict([[0, 1], [0, 0]])
    assert_allclose(predicted, [100, 0], atol=2)


def test_mostly_zero_target_is_not_learned_by_heart(rng):
    X = rng.normal(size=(6000, 5))
    chances = np.where(X[:, 0] > 1, 0.45, 0)
    y = (rng.random(6000) < chances) * rng.exponential(size=6000)
    model = LearnedKernelRegressor().fit(X[:900], y[:900])
    best = r2_score(y[900:], chances[900:])
    assert model.score(X[900:], y[900:]) > 0.6 * best
    assert model.score(X[:900], y[:900]) < 0.7


def test_column_named_by_groups_is_not_used(table):
    X, y = table
    X = X.assign(subject=[f"s{i // 3}" for i in range(len(X))])
    named = LearnedKernelRegressor().fit(X, y, groups="subject")
    rest = X.drop(columns="subject")
    beside = LearnedKernelRegressor().fit(rest, y, groups=X.subject)
    assert_allclose(named.predict(X.assign(subject=7)), beside.predict(rest))
    assert_array_equal(named.feature_importances_, [*beside.feature_importances_, 0])


def test_bad_input_is_named(table):
    X, y = table
    with pytest.raises(ValueError, match=r"needs classes.*LearnedKernelRegressor"):
        LearnedKernelClassifier().fit(X, y)
    with pytest.raises(ValueError, match="needs numbers in y; got '"):
        LearnedKernelRegressor().fit(X, X.city)
    with pytest.raises(ValueError, match="groups='town' names no column"):
        LearnedKernelRegressor().fit(X, y, groups="town")
    with pytest.raises(ValueError, match="one entry for each of the 300 rows"):
        LearnedKernelRegressor().fit(X, y, groups=np.arange(5))
    with pytest.raises(TypeError, match="positional"):
        KernelProjection().fit(X, y, np.ones(300))
    with pytest.warns(DataWarning, match="All rows of False are in one group"):
        LearnedKernelClassifier().fit(X, y > 0, groups=y > 0)


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2020-01-01")])
def test_dates_and_durations_are_scored_in_the_unit_of_the_predictions(table, start):
    X, days = table
    y = start + pd.to_timedelta(days, unit="D")
    model = LearnedKernelRegressor().fit(X, y)
    offset = start.timestamp() if isinstance(start, pd.Timestamp) else 0
    expected = r2_score(offset + 86_400 * days, model.predict(X))
    assert expected > 0.8
    assert model.score(X, y) == pytest.approx(expected)
