"""A window is compared with its like, at the recent level."""

from copy import deepcopy
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from level import assert_level
from numpy.testing import assert_allclose

from sklearn_kscore import DriftMonitor
from sklearn_kscore._monitor.calendar import NO_SEASON, Clock
from sklearn_kscore._monitor.forecast import Models, Series

from .shop import date, fitted, orders

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


@pytest.fixture(scope="module")
def history():
    return orders(np.random.default_rng(1), 0, 71, growth=0.005)


@pytest.fixture(scope="module")
def monitor(history):
    return fitted(history)


def test_forecasts_leave_the_window_out_and_look_only_backwards(rng):
    sizes, y = rng.integers(50, 90, 21) * 1.0, rng.normal(size=21)
    past, keys = Series(np.arange(21), sizes, y[:, None]), np.arange(21)
    seasons = NO_SEASON | {"weekly": np.arange(7)}
    models = Models(SimpleNamespace(n_counts=0), Clock(10, "rows", None), seasons)
    plain, slow, _, seasonal, *_ = (
        each[:, 0] for _, each in models.forecasts(past, keys, np.array([0]))
    )
    others, like = keys != 10, [3, 17]
    assert_allclose(plain[10], np.average(y[others], weights=sizes[others]))
    assert_allclose(seasonal[10], np.average(y[like], weights=sizes[like]))
    weights = sizes[:10] * 0.5 ** (np.arange(10, 0, -1) / 6)
    gap = np.average(y[:10], weights=weights) - np.average(y, weights=sizes)
    assert_allclose(slow[10], plain[10] + gap)


@pytest.mark.parametrize("n_rows", [1, 100, 2000])
def test_thin_or_swollen_tuesday_alarms(monitor, n_rows, rng):
    report = monitor.scan(orders(rng, 71, growth=0.005, sizes=(4000, 0))[:n_rows])
    (incident,) = report.incidents
    assert incident.findings[0].description.startswith(f"{n_rows:,} row")
    due = 400 * np.exp(0.005 * 71)
    assert incident.size == pytest.approx(1 - min(n_rows / due, due / n_rows), abs=0.03)


def test_season_is_named_and_none_turns_it_off(monitor, history, rng):
    weekend_on_tuesday = orders(rng, 75, growth=0.005).assign(date=date(71))
    assert monitor.scan(weekend_on_tuesday).alarms[0]
    assert "week" in " ".join(monitor.notes_)
    blind = fitted(history, season=None)
    assert not blind.scan(weekend_on_tuesday).alarms[0]
    assert "compared with those" not in " ".join(blind.notes_)


def test_no_season_is_claimed_where_there_is_none(rng):
    steady = orders(rng, 0, 42, sizes=(100, 100)).drop(columns="items")
    assert "compared with those" not in " ".join(fitted(steady).notes_)


def test_slow_growth_is_followed_and_is_no_change(monitor, rng):
    assert monitor.changes_ == ()
    model, report, n_alarms = deepcopy(monitor), None, 0
    for day in range(71, 111, 5):
        rows = orders(rng, day, 5, growth=0.005)
        report = model.scan(rows, after=report)
        n_alarms += report.alarms.sum()
        model.partial_fit(rows)
    assert n_alarms <= 4  # at alpha=0.02, 40 days exceed that once in 800


def test_hours_have_a_daily_rhythm(rng):
    hours = np.arange(24 * 5)
    sizes = rng.poisson(np.where(hours % 24 < 6, 15, 150))
    times = date(0) + pd.to_timedelta(hours.repeat(sizes), "h")
    rows = pd.DataFrame({"t": times, "x": rng.normal(size=len(times))})
    model = DriftMonitor("1h", time="t", random_state=0).fit(rows[rows.t < date(4)])
    assert "time of day" in " ".join(model.notes_)
    noon = rows[rows.t == date(4) + pd.Timedelta("12h")]
    assert model.scan(noon[:15]).alarms[0] and not model.scan(noon).alarms[0]


def test_season_of_windows_of_rows_carries_on_from_the_history(rng):
    X = rng.normal(size=(50, 60, 1)) + 2 * (np.arange(50) % 3 == 0)[:, None, None]
    model = DriftMonitor(60, season=3, random_state=0).fit(np.vstack(X[:46]))
    assert not model.scan(np.vstack(X[46:])).alarms.any()
    assert model.scan(X[48]).alarms[0]


@pytest.mark.parametrize("season", ["weekly", 1, 7.5, True, "36h", "1mo"])
def test_bad_season_is_refused(season, history):
    with pytest.raises(ValueError, match="season must be"):
        fitted(history, season=season)


def test_long_season_needs_a_long_history(history):
    with pytest.raises(ValueError, match="needs 112; it has 71"):
        fitted(history, season="8W")


def test_second_timestamp_is_told_and_blames_no_column(rng):
    rows = orders(rng, 0, 45)
    rows["paid"] = rows.date + pd.to_timedelta(rng.exponential(5, len(rows)), "h")
    model = fitted(rows[rows.date < date(35)], alpha=0.01)
    assert any("by its distance from 'date'" in note for note in model.notes_)
    assert not model.scan(rows[rows.date >= date(35)]).alarms.any()
    unpaid = rows[rows.date == date(35)].assign(
        paid=lambda t: t.paid.mask(t.amount > 30)
    )
    assert "paid is empty" in model.scan(unpaid).findings[0][0].description


def test_date_that_reaches_up_to_today_is_a_clock_and_a_rising_number_is_none(rng):
    rows = orders(rng, 0, 40, growth=0.03, sizes=(100, 100))
    rows["joined"] = rows.date - pd.to_timedelta(rng.uniform(0, 300, len(rows)), "D")
    notes = " ".join(fitted(rows).notes_)
    assert "'joined' keeps rising" in notes and "'amount' keeps" not in notes


def test_season_may_be_a_duration_of_numpy(history):
    notes = fitted(history, season=np.timedelta64(7, "D")).notes_
    assert "in a cycle of 7" in " ".join(notes)


@pytest.mark.slow
def test_level_holds_with_a_season_and_a_trend(rng):
    def runs():
        for _ in count():
            n_past = int(rng.integers(28, 35))
            rows = orders(rng, 0, n_past + 3, 0.01, (60, 20)).drop(columns="country")
            model = fitted(rows[rows.date < date(n_past)], alpha=0.05)
            yield model.scan(rows[rows.date >= date(n_past)]).pvalues[-1]

    assert_level(runs())


@pytest.mark.slow
def test_level_holds_with_many_correlated_columns_and_few_rows(rng):
    def runs():
        for _ in count():
            X = rng.normal(size=(320, 3)) @ rng.normal(size=(3, 25))
            X += rng.normal(size=X.shape)
            model = DriftMonitor(20, alpha=0.05, random_state=0).fit(X[:300])
            yield model.scan(X[300:]).pvalues[0]

    assert_level(runs())
