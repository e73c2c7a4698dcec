"""Table 5 of Masnadi-Shirazi: five risks as selectors on ten UCI sets, by mean rank."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import cells, data_file, header, make_parser, repeat, row
from scipy.stats import rankdata
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_kscore import MinimumRiskSelector

PRINTED = {"poly-4": 2.4, "poly-2": 2.7, "ls": 2.8, "log": 3.35, "exp": 3.75}
# Each set, with the columns that leak its label or measure nothing.
SETS = {
    "haberman": [],
    "breast_wisconsin": [],
    "tic_tac_toe": [],
    "sonar": [],
    "pima": [],
    "bupa": [],
    "heart_cleveland": [],
    "echocardiogram": ["survival", "alive_at_1", "mult", "group"],
    "wpbc": ["time"],
    "wdbc": [],
}


def load(folder, name):
    table = pd.read_csv(data_file(folder, "uci", f"{name}.csv")).dropna(subset="target")
    X = table.drop(columns=["target", *SETS[name]])
    if name == "tic_tac_toe":
        X = X.map({"x": 1, "b": 0, "o": -1}.get)
    return X.to_numpy(dtype=float), table["target"].to_numpy(dtype=int)


def with_noisy_copies(X, rng):
    """Add six copies of each column, by equation 80."""
    copies = [
        X * (1 + scale * rng.normal(size=X.shape) * (rng.random(X.shape) < share))
        for scale, share in product((0.1, 0.3), (0.25, 0.5, 0.75))
    ]
    return np.hstack([X, *copies])


def ranks_and_errors(X, y, rng):
    X = with_noisy_copies(X, rng)
    folds = StratifiedKFold(5, shuffle=True, random_state=int(rng.integers(2**31)))
    model = make_pipeline(SimpleImputer(), StandardScaler(), LinearSVC(dual=False))
    errors = np.zeros((2, len(PRINTED)))
    for (train, test), (r, risk) in product(folds.split(X, y), enumerate(PRINTED)):
        selector = MinimumRiskSelector("all", risk=risk, binning="uniform", smoothing=0)
        ranking = selector.fit(X[train], y[train]).ranking_
        for s, share in enumerate((0.05, 0.1)):
            chosen = X[:, ranking <= max(1, round(share * X.shape[1]))]
            errors[s, r] += (
                1 - model.fit(chosen[train], y[train]).score(chosen[test], y[test])
            ) / 5
    return rankdata(errors.round(12), axis=1).mean(axis=0), 100 * errors.mean(axis=0)


def main():
    parser = make_parser(__doc__)
    args = parser.parse_args()
    if args.data:
        sets = {name: load(args.data, name) for name in SETS}
    elif args.quick:
        sets = {"scikit-learn's wdbc": load_breast_cancer(return_X_y=True)}
    else:
        parser.error("--data is needed, unless --quick is given")
    runs = 2 if args.quick else 25
    header(
        f"Mean rank of the test error, {runs} runs; lower is better", "Data", *PRINTED
    )
    results = []
    for name, (X, y) in sets.items():
        results.append(repeat(partial(ranks_and_errors, X, y), runs))
        row(name, *cells(results[-1][:, 0], 2))
    if len(sets) > 1:
        by_set = rankdata(np.mean(results, axis=1)[:, 0].round(12), axis=1)
        row("**rank over the sets**", *cells(by_set, 2))
        row("the paper's", *PRINTED.values())
    row("test error in percent", *cells(np.mean(results, axis=0)[:, 1], 2))


if __name__ == "__main__":
    main()
