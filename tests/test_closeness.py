"""Closeness, copying, tolerance, and many samples."""

import json
from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from level import assert_exact
from numpy.testing import assert_array_equal
from scipy import stats

from sklearn_kscore import TwoSampleTest, closeness_test, k_sample_test, two_sample_test
from sklearn_kscore._core.permutation.labelings import Design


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


@pytest.mark.filterwarnings("ignore:The samples a and b partly hold")
@pytest.mark.parametrize("has_duplicates", [False, True])
def test_copies_are_caught_and_fresh_rows_pass(rng, has_duplicates):
    a, fresh, holdout = (people(rng, n) for n in (3000, 2000, 1500))
    if has_duplicates:
        for table in a, fresh, holdout:
            table.loc[rng.random(len(table)) < 0.4, ["income", "height"]] = 0, 170
    result = closeness_test(a, fresh, holdout=holdout, n_resamples=199, random_state=0)
    assert result.copying_pvalue > 0.01
    assert result.copied_share < 0.02
    copies = a[:200].assign(height=lambda t: t.height + rng.normal(0, 0.01, 200))
    result = closeness_test(
        a,
        pd.concat([fresh[200:], copies]),
        holdout=holdout,
        n_resamples=199,
        random_state=0,
    )
    assert result.copying_pvalue == 0.005
    assert result.copied_share == pytest.approx(
        0.06 if has_duplicates else 0.1, abs=0.025
    )
    assert "copies or near copies" in str(result)


def test_copying_pvalue_is_exact_over_all_splits(rng):
    real, made = rng.normal(size=(8, 2)), rng.normal(size=(6, 2))
    real[1] = real[0]
    pvalues = [
        closeness_test(
            real[list(chosen)],
            made,
            holdout=np.delete(real, chosen, axis=0),
            n_resamples=500,
            random_state=0,
        ).copying_pvalue
        for chosen in combinations(range(8), 5)
    ]
    assert_exact(np.add(pvalues, 0.07))  # three standard errors of the random draws


def test_tolerance_lets_a_tiny_shift_pass(rng):
    a, b = rng.normal(size=(2, 20_000))
    small = two_sample_test(a, b + 0.08, tolerance=0.05, n_resamples=99, random_state=0)
    assert (small.reject, small.findings, small.is_exact) == (False, (), False)
    assert "For any difference at all, it is 0.01" in str(small)
    X, y = np.r_[a[:3000], b[:3000] + 0.5][:, None], np.repeat([0, 1], 3000)
    test = TwoSampleTest(tolerance=0.05, n_resamples=99, random_state=0).fit(X, y)
    assert test.effect_size_interval_[0] > 0.05
    assert str(test.result_).startswith(
        "The samples differ in more than 5% of their rows"
    )
    many = k_sample_test(
        a[:3000],
        b[:3000] + 0.1,
        b[3000:6000] + 0.6,
        tolerance=0.05,
        n_resamples=99,
        random_state=0,
    )
    assert [pair for pair, p in many.pair_pvalues.items() if p <= 0.05] == [
        (0, 2),
        (1, 2),
    ]
    with pytest.raises(ValueError, match="tolerance must be"):
        two_sample_test(a, b, tolerance=5)


@pytest.mark.parametrize(("k", "n"), [(3, 150), (16, 70), (6, 1000)])
def test_named_samples_give_names_sizes_and_the_one_that_stands_out(rng, k, n):
    tables = {f"site {i}": people(rng, n) for i in range(k)}
    tables["site 1"]["height"] += 18
    result = k_sample_test(tables, n_resamples=199, alpha=0.02, random_state=0)
    assert result.names == tuple(tables)
    assert result.findings[0].description.startswith("height is higher in site 1")
    differ = {pair for pair, p in result.pair_pvalues.items() if p <= 0.02}
    assert differ == {pair for pair in result.pair_pvalues if 1 in pair}
    sizes = result.effect_sizes
    assert_array_equal(sizes, sizes.T)
    # The total variation of a shift by two standard deviations.
    assert np.delete(sizes[1], 1).mean() == pytest.approx(0.683, abs=0.1)
    assert np.delete(np.delete(sizes, 1, 0), 1, 1).mean() < 0.08
    assert "site 1" in [t.get_text() for t in result.plot().axes[0].get_yticklabels()]
    assert json.loads(json.dumps(result.to_dict()))["names"][0] == "site 0"


def test_many_samples_of_one_size_do_not_overflow():
    labels = np.arange(342) // 2
    assert Design(labels, 0 * labels, 1 + 0 * labels).smallest_pvalue(False) == 0
