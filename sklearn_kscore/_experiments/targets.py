"""Turn quantities into labels that the engine can permute, and find their design.

The rows are cut into small classes of equal size. Each class has a score for the level
and for the spread of every quantity, and those scores take the place of the samples.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from .._core.columns import normal_scores, scores_within
from .._core.permutation.labelings import membership
from .._design.covariates import exact_cells, net_of
from .._design.design import is_nested, read_design, relabelled, weighted_design
from .._design.units import pair_codes
from .._sources.samples import Samples
from .._two_sample.options import Options
from .._two_sample.scheme import Scheme, covariates_of, read_rows
from .._typing import Floats, Ints
from .series import Series, blocks_or_shifts

# One quantity is halved so many times, which keeps 97% of its variance. Several are
# halved up to the second number of times, unless the rows are summed in bins.
_HALVINGS, _MOST_HALVINGS, _UNBINNED = 4, 8, 2000
# The weight of a quantity's spread beside its level, a convention.
_SPREAD_WEIGHT = 0.25


@dataclass(frozen=True)
class Quantities:
    """The `values` of some targets by row and target, and their names."""

    values: Floats
    names: tuple[str, ...]

    @property
    def weights(self) -> Floats:
        """The prior weight of each target's level, and then of each one's spread."""
        weights = np.repeat([1, _SPREAD_WEIGHT], len(self.names))
        return np.asarray(weights / weights.sum())

    def halves(self) -> Ints:
        """Mark the upper half of the first target, for what needs two samples."""
        return _classes(normal_scores(self.values[:, :1]), None, 1)


def _classes(scores: Floats, groups: Ints | None, n_halvings: int) -> Ints:
    """Halve the rows again and again, each time along their first principal axis."""
    # Ties are broken by chance, which keeps a group whole and knows nothing of X.
    chance = np.random.default_rng(len(scores)).random(len(scores))
    chance = 1e-9 * (chance if groups is None else chance[groups])
    parts: list[Ints] = [np.arange(len(scores))]
    for _ in range(n_halvings):
        halved: list[Ints] = []
        for rows in parts:
            centred = scores[rows] - scores[rows].mean(axis=0)
            axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
            keys = centred @ axis + chance[rows]
            is_upper = keys > np.median(keys)
            is_upper = is_upper if is_upper.any() else keys > keys.min()
            sides = [rows[~is_upper], rows[is_upper]]
            halved += sides if is_upper.any() else [rows]
        parts = halved
    labels = np.empty(len(scores), np.intp)
    labels[np.concatenate(parts)] = np.repeat(range(len(parts)), list(map(len, parts)))
    return labels


def _scores(normal: Floats, labels: Ints) -> Floats:
    """Return each class's level and spread, which vary as much as two equal samples."""
    sizes = np.bincount(labels)
    # Between ranks and normal scores, this suits heavy tails as well as light ones.
    levels = ndtr(normal) + normal / 6
    sums = membership(labels, len(sizes)) @ np.c_[levels, np.abs(normal)]
    means = sums / sizes[:, None]
    means -= sizes @ means / sizes.sum()
    level, spread = np.hsplit(means, 2)
    spread -= level * (sizes @ (level * spread)) / np.maximum(sizes @ level**2, 1e-300)
    deviations = np.sqrt(sizes @ means**2 / sizes.sum())
    return np.asarray(means / np.where(deviations > 1e-6, 2 * deviations, np.inf))


def scheme_of(
    samples: Samples, targets: Quantities, options: Options, series: Series | None
) -> Scheme:
    """Return the design of the test. A series without weighting is to be shifted."""
    samples, groups, strata, weights = read_rows(samples)
    values, terms = targets.values, np.empty((len(weights), 0))
    groupings, kept = [] if groups is None else [groups], weights > 0
    samples, covariates = covariates_of(samples, options)
    if covariates:
        table = covariates[0]
        if (cells := exact_cells(table, samples.row_labels(), strata)) is not None:
            samples, strata = replace(samples, strata=cells), cells
        else:
            nets = [net_of(y, table, strata, groups) for y in values.T]
            values, terms = (np.column_stack(part) for part in zip(*nets, strict=True))

    normal = scores_within(values, strata)
    is_fine = len(targets.names) > 1 and len(normal) <= _UNBINNED
    labels = _classes(normal, groups, _MOST_HALVINGS if is_fine else _HALVINGS)
    cells = labels if strata is None else pair_codes(strata, labels)
    is_plain = not terms.size and samples.weights is None
    if series:
        may_shift = is_plain and groups is strata is None
        blocks, kept = blocks_or_shifts(
            samples.tables[0], values, series.order, may_shift
        )
        if blocks is not None:
            is_plain, groupings = False, [*groupings, blocks]
    if is_plain and (groups is None or is_nested(groups, cells)):
        rows = read_design(labels, groups, strata, options.rng)
        rows = replace(rows, kept=rows.kept & kept)
    else:
        halves = _classes(normal, groups, 1)
        rows = weighted_design(halves, weights * kept, terms, strata, groupings)
    rows = relabelled(rows, labels, _scores(normal, labels))
    return Scheme(samples, rows, covariates, series.doubt if series else "")
