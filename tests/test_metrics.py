import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectPercentile
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from sklearn_kscore import MinimumRiskSelector
from sklearn_kscore.metrics import (
    make_divergence_scorer,
    minimum_risk_classif,
    proper_loss,
    risk_decomposition,
)


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        ([0, 1], None),
        ([-1, 1], None),
        ([2, 5], None),
        ([0, 1], 0),
        ([0, 0], None),
        ([False, True], None),
        (["no", "yes"], "yes"),
        (["no", "yes"], "no"),
    ],
)
def test_ls_is_twice_the_brier_score_with_its_labels(labels, pos_label, rng):
    y, p = rng.choice(labels, 50), rng.random(50)
    options = {"pos_label": pos_label, "sample_weight": rng.random(50)}
    assert proper_loss(y, p, risk="ls", **options) == pytest.approx(
        2 * brier_score_loss(y, p, **options)
    )


def test_log_is_the_log_loss_and_takes_both_columns(rng):
    y, p = rng.choice(["no", "yes"], 50), rng.dirichlet([1, 1], 50)
    for pos_label in None, "no":
        assert proper_loss(y, p, risk="log", pos_label=pos_label) == pytest.approx(
            log_loss(y, p) / np.log(4)
        )


@pytest.mark.parametrize(
    ("risk", "wrong"),
    [("log", np.inf), ("exp", np.inf), ("ls", 2), ("poly-4", 256 / 193)],
)
def test_certain_forecasts_give_the_limit(risk, wrong):
    assert proper_loss([0, 1], [0, 1], risk=risk) == 0
    assert proper_loss([0, 1], [1, 0], risk=risk) == pytest.approx(wrong)
    assert proper_loss([0, 1], [1, 1], risk=risk, sample_weight=[0, 1]) == 0
    parts = risk_decomposition([0, 1], [1, 0], risk=risk)
    assert (parts.risk, parts.calibration, parts.minimum_risk) == pytest.approx(
        (wrong, wrong - 0.5, 0.5)
    )


def test_decomposition_tells_apart_two_models_with_one_brier_score():
    y = np.repeat([0, 1], 10)
    blunt = np.repeat([0.2, 0.8, 0.2, 0.8], [8, 2, 2, 8])  # calibrated
    timid = np.repeat([0.4, 0.6], 10)  # ranks perfectly
    assert brier_score_loss(y, blunt) == pytest.approx(brier_score_loss(y, timid))
    first, second = (risk_decomposition(y, p, risk="ls") for p in (blunt, timid))
    assert (first.calibration, first.minimum_risk) == pytest.approx((0, 0.32))
    assert (second.calibration, second.minimum_risk) == pytest.approx((0.32, 0))


@given(
    seed=st.integers(0, 999), risk=st.sampled_from(["poly-4", "log", "exp", "zero-one"])
)
def test_terms_add_up_exactly_and_weights_repeat_rows(seed, risk):
    rng = np.random.default_rng(seed)
    y, p, w = (
        rng.integers(2, size=40),
        rng.integers(1, 10, size=40) / 10,
        rng.integers(3, size=40),
    )
    parts = risk_decomposition(y, p, risk=risk, sample_weight=w)
    assert parts.risk == parts.calibration + parts.minimum_risk
    assert parts.risk == pytest.approx(proper_loss(y, p, risk=risk, sample_weight=w))
    assert parts.calibration >= 0
    assert 0 <= parts.minimum_risk <= parts.uncertainty + 1e-12
    assert vars(parts) == pytest.approx(
        vars(risk_decomposition(y.repeat(w), p.repeat(w), risk=risk))
    )


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_proper_loss_works_in_make_scorer(pos_label, rng):
    X = rng.normal(size=(100, 2))
    y = np.where(X.sum(axis=1) > rng.normal(size=100), "yes", "no")
    options = {
        "response_method": "predict_proba",
        "greater_is_better": False,
        "pos_label": pos_label,
    }
    ours, brier = (
        cross_val_score(LogisticRegression(), X, y, scoring=scorer)
        for scorer in (
            make_scorer(proper_loss, risk="ls", **options),
            make_scorer(brier_score_loss, **options),
        )
    )
    assert ours == pytest.approx(2 * brier)


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (["no", "yes"], [0.1, 0.9], {}, "pos_label is not specified"),
        (["no", "yes"], [0.1, 0.9], {"pos_label": "si"}, "pos_label='si'"),
        ([0, 1, 2], [0.1] * 3, {}, "at most two classes"),
        ([0, 1], [0.1, 1.2], {}, "got 1.2"),
        ([0, 1], [0.1, np.nan], {}, "got nan"),
        ([0, 1, 1], [0.1, 0.2], {}, "2 rows and y has 3"),
        ([0, 1], [[0.5, 0.2], [0.5, 0.5]], {}, "add up to 1"),
        ([], [], {}, "at least one row"),
    ],
)
def test_bad_forecasts_are_explained(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        proper_loss(y, p, **options)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_divergence_scorer_tunes_a_transformer(n_classes, rng):
    y = np.repeat(range(n_classes), 150)
    X = rng.normal(size=(len(y), 2)) * [4, 0.3] + np.outer(y, [0, 2])
    scorer = pickle.loads(pickle.dumps(make_divergence_scorer()))
    search = GridSearchCV(
        PCA(), {"n_components": [1, 2]}, scoring=scorer, cv=StratifiedKFold(3)
    ).fit(X, y)
    blind, seeing = search.cv_results_["mean_test_score"]
    assert blind < 0.03 < seeing
    with pytest.raises(ValueError, match="StratifiedKFold"):
        scorer(search.best_estimator_, X[:50], y[:50])


def test_score_function_serves_scikit_learns_selectors(rng):
    X, y = rng.normal(size=(200, 10)), np.arange(200) % 2
    X[:, 4] *= 1 + 3 * y
    selector = SelectPercentile(minimum_risk_classif, percentile=10).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [4]
    assert_array_equal(selector.scores_, MinimumRiskSelector().fit(X, y).scores_)


def test_scorer_never_takes_the_other_class_for_the_positive_one(rng):
    X = rng.normal(size=(60, 1))
    y = np.where(X[:, 0] > 0, "yes", "no")
    model = LogisticRegression().fit(X, y)
    expected = 2 * np.mean((model.predict_proba(X)[:, 1] - (y == "yes")) ** 2)

    def score(**given):
        scorer = make_scorer(
            proper_loss, response_method="predict_proba", risk="ls", **given
        )
        return scorer(model, X, y)

    with pytest.raises(ValueError, match=r"not sorted.*pos_label"):
        score(labels=["yes", "no"])
    assert score(labels=["no", "yes"]) == pytest.approx(expected)
    assert score(labels=["yes", "no"], pos_label="no") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("label", "pos_label", "chance"),
    [
        (0, 0, 0.9),
        (1, 0, 0.1),
        (1, 1, 0.1),
        (0, None, 0.9),
        ("no", "yes", 0.9),
        ("yes", "no", 0.1),
    ],
)
def test_two_columns_of_one_class_follow_the_sorted_labels(label, pos_label, chance):
    loss = proper_loss([label], [[0.9, 0.1]], risk="ls", pos_label=pos_label)
    assert loss == pytest.approx(2 * (1 - chance) ** 2)


@pytest.mark.parametrize(
    ("label", "proba", "given"),
    [("no", [0.9, 0.1], {"pos_label": "no"}), (2, [0.9, 0.1], {}), (2, 0.9, {})],
)
def test_one_class_that_could_be_either_is_refused(label, proba, given):
    with pytest.raises(ValueError, match="holds only the label"):
        proper_loss([label], [proba], **given)


def test_divergence_scorer_takes_a_mixed_table(rng):
    y = np.arange(60) % 2
    X = pd.DataFrame({"kind": np.array(["u", "v"])[y], "x": rng.normal(size=60)})
    X.loc[::5, "x"] = np.nan
    scorer, selector = make_divergence_scorer(), MinimumRiskSelector(2).fit(X, y)
    assert scorer(selector, X, y) > 0.4
    assert scorer(selector, X, rng.permutation(y)) < 0.1
