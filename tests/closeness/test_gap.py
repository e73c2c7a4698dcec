"""The gap between two tables, and the verdict on it."""

import json
from itertools import count

import dask.array as da
import numpy as np
import pytest
from level import as_pvalue, assert_level
from scipy import stats
from simulated import people

from sklearn_kscore import closeness_test


def test_three_verdicts_and_the_slice_furthest_off(rng):
    a, b = people(rng, 8000), people(rng, 8000)
    assert str(closeness_test(a, b)).startswith("The tables are close")
    b["status"] = rng.permutation(b.status)
    result = closeness_test(a, b, random_state=0)
    assert str(result).startswith("The tables are not close")
    first = result.findings[0]
    assert set(first.columns) == {"age", "status"}
    assert abs(first.mask(a).mean() - first.mask(b).mean()) == pytest.approx(result.gap)
    assert json.loads(json.dumps(result.to_dict()))["copied_share"] is None
    assert len(result.plot().axes) == 1 + len(result.findings[:3])

    few = str(closeness_test(people(rng, 300), people(rng, 300)))
    assert few.startswith("Too few rows")
    needed = int(few.split("about ")[1].split()[0].replace(",", ""))
    assert needed < 20_000
    assert closeness_test(people(rng, needed), people(rng, needed)).is_close


@pytest.mark.parametrize("container", [np.asarray, da.from_array])
def test_gap_of_one_number_is_kolmogorovs_distance(rng, container):
    a, b = rng.normal(size=(2, 40_000))
    result = closeness_test(container(a), container(b + 0.2), random_state=0)
    assert result.gap == pytest.approx(stats.ks_2samp(a, b + 0.2).statistic, abs=0.002)
    assert result.gap_interval[0] < 2 * stats.norm.cdf(0.1) - 1 < result.gap_interval[1]


@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_chance_of_close_at_the_margin_is_at_most_alpha(share):
    """Sum the binomial chances of all outcomes of one yes-or-no column."""
    n, margin, chance = 60, 0.3, 0
    first, second = (
        stats.binom(n, p).pmf(np.arange(n + 1)) for p in (share, share + margin)
    )
    for i in np.flatnonzero(first > 1e-4):
        j = i
        while closeness_test(
            np.arange(n) < i, np.arange(n) < j, margin=margin
        ).is_close:
            j += 1
        chance += first[i] * second[:j].sum()
    assert 0.005 < chance <= 0.05


def null_pvalues(rng, n=400, margin=0.2):
    """The bounds on a gap of `margin` and on one of 0, as tests at the 5% level."""
    shift = 2 * stats.norm.ppf(0.5 + margin / 2)
    for _ in count():
        a, b = rng.normal(size=(2, n, 1))
        at_margin = closeness_test(a, b + shift, margin=margin, random_state=rng)
        equal = closeness_test(people(rng, n), people(rng, n), random_state=rng)
        yield as_pvalue(at_margin.is_close), as_pvalue(equal.gap_interval[0] > 0)


@pytest.mark.slow
def test_each_bound_on_the_gap_fails_at_most_alpha_of_the_time(rng):
    assert_level(null_pvalues(rng))
