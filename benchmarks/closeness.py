"""Error rates of closeness, copying, tolerance and the pairs among many samples."""

from functools import partial

import incidents
import numpy as np
import pandas as pd
from common import ALPHA, cells, header, make_parser, repeat, row
from findings import gaussian_copula
from scipy import signal, stats

from sklearn_kscore import closeness_test, k_sample_test, two_sample_test

MARGIN = 0.05


def share_at_margin(rng):
    return closeness_test(
        rng.random(2000) < 0.3, rng.random(2000) < 0.3 + MARGIN
    ).is_close


def shift_at_margin(rng):
    a, b = rng.normal(size=(2, 5000, 2))
    b[:, 0] += 2 * stats.norm.ppf(0.5 + MARGIN / 2)
    return closeness_test(a, b, random_state=rng).is_close


def set_at_margin(rng, n_values=20):
    shares = np.full(n_values, 1 / n_values)
    tilted = shares * np.tile([1 - 2 * MARGIN, 1 + 2 * MARGIN], n_values // 2)
    a, b = (
        np.char.add("id", rng.choice(n_values, 7500, p=p).astype(str))
        for p in (shares, tilted)
    )
    return closeness_test(a, b, random_state=rng).is_close


def large_set_at_margin(rng):
    return set_at_margin(rng, 300)


def three_columns_at_margin(rng):
    a, b = rng.normal(size=(2, 7500, 4))
    tied = np.abs(b[:, 2]) * np.sign(b[:, 0] * b[:, 1])
    b[:, 2] = np.where(rng.random(7500) < 2 * MARGIN, tied, b[:, 2])
    return closeness_test(a, b, random_state=rng).is_close


def stretches(rng, memory, rows=5000):
    noise = np.sqrt(1 - memory**2) * rng.normal(size=(2 * rows + 2000, 2))
    return np.split(signal.lfilter([1], [1, -memory], noise, axis=0)[2000:], 2)


def series_at_margin(rng):
    a, b = stretches(rng, 0.5, 10_000)
    b[:, 0] += 2 * stats.norm.ppf(0.5 + MARGIN / 2)
    return closeness_test(a, b, random_state=rng).is_close


def one_slow_series(rng):
    result = closeness_test(*stretches(rng, 0.99), random_state=rng)
    return result.gap_interval[0] > 0


def fresh_rows(rng):
    """Rows and rare values repeat by chance, and b has a column in other units."""
    a, b, holdout = rng.poisson(1.5, (3, 100, 4)) * 1.0
    for table in a, b, holdout:
        table[:, 0] = rng.integers(300, size=100)
    b[:, 1] *= 100
    result = closeness_test(
        a, b, holdout=holdout[:60], n_resamples=99, random_state=rng
    )
    text = str(result)
    return result.copying_pvalue <= ALPHA, "reuses" in text, "holdout differs" in text


def halves(table, rng):
    rows = table.sample(15_000, random_state=rng)
    result = closeness_test(rows[:7500], rows[7500:], random_state=rng)
    return result.is_close, result.gap, result.gap_interval[1]


def moved_rows_at_tolerance(rng):
    a, b = rng.normal(size=(2, 400, 2))
    b[rng.random(400) < 0.1, 0] += 20
    return two_sample_test(a, b, tolerance=0.1, n_resamples=99, random_state=rng).reject


def equal_pairs_beside_an_odd_sample(rng):
    samples = rng.exponential(size=(7, 40, 2))
    samples[0] = 5 * samples[0] + 2
    result = k_sample_test(*samples, n_resamples=199, random_state=rng)
    return any(p <= ALPHA for pair, p in result.pair_pvalues.items() if 0 not in pair)


def on_adult(table, maker, rng):
    rows = table.sample(30_000, random_state=rng)
    a, b, holdout = rows[:10_000], rows[10_000:20_000], rows[20_000:]
    if maker == "Gaussian copula":
        b = gaussian_copula(a, rng)
    elif maker == "10% noisy copies":
        noise = rng.normal(0, 0.02 * a.fnlwgt.std(), 1000).round()
        b = pd.concat([b[1000:], a[:1000].assign(fnlwgt=a.fnlwgt[:1000] + noise)])
    result = closeness_test(a, b, holdout=holdout, n_resamples=199, random_state=rng)
    return (
        result.is_close,
        result.gap,
        result.copying_pvalue <= ALPHA,
        result.copied_share,
    )


def main():
    args = make_parser(__doc__).parse_args()
    header("Wrong claims", "Case", "Runs", "Rate")
    for case, n in (
        (share_at_margin, 300),
        (shift_at_margin, 50),
        (set_at_margin, 100),
        (large_set_at_margin, 100),
        (three_columns_at_margin, 30),
        (series_at_margin, 50),
        (one_slow_series, 100),
        (moved_rows_at_tolerance, 300),
        (equal_pairs_beside_an_odd_sample, 300),
    )[: 2 if args.quick else None]:
        n = 2 if args.quick else n
        row(case.__name__, n, *cells(repeat(case, n)))
    header("False alarms, 50 runs", "Copying", "A column is named", "Holdout differs")
    row(*cells(repeat(fresh_rows, 2 if args.quick else 50)))
    if args.data:
        header("Halves of 15,000 rows, 4 runs", "Table", "Close", "Gap", "Upper bound")
        for name in "adult", "diamonds", "electricity", "flights":
            row(
                name,
                *cells(repeat(partial(halves, incidents.load(args.data, name)), 4)),
            )
        header("Adult, 1 run", "b", "Close", "Gap", "Copying found", "Copied share")
        adult = incidents.load(args.data, "adult")
        for maker in "fresh rows", "Gaussian copula", "10% noisy copies":
            (figures,) = repeat(partial(on_adult, adult, maker), 1)
            row(maker, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main()
