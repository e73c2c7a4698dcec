"""Experiments: the test of an outcome, and the number of rows that a test needs."""

import time
from functools import partial

import numpy as np
import pandas as pd
from common import (
    ALPHA,
    best_time,
    cells,
    header,
    make_parser,
    peak_megabytes,
    repeat,
    row,
)
from scipy import signal as filters

from sklearn_kscore import independence_test, sample_size, two_sample_test


def _problem(signal, noise):
    """Return a function that draws 200 rows of 10 columns, and their outcome."""

    def draw(r):
        X = r.normal(size=(200, 10))
        return X, signal(X.T, r) + noise * r.normal(size=200)

    return draw


PROBLEMS = {
    "one line": _problem(lambda x, r: x[0], 3.5),
    "many lines": _problem(lambda x, r: x.sum(axis=0), 10),
    "parabola": _problem(lambda x, r: x[0] ** 2, 4),
    "wave": _problem(lambda x, r: np.sin(4 * x[0]), 1),
    "product": _problem(lambda x, r: x[0] * x[1], 2),
    "spread": _problem(lambda x, r: np.exp(0.35 * x[0]) * r.normal(size=200), 0),
    "radius": _problem(lambda x, r: np.linalg.norm(x, axis=0), 2.2),
    "rare step": _problem(lambda x, r: x[0] > 1.5, 0.7),
    "corner": _problem(lambda x, r: (x[0] > 0.5) & (x[1] < 0), 1),
    "heavy tails": _problem(lambda x, r: 0.6 * x[0] + r.standard_cauchy(200), 0),
}
INDEPENDENT = _problem(lambda x, r: r.exponential(size=200), 0)
SIMULATIONS = (
    "linear exponential cubic joint_normal step quadratic w_shaped spiral "
    "uncorrelated_bernoulli logarithmic fourth_root sin_four_pi sin_sixteen_pi square "
    "two_parabolas circle ellipse diamond multiplicative_noise"
).split()


def ours(X, y):
    return independence_test(X, y, random_state=0).pvalue


def hyppo(name, X, y):
    from hyppo import independence

    return getattr(independence, name)().test(X, y.reshape(len(X), -1))[1]


def rejections(problem, tests, rng):
    X, y = problem(rng)
    return [test(X, y) <= ALPHA for test in tests.values()]


def simulated(name, rng):
    """Draw 100 noisy rows in three dimensions from one of hyppo's simulations."""
    from hyppo.tools import indep_sim

    np.random.seed(rng.integers(2**31))  # noqa: NPY002, since hyppo takes no seed
    noise = {} if name in ("multiplicative_noise",) else {"noise": True}
    return indep_sim(name, 100, 3, **noise)


def power(title, problems, tests, runs):
    header(f"{title}, {runs} runs", "Problem", *tests)
    means = []
    for name, problem in problems.items():
        means.append(repeat(partial(rejections, problem, tests), runs).mean(axis=0))
        row(name, *(f"{mean:.2f}" for mean in means[-1]))
    row("Mean", *(f"{mean:.2f}" for mean in np.mean(means, axis=0)))


def confounded(shape, rows, rng):
    """The columns and the outcome follow two covariates, and nothing else."""
    z = rng.normal(size=(rows, 2))
    common = shape(z.T)
    noise = rng.normal(size=(rows, 4))
    noise *= np.exp(z[:, :1] / 2) if shape is spreads else 1
    X = np.c_[z, common[:, None] + noise[:, 1:]]
    return X, common + noise[:, 0], {"adjust_for": [0, 1]}


def spreads(z):
    return z[1]


def visits(rng):
    patient = np.arange(60).repeat(5)
    values = rng.normal(size=(60, 4))[patient] + rng.normal(size=(300, 4))
    X = pd.DataFrame(values[:, 1:]).assign(patient_id=patient)
    return X.sample(frac=1, random_state=0), pd.Series(values[:, 0]), {}


def sites(is_weighted, rng):
    site = rng.integers(12, size=300)
    values = rng.normal(size=(12, 1))[site] + rng.normal(size=(300, 4))
    weights = rng.lognormal(0, 0.7, 300) if is_weighted else None
    return values[:, 1:], values[:, 0], {"strata": site, "sample_weight": weights}


def series(correlation, rows, rng):
    values = filters.lfilter([1], [1, -correlation], rng.normal(size=(4, rows))).T
    return values[:, 1:], values[:, 0], {}


NULLS = {
    "Independent rows": lambda rng: (*INDEPENDENT(rng), {}),
    "Three targets": lambda rng: (*rng.lognormal(size=(2, 100, 3)), {}),
    "Covariates: a line": partial(confounded, lambda z: 2 * z[0] + z[1], 200),
    "Covariates: a line, 50 rows": partial(confounded, lambda z: 2 * z[0] + z[1], 50),
    "Covariates: a line, 5,000 rows": partial(confounded, lambda z: 2 * z[0], 5000),
    "Covariates: curves": partial(
        confounded, lambda z: z[0] ** 2 + np.sin(3 * z[1]), 400
    ),
    "Covariates: a product": partial(confounded, lambda z: 2 * z[0] * z[1], 400),
    "Covariates: a step": partial(confounded, lambda z: 3.0 * (z[0] > 0.3), 400),
    "Covariates: spreads": partial(confounded, spreads, 400),
    "Visits with an ID": visits,
    "Strata": partial(sites, False),
    "Strata and weights": partial(sites, True),
    "Series, 0.9": partial(series, 0.9, 300),
    "Series, 0.5, 5,000 rows": partial(series, 0.5, 5000),
    "Random walks, 60 rows": partial(series, 1, 60),
    "Random walks, 300 rows": partial(series, 1, 300),
}


def false_alarm(problem, rng):
    X, y, design = problem(rng)
    return independence_test(X, y, n_resamples=199, random_state=rng, **design).reject


def false_alarms(runs):
    header("False alarms", "Rows", "Runs", "Share")
    for name, problem in NULLS.items():
        count = max(runs // 2, 2) if "5,000" in name else runs
        row(name, count, *cells(repeat(partial(false_alarm, problem), count)))


def cost(shapes):
    header("As a multiple of a two-sample test", "Rows × columns", "Time", "Memory")
    for n, d in shapes:
        X = np.random.default_rng(0).normal(size=(n, d + 1))
        X, y = X[:, 1:], X[:, 0] + 5 * X[:, 1] / np.sqrt(n)
        calls = partial(ours, X, y), partial(two_sample_test, X[y > 0], X[y <= 0])
        seconds = [best_time(call, 1 if n > 10**5 else 5) for call in calls]
        ratios = np.divide(*seconds), np.divide(*map(peak_megabytes, calls))
        row(f"{n:,} × {d}", *(f"{ratio:.2f}" for ratio in ratios))


def normal(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")


def clinic(rng, n):
    is_male, size = rng.random(n) < 0.5, rng.normal(size=n)
    return pd.DataFrame(
        {
            "sex": np.where(is_male, "m", "f"),
            "height": 165 + 12 * is_male + 7 * size,
            "weight": 70 * np.exp(0.1 * (is_male + size + rng.normal(size=n))),
            "marker": rng.lognormal(size=n),
        }
    )


def patients(rng, n):
    patient = np.arange(n).repeat(3)
    values = rng.normal(size=(n, 3))[patient] + rng.normal(size=(3 * n, 3))
    return pd.DataFrame(values).add_prefix("x").assign(patient=patient + rng.random())


def widened(table):
    return table.assign(x0=1.6 * table.x0)


PLANS = {
    "Normal, a shift of 0.6": (normal, 500, {"x0": 0.6}, {}),
    "Normal, a shift of 0.25": (normal, 500, {"x0": 0.25}, {}),
    "Normal, 1.6 times the spread": (normal, 500, widened, {}),
    "Mixed, 1.5 cm taller": (clinic, 300, {"height": 1.5}, {}),
    "Three visits each": (patients, 200, {"x0": 0.6}, {"groups": "patient"}),
}


def fresh_test(draw, size, change, arguments, rng):
    a, b = draw(rng, size), draw(rng, size)
    if not callable(change):
        b = b.assign(**{name: b[name] + shift for name, shift in change.items()})
    start = time.process_time()
    b = change(b) if callable(change) else b
    result = two_sample_test(a, b, random_state=rng, **arguments)
    return result.reject, time.process_time() - start


def plans(runs):
    header("A power of 0.8", "Change", "Pilot", "Answer", "Fresh power", "Tests' time")
    for seed, (name, (draw, size, change, arguments)) in enumerate(PLANS.items()):
        pilot, start = (
            draw(np.random.default_rng(10**6 + seed), size),
            time.process_time(),
        )
        answer = sample_size(pilot, change, random_state=0, **arguments).n_rows
        seconds = time.process_time() - start
        found = repeat(partial(fresh_test, draw, answer, change, arguments), runs)
        tests = seconds / found[:, 1].mean()
        row(name, size, answer, *cells(found[:, 0], 2), f"{tests:.0f}")


def main():
    parser = make_parser(__doc__, data=False)
    parts = "power", "hyppo", "false_alarms", "cost", "plans"
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    if args.quick:
        return false_alarms(2)
    tests = {"Ours": ours} | {name: partial(hyppo, name) for name in ("Dcorr", "Hsic")}
    if "power" in args.only:
        power("Power", PROBLEMS, tests, 50)
    if "hyppo" in args.only:
        problems = {name: partial(simulated, name) for name in SIMULATIONS}
        power("hyppo's simulations", problems, tests, 20)
    if "false_alarms" in args.only:
        false_alarms(200)
    if "cost" in args.only:
        cost([(200, 10), (1000, 25), (300, 5000), (10**4, 20), (10**6, 10)])
    if "plans" in args.only:
        plans(200)


if __name__ == "__main__":
    main()
