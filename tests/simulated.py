"""Simulated data that several test files use."""

import dask.array as da
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit


def subjects(rng, sizes, n_first):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), 3))[groups] + rng.normal(size=(len(groups), 3))
    return X[groups < n_first], X[groups >= n_first], {"groups": groups}


def grouped_in_sites(rng):
    a, b, options = subjects(rng, [4] * 24, 12)
    sites = np.repeat([0, 1, 0, 1], [36, 12, 12, 36])
    return (
        a + 3 * sites[:48, None],
        b + 3 * sites[48:, None],
        options | {"strata": sites},
    )


def series(rng, n, memory=0.9, width=2):
    noise = rng.normal(size=(2 * n + 200, width)) * np.sqrt(1 - memory**2)
    return np.split(lfilter([1], [1, -memory], noise, axis=0)[200:], 2)


def confounded(rng, n, effect):
    z, site = rng.normal(size=n), rng.choice(["north", "south", None], n)
    treated = rng.random(n) < expit(z + (site == "north"))
    outcome = 50 + 10 * z + 5 * rng.normal(size=n) + effect * treated
    table = pd.DataFrame({"outcome": outcome, "z": z, "site": site})
    table["kind"] = np.where(z + rng.normal(size=n) > 0, "high", "low")
    table.loc[rng.random(n) < 0.05, "outcome"] = np.nan
    return table[~treated], table[treated]


def tilted(rng, n, effect):
    a, b = rng.normal(size=(2, n, 2))
    b += [0.7, effect]
    return a, b, np.r_[np.ones(n), np.exp(-0.7 * b[:, 0])]


def people(rng, n):
    age = rng.integers(18, 80, n)
    return pd.DataFrame(
        {
            "age": age,
            "income": np.where(
                rng.random(n) < 0.1, np.nan, age * rng.lognormal(6, 0.4, n)
            ),
            "height": rng.normal(170, 9, n),
            "status": np.where(age + rng.normal(0, 5, n) > 62, "retired", "working"),
        }
    )


def dask_samples(n=12_000):
    rng = da.random.default_rng(0)
    a, b = (rng.normal(size=(n, 3), chunks=(n // 4, 2)) for _ in range(2))
    return a, b + np.array([0, 1, 0])
