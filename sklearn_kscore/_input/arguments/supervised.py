"""Read what a supervised `fit` is given, and how its columns are to be scored."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.ranking.binning import BINNINGS, Binning
from ..._core.ranking.histograms import HistogramRisk, Labelled, as_counts
from ..._typing import Bools, Floats, Ints, TableLike
from ...risks import Risk, get_risk
from ..audit.rows import audit_empty_rows, count_empty_rows
from ..audit.text import audit_text
from ..reading.alignment import read_pooled
from ..reading.tables import Schema, Table, check_features, read_table
from .ids import align_with_rows, blank, ids_of_fit, positions_of, read_ids
from .labels import read_classes, read_continuous
from .parameters import check_choice, check_integer, check_positive, check_sample_weight
from .settings import check_gram, read_rows

# A normal target that is cut into this many classes keeps about 95% of its variance.
_TARGET_BINS = 8


def read_scoring(
    risk: str | Risk, bins: int, binning: str, smoothing: float
) -> tuple[Binning, HistogramRisk]:
    """Check the parameters that define a column's score."""
    bins = check_integer("bins", bins, 2)
    binning = check_choice("binning", binning, BINNINGS)
    smoothing = check_positive("smoothing", smoothing, allow_zero=True)
    return Binning(bins, binning), HistogramRisk(get_risk(risk), smoothing)


def read_labelled(
    table: Table, y: Any, owner: str, target: str, sample_weight: Any = None
) -> tuple[Labelled, Ints, NDArray[Any] | None]:
    """Return the rows that have weight, their positions, and the classes, if any.

    A continuous target becomes a few ordered classes of equal weight.
    """
    weights = check_sample_weight(sample_weight, len(table))
    values, classes = read_supervision(table, y, owner, target, weights)
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    cells = table.values[rows] if len(rows) < len(table) else table.values
    labels = np.unique(values[rows], return_inverse=True)[1]
    counts = as_counts(weights, 0 * labels if classes is None else labels)
    data = Labelled(cells, table.schema.levels, labels, counts)
    if classes is None:
        data = with_numbers(data, values[rows].astype(np.float64))
    if len(data.totals) < 2:
        raise ValueError(
            "y has only 1 class or value among the rows with any sample_weight "
            f"(n_samples={len(rows)}); 2 are needed."
        )
    return data, rows, classes


def with_numbers(data: Labelled, numbers: Floats) -> Labelled:
    """Return the rows with a continuous target, cut into ordered classes."""
    weights = np.ones(len(numbers)) if data.weights is None else data.weights
    labels, is_dominant = _cut(numbers, weights)
    labels = np.unique(labels, return_inverse=True)[1]
    dominant = None if is_dominant is None else int(labels[is_dominant][0])
    return replace(data, labels=labels, numbers=numbers, dominant=dominant)


def _cut(numbers: Floats, weights: Floats) -> tuple[Ints, Bools | None]:
    """Return ordered classes, and the rows of a value that outweighs all the others.

    Such a value is a class by itself, and the others are cut as if it were not there.
    """
    values, codes = np.unique(numbers, return_inverse=True)
    totals = np.bincount(codes, weights)
    rest = codes != totals.argmax()
    if 2 * totals.max() > totals.sum() and rest.any():
        cut = _bins(numbers[rest], weights[rest], _TARGET_BINS // 2)
        if np.ptp(cut):
            labels = np.full(len(numbers), _TARGET_BINS)
            is_above = numbers[rest] > values[totals.argmax()]
            labels[rest] = cut + 2 * _TARGET_BINS * is_above
            return labels, ~rest
    return _bins(numbers, weights, _TARGET_BINS), None


def _bins(numbers: Floats, weights: Floats, count: int) -> Ints:
    (cut,) = Binning(count, "quantile").blocks(numbers[:, None], (), weights)
    return np.asarray(cut.codes[0], np.intp)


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
