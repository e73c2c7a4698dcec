"""Measure and score the columns of two samples, as their design asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..._core.matrices import is_sparse
from ..._core.permutation.labelings import membership
from ..._core.ranking.binning import Binning
from ..._core.ranking.histograms import HistogramRisk, Labelled, as_counts
from ..._core.ranking.scores import score_columns
from ..._format import format_some
from ..._input.notes import add_detail
from ..._input.reading.alignment import select_columns
from ..._input.reading.tables import Schema, Table
from ..._sources.balance import Balance
from ..._sources.bins import BinAssignment
from ..._sources.chunks import Sums, chunk_labels
from ..._sources.layout import ChunkTask, Layout
from ..._sources.samples import Samples
from ..._typing import Floats, Ints
from ...risks import get_risk
from .errors import Clusters
from .figures import Figures, named_columns
from .sums import ColumnSums


@dataclass(frozen=True)
class _Weighing:
    """How rows count. `of_units` weighs strata, and `n_units` is 0 without a design.

    With `has_raw`, the rows are also summed without their weights. The `summer` gets
    only the `columns`, if these are given.
    """

    summer: ColumnSums
    n_units: int
    of_units: Floats | None
    is_grouped: bool
    has_raw: bool
    columns: Ints | None

    def of_chunk(self, chunk: Table, entry: tuple[Ints | int, BinAssignment]) -> Sums:
        if not len(chunk):
            return {}
        labels, assignment = np.broadcast_to(entry[0], len(chunk)), entry[1]
        if not self.n_units:
            return self.of_rows(chunk, labels, labels, None)
        units, used = assignment()
        # The rows that were thinned out of a group still belong to it. The gaps of a
        # series count in the means, but they would tie the blocks together.
        is_thinned = self.is_grouped and self.of_units is None
        units = units if is_thinned else np.where(used, units, -1)
        return self.of_rows(chunk, labels, units, assignment.weights)

    def of_rows(
        self, table: Table, labels: Ints, units: Ints, given: Floats | None
    ) -> Sums:
        """Sum rows with `given` weights. Those in no unit have the unit -1."""
        weights = np.ones((1 + self.has_raw, len(table)))
        if given is not None:
            weights[0] = given
        elif self.of_units is not None:
            weights[0] = self.of_units[units] * (units >= 0)
        by_unit = None
        if self.n_units:
            known = np.maximum(units, 0), self.n_units, np.float64
            by_unit = membership(*known, weights[0] * (units >= 0))
        return self.summer(_narrowed(table, self.columns), labels, weights, by_unit)


def _narrowed(table: Table, columns: Ints | None) -> Table:
    return table if columns is None else select_columns(table, columns.tolist(), None)


class ColumnTable:
    """Asks the layout's next pass over the rows for the sums, and then gives the table.

    `covariates` are the rows of the columns that were blanked, and their positions.
    """

    def __init__(
        self,
        samples: Samples,
        layout: Layout,
        is_ordered: bool = False,
        covariates: tuple[Table, list[int]] | None = None,
    ) -> None:
        design, is_grouped = layout.design, samples.groups is not None
        self._samples, self._layout, self._covariates = samples, layout, covariates
        self._labels, of_units = design.labels[layout.units], None
        if samples.strata is not None:
            of_units = np.abs(design.contrasts(design.labels[:, None] * 1.0))[:, 0]
        is_weighted = of_units is not None or layout.weights is not None
        n_units = len(design.labels) if is_ordered or is_grouped or is_weighted else 0
        has_raw = layout.weights is not None or covariates is not None
        kept, self._places = None, None
        is_thin = samples.source.is_local and is_sparse(layout.pilot.values)
        if is_thin and not covariates:
            kept, self._places = _stored_columns(samples.tables)
        pilot = _narrowed(layout.pilot, kept)
        self._schema = pilot.schema
        summer = ColumnSums(pilot, self._labels, layout.subjects)
        self._weighing = _Weighing(summer, n_units, of_units, is_grouped, has_raw, kept)
        self._task = None
        if layout.scores_other_rows:
            labels: Sequence[Any] = chunk_labels(samples.source).tolist()
            if samples.labels is not None:
                ends = np.cumsum(list(chain(*samples.source.chunk_sizes)))
                labels = np.split(samples.labels, ends[:-1])
            arguments = list(zip(labels, layout.assignments, strict=True))
            self._task = ChunkTask(self._weighing.of_chunk, arguments)
            layout.pending.append(self._task)

    def table(self) -> dict[str, Any]:
        """Return the keys from `column` to `psi`, and the raw ones if they apply."""
        layout = self._layout
        if self._task is None:
            pilot = layout.pilot, self._labels, layout.units, layout.weights
            sums = self._weighing.of_rows(*pilot)
        else:
            sums = self._task.result(layout.source)
        table = self._figures(self._weighing.summer, sums, self._schema, False)
        if self._places is not None:
            table = {key: values[self._places] for key, values in table.items()}
            table |= named_columns(layout.pilot.schema)
        if self._covariates is not None:
            rows, columns = self._covariates
            for key, values in self._of_covariates(rows, columns).items():
                table[key][columns] = values
        if not sums["totals"][0, 0].all():  # no stratum holds both samples
            for key in table.keys() - {"column", "type", "summary"}:
                table[key][:] = np.nan
        _note_gaps(table)
        return table

    def _figures(
        self, summer: ColumnSums, sums: Sums, schema: Schema, are_covariates: bool
    ) -> dict[str, Any]:
        clusters, has_strata = None, self._samples.strata is not None
        if self._weighing.n_units:
            clusters = Clusters(self._layout.design, has_strata, not are_covariates)
        with np.errstate(all="ignore"):  # what overflows or is undefined becomes NaN
            return Figures(summer, sums, schema, are_covariates).table(clusters)

    def _of_covariates(self, rows: Table, columns: list[int]) -> dict[str, Any]:
        """Return the figures of the columns that the test has blanked."""
        layout, labels = self._layout, self._samples.row_labels()
        whole, places = layout.pilot.schema, list(enumerate(columns))
        schema = replace(
            rows.schema,
            dates=frozenset(i for i, j in places if j in whole.dates),
            styles={i: whole.styles[j] for i, j in places if j in whole.styles},
        )
        rows = Table(rows.values, schema)
        summer = ColumnSums(rows.take(layout.positions), self._labels, layout.subjects)
        assigned = [assignment() for assignment in layout.assignments]
        units = np.concatenate([np.where(used, at, -1) for at, used in assigned])
        given = [a.weights for a in layout.assignments if a.weights is not None]
        weights = np.hstack(given) if given else None
        weighing = replace(self._weighing, summer=summer)
        sums = weighing.of_rows(rows, labels, units, weights)
        return self._figures(summer, sums, schema, True)


def _stored_columns(tables: Sequence[Table]) -> tuple[Ints, Ints]:
    """Return the columns of sparse tables to sum, and each column's place among them.

    One column of zeros stands for all such, of which word counts may have millions.
    """
    is_kept = np.zeros(tables[0].schema.n_columns, bool)
    for table in tables:
        is_kept[table.values.indices] = True
    zeros = is_kept.argmin()
    is_kept[zeros] = True
    places = is_kept.cumsum() - 1
    return np.flatnonzero(is_kept), np.where(is_kept, places, places[zeros])


def _note_gaps(table: dict[str, Any]) -> None:
    is_hidden = np.isnan(table["difference"])
    reasons = {
        "figures for {}: a sample has fewer than five rows to compare": is_hidden,
        "interval for {}: it needs finite sums from two or more groups, pairs or "
        "blocks in each sample": np.isnan(table["low"]) & ~is_hidden,
    }
    for reason, lacks in reasons.items():
        if lacks.any():
            listed = format_some(list(map(repr, table["column"][lacks])))
            which = "any column" if lacks.all() else listed
            add_detail(f"`feature_table` has no {reason.format(which)}.")


def column_scores(samples: Samples, layout: Layout) -> Floats:
    """Return each column's divergence in the pilot, as the selector scores by default.

    Of several samples, it is the mean over each one against the rest.
    """
    if samples.strata is None:
        weights = (
            np.ones(len(layout.units)) if layout.weights is None else layout.weights
        )
        return _scores(layout.pilot, layout.design.labels[layout.units], weights)
    balances = (Balance.of(samples, layout, c) for c in layout.design.compared)
    scores = [_scores(layout.pilot, b.labels, b.weights) for b in balances]
    return np.asarray(np.mean(scores, axis=0))


def _scores(pilot: Table, labels: Ints, weights: Floats) -> Floats:
    if (weights == 0).any():
        pilot, labels = pilot.take(weights > 0), labels[weights > 0]
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return np.zeros(pilot.schema.n_columns)
    counts = as_counts(weights[weights > 0], labels)
    data = Labelled(pilot.values, pilot.schema.levels, labels, counts)
    return score_columns(
        data, Binning(10, "quantile"), HistogramRisk(get_risk("poly-4"), 0.5)
    ).scores
