"""Kernel ridge regression, exact and on landmarks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from sklearn_kscore._learned import regression, scales


def reference_kernel(X, Y, roughness):
    return Matern(np.sqrt(3), nu=1.5)(X, Y) + roughness * Matern(1, nu=0.5)(X, Y)


@pytest.mark.parametrize("units", [None, np.arange(40) // 5])
def test_regression_solves_the_weighted_ridge_problem(units, rng):
    X, y, new = (rng.normal(size=shape) for shape in [(40, 2), (40, 2), (5, 2)])
    precisions, given = (
        rng.uniform(0.5, 2, 40),
        scales.Scales(np.ones(2), 0.2, 0.1, 0.6),
    )
    noise = np.diag(0.2 / precisions)
    noise += 0 if units is None else 0.6 * (units[:, None] == units)
    chunks = [
        (X[cut], y[cut], precisions[cut], units if units is None else units[cut])
        for cut in (slice(25), slice(25, 40))
    ]
    exact = regression.fit_exactly(X, y, precisions, units, given, [0.2, 0.6])
    on_landmarks = regression.fit_on_landmarks(chunks, X, given, [0.2, 0.6])
    for at, factor in enumerate([1, 3]):
        system = np.ones((41, 41))
        system[:40, :40], system[40, 40] = (
            reference_kernel(X, X, 0.1) + factor * noise,
            0,
        )
        solved = np.linalg.solve(system, np.r_[y, np.zeros((1, 2))])
        expected = reference_kernel(new, X, 0.1) @ solved[:40] + solved[40]
        assert_allclose(exact.part(at, 2)(new), expected, atol=1e-4)
        assert_allclose(on_landmarks.part(at, 2)(new), expected, 0, 1e-4)
