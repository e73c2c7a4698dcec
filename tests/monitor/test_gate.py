"""The daily job on feeds as they are: in pieces, late, twice, misdated and reshaped."""

import json
import pickle
from copy import deepcopy

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_kscore import DriftMonitor
from sklearn_kscore._monitor import pieces

from .shop import date, fitted, orders, zeroed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


@pytest.fixture(scope="module")
def history():
    return orders(np.random.default_rng(5), 0, 56)


@pytest.fixture(scope="module")
def original(history):
    return fitted(history, alpha=0.002)


class Job:
    """The guide's daily job, with a pickle between the runs."""

    def __init__(self, monitor):
        self.monitor, self.report = deepcopy(monitor), None

    def __call__(self, rows, today):
        self.monitor, report = pickle.loads(pickle.dumps((self.monitor, self.report)))
        self.report = self.monitor.scan(rows, after=report, until=date(today))
        self.monitor.partial_fit(rows)
        assert str(self.report) and json.dumps(self.report.to_dict())
        return self.report.incidents


def assert_same(one, other, rows, rtol=1e-4):
    assert_array_equal(one.windows_, other.windows_)
    assert_array_equal(one.unusual_windows_, other.unusual_windows_)
    assert_array_equal(one._history.sizes, other._history.sizes)
    assert_allclose(one.scan(rows).pvalues, other.scan(rows).pvalues, rtol)


def with_iceland(rows):
    return rows.assign(country=rows.country.mask(rows.index % 8 == 0, "IS"))


@pytest.mark.parametrize("seed", range(3))
def test_any_batching_of_an_eventful_feed_gives_the_same_monitor(original, seed):
    rng = np.random.default_rng(seed)
    days = {day: orders(rng, day) for day in range(56, 70)}
    first, second, gone = rng.choice(np.arange(57, 68), 3, replace=False).tolist()
    days[first], days[second] = zeroed(days[first]), with_iceland(days[second])
    days[gone] = days[gone][:0]
    job, late = Job(original), []
    for day, rows in days.items():
        rows, n_late = rows.sample(frac=1, random_state=seed), rng.integers(4)
        cut = rng.integers(4, 90)
        stray = orders(rng, day)[:2].assign(date=pd.to_datetime(["1970-01-01", None]))
        batches = [rows[n_late:cut], pd.concat([rows[cut // 2 :], *late])]
        batches += [batches[rng.integers(2)], stray][: rng.integers(3)]
        seen = [job(batch, day + (i > 0)) for i, batch in enumerate(batches)]
        late = [rows[:n_late]]
        assert not any(i.start == date(day) for i in seen[0])
        is_faulty = any(i.start <= date(day) <= i.end for i in seen[1])
        assert is_faulty == (day in (first, second, gone))
    job(late[0], 70)
    at_once = deepcopy(original).partial_fit(pd.concat(days.values()))
    assert_same(job.monitor, at_once, orders(rng, 70, 3))


def test_windows_too_large_to_keep_add_up_by_their_sums(history, rng, monkeypatch):
    monkeypatch.setattr(pieces, "ROW_BYTES", 0)
    job, rows = Job(fitted(history, alpha=0.002)), orders(rng, 56)
    whole = deepcopy(job.monitor).partial_fit(rows)._history
    for batch in rows[:150], rows[:150], rows[:300], rows[300:-3], rows[-3:], rows[-3:]:
        job(batch, 56)
    assert not job(rows, 57) and job.report.sizes.tolist() == [len(rows)]
    assert job.monitor._history.sizes[-1] == len(rows)
    is_sum = [rule.kind != "ties" for rule in whole.summaries.rules]
    sums = job.monitor._history.values[-1, is_sum]
    assert_allclose(sums, whole.values[-1, is_sum], atol=1e-5)


def test_rows_that_are_alike_by_nature_are_not_taken_for_repeats(history, rng):
    monitor, rows = fitted(history[["date", "country"]]), orders(rng, 56)
    for batch in rows[:250], rows[250:], rows[250:], rows:
        monitor.partial_fit(batch[["date", "country"]])
    assert monitor._history.sizes[-1] == len(rows)


def test_batches_that_fill_no_window_are_learned(rng):
    X = rng.normal(size=(13_100, 3))
    monitor = DriftMonitor(random_state=0).fit(X[:8600])
    at_once = deepcopy(monitor).partial_fit(X[8600:])
    for start in 8600, 9500, 9500, 10_400, 11_300, 12_200:
        monitor.partial_fit(X[start : start + 900])
    assert len(monitor.windows_) == 13
    assert_same(monitor, at_once, X[:2000] + 0.05)


def misdated(rows, when):
    return rows.assign(date=rows.date.mask(rows.index == 0, pd.Timestamp(when)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: misdated(t, "1970-01-01"),
        lambda t: misdated(t, "2052-01-01"),
        lambda t: t[~t.date.between(date(14), date(34))],
        lambda t: t[~t.date.between(date(14), date(19))],
    ],
)
def test_nothing_in_the_history_hides_later_outages(history, spoil, rng):
    (outage,) = fitted(spoil(history), alpha=0.002).scan(orders(rng, 60)).incidents
    assert (outage.start, outage.end, outage.size) == (date(56), date(59), 1)


FAULTS = {
    "far from all others, in 2052": lambda t: misdated(t, "2052-01-01"),
    "far from all others, in 1970": lambda t: misdated(t, "1970-01-01"),
    "3 rows without a time": lambda t: t.assign(date=t.date.mask(t.index < 3)),
    "2 rows without": lambda t: t.assign(
        date=t.date.astype(str).mask(t.index < 2, "?")
    ),
    "the column coupon is new": lambda t: t.assign(coupon="x"),
    "the column tags is new": lambda t: t.assign(tags=[["a"]] * len(t)),
    "the column items is missing": lambda t: pl.from_pandas(t.drop(columns="items")),
    "items has text such as": lambda t: t.assign(items=t["items"].astype(str) + " pcs"),
    "items has dates in all": lambda t: t.assign(items=t.date),
    "items has infinity": lambda t: t.assign(
        items=t["items"].mask(t.index < 2, np.inf)
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_fault_of_the_feed_is_an_incident_and_the_rest_is_judged(original, words, rng):
    job = Job(original)
    (incident,) = job(FAULTS[words](orders(rng, 56)), 57)
    assert words in str(incident) and len(incident.findings) == 1
    assert "<title>Orders &lt;EU&gt;" in job.report.to_html(title="Orders <EU>")
    said = " ".join(map(str, job(FAULTS[words](zeroed(orders(rng, 57))), 58)))
    assert words in said and "amount = 0" in said
    assert not job(orders(rng, 58), 59)


@pytest.mark.parametrize(
    "fault",
    [
        lambda t: t.drop(columns="date"),
        lambda t: pd.concat([t, t.amount], axis=1),
        lambda t: t.assign(date=t.date.dt.tz_localize("UTC")),
        lambda t: t.assign(date=t.date + pd.Timedelta(days=9000)),
    ],
)
def test_day_without_usable_times_is_told_and_can_be_sent_again(original, fault, rng):
    job, rows = Job(original), orders(rng, 56)
    assert len(job(fault(rows), 57)) == 2  # the day is also missing
    assert not job(rows, 57) and not job(orders(rng, 57), 58)


def test_row_past_midnight_waits_and_a_rerun_gives_the_same_report(original, rng):
    job, rows = Job(original), zeroed(orders(rng, 56))
    rows = misdated(rows, date(57) + pd.Timedelta("2s"))
    assert len(job(rows, 57)) == 1
    first = job.report.to_dict()
    job(rows, 57)
    assert all(job.report.to_dict()[k] == first[k] for k in ("incidents", "pvalues"))
    rows = orders(rng, 57)
    assert not job(rows, 58)
    assert job.report.sizes.tolist() == [len(rows) + 1]


LASTING = {
    "empty": lambda t: t.assign(items=np.nan),
    "moved": lambda t: t.assign(items=t["items"] + 1),
    "category": with_iceland,
    "dropped": lambda t: t.drop(columns="items"),
    "added": lambda t: t.assign(coupon=1),
    "thin": lambda t: t[::3],
}


@pytest.mark.parametrize("name", LASTING)
def test_incident_lasts_until_the_repair_and_hides_no_other(original, name, rng):
    job = Job(original)
    for day in range(56, 73):
        rows = LASTING[name](orders(rng, day))
        if day == 70:
            rows = rows.assign(amount=rows.amount.mask(rows.index % 5 == 0, -999))
        incident, *others = job(rows, day + 1)
        assert (incident.start, incident.is_ongoing) == (date(56), True)
        assert ["amount = -999" in str(other) for other in others] == [True] * (
            day == 70
        )
    assert not job(orders(rng, 73), 74) and not job(orders(rng, 74), 75)


@pytest.mark.parametrize(
    ("name", "n_days"), zip(LASTING, [1, 1, 9, 9, 2, 3], strict=True)
)
def test_accepted_incident_is_the_new_normal(original, name, n_days, rng):
    job = Job(original)
    for day in range(56, 56 + n_days):
        (incident,) = job(LASTING[name](orders(rng, day)), day + 1)
    job.monitor.accept(incident).accept(incident)
    assert [change.start for change in job.monitor.changes_] == [date(56)]
    for day in range(56 + n_days, 72):
        assert not job(LASTING[name](orders(rng, day)), day + 1)
    assert bool(job(orders(rng, 72), 73)) == (name != "added")


def test_fault_that_outlasts_the_whole_memory_stays_one(rng, monkeypatch):
    monkeypatch.setattr("sklearn_kscore._monitor.extending.MOST_WINDOWS", 100)
    X = rng.normal(size=(310 * 30, 2))
    broken = X[3000:-300] + np.array([4, 0])
    monitor = DriftMonitor(30, random_state=0).fit(X[:3000]).partial_fit(broken)
    assert monitor.scan(X[-300:] + np.array([4, 0])).alarms.all()
    assert monitor.scan(X[-300:]).alarms.sum() <= 1


def test_accepting_one_incident_leaves_the_other(original, history, rng):
    job = Job(original)
    job(with_iceland(orders(rng, 56)), 57)
    first, second = job(LASTING["empty"](with_iceland(orders(rng, 57))), 58)
    job.monitor.accept(first)
    for day in range(58, 68):
        (left,) = job(LASTING["empty"](with_iceland(orders(rng, day))), day + 1)
        assert left.start == second.start
    with pytest.raises(ValueError, match="a report of this monitor"):
        fitted(history, random_state=1).accept(first)
    with pytest.raises(TypeError, match="accept takes one of"):
        job.monitor.accept(job.report)


def stores(rng, first, count=1):
    rows = orders(rng, first, count, sizes=(1500, 1500))
    shares = np.r_[np.full(49, 0.02), np.full(20, 0.001)]
    return rows.assign(store=rng.choice(69, len(rows), p=shares), ticket=rows.index)


def test_each_segment_has_its_own_incident(rng):
    job = Job(fitted(stores(rng, 0, 42), by="store", ignore="ticket", alpha=0.002))
    rows = stores(rng, 42).drop(columns="ticket")
    (incident,) = job(rows[rows.store != 7], 43)
    assert incident.to_dict()["segment"] == incident.segment == 7
    assert any("49 largest segments" in note for note in job.report.notes)
    assert "ticket" not in job.report.feature_table["column"]
    rows = stores(rng, 43)
    rows.loc[rows.store == 30, "amount"] *= 2
    rows.loc[rows.store > 48, "items"] += 3
    found = {i.segment for i in job(rows[rows.store != 7], 44)}
    assert found == {7, 30, "(small segments)"}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"by": "amount"}, "no value with"),
        ({"by": "date"}, "the monitor's time"),
        ({"by": ["country", "items"]}, "one column"),
        ({"ignore": "amont"}, "Did you mean"),
        ({"ignore": ["amount", "items", "country"]}, "no column to watch"),
    ],
)
def test_bad_columns_are_named(history, params, message):
    with pytest.raises(ValueError, match=message):
        fitted(history, **params)


def priced(rng, first, count=1):
    rows = orders(rng, first, count)
    price = 100 * 1.003 ** (rows.date - date(0)).dt.days + rng.normal(0, 0.2, len(rows))
    hours = pd.to_timedelta(rng.gamma(4, 2, len(rows)), "h")
    return rows.assign(price=price, shipped=rows.date + hours)


def test_rising_price_and_second_timestamp_are_watched(rng):
    monitor, rows = fitted(priced(rng, 0, 56), alpha=0.002), priced(rng, 56)
    assert not monitor.scan(priced(rng, 56, 20)).incidents
    broken = rows.assign(price=rows.price.mask(rows.index < 12, -999))
    (finding,) = monitor.scan(broken).findings[0]
    assert "price = -999" in str(finding) and finding.mask(broken).sum() == 12
    assert "off its trend" in str(monitor.scan(rows.assign(price=rows.price * 0.95)))
    late = rows.assign(shipped=rows.shipped + pd.Timedelta("2D"))
    assert "from date at the median, usually 7" in str(monitor.scan(late))


def test_stuck_sensor_is_named(rng):
    level = np.sin(np.arange(41 * 140) / 9) + rng.normal(0, 0.3, 41 * 140)
    X = pd.DataFrame({"heat": level.round(1), "other": rng.normal(size=len(level))})
    monitor, new = DriftMonitor(140, random_state=0).fit(X[:-140]), X[-140:].copy()
    new.iloc[50:70, 0] = 0.3
    assert "heat" in monitor.scan(new).findings[0][0].columns


def test_gap_that_never_came_alone_is_named_with_its_segment(rng):
    def flights(first, count=1):
        rows = orders(rng, first, count)
        is_off = rng.random(len(rows)) < rng.beta(1, 6, 99)[rows.date.dt.day_of_year]
        return rows.assign(
            amount=rows.amount.mask(is_off), items=rows["items"].mask(is_off)
        )

    monitor, rows = fitted(flights(0, 56)), flights(56)
    report = monitor.scan(rows.assign(items=rows["items"].mask(rows.country == "DK")))
    assert "country = DK and items is empty" in str(report)


@pytest.mark.parametrize("seed", range(3))
def test_straight_line_has_no_steps(seed):
    rows = orders(np.random.default_rng(seed), 0, 90)
    rows["items"] += 0.05 * (rows.date - date(0)).dt.days
    assert not fitted(rows).changes_


def test_durations_on_dask_are_read_as_in_memory(history, rng):
    def timed(rows):
        spans = pd.to_timedelta(rows.amount, "min").dt.to_pytimedelta()
        return rows.assign(chunks=pd.Series(spans, rows.index, object))

    lazy, new = dd.from_pandas(timed(history), 3), timed(orders(rng, 56, 3))
    assert_allclose(
        fitted(lazy).scan(new).pvalues, fitted(timed(history)).scan(new).pvalues
    )
