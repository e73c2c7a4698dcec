"""How the monitor cuts rows into windows."""

import datetime as dt
from zoneinfo import ZoneInfo

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_kscore import DriftMonitor
from sklearn_kscore._monitor.calendar import Clock
from sklearn_kscore._monitor.dask_windows import DaskWindows
from sklearn_kscore._monitor.windows import LocalWindows
from sklearn_kscore.exceptions import DataWarning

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


def named(windows):
    return {windows.clock.name(key): size for key, size in windows.sizes.items()}


def as_text(X):
    return X.assign(t=[time.isoformat() for time in X.t])


# Each is the day before a change, which is by half an hour on Lord Howe Island, at
# midnight in Santiago and Havana, and for good in Almaty. Kathmandu has none.
CHANGES = [
    ("Europe/Oslo", "2024-03-30"),
    ("Europe/Oslo", "2024-10-26"),
    ("America/St_Johns", "2024-11-02"),
    ("Australia/Adelaide", "2024-10-05"),
    ("Australia/Lord_Howe", "2024-04-06"),
    ("Australia/Lord_Howe", "2024-10-05"),
    ("America/Santiago", "2024-04-06"),
    ("America/Santiago", "2024-09-07"),
    ("America/Havana", "2024-03-09"),
    ("America/Havana", "2024-11-02"),
    ("Asia/Almaty", "2024-02-29"),
    ("Asia/Kathmandu", "2024-03-30"),
]


@pytest.mark.parametrize("window", ["15min", "1h", "6h", "1D"])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_windows_follow_local_time_through_a_change(zone, day, window):
    X = rows(day, 3 * 96, "15min", zone)
    windows = LocalWindows(X, cut(X[:4], window).clock)
    clock, keys = windows.clock, np.array(list(windows.sizes))
    assert (np.diff(keys) == 1).all()
    assert len(named(windows)) == len(keys)
    each, sizes = clock.keys(windows.times), np.array(list(windows.sizes.values()))
    assert_array_equal(clock.starts(each), X.t.dt.tz_localize(None).dt.floor(window))
    usual = pd.Timedelta(window) / pd.Timedelta("15min")
    assert_allclose(sizes[:-1], usual * clock.stretch(keys[:-1]))
    assert [clock.complete_before(time) for time in X.t[88:112]] == [*each[88:112]]


def test_repeated_hour_is_two_windows_and_skipped_hour_is_none():
    assert named(cut(rows("2024-10-27 01:00", 240), "1h")) == {
        "2024-10-27 01:00:00": 60,
        "2024-10-27 02:00:00+02:00": 60,
        "2024-10-27 02:00:00+01:00": 60,
        "2024-10-27 03:00:00": 60,
    }
    spring = cut(rows("2024-03-31 01:00", 120), "1h")
    assert named(spring) == {"2024-03-31 01:00:00": 60, "2024-03-31 03:00:00": 60}


@pytest.mark.parametrize(
    ("until", "first_open"),
    [
        ("2024-07-01 12:14", "2024-07-01 12:00:00"),
        ("2024-03-31 02:00", "2024-03-31 03:00:00"),
        ("2024-03-31 02:40", "2024-03-31 03:00:00"),
        ("2024-03-31 03:15", "2024-03-31 03:15:00"),
        ("2024-10-27 02:30", "2024-10-27 02:30:00+02:00"),
        ("2024-10-27 02:30+01:00", "2024-10-27 02:30:00+01:00"),
        ("2024-10-27 03:00", "2024-10-27 03:00:00"),
    ],
)
def test_until_is_the_first_moment_at_which_the_clocks_reach_it(until, first_open):
    clock = cut(rows("2024-01-01", 3), "15min").clock
    assert clock.name(clock.complete_before(until)) == first_open


def test_last_window_is_incomplete_only_if_it_ends_early(rng):
    X = rows("2024-10-26", 60 * 28).assign(x=rng.normal(size=60 * 28))
    past, new = X[: 60 * 25], X[60 * 25 :]
    monitor = DriftMonitor("1h", time="t", alpha=0.05, random_state=0).fit(past)
    assert not monitor.scan(new[::2]).notes
    with pytest.warns(DataWarning, match=r"02:00:00\+02:00, may be incomplete"):
        monitor.scan(new[:80])


@pytest.mark.parametrize(
    ("window", "same"),
    [
        (dt.timedelta(hours=36), "36h"),
        (np.timedelta64(7, "D"), "1W"),
        (np.timedelta64(1, "M"), "1mo"),
        (np.timedelta64(1, "Y"), "12mo"),
    ],
    ids=str,
)
def test_durations_of_python_and_numpy_are_read_like_text(window, same):
    assert Clock.of(window, "t") == Clock.of(same, "t")


@pytest.mark.parametrize("window", [dt.timedelta(seconds=1.5), dt.timedelta(0), "0s"])
def test_window_of_no_whole_seconds_is_refused(window):
    with pytest.raises(ValueError, match="window must be"):
        Clock.of(window, "t")


def in_zone(zone):
    return lambda X: X.assign(t=X.t.dt.tz_convert(zone))


FORMS = {
    "pandas": lambda X: X,
    "index": lambda X: X.set_index("t"),
    "two indexes": lambda X: X.set_index([X.index, "t"]),
    "arrow types": lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda X: X.astype({"t": "category"}),
    "polars": pl.from_pandas,
    "pyarrow": pa.table,
    "dateutil": in_zone(tz.gettz("Europe/Oslo")),
    "objects": lambda X: X.to_numpy(),
    "lists": lambda X: [[time.to_pydatetime(), x] for time, x in X.to_numpy()],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_zoned_times_gives_the_same_windows(form):
    X = rows("2024-10-26", 73, "1h")
    same = FORMS[form](X)
    time = "t" if "index" in form else 0
    assert list(cut(same, "1D", time).sizes.values()) == [24, 25, 24]
    assert named(cut(same, "1h", time)) == named(cut(X, "1h"))
    assert_array_equal(np.argsort(cut(same, 5, time).times), X.index)


@pytest.mark.parametrize("form", [pd.DataFrame, as_text, pa.table])
@pytest.mark.parametrize(
    "zone", ["+05:30", "-03:00", "UTC", "Etc/GMT+5", ZoneInfo("Asia/Tokyo")], ids=str
)
def test_days_begin_at_midnight_under_one_offset(zone, form):
    windows = cut(form(rows("2024-03-01", 96, "30min", zone)), "1D")
    assert named(windows) == {"2024-03-01": 48, "2024-03-02": 48}
    assert windows.clock.complete_before("2024-03-02T12:00Z") == max(windows.sizes)


def test_zone_without_a_name_is_taken_for_its_offset():
    X = rows("2024-03-01", 48, "1h", tz.tzoffset("here", -12600))
    assert named(cut(X, "1D")) == {"2024-03-01": 24, "2024-03-02": 24}


def test_offsets_that_change_are_told():
    X = rows("2024-10-26", 73, "1h")
    text = as_text(X)
    with pytest.warns(DataWarning, match=r"cut in UTC\+01:00 all year"):
        assert named(cut(text, "1D"))["2024-10-28"] == 24
    with pytest.warns(DataWarning, match=r"in UTC\+01:00, and .* cut in UTC\+02:00"):
        LocalWindows(text[-24:], cut(text[:24], "1D").clock)
    with pytest.warns(DataWarning, match="cut in UTC all year"):
        cut(pd.concat([text, as_text(in_zone("Asia/Tokyo")(X))]), "1D")
    # Nothing is in doubt if the history names its zone, or if rows are only ordered.
    assert LocalWindows(text, cut(X, "1D").clock).sizes == cut(X, "1D").sizes
    cut(text, 5)
    text.loc[3, "t"] = "2024-10-26 03:00"
    with pytest.raises(ValueError, match="and none in others"):
        cut(text, "1D")


@pytest.mark.parametrize("window", ["1h", 100])
@pytest.mark.parametrize(
    "bad", [["n/a"] * 7, ["0"] * 7, [f"2024-02-3{i} 00:00" for i in range(7)]]
)
def test_bad_cells_among_times_are_shown(bad, window):
    X = rows("2024-01-01", 2000, zone=None).astype({"t": str})
    X.loc[100:106, "t"] = bad
    with pytest.raises(ValueError, match="in 7 of 2,000 rows") as caught:
        cut(X, window)
    assert all(f'"{cell}"' in str(caught.value) for cell in bad)


@pytest.mark.parametrize("zone", ["Europe/Oslo", "UTC+05:30", "+05:30", "UTC"])
def test_clock_of_an_earlier_release_keeps_its_keys(zone):
    clock = object.__new__(Clock)
    vars(clock).update(length=3600, unit="seconds", time="t", zone=zone)
    X = rows("2024-10-27", 300)
    local = X.t.dt.tz_convert(zone).dt.tz_localize(None).to_numpy()
    keys = local.astype("M8[h]").astype(np.int64)
    windows = LocalWindows(X, clock)
    assert_array_equal(windows.clock.keys(windows.times), keys)
    assert_array_equal(windows.clock.starts(keys), local.astype("M8[h]"))


def test_night_on_which_the_clocks_go_back_raises_no_alarm(rng):
    X = rows("2024-10-25", 60 * 54).assign(x=rng.normal(size=60 * 54))
    monitor = DriftMonitor("1h", time="t", alpha=0.03, random_state=0)
    report = monitor.fit(X[: 60 * 48]).scan(X[60 * 48 :])
    assert report.sizes.tolist() == [60] * 6
    assert report.windows[2] == report.windows[3] == np.datetime64("2024-10-27T02")
    assert not report.alarms[2:4].any()


def assert_same_windows(lazy, X, window, time):
    def contents(_, table):
        return str(table.values.tolist()), table.schema.names, table.schema.levels

    ours, theirs = DaskWindows(lazy, Clock.of(window, time)), cut(X, window, time)
    assert (ours.clock, ours.sizes) == (theirs.clock, theirs.sizes)
    keys = list(ours.sizes)
    assert ours.map(contents, keys) == theirs.map(contents, keys)


@pytest.fixture
def tied(rng):
    """Shuffled rows from the night of a change, with about ten at each time."""
    X = rows("2024-10-27", 12, "30min").iloc[rng.integers(12, size=120)]
    X = X.assign(
        x=np.arange(120.0), key=pd.Categorical(rng.choice(["a", "b", None], 120))
    )
    return X.reset_index(drop=True)


@pytest.mark.parametrize(
    ("change", "window", "time"),
    [
        (lambda X: X.set_index("t"), 7, "t"),
        (in_zone(tz.gettz("Europe/Oslo")), "1h", 0),
        (as_text, 7, 0),
        (lambda X: X.assign(t=2**60 + X.t.dt.hour.astype(np.int64)), 7, "t"),
    ],
)
def test_dask_gives_the_windows_of_pandas(tied, change, window, time):
    X = change(tied)
    lazy = dd.from_pandas(X, npartitions=3, sort=False)
    # The filter empties the first partition.
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "tasks"}):
        assert_same_windows(lazy[lazy.x >= 45], X[X.x >= 45], window, time)


def test_dask_tells_of_offsets_that_differ_between_partitions():
    lazy = dd.from_pandas(as_text(rows("2024-10-27 01:00", 240)), npartitions=2)
    with pytest.warns(DataWarning, match=r"cut in UTC\+01:00 all year"):
        assert list(DaskWindows(lazy, Clock.of("1D", "t")).sizes.values()) == [240]
    assert DaskWindows(lazy[lazy.x < 0], Clock.of(7, "t")).sizes == {}


@pytest.mark.slow
def test_cluster_gives_the_windows_of_pandas(tied, rng):
    X = rng.normal(size=(120, 3))
    lazy, frame = da.from_array(X, chunks=(60, 2)), tied.set_axis([5, 6, 7], axis=1)
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        Client(processes=False, n_workers=1, dashboard_address=None),
    ):
        assert_same_windows(lazy, X, 7, None)
        assert_same_windows(dd.from_pandas(frame, npartitions=2), frame, "1h", 5)
