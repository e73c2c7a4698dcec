"""What only a classifier sees. Each true gap follows from how the rows are drawn."""

import io
import pickle

import numpy as np
import pytest
from scipy.stats import norm

from sklearn_kscore import closeness_test

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


def with_boxes(rng, n, share):
    """Draw uniform rows, and move a `share` into 8 boxes that hold 1/64 of the space.

    The boxes lie on a twisted diagonal of three columns, which leaves each one uniform.
    """
    rows = rng.random((n, 4))
    cells = rng.integers(8, size=(n, 1)) * [1, 3, 5] % 8
    is_moved = rng.random((n, 1)) < share
    rows[:, :3] = np.where(is_moved, (cells + rows[:, :3]) / 8, rows[:, :3])
    return rows


def test_an_interaction_of_four_columns_is_bounded_and_named(rng):
    a, b = rng.normal(size=(2, 1500, 8))
    b[:600, 3] = np.copysign(b[:600, 3], b[:600, :3].prod(axis=1))
    result = closeness_test(a, b, random_state=0)
    assert 0.1 < result.gap_interval[0] < 0.4 / 2 < result.gap_interval[1]
    assert set(result.findings[0].columns) < {"x0", "x1", "x2", "x3"}


def test_a_slight_shift_of_many_columns_is_bounded(rng):
    a, b = rng.normal(size=(2, 1500, 30))
    result = closeness_test(a, b + 0.6 / np.sqrt(30), random_state=0)
    assert 0.1 < result.gap_interval[0] < 2 * norm.cdf(0.3) - 1 < result.gap_interval[1]
    assert "many columns, such as" in result.findings[0].description


def test_shares_of_common_rows_are_learned(rng):
    distinct = rng.integers(8, size=(150, 7))
    chances = np.tile([1.6, 0.4], 75) / 150  # the total variation is 0.3
    a, b = (distinct[rng.choice(150, 3000, p=p)] for p in (None, chances))
    result = closeness_test(a, b, random_state=0)
    assert result.findings[0].kind == "region"
    assert 0.2 < result.gap_interval[0] < 0.3 < result.gap_interval[1]


def test_copied_rows_do_not_hide_a_change_in_the_others(rng):
    a, fresh = with_boxes(rng, 2000, 0), with_boxes(rng, 1000, 0)
    changed = with_boxes(rng, 1000, 0.5)
    with_copies, without = (
        closeness_test(a, np.r_[half, changed], random_state=0).gap
        for half in (a[:1000], fresh)
    )
    # Each gap has a standard error of 0.016.
    assert with_copies == pytest.approx(without, abs=0.045)


def test_stored_trees_open_without_scikit_learn_and_give_the_shares_again(rng):
    class WithoutScikitLearn(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("sklearn.")
            return super().find_class(module, name)

    a, b = with_boxes(rng, 1500, 0), with_boxes(rng, 1500, 0.3)
    stored = pickle.dumps(closeness_test(a, b, random_state=0))
    assert b"HistGradientBoosting" in stored
    finding = WithoutScikitLearn(io.BytesIO(stored)).load().findings[0]
    assert set(finding.columns) == {"x0", "x1", "x2"}
    assert finding.shares == pytest.approx([finding.mask(t).mean() for t in (a, b)])
    fresh = (finding.mask(with_boxes(rng, 5000, share)).mean() for share in (0, 0.3))
    assert tuple(fresh) == pytest.approx(finding.shares, abs=0.04)
