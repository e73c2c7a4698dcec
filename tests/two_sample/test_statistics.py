"""Every kind of `estimator` and `combine`: its values, p-values and level."""

import numpy as np
import pytest
import sklearn
from cases import BKD, FROZEN, MMD, PATHS
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_kscore import KernelDivergence, TwoSampleTest, two_sample_test
from sklearn_kscore._two_sample import engine

every_path = pytest.mark.parametrize("options", PATHS.values(), ids=PATHS)


@every_path
def test_plain_difference_is_found_and_explained(options, rng):
    X, y = rng.normal(size=(120, 4)), np.array(["old", "recent"] * 60)
    X[1::2, :2] += 2.5
    test = TwoSampleTest(n_resamples=99, random_state=0, **options).fit(X, y)
    assert test.reject_
    assert test.null_distribution_.shape == (99,)
    assert test.effect_size_ > 0.5
    assert_array_equal(test.feature_pvalues_[:2], 0.01)
    assert test.sample_scores_[1::2].mean() > test.sample_scores_[::2].mean()
    assert np.mean(test.predict(X) == y) > 0.8
    assert test.score(X, y, np.ones(120)) == pytest.approx(test.score(X, y))


@every_path
def test_seed_decides_and_nothing_else_is_touched(options, rng, monkeypatch):
    a, b = rng.normal(size=(2, 24, 4))
    a.flags.writeable = b.flags.writeable = False
    state = np.random.get_state()  # noqa: NPY002
    settings = {
        "groups": np.arange(48) // 2,
        "n_resamples": 39,
        "random_state": 1,
        **options,
    }
    first = two_sample_test(a, b, **settings)
    monkeypatch.setattr(engine, "BATCH_CELLS", 400)
    second = two_sample_test(a, b, n_jobs=2, **settings)
    assert first.pvalue == second.pvalue
    assert_allclose(first.null_distribution, second.null_distribution, rtol=1e-6)
    assert_array_equal(first.feature_pvalues, second.feature_pvalues)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


MEMBERS = [
    KernelDivergence(direction, measure=measure, density=density)
    for direction in ("means", "fisher", "svm")
    for measure, density in [
        ("mmd", "gaussian"),
        ("bkd", "gaussian"),
        ("kd", "gaussian"),
        ("kd", "histogram"),
        ("kd", "kde"),
    ]
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", [*MEMBERS, PATHS["selector"]["estimator"]], ids=repr
)
def test_batches_equal_refits_and_scipy_on_all_labelings(estimator, rng):
    X = rng.normal(size=(8, 3)) + (np.arange(8) >= 3)[:, None]

    def refitted(first, second):
        rows = np.r_[first, second].astype(int)
        fitted = clone(estimator).fit(X[rows], np.arange(8) >= 3)
        return (fitted[-1] if hasattr(fitted, "steps") else fitted).divergence_

    expected = stats.permutation_test(
        (range(3), range(3, 8)), refitted, n_resamples=np.inf, alternative="greater"
    )
    result = two_sample_test(X[:3], X[3:], estimator=estimator)
    everyone = np.sort(np.r_[result.statistic, result.null_distribution])
    assert_allclose(everyone, np.sort(expected.null_distribution), rtol=1e-4)
    assert result.statistic == pytest.approx(expected.statistic, rel=1e-4)
    assert result.pvalue == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("kind", ["independent", "samples"])
def test_frozen_classifier_is_scipys_test_of_the_mean_gap(kind, rng):
    a, b = rng.normal(size=(2, 6, 4))
    expected = stats.permutation_test(
        (FROZEN.decision_function(b), FROZEN.decision_function(a)),
        lambda u, v: u.mean() - v.mean(),
        permutation_type=kind,
        alternative="greater",
    )
    strata = np.tile(range(6), 2) if kind == "samples" else None
    result = two_sample_test(a, b, estimator=FROZEN, strata=strata)
    assert result.statistic == pytest.approx(expected.statistic)
    assert result.pvalue == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("measure", ["kd", "bkd"])
def test_fisher_finds_a_plain_difference_in_wide_data(rng, measure):
    a, b = rng.normal(size=(2, 10, 5000))
    fisher = KernelDivergence("fisher", measure=measure)
    assert two_sample_test(a, b + 0.3, estimator=fisher, random_state=0).pvalue <= 0.005


@pytest.mark.parametrize(
    "name", ["panel", "mmd", "pair", "svm", "neighbors", "level-set", "fisher-kde"]
)
def test_ties_count_as_hits(name):
    options = PATHS[name]
    assert two_sample_test([0] * 5, [0, 0, 0, 0, 7], **options).pvalue == 1
    assert (
        two_sample_test(
            np.ones((20, 3)), np.ones((30, 3)), n_resamples=39, **options
        ).pvalue
        == 1
    )


def test_ties_survive_single_precision(rng):
    b = np.zeros((1000, 3))
    b[0] = 7
    assert two_sample_test(np.zeros((1000, 3)), b, random_state=0).pvalue == 1
    a = rng.normal(size=(300, 3))
    assert (
        two_sample_test(a, a, strata=np.tile(range(300), 2), random_state=0).pvalue == 1
    )


@pytest.mark.parametrize("name", ["panel", "mmd", "pair"])
def test_far_samples_get_the_smallest_pvalue_and_never_zero(name, rng):
    a, b = rng.normal(size=(2, 30))
    assert (
        two_sample_test(a, b + 10, n_resamples=99, random_state=0, **PATHS[name]).pvalue
        == 0.01
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["panel", "pair"])
@given(
    X=arrays(
        float,
        st.tuples(st.integers(4, 30), st.integers(1, 4)),
        elements=st.floats(-1e6, 1e6),
    )
)
def test_pvalue_lies_in_the_unit_interval(name, X):
    result = two_sample_test(
        X[::2], X[1::2], n_resamples=29, random_state=0, **PATHS[name]
    )
    assert 0 < result.pvalue <= 1
    assert np.isfinite(
        np.r_[result.statistic, result.effect_size, result.sample_scores]
    ).all()


@pytest.mark.parametrize("estimator", [KernelDivergence(gamma=0.2), SVC(gamma=0.2)])
def test_precomputed_kernel_gives_the_same_test(estimator, rng):
    X, y = rng.normal(size=(40, 3)), np.arange(40) % 2
    K = rbf_kernel(X, gamma=0.2)
    named = TwoSampleTest(estimator, random_state=0).fit(X, y)
    given = TwoSampleTest(
        clone(estimator).set_params(kernel="precomputed"), random_state=0
    ).fit(K, y)
    assert given.statistic_ == pytest.approx(named.statistic_)
    assert_allclose(given.decision_function(K[:5]), named.decision_function(X[:5]))
    assert given.feature_pvalues_.size == 0
    with pytest.raises(ValueError, match="square"):
        given.fit(X, y)


class Memoriser(ClassifierMixin, BaseEstimator):
    """Fails if it is asked about a subject (column 0) that it was trained on."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), set(X[:, 0])
        return self

    def decision_function(self, X):
        assert self.seen_.isdisjoint(X[:, 0])
        return X[:, 1]


@pytest.mark.filterwarnings("ignore:Column 'x0' looks like")
@pytest.mark.parametrize("role", ["groups", "strata"])
def test_split_keeps_groups_and_pairs_whole(role, rng):
    subjects = np.arange(80) // 4 if role == "groups" else np.tile(range(40), 2)
    X = np.c_[subjects, rng.normal(size=80)]
    result = two_sample_test(
        X[:40],
        X[40:],
        estimator=Memoriser(),
        design=None,
        random_state=0,
        **{role: subjects},
    )
    assert_array_equal(result.sample_scores, X[:, 1])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_inner_search_receives_groups(routing, in_pipeline, rng):
    search = GridSearchCV(
        KernelDivergence(),
        {"gamma": [0.1, 1]},
        cv=GroupKFold(3),
        error_score="raise",
        scoring="accuracy",
    )
    estimator = make_pipeline(StandardScaler(), search) if in_pipeline else search
    a, b = rng.normal(size=(2, 80, 2))
    with sklearn.config_context(enable_metadata_routing=routing):
        result = two_sample_test(
            a, b + 3, estimator=estimator, groups=np.arange(160) // 4, random_state=0
        )
    assert result.reject


def test_members_have_distinct_readable_names(rng):
    members = [MMD, BKD, clone(MMD).set_params(gamma=2.0), MMD]
    names = two_sample_test(*rng.normal(size=(2, 9)), estimator=members).member_pvalues
    assert list(names) == [
        "mmd on means, gamma=median (1)",
        "bkd on means, gamma=median",
        "mmd on means, gamma=2.0",
        "mmd on means, gamma=median (2)",
    ]


def test_progress_shows_only_with_verbose(rng, capsys):
    two_sample_test(*rng.normal(size=(2, 20)))
    assert capsys.readouterr() == ("", "")
    two_sample_test(*rng.normal(size=(2, 20)), verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": -3}, "n_resamples .* got -3"),
        ({"n_resamples": 10**13}, "needs about .* GB"),
        ({"alpha": 5}, "alpha .* got 5"),
        ({"test_size": 1.0}, "test_size .* got 1.0"),
        ({"combine": "mean"}, "combine .* got 'mean'"),
        ({"n_jobs": 0}, "n_jobs .* got 0"),
        ({"n_landmarks": 0}, "n_landmarks .* got 0"),
        ({"verbose": -1}, "verbose .* got -1"),
        ({"estimator": []}, r"got \[\]"),
        ({"estimator": "mmd"}, "got 'mmd'"),
        ({"estimator": KernelDivergence}, "as an instance"),
        ({"estimator": LinearRegression()}, "got LinearRegression"),
        ({"estimator": KernelDivergence(gamma=-2)}, "gamma .* got -2"),
    ],
)
def test_bad_parameter_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        two_sample_test(range(9), range(9), **options)
