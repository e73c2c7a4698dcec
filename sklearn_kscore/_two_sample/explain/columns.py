"""How far each column moved."""

import numpy as np

from ..._core.ranking.binning import Binning
from ..._core.ranking.histograms import (
    HistogramRisk,
    Labelled,
    as_counts,
    score_columns,
)
from ..._sources.balance import Balance
from ..._typing import Floats
from ...risks import get_risk


def column_scores(balance: Balance) -> Floats:
    """Return each column's divergence, as the selector scores it by default."""
    pilot, labels, weights = balance.layout.pilot, balance.labels, None
    if (balance.weights != 1).any():
        mixed = balance.weights > 0
        pilot = pilot.take(mixed)
        labels = labels[mixed]
        weights = balance.weights[mixed]
    if len(np.unique(labels)) < 2:
        return np.zeros(pilot.schema.n_columns)
    weights = None if weights is None else as_counts(weights, labels)
    data = Labelled(pilot.values, pilot.schema.levels, labels, weights)
    return score_columns(
        data, Binning(10, "quantile"), HistogramRisk(get_risk("poly-4"), 0.5)
    ).scores
