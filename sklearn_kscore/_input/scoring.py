"""Check what the selector and `minimum_risk_classif` have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.binning import BINNINGS, Binning
from .._core.histograms import HistogramRisk, Labelled, as_counts
from .._typing import Ints
from ..risks import Risk, get_risk
from .audit.rows import audit_empty_rows, count_empty_rows
from .audit.text import audit_text
from .labels import read_classes, read_continuous
from .parameters import check_choice, check_integer, check_positive, check_sample_weight
from .tables import Table

# The cuts between these many classes keep 95% of what a normal target can show.
_TARGET_BINS = 8


def read_scoring(
    risk: str | Risk, bins: int, binning: str, smoothing: float
) -> tuple[Binning, HistogramRisk]:
    """Check the parameters that define a column's score."""
    return (
        Binning(
            check_integer("bins", bins, 2), check_choice("binning", binning, BINNINGS)
        ),
        HistogramRisk(
            get_risk(risk), check_positive("smoothing", smoothing, allow_zero=True)
        ),
    )


def read_labelled(
    table: Table, y: Any, owner: str, target: str, sample_weight: Any = None
) -> tuple[Labelled, Ints, NDArray[Any] | None]:
    """Return the rows that have weight, their positions, and the classes, if any.

    A continuous target becomes a few ordered classes of equal weight.
    """
    numbers, classes = read_continuous(y, len(table), target), None
    if numbers is None:
        classes, labels = read_classes(y, len(table), owner)
    audit_text(table, np.zeros(len(table), np.intp), None)
    audit_empty_rows(table, len(table), {"X": count_empty_rows(table)})
    weights = check_sample_weight(sample_weight, len(table))
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    if numbers is None:
        labels = labels[rows]
    else:
        (cut,) = Binning(_TARGET_BINS, "quantile").blocks(
            numbers[rows, None], (), weights
        )
        labels = cut.codes[0]
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError(
            "y has only 1 class or value among the rows with any sample_weight "
            f"(n_samples={len(rows)}); 2 are needed."
        )
    counts = as_counts(weights, labels if numbers is None else 0 * labels)
    values = table.values[rows] if len(rows) < len(table) else table.values
    return (
        Labelled(values, table.schema.levels, labels, counts, numbers is not None),
        rows,
        classes,
    )
