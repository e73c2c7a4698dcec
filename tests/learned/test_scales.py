"""Learning a length scale for each column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process.kernels import Matern

from sklearn_kscore._learned import scales


def reference_kernel(X, Y, roughness):
    return Matern(np.sqrt(3), nu=1.5)(X, Y) + roughness * Matern(1, nu=0.5)(X, Y)


@pytest.mark.parametrize("groups", [None, np.arange(30) // 4])
def test_gradient_is_that_of_the_marginal_likelihood(groups, rng):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 1))
    start = scales.Scales(np.array([0.5, 0.2, 1.0]), 0.3, 0.1, grouping=0.7)
    together = 0 if groups is None else groups[:, None] == groups
    # A free mean leaves the likelihood of the contrasts between the rows.
    contrasts = np.linalg.svd(np.ones((1, 30)))[2][1:]

    def log_likelihood(logs):
        *weights, grouping, ridge, roughness = np.exp(logs)
        rows = X * np.sqrt(weights)
        covariance = reference_kernel(rows, rows, roughness) * (1 + grouping * together)
        covariance += ridge * np.eye(30)
        model = stats.multivariate_normal(cov=contrasts @ covariance @ contrasts.T)
        return model.logpdf(contrasts @ y[:, 0])

    logs = np.log([*start.weights, start.grouping, start.ridge, start.roughness])
    numeric = [
        (log_likelihood(logs + h) - log_likelihood(logs - h)) / 2e-5
        for h in 1e-5 * np.eye(6)
    ]
    rows = (X * np.sqrt(start.weights)).astype(np.float32)
    seen, expected, *_ = scales.gradient_terms(
        rows, y.astype(np.float32), start, groups
    )
    factors = [2, 2, 2, start.grouping, start.ridge, start.roughness]
    assert_allclose(factors * (seen - expected)[:-1] / 2, numeric, 2e-3)
