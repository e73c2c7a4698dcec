"""Incidents planted in real tables, and natural splits: what the first finding says."""

from functools import partial

import incidents
import more_incidents
import numpy as np
import pandas as pd
import peers
from common import ALPHA, cells, header, make_parser, repeat, row
from scipy import stats

from sklearn_kscore import two_sample_test

RESAMPLES = 199
OURS = "Found", "Named"
PEERS = "Per column", "Per column, named", "Boosted trees", "Energy", "MMD-FUSE"
# Tables that are split by their own categories, and the most rows of each sample.
SPLIT_TABLES = (
    *incidents.TABLES,
    *("cardio", "electricity", "flights", "lalonde", "penguins", "wine_red_white"),
)
SPLIT_ROWS, FEWEST_SPLIT_ROWS = 1000, 50


def is_named(result, touched):
    """Whether the first finding names a touched column, or else copies."""
    if not result.findings:
        return False
    first = result.findings[0]
    return (
        bool(set(first.columns) & set(touched)) if touched else first.kind == "copies"
    )


def one_draw(table, incident, with_peers, rng):
    a, b, touched = incidents.draw(table, incident, rng)
    result = two_sample_test(a, b, n_resamples=RESAMPLES, random_state=rng)
    outcomes = [result.reject, is_named(result, touched)]
    if with_peers:
        (pvalue, first), arrays = peers.per_column(a, b), peers.standardised(a, b)
        outcomes += [
            pvalue <= ALPHA,
            pvalue <= ALPHA and first in touched,
            peers.boosted_trees(a, b, rng) <= ALPHA,
            peers.energy(*arrays, RESAMPLES, rng) <= ALPHA,
            peers.mmd_fuse(*arrays, RESAMPLES, rng) <= ALPHA,
        ]
    return outcomes


def incident_table(title, tables, kinds, draws, with_peers):
    header(f"{title}, {draws} draws per table", "Incident", *OURS, *PEERS * with_peers)
    runs = []
    for k, incident in enumerate(kinds):
        tasks = (partial(one_draw, table, incident, with_peers) for table in tables)
        runs.append(np.vstack([repeat(task, draws, first=1000 * k) for task in tasks]))
        row(incident.__name__, *(f"{rate:.2f}" for rate in runs[-1].mean(axis=0)))
    row("**mean**", *cells(np.vstack(runs), 2))


def natural_splits(table):
    """Yield each column with at most 20 values, and its commonest value."""
    for name, column in table.items():
        counts = column.value_counts()
        if len(counts) <= 20 and len(table) - counts.iloc[0] >= FEWEST_SPLIT_ROWS:
            yield name, counts.index[0]


def split(table, name, value, rng):
    """Return some rows with that value and some without, and drop its column."""
    is_first, rest = table[name] == value, table.drop(columns=name)
    parts = rest[is_first], rest[~is_first]
    return [part.sample(min(len(part), SPLIT_ROWS), random_state=rng) for part in parts]


def column_difference(a, b):
    """The Kolmogorov-Smirnov statistic of numbers, or the total variation of text."""
    if pd.api.types.is_numeric_dtype(a):
        return stats.ks_2samp(a.dropna(), b.dropna(), method="asymp").statistic
    first, second = (c.value_counts(normalize=True, dropna=False) for c in (a, b))
    return first.sub(second, fill_value=0).abs().sum() / 2


def leads_with_largest(findings, a, b):
    """Whether the first finding is about one column that differs nearly the most."""
    sizes = {name: column_difference(a[name], b[name]) for name in a}
    first = findings[0].columns if findings else ()
    return len(first) == 1 and sizes[first[0]] >= 0.7 * max(sizes.values())


def one_split(table, name, value, rng):
    a, b = split(table, name, value, rng)
    result = two_sample_test(a, b, n_resamples=RESAMPLES, random_state=rng)
    return result.reject, leads_with_largest(result.findings, a, b)


def split_table(folder, names):
    header("Natural splits", "Table", "Splits", "Rejected", "Led by the largest")
    totals = np.zeros(3, int)
    for name in names:
        table = load_for_splits(folder, name)
        tasks = (partial(one_split, table, *by) for by in natural_splits(table))
        runs = np.vstack([repeat(task, 1, first=i) for i, task in enumerate(tasks)])
        counts = np.array([len(runs), *runs.sum(axis=0)], int)
        row(name, *counts)
        totals += counts
    row("**all**", *totals)


def load_for_splits(folder, name):
    table = incidents.load(folder, name)
    if "date" in table:  # as a number, so that it has a Kolmogorov-Smirnov statistic
        table["date"] = pd.to_datetime(table["date"]).dt.day_of_year
    return table


def gaussian_copula(table, rng):
    """Draw rows with the table's own columns, and the correlations of their ranks."""
    ordered = {name: column.sort_values().to_numpy() for name, column in table.items()}
    ranks = table.rank(na_option="bottom").to_numpy()
    correlations = np.corrcoef(stats.norm.ppf(ranks / (len(table) + 1)).T)
    normal = rng.multivariate_normal(np.zeros(table.shape[1]), correlations, len(table))
    places = (stats.norm.cdf(normal) * len(table)).astype(int).clip(0, len(table) - 1)
    return pd.DataFrame(
        {c: ordered[c][at] for c, at in zip(table, places.T, strict=True)}
    )


def effects(table, rng):
    a, rest, _ = incidents.draw(table, incidents.nothing, rng, 2000)
    b = gaussian_copula(rest, rng)
    result = two_sample_test(a, b, n_resamples=RESAMPLES, random_state=rng)
    return result.effect_size, peers.boosted_effect(a, b)


def main():
    parser = make_parser(__doc__)
    parts = ["incidents", "more", "splits", "untouched", "effect"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    args = parser.parse_args()
    if not args.data:
        parser.error("--data is needed")
    tables = {name: incidents.load(args.data, name) for name in incidents.TABLES}
    n = 1 if args.quick else args.draws
    for part, module in ("incidents", incidents), ("more", more_incidents):
        if part in args.only:
            incident_table(part, tables.values(), module.INCIDENTS, n, args.peers)
    if "splits" in args.only:
        split_table(args.data, ["penguins"] if args.quick else SPLIT_TABLES)
    if "untouched" in args.only:
        header(f"Untouched, {30 * n} draws", "Table", "False alarms")
        for name, table in tables.items():
            runs = repeat(partial(one_draw, table, incidents.nothing, False), 30 * n)
            row(name, *cells(runs[:, 0]))
    if "effect" in args.only:
        header("Against a Gaussian copula", "Table", "Effect size", "Boosted trees")
        for name, table in tables.items():
            row(name, *cells(repeat(partial(effects, table), max(n // 2, 2)), 2))


if __name__ == "__main__":
    main()
