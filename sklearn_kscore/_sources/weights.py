"""Lay out weighted rows, whose bins need to be independent but not exchangeable."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._core.permutation.labelings import (
    Design,
    WeightedDesign,
    membership,
    ranks_within,
)
from .._input.arguments.design import RowDesign
from .._typing import Floats, Ints
from .bins import split_assignment
from .chunks import Source
from .layout import Layout, draw_pilot, lay_out, pilot_capacity

# A time budget, which gives two samples as many bins as they have without weights.
_BINS_PER_SAMPLE = 512


def effective_sizes(weights: Floats, labels: Ints) -> Floats:
    """Return Kish's effective sample size for each sample."""
    return np.bincount(labels, weights) ** 2 / np.bincount(labels, weights**2)


class Weighting(NamedTuple):
    """Each row's weight, and the covariates to regress out of its features."""

    weights: Floats
    covariates: Floats

    @classmethod
    def of(
        cls, weights: Floats, labels: Ints, covariates: Floats | None = None
    ) -> "Weighting":
        """Scale each sample's weights so that they add up to its effective size."""
        largest = np.zeros(labels.max() + 1)
        np.maximum.at(largest, labels, weights)
        weights = weights / largest[labels]
        weights[weights < 1e-12] = 0
        factors = effective_sizes(weights, labels) / np.bincount(labels, weights)
        weights *= factors[labels]
        return cls(
            weights, np.empty((len(labels), 0)) if covariates is None else covariates
        )


def lay_out_weighted(
    source: Source,
    rows: RowDesign,
    weighting: Weighting,
    limit: float,
    rng: np.random.Generator,
) -> Layout:
    """Take the rows one by one if at most `limit` have weight, and else in bins."""
    (weights, covariates), sizes = weighting, list(chain(*source.chunk_sizes))
    rates: Floats
    if rows.kept.sum() <= limit:
        layout = lay_out(source, rows, limit, rng)
        rates = np.ones(rows.design.n_classes)
    else:
        layout, rates = _in_bins(source, rows, rng)
    units = np.concatenate([assignment()[0] for assignment in layout.assignments])
    labels, strata = layout.design.labels, layout.design.strata
    by_unit = membership(units, len(labels), np.float64, weights)
    heaviest = np.zeros(len(labels))
    np.maximum.at(heaviest, units, weights)
    design = WeightedDesign(
        labels,
        strata,
        by_unit.sum(axis=1),
        layout.design.sizes,
        by_unit @ weights,
        by_unit @ covariates,
        heaviest,
    )
    # Correct the pilot's weights for the different rates at which samples enter it.
    of_pilot = weights[layout.positions] * (rates.min() / rates)[labels[layout.units]]
    assignments = split_assignment(units, rows.kept, sizes, weights)
    return replace(layout, design=design, assignments=assignments, weights=of_pilot)


def _in_bins(
    source: Source, rows: RowDesign, rng: np.random.Generator
) -> tuple[Layout, Floats]:
    """Return the layout, and the share of each sample that is in its pilot."""
    labels, sizes = rows.design.labels, list(chain(*source.chunk_sizes))
    present = np.unique(rows.units[rows.kept])
    places = ranks_within(labels[present], rng) % _BINS_PER_SAMPLE
    names, codes = np.unique(
        labels[present] * _BINS_PER_SAMPLE + places, return_inverse=True
    )
    of_unit = np.zeros(len(labels), np.intp)
    of_unit[present] = codes
    bins = of_unit[rows.units]
    design = Design(
        names // _BINS_PER_SAMPLE, np.zeros_like(names), np.bincount(bins[rows.kept])
    )
    counts = np.bincount(rows.labels[rows.kept])
    rates = np.minimum(pilot_capacity(source.width) / len(counts) / counts, 1)
    if counts.sum() <= pilot_capacity(source.width):
        rates[:] = 1
    drawn = rows.kept & (rng.random(len(bins)) < rates[rows.labels])
    pilot = draw_pilot(source, split_assignment(bins, drawn, sizes), 1.0, rng)
    assignments = split_assignment(bins, rows.kept, sizes)
    return Layout(source, design, assignments, *pilot), rates
