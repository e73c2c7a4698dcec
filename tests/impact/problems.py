"""Rows whose outcome is known: it follows `u`, and is pure noise where `site` is c."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def draw(rng, n, sites=(0.45, 0.45, 0.1), scale=1.0):
    X = pd.DataFrame(
        {
            "u": scale * rng.normal(size=n),
            "idle": rng.normal(size=n),
            "site": rng.choice(list("abc"), n, p=sites),
        }
    )
    noise = rng.normal(size=n) * np.where(X["site"] == "c", 1e6, 0.3)
    return X, np.where(X["u"] + noise > 0, "yes", "no")


def accuracy(sites=(0.45, 0.45, 0.1), scale=1.0):
    """Two normals with correlation r differ in sign with probability arccos(r) / pi."""
    return 1 - (1 - sites[2]) * np.arctan(0.3 / scale) / np.pi - sites[2] / 2


def fitted(classifier=None):
    """Return a model that predicts by the sign of `u` alone."""
    X = pd.DataFrame({"u": [-2, -1, 1, 2.0], "idle": 0.0, "site": "a"})
    keep = make_column_transformer(("passthrough", ["u"]))
    model = make_pipeline(keep, classifier or LogisticRegression(fit_intercept=False))
    return model.fit(X, ["no", "no", "yes", "yes"])
