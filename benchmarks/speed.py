"""Time and peak memory, beside pted, goodpoints' CTT and an earlier release."""

import os
import subprocess
import sys
import time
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

from sklearn_kscore import ShrinkingBandwidthClassifier, two_sample_test

# By default, Dask's workers hand every freed array back to the system, which is slow.
TRIM_THRESHOLD = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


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


def against_release(quick, baseline):
    """Time this checkout and another one, each in processes of its own."""
    n = 10**4 if quick else 10**6
    million = f"X, y = rng.normal(size=({n}, 20)), np.arange({n}) % 2"
    jobs = {
        "default test, 1M × 20": (
            million,
            "two_sample_test(*np.split(X, 2), random_state=0)",
        ),
        "`KernelDivergence().fit`, 1M × 20": (million, "KernelDivergence().fit(X, y)"),
        "`k_sample_test`, 30 × 100 × 5": (
            f"X = rng.normal(size=({3 if quick else 30}, 100, 5))",
            "k_sample_test(*X)",
        ),
    }
    header("Seconds", "Call", "Now", "Baseline", "Ratio")
    for name, job in jobs.items():
        command = [sys.executable, "-c", TIMED.format(*job)]
        now, then = (
            float(
                subprocess.check_output(
                    command, cwd=folder, env=os.environ | {"PYTHONPATH": ""}
                )
            )
            for folder in (Path(__file__).parents[1], baseline)
        )
        row(name, f"{now:.3g}", f"{then:.3g}", f"{now / then:.2f}")


def memory(quick):
    rng, n = np.random.default_rng(0), 10 if quick else 1
    a, b = normals(500, 20_000 // n)
    b[:, 0] += 1
    text = pd.DataFrame(rng.integers(50, size=(5000 // n, 100))).map("v{}".format)
    X = rng.normal(size=(20_000 // n, 5))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    jobs = {
        "default test, 1,000 × 20,000 numbers": partial(two_sample_test, a, b),
        "default test, 5,000 × 100 text columns": partial(
            two_sample_test, text[::2], text[1::2]
        ),
        "classifier, 20,000 rows": partial(
            ShrinkingBandwidthClassifier("hinge").fit, X, y
        ),
        "the same, logistic": partial(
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
    shapes = [(n, n, 20) for n in (600, 601, 1000, 1001, 2500, 2501, 50_000, 500_000)]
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


def on_dask(quick):
    header("Two Dask workers of 1 GB", "Allocator", "GB", "Seconds", "Workers lost")
    for name, settings in (
        ("Dask's default", {}),
        ("never trimmed", {TRIM_THRESHOLD: None}),
    ):
        row(name, *one_cluster(100_000 if quick else 2_500_000, settings))


def one_cluster(n, settings):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    a, b = (
        da.random.default_rng(seed).normal(size=(n, 20), chunks=(250_000, 20))
        for seed in (0, 1)
    )
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        workers, start = set(client.nthreads()), time.perf_counter()
        two_sample_test(a, b + 0.005 * np.eye(20)[7], random_state=0)
        seconds, lost = time.perf_counter() - start, workers - set(client.nthreads())
    return f"{2 * a.nbytes / 1e9:.2g}", f"{seconds:.0f}", len(lost)


def main():
    parts = small, large, growth, memory, large_power, switch, on_dask
    parts = {part.__name__: part for part in parts}
    parser = make_parser(__doc__, data=False)
    parser.add_argument("--only", choices=parts, nargs="*", default=list(parts))
    parser.add_argument("--baseline", type=Path, help="a checkout of release 0.1.0")
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.quick)
    if args.baseline:
        against_release(args.quick, args.baseline)


if __name__ == "__main__":
    main()
