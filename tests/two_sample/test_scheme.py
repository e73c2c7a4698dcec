"""Which designs can be combined, and what the others are told."""

import dask.array as da
import numpy as np
import pytest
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
        (
            {"ordered": True, "adjust_for": 0},
            "ordered cannot be combined with adjust_for",
        ),
        ({"adjust_for": 0, "sample_weight": WEIGHTS}, "with sample_weight"),
        ({"ordered": True, "groups": np.arange(120)}, "with groups"),
        ({"sample_weight": WEIGHTS, "strata": WEIGHTS}, "with strata"),
        ({"ordered": True, "estimator": LogisticRegression()}, "with an estimator"),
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
