"""Logged predictions in place of a model, and labels for only some new rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from sklearn_kscore import shift_impact
from sklearn_kscore.exceptions import DataWarning

from .problems import accuracy, draw, fitted

pytestmark = pytest.mark.usefixtures("few_trees")
SITES = 0.25, 0.25, 0.5
X, y = draw(np.random.default_rng(0), 800)
X_new, y_new = draw(np.random.default_rng(1), 800, SITES)
MODEL = fitted()


def logged(predict):
    return [table.assign(logged=predict(table)) for table in (X, X_new)]


@pytest.mark.parametrize(
    ("predict", "note"),
    [
        (MODEL.predict, None),
        (lambda t: MODEL.predict_proba(t)[:, 1], "probability of 'yes'"),
        (lambda t: MODEL.predict_proba(t)[:, 0], "probability of 'no'"),
    ],
)
def test_logged_classes_and_probabilities_give_the_models_scores(predict, note):
    old, new = logged(predict)
    result = shift_impact("logged", old, y, new, y_new, random_state=0)
    assert result.reference_score == MODEL.score(X, y)
    assert result.score == MODEL.score(X_new, y_new)
    assert result.expected_score == pytest.approx(accuracy(SITES), abs=0.05)
    assert not result.reject
    assert result.findings[0].columns == ("site",)
    assert "What changed" in str(result)
    assert "moves" not in str(result)
    assert not note or note in str(result).splitlines()[2]


def test_logged_probabilities_take_a_scorer_and_numbers_a_regressors(rng):
    old, new = map(pl.from_pandas, logged(lambda t: MODEL.predict_proba(t)[:, 1]))
    result = shift_impact("logged", old, y, new, scoring="roc_auc")
    assert result.reference_score == pytest.approx(roc_auc_score(y, old["logged"]))
    amounts = X["u"] + rng.normal(size=800)
    result = shift_impact("u", X, amounts, X_new)
    assert result.reference_score == pytest.approx(r2_score(amounts, X["u"]))


def test_logged_class_that_the_reference_lacks_counts_as_wrong():
    old, new = logged(MODEL.predict)
    old.loc[:9, "logged"] = "maybe"
    result = shift_impact("logged", old, y, new)
    assert result.reference_score == accuracy_score(y, old["logged"])


@pytest.mark.parametrize(
    ("predict", "name", "message"),
    [
        (MODEL.predict, "loged", "Did you mean 'logged'"),
        (MODEL.decision_function, "logged", "classes or probabilities; got numbers"),
        (lambda t: (t["u"] > 0) * 1, "logged", "holds the label 0.0, but y holds only"),
        (lambda t: t["u"].where(t["u"] > -2), "logged", "an empty cell"),
    ],
)
def test_column_that_holds_no_predictions_is_refused(predict, name, message):
    old, new = logged(predict)
    with pytest.raises(ValueError, match=message):
        shift_impact(name, old, y, new)


@pytest.mark.parametrize(
    "container", [list, pd.Series, lambda v: pd.Series(v, dtype="category"), pl.Series]
)
def test_labelled_rows_are_one_more_mix(container):
    # The labels of the hardest site have mostly arrived, and few of the others.
    has = (X_new["site"] == "c") | (np.arange(800) % 5 == 0)
    some = container([str(v) if h else None for v, h in zip(y_new, has, strict=True)])
    result = shift_impact(MODEL, X, y, X_new, some, random_state=0)
    blind = shift_impact(MODEL, X, y, X_new, random_state=0)
    assert result.expected_interval == blind.expected_interval
    assert result.score == MODEL.score(X_new[has], y_new[has])
    assert result.score < result.expected_interval[0]
    expected = result.reference_score + result.mix_effect
    assert expected == pytest.approx(accuracy((1 / 12, 1 / 12, 5 / 6)), abs=0.08)
    assert not result.reject
    assert f"on the {has.sum()} labelled rows" in str(result)


def test_change_of_the_relation_is_found_in_some_labels():
    flipped = np.where(X_new["site"] == "a", "no", y_new).astype(object)
    flipped[1::2] = np.nan
    result = shift_impact(MODEL, X, y, X_new, flipped, random_state=0)
    assert result.reject
    assert "site = a" in result.findings[0].description


@pytest.mark.parametrize(
    ("has", "message"),
    [(np.arange(800) < 3, "has 3 labels"), (y_new == "yes", "Every label .* is yes")],
)
def test_labels_that_are_too_few_or_all_alike_are_not_used(has, message):
    with pytest.warns(DataWarning, match=message):
        result = shift_impact(MODEL, X, y, X_new, np.where(has, y_new, None))
    assert result.score is None
