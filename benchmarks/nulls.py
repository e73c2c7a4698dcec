"""False alarms on samples that do not differ.

Each kind of data is a function that returns a, b and keyword arguments.
"""

from functools import partial

import designs
import numpy as np
import pandas as pd
from common import cells, header, make_parser, repeat, row
from scipy.signal import lfilter
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_kscore import KernelDivergence, two_sample_test

test = partial(two_sample_test, n_resamples=399)


def gaussian(rng):
    return *rng.normal(size=(2, 150, 10)), {}


def heavy_tailed(rng):
    return *rng.standard_cauchy((2, 60, 5)), {}


def discrete(rng):
    return *rng.poisson(0.5, (2, 60, 6)), {}


def repeated_rows(rng):
    return *rng.normal(size=(12, 4))[rng.integers(12, size=(2, 60))], {}


def mixed_frames(rng):
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(160) < 0.2, np.nan, rng.lognormal(size=160)),
            "kind": rng.choice(["a", "b", "c", None], 160, p=[0.6, 0.25, 0.05, 0.1]),
            "flag": rng.random(160) < 0.3,
            "day": np.datetime64("2020-01-01") + rng.integers(365, size=160),
            # In order, the IDs would differ between the halves, in their length.
            "id": [f"row {i}" for i in rng.permutation(160)],
        }
    )
    return frame[:80], frame[80:], {}


def unequal_sizes(rng):
    return rng.exponential(size=(15, 5)), rng.exponential(size=(200, 5)), {}


def wide(rng):
    return *rng.normal(size=(2, 10, 1000)), {}


def _subjects(rng, sizes, n_first):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = rng.normal(size=(len(sizes), 4))[groups] + rng.normal(size=(len(groups), 4))
    return rows[groups < n_first], rows[groups >= n_first], {"groups": groups}


def grouped(rng):
    return _subjects(rng, [20] * 12, 6)


def small_groups_against_large(rng):
    return _subjects(rng, [2] * 6 + [20] * 24, 6)


def paired(rng):
    subjects = 3 * rng.normal(size=(40, 4))
    return *(subjects + rng.normal(size=(2, 40, 4))), {"strata": np.tile(range(40), 2)}


def confounded_sites(rng, scale=1):
    sites = np.repeat([0, 1, 2, 0, 1, 2], scale * np.array([50, 20, 10, 10, 20, 50]))
    rows = rng.normal(size=(len(sites), 4)) * (1 + sites[:, None]) + 2 * sites[:, None]
    return *np.split(rows, 2), {"strata": sites}


def own_divergence(rng):
    return *rng.exponential(size=(2, 40, 4)), {"estimator": KernelDivergence("fisher")}


def own_classifier(rng):
    return *rng.exponential(size=(2, 40, 4)), {"estimator": LogisticRegression()}


def own_pipeline(rng):
    selecting = make_pipeline(SelectKBest(k=10), KernelDivergence())
    return *rng.normal(size=(2, 15, 500)), {"estimator": selecting, "n_resamples": 19}


def large_sorted(rng):
    a, b = rng.normal(size=(2, 3000, 3))
    return a[np.argsort(a[:, 0])], b[np.argsort(-b[:, 0])], {}


def large_lopsided(rng):
    return rng.exponential(size=(20_000, 3)), rng.exponential(size=(40, 3)), {}


def large_grouped(rng):
    return _subjects(rng, rng.integers(1, 6, size=2000), 800)


def large_confounded_sites(rng):
    return confounded_sites(rng, 40)


def _lazy_series(rng, correlation):
    rows = lfilter([1], [1, -correlation], rng.normal(size=(100_000, 2)), axis=0)
    times = pd.date_range("2020", periods=len(rows), freq="min")
    return pd.DataFrame(rows, columns=["x", "y"]).assign(time=times)


def _on_dask(*frames):
    import dask.dataframe as dd

    return (dd.from_pandas(frame.reset_index(drop=True), 2) for frame in frames)


def dask_series(rng):
    rows = _lazy_series(rng, 0.7).drop(columns="time")
    return *_on_dask(rows[:50_000], rows[50_000:]), {}


def dask_shuffled_series(rng):
    rows = _lazy_series(rng, 0.99)
    halves = (
        half.sample(frac=1, random_state=rng) for half in (rows[:50_000], rows[50_000:])
    )
    return *_on_dask(*halves), {}


def dask_shared_subjects(rng):
    a, b, options = _subjects(rng, [30] * 1400, 700)
    rows = pd.DataFrame(np.r_[a, b][:, :2], columns=["x", "y"])
    rows["id"] = options["groups"]
    is_first = (rows["id"] < 700) != (rng.random(len(rows)) < 0.1)
    return *_on_dask(rows[is_first], rows[~is_first]), {"groups": "id"}


def short_series(rng):
    return *lfilter([1], [1, -0.95], rng.normal(size=(2, 700, 4)), axis=1)[:, 500:], {}


SMALL = [
    gaussian, heavy_tailed, discrete, repeated_rows, mixed_frames, unequal_sizes, wide,
    grouped, small_groups_against_large, paired, confounded_sites,
    own_divergence, own_classifier, own_pipeline, short_series,
]  # fmt: skip
LARGE = [large_sorted, large_lopsided, large_grouped, large_confounded_sites]
LAZY = [dask_series, dask_shuffled_series, dask_shared_subjects]


def false_alarms(null, rng):
    a, b, options = null(rng)
    result = test(a, b, random_state=rng, **options)
    return result.reject, bool(result.findings), result.effect_size_interval[0] > 0


def null_table(kinds, repetitions):
    names = "Rejects", "Some finding", "Interval above 0"
    header(f"False alarms, {repetitions} runs", "Data", *names)
    for null in kinds:
        row(null.__name__, *cells(repeat(partial(false_alarms, null), repetitions)))


def under_design(draw, change, estimator, rng):
    a, b, options = draw(rng, change)
    try:
        result = test(
            a, b, n_resamples=199, estimator=estimator, random_state=rng, **options
        )
    except ValueError:  # too few blocks
        return False, False, True
    return result.reject, result.effect_size_interval[0] > 0, False


def design_table(title, draws, repetitions, estimator=None):
    names = "False alarms", "Interval above 0", "Refused", "Power"
    n_changed = max(repetitions // 10, 2)
    header(f"{title}, {repetitions} and {n_changed} runs", "Design", *names)
    rates = []
    for name, draw in draws.items():
        null = repeat(partial(under_design, draw, 0, estimator), repetitions)
        changed = repeat(partial(under_design, draw, 1, estimator), n_changed)
        rates.append([*null.mean(axis=0), changed[:, 0].mean()])
        row(name, *(f"{rate:.3f}" for rate in rates[-1]))
    row("**mean**", *(f"{rate:.3f}" for rate in np.mean(rates, axis=0)))


def main():
    parser = make_parser(__doc__, data=False)
    parts = ["small", "large", "lazy", "designs", "others", "divergence"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--repetitions", type=int, default=500)
    args = parser.parse_args()
    n = 2 if args.quick else args.repetitions
    if "small" in args.only:
        null_table(SMALL, n)
    if "large" in args.only:
        null_table(LARGE, max(3 * n // 10, 2))
    if "lazy" in args.only:
        null_table(LAZY, max(3 * n // 10, 2))
    reference = designs.SERIES | designs.ADJUSTED | designs.WEIGHTED
    if "designs" in args.only:
        design_table("Series, covariates and weights", reference, n)
    if "others" in args.only:
        design_table("Other designs", designs.OTHERS, n)
    if "divergence" in args.only:
        design_table("With KernelDivergence()", reference, n, KernelDivergence())


if __name__ == "__main__":
    main()
