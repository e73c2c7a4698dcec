"""The five tests of Masnadi-Shirazi's section 8.2, with his thresholds and with ours.

Both work on squared distances between rows, the first half of which is one sample.
"""

import numpy as np
from common import ALPHA
from scipy.spatial.distance import cdist, pdist, squareform

from sklearn_kscore import KernelDivergence, TwoSampleTest
from sklearn_kscore._core.distances import median_positive
from sklearn_kscore._core.kernels.densities import Measure, SampleCounts
from sklearn_kscore._core.kernels.directions import ExactSpace, contrasts_of
from sklearn_kscore._core.kernels.kernel import Kernel
from sklearn_kscore.risks import get_risk

METHODS = "MMD", "KD", "BKD", "[MMD, KD]", "[MMD, BKD]"
MEASURES = [
    Measure(name, "gaussian", get_risk("poly-4")) for name in ("mmd", "kd", "bkd")
]


def squared_distances(X):
    return squareform(pdist(X, "sqeuclidean"))


def _gram(distances, rows):
    chosen = distances[np.ix_(rows, rows)]
    return np.exp(-chosen / median_positive([chosen]))


def statistics(distances, rows, directions):
    """Return MMD, KD and BKD on each direction, as `KernelDivergence` computes them."""
    space = ExactSpace(Kernel("precomputed", None, {}), _gram(distances, rows))
    second = np.repeat([0.0, 1.0], len(rows) // 2)[:, None]
    samples = SampleCounts(1 - second, second)
    projections = (space.project(d, contrasts_of(second), 1.0)[1] for d in directions)
    return np.array(
        [
            [m(z, samples, space.variance_floor)[0] for m in MEASURES]
            for z in projections
        ]
    )


def bootstrap(distances, pool, n_rows, directions, iterations, rng):
    """Return the statistics of samples drawn with replacement from the rows `pool`."""
    draws = rng.choice(pool, size=(iterations, n_rows))
    return np.array([statistics(distances, rows, directions) for rows in draws])


def bootstrap_rejections(observed, null):
    """Apply the paper's thresholds. `null` has shape (iterations, directions, 3)."""
    verdicts = []
    for values, draws in zip(observed, null.swapaxes(0, 1), strict=True):
        verdicts += list(values > np.quantile(draws, 1 - ALPHA, axis=0))
        for pair in [0, 1], [0, 2]:
            points = np.vstack([values, draws])[:, pair] / draws[:, pair].std(axis=0)
            gaps = cdist(points, points[1:], "chebyshev")
            np.fill_diagonal(gaps[1:], np.inf)
            nearest = gaps.min(axis=1)
            verdicts.append(nearest[0] > np.quantile(nearest[1:], 1 - ALPHA))
    return verdicts


def exact_rejections(distances, rows, directions, n_resamples, rng):
    """Run the same five tests with exact permutations."""
    gram, y = _gram(distances, rows), np.repeat([0, 1], len(rows) // 2)
    verdicts = []
    for direction in directions:
        mmd, kd, bkd = (
            KernelDivergence(direction, measure=m.name, kernel="precomputed")
            for m in MEASURES
        )
        first, second = (
            TwoSampleTest(
                [mmd, other],
                combine="nearest-neighbor",
                n_resamples=n_resamples,
                random_state=rng,
            ).fit(gram, y)
            for other in (kd, bkd)
        )
        alone = [
            *first.member_pvalues_.values(),
            list(second.member_pvalues_.values())[1],
        ]
        verdicts += [p <= ALPHA for p in (*alone, first.pvalue_, second.pvalue_)]
    return verdicts
