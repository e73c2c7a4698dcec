"""The few operations that dense and sparse matrices spell differently."""

import numpy as np
from scipy import sparse

from .._typing import Floats, Matrix


def is_sparse(matrix: Matrix) -> bool:
    """Tell whether `matrix` is one of SciPy's sparse types."""
    return bool(sparse.issparse(matrix))


def dense(matrix: Matrix) -> Floats:
    """Return a small result as a plain array."""
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def row_squares(matrix: Matrix) -> Floats:
    """Return each row's sum of squares."""
    if is_sparse(matrix):
        return np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


def stack_rows(parts: list[Matrix]) -> Matrix:
    """Join matrices by rows. The result is sparse if any part is."""
    if any(map(is_sparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)
