"""Incidents planted in real tables: how often they are found, and rightly named."""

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
    parts = ["incidents", "more", "untouched", "effect"]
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
