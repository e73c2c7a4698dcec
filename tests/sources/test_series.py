"""Rows that are not in memory get the design that they would get in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

import sklearn_kscore as ks
from sklearn_kscore._input.reading import streams

pytestmark = pytest.mark.usefixtures("few_trees")
N = 6000
OPEN = {
    "stream": lambda frame: pl.from_pandas(frame).lazy(),
    "dask": lambda frame: dd.from_pandas(frame.reset_index(drop=True), npartitions=2),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (500, 500))
    monkeypatch.setattr(streams, "CHUNK_CELLS", 8000)


def series(rng, correlation):
    x = lfilter([1], [1, -correlation], rng.normal(size=(2 * N, 3)), axis=0)
    rows = pd.DataFrame(x, columns=[*"xyz"]).assign(noise=rng.normal(size=2 * N))
    rows["time"] = pd.date_range("2020", periods=2 * N, freq="min")
    return rows[:N].copy(), rows[N:].copy()


def run(a, b, **options):
    return ks.two_sample_test(a, b, n_resamples=199, random_state=0, **options)


@pytest.mark.parametrize("kind", OPEN)
@pytest.mark.parametrize(
    ("correlation", "arrange"),
    [
        # The pilot has every twelfth row, and hardly shows so quick a dependence.
        (0.6, lambda rows: rows.drop(columns="time")),
        (0.97, lambda rows: rows.sample(frac=1, random_state=0)),
    ],
    ids=["quick, as it comes", "slow, shuffled, with a clock"],
)
def test_series_is_found_and_gets_its_standard_errors(kind, correlation, arrange, rng):
    a, b = map(arrange, series(rng, correlation))
    b.loc[b.index[::100], "noise"] = -999
    result = run(OPEN[kind](a), OPEN[kind](b))
    assert result.design["ordered"] and not result.is_exact
    assert [f.columns for f in result.findings] == [("noise",)]
    # The mean of this process has the standard error 1 / (1 - correlation) / sqrt(N).
    widths = (result.feature_table["high"] - result.feature_table["low"])[:3]
    expected = 2 * 1.96 * np.sqrt(2 / N) / (1 - correlation)
    assert widths.mean() == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("kind", OPEN)
def test_sorted_file_stays_exact_and_ordered_can_be_asked_for(kind, rng):
    a, b = (OPEN[kind](t.drop(columns="time").sort_values("x")) for t in series(rng, 0))
    assert run(a, b).is_exact
    a, b = (OPEN[kind](t.drop(columns="time")) for t in series(rng, 0.5))
    assert "blocks of" in " ".join(run(a, b, ordered=True, design=None).notes)


@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_trend_in_a_stream_gets_no_pvalue(rng):
    result = run(*map(OPEN["stream"], series(rng, 1)))
    assert np.isnan(result.pvalue) and not result.reject


def test_three_streams_and_strata_beside_a_series(rng):
    a, b = (t.assign(site=rng.choice([*"ns"], N)) for t in series(rng, 0.8))
    c = b[N // 2 :].assign(noise=b.noise + 1)
    tables = list(map(OPEN["stream"], (a, b[: N // 2], c)))
    result = ks.k_sample_test(*tables, n_resamples=99, random_state=0)
    assert result.design["ordered"]
    assert result.pair_pvalues[0, 2] <= 0.05 < result.pair_pvalues[0, 1]
    result = run(tables[0], tables[2], strata="site")
    assert result.design["ordered"] and result.findings[0].columns == ("noise",)


def test_subjects_may_lie_in_both_streams(rng):
    subjects = np.arange(N) // 20
    levels = rng.normal(size=subjects.max() + 1)[subjects]
    a, b = (
        pd.DataFrame({"id": subjects, "x": 30 * levels + rng.normal(shift, 1, N)})
        for shift in (0, 1)
    )
    # The shift is a thirtieth of the spread between subjects, so only pairs show it.
    assert run(*map(OPEN["stream"], (a, b)), groups="id").reject


def test_dask_array_takes_ignore(rng):
    a, b = rng.normal(size=(2, 900, 3))
    b[:, :2] += 1
    b[::2, 0] = np.nan
    result = run(da.from_array(a), da.from_array(b), ignore=0)
    assert [f.columns for f in result.findings] == [("x1",)]


@pytest.mark.parametrize("opened", [lambda rows: rows, OPEN["stream"]])
def test_closeness_of_a_series_allows_for_its_dependence(opened, rng):
    a, b = series(rng, 0.99)
    result = ks.closeness_test(opened(a), opened(b), random_state=0)
    # Both come from one process, so no gap is real. A share of a half has a standard
    # error of about 0.08 here, and of 0.006 in independent rows.
    assert result.gap_interval[0] == 0
    assert result.gap_interval[1] > result.gap + 0.1
    b["noise"] += 1  # the largest gap between the two normals is 0.38
    low = ks.closeness_test(opened(a), opened(b), random_state=0).gap_interval[0]
    assert 0.3 < low < 0.38


def test_series_may_have_empty_partitions_times_and_another_order_of_columns(rng):
    a, b = series(rng, 0.9)
    b.loc[b.index[::50], "time"] = pd.NaT
    a.loc[a.index[::50], "time"] = pd.NaT
    a = dd.from_pandas(a, npartitions=30)
    result = run(a[a.time.isna() | (a.time > "2020-01-01 08:00")], b[b.columns[::-1]])
    assert result.design["ordered"] and list(result.design["set_aside"]) == ["time"]


@pytest.mark.parametrize("kind", OPEN)
def test_closeness_allows_for_the_subjects_that_it_finds(kind, rng):
    patients = np.arange(200).repeat(20)
    rows = pd.DataFrame(rng.normal(size=(200, 3))[patients]).add_prefix("x")
    rows += 0.05 * rng.normal(size=rows.shape)
    rows["patient"] = np.char.add("p", rng.permutation(200)[patients].astype(str))
    a, b = (OPEN[kind](part.sample(frac=1)) for part in (rows[:2000], rows[2000:]))
    result = ks.closeness_test(a, b, random_state=0)
    assert "one subject" in str(result) and result.gap_interval[0] == 0
    # The bound is at least that on one share of a half, among 100 + 100 subjects.
    assert result.gap_interval[1] > result.gap + 1.6 * np.sqrt(0.5 / 100) / 2
