"""The monitor on days of flights and weeks of electricity, beside two simple rules."""

import pickle
import time
import warnings
from functools import partial

import incidents
import numpy as np
import pandas as pd
import peers
import streams
from common import ALPHA, best_time, cells, header, make_parser, repeat, row

from sklearn_kscore import DriftMonitor, two_sample_test


def three_sigma(history, new):
    """Alarm if a mean, a spread, a share of empty cells or the row count is far out."""

    def summary(table):
        days = table.select_dtypes("number").groupby(table.date)
        return pd.concat(
            [
                days.mean(),
                days.std(),
                days.count().div(days.size(), axis=0),
                days.size(),
            ],
            axis=1,
        ).to_numpy()

    past = summary(history)
    return (np.abs(summary(new) - past.mean(axis=0)) > 3 * past.std(axis=0) + 1e-9).any(
        axis=1
    )


def one_stream(flights, rng):
    history, new, broken = incidents.stream(flights, rng)
    monitor = DriftMonitor("1D", time="date", alpha=ALPHA, random_state=rng)
    past = history.drop(columns="date")
    days = [day.drop(columns="date") for _, day in new.groupby("date")]
    alarms = np.array(
        [
            monitor.fit(history).scan(new).alarms,
            [peers.per_column(past, day)[0] <= ALPHA for day in days],
            three_sigma(history, new),
        ]
    )
    is_broken = np.isin(new.date.unique(), broken)
    return np.column_stack(
        [alarms[:, ~is_broken].mean(1), alarms[:, is_broken].mean(1)]
    )


def daily_job(table, rng):
    """Return the rates of alarms on ordinary and on broken days, and of right names."""
    history, new, truth = streams.stream(table, rng)
    monitor = DriftMonitor("1D", time="date", alpha=0.02, random_state=rng).fit(history)
    report, ordinary, broken, named = None, [], [], []
    for day in pd.date_range(history.date.max(), periods=57)[1:]:
        rows = new[new.date == day]
        report = monitor.scan(rows, after=report, until=day + pd.Timedelta("1D"))
        monitor.partial_fit(rows)
        (broken if day in truth else ordinary).append(bool(report.incidents))
        if day in truth and (columns := set(truth[day][1])):
            said = {c for i in report.incidents for f in i.findings for c in f.columns}
            named.append((bool(columns & said), columns <= said))
    peer = three_sigma(history, new)
    is_broken = np.isin(new.date.unique(), np.array(list(truth), new.date.dtype))
    return (
        *map(np.mean, (ordinary, broken)),
        *np.mean(named, axis=0),
        peer[~is_broken].mean(),
        peer[is_broken].mean(),
    )


def lasting_changes(table, rng):
    """Return whether an ordinary history gets a change, and a planted one is placed."""
    history = streams.stream(table, rng, new=1)[0]
    monitor = DriftMonitor("1D", time="date", random_state=rng)
    is_false = bool(monitor.fit(history).changes_)
    start = history.date.min() + pd.Timedelta(days=int(rng.integers(14, 98)))
    faults = (
        incidents.sentinel,
        incidents.wrong_unit,
        incidents.filled_with_median,
        incidents.new_category,
        incidents.rounding,
    )
    after = history[history.date >= start].reset_index(drop=True)
    changed = faults[rng.integers(len(faults))](after.drop(columns="date"), rng)[0]
    monitor.fit(
        pd.concat([history[history.date < start], changed.assign(date=after.date)])
    )
    gaps = [abs(change.start - start) for change in monitor.changes_]
    return is_false, min(gaps, default=pd.Timedelta("9D")) <= pd.Timedelta("1D")


def short_and_wide(width, rng):
    """Correlated columns, in 30 past windows of 50 independent rows."""
    X = rng.normal(size=(2000, 10)) @ rng.normal(size=(10, width)) + rng.normal(
        size=(2000, width)
    )
    monitor = DriftMonitor(50, alpha=ALPHA, random_state=rng).fit(X[:1500])
    return monitor.scan(X[1500:]).alarms.mean()


def on_streams(folder, n):
    tables = [incidents.load(folder, name) for name in streams.TABLES]
    names = "Ordinary", "Broken", "A column named", "All named"
    header(
        f"The daily job, {n} streams per table",
        "Table",
        *names,
        "Three sigma, ordinary",
        "Three sigma, broken",
    )
    runs = [repeat(partial(daily_job, table), n) for table in tables]
    for name, own in zip(
        (*streams.TABLES, "**all**"), (*runs, np.vstack(runs)), strict=True
    ):
        row(name, *(f"{rate:.3f}" for rate in own.mean(axis=0)))
    header(f"Lasting changes, {3 * n} histories per table", "False", "Placed")
    row(
        *cells(
            np.vstack([repeat(partial(lasting_changes, t), 3 * n) for t in tables]), 2
        )
    )


def lasting_shift(shift, rng):
    monitor = DriftMonitor(200, random_state=rng).fit(rng.normal(size=(20_000, 5)))
    alarms = monitor.scan(rng.normal(size=(2000, 5)) + shift * np.eye(5)[0]).alarms
    return alarms.any(), alarms.mean()


def stores(rng, first, count):
    """Days of about 2,000 sales in 50 stores, with a daily swing in the amounts."""
    day = np.repeat(np.arange(count), rng.poisson(2000, count))
    store = rng.integers(50, size=len(day))
    level = np.cos(store) / 2 + rng.normal(0, 0.03, count)[day]
    columns = {
        "date": np.datetime64("2025-01-01") + first + day,
        "store": np.char.add("s", store.astype(str)),
        "amount": rng.lognormal(3 + level, 0.5),
        "items": rng.poisson(2, len(day)),
        "payment": rng.choice(["card", "cash", "app"], len(day)),
    }
    return pd.DataFrame(columns)


def with_segments(by, rng):
    """Return the rates of false incidents and of named faults, and the seconds."""
    history, new = stores(rng, 0, 90), stores(rng, 90, 50)
    start = time.process_time()
    monitor = DriftMonitor("1D", time="date", alpha=0.02, by=by, random_state=rng)
    report = monitor.fit(history).scan(new)
    seconds, named = time.process_time() - start, []
    spans = [
        (i.start <= report.windows) & (report.windows <= i.end)
        for i in report.incidents
    ]
    for store in rng.choice(new.store.unique(), 10):
        day = stores(rng, 90, 1)
        doubled = day.assign(amount=day.amount * (1 + (day.store == store)))
        for rows in day[day.store != store], doubled:
            named.append(f"store = {store}" in str(monitor.scan(rows)))
    return (
        np.sum(np.any(spans, axis=0)) / 50,
        np.mean(named[::2]),
        np.mean(named[1::2]),
        seconds,
    )


def in_true_order(name, table, n_past, **params):
    """Scan against a fixed history, and against one that takes in every window."""
    key = table.date if "time" in params else np.arange(len(table)) // params["window"]
    windows = [window for _, window in table.groupby(key)]
    monitor = DriftMonitor(alpha=ALPHA, random_state=0, **params).fit(
        pd.concat(windows[:n_past])
    )
    fixed, report, rolling = monitor.scan(pd.concat(windows[n_past:])), None, []
    start = time.process_time()
    for window in windows[n_past:]:
        report = monitor.scan(window, after=report)
        rolling.append(report)
        monitor.partial_fit(window)
    row(
        name,
        n_past,
        len(rolling),
        fixed.alarms.sum(),
        sum(r.alarms[0] for r in rolling),
        len({i._identity for r in rolling for i in r.incidents}),
        f"{(time.process_time() - start) / len(rolling):.2f}",
        f"{len(pickle.dumps((monitor, report))) / 1e6:.1f}",
    )
    return sorted(rolling, key=lambda report: report.pvalues[0])[:4]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--streams", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    n = 2 if args.quick else 100
    header(
        f"Windows of 200 × 5, alpha=0.01, {n} runs", "Shift", "Within ten", "Per window"
    )
    for shift in 0, 0.15:
        row(shift, *cells(repeat(partial(lasting_shift, shift), n)))
    width, n = (4, 2) if args.quick else (100, 51)
    header(f"{width} correlated columns, alpha=0.05, {n} runs", "False alarms")
    row(*cells(repeat(partial(short_and_wide, width), n)))
    header("50 segments", "by", "False incidents", "Vanished", "Doubled", "Seconds")
    for by in [] if args.quick else [None, "store"]:
        row(by, *cells(repeat(partial(with_segments, by), 10)))
    if not args.data:
        return
    on_streams(args.data, 1 if args.quick else 3)
    flights = incidents.load(args.data, "flights")
    runs = repeat(partial(one_stream, flights), args.streams)
    header(f"Alarms, {args.streams} streams", "Method", "Ordinary days", "Broken days")
    for i, name in enumerate(["DriftMonitor", "Tests per column", "Three sigma"]):
        row(name, *cells(runs[:, i], 2))

    history, new, _ = incidents.stream(flights, np.random.default_rng(0))
    monitor = DriftMonitor("1D", time="date", alpha=ALPHA).fit(history)
    a, b, _ = incidents.draw(
        history.drop(columns="date"), incidents.nothing, np.random.default_rng(0)
    )
    header("Seconds", "Call", "Best of 5")
    for name, day in zip(
        ("an ordinary", "a broken"), new.groupby("date"), strict=False
    ):
        row(f"scan of {name} day", f"{best_time(partial(monitor.scan, day[1]), 5):.3f}")
    row("default test", f"{best_time(partial(two_sample_test, a, b), 5):.3f}")

    header(
        "True order",
        "Data",
        "Past",
        "New",
        "Alarms, fixed",
        "With partial_fit",
        "Incidents",
        "Seconds per window",
        "MB",
    )
    power = incidents.load(args.data, "electricity")
    strongest = in_true_order("flights", flights, 60, window="1D", time="date")
    strongest += in_true_order(
        "electricity", power[: len(power) // 336 * 336], 44, window=336
    )
    print("", *strongest, sep="\n")


if __name__ == "__main__":
    main()
