"""Check what the selector and `minimum_risk_classif` have in common."""

from typing import Any

import numpy as np

from .._core.binning import BINNINGS, Binning
from .._core.histograms import HistogramRisk, Labelled, as_counts
from .._typing import Ints
from ..risks import Risk, get_risk
from .audit.rows import audit_empty_rows, count_empty_rows
from .audit.text import audit_text
from .parameters import check_choice, check_integer, check_positive, check_sample_weight
from .tables import Table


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
    table: Table, labels: Ints, sample_weight: Any = None
) -> tuple[Labelled, Ints]:
    """Return the rows that have weight, and their positions in the table."""
    audit_text(table, np.zeros_like(labels), None)
    audit_empty_rows(table, len(table), {"X": count_empty_rows(table)})
    weights = check_sample_weight(sample_weight, len(labels))
    rows = np.flatnonzero(weights)
    if len(rows) < len(labels):
        present, labels = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                "sample_weight leaves only 1 class with any weight; 2 are needed."
            )
        table = table.take(rows)
    return Labelled(
        table.values, table.schema.levels, labels, as_counts(weights[rows], labels)
    ), rows
