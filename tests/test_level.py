"""The checks of the level must pass valid p-values, and catch the rates they name."""

import numpy as np
import pytest
from level import APPROXIMATE, EXACT, TooManyFalseAlarms, assert_exact, assert_level


def share_failed(rng, alpha, rate, catch):
    """Check 200 streams with P(p <= alpha) = rate, and uniform on either side."""
    failures = 0
    for _ in range(200):
        try:
            assert_level(
                np.interp(rng.random(4000), [0, rate, 1], [0, alpha, 1]), catch
            )
        except TooManyFalseAlarms:
            failures += 1
    return failures / 200


@pytest.mark.parametrize("catch", [APPROXIMATE, EXACT], ids=["approximate", "exact"])
def test_uniform_pvalues_pass(catch, rng):
    # By Ville's inequality, each of the three alphas fails at most 1 in 1,000.
    assert share_failed(rng, 0.5, 0.5, catch) <= 0.015


@pytest.mark.parametrize("alpha", [0.05, 0.2, 0.5])
@pytest.mark.parametrize("catch", [APPROXIMATE, EXACT], ids=["approximate", "exact"])
def test_each_named_rate_is_caught_nine_times_in_ten(catch, alpha, rng):
    # By the same inequality, at least 94% are caught.
    assert share_failed(rng, alpha, catch[alpha], catch) >= 0.9


def test_one_invalid_pvalue_among_several_is_caught(rng):
    with pytest.raises(TooManyFalseAlarms, match="p-value 1 "):
        assert_level(map(tuple, rng.random((9999, 2)) ** [1, 3]))


def test_too_few_runs_do_not_pass():
    with pytest.raises(ValueError, match="ended before"):
        assert_level([1.0] * 20)


def test_pvalues_just_below_their_ranks_are_not_exact():
    with pytest.raises(AssertionError):
        assert_exact(np.arange(1, 21) / 21)
