"""What a release pickled must load, and answer as it did, in every later one.

Run this file as a script to store the current version's objects.
"""

import gzip
import io
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import sklearn_kscore as ks
from sklearn_kscore import _storage

FOLDER = Path(__file__).with_name("pickles")


def answer(thing, X):
    if isinstance(thing, ks.risks.Risk):
        return thing.loss([0.1, 0.7])
    if isinstance(thing, ks.TwoSampleResult | ks.KSampleResult):
        return str(thing), thing.to_dict(full=True)
    if hasattr(thing, "to_html"):
        return str(thing), thing.to_dict()
    if isinstance(thing, ks.Finding):
        return thing.mask(X)
    if isinstance(thing, ks.DriftMonitor):
        return thing.scan(X).pvalues
    if isinstance(thing, ks.metrics.RiskDecomposition):
        return vars(thing)
    if callable(thing):
        return np.array(
            thing(ks.MinimumRiskSelector(1).fit(X, X[:, 0] > 0), X, X[:, 0] > 0)
        )
    methods = "transform", "decision_function", "predict_proba", "predict"
    return next(getattr(thing, name)(X) for name in methods if hasattr(thing, name))


def orders(rng, days):
    """Return a day, a shop, an amount, a rising number, a note and two with gaps."""
    n = len(days)
    rows = np.empty((n, 7), dtype=object)
    rows[:, 0] = (np.datetime64("2025-01-01") + days).astype(str)
    rows[:, 1] = rng.choice(
        [*["north", "south"] * 60, *map("shop {}".format, "abcdefghijkl")], n
    )
    rows[:, 2], rows[:, 3] = rng.gamma(3, 30, n).round(2), np.arange(n) / 7
    rows[:, 4] = [
        f"sent by {way} {i}" for i, way in enumerate(rng.choice(["air", "sea"], n))
    ]
    rows[:, 5:] = np.where(rng.random((n, 1)) < 0.2, np.nan, rng.normal(size=(n, 2)))
    return rows


def objects_of_messy_tables(rng):
    rows = orders(rng, np.arange(60 * 30) // 30)
    past, new = rows[:-120], rows[-120:].copy()
    new[60:, 2] = (new[60:, 2].astype(float) / 10).round() * 10
    new[60:, 4] = [f"{note} (test)" for note in new[60:, 4]]
    monitor = ks.DriftMonitor("1D", time=0, by=1, alpha=0.05, random_state=0).fit(past)
    things = [monitor, monitor.scan(new), monitor.partial_fit(new[:45])]
    a, b = orders(rng, rng.integers(30, size=1600)).reshape(2, 800, -1)
    b[:, 1] = rng.choice(["north", "south"], 800)
    b[:, 2] = (b[:, 2].astype(float) / 10).round() * 10
    b[:, 0] = [f"{day[:-2]}01" if day < "2025-01-20" else day for day in b[:, 0]]
    b[:200, 4] = [f"{note} (test)" for note in b[:200, 4]]
    result = ks.two_sample_test(a, b, n_resamples=99, random_state=0)
    return [(thing, new) for thing in (*things, result, *result.findings)]


def objects_of_closeness(rng):
    """Return results whose largest gap lies in each kind of filter."""
    a, b = rng.normal(size=(2, 1000, 4))
    parity = np.c_[np.abs(b[:, 0]) * np.sign(b[:, 1] * b[:, 2]), b[:, 1:]]
    on_diagonal = (
        rng.integers(8, size=(1000, 1)) * [1, 3, 5] % 8 + norm.cdf(b[:, :3])
    ) / 8
    codes = rng.integers(120, size=(2, 1000, 1)) * [[[1]], [[2]]] % 120
    pairs = [
        (a, parity),
        (norm.cdf(a[:, :3]), on_diagonal),
        (a, b + 0.5),
        np.char.add("code ", codes.astype(str)),
        (a[:, :2], b[:, :2] @ [[1, 0.7], [0, 0.51**0.5]]),
        (a[:, :2] @ [[1, 1], [0, 0.01]], b[:, :2] @ [[1, 1], [0, 0.01]] + [0, 0.02]),
    ]
    return [(ks.closeness_test(*pair, random_state=0), None) for pair in pairs]


def objects_of_other_questions(rng):
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + rng.normal(size=300) > 0
    logged = np.c_[X, norm.cdf(X[:, 0])]
    some = np.where(np.arange(150) < 50, y[150:], np.nan)
    steps = X[:, 0] + np.digitize(X[:, 1], np.linspace(-2, 2, 12)) % 2 * 3
    codes = rng.integers(60, size=(2, 2000, 1)) * [[[1]], [[2]]] % 60
    things = [
        ks.independence_test(X[:80], X[:80, 0] ** 2, n_resamples=99, random_state=0),
        ks.sample_size(X[:40, :1], {0: 3.0}, n_resamples=19, random_state=0),
        ks.shift_impact(3, logged[:150], y[:150], logged[150:], some, random_state=0),
        ks.KernelProjection(n_landmarks=10, random_state=0).fit(X.round(1), steps),
        ks.two_sample_test(
            *np.char.add("c", codes.astype(str)), n_resamples=99, random_state=0
        ),
    ]
    return [(thing, X[:20]) for thing in things]


def current_objects():
    """Return (object, rows, answer) for every class that a user's pickle can hold."""
    rng = np.random.default_rng(0)
    y = np.arange(24) % 2
    X = rng.normal(size=(24, 2)) + y[:, None]
    mixed = np.array(
        [[x, None, "uvw"[i % 3]] for i, x in enumerate(X[:, 0])], dtype=object
    )
    estimators = [
        ks.KernelProjection("fisher"),
        ks.KernelProjection("learned", n_landmarks=5, random_state=0),
        ks.KernelDivergence(),
        ks.KernelDivergence("learned", random_state=0),
        ks.KernelDivergence("means", density="kde", n_landmarks=5, random_state=0),
        ks.LearnedKernelClassifier(),
        ks.LearnedKernelRegressor(),
        ks.MinimumRiskSelector(1),
        ks.MinimumRiskSelector(
            "auto", target="continuous", control="fdr", random_state=0
        ),
        ks.DensityLevelSet(),
        ks.ShrinkingBandwidthClassifier(),
    ]
    things = [estimator.fit(X, y) for estimator in estimators]
    things += map(
        ks.risks.get_risk,
        ["poly-4", "log", "exp", "log-cos", "cosh", "sec", "zero-one"],
    )
    test = ks.TwoSampleTest(n_resamples=19, random_state=0).fit(mixed, y)
    things += [
        test.result_,
        ks.k_sample_test(X[:8], X[8:16], X[16:], n_resamples=59, random_state=0),
        ks.metrics.risk_decomposition(y, rng.random(24)),
        ks.metrics.make_divergence_scorer(ks.KernelDivergence("fisher")),
    ]
    pairs = [(test, mixed), *((thing, X) for thing in things)]
    rows = np.empty((1400, 3), dtype=object)
    rows[:, 0], rows[:, 2] = rng.normal(size=1400), rng.choice(["u", "v", "w"], 1400)
    rows[:, 1] = rows[:, 0] + 0.1 * rng.normal(size=1400)
    rows[-20:, 1], rows[-50:-30, 2] = -999, "new"
    past, new = rows[:1200], rows[1200:]
    monitor = ks.DriftMonitor(100, alpha=0.1, random_state=0).fit(past)
    result = ks.two_sample_test(past[:200], new, n_resamples=99, random_state=0)
    closeness = ks.closeness_test(
        past[:200], new, holdout=past[200:400], random_state=0
    )
    later = monitor, monitor.scan(new), result, result.findings[0], closeness
    pairs += [(thing, new) for thing in later]
    model = ks.ShrinkingBandwidthClassifier().fit(X, y)
    old, shifted = rng.normal(size=(2, 100, 2)) + np.array([[[0]], [[0.7]]])
    labels = old[:, 0] > 0.5, (shifted[:, 0] > 0.5) & (shifted[:, 1] < 0.5)
    impact = ks.shift_impact(model, old, labels[0], shifted, labels[1], random_state=0)
    pairs.append((impact, shifted))
    pairs += objects_of_messy_tables(rng) + objects_of_closeness(rng)
    pairs += objects_of_other_questions(rng)
    return [(thing, rows, answer(thing, rows)) for thing, rows in pairs]


class Unpickler(pickle.Unpickler):
    def find_class(self, module, name):
        # The files were written with NumPy 2, which renamed its own private module.
        if np.__version__ < "2":
            module = module.replace("numpy._core", "numpy.core")
        return super().find_class(module, name)


def check(entries):
    for thing, rows, expected in entries:
        if isinstance(thing, ks.DriftMonitor) and not thing._history.sketches.any():
            # A monitor of 0.2.0 is learned again, which moves only its p-values.
            assert_array_equal(thing.scan(rows).alarms, expected <= thing.alpha)
        elif isinstance(expected, np.ndarray):
            assert_allclose(answer(thing, rows), expected, rtol=1e-7, atol=1e-12)
        elif isinstance(expected, tuple):
            # The wording may improve, and the dictionary may gain keys.
            text, plain = answer(thing, rows)
            assert f"\n{expected[0].split(':')[0]}:" in f"\n{text}"
            released = dict(expected[1])
            # Lazy scores are computed anew, partly in single precision.
            is_lazy = hasattr(getattr(thing, "sample_scores", None), "compute")
            scores = released.pop("sample_scores", [])
            assert_allclose(plain.get("sample_scores", []), scores, 0, 1e-4 * is_lazy)
            for incident in released.get("incidents", ()):
                incident.setdefault("segment", None)  # before 0.4.0 there were none
            assert plain.items() >= released.items()
        else:
            assert answer(thing, rows) == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_new_pickles_hold_every_stored_class_and_name_none():
    restored = set()

    def restore(name, format_number):
        restored.add(_storage.CLASSES[name])
        return _storage.restore(name, format_number)

    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("sklearn_kscore"):
                assert (module, name) == ("sklearn_kscore._storage", "restore")
                return restore
            return super().find_class(module, name)

    check(Strict(io.BytesIO(pickle.dumps(current_objects()))).load())
    left = set(_storage.CLASSES.values()) - restored
    # Findings seldom fall back on a shape, which a file of 0.3.0 holds.
    assert [c.__name__ for c in left if "_compat" not in c.__module__] == [
        "ShapeChange"
    ]


def test_pickle_of_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("sklearn_kscore._storage.FORMAT", 99)
        data = pickle.dumps(ks.KernelProjection())
    with pytest.raises(ValueError, match=r"later release .* format 99"):
        pickle.loads(data)


class OwnSelector(ks.MinimumRiskSelector):
    pass


def test_subclass_of_an_estimator_keeps_its_class():
    assert type(pickle.loads(pickle.dumps(OwnSelector(3)))) is OwnSelector


# The child must import the package only when the pickle asks for it.
IN_A_FRESH_PROCESS = """
import gzip, pickle, sys
import numpy as np

class Unpickler(pickle.Unpickler):
    def find_class(self, module, name):
        if np.__version__ < "2":
            module = module.replace("numpy._core", "numpy.core")
        return super().find_class(module, name)

with gzip.open(sys.argv[1]) as file:
    entries = Unpickler(file).load()
from test_pickles import check
check(entries)
"""


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.pickle.gz")), ids=lambda p: p.name
)
def test_released_pickles_load_in_a_fresh_process(path):
    command = [sys.executable, "-W", "ignore", "-c", IN_A_FRESH_PROCESS, path]
    subprocess.run(command, cwd=FOLDER.parent, check=True)


def test_first_class_of_a_pickle_may_lie_in_a_package_that_is_gone():
    """That is so for the ``result.findings`` of release 0.2.0."""
    data = b"csklearn_kscore._findings.finding\nFinding\n."
    load = f"import pickle; print(pickle.loads({data}))"
    run = subprocess.run([sys.executable, "-c", load], capture_output=True, text=True)
    assert run.stdout.strip() == str(ks.Finding), run.stderr


def test_released_result_and_test_gain_the_later_attributes():
    with (
        gzip.open(FOLDER / "0.1.0-extras.pickle.gz") as file,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        things = [thing for thing, _, _ in Unpickler(file).load()]
    assert things[0].notes_ == ()
    thinned = next(thing for thing in things if isinstance(thing, ks.TwoSampleResult))
    assert thinned.notes == ("60 rows were left out, to thin groups to one size.",)


if __name__ == "__main__":
    with (FOLDER / f"{ks.__version__}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(current_objects(), protocol=4), mtime=0))
