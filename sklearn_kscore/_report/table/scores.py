"""Each column's divergence between the samples."""

import numpy as np

from ..._core.ranking.binning import Binning
from ..._core.ranking.histograms import HistogramRisk, Labelled, as_counts
from ..._core.ranking.scores import score_columns
from ..._input.reading.tables import Table
from ..._sources.balance import Balance
from ..._sources.layout import Layout
from ..._sources.samples import Samples
from ..._typing import Floats, Ints
from ...risks import get_risk


def column_scores(samples: Samples, layout: Layout) -> Floats:
    """Return each column's divergence in the pilot, as the selector scores by default.

    Of several samples, it is the mean over each one against the rest.
    """
    if samples.strata is None:
        weights = (
            np.ones(len(layout.units)) if layout.weights is None else layout.weights
        )
        return _scores(layout.pilot, layout.design.labels[layout.units], weights)
    balances = (Balance.of(samples, layout, c) for c in layout.design.compared)
    scores = [_scores(layout.pilot, b.labels, b.weights) for b in balances]
    return np.asarray(np.mean(scores, axis=0))


def _scores(pilot: Table, labels: Ints, weights: Floats) -> Floats:
    if (weights == 0).any():
        pilot, labels = pilot.take(weights > 0), labels[weights > 0]
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return np.zeros(pilot.schema.n_columns)
    counts = as_counts(weights[weights > 0], labels)
    data = Labelled(pilot.values, pilot.schema.levels, labels, counts)
    return score_columns(
        data, Binning(10, "quantile"), HistogramRisk(get_risk("poly-4"), 0.5)
    ).scores
