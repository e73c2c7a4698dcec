"""Things that go wrong with real tables, to plant in a random part of any data frame.

`draw(table, incident, rng)` returns two samples and the truth: the columns that were
touched. Each incident picks its own columns at random, so no table favours one method.
"""

import numpy as np
import pandas as pd
from common import data_file

TABLES = ("adult", "diamonds", "lending_club", "wa_churn")


def load(folder, name):
    return pd.read_csv(data_file(folder, "extra", f"{name}.csv.gz"))


def measured(t, r, size=None):
    """Choose among the numeric columns with many values and no usual one."""
    shares = {c: t[c].value_counts(normalize=True) for c in t.select_dtypes("number")}
    return r.choice(
        [c for c, s in shares.items() if len(s) > 20 and s.iloc[0] < 0.5],
        size,
        replace=False,
    )


def segment(t, r, low=0.06, high=0.3):
    """Choose a text column's value that a modest share of the rows has."""
    shares = {
        c: t[c].value_counts(normalize=True) for c in t.select_dtypes(exclude="number")
    }
    options = [(c, v) for c, s in shares.items() for v in s.index[s.between(low, high)]]
    column, value = options[r.integers(len(options))]
    return column, (t[column] == value).to_numpy()


def some(t, r, share):
    return r.random(len(t)) < share


def shift(t, r):
    c = measured(t, r)
    t[c] = (
        t[c]
        .quantile(
            np.clip(t[c].rank(pct=True).fillna(0.5) + 0.04 * some(t, r, 0.9), 0, 1),
            interpolation="nearest",
        )
        .to_numpy()
        + 0 * t[c]
    )
    return t, [c]


def segment_shift(t, r):
    c, (by, rows) = measured(t, r), segment(t, r)
    rows = rows & some(t, r, 0.05 / rows.mean())
    t.loc[rows, c] = r.choice(t[c].nlargest(len(t) // 5), rows.sum())
    return t, [c, by]


def broken_join(t, r):
    links = t.select_dtypes("number").corr("spearman").abs().fillna(0)
    c = r.choice((links - np.eye(len(links))).max().nlargest(3).index)
    rows = some(t, r, 0.12)
    t.loc[rows, c] = r.permutation(t.loc[rows, c].to_numpy())
    return t, [c]


def scrambled_category(t, r):
    c, rows = segment(t, r)[0], some(t, r, 0.3)
    t.loc[rows, c] = r.permutation(t.loc[rows, c].to_numpy())
    return t, [c]


def new_category(t, r):
    c = segment(t, r)[0]
    t.loc[some(t, r, 0.012), c] = "never seen"
    return t, [c]


def sentinel(t, r):
    c = measured(t, r)
    t.loc[some(t, r, 0.012), c] = -999
    return t, [c]


def filled_with_median(t, r):
    c = measured(t, r)
    t.loc[some(t, r, 0.04), c] = t[c].quantile(0.5, interpolation="nearest")
    return t, [c]


def rounding(t, r):
    c, rows = measured(t, r), some(t, r, 0.15)
    step = 10 ** np.floor(np.log10(t[c].std()))
    t.loc[rows, c] = ((t.loc[rows, c] / step).round() * step).round(9)
    return t, [c]


def clipping(t, r):
    c = measured(t, r)
    t[c] = t[c].clip(upper=t[c].quantile(0.98, interpolation="nearest"))
    return t, [c]


def wrong_unit(t, r):
    c = measured(t, r)
    t.loc[some(t, r, 0.025), c] *= 2.2
    return t, [c]


def duplicates(t, r):
    rows = np.arange(len(t))
    rows[: len(t) // 25] = r.integers(len(t) // 25, len(t), len(t) // 25)
    return t.iloc[r.permutation(rows)], []


def selection(t, r):
    (by, rows), c = segment(t, r, 0.2, 0.6), measured(t, r)
    return t[~(rows & (t[c] > t[c].median()).to_numpy() & some(t, r, 0.4))], [c, by]


INCIDENTS = [
    shift,
    segment_shift,
    broken_join,
    scrambled_category,
    new_category,
    sentinel,
    filled_with_median,
    rounding,
    clipping,
    wrong_unit,
    duplicates,
    selection,
]


def nothing(t, r):
    return t, []


def draw(table, incident, rng, rows=1000):
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    table = table.iloc[rng.choice(len(table), 2 * rows, replace=False)].reset_index(
        drop=True
    )
    b, touched = incident(table[rows:].reset_index(drop=True), rng)
    return table[:rows], b, [str(c) for c in touched]


STREAM_INCIDENTS = [
    sentinel,
    new_category,
    filled_with_median,
    wrong_unit,
    broken_join,
    duplicates,
]


def stream(table, rng, past=60, new=36):
    """Days of flights: a history, new days, and the dates of the broken ones.

    Every other new day gets an incident. The days are drawn at random from one year, so
    the untouched new days are as ordinary as the past ones.
    """
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    days = [day.reset_index(drop=True) for _, day in table.groupby(table.pop("date"))]
    dates, parts = pd.date_range("2013-01-01", periods=past + new), []
    for i, k in enumerate(rng.permutation(len(days))[: past + new]):
        is_broken = i >= past and (i - past) % 2
        incident = (
            STREAM_INCIDENTS[i // 2 % len(STREAM_INCIDENTS)] if is_broken else nothing
        )
        parts.append(incident(days[k], rng)[0].assign(date=dates[i]))
    return (
        pd.concat(parts[:past], ignore_index=True),
        pd.concat(parts[past:], ignore_index=True),
        dates[past + 1 :: 2],
    )
