"""More than two samples, and the pairs among them."""

import json
import re
from itertools import count

import numpy as np
import pytest
from cases import MMD
from level import assert_level
from numpy.testing import assert_array_equal
from scipy import stats
from simulated import people

from sklearn_kscore import (
    KernelDivergence,
    k_sample_test,
)


@pytest.mark.usefixtures("few_trees")
def test_k_samples_name_only_the_pairs_that_differ(rng):
    a, b, c, d = rng.normal(size=(4, 60, 3))
    result = k_sample_test(a, b, c * 3, d, random_state=0)
    assert result.pvalue == 0.001
    differing = {pair: p for pair, p in result.pair_pvalues.items() if p <= 0.05}
    assert differing == pytest.approx(dict.fromkeys([(0, 2), (1, 2), (2, 3)], 0.001))
    assert "0 and 2" in str(result)


def test_k_sample_linear_mmd_is_the_analysis_of_variance(rng):
    samples = [rng.normal(shift, size=3) for shift in (0, 0.5, 2)]
    expected = stats.permutation_test(
        samples,
        lambda *x, axis: stats.f_oneway(*x, axis=axis).statistic,
        n_resamples=np.inf,
        alternative="greater",
    )
    linear = KernelDivergence(measure="mmd", kernel="linear")
    with pytest.warns(UserWarning, match="Too few labelings"):
        result = k_sample_test(*samples, estimator=linear, n_resamples=1999)
    assert result.pvalue == pytest.approx(expected.pvalue)


def test_k_sample_limits_are_explained():
    with pytest.raises(ValueError, match=r"got 1\. Pass a dict"):
        k_sample_test([[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="Sample 2 shares no stratum"):
        k_sample_test([1, 2], [3, 4], [5, 6], strata=[0, 0, 0, 0, 1, 1])


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize(("k", "n"), [(3, 150), (24, 70), (6, 1000)])
def test_named_samples_give_names_sizes_and_the_one_that_stands_out(rng, k, n):
    tables = {f"site {i}": people(rng, n) for i in range(k)}
    tables["site 1"]["height"] += 18
    result = k_sample_test(tables, n_resamples=199, alpha=0.02, random_state=0)
    assert result.names == tuple(tables)
    assert re.match("height is .*higher in site 1", result.findings[0].description)
    differ = {pair for pair, p in result.pair_pvalues.items() if p <= 0.02}
    assert differ == {pair for pair in result.pair_pvalues if 1 in pair}
    sizes = result.effect_sizes
    assert_array_equal(sizes, sizes.T)
    # The total variation of a shift by two standard deviations.
    assert np.delete(sizes[1], 1).mean() == pytest.approx(0.683, abs=0.1)
    assert np.delete(np.delete(sizes, 1, 0), 1, 1).mean() < 0.08
    assert "site 1" in [t.get_text() for t in result.plot().axes[0].get_yticklabels()]
    assert json.loads(json.dumps(result.to_dict()))["names"][0] == "site 0"


def null_pvalues(rng):
    """The least p-value among the pairs of three equal samples, beside a far one."""
    for _ in count():
        a, b, c, d = rng.normal(size=(4, 8))
        found = k_sample_test(
            a, b, c, d + 9, estimator=MMD, n_resamples=39, random_state=rng
        ).pair_pvalues
        yield min(found[0, 1], found[0, 2], found[1, 2])


@pytest.mark.slow
def test_level_holds_over_the_pairs_that_do_not_differ(rng):
    assert_level(null_pvalues(rng))


@pytest.mark.parametrize("n", [12, 90])  # as rows, and in bins
def test_many_samples_are_summed_by_members_to_the_same_pvalues(rng, monkeypatch, n):
    samples = [rng.normal(size=(n + i % 3, 2)) for i in range(24)]
    monkeypatch.setattr("sklearn_kscore._two_sample.pairs.MANY_CLASSES", 3)
    options = {"n_resamples": 29, "alpha": 0.04, "random_state": 0}
    quick = k_sample_test(*samples, **options)
    monkeypatch.setattr("sklearn_kscore._core.permutation.sums.MANY_CLASSES", 99)
    plain = k_sample_test(*samples, **options)
    assert quick.member_pvalues == plain.member_pvalues
    assert quick.null_distribution == pytest.approx(plain.null_distribution, abs=0.01)
    assert set(quick.pair_pvalues.values()) == {1} and not quick.effect_sizes.any()
    assert "276 pairs were not compared" in quick.notes[-1]
