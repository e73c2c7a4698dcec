"""Measure each sort of rule in sums that add up over rows, and put it into words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.copies import Copies, key_limit
from ..._features.tallies import FEWEST_ROWS, Tally
from ..._typing import Bools, Floats, Ints
from .moved import Named, moved_most, outer_range
from .pictures import Axis, axis_of, bins_of, fewer_values
from .rows import Compared
from .smooth import Profile, describe_pair, pair_sums
from .wording import Wording, conversion_claim

# The bins on each axis of a picture of one column, and of two.
_BINS = {1: 24, 2: 14}
# This bounds the memory: the values of a column that are counted one by one.
_MOST_COUNTED = 2**14


class Reading(NamedTuple):
    """A rule in words, and the share of rows that it moves.

    `shares` are by sample, by side of what the words name, and by bin of each axis.
    """

    words: str
    size: float
    shares: Floats
    axes: list[Axis]


class Gauge:
    """Measures a slice. Its subclasses measure the other rules."""

    def __init__(self, rule: Any, rows: Compared, n_rows: int) -> None:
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
        flat = np.ravel_multi_index((labels, inside.astype(np.intp), *bins), shape)
        return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape) * 1.0

    def counts(self, histogram: Any) -> Floats:
        """Return the weight by sample, side of the slice, and bin of each axis."""
        return np.asarray(histogram)

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Any:
        """Return whatever else `read` needs, as sums."""
        return 0

    def read(self, counts: Floats, moments: Any, wording: Wording) -> Reading:
        """Put the measurement into words."""
        inside = inside_shares(counts)
        words = f"{self.rule.name(self.schema)}: {wording.shares(inside)}"
        if claim := self._conversion_claim(wording):
            words = f"{claim}; {words}"
        return Reading(words, float(np.ptp(inside)), _shares(counts), self._all_axes)

    @property
    def _all_axes(self) -> list[Axis]:
        return list(self.axes.values())

    def _conversion_claim(self, wording: Wording) -> str | None:
        j, found = self.rule.subject, self._conversion
        return conversion_claim(j, found, self.schema, wording) if found else None


def inside_shares(counts: Floats) -> tuple[float, float]:
    """Return the share of each sample that lies in the slice."""
    parts = counts.reshape(2, 2, -1).sum(axis=2)
    first, second = (parts[:, 1] / np.maximum(parts.sum(axis=1), 1e-300)).tolist()
    return first, second


def _shares(counts: Floats) -> Floats:
    totals = np.maximum(counts.reshape(2, -1).sum(axis=1), 1e-300)
    return np.asarray((counts.T / totals).T)


def _marked(shares: Floats, named: Named | None) -> Floats:
    """Split shares by sample and bin into those outside the named bins, and inside."""
    inside = shares * (named.bins if named else 0)
    return np.stack([shares - inside, inside], axis=1)


def _counted(named: Named, shares: Floats, wording: Wording) -> str:
    return f"{named.words}: {wording.shares(inside_shares(_marked(shares, named)))}"


class _CopiesGauge(Gauge):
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
        return self._add_up(labels, times > 1, [times - 1], weights)


class _VagueGauge(Gauge):
    """Names the values or the range that moved most in all rows."""

    def __init__(
        self, rule: Rule, rows: Compared, n_rows: int, others: Sequence[Rule]
    ) -> None:
        super().__init__(rule, rows, n_rows)
        j, tally = rule.subject, rows.tally(rule.subject)
        if rule.covers_column or "values" in self.axes[j]:
            common = np.sort(np.argsort(-tally.counts, kind="stable")[:_MOST_COUNTED])
            values = tally.values[common[tally.counts[common] >= FEWEST_ROWS]].tolist()
            # A value with a finding of its own is not named again.
            stated = [v for other in others if other.is_point for v in other.quoted(j)]
            values = [value for value in values if value not in stated]
            self.axes = {j: {"size": len(values) + 2, "values": values}}
        self._size, by_value = rows.size(rule), rows.distribution(j).shares
        self._variation = rows.total_variation(j)
        self._unshared = (by_value * (by_value[::-1] == 0)).sum(axis=1).tolist()
        self._in_part = (
            f", in {len(rows.cells):,} rows" if len(rows.cells) < n_rows else ""
        )

    def read(self, counts: Floats, moments: Any, wording: Wording) -> Reading:
        j, shares = self.rule.subject, _shares(counts)[:, 0]
        axis, named = self.axes[j], moved_most(j, self.axes[j], shares, self.schema)
        marked = _marked(shares, named)
        gap = float(np.ptp(inside_shares(marked)))
        if named is None:
            what = f"{self.schema.name(j)} has a value that the other sample lacks"
            words = f"{what}: {wording.shares(self._unshared)}{self._in_part}"
        elif "edges" in axis:
            words = f"{_counted(named, shares, wording)}, the range that moved most"
        else:
            what = "values" if named.bins.sum() > 1 else "value"
            many = " of many" if gap < self._variation / 2 else ""
            words = (
                f"{_counted(named, shares, wording)}, the {what}{many} that moved most"
            )
        if "values" in axis:
            axis, marked = fewer_values(j, axis, marked, self.schema)
        return Reading(words, max(gap, self._size), marked, [axis])


class _ShiftGauge(Gauge):
    def __init__(self, rule: Rule, rows: Compared, n_rows: int) -> None:
        super().__init__(rule, rows, n_rows)
        self._profile = Profile(rule.subject, rows.tally(rule.subject))

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        return self._profile.sums(cells, labels, weights)

    def read(self, counts: Floats, moments: Any, wording: Wording) -> Reading:
        j, shares, schema = self.rule.subject, _shares(counts)[:, 0], self.schema
        shift = self._profile.shift(self.rule, moments, schema, wording)
        converted, named = self._conversion_claim(wording), None
        words = converted or shift.claim
        if not shift.figures:
            named = moved_most(j, self.axes[j], shares, schema)
        else:
            words += f": {shift.figures}"
            if shift.tail and not converted and "edges" in self.axes[j]:
                named = outer_range(j, self.axes[j], shares, shift.tail, schema)
        if named:
            words += f"; {_counted(named, shares, wording)}"
        size = shift.distance * float(1 - shares[:, -1].max())
        return Reading(words, size, _marked(shares, named), self._all_axes)


class _PairGauge(Gauge):
    def __init__(self, rule: Rule, rows: Compared, n_rows: int) -> None:
        super().__init__(rule, rows, n_rows)
        self._profiles = [Profile(j, rows.tally(j)) for j in rule.columns]
        self._size = rows.size(rule)

    def moments(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        first, second = (profile.ranks(cells) for profile in self._profiles)
        return pair_sums(first, second, labels, weights)

    def read(self, counts: Floats, moments: Any, wording: Wording) -> Reading:
        words = describe_pair(self.rule, moments, self.schema, wording)
        return Reading(words, self._size, _shares(counts), self._all_axes)


def gauge_of(rule: Rule, rules: Sequence[Rule], rows: Compared, n_rows: int) -> Gauge:
    """Return the gauge for one of the `rules`. `rows` set the bins for all `n_rows`."""
    if isinstance(rule, Copies):
        return _CopiesGauge(rule, rows, n_rows)
    if isinstance(rule, Slice):
        return Gauge(rule, rows, n_rows)
    if rule.is_correlation:
        return _PairGauge(rule, rows, n_rows)
    if rule.is_shift:
        return _ShiftGauge(rule, rows, n_rows)
    return _VagueGauge(rule, rows, n_rows, rules)
