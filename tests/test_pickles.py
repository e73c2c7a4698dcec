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

import sklearn_kscore as ks

FOLDER = Path(__file__).with_name("pickles")


def answer(thing, X):
    if isinstance(thing, ks.risks.Risk):
        return thing.loss([0.1, 0.7])
    if isinstance(thing, ks.TwoSampleResult | ks.KSampleResult):
        return str(thing), thing.to_dict(full=True)
    if isinstance(thing, ks.ClosenessResult | ks.DriftReport | ks.ImpactResult):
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
        ks.metrics.make_divergence_scorer(),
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
                incident["segment"] = None  # those releases had no segments
            assert plain.items() >= released.items()
        else:
            assert answer(thing, rows) == expected


def test_new_pickles_name_no_class_of_the_package():
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("sklearn_kscore"):
                assert (module, name) == ("sklearn_kscore._storage", "restore")
            return super().find_class(module, name)

    check(Strict(io.BytesIO(pickle.dumps(current_objects()))).load())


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
        file.write(gzip.compress(pickle.dumps(current_objects(), protocol=5), mtime=0))
