"""The selector's time, accuracy and error rates, beside its peers'."""

import time
import warnings
from functools import partial
from itertools import combinations

import incidents
import numpy as np
import pandas as pd
import supervised
from common import ALPHA, best_time, cells, gene_sets, header, make_parser, repeat, row
from joblib import Parallel, delayed
from scipy import stats
from sklearn import feature_selection as fs
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.ensemble import (
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, MultiTaskLasso
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, label_binarize

from sklearn_kscore import MinimumRiskSelector

MIXED = {"adult": "income", "lending_club": "Class", "wa_churn": "churn"}
MIXED_ROWS = 3000


def ours(strategy, X, y, k, is_number):
    return MinimumRiskSelector(k, strategy=strategy).fit(X, y).get_support(indices=True)


def coded(X):
    """Peers take only numbers: categories become codes, and empty cells the median."""
    if isinstance(X, np.ndarray):
        return X, False
    codes = {
        c: pd.factorize(X[c], sort=True)[0] for c in X.select_dtypes(exclude="number")
    }
    X = X.assign(**codes)
    return X.fillna(X.median()).set_axis(range(X.shape[1]), axis=1), X.columns.isin(
        codes
    )


def f_test(X, y, k, is_number):
    scores = (fs.f_regression if is_number else fs.f_classif)(coded(X)[0], y)[0]
    return np.argsort(-np.nan_to_num(scores))[:k]


def information(X, y, k, is_number):
    score = fs.mutual_info_regression if is_number else fs.mutual_info_classif
    numbers, is_coded = coded(X)
    return np.argsort(-score(numbers, y, discrete_features=is_coded, random_state=0))[
        :k
    ]


def with_mrmr(X, y, k, is_number):
    import mrmr

    select = mrmr.mrmr_regression if is_number else mrmr.mrmr_classif
    return select(coded(X)[0], pd.Series(y, X.index), k, n_jobs=1, show_progress=False)


def forest(X, y, k, is_number):
    kind = RandomForestRegressor if is_number else RandomForestClassifier
    importances = kind(random_state=0).fit(coded(X)[0], y).feature_importances_
    return np.argsort(-importances)[:k]


def lasso(X, y, k, is_number):
    """Weaken an L1 penalty until k columns are in. It binds a column's classes."""
    X = StandardScaler().fit_transform(coded(X)[0])
    Y = StandardScaler().fit_transform(
        y[:, None] if is_number else label_binarize(y, classes=np.unique(y))
    )
    model = MultiTaskLasso(
        np.linalg.norm(X.T @ Y, axis=1).max() / len(X), warm_start=True, tol=1e-3
    )
    for _ in range(40):
        sizes = np.linalg.norm(
            model.set_params(alpha=0.8 * model.alpha).fit(X, Y).coef_, axis=0
        )
        if np.count_nonzero(sizes) >= k:
            break
    return np.argsort(-sizes)[:k]


def quick_mrmr(X, y, k, is_number):
    """mrmr-selection's rule, F over mean correlation, made quick for wide sets."""
    X = StandardScaler().fit_transform(X)
    relevance = np.nan_to_num(fs.f_classif(X, y)[0])
    chosen, redundancy = [relevance.argmax()], 0
    for _ in range(k - 1):
        redundancy += np.maximum(np.abs(X.T @ X[:, chosen[-1]]) / len(X), 0.001)
        relevance[chosen[-1]] = -1
        chosen.append(np.argmax(relevance / redundancy))
    return chosen


METHODS = {
    "Ranking": partial(ours, "rank"),
    "Joint": partial(ours, "joint"),
    "F-test": f_test,
    "L1": lasso,
    "Forest": forest,
    "mRMR": with_mrmr,
    "Mutual information": information,
}
WIDE_METHODS = dict(list(METHODS.items())[:5]) | {"mRMR": quick_mrmr}


def on_wide_sets(select, k, folder):
    """Return accuracy, seconds, and how far the folds agree, for each data set."""
    picks = {}

    def choose(X, y, k):
        chosen = select(X, y, k, is_number=False)
        picks.setdefault((X.shape[1], len(set(y))), []).append(set(chosen))
        return chosen

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scores = supervised.selection(choose, folder, k)
    shared = [
        np.mean([len(a & b) / k for a, b in combinations(own, 2)])
        for own in picks.values()
    ]
    return scores.assign(shared=shared)


def wide(args):
    if not args.data:
        return
    for k in 5, 20, 50:
        tables = Parallel(n_jobs=-1)(
            delayed(on_wide_sets)(select, k, args.data)
            for select in WIDE_METHODS.values()
        )
        header(f"Wide data sets, {k} columns", "Data", *WIDE_METHODS)
        for name in tables[0].index:
            row(name, *(f"{table.accuracy[name]:.3f}" for table in tables))
        for name in tables[0]:
            row(f"**mean {name}**", *(f"{table[name].mean():.3f}" for table in tables))


def one_fold(select, X, y, k, is_number, train, test):
    start = time.process_time()
    X = X.iloc[:, select(X.iloc[train], y[train], k, is_number)]
    seconds = time.process_time() - start
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    if is_number:
        last, score = (
            ExtraTreesRegressor(50, min_samples_leaf=3, random_state=0),
            r2_score,
        )
    else:
        last, score = (
            LogisticRegression(class_weight="balanced"),
            balanced_accuracy_score,
        )
    model = make_pipeline(encode, last).fit(X.iloc[train], y[train])
    return score(y[test], model.predict(X.iloc[test])), seconds


def tasks_of(folder, quick):
    """Return {name: (X, y, k, is_number)}."""
    X, y = load_diabetes(return_X_y=True)
    noise = np.random.default_rng(0).normal(size=(len(X), 40))
    tasks = {"diabetes and noise": (np.hstack([X, noise]), y, 5, True)}
    if not quick:
        tasks["friedman1"] = *make_friedman1(1000, 50, noise=1, random_state=0), 5, True
    if folder:
        for name, (X, y) in gene_sets(folder).items():
            # The peers are too slow for all genes. This filter never reads y.
            tasks[name] = X[:, np.argsort(-X.var(axis=0))[:1000]], y, 20, False
        for name, target in MIXED.items():
            table = incidents.load(folder, name).sample(MIXED_ROWS, random_state=0)
            tasks[name] = (
                table.drop(columns=target),
                pd.factorize(table[target])[0],
                5,
                False,
            )
    return tasks


def accuracy(args):
    methods = dict(list(METHODS.items())[:3]) if args.quick else METHODS
    header("Balanced accuracy or R², 5 folds", "Data", *methods)
    means, seconds = [], []
    for name, (X, y, k, is_number) in tasks_of(args.data, args.quick).items():
        X = pd.DataFrame(X).add_prefix("c")
        splitter = (KFold if is_number else StratifiedKFold)(
            shuffle=True, random_state=0
        )
        runs = Parallel(n_jobs=-1)(
            delayed(one_fold)(select, X, y, k, is_number, *split)
            for split in splitter.split(X, y)
            for select in methods.values()
        )
        scores, times = np.reshape(runs, (5, -1, 2)).transpose(2, 0, 1)
        means.append(scores.mean(axis=0))
        seconds.append(times.mean(axis=0))
        row(name, *cells(scores))
    if len(means) > 1:
        row("**mean score**", *(f"{mean:.3f}" for mean in np.mean(means, axis=0)))
        row("**mean rank**", *cells(stats.rankdata(-np.round(means, 6), axis=1), 1))
        row("**mean seconds**", *(f"{s:.2g}" for s in np.mean(seconds, axis=0)))


def times(args):
    jobs = {
        "MinimumRiskSelector": MinimumRiskSelector(50).fit,
        "f_classif": fs.f_classif,
        "mutual_info_classif": fs.mutual_info_classif,
    }
    header("Seconds to fit", "Rows × columns", *jobs, "Speed-up over the last")
    for n, d in [(72, 100)] if args.quick else [(72, 7129), (20_000, 200)]:
        X, y = make_classification(n, d, random_state=0)
        pairs = zip(jobs.values(), (5, 5, 1), strict=True)
        seconds = [best_time(partial(job, X, y), rounds) for job, rounds in pairs]
        row(
            f"{n} × {d}",
            *(f"{s:.3g}" for s in seconds),
            f"{seconds[2] / seconds[0]:.0f} ×",
        )


def auto_time(args):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000 if args.quick else 300_000, 8))
    fit = partial(MinimumRiskSelector("auto").fit, X, X[:, 0] + rng.normal(size=len(X)))
    print(f"\nk='auto' on {X.shape}, continuous target: {best_time(fit, 1):.1f} s")


def kept(args):
    if not args.data:
        return
    header("Genes kept", "Data", "Ours, fwe", "SelectFwe", "Ours, fdr", "SelectFdr")
    for name, (X, y) in gene_sets(args.data).items():
        own = (
            MinimumRiskSelector("auto", control=c, random_state=0)
            for c in ("fwe", "fdr")
        )
        selectors = next(own), fs.SelectFwe(), next(own), fs.SelectFdr()
        row(name, *(selector.fit(X, y).get_support().sum() for selector in selectors))


def steadiness(args):
    if not args.data:
        return
    methods = {name: METHODS[name] for name in ("Ranking", "F-test")}
    header("Share of the ten best genes that two subsamples share", "Data", *methods)
    overlaps = []
    for name, (X, y) in gene_sets(args.data).items():
        rng = np.random.default_rng(0)
        draws = [rng.permutation(len(y))[: len(y) * 4 // 5] for _ in range(20)]
        picks = (
            [set(f(X[r], y[r], 10, False)) for r in draws] for f in methods.values()
        )
        overlaps.append(
            [np.mean([len(a & b) / 10 for a, b in combinations(p, 2)]) for p in picks]
        )
        row(name, *(f"{share:.2f}" for share in overlaps[-1]))
    row("**mean**", *(f"{share:.3f}" for share in np.mean(overlaps, axis=0)))


def false_picks(params, is_number, n_rows, rng):
    shape = n_rows, 15 if n_rows < 1000 else 2
    X = np.hstack(
        [
            rng.poisson(0.2, shape),
            rng.integers(3, size=shape),
            rng.lognormal(0, 2, shape),
        ]
    )
    y = rng.exponential(size=n_rows) if is_number else np.arange(n_rows) % 4 == 0
    selector = MinimumRiskSelector("auto", alpha=ALPHA, random_state=rng, **params)
    return selector.fit(X, y).get_support().any()


def errors(args):
    n = 2 if args.quick else 300
    header(
        f"Keeps any useless column, {n} runs",
        "Setting",
        "Rows",
        "Classes",
        "Continuous",
    )
    settings = [
        ({"control": "fwe"}, 60),
        ({"control": "fdr"}, 60),
        ({"strategy": "joint"}, 60),
    ]
    for params, n_rows in settings + [({"control": "fdr"}, 20_000)] * (not args.quick):
        runs = [
            repeat(partial(false_picks, params, kind, n_rows), n)
            for kind in (False, True)
        ]
        row(*params.values(), n_rows, *cells(np.column_stack(runs)))


def main():
    parts = {
        f.__name__: f
        for f in (times, auto_time, kept, steadiness, errors, accuracy, wide)
    }
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
