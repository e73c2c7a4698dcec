"""A model under shift: the estimate, the blame, the test, the weights and the time."""

import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import shifts
from common import cells, header, make_parser, peak_megabytes, repeat, row
from sklearn.base import is_classifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_kscore import importance_weights, shift_impact


def scoring_of(model):
    return "accuracy" if is_classifier(model) else "neg_mean_absolute_error"


def by_confidence(model, X, y, X_new):
    """NannyML's approach: calibrated confidence, or for a regressor a fitted loss."""
    if is_classifier(model):
        old, new = (model.predict_proba(rows)[:, 1] for rows in (X, X_new))
        chances = IsotonicRegression(out_of_bounds="clip").fit(old, y).predict(new)
        return np.where(model.predict(X_new) == 1, chances, 1 - chances).mean()
    old, new = (
        np.c_[model[:-1].transform(rows), model.predict(rows)] for rows in (X, X_new)
    )
    losses = HistGradientBoostingRegressor(random_state=0)
    return -losses.fit(old, np.abs(y - old[:, -1])).predict(new).mean()


def covers(result):
    return result.expected_interval[0] <= result.score <= result.expected_interval[1]


def one_mix(data, task, mix, is_linear, rng):
    model, X, y, X_new, y_new, _ = shifts.draw(data, task, mix, rng, is_linear)
    result = shift_impact(
        model, X, y, X_new, y_new, scoring=scoring_of(model), random_state=rng
    )
    guesses = result.reference_score, by_confidence(model, X, y, X_new)
    errors = np.abs(np.subtract([*guesses, result.expected_score], result.score))
    width = np.ptp(result.expected_interval)
    return *errors, errors[1] - errors[2], width, covers(result), result.reject


def mixes(args):
    names = "Nothing changed", "Confidence", "Ours", "Our gain", "Width", "Covers"
    header("Only the mix changes", "Task", "Draws", *names, "False alarms")
    everything = []
    for task in shifts.TASKS:
        found = [
            repeat(
                partial(one_mix, args.data, task, mix, is_linear),
                args.draws,
                (10 * len(everything) + i) * args.draws,
            )
            for i, (mix, is_linear) in enumerate(product(shifts.MIXES, (False, True)))
        ]
        everything.append(np.vstack(found))
        row(task, len(everything[-1]), *cells(everything[-1], 4))
    row("**all**", sum(map(len, everything)), *cells(np.vstack(everything), 4))


def one_harm(data, task, is_linear, rng):
    model, X, y, X_new, y_new, columns = shifts.draw(
        data, task, "broken_column", rng, is_linear
    )
    scoring = scoring_of(model)
    blind = shift_impact(model, X, y, X_new, scoring=scoring, random_state=rng)
    low, high = blind.expected_interval
    is_covered = low <= get_scorer(scoring)(model, X_new, y_new) <= high
    is_blamed = list(blind.findings[0].columns) == columns
    *problem, columns = shifts.draw(data, task, "new_relation", rng, is_linear)
    result = shift_impact(*problem, scoring=scoring, random_state=rng)
    named = [c for f in result.findings[:1] if f.kind == "error" for c in f.columns]
    return is_blamed, is_covered, result.reject, columns[0] in named, named == columns


def harms(args):
    names = "Blamed first", "Covers", "Found", "Named", "Named alone"
    header("A broken column, and a new relation", "Task", "Draws", *names)
    everything = []
    for task in shifts.TASKS:
        found = [
            repeat(
                partial(one_harm, args.data, task, is_linear),
                args.draws,
                1000 + is_linear * args.draws,
            )
            for is_linear in (False, True)
        ]
        everything.append(np.vstack(found))
        row(task, len(everything[-1]), *cells(everything[-1], 2))
    row("**all**", sum(map(len, everything)), *cells(np.vstack(everything), 2))


def simulated(rng, n, shift, kind):
    """Draw rows whose outcome is noisier where x2, which the model ignores, is high."""
    X = rng.normal(size=(n, 4)) + shift * np.array([0.6, 0, 0.6, 0])
    y = X[:, 0] + X[:, 1] ** 2 / 2 + np.exp(X[:, 2] / 2) * rng.normal(size=n) / 2
    cuts = {"number": None, "two": [0.5], "rare": [3.2], "four": [-0.5, 0.4, 1.3]}[kind]
    return X, np.digitize(y, cuts) if cuts else y


def one_simulation(kind, scoring, sizes, rng):
    model = LinearRegression() if kind == "number" else LogisticRegression()
    model.fit(*simulated(rng, 500, 0, kind))
    old, new = (simulated(rng, n, shift, kind) for shift, n in enumerate(sizes))
    result = shift_impact(model, *old, *new, scoring=scoring, random_state=rng)
    return covers(result), result.reject


def others(args):
    header("Simulated", "Outcome", "Score", "Rows", "Runs", "Covers", "False alarms")
    for i, (kind, scoring, sizes, runs) in enumerate(
        [
            ("two", "accuracy", (60, 60), 8),
            ("two", "roc_auc", (600, 600), 5),
            ("two", "f1", (2000, 100), 4),
            ("rare", "average_precision", (1000, 1000), 4),
            ("four", "neg_log_loss", (600, 600), 4),
            ("number", "r2", (600, 600), 8),
            ("number", "neg_mean_absolute_error", (200, 2000), 5),
            ("number", "neg_mean_squared_error", (20_000, 20_000), 1),
        ]
    ):
        run = partial(one_simulation, kind, scoring, sizes)
        found = repeat(run, runs * args.draws, 1000 * i)
        rows = "{:,} + {:,}".format(*sizes)
        row(kind, f"`{scoring}`", rows, len(found), *cells(found, 2))


def of_classes(rng, n, shares):
    """Draw rows whose classes each look the same, whatever their `shares`."""
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(size=(n, 4)) + np.eye(4)[y] * 1.2, y


def one_label_shift(before, after, scoring, n, kind, rng):
    # A blind model reads only a column that tells nothing of the class.
    seen = FunctionTransformer(lambda X: X[:, -1:] if kind == "blind" else X)
    model = make_pipeline(seen, LogisticRegression())
    model.fit(*of_classes(rng, 1000, before))
    old, new = (of_classes(rng, n, shares) for shares in (before, after))
    result = shift_impact(model, *old, *new, scoring=scoring, random_state=rng)
    return covers(result), np.ptp(result.expected_interval)


def one_partial(is_logged, rng):
    """Labels arrive for a third of the new rows, mostly where x2 is high."""
    model = LogisticRegression().fit(*simulated(rng, 500, 0, "two"))
    (X, y), (X_new, y_new) = (simulated(rng, 600, s, "two") for s in (0, 1))
    truth = model.score(X_new, y_new)
    y_new = np.where(X_new[:, 2] + rng.logistic(size=600) > 1.4, y_new, np.nan)
    if is_logged:
        X, X_new = (np.c_[T, model.predict_proba(T)[:, 1]] for T in (X, X_new))
    result = shift_impact(
        -1 if is_logged else model, X, y, X_new, y_new, random_state=rng
    )
    low, high = result.expected_interval
    return low <= truth <= high, result.reject


def labels(args):
    names = "Before", "After", "Score", "Rows", "Model", "Runs", "Covers", "Width"
    header("Only the classes' shares change", *names)
    for i, case in enumerate(
        [
            ((0.9, 0.1), (0.5, 0.5), "accuracy", 1000, "linear"),
            ((0.9, 0.1), (0.8, 0.2), "accuracy", 500, "linear"),
            ((0.9, 0.1), (0.85, 0.15), "accuracy", 500, "linear"),
            ((0.5, 0.5), (0.85, 0.15), "f1", 500, "linear"),
            ((0.6, 0.3, 0.1), (0.2, 0.3, 0.5), "neg_log_loss", 600, "linear"),
            ((0.9, 0.1), (0.5, 0.5), "accuracy", 1000, "blind"),
        ]
    ):
        found = repeat(partial(one_label_shift, *case), 4 * args.draws, 1000 * i)
        row(*case, len(found), *cells(found, 2))
    header("A third of the labels", "Model", "Runs", "Covers", "False alarms")
    for name in "fitted", "logged":
        found = repeat(partial(one_partial, name == "logged"), 4 * args.draws)
        row(name, len(found), *cells(found, 2))


def plain_weights(model, A, B):
    """Return the odds of a cross-fitted classifier, which is the usual recipe."""
    is_new = np.arange(len(A) + len(B)) >= len(A)
    chances = cross_val_predict(model, np.r_[A, B], is_new, method="predict_proba")
    chances = np.clip(chances[~is_new, 1], 0.01, 0.99)  # as is usual, against outliers
    odds = chances / (1 - chances)
    return odds / odds.mean()


def all_weights(a, b, A, B, rng):
    return {
        "none": np.ones(len(A)),
        "logistic regression": plain_weights(LogisticRegression(max_iter=500), A, B),
        "boosted trees": plain_weights(HistGradientBoostingClassifier(), A, B),
        "ours": importance_weights(a, b, random_state=rng),
    }


def one_balance(data, task, mix, rng):
    model, a, _, b, *_ = shifts.draw(data, task, mix, rng)
    A, B = (model[:-1].transform(rows) for rows in (a, b))
    spreads = np.r_[A, B].std(axis=0) + 1e-9
    return [
        (np.abs((w @ A / len(A) - B.mean(axis=0)) / spreads).max(), 1 / np.mean(w**2))
        for w in all_weights(a, b, A, B, rng).values()
    ]


def one_fit(shift, scale, rng):
    """Fit a line to a curve, and return its squared error on the shifted rows."""
    A, B = rng.normal(size=(2, 1000, 5))
    B[:, 0] = shift + scale * B[:, 0]
    y, truth = (X[:, 0] + np.sin(2 * X[:, 0]) + X[:, 0] ** 2 / 2 for X in (A, B))
    y += rng.normal(size=len(y)) / 2
    return [
        np.mean((LinearRegression().fit(A, y, w).predict(B) - truth) ** 2)
        for w in all_weights(A, B, A, B, rng).values()
    ]


def weights(args):
    names = "No weights", "Logistic regression", "Boosted trees", "Ours"
    header("Largest gap in SD, and effective share of the rows", "Mix", *names)
    for mix in shifts.MIXES:
        found = [
            repeat(partial(one_balance, args.data, task, mix), 2)
            for task in shifts.TASKS
        ]
        means = np.vstack(found).mean(axis=0)
        row(mix, *(f"{gap:.3f}; {share:.2f}" for gap, share in means))
    header("Squared error of a line that is fitted to a curve", "Shift", *names)
    shapes = {"none": (0, 1), "moved": (0.8, 1), "narrower": (0, 0.4), "both": (1, 0.5)}
    for name, shape in shapes.items():
        row(name, *cells(repeat(partial(one_fit, *shape), args.draws)))


def large(args):
    header("Time with labels, 20 columns", "Rows", "Call", "Seconds", "Peak MB")
    for n in [1000] if args.quick else [10_000, 100_000]:
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(3 * n, 20))).add_prefix("x")
        X.loc[2 * n :, "x0"] += 0.5
        y = X["x0"] + X["x1"] + rng.normal(size=3 * n) > 0
        model = LogisticRegression().fit(X[:n], y[:n])
        old, new = slice(n, 2 * n), slice(2 * n, None)
        for job in (
            partial(shift_impact, model, X[old], y[old], X[new], y[new]),
            partial(importance_weights, X[old], X[new]),
        ):
            start = time.perf_counter()
            job()
            seconds = f"{time.perf_counter() - start:.1f}"
            name, peak = f"`{job.func.__name__}`", f"{peak_megabytes(job):.0f}"
            row(f"{n:,} + {n:,}", name, seconds, peak)


def main():
    every = mixes, harms, weights, others, labels, large
    parts = {part.__name__: part for part in every}
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=parts, nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=13, help="for each setting")
    args = parser.parse_args()
    args.draws = 2 if args.quick else args.draws
    for name in args.only:
        if args.data or name in ("others", "labels", "large"):
            parts[name](args)


if __name__ == "__main__":
    main()
