"""Power of the default test, beside the energy test (pted) and MMD-FUSE."""

from functools import partial

import numpy as np
import peers
import power_problems
import problems
from common import (
    ALPHA,
    cells,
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
        peers.energy(a, b, RESAMPLES, rng),
        peers.mmd_fuse(a, b, RESAMPLES, rng),
    ]
    if with_mmd:
        mmd = KernelDivergence(measure="mmd")
        pvalues.append(test(a, b, estimator=mmd, random_state=rng).pvalue)
    return np.array(pvalues) <= ALPHA


def power_table(title, named, repetitions, null=None, with_mmd=False):
    header(title, "Problem", "Default", "Energy", "MMD-FUSE", *["Plain MMD"] * with_mmd)
    runs = []
    for name, problem in named.items():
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


def main():
    parser = make_parser(__doc__)
    modules = {"reference": power_problems, "more": problems}
    parts = [*modules, "effect", "genes"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--repetitions", type=int, default=100)
    args = parser.parse_args()
    n = 2 if args.quick else args.repetitions

    for part, module in modules.items():
        if part in args.only:
            named = {problem.__name__: problem for problem in module.ALTERNATIVES}
            power_table(f"Power, {n} runs", named, n, module.null)
    if "effect" in args.only:
        (mean, covered), (error, _) = mean_and_error(
            repeat(effect_size, max(n // 4, 2))
        )
        print(f"\nN(0, 1) against N(1, 1): effect size {mean:.3f} ± {error:.3f}.")
        print(f"The interval holds the true 0.383 in {covered:.0%} of runs.")
    if args.data and "genes" in args.only:
        genes = gene_sets(args.data).items()
        named = {name: partial(draw_rows, X=X, y=y) for name, (X, y) in genes}
        title = f"Gene sets, 10 + 10 rows, {max(n // 2, 2)} runs"
        power_table(title, named, max(n // 2, 2), with_mmd=True)


if __name__ == "__main__":
    main()
