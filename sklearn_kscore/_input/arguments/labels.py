"""Read a target: as classes, or as a quantity."""

from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..._core.columns import integer_codes, normal_scores
from ..._core.equality import round_off
from ..._core.matrices import dense, is_sparse
from ..._core.memory import slices
from ..._core.permutation.labelings import membership
from ..._typing import Floats, Ints
from ..notes import warn_user
from ..reading.cells import is_missing, read_cell
from ..reading.columns import Column, as_readable, column_as_array, is_wide, read_array
from ..reading.tables import Table
from .parameters import as_numbers, check_choice, check_sample_weight

# Whole numbers with no more values than this are classes, by a rule of thumb.
FEW_CLASSES = 20
TARGETS = ("auto", "classes", "continuous")
# Codes fill at least this share of their range. A fold may lack a few rare classes.
_FILLED = 0.9
# The most often that classes in an arbitrary order are taken for a quantity.
_BY_CHANCE = 0.001


def read_classes(
    y: Any, n_rows: int, owner: str, *, binary: bool = False
) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes of `y`, and each row's position among them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    target = unboxed(read_target(y, n_rows))
    # Any objects that can be sorted will do, such as the intervals of pandas.qcut.
    with np.errstate(invalid="ignore"):  # scikit-learn casts huge floats to integers
        is_object = target.dtype.kind in "OS"  # ARFF and SAS files give bytes
        kind = "multiclass" if is_object else type_of_target(target, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. {owner} needs classes in y, such as whole "
            "numbers or strings. For a continuous target, use independence_test to "
            "test it, LearnedKernelRegressor to predict it, or MinimumRiskSelector "
            "and KernelProjection('learned') for its features."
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
            f"{classes[:10].tolist()}. To compare them all, use k_sample_test. If y "
            "is a quantity, use independence_test."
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
    y: Any,
    n_rows: int,
    beside: str = "X",
    name: str = "y",
    *,
    may_have_gaps: bool = False,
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
    if not may_have_gaps:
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


def read_continuous(
    y: Any, table: Table, target: str, weights: Floats | None = None
) -> Floats | None:
    """Return `y` as numbers if it is a continuous target; None if it holds classes."""
    if y is None or check_choice("target", target, TARGETS) == "classes":
        return None
    if target == "continuous":
        return read_quantity(y, len(table))
    column, _ = _read_column(y, len(table))
    if column.kind == "text":
        return None
    is_time = column.kind == "date" or column.style in ("duration", "time")
    if not is_time and (column.values % 1).any():
        return column.values
    if not _is_quantity(column.values, table, weights):
        return None
    if column.style.isdigit():
        warn_user(
            "y holds digits with leading zeros, as codes do, so it was read as "
            f"{len(np.unique(column.values)):,} classes. Pass target='continuous' if "
            "it is a quantity, or else target='classes'."
        )
        return None
    return column.values


def read_quantity(y: Any, n_rows: int) -> Floats:
    """Return a continuous target as numbers. Dates and durations become seconds."""
    column, cells = _read_column(y, n_rows)
    if column.kind == "text":
        texts = (c for c in cells.tolist() if read_cell(c).kind != "number")
        bad = next(texts, cells[0])
        raise ValueError(f"A continuous target needs numbers in y; got {bad!r}.")
    return column.values


def _read_column(y: Any, n_rows: int) -> tuple[Column, NDArray[Any]]:
    """Return `y` as a column, in which text may spell numbers, and its own cells."""
    cells = unboxed(read_target(y, n_rows))
    is_numeric = cells.dtype.kind in "biuf" or all(
        isinstance(cell, Real | Decimal) for cell in cells
    )
    column = read_array(as_numbers(cells, "y") if is_numeric else cells, "y", False)
    if column.is_spelled and column.levels:
        read = list(map(read_cell, column.levels))
        if all(cell.kind == "number" for cell in read):
            numbers = np.array([*(cell.value for cell in read), np.nan])
            column = Column(numbers[integer_codes(column.values)], style=column.style)
    if column.kind != "text":
        refuse_missing(column.values, "y")
    return column, cells


def _is_quantity(numbers: Floats, table: Table, weights: Floats | None) -> bool:
    """Tell whether whole numbers have many values, and do not look like codes.

    Codes run from 0 or 1 without gaps, recur, and their order tells nothing.
    """
    weights = np.ones(len(numbers)) if weights is None else weights
    rows = np.flatnonzero(weights)
    values, codes = np.unique(numbers[rows], return_inverse=True)
    if len(values) <= FEW_CLASSES:
        return False
    is_run = values[0] in (0, 1) and len(values) >= _FILLED * values[-1]
    recurs = np.maximum(weights[rows], 1).sum() >= 2 * len(values)
    if not (is_run and recurs):
        return True
    return _follows_order(table.take(rows), codes, weights[rows])


def _follows_order(table: Table, codes: Ints, weights: Floats) -> bool:
    """Test whether some column's means by code lie near a parabola in the codes."""
    totals = np.bincount(codes, weights)
    k, n_columns = len(totals), table.schema.n_columns
    average = membership(codes, k, np.float64, weights / totals[codes])
    powers = np.vander(np.linspace(-1, 1, k), 3, increasing=True)
    curves = np.linalg.qr(powers)[0][:, 1:]
    best = 0.0
    for cut in slices(n_columns, k if is_sparse(table.values) else len(codes), 2**20):
        cells = table.values[:, cut].astype(np.float64)
        if is_sparse(cells):
            means = dense(average @ cells)
        else:
            is_empty = np.isnan(cells)
            filled = average @ ~is_empty
            sums = average @ np.where(is_empty, 0, cells)
            means = sums / np.where(filled, filled, np.nan)
        # Ranks of the means make the test valid for any distribution.
        scores = normal_scores(round_off(means))
        scores -= scores.mean(axis=0)
        explained = ((curves.T @ scores) ** 2).sum(axis=0)
        best = max(best, (explained / ((scores**2).sum(axis=0) + 1e-9)).max())
    return bool(special.betainc((k - 3) / 2, 1, 1 - best) * n_columns < _BY_CHANCE)
