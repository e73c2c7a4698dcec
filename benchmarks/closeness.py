"""Error rates of closeness, copying, tolerance and the pairs among many samples."""

from functools import partial

import incidents
import pandas as pd
from common import ALPHA, cells, header, make_parser, repeat, row
from findings import gaussian_copula
from scipy import stats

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


def fresh_rows_that_repeat(rng):
    a, b, holdout = rng.poisson(1.5, (3, 500, 4))
    result = closeness_test(a, b, holdout=holdout, n_resamples=99, random_state=rng)
    return result.copying_pvalue <= ALPHA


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
    n = 2 if args.quick else 300
    header(f"Wrong claims, {n} runs", "Case", "Rate")
    for case in (
        share_at_margin,
        shift_at_margin,
        fresh_rows_that_repeat,
        moved_rows_at_tolerance,
        equal_pairs_beside_an_odd_sample,
    ):
        row(case.__name__, *cells(repeat(case, n)))
    if args.data:
        header("Adult, 10 runs", "b", "Close", "Gap", "Copying found", "Copied share")
        adult = incidents.load(args.data, "adult")
        for maker in "fresh rows", "Gaussian copula", "10% noisy copies":
            row(maker, *cells(repeat(partial(on_adult, adult, maker), 10)))


if __name__ == "__main__":
    main()
