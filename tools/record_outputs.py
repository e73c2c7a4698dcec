"""Record what seeded calls of every tool return, to see whether a change alters it.

    python tools/record_outputs.py before.json
    python tools/record_outputs.py after.json --against before.json

The second call lists the outputs that differ, and fails if there are any.
"""

import argparse
import json
import math
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sklearn_kscore as ks


def orders(rng, n):
    """A table with every kind of column."""
    price = rng.lognormal(3, 1, n).round(2)
    table = {
        "price": price,
        "tax": (price / 5 + rng.normal(size=n)).round(1),
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
        "city": rng.choice(list("abcdefgh"), n),
        "code": [f"NO-{code:05}" for code in rng.integers(100_000, size=n)],
        "day": np.datetime64("2025-01-01") + rng.integers(300, size=n),
    }
    return pd.DataFrame(table)


def spoiled(table):
    table = table.copy()
    table.loc[table.index[::9], "age"] = -999
    table.loc[table.city == "a", "price"] *= 2
    table.loc[table.index[::7], "code"] = table.code.str.lower()
    return table


def results(rng):
    a, b, c = orders(rng, 400), spoiled(orders(rng, 400)), orders(rng, 400)
    by_row = np.arange(800)
    designs = {
        "plain": {},
        "groups": {"groups": by_row // 4},
        "strata": {"strata": "city"},
        "ordered": {"ordered": True},
        "adjusted": {"adjust_for": ["tax", "city"]},
        "weighted": {"sample_weight": 1 + by_row % 3},
        "tolerance": {"tolerance": 0.05},
        "divergence": {"estimator": ks.KernelDivergence("fisher")},
        "held out": {"estimator": ks.KernelDivergence("learned")},
    }
    for name, design in designs.items():
        yield name, ks.two_sample_test(a, b, random_state=0, **design)
    large = orders(rng, 6000), spoiled(orders(rng, 6000))
    yield "large", ks.two_sample_test(*large, random_state=0)
    wide = rng.normal(size=(2, 30, 600))
    yield "wide", ks.two_sample_test(wide[0], wide[1] + 0.3, random_state=0)
    yield "three", ks.k_sample_test(a, b, c, random_state=0)
    yield "closeness", ks.closeness_test(a, b, holdout=c, random_state=0)

    history = orders(rng, 6000).assign(
        day=np.datetime64("2025-01-01") + by_row[:60].repeat(100)
    )
    new = b.assign(day=np.datetime64("2025-03-02") + by_row[:4].repeat(100))
    monitor = ks.DriftMonitor("1D", time="day", alpha=0.05, random_state=0).fit(history)
    yield "monitor", monitor.scan(new[100:])
    yield "monitor, taught", monitor.partial_fit(new[:200]).scan(new[200:])

    X, X_new = (table[["price", "tax"]] for table in (a, b))
    model = LogisticRegression().fit(c[["price", "tax"]], c.tax > 4)
    yield (
        "impact",
        ks.shift_impact(model, X, a.tax > 4, X_new, b.tax > 5, random_state=0),
    )
    steps = make_pipeline(ks.MinimumRiskSelector(2), ks.TwoSampleTest(random_state=0))
    yield "pipeline", steps.fit(pd.concat([a, b]), by_row >= 400)[-1].result_


def outputs():
    rng, found = np.random.default_rng(0), {}
    for name, result in results(rng):
        found[name] = {"text": str(result), **result.to_dict()}
    X = orders(rng, 300)
    numbers, amount = X[["price", "tax"]], X.tax + 3 * (X.city == "a")
    y = amount > 5
    arrays = {
        "classifier": ks.LearnedKernelClassifier().fit(X, y).predict_proba(X),
        "regressor": ks.LearnedKernelRegressor().fit(X, amount).predict(X),
        "projection": ks.KernelProjection().fit_transform(X, y),
        "fisher": ks.KernelProjection("fisher").fit_transform(numbers, y),
        "ranking": ks.MinimumRiskSelector("auto", random_state=0).fit(X, y).pvalues_,
        "joint": ks.MinimumRiskSelector(2, strategy="joint").fit(X, amount).ranking_,
        "level set": ks.DensityLevelSet().fit(numbers).score_samples(numbers),
        "weights": ks.importance_weights(X, spoiled(X), random_state=0),
    }
    return found | {name: values.tolist() for name, values in arrays.items()}


def differences(old, new, place=""):
    """Yield where two records differ by more than rounding."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{place}/{key}")
    elif isinstance(old, float) and isinstance(new, float):
        if not math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9):
            yield f"{place}: {old} became {new}"
    elif old != new:
        yield f"{place}: {old!r:.200} became {new!r:.200}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the file to write")
    parser.add_argument("--against", type=Path, help="an earlier record")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        args.path.write_text(json.dumps(outputs()))
    if args.against:
        records = (json.loads(path.read_text()) for path in (args.against, args.path))
        changed = list(differences(*records))
        print("\n".join(changed[:50]) or "All outputs are unchanged.")
        sys.exit(bool(changed))


if __name__ == "__main__":
    main()
