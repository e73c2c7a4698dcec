"""The rows that a cross-fitted classifier gives to the second table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import _limits as limits
from ..._core.equality import scramble
from ..._features.cells import Cells
from ..._features.slices.base import Slice
from ..._features.slices.copies import Copies
from ..._features.tallies import FEWEST_ROWS, Tallied
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from ..classifier.bins import Codes, ColumnBins
from ..classifier.discriminants import Discriminant, fit_discriminants
from ..classifier.screens import Parity
from ..classifier.trees import BinnedTrees
from .base import CROSS_FIT_VARIANCE, Found, ceiling_of, histogram, stacked

# More folds would take longer, and learn from only a few more rows.
_FOLDS = 4
# A classifier needs this many rows of each table, as those of the effect size do.
FEWEST_TO_LEARN = 50
# A description names so many columns, if they have this share of the top importance.
_NAMED, _LEAST_IMPORTANCE = 3, 0.1

_Model = BinnedTrees | Parity | Discriminant


def _folds(cells: Cells) -> tuple[Ints, Ints]:
    """Return each row's fold, which its cells decide, and how often the row occurs."""
    hashes = scramble(Copies(()).hashes(cells))
    _, at, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return (hashes % np.uint64(_FOLDS)).astype(np.intp), counts[at]


@stored("Region")
@dataclass(frozen=True, eq=False)
class Region(Slice):
    """The rows that favour the second table, each by the model that never saw it.

    A row's cells decide its fold, so the mask is cross-fitted in the tested tables too.
    `columns` are those that matter most, but the `models` read all. If it `is_diffuse`,
    the others together matter more.
    """

    bins: ColumnBins
    models: Sequence[_Model]
    is_diffuse: bool

    kind = "region"

    def rows(self, cells: Cells) -> Bools:
        return self.inside(self.bins(cells), _folds(cells)[0])

    def inside(self, codes: Codes, folds: Ints) -> Bools:
        """Mark the rows that their folds' models give to the second table."""
        flags = np.zeros(len(folds), bool)
        for fold, model in enumerate(self.models):
            own = np.ascontiguousarray(codes[:, folds == fold])
            flags[folds == fold] = model.scores(own) > 0
        return flags

    def name(self, schema: Schema) -> str:
        *first, last = map(schema.name, self.columns)
        names = f"{', '.join(first)} and {last}" if first else last
        how = "many columns, such as " if self.is_diffuse else ""
        return f"rows that a classifier picks by {how}{names}"


class RegionSearch:
    """Fits trees and discriminants to some `rows`, and counts them in all."""

    def __init__(
        self, pilot: Tallied, rows: Cells, labels: Ints, rng: np.random.Generator
    ) -> None:
        self._bins = bins = ColumnBins.of(pilot)
        codes, (by_cells, repeats), is_second = bins(rows), _folds(rows), labels == 1
        # A common row must be spread over the folds, or no model could learn of it.
        drawn = rng.integers(_FOLDS, size=len(rows))
        folds = np.where(repeats < FEWEST_ROWS, by_cells, drawn)
        trainings = [folds != fold for fold in range(_FOLDS)]
        fitted: list[Sequence[_Model]] = []
        if all(len(np.unique(labels[own])) == 2 for own in trainings):
            fits = [
                BinnedTrees.fit(codes[:, own], is_second[own], bins)
                for own in trainings
            ]
            trees, parities = zip(*fits, strict=True)
            fitted = [parities] * any(own.start for own in parities) + [trees]
            fitted += fit_discriminants(codes, is_second, trainings, bins)
        pilot.covered(
            "columns for the trees", limits.CLOSENESS_TREE_COLUMNS, len(codes)
        )
        self._rules = [_region(bins, own, codes) for own in fitted]
        self._correction = self._inside(codes, folds, labels)
        self._correction -= self._inside(codes, by_cells, labels)

    def _inside(self, codes: Codes, folds: Ints, labels: Ints) -> Floats:
        flags = (rule.inside(codes, folds).astype(np.intp) for rule in self._rules)
        return stacked([histogram(own, labels, 2)[:, 1] * 1.0 for own in flags])

    def count(self, cells: Cells, labels: Ints) -> Floats:
        return self._inside(self._bins(cells), _folds(cells)[0], labels)

    def find(self, sums: Floats, sizes: Floats, z: float) -> Found:
        shares = (sums + self._correction) / sizes
        # A region that favours the wrong table is noise, or learned from near copies.
        shares[:, shares[1] < shares[0]] = shares.mean(axis=0)[shares[1] < shares[0]]
        ceiling = ceiling_of(shares, sizes, z, _FOLDS)
        log_tries = np.log(max(len(self._rules), 1))
        return Found(self._rules, shares, sizes, ceiling, log_tries, CROSS_FIT_VARIANCE)


def _region(bins: ColumnBins, models: Sequence[_Model], codes: Codes) -> Region:
    importances = np.sum([model.importances(codes) for model in models], axis=0)
    first = np.argsort(-importances, kind="stable")[:_NAMED]
    first = first[importances[first] >= _LEAST_IMPORTANCE * importances.max()]
    is_diffuse = bool(importances[first].sum() <= importances.sum() / 2)
    return Region(tuple(first.tolist()), bins, models, is_diffuse)
