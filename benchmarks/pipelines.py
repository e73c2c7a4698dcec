"""False alarms and power of a test that ends a pipeline, or that a search refits."""

from functools import partial

import numpy as np
from common import ALPHA, cells, header, make_parser, repeat, row
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler, TargetEncoder

from sklearn_kscore import KernelProjection, MinimumRiskSelector, TwoSampleTest

# The steps, and the grid of a search around the pipeline.
CASES = {
    "`MinimumRiskSelector()`": ([MinimumRiskSelector()], None),
    "`KernelProjection()`": ([KernelProjection()], None),
    "`SelectKBest()`": ([SelectKBest()], None),
    "`TargetEncoder()` on ten bins": (
        [KBinsDiscretizer(10, encode="ordinal", strategy="uniform"), TargetEncoder()],
        None,
    ),
    "`MinimumRiskSelector()`, and a search over three `k`": (
        [MinimumRiskSelector()],
        {"minimumriskselector__k": [2, 5, 20]},
    ),
    "`StandardScaler()`": ([StandardScaler()], None),
}


def rejections(steps, grid, shape, shift, rng):
    """Return the verdict, and that of a test that is only handed the steps' output."""
    X, y = rng.normal(size=shape), np.arange(shape[0]) % 2
    X[:, :5] += shift * y[:, None]
    seeds = rng.integers(2**31, size=2).tolist()
    model = make_pipeline(*steps, TwoSampleTest(random_state=seeds[0]))
    if grid:
        model = GridSearchCV(model, grid, cv=2).fit(X, y).best_estimator_
    else:
        model.fit(X, y)
    unaware = TwoSampleTest(random_state=seeds[1]).fit(model[:-1].transform(X), y)
    return model[-1].pvalue_ <= ALPHA, unaware.pvalue_ <= ALPHA


def main():
    args = make_parser(__doc__, data=False).parse_args()
    cases = dict(list(CASES.items())[:1]) if args.quick else CASES
    n_null, n_shifted = (2, 2) if args.quick else (500, 60)
    names = "Before the test", "False alarms", "On `transform(X)`", "Power"
    header(f"Share of rejections, in {n_null} and {n_shifted} runs", *names)
    for name, case in cases.items():
        null = repeat(partial(rejections, *case, (100, 300), 0), n_null)
        shifted = repeat(partial(rejections, *case, (200, 300), 1), n_shifted, n_null)
        row(name, *cells(null), cells(shifted, 2)[0])


if __name__ == "__main__":
    main()
