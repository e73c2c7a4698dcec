import numpy as np
import pytest
from scipy import sparse, stats

from sklearn_kscore._core.columns import (
    bin_codes,
    column_basis,
    commonest,
    count_codes,
    quantile_grid,
    quantile_positions,
    twice_ranks,
)
from sklearn_kscore._core.screening import strongest_columns


def test_commonest_keeps_ties_in_order_and_drops_the_rare():
    counts = count_codes(np.array([3, 1, 1, np.nan, 3, 0, 4, 4, 4]))
    assert commonest(counts, least=2).tolist() == [4, 1, 3]
    assert commonest(counts, 2).tolist() == [4, 1]


def test_quantiles_agree_with_numpy(rng):
    X = rng.normal(size=(3, 101))
    X[0, :20] = np.nan
    shares = np.linspace(0, 1, 11)
    expected = np.nanquantile(X, shares, axis=1, method="nearest").T
    assert np.array_equal(quantile_grid(np.sort(X), 11), expected)
    values, counts = np.unique(cells := rng.poisson(5, 997), return_counts=True)
    expected = np.quantile(cells, shares, method="inverted_cdf")
    assert np.array_equal(values[quantile_positions(counts, shares)], expected)


def test_ranks_and_bins_agree_with_scipy_and_numpy(rng):
    X = rng.poisson(3, (2, 50)) * 1.0
    expected = 2 * stats.rankdata(X, axis=1) - 1
    assert np.array_equal(twice_ranks(np.sort(X), X), expected)
    assert np.array_equal(twice_ranks(np.sort(X[0]), X[0]), expected[0])
    codes = bin_codes(np.array([2.0, 4.0]), np.r_[X[0], np.nan])
    assert codes.tolist() == [*np.digitize(X[0], [2, 4]), 3]


def test_basis_of_a_number_and_of_a_category():
    cells = np.array([2, np.nan, 0, 2, 1])
    empty, scores, squares, value = column_basis(cells, False)
    assert empty.tolist() == [0, 1, 0, 0, 0]
    expected = stats.norm.ppf(np.array([3, 0.5, 3, 1.5]) / 4)
    assert scores[[0, 2, 3, 4]] == pytest.approx(expected)
    assert squares[1] == pytest.approx(np.mean(expected**2))
    assert value.tolist() == [1, 0.625, 0, 1, 0.5]
    _, indicator = column_basis(cells, True, least_rows=2)
    assert indicator.tolist() == [1, 0, 0, 1, 0]
    assert np.isfinite(list(column_basis(cells * np.nan, False))).all()


def test_screen_finds_location_spread_categories_and_empty_cells(rng):
    X, is_new = rng.normal(size=(600, 50)), np.arange(600) >= 300
    X[is_new, 3] += 1
    X[is_new, 10] *= 3
    X[:, 20] = rng.integers(3 + 2 * is_new)
    found = strongest_columns(sparse.csr_array(X), (), is_new * 1.0, 3)
    assert found.tolist() == [3, 10, 20]
    X[500:, 30] = np.nan
    assert strongest_columns(X, [20], is_new * 1.0, 4).tolist() == [3, 10, 20, 30]
