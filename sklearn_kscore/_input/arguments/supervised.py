"""Read any table with its target, for an estimator that learns from both."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats, Ints, TableLike
from ..audit.rows import audit_empty_rows, count_empty_rows
from ..audit.text import audit_text
from ..reading.alignment import read_pooled
from ..reading.tables import Table, check_features, read_table
from .labels import read_classes, read_continuous


def read_training_table(estimator: Any, X: TableLike) -> Table:
    """Record the columns of `X` in the estimator, and read it."""
    return read_pooled(check_features(estimator, X, reset=True))


def read_new_table(estimator: Any, X: TableLike) -> Table:
    """Check that `X` has the fitted columns, and read it."""
    return read_table(check_features(estimator, X, reset=False))


def audit_table(table: Table) -> None:
    """Warn of text that can hardly be used, and of blank lines."""
    audit_text(table, np.zeros(len(table), np.intp), None, has_traits=False)
    audit_empty_rows(table, len(table), {"X": count_empty_rows(table)})


def read_supervision(
    table: Table, y: Any, owner: str, target: str
) -> tuple[Floats | Ints, NDArray[Any] | None]:
    """Return class codes and the classes, or numbers and None. Audit the table."""
    values: Floats | Ints | None = read_continuous(y, len(table), target)
    classes = None
    if values is None:
        classes, values = read_classes(y, len(table), owner)
    audit_table(table)
    return values, classes
