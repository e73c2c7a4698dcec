"""Table 8 of Masnadi-Shirazi: errors of fifteen tests on gene sets, in percent.

The paper gives no sample size. Each test here has 9 + 9 rows, as the smallest positive
class has 19. The positives are halved. The first half gives the bootstrap's rows and
the first sample; the second sample is negatives, or the other half for type-I errors.
"""

from functools import partial
from itertools import product

import numpy as np
from common import cells, gene_sets, header, make_parser, repeat, row
from paper_tests import (
    METHODS,
    bootstrap,
    bootstrap_rejections,
    exact_rejections,
    squared_distances,
    statistics,
)
from sklearn.datasets import make_classification

ROWS = 9
DIRECTIONS = "means", "fisher", "svm"
# The paper's type-II errors on its seven sets, in the order of the tests.
PRINTED = (
    [24.3, 27.4, 95, 31.2, 90.8, 11.7, 6.3],
    [9.8, 58.5, 83.8, 53.1, 79.2, 64.7, 7.7],
    [12, 56.9, 83.4, 52.5, 79.3, 58.0, 3.7],
    [12.2, 48, 82.9, 25.2, 84.1, 14.7, 3.0],
    [13.2, 47.3, 81.9, 24.3, 83.6, 14.0, 3.2],
    [5.8, 26.5, 90.2, 24.8, 83.1, 14.1, 4.2],
    [100] * 7,
    [30.6, 52.4, 82.4, 66.0, 64.0, 73.3, 22.6],
    [9.6, 26.5, 95.3, 31.9, 93.6, 18.7, 5.4],
    [6.2, 26.4, 82.8, 31.0, 74.9, 18.6, 5.4],
    [22.8, 29.9, 95.1, 26.2, 89.2, 10.0, 2.1],
    [4.0, 48.2, 81.3, 33.4, 82.4, 41.1, 1.0],
    [4.3, 44.2, 86.3, 32.0, 79.4, 34.4, 0.5],
    [6.3, 28.1, 88.4, 20.5, 86.4, 13.7, 0.4],
    [6.6, 28.2, 89.0, 20.5, 84.9, 13.8, 0.4],
)


def errors(distances, y, n_resamples, rng):
    """Return, per test: the bootstrap's type II and I error, then the exact test's."""
    first, other = np.array_split(rng.permutation(np.flatnonzero(y == 1)), 2)
    null = bootstrap(distances, first, 2 * ROWS, DIRECTIONS, 2 * n_resamples, rng)
    verdicts = []
    for second in rng.permutation(np.flatnonzero(y == 0)), other:
        rows = np.r_[first[:ROWS], second[:ROWS]]
        verdicts.append(
            bootstrap_rejections(statistics(distances, rows, DIRECTIONS), null)
        )
        verdicts.append(exact_rejections(distances, rows, DIRECTIONS, n_resamples, rng))
    found, found_exactly, alarm, exact_alarm = np.array(verdicts, dtype=float)
    return 100 * np.column_stack([1 - found, alarm, 1 - found_exactly, exact_alarm])


def main():
    parser = make_parser(__doc__)
    args = parser.parse_args()
    if not (args.data or args.quick):
        parser.error("--data is needed, unless --quick is given")
    sets = (
        gene_sets(args.data)
        if args.data
        else {"generated": make_classification(50, 200, random_state=0)}
    )
    runs, n_resamples = (2, 19) if args.quick else (40, 99)
    results = {
        name: repeat(partial(errors, squared_distances(X), y, n_resamples), runs)
        for name, (X, y) in sets.items()
    }
    tests = [
        f"{direction} {method}" for direction, method in product(DIRECTIONS, METHODS)
    ]
    names = "Paper", "Bootstrap", "its type I", "Exact", "its type I"
    header(f"Type-II error, mean over the sets, {runs} runs each", "Test", *names)
    means = np.mean(list(results.values()), axis=0)
    for t, test in enumerate(tests):
        row(test, f"{np.mean(PRINTED[t]):.1f}", *cells(means[:, t], 1))
    header("Type-II error of the exact tests, by set", "Test", *results)
    for t, test in enumerate(tests):
        row(test, *(cells(by_run[:, t, 2], 0)[0] for by_run in results.values()))


if __name__ == "__main__":
    main()
