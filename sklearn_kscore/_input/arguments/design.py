"""Turn labels, groups and strata into a permutation design, and warn of its limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.memory import slices
from ..._core.permutation.labelings import Design, ranks_within
from ..._format import rows_were
from ..._typing import Bools, Ints
from ...exceptions import DataWarning
from ..notes import warn_user
from .ids import read_ids

# The test for unequal group sizes has this generous level, a convention. A miss causes
# false alarms, while needless thinning only costs power.
_SIZE_CHECK_LEVEL = 0.1
_SIZE_CHECK_RESAMPLES = 199


@dataclass(frozen=True)
class RowDesign:
    """A design, each row's unit in it, and which rows take part after thinning."""

    design: Design
    units: Ints
    kept: Bools

    @property
    def labels(self) -> Ints:
        """Each row's class."""
        return self.design.labels[self.units]

    def take(self, rows: Ints) -> "RowDesign":
        """Return the design of some rows, with the units numbered as they first appear.

        `rows` must hold all kept rows of each of its units. If it is in random order,
        the units' numbers then say nothing about their labels.
        """
        old, first, units = np.unique(
            self.units[rows], return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        kept = np.ones(len(rows), dtype=bool)
        return RowDesign(self.design.take(old[order]), np.argsort(order)[units], kept)


def read_design(
    labels: Ints,
    groups: Any,
    strata: Any,
    rng: np.random.Generator,
    *,
    thin: bool = True,
) -> RowDesign:
    """Check `groups` and `strata` against the classes, and thin groups if need be."""
    n_rows = len(labels)
    kept = np.ones(n_rows, dtype=bool)
    row_strata: Ints = np.zeros(n_rows, dtype=np.intp)
    if strata is not None:
        row_strata = read_ids(strata, n_rows, "strata")[0]
    if groups is None:
        design = Design(labels, row_strata, np.ones(n_rows, dtype=np.intp))
        return RowDesign(design, np.arange(n_rows), kept)

    units, names = read_ids(groups, n_rows, "groups")
    spans_samples = (
        "has rows in more than one sample. A group moves between samples as a whole. "
        "For pairs, or repeated measures of one subject, pass it as strata instead; "
        "if the samples merely reuse the same names, make the names distinct."
    )
    spans_strata = "has rows in more than one stratum. Each group must lie within one."
    design = Design(
        _per_unit(labels, units, names, spans_samples),
        _per_unit(row_strata, units, names, spans_strata),
        np.bincount(units),
    )
    if thin and sizes_differ(design, rng):
        smallest = np.full(len(design.counts), n_rows)
        np.minimum.at(smallest, design.strata, design.sizes)
        design = Design(design.labels, design.strata, smallest[design.strata])
        kept = ranks_within(units, rng) < design.sizes[units]
        warn_user(
            "Group sizes differ between the samples, which would cause false alarms. "
            f"The groups were thinned at random to a common size: {kept.sum():,} of "
            f"{n_rows:,} rows are tested, and {rows_were((~kept).sum())} left out. "
            "The p-values are therefore approximate."
        )
    return RowDesign(design, units, kept)


def _per_unit(values: Ints, units: Ints, names: list[Any], complaint: str) -> Ints:
    per_unit = np.empty(len(names), dtype=np.intp)
    per_unit[units] = values
    clashes = per_unit[units] != values
    if clashes.any():
        raise ValueError(f"Group {names[units[clashes.argmax()]]!r} {complaint}")
    return per_unit


def sizes_differ(design: Design, rng: np.random.Generator) -> bool:
    """Test whether the level or the spread of the log sizes depends on the class."""
    unweighted = Design(design.labels, design.strata, np.ones_like(design.sizes))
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
    design: Design, n_resamples: int, alpha: float, *, one_sided: bool = False
) -> None:
    """Warn when no data could give a p-value of `alpha` or less."""
    smallest = design.smallest_pvalue(one_sided)
    if smallest > alpha:
        message = (
            f"Too few labelings exist ({design.n_labelings:,.0f}) to reach "
            f"alpha={alpha}: the p-value cannot go below "
            f"{smallest:.3g}. More rows, groups or pairs are needed."
        )
    elif 1 / (n_resamples + 1) > alpha:
        message = (
            f"n_resamples={n_resamples} gives too few labelings to reach "
            f"alpha={alpha}: the p-value cannot go below {1 / (n_resamples + 1):.3g}."
        )
    else:
        return
    warn_user(message, DataWarning if smallest > alpha else UserWarning)
