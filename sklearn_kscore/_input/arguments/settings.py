"""Read a kernel's settings, and the plain numbers that it takes."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from ..._core.kernels.densities import DENSITIES, MEASURES, Measure
from ..._core.kernels.directions import DIRECTIONS, DirectionSettings
from ..._core.kernels.kernel import Kernel
from ..._core.matrices import dense, is_sparse
from ..._core.memory import slices
from ..._typing import Floats, Matrix, TableLike
from ...risks import get_risk
from ..reading.alignment import match_columns
from ..reading.cells import is_long, read_text
from ..reading.columns import as_narwhals, is_dask, is_wide, validate
from ..reading.tables import Schema, check_features, read_table
from .ids import blank
from .parameters import check_choice, check_integer, check_positive, is_auto

# The sum or difference of two larger values could overflow.
_LARGEST = 1e300
_KERNEL_PARAMS = {
    "poly": {"degree", "coef0"},
    "polynomial": {"degree", "coef0"},
    "sigmoid": {"coef0"},
}
_KERNEL_DEFAULTS = {
    "kernel": "rbf",
    "gamma": "median",
    "kernel_params": None,
    "regularization": 1.0,
}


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


def check_n_landmarks(value: Any) -> int | str | None:
    """Return `value` if it is "auto", None or a count."""
    if value is None or is_auto(value):
        return None if value is None else "auto"
    return check_integer("n_landmarks", value, 1, "'auto', None")


def read_direction(estimator: Any) -> DirectionSettings:
    """Check the parameters that define an estimator's projection."""
    check_choice("direction", estimator.direction, ("auto", "learned", *DIRECTIONS))
    direction = direction_of(estimator)
    if direction == "learned" and (name := _kernel_parameter_set(estimator)):
        raise ValueError(
            "direction='learned' chooses its own kernel, length scales and ridge, so "
            f"{name} must keep its default, {_KERNEL_DEFAULTS[name]!r}; got "
            f"{getattr(estimator, name)!r}."
        )
    metric, gamma = estimator.kernel, estimator.gamma
    if not callable(metric):
        check_choice("kernel", metric, [*sorted(kernel_metrics()), "precomputed"])
    if not (gamma is None or (isinstance(gamma, str) and gamma == "median")):
        gamma = check_positive("gamma", gamma, "'median'")
    params = {} if estimator.kernel_params is None else estimator.kernel_params
    if not isinstance(params, Mapping):
        raise ValueError(f"kernel_params must be a dict or None; got {params!r}.")
    known = set(params) if callable(metric) else _KERNEL_PARAMS.get(metric, set())
    if unknown := sorted(set(params) - known):
        hint = " Use the estimator's own gamma." if "gamma" in unknown else ""
        raise ValueError(
            f"kernel={metric!r} takes no {unknown[0]!r} in kernel_params.{hint}"
        )
    n_landmarks = check_n_landmarks(estimator.n_landmarks)
    if metric == "precomputed" and isinstance(n_landmarks, int):
        raise ValueError(
            f"A precomputed kernel is always used whole; got n_landmarks={n_landmarks}."
        )
    return DirectionSettings(
        direction,
        Kernel(metric, None if callable(metric) else gamma, dict(params)),
        check_positive("regularization", estimator.regularization),
        n_landmarks,
    )


def _kernel_parameter_set(estimator: Any) -> str | None:
    """Return the name of a kernel parameter that does not have its default."""
    for name, default in _KERNEL_DEFAULTS.items():
        value = getattr(estimator, name)
        if not (value is default or (np.isscalar(value) and value == default)):
            return name
    return None


def direction_of(estimator: Any) -> str:
    """Return the direction of a projection or a divergence, with "auto" decided."""
    if not is_auto(estimator.direction):
        return str(estimator.direction)
    is_mmd = str(getattr(estimator, "measure", "")) == "mmd"
    return "means" if is_mmd or _kernel_parameter_set(estimator) else "learned"


def is_learned(estimator: object) -> bool:
    """Tell whether an estimator learns its kernel from the labels."""
    has_direction = all(hasattr(estimator, n) for n in ("direction", *_KERNEL_DEFAULTS))
    return has_direction and direction_of(estimator) == "learned"


def read_measure(estimator: Any) -> Measure:
    """Check the parameters that define a `KernelDivergence`'s measure."""
    return Measure(
        check_choice("measure", estimator.measure, MEASURES),
        check_choice("density", estimator.density, DENSITIES),
        get_risk(estimator.risk),
    )


def read_rows(estimator: Any, X: TableLike, *, reset: bool) -> Matrix:
    """Validate finite numeric rows. A memory map is not loaded."""
    X = blank(X, estimator._id_columns)
    return read_numbers(estimator, X, reset=reset, accept_sparse="csr")


def check_gram(gram: Matrix) -> None:
    """Raise unless `gram` can be the kernel between the training rows."""
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(
            f"A precomputed kernel matrix must be square; got shape {gram.shape}."
        )
    tolerance = 1e-5 * max(abs(float(gram.max())), abs(float(gram.min())))
    for rows in slices(gram.shape[0], gram.shape[1], 2**20):
        block = dense(gram[rows]).astype(np.float64)
        gap = np.abs(block - dense(gram[:, rows]).T).max()
        if not gap <= tolerance:
            raise ValueError(
                "A precomputed kernel matrix must be symmetric and complete; two "
                f"mirrored entries differ by {gap:.3g}."
            )


def tag_kernel_input(tags: Tags, estimator: Any) -> Tags:
    """Declare what rows a kernel estimator takes."""
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = estimator.kernel == "precomputed"
    tags.input_tags.allow_nan = tags.input_tags.string = is_learned(estimator)
    tags.target_tags.required = True
    return tags
