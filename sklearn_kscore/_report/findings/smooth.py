"""Measure a smooth change over all rows, and say it with its direction and units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.columns import evenly_spaced, scores_of_shares
from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.tallies import Tally
from ..._format import format_apart, format_count, format_shares, time_unit
from ..._input.reading.tables import Schema
from ..._typing import Floats, Ints
from .finding import Clause
from .rows import cumulative_gaps

# Quantiles are exact up to this many distinct values, and interpolated beyond.
_GRID = 4096
_LEVELS = 0.1, 0.25, 0.5, 0.75, 0.9
# The medians understate a change if an outer decile moved this many times as far. It
# is a rule of thumb.
_UNEVEN = 3


class Wording(NamedTuple):
    """The samples' `names`, and a word such as "adjusted" if rows count unequally."""

    names: Sequence[str]
    weighing: str = ""

    def measure(self, name: str) -> str:
        """Say ``median`` or ``adjusted median``."""
        return f"{self.weighing} {name}".lstrip()

    def shares(self, shares: Sequence[float]) -> str:
        """Say ``8.1% of b, none of a``."""
        text = format_shares(shares, self.names)
        return f"{self.measure('shares')} {text}" if self.weighing else text


class Shift(NamedTuple):
    """A `claim`, and the `figures` that bear it out, if any simple ones do.

    `distance` is the Kolmogorov-Smirnov statistic. `tail` is the level of a quantile
    that moved much further than the median.
    """

    claim: str
    figures: str = ""
    distance: float = 0.0
    tail: float | None = None


class QuantileSketch:
    """Sums from which each sample's quantiles and mean in one column follow."""

    def __init__(self, j: int, tally: Tally) -> None:
        picks = evenly_spaced(len(tally.values), _GRID)
        self.j, self._grid = j, tally.values[picks]
        reach = tally.weights.cumsum() - tally.weights / 2
        self._ranks = reach[picks] / tally.weights.sum()
        self._middle = self._grid[len(picks) // 2]
        self._unit = max(float(np.abs(self._grid).max()), 1e-300)

    def ranks(self, cells: Cells) -> Floats:
        """Return each row's rank in the pooled column, from 0 to 1."""
        return np.asarray(np.interp(cells[self.j], self._grid, self._ranks))

    def sums(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        """Return the weights between and on the grid's values, and two moments."""
        numbers, size = cells[self.j], 2 * len(self._grid) + 1
        if not (filled := ~np.isnan(numbers)).all():
            numbers, labels, weights = numbers[filled], labels[filled], weights[filled]
        at = np.searchsorted(self._grid, numbers)
        at += at + (self._grid.take(at, mode="clip") == numbers) + labels * size
        counts = np.bincount(at, weights, 2 * size).reshape(2, size)
        scaled = numbers / self._unit - self._middle / self._unit
        parts = (weights * (labels == c) * scaled for c in (0, 1))
        return np.hstack([counts, [[part.sum(), part @ scaled] for part in parts]])

    def shift(
        self, rule: Rule, sums: Floats, schema: Schema, wording: Wording
    ) -> Shift:
        """Say ``age is higher in b`` and ``median 41 against 38``."""
        name, where = schema.name(self.j), f"in {wording.names[1]}"
        totals = sums[:, :-2].sum(axis=1, keepdims=True)
        if not totals.all():
            return Shift(f"{name} is wholly empty in {wording.names[totals.argmin()]}")
        shares, (means, squares) = sums[:, :-2] / totals, (sums[:, -2:] / totals).T
        pooled, tail = shares.mean(axis=0), None
        scores = scores_of_shares((pooled + 1e-9) / (pooled + 1e-9).sum())
        is_date = self.j in schema.dates
        quantiles = np.array([self._quantiles(s) for s in shares]).T
        _, low, median, high, _ = quantiles
        if is_location := rule.kind == "location":
            sign = np.sign(np.diff(shares @ scores).item())
            words = ("is earlier", "is later") if is_date else ("is lower", "is higher")
            measures = {
                wording.measure("median"): median,
                wording.measure("mean"): means * self._unit + self._middle,
            }
            moves = sign * np.diff(quantiles / 2).ravel()
            end = -1 if moves[-1] >= moves[0] else 0
            tail = _LEVELS[end] if moves[end] / _UNEVEN > abs(moves[2]) else None
        else:
            sign = np.sign(np.diff(shares @ scores**2 - (shares @ scores) ** 2).item())
            words = "varies less", "varies more"
            deviations = np.sqrt(np.maximum(squares - means**2, 0)) * self._unit
            measures = {
                f"the {wording.measure('middle half')} spans": high - low,
                wording.measure("standard deviation"): deviations,
            }
        figures = ""
        for measure, (one, other) in measures.items():
            if not figures and np.sign(other / 2 - one / 2) == sign != 0:
                shown = self._show(schema, other, one, is_span=not is_location)
                figures = f"{measure} {shown[0]} against {shown[1]}"
        distance = float(np.abs(cumulative_gaps(shares)).max())
        return Shift(f"{name} {words[int(sign > 0)]} {where}", figures, distance, tail)

    def _quantiles(self, shares: Floats) -> Floats:
        ends = np.repeat(self._grid, 2)
        ends, reach = np.r_[ends[0], ends, ends[-1]] / 2, np.r_[0, shares.cumsum()]
        both = []
        # Where a quantile falls between two values, it is their mean.
        for nudge in -1e-12, 1e-12:
            wanted = np.array(_LEVELS) + nudge
            at = np.searchsorted(reach, wanted) - 1
            part = (wanted - reach[at]) / shares[at]
            both.append(ends[at] + part * (ends[at + 1] - ends[at]))
        return np.asarray(both[0] + both[1])

    def _show(
        self, schema: Schema, one: float, other: float, *, is_span: bool
    ) -> list[str]:
        is_date = self.j in schema.dates
        if is_date and is_span:
            unit, name = time_unit(max(one, other))
            spans = format_apart(one / unit, other / unit)
            return [format_count(span, name) for span in spans]
        if is_date:
            step = next((s for s in (86400, 60) if abs(one - other) > 3 * s), 1e-3)
            return [schema.show(self.j, value // step * step) for value in (one, other)]
        return [schema.show(self.j, value) for value in format_apart(one, other)]


def pair_sums(ranks: Floats, labels: Ints, weights: Floats) -> Floats:
    """Return the second moments of each pair of `ranks` and a constant.

    The shape is (column, column, sample, 3, 3). A pair counts the rows that fill both.
    """
    sums = np.zeros((2, 3, 3, len(ranks), len(ranks)))
    for c in (c for c in (0, 1) if (labels == c).any()):
        roots, is_empty = np.sqrt(weights * (labels == c)), np.isnan(ranks)
        values, ones = ranks * roots, roots[None]
        if is_empty.any():
            values[is_empty], ones = 0, roots * ~is_empty
        products, firsts = values @ values.T, values @ ones.T
        squares = (
            values**2 @ (ones > 0).T if len(ones) > 1 else np.c_[products.diagonal()]
        )
        moments = squares, products, firsts, products, squares.T, firsts.T
        for at, moment in enumerate([*moments, firsts, firsts.T, ones @ ones.T]):
            sums[c, at // 3, at % 3] = moment
    return sums.transpose(3, 4, 0, 1, 2)


def describe_pair(rule: Rule, sums: Floats, schema: Schema, wording: Wording) -> Clause:
    """Say ``x and y go together in b: rank correlation 0.70 against 0.02``."""
    moments = sums / np.maximum(sums[:, 2:, 2:], 1e-300)
    covariances = moments[:, :2, :2] - moments[:, :2, 2:] * moments[:, 2:, :2]
    spreads = np.sqrt(np.maximum(covariances[:, 0, 0] * covariances[:, 1, 1], 1e-30))
    first, second = np.clip(covariances[:, 0, 1] / spreads, -1, 1)
    # A correlation under a third of the other is as good as none.
    if abs(second) < abs(first) and first * second > -(first**2) / 3:
        sign, how = first, " less closely"
    else:
        sign, how = second, (" more closely" if first * second > second**2 / 3 else "")
    verb = "go together" if sign > 0 else "go against each other"
    digits = max(2, int(np.ceil(-np.log10(abs(second - first) + 1e-6))))
    both = " and ".join(map(schema.name, rule.columns))
    figures = f"{second:z.{digits}f} against {first:z.{digits}f}"
    claim = f"{both} {verb}{how} in {wording.names[1]}"
    return claim, f"{wording.measure('rank correlation')} {figures}"
