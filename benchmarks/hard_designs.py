"""False alarms and power on series and covariates that hide their dependence.

Each design is a function like those of designs.py. The methods were developed with
these cases in view.
"""

from functools import partial

import designs
import numpy as np
import pandas as pd
from common import ALPHA, header, make_parser, repeat, row
from scipy.signal import lfilter
from scipy.special import expit

from sklearn_kscore._input.notes import collect_notes
from sklearn_kscore._sources.samples import Samples
from sklearn_kscore._two_sample.engine import run
from sklearn_kscore._two_sample.options import read_options
from sklearn_kscore._two_sample.plan import Planner

SETTINGS = {
    "estimator": None, "combine": "harmonic", "n_resamples": 99, "alpha": ALPHA,
    "test_size": "auto", "n_landmarks": "auto", "n_jobs": None, "verbose": 0,
}  # fmt: skip


def autoregressive(r, correlation, *shape):
    """Return stationary series of variance 1 along the first axis."""
    noise = r.normal(size=shape)
    noise[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=0)


def regimes(r, n, length):
    """Return a sign that flips about every `length` rows."""
    return r.choice([-1, 1]) * (-1) ** np.cumsum(r.random(n) < 1 / length)


def _halves(table, change):
    table = pd.DataFrame(table).rename(columns=str)
    a, b = table[: len(table) // 2], table[len(table) // 2 :].copy()
    b.iloc[:, 0] += change
    return a, b, {"ordered": True}


def stores(n_stores, days, *, named=False, shuffled=False, levels=0.0):
    """Daily series of autocorrelation 0.8, in one table that is sorted by date."""

    def draw(r, change):
        x = autoregressive(r, 0.8, 2 * days, n_stores, 2)
        x += levels * r.normal(size=(n_stores, 2))
        store = np.tile(np.arange(n_stores), (2 * days, 1))
        store = r.permuted(store, axis=1) if shuffled else store
        table = pd.DataFrame(x[np.c_[: 2 * days], store].reshape(-1, 2))
        if named:
            table["store"] = [f"s{s}" for s in store.ravel()]
        return _halves(table, change * 6 * np.sqrt(18 / (days * n_stores)))

    return draw


def switching(correlation, length, rows, n_columns=2):
    """The correlation of the last two columns flips its sign."""

    def draw(r, change):
        x = r.normal(size=(2 * rows, n_columns))
        x[:, -1] *= np.sqrt(1 - correlation**2)
        x[:, -1] += correlation * regimes(r, 2 * rows, length) * x[:, -2]
        return _halves(x, 0.3 * change)

    return draw


def seasonal_lag(r, change):
    """Each hour follows the same hour of the day before, and no other."""
    return _halves(autoregressive(r, 0.7, 200, 24, 2).reshape(-1, 2), 0.4 * change)


def weak_and_slow(r, change):
    """A slow drift holds a twentieth of the variance, beside a quick dependence."""
    x = autoregressive(r, 0.5, 6000, 3) + 0.23 * autoregressive(r, 0.98, 6000, 3)
    return _halves(x, 0.4 * change)


def switching_segment(r, change):
    """A flag goes with one category, then with another. Each column is independent."""
    kind = r.integers(4, size=3000)
    flag = r.random(3000) < 0.5 + 0.3 * regimes(r, 3000, 50) * np.r_[1, -1, 0, 0][kind]
    table = {"x": r.normal(size=3000), "kind": np.r_[list("abcd")][kind], "flag": flag}
    return _halves(table, 0.3 * change)


def bursts(r, change):
    """A rare one of twelve categories comes in bursts."""
    is_burst = (autoregressive(r, 0.97, 3000) > 1.3) & (r.random(3000) < 0.4)
    kind = np.r_[list("abcdefghijkl")][
        np.where(is_burst, 11, r.integers(11, size=3000))
    ]
    return _halves({"x": r.normal(size=3000), "kind": kind}, 0.3 * change)


def late_column(r, change):
    """Only the last of 250 columns is a series."""
    x = r.normal(size=(800, 250))
    x[:, -1] = autoregressive(r, 0.85, 800)
    return _halves(x, 0.6 * change)


def common_factor(r, change):
    """Thirty columns share a slow factor, with a fiftieth of each one's variance."""
    x = r.normal(size=(1600, 30)) + 0.14 * autoregressive(r, 0.93, 1600, 1)
    return _halves(x, 0.4 * change)


def _confounded(r, change, covariates, lean):
    """The same function of the covariates drives the sample and the outcome."""
    treated = r.random(len(lean)) < expit(lean)
    outcome = lean + r.normal(size=len(lean)) + change * treated * 12 / len(lean) ** 0.5
    table = pd.DataFrame(covariates).assign(y=outcome, other=r.normal(size=len(lean)))
    return table[~treated], table[treated], {"adjust_for": list(covariates)}


def sites(n_sites, rows, *, as_text=False, slopes=0.0):
    """Sites are coded as numbers, and may each have their own slope in age."""

    def draw(r, change):
        site, z = r.integers(n_sites, size=rows), r.normal(size=rows)
        lean = r.normal(size=n_sites)[site]
        lean += (0.4 + slopes * r.normal(size=n_sites)[site]) * z
        codes = [f"{s:04}" for s in site] if as_text else site
        return _confounded(r, change, {"site": codes, "age": 50 + 10 * z}, lean)

    return draw


def calendar(effect, rows=1500, zone=None):
    """A timestamp acts through its local weekday, hour or month."""

    def draw(r, change):
        seconds = pd.to_timedelta(r.integers(730 * 86400, size=rows), unit="s")
        time = pd.Timestamp("2023-01-01", tz=zone) + seconds
        return _confounded(r, change, {"time": time}, 1.6 * effect(time) - 0.6)

    return draw


def shaped(lean, n_covariates=3, rows=1500):
    def draw(r, change):
        z = r.normal(size=(n_covariates, rows))
        return _confounded(r, change, {f"z{j}": v for j, v in enumerate(z)}, lean(z))

    return draw


def two_codes(r, change):
    """Each pair of a region and a product has an effect of its own."""
    region, product = r.integers(10, size=1500), r.integers(8, size=1500)
    covariates = {"region": region, "product": product, "z": r.normal(size=1500)}
    return _confounded(r, change, covariates, r.normal(size=(10, 8))[region, product])


MAIN = {
    "ten stores": stores(10, 150),
    "switching correlation": switching(0.8, 60, 1000),
    "40 sites": sites(40, 1000),
    "weekends": calendar(lambda t: t.day_of_week >= 5, 1000),
}
SERIES = {
    "ten named stores of unequal size": stores(10, 150, named=True, levels=2),
    "three stores": stores(3, 200),
    "ten stores, 60 days": stores(10, 60),
    "20 stores in random order": stores(20, 150, shuffled=True),
    "100 stores, 20 days": stores(100, 20),
    "100 named stores in random order, 20 days": stores(
        100, 20, named=True, shuffled=True
    ),
    "seasonal lag": seasonal_lag,
    "weak and slow": weak_and_slow,
    "weak switching correlation": switching(0.4, 60, 1500, 8),
    "switching segment": switching_segment,
    "bursts": bursts,
    "late column": late_column,
    "common factor": common_factor,
}
COVARIATES = {
    "10 sites with their own slopes": sites(10, 1000, slopes=0.8),
    "40 sites with their own slopes": sites(40, 1500, slopes=0.8),
    "150 sites as digits": sites(150, 1500, as_text=True),
    "150 sites, 400 rows": sites(150, 400),
    "two codes": two_codes,
    "office hours": calendar(lambda t: (t.day_of_week < 5) & (abs(t.hour - 13) < 5)),
    "every third month": calendar(lambda t: t.month % 3 == 0),
    "weekends in Sydney": calendar(
        lambda t: t.day_of_week >= 5, zone="Australia/Sydney"
    ),
    "one product of 20 covariates": shaped(lambda z: z[17] * z[19], 20),
    "product of three": shaped(lambda z: z[0] * z[1] * z[2]),
    "step": shaped(lambda z: 2.0 * (z[0] > 0.3) - 0.8),
    "ring": shaped(lambda z: 2.0 * (abs(np.hypot(z[0], z[1]) - 1.2) < 0.4) - 1),
}


def outcome(draw, change, rng):
    """Return whether the test rejects, and whether the user is told of a doubt.

    This is `two_sample_test` without the findings and the effect size, which would
    take most of the time.
    """
    a, b, design = draw(rng, change)
    groups, strata, weights = (
        design.pop(name, None) for name in ("groups", "strata", "sample_weight")
    )
    options = read_options(**SETTINGS, random_state=rng, **design)
    with collect_notes() as notes:
        try:
            plan = Planner(
                Samples.from_tables([a, b], groups, strata, 0, weights), options
            )
        except ValueError as error:
            if "Too few blocks" not in str(error):
                raise
            return False, True
        made = plan.plan()
        rejects = run(made, options).pvalue <= ALPHA and not made.doubt
    is_warned = any("p may be too small" in note for note in notes)
    return rejects, is_warned or bool(made.doubt)


def main():
    parser = make_parser(__doc__, data=False)
    parts = {"main": MAIN, "series": SERIES, "covariates": COVARIATES}
    parts["plain"] = designs.SERIES | designs.ADJUSTED | designs.WEIGHTED
    parts["combined"] = designs.COMBINED
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--repetitions", type=int, default=500)
    parser.add_argument("--changed", type=int, default=50, help="runs for the power")
    args = parser.parse_args()
    n, n_changed = (2, 2) if args.quick else (args.repetitions, args.changed)
    for part in ["main"] if args.quick else args.only:
        names = "False alarms", "Warned or refused", "False alarms, not warned", "Power"
        header(f"{part}, {n} and {n_changed} runs", "Design", *names)
        for name, draw in parts[part].items():
            rejects, is_told = repeat(partial(outcome, draw, 0), n).T
            power = repeat(partial(outcome, draw, 1), n_changed)[:, 0]
            rates = rejects, is_told, rejects * (1 - is_told), power
            row(name, *(f"{rate.mean():.3f}" for rate in rates))


if __name__ == "__main__":
    main()
