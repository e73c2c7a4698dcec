"""The shortlist of columns for the joint search."""

import numpy as np
from sklearn.linear_model import Ridge

from sklearn_kscore._learned.selection import forward_ridge


def test_forward_selection_takes_what_lowers_the_ridge_objective_most(rng):
    X = 1.0 * (
        rng.normal(size=(200, 3)) @ rng.normal(size=(3, 12))
        > 0.3 * rng.normal(size=(200, 12))
    )
    y, weights = X @ rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 200)
    shares = weights / weights.sum()
    Z = (X - shares @ X) / np.sqrt(shares @ X**2 - (shares @ X) ** 2)

    def objective(columns):
        model = Ridge(1).fit(Z[:, columns], y, shares)
        errors = (y - model.predict(Z[:, columns])) ** 2
        return (shares @ errors).sum() + (model.coef_**2).sum()

    steps = []
    while len(set(steps)) < 5:
        open_ = [j for j in range(12) if steps.count(j) < 2]
        steps.append(min(open_, key=lambda j: objective([*steps, j])))
    assert forward_ridge(X, range(12), y, weights, 0, 5).tolist() == list(
        dict.fromkeys(steps)
    )
