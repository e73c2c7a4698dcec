"""Read the rows of an estimator that takes nothing but finite numbers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_array

from ..._core.matrices import dense, is_sparse
from ..._typing import Floats, Matrix, TableLike
from .alignment import match_columns
from .cells import is_long, read_text
from .frames import as_narwhals, is_dask, is_wide, validate
from .tables import Schema, check_features, read_table

# The sum or difference of two larger values could overflow.
_LARGEST = 1e300


def read_numbers(estimator: Any, X: TableLike, *, reset: bool, **checks: Any) -> Matrix:
    """Do as `validate_data`, but take more types, and name the column at fault."""
    with np.errstate(invalid="ignore"):  # the check for infinity sums the values
        rows = _as_they_are(estimator, X, reset, checks)
        if rows is None or rows.dtype.kind not in "biuf" or rows.dtype.itemsize > 8:
            converted = _convert(estimator, X, reset)
            rows = check_array(converted, estimator=estimator, **checks)
    if reset and (largest := max(float(rows.max()), -float(rows.min()))) > _LARGEST:
        raise ValueError(
            f"Values as large as {largest:.3g} overflow when squared. Rescale "
            "the columns."
        )
    return rows


def _as_they_are(estimator: Any, X: TableLike, reset: bool, checks: Any) -> Any:
    """Return what scikit-learn makes of the rows, or None if it cannot take them."""
    frame = as_narwhals(X)
    if isinstance(frame, nw.DataFrame) and any(map(is_wide, frame.schema.dtypes())):
        return None
    try:
        return validate(estimator, X, reset=reset, **checks)
    except Exception:  # each library of frames has errors of its own
        if is_sparse(X) or is_dask(X) or not all(getattr(X, "shape", [1])):
            raise
        return None


def _convert(estimator: Any, X: TableLike, reset: bool) -> Floats:
    table = read_table(X)
    if table.schema.names:  # a wrong name is a likelier cause than a wrong cell
        check_features(estimator, X, reset=reset)
    schema, is_empty = table.schema, np.isnan(dense(table.values))
    for j in range(schema.n_columns):
        levels = schema.levels.get(j, ())
        if any(read_text(v).kind != "number" and not is_long(v) for v in levels):
            fault, cure = "text", "Encode it, for example with OneHotEncoder"
        elif j in schema.dates:
            fault, cure = "dates", "Convert them"
        elif is_empty[:, j].any():
            fault = "NaN or empty cells"
            cure = "Fill them, for example with SimpleImputer"
        else:
            continue
        raise ValueError(
            f"Column {schema.name(j)!r} holds {fault}, but this "
            f"{type(estimator).__name__} takes only finite numbers. {cure}, or "
            "drop the column."
        )
    check_features(estimator, X, reset=reset)
    numbers = match_columns(table, Schema(schema.n_columns, schema.names)).values
    return np.asarray(numbers, dtype=np.float64)
