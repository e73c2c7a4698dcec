"""Assign rows to bins while their groups and strata stay on Dask's workers.

A chunk's rows are sorted into runs that share a group and a stratum, so the workers
send back only one entry per run.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from .._core.permutation.labelings import Design
from .._input.arguments.design import read_design, sizes_differ
from .._input.arguments.ids import read_ids
from .._typing import Bools, Ints
from .bins import BinAssignment, bin_counts, bin_units
from .chunks import chunk_labels
from .layout import Layout, lay_out_bins
from .samples import Samples

# Each stratum gets bins of its own here, so more strata would make too many bins.
_MOST_STRATA = 200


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
        is_whole = (Design(labels, strata, lengths).counts > 0).all(axis=1)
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
