"""Changes that go one way in one stratum, and the other way in another."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_kscore import k_sample_test, two_sample_test

QUICK = {"n_resamples": 199, "random_state": 0}


def crossed(n, rng, agreement=1.0):
    """The flag is true in the north in `a`, and in the south in `b`."""
    for is_second in False, True:
        group = np.resize(["north", "south"], n)
        flag = (group == "north") ^ is_second ^ (rng.random(n) > agreement)
        yield pd.DataFrame({"group": group, "flag": flag, "x": rng.normal(size=n)})


@pytest.mark.parametrize("argument", ["strata", "adjust_for"])
@pytest.mark.parametrize(("n", "agreement"), [(40, 1), (1500, 0.65)])
def test_group_and_flag_are_named(argument, n, agreement, rng):
    a, b = crossed(n, rng, agreement)
    result = two_sample_test(a, b, **{argument: "group"}, **QUICK)
    finding = result.findings[0]
    assert result.pvalue == 0.005 and result.is_exact
    assert finding.columns == ("group", "flag")
    group = "north" if finding.shares[0] > finding.shares[1] else "south"
    assert finding.description.startswith(f"group = {group} and flag = True")
    assert_array_equal(finding.mask(b), (b.group == group) & b.flag)
    # The flag tells the sample, given the group, in this share of the rows.
    assert result.effect_size == pytest.approx(2 * agreement - 1, abs=0.07)


def test_change_that_turns_along_a_continuous_covariate(rng):
    a, b = (pd.DataFrame({"age": rng.normal(m, 10, 400)}) for m in (39, 41))
    a["y"] = 0.6 * (a.age - 40) / 10 + rng.normal(size=400)
    b["y"] = -0.6 * (b.age - 40) / 10 + rng.normal(size=400)
    result = two_sample_test(a, b, adjust_for="age", **QUICK)
    assert result.pvalue == 0.005
    assert result.findings[0].columns == ("age", "y")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_many_strata_that_swap_their_levels(container, rng):
    strata, X = np.arange(600) % 20, rng.normal(size=(600, 3))
    X[:, 1] += np.where((strata % 2 == 0) == (np.arange(600) < 300), 0.5, -0.5)
    result = two_sample_test(
        container(X[:300]), container(X[300:]), strata=strata, **QUICK
    )
    assert result.pvalue == result.member_pvalues["within many strata"] == 0.005


def test_change_in_all_strata_is_stated_once_and_plainly(rng):
    a, _ = crossed(300, rng)
    b = a.assign(x=rng.normal(0.6, size=300))
    result = two_sample_test(a, b, strata="group", **QUICK)
    assert [finding.columns for finding in result.findings] == [("x",)]


def test_one_of_several_samples_is_named(rng):
    (a, odd), (b, _) = crossed(60, rng), crossed(60, rng)
    result = k_sample_test({"a": a, "b": b, "odd": odd}, strata="group", **QUICK)
    assert result.findings[0].columns == ("group", "flag")
    assert "of odd" in result.findings[0].description


def test_strata_may_have_labels_that_no_cell_could(rng):
    a, b = rng.normal(size=(2, 40, 2))
    plain, odd = (
        two_sample_test(a, b, strata=np.arange(80) % 2 * unit, random_state=0).pvalue
        for unit in (1, 1j)
    )
    assert odd == plain
