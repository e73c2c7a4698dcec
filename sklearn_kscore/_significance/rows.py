"""Decide what counts as one observation, and allow for covariates."""

from dataclasses import dataclass, replace

import numpy as np

from .. import _limits as limits
from .._core.columns import normal_scores, scores_within
from .._core.conditional.regression import Regression
from .._core.conditional.search import Model
from .._core.conditional.terms import Dictionary
from .._core.permutation.labelings import ranks_within
from .._core.permutation.sums import chi2_as_z
from .._core.ranking.histograms import Labelled, trends
from .._design.covariates import adjust, exact_cells, net_of
from .._design.design import Design, is_nested, read_design, relabelled, weighted_design
from .._design.interpolated import interpolated_rows
from .._design.subjects import find_subjects, likely_ids, number_subjects
from .._design.units import RowUnits, Target, find_units, pair_codes
from .._input.arguments.supervised import with_numbers
from .._input.notes import warn_user
from .._input.reading.alignment import dense_columns
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints

# More classes than this are split in two at random as often, a time budget.
_MOST_OUTPUTS = 12
# The share of the level for a quantity's spread, beside its location: a convention.
_SPREAD = 0.1
# Equal rows are copies if chance would give them all one target this seldom.
_BY_CHANCE = 1e-6
# Residuals cluster by subject from this z on. A miss costs more than a false alarm.
_CLUSTERED = 1.5


@dataclass(frozen=True)
class TestedRows:
    """A table, its labels, and the `units` of rows that depend on each other, if any.

    With `terms`, the labels are compared once those are regressed out, and the rows
    have `balancing` weights.
    """

    table: Table
    data: Labelled
    units: Ints | None
    terms: Floats | None = None
    balancing: Floats | None = None

    @property
    def target(self) -> Target:
        """The classes or the numbers."""
        data = self.data
        if data.numbers is None:
            return Target(data.labels, len(data.totals))
        return Target(data.numbers, None)

    def without_copies(self, rng: np.random.Generator) -> "TestedRows":
        """Keep one of each set of copies, and make near copies one unit.

        Rows that were interpolated between others are dropped.
        """
        if not self.data.is_ordered:
            is_real = ~interpolated_rows(self.data.values, self.data.labels)
            self = self._only(is_real, self.units)
        data, target = self.data, self.target
        found = find_units(self.table, target, None, self.units)
        is_kept = found.is_repeat & ~_is_oversampled(found, data.labels)
        # The order of `distinct` does not depend on the table's, so neither does this.
        order = np.lexsort((target.codes(), found.distinct))
        is_kept[order] |= ranks_within(found.distinct[order], rng) == 0
        is_kept |= np.bincount(data.labels, is_kept)[data.labels] == 0
        return self._only(is_kept, found.ids)

    def _only(self, is_kept: Bools, units: Ints | None) -> "TestedRows":
        """Return some rows, without their weights."""
        rows = np.flatnonzero(is_kept)
        data = self.data if is_kept.all() else self.data.rows(rows)
        data = replace(data, weights=None)
        if units is not None:
            units = np.unique(units[rows], return_inverse=True)[1]
            units = None if units.max() + 1 == len(rows) else units
        return TestedRows(Table(data.values, self.table.schema), data, units)

    def with_found_subjects(
        self, left_out: Ints, remedy: str, *, is_conditional: bool = False
    ) -> tuple["TestedRows", list[int]]:
        """Make units of the subjects that a column names, and return that column.

        In a conditional test, subjects matter only for what no other column explains.
        """
        columns = [j for j in likely_ids(self.table.schema) if j not in left_out]
        j = find_subjects(
            self.table, self.data.halves, columns, columns, is_strict=False
        )
        if j is None:
            return self, []
        subjects = number_subjects(self.table.values[:, j])
        if is_conditional and self._explain(subjects, [k for k in columns if k != j]):
            return self, []
        warn_user(
            f"Rows with the same {self.table.schema.name(j)!r} were taken for one "
            f"subject, and that column is not selected. To overrule this, {remedy}."
        )
        return replace(self, units=subjects), [j]

    def _explain(self, subjects: Ints, columns: list[int]) -> bool:
        """Tell whether a model of some columns leaves nothing to the subjects."""
        rows = np.argsort(subjects, kind="stable")[: limits.LEARNED_ROWS]
        table, data = dense_columns(self.table.take(rows), columns), self.data
        outputs = target_outputs(data, np.random.default_rng(0))[0][:, rows]
        units = subjects[rows]
        empty = Regression.of(outputs, np.ones(len(outputs)), None, units)
        model = Model.of(Dictionary(table.values, table.schema.levels), empty)
        fit, sizes = model.searched().linked, np.bincount(units)
        chi2 = [np.bincount(units, r) ** 2 @ (1 / sizes) for r in fit.residuals]
        return bool(chi2_as_z(chi2 / fit.variances, len(sizes)).max() < _CLUSTERED)

    def adjusted(self, columns: list[int]) -> "TestedRows":
        """Match the rows exactly in some covariates, or else regress those out."""
        if not columns:
            return self._within_strata()
        data, covariates = self.data, dense_columns(self.table, columns)
        if (cells := exact_cells(covariates, data.halves, data.strata)) is not None:
            return replace(self, data=replace(data, strata=cells))._within_strata()
        if data.numbers is not None:
            residuals, terms = net_of(data.numbers, covariates, data.strata, self.units)
            return replace(self, data=with_numbers(data, residuals), terms=terms)
        weights, terms, doubt = adjust(
            covariates, data.labels, [self.table], np.ones(len(data.labels)), self.units
        )
        if doubt:
            raise ValueError(f"The classes cannot be compared: {doubt}")
        return replace(self, terms=terms, balancing=weights)

    def _within_strata(self) -> "TestedRows":
        """Rank a quantity within its strata, if it cannot be permuted within them."""
        data = self.data
        if data.numbers is None or data.strata is None or self._is_permuted:
            return self
        scores = scores_within(data.numbers[:, None], data.strata)[:, 0]
        return replace(self, data=with_numbers(data, scores)) if scores.any() else self

    def design(self, rng: np.random.Generator) -> Design:
        """Return the design of a test."""
        data, n_rows = self.data, len(self.table)
        if self._is_permuted:
            return read_design(data.labels, self.units, data.strata, rng)
        weights = np.ones(n_rows) if self.balancing is None else self.balancing
        terms = np.empty((n_rows, 0)) if self.terms is None else self.terms
        groupings = [] if self.units is None else [self.units]
        rows = weighted_design(data.halves, weights, terms, data.strata, groupings)
        return relabelled(rows, data.labels)

    @property
    def _is_permuted(self) -> bool:
        labels, strata = self.data.labels, self.data.strata
        cells = labels if strata is None else pair_codes(strata, labels)
        return self.terms is None and (
            self.units is None or is_nested(self.units, cells)
        )


def target_outputs(data: Labelled, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return functions of the target with variance 1, and their shares of the level."""
    n_classes, priors = len(data.totals), None
    outputs: Floats
    if data.numbers is None:
        coding = np.eye(n_classes)[int(n_classes == 2) :]
        if n_classes > _MOST_OUTPUTS:
            sides = np.tile(np.arange(n_classes) % 2.0, (_MOST_OUTPUTS, 1))
            coding = rng.permuted(sides, axis=1)
        outputs = coding[:, data.labels]
    elif data.dominant is None:
        scores = normal_scores(data.numbers)
        outputs = np.array([scores, np.abs(scores)])
        priors = np.r_[1 - _SPREAD, _SPREAD]
    else:
        outputs = trends(data.totals, data.dominant)[data.labels].T
    outputs = outputs - outputs.mean(axis=1, keepdims=True)
    outputs /= np.maximum(outputs.std(axis=1, keepdims=True), 1e-9)
    return outputs, np.ones(len(outputs)) if priors is None else priors


def _is_oversampled(found: RowUnits, labels: Ints) -> Bools:
    """Mark the few rows that recur too often in one class, and never in another."""
    distinct = found.distinct
    if np.mean(np.bincount(distinct, found.is_repeat) > 0) >= 0.5:
        return np.zeros(len(distinct), bool)
    cells = pair_codes(distinct, labels)
    counts, once = np.bincount(cells)[cells], np.unique(cells, return_index=True)[1]
    shares = np.bincount(labels[once]) / len(once)
    is_pure = counts == np.bincount(distinct)[distinct]
    return np.asarray(is_pure & (shares[labels] ** (counts - 1) < _BY_CHANCE))
