"""Faults in text and dates, in real tables: how often each is found and named.

Each touches between 2% and 15% of the 1,000 rows of the second sample. The peer is the
same test without the traits of text and dates.
"""

import html
import unicodedata
from functools import partial
from unittest.mock import patch
from urllib.parse import quote

import incidents
import numpy as np
import pandas as pd
from common import cells, header, make_parser, repeat, row

from sklearn_kscore import two_sample_test
from sklearn_kscore._features import bank
from sklearn_kscore._features.slices.inside import Inside

ROWS, RESAMPLES = 1000, 199


def load_tables(folder):
    """The flights get their time as a date or as text, and a made-up code."""
    flights = incidents.load(folder, "flights").sample(20_000, random_state=0)
    clock = flights.pop("sched_dep_time")
    minutes = pd.to_timedelta(clock // 100 * 60 + clock % 100, "min")
    departure = pd.to_datetime(flights.pop("date")) + minutes
    codes = np.random.default_rng(0).integers(100_000, size=len(flights))
    return {
        "tate": incidents.load(folder, "tate").drop(columns="id"),
        "reviews": incidents.load(folder, "food_reviews"),
        "flights": flights.assign(departure=departure),
        "bookings": flights.assign(
            day=departure.dt.strftime("%m/%d/%Y"), code=[f"NY-{c:05}" for c in codes]
        ),
    }


def each(change):
    return lambda column: column.map(change, na_action="ignore")


def swap_day_and_month(times):
    """A reader that expects the day first swaps the two wherever it can."""
    swapped = pd.to_datetime(
        times.dt.strftime("%Y-%d-%m %H:%M"), format="%Y-%m-%d %H:%M", errors="coerce"
    )
    return swapped.fillna(times)


def without_accents(text):
    return unicodedata.normalize("NFKD", text).encode("ascii", "replace").decode()


def has_accents(column):
    return column.map(lambda text: not str(text).isascii())


def is_longer(length):
    return lambda column: column.str.len() > length


# Each fault has a table, a column and a change, and perhaps the rows that it can touch.
FAULTS = {
    "UTF-8 read as Latin-1": (
        "tate",
        "title",
        each(lambda t: t.encode().decode("latin-1")),
        has_accents,
    ),
    "accents lost": ("tate", "title", each(without_accents), has_accents),
    "cut at 255 characters": (
        "reviews",
        "review",
        each(lambda t: t[:255]),
        is_longer(255),
    ),
    "cut at 20 characters": ("tate", "title", each(lambda t: t[:20]), is_longer(20)),
    "cut with an ellipsis": (
        "reviews",
        "review",
        each(lambda t: t[: t.rfind(" ", 0, 300)] + "..."),
        is_longer(300),
    ),
    "names in capitals": ("tate", "artist", each(str.upper)),
    "titles in lower case": ("tate", "title", each(str.lower)),
    "names in the other order": (
        "tate",
        "artist",
        each(lambda t: " ".join(t.split(", ")[::-1])),
    ),
    "trailing spaces": ("tate", "medium", each(lambda t: t + " ")),
    "quotes kept": ("tate", "title", each(lambda t: f'"{t}"')),
    "HTML escapes": (
        "reviews",
        "review",
        each(html.escape),
        lambda c: c.str.contains("['\"<]"),
    ),
    "URL escapes": ("tate", "title", each(quote), lambda c: c.str.contains(" ")),
    "a footer appended": (
        "reviews",
        "review",
        each(lambda t: t + " Sent from my phone"),
    ),
    "another column's text": (
        "tate",
        "title",
        lambda c: c.str[:0] + "Oil paint on canvas " + c.str[:3],
    ),
    "leading zeros lost": (
        "bookings",
        "code",
        each(lambda t: f"NY-{int(t[3:])}"),
        lambda c: c.str[3] == "0",
    ),
    "separator lost": ("bookings", "code", each(lambda t: t.replace("-", ""))),
    "ISO dates among others": (
        "bookings",
        "day",
        each(lambda t: f"{t[6:]}-{t[:2]}-{t[3:5]}"),
    ),
    "day and month swapped in text": (
        "bookings",
        "day",
        each(lambda t: f"{t[3:5]}/{t[:2]}/{t[6:]}"),
    ),
    "years of two digits": ("bookings", "day", each(lambda t: t[:6] + t[8:])),
    "day and month swapped": ("flights", "departure", swap_day_and_month),
    "UTC for local time": ("flights", "departure", lambda c: c + pd.Timedelta(hours=5)),
    "afternoon read as morning": (
        "flights",
        "departure",
        lambda c: c - pd.Timedelta(hours=12),
        lambda c: c.dt.hour > 12,
    ),
    "time of day lost": ("flights", "departure", lambda c: c.dt.normalize()),
    "moved to the first of the month": (
        "flights",
        "departure",
        lambda c: c - pd.to_timedelta(c.dt.day - 1, "D"),
    ),
    "weekends moved to Monday": (
        "flights",
        "departure",
        lambda c: c + pd.to_timedelta(7 - c.dt.day_of_week, "D"),
        lambda c: c.dt.day_of_week > 4,
    ),
}


def draw(table, column, change, can_touch, rng):
    a, b, _ = incidents.draw(table, incidents.nothing, rng, ROWS)
    possible = b[column].notna() & (can_touch(b[column]) if can_touch else True)
    rows = rng.permutation(b.index[possible])[: int(rng.uniform(0.02, 0.15) * ROWS)]
    b.loc[rows, column] = change(b.loc[rows, column])
    return a, b


def one_draw(with_peer, table, column, change, can_touch, rng):
    a, b = draw(table, column, change, can_touch, rng)
    outcomes = []
    plain = [kind for kind in bank.KINDS if not issubclass(kind, Inside)]
    for kinds in [bank.KINDS] + [plain] * with_peer:
        with patch.object(bank, "KINDS", kinds):
            result = two_sample_test(a, b, n_resamples=RESAMPLES, random_state=rng)
        first = result.findings[0].columns if result.findings else ()
        outcomes += [result.reject, column in first]
    return outcomes


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    args = parser.parse_args()
    if not args.data:
        parser.error("--data is needed")
    tables, n, runs = load_tables(args.data), 1 if args.quick else args.draws, []
    peers = ["Found without traits", "Named without traits"] * args.peers
    header(f"Faults in text and dates, {n} draws", "Fault", "Found", "Named", *peers)
    for k, (name, (table, *fault)) in enumerate(FAULTS.items()):
        task = partial(one_draw, args.peers, tables[table], *[*fault, None][:3])
        runs.append(repeat(task, n, first=1000 * k))
        row(name, *(f"{rate:.2f}" for rate in runs[-1].mean(axis=0)))
    row("**mean**", *cells(np.vstack(runs), 2))
    header(f"Untouched, {8 * n} draws", "Table", "False alarms")
    for name, table in tables.items():
        task = partial(one_draw, False, table, table.columns[0], lambda c: c, None)
        row(name, *cells(repeat(task, 8 * n)[:, 0]))


if __name__ == "__main__":
    main()
