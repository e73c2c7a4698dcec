"""The monitor on days of flights and weeks of electricity, beside two simple rules."""

import warnings
from functools import partial

import incidents
import numpy as np
import pandas as pd
import peers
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


def lasting_shift(shift, rng):
    monitor = DriftMonitor(200, random_state=rng).fit(rng.normal(size=(20_000, 5)))
    alarms = monitor.scan(rng.normal(size=(2000, 5)) + shift * np.eye(5)[0]).alarms
    return alarms.any(), alarms.mean()


def in_true_order(name, table, n_past, **params):
    """Scan against a fixed history, and against one that takes in every window."""
    key = table.date if "time" in params else np.arange(len(table)) // params["window"]
    windows = [window for _, window in table.groupby(key)]
    monitor = DriftMonitor(alpha=ALPHA, random_state=0, **params).fit(
        pd.concat(windows[:n_past])
    )
    fixed, report, rolling = monitor.scan(pd.concat(windows[n_past:])), None, []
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
    if not args.data:
        return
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

    header("True order", "Data", "Past", "New", "Alarms, fixed", "With partial_fit")
    power = incidents.load(args.data, "electricity")
    strongest = in_true_order("flights", flights, 60, window="1D", time="date")
    strongest += in_true_order(
        "electricity", power[: len(power) // 336 * 336], 44, window=336
    )
    print("", *strongest, sep="\n")


if __name__ == "__main__":
    main()
