"""Table 6 of Masnadi-Shirazi: errors of five tests on Gaussian samples, in percent."""

from functools import partial

import numpy as np
from common import cells, header, make_parser, repeat, row
from paper_tests import (
    METHODS,
    bootstrap,
    bootstrap_rejections,
    exact_rejections,
    squared_distances,
    statistics,
)

# The second sample's mean and variance, and the paper's type-II errors.
CASES = {
    "Variance 1.5 against 1.7": (0, 1.7, (46, 13, 11, 13, 12)),
    "Mean 0 against 0.1": (0.1, 1.5, (25, 42, 40, 25, 24)),
}


def rejections(n, mean, variance, rng):
    a, b = (
        rng.normal(0, np.sqrt(1.5), (n, 25)),
        rng.normal(mean, np.sqrt(variance), (n, 25)),
    )
    distances, rows = squared_distances(np.vstack([a, b])), np.arange(2 * n)
    null = bootstrap(distances, rows, 2 * n, ["means"], 100, rng)
    return [
        bootstrap_rejections(statistics(distances, rows, ["means"]), null),
        exact_rejections(distances, rows, ["means"], 199, rng),
    ]


def main():
    quick = make_parser(__doc__, data=False).parse_args().quick
    n, runs = (30, 2) if quick else (250, 200)
    alarms = 100 * repeat(partial(rejections, n, 0, 1.5), runs)
    names = "Paper", "Bootstrap", "its type I", "Exact", "its type I"
    for case, (mean, variance, printed) in CASES.items():
        misses = 100 - 100 * repeat(partial(rejections, n, mean, variance), runs)
        header(f"{case}: type-II error, {runs} runs", "Method", *names)
        for m, method in enumerate(METHODS):
            figures = [
                errors[:, way, m] for way in (0, 1) for errors in (misses, alarms)
            ]
            row(method, printed[m], *cells(np.transpose(figures), 1))


if __name__ == "__main__":
    main()
