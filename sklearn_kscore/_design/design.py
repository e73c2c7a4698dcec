"""One design: each row's unit, stratum, weight and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.memory import slices
from .._core.permutation.labelings import (
    UnitDesign,
    WeightedUnits,
    membership,
    ranks_within,
)
from .._format import rows_were
from .._input.arguments.ids import number_in_order, read_ids
from .._input.notes import warn_user
from .._typing import Bools, Floats, Ints
from .units import pair_codes, per_code

# The test for unequal group sizes has this generous level, a convention. A miss causes
# false alarms, while needless thinning only costs power.
_SIZE_CHECK_LEVEL = 0.1
_SIZE_CHECK_RESAMPLES = 199
# Up to this many strata are regressed out, a memory budget. If there are more, they are
# enough to be clusters, each with a sign of its own.
_MOST_STRATA_AS_TERMS = 64
# A time budget, which gives two samples as many bins as they have without weights.
_BINS_PER_SAMPLE = 512
# Crossed groupings get more cells, since each needs enough signs of its own for power.
_MOST_CROSSED = 4096


class Weighting(NamedTuple):
    """What the wild bootstrap needs to know of each row.

    Attributes
    ----------
    weights : the sampling weights, times those that balance strata and covariates.
    basis : the terms to regress out, with one column for each.
    groupings : one column of codes for each way in which rows depend on each other.
    """

    weights: Floats
    basis: Floats
    groupings: Ints

    def take(self, rows: Ints) -> "Weighting":
        """Return that of some rows."""
        return Weighting(self.weights[rows], self.basis[rows], self.groupings[rows])

    def summed(self, units: Ints, design: UnitDesign) -> WeightedUnits:
        """Add it to the `design` of some `units`, of which each lies within a group."""
        n_units, is_used = len(design.labels), self.weights > 0
        by_unit = membership(units, n_units, np.float64, self.weights)
        heaviest = np.zeros(n_units)
        np.maximum.at(heaviest, units, self.weights)
        groupings = np.zeros((n_units, self.groupings.shape[1]), np.intp)
        groupings[units] = self.groupings
        # A row without weight may have been put in any unit, so the others decide.
        groupings[units[is_used]] = self.groupings[is_used]
        return WeightedUnits(
            design.labels,
            design.strata,
            by_unit.sum(axis=1),
            design.sizes,
            by_unit @ self.weights,
            by_unit @ self.basis,
            heaviest,
            groupings,
        )


@dataclass(frozen=True)
class Design:
    """What each row is to a test: its unit, its stratum, its weight and its covariates.

    Attributes
    ----------
    design : the labels, strata and sizes of the units.
    units, kept : each row's unit, and whether the row takes part.
    weighting : None if units swap labels within strata. Else every row is a unit.
    is_thinned : whether groups were cut to one size, which the observed labels decided.
    """

    design: UnitDesign
    units: Ints
    kept: Bools
    weighting: Weighting | None = None
    is_thinned: bool = False

    @property
    def labels(self) -> Ints:
        """Each row's class."""
        return self.design.labels[self.units]

    def take(self, rows: Ints) -> "Design":
        """Return the design of some rows, with the units numbered as they first appear.

        `rows` must hold all kept rows of each of its units. If it is in random order,
        the units' numbers then say nothing about their labels.
        """
        units, old = number_in_order(self.units[rows])
        return Design(
            self.design.take(old),
            units,
            np.ones(len(rows), dtype=bool),
            self.weighting and self.weighting.take(rows),
        )


def read_design(
    labels: Ints,
    groups: Any,
    strata: Any,
    rng: np.random.Generator,
    *,
    thin: bool = True,
) -> Design:
    """Check `groups` and `strata` against the classes, and thin groups if need be."""
    n_rows = len(labels)
    kept = np.ones(n_rows, dtype=bool)
    row_strata: Ints = np.zeros(n_rows, dtype=np.intp)
    if strata is not None:
        row_strata = read_ids(strata, n_rows, "strata")[0]
    if groups is None:
        design = UnitDesign(labels, row_strata, np.ones(n_rows, dtype=np.intp))
        return Design(design, np.arange(n_rows), kept)

    units, names = read_ids(groups, n_rows, "groups")
    spans_samples = (
        "has rows in more than one sample. A group moves between samples as a whole. "
        "For pairs, or repeated measures of one subject, pass it as strata instead; "
        "if the samples merely reuse the same names, make the names distinct."
    )
    spans_strata = "has rows in more than one stratum. Each group must lie within one."
    design = UnitDesign(
        _per_unit(labels, units, names, spans_samples),
        _per_unit(row_strata, units, names, spans_strata),
        np.bincount(units),
    )
    if thin and sizes_differ(design, rng):
        smallest = np.full(len(design.counts), n_rows)
        np.minimum.at(smallest, design.strata, design.sizes)
        design = UnitDesign(design.labels, design.strata, smallest[design.strata])
        kept = ranks_within(units, rng) < design.sizes[units]
        warn_user(
            "Group sizes differ between the samples, which would cause false alarms. "
            f"The groups were thinned at random to a common size: {kept.sum():,} of "
            f"{n_rows:,} rows are tested, and {rows_were((~kept).sum())} left out. "
            "The p-values are therefore approximate."
        )
    return Design(design, units, kept, is_thinned=not kept.all())


def _per_unit(values: Ints, units: Ints, names: list[Any], complaint: str) -> Ints:
    per_unit = per_code(units, values)
    clashes = per_unit[units] != values
    if clashes.any():
        raise ValueError(f"Group {names[units[clashes.argmax()]]!r} {complaint}")
    return per_unit


def sizes_differ(design: UnitDesign, rng: np.random.Generator) -> bool:
    """Test whether the level or the spread of the log sizes depends on the class."""
    unweighted = UnitDesign(design.labels, design.strata, np.ones_like(design.sizes))
    level = unweighted.centre(np.log(design.sizes)[:, None])
    features = np.hstack([level, unweighted.centre(level**2)])
    scale = features.std(axis=0)
    if scale[0] < 1e-9:
        return False
    features = features[:, scale > 1e-9] / scale[scale > 1e-9]
    batch_size = next(slices(_SIZE_CHECK_RESAMPLES + 1, len(level), 2**22)).stop
    gaps = np.concatenate(
        [
            sum((features.T @ (batch == c)) ** 2 for c in range(design.n_classes))
            for batch in design.batches(_SIZE_CHECK_RESAMPLES, rng, batch_size)
        ],
        axis=1,
    ).max(axis=0)
    return bool(np.mean(gaps >= gaps[0] * (1 - 1e-9)) <= _SIZE_CHECK_LEVEL)


def warn_if_alpha_is_out_of_reach(
    design: UnitDesign, n_resamples: int, alpha: float, *, one_sided: bool = False
) -> None:
    """Warn when no data could give a p-value of `alpha` or less."""
    if (smallest := design.smallest_pvalue(one_sided)) > alpha:
        warn_user(
            f"Too few labelings exist ({design.n_labelings:,.0f}) to reach "
            f"alpha={alpha}: the p-value cannot go below "
            f"{smallest:.3g}. More rows, groups or pairs are needed."
        )
    elif (smallest := 1 / (n_resamples + 1)) > alpha:
        warn_user(
            f"n_resamples={n_resamples} gives too few labelings to reach "
            f"alpha={alpha}: the p-value cannot go below {smallest:.3g}.",
            UserWarning,
        )


def effective_sizes(weights: Floats, labels: Ints) -> Floats:
    """Return Kish's effective sample size for each sample."""
    return np.bincount(labels, weights) ** 2 / np.bincount(labels, weights**2)


def effective_groups(weights: Floats, labels: Ints, groups: Ints | None) -> Floats:
    """Do the same for the groups of each sample, or for its rows without any."""
    if groups is None:
        return effective_sizes(weights, labels)
    parts = pair_codes(groups, labels)
    return effective_sizes(np.bincount(parts, weights) * 1.0, per_code(parts, labels))


def normalised(weights: Floats, labels: Ints) -> Floats:
    """Scale each sample's weights so that they add up to its effective size."""
    largest = np.zeros(labels.max() + 1)
    np.maximum.at(largest, labels, weights)
    if not largest.all():
        raise ValueError("No stratum holds rows of every sample that have any weight.")
    weights = weights / largest[labels]
    weights[weights < 1e-12] = 0
    factors = effective_sizes(weights, labels) / np.bincount(labels, weights)
    return np.asarray(weights * factors[labels])


def overlap_weights(propensities: Floats, labels: Ints) -> Floats:
    """Weigh a row more the more likely it was to be in the other samples, as Li does.

    The weight is 0 where some sample has no chance.
    """
    inverses = 1 / np.maximum(propensities, 1e-300)
    return np.asarray(inverses[np.arange(len(labels)), labels] / inverses.sum(axis=1))


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Tell whether all rows with one `inner` code have the same `outer` one."""
    return bool((per_code(inner, outer)[inner] == outer).all())


def design_of(
    labels: Ints,
    groups: Ints | None,
    strata: Ints | None,
    rng: np.random.Generator,
    *,
    thin: bool = True,
) -> Design:
    """Permute the groups if each lies in one sample and stratum, or else bootstrap."""
    cells = labels if strata is None else pair_codes(strata, labels)
    if groups is None or is_nested(groups, cells):
        return read_design(labels, groups, strata, rng, thin=thin)
    weights, no_terms = np.ones(len(labels)), np.empty((len(labels), 0))
    return weighted_design(labels, weights, no_terms, strata, [groups])


def weighted_design(
    labels: Ints,
    weights: Floats,
    basis: Floats,
    strata: Ints | None,
    groupings: Sequence[Ints],
) -> Design:
    """Return the design in which each row is a unit, and strata have become weights."""
    n_rows, weights = len(labels), normalised(weights, labels)
    if strata is not None:
        n_strata = strata.max() + 1
        totals = np.zeros((n_strata, labels.max() + 1))
        np.add.at(totals, (strata, labels), weights)
        weights = normalised(weights * overlap_weights(totals[strata], labels), labels)
        by_stratum = membership(strata, n_strata, np.float64, weights)
        means = by_stratum @ basis / np.maximum(by_stratum.sum(axis=1), 1e-300)[:, None]
        basis = basis - means[strata]
        if n_strata <= _MOST_STRATA_AS_TERMS and (totals.min(axis=1) > 2).any():
            basis = np.column_stack([basis, strata[:, None] == np.arange(n_strata)])
        else:
            groupings = [*groupings, strata]
    widest: list[Ints] = []
    for codes in sorted(groupings, key=np.max):
        if not any(is_nested(codes, wider) for wider in widest):
            widest.append(codes)
    return Design(
        UnitDesign(labels, 0 * labels, np.ones(n_rows, np.intp)),
        np.arange(n_rows),
        weights > 0,
        Weighting(weights, basis, np.array(widest, np.intp).reshape(-1, n_rows).T),
    )


def relabelled(rows: Design, labels: Ints, scores: Floats | None = None) -> Design:
    """Return a design with other `labels` by row, which agree within each unit."""
    by_unit = per_code(rows.units, labels)
    return replace(rows, design=replace(rows.design, labels=by_unit, scores=scores))


def weighted_bins(
    rows: Design, rng: np.random.Generator
) -> tuple[Weighting, UnitDesign, Ints]:
    """Put many weighted rows into bins, which need only be independent of each other.

    Return the weighting with its groups merged at random until they fit in bins, the
    bins' design, and each row's bin.
    """
    assert rows.weighting is not None
    merged = rows.weighting.groupings.copy()
    cells = labels = rows.labels[rows.kept]
    for codes in merged.T:
        most = round(_MOST_CROSSED ** (1 / merged.shape[1]))
        codes[:] = rng.permutation(codes.max() + 1)[codes] % min(most, _BINS_PER_SAMPLE)
        cells = pair_codes(cells, codes[rows.kept])
    # Few groups are cut into several bins, so that the regression has enough of those.
    per_cell = max(_BINS_PER_SAMPLE * (rows.design.n_free + 1) // (cells.max() + 1), 1)
    bins = np.zeros(len(rows.kept), np.intp)
    bins[rows.kept] = used = pair_codes(cells, ranks_within(cells, rng) % per_cell)
    of_bins = per_code(used, labels)
    design = UnitDesign(of_bins, np.zeros_like(of_bins), np.bincount(used))
    return rows.weighting._replace(groupings=merged), design, bins
