"""Directions in a kernel's feature space, with weights and on landmarks."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from simulated import tilted
from sklearn.model_selection import cross_validate

from sklearn_kscore import (
    KernelDivergence,
    KernelProjection,
)
from sklearn_kscore._core.kernels import directions


def test_fisher_on_landmarks_takes_its_covariance_from_every_row(monkeypatch, rng):
    y = np.arange(3000) % 2
    X = rng.normal(size=(3000, 1)) + y[:, None]
    fisher = KernelDivergence("fisher", measure="mmd", gamma=0.3, random_state=0)
    exact = fisher.fit(X, y).divergence_
    monkeypatch.setattr(directions, "_STORED_FEATURES", 200 * 100)
    fisher.set_params(n_landmarks=200)
    assert fisher.fit(X, y).divergence_ == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("direction", ["means", "fisher", "svm"])
def test_whole_weights_equal_repeated_rows(rng, direction, kernel):
    X, y, weights = (
        rng.normal(size=(40, 3)),
        np.arange(40) % 2,
        rng.integers(4, size=40),
    )
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    tolerance = 2e-3 if direction == "svm" else 1e-8
    projection = KernelProjection(direction, kernel=kernel)
    expected = projection.fit(*repeated).transform(X)
    assert_allclose(
        projection.fit(X, y, sample_weight=weights).transform(X),
        expected,
        atol=tolerance,
    )
    divergence = KernelDivergence(direction, kernel=kernel, density="kde")
    expected = divergence.fit(*repeated).divergence_
    assert divergence.fit(X, y, weights).divergence_ == pytest.approx(
        expected, abs=tolerance
    )


def test_weights_are_routed(rng):
    a, b, weights = tilted(rng, 50, 0)
    X, y, split = np.vstack([a, b]), np.repeat([0, 1], 50), [(np.arange(100),) * 2]
    with sklearn.config_context(enable_metadata_routing=True):
        model = KernelDivergence("means").set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        found = cross_validate(
            model,
            X,
            y,
            cv=split,
            params={"sample_weight": weights},
            return_estimator=True,
        )
    assert (
        found["estimator"][0].divergence_
        == KernelDivergence("means").fit(X, y, weights).divergence_
    )
    assert (
        found["estimator"][0].divergence_
        < KernelDivergence("means").fit(X, y).divergence_
    )
