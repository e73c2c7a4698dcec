"""A test at the end of a pipeline, and after a search."""

import json
import pickle
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from level import assert_level
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection

from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
    MinimumRiskSelector,
    TwoSampleTest,
)
from sklearn_kscore._two_sample.upstream import _are_equal

pytestmark = pytest.mark.usefixtures("few_trees")


def ending(*steps, **options):
    return make_pipeline(*steps, TwoSampleTest(**{"random_state": 0} | options))


def was_split(test):
    return any("each half of the rows" in note for note in test.notes_)


@pytest.fixture
def noise(rng):
    return rng.normal(size=(60, 200)), np.arange(60) % 2


@pytest.fixture
def shifted(rng):
    X, y = rng.normal(size=(200, 40)), np.arange(200) % 2
    X[:, [7, 30]] += 2 * y[:, None]
    return pd.DataFrame(X).add_prefix("c"), y


@pytest.mark.slow
@pytest.mark.parametrize("step", [MinimumRiskSelector(3), SelectKBest(k=3)])
def test_level_holds_after_a_selector(step, rng):
    def run():
        X, y = rng.normal(size=(40, 60)), np.arange(40) % 2
        model = ending(
            step, estimator=KernelDivergence(), n_resamples=79, random_state=rng
        )
        return model.fit(X, y)[-1].pvalue_

    assert_level(run() for _ in count())


@pytest.mark.parametrize(
    "steps",
    [
        [MinimumRiskSelector()],
        [KernelProjection("means", cv=None)],
        [KernelProjection()],
        [StandardScaler(), "passthrough", SelectKBest()],
        [make_pipeline(SelectKBest(), PCA(3))],
        [FunctionTransformer(np.tanh), SelectKBest(), FunctionTransformer(np.abs)],
        [make_column_transformer((SelectKBest(k=5), slice(150)))],
        [
            FunctionTransformer(lambda X: (9 * X).round()),
            TargetEncoder(),
            SelectKBest(),
        ],
    ],
)
def test_noise_stays_noise_after_steps_that_saw_the_labels(steps, noise):
    test = ending(*steps).fit(*noise)[-1]
    assert was_split(test)
    assert test.pvalue_ > 0.01
    assert test.effect_size_interval_[0] == 0


def test_choice_between_two_columns_counts_as_seeing_the_labels(rng):
    for _ in range(5):
        X, y = rng.normal(size=(30, 2)), np.arange(30) % 2
        assert was_split(ending(SelectKBest(k=1), n_resamples=19).fit(X, y)[-1])


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        GaussianRandomProjection(5),
        SelectKBest(k="all"),
        MinimumRiskSelector(40),
    ],
)
def test_steps_that_ignore_the_labels_change_nothing(step, shifted):
    X, y = shifted
    model = ending(step).fit(X, y)
    alone = TwoSampleTest(random_state=0).fit(model[0].transform(X), y)
    assert model[-1].result_.to_dict(full=True) == alone.result_.to_dict(full=True)


@pytest.mark.parametrize("step", [MinimumRiskSelector(6), SelectKBest(k=6)])
def test_real_change_is_found_and_named_from_held_out_rows(step, shifted):
    X, y = shifted
    model = ending(step).fit(X, y)
    test, names = model[-1], model[0].get_feature_names_out()
    # Twice the least p-value of 999 resamples.
    assert test.pvalue_ == 0.002
    # The shift is 2 sqrt(2) deviations, which moves 0.84 of the mass.
    assert test.effect_size_ == pytest.approx(0.84, abs=0.12)
    assert {finding.columns for finding in test.findings_} == {("c7",), ("c30",)}
    assert_array_equal(test.result_.feature_names, names)
    assert names[test.feature_pvalues_ <= 0.05].tolist() == ["c7", "c30"]
    assert np.mean((test.sample_scores_ > 0) == y) > 0.85
    assert test.result_.sample_sizes == (100, 100)
    alone = TwoSampleTest(random_state=0).fit(model[0].transform(X), y)
    assert_allclose(
        model.decision_function(X), alone.decision_function(model[0].transform(X))
    )


def test_column_that_no_half_chose_gets_nan_in_every_form(noise):
    result = ending(SelectKBest(k=3)).fit(*noise)[-1].result_
    assert np.isnan(result.feature_pvalues).any()
    assert (
        None
        in json.loads(json.dumps(result.to_dict(), allow_nan=False))["feature_pvalues"]
    )
    assert ">nan<" not in pickle.loads(pickle.dumps(result)).to_html()
    pytest.importorskip("matplotlib").use("Agg")
    assert result.plot().axes


def test_mask_reads_the_right_column_of_input_and_output(rng):
    X, y = rng.normal(size=(360, 200)), np.arange(360) < 180
    X[:90, 150] = -9
    model = ending(SelectKBest(k=5)).fit(X, y)
    finding = model[-1].findings_[0]
    assert finding.columns == ("x150",)
    for table in X, model[0].transform(X):
        assert_array_equal(finding.mask(table), np.arange(360) < 90)


def test_empty_selection_finds_no_difference(noise):
    with pytest.warns(UserWarning, match="No features were selected"):
        model = ending(MinimumRiskSelector("auto", alpha=0.01, random_state=0)).fit(
            *noise
        )
        assert len(model.predict(noise[0])) == 60
    assert (model[-1].pvalue_, len(model[-1].feature_pvalues_)) == (1, 0)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
@pytest.mark.filterwarnings("ignore:The total space")
def test_refit_of_a_search_pays_for_its_candidates(search, shifted):
    X, y = shifted
    grid = {"selectkbest__k": [2, 3, 4]}
    best = search(ending(SelectKBest()), grid, cv=2).fit(X, y).best_estimator_[-1]
    assert best.pvalue_ == pytest.approx(0.001 * 2 * 3)
    assert any("among 3 candidates" in note for note in best.notes_)
    assert min(finding.pvalue for finding in best.findings_) >= 0.006
    grid = {"n_landmarks": [20, 30]}
    alone = search(TwoSampleTest(), grid, cv=2).fit(X, y).best_estimator_
    assert (alone.pvalue_, was_split(alone)) == (0.002, False)


def test_many_candidates_get_enough_resamples_to_reject(shifted):
    search = GridSearchCV(
        TwoSampleTest(n_resamples=19), {"random_state": [0, 1, 2]}, cv=2
    )
    assert search.fit(*shifted).best_estimator_.reject_


def test_nested_pipeline_and_search_inside_one_are_followed(noise):
    nested = make_pipeline(SelectKBest(), ending(StandardScaler())).fit(*noise)
    assert was_split(nested[-1][-1])
    search = GridSearchCV(TwoSampleTest(), {"random_state": [0, 1]}, cv=2)
    best = make_pipeline(SelectKBest(), search).fit(*noise)[-1].best_estimator_
    assert was_split(best) and any("among 2 candidates" in n for n in best.notes_)


def test_pipeline_that_only_runs_meanwhile_is_not_followed(noise):
    tests = []

    def run_test(X):
        tests.append(TwoSampleTest(n_resamples=19).fit(X, noise[1]))
        return X

    make_pipeline(SelectKBest(), FunctionTransformer(run_test), PCA()).fit(*noise)
    assert not was_split(tests[0])


def test_list_of_texts_is_split(rng):
    y = np.arange(120) % 2
    words = np.array("late early lost fine wet heavy small fragile".split())
    texts = [" ".join([*rng.choice(words, 4), "torn" * own]) for own in y]
    test = ending(CountVectorizer(), SelectKBest(chi2, k=2)).fit(texts, y)[-1]
    assert was_split(test)
    assert test.findings_[0].columns == ("torn",)


@pytest.mark.parametrize("way", ["arrays", "routing", "names"])
def test_groups_stay_whole_and_reach_the_steps(way, rng):
    subjects = np.arange(240) // 6
    X = pd.DataFrame(rng.normal(size=(40, 50))[subjects]).add_prefix("c")
    X, y = X + 0.5 * rng.normal(size=X.shape), subjects % 2
    model, groups = ending(MinimumRiskSelector(5)), subjects
    if way == "names":
        X, groups = X.assign(subject=subjects), "subject"
    with sklearn.config_context(enable_metadata_routing=way == "routing"):
        given = {f"{name}__groups": groups for name in model.named_steps}
        if way == "routing":
            given = {"groups": groups}
            model = make_pipeline(
                *(clone(s).set_fit_request(groups=True) for s in model)
            )
        test = model.fit(X, y, **given)[-1]
    assert was_split(test)
    assert test.pvalue_ > 0.05


def test_named_groups_give_what_the_array_gives(shifted):
    X, y = shifted
    sites = np.arange(200) % 20
    with_site = X.iloc[:, :9].assign(site=sites).iloc[:, ::-1]
    rest = with_site.drop(columns="site")
    named = TwoSampleTest(random_state=0).fit(with_site, y, groups="site")
    beside = TwoSampleTest(random_state=0).fit(rest, y, groups=sites)
    assert named.pvalue_ == beside.pvalue_
    assert_array_equal(named.feature_pvalues_, [np.nan, *beside.feature_pvalues_])
    assert_allclose(named.decision_function(with_site), beside.decision_function(rest))


def test_covariate_is_followed_by_name(shifted):
    X, y = shifted
    model = ending(MinimumRiskSelector(4, keep="c20"), adjust_for="c20").fit(X, y)
    assert model[-1].reject_
    assert not model[-1].is_exact_


def test_too_few_rows_to_halve_are_explained(shifted):
    X, few = shifted[0], ending(SelectKBest(k=1))
    with pytest.raises(ValueError, match=r"on half of the rows. That failed"):
        few.fit(X.iloc[:5, 1:], [0, 0, 1, 1, 1])


def test_ordered_rows_are_cut_in_time(shifted):
    test = ending(SelectKBest(k=2), ordered=True).fit(*shifted)[-1]
    assert (test.reject_, test.is_exact_) == (True, False)


def test_pipeline_inside_a_test_takes_the_papers_direction(noise):
    auto = make_pipeline(KernelProjection(), KernelDivergence())
    paper = make_pipeline(KernelProjection("means", cv=None), KernelDivergence("means"))
    one, other = (
        TwoSampleTest(inner, n_resamples=19, random_state=0).fit(*noise)
        for inner in (auto, paper)
    )
    assert_allclose(one.null_distribution_, other.null_distribution_)
    assert auto[0].direction == "auto"


class Doubler:
    """A step without scikit-learn's base class."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


class Oversampler(BaseEstimator):
    """Repeats the second class, as a sampler of imbalanced-learn would."""

    def fit_resample(self, X, y):
        rows = np.r_[np.arange(len(y)), np.repeat(np.flatnonzero(y), 3)]
        return X[rows], y[rows]

    fit = fit_resample


class Resampling(Pipeline):
    """As much of imbalanced-learn's pipeline as a test can see."""

    def fit(self, X, y):
        routed_params = {name: {} for name, _ in self.steps}
        self[-1].fit(*self[0].fit_resample(X, y, **routed_params["sampler"]))
        return self


def test_other_peoples_steps(noise):
    assert not was_split(ending(Doubler()).fit(*noise)[-1])
    steps = [("sampler", Oversampler()), ("test", TwoSampleTest(random_state=0))]
    test = Resampling(steps).fit(*noise)[-1]
    assert was_split(test)
    assert (test.pvalue_ > 0.05, test.result_.sample_sizes) == (True, (30, 30))


class Trials:
    """Refits its best estimator as Optuna's search does."""

    def fit(self, X, y):
        self.study_ = SimpleNamespace(trials=range(7))
        self.best_estimator_ = TwoSampleTest(random_state=0)
        self.best_estimator_.fit(X, y)
        return self


def test_search_that_lists_its_trials_is_allowed_for(rng):
    X, y = rng.normal(size=(60, 2)), np.arange(60) % 2
    X[:, 0] += 3 * y
    assert Trials().fit(X, y).best_estimator_.pvalue_ == pytest.approx(7 / 1000)


def test_sparse_outputs_with_their_cells_in_other_rows_differ():
    first, second = (sparse.csr_array(np.eye(3)[:, [i]]) for i in (0, 1))
    assert _are_equal(first, first)
    assert not _are_equal(first, second)
