"""Time and peak memory, beside pted, goodpoints' CTT and an earlier release."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pted
from common import (
    ALPHA,
    best_time,
    cells,
    header,
    make_parser,
    peak_megabytes,
    repeat,
    row,
)
from goodpoints.ctt import ctt
from sklearn.linear_model import LogisticRegression

from sklearn_kscore import (
    DensityLevelSet,
    DriftMonitor,
    KernelDivergence,
    KernelProjection,
    MinimumRiskSelector,
    ShrinkingBandwidthClassifier,
    closeness_test,
    importance_weights,
    shift_impact,
    two_sample_test,
)

MMD = KernelDivergence(measure="mmd")


def normals(n, d, m=None):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)), rng.normal(size=(m or n, d))


def compare(title, jobs, rounds):
    """Time the jobs in turns, so that a busy machine slows them all alike."""
    header(title, "Method", "Seconds", f"× {next(iter(jobs))}", "Peak MB")
    times = np.median(
        [[best_time(job, 1) for job in jobs.values()] for _ in range(rounds)], axis=0
    )
    for (name, job), seconds in zip(jobs.items(), times, strict=True):
        row(
            name,
            f"{seconds:.3g}",
            f"{seconds / times[0]:.2f}",
            f"{peak_megabytes(job):.0f}",
        )


def small(quick):
    for n, rounds in [(100, 1)] if quick else [(500, 15), (2000, 5)]:
        a, b = normals(n, 25)
        mixed = [
            pd.DataFrame(x[:, :20])
            .add_prefix("x")
            .assign(
                **{
                    f"c{j}": np.char.add("v", (2 * x[:, j] + 9).astype(int).astype(str))
                    for j in range(20, 25)
                }
            )
            for x in (a, b)
        ]
        jobs = {
            "pted": partial(pted.pted, a, b, permutations=999, two_tailed=False),
            "default test": partial(two_sample_test, a, b, random_state=0),
            "one MMD": partial(two_sample_test, a, b, estimator=MMD, random_state=0),
            "the samples differ": partial(two_sample_test, a, b + 0.2, random_state=0),
            "five columns are text": partial(two_sample_test, *mixed, random_state=0),
        }
        compare(f"{n} + {n} rows, 25 columns, 999 resamples", jobs, rounds)


TIMED = """
import time, numpy as np
from sklearn_kscore import *
rng = np.random.default_rng(0)
{}
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
TURNS = 3
ON_DASK = """
import dask, dask.array as da, distributed
dask.config.set({{"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}})
a, b = (
    da.random.default_rng(seed).normal(size=({}, 20), chunks=(250_000, 20))
    for seed in (0, 1)
)
client = distributed.Client(
    n_workers=2, threads_per_worker=1, memory_limit="1GB", host="127.0.0.1",
    dashboard_address=None,
)
"""


def against_release(quick, baseline):
    """Time this checkout and another one, each in processes of its own."""
    n, k = (10**4, 5) if quick else (10**6, 100)
    test, many = "two_sample_test(a, b, random_state=0)", "k_sample_test(*X)"
    samples = f"X = rng.normal(size=({k}, 300, 5))"
    jobs = {
        "default test, 1M × 20": (f"a, b = rng.normal(size=(2, {n // 2}, 20))", test),
        "the same on Dask, 3M × 20": (ON_DASK.format(3 * n // 2), test),
        "`k_sample_test`, 100 × 300 × 5": (samples, many),
        "the same, if one sample differs": (f"{samples}; X[0] += 1", many),
    }
    header("Seconds", "Call", "Now", "Baseline", "Ratio")
    for name, job in jobs.items():
        command = [sys.executable, "-c", TIMED.format(*job)]
        run = partial(subprocess.check_output, env=os.environ | {"PYTHONPATH": ""})
        folders = Path(__file__).parents[1], baseline
        turns = [[float(run(command, cwd=f)) for f in folders] for _ in range(TURNS)]
        now, then = np.min(turns, axis=0)
        row(name, f"{now:.3g}", f"{then:.3g}", f"{now / then:.2f}")


def tenfold(quick):
    def jobs(n, d):
        X, shifted = normals(n, d)
        y = X[:, 0] + X[:, 1] ** 2 > 1
        shifted[:, 0] += 0.3
        model = LogisticRegression().fit(X[::2], y[::2])
        return {
            "learned projection": partial(KernelProjection("learned").fit, X, y),
            "joint selector": partial(
                MinimumRiskSelector(5, strategy="joint").fit, X, y
            ),
            "`closeness_test`": partial(closeness_test, X, shifted),
            "`shift_impact`": partial(shift_impact, model, X, y, shifted),
            "`importance_weights`": partial(importance_weights, X, shifted),
            "monitor, 30 windows": partial(DriftMonitor(n // 30).fit, X),
            "monitor, 100 rows a window": partial(DriftMonitor(100).fit, X),
        }

    n = 3000
    shapes = [(n, 10)] if quick else [(n, 10), (10 * n, 10), (n, 100)]
    header("Seconds and peak MB", "Call", *(f"{n:,} × {d}" for n, d in shapes))
    tables = [jobs(*shape) for shape in shapes]
    for name in tables[0]:
        own = [table[name] for table in tables]
        row(
            name, *(f"{best_time(j, 1):.2g} s, {peak_megabytes(j):.0f} MB" for j in own)
        )


def estimators(quick):
    X = normals(2000 if quick else 20_000, 50)[0]
    select = MinimumRiskSelector("auto", target="classes").fit
    jobs = {
        '`k="auto"` on 3,000 × 50, with 30 and 300 classes': [
            partial(select, X[:3000], np.arange(len(X[:3000])) % k) for k in (30, 300)
        ],
        "`DensityLevelSet` on 2,000 and 20,000 × 5": [
            partial(DensityLevelSet().fit, X[:n, :5]) for n in (2000, 20_000)
        ],
    }
    header("Seconds", "Call", "Smaller", "Larger", "Ratio")
    for name, pair in jobs.items():
        few, many = (best_time(job, 1 if quick else 3) for job in pair)
        row(name, f"{few:.2g}", f"{many:.2g}", f"{many / few:.1f}")


def memory(quick):
    rng, n = np.random.default_rng(0), 10 if quick else 1
    a, b = normals(500, 20_000 // n)
    b[:, 0] += 1
    text = pd.DataFrame(rng.integers(50, size=(5000 // n, 100))).map("v{}".format)
    codes = pd.DataFrame(rng.integers(5000, size=(20_000 // n, 2))).map("v{}".format)
    X = rng.normal(size=(20_000 // n, 5))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    jobs = {
        "default test, 1,000 × 20,000 numbers": partial(two_sample_test, a, b),
        "default test, 5,000 × 100 text columns": partial(
            two_sample_test, text[::2], text[1::2]
        ),
        "default test, 20,000 × 2 columns of 5,000 categories": partial(
            two_sample_test, codes[::2], codes[1::2]
        ),
        "classifier with the logistic loss, 20,000 rows": partial(
            ShrinkingBandwidthClassifier("logistic").fit, X, y
        ),
    }
    header("Memory", "Call", "Peak MB above the data")
    for name, job in jobs.items():
        row(name, f"{peak_megabytes(job):.0f}")


def large(quick):
    n = 4 ** (6 if quick else 9)
    a, b = normals(n, 10)
    jobs = {
        "CTT": partial(ctt, a, b, 2, lam=4.2),
        "default test": partial(two_sample_test, a, b),
    }
    compare(f"{n:,} + {n:,} rows, 10 columns", jobs, 1 if quick else 3)


def growth(quick):
    header("Growth", "Call", "Rows", "Columns", "Seconds", "Peak MB above the data")
    shapes = [(n, n, 20) for n in (600, 601, 1000, 1001, 5000, 50_000)]
    shapes += [(1_000_000, 200, 20), (50_000, 50_000, 200), (500, 500, 2500)]
    for n, m, d in shapes[:1] if quick else shapes:
        job = partial(two_sample_test, *normals(n, d, m))
        row(
            "default test",
            f"{n:,} + {m:,}",
            d,
            f"{best_time(job, 1 + 2 * (n < 5000)):.2g}",
            f"{peak_megabytes(job):.0f}",
        )


def against_ctt(change, n, rng):
    a, b = rng.normal(size=(2, n, 10))
    b = b * change.get("scale", 1) + change.get("shift", 0)
    seeds = dict(
        zip(
            ["null_seed", "statistic_seed"],
            rng.integers(2**31, size=2).tolist(),
            strict=True,
        )
    )
    ours = two_sample_test(a, b, n_resamples=199, random_state=rng)
    return ours.reject, ctt(a, b, 2, lam=4.2, alpha=ALPHA, **seeds).rejects


def large_power(quick):
    n = 4 ** (6 if quick else 7)
    header(f"Power at {n:,} + {n:,} rows", "Change", "Runs", "Default", "CTT")
    changes = {
        "every mean + 0.011": ({"shift": 0.011}, 40),
        # The closest contest needs the most runs.
        "one mean + 0.035": ({"shift": 0.035 * np.eye(10)[0]}, 160),
        "scale × 1.009": ({"scale": 1.009}, 40),
    }
    for name, (change, runs) in changes.items():
        found = repeat(partial(against_ctt, change, n), 2 if quick else runs)
        row(name, len(found), *cells(found, 2))


def checkerboard(rng, n):
    rows = rng.random((3 * n, 2))
    is_black = np.floor(24 * rows).sum(axis=1) % 2 == 0
    return rng.random((n, 2)), rows[is_black | (rng.random(3 * n) < 0.35)][:n]


def small_cluster(rng, n):
    a, b = rng.normal(size=(2, n, 10))
    b[:25] = rng.normal(size=10) + 0.2 * b[:25]
    return a, b


def blobs(rng, n):
    a, b = rng.normal(size=(2, n, 2))
    b[:, 1] = 0.45 * b[:, 0] + np.sqrt(1 - 0.45**2) * b[:, 1]
    return (x + 8 * rng.integers(7, size=(n, 2)) for x in (a, b))


def both_sides(problem, rng):
    options = {"n_resamples": 99, "random_state": rng}
    a, b = problem(rng, 2500)
    return [
        two_sample_test(a, b, n_landmarks=n, **options).reject for n in (None, "auto")
    ]


def switch(quick):
    runs = 2 if quick else 30
    header(
        f"Power at 2,500 + 2,500 rows, {runs} runs",
        "Problem",
        "Exact kernel",
        "Default",
    )
    for problem in checkerboard, small_cluster, blobs:
        row(problem.__name__, *cells(repeat(partial(both_sides, problem), runs), 2))


def main():
    parts = small, large, growth, tenfold, estimators, memory, large_power, switch
    parts = {part.__name__: part for part in parts}
    parser = make_parser(__doc__, data=False)
    parser.add_argument("--only", choices=parts, nargs="*", default=list(parts))
    parser.add_argument("--baseline", type=Path, help="a checkout of release 0.3.0")
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.quick)
    if args.baseline:
        against_release(args.quick, args.baseline)


if __name__ == "__main__":
    main()
