"""Subjects, copies and near copies count once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
    LearnedKernelClassifier,
    LearnedKernelRegressor,
)
from sklearn_kscore._design.folds import NEVER_HELD_OUT, deal_folds
from sklearn_kscore._design.units import Target, design_effects, find_units
from sklearn_kscore._input.reading.alignment import read_pooled


def units(X, y=None, groups=None):
    target = None if y is None else Target(y, y.max() + 1)
    return find_units(read_pooled(X), target, None, groups).ids


def visits(rng, n_subjects, n_visits, d, noise):
    subjects = np.arange(n_subjects * n_visits) // n_visits
    X = rng.normal(size=(n_subjects, d))[subjects]
    return X + noise * rng.normal(size=X.shape), subjects


@pytest.mark.parametrize(
    "shape",
    [
        (60, 3, 20, 0),
        (60, 3, 5, 0.01),
        (20, 10, 10, 0.1),
        (60, 2, 300, 0.4),
        (1500, 3, 10, 0.05),
    ],
)
def test_near_copies_are_the_subjects(shape, rng):
    X, subjects = visits(rng, *shape)
    assert adjusted_rand_score(subjects, units(X, subjects % 2)) > 0.97


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(500, 1)),
        lambda rng: rng.normal(size=(500, 1)) @ rng.normal(size=(1, 8)),
        lambda rng: rng.standard_cauchy(size=(500, 4)),
        lambda rng: rng.integers(4, size=(500, 3)),
        lambda rng: np.c_[rng.integers(2, size=(500, 6)), rng.normal(size=500)],
        lambda rng: np.r_[np.zeros((200, 5)), rng.normal(size=(300, 5))],
    ],
    ids=["one column", "a line", "heavy tails", "few rows", "cells", "a common row"],
)
def test_independent_rows_stay_apart(draw, rng):
    assert len(set(units(draw(rng)))) == 500


def test_equal_rows_with_unequal_targets_are_no_copies(rng):
    X, states = visits(rng, 50, 10, 3, 0)
    assert len(set(units(X, states % 2))) == 50
    assert len(set(units(X, rng.integers(2, size=500)))) == 500


def test_tight_classes_are_no_subjects():
    X, y = make_blobs(300, 10, centers=30, random_state=0)
    assert len(set(units(X, y))) == 300
    chances = LearnedKernelClassifier().fit(X, y).predict_proba(X)
    assert chances[np.arange(300), y].mean() > 0.9


def test_groups_that_share_a_copy_are_one_unit(rng):
    X, groups = rng.normal(size=(100, 3)), np.arange(100) // 2
    X[2] = X[0]
    assert adjusted_rand_score(np.maximum(groups, 1), units(X, groups=groups)) == 1


def test_folds_keep_units_whole_and_every_class_in_training(rng):
    ids = rng.permutation(np.r_[np.arange(300) // 3, 100, 101, 102])
    labels = np.select([ids < 100, ids < 102], [ids % 2, 2], 3)
    folds = deal_folds(ids, Target(labels, 4), rng, 5)
    assert (pd.Series(folds).groupby(ids).nunique() == 1).all()
    assert_array_equal(folds == NEVER_HELD_OUT, labels == 3)
    assert len(set(folds[labels == 2])) == 2
    assert_array_equal(pd.crosstab(folds[ids < 100], labels[ids < 100]), 30)


def test_design_effect_runs_from_one_to_the_size_of_a_unit():
    ids = np.arange(60) // 4
    assert design_effects(ids, Target(ids % 3, 3)) == pytest.approx(4)
    assert design_effects(ids, Target(ids * 1.5, None)) == pytest.approx(4)
    assert design_effects(ids, Target(np.arange(60) % 2, 2)) == pytest.approx(1)


@pytest.mark.parametrize("given", [{}, {"gamma": 1.0}])
@pytest.mark.parametrize("noise", [0, 0.02, 0.8])
def test_divergence_does_not_count_visits_as_a_difference(noise, given, rng):
    X, subjects = visits(rng, 120, 3, 20, noise)
    groups = subjects if noise > 0.5 else None
    model = KernelDivergence(**given).fit(X, subjects % 2, groups=groups)
    assert model.divergence_ < 0.05


def test_oversampled_rows_do_not_mislead_the_next_step(rng):
    rows = np.r_[np.arange(200), 200 + rng.integers(40, size=200)]
    X, y = rng.normal(size=(240, 10))[rows], rows >= 200
    # With 40 distinct rows in one class, the standard error of an AUC is 0.05.
    assert roc_auc_score(y, KernelProjection().fit_transform(X, y)) < 0.65


@pytest.mark.parametrize("visit_noise", [0, 0.3])
def test_ten_visits_predict_new_subjects_as_well_as_one(visit_noise, rng):
    X, subjects = visits(rng, 1060, 10, 10, 0.05)
    y = (X[::10, 0] + X[::10, 1] + 0.7 * rng.normal(size=1060))[subjects]
    y += visit_noise * rng.normal(size=len(y))
    ten = LearnedKernelRegressor().fit(X[:600], y[:600], groups=subjects[:600])
    one = LearnedKernelRegressor().fit(X[:600:10], y[:600:10])
    new = X[600::10], y[600::10]
    assert ten.score(*new) > one.score(*new) - 0.02
    assert ten.feature_importances_[2:].sum() < 0.15


def test_few_large_groups_keep_what_their_rows_show(rng):
    X, sites = rng.normal(size=(800, 4)), np.arange(800) % 8
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    y = signal + 3 * rng.normal(size=8)[sites] + 0.2 * rng.normal(size=800)
    model = LearnedKernelRegressor().fit(X[:400], y[:400], groups=sites[:400])
    assert np.std(model.predict(X[400:]) - signal[400:]) < 0.3
