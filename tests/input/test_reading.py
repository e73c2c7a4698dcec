"""Equal values are equal, however they were stored, typed or printed."""

import datetime as dt
import io
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import sklearn_kscore as ks
from sklearn_kscore.exceptions import DataWarning

pytestmark = [
    pytest.mark.filterwarnings("error::sklearn_kscore.exceptions.DataWarning"),
    pytest.mark.usefixtures("few_trees"),
]


def run(a, b, **options):
    return ks.two_sample_test(a, b, **{"n_resamples": 99, "random_state": 0, **options})


def assert_same(result, expected):
    assert result.pvalue == expected.pvalue
    assert_array_equal(result.feature_pvalues, expected.feature_pvalues)
    assert result.effect_size == pytest.approx(expected.effect_size)


def table(rng, n=60):
    return pd.DataFrame(
        {
            "price": np.where(
                rng.random(n) < 0.1, np.nan, rng.integers(40, size=n) / 10
            ),
            "count": rng.poisson(3, n),
            "kind": rng.choice(["u", "v", "w", None], n),
            "flag": rng.random(n) < 0.5,
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(90, size=n), "D"),
        }
    )


def as_text(series):
    return series.map(lambda cell: "" if pd.isna(cell) else str(cell))


def retyped(dtype):
    return lambda series: series.astype(dtype)


STORAGE = {
    "price": [
        retyped("float32"),
        retyped("Float64"),
        as_text,
        lambda s: s * 3 / 10 / 0.3,
    ],
    "count": [
        retyped("uint8"),
        retyped("Int64"),
        retyped(float),
        as_text,
        lambda s: s.map(Decimal),
    ],
    "kind": [retyped("category"), retyped("string"), retyped(object), as_text],
    "flag": [retyped(int), retyped("boolean"), as_text],
    "day": [
        retyped("datetime64[s]"),
        as_text,
        lambda s: s.dt.date,
        lambda s: s.dt.strftime("%Y-%m-%d"),
        lambda s: s.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda s: (s + pd.Timedelta(hours=2)).dt.strftime("%Y-%m-%dT%H:%M+02:00"),
    ],
}
CONTAINERS = [
    pd.DataFrame,
    pl.from_pandas,
    pa.Table.from_pandas,
    pa.RecordBatch.from_pandas,
    lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    lambda frame: frame.to_numpy(dtype=object),
    lambda frame: frame.to_numpy(dtype=object).tolist(),
    lambda frame: pl.read_csv(io.BytesIO(frame.to_csv(index=False).encode())),
]
storages = st.tuples(
    st.fixed_dictionaries(
        {name: st.sampled_from(ways) for name, ways in STORAGE.items()}
    ),
    st.sampled_from(CONTAINERS),
)


@given(seed=st.integers(0, 2**31), first=storages, second=storages)
def test_same_values_in_any_container_or_dtype_give_the_same_pvalue(
    seed, first, second
):
    rng = np.random.default_rng(seed)
    samples = table(rng), table(rng)
    stored = [
        container(pd.DataFrame({name: ways[name](sample[name]) for name in sample}))
        for sample, (ways, container) in zip(samples, (first, second), strict=True)
    ]
    assert_same(run(*stored), run(*samples))


def test_pyarrow_columns_are_matched_by_name(rng):
    a, b = table(rng), table(rng)
    assert_same(run(pa.table(a), pa.table(b.iloc[:, ::-1])), run(a, b))


@pytest.mark.parametrize("container", [pa.table, pl.from_pandas])
@pytest.mark.parametrize(
    "estimator",
    [
        ks.KernelProjection(),
        ks.KernelDivergence(),
        ks.TwoSampleTest(n_resamples=19, random_state=0),
        ks.TwoSampleTest(ks.KernelDivergence(), n_resamples=19, random_state=0),
        ks.DensityLevelSet(),
        ks.ShrinkingBandwidthClassifier(),
    ],
    ids=repr,
)
def test_every_estimator_takes_every_frame(estimator, container, rng):
    X, y = (
        pd.DataFrame({"u": rng.normal(size=40), "v": rng.poisson(3, 40)}),
        [0, 1] * 20,
    )
    method = "transform" if hasattr(estimator, "transform") else "decision_function"
    fitted = clone(estimator).fit(container(X), y)
    assert fitted.feature_names_in_.tolist() == ["u", "v"]
    assert_allclose(
        getattr(fitted, method)(container(X)),
        getattr(clone(estimator).fit(X, y), method)(X),
    )
    with pytest.raises(ValueError, match="same order"):
        getattr(fitted, method)(container(X[["v", "u"]]))


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.from_pandas])
def test_selector_returns_the_frame_that_it_was_given(container, rng):
    X = table(rng, 200)
    y = X["flag"] | (X["kind"] == "u")
    kept = ks.MinimumRiskSelector(2).fit_transform(container(X), y)
    assert kept.equals(container(X[["kind", "flag"]]))


def test_iso_times_in_text_are_times(rng):
    a, b = (
        [dt.time(h, m) for h, m in rng.integers(24, size=(50, 2))] for _ in range(2)
    )
    assert_same(
        run([*map(str, a)], [time.isoformat("minutes") for time in b]), run(a, b)
    )


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "store",
    [
        lambda x: (x + 0.1) - 0.1 * (x > 0) - 0.1 * (x == 0),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.float32).astype(np.float64),
    ],
)
def test_values_that_differ_only_by_storage_are_equal(store, container, rng):
    a, b = rng.integers(7, size=(2, 300, 2)) / 3
    assert (store(b) != b).any()
    expected = run(container(store(a)), container(store(b)))
    assert_same(run(container(a), container(store(b))), expected)


def test_one_tenth_plus_two_tenths_is_three_tenths():
    X, y = np.repeat([[0.1 + 0.2], [0.3]], 50, axis=0), np.arange(100) // 50
    assert run(X[:50], X[50:]).pvalue == 1
    assert ks.MinimumRiskSelector(1).fit(X, y).scores_[0] == 0


def test_small_steps_on_a_large_offset_are_kept(rng):
    a, b = 1.7e9 + 1e-3 * rng.normal(size=(2, 100))
    assert run(a, b + 1e-3).pvalue == 0.01


@pytest.mark.parametrize("dtype", [int, float])
def test_codes_are_read_on_the_pooled_column(dtype, rng):
    a, b = rng.choice(["2", "4", "5+"], 80), rng.choice([2, 4], 80)
    expected = run(np.char.add("code ", a), np.char.add("code ", b.astype(str)))
    assert_same(run(a, b.astype(dtype)), expected)
    test = ks.TwoSampleTest(random_state=0).fit(
        np.r_[a, b][:, None], np.arange(160) // 80
    )
    assert_array_equal(test.decision_function([[2]]), test.decision_function([["2"]]))


def test_words_among_measurements_are_empty_cells_in_any_partition(rng):
    a, b = (
        pd.DataFrame({"x": rng.normal(size=300).round(3), "z": 1}) for _ in range(2)
    )
    b.loc[:49, "x"] = np.nan
    typed = b.assign(x=b["x"].map(lambda x: "?" if np.isnan(x) else str(x)))
    with pytest.warns(
        DataWarning, match=r"'x' looks numeric .* '\?', which counted as empty"
    ):
        assert_same(run(a, typed), run(a, b))
        assert_same(run(a, dd.from_pandas(typed, 6)), run(a, dd.from_pandas(b, 6)))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: pd.cut(x, [0, 3, 6, 9]), lambda x: pd.cut(x, [0.0, 3.0, 6.0, 9.0])),
        (
            lambda x: pd.Categorical(pd.to_datetime(x, unit="h", utc=True)),
            lambda x: pd.Categorical(
                pd.to_datetime(x, unit="h", utc=True).tz_convert("CET")
            ),
        ),
        (pd.Categorical, lambda x: pd.Categorical(x * 1.0)),
        (lambda x: [f"é{v}" for v in x], lambda x: [f"e\u0301{v}" for v in x]),
    ],
)
def test_equal_categories_are_one_however_they_print(first, second, rng):
    a, b = rng.integers(1, 9, size=(2, 80))
    assert_same(run(first(a), second(b)), run(first(a), first(b)))


def test_headers_match_whatever_their_case_and_spaces(rng):
    a, b = table(rng), table(rng)
    with pytest.warns(DataWarning, match="'price' of a is spelled ' Price' in b"):
        result = run(a, b.rename(columns={"price": " Price"}))
    assert_same(result, run(a, b))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda t: t.to_csv(index=False, sep=";"), "Read b again, with ';' as"),
        (
            lambda t: "Orders,,,,\n" + t.to_csv(index=False),
            "header of b looks like a title row",
        ),
        (lambda t: t.to_csv(), "saved index"),
        (lambda t: t.drop(columns="day").to_csv(index=False), r"only a has 'day'\.$"),
    ],
)
def test_mismatched_headers_get_their_likely_cause(save, message, read, rng):
    with pytest.raises(ValueError, match=message):
        run(table(rng), read(io.BytesIO(save(table(rng)).encode())))


@pytest.mark.parametrize("container", [pa.table, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("cell", [[1, 2], {"k": 1}])
def test_nested_column_is_named(cell, container):
    frame = container({"x": [1, 2], "tags": [cell, cell]})
    with pytest.raises(TypeError, match="Column 'tags' holds"):
        run(frame, frame)


def test_lazy_frame_gets_its_cure():
    lazy = pl.DataFrame({"x": [1, 2]}).lazy()
    with pytest.raises(TypeError, match="LazyFrame; collect it first"):
        ks.MinimumRiskSelector(1).fit(lazy, [0, 1])


def test_finding_marks_rows_of_a_wider_table_whose_header_is_spelled_otherwise(rng):
    a, b = (pd.DataFrame({"net_pay": rng.normal(size=200), "z": 0}) for _ in range(2))
    b.loc[:59, "net_pay"] = np.nan
    wider = b.rename(columns={"net_pay": "Net pay"}).assign(extra=1)
    assert_array_equal(run(a, b).findings[0].mask(wider), np.arange(200) < 60)


def zips(rng, n=400):
    return pd.Series(rng.choice([2134, 2139, 501, 10001, 94110], n))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("beside", ["10001", "unknown"])
def test_codes_that_lost_their_zeros_differ(dtype, beside, rng):
    a = zips(rng).map("{:05}".format).replace("10001", beside).astype(dtype)
    b = zips(rng).astype(str).replace("10001", beside).astype(dtype)
    with pytest.warns(DataWarning, match="has '0(2134|2139|0501)' where .* has '"):
        result = run(a, b)
        assert not ks.closeness_test(a, b, margin=0.3, random_state=0).is_close
        pooled = pd.DataFrame({"zip": np.r_[a, b], "from": np.arange(800) // 400})
        assert run(pooled, None, by="from").reject
    assert result.reject
    # Three of five codes have zeros to lose.
    assert result.effect_size == pytest.approx(0.6, abs=0.07)


@pytest.mark.parametrize(
    ("values", "dtype"), [(["2.0", "beta"], object), (["2.0", "3"], "category")]
)
def test_versions_are_names_beside_words_or_as_categories(values, dtype, rng):
    a, b = (
        pd.Series(rng.choice([version, *values], 300), dtype=dtype)
        for version in ("1.1", "1.10")
    )
    with pytest.warns(DataWarning, match=r"a has '1\.1' where b has '1\.10'"):
        result = run(a, b)
    assert result.findings[0].description.startswith("x0 = 1.1")


def test_spelling_survives_in_a_part_that_has_only_numbers(rng):
    a = pd.DataFrame({"v": rng.choice(["1.1", "1.10", "2"], 300), "z": 0})
    a.loc[:20, "v"] = "beta"
    b = a.sample(frac=1, replace=True, random_state=0, ignore_index=True)
    named = [table.assign(v="v" + table["v"]) for table in (a, b)]
    expected = run(*named).feature_table["value_a"]
    result = run(dd.from_pandas(a, 6), b)
    assert not result.reject
    assert_allclose(result.feature_table["value_a"], expected)
    days = pd.concat([b] * 40, ignore_index=True).sample(frac=1, random_state=0)
    monitor = ks.DriftMonitor(100, alpha=0.05, random_state=0).fit(days)
    (findings,) = monitor.scan(a[-100:]).findings
    assert not any("1.1" in finding.description for finding in findings)


@pytest.mark.parametrize("spell", ["{:05}".format, "{:.2f}".format])
def test_text_matches_a_real_number_however_it_is_spelled(spell, rng):
    a, b = zips(rng), zips(rng)
    assert_same(run(a.map(spell), b), run(a, b))
    X, y = a.map(spell).to_frame(), a == 2134
    model = ks.LearnedKernelClassifier().fit(X, y)
    assert_allclose(model.predict_proba(a.to_frame()), model.predict_proba(X))
    b[:200] = 2134
    finding = run(a.map(spell), b.map(spell)).findings[0]
    assert_array_equal(finding.mask(b), b == 2134)


def test_monitor_sees_codes_lose_their_zeros(rng):
    history = zips(rng, 6000).map("{:05}".format).to_frame("zip")
    monitor = ks.DriftMonitor(100, alpha=0.05, random_state=0).fit(history)
    new = zips(rng, 100).to_frame("zip")
    assert monitor.scan(new.astype(str)).alarms.all()
    assert_allclose(
        monitor.scan(new).pvalues, monitor.scan(new.map("{:05}".format)).pvalues
    )


def test_arrow_times_in_a_zone_and_dictionaries_are_read(rng):
    a, b = (table(rng)[["day", "kind"]] for _ in range(2))
    zoned = pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))
    in_zone = a.assign(day=a["day"].dt.tz_localize("UTC").astype(zoned))
    coded = pa.table({"day": b["day"], "kind": pa.array(b["kind"]).dictionary_encode()})
    assert_same(run(in_zone, coded), run(a, b))
