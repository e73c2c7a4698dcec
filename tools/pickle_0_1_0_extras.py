"""Write tests/pickles/0.1.0-extras.pickle.gz: what that release's first file misses.

It imports the private modules of 0.1.0, so it only runs with commit 39bc33d installed.
"""

import gzip
import itertools
import pickle
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import sklearn_kscore as ks
from sklearn_kscore._two_sample import effect, layout

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
warnings.simplefilter("ignore", UserWarning)
rng = np.random.default_rng(0)
y = np.arange(160) // 80
X = rng.normal(size=(160, 3)) + y[:, None]
mixed = X.astype(object)
mixed[::7, 0] = None
mixed[:, 1] = [f"rare {i}" if i % 9 == 0 else "uvw"[i % 3] for i in range(160)]
mixed[:, 2] = (np.datetime64("2020-01-01") + (30 * X[:, 2]).astype(int)).tolist()
quick = {"n_resamples": 19, "random_state": 0}


def on_dask(rows, **options):
    a, b = (da.from_array(part, chunks=(50, 3)) for part in np.split(rows, 2))
    return ks.two_sample_test(a, b, **quick, **options)


def lazy_results():
    """Each fold takes the next witness, so that the graphs hold every one of them."""
    turns, choose = itertools.count(), effect._choose

    def in_turn(scores, contrast):
        return next(turns) % len(scores), *choose(scores, contrast)[1:]

    thinned = np.r_[np.arange(80) // 2, 40 + np.arange(80) // 8]
    with patch.object(effect, "_choose", in_turn):
        results = [on_dask(X, groups=thinned) for _ in range(3)]
        with (
            patch.object(layout, "_PILOT_ROWS", (70, 70)),
            patch("sklearn_kscore._two_sample.engine.EXACT_ROWS", 70),
        ):
            results += [on_dask(X, n_landmarks=8) for _ in range(3)]
            results += [
                on_dask(mixed, n_landmarks=8, strata=np.arange(160) % 2),
                on_dask(X, estimator=ks.KernelDivergence(n_landmarks=8)),
                on_dask(mixed, estimator=ks.KernelDivergence(n_landmarks=8)),
            ]
    return [*results, ks.two_sample_test(da.from_array(X[:80]), X[80:], **quick)]


def fitted_estimators():
    few, labels = X[::4], y[::4]
    divergence = ks.KernelDivergence()
    on_kernel = ks.KernelDivergence(kernel="precomputed")
    selecting = make_pipeline(ks.MinimumRiskSelector(2), divergence)
    pairs = [
        (ks.TwoSampleTest(**quick), mixed[::4]),
        (ks.TwoSampleTest(**quick), sparse.csr_array(few.round())),
        (ks.TwoSampleTest(test_size=0.5, **quick), mixed[::4]),
        (ks.TwoSampleTest(divergence, **quick), few),
        (ks.TwoSampleTest([divergence, ks.KernelDivergence("svm")], **quick), few),
        (ks.TwoSampleTest(divergence, **quick), mixed[::4]),
        (ks.TwoSampleTest(selecting, **quick), few),
        (ks.TwoSampleTest(on_kernel, test_size=0.5, **quick), rbf_kernel(few)),
        (ks.KernelDivergence("svm", density="histogram", kernel="laplacian"), few),
        (ks.KernelProjection(kernel="linear", n_landmarks=5, cv=2), few),
        (ks.MinimumRiskSelector("auto", strategy="joint", random_state=0), few),
        (ks.ShrinkingBandwidthClassifier("logistic"), few),
    ]
    return [(estimator.fit(rows, labels), rows) for estimator, rows in pairs]


if __name__ == "__main__":
    from test_pickles import answer

    pairs = [*fitted_estimators(), *((result, None) for result in lazy_results())]
    entries = [(thing, rows, answer(thing, rows)) for thing, rows in pairs]
    with (TESTS / "pickles" / "0.1.0-extras.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries, protocol=5), mtime=0))
