"""What `partial_fit` learns and sets aside, and the lasting changes of a history."""

import gzip
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from test_pickles import FOLDER, Unpickler

from sklearn_kscore import DriftMonitor, DriftReport
from sklearn_kscore.exceptions import DataWarning

from .shop import date, fitted, orders, zeroed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


@pytest.fixture(scope="module")
def original():
    return fitted(orders(np.random.default_rng(3), 0, 56), alpha=0.01)


@pytest.fixture
def monitor(original):
    return deepcopy(original)


def with_iceland(rows):
    return rows.assign(country=rows.country.mask(rows.index % 8 == 0, "IS"))


@pytest.mark.parametrize("fault", [zeroed, with_iceland, lambda rows: rows[:40]])
def test_broken_day_does_not_hide_the_next(monitor, fault, rng):
    with pytest.warns(DataWarning, match="set aside: 2024-02-26"):
        monitor.partial_fit(fault(orders(rng, 56)))
    assert monitor.unusual_windows_.tolist() == [date(56)]
    assert monitor.scan(fault(orders(rng, 57))).alarms[0]


def test_a_few_rows_of_a_new_category_alarm_unless_new_ones_are_usual(original, rng):
    rows = orders(rng, 56)
    rows.loc[:2, "country"] = "IS"
    assert "country" in original.scan(rows).findings[0][0].columns
    history = orders(rng, 0, 56)
    history.loc[::150, "country"] = [f"c{i}" for i in history.index[::150]]
    assert not fitted(history).scan(rows).alarms[0]


CHANGES = {
    "amount": lambda t: t.assign(amount=t.amount * 1.15),
    "country": with_iceland,
    "rows on average": lambda t: t[t.index % 3 > 0],
}


@pytest.mark.parametrize("words", CHANGES)
def test_lasting_change_is_dated_and_its_last_stretch_is_normal(words, rng):
    rows = orders(rng, 0, 80, growth=0.002)
    is_late = rows.date >= date(38)
    changed = pd.concat([rows[~is_late], CHANGES[words](rows[is_late])])
    model = fitted(changed[changed.date < date(70)], alpha=0.01)
    (change,) = model.changes_
    assert abs(change.start - date(38)) <= pd.Timedelta("1D")
    assert words in str(change.findings[0]) and change.pvalue <= 0.02
    assert model.scan(changed[changed.date >= date(70)]).alarms.sum() <= 1


def test_two_changes_are_both_found_and_a_burst_is_none(rng):
    rows = orders(rng, 0, 70)
    rows.loc[rows.date >= date(20), "items"] += 0.5
    rows.loc[(rows.date >= date(50)) & (rows.index % 9 == 0), "amount"] = np.nan
    rows.loc[
        rows.date.between(date(35), date(37)) & (rows.index % 5 == 0), "items"
    ] = -99
    model = fitted(rows)
    assert [change.start for change in model.changes_] == [date(20), date(50)]
    assert model.unusual_windows_.tolist() == [date(35), date(36), date(37)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_monitor_goes_on_from_its_report_and_learns():
    with gzip.open(FOLDER / "0.2.0-extras.pickle.gz") as file:
        entries = {
            type(thing): (thing, rows) for thing, rows, _ in Unpickler(file).load()
        }
    (old, rows), (report, _) = entries[DriftMonitor], entries[DriftReport]
    assert (old.season, old.tolerance, old.changes_) == (None, 0, ())
    covered = {w for i in report.incidents for w in range(i.start, i.end + 1)}
    assert covered == set(np.flatnonzero(report.alarms).tolist())
    assert old.scan(rows[:60], after=report).incidents[0].start == len(report.windows)
    assert len(old.partial_fit(rows[-120:]).windows_) == 22
    assert old.scan(rows[:60]).alarms[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_monitors_of_the_last_release_go_on_and_accept():
    with gzip.open(FOLDER / "0.3.0-extras.pickle.gz") as file:
        entries = [e for e in Unpickler(file).load() if isinstance(e[0], DriftMonitor)]
    assert entries
    for old, rows, _ in entries:
        report = old.scan(rows)
        windows = old.partial_fit(rows).windows_
        assert len(old.partial_fit(rows).windows_) == len(windows)
        n_changes, incident = len(old.changes_), report.incidents[0]
        assert len(old.accept(incident).changes_) == n_changes + 1
        assert old.scan(rows, after=report).alpha == old.alpha
