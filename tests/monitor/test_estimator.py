"""The monitor, as a daily job uses it."""

import json
import pickle
import warnings
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from level import assert_level
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import DriftMonitor
from sklearn_kscore.exceptions import DataWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn_kscore.exceptions.DataWarning")


def days(rng, first, count):
    """Orders whose delay is overdispersed from day to day, while all else is steady."""
    parts = []
    for day in range(first, first + count):
        n = rng.integers(250, 350)
        weight = rng.lognormal(size=n)
        parts.append(
            pd.DataFrame(
                {
                    "time": pd.Timestamp("2024-01-01")
                    + pd.to_timedelta(day + rng.random(n), "D"),
                    "delay": rng.normal(rng.normal(), size=n),
                    "weight": weight,
                    "price": weight * rng.lognormal(2, 0.1, n),
                    "state": rng.choice(["TX", "NY", "<b>$x$", None], n),
                }
            )
        )
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def history():
    return days(np.random.default_rng(1), 0, 60)


def fitted(history, **params):
    return (
        DriftMonitor("1D", time="time", alpha=0.02, random_state=0)
        .set_params(**params)
        .fit(history)
    )


@pytest.fixture(scope="module")
def monitor(history):
    return fitted(history)


def planted(column, value):
    def plant(day):
        day.loc[:11, column] = value
        return day

    return plant


INCIDENTS = {
    "weight = -999: ": planted("weight", -999),
    "state = CA: ": planted("state", "CA"),
    "price is empty: ": planted("price", np.nan),
    "delay = 0.25: ": lambda day: day.assign(
        delay=day.delay.mask(day.index < 50, 0.25)
    ),
    "does not fit": lambda day: day.assign(
        price=np.r_[day.price[59::-1], day.price[60:]]
    ),
    "rows that repeat": lambda day: pd.concat([day[:-15], day[:15]]),
    "60 rows, usually": lambda day: day[:60],
}


@pytest.mark.parametrize("words", INCIDENTS)
def test_incident_alarms_and_is_named(monitor, rng, words):
    day = INCIDENTS[words](days(rng, 60, 1))
    report = monitor.scan(day)
    assert report.alarms.tolist() == [True]
    first = report.findings[0][0]
    assert words in first.description
    assert "2024-03-01 (p = " in str(report)
    if first.shares:
        assert first.mask(day).mean() == pytest.approx(first.shares[1])


def test_one_shift_alarms_in_a_steady_column_and_not_in_an_overdispersed_one(
    monitor, rng
):
    day = days(rng, 60, 1)
    day["delay"] += 0.7 - day.delay.mean()
    assert not monitor.scan(day).alarms[0]
    scaled = day.assign(weight=day.weight * np.exp(0.7), price=day.price * np.exp(0.7))
    assert monitor.scan(scaled).alarms[0]


def null_pvalues(rng, n_past, n_new):
    """Windows that share a history are dependent, so each fit gives only its last."""
    for _ in count():
        X = rng.normal(size=(n_past + n_new, 40, 2))
        X += 0.5 * rng.normal(size=(len(X), 1, 2))
        model = DriftMonitor(40, alpha=0.05, random_state=rng)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            report = model.fit(np.vstack(X[:n_past])).scan(np.vstack(X[n_past:]))
        yield report.pvalues[-1]


@pytest.mark.slow
@pytest.mark.parametrize("n_past", [30, 10], ids=["ranked", "extrapolated"])
def test_level_holds_on_overdispersed_windows(n_past, rng):
    # Eight new windows fill the longest moving sum.
    assert_level(null_pvalues(rng, n_past, 8))


def test_ordinary_windows_use_a_fair_part_of_alpha(rng):
    X = rng.normal(size=(500, 40, 2)) + 0.5 * rng.normal(size=(500, 1, 2))
    model = DriftMonitor(40, alpha=0.1, random_state=rng).fit(np.vstack(X[:200]))
    # The rate that one history of 200 windows gives has a standard error of 0.026.
    assert 0.02 < model.scan(np.vstack(X[200:])).alarms.mean() < 0.17


def test_slight_lasting_shift_alarms_and_the_sum_restarts(rng):
    model = DriftMonitor(200, random_state=0).fit(rng.normal(size=(24_000, 5)))
    X = rng.normal(size=(4000, 5))
    X[:, 2] += 0.15
    report = model.scan(X)
    lasting = [
        i for i, f in enumerate(report.findings) if f and "has been" in f[0].description
    ]
    assert report.alarms[:10].any()
    assert "the level of x2 has been high" in report.findings[lasting[0]][0].description
    assert all(not report.alarms[i - 1] for i in lasting)


def test_scanning_in_pieces_from_a_pickle_equals_scanning_at_once(monitor, rng):
    new = days(rng, 60, 12)
    new["weight"] *= 1.12
    stored, report, pvalues = pickle.dumps(monitor), None, []
    for _, day in new.groupby(new.time.dt.date):
        report = pickle.loads(stored).scan(
            day, after=pickle.loads(pickle.dumps(report))
        )
        pvalues += report.pvalues.tolist()
    whole = monitor.scan(new)
    assert_array_equal(whole.pvalues, pvalues)
    assert whole.alarms.any()
    assert pickle.dumps(monitor) == stored
    assert_array_equal(monitor.scan(new, after=report).pvalues[-7:], pvalues[-7:])


def test_order_container_and_dask_change_nothing(monitor, history, rng):
    new = days(rng, 60, 4)
    expected = monitor.scan(new).pvalues
    shuffled = new.sample(frac=1, random_state=0)
    for same in (
        shuffled,
        shuffled.set_index("time"),
        pl.from_pandas(new)[:, ::-1],
        new.astype({"time": str}),
    ):
        assert_allclose(monitor.scan(same).pvalues, expected)
    lazy = dd.from_pandas(
        history.sample(frac=1, random_state=0).reset_index(drop=True), npartitions=4
    )
    assert_allclose(fitted(lazy).scan(new).pvalues, expected)


def test_dask_frame_may_have_a_column_named_chunks(rng):
    X = pd.DataFrame({"chunks": rng.normal(size=600)})
    model = DriftMonitor(20, alpha=0.1).fit(dd.from_pandas(X, npartitions=2))
    assert model.feature_names_in_.tolist() == ["chunks"]


def test_days_begin_at_midnight_in_the_historys_zone(history, rng):
    def zoned(table):
        return table.assign(time=table.time.dt.tz_localize("Asia/Tokyo"))

    model, new = fitted(zoned(history)), days(rng, 60, 2)
    in_utc = zoned(new).assign(time=lambda t: t.time.dt.tz_convert("UTC"))
    assert (
        model.scan(in_utc).sizes.tolist()
        == new.groupby(new.time.dt.date).size().tolist()
    )
    assert "had Asia/Tokyo in the history" in str(model.scan(new).incidents[0])


def test_bad_past_windows_are_named_and_do_not_blind_it(history, rng):
    spoilt = history.copy()
    for _, day in list(spoilt.groupby(spoilt.time.dt.date))[10:14]:
        spoilt.loc[day.index[:15], "weight"] = -999
    with pytest.warns(
        DataWarning, match="set aside: 2024-01-11, for the share where weight"
    ):
        model = fitted(spoilt)
    assert len(model.unusual_windows_) == 4
    assert model.scan(planted("weight", -999)(days(rng, 60, 1))).alarms[0]


def test_partial_fit_is_bounded_and_a_failed_call_changes_nothing(
    history, rng, monkeypatch
):
    monkeypatch.setattr("sklearn_kscore._monitor.extending.MOST_WINDOWS", 62)
    model = fitted(history).partial_fit(days(rng, 60, 9))
    stored = pickle.dumps(model)
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(np.ones((5, 2)))
    assert pickle.dumps(model) == stored
    model.partial_fit(days(rng, 69, 26))
    assert (len(model.windows_), model.windows_[-1]) == (
        62,
        np.datetime64("2024-04-04"),
    )
    assert len(pickle.dumps(model)) < 1.01 * len(stored)


def test_gaps_short_windows_and_short_histories_are_named(monitor, history, rng):
    with pytest.warns(DataWarning, match="No rows .*: 2024-03-02 to 2024-03-03"):
        monitor.scan(pd.concat([days(rng, 60, 1), days(rng, 63, 1)]))
    with pytest.warns(DataWarning, match="2024-03-01, may be incomplete"):
        monitor.scan(days(rng, 60, 1).loc[lambda t: t.time.dt.hour < 12])
    with pytest.warns(DataWarning, match="1,176 are needed"):
        fitted(history, alpha=0.001)
    notes = " ".join(fitted(history.assign(id=history.index)).notes_)
    assert "'id' keeps rising or falling, and is watched for empty and far-off" in notes


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"window": "1mo"}, "2 whole windows"),
        ({"window": "daily"}, "a duration such as"),
        ({"time": None}, "needs time"),
        ({"time": "date"}, "time names 'date', which is no column"),
        ({"time": "weight"}, "must hold dates"),
        ({"time": "state"}, "is empty in"),
    ],
)
def test_unusable_settings_say_why(history, params, message):
    with pytest.raises(ValueError, match=message):
        fitted(history, **params)


def test_it_ends_a_pipeline_and_its_report_is_plain_and_drawn(monitor, rng):
    X = rng.normal(size=(3000, 2))
    pipeline = make_pipeline(StandardScaler(), DriftMonitor(100, alpha=0.05)).fit(X)
    assert pipeline[-1].scan(pipeline[:-1].transform(X[:200] + 2)).alarms.all()
    report = monitor.scan(planted("state", "<i>")(days(rng, 60, 3)))
    assert (
        json.loads(json.dumps(report.to_dict()))["windows"][0] == "2024-03-01T00:00:00"
    )
    assert "state = &lt;i&gt;" in report._repr_html_()
    assert report.plot().axes[2].get_yticklabels()[0].get_text() == "state"


def test_one_subject_with_many_rows_is_not_named(rng):
    who = np.r_[np.arange(9000) // 5, np.full(120, 5000), 1800 + np.arange(180) // 5]
    who = np.r_[rng.permutation(5000), 5000][who]
    values = rng.normal(size=(5001, 2))[who] + 0.3 * rng.normal(size=(9300, 2))
    rows = pd.DataFrame(values).add_prefix("x").assign(town=[f"T{w % 9}" for w in who])
    rows["who"], rows.loc[who == 5000, "town"] = [f"P{w:04}" for w in who], "Secret"
    report = DriftMonitor(300, random_state=0).fit(rows[:9000]).scan(rows[9000:])
    assert report.alarms.tolist() == [True]
    assert "Secret" not in str(report)
    assert "P5000" not in str(report)
