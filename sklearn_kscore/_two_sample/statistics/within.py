"""Statistics for changes that differ between strata, or along a covariate."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ... import _limits as limits
from ..._core.matrices import dense
from ..._core.permutation.labelings import membership
from ..._core.permutation.sums import Labelings, chi2_as_square, soft_maximum
from ..._features.context import Split, Within
from ..._features.maps import Encoded
from ..._features.moments import Location, Ranks, Spread
from ..._input.reading.tables import Table
from ..._report.findings.rows import Candidate
from ..._typing import Floats
from .base import Statistic
from .bayes_factors import square_as_log_bayes_factor
from .workspace import Totals, Workspace, pooled_squares

# The features of the pilot's rows, a budget of time and memory.
_MOST_CELLS = 2**22
# The prior weight of all pairs in the search, a quarter of that of the single columns.
_WEIGHT = 3
# The witness drops the pairs whose gap is below this share of the largest.
_STRONGEST = 0.5


class CellContrasts:
    """Each column's location and spread, summed within every cell of the context.

    `totals` is None if there is no context, or if all its cells are too small. The
    object is also the witness that weighs each cell's features by their own gaps.
    """

    complexity = 12

    def __init__(self, space: Workspace) -> None:
        self.totals: Totals | None = None
        pilot, layout, context = space.pilot, space.layout, space.context
        splits = list(context.splits()) if context else []
        if not (context and splits and pilot.values(Encoded).shape[1]):
            return
        sources = pilot.fitted(Encoded).encoder.sources
        sources = np.r_[sources, sources[pilot.fitted(Ranks).graded]]
        width = min(
            len(sources), _MOST_CELLS // len(pilot), limits.CHANGES_WITHIN_STRATA // 2
        )
        parts = (dense(pilot.values(kind)[:, :width]) for kind in (Location, Spread))
        values = np.hstack(list(parts))[:, :width].astype(np.float64)
        weights = np.ones(len(pilot)) if layout.weights is None else layout.weights
        if context.basis is not None:
            # Residuals keep the test valid if either the propensity model or this
            # regression is right.
            basis = np.column_stack([np.ones(len(pilot)), context.basis])
            weighted = basis.T * weights
            values -= (
                basis @ np.linalg.lstsq(weighted @ basis, weighted @ values, 1e-10)[0]
            )
        spreads = values.std(axis=0)
        values /= np.where(spreads > 1e-6, spreads, np.inf)

        self._values, self._sources, self._weights = values, sources[:width], weights
        self._splits = _affordable(splits, limits.CHANGES_WITHIN_STRATA // width)
        self._cells = [cell for split in self._splits for cell in split.cells]
        n_cells = sum(len(split.cells) for split in splits)
        if width < len(sources) or len(self._cells) < n_cells:
            pilot.left_out.append(
                f"{len(self._cells) * width:,} of {n_cells * len(sources):,} changes "
                "within strata or ranges of covariates"
            )
        n_units, sums = len(layout.design.labels), []
        for split in self._splits:
            size, in_cells = len(split.cells), weights * (split.of_rows >= 0)
            places = layout.units * size + np.maximum(split.of_rows, 0)
            adder = membership(places, n_units * size, np.float64, in_cells)
            by_unit = (adder @ self._centred(split)).reshape(n_units, -1)
            sums.append(by_unit.astype(pilot.dtype))
        self.totals = space.totals_of(np.hstack(sums))
        self._starts = np.cumsum([0, *(len(s.cells) for s in self._splits[:-1])])
        varies = self.totals.sums.variances.any(axis=0).reshape(-1, width)
        n_varying = np.add.reduceat(varies * 1.0, self._starts)
        self._df = np.maximum(n_varying, 1) * layout.design.n_free
        self._log_prior = float(np.log(_WEIGHT / varies.size))

    def _centred(self, split: Split) -> Floats:
        places = split.of_rows + 1
        adder = membership(places, len(split.cells) + 1, np.float64, self._weights)
        means = adder @ self._values / np.maximum(adder.sum(axis=1), 1e-300)[:, None]
        return np.asarray(self._values - means[places])

    def pool_cells(self, squares: Floats) -> Floats:
        """Add each feature's squared z-scores over the cells of each split."""
        by_cell = squares.reshape(len(self._cells), -1, squares.shape[1])
        chi2 = np.add.reduceat(by_cell, self._starts, dtype=np.float64)
        pooled = chi2_as_square(chi2, self._df[:, :, None])
        return soft_maximum(pooled.reshape(-1, squares.shape[1]))

    def evidence(self, batch: Labelings) -> Floats:
        """Return the evidence for each pair of a cell and a feature."""
        assert self.totals is not None
        squares = batch.single_squares(self.totals.sums)
        return square_as_log_bayes_factor(squares) + self._log_prior

    def candidates(self, batch: Labelings, least: float) -> Iterator[Candidate]:
        """Yield what has the `least` evidence under a batch's first labeling."""
        evidence = self.evidence(batch)[:, 0].reshape(len(self._cells), -1)
        for i, k in np.argwhere(evidence >= least).tolist():
            cell = self._cells[i]
            rule = Within((cell.subject, int(self._sources[k])), cell)
            yield Candidate(rule, float(evidence[i, k]), self._log_prior)

    def __call__(self, contrasts: Floats) -> Floats:
        cells = []
        for split in self._splits:
            values = self._centred(split)
            for i in range(len(split.cells)):
                rows = np.flatnonzero(split.of_rows == i)
                gaps = values[rows].T @ contrasts[rows] / np.sqrt(len(rows))
                cells.append((rows, values[rows], gaps))
        least = _STRONGEST * np.max([np.abs(g).max(axis=0) for *_, g in cells], axis=0)
        scores = np.zeros(contrasts.shape)
        for rows, inside, gaps in cells:
            scores[rows] += (
                inside @ (gaps * (np.abs(gaps) >= least)) / np.sqrt(len(rows))
            )
        return scores

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        """Give the other rows a score of 0, since their cells are not at hand."""
        return partial(_zeros, contrasts.shape[1])


def _zeros(width: int, table: Table) -> Floats:
    return np.zeros((len(table), width))


def _affordable(splits: list[Split], room: int) -> list[Split]:
    """Share the room for cells evenly among the splits, and keep their largest."""
    splits, kept = sorted(splits, key=lambda split: len(split.cells))[: room // 2], []
    for i, (cells, of_rows) in enumerate(splits):
        size = min(len(cells), room // (len(splits) - i))
        kept.append(Split(cells[:size], np.where(of_rows < size, of_rows, -1)))
        room -= size
    return kept


def within_many(space: Workspace) -> Statistic | None:
    """A change in a few columns, in whichever direction each stratum takes."""
    contrasts = space.once(CellContrasts)
    return pooled_squares(space, contrasts.totals, contrasts.pool_cells, [contrasts])


def within_few(space: Workspace) -> Statistic | None:
    """A change in a few columns of a few strata."""
    return pooled_squares(space, space.once(CellContrasts).totals, soft_maximum)
