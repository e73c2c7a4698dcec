"""False alarms, where they are cheap to check sharply.

Where nothing random depends on the labels, every labeling is observed in turn, and the
p-values must be valid exactly. Splits, deals into bins and thinning do depend on them,
and get many runs on tiny data. `benchmarks/nulls.py` has the long simulations.
"""

from dataclasses import replace
from itertools import combinations, count, permutations

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from cases import BKD, MMD, PATHS, planner, pvalue
from level import EXACT, as_pvalue, assert_exact, assert_level
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import IsolationForest

from sklearn_kscore import (
    KernelDivergence,
    TwoSampleTest,
    two_sample_test,
)
from sklearn_kscore._core.permutation.sums import Labelings
from sklearn_kscore._sources import bins
from sklearn_kscore._two_sample import plan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LINEAR = KernelDivergence(measure="mmd", kernel="linear")
SPLITTING = ["classifier", "seedless", "search", "split", "split-panel"]
# A detector's fit depends on the order of the labelings, which is random.
RANDOM = [*SPLITTING, "forest", "level-set", "panel-level-set", "one-class"]


def every_labeling(n, n_ones):
    return [np.isin(range(n), ones) for ones in combinations(range(n), n_ones)]


def assert_exact_on(X, labelings, design=None, **options):
    tests = [
        TwoSampleTest(random_state=0, **options).fit(X, y, **design or {})
        for y in labelings
    ]
    assert all(len(test.null_distribution_) == len(labelings) - 1 for test in tests)
    assert_exact([test.pvalue_ for test in tests])
    assert_exact([test.feature_pvalues_.min() for test in tests])
    return tests


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in PATHS if name not in [*RANDOM, "panel"]]
)
def test_every_path_is_exact(name, rng):
    options = dict(PATHS[name])
    if options.get("n_landmarks") == 10:
        options["n_landmarks"] = 3
    assert_exact_on(rng.exponential(size=(7, 4)), every_labeling(7, 2), **options)


@pytest.mark.slow
def test_panel_gives_each_labeling_its_own_rank(rng):
    tests = assert_exact_on(rng.normal(size=(8, 3)), every_labeling(8, 3))
    assert_allclose(sorted(test.pvalue_ for test in tests), np.arange(1, 57) / 56)


def mixed(rng, n):
    return pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
            "count": rng.poisson(1, n),
            "kind": rng.choice(["u", "v", None], n),
            "day": np.datetime64("2020-01-01") + rng.integers(9, size=n),
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        mixed,
        lambda rng, n: rng.normal(size=(n, 12)),
        lambda rng, n: sparse.csr_array(rng.poisson(0.4, (n, 9))),
        lambda rng, n: rng.normal(size=(4, 2))[np.arange(n) % 4],
    ],
)
def test_every_kind_of_table_is_exact(make, rng):
    assert_exact_on(make(rng, 7), every_labeling(7, 3))


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, KernelDivergence()])
@pytest.mark.parametrize("kind", ["groups", "pairs", "sites", "groups in sites"])
def test_every_design_is_exact(kind, estimator, rng):
    labelings, strata = every_labeling(7, 3), np.zeros(7)
    if kind == "pairs":
        strata = np.arange(10) // 2
        labelings = [y for y in every_labeling(10, 5) if (y[::2] != y[1::2]).all()]
    elif "sites" in kind:
        strata = np.arange(8) // 4
        labelings = [y for y in every_labeling(8, 3) if y[:4].sum() == 1]
    units = np.arange(len(strata)).repeat(3 if "groups" in kind else 1)
    X = (rng.normal(size=(len(strata), 2)) + 3 * strata[:, None])[units]
    X += rng.normal(size=X.shape)
    design = {"groups": units, "strata": strata[units]}
    assert_exact_on(X, [y[units] for y in labelings], design, estimator=estimator)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, BKD])
def test_three_samples_are_exact(estimator, rng):
    X = rng.normal(size=(6, 2))
    splits = (
        [X[np.equal(y, c)] for c in range(3)]
        for y in set(permutations([0, 0, 1, 1, 2, 2]))
    )
    assert_exact([pvalue(s, estimator=estimator, n_resamples=99) for s in splits])


@pytest.mark.slow
def test_unchanged_columns_are_exact_beside_a_changed_one(rng):
    X, pvalues = rng.lognormal(size=(8, 4)), []
    for y in every_labeling(8, 3):
        test = TwoSampleTest(random_state=0).fit(np.c_[X, 50 * y + rng.random(8)], y)
        pvalues.append(test.feature_pvalues_[:4].min())
    assert_exact(pvalues)


@pytest.mark.parametrize("n_rows", [90, 900])
def test_panel_never_reads_the_observed_labels(n_rows, shrunk, monkeypatch, rng):
    """On rows and on bins, a labeling's values do not depend on which was observed."""
    samples = np.split(mixed(rng, n_rows).to_numpy(), [n_rows // 3])
    first = planner(samples, n_landmarks=16, random_state=0).plan()
    design = first.layout.design
    labels = next(design.batches(9, rng, 10))
    other = replace(first.layout, design=replace(design, labels=labels[:, 1] * 1))
    monkeypatch.setattr(plan, "lay_out_design", lambda *_: other)
    second = planner(samples, n_landmarks=16, random_state=0).plan()
    for one, two in zip(first.statistics, second.statistics, strict=True):
        assert_array_equal(
            one(Labelings(design, labels)), two(Labelings(other.design, labels))
        )


# A user's classifier takes the path of "search", and a detector treats the panel's
# members like any others.
REPEATS = ["classifier", "seedless", "panel-level-set"]
SIMULATED = {name: PATHS[name] for name in RANDOM if name not in REPEATS} | {
    "forest": PATHS["forest"] | {"combine": IsolationForest(n_estimators=2)}
}


@pytest.mark.slow
@pytest.mark.parametrize("options", SIMULATED.values(), ids=SIMULATED)
def test_level_of_random_paths(options, rng):
    draws = (np.split(rng.exponential(size=(22, 4)), [9]) for _ in count())
    assert_level((pvalue(d, random_state=rng, **options) for d in draws), EXACT)


def subjects(rng, sizes, n_first):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = 2 * rng.normal(size=len(sizes))[groups] + rng.normal(size=len(groups))
    return [X[groups < n_first], X[groups >= n_first]], {"groups": groups}


def sorted_rows(rng):
    return [np.sort(rng.normal(size=45)), -np.sort(rng.normal(size=60))], {}


def lopsided(rng):
    return [rng.exponential(size=300), rng.exponential(size=4)], {}


def grouped(rng):
    return subjects(rng, rng.integers(1, 5, size=60), 25)


def paired(rng):
    pairs = 3 * rng.normal(size=50) + rng.normal(size=(2, 50))
    return list(pairs), {"strata": np.tile(range(50), 2)}


def confounded(rng):
    sites = np.repeat([0, 1, 2, 0, 1], [36, 10, 4, 14, 36])
    return np.split(rng.normal(size=100) + 2 * sites, 2), {"strata": sites}


def three_samples(rng):
    return [rng.normal(size=n) for n in (20, 25, 50)], {}


def sorted_chunks(rng):
    return [da.from_array(sample, chunks=30) for sample in sorted_rows(rng)[0]], {}


BINNED = [sorted_rows, lopsided, grouped, paired, confounded, three_samples]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "estimator"),
    [
        *((make, LINEAR) for make in [*BINNED, sorted_chunks]),
        (sorted_rows, KernelDivergence("fisher", measure="mmd")),
        (confounded, [MMD, BKD]),
    ],
)
def test_level_on_bins(make, estimator, monkeypatch, rng):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (30, 30))
    monkeypatch.setattr(bins, "_BINS", 40)
    monkeypatch.setattr(bins, "_FEWEST_SETS", 20)
    monkeypatch.setattr(bins, "_FEWEST_UNITS", 40)
    options = {"estimator": estimator, "n_landmarks": 4, "random_state": rng}
    with dask.config.set(scheduler="synchronous"):
        draws = (make(rng) for _ in count())
        assert_level((pvalue(samples, **d, **options) for samples, d in draws), EXACT)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda rng: subjects(rng, [2] * 6 + [12] * 14, 6),
        lambda rng: subjects(rng, [5] * 8 + [1, 9] * 4, 8),
    ],
    ids=["small against large", "same mean size"],
)
def test_level_of_thinning_and_of_the_effects_interval(make, rng):
    def pvalues():
        samples, design = make(rng)
        result = two_sample_test(
            *samples, estimator=MMD, n_resamples=19, random_state=rng, **design
        )
        of_interval = as_pvalue(result.effect_size_interval[0] > 0)
        return result.pvalue, result.feature_pvalues.min(), of_interval

    assert_level((pvalues() for _ in count()), EXACT)


@pytest.mark.slow
@pytest.mark.parametrize("make", [paired, confounded])
def test_level_of_the_effects_interval_within_strata(make, rng):
    """The p-values of these designs are enumerated above."""
    options = {"estimator": MMD, "n_resamples": 19, "random_state": rng}
    draws = (make(rng) for _ in count())
    results = (two_sample_test(*samples, **d, **options) for samples, d in draws)
    assert_level((as_pvalue(r.effect_size_interval[0] > 0) for r in results), EXACT)
