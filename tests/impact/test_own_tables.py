"""The model sees the user's own tables, and the interval allows for label shift."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from sklearn_kscore import shift_impact
from sklearn_kscore._impact.model import Outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


def draw(rng, kinds=(0, 1, 2, 3)):
    kind = rng.choice(kinds, 300)
    X = pd.DataFrame({"kind": kind, "x": rng.normal(size=300)})
    return X, (kind % 2 == 1) ^ (rng.random(300) < 0.05)


def with_a_gap(X):
    return X.assign(kind=X.kind.mask(X.index == 0)) if X.kind.min() else X


def with_nulls(X):
    names = pa.array(
        X.kind.astype(str).mask(X.index < 9), pa.string(), from_pandas=True
    )
    return pa.table({"kind": names.dictionary_encode(), "x": X.x})


# How a table is stored, and the one feature that the model takes from it.
FORMS = {
    "codes": (lambda X: X.astype({"kind": "category"}), lambda X: X.kind.cat.codes),
    "text": (with_a_gap, lambda X: X.kind.astype(str).isin(["1", "3"])),
    "index": (lambda X: X.set_axis(X.kind.to_numpy()), lambda X: X.index),
    "polars": (
        lambda X: pl.DataFrame(
            {"kind": X.kind.astype(str).tolist(), "x": X.x.tolist()}
        ).with_columns(pl.col("kind").cast(pl.Enum(sorted(set(X.kind.astype(str)))))),
        lambda X: X["kind"].to_physical(),
    ),
    "arrow": (with_nulls, lambda X: [int(k or 0) for k in X["kind"].to_pylist()]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scoring", ["accuracy", "neg_brier_score"])
def test_scores_are_the_scorers_on_the_tables_as_given(form, scoring, rng):
    store, feature = FORMS[form]
    (train, labels), (X, y), (new, y_new) = draw(rng), draw(rng), draw(rng, (1, 2, 3))
    read = FunctionTransformer(lambda X: np.array(feature(X), float)[:, None])
    model = make_pipeline(read, DecisionTreeClassifier()).fit(store(train), labels)
    X, new, scorer = store(X), store(new), get_scorer(scoring)
    result = shift_impact(model, X, y, new, y_new, scoring=scoring, random_state=0)
    assert result.reference_score == pytest.approx(scorer(model, X, y))
    assert result.score == pytest.approx(scorer(model, new, y_new))
    without = shift_impact(model, X, y, new, scoring=scoring, random_state=0)
    low, high = without.expected_interval
    assert low - 0.03 <= result.score <= high + 0.03


def classes(rng, n, shares):
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(size=(n, 3)) + 1.2 * np.eye(3)[y], y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"), [((0.9, 0.1), (0.5, 0.5)), ((0.6, 0.3, 0.1), (0.1, 0.3, 0.6))]
)
def test_interval_covers_a_change_of_the_classes_shares(before, after, rng):
    model, n_missed = LogisticRegression().fit(*classes(rng, 2000, before)), 0
    for _ in range(20):
        new, y_new = classes(rng, 1000, after)
        arguments = model, *classes(rng, 1000, before), new
        low, high = shift_impact(*arguments, random_state=0).expected_interval
        n_missed += not low <= model.score(new, y_new) <= high
    assert n_missed <= 3  # a 95% interval misses more in 2% of such runs
    text = str(shift_impact(*arguments, y_new, random_state=0))
    assert text.startswith(
        ("The outcome follows", "The model does worse than expected in some")
    )


@pytest.mark.slow
def test_interval_covers_a_change_of_shares_that_is_too_small_to_see(rng):
    model, n_missed = LogisticRegression().fit(*classes(rng, 2000, (0.9, 0.1))), 0
    for _ in range(12):
        old, new = (classes(rng, 400, shares) for shares in [(0.9, 0.1), (0.8, 0.2)])
        low, high = shift_impact(model, *old, new[0], random_state=0).expected_interval
        n_missed += not low <= model.score(*new) <= high
    assert n_missed <= 2  # a 95% interval misses more in 2% of such runs


def test_interval_covers_a_change_of_shares_that_the_model_cannot_see(rng):
    blind = make_pipeline(FunctionTransformer(lambda X: X[:, 2:]), LogisticRegression())
    blind.fit(*classes(rng, 1000, (0.9, 0.1)))
    old, new = (classes(rng, 1000, shares) for shares in [(0.9, 0.1), (0.5, 0.5)])
    low, high = shift_impact(blind, *old, new[0], random_state=0).expected_interval
    # It always predicts the first class, so it is right in half of the new rows.
    assert 0.3 < low <= 0.5 <= high


def test_log_loss_needs_no_row_of_each_class_and_prints_as_a_loss(rng):
    X, y = classes(rng, 400, (0.4, 0.3, 0.3))
    model, (new, y_new) = LogisticRegression().fit(X, y), classes(rng, 200, (0.5, 0.5))
    result = shift_impact(
        model, X, y, new, y_new, scoring="neg_log_loss", random_state=0
    )
    loss = log_loss(y_new, model.predict_proba(new), labels=[0, 1, 2])
    assert result.score == pytest.approx(-loss)
    assert f"The log_loss on the new rows: {loss:.2f}" in str(result)


def test_scorer_may_check_that_the_model_is_fitted(rng):
    def scorer(model, X, y):
        check_is_fitted(model)
        return -np.abs(model.predict(X) - y).mean()

    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    model = LinearRegression().fit(X, y)
    result = shift_impact(model, X, y, X + 0.1, scoring=scorer, random_state=0)
    assert result.reference_score == pytest.approx(scorer(model, X, y))


def test_decisions_between_pairs_are_not_read_as_classes(rng):
    X, y = classes(rng, 300, (0.4, 0.3, 0.3))
    model = SVC(decision_function_shape="ovo").fit(X, y)
    margins = Outputs(model, (X[:200], X[200:]), 200, 300).margins
    assert (margins.argmax(axis=1) == model.predict(X)).all()
