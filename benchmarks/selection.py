"""The selector's time and accuracy, beside f_classif and mutual_info_classif."""

from functools import partial

import numpy as np
from common import best_time, cells, gene_sets, header, make_parser, row
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest, f_classif, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import MinimumRiskSelector

K = 50
SELECTORS = {
    "MinimumRiskSelector": MinimumRiskSelector(K),
    "f_classif": SelectKBest(f_classif, k=K),
    "mutual_info_classif": SelectKBest(
        partial(mutual_info_classif, random_state=0), k=K
    ),
}


def times(shapes):
    header("Seconds to fit", "Rows × columns", *SELECTORS, "Speed-up over the last")
    for n, d in shapes:
        X, y = make_classification(n, d, random_state=0)
        seconds = [
            best_time(partial(s.fit, X, y), rounds)
            for s, rounds in zip(SELECTORS.values(), (5, 5, 1), strict=True)
        ]
        row(
            f"{n} × {d}",
            *(f"{s:.3g}" for s in seconds),
            f"{seconds[2] / seconds[0]:.0f} ×",
        )


def accuracies(name, X, y, repetitions):
    folds = RepeatedStratifiedKFold(n_repeats=repetitions, random_state=0)
    classifier = LogisticRegression(class_weight="balanced")
    model = make_pipeline(SELECTORS[name], StandardScaler(), classifier)
    return cross_val_score(
        model, X, y, cv=folds, scoring="balanced_accuracy", n_jobs=-1
    )


def accuracy_table(sets, names, repetitions):
    title = f"Balanced accuracy with {K} columns, {repetitions} × 5 folds"
    header(title, "Data", *names)
    means = []
    for name, (X, y) in sets.items():
        scores = np.transpose([accuracies(n, X, y, repetitions) for n in names])
        means.append(scores.mean(axis=0))
        row(name, *cells(scores))
    row("**mean**", *(f"{mean:.3f}" for mean in np.mean(means, axis=0)))
    if len(means) > 1:
        gaps = np.array(means)[:, :1] - means
        row("ours less theirs, over the sets", "", *cells(gaps)[1:])


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=["time", "accuracy"])
    args = parser.parse_args()
    if args.only != "accuracy":
        times([(72, 100)] if args.quick else [(72, 7129), (20_000, 200)])
    if args.only == "time":
        return
    if args.data:
        sets = gene_sets(args.data)
    else:
        sets = {
            "generated": make_classification(
                80, 60 if args.quick else 500, random_state=0
            )
        }
    if args.quick and args.data:
        sets = {name: (X[:, :60], y) for name, (X, y) in sets.items()}
    accuracy_table(sets, list(SELECTORS)[:2], 2 if args.quick else 10)
    # Mutual information is too slow to repeat as often.
    accuracy_table(sets, list(SELECTORS), 1)


if __name__ == "__main__":
    main()
