"""Counting values below the points of a grid."""

import numpy as np
import pytest

from sklearn_kscore._core.ranks import Buckets


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "poisson"])
def test_buckets_count_as_a_binary_search_does(rng, draw):
    values = getattr(rng, draw)(size=(3, 5000)) * 1.0
    grid = np.sort(values[:, :40])
    values[:, -3:] = -1e308, 1e308, np.nan
    expected = list(map(np.searchsorted, grid, values[:, :-1]))
    assert np.array_equal(Buckets(grid).count_below(values)[:, :-1], expected)
