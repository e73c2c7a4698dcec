"""The selector on copied rows, subjects and covariates, and its steadiness."""

import warnings
from itertools import count

import numpy as np
import pandas as pd
import pytest
from level import as_pvalue, assert_level
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge

from sklearn_kscore import MinimumRiskSelector
from sklearn_kscore._significance import marginal
from sklearn_kscore.exceptions import DataWarning
from sklearn_kscore.metrics import selection_frequencies

both_strategies = pytest.mark.parametrize("strategy", ["rank", "joint"])


def kept(X, y, k="auto", groups=None, **params):
    selector = MinimumRiskSelector(k, **{"alpha": 0.01} | params)
    return selector.fit(X, y, groups=groups).get_support(indices=True).tolist()


@both_strategies
@pytest.mark.parametrize("n_rare", [6, 40])
@pytest.mark.parametrize("is_smote", [False, True])
def test_oversampling_adds_no_evidence(is_smote, n_rare, strategy, rng):
    X, y = rng.normal(size=(300, 30)), np.arange(300) < n_rare
    X[y, 0] += 2
    first, second = X[rng.integers(n_rare, size=(2, 120))]
    added = first + is_smote * rng.random((120, 1)) * (second - first)
    found = kept(np.r_[X, added], np.r_[y, [True] * 120], strategy=strategy)
    assert set(found) <= set(kept(X, y, strategy=strategy, alpha=0.05))
    assert 0 in found or n_rare < 10


@both_strategies
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_stacking_a_table_adds_no_evidence(jitter, strategy, rng):
    X = rng.normal(size=(150, 30))
    y = np.tile(X[:, 3] + rng.normal(size=150), 4)
    stacked = np.tile(X, (4, 1)) + jitter * rng.normal(size=(600, 30))
    assert kept(stacked, y, strategy=strategy) == [3]


def visits(rng, n_patients, is_continuous, effect=0):
    patient = np.arange(n_patients).repeat(6)
    X = pd.DataFrame(rng.normal(size=(len(patient), 8))).add_prefix("x")
    X.iloc[:, :3] = rng.normal(size=(n_patients, 3))[patient]
    y = (effect * X.x0).to_numpy() + rng.normal(size=n_patients)[patient]
    y = y + rng.normal(size=len(y)) if is_continuous else y > 0
    return X.assign(patient=np.char.add("P", patient.astype(str))), y


@both_strategies
@pytest.mark.parametrize("is_continuous", [False, True])
def test_subjects_are_found_and_count_once(is_continuous, strategy, rng):
    X, y = visits(rng, 120, is_continuous, 1.5)
    with pytest.warns(DataWarning, match="same 'patient' were taken for one subject"):
        found = MinimumRiskSelector("auto", strategy=strategy).fit(X, y)
    given = MinimumRiskSelector("auto", strategy=strategy).fit(X, y, groups="patient")
    assert found.get_feature_names_out().tolist() == ["x0"]
    assert_allclose(found.pvalues_, given.pvalues_, atol=0.15)


def test_category_is_no_subject(rng):
    state = rng.integers(30, size=3000)
    X = pd.DataFrame({"state": np.char.add("S", state.astype(str))})
    X = X.assign(latitude=rng.normal(size=30)[state], u=rng.normal(size=3000))
    assert 0 in kept(X, 0.3 * rng.normal(size=30)[state] + rng.normal(size=3000))


def test_grade_that_another_column_explains_is_no_subject(rng):
    grade = rng.integers(50, size=700)
    X = pd.DataFrame({"grade": np.char.add("G", grade.astype(str))})
    X = X.assign(rate=rng.normal(size=50)[grade], u=rng.normal(size=700))
    with warnings.catch_warnings(action="error"):
        found = kept(X, X.rate + X.u + rng.normal(size=700), strategy="joint")
    assert found == [1, 2]


def genes(rng, n, d, is_continuous):
    """Five genes follow age, and the next matters. The last column is age."""
    X, age = rng.normal(size=(n, d)), rng.normal(size=n)
    y = age + rng.normal(size=n)
    X[:, :5] = age[:, None] + 0.3 * X[:, :5]
    X[:, 5] += 2 * (y - age if is_continuous else y > 0)
    return np.c_[X, age], y if is_continuous else y > 0


@both_strategies
@pytest.mark.parametrize("is_continuous", [False, True])
@pytest.mark.parametrize("k", [1, "auto"])
def test_genes_that_follow_age_do_not_count(k, is_continuous, strategy, rng):
    X, y = genes(rng, 300, 30, is_continuous)
    assert set(range(5)) < set(kept(X, y))
    assert kept(X, y, k, strategy=strategy, adjust_for=-1) == [5]
    assert kept(sparse.csr_array(X), y, k, strategy=strategy, adjust_for=-1) == [5]


def test_covariate_is_selected_only_if_kept(rng):
    X, y = genes(rng, 100, 8, False)
    assert kept(X, y, "all", adjust_for=8) == list(range(8))
    assert kept(X, y, 2, adjust_for=8, keep=8) == [5, 8]
    with pytest.raises(ValueError, match="adjust_for names 'age'"):
        kept(X, y, adjust_for="age")


def test_many_adjusted_rows_are_summed_in_bins(monkeypatch, rng):
    monkeypatch.setattr(marginal, "_UNBINNED", 100)
    for is_continuous in False, True:
        assert kept(*genes(rng, 6000, 8, is_continuous), adjust_for=-1) == [5]


@pytest.mark.slow
def test_few_rows_of_many_genes_do_as_well_as_least_squares(rng):
    X, age, y = rng.normal(size=(60, 7000)), rng.normal(size=60), np.arange(60) % 2
    age += y
    X[:, :30] += 1.8 * y[:, None]
    X[:, 30:500] += 2 * age[:, None]
    design = np.c_[y, age, np.ones(60)]
    slopes, squares = np.linalg.lstsq(design, X, rcond=None)[:2]
    t = slopes[0] / np.sqrt(squares / 57 * np.linalg.inv(design.T @ design)[0, 0])
    by_least_squares = np.sum(2 * stats.t.sf(np.abs(t), 57) < 0.05 / 7000)
    found = kept(np.c_[X, age], y, adjust_for=-1, alpha=0.05)
    assert max(found) < 30
    assert len(found) >= 0.7 * by_least_squares > 5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("kind", ["visits", "classes given age", "number given age"])
def test_level_holds(kind, rng):
    def runs():
        for _ in count():
            if kind == "visits":
                yield as_pvalue(bool(kept(*visits(rng, 50, True), alpha=0.05)))
                continue
            X, y = genes(rng, 80, 6, kind == "number given age")
            selector = MinimumRiskSelector("auto", adjust_for=-1, random_state=rng)
            yield selector.fit(np.delete(X, 5, axis=1), y).pvalues_.min()

    assert_level(runs())


def test_kept_near_copy_leaves_room_for_the_smaller_cause(rng):
    for _ in range(5):
        X = rng.normal(size=(500, 10))
        y = 3 * X[:, 0] + X[:, 1] + rng.normal(size=500)
        X[:, 2] = X[:, 0] + 0.2 * X[:, 2]
        assert kept(X, y, 2, strategy="joint", keep=2) == [1, 2]


def test_frequencies_are_shared_among_equals(rng):
    X = rng.normal(size=(200, 6))
    y = 3 * X[:, 0] + rng.normal(size=200) > 0
    found = selection_frequencies(SelectKBest(k=2), X, y, random_state=0)
    assert (found[0], found.sum()) == (1, pytest.approx(2))
    assert 0 < found[1:].max() < 1
    again = selection_frequencies(SelectKBest(k=2), X, y, random_state=0, n_jobs=2)
    assert_array_equal(found, again)


class Witness(SelectKBest):
    """Keeps a column if the half has whole subjects of six rows, and about half."""

    def fit(self, X, y):
        counts = np.unique(X.x0, return_counts=True)[1]
        self.mask_ = np.full(X.shape[1], set(counts) == {6} and 29 <= len(counts) <= 31)
        return self

    def get_support(self):
        return self.mask_


@pytest.mark.filterwarnings("ignore:Rows with the same")
@pytest.mark.parametrize("groups", ["patient", None])
def test_subjects_stay_whole_in_the_halves(groups, rng):
    X, y = visits(rng, 60, False)
    found = selection_frequencies(Witness(), X, y, groups=groups, n_subsamples=5)
    assert found.tolist() == [1] * 8 + [0]


def test_frequencies_need_a_selector(rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    with pytest.raises(TypeError, match="with get_support; got Ridge"):
        selection_frequencies(Ridge(), X, y)
    with pytest.raises(ValueError, match="n_subsamples"):
        selection_frequencies(SelectKBest(), X, y, n_subsamples=0)
