"""Read what comes one per row: class labels, groups and strata."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from .._typing import Ints
from .cells import is_missing
from .frames import as_narwhals, column_as_array


def read_classes(
    y: Any, n_rows: int, owner: str, *, binary: bool = False
) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes of `y`, and each row's position among them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    target = read_target(y, n_rows)
    kind = type_of_target(target, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. {owner} needs classes in y, such as whole "
            "numbers or strings. Cut a continuous target into classes first."
        )
    classes, codes = np.unique(target, return_inverse=True)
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
    return classes, codes


def match_classes(y: Any, classes: NDArray[Any], n_rows: int) -> Ints:
    """Return each row's position among the `classes` that a fit has seen."""
    target = read_target(y, n_rows)
    matches = np.array([target == label for label in classes])
    if not matches.any(axis=0).all():
        unknown = target.tolist()[matches.any(axis=0).argmin()]
        raise ValueError(
            f"y holds the label {unknown!r}, but fit saw only {classes.tolist()}."
        )
    return np.asarray(matches.argmax(axis=0))


def read_target(y: Any, n_rows: int, beside: str = "X") -> NDArray[Any]:
    """Return `y` as a vector with one label for each row of `beside`."""
    if type(y).__module__.startswith("pyarrow") and as_narwhals(y) is not None:
        # NumPy would read the empty cells of a dictionary as its first value.
        y = column_as_array(y).tolist()
    target: NDArray[Any] = column_or_1d(y, warn=True)
    if len(target) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {beside} has {n_rows} rows and "
            f"y has {len(target)}."
        )
    refuse_missing(target, "y")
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
