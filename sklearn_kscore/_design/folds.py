"""Deal rows into folds that keep each unit whole and spread the target evenly."""

import numpy as np

from .._core.permutation.labelings import UnitDesign, ranks_within
from .._input.arguments.supervised import Training
from .._input.notes import warn_user
from .._typing import Bools, Ints
from .design import Design
from .units import Target, find_units, first_of_pairs, pair_codes, per_code

# The fold of rows that train in every fold.
NEVER_HELD_OUT = -1
# A continuous target is spread as if it had this many classes of equal size.
_TARGET_BINS = 10
# Three folds cost about two fits to all rows. Below this many units fits are quick, and
# every row is missed, so they get scikit-learn's usual five.
_FEW_UNITS, _USUAL_FOLDS = 1000, 5


def deal_folds(
    units: Ints, target: Target, rng: np.random.Generator, n_folds: int | None = None
) -> Ints:
    """Return each row's fold. Without `n_folds`, their number follows from the units.

    Every training set holds every class. A class that would be held out all at once,
    such as one with a single unit, is therefore `NEVER_HELD_OUT`.
    """
    sizes, labels = np.bincount(units), target.codes()
    if target.n_classes is None:
        below = np.cumsum(np.bincount(labels)) - np.bincount(labels)
        labels = (_TARGET_BINS * below // len(labels))[labels]
    # A unit is dealt with its rarest class. Large units go first, to even the folds.
    rarities = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(len(sizes), len(rarities))
    np.minimum.at(rarest, units, rarities[labels])
    order = np.lexsort((rng.random(len(sizes)), -np.frexp(sizes)[1], rarest))
    n_folds = n_folds or (_USUAL_FOLDS if len(sizes) < _FEW_UNITS else 3)
    folds = (np.argsort(order) % n_folds)[units]

    classes = labels if target.n_classes else np.zeros_like(labels)
    is_present = np.zeros((classes.max() + 1, n_folds), bool)
    is_present[classes, folds] = True
    is_confined = (is_present.sum(axis=1) == 1)[classes]
    return np.where(np.isin(units, units[is_confined]), NEVER_HELD_OUT, folds)


def folds_of_units(design: UnitDesign, rng: np.random.Generator) -> tuple[Ints, int]:
    """Return each unit's fold and their number. A stratum's part holds every sample."""
    fewest = design.counts.min(axis=1)
    if len(fewest) == 1:
        once = first_of_pairs(design.labels, design.clusters(0))
        fewest = np.bincount(design.labels[once]).min()
    n_folds = int(np.clip(max(fewest.max(), np.count_nonzero(fewest)), 1, _USUAL_FOLDS))
    clusters, cells = _cells(design, n_folds)
    return ranks_within(cells, rng)[clusters] % n_folds, n_folds


def split_units(
    design: UnitDesign, test_size: float, rng: np.random.Generator
) -> Bools:
    """Return which units are tested. The others train."""
    clusters, cells = _cells(design, 2)
    counts = np.bincount(cells)
    quotas = np.clip(np.round(test_size * counts), 1, np.maximum(counts - 1, 1))
    tested: Bools = (ranks_within(cells, rng) < quotas[cells])[clusters]
    for part in tested, ~tested:
        if len(np.unique(design.labels[part])) < design.n_classes:
            raise ValueError(
                f"Cannot split with test_size={test_size} so that both parts hold "
                f"every sample: the samples have {design.counts.sum(axis=0).tolist()} "
                f"rows or groups, in {len(design.counts)} strata."
            )
    return tested


def split_rows(rows: Design, test_size: float, rng: np.random.Generator) -> Bools:
    """Do the same for a design's rows."""
    units = rows.design
    if rows.weighting:
        units = rows.weighting.summed(rows.units, units)
    return split_units(units, test_size, rng)[rows.units]


def _cells(design: UnitDesign, n_parts: int) -> tuple[Ints, Ints]:
    """Return each unit's cluster, and the cell within which each cluster is dealt.

    A cell is one sample in a stratum that can be cut into `n_parts`. The clusters that
    hold several samples share another, and so do the remaining small strata.
    """
    clusters = design.clusters(n_parts)
    is_small = design.counts.min(axis=1)[design.strata] < n_parts
    by_unit = 1 + ~is_small * (1 + pair_codes(design.strata, design.labels))
    cells = per_code(clusters, by_unit)
    cells[np.bincount(clusters[first_of_pairs(clusters, design.labels)]) > 1] = 0
    return clusters, cells


def splits_of(folds: Ints) -> list[tuple[Ints, Ints]]:
    """Return the training rows and the held-out rows of each fold."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != NEVER_HELD_OUT])
    ]


def training_splits(
    training: Training, rng: np.random.Generator, n_folds: int | None = None
) -> list[tuple[Ints, Ints]]:
    """Find the units among the rows of a fit, and split them. Rows need some weight."""
    warn_of_confined_classes(training)
    folds, weights = np.full(len(training.table), NEVER_HELD_OUT), training.weights
    rows = np.arange(len(folds)) if weights is None else np.flatnonzero(weights)
    part = training if len(rows) == len(folds) else training.take(rows)
    units = find_units(part.table, Target.of(part), None, part.groups).ids
    if n_folds and n_folds > (n_units := units.max() + 1):
        raise ValueError(
            f"cv={n_folds} needs as many groups or distinct rows; got {n_units}."
        )
    folds[rows] = deal_folds(units, Target.of(part), rng, n_folds)
    return splits_of(folds)


def warn_of_confined_classes(training: Training) -> None:
    """Warn if the groups allow no row of some class to be held out."""
    if training.groups is None:
        return
    names, labels = ["y"], 0 * training.groups
    if training.classes is not None:
        names, labels = training.classes.tolist(), Target.of(training).codes()
    once = first_of_pairs(labels, training.groups)
    if (counts := np.bincount(labels[once])).min() == 1:
        warn_user(
            f"All rows of {names[counts.argmin()]!r} are in one group, so none can be "
            "held out, and the fit cannot be checked on new groups."
        )
