"""Read what comes one per row: class labels, groups and strata."""

from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..._typing import Floats, Ints
from ..notes import warn_user
from ..reading.cells import is_missing
from ..reading.columns import read_array
from ..reading.frames import as_readable, column_as_array, is_wide
from .parameters import as_numbers, check_choice

TARGETS = ("auto", "classes", "continuous")
# Whole numbers are a continuous target if they have more values than this, and if this
# share of the values occur only once. Both are rules of thumb.
_FEW_CLASSES, _SINGLE_SHARE = 20, 0.1


def read_classes(
    y: Any, n_rows: int, owner: str, *, binary: bool = False
) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes of `y`, and each row's position among them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    target = _unboxed(read_target(y, n_rows))
    # Any objects that can be sorted will do, such as the intervals of pandas.qcut.
    with np.errstate(invalid="ignore"):  # scikit-learn casts huge floats to integers
        is_object = target.dtype.kind == "O"
        kind = "multiclass" if is_object else type_of_target(target, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. {owner} needs classes in y, such as whole "
            "numbers or strings. Cut a continuous target into classes first. Only "
            "KernelProjection('learned') and MinimumRiskSelector take it as it is."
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
    if len(classes) > _FEW_CLASSES and 2 * n_alone > n_rows:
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


def _unboxed(target: NDArray[Any]) -> NDArray[Any]:
    """Return numbers that are stored as objects in a type of their own."""
    is_boxed = target.dtype.kind == "O" and all(
        isinstance(v, Real | np.bool_) for v in target
    )
    return np.array(target.tolist()) if is_boxed else target


def read_continuous(y: Any, n_rows: int, target: str) -> Floats | None:
    """Return `y` as numbers if it is a continuous target; None if it holds classes."""
    if y is None or check_choice("target", target, TARGETS) == "classes":
        return None
    values = _unboxed(read_target(y, n_rows))
    is_numeric = values.dtype.kind in "biuf" or all(
        isinstance(v, Real | Decimal) for v in values
    )
    column = read_array(as_numbers(values, "y") if is_numeric else values, "y", False)
    is_text = column.kind == "text" or column.is_parsed
    if is_text and target == "continuous":
        raise ValueError(f"target='continuous' needs numbers in y; got {values[0]!r}.")
    counts = np.unique(column.values, return_counts=True)[1]
    is_spread = len(counts) > _FEW_CLASSES and np.mean(counts == 1) >= _SINGLE_SHARE
    if is_spread and column.is_parsed:
        warn_user(
            f"y holds {column.kind}s as text, so it was read as {len(counts):,} "
            "classes. Convert it if it is a quantity, or else pass target='classes'."
        )
    if is_text:
        return None
    refuse_missing(column.values, "y")
    has_fractions = is_numeric and (column.values % 1).any()
    is_continuous = target == "continuous" or is_spread or has_fractions
    return column.values if is_continuous else None


def match_classes(y: Any, classes: NDArray[Any], n_rows: int) -> Ints:
    """Return each row's position among the `classes` that a fit has seen."""
    known = f"fit saw only {classes.tolist()}"
    return places_among(read_target(y, n_rows), classes, "y", known)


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
    if isinstance(series, nw.Series) and is_wide(series.dtype):
        y = series.to_list()
    elif series is not None and type(y).__module__.startswith("pyarrow"):
        # NumPy would read the empty cells of a dictionary as its first value.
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
