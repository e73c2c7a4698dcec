"""Importance weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_kscore import importance_weights
from sklearn_kscore.exceptions import DataWarning

pytestmark = pytest.mark.filterwarnings("error")


def test_weights_follow_the_density_ratio():
    a, b = np.random.default_rng(0).normal(size=(2, 3000, 3))
    b[:, 0] += 0.7
    weights = importance_weights(a, b, random_state=0)
    assert weights.mean() == pytest.approx(1) and weights.min() > 0
    assert np.abs(weights - np.exp(0.7 * a[:, 0] - 0.7**2 / 2)).mean() < 0.12
    assert weights @ a[:, 0] / 3000 == pytest.approx(b[:, 0].mean(), abs=0.02)


def test_categories_and_empty_cells_are_balanced():
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame({"site": rng.choice(list("abc"), 1000, p=p)}).assign(
            x=np.where(rng.random(1000) < p[0], np.nan, rng.random(1000))
        )
        for p in ([0.2, 0.3, 0.5], [0.5, 0.3, 0.2])
    )
    weights = importance_weights(a, b, random_state=0)
    for flag in lambda t: t["site"] == "a", lambda t: t["x"].isna():
        assert np.average(flag(a), weights=weights) == pytest.approx(
            flag(b).mean(), abs=0.02
        )


def test_correlation_is_matched():
    a, b = np.random.default_rng(0).normal(size=(2, 2000, 2))
    b[:, 1] = 0.4 * b[:, 0] + np.sqrt(1 - 0.4**2) * b[:, 1]
    weights = importance_weights(a, b, random_state=0)
    assert np.cov(a.T, aweights=weights)[0, 1] == pytest.approx(0.4, abs=0.08)


def test_band_that_no_mean_shows_is_matched_by_the_classifier():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2000, 2))
    b[:600, 0] = rng.uniform(0.2, 0.3, 600)
    weights = importance_weights(a, b, random_state=0)
    inside = np.abs(a[:, 0] - 0.25) < 0.05
    assert np.average(inside, weights=weights) == pytest.approx(0.37, abs=0.05)


@pytest.mark.parametrize("has_copies", [False, True])
def test_equal_distributions_get_weights_near_one(has_copies):
    a, b = np.random.default_rng(0).normal(size=(2, 1000, 10))
    b = np.tile(b[:500], (2, 1)) if has_copies else b
    assert importance_weights(a, b, random_state=0).std() < 0.1 + 0.1 * has_copies


def test_warnings_say_what_weights_cannot_do():
    a, b = np.random.default_rng(0).normal(size=(2, 400, 2))
    with pytest.warns(DataWarning) as warned:
        importance_weights(a, 1 + b / 6, random_state=0)
    assert "Few rows carry the weight" in str(warned[-1].message)
    with pytest.warns(DataWarning, match="All of b's rows are unlike .* all are 1"):
        assert (importance_weights(a, b + 50, random_state=0) == 1).all()


@pytest.mark.parametrize(
    "key", [np.arange(800), np.repeat([2023, 2024], 400)], ids=["row number", "batch"]
)
def test_key_is_left_out_but_not_a_measurement_that_moved(key):
    a, b = np.random.default_rng(0).normal(size=(2, 400, 2))
    with pytest.warns(DataWarning, match="All of b's rows are unlike .*, in x1"):
        importance_weights(a, b + np.array([0, 50]), random_state=0)
    a[:, 1], b[:, 1] = key.reshape(2, -1)
    with pytest.warns(DataWarning, match="not matched in 'x1'"):
        assert importance_weights(a, b, random_state=0).std() < 0.2


def test_wide_table_keeps_the_column_that_moved():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 300, 400)) < 0.05
    a[:, -1], b[:, -1] = np.arange(300) < 10, np.arange(300) < 60
    with pytest.warns(DataWarning, match="200 of 400 columns"):
        weights = importance_weights(*map(sparse.csr_array, (a, b)), random_state=0)
    assert np.average(a[:, -1], weights=weights) == pytest.approx(0.2, abs=0.03)
