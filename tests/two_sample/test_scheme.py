"""Designs in combination, and what cannot be done."""

from itertools import combinations, count
from pathlib import Path
from runpy import run_path

import dask.array as da
import numpy as np
import pytest
from cases import MMD, pvalue
from level import TooManyFalseAlarms, assert_level
from sklearn.linear_model import LogisticRegression

from sklearn_kscore import (
    two_sample_test,
)
from sklearn_kscore.exceptions import DataWarning


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


ROWS = np.random.default_rng(0).normal(size=(2, 60, 2))

WEIGHTS = np.arange(120) % 3 + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": "date"}, "ordered must be True or False"),
        ({"adjust_for": 0, "estimator": LogisticRegression()}, "read the covariates"),
        ({"design": True}, "design must be 'auto' or None"),
        ({"ignore": "age"}, "ignore names 'age', which is no column"),
        ({"ignore": [0, 1]}, "ignore leaves no column"),
        ({"adjust_for": "age"}, "names 'age', which is no column"),
        ({"adjust_for": [0, 1]}, "leave another to compare"),
        ({"sample_weight": -WEIGHTS}, "not negative"),
        ({"sample_weight": WEIGHTS * np.inf}, "must be finite"),
        ({"sample_weight": np.arange(120) < 60}, "0 rows with any weight"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        run(*ROWS, **options)


def test_data_that_cannot_support_a_design_say_why():
    a, b = ROWS
    with pytest.raises(ValueError, match="with Dask"):
        run(da.from_array(a), da.from_array(b), adjust_for=0)
    with pytest.raises(
        ValueError,
        match=r"'x0' has an autocorrelation time .* rows per sample are needed",
    ):
        run(np.arange(60.0), np.arange(60.0), ordered=True)
    with pytest.raises(ValueError, match="no overlap in x0"):
        run(a, np.add(b, [20, 0]), adjust_for=0)
    with pytest.warns(DataWarning, match="So few rows carry the weight"):
        run(a, b, sample_weight=np.r_[1000, np.ones(119)])


DESIGNS = run_path(str(Path(__file__).parents[2] / "benchmarks" / "designs.py"))


def null_pvalues(rng, arguments, *, forgotten=None, **options):
    """Rows with a nuisance for each argument, tested by one quick kernel."""
    draw = DESIGNS["combined"](*arguments, rows=200, **options)
    for _ in count():
        a, b, design = draw(rng, 0)
        design.pop(forgotten, None)
        yield pvalue([a, b], estimator=MMD, n_landmarks=16, random_state=rng, **design)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize(
    "pair", list(combinations(DESIGNS["ARGUMENTS"], 2)), ids="-".join
)
def test_level_holds_for_each_pair_of_arguments(pair, rng):
    assert_level(null_pvalues(rng, pair))


@pytest.mark.slow
def test_level_holds_with_subjects_in_both_samples(rng):
    assert_level(null_pvalues(rng, ["groups"], shared=True))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.parametrize("forgotten", DESIGNS["ARGUMENTS"])
def test_each_nuisance_fails_the_check_of_the_level_without_its_argument(
    forgotten, rng
):
    with pytest.raises(TooManyFalseAlarms):
        assert_level(null_pvalues(rng, [forgotten], forgotten=forgotten))


@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("rows", [400, 4000])
def test_all_five_arguments_name_the_change_and_no_nuisance(rows, rng):
    draw = DESIGNS["combined"](*DESIGNS["ARGUMENTS"], shared=True, rows=rows)
    a, b, design = draw(rng, 3)
    result = run(a, b, **design)
    assert result.feature_names[result.feature_pvalues <= 0.05].tolist() == ["x1"]
    low, high = (result.feature_table[key][1] for key in ("low", "high"))
    assert low < 2.4 < high


def test_groups_with_one_row_in_each_sample_are_exact_pairs(rng):
    a, b = 9 * rng.normal(size=(30, 2)) + rng.normal(size=(2, 30, 2))
    ids = np.tile(np.arange(30), 2)
    result = run(a, b, groups=ids)
    assert result.is_exact
    assert result.pvalue == run(a, b, strata=ids).pvalue


def test_useless_covariate_leaves_few_wide_rows_their_power(rng):
    a, b = rng.normal(size=(2, 25, 2000))
    b[:, 1:11] += 3
    result = run(a, b, adjust_for=0)
    assert np.flatnonzero(result.feature_pvalues <= 0.05).tolist() == [*range(1, 11)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_level_holds_on_few_confounded_rows(rng):
    def null():
        for _ in count():
            z = rng.normal(size=(50, 1)) + 0.8 * (np.arange(50) >= 25)[:, None]
            X = np.hstack([z, z + rng.normal(size=(50, 30))])
            yield pvalue(np.split(X, 2), adjust_for=0, random_state=rng)

    assert_level(null())
