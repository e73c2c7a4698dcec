"""The few operations that dense and sparse matrices spell differently."""

import numpy as np
from scipy import sparse

from .._typing import Floats, Ints, Matrix


def is_sparse(matrix: Matrix) -> bool:
    """Tell whether `matrix` is one of SciPy's sparse types."""
    # The first test is many times as quick, and this is called in inner loops.
    return not isinstance(matrix, np.ndarray) and bool(sparse.issparse(matrix))


def dense(matrix: Matrix) -> Floats:
    """Return a small result as a plain array."""
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def row_squares(matrix: Matrix) -> Floats:
    """Return each row's sum of squares."""
    if is_sparse(matrix):
        return np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def stack_rows(parts: list[Matrix]) -> Matrix:
    """Join matrices by rows. The result is sparse if any part is."""
    if any(map(is_sparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def sklearn_rows(matrix: Matrix) -> Matrix:
    """Return rows that scikit-learn's compiled distances accept and cannot alter."""
    if not is_sparse(matrix):
        return matrix
    rows = sparse.csr_matrix(matrix, copy=True)
    rows.indices, rows.indptr = rows.indices.astype("i4"), rows.indptr.astype("i4")
    return rows


def quadratic_forms(matrix: Floats, vectors: Floats) -> Floats:
    """Return v' M v for each column v, reading one triangle of a symmetric M."""
    total = np.zeros(vectors.shape[1])
    n = len(matrix)
    step = max(96, n // 12)
    for start in range(0, n, step):
        rows, rest = slice(start, start + step), slice(start + step, n)
        products = matrix[rows, rest] @ vectors[rest]
        products += products
        products += matrix[rows, rows] @ vectors[rows]
        total += column_dots(products, vectors[rows])
    return total


def column_dots(left: Floats, right: Floats) -> Floats:
    """Return the dot product of each column of `left` with that of `right`."""
    return np.asarray(np.einsum("ij,ij->j", left, right))


def count_distinct(ordered: Floats) -> Ints:
    """Return the number of distinct values in each sorted row."""
    return np.asarray(1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1))


def count_below(ordered: Floats, values: Floats, *, or_equal: bool = False) -> Ints:
    """Run `searchsorted` on each row of `ordered` with that row of `values`."""
    n_rows, length = ordered.shape
    compare = np.less_equal if or_equal else np.less
    flat = ordered.ravel()
    starts = np.arange(n_rows)[:, None] * length
    found = np.repeat(starts, values.shape[1], axis=1)
    while length > 1:
        half = length // 2
        found += half * compare(flat[half - 1 :].take(found), values)
        length -= half
    found += compare(flat.take(found), values)
    return np.asarray(found - starts)


def factor_flags(flags: Floats, groups: Ints) -> tuple[Matrix, Matrix]:
    """Return sparse A and B with ``A @ B == flags.T``, for a matrix of 0 and 1.

    B sums the rows that agree within a group of columns, as a histogram does.
    """
    n, (_, groups) = len(flags), np.unique(groups, return_inverse=True)
    # Sums of whole numbers are exact, and random ones tell the patterns apart.
    salts = np.zeros((groups.max() + 1, len(groups)))
    drawn = np.random.default_rng(0).integers(2**52 // len(groups), size=len(groups))
    salts[groups, np.arange(len(groups))] = drawn
    keys = salts @ flags.T.astype(np.float64)
    rows = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(np.take_along_axis(keys, rows, 1), prepend=-1))
    ones = np.ones(rows.size, flags.dtype)
    to_bins = sparse.csr_array((ones, rows.ravel(), np.r_[firsts, rows.size]))
    # Each column is read in one row of each of its group's bins.
    starts = np.searchsorted(firsts, n * np.arange(len(keys) + 1))
    counts = np.diff(starts)[groups]
    columns, ends = np.arange(len(groups)).repeat(counts), counts.cumsum()
    bins = np.arange(ends[-1]) + (starts[groups] - ends + counts).repeat(counts)
    parts = flags[rows.ravel()[firsts[bins]], columns], bins, np.r_[0, ends]
    from_bins = sparse.csr_array(parts, (len(groups), len(firsts)))
    from_bins.eliminate_zeros()
    return from_bins, to_bins
