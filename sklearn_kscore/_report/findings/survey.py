"""Count the chosen changes in all rows, in sums that add up, and make them findings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._features.cells import Cells
from ..._features.rules import Correlation, Levels, Rule
from ..._features.slices.base import Slice
from ..._features.slices.copies import Copies, key_limit
from ..._features.tallies import Tally
from ..._format import format_shares
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats, Ints
from .finding import Finding
from .pictures import Axis, axis_of, bins_of
from .rows import Compared
from .smooth import Profile, describe_pair, pair_sums

# The bins on each axis of a picture of one column, and of two.
_BINS = {1: 24, 2: 14}


class _Gauge:
    """Measures one rule: by default its histogram alone."""

    def __init__(self, rule: Any, rows: Compared, n_rows: int) -> None:
        self.rule, self.schema = rule, rows.cells.schema
        cells, shown = rule.shown(rows.cells)
        columns = shown.columns[:2]
        self.axes = {
            j: axis_of(j, Tally.of(cells, j), cells.schema, shown, _BINS[len(columns)])
            for j in columns
        }

    def histogram(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        """Return sums from which `counts` follow."""
        is_slice = isinstance(self.rule, Slice)
        inside = self.rule.rows(cells) if is_slice else np.zeros(len(cells), bool)
        shown = self.rule.shown(cells)[0]
        bins = [bins_of(axis, j, shown) for j, axis in self.axes.items()]
        return _histogram(labels, inside, bins, list(self.axes.values()), weights)

    def counts(self, histogram: Any) -> Floats:
        """Return the weight by sample, side of the slice, and bin of each axis."""
        return np.asarray(histogram)

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        """Return whatever else `describe` needs, as sums."""
        return 0

    def describe(self, shares: Sequence[float], sums: Any, names: Sequence[str]) -> str:
        """Put the measurement into words."""
        return f"{self.rule.name(self.schema)}: {format_shares(shares, names)}"


class _CopiesGauge(_Gauge):
    def __init__(self, rule: Copies, rows: Compared, n_rows: int) -> None:
        super().__init__(replace(rule, keys=None), rows, n_rows)
        self._limit, ticks = key_limit(n_rows), ["1", "2", "3", "4", "5 or more"]
        name = "Times that the row occurs in its sample"
        self.axes = {0: {"name": name, "size": 5, "ticks": list(enumerate(ticks))}}

    def histogram(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        keys = self.rule.hashes(cells)
        return [tuple(own[keys <= self._limit] for own in (keys, labels, weights))]

    def counts(self, histogram: Any) -> Floats:
        keys, labels, weights = map(np.concatenate, zip(*histogram, strict=True))
        codes = 2 * np.unique(keys, return_inverse=True)[1] + labels
        times = np.minimum(np.bincount(codes)[codes], self.axes[0]["size"])
        return _histogram(labels, times > 1, [times - 1], [self.axes[0]], weights)


class _LevelsGauge(_Gauge):
    def describe(self, shares: Sequence[float], sums: Any, names: Sequence[str]) -> str:
        name = self.schema.name(self.rule.subject)
        return f"{name} has another mix of values in {names[1]} than in {names[0]}"


class _ColumnGauge(_Gauge):
    def __init__(self, rule: Rule, rows: Compared, n_rows: int) -> None:
        super().__init__(rule, rows, n_rows)
        self._profiles = [Profile(j, rows.tally(j)) for j in rule.columns]

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        return self._profiles[0].sums(cells, labels, weights)

    def describe(self, shares: Sequence[float], sums: Any, names: Sequence[str]) -> str:
        return self._profiles[0].describe(self.rule, sums, self.schema, names)


class _PairGauge(_ColumnGauge):
    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        first, second = (profile.ranks(cells) for profile in self._profiles)
        return pair_sums(first, second, labels, weights)

    def describe(self, shares: Sequence[float], sums: Any, names: Sequence[str]) -> str:
        return describe_pair(self.rule, sums, self.schema, names)


# A rule gets the gauge of the first class here that it belongs to.
_GAUGES: dict[type[Rule], type[_Gauge]] = {
    Copies: _CopiesGauge,
    Slice: _Gauge,
    Levels: _LevelsGauge,
    Correlation: _PairGauge,
    Rule: _ColumnGauge,
}


class Survey:
    """Measures some rules in any rows. `rows` sets the bins, for `n_rows` in all."""

    def __init__(self, rules: Sequence[Rule], rows: Compared, n_rows: int) -> None:
        self._schema = rows.cells.schema
        self._gauges = [
            next(g for c, g in _GAUGES.items() if isinstance(rule, c))(
                rule, rows, n_rows
            )
            for rule in rules
        ]

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> dict[Any, Any]:
        """Return the sums of some rows, whose `labels` are 0 or 1."""
        cells = Cells(table)
        return {
            (i, k): measure(cells, labels, weights)
            for i, gauge in enumerate(self._gauges)
            for k, measure in enumerate((gauge.histogram, gauge.moments))
        }

    def findings(
        self,
        sums: dict[Any, Any],
        pvalues: Sequence[float],
        names: Sequence[str],
        single: Bools,
    ) -> tuple[Finding, ...]:
        """Put the sums into words. `single` marks columns read in single precision."""
        schema, found = self._schema, []
        for i, (gauge, pvalue) in enumerate(zip(self._gauges, pvalues, strict=True)):
            rule, counts = gauge.rule, gauge.counts(sums[i, 0])
            parts = counts.reshape(2, 2, -1).sum(axis=2)
            totals = np.maximum(parts.sum(axis=1), 1e-300)
            first, second = (parts[:, 1] / totals).tolist()
            picture = {
                "names": tuple(names),
                "axes": list(gauge.axes.values()),
                "shares": (counts.T / totals).T.astype(np.float32),
            }
            found.append(
                Finding(
                    description=gauge.describe((first, second), sums[i, 1], names),
                    kind=rule.kind,
                    columns=tuple(map(schema.name, rule.columns)),
                    shares=(first, second) if isinstance(rule, Slice) else None,
                    pvalue=pvalue,
                    _rule=rule,
                    _picture=picture,
                    _schema=replace(schema, levels=dict.fromkeys(schema.levels, ())),
                    _single=tuple(np.flatnonzero(single).tolist()),
                )
            )
        return tuple(found)


def _histogram(
    labels: Ints,
    inside: Bools,
    bins: Sequence[Ints],
    axes: Sequence[Axis],
    weights: Floats,
) -> Floats:
    shape = (2, 2, *(axis["size"] for axis in axes))
    flat = np.ravel_multi_index((labels, inside.astype(np.intp), *bins), shape)
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape) * 1.0
