"""Try random tables on every public entry point.

A run must end in a result that prints, converts to JSON, pickles and plots, or in an
error that this package raised on purpose. It must leave the caller's data and the
process as they were. `test_fuzz.py` makes a few runs. To make more, or to repeat one:

    python tests/fuzz.py --first 1000 --runs 5000
    python tests/fuzz.py --first 1234 --runs 1 --verbose
"""

import argparse
import datetime as dt
import gc
import json
import os
import pickle
import random
import traceback
import warnings
from collections import Counter
from contextlib import nullcontext
from decimal import Decimal
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sklearn
import threadpoolctl
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor

import sklearn_kscore as ks
from sklearn_kscore import metrics, plotting
from sklearn_kscore._input.reading.alignment import align_tables
from sklearn_kscore._input.reading.tables import read_table

PACKAGE = Path(ks.__file__).parent
DAY = dt.datetime(2024, 10, 26)
LARGEST = np.finfo(float).max


def pick(rng, options):
    return options[rng.integers(len(options))]


def steps(rng, n, first, step, most=60):
    return [first + step * k for k in rng.integers(most, size=n).tolist()]


# Each family has a function for its usual values, its extreme values, and the types
# that can hold it in pandas, polars and pyarrow. None lets the library infer the type.
FAMILIES = {
    "float": (
        lambda rng, n: (
            rng.normal(size=n) * pick(rng, [1, 1, 1, 1e-310, 1e-160, 1e160, 1e307])
            + pick(rng, [0, 0, 1e15])
        ).tolist(),
        [0.0, -0.0, -999.0, 5e-324, 1e-200, 3e38, 1e200, LARGEST, -LARGEST, np.inf],
        [None, "Float64", object, "Sparse[float]", "double[pyarrow]"],
        [pl.Float64],
        [pa.float64()],
    ),
    "short float": (
        lambda rng, n: rng.lognormal(size=n).round(rng.integers(4)).tolist(),
        [0.0, 65504.0, -65504.0, 6e-8, np.nan],
        ["float16", "float32", "Float32", np.longdouble, "category", "str"],
        [pl.Float32, getattr(pl, "Float16", pl.Float32), pl.String],
        [pa.float32(), pa.float16()],
    ),
    "count": (
        lambda rng, n: rng.poisson(pick(rng, [0.05, 3, 60]), n).tolist(),
        [0, 127],
        [None, "int8", "uint8", "UInt16", "Int64", "category", "int32[pyarrow]"],
        [pl.Int8, pl.UInt8, pl.Int16, pl.UInt32, pl.Int64, pl.Int128],
        [pa.int8(), pa.uint16(), pa.int32(), pa.uint64()],
    ),
    "long": (
        lambda rng, n: steps(
            rng,
            n,
            pick(rng, [0, 2**62]),
            pick(rng, [1, 10**9 + 1]),
            pick(rng, [3, 999]),
        ),
        [2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1, 10**30, 10**400],
        [None, "Int64", "UInt64", object, "category", "str", "int64[pyarrow]"],
        [pl.Int64, pl.UInt64, pl.Int128, pl.String],
        [pa.int64(), pa.uint64(), pa.decimal128(38, 0)],
    ),
    "decimal": (
        lambda rng, n: steps(rng, n, Decimal(0), Decimal("0.01"), 5000),
        [Decimal("1e30"), Decimal("NaN"), Decimal("-0.00")],
        [object, pd.ArrowDtype(pa.decimal128(38, 2))],
        [pl.Decimal(38, 2)],
        [pa.decimal128(38, 2), pa.decimal256(60, 2)],
    ),
    "flag": (
        lambda rng, n: (rng.random(n) < rng.random()).tolist(),
        [True],
        [None, "boolean", object, "category", "Sparse[bool]", "bool[pyarrow]"],
        [pl.Boolean],
        [pa.bool_()],
    ),
    "text": (
        lambda rng, n: [f"v{k}" for k in steps(rng, n, 0, 1, pick(rng, [2, 9, 999]))],
        ["", " ", "n/a", "7", "inf", "1e999", "²", "$1_$^", "<b>\n", "\0", "日本" * 99],
        [None, object, "string", "category", pd.ArrowDtype(pa.large_string())],
        [pl.String, pl.Categorical, "enum", pl.Binary, pl.Object],
        [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), "dictionary"],
    ),
    "date": (
        lambda rng, n: steps(rng, n, DAY.date(), dt.timedelta(1)),
        [dt.date.min, dt.date.max, dt.date(1677, 1, 1), dt.date(1970, 1, 1)],
        [object, "M8[s]", "period[D]", "period[M]", "str", "date32[pyarrow]"],
        [pl.Date, pl.String],
        [pa.date32(), pa.date64()],
    ),
    "timestamp": (
        lambda rng, n: steps(rng, n, DAY, dt.timedelta(seconds=999.001), 999),
        [dt.datetime.min, dt.datetime.max, dt.datetime(2262, 4, 11)],
        [None, object, "M8[ms]", "M8[ns]", "category", "str"],
        [pl.Datetime("ms"), pl.Datetime("us"), pl.Datetime("ns")],
        [pa.timestamp("s"), pa.timestamp("us"), pa.timestamp("ns")],
    ),
    "zoned": (
        lambda rng, n: steps(rng, n, DAY.replace(tzinfo=dt.UTC), dt.timedelta(hours=1)),
        [
            moment.replace(tzinfo=dt.UTC)
            for moment in (dt.datetime.min, dt.datetime.max)
        ],
        [object, "datetime64[us, Europe/Oslo]", "datetime64[us, UTC-03:30]", "str"],
        [pl.Datetime("us", "Europe/Oslo"), pl.Datetime("ms", "UTC")],
        [pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("us", "-05:00")],
    ),
    "duration": (
        lambda rng, n: steps(rng, n, dt.timedelta(0), dt.timedelta(seconds=90.5)),
        [dt.timedelta.max, dt.timedelta.min, dt.timedelta(-106751)],
        [None, object, "m8[ms]", "category"],
        [pl.Duration("ms"), pl.Duration("ns")],
        [pa.duration("s"), pa.duration("us")],
    ),
    "time": (
        lambda rng, n: [dt.time(h, 30) for h in rng.integers(24, size=n).tolist()],
        [dt.time.min, dt.time.max],
        [object, "str", pd.ArrowDtype(pa.time64("us"))],
        [pl.Time],
        [pa.time32("s"), pa.time64("ns")],
    ),
    "far date": (
        lambda rng, n: steps(rng, n, 0, 10**9),
        [10**13, 10**15, -(10**15)],
        ["M8[s]"],
        [pl.Datetime("ms"), pl.Datetime("ms", "UTC")],
        [pa.timestamp("s"), pa.timestamp("ms", "Europe/Oslo")],
    ),
    "far duration": (
        lambda rng, n: steps(rng, n, 0, 10**9),
        [2**62, -(2**62), 10**15],
        ["m8[s]"],
        [pl.Duration("ms")],
        [pa.duration("s")],
    ),
    "interval": (
        lambda rng, n: [pd.Interval(k, k + 1) for k in steps(rng, n, 0, 1, 5)],
        [pd.Interval(5, np.inf), pd.Interval(-np.inf, 0)],
        [None, "category"],
        [pl.Object],
        [pa.null()],
    ),
    "odd": (
        lambda rng, n: [pick(rng, [1, 2.5, "w", b"w", (1, 2), DAY]) for _ in range(n)],
        [1j, [1], {"k": 1}, object()],
        [object],
        [pl.Object, pl.Null, pl.List(pl.Int8)],
        [pa.null(), pa.list_(pa.int8())],
    ),
}
NUMBERS = ["float", "short float", "count", "long", "decimal", "flag"]
LIBRARIES = ["pandas", "polars", "pyarrow"]


def draw_cells(rng, family, n, is_full=False):
    """Return a column's values. Its second half may have more of the odd ones."""
    usual, extremes = FAMILIES[family][:2]
    cells = usual(rng, n)
    if n and rng.random() < 0.1:
        cells = cells[:1] * n
    odd = [pick(rng, extremes) for _ in range(pick(rng, [0, 0, 1, 2]))]
    for cell in odd + [None] * (not is_full and rng.random() < 0.4):
        shares = rng.choice([0, 0.02, 0.1, 0.4, 0.98, 1], 2)[
            np.arange(n) * 2 // (n or 1)
        ]
        cells = [
            cell if hit else c
            for c, hit in zip(cells, rng.random(n) < shares, strict=True)
        ]
    return cells


def typed(cells, library, dtype):
    if library == "pandas":
        series = pd.Series(cells, dtype=dtype)
        if pd.__version__ < "3" and isinstance(series.dtype, pd.DatetimeTZDtype):
            series.dt.as_unit("ns")  # it raises for dates that would crash pandas later
        return series
    if library == "pyarrow":
        is_coded = isinstance(dtype, str)
        return (
            pa.array(cells).dictionary_encode() if is_coded else pa.array(cells, dtype)
        )
    if dtype == pl.Decimal:  # it has no NaN
        cells = [cell if cell == cell else None for cell in cells]
    if isinstance(dtype, str):
        dtype = pl.Enum(sorted(set(cells) - {None}))
    return pl.Series(cells, dtype=dtype, strict=False)


def draw_series(rng, family, cells, library):
    """Store the values in a random type that takes them, or else leave them out."""
    dtypes = FAMILIES[family][2 + LIBRARIES.index(library)]
    for at in rng.permutation(len(dtypes)):
        try:
            return typed(cells, library, dtypes[at])
        except (Exception, pl.exceptions.PanicException):
            continue
    return typed([None] * len(cells), library, None)


def draw_vector(rng, n):
    family = pick(rng, list(FAMILIES))
    cells = draw_cells(rng, family, n, rng.random() < 0.8)
    return draw_series(rng, family, cells, pick(rng, LIBRARIES))


def draw_tables(rng, sizes, *, numeric=False, most_columns=5, extra=None):
    """Return parts of one table, each perhaps in another container and other types."""
    names = NUMBERS if numeric or rng.random() < 0.2 else list(FAMILIES)
    families = [pick(rng, names) for _ in range(rng.integers(1, most_columns + 1))]
    columns = {
        pick(rng, ["c", "c", "$a_{} <"]) + str(j): (
            f,
            draw_cells(rng, f, sum(sizes), numeric),
        )
        for j, f in enumerate(families)
    } | (extra or {})
    containers = [*LIBRARIES * 3, *([] if extra else ["array", "list", "sparse"])]
    container, tables, start = pick(rng, containers), [], 0
    for size in sizes:
        container = pick(rng, containers) if rng.random() < 0.1 else container
        library = container if container in LIBRARIES else "pandas"
        series = {
            name: draw_series(rng, family, cells[start : start + size], library)
            for name, (family, cells) in columns.items()
        }
        make = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
        table, start = make[library](series), start + size
        if container not in LIBRARIES:
            is_plain = all(getattr(t, "char", "g") in "bBlefd?" for t in table.dtypes)
            table = table.to_numpy(None if is_plain else object)
            if container == "list":
                table = table.tolist()
            elif container == "sparse" and table.dtype.char in "bBlfd?":
                table = pick(rng, [sparse.csr_matrix, sparse.coo_array])(table)
        tables.append(table)
    return tables


def keeps_values(series, cells):
    """Tell whether a type holds the values in full, as they are or as their text."""
    try:
        held = series.to_pylist() if isinstance(series, pa.Array) else series.to_list()
    except (OverflowError, ValueError):
        return False
    return all(
        pd.isna(one) == pd.isna(other) and (pd.isna(one) or one in (other, str(other)))
        for one, other in zip(held, cells, strict=True)
    )


def as_dask(rng, table):
    n_parts = pick(rng, [1, 3])
    if isinstance(table, pd.DataFrame):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(table, n_parts)
    if isinstance(table, np.ndarray) and table.size:
        return da.from_array(table, (-(-len(table) // n_parts), 2))
    return table


def draw_size(rng):
    return pick(rng, [0, 1, *[2, 3, 4, 6, 12] * 3, *[30, 60, 130] * 10, 1100, 2100])


def draw_target(rng, n):
    if rng.random() < 0.25:
        return draw_vector(rng, n)
    return np.arange(n) * pick(rng, [2] * 7 + [3]) // (n or 1)


def draw_design(rng, n, roles=("groups", "strata", "sample_weight")):
    usual = {
        "groups": np.arange(n) // 2,
        "strata": rng.integers(3, size=n),
        "sample_weight": rng.exponential(size=n) * pick(rng, [1, 1, 1e-320, 1e307]),
    }
    if rng.random() < 0.6:
        return {}
    role = pick(rng, roles)
    return {role: usual[role] if rng.random() < 0.7 else draw_vector(rng, n)}


def draw_options(rng):
    options = [
        *[{}] * 6,
        {"ordered": True},
        {"adjust_for": 0},
        {"tolerance": 0.1},
        {"n_landmarks": 5},
        {"combine": "nearest-neighbor"},
        {"estimator": ks.KernelDivergence(pick(rng, ["means", "fisher", "svm"]))},
        {"estimator": ks.KernelDivergence("learned")},
        {"estimator": DummyClassifier()},
    ]
    return {"n_resamples": 39, "random_state": 0, **pick(rng, options)}


def assert_finite(values):
    assert np.isfinite(np.asarray(values, dtype=float)).all(), "NaN or infinity"


class Run:
    """Calls the library as a user would, and checks what comes back."""

    def __init__(self, rng, plots):
        self.rng, self.plots = rng, plots

    def call(self, function, /, *args, **kwargs):
        given = [*args, *kwargs.values()]
        before = list(map(snapshot, given))
        try:
            return function(*args, **kwargs)
        finally:
            assert list(map(snapshot, given)) == before, "the caller's data changed"

    def show(self, *draws):
        if self.rng.random() < self.plots:
            shown = pick(self.rng, draws)()
            getattr(shown, "figure_", shown).canvas.draw()

    def check(self, result, *draws):
        text, plain = str(result), json.dumps(result.to_dict(), allow_nan=False)
        assert repr(result) and result._repr_html_()
        copy = pickle.loads(pickle.dumps(result))
        assert (str(copy), json.dumps(copy.to_dict())) == (text, plain)
        self.show(result.plot, result.plot, *draws)

    def check_findings(self, findings, table):
        for finding in findings[:2]:
            self.show(partial(plotting.FindingDisplay.from_finding, finding))
            if finding.shares is not None:
                assert self.call(finding.mask, table).dtype == bool

    def check_test(self, result):
        assert 0 < result.pvalue <= 1 or "there is no p-value" in str(result)
        displays = [plotting.NullDistributionDisplay, plotting.MemberDisplay]
        if isinstance(result, ks.TwoSampleResult):
            displays += [plotting.FeatureDisplay, plotting.ProjectionDisplay]
        self.check(result, *(partial(d.from_result, result) for d in displays))

    def fit(self, estimator, methods, roles=(), **kinds):
        """Fit, pickle, and use the copy on the training rows and on new ones."""
        n = draw_size(self.rng) + draw_size(self.rng)
        X, new = draw_tables(self.rng, [n, pick(self.rng, [1, 9])], **kinds)
        y = draw_target(self.rng, n)
        design = draw_design(self.rng, n, roles) if roles else {}
        fitted = pickle.loads(pickle.dumps(self.call(estimator.fit, X, y, **design)))
        for rows in X, new:
            for method in filter(partial(hasattr, fitted), methods.split()):
                assert_finite(self.call(getattr(fitted, method), rows))
        return fitted, X, y, new

    def two_sample_test(self):
        sizes = [draw_size(self.rng) for _ in range(2)]
        design, extra = draw_design(self.rng, sum(sizes)), None
        if design and self.rng.random() < 0.3:
            family = pick(self.rng, list(FAMILIES))
            extra = {"by": (family, draw_cells(self.rng, family, sum(sizes), True))}
            design = dict.fromkeys(design, "by")
        a, b = draw_tables(self.rng, sizes, extra=extra)
        result = self.call(ks.two_sample_test, a, b, **design, **draw_options(self.rng))
        self.check_test(result)
        self.check_findings(result.findings, b)

    def on_dask(self):
        sizes = [draw_size(self.rng) for _ in range(2)]
        samples = [as_dask(self.rng, t) for t in draw_tables(self.rng, sizes)]
        with dask.config.set(scheduler="synchronous"):
            self.check_test(
                ks.two_sample_test(*samples, n_resamples=39, random_state=0)
            )

    def same_values(self):
        """Check that two ways to store the same values are read alike."""
        for family in sorted(set(FAMILIES) - {"odd", "far date", "far duration"}):
            cells = draw_cells(self.rng, family, pick(self.rng, [5, 60]))
            stored = [
                draw_series(self.rng, family, cells, pick(self.rng, LIBRARIES))
                for _ in range(2)
            ]
            if np.inf not in cells and all(keeps_values(s, cells) for s in stored):
                first, second = align_tables(list(map(read_table, stored)))
                assert_array_equal(first.values, second.values, err_msg=family)

    def k_sample_test(self):
        sizes = [draw_size(self.rng) for _ in range(3)]
        options = draw_design(self.rng, sum(sizes)) | draw_options(self.rng)
        samples = draw_tables(self.rng, sizes)
        self.check_test(self.call(ks.k_sample_test, *samples, **options))

    def closeness_test(self):
        a, b, c = draw_tables(self.rng, [draw_size(self.rng) for _ in range(3)])
        options = {"holdout": pick(self.rng, [None, c]), "n_resamples": 39}
        result = self.call(ks.closeness_test, a, b, random_state=0, **options)
        self.check(result)
        self.check_findings(result.findings, b)

    def test_estimator(self):
        test = ks.TwoSampleTest(**draw_options(self.rng))
        roles = "groups", "strata", "sample_weight"
        fitted, X, y, _ = self.fit(test, "decision_function", roles)
        self.check_test(fitted.result_)
        assert_finite(self.call(fitted.score, X, y))

    def selector(self):
        selector = ks.MinimumRiskSelector(
            pick(self.rng, [1, 2, "auto"]),
            strategy=pick(self.rng, ["rank", "joint"]),
            binning=pick(self.rng, ["quantile", "uniform"]),
            random_state=0,
        )
        fitted, _, _, new = self.fit(
            selector, "", ("groups", "strata", "sample_weight")
        )
        assert_finite([fitted.scores_, fitted.risks_])
        self.show(partial(plotting.RankingDisplay.from_estimator, fitted))
        with sklearn.config_context(
            transform_output=pick(self.rng, ["default", "pandas"])
        ):
            self.call(fitted.transform, new)

    def kernel_estimator(self):
        direction = pick(self.rng, ["means", "fisher", "svm", "learned", "auto"])
        estimator = pick(self.rng, [ks.KernelProjection, ks.KernelDivergence])(
            direction, n_landmarks=pick(self.rng, ["auto", 5]), random_state=0
        )
        fitted, X, y, _ = self.fit(
            estimator,
            "transform decision_function predict_proba",
            ["sample_weight", "groups"],
            numeric=direction not in ("learned", "auto") and self.rng.random() < 0.8,
        )
        self.show(partial(plotting.ProjectionDisplay.from_estimator, fitted, X, y))
        if hasattr(fitted, "score"):
            assert_finite(self.call(fitted.score, X, y))

    def predictor(self):
        kind = pick(self.rng, [ks.LearnedKernelClassifier, ks.LearnedKernelRegressor])
        fitted, *_ = self.fit(kind(), "predict_proba", ["sample_weight", "groups"])
        assert_finite(fitted.feature_importances_)

    def classifier(self):
        estimator = ks.ShrinkingBandwidthClassifier(
            pick(self.rng, ["hinge", "logistic"])
        )
        fitted, X, y, _ = self.fit(
            estimator, "decision_function", numeric=self.rng.random() < 0.8
        )
        assert_finite(self.call(fitted.score, X, y))

    def level_set(self):
        kinds = {"numeric": self.rng.random() < 0.8, "most_columns": 2}
        fitted, X, _, _ = self.fit(ks.DensityLevelSet(), "predict score", **kinds)
        draw = plotting.LevelSetDisplay.from_estimator
        if fitted.n_features_in_ == 2:
            self.show(partial(draw, fitted, X, grid_resolution=10))

    def column_metrics(self):
        n = draw_size(self.rng)
        (X,), y = draw_tables(self.rng, [n]), draw_target(self.rng, n)
        assert_finite(self.call(metrics.minimum_risk_test, X, y, n_resamples=39))
        assert_finite(self.call(metrics.minimum_risk_classif, X, y))

    def forecast_metrics(self):
        n = draw_size(self.rng)
        proba = (
            self.rng.random(n) if self.rng.random() < 0.7 else draw_vector(self.rng, n)
        )
        y, design = (
            draw_target(self.rng, n),
            draw_design(self.rng, n, ["sample_weight"]),
        )
        assert_finite(self.call(metrics.proper_loss, y, proba, **design))
        parts = self.call(metrics.risk_decomposition, y, proba, **design)
        assert_finite([*vars(parts).values()])

    def monitor(self):
        size, n = (
            pick(self.rng, [1, 2, 10, 40, 40]),
            pick(self.rng, [3, 8, 8, 14, 14, 14, 30]),
        )
        window, time, extra = size, None, None
        if self.rng.random() < 0.4:
            family = pick(self.rng, ["date", "timestamp", "zoned", "long", "far date"])
            cells = draw_cells(self.rng, family, size * (n + 2), True)
            window, time = pick(self.rng, [size, size, "6h", "1D", "1D", "1W"]), "at"
            extra = {time: (family, sorted(cells))}
        past, new = draw_tables(self.rng, [size * n, size * 2], extra=extra)
        monitor = ks.DriftMonitor(window, time=time, alpha=0.1, random_state=0)
        monitor = pickle.loads(pickle.dumps(self.call(monitor.fit, past)))
        report = self.call(monitor.scan, new)
        assert ((report.pvalues >= 0) & (report.pvalues <= 1)).all()
        self.check(report)
        self.check(self.call(self.call(monitor.partial_fit, new).scan, past))

    def impact(self):
        sizes = [draw_size(self.rng) + 18 for _ in range(2)]
        X, new = draw_tables(self.rng, sizes)
        assert_finite(self.call(ks.importance_weights, X, new, random_state=0))
        y, y_new = (self.rng.integers(3, size=n) for n in sizes)
        model = pick(
            self.rng,
            [DummyClassifier(strategy="stratified", random_state=0), DummyRegressor()],
        )
        result = self.call(
            ks.shift_impact, model.fit(y, y), X, y, new, y_new, random_state=0
        )
        assert_finite([result.expected_score, *result.expected_interval, result.pvalue])
        self.check(result)
        self.check_findings(result.findings, new)


ENTRY_POINTS = [
    *[Run.two_sample_test] * 3,
    *[Run.selector, Run.kernel_estimator, Run.monitor] * 2,
    Run.k_sample_test,
    Run.closeness_test,
    Run.test_estimator,
    Run.classifier,
    Run.level_set,
    Run.predictor,
    Run.column_metrics,
    Run.forecast_metrics,
    Run.on_dask,
    Run.same_values,
    Run.impact,
]
# Settings that a user may have made for other reasons.
CONTEXTS = [
    *[nullcontext] * 6,
    partial(joblib.parallel_config, prefer="processes"),
    partial(joblib.parallel_config, backend="multiprocessing"),
    partial(sklearn.config_context, transform_output="pandas"),
    partial(sklearn.config_context, transform_output="polars"),
    partial(sklearn.config_context, enable_metadata_routing=True),
]


def snapshot(data):
    """Return something that changes if the values or the types of `data` do."""
    if isinstance(data, pd.DataFrame | pl.DataFrame):
        return [(name, snapshot(data[name])) for name in data.columns]
    if isinstance(data, pd.Series | pl.Series):
        is_time = getattr(data.dtype, "kind", "") in ("m", "M")
        data = data.to_physical() if isinstance(data, pl.Series) else data
        return str(data.dtype), snapshot(data.values if is_time else data.to_list())
    if sparse.issparse(data):
        return data.data.tobytes()
    if isinstance(data, np.ndarray):
        return data.tobytes()
    return repr(data) if isinstance(data, list) else None  # pyarrow's never change


def process_state():
    """Return the settings of the process that a library could change."""
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "matplotlib": dict.copy(plt.rcParams),
        "random": (random.getstate(), pickle.dumps(np.random.get_state())),  # noqa: NPY002
        "numpy": (np.geterr(), np.get_printoptions()),
        "sklearn": sklearn.get_config(),
        "threads": [pool.num_threads for pool in POOLS.lib_controllers],
        "collector": gc.isenabled(),
    }


POOLS = threadpoolctl.ThreadpoolController()


def is_deliberate(error):
    """Tell whether an error comes from a `raise` statement of the package."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_own = PACKAGE in Path(last.filename).parents and last.line.startswith("raise")
    # scikit-learn's own words for too few rows and for sparse input are plain enough.
    is_own |= str(error).startswith(("Found array with", "Sparse data was passed"))
    return is_own and isinstance(error, ValueError | TypeError) and bool(str(error))


def run(seed, plots=0.2):
    """Make one run, and return the error that refused its input, if there was one.

    `plots` is the share of results that are drawn, which takes most of the time.
    """
    rng = np.random.default_rng(seed)
    plt.switch_backend("agg")
    with warnings.catch_warnings(action="ignore"), pick(rng, CONTEXTS)():
        warnings.simplefilter("error", RuntimeWarning)
        before = process_state()
        try:
            ENTRY_POINTS[seed % len(ENTRY_POINTS)](Run(rng, plots))
        except Exception as error:
            if not is_deliberate(error):
                raise
            return error
        finally:
            plt.close("all")
            changed = [
                key for key, now in process_state().items() if now != before[key]
            ]
            assert not changed, f"the process changed: {changed}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--verbose", action="store_true", help="show every error")
    options = parser.parse_args()
    n_refused, failures = 0, Counter()
    for seed in range(options.first, options.first + options.runs):
        try:
            refusal = run(seed)
            n_refused += refusal is not None
            if refusal and options.verbose:
                print(f"Seed {seed} was refused: {refusal}")
        except (Exception, pl.exceptions.PanicException) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f for f in frames if PACKAGE in Path(f.filename).parents]
            last = (own or [f for f in frames if f.filename == __file__])[-1]
            place = f"{'/'.join(Path(last.filename).parts[-2:])}:{last.lineno}"
            failures[place] += 1
            if options.verbose:
                traceback.print_exc()
            if failures[place] == 1:
                print(f"Seed {seed} failed at {place}: {error!r:.130}", flush=True)
    print(f"{options.runs} runs, {n_refused} refused, {failures.total()} failed.")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
