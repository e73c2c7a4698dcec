"""The expected score, its interval, and the test with new labels."""

from itertools import count

import numpy as np
import pytest
from level import as_pvalue, assert_level
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from sklearn_kscore import shift_impact

from .problems import accuracy, draw, fitted


@pytest.mark.parametrize(
    ("shift", "classifier"),
    [
        ({"scale": 0.4}, None),
        # The model's confidence knows nothing of this, since it ignores the column.
        ({"sites": (0.25, 0.25, 0.5)}, LinearSVC(fit_intercept=False)),
    ],
)
def test_expected_accuracy_is_that_of_theory(shift, classifier):
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 3000), draw(rng, 3000, **shift)
    result = shift_impact(fitted(classifier), X, y, X_new, random_state=0)
    low, high = result.expected_interval
    assert low < accuracy(**shift) < high < accuracy() - 0.03
    assert high - low < 0.12
    assert result.score is result.pvalue is result.reject is result.mix_effect is None


def test_expected_squared_error_follows_the_noise():
    rng = np.random.default_rng(0)
    X, X_new = (
        np.c_[rng.normal(size=2000), rng.random(2000) < share] for share in (0.2, 0.7)
    )
    y = X[:, 0] + (1 + X[:, 1]) * rng.normal(size=2000)
    model = LinearRegression().fit(X, X[:, 0])
    result = shift_impact(
        model, X, y, X_new, scoring="neg_mean_squared_error", random_state=0
    )
    low, high = result.expected_interval
    assert low < -(0.3 * 1 + 0.7 * 4) < high < -(0.8 * 1 + 0.2 * 4) - 0.5


def unweighted(model, X, y, **ignored):
    return np.mean(model.predict(X) == y)


def total(model, X, y):
    return np.sum((model.predict(X) == y) * (X["site"] != "a"))


@pytest.mark.parametrize("scoring", ["roc_auc", unweighted, total])
def test_any_score_is_split_into_the_mix_and_the_rest(scoring):
    rng, model = np.random.default_rng(0), fitted()
    old, new = draw(rng, 900), draw(rng, 600, (0.25, 0.25, 0.5))
    result = shift_impact(model, *old, *new, scoring=scoring, random_state=0)
    before, after = (get_scorer(scoring)(model, *rows) for rows in (old, new))
    assert (result.reference_score, result.score) == pytest.approx((before, after))
    assert result.mix_effect + result.relation_effect == pytest.approx(after - before)
    low, high = result.expected_interval
    # The site is all that shifts, so resampling within sites is the textbook estimate.
    like_new = np.concatenate(
        [
            np.resize(np.flatnonzero(old[0]["site"] == site), 20 * count)
            for site, count in new[0]["site"].value_counts().items()
        ]
    )
    wanted = get_scorer(scoring)(model, old[0].iloc[like_new], old[1][like_new])
    wanted /= 20 if scoring is total else 1
    assert (low + high) / 2 == pytest.approx(wanted, abs=(high - low) / 4)
    assert not low < before < high


@pytest.mark.filterwarnings("ignore:.*partly hold the same rows")
def test_own_score_of_a_search_is_not_taken_for_accuracy():
    # With equally many rows of each class, both scores agree on the reference.
    X = np.random.default_rng(0).normal(size=(200, 1))
    y = np.argsort(np.argsort(X[:, 0] + np.cos(np.arange(200)))) >= 100
    search = GridSearchCV(LogisticRegression(), {}, scoring="balanced_accuracy", cv=2)
    X_new, y_new = X[X[:, 0] > -0.5], y[X[:, 0] > -0.5]
    result = shift_impact(search.fit(X, y), X, y, X_new, y_new, random_state=0)
    assert result.score == pytest.approx(search.score(X_new, y_new))
    assert "balanced_accuracy" in str(result)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_other_units_make_rows_unfamiliar_and_the_interval_wide(scoring):
    rng, model = np.random.default_rng(0), fitted()
    (X, y), (X_new, y_new) = draw(rng, 300), draw(rng, 300)
    X_new["u"] = 1.8 * X_new["u"] + 32
    result = shift_impact(model, X, y, X_new, y_new, scoring=scoring, random_state=0)
    low, high = result.expected_interval
    assert result.unfamiliar_share == 1 and 0 <= low < result.score < high <= 1
    assert result.expected_score < 0.7
    assert "unlike any reference row, in u." in str(result)
    assert str(result).startswith("The model does worse") == (scoring == "accuracy")


def test_new_category_widens_the_interval_by_its_share():
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 500), draw(rng, 500)
    X_new.loc[:99, "site"] = "d"
    result = shift_impact(fitted(), X, y, X_new, random_state=0)
    assert result.unfamiliar_share == 0.2
    assert 0.2 < np.ptp(result.expected_interval) < 0.32


def test_ignored_row_number_is_left_out_with_a_warning():
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 300), draw(rng, 300)
    X["idle"], X_new["idle"] = np.arange(600).reshape(2, -1)
    with pytest.warns(UserWarning) as warned:
        result = shift_impact(fitted(), X, y, X_new, random_state=0)
    assert any("not matched in 'idle'" in str(w.message) for w in warned)
    assert result.unfamiliar_share == 0


def test_rows_where_the_relation_changed_are_named():
    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = draw(rng, 1000), draw(rng, 1000, (0.3, 0.4, 0.3))
    is_hit = (X_new["idle"] > 0.85) & (rng.random(1000) < 0.7)
    y_new[is_hit] = rng.choice(["no", "yes"], is_hit.sum())
    result = shift_impact(fitted(), X, y, X_new, y_new, random_state=0)
    first = result.findings[0]
    assert result.reject and (first.kind, first.columns) == ("error", ("idle",))
    mask = first.mask(X_new)
    error = np.mean(fitted().predict(X_new[mask]) != y_new[mask])
    assert f": {error:.0%}, expected " in first.description
    blind = shift_impact(fitted(), X, y, X_new, random_state=0)
    assert blind.expected_interval == result.expected_interval


@pytest.mark.slow
def test_intervals_cover_and_a_new_mix_raises_no_alarm(monkeypatch):
    # The findings play no part here, and would take a third of the time.
    monkeypatch.setattr("sklearn_kscore._two_sample.changes._N_RESAMPLES", 39)
    model = fitted()
    quick = make_scorer(
        lambda y, said, sample_weight=None: np.average(y == said, None, sample_weight)
    )

    def runs():
        for seed in count():
            rng = np.random.default_rng(seed)
            old, new = draw(rng, 150), draw(rng, 150, (0.35, 0.35, 0.3), 0.7)
            result = shift_impact(model, *old, *new, scoring=quick, random_state=rng)
            low, high = result.expected_interval
            yield result.pvalue, as_pvalue(not low <= result.score <= high)

    assert_level(runs(), {0.05: 0.2})
