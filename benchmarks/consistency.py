"""Error against n for Vert and Vert's two estimators, where the truth is known.

With --data, both are also compared with their peers on public tables.
"""

from functools import partial

import numpy as np
from common import (
    best_time,
    cells,
    data_file,
    header,
    make_parser,
    peak_megabytes,
    repeat,
    row,
)
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from supervised import classification, outliers

from sklearn_kscore import DensityLevelSet, ShrinkingBandwidthClassifier

LOSSES = "hinge", "squared_hinge", "logistic", "exponential"
GRID, STEP = np.linspace(-7, 8, 3001, retstep=True)
DENSITY = (norm.pdf(GRID, -2, 0.6) + norm.pdf(GRID, 1.5, 1)) / 2
LEVEL = 0.05


def density_errors(n, rng):
    X = np.where(rng.random(n) < 0.5, rng.normal(-2, 0.6, n), rng.normal(1.5, 1, n))[
        :, None
    ]
    errors = []
    for bandwidth in 0.8 * n**-0.2, "auto":
        model = DensityLevelSet(level=LEVEL, nu=0.5, bandwidth=bandwidth).fit(X)
        estimate = np.exp(model.score_samples(GRID[:, None]))
        distance = np.sqrt(
            STEP * np.sum((estimate - np.minimum(DENSITY, model.truncation_)) ** 2)
        )
        wrong = (estimate >= LEVEL) != (DENSITY >= LEVEL)
        errors += [distance, STEP * np.abs(DENSITY - LEVEL)[wrong].sum()]
    return errors


def coverage(d, rng):
    X, new = rng.normal(size=(1000, d)), rng.normal(size=(4000, d))
    models = DensityLevelSet(0.9), DensityLevelSet(0.5), OneClassSVM(nu=0.1)
    return [np.mean(model.fit(X).predict(new) == 1) for model in models]


def cardio_auc(table, rng):
    training = rng.choice(np.flatnonzero(table[:, -1] == 0), 1000, replace=False)
    X, rest = table[training, :-1], np.delete(table, training, axis=0)
    models = (
        DensityLevelSet(),
        OneClassSVM(),
        IsolationForest(random_state=int(rng.integers(2**31))),
    )
    return [
        roc_auc_score(rest[:, -1], -m.fit(X).score_samples(rest[:, :-1]))
        for m in models
    ]


def corners(rng, n):
    """Unit Gaussians at (±1, ±1), whose class is the product of the signs."""
    centres = rng.choice([-1, 1], size=(n, 2))
    return centres + rng.normal(size=(n, 2)), centres.prod(axis=1)


def excess_risks(n, rng):
    (X, y), new = corners(rng, n), corners(rng, 20_000)[0]
    lean = np.tanh(new).prod(axis=1)  # 2 eta - 1
    models = [*map(ShrinkingBandwidthClassifier, LOSSES), SVC()]
    return [
        np.mean(np.abs(lean) * (m.fit(X, y).predict(new) != np.sign(lean)))
        for m in models
    ]


class NeighborDistance(NearestNeighbors):
    """Scores a row by its mean distance to the nearest training rows."""

    def score_samples(self, X):
        return -self.kneighbors(X)[0].mean(axis=1)


def tuned_svc():
    # On standardised columns SVC's own gamma is 1 / d.
    return GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.003, 0.02, 0.1]}, cv=3)


DETECTORS = {
    "`DensityLevelSet()`": DensityLevelSet,
    "`DensityLevelSet(nu=0.5)`": partial(DensityLevelSet, nu=0.5),
    "`OneClassSVM()`": OneClassSVM,
    "`IsolationForest()`": partial(IsolationForest, random_state=0),
    "`LocalOutlierFactor(novelty=True)`": partial(LocalOutlierFactor, novelty=True),
    "Mean distance to five neighbours": NeighborDistance,
}
CLASSIFIERS = {
    "`ShrinkingBandwidthClassifier()`": ShrinkingBandwidthClassifier,
    "`SVC()`": SVC,
    "`SVC`, tuned on a 3 by 3 grid": tuned_svc,
    "`RandomForestClassifier()`": partial(RandomForestClassifier, random_state=0),
}


def compare(title, names, problem, methods, args):
    """Print each method's means over the tables; with --quick, only our own."""
    header(title, "Method", *names)
    for name, make in list(methods.items())[: 1 if args.quick else None]:
        row(name, *(f"{mean:.3f}" for mean in problem(make, args.data).mean()))


def main():
    args = make_parser(__doc__).parse_args()
    sizes, runs = ([200], 2) if args.quick else ([200, 1000, 5000], 10)

    names = "L2 distance", "Excess mass lost", "L2, `auto`", "Lost, `auto`"
    header(f"The truncated density, {runs} runs", "n", *names)
    for n in sizes:
        row(n, *cells(repeat(partial(density_errors, n), runs), 4))

    header(
        f"Share of new rows covered, {2 * runs} runs",
        "Columns",
        "`mass=0.9`",
        "`mass=0.5`",
        "`OneClassSVM(nu=0.1)`",
    )
    for d in (2,) if args.quick else (1, 2, 5, 10):
        row(d, *cells(repeat(partial(coverage, d), 2 * runs)))

    if args.data:
        table = np.loadtxt(
            data_file(args.data, "extra", "cardio.csv.gz"), delimiter=",", skiprows=1
        )
        header(
            f"ROC AUC on cardio, {runs} runs",
            "DensityLevelSet",
            "OneClassSVM",
            "IsolationForest",
        )
        row(*cells(repeat(partial(cardio_auc, table), runs)))
        names = "Clean", "Contaminated"
        compare("Mean ROC AUC on ADBench", names, outliers, DETECTORS, args)

    header(f"Error above the Bayes risk, {runs} runs", "n", *LOSSES, "SVC")
    for n in sizes:
        row(n, *cells(repeat(partial(excess_risks, n), runs), 4))

    header("Accuracy, 5 folds", "Data", "ShrinkingBandwidthClassifier", "SVC")
    for load in [load_breast_cancer] + [load_digits] * (not args.quick):
        models = (
            make_pipeline(StandardScaler(), m)
            for m in (ShrinkingBandwidthClassifier(), SVC())
        )
        scores = [cross_val_score(m, *load(return_X_y=True)) for m in models]
        row(load.__name__.removeprefix("load_"), *cells(np.transpose(scores)))

    if args.data:
        names = "Clean", "Noisy", "Seconds"
        compare("Mean accuracy on KEEL", names, classification, CLASSIFIERS, args)

    X, y = corners(np.random.default_rng(0), 500 if args.quick else 10_000)
    header(f"Fitting {len(X):,} rows", "Estimator", "Seconds", "Peak MB")
    for model in DensityLevelSet(), *map(ShrinkingBandwidthClassifier, LOSSES[::2]):
        fit = partial(model.fit, X, y)
        row(f"`{model}`", f"{best_time(fit, 1):.2g}", f"{peak_megabytes(fit):.0f}")


if __name__ == "__main__":
    main()
