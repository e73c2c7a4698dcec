"""Lay out rows that have weights, or whose groups and strata are not in memory.

Weighted bins need to be independent, but not exchangeable. A lazy chunk's rows fall
into runs that share a group and a stratum, so its outline has only one
entry per run.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from .._core.permutation.labelings import UnitDesign
from .._design.design import Design, read_design, sizes_differ, weighted_bins
from .._design.design import effective_sizes as effective_sizes
from .._input.arguments.ids import read_ids
from .._typing import Bools, Floats, Ints
from .bins import BinAssignment, bin_counts, bin_units, split_assignment
from .chunks import Source, chunk_labels, pilot_capacity
from .layout import Layout, draw_pilot, lay_out, lay_out_bins
from .samples import Samples

# Each stratum gets bins of its own here, so more strata would make too many bins.
_MOST_STRATA = 200


def lay_out_design(
    source: Source, rows: Design | None, limit: float, rng: np.random.Generator
) -> Layout:
    """Take the rows one by one if at most `limit` take part, and else in bins."""
    if rows is None or (weighting := rows.weighting) is None:
        return lay_out(source, rows, limit, rng)
    rates: Floats = np.ones(rows.design.n_classes)
    if rows.kept.sum() <= limit:
        layout = lay_out(source, rows, limit, rng)
    else:
        weighting, design, bins = weighted_bins(rows, rng)
        layout, rates = _in_bins(source, rows, design, bins, rng)
    units = np.concatenate([assignment()[0] for assignment in layout.assignments])
    sizes, labels = list(chain(*source.chunk_sizes)), rows.labels[layout.positions]
    return replace(
        layout,
        design=weighting.summed(units, layout.design),
        assignments=split_assignment(units, rows.kept, sizes, weighting.weights),
        # This corrects for the different rates at which the samples enter the pilot.
        weights=weighting.weights[layout.positions] * (rates.min() / rates)[labels],
    )


def _in_bins(
    source: Source,
    rows: Design,
    design: UnitDesign,
    bins: Ints,
    rng: np.random.Generator,
) -> tuple[Layout, Floats]:
    """Return the layout, and the share of each sample that is in its pilot."""
    sizes, labels = list(chain(*source.chunk_sizes)), rows.labels[rows.kept]
    counts = np.bincount(labels)
    rates = np.minimum(pilot_capacity(source.width) / len(counts) / counts, 1)
    if counts.sum() <= pilot_capacity(source.width):
        rates[:] = 1
    drawn = rows.kept & (rng.random(len(bins)) < rates[rows.labels])
    pilot = draw_pilot(source, split_assignment(bins, drawn, sizes), 1.0, rng)
    assignments = split_assignment(bins, rows.kept, sizes)
    return Layout(source, design, assignments, *pilot), rates


@dataclass(frozen=True)
class _Repeated:
    of_runs: BinAssignment
    lengths: Ints
    weights = None

    def __call__(self) -> tuple[Ints, Bools]:
        bins, used = self.of_runs()
        return bins.repeat(self.lengths), used.repeat(self.lengths)


@dataclass(frozen=True)
class _Joined:
    runs: Sequence[BinAssignment]
    weights = None

    def __call__(self) -> tuple[Ints, Bools]:
        empty = np.empty(0, np.intp), np.empty(0, bool)
        bins, used = zip(empty, *(run() for run in self.runs), strict=True)
        return np.concatenate(bins), np.concatenate(used)


def lay_out_runs(samples: Samples, rng: np.random.Generator) -> Layout | None:
    """Return the layout in bins; None if it needs each row's own group or stratum."""
    assert samples.runs is not None
    counts, lengths = list(map(len, samples.runs)), np.concatenate(samples.runs)
    labels = chunk_labels(samples.source).repeat(counts)
    assignments: Sequence[BinAssignment]
    if samples.groups is None:
        strata = read_ids(samples.strata, len(labels), "strata")[0]
        is_whole = (UnitDesign(labels, strata, lengths).counts > 0).all(axis=1)
        if strata.max() >= _MOST_STRATA or not is_whole.any():
            return None
        design, parts = bin_counts(lengths, labels, strata, rng)
        ends = np.cumsum(counts)
        assignments = [
            _Joined(parts[end - n : end]) for n, end in zip(counts, ends, strict=True)
        ]
    else:
        runs = read_design(labels, samples.groups, samples.strata, rng, thin=False)
        groups = replace(
            runs.design, sizes=np.bincount(runs.units, lengths).astype(np.intp)
        )
        # Thinning needs each row's group, so the caller then starts again. The
        # generator is copied so that the caller's own check comes to the same answer.
        if sizes_differ(groups, deepcopy(rng)):
            return None
        design, parts = bin_units(replace(runs, design=groups), counts, rng)
        assignments = list(map(_Repeated, parts, samples.runs))
    return lay_out_bins(samples.source, design, assignments, rng)
