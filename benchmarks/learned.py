"""The learned kernel on small tables: accuracy, calibration, level and power."""

from functools import partial

import numpy as np
import power_problems
import supervised
from common import (
    ALPHA,
    cells,
    header,
    make_parser,
    repeat,
    row,
)
from prediction import made_up
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.utils.class_weight import compute_sample_weight

from sklearn_kscore import KernelDivergence, KernelProjection, two_sample_test

divergence = partial(KernelDivergence, "learned", random_state=0)
forest = partial(RandomForestClassifier, random_state=0)
boosted = partial(HistGradientBoostingClassifier, random_state=0)


class XRFM(ClassifierMixin, BaseEstimator):
    """xRFM with one weight per column, untuned. It needs rows for validation."""

    def fit(self, X, y):
        from xrfm import xRFM

        self.classes_, codes = np.unique(y, return_inverse=True)
        X, X_val, y, y_val = train_test_split(
            X.astype(np.float32), codes, test_size=0.2, random_state=0
        )
        self.model_ = xRFM(device="cpu", verbose=False, random_state=0, n_threads=1)
        self.model_.rfm_params["model"]["diag"] = True
        self.model_.fit(X, y, X_val, y_val)
        return self

    def predict(self, X):
        return self.classes_[self.model_.predict(X.astype(np.float32))]


def small_tables(data, with_xrfm):
    header("Accuracy on 13 tables", "Method", "Clean", "Noisy", "Seconds")
    fisher, means = (partial(KernelProjection, own) for own in ("fisher", "means"))
    methods = {
        "`KernelProjection()`": (supervised.projection, KernelProjection),
        '`KernelProjection("fisher")`': (supervised.projection, fisher),
        '`KernelProjection("means")`': (supervised.projection, means),
        "Random forest": (supervised.classification, forest),
        "Boosted trees": (supervised.classification, boosted),
    }
    if with_xrfm:
        methods["xRFM, `diag=True`"] = supervised.classification, XRFM
    for name, (judge, make) in methods.items():
        row(name, *(f"{value:.3f}" for value in judge(make, data).mean()))


def balanced_log_loss(make, X, y):
    losses = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        chances = make().fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        weights = compute_sample_weight("balanced", y[test])
        # A forest says 0 and 1, which one error would make infinitely costly.
        chances = chances.clip(1e-3, 1 - 1e-3)
        losses.append(log_loss(y[test], chances, sample_weight=weights))
    return losses


def calibration(tables):
    methods = {
        "Learned": divergence,
        'Learned, `"kde"`': partial(divergence, density="kde"),
        "Random forest": partial(forest, class_weight="balanced"),
        "Boosted trees": partial(boosted, class_weight="balanced"),
    }
    header(
        "Balanced log loss of the commonest class against the rest", "Table", *methods
    )
    losses = []
    for name, X, labels in tables:
        classes, counts = np.unique(labels, return_counts=True)
        y = labels == classes[counts.argmax()]
        losses.append([balanced_log_loss(make, X, y) for make in methods.values()])
        row(name, *cells(np.transpose(losses[-1])))
    row("**mean**", *(f"{loss:.3f}" for loss in np.mean(losses, axis=(0, 2))))


def hidden_interaction(rng):
    """Two of 22 columns agree in sign in one sample, and disagree in the other."""
    a, b = rng.normal(size=(2, 300, 22))
    a[:, 1] = 0.6 * a[:, 0] + 0.8 * a[:, 1]
    b[:, 1] = -0.6 * b[:, 0] + 0.8 * b[:, 1]
    return a, b


def hidden_shift(rng):
    """Three of 203 columns move by 0.4 standard deviations."""
    a, b = rng.normal(size=(2, 300, 203))
    b[:, :3] += 0.4
    return a, b


def rejections(problem, rng):
    a, b = problem(rng)
    estimators = divergence(), KernelDivergence("fisher"), forest(), None
    tests = (
        two_sample_test(a, b, estimator=own, n_resamples=199, random_state=rng)
        for own in estimators
    )
    return [test.pvalue <= ALPHA for test in tests]


def null_run(rng):
    a, b = power_problems.null(rng)
    test = two_sample_test(a, b, estimator=divergence(), random_state=rng)
    X, y = np.r_[a, b], np.repeat([0, 1], len(a))
    estimators = divergence(), KernelDivergence("fisher")
    return test.pvalue <= ALPHA, *(own.fit(X, y).divergence_ for own in estimators)


def power():
    names = "Problem", "Learned", '`"fisher"`', "Random forest", "Default test"
    header("Share of rejections", *names)
    runs = [repeat(partial(rejections, own), 20) for own in power_problems.ALTERNATIVES]
    row("13 smooth problems, 20 runs each", *cells(np.mean(runs, axis=0), 2))
    for problem in hidden_interaction, hidden_shift:
        runs = repeat(partial(rejections, problem), 40)
        row(f"`{problem.__name__}`, 40 runs", *cells(runs, 2))
    names = "False alarms", "`divergence_`", '`divergence_` of `"fisher"`'
    header("Equal distributions, 500 runs", *names)
    row(*cells(repeat(null_run, 500), 4))


def main():
    parser = make_parser(__doc__)
    parts = ["small", "calibration", "power"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--xrfm", action="store_true", help="needs xrfm and PyTorch")
    args = parser.parse_args()
    if args.quick:
        X, y = made_up(90)
        calibration([("made up", X.to_numpy()[:, :5], y)])
        return
    if args.data is None and args.only != ["power"]:
        parser.error("all parts but 'power' need --data")
    if "small" in args.only:
        small_tables(args.data, args.xrfm)
    if "calibration" in args.only:
        sets = supervised.sets(args.data / "projection")
        calibration((name, arrays["X"], arrays["y"]) for name, arrays in sets)
    if "power" in args.only:
        power()


if __name__ == "__main__":
    main()
