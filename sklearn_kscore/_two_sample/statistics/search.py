"""All that a finding could be, on one scale, so that one maximum adjusts it."""

from collections.abc import Iterator

import numpy as np

from ..._core.permutation.sums import Labelings
from ..._features.maps import Encoded
from ..._features.moments import Location, Products, Ranks, Shape, Spread
from ..._features.rules import (
    Correlation,
    LocationChange,
    ShapeChange,
    Share,
    SpreadChange,
)
from ..._report.findings.rows import Candidate
from ..._typing import Floats, Ints
from .bayes_factors import square_as_log_bayes_factor
from .slices import NO_EVIDENCE, Scan
from .within import CellContrasts
from .workspace import Workspace

# The prior weight of all these, beside that of the slices.
_WEIGHT = 12
# The prior weight of all correlations, beside that of the slices. It is empirical.
_PAIRS_WEIGHT = 1.5


class ColumnSearch:
    """The evidence on each column's location, spread and shape, with its log prior.

    `tested` lists the columns that have any evidence: those that vary.
    """

    width = 1

    def __init__(self, space: Workspace) -> None:
        pilot = space.pilot
        self.space, self.tolerance = space, 10 * pilot.tie_tolerance
        self.tested: Ints = np.empty(0, np.intp)
        self._has_numbers = bool(pilot.values(Encoded).shape[1])
        if not self._has_numbers:
            return
        self._shape, ranks = pilot.fitted(Shape), pilot.fitted(Ranks)
        self._totals = [space.totals(kind) for kind in (Location, Spread, Shape)]
        sources = pilot.fitted(Encoded).encoder.sources
        n_graded = sum(totals is not None for totals in self._totals[1:])
        self._sources = np.r_[sources, np.tile(sources[ranks.graded], n_graded)]
        # An indicator has no location to speak of: the share of some value changed.
        self._kinds = np.full(len(self._sources), Share, dtype=object)
        self._kinds[ranks.graded] = LocationChange
        if ranks.ranker is not None:
            kinds = np.array([SpreadChange, ShapeChange][:n_graded])
            self._kinds[len(sources) :] = kinds.repeat(len(ranks.graded))
        tested, owners, n_tests = np.unique(
            self._sources, return_inverse=True, return_counts=True
        )
        self.tested = self._columns = tested
        # Round r holds the r-th statistic of every column that has that many.
        order, starts = np.argsort(owners, kind="stable"), n_tests.cumsum() - n_tests
        self._rounds = [
            (np.flatnonzero(n_tests > r), order[starts[n_tests > r] + r])
            for r in range(n_tests.max(initial=0))
        ]
        priors = _WEIGHT / len(tested) / n_tests
        self._log_priors: Floats = np.log(priors).astype(pilot.dtype)
        self._owners = owners

    def _squares(self, batch: Labelings) -> Floats:
        parts = [batch.single_squares(t.sums) for t in self._totals if t is not None]
        if self._totals[-1] is not None:
            parts[-1] = self._shape.by_column(parts[-1])
        return np.concatenate(parts)

    def __call__(self, batch: Labelings) -> Floats:
        """Return the most evidence for each tested column, and last for the rest."""
        top = np.full((len(self.tested) + 1, len(batch)), NO_EVIDENCE)
        if self._has_numbers:
            squares = self._squares(batch)
            largest = squares[self._rounds[0][1]]
            for columns, rows in self._rounds[1:]:
                largest[columns] = np.maximum(largest[columns], squares[rows])
            evidence = square_as_log_bayes_factor(largest) + self._log_priors[:, None]
            top[np.searchsorted(self.tested, self._columns)] = evidence
        return top

    def candidates(self, batch: Labelings, least: float) -> Iterator[Candidate]:
        """Yield what has the `least` evidence under a batch's first labeling."""
        if not self._has_numbers:
            return
        priors = self._log_priors[self._owners]
        evidence = square_as_log_bayes_factor(self._squares(batch)[:, 0]) + priors
        for at in np.flatnonzero(evidence >= least):
            rule = self._kinds[at]((int(self._sources[at]),))
            yield Candidate(rule, float(evidence[at]), float(priors[at]))


class Search(ColumnSearch):
    """Adds slices, changes within strata, and correlations of two numbers."""

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        pilot = space.pilot
        self._pair_totals = space.totals(Products) if self._has_numbers else None
        cells = space.once(CellContrasts)
        self._within = cells if cells.totals else None
        # The scan comes last, since its pass over the rows sums those features too.
        self._scan = space.once(Scan)
        owners = self._scan.owners
        self.tested = np.union1d(self.tested, owners[owners >= 0])
        if self._pair_totals is not None:
            pairs = pilot.fitted(Products).correlations.pairs
            self._is_named = np.isin(pairs, pilot.fitted(Ranks).graded).all(axis=1)
            self._pairs = pilot.fitted(Encoded).encoder.sources[pairs[self._is_named]]
            self._pair_prior = float(np.log(_PAIRS_WEIGHT / max(len(self._pairs), 1)))
        self._places = np.where(owners >= 0, np.searchsorted(self.tested, owners), -1)
        self.width = max(self._scan.width, len(self.tested) + 1)
        if cells.totals:
            self.width = max(self.width, len(cells.totals.sums))

    def __call__(self, batch: Labelings) -> Floats:
        top = super().__call__(batch)
        if self._pair_totals is not None:
            top[-1] = self._pair_evidence(batch).max(axis=0, initial=NO_EVIDENCE)
        if self._within:
            top[-1] = np.maximum(top[-1], self._within.evidence(batch).max(axis=0))
        at, labelings, evidence = self._scan.hits(batch)
        np.maximum.at(top.ravel(), self._places[at] * len(batch) + labelings, evidence)
        return top

    def _pair_evidence(self, batch: Labelings) -> Floats:
        assert self._pair_totals is not None
        squares = batch.single_squares(self._pair_totals.sums)[self._is_named]
        return square_as_log_bayes_factor(squares) + self._pair_prior

    def candidates(self, batch: Labelings, least: float) -> Iterator[Candidate]:
        scan = self._scan
        at, labelings, evidence = scan.hits(batch)
        kept = (labelings == 0) & (evidence >= least)
        for i, strength in zip(at[kept].tolist(), evidence[kept].tolist(), strict=True):
            prior = float(scan.log_priors[i])
            yield Candidate(scan.rules[i], strength, prior, share=scan.share_of(i))
        yield from super().candidates(batch, least)
        if self._within:
            yield from self._within.candidates(batch, least)
        if self._pair_totals is not None:
            evidence = self._pair_evidence(batch)[:, 0]
            for i in np.flatnonzero(evidence >= least).tolist():
                rule = Correlation(tuple(self._pairs[i].tolist()))
                yield Candidate(rule, float(evidence[i]), self._pair_prior)
