"""Power of the default test, beside the energy test (pted)."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pted
from common import (
    ALPHA,
    cells,
    data_file,
    draw_rows,
    gene_sets,
    header,
    make_parser,
    mean_and_error,
    repeat,
    row,
)

from sklearn_kscore import KernelDivergence, two_sample_test

RESAMPLES = 399
test = partial(two_sample_test, n_resamples=RESAMPLES)


def rejections(problem, with_mmd, rng):
    a, b = (np.asarray(sample, dtype=float) for sample in problem(rng))
    pvalues = [
        test(a, b, random_state=rng).pvalue,
        pted.pted(a, b, permutations=RESAMPLES, two_tailed=False, rng=rng),
    ]
    if with_mmd:
        mmd = KernelDivergence(measure="mmd")
        pvalues.append(test(a, b, estimator=mmd, random_state=rng).pvalue)
    return np.array(pvalues) <= ALPHA


def power_table(title, problems, repetitions, null=None, with_mmd=False):
    header(title, "Problem", "Default", "Energy", *["Plain MMD"] * with_mmd)
    runs = []
    for name, problem in problems.items():
        runs.append(repeat(partial(rejections, problem, with_mmd), repetitions))
        row(name, *cells(runs[-1], 2))
    row("**mean**", *cells(np.mean(runs, axis=0)))
    if null is not None:
        alarms = repeat(partial(rejections, null, with_mmd), 5 * repetitions)
        row("no difference", *cells(alarms))


def effect_size(rng):
    result = test(rng.normal(size=2000), rng.normal(1, size=2000), random_state=rng)
    low, high = result.effect_size_interval
    return result.effect_size, low <= 0.383 <= high


def planted(frame, column, change, rng):
    """Change one column in a random half. Is it found, named, and named alone?"""
    order = rng.permutation(len(frame))
    a, b = (frame.iloc[half].copy() for half in np.array_split(order, 2))
    values = b[column]
    if change == "shift":
        b[column] = values + values.std() * 9 / np.sqrt(len(b))
    else:
        hit = rng.random(len(b)) < 4.5 / np.sqrt(len(b))
        b[column] = values.mask(hit, values.mode()[0] if change == "share" else np.nan)
    result = test(a, b, random_state=rng)
    named = result.feature_names[result.feature_pvalues <= ALPHA].tolist()
    return result.reject, column in named, named == [column]


def planted_table(folder, repetitions):
    header("Planted changes", "Data", "Change", "Found", "Named", "Named alone")
    changes = {
        "adult": {"shift": "fnlwgt", "share": "occupation", "missing": "age"},
        "penguins": {"shift": "body_mass_g", "share": "island", "missing": "sex"},
    }
    for name, columns in changes.items():
        frame = pd.read_csv(data_file(folder, "extra", f"{name}.csv.gz"))
        for change, column in columns.items():
            runs = repeat(partial(planted, frame, column, change), repetitions)
            row(name, f"{change} in `{column}`", *cells(runs, 2))


def main():
    parser = make_parser(__doc__)
    parser.add_argument(
        "--problems",
        type=Path,
        default=Path(__file__).with_name("problems.py"),
        help="a Python file with a list ALTERNATIVES and, if it likes, a function null",
    )
    parts = ["power", "effect", "genes", "planted"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--repetitions", type=int, default=100)
    args = parser.parse_args()
    n = 2 if args.quick else args.repetitions

    if "power" in args.only:
        module = runpy.run_path(str(args.problems))
        problems = {problem.__name__: problem for problem in module["ALTERNATIVES"]}
        power_table(f"Power, {n} runs", problems, n, module.get("null"))
    if "effect" in args.only:
        (mean, covered), (error, _) = mean_and_error(
            repeat(effect_size, max(n // 4, 2))
        )
        print(f"\nN(0, 1) against N(1, 1): effect size {mean:.3f} ± {error:.3f}.")
        print(f"The interval holds the true 0.383 in {covered:.0%} of runs.")
    if args.data and "genes" in args.only:
        genes = gene_sets(args.data).items()
        problems = {name: partial(draw_rows, X=X, y=y) for name, (X, y) in genes}
        title = f"Gene sets, 10 + 10 rows, {max(n // 2, 2)} runs"
        power_table(title, problems, max(n // 2, 2), with_mmd=True)
    if args.data and "planted" in args.only:
        planted_table(args.data, max(n // 10, 2))


if __name__ == "__main__":
    main()
