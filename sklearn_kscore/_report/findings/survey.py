"""Measure the chosen changes in sums that add up over rows, and make them findings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.columns import commonest
from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.copies import Copies, key_limit
from ..._features.tallies import FEWEST_ROWS, Tally
from ..._format import format_share
from ..._input.reading.tables import Table
from ..._sources.chunks import Sums
from ..._typing import Bools, Floats, Ints
from .conversion import conversion_claim
from .finding import Clause, Finding, sentence
from .pictures import (
    Axis,
    Named,
    axis_of,
    bins_of,
    fewer_values,
    moved_most,
    outer_range,
)
from .rows import ComparedRows
from .smooth import QuantileSketch, Wording, describe_pair, pair_sums

# The bins on each axis of a picture of one column, and of two.
_BINS = {1: 24, 2: 14}
# This bounds the memory: the values of a column that are counted one by one.
_MOST_COUNTED = 2**14
# Values that account for less than this share of a column's change are not named.
_ARBITRARY = 0.2
# A value is said to have moved from this many standard errors on.
_CLEAR = 2.5


class Survey:
    """Measures some rules in any rows. `rows` sets the bins, for `n_rows` in all.

    If there is a `pilot`, that sets the bins of the smooth changes.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        rows: ComparedRows,
        n_rows: int,
        pilot: ComparedRows | None = None,
    ) -> None:
        self._schema = rows.cells.schema
        smooth = pilot or rows
        self.measures = [
            measure_of(r, rules, rows if isinstance(r, Slice) else smooth, n_rows)
            for r in rules
        ]

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> Sums:
        """Return the sums of some rows, whose `labels` are 0 or 1."""
        cells, sums = Cells(table), {}
        for i, measure in enumerate(self.measures):
            sums[i, "histogram"] = measure.histogram(cells, labels, weights)
            sums[i, "moments"] = measure.moments(cells, labels, weights)
        return sums

    def findings(
        self, sums: Sums, pvalues: Sequence[float], wording: Wording, single: Bools
    ) -> tuple[Finding, ...]:
        """Put the sums into words. `single` marks columns read in single precision."""
        schema, names, found = self._schema, tuple(wording.names), []
        measures = zip(self.measures, pvalues, strict=True)
        for i, (measure, pvalue) in enumerate(measures):
            rule, counts = measure.rule, measure.counts(sums[i, "histogram"])
            summary = measure.summary(counts, sums[i, "moments"], wording)
            clauses, size, drawn, axes = summary
            quoted = {j: tuple(map(str, rule.quoted(j))) for j in schema.levels}
            finding = Finding(
                description=sentence(clauses),
                kind=rule.kind,
                columns=tuple(map(schema.name, rule.columns)),
                shares=_inside(counts) if isinstance(rule, Slice) else None,
                pvalue=pvalue,
                _clauses=tuple(clauses),
                _rule=rule,
                _picture={"names": names, "axes": axes, "shares": drawn.astype("f4")},
                _schema=replace(schema, levels=quoted),
                _single=tuple(np.flatnonzero(single).tolist()),
                _size=size,
            )
            found.append(finding)
        return tuple(found)


def describe_rows(
    rules: Sequence[Rule],
    pvalues: Sequence[float],
    rows: ComparedRows,
    names: Sequence[str],
    single: Bools,
) -> tuple[Finding, ...]:
    """Make findings of some rules, where `rows` are all that there are."""
    survey = Survey(rules, rows, len(rows.cells))
    sums = survey(rows.cells.table, rows.in_second.astype(np.intp), rows.weights)
    return survey.findings(sums, pvalues, Wording(names), single)


class _Summary(NamedTuple):
    """A rule in words, the share of rows that it moves, and its picture.

    `shares` are by sample, by side of what the words name, and by bin of each axis.
    """

    clauses: list[Clause]
    size: float
    shares: Floats
    axes: list[Axis]


class _Measure:
    """Measures a slice. Its subclasses measure the other rules."""

    def __init__(self, rule: Any, rows: ComparedRows) -> None:
        self.rule, self.schema = rule, rows.cells.schema
        cells, shown = rule.shown(rows.cells)
        columns = shown.columns[:2]
        self.axes = {
            j: axis_of(j, Tally.of(cells, j), cells.schema, shown, _BINS[len(columns)])
            for j in columns
        }
        may_convert = rule.is_span or rule.is_shift
        self._conversion = rows.conversion(rule.subject) if may_convert else None

    def histogram(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        """Return sums from which `counts` follow."""
        is_slice = isinstance(self.rule, Slice)
        inside = self.rule.rows(cells) if is_slice else np.zeros(len(cells), bool)
        shown = self.rule.shown(cells)[0]
        bins = [bins_of(axis, j, shown) for j, axis in self.axes.items()]
        return self._add_up(labels, inside, bins, weights)

    def _add_up(
        self, labels: Ints, inside: Bools, bins: list[Ints], weights: Floats
    ) -> Floats:
        shape = (2, 2, *(axis["size"] for axis in self.axes.values()))
        flat = 2 * labels + inside
        for size, codes in zip(shape[2:], bins, strict=True):
            flat = flat * np.intp(size) + codes
        return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape) * 1.0

    def counts(self, histogram: Any) -> Floats:
        """Return the weight by sample, side of the slice, and bin of each axis."""
        return np.asarray(histogram)

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        """Return whatever else `summary` needs, as sums."""
        return 0

    def summary(self, counts: Floats, moments: Any, wording: Wording) -> _Summary:
        """Put the measurement into words."""
        inside, shares = _inside(counts), _shares(counts)
        clauses = [(self.rule.name(self.schema), wording.shares(inside))]
        if claim := self._conversion_claim(wording):
            clauses.insert(0, (claim, ""))
        return _Summary(clauses, float(np.ptp(inside)), shares, [*self.axes.values()])

    def _conversion_claim(self, wording: Wording) -> str | None:
        j, to = self.rule.subject, self._conversion
        return conversion_claim(j, to, self.schema, wording.names[1]) if to else None


def _shares(counts: Floats) -> Floats:
    totals = np.maximum(counts.reshape(2, -1).sum(axis=1), 1e-300)
    return np.asarray((counts.T / totals).T)


def _inside(counts: Floats) -> tuple[float, float]:
    """Return the share of each sample that lies in the slice."""
    parts = counts.reshape(2, 2, -1).sum(axis=2)
    first, second = (parts[:, 1] / np.maximum(parts.sum(axis=1), 1e-300)).tolist()
    return first, second


def _marked(shares: Floats, named: Named | None) -> Floats:
    """Split shares by sample and bin into those outside the named bins, and inside."""
    inside = shares * (named.bins if named else 0)
    return np.stack([shares - inside, inside], axis=1)


class _CopiesMeasure(_Measure):
    def __init__(self, rule: Copies, rows: ComparedRows, n_rows: int) -> None:
        super().__init__(replace(rule, keys=None), rows)
        self._limit, ticks = key_limit(n_rows), ["1", "2", "3", "4", "5 or more"]
        name = "Times that the row occurs in its sample"
        self.axes = {0: {"name": name, "size": 5, "ticks": list(enumerate(ticks))}}

    def histogram(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        keys = self.rule.hashes(cells)
        return [tuple(x[keys <= self._limit] for x in (keys, labels, weights))]

    def counts(self, histogram: Any) -> Floats:
        keys, labels, weights = map(np.concatenate, zip(*histogram, strict=True))
        codes = 2 * np.unique(keys, return_inverse=True)[1] + labels
        times = np.minimum(np.bincount(codes)[codes], self.axes[0]["size"])
        return self._add_up(labels, times > 1, [times - 1], weights)


class _VagueMeasure(_Measure):
    """Names the values or the range that moved most in all rows."""

    def __init__(
        self, rule: Rule, rows: ComparedRows, n_rows: int, others: Sequence[Rule]
    ) -> None:
        super().__init__(rule, rows)
        j, tally = rule.subject, rows.tally(rule.subject)
        if rule.covers_column or "values" in self.axes[j]:
            common = np.sort(commonest(tally.counts, _MOST_COUNTED, FEWEST_ROWS))
            values = tally.values[common].tolist()
            self.axes = {j: {"size": len(values) + 2, "values": values}}
        # A value with a finding of its own is not named again.
        stated = {v for other in others if other.is_point for v in other.quoted(j)}
        self._stated = [
            i for i, v in enumerate(self.axes[j].get("values", ())) if v in stated
        ]
        self._size, by_value = rows.size(rule), rows.distribution(j).shares
        self._variation = rows.total_variation(j)
        self._unshared = (by_value * (by_value[::-1] == 0)).sum(axis=1).tolist()
        n_seen = len(rows.cells)
        self._chance = _CLEAR * rows.noise * np.sqrt(min(n_seen / n_rows, 1))
        self._in_part = f", in {n_seen:,} rows" if n_seen < n_rows else ""

    def summary(self, counts: Floats, moments: Any, wording: Wording) -> _Summary:
        j, shares = self.rule.subject, _shares(counts)[:, 0]
        axis, others = self.axes[j], shares.copy()
        others[:, self._stated] = 0
        # Chance alone moves a common value further than a real change moves a rare one.
        pooled = others.mean(axis=0)
        chance = self._chance * np.sqrt(np.maximum(pooled * (1 - pooled), 0))
        is_clear = np.ptp(others, axis=0) > chance
        if "values" in axis and is_clear[:-2].any():
            others *= is_clear
        named = moved_most(j, axis, others, self.schema)
        marked = _marked(shares, named)
        gap = float(np.ptp(inside := _inside(marked)))
        if named is None:
            claim = f"{self.schema.name(j)} has a value that the other sample lacks"
            figures = f"{wording.shares(self._unshared)}{self._in_part}"
        elif "values" in axis and gap < _ARBITRARY * self._variation:
            claim = f"{self.schema.name(j)} has another mix of its many values"
            figures = f"{format_share(self._variation)} of the rows or more moved"
            marked = _marked(shares, None)
        else:
            what = "range"
            if "values" in axis:
                what = "values" if named.bins.sum() > 1 else "value"
                what += " of many" if gap < self._variation / 2 else ""
            figures = f"{wording.shares(inside)}, the {what} that moved most"
            claim = named.words
        if "values" in axis:
            axis, marked = fewer_values(j, axis, marked, self.schema)
        return _Summary([(claim, figures)], max(gap, self._size), marked, [axis])


class _ShiftMeasure(_Measure):
    def __init__(self, rule: Rule, rows: ComparedRows) -> None:
        super().__init__(rule, rows)
        self.sketch = QuantileSketch(rule.subject, rows.tally(rule.subject))

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        return self.sketch.sums(cells, labels, weights)

    def summary(self, counts: Floats, moments: Any, wording: Wording) -> _Summary:
        j, shares = self.rule.subject, _shares(counts)[:, 0]
        axis = self.axes[j]
        shift = self.sketch.shift(self.rule, moments, self.schema, wording)
        converted, named = self._conversion_claim(wording), None
        if not shift.figures:
            named = moved_most(j, axis, shares, self.schema)
        elif shift.tail and not converted and "edges" in axis:
            named = outer_range(j, axis, shares, shift.tail, self.schema)
        clauses = [(converted or shift.claim, shift.figures)]
        marked = _marked(shares, named)
        if named:
            clauses.append((named.words, wording.shares(_inside(marked))))
        size = shift.distance * float(1 - shares[:, -1].max())
        return _Summary(clauses, size, marked, [axis])


class _CorrelationMeasure(_Measure):
    def __init__(self, rule: Rule, rows: ComparedRows) -> None:
        super().__init__(rule, rows)
        self._sketches = [QuantileSketch(j, rows.tally(j)) for j in rule.columns]
        self._size = rows.size(rule)

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        ranks = np.array([sketch.ranks(cells) for sketch in self._sketches])
        return np.asarray(pair_sums(ranks, labels, weights)[0, 1])

    def summary(self, counts: Floats, moments: Any, wording: Wording) -> _Summary:
        clause = describe_pair(self.rule, moments, self.schema, wording)
        return _Summary([clause], self._size, _shares(counts), [*self.axes.values()])


def measure_of(
    rule: Rule, rules: Sequence[Rule], rows: ComparedRows, n_rows: int
) -> _Measure:
    """Return what sums a rule in any rows, and words it beside the other `rules`."""
    if isinstance(rule, Copies):
        return _CopiesMeasure(rule, rows, n_rows)
    if isinstance(rule, Slice):
        return _Measure(rule, rows)
    if rule.is_correlation:
        return _CorrelationMeasure(rule, rows)
    if rule.is_shift:
        return _ShiftMeasure(rule, rows)
    return _VagueMeasure(rule, rows, n_rows, rules)
