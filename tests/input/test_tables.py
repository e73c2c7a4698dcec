"""The default test on tables as they come."""

import datetime as dt
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_kscore import KernelDivergence, TwoSampleTest, two_sample_test
from sklearn_kscore.exceptions import DataWarning

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]


def run(a, b, **options):
    return two_sample_test(a, b, **{"n_resamples": 199, "random_state": 0, **options})


def named(result):
    return result.feature_names[result.feature_pvalues <= 0.01].tolist()


def mixed(rng, n=150):
    days, moments = (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D")
        for _ in range(2)
    )
    return pd.DataFrame(
        {
            "number": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "text": rng.choice(["red", "green", "blue", None], n),
            "category": pd.Categorical(rng.choice(["s", "m", "l"], n)),
            "flag": rng.random(n) < 0.5,
            "date": days,
            "zoned": moments.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.exponential(size=n).round(3), "s"),
            "count": pd.array(rng.choice([1, 2, 3, None], n), dtype="Int64"),
            "maybe": pd.array(rng.choice([True, False, None], n), dtype="boolean"),
            "empty": None,
        }
    )


CHANGES = {
    "number": lambda s: s + 1,
    "text": lambda s: s.mask(s.index % 2 == 0, "violet"),
    "category": lambda s: s.mask(s.index % 2 == 0, "s"),
    "flag": lambda s: s | (s.index % 3 > 0),
    "date": lambda s: s + pd.Timedelta(days=90),
    "zoned": lambda s: s + pd.Timedelta(days=90),
    "wait": lambda s: 3 * s,
    "count": lambda s: s.mask(s.index % 2 == 0, pd.NA),
    "maybe": lambda s: s.mask(s.index % 2 == 0, pd.NA),
    "empty": lambda s: np.where(s.index % 4 == 0, "x", None),
}


@pytest.mark.parametrize("column", CHANGES)
def test_change_in_any_kind_of_column_is_found_and_named(column, rng):
    a, b = mixed(rng), mixed(rng)
    b[column] = CHANGES[column](b[column])
    copies = a.copy(), b.copy()
    result = run(a, b)
    assert result.reject
    assert named(result) == [column]
    assert result.feature_names[result.feature_scores.argmax()] == column
    assert a.equals(copies[0])
    assert b.equals(copies[1])


def test_pandas_polars_and_column_order_give_one_result(rng):
    a, b = mixed(rng), mixed(rng)
    expected = run(a, b)
    for pair in (
        (pl.from_pandas(a), pl.from_pandas(b)),
        (a, b.iloc[:, ::-1]),
        (a, pl.from_pandas(b)),
    ):
        result = run(*pair)
        assert result.pvalue == expected.pvalue
        assert_array_equal(result.feature_pvalues, expected.feature_pvalues)


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        pd.Series,
        pd.Index,
        pl.Series,
        lambda x: pd.array(x, dtype="Int64"),
        lambda x: [[v] for v in x],
        lambda x: [Decimal(int(v)) for v in x],
        lambda x: np.array(x, dtype=np.uint8),
        lambda x: np.array(x, dtype=object),
    ],
)
def test_one_column_in_any_container(make, rng):
    a, b = rng.poisson(6, 40), rng.poisson(7, 50)
    assert run(make(a), make(b)).pvalue == run(a, b).pvalue


@pytest.mark.parametrize(
    "make",
    [np.ndarray.tolist, lambda days: pd.PeriodIndex(days, freq="D").to_series()],
)
def test_dates_in_any_container(make, rng):
    a, b = (np.datetime64("2020-01-01") + rng.poisson(m, 40) for m in (6, 7))
    assert run(make(a), make(b)).pvalue == run(a, b).pvalue


def test_series_are_compared_whatever_their_names(rng):
    before, after = (
        pd.Series(rng.normal(size=30), name="before"),
        pd.Series(rng.normal(5, size=30), name="after"),
    )
    assert run(before, after).reject


def test_rows_as_lists_keep_their_numbers(rng):
    a, b = ([[x + shift, "kind"] for x in rng.normal(size=40)] for shift in (0, 2))
    assert named(run(a, b)) == ["x0"]


@pytest.mark.parametrize("empty", [np.nan, None, pd.NA, np.ma.masked])
def test_more_empty_cells_are_a_difference(empty, rng):
    a, b = rng.normal(size=(2, 80, 3))
    b = np.ma.array(b) if empty is np.ma.masked else b.astype(object)
    b[:30, 1] = empty
    assert named(run(a, b)) == ["x1"]


def test_one_of_ten_columns_is_named_and_no_other(rng):
    a, b = rng.normal(size=(2, 200, 10))
    b[:, 6] += 0.8
    assert named(run(a, b)) == ["x6"]


def test_mostly_copies_of_one_row(rng):
    X = np.where(rng.random((100, 1)) < 0.8, 1.0, rng.normal(size=(100, 3)))
    result = run(X[:50], X[50:])
    assert np.isfinite(
        np.r_[result.statistic, result.null_distribution, result.sample_scores]
    ).all()


@pytest.mark.parametrize(("n", "m"), [(40, 400), (5, 5)])
def test_any_sizes_work_with_every_row_used_once(n, m, rng):
    a, b = rng.normal(size=(n, 2)), rng.normal(6, size=(m, 2))
    assert run(a, b).reject
    linear = run(a, b, estimator=KernelDivergence(measure="mmd", kernel="linear"))
    assert linear.statistic == pytest.approx(
        np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2)
    )
    assert linear.sample_scores.shape == (n + m,)


@pytest.mark.parametrize("factor", [1e-250, 1e250])
def test_extreme_units_change_nothing(factor, rng):
    a, b = rng.normal(size=(2, 30, 3))
    assert run(a * factor, b * factor).pvalue == run(a, b).pvalue


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_unique_text_ids_change_nothing(rng):
    a, b = (
        pd.DataFrame(rng.normal(size=(150, 2)), columns=["u", "v"]) for _ in range(2)
    )
    ids = [f"id{i}" for i in 100 + rng.permutation(300)]
    with_ids = a.assign(id=ids[:150]), b.assign(id=ids[150:])
    # The default test looks inside the IDs, and finds nothing there.
    result = run(*with_ids, design=None)
    assert "'id' has mostly distinct texts" in result.notes[0] and not result.reject
    with pytest.warns(DataWarning, match="'id' could hardly be used"):
        result = run(*with_ids, estimator=KernelDivergence(), design=None)
    assert result.pvalue == run(a, b, estimator=KernelDivergence()).pvalue


@pytest.mark.slow
def test_sparse_word_counts_are_never_made_dense(rng):
    def documents(n_marked):
        words = rng.zipf(1.3, size=(200, 30)) % 200_000
        words[:n_marked, 0] = 77_777
        rows = np.repeat(np.arange(200), 30)
        return sparse.csr_matrix((np.ones(6000), (rows, words.ravel())), (200, 200_000))

    a, b = documents(0), documents(80)
    result, peak = peak_bytes(lambda: run(a, b))
    assert result.reject
    assert named(result) == ["x77777"]
    assert peak < 400 * 200_000 * 8 / 10


def test_sparse_with_empty_cells_beside_a_dense_sample(rng):
    a, b = rng.poisson(0.3, size=(2, 80, 5)).astype(float)
    b[:30, 2] = np.nan
    assert named(run(a, sparse.csc_array(b))) == ["x2"]


@pytest.mark.parametrize(
    "make",
    [
        lambda start: pd.date_range("2024-01-01", periods=200)[start : start + 50],
        lambda start: np.arange(start, start + 50),
        lambda start: np.random.default_rng(0).permutation(50) + start,
        lambda start: 1.7e9 + 0.37 * np.arange(start, start + 50),
    ],
)
def test_timestamp_or_running_id_is_set_aside_or_else_gets_a_warning(make, rng):
    a, b = (
        pd.DataFrame({"x": rng.normal(size=50), "stamp": make(start)})
        for start in (0, 50)
    )
    assert list(run(a, b).design["set_aside"]) == ["stamp"]
    with pytest.warns(UserWarning, match="'stamp'.*drop it") as caught:
        assert run(a, b, design=None).reject
    assert caught[0].filename == __file__


def test_numbers_read_as_text_get_a_warning(rng):
    a, b = ([f"{x:.3f}" for x in rng.normal(size=60)] + ["n/a"] for _ in range(2))
    with pytest.warns(UserWarning, match="looks numeric .* 'n/a'"):
        run(a, b)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([1.0], [1.0, 2.0, 3.0], "1 and 3 rows"),
        ([], np.ones((4, 2)), "0 and 4 rows"),
        (np.ones((4, 2)), np.ones((4, 3)), "one has 2 and another has 3"),
        (np.ones((4, 2, 2)), np.ones((4, 2)), r"shape \(4, 2, 2\)"),
        ([[1, 2], [3]], [[1, 2], [3, 4]], "one length"),
        (
            pd.DataFrame({"u": [1, 2], "v": 0}),
            pd.DataFrame({"u": [1, 2], "w": 0}),
            "only a has 'v', and only b has 'w'",
        ),
        (pd.DataFrame([[1, 2]] * 2, columns=["u", "u"]), np.ones((2, 2)), "'u' twice"),
        (
            pd.DataFrame({"u": [1, np.inf]}),
            pd.DataFrame({"u": [1, 2]}),
            "'u' contains infinity",
        ),
        (
            sparse.csr_array([[0, np.inf]] * 2),
            np.ones((2, 2)),
            "'x1' contains infinity",
        ),
        ([dt.date.min] * 2, [1, 2], "dates in one table and numbers"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(a, b, message):
    with pytest.raises(ValueError, match=message):
        two_sample_test(a, b)


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        KernelDivergence(),
        GridSearchCV(KernelDivergence(), {"gamma": [0.05, 0.2]}),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["category"])),
            LogisticRegression(),
        ),
    ],
)
def test_estimator_fits_and_predicts_on_frames(estimator, rng):
    X, y = mixed(rng, 200), np.arange(200) % 2
    X["category"] = np.where(y, "s", "l")
    test = TwoSampleTest(estimator, design=None, n_resamples=99, random_state=0).fit(
        X, y
    )
    assert test.reject_
    assert_array_equal(test.feature_names_in_, X.columns)
    assert np.mean(test.predict(X) == y) > 0.7
    assert_allclose(test.decision_function(X[3:4]), test.decision_function(X)[3:4])
    assert np.isfinite(test.decision_function(X.assign(text="unseen", flag=None))).all()


@pytest.mark.parametrize("container", [list, pd.Series])
def test_documents_reach_the_users_vectoriser(container, rng):
    a, b = (
        container([" ".join(rng.choice(words, 5)) for _ in range(60)])
        for words in (["aa", "bb"], ["bb", "cc"])
    )
    assert run(
        a, b, estimator=make_pipeline(CountVectorizer(), LogisticRegression())
    ).reject


def test_no_optional_package_is_imported():
    code = (
        "import sys\n"
        "sys.modules.update(pandas=None, polars=None, dask=None, matplotlib=None)\n"
        "import sklearn_kscore.plotting\n"
        "print(sklearn_kscore.two_sample_test(['a'] * 9, ['b'] * 9).reject)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
