"""Values at the edges of their types: open ends, long codes and repeated hours."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier

import sklearn_kscore as ks
from sklearn_kscore._format import format_date, format_value
from sklearn_kscore._input.arguments.ids import join_ids, read_ids, split_off
from sklearn_kscore._input.reading.alignment import align_tables
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore.exceptions import DataWarning

CODE = 1_234_567_890_123_456_789


def run(a, b, **options):
    return ks.two_sample_test(a, b, n_resamples=99, random_state=0, **options)


def read(*samples):
    return align_tables(list(map(read_table, samples)))


@pytest.mark.parametrize(
    ("end", "store"),
    [
        (dt.datetime(9999, 12, 31), lambda cells: np.array(cells, "M8[s]")),
        (dt.datetime.max, pl.Series),
        (dt.datetime.max, lambda cells: list(map(str, cells))),
        (dt.datetime.min, lambda cells: pa.table({"end": cells})),
    ],
)
def test_open_end_of_a_date_is_named(end, store, rng):
    def dates(n_open):
        days = rng.integers(900, size=200 - n_open).tolist()
        return [dt.datetime(2020, 1, 1) + dt.timedelta(d) for d in days] + [
            end
        ] * n_open

    finding = run(store(dates(20)), store(dates(70))).findings[0]
    assert end.date().isoformat() in finding.description
    assert finding.shares == pytest.approx((0.1, 0.35))


def test_dates_print_as_python_prints_them(rng):
    for microseconds in rng.integers(-(10**15), 4 * 10**15, 200).tolist():
        moment = dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=microseconds)
        assert format_date(microseconds / 1e6, 6) == str(moment)


def test_dates_and_durations_beyond_python_keep_their_value():
    far = np.array(["500000-01-01"], "M8[s]")
    (seconds,) = read_table(far).values[0]
    assert format_value(seconds, "date", "") == "500000-01-01"
    assert format_value(86400 * 2e9, "number", "duration") == "2000000000 days"


WHOLE = {
    "array": lambda cells: np.array(cells, np.int64),
    "unsigned": lambda cells: pd.DataFrame({"x0": cells}, dtype="uint64"),
    "text": lambda cells: list(map(str, cells)),
    "decimal": lambda cells: list(map(Decimal, cells)),
    "categorical": pd.Categorical,
    "Int128": lambda cells: pl.DataFrame({"x0": cells}, schema={"x0": pl.Int128}),
    "pyarrow": lambda cells: pa.table({"x0": cells}),
}


@pytest.mark.parametrize("store", WHOLE.values(), ids=WHOLE)
@pytest.mark.parametrize(("n_codes", "step"), [(3, 1), (60, 1), (60, 10**9 + 7)])
def test_long_codes_are_equal_exactly_if_their_digits_are(store, n_codes, step, rng):
    a, b = (CODE + step * rng.integers(n_codes, size=(2, 200))).tolist()
    b[:50] = [code + 1 for code in b[:50]]
    first, second = read(np.array(a), store(b))
    assert_array_equal(first.values == second.values.T, np.equal.outer(a, b))


@pytest.mark.parametrize(
    "store",
    [pl.Series, pa.array, lambda c: pd.Series(c, dtype="Int64")],
)
def test_negative_long_codes_keep_their_digits_beside_empty_cells(store):
    cells = [-CODE, -CODE - 1, None]
    for table in read(store(cells), [str(-CODE), str(-CODE - 1), ""]):
        assert table.schema.levels == {0: (str(-CODE), str(-CODE - 1))}
        assert_array_equal(table.values[:, 0], [0, 1, np.nan])


def test_finding_quotes_all_digits_of_a_long_code():
    a, b = np.repeat([CODE, CODE + 1], [90, 10]), np.repeat([CODE, CODE + 1], [50, 50])
    finding = run(a, b).findings[0]
    assert str(CODE) in finding.description or str(CODE + 1) in finding.description


def test_long_measurements_keep_their_order(rng):
    nanoseconds = CODE + rng.integers(10**16, size=100)
    with_sentinel = np.r_[rng.integers(9, size=60), [2**63 - 1] * 40]
    for numbers in nanoseconds, with_sentinel:
        assert_array_equal(read(numbers)[0].values[:, 0], numbers.astype(float))


def test_long_codes_equal_the_floats_that_they_were_rounded_to():
    codes = CODE + 10**6 * np.arange(5)
    first, second = read(codes, codes.astype(float))
    assert_array_equal(first.values, second.values)


def test_monitor_knows_long_codes_in_a_window_in_which_few_repeat(rng):
    codes = CODE + (10**9 + 7) * rng.integers(100, size=(1640, 1))
    monitor = ks.DriftMonitor(40, alpha=0.05, random_state=0).fit(codes[:1600])
    as_text = ks.DriftMonitor(40, alpha=0.05, random_state=0).fit(
        codes[:1600].astype(str)
    )
    assert (
        monitor.scan(codes[1600:]).pvalues
        == as_text.scan(codes[1600:].astype(str)).pvalues
    )


@pytest.mark.parametrize(
    "store",
    [
        lambda y: [Decimal(f"{v:.2f}") for v in y],
        lambda y: [f"{v:.1f}" for v in y],
        lambda y: pl.Series(y).cast(pl.Decimal(12, 2)),
        lambda y: pa.array([Decimal(f"{v:.2f}") for v in y]),
        lambda y: pl.Series((1000 * y).astype(int), dtype=pl.Int128),
        lambda y: pd.to_timedelta(y, unit="D"),
        lambda y: (
            pd.Timestamp("2024-01-01", tz="Europe/Oslo") + pd.to_timedelta(y, "D")
        ),
    ],
)
def test_quantity_of_any_type_is_a_continuous_target(store, rng):
    X = rng.normal(size=(200, 6))
    selector = ks.MinimumRiskSelector(1).fit(X, store(10 * X[:, 4]))
    assert selector.target_ == "continuous"
    assert selector.get_support(indices=True).tolist() == [4]


def test_quantity_in_text_is_not_taken_for_classes_in_silence(rng):
    X = rng.normal(size=(200, 2))
    with pytest.warns(DataWarning, match=r"read as \d+ classes"):
        ks.MinimumRiskSelector(1).fit(X, [f"${x:.4f}" for x in X[:, 0]])


class Recorder(DummyClassifier):
    def fit(self, X, y):
        assert set(X["city"].to_pylist()) == {"Oslo", "Lima"}
        return super().fit(X, y)


@pytest.mark.parametrize("dtype", [pa.large_string(), pa.string_view()])
def test_own_estimator_gets_pyarrow_text_of_any_width(dtype):
    cities = {"city": ["Oslo", "Lima"] * 20}
    required = pa.schema([pa.field("city", pa.string(), nullable=False)])
    a, b = pa.table(cities, required), pa.table(cities, pa.schema({"city": dtype}))
    assert not run(a, b, estimator=Recorder()).reject
    assert not run(b, a, estimator=Recorder()).reject


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(20, 0), pl.String])
@pytest.mark.parametrize(
    "estimator",
    [
        ks.KernelDivergence("means"),
        ks.ShrinkingBandwidthClassifier(),
        ks.DensityLevelSet(),
    ],
)
def test_estimators_take_numbers_of_any_type(estimator, dtype, rng):
    X, y = pl.DataFrame(rng.integers(50, size=(40, 2))), np.arange(40) % 2
    expected = estimator.fit(X, y).decision_function(X)
    assert_allclose(
        estimator.fit(X.cast(dtype), y).decision_function(X.cast(dtype)), expected
    )


@pytest.mark.parametrize(
    ("cell", "fault"), [("Oslo", "text"), (dt.date.max, "dates"), (None, "NaN")]
)
def test_estimator_of_numbers_names_the_column_at_fault(cell, fault):
    X = pd.DataFrame({"x": range(6), "odd": [cell] * 6})
    with pytest.raises(ValueError, match=f"Column 'odd' holds {fault}"):
        ks.KernelProjection("means").fit(X, [0, 1] * 3)


# In Oslo, the first two of these hours both begin at 02:00.
HOURS = [
    dt.datetime(2024, 10, 27, hour, tzinfo=dt.UTC).astimezone(ZoneInfo("Europe/Oslo"))
    for hour in (0, 1, 2, 0, 1, 2)
]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_hour_that_repeats_in_autumn_is_two_strata(frame):
    _, arrays = split_off(frame({"at": HOURS, "k": [1] * 6, "x": [0] * 6}), ["at", "k"])
    for ids in HOURS, arrays[0], join_ids([arrays], "strata"):
        assert read_ids(ids, 6, "strata")[0].tolist() == [0, 1, 2, 0, 1, 2]


def test_hour_that_repeats_in_autumn_is_two_values():
    assert np.diff(read_table(HOURS[:3]).values[:, 0]).tolist() == [3600, 3600]


@pytest.mark.parametrize(
    "config", [{"prefer": "processes"}, {"backend": "multiprocessing", "n_jobs": 2}]
)
def test_selector_is_the_same_under_any_setting_of_joblib(config, rng):
    X, y = rng.normal(size=(60, 3)), np.arange(60) % 2
    selector = ks.MinimumRiskSelector("auto", random_state=0)
    expected = selector.fit(X, y).pvalues_
    with joblib.parallel_config(**config):
        assert_array_equal(selector.fit(X, y).pvalues_, expected)


@pytest.mark.parametrize("weights", ["city", "day", ["x", "day"], ["heavy"] * 20, {1}])
def test_weights_that_are_no_numbers_are_refused_by_name(weights):
    a = pd.DataFrame({"x": range(10), "city": "Oslo", "day": dt.date.max, "z": 0})
    with pytest.raises(ValueError, match=r"^sample_weight.* must "):
        run(a, a, sample_weight=weights)


@pytest.mark.parametrize("factor", [1e-310, 1e307])
def test_weights_of_extreme_size_count_by_their_proportions(factor, rng):
    X, y, weights = rng.normal(size=(40, 2)), np.arange(40) % 2, rng.uniform(1, 2, 40)
    expected = ks.KernelProjection("means").fit_transform(X, y, sample_weight=weights)
    found = ks.KernelProjection("means").fit_transform(
        X, y, sample_weight=factor * weights
    )
    assert_allclose(found, expected, atol=1e-9)


def test_largest_double_is_an_outlier(rng):
    level_set = ks.DensityLevelSet().fit(rng.random((50, 2)))
    assert level_set.predict([[np.finfo(float).max, 0.5]]).tolist() == [-1]
