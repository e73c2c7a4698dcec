"""Rows that are not independent draws: series, confounded groups and weights.

Each function takes a numpy Generator and `change`: 0 makes the null hypothesis true, 1
plants a difference. It returns two data frames and the arguments that describe the
design to
`two_sample_test`.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit


def _frame(values, prefix="x"):
    return pd.DataFrame(values).add_prefix(prefix)


def series(memory, rows):
    def draw(r, change):
        noise = r.normal(size=(2 * rows + 1000, 4))
        x = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[1000:]
        x[rows:, 0] += change * 4.5 * np.sqrt((1 + memory) / (1 - memory) * 2 / rows)
        return _frame(x[:rows]), _frame(x[rows:]), {"ordered": True}

    return draw


def confounded(odds, outcome):
    def draw(r, change):
        z = r.normal(size=(600, 3))
        treated = r.random(600) < expit(odds(z))
        x = outcome(
            z, r.normal(size=(600, 3)) + change * 0.36 * np.outer(treated, [1, 0, 0])
        )
        t = _frame(x).join(_frame(z, "z"))
        return t[~treated], t[treated], {"adjust_for": ["z0", "z1", "z2"]}

    return draw


def weighted(tilt):
    """The second sample is drawn off centre, and its weights undo that."""

    def draw(r, change):
        a, b = r.normal(size=(2, 500, 4))
        b[:, 0] += tilt
        weight = np.r_[np.ones(500), np.exp(-tilt * b[:, 0])]
        b[:, 1] += change * 0.3
        return _frame(a), _frame(b), {"sample_weight": weight}

    return draw


SERIES = {
    "independent": series(0, 600),
    "short memory": series(0.5, 600),
    "long memory": series(0.9, 600),
    "very long memory": series(0.98, 3000),
}
ADJUSTED = {
    "linear": confounded(lambda z: z[:, 0] - 0.5 * z[:, 1], lambda z, e: z + e),
    "curved": confounded(
        lambda z: 0.6 * z[:, 0] ** 2 - 0.6, lambda z, e: np.abs(z) + e
    ),
    "spread": confounded(lambda z: z[:, 0], lambda z, e: e * np.exp(0.5 * z[:, :1])),
    "rare": confounded(lambda z: z[:, 0] - 1.5, lambda z, e: np.exp(0.6 * (z + e))),
}
WEIGHTED = {"mild": weighted(0.4), "strong": weighted(0.9)}


def _mixed(r, x):
    """Turn four normal columns into a heavy tail, a category, a count and gaps."""
    return pd.DataFrame(
        {
            "x0": x[:, 0],
            "amount": np.exp(2 * x[:, 1]),
            "kind": np.array(list("abcde"))[np.digitize(x[:, 2], [-1, 0, 0.7, 1.8])],
            "count": np.where(
                r.random(len(x)) < 0.1, np.nan, r.poisson(np.exp(x[:, 3] / 2))
            ),
        }
    )


def mixed_series(r, change):
    a, b, options = series(0.8, 1000)(r, change)
    return _mixed(r, a.to_numpy()), _mixed(r, b.to_numpy()), options


def volatile(r, change):
    """No memory in the level, and much in the variance."""
    a, b, options = series(0.95, 1500)(r, 0)
    a, b = (np.exp(x / 2) * r.standard_t(5, x.shape) for x in (a, b))
    return a, b.assign(x0=b.x0 + 0.2 * change), options


def seasonal(r, change):
    a, b, options = series(0.5, 1000)(r, change)
    waves = np.sin(
        2 * np.pi * (np.arange(2000)[:, None] / [24, 24, 7, 50] + r.random(4))
    )
    return a + waves[:1000], b + waves[1000:], options


def mixed_confounded(r, change):
    """Categories, skew and an interaction, in both the treatment and the outcomes."""
    z, site = r.normal(size=(1000, 2)), r.integers(4, size=1000)
    lean = 0.7 * z[:, 0] + 0.5 * z[:, 0] * z[:, 1] + 0.8 * (site == 1)
    treated = r.random(1000) < expit(lean - 0.5)
    x = r.normal(size=(1000, 4)) + 0.7 * lean[:, None]
    x[:, 0] += 0.3 * change * treated
    t = _mixed(r, x).assign(
        z0=np.exp(z[:, 0]), z1=z[:, 1], site=np.array(list("nesw"))[site]
    )
    return t[~treated], t[treated], {"adjust_for": ["z0", "z1", "site"]}


def mixed_weighted(r, change):
    """A small sample against a large one, each drawn off centre in its own way."""
    x = r.normal(size=(1750, 4))
    x[:250, 1] -= 0.4
    x[250:, 2] += 0.6
    weight = np.r_[np.exp(0.4 * x[:250, 1]), np.exp(-0.6 * x[250:, 2])]
    x[250:, 0] += 0.35 * change
    t = _mixed(r, x)
    return t[:250], t[250:], {"sample_weight": weight}


def clustered_survey(r, change):
    groups = np.repeat(np.arange(160), r.integers(2, 10, 160))
    centres, second = r.normal(size=(160, 4)), groups >= 80
    centres[80:, 0] += 0.5
    x = centres[groups] + r.normal(size=(len(groups), 4))
    x[second, 1] += 0.8 * change
    weight = np.where(second, np.exp(-0.5 * centres[groups, 0]), 1)
    return (
        _frame(x[~second]),
        _frame(x[second]),
        {"sample_weight": weight, "groups": groups},
    )


OTHERS = {
    "mixed series": mixed_series,
    "changing variance": volatile,
    "seasons": seasonal,
    "mixed covariates": mixed_confounded,
    "mixed and lopsided weights": mixed_weighted,
    "clustered survey": clustered_survey,
}


def combined(*arguments, shared=False, rows=600):
    """Rows with a nuisance for each of the `arguments`, all in the same column.

    With `shared`, a subject may be in both samples.
    """

    def draw(r, change):
        second = np.arange(2 * rows) >= rows
        subject = np.arange(2 * rows)
        x, design = r.normal(size=(2 * rows, 3)), {}
        if "groups" in arguments:
            members = [r.permutation(120)[:80], r.permutation(120)[:80]]
            members = members if shared else np.arange(160).reshape(2, 80)
            subject = np.concatenate([r.choice(ids, rows) for ids in members])
            x = 0.7 * (x + r.normal(size=(160, 3))[subject])
            design["groups"] = subject
        # Sites and covariates belong to a subject that stays in its sample.
        unit = subject + 160 * second * shared
        lean = np.zeros(unit.max() + 1)
        lean[unit] = second
        table = {}
        if "strata" in arguments:
            site = np.digitize(r.normal(0.6 * lean), [-0.5, 0.3, 1])[unit]
            x[:, 0] += site
            design["strata"] = site
        if "ordered" in arguments:
            noise = r.normal(size=(2 * rows + 100, 3))
            x += lfilter([0.5], [1, -0.7], noise, axis=0)[100:]
            design["ordered"] = True
        if "adjust_for" in arguments:
            table["z"] = r.normal(0.6 * lean)[unit]
            x[:, 0] += table["z"]
            design["adjust_for"] = "z"
        if "sample_weight" in arguments:
            tilt = r.normal(0.4 * second)
            x[:, 0] += tilt
            design["sample_weight"] = np.exp(-0.4 * tilt * second)
        x[:, 1] += 0.8 * change * second
        t = _frame(x).assign(**table)
        return t[:rows], t[rows:], design

    return draw


ARGUMENTS = "groups", "strata", "ordered", "adjust_for", "sample_weight"
COMBINED = {" and ".join(pair): combined(*pair) for pair in combinations(ARGUMENTS, 2)}
COMBINED |= {
    "subjects in both samples": combined("groups", shared=True),
    "all five": combined(*ARGUMENTS),
    "all five, with subjects in both samples": combined(*ARGUMENTS, shared=True),
}
