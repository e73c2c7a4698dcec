"""Check what the selector and `minimum_risk_classif` have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.ranking.binning import BINNINGS, Binning
from ..._core.ranking.histograms import HistogramRisk, Labelled, as_counts
from ..._typing import Bools, Floats, Ints
from ...risks import Risk, get_risk
from ..reading.tables import Table
from .parameters import check_choice, check_integer, check_positive, check_sample_weight
from .supervised import read_supervision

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
    labels, numbers, is_dominant = values[rows], None, None
    if classes is None:
        numbers = labels.astype(np.float64)
        labels, is_dominant = _cut(numbers, weights)
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError(
            "y has only 1 class or value among the rows with any sample_weight "
            f"(n_samples={len(rows)}); 2 are needed."
        )
    counts = as_counts(weights, 0 * labels if classes is None else labels)
    cells = table.values[rows] if len(rows) < len(table) else table.values
    dominant = None if is_dominant is None else int(labels[is_dominant][0])
    labelled = Labelled(cells, table.schema.levels, labels, counts, numbers, dominant)
    return labelled, rows, classes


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
