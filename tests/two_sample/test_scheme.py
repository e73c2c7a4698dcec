"""Which designs can be combined, and what the others are told."""

import dask.array as da
import numpy as np
import pytest
from simulated import confounded, series, tilted
from sklearn.linear_model import LogisticRegression

from sklearn_kscore import (
    KernelDivergence,
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore.exceptions import DataWarning

MEMBERS = [None, KernelDivergence(), KernelDivergence("fisher", measure="mmd")]


def run(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


@pytest.mark.parametrize("estimator", MEMBERS[:2])
@pytest.mark.parametrize("design", ["ordered", "adjust_for", "sample_weight"])
@pytest.mark.filterwarnings("ignore:The blocks are short")
def test_level_of_each_design_is_far_below_that_of_ignoring_it(rng, design, estimator):
    """Without the argument nearly all 40 runs reject. A level of 0.08 gives 3.2."""
    rejections = 0
    for _ in range(40):
        if design == "ordered":
            samples, value = series(rng, 150, 0.7), True
        elif design == "adjust_for":
            samples, value = confounded(rng, 200, 0), ["z", "site"]
        else:
            *samples, value = tilted(rng, 100, 0)
        options = {design: value, "estimator": estimator, "n_resamples": 39}
        rejections += k_sample_test(*samples, random_state=rng, **options).reject
    assert rejections <= 8


ROWS = np.random.default_rng(0).normal(size=(2, 60, 2))

WEIGHTS = np.arange(120) % 3 + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": "date"}, "ordered must be True or False"),
        (
            {"ordered": True, "adjust_for": 0},
            "ordered cannot be combined with adjust_for",
        ),
        ({"adjust_for": 0, "sample_weight": WEIGHTS}, "with sample_weight"),
        ({"ordered": True, "groups": np.arange(120)}, "with groups"),
        ({"sample_weight": WEIGHTS, "strata": WEIGHTS}, "with strata"),
        ({"ordered": True, "estimator": LogisticRegression()}, "with an estimator"),
        ({"adjust_for": "age"}, "'age' is neither"),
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
        run(da.from_array(a), da.from_array(b), ordered=True)
    with pytest.raises(
        ValueError,
        match=r"'x0' has an autocorrelation time .* rows per sample are needed",
    ):
        run(np.arange(60.0), np.arange(60.0), ordered=True)
    with pytest.raises(ValueError, match="no overlap in x0"):
        run(a, np.add(b, [20, 0]), adjust_for=0)
    with pytest.warns(DataWarning, match="So few rows carry the weight"):
        run(a, b, sample_weight=np.r_[1000, np.ones(119)])
