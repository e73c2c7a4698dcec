"""A fitted model meets new rows, and the truth about what happened is known.

`draw(folder, task, scenario, rng)` returns the model, labelled reference rows that it
was not fitted on, new rows with their labels, and the columns behind any harm. A method
that works without labels must not see the new ones.
"""

from functools import cache

import numpy as np
import pandas as pd
from incidents import load
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# Each task's table and target, two columns that the model relies on, and one that it
# hardly uses. Diamonds are a regression on the log of the price.
TASKS = {
    "adult": ("adult", "income", ["age", "education-num"], "fnlwgt"),
    "churn": ("wa_churn", "churn", ["tenure", "monthly_charges"], "female"),
    "electricity": ("electricity", "class", ["nswprice", "nswdemand"], "transfer"),
    "diamonds": ("diamonds", "price", ["carat", "y"], "table"),
}


@cache
def fitted(folder, task, is_linear):
    """Return a model, and the rows and labels that it never saw."""
    name, target, *_ = TASKS[task]
    X = load(folder, name).sample(frac=1, random_state=0, ignore_index=True)
    y = (
        np.log(X.pop(target).to_numpy())
        if task == "diamonds"
        else pd.factorize(X.pop(target), sort=True)[0]
    )
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    kinds = (
        (HistGradientBoostingRegressor, Ridge)
        if task == "diamonds"
        else (HistGradientBoostingClassifier, LogisticRegression)
    )
    n = min(4000, len(y) // 5)
    return (
        make_pipeline(encode, kinds[is_linear](random_state=0)).fit(X[:n], y[:n]),
        X[n:],
        y[n:],
    )


def ranks(column):
    return column.rank(pct=True).fillna(0.5).to_numpy() - 0.5


# A scenario's name says who is drawn into the new rows, or what is then done to them.
MIXES = {
    "same": lambda X, used, idle, r: np.zeros(len(X)),
    "idle_mix": lambda X, used, idle, r: 3 * ranks(X[idle]),
    "used_mix": lambda X, used, idle, r: r.choice([-4, 4]) * ranks(X[r.choice(used)]),
    "corner_mix": lambda X, used, idle, r: (
        2.5 * ((r.choice([-1, 1]) * ranks(X[used[0]]) > 0) & (ranks(X[used[1]]) > 0))
    ),
    "middle_mix": lambda X, used, idle, r: -8 * np.abs(ranks(X[r.choice(used)])),
}
HARMS = ("broken_column", "new_relation")


def draw(folder, task, scenario, rng, is_linear=False, n=2000):
    """Return model, X, y, X_new, y_new, and the columns behind the harm."""
    model, X, y = fitted(folder, task, is_linear)
    _, _, used, idle = TASKS[task]
    order = rng.permutation(len(y))
    reference, rest = order[:n], order[n:]
    chance = np.exp(
        MIXES["idle_mix" if scenario in HARMS else scenario](X, used, idle, rng)
    )[rest]
    new = rng.choice(
        rest, min(n, len(rest) // 4), replace=False, p=chance / chance.sum()
    )
    X_new, y_new, columns = X.iloc[new].reset_index(drop=True), y[new].copy(), []
    if scenario == "broken_column":
        columns = [used[0]]
        X_new[used[0]] = X_new[used[0]].mask(
            rng.random(len(new)) < 0.3, X[used[0]].min()
        )
    if scenario == "new_relation":
        columns = [str(rng.choice(used))]
        hit = (ranks(X_new[columns[0]]) > 0.3) & (rng.random(len(new)) < 0.3)
        y_new[hit] = y_new[hit] + 0.5 if task == "diamonds" else 1 - y_new[hit]
    return (
        model,
        X.iloc[reference].reset_index(drop=True),
        y[reference],
        X_new,
        y_new,
        columns,
    )
