"""Kernel ridge regression, exact and on landmarks."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from sklearn_kscore._learned import regression, scales


def reference_kernel(X, Y, roughness):
    return Matern(np.sqrt(3), nu=1.5)(X, Y) + roughness * Matern(1, nu=0.5)(X, Y)


def test_regression_solves_the_weighted_ridge_problem(rng):
    X, y, new = (rng.normal(size=shape) for shape in [(40, 2), (40, 2), (5, 2)])
    precisions, given = rng.uniform(0.5, 2, 40), scales.Scales(np.ones(2), 0.2, 0.1)
    system = np.ones((41, 41))
    system[:40, :40] = reference_kernel(X, X, 0.1) + np.diag(0.2 / precisions)
    system[40, 40] = 0
    solved = np.linalg.solve(system, np.r_[y, np.zeros((1, 2))])
    expected = reference_kernel(new, X, 0.1) @ solved[:40] + solved[40]
    exact = regression.fit_exactly(X, y, precisions, given)
    chunks = [(X[cut], y[cut], precisions[cut]) for cut in (slice(25), slice(25, 40))]
    assert_allclose(exact(new), expected, atol=1e-4)
    assert_allclose(
        regression.fit_on_landmarks(chunks, X, given)(new), expected, 0, 1e-4
    )
