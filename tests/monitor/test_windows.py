"""How the monitor cuts rows into windows."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_kscore._monitor.windows import Clock, LocalWindows

pytestmark = pytest.mark.filterwarnings("error::sklearn_kscore.exceptions.DataWarning")


def rows(first, count, step="1min", zone="Europe/Oslo"):
    times = pd.date_range(first, periods=count, freq=step, tz=zone)
    return pd.DataFrame({"t": times, "x": np.arange(count) * 1.0})


def cut(X, window, time="t"):
    return LocalWindows(X, Clock.of(window, time))


@pytest.mark.parametrize(
    "until",
    [
        "2024-03-02",
        "2024-03-02 23:59:59",
        "2024-03-01T23:00Z",
        dt.date(2024, 3, 2),
        dt.datetime(2024, 3, 2, 6),
        np.datetime64("2024-03-02"),
        pd.Timestamp("2024-03-01 18:00", tz="America/New_York"),
    ],
    ids=repr,
)
def test_until_is_local_or_is_converted(until):
    clock = cut(rows("2024-03-01", 3), "1D").clock
    assert clock.name(clock.complete_before(until)) == "2024-03-02"


@pytest.mark.parametrize(
    ("window", "until"),
    [
        *(("1D", u) for u in (None, 20240302, "2024", "today", pd.NaT, dt.time(3))),
        ("1D", "2024-03-02T00:00Z"),
        (2, "2024-03-02"),
    ],
)
def test_unusable_until_is_named(window, until):
    clock = cut(rows("2024-03-01", 3, zone=None), window).clock
    with pytest.raises((TypeError, ValueError), match="until"):
        clock.complete_before(until)


@pytest.mark.parametrize("window", ["1h", "1D", "1mo", 2])
def test_table_without_rows_has_no_windows(window):
    some = rows("2024-03-01", 3)
    clock = cut(some, window).clock
    for empty in (
        some[:0],
        pd.DataFrame(),
        pd.DataFrame(columns=["t", "x"]),
        pl.DataFrame(),
        pl.DataFrame({"t": [], "x": []}),
        pa.table({}),
        pa.record_batch({"t": [], "x": []}),
        np.empty((0, 2)),
        [],
    ):
        windows = LocalWindows(empty, clock)
        assert (windows.sizes, windows.clock, len(windows.times)) == ({}, clock, 0)
