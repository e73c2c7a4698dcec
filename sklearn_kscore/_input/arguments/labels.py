"""Read what comes one per row: class labels, groups and strata."""

from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..._typing import Ints
from ..notes import warn_user
from ..reading.cells import is_missing
from ..reading.frames import as_readable, column_as_array, is_wide
from .parameters import check_sample_weight

# Whole numbers with no more values than this are classes, by a rule of thumb.
FEW_CLASSES = 20


def read_classes(
    y: Any, n_rows: int, owner: str, *, binary: bool = False
) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes of `y`, and each row's position among them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    target = unboxed(read_target(y, n_rows))
    # Any objects that can be sorted will do, such as the intervals of pandas.qcut.
    with np.errstate(invalid="ignore"):  # scikit-learn casts huge floats to integers
        is_object = target.dtype.kind == "O"
        kind = "multiclass" if is_object else type_of_target(target, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. {owner} needs classes in y, such as whole "
            "numbers or strings. Cut a continuous target into classes first, or use "
            "LearnedKernelRegressor, MinimumRiskSelector or "
            "KernelProjection('learned')."
        )
    classes, codes = sorted_classes(target, "y")
    if len(classes) < 2:
        raise ValueError(
            f"{owner} needs at least 2 classes in y; got {len(classes)} class: "
            f"{classes.tolist()}."
        )
    if binary and len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} classes: "
            f"{classes[:10].tolist()}. To compare them all, use k_sample_test."
        )
    n_alone = np.count_nonzero(np.bincount(codes) == 1)
    if len(classes) > FEW_CLASSES and 2 * n_alone > n_rows:
        warn_user(
            f"y was read as {len(classes):,} classes, and most rows are alone in "
            "theirs, so little can be learned. Convert y to numbers if it is a "
            "quantity, or merge the rare classes."
        )
    return classes, codes


def sorted_classes(target: NDArray[Any], name: str) -> tuple[NDArray[Any], Ints]:
    """Return the distinct labels in order, and each row's position among them."""
    try:
        return np.unique(target, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Unknown label type: {name} mixes types. {error}") from None


def unboxed(target: NDArray[Any]) -> NDArray[Any]:
    """Return numbers that are stored as objects in a type of their own."""
    is_boxed = target.dtype.kind == "O" and all(
        isinstance(v, Real | np.bool_) for v in target
    )
    return np.array(target.tolist()) if is_boxed else target


def match_classes(y: Any, classes: NDArray[Any], n_rows: int) -> Ints:
    """Return each row's position among the `classes` that a fit has seen."""
    known = f"fit saw only {classes.tolist()}"
    return places_among(read_target(y, n_rows), classes, "y", known)


def accuracy(
    predicted: NDArray[Any], y: Any, classes: NDArray[Any], sample_weight: Any
) -> float:
    """Return the weighted share of right predictions, for labels of any type."""
    target = read_target(y, len(predicted))
    if isinstance(target[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y holds labels such as {target[0]!r}, but fit saw {classes.tolist()}."
        )
    weights = check_sample_weight(sample_weight, len(target))
    return float(np.average(predicted == target, weights=weights))


def places_among(
    target: NDArray[Any], classes: NDArray[Any], name: str, known: str
) -> Ints:
    """Return each label's position. For an unknown one, the error ends in `known`."""
    matches = np.array([target == label for label in classes])
    if not matches.any(axis=0).all():
        unknown = target.tolist()[matches.any(axis=0).argmin()]
        raise ValueError(f"{name} holds the label {unknown!r}, but {known}.")
    return np.asarray(matches.argmax(axis=0))


def read_target(
    y: Any, n_rows: int, beside: str = "X", name: str = "y"
) -> NDArray[Any]:
    """Return `y` as a vector with one label for each row of `beside`."""
    series = as_readable(y)
    is_pyarrow = series is not None and type(y).__module__.startswith("pyarrow")
    if is_pyarrow or (isinstance(series, nw.Series) and is_wide(series.dtype)):
        # NumPy lacks 128 bits, and misreads the empty cells of pyarrow's dictionaries.
        y = column_as_array(y).tolist()
    target: NDArray[Any] = column_as_array(column_or_1d(y, warn=True))
    if len(target) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {beside} has {n_rows} rows and "
            f"{name} has {len(target)}."
        )
    refuse_missing(target, name)
    return target


def refuse_missing(array: NDArray[Any], name: str) -> None:
    """Raise if a vector has an empty cell."""
    if array.dtype.kind == "O":
        missing = np.fromiter(map(is_missing, array), bool, len(array))
    elif array.dtype.kind in "fMm":
        missing = ~np.isfinite(array)
    else:
        return
    if missing.any():
        row = int(missing.argmax())
        raise ValueError(
            f"Input {name} contains NaN, infinity or an empty cell: {array[row]} in "
            f"row {row}. Every row needs a value."
        )
