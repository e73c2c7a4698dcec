"""The training rows with their copies merged, and random draws from them."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from .._core.permutation.labelings import membership
from .._design.units import RowUnits, Target, find_units, pair_codes
from .._input.reading.tables import Table
from .._typing import Floats, Ints

# Counts of repeats are spelled out into at most this many rows, unless the table is
# longer: a time budget.
_MOST_SPELLED_OUT = 20_000
# Among rows that do not repeat, a common one is cut into this many parts. Each of three
# or five folds then has some, and they do not crowd out the other rows.
_PARTS_OF_COMMON = 15


@dataclass(frozen=True)
class Observations:
    """One entry for a row and its copies, with their weight and mean target.

    Without merging, copies would suggest that the target has no noise. Repeats are no
    copies, and keep an entry each. The entries' order does not depend on the table's.

    Attributes
    ----------
    positions : where each first occurs in the table.
    weights : the sum of the weights of its copies.
    means : the mean of their class indicators, or of their numbers.
    draw_weights : each entry's weight in a random draw that balances the classes.
    distinct : a number that equal rows share.
    units : a number that the entries of one subject share.
    """

    positions: Ints
    weights: Floats
    means: Floats
    draw_weights: Floats
    distinct: Ints
    units: Ints

    @classmethod
    def of(
        cls, table: Table, target: Target, weights: Floats | None, groups: Ints | None
    ) -> tuple["Observations", Ints]:
        """Merge the rows. Also return each row's entry, or -1 if it has no weight."""
        entries = np.full(len(table), -1)
        weights = np.ones(len(table)) if weights is None else weights
        kept = np.flatnonzero(weights)
        if len(kept) < len(table):
            table, target, weights = table.take(kept), target.take(kept), weights[kept]
            groups = None if groups is None else groups[kept]
        units = find_units(table, target, weights, groups)
        merged = pair_codes(units.distinct, target.codes() * units.is_repeat)
        merged = merged if groups is None else pair_codes(merged, units.ids)
        first = np.unique(merged, return_index=True)[1]
        totals = np.bincount(merged, weights).astype(np.float64)
        shares = weights / totals[merged]
        if target.n_classes is None:
            by_entry = membership(merged, len(first), np.float64, shares)
            means = by_entry @ target.values.reshape(len(merged), -1)
        else:
            shape = len(first), target.n_classes
            means = sparse.coo_array((shares, (merged, target.values)), shape).toarray()

        n_parts = _count_parts(units, merged, first)
        parts = np.repeat(np.arange(len(first)), n_parts)
        starts = np.cumsum(n_parts) - n_parts
        turns = np.argsort(np.argsort(merged, kind="stable")) % n_parts[merged]
        entries[kept] = starts[merged] + turns
        ids, means = units.ids[first][parts], means[parts]
        if groups is None:
            is_alone = units.is_repeat[first][parts]
            ids = np.where(is_alone, len(merged) + np.arange(len(parts)), ids)
        balancing = np.ones(len(parts))
        if target.n_classes is not None:
            balancing = means @ (1 / means.sum(axis=0))
        positions, distinct = kept[first][parts], units.distinct[first][parts]
        weights, ids = (totals / n_parts)[parts], _in_order_of_appearance(ids)
        return cls(positions, weights, means, balancing, distinct, ids), entries

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Ints) -> "Observations":
        """Return some of the entries."""
        part = Observations(*(getattr(self, f.name)[rows] for f in fields(self)))
        return replace(part, units=_in_order_of_appearance(part.units))

    @property
    def has_subjects(self) -> bool:
        """Whether more than a few entries share their unit with others."""
        return bool(self.units.max() + 1 < 0.95 * len(self))

    def standardised(self, is_classes: bool) -> tuple[Floats, Floats, float]:
        """Return outputs with a total variance of about 1, and their centres and unit.

        Two classes need only the second one's indicator.
        """
        shares, means = self.weights / self.weights.sum(), self.means
        means = means[:, 1:] if is_classes and means.shape[1] == 2 else means
        centres = shares @ means
        if is_classes:
            unit = np.sqrt(centres @ (1 - centres))
        else:
            unit = deviation(means, self.weights)
        return (means - centres) / (unit or 1), centres, float(unit or 1)

    @property
    def presence(self) -> Floats:
        """The fraction of a whole row that each row counts as, from 0 to 1.

        Weights of 1 or more are whole rows. If all are small, as when they add up to
        1, the weight of a typical heavy row stands for a whole one.
        """
        shares = self.weights / self.weights.sum()
        return np.minimum(self.weights / min(1.0, shares @ self.weights), 1)

    @property
    def precisions(self) -> Floats:
        """The weights, scaled so that the geometric mean of the rows present is 1."""
        logs = np.log(self.weights)
        return np.asarray(np.exp(logs - np.average(logs, weights=self.presence)))

    @property
    def inclusion(self) -> Floats:
        """Inclusion probabilities, which follow the weights and are 1 for heavy rows.

        The top 2% of the weights are capped, or one often repeated row would crowd out
        the rest.
        """
        capped = np.minimum(self.weights, np.quantile(self.weights, 0.98))
        capped /= capped.max()
        return np.asarray(capped * (capped.sum() / (capped @ capped)) + 1e-9)

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        """Draw up to `size` rows, each of which takes part with its `presence`."""
        present = np.flatnonzero(rng.random(len(self)) < self.presence + 1e-9)
        return present[draw(self.draw_weights[present], size, rng)]


def _count_parts(units: RowUnits, merged: Ints, first: Ints) -> Ints:
    """Return how many entries each set of merged rows gets: 1, unless it is repeats."""
    is_repeat, counts = units.is_repeat[first], np.bincount(merged, units.counts)
    most = max(len(merged), _MOST_SPELLED_OUT)
    if is_repeat.mean() < 0.5:
        most = _PARTS_OF_COMMON * int(is_repeat.sum())
    rows_per_part = max(counts[is_repeat].sum() / max(most, 1), 1)
    return np.where(is_repeat, np.ceil(counts / rows_per_part), 1).astype(np.intp)


def _in_order_of_appearance(ids: Ints) -> Ints:
    _, first, codes = np.unique(ids, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def deviation(values: Floats, weights: Floats | None) -> float:
    """Return the root of the columns' total variance, for any finite values."""
    # Dividing first keeps the squares within range.
    largest = max(np.abs(values).max(), np.finfo(float).tiny)
    scaled = values / largest
    scaled -= np.average(scaled, axis=0, weights=weights)
    return float(largest * np.sqrt(np.average(scaled**2, 0, weights).sum()))


def draw(draw_weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Draw `size` positions without replacement, or all, and return them in order."""
    if size >= len(draw_weights):
        return np.arange(len(draw_weights))
    keys = rng.exponential(size=len(draw_weights)) / draw_weights
    return np.sort(np.argpartition(keys, size)[:size])


def one_row_each(units: Ints, rng: np.random.Generator) -> Ints:
    """Draw one row of every unit."""
    shuffled = rng.permutation(len(units))
    return shuffled[np.unique(units[shuffled], return_index=True)[1]]
