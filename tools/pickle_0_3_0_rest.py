"""Write tests/pickles/0.3.0-rest.pickle.gz: the classes that the other files lack.

It stores a learned kernel with steps, monitors of dated windows, findings of the
remaining kinds, an old monitor that was pickled again, and estimators with the defaults
of that release. Run it with commit 668a187 installed.
"""

import gzip
import pickle

import numpy as np
from pickle_0_2_0_extras import TESTS, draw, rng, spoiled
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sklearn_kscore as ks


def estimators():
    X = np.c_[rng.integers(60, size=7000), rng.normal(size=7000)]
    y = X[:, 0] % 2 + X[:, 1] + rng.normal(size=7000) / 3
    stepped = ks.KernelProjection("learned", n_landmarks=10, random_state=0).fit(X, y)
    assert stepped._learned._steps
    yield stepped, X[:50]
    X, y = X[:60], y[:60] > 0.5
    inner = make_pipeline(ks.MinimumRiskSelector(1), ks.KernelDivergence())
    for estimator in (
        ks.KernelProjection(),
        ks.KernelProjection("svm", cv=3, random_state=0),
        ks.MinimumRiskSelector(1, strategy="joint"),
        ks.DensityLevelSet(nu=0.5, bandwidth=5.0),
        ks.ShrinkingBandwidthClassifier("squared-hinge"),
        ks.TwoSampleTest(ks.KernelDivergence(), n_resamples=19),
        ks.TwoSampleTest(ks.KernelDivergence("learned"), n_resamples=19),
        ks.TwoSampleTest(inner, n_resamples=19),
        ks.TwoSampleTest(LogisticRegression(), n_resamples=19),
    ):
        yield estimator.fit(X, y), X


def findings():
    a, b, c = rng.normal(size=(3, 150, 1))
    combed = (2 * b).round() / 2 + c / 20
    mixes = [rng.choice(list("abcdefghijkl"), (1500, 1), p=p / p.sum()) for p in MIXES]
    pairs = (a, combed), mixes, (draw(400), spoiled(400)[4])
    for first, second in pairs:
        result = ks.two_sample_test(first, second, random_state=0)
        yield result, second[:50]
        yield from ((f, second[:50]) for f in result.findings if f.shares)


MIXES = np.ones(12), np.tile([1, 1.7], 6)


def dated(days, zone):
    rows = np.empty((30 * len(days), 3), dtype=object)
    hours = np.datetime64("2021-01-01T06") + 24 * np.repeat(days, 30)
    rows[:, 0] = [f"{time}{zone}" for time in hours.astype("M8[s]")]
    rows[:, 1], rows[:, 2] = (
        rng.normal(size=len(rows)),
        rng.choice(["u", "v"], len(rows)),
    )
    return rows


def monitors():
    for window, step, zone in ("1D", 1, ""), ("1D", 1, "+02:00"), ("7D", 7, ""):
        monitor = ks.DriftMonitor(window, time=0, alpha=0.1, random_state=0)
        monitor.fit(dated(step * np.arange(40), zone))
        monitor.partial_fit(dated(step * np.arange(40, 42), zone))
        new = dated(step * np.array([42, 43, 43, 43, 43, 45]), zone)
        new[-10:, 1] = -999
        yield from ((monitor, new), (monitor.scan(new), new))
    with gzip.open(TESTS / "pickles" / "0.2.0.pickle.gz") as file:
        entries = pickle.load(file)
    yield from ((m, rows) for m, rows, _ in entries if isinstance(m, ks.DriftMonitor))


if __name__ == "__main__":
    from test_pickles import answer

    pairs = [*estimators(), *findings(), *monitors()]
    entries = [(thing, rows, answer(thing, rows)) for thing, rows in pairs]
    with (TESTS / "pickles" / "0.3.0-rest.pickle.gz").open("xb") as file:
        # NumPy 1 cannot read every array that NumPy 2 writes under protocol 5.
        file.write(gzip.compress(pickle.dumps(entries, protocol=4), mtime=0))
