"""How often the intervals of `feature_table` hold the true difference, by design.

The designs are those of designs.py under the null hypothesis, where every true
difference is 0, and some more. Only the table is computed, without the test.
"""

import re
from unittest.mock import patch

import designs
import numpy as np
import pandas as pd
from common import cells, header, make_parser, repeat, row
from scipy.special import expit

from sklearn_kscore import TwoSampleTest
from sklearn_kscore._design.propensity import PropensityModel
from sklearn_kscore._sources.samples import Samples
from sklearn_kscore._two_sample.options import read_options
from sklearn_kscore._two_sample.plan import _PANEL_UNBINNED_ROWS, Planner


def feature_table(a, b, groups=None, strata=None, sample_weight=None, **options):
    """Lay the rows out as the default test does, and return their table."""
    options = read_options(**TwoSampleTest(**options).get_params())
    samples = Samples.from_tables([a, b], groups, strata, 0, sample_weight)
    # The check of the propensity model leaves the table alone, and takes long.
    with patch.object(PropensityModel, "misfit", return_value=""):
        planner = Planner(samples, options, with_columns=True)
    planner._lay_out(planner._read_rows(False)[0], _PANEL_UNBINNED_ROWS)
    return pd.DataFrame(planner._columns.table())


def mixed(r, x):
    """Turn four normal columns into two numbers, a category and a flag."""
    return pd.DataFrame(
        {
            "x0": x[:, 0],
            "skewed": np.where(r.random(len(x)) < 0.2, np.nan, np.exp(x[:, 1] / 2)),
            "kind": np.array(list("abcde"))[np.digitize(x[:, 2], [-1, 0, 0.7, 1.8])],
            "flag": x[:, 3] > 1.2,
        }
    )


def split(r, x, second, **ids):
    table = mixed(r, x).assign(**ids)
    return table[~second], table[second], {name: name for name in ids}


def independent(n_a, n_b):
    def draw(r, _):
        return split(r, r.normal(size=(n_a + n_b, 4)), np.arange(n_a + n_b) >= n_a)

    return draw


def grouped(n_a, n_b, largest):
    def draw(r, _):
        groups = np.repeat(np.arange(n_a + n_b), r.integers(2, largest, n_a + n_b))
        x = r.normal(size=(n_a + n_b, 4))[groups] + r.normal(size=(len(groups), 4))
        return split(r, x / 2**0.5, groups >= n_a, groups=groups)

    return draw


def matched(n_sets, n_controls):
    def draw(r, _):
        strata = np.repeat(np.arange(n_sets), 1 + n_controls)
        second = np.arange(len(strata)) % (1 + n_controls) == 0
        x = r.normal(size=(n_sets, 4))[strata] + 0.5 * r.normal(size=(len(strata), 4))
        x[second, 0] += r.normal(size=n_sets)  # the cases vary more
        return split(r, x, second, strata=strata)

    return draw


def sites(n_rows):
    def draw(r, _):
        strata = r.integers(6, size=n_rows)
        x = r.normal(size=(6, 4))[strata] + r.normal(size=(n_rows, 4))
        return split(r, x, r.random(n_rows) < (1 + strata) / 8, strata=strata)

    return draw


def varying_effect(n_rows):
    """The effect grows with a covariate, and by symmetry is 0 on the overlap."""

    def draw(r, _):
        z = r.normal(size=n_rows)
        second = r.random(n_rows) < expit(z)
        table = pd.DataFrame({"x0": z + z * second + r.normal(size=n_rows), "z0": z})
        return table[~second], table[second], {"adjust_for": "z0"}

    return draw


DESIGNS = {
    "rows, 20 + 20": independent(20, 20),
    "rows, 500 + 500": independent(500, 500),
    "rows, 1,000 + 40": independent(1000, 40),
    "groups, 8 + 8": grouped(8, 8, 20),
    "groups, 40 + 40": grouped(40, 40, 20),
    "groups, 1,500 + 60": grouped(1500, 60, 5),
    "30 pairs": matched(30, 1),
    "2,000 pairs": matched(2000, 1),
    "50 sets of 1 + 4": matched(50, 4),
    "6 sites, 300 rows": sites(300),
    "6 sites, 4,000 rows": sites(4000),
    **{f"series, {name}": draw for name, draw in designs.SERIES.items()},
    **{f"adjusted, {name}": draw for name, draw in designs.ADJUSTED.items()},
    "adjusted, varying effect, 600 rows": varying_effect(600),
    "adjusted, varying effect, 4,000 rows": varying_effect(4000),
    **{f"weights, {name}": draw for name, draw in designs.WEIGHTED.items()},
    **designs.OTHERS,
}


def coverage(draw, r):
    """Return the share of intervals that hold 0: for means, and for shares."""
    a, b, options = draw(r, 0)
    try:
        table = feature_table(a, b, random_state=r, **options)
    except ValueError:  # the design was refused
        return np.nan, np.nan
    table = table[~table.column.isin(np.ravel(options.get("adjust_for", [])))]
    holds = (table.low <= 0) & (table.high >= 0)
    return [holds[(table.summary == "mean") == k].mean() for k in (True, False)]


if __name__ == "__main__":
    parser = make_parser(__doc__, data=False)
    parser.add_argument("--repetitions", type=int, default=200)
    parser.add_argument("--only", default="", help="a pattern of the designs' names")
    arguments = parser.parse_args()
    header("Coverage of the 95% intervals", "design", "means", "shares")
    for name, draw in DESIGNS.items():
        is_large = re.search(r"\d,\d|very long", name)
        if re.search(arguments.only, name) and not (arguments.quick and is_large):
            n = 2 if arguments.quick else arguments.repetitions
            found = repeat(lambda r, draw=draw: coverage(draw, r), n).T
            found = [own[~np.isnan(own)] for own in found]
            row(name, *(cells(own)[0] if len(own) > 1 else "" for own in found))
