"""Outages, replays, and alarms that share a cause."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from .shop import date, fitted, orders, zeroed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


@pytest.fixture(scope="module")
def history():
    return orders(np.random.default_rng(2), 0, 70)


@pytest.fixture(scope="module")
def monitor(history):
    return fitted(history, alpha=0.005)


def spans(report):
    return [(i.start, i.end, i.is_ongoing) for i in report.incidents]


def test_missing_days_are_one_incident_and_no_entry_of_the_arrays(monitor, rng):
    report = monitor.scan(pd.concat([orders(rng, 70), orders(rng, 73)]))
    assert spans(report) == [(date(71), date(72), False)]
    assert report.incidents[0].size == 1
    assert report.alarms.tolist() == [False, False]
    assert str(report).startswith("Incidents: 1")
    assert "2024-03-12 to 2024-03-13 (all of the rows):\n  no rows arrived" in str(
        report
    )


def test_no_rows_at_all_need_until(monitor, history):
    report = monitor.scan(history[:0], until="2024-03-12 06:00")
    assert spans(report) == [(date(70), date(70), True)]
    later = monitor.scan(history[:0], after=report, until=date(73))
    assert spans(later) == [(date(70), date(72), True)]
    assert json.loads(json.dumps(later.to_dict()))["incidents"][0]["size"] == 1
    assert later.plot().axes and "no rows arrived" in later.to_html()
    assert not monitor.scan(history[:0], until=date(70)).incidents
    with pytest.raises(ValueError, match="pass the time as `until`"):
        monitor.scan(history[:0])


def test_closed_weekends_are_no_outage(history, rng):
    model = fitted(history[history.date.dt.day_of_week < 5], alpha=0.005)
    report = model.scan(pd.concat([orders(rng, 70, 5), orders(rng, 78)]))
    assert spans(report) == [(date(77), date(77), False)]


@pytest.mark.parametrize("n_changed", [0, 15])
def test_replayed_day_alarms_and_names_its_source(monitor, history, n_changed, rng):
    old = history[history.date == date(63)].sample(frac=1, random_state=0)
    rows = pd.concat([old[n_changed:], orders(rng, 70)[:n_changed]])
    report = monitor.scan(rows.assign(date=date(70)))
    assert report.alarms[0] and "those of 2024-03-04" in str(report)
    assert "repeat those" not in str(monitor.scan(old))


def test_daily_snapshots_that_overlap_are_no_replays(rng):
    pool = orders(rng, 0, sizes=(800, 0)).drop(columns="date")
    days = [pool[5 * i :][:300].assign(date=date(i)) for i in range(41)]
    model = fitted(pd.concat(days[:40]))
    assert "repeat those" not in str(model.scan(days[40]))
    assert "repeat those" in str(model.scan(days[39].assign(date=date(40))))


@pytest.mark.parametrize(
    "fault",
    [
        zeroed,
        lambda t: t.assign(amount=t.amount.mask(t.country == "DK", 1.61 * t.amount)),
    ],
)
def test_lasting_fault_in_a_segment_is_one_incident_that_names_it(monitor, fault, rng):
    new = pd.concat([orders(rng, 70), fault(orders(rng, 71, 16)), orders(rng, 87)])
    report = monitor.scan(new)
    assert spans(report) == [(date(71), date(86), False)]
    assert set(report.incidents[0].findings[0].columns) == {"country", "amount"}
    assert "usual" in report.plot().axes[0].get_legend().get_texts()[0].get_text()

    last = None
    for _, day in new[new.date < date(87)].groupby("date"):
        last = monitor.scan(day, after=pickle.loads(pickle.dumps(last)))
    assert spans(last) == [(date(71), date(86), True)]
    assert last.incidents[0].size == report.incidents[0].size


def test_other_causes_are_other_incidents_and_tolerance_drops_the_small(history, rng):
    small, large = orders(rng, 70), orders(rng, 71)
    small.loc[:11, "amount"], large.loc[:119, "items"] = -999, np.nan
    model, new = fitted(history), pd.concat([small, large])
    report = model.scan(new)
    sizes = [12 / len(small), 120 / len(large)]
    assert [incident.size for incident in report.incidents] == pytest.approx(sizes)
    tolerant = model.set_params(tolerance=0.1).scan(new)
    assert spans(tolerant) == [(date(71), date(71), True)]
    assert_array_equal(tolerant.alarms, report.alarms)
    with pytest.raises(ValueError, match="tolerance must be"):
        model.set_params(tolerance=5).scan(new)
