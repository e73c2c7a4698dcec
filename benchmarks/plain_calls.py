"""Tables as people hand them over: with keys, subjects and order, and no arguments.

Each case takes a numpy Generator and `change`. With 0 nothing of interest differs; with
1 the column `value` does. It returns two data frames and what an expert would do: the
columns to drop, and the arguments to pass.
"""

import functools

import numpy as np
import pandas as pd
from common import data_file, header, make_parser, repeat, row
from scipy.signal import lfilter

from sklearn_kscore import two_sample_test

# The folder with the public data sets, which `main` sets in each process.
FOLDER = None


@functools.cache
def _table(name, value):
    table = pd.read_csv(data_file(FOLDER, "extra", f"{name}.csv.gz")).rename(
        columns={value: "value"}
    )
    return table[["value", *table.columns.drop("value")[:8]]]


def _split(r, change, name="wa_churn", value="monthly_charges", rows=600):
    table = _table(name, value)
    both = table.iloc[r.permutation(len(table))[: 2 * rows]].reset_index(drop=True)
    both.loc[rows:, "value"] += change * 0.25 * table["value"].std()
    return both[:rows].copy(), both[rows:].reset_index(drop=True)


def _times(r, start, days, rows):
    return pd.Timestamp(start) + pd.to_timedelta(
        np.sort(r.integers(days * 86_400, size=rows)), "s"
    )


def two_months(r, change):
    a, b = _split(r, change)
    number = 70_000 + np.cumsum(r.integers(1, 4, 1200))
    a = a.assign(order=number[:600], created=_times(r, "2025-02-01", 28, 600))
    b = b.assign(order=number[600:], created=_times(r, "2025-03-01", 31, 600))
    return a, b, ["order", "created"], {}


def invoices_shuffled(r, change):
    a, b = _split(r, change, "lending_club", "int_rate")
    a["invoice"] = [f"INV-{i}" for i in r.permutation(600) + 9_500]
    b["invoice"] = [f"INV-{i}" for i in r.permutation(600) + 10_100]
    return a, b, ["invoice"], {}


def two_exports(r, change):
    a, b = _split(r, change)
    return (
        a.assign(exported="2025-06-02"),
        b.assign(exported="2025-06-09"),
        ["exported"],
        {},
    )


def _visits(r, subject, effects, shift):
    own = effects[subject] + 0.7 * r.normal(size=(len(subject), 3))
    return pd.DataFrame(
        {
            "subject": subject,
            "value": own[:, 0] + shift,
            "weight": np.exp(own[:, 1] / 3).round(2),
            "pulse": (70 + 8 * own[:, 2]).round(),
            "smoker": effects[subject, 2] > 0.5,
        }
    )


def patients(r, change):
    effects, visits = r.normal(size=(160, 3)), r.integers(2, 12, 160)
    a, b = (
        _visits(r, r.permutation(np.repeat(own, visits[own])), effects, shift)
        for own, shift in zip(
            r.permutation(160).reshape(2, 80), (0, 0.8 * change), strict=True
        )
    )
    return a, b, [], {"groups": "subject"}


def stores(r, change):
    effects = r.normal(size=(40, 3))
    a, b = (
        _visits(r, np.repeat(own, 30), effects, shift).assign(
            subject=lambda t: "S" + t.subject.astype(str)
        )
        for own, shift in zip(
            r.permutation(40).reshape(2, 20), (0, 1.5 * change), strict=True
        )
    )
    return a, b, [], {"groups": "subject"}


def returning_customers(r, change):
    """Some customers are in both samples. The expert keeps one row of each."""
    effects = r.normal(size=(400, 3))
    a, b = (
        _visits(
            r,
            r.permutation(
                np.repeat(
                    np.arange(400), (r.random(400) < 0.5) * r.geometric(0.25, 400)
                )
            ),
            effects,
            shift,
        )
        for shift in (0, 0.5 * change)
    )
    return a, b, [], None


def _series(r, change, memory, rows):
    x = lfilter(
        [np.sqrt(1 - memory**2)],
        [1, -memory],
        r.normal(size=(2 * rows + 500, 4)),
        axis=0,
    )[500:]
    x[rows:, 0] += change * 4.5 * np.sqrt((1 + memory) / (1 - memory) * 2 / rows)
    return pd.DataFrame(x, columns=["value", "flow", "pressure", "speed"])


def sensors(r, change):
    table = _series(r, change, 0.9, 800)
    return table[:800], table[800:], [], {"ordered": True}


def sensors_with_clock(r, change):
    """The rows are shuffled, so only the clock tells their order."""
    table = _series(r, change, 0.8, 600).assign(
        clock=pd.date_range("2025-01-01", periods=1200, freq="h")
    )
    return (
        table[:600].sample(frac=1, random_state=r),
        table[600:].sample(frac=1, random_state=r),
        ["clock"],
        {"ordered": True},
    )


def drifting_sensors(r, change):
    """Each reading has noise of its own, beside a drift that is too slow to measure."""
    table = _series(r, 0, 0.995, 1500) + r.normal(size=(3000, 4))
    table["value"] = r.normal(size=3000) + 0.15 * change * (table.index >= 1500)
    return table[:1500], table[1500:], ["flow", "pressure", "speed"], {}


def sorted_file(r, change):
    """A random split of a sorted file. Neighbours are alike, yet exchangeable."""
    a, b = _split(r, change, "diamonds", "depth")
    return (
        a.sort_values("price", ignore_index=True),
        b.sort_values("price", ignore_index=True),
        [],
        {},
    )


def sorted_by_a_lost_column(r, change):
    a, b, _, _ = sorted_file(r, change)
    return a.drop(columns="price"), b.drop(columns="price"), [], {}


def many_levels(r, change):
    """The states are many and go with the other columns, but are no subjects."""
    return *_split(r, change, "lending_club", "int_rate"), [], {}


def now_in_cents(r, change):
    """The changed column looks like a key: distinct whole numbers, far apart."""
    a, b = _split(r, 0)
    a["value"], b["value"] = r.integers(2_000, 90_000, size=(2, 600))
    return a, b.assign(value=b["value"] * (100 if change else 1)), [], {}


CASES = {
    "keys": [two_months, invoices_shuffled, two_exports],
    "subjects": [patients, stores, returning_customers],
    "series": [sensors, sensors_with_clock, drifting_sensors],
    "plain": [sorted_file, sorted_by_a_lost_column, many_levels, now_in_cents],
}


def as_an_expert(test, a, b, drop, arguments):
    """Call `test(a, b, **arguments)` on the tables as an expert would prepare them."""
    if arguments is None:
        b = b.drop_duplicates("subject")
        a = a[~a["subject"].isin(b["subject"])].drop_duplicates("subject")
        drop, arguments = ["subject"], {}
    if "clock" in drop:
        a, b = a.sort_values("clock"), b.sort_values("clock")
    return test(a.drop(columns=drop), b.drop(columns=drop), **arguments)


def outcome(folder, case, change, n_resamples, rng):
    """Return whether the plain call rejects or, given a change, who names it first."""
    global FOLDER
    FOLDER = folder
    a, b, drop, arguments = case(rng, change)
    test = functools.partial(two_sample_test, n_resamples=n_resamples, random_state=0)
    if not change:
        return test(a, b).reject
    expert = as_an_expert(functools.partial(test, design=None), a, b, drop, arguments)
    return [
        bool(result.reject and result.findings)
        and "value" in result.findings[0].columns
        for result in (test(a, b), expert)
    ]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--repetitions", type=int, default=300)
    parser.add_argument("--changed", type=int, default=50, help="runs for the power")
    args = parser.parse_args()
    n, n_changed = (2, 2) if args.quick else (args.repetitions, args.changed)
    header(f"{n} and {n_changed} runs", "Case", "False alarms", "Power", "An expert's")
    for part in args.only if args.data else ["subjects", "series"]:
        for case in CASES[part][: 1 if args.quick else None]:
            alarms = repeat(functools.partial(outcome, args.data, case, 0, 99), n)
            named = repeat(
                functools.partial(outcome, args.data, case, 1, 199), n_changed
            )
            row(
                case.__name__,
                *(f"{v:.3f}" for v in (alarms.mean(), *named.mean(axis=0))),
            )


if __name__ == "__main__":
    main()
