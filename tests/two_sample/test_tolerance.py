"""Tests of a difference larger than a tolerance."""

from itertools import count

import numpy as np
import pytest
from cases import MMD
from level import assert_level

from sklearn_kscore import TwoSampleTest, k_sample_test, two_sample_test


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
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


def null_pvalues(rng, n=200, tolerance=0.3):
    """One yes-or-no column whose total variation is the tolerance.

    The best rule is then easy to learn, so the estimate has no slack from missing it.
    """
    options = {"tolerance": tolerance, "estimator": MMD, "n_resamples": 19}
    for _ in count():
        a, b = (rng.random(n) < (1 + side * tolerance) / 2 for side in (-1, 1))
        yield two_sample_test(a, b, random_state=rng, **options).pvalue


@pytest.mark.slow
def test_level_holds_when_the_effect_equals_the_tolerance(rng):
    assert_level(null_pvalues(rng))
