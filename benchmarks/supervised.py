"""Three public collections of tables, and how an estimator is scored on each.

Each function takes a way to make a fresh estimator, and the folder that holds
selection/, projection/ and outliers/. It returns one row of scores per data set.
"""

import time

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def sets(folder):
    paths = sorted(folder.glob("*.npz"))
    if not paths:
        raise SystemExit(f"No .npz file is in {folder}.")
    return [(path.stem, np.load(path)) for path in paths]


def selection(choose, data, k=20):
    """Accuracy of three later models on the columns that `choose(X, y, k)` picks.

    The columns are picked inside each fold.
    """
    rows = {}
    for name, arrays in sets(data / "selection"):
        X, y, scores = arrays["X"].astype(float), arrays["y"], []
        folds = list(StratifiedKFold(4, shuffle=True, random_state=0).split(X, y))
        for train, test in folds[: 4 if len(X) < 1000 else 2]:
            start = time.process_time()
            kept = X[:, list(choose(X[train], y[train], k))]
            seconds = time.process_time() - start
            models = (
                ExtraTreesClassifier(60, random_state=0),
                make_pipeline(StandardScaler(), SVC(C=3)),
                make_pipeline(StandardScaler(), LogisticRegression()),
            )
            fits = [model.fit(kept[train], y[train]) for model in models]
            accuracy = np.mean([fit.score(kept[test], y[test]) for fit in fits])
            scores.append([accuracy, seconds])
        rows[name] = np.mean(scores, axis=0)
    return pd.DataFrame(rows, index=["accuracy", "seconds"]).T


def classification(make, data):
    """Accuracy of `make()` on standardised columns, alone and beside 30 of noise."""
    rows = {}
    for name, arrays in sets(data / "projection"):
        X, y, scores = arrays["X"].astype(float), arrays["y"], []
        noisy = np.c_[X, np.random.default_rng(0).normal(size=(len(X), 30))]
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            start = time.process_time()
            fits = [
                make_pipeline(StandardScaler(), make())
                .fit(Z[train], y[train])
                .score(Z[test], y[test])
                for Z in (X, noisy)
            ]
            scores.append([*fits, (time.process_time() - start) / 2])
        rows[name] = np.mean(scores, axis=0)
    return pd.DataFrame(rows, index=["clean", "noisy", "seconds"]).T


def projection(make, data):
    """The same for a transformer, followed by a logistic regression."""
    return classification(
        lambda: make_pipeline(make(), StandardScaler(), LogisticRegression()), data
    )


def outliers(make, data):
    """ROC AUC on new rows, after a fit on the ordinary training rows and on all."""
    rows = {}
    for name, arrays in sets(data / "outliers"):
        X, new = arrays["X"].astype(float), arrays["X_new"].astype(float)
        fits = [
            make_pipeline(StandardScaler(), make()).fit(own)
            for own in (X[arrays["y"] == 0], X)
        ]
        rows[name] = [
            roc_auc_score(arrays["y_new"], -fit.score_samples(new)) for fit in fits
        ]
    return pd.DataFrame(rows, index=["clean", "contaminated"]).T
