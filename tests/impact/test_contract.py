"""Errors, reports, and what must stay as it was."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

from sklearn_kscore import shift_impact
from sklearn_kscore.exceptions import DataWarning

from .problems import draw, fitted

X, y = draw(np.random.default_rng(0), 200)
X_new, y_new = draw(np.random.default_rng(1), 200, scale=0.4)
USUAL = {"model": fitted(), "X": X, "y": y, "X_new": X_new, "random_state": 0}


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"model": clone(fitted())}, NotFittedError, "Pipeline is not fitted"),
        ({"model": KMeans()}, TypeError, "classifier, regressor or Pipeline"),
        ({"X_new": X_new[["u", "site"]]}, ValueError, "only reference has 'idle'"),
        ({"X": X[:19], "y": y[:19]}, ValueError, "X has too few rows: 19"),
        ({"X_new": X_new[:9]}, ValueError, "X_new has too few rows: 9"),
        ({"y": y == "yes"}, ValueError, r"y holds the label .* \['no', 'yes'\]"),
        ({"y_new": np.char.upper(y_new)}, ValueError, "y_new holds the label"),
        ({"y_new": y_new[1:]}, ValueError, "X_new has 200 rows and y_new has 199"),
        ({"y": ["no"] * 200}, ValueError, "y has only the value 'no'"),
        ({"y": None}, ValueError, "y is None"),
        ({"X_new": X_new.assign(u=np.nan)}, ValueError, "cannot predict X_new: .*NaN"),
        ({"scoring": ["f1"]}, TypeError, "one name, one scorer or None"),
        (
            {"model": fitted(LinearSVC()), "scoring": "neg_log_loss"},
            ValueError,
            "The model has none of .* predict_proba",
        ),
        ({"alpha": 0}, ValueError, "alpha"),
    ],
)
def test_bad_input_names_its_cause(given, error, message):
    with pytest.raises(error, match=message):
        shift_impact(**USUAL | given)


def test_model_with_two_targets_is_refused():
    rows = X[["u", "idle"]]
    with pytest.raises(ValueError, match="one target"):
        shift_impact(LinearRegression().fit(rows, rows), rows, rows["u"], rows)


def test_model_without_errors_may_have_seen_the_reference():
    with pytest.warns(DataWarning, match="no error on X"):
        result = shift_impact(**USUAL | {"y": fitted().predict(X)})
    assert 0.9 < result.expected_interval[0] < result.expected_interval[1] == 1


def test_other_order_and_text_for_numbers_give_the_same_result():
    typed = X_new[["site", "idle", "u"]].astype({"idle": str, "site": "category"})
    same, other = (shift_impact(**USUAL | {"X_new": rows}) for rows in (X_new, typed))
    assert other.expected_interval == pytest.approx(same.expected_interval)


def test_result_prints_pickles_and_draws_and_changes_nothing():
    name = "<b>$u^$"
    old, new = (rows.assign(**{name: rows["u"] ** 2}) for rows in (X, X_new))
    model, flipped = fitted(), np.where(new["site"] == "a", "no", y_new)
    before = pickle.dumps(model), old.copy(), new.copy()
    result = shift_impact(model, old, y, new, flipped, random_state=0)
    assert pickle.dumps(model) == before[0]
    pd.testing.assert_frame_equal(old, before[1])
    pd.testing.assert_frame_equal(new, before[2])

    assert "Where the model got worse:\n  1. error for site = a" in str(result)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["reject"] is True and plain["findings"][0]["kind"] == "error"
    assert pickle.loads(pickle.dumps(result)).to_dict() == plain
    page = result.to_html()
    assert "&lt;b&gt;$u^$" in page and name not in page + result._repr_html_()
    figure = result.plot()
    figure.canvas.draw()
    real, expected = (bars[0].get_width() for bars in figure.axes[1].containers[::-1])
    said = re.findall(r"([\d.]+)%", result.findings[0].description)
    assert list(map(float, said)) == pytest.approx(
        [100 * real, 100 * expected], rel=0.05
    )
