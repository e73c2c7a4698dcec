"""Check what the selector and `minimum_risk_classif` have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.ranking.binning import BINNINGS, Binning
from ..._core.ranking.histograms import HistogramRisk, Labelled, as_counts
from ..._typing import Ints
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
    values, classes = read_supervision(table, y, owner, target)
    weights = check_sample_weight(sample_weight, len(table))
    rows = np.flatnonzero(weights)
    weights = weights[rows]
    labels, numbers = values[rows], None
    if classes is None:
        numbers = labels.astype(np.float64)
        (cut,) = Binning(_TARGET_BINS, "quantile").blocks(numbers[:, None], (), weights)
        labels = cut.codes[0]
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError(
            "y has only 1 class or value among the rows with any sample_weight "
            f"(n_samples={len(rows)}); 2 are needed."
        )
    counts = as_counts(weights, 0 * labels if classes is None else labels)
    cells = table.values[rows] if len(rows) < len(table) else table.values
    return (
        Labelled(cells, table.schema.levels, labels, counts, numbers),
        rows,
        classes,
    )
