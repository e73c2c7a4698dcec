"""scikit-learn's conventions, inside the test and around it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV, SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    RandomizedSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import sklearn_kscore as ks
from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
    TwoSampleTest,
    two_sample_test,
)


@pytest.fixture
def data(rng):
    y = np.arange(80) // 40
    return rng.normal(size=(80, 3)) + 0.5 * y[:, None], y


SLOT = Pipeline([("model", LogisticRegression())])


@pytest.mark.parametrize(
    "options",
    [
        {
            "estimator": GridSearchCV(
                KernelDivergence(),
                {"gamma": np.geomspace(0.1, 1, 9)},
                cv=StratifiedKFold(3, shuffle=True),
            )
        },
        {"estimator": GridSearchCV(SLOT, [{"model": [RandomForestClassifier(3)]}])},
        {
            "estimator": RandomizedSearchCV(
                SLOT, {"model": (RandomForestClassifier(3),)}, n_iter=1
            )
        },
        {
            "estimator": make_pipeline(
                SelectKBest(mutual_info_classif, k=1), LogisticRegression()
            )
        },
        {"combine": make_pipeline(StandardScaler(), OneClassSVM())},
    ],
)
def test_seed_reaches_everything_and_changes_nothing_of_the_users(options, data):
    state, before = np.random.get_state(), repr(options)  # noqa: NPY002
    one, two = (TwoSampleTest(random_state=0, **options).fit(*data) for _ in range(2))
    assert_array_equal(one.null_distribution_, two.null_distribution_)
    assert_array_equal(one.sample_scores_, two.sample_scores_)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert repr(options) == before


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it is given."""

    seen = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.seen.append(X)
        return self

    def decision_function(self, X):
        self.seen.append(X)
        return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X))


def received(a, b):
    Spy.seen.clear()
    two_sample_test(a, b, estimator=Spy(), n_resamples=19)
    return list(Spy.seen)


FIRST, SECOND = ["u", "v"] * 10, ["v", "w"] * 10


@pytest.mark.parametrize(
    "make",
    [
        lambda cells: sparse.csr_matrix(np.eye(20)),
        lambda cells: sparse.coo_array(np.eye(20)),
        lambda cells: np.eye(20, dtype=np.float32),
        pd.Index,
        pd.array,
        pd.Series,
        pl.Series,
        lambda cells: pa.chunked_array([cells]),
        lambda cells: pa.table({"k": cells}),
    ],
)
@pytest.mark.filterwarnings("ignore:The samples a and b hold the same rows")
def test_users_estimator_gets_the_type_that_was_given(make):
    a = make(FIRST)
    kinds = {(type(X), getattr(X, "dtype", None)) for X in received(a, make(SECOND))}
    assert kinds == {(type(a), getattr(a, "dtype", None))}


def test_categories_arrive_as_one_shared_type():
    a, b = (
        pd.DataFrame({"k": pd.Categorical(c), "n": n})
        for c, n in ((FIRST, 1), (SECOND, 0.5))
    )
    for X in received(a, b[["n", "k"]]):
        assert X.dtypes.tolist() == [pd.CategoricalDtype(["u", "v", "w"]), float]
        assert X["k"].notna().all()
    a, b = (
        pl.DataFrame({"k": pl.Series(c, dtype=pl.Enum(c[:2]))}) for c in (FIRST, SECOND)
    )
    assert {X["k"].dtype for X in received(a, b)} == {pl.Enum(["u", "v", "w"])}
    a, b = (pa.table({"k": pa.array(c).dictionary_encode()}) for c in (FIRST, SECOND))
    assert all(pa.types.is_dictionary(X["k"].type) for X in received(a, b))


@pytest.mark.parametrize("library", [pd, pl])
def test_column_typed_in_two_ways_arrives_as_the_test_reads_it(library):
    a = library.DataFrame({"code": ["2", "5+"] * 10, "x": ["1.5", " "] * 10})
    b = library.DataFrame({"code": [2, 4] * 10, "x": [1.5, 2.0] * 10})
    seen = received(a, b)
    assert {cell for X in seen for cell in X["code"]} == {"2", "4", "5+"}
    assert {cell for X in seen for cell in X["x"] if cell > 0} == {1.5, 2}


def test_predict_follows_the_inner_threshold(data):
    X, y = data
    test = TwoSampleTest(FixedThresholdClassifier(LogisticRegression(), threshold=0.8))
    assert_array_equal(test.fit(X, y).predict(X), test.estimator_.predict(X))
    assert (test.predict(X) != test.estimator_.estimator_.predict(X)).any()


class Watchful(GroupKFold):
    """Fails unless it gets the groups of its own rows, which column 0 holds."""

    def split(self, X, y=None, groups=None):
        assert len({*zip(X[:, 0], groups, strict=True)}) == len(set(groups)) < len(X)
        return super().split(X, y, groups)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        RFECV(LogisticRegression(), cv=Watchful(3)),
        TunedThresholdClassifierCV(LogisticRegression(), cv=Watchful(3)),
        make_pipeline(KernelProjection(cv=Watchful(3)), LogisticRegression()),
        make_pipeline(
            RFECV(LogisticRegression(), cv=Watchful(3)), LogisticRegression()
        ),
        GridSearchCV(
            make_pipeline(KernelProjection(cv=Watchful(2)), LogisticRegression()),
            {"logisticregression__C": [1]},
            scoring="accuracy",
            cv=2,
            error_score="raise",
        ),
    ],
)
def test_groups_reach_every_splitter(estimator, routing, rng):
    groups = np.arange(160) // 4
    X = np.c_[rng.random(40)[groups], rng.normal(size=160) + 3 * (groups >= 20)]
    with sklearn.config_context(enable_metadata_routing=routing):
        test = TwoSampleTest(estimator, random_state=0).fit(
            X, groups >= 20, groups=groups
        )
    assert test.reject_
    assert test.notes_ == ()


def test_projection_holds_groups_out_together(rng):
    groups = np.arange(200) // 5
    X, y = rng.normal(size=(40, 5))[groups], groups % 2
    # Under so narrow a kernel, only a copy of a row can say anything about it.
    projection = KernelProjection(
        gamma=50.0, cv=StratifiedKFold(4, shuffle=True, random_state=0)
    )
    assert np.abs(projection.fit_transform(X, y)).max() > 0.05
    with pytest.raises(ValueError, match="cv splits the rows of a group"):
        projection.fit_transform(X, y, groups=groups)
    projection.set_params(cv=4)
    assert np.abs(projection.fit_transform(X, y, groups=groups)).max() < 1e-6
    assert np.abs(projection.fit_transform(X, y)).max() < 1e-6


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(
    "scoring",
    [
        {},
        {"scoring": "accuracy"},
        {"scoring": ["f1", "accuracy"], "refit": "accuracy"},
    ],
)
def test_weighted_score_around_a_search(scoring, is_frozen, routing, data, rng):
    (X, y), weights = data, rng.random(80)
    search = GridSearchCV(SLOT, {"model__C": [1]}, **scoring)
    with sklearn.config_context(enable_metadata_routing=routing):
        test = TwoSampleTest(FrozenEstimator(search.fit(X, y)) if is_frozen else search)
        score = test.fit(X, y).score(X, y, sample_weight=weights)
    assert score == pytest.approx(
        accuracy_score(y, test.predict(X), sample_weight=weights)
    )


@pytest.mark.parametrize(
    ("estimator", "step"),
    [
        (TwoSampleTest(), "_two_sample.labelled.run"),
        (ks.MinimumRiskSelector(1), "_selection.score_columns"),
        (KernelDivergence(), "_divergence.cross_fit"),
        (KernelProjection("means"), "_given.contrasts_of"),
        (ks.LearnedKernelClassifier(), "_prediction.Calibration.fit"),
        (ks.DensityLevelSet(), "_level_set.TruncatedDensity.fit"),
        (ks.ShrinkingBandwidthClassifier(), "_classifier.fit_machine"),
    ],
)
def test_interrupted_fit_leaves_the_old_state(estimator, step, data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = data
    fresh, fitted = clone(estimator), clone(estimator).fit(X, y)
    monkeypatch.setattr(f"sklearn_kscore.{step}", interrupt)
    for victim in fresh, fitted:
        before = dict(vars(victim))
        with pytest.raises(KeyboardInterrupt):
            victim.fit(X[:, :2], y + 5)
        assert vars(victim).keys() == before.keys()
        assert all(vars(victim)[name] is value for name, value in before.items())


def test_labels_give_the_order_of_probability_columns():
    y, perfect = ["yes", "no", "yes"], [[1, 0], [0, 1], [1, 0]]
    assert ks.metrics.proper_loss(y, perfect, risk="log", labels=["yes", "no"]) == 0
    assert ks.metrics.risk_decomposition(y, perfect, labels=["yes", "no"]).risk == 0
    assert_allclose(
        ks.metrics.proper_loss(y[:1], [[0.75, 0.25]], risk="ls", labels=["yes", "no"]),
        0.125,
    )
    with pytest.raises(ValueError, match="labels must list the two classes"):
        ks.metrics.proper_loss(y, perfect, labels=["yes", "maybe"])


@pytest.mark.parametrize(("factor", "word"), [(1e-300, "vanish"), (1e300, "overflow")])
@pytest.mark.parametrize(
    "estimator",
    [ks.ShrinkingBandwidthClassifier(bandwidth=1.0), KernelDivergence("means")],
)
def test_extreme_units_get_one_message(estimator, factor, word, data):
    with pytest.raises(ValueError, match=f"{word} when squared. Rescale"):
        estimator.fit(data[0] * factor, data[1])
