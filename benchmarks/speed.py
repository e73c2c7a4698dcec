"""Time and peak memory, beside pted, goodpoints' CTT and the bare matrix product."""

import time
from functools import partial

import numpy as np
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

from sklearn_kscore import KernelDivergence, KernelProjection, two_sample_test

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


def exact(quick):
    for n, rounds in [(100, 1)] if quick else [(500, 25), (2000, 7)]:
        a, b = normals(n, 25)
        K, W = np.ones((2 * n, 2 * n), np.float32), np.ones((2 * n, 1000), np.float32)
        jobs = {
            "pted": partial(pted.pted, a, b, permutations=999, two_tailed=False),
            "one MMD kernel": partial(
                two_sample_test, a, b, estimator=KernelDivergence(measure="mmd")
            ),
            "default test": partial(two_sample_test, a, b),
            "float32 product K @ W": partial(np.matmul, K, W),
        }
        compare(f"{n} + {n} rows, 25 columns, 999 resamples", jobs, rounds)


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
    shapes = [
        (5000, 5000, 20),
        (50_000, 50_000, 20),
        (500_000, 500_000, 20),
        (1_000_000, 200, 20),
    ]
    shapes += [
        (50_000, 50_000, 2),
        (50_000, 50_000, 200),
        (500, 500, 250),
        (500, 500, 2500),
    ]
    for n, m, d in shapes[:1] if quick else shapes:
        job = partial(two_sample_test, *normals(n, d, m))
        row(
            "default test",
            f"{n:,} + {m:,}",
            d,
            f"{best_time(job, 2):.2g}",
            f"{peak_megabytes(job):.0f}",
        )
    n = 5000 if quick else 500_000
    X, y = np.vstack(normals(n, 20)), np.arange(2 * n) // n
    for estimator in KernelDivergence(), KernelProjection("fisher"):
        job = partial(estimator.fit, X, y)
        row(
            f"`{estimator}.fit`",
            f"{n:,} + {n:,}",
            20,
            f"{best_time(job, 1):.2g}",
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
    return [two_sample_test(*problem(rng, n), **options).reject for n in (2500, 2501)]


def switch(quick):
    runs = 2 if quick else 30
    header(
        f"Power where the path switches, {runs} runs",
        "Problem",
        "5,000 rows, exact",
        "5,002 rows, landmarks",
    )
    for problem in checkerboard, small_cluster, blobs:
        row(problem.__name__, *cells(repeat(partial(both_sides, problem), runs), 2))


def on_dask(quick):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    n = 100_000 if quick else 12_500_000
    a, b = (
        da.random.default_rng(seed).normal(size=(n, 20), chunks=(250_000, 20))
        for seed in (0, 1)
    )
    with (
        dask.config.set({TRIM_THRESHOLD: None}),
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
        result = two_sample_test(a, b + 0.005 * np.eye(20)[7], random_state=0)
        seconds, lost = time.perf_counter() - start, workers - set(client.nthreads())
    size = 2 * a.nbytes / 1e9
    print(f"\n{size:.2g} GB on two 1 GB workers: {seconds:.0f} s, {len(lost)} lost.")
    print(result)


def main():
    parts = {
        f.__name__: f for f in (exact, large, growth, large_power, switch, on_dask)
    }
    parser = make_parser(__doc__, data=False)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.quick)


if __name__ == "__main__":
    main()
