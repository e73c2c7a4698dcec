"""Read any table with its target, for an estimator that learns from both."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats, Ints, TableLike
from ..audit.rows import audit_empty_rows, count_empty_rows
from ..audit.text import audit_text
from ..reading.alignment import read_pooled
from ..reading.tables import Schema, Table, check_features, read_table
from .ids import align_with_rows, blank, ids_of_fit, positions_of, read_ids
from .labels import read_classes
from .parameters import check_sample_weight
from .settings import check_gram, read_rows
from .targets import read_continuous


class Training(NamedTuple):
    """What a `fit` was given, once it is checked.

    Attributes
    ----------
    values : each row's place among the `classes`, or its number if they are None.
    weights : None if all are 1.
    groups : codes from 0, if they were given.
    """

    table: Table
    values: Floats | Ints
    classes: NDArray[Any] | None
    weights: Floats | None
    groups: Ints | None

    def take(self, rows: Ints) -> "Training":
        """Return some of the rows."""
        weights, groups = None if self.weights is None else self.weights[rows], None
        if self.groups is not None:
            groups = np.unique(self.groups[rows], return_inverse=True)[1]
        table, values = self.table.take(rows), self.values[rows]
        return Training(table, values, self.classes, weights, groups)


def set_aside_ids(estimator: Any, X: TableLike, **given: Any) -> list[Any]:
    """Return groups or strata by row. The estimator records the columns they name."""
    found = [ids_of_fit(X, ids, role) for role, ids in given.items()]
    names = [name for _, columns in found for name in columns]
    estimator._id_columns = positions_of(X, names)
    return [ids for ids, _ in found]


def read_training_table(estimator: Any, X: TableLike) -> Table:
    """Record the columns of `X` in the estimator, and read it."""
    rows = check_features(estimator, X, reset=True)
    return read_pooled(blank(rows, estimator._id_columns))


def read_new_table(estimator: Any, X: TableLike) -> Table:
    """Check that `X` has the fitted columns, and read it."""
    rows = check_features(estimator, X, reset=False)
    return read_table(blank(rows, estimator._id_columns))


def read_training(
    estimator: Any,
    X: TableLike,
    y: Any,
    sample_weight: Any,
    groups: Any,
    target: str,
    *,
    only_numbers: bool = False,
) -> Training:
    """Read the arguments of a `fit`. `target` is one of `TARGETS`, or "binary"."""
    (groups,) = set_aside_ids(estimator, X, groups=groups)
    sample_weight = align_with_rows(sample_weight, [X], "sample_weight")
    if only_numbers:
        rows = read_rows(estimator, X, reset=True)
        table = Table(rows, Schema(rows.shape[1]))
    else:
        table = read_training_table(estimator, X)
    weights = check_sample_weight(sample_weight, len(table))
    owner = type(estimator).__name__
    values, classes = read_supervision(table, y, owner, target, weights)
    if only_numbers and estimator.kernel == "precomputed":
        check_gram(table.values)
    codes = None if groups is None else read_ids(groups, len(table), "groups")[0]
    if classes is not None and not (totals := np.bincount(values, weights)).all():
        absent = classes.tolist()[totals.argmin()]
        raise ValueError(f"sample_weight leaves the class {absent!r} with no weight.")
    is_plain = (weights == 1).all()
    return Training(table, values, classes, None if is_plain else weights, codes)


def read_supervision(
    table: Table, y: Any, owner: str, target: str, weights: Floats | None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return class codes and the classes, or numbers and None. Audit the table."""
    values: Floats | Ints | None = None
    classes, binary = None, target == "binary"
    if not binary:
        values = read_continuous(y, table, target, weights)
    if values is None:
        classes, values = read_classes(y, len(table), owner, binary=binary)
    audit_text(table, np.zeros(len(table), np.intp), None, has_traits=False)
    audit_empty_rows(table, len(table), {"X": count_empty_rows(table)})
    return values, classes
