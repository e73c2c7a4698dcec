"""The rows that a cross-fitted classifier gives to the second table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from .._core.columns import commonest
from .._design.units import find_units
from .._features.cells import Cells
from .._features.slices.base import Slice
from .._features.slices.copies import Copies
from .._features.tallies import FEWEST_ROWS
from .._format import format_list
from .._input.reading.alignment import drop_unused_levels
from .._input.reading.tables import Schema, Table
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .._witnesses.classifiers import Classifier, Witnesses, score_table
from .._witnesses.folds import out_of_fold, sample_folds, training_contrasts
from .bounds import CROSS_FIT_VARIANCE, BestFilters, ceiling_of, gaps_of

# More folds would take longer, and learn from only a few more rows.
_FOLDS = 4
# Near the margin the signal is weak, so a ridge damps the noise of the small leaves.
_RIDGE = 20
# A description names so many columns, if they have this share of the top importance.
_NAMED, _LEAST_IMPORTANCE = 3, 0.1
# So many rows tell which columns matter.
_NAMING_ROWS = 200


@stored("FoldLookup")
@dataclass(frozen=True, eq=False)
class FoldLookup:
    """Finds a learned row's fold again by its hash, and gives any other row some fold.

    The hashes between two `edges` have one of the `folds`. The edges lie at random
    between the rows' hashes, so they do not tell whether a row was learned.
    """

    edges: Ints
    folds: Ints

    @classmethod
    def of(cls, cells: Cells, folds: Ints, rng: np.random.Generator) -> "FoldLookup":
        """Record the `folds` of some rows. Equal rows get that of the first."""
        hashes, first = np.unique(_hashes(cells), return_index=True)
        edges = rng.integers(hashes[:-1], hashes[1:])
        return cls(edges, folds[first].astype(np.uint8))

    def __call__(self, cells: Cells) -> Ints:
        return self.folds[np.searchsorted(self.edges, _hashes(cells))]


def _hashes(cells: Cells) -> Ints:
    return Copies(()).hashes(cells).view(np.int64)


@stored("Region")
@dataclass(frozen=True, eq=False)
class Region(Slice):
    """The rows that favour the second table, each by the classifier that never saw it.

    The mask is therefore cross-fitted in the tested tables too. `columns` are those
    that matter most. If it `is_diffuse`, the others together matter more.
    """

    fold_of: FoldLookup
    classifiers: Sequence[Classifier]
    is_diffuse: bool

    kind = "region"

    def rows(self, cells: Cells) -> Bools:
        return _inside([self.classifiers], cells.table, self.fold_of(cells))[:, 0]

    def name(self, schema: Schema) -> str:
        names = format_list([schema.name(j) for j in self.columns])
        how = "many columns, such as " if self.is_diffuse else ""
        return f"rows that a classifier picks by {how}{names}"


def _inside(fits: Sequence[Sequence[Classifier]], table: Table, folds: Ints) -> Bools:
    """Mark the rows of each witness's region, given its classifier for each fold."""
    if not len(table):
        return np.empty((0, len(fits)), bool)

    def predict(fold: int, rows: Ints) -> Floats:
        return score_table([by_fold[fold] for by_fold in fits], table.take(rows))

    return out_of_fold(predict, folds) > 0


def _units(table: Table) -> Ints:
    """Keep copies together, unless they are so many that their share is a filter."""
    units = find_units(table)
    is_common = np.bincount(units.distinct)[units.distinct] >= FEWEST_ROWS
    ids = np.where(is_common, len(table) + np.arange(len(table)), units.ids)
    return np.unique(ids, return_inverse=True)[1]


class RegionSearch:
    """Fits every witness to some shuffled rows, and counts its region in all rows."""

    def __init__(self, cells: Cells, labels: Ints, rng: np.random.Generator) -> None:
        table = cells.table
        # The search is sent to workers, so it keeps only a few rows.
        self._some = drop_unused_levels(table.take(slice(_NAMING_ROWS)))
        folds = sample_folds(_units(table), labels, rng, _FOLDS)
        contrasts = training_contrasts(labels - 0.5, folds[:, None] != range(_FOLDS))
        witnesses = Witnesses(table)
        trees = witnesses.trees(int(rng.integers(2**31)), l2_regularization=_RIDGE)
        self._fits = [
            [witness.fit(contrast) for contrast in contrasts.T]
            for witness in chain([witnesses.parity(), trees], witnesses.discriminants())
        ]
        # A common row is dealt into several folds, of which the lookup knows only one.
        self._fold_of = FoldLookup.of(cells, folds, rng)
        looked_up = self._fold_of(cells)
        at = np.flatnonzero(looked_up != folds)
        self._correction = self._count(table.take(at), labels[at], folds[at])
        self._correction -= self._count(table.take(at), labels[at], looked_up[at])

    def _count(self, table: Table, labels: Ints, folds: Ints) -> Floats:
        return np.asarray(np.eye(2)[labels].T @ _inside(self._fits, table, folds))

    def count(self, cells: Cells, labels: Ints) -> Floats:
        return self._count(cells.table, labels, self._fold_of(cells))

    def find(self, sums: Floats, sizes: Floats, z: float) -> BestFilters:
        shares = (sums + self._correction) / sizes
        # A region that favours the wrong table is noise, or learned from near copies.
        is_reversed = shares[1] < shares[0]
        shares[:, is_reversed] = shares[:, is_reversed].mean(axis=0)
        best, ceiling = gaps_of(shares).argmax(), ceiling_of(shares, sizes, z, _FOLDS)
        rules, log_tries = [self._region(self._fits[best])], np.log(len(self._fits))
        shares = shares[:, [best]]
        return BestFilters(rules, shares, sizes, ceiling, log_tries, CROSS_FIT_VARIANCE)

    def _region(self, classifiers: Sequence[Classifier]) -> Region:
        importances = np.sum([c.importances(self._some) for c in classifiers], axis=0)
        first = commonest(importances, _NAMED, _LEAST_IMPORTANCE * importances.max())
        is_diffuse = bool(importances[first].sum() <= importances.sum() / 2)
        return Region(tuple(first.tolist()), self._fold_of, classifiers, is_diffuse)
