"""Write tests/pickles/0.3.0-extras.pickle.gz: what that release's first file misses.

It stores findings in text and dates, those of each search for closeness, and a monitor
with a season and a lasting change. Run it with release 0.3.0 installed.
"""

import gzip
import pickle

import numpy as np
from pickle_0_2_0_extras import TESTS, rng

import sklearn_kscore as ks


def parcels(n):
    rows = np.empty((n, 3), dtype=object)
    rows[:, 0] = [f"NO-{code:05}" for code in rng.integers(100_000, size=n)]
    words = "late early lost fine wet heavy small fragile".split()
    rows[:, 1] = [" ".join(rng.choice(words, 4)) for _ in range(n)]
    hours = np.datetime64("2025-01-01T00") + 24 * rng.integers(300, size=n)
    rows[:, 2] = (hours + rng.integers(8, 18, n)).astype("M8[s]").astype(str)
    return rows


def in_text_and_dates():
    b = parcels(400)
    b[:80, 0] = [code.lower() for code in b[:80, 0]]
    b[80:160, 1] = [text.replace("late", "torn") for text in b[80:160, 1]]
    b[160:240, 2] = [time[:11] + "03:00:00" for time in b[160:240, 2]]
    result = ks.two_sample_test(parcels(400), b, random_state=0)
    yield from ((f, b[::3]) for f in result.findings if f.shares)
    monitor = ks.DriftMonitor(50, alpha=0.1, random_state=0).fit(parcels(1000))
    yield from ((monitor, b), (monitor.scan(b), b))


def of_closeness():
    a, tied, crossed, late, coded = rng.normal(size=(5, 1500, 3))
    tied[:, 2] = np.copysign(tied[:, 2], tied[:, 0] * tied[:, 1])
    crossed[:, 1] = np.copysign(crossed[:, 1], crossed[:, 0])
    close, codes = a.copy(), a.copy()
    close[:, 1], late[:, 1] = (
        a[:, 0] + a[:, 1] / 50,
        late[:, 0] + late[:, 1] / 50 + 0.03,
    )
    codes[:, 0], coded[:, 0] = (
        rng.integers(30, size=1500),
        2 * rng.integers(15, size=1500),
    )
    banded = rng.normal(size=(9000, 3))
    banded = banded[np.sin(3 * banded[:, 0]) * (banded[:, 1] > -0.5) > banded[:, 2] / 4]
    for first, b in (a, tied), (a, crossed), (close, late), (codes, coded), (a, banded):
        result = ks.closeness_test(first, b[:1500], random_state=0)
        yield from ((finding, b[:100]) for finding in result.findings[:2])


def with_a_season():
    window = np.repeat(np.arange(70), 40)
    rows = rng.normal(size=(len(window), 2))
    rows[:, 0] += 2 * (window % 7 > 4)
    rows[:, 1] += 2 * (window > 35)
    monitor = ks.DriftMonitor(40, alpha=0.1, season=7, random_state=0).fit(rows)
    new = rows[-280:] * [1, 3]
    yield from ((monitor, new), (monitor.scan(new), new))


if __name__ == "__main__":
    from test_pickles import answer

    pairs = [*in_text_and_dates(), *of_closeness(), *with_a_season()]
    entries = [(thing, rows, answer(thing, rows)) for thing, rows in pairs]
    with (TESTS / "pickles" / "0.3.0-extras.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries, protocol=5), mtime=0))
