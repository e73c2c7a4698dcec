"""The table of columns, against pandas, SciPy and formulas written out here."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from sklearn_kscore import (
    DriftMonitor,
    KernelDivergence,
    TwoSampleTest,
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore._sources.chunks import LocalSource

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
KEYS = (
    "column type summary value_a value_b difference low high standardized_difference "
    "psi score pvalue"
).split()
RAW = ["raw_difference", "raw_standardized_difference"]


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=19, random_state=0, **options)


def table(a, b, **options):
    return pd.DataFrame(run(a, b, **options).feature_table).set_index("column")


def frame(rng, n, shift=0.0):
    shares = [0.5, 0.3 - shift / 4, 0.1, 0.1 + shift / 4]
    shares[0], shares[1] = shares[0] - shift / 8, shares[1] + shift / 8
    return pd.DataFrame(
        {
            "x": rng.normal(shift, 1 + shift, n),
            "gaps": np.where(rng.random(n) < 0.3, np.nan, 1e9 + rng.normal(size=n)),
            "browser": rng.choice(["Chrome", "Edge", None, "Safari"], n, p=shares),
            "when": pd.Timestamp("2025") + pd.to_timedelta(rng.random(n), "D"),
            "flag": rng.random(n) < 0.3,
        }
    )


@pytest.fixture
def pair(rng):
    return frame(rng, 300), frame(rng, 400, 1.0)


def check_against_pandas(found, a, b):
    for name in "x", "gaps":
        u, v = a[name].dropna(), b[name].dropna()
        offset = u.iloc[0]  # so that the oracle keeps its digits
        welch = stats.ttest_ind(v - offset, u - offset, equal_var=False)
        own, gap = found.loc[name], (v - offset).mean() - (u - offset).mean()
        assert_allclose([own.value_a, own.value_b], [u.mean(), v.mean()])
        assert_allclose([own.low, own.high], welch.confidence_interval(), atol=1e-6)
        spread = np.sqrt((u.var() + v.var()) / 2)
        assert_allclose(own.standardized_difference, gap / spread, atol=1e-6)
    own = found.loc["browser"]
    shares = [t.browser.value_counts(normalize=True, dropna=False) for t in (a, b)]
    assert own.summary == "share of Safari"
    assert_allclose([own.value_a, own.value_b], [s["Safari"] for s in shares])
    assert_allclose(
        own.psi, ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()
    )
    days = (b.when.mean() - a.when.mean()).total_seconds()
    assert found.difference["when"] == pytest.approx(days, abs=1e-3)
    assert found.value_b["flag"] == pytest.approx(b.flag.mean())


def test_keys_and_figures_of_independent_rows(pair):
    result = run(*pair)
    assert list(result.feature_table) == KEYS
    found = pd.DataFrame(result.feature_table).set_index("column")
    check_against_pandas(found, *pair)
    assert found.type.tolist() == ["number", "number", "category", "date", "boolean"]
    assert found.pvalue.tolist() == result.feature_pvalues.tolist()
    assert found.score.tolist() == result.feature_scores.tolist()
    edges = [-np.inf, *pair[0].x.quantile(np.r_[1:10] / 10, "lower"), np.inf]
    p, q = (pd.cut(t.x, edges).value_counts(normalize=True, sort=False) for t in pair)
    assert found.psi["x"] == pytest.approx(((q - p) * np.log(q / p)).sum())


@pytest.mark.usefixtures("shrunk")
@pytest.mark.parametrize("how", ["tables", "labels", "dask"])
def test_large_tables_are_measured_in_all_rows(how, pair):
    if how == "labels":
        X = pd.concat(pair, keys=["old", "new"]).sample(frac=1, random_state=0)
        test = TwoSampleTest(n_resamples=19, random_state=0)
        result = test.fit(X, X.index.get_level_values(0) == "new").result_
    elif how == "dask":
        dd = pytest.importorskip("dask.dataframe")
        result = run(*(dd.from_pandas(t, npartitions=2) for t in pair))
    else:
        result = run(*pair)
    check_against_pandas(pd.DataFrame(result.feature_table).set_index("column"), *pair)


@pytest.mark.usefixtures("shrunk")
def test_large_table_needs_no_pass_of_its_own(rng, monkeypatch):
    tasks, add_up = [], LocalSource.add_up
    monkeypatch.setattr(
        LocalSource, "add_up", lambda *args: tasks.append(args[1]) or add_up(*args)
    )
    run(*rng.normal(size=(2, 1500, 2)))
    assert [task.func.__name__ for task in tasks if "of_chunk" in repr(task)] == [
        "_each"
    ]


@pytest.mark.parametrize("design", [{}, {"groups": np.arange(200) // 4}])
def test_sparse_rows_give_the_table_of_dense_ones(design, rng):
    X = rng.normal(size=(200, 4)) * (rng.random((200, 4)) < [0.05, 0.3, 0.6, 1])
    X[rng.random(200) < 0.1, 2] = np.nan
    thin = table(sparse.csr_array(X[:100]), sparse.csr_array(X[100:]), **design)
    pd.testing.assert_frame_equal(
        thin.iloc[:, :-2], table(X[:100], X[100:], **design).iloc[:, :-2]
    )


def test_category_interval_allows_for_the_choice(pair):
    own = table(*pair).loc["browser"]
    variance = sum(
        p * (1 - p) / len(t)
        for p, t in zip((own.value_a, own.value_b), pair, strict=True)
    )
    bonferroni = stats.norm.isf(0.025 / 4) * variance**0.5
    assert 1 < (own.high - own.difference) / bonferroni < 1.05


def test_small_sample_borrows_the_long_tail_of_a_large_one(rng):
    a, b = rng.lognormal(0, 2, 400), rng.random(30)
    own, student = table(a, b).iloc[0], stats.ttest_ind(b, a).confidence_interval()
    assert_allclose([own.low, own.high], student, rtol=0.01)


def test_groups_give_the_interval_of_their_means(rng):
    groups = np.arange(120) // 5
    x = rng.normal(size=24)[groups] + rng.normal(size=120)
    own, means = table(x[:50], x[50:], groups=groups).iloc[0], x.reshape(-1, 5).mean(1)
    welch = stats.ttest_ind(means[10:], means[:10], equal_var=False)
    assert_allclose([own.low, own.high], welch.confidence_interval())


def test_pairs_give_the_paired_interval(rng):
    a = 10 * rng.normal(size=25)
    b = a + rng.normal(size=25)
    own = table(a, b, strata=np.tile(np.arange(25), 2)).iloc[0]
    assert_allclose([own.low, own.high], stats.ttest_rel(b, a).confidence_interval())


def test_strata_are_compared_within(rng):
    site = rng.integers(3, size=300)
    second, x = rng.random(300) < (1 + site) / 4, 5 * site + rng.normal(size=300)
    t = pd.DataFrame({"x": x, "site": site})
    own = table(t[~second], t[second], strata="site").loc["x"]
    cells = t.groupby([second, "site"]).x.agg(["mean", "var", "size"])
    weights = 1 / (1 / cells["size"]).groupby("site").sum()
    weights /= weights.sum()
    gap = weights @ (cells["mean"][True] - cells["mean"][False])
    variance = weights**2 @ (cells["var"] / cells["size"]).groupby("site").sum()
    assert own.difference == pytest.approx(gap)
    assert own.high - gap == pytest.approx(1.96 * variance**0.5, rel=0.01)


@pytest.mark.parametrize("n", [200, 1500])
def test_weights_give_a_balance_table(n, rng, shrunk):
    x, w = rng.normal(size=(2, n)), rng.random((2, n)) * (rng.random((2, n)) < 0.9)
    own = table(*x, sample_weight=w.ravel()).iloc[0]
    means = np.average(x, axis=1, weights=w)
    assert list(own.index) == KEYS[1:] + RAW
    assert_allclose([own.value_a, own.value_b], means)
    assert own.raw_difference == pytest.approx(x[1].mean() - x[0].mean())
    terms = w * (x - means[:, None]) / w.sum(axis=1, keepdims=True)
    sandwich = 1.96 * (terms**2).sum() ** 0.5
    assert own.high - own.difference == pytest.approx(sandwich, rel=0.1)


@pytest.mark.parametrize("covariates", [["age", "site"], "site"])
def test_covariates_are_rows_of_the_balance_table(covariates, rng):
    t = pd.DataFrame({"age": rng.normal(size=600), "site": rng.choice([*"uv"], 600)})
    lean = (t.site == "u") + t.age * (covariates != "site")
    second = rng.random(600) < 1 / (1 + np.exp(0.5 - lean))
    t["y"] = 3 * lean + second + 0.3 * rng.normal(size=600)
    found = table(t[~second], t[second], adjust_for=covariates)
    raw = t[second].mean(numeric_only=True) - t[~second].mean(numeric_only=True)
    assert_allclose(found.raw_difference[raw.index], raw)
    assert abs(found.raw_standardized_difference["site"]) > 0.2
    assert found.standardized_difference[np.ravel(covariates)].abs().max() < 0.05
    assert 0.8 < found.low["y"] < 1 < found.high["y"] < 1.2


def test_series_get_a_wider_interval(rng):
    x = np.convolve(rng.normal(size=2009), np.ones(10), "valid").reshape(2, -1)
    plain, serial = (table(*x, ordered=o, design=None).iloc[0] for o in (False, True))
    assert serial.difference == pytest.approx(plain.difference)
    # A moving sum of 10 terms has a mean with 10 times the variance.
    assert 2.5 < (serial.high - serial.low) / (plain.high - plain.low) < 4


def test_no_value_of_few_rows_is_quoted(rng):
    a, b = (pd.DataFrame({"name": [f"{s}{i}" for i in range(30)]}) for s in "pq")
    b.loc[:3, "name"] = "Secret"
    a["pay"], b["pay"] = rng.normal(size=30), [777.0] + [np.nan] * 29
    found = table(a, b, design=None)
    assert (found.summary == "share of empty cells").all()
    assert found.value_b.tolist() == [0, 29 / 30]
    result = run([1, 2, 3], [4, 4, 4])
    assert np.isnan(result.feature_table["value_b"]).all()
    assert "fewer than five rows" in result.notes[-1]
    json.dumps(result.to_dict(), allow_nan=False)


def test_one_group_gives_no_interval_and_a_note(rng):
    result = run(*rng.normal(size=(2, 30)), groups=np.r_[[9] * 30, np.arange(30) // 10])
    assert np.isnan(result.feature_table["low"]).all()
    assert any("no interval for any column" in note for note in result.notes)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_figures_follow_the_unit(unit, rng):
    x = rng.normal(size=(2, 40))
    plain, scaled = table(*x).iloc[0], table(*x * unit).iloc[0]
    assert_allclose([scaled.low / unit, scaled.psi], [plain.low, plain.psi])


def test_psi_sees_a_value_that_fills_most_bins():
    a, b = np.arange(100) >= 5, np.arange(100) >= 40
    expected = 0.35 * np.log(8) + 0.35 * np.log(95 / 60)
    assert table(a * 7, b * 7).psi.iloc[0] == pytest.approx(expected)


def test_other_results_keep_the_keys_that_apply(rng):
    x = rng.normal(size=(3, 200, 2))
    x[2, :, 1] += 3
    several = k_sample_test(*x[:, :40], n_resamples=39, random_state=0).feature_table
    assert list(several) == ["column", "type", "score", "pvalue"]
    assert several["score"][1] > 0.1 and several["pvalue"][1] <= 0.05
    report = DriftMonitor(20, alpha=0.1, random_state=0).fit(x[0]).scan(x[2, :20])
    assert list(report.feature_table) == ["column", "type", "pvalue"]
    assert report.feature_table["pvalue"][1] <= 0.1
    kernel = TwoSampleTest(KernelDivergence(kernel="precomputed"))
    empty = pd.DataFrame(kernel.fit(np.eye(12), [0, 1] * 6).result_.feature_table)
    assert list(empty) == KEYS and empty.empty
