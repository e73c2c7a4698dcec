"""Small operations on arrays, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_kscore._core.matrices import count_below, factor_flags, quadratic_forms


@pytest.mark.parametrize("n", [1, 2, 7, 300])
def test_array_helpers_match_numpy(rng, n):
    ordered, values = (
        np.sort(rng.integers(9, size=(3, n))),
        rng.integers(-1, 11, size=(3, 20)),
    )
    for side in "left", "right":
        expected = [
            np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)
        ]
        assert_array_equal(
            count_below(ordered, values, or_equal=side == "right"), expected
        )
    half, vectors = rng.normal(size=(n, n)), rng.normal(size=(n, 4))
    matrix = half + half.T
    assert_allclose(
        quadratic_forms(matrix, vectors), np.diag(vectors.T @ matrix @ vectors)
    )


def test_factors_multiply_to_the_flags(rng):
    values, groups = rng.random((200, 3)), rng.integers(3, size=90)
    flags = (values[:, groups] < rng.random(90)).astype(np.float32)
    from_bins, to_bins = factor_flags(flags, 10 * groups)
    assert_array_equal((from_bins @ to_bins).toarray(), flags.T)
    assert to_bins.shape[0] <= 90 + 3
