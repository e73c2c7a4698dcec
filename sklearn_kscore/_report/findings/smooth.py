"""Measure a smooth change over all rows, and say it with its direction and units."""

from collections.abc import Sequence

import numpy as np

from ..._core.scores import scores_of_shares
from ..._features.cells import Cells
from ..._features.rules import LocationChange, Rule
from ..._features.tallies import Tally
from ..._format import format_apart
from ..._input.reading.tables import Schema
from ..._typing import Floats, Ints

# Quantiles are exact up to this many distinct values, and interpolated beyond.
_GRID = 4096


class Profile:
    """Sums from which each sample's quantiles and mean in one column follow."""

    def __init__(self, j: int, tally: Tally) -> None:
        picks = np.linspace(0, len(tally.values) - 1, min(len(tally.values), _GRID))
        self.j, self._grid = j, tally.values[picks.round().astype(np.intp)]
        reach = tally.weights.cumsum() - tally.weights / 2
        self._ranks = reach[picks.round().astype(np.intp)] / tally.weights.sum()
        self._unit = max(float(np.abs(self._grid).max()), 1e-300)

    def ranks(self, cells: Cells) -> Floats:
        """Return each row's rank in the pooled column, from 0 to 1."""
        return np.asarray(np.interp(cells[self.j], self._grid, self._ranks))

    def sums(self, cells: Cells, labels: Ints, weights: Floats) -> Floats:
        """Return the weights between and on the grid's values, and two moments."""
        filled = ~np.isnan(cells[self.j])
        numbers, labels, weights = (
            cells[self.j][filled],
            labels[filled],
            weights[filled],
        )
        at = np.searchsorted(self._grid, numbers) + np.searchsorted(
            self._grid, numbers, "right"
        )
        size = 2 * len(self._grid) + 1
        counts = np.bincount(labels * size + at, weights, 2 * size).reshape(2, size)
        scaled = numbers / self._unit - self._grid[len(self._grid) // 2] / self._unit
        moments = [np.bincount(labels, weights * scaled**p, 2) for p in (1, 2)]
        return np.column_stack([counts, *moments])

    def describe(
        self, rule: Rule, sums: Floats, schema: Schema, names: Sequence[str]
    ) -> str:
        """Say ``age is higher in b: median 41 against 38``."""
        name, (first, second) = schema.name(self.j), names
        totals = sums[:, :-2].sum(axis=1, keepdims=True)
        if rule.is_vague or not totals.all():
            return f"{name} has another shape in {second} than in {first}"
        shares, (means, squares) = sums[:, :-2] / totals, (sums[:, -2:] / totals).T
        pooled = shares.mean(axis=0)
        scores = scores_of_shares((pooled + 1e-9) / (pooled + 1e-9).sum())
        is_date = self.j in schema.dates
        low, median, high = np.array([self._quartiles(s) for s in shares]).T
        if is_location := isinstance(rule, LocationChange):
            sign = np.sign(np.diff(shares @ scores).item())
            words = ("is earlier", "is later") if is_date else ("is lower", "is higher")
            middle = self._grid[len(self._grid) // 2]
            measures = {"median": median, "mean": means * self._unit + middle}
        else:
            sign = np.sign(np.diff(shares @ scores**2 - (shares @ scores) ** 2).item())
            words = "varies less", "varies more"
            deviations = np.sqrt(np.maximum(squares - means**2, 0)) * self._unit
            measures = {
                "the middle half spans": high - low,
                "standard deviation": deviations,
            }
        claim = f"{name} {words[int(sign > 0)]} in {second}"
        for measure, (one, other) in measures.items():
            if np.sign(other / 2 - one / 2) == sign != 0:
                shown = self._show(schema, other, one, is_span=not is_location)
                return f"{claim}: {measure} {shown[0]} against {shown[1]}"
        return f"{claim}, by its ranks"

    def _quartiles(self, shares: Floats) -> Floats:
        ends = np.repeat(self._grid, 2)
        ends, reach = np.r_[ends[0], ends, ends[-1]] / 2, np.r_[0, shares.cumsum()]
        both = []
        # Where a quartile falls between two values, it is their mean.
        for nudge in -1e-12, 1e-12:
            wanted = np.array([0.25, 0.5, 0.75]) + nudge
            at = np.searchsorted(reach, wanted) - 1
            part = (wanted - reach[at]) / shares[at]
            both.append(ends[at] + part * (ends[at + 1] - ends[at]))
        return np.asarray(both[0] + both[1])

    def _show(
        self, schema: Schema, one: float, other: float, *, is_span: bool
    ) -> list[str]:
        is_date = self.j in schema.dates
        if is_date and is_span:
            return [
                f"{text} days"
                for text in map(str, format_apart(one / 86400, other / 86400))
            ]
        if is_date:
            step = next((s for s in (86400, 60) if abs(one - other) > 3 * s), 1e-3)
            return [schema.show(self.j, value // step * step) for value in (one, other)]
        return [schema.show(self.j, value) for value in format_apart(one, other)]


def pair_sums(first: Floats, second: Floats, labels: Ints, weights: Floats) -> Floats:
    """Return each sample's second moments of two columns' ranks and a constant."""
    filled = ~np.isnan(first + second)
    ranks = np.column_stack([first, second, np.ones(len(first))])[filled]
    return np.array(
        [ranks.T @ (ranks * (weights * (labels == c))[filled, None]) for c in (0, 1)]
    )


def describe_pair(
    rule: Rule, sums: Floats, schema: Schema, names: Sequence[str]
) -> str:
    """Say ``x and y go together in b: rank correlation 0.7 against 0.02``."""
    moments = sums / np.maximum(sums[:, 2:, 2:], 1e-300)
    covariances = moments[:, :2, :2] - moments[:, :2, 2:] * moments[:, 2:, :2]
    spreads = np.sqrt(np.maximum(covariances[:, 0, 0] * covariances[:, 1, 1], 1e-30))
    correlations = np.clip(covariances[:, 0, 1] / spreads, -1, 1)
    side = int(np.abs(correlations).argmax())
    own, other = correlations[side], correlations[1 - side]
    verb = "go together" if own > 0 else "go against each other"
    verb += " more closely" if own * other > own**2 / 3 else ""
    digits = max(2, int(np.ceil(-np.log10(abs(own - other) + 1e-6))))
    return (
        f"{' and '.join(map(schema.name, rule.columns))} {verb} in {names[side]}: "
        f"rank correlation {own:z.{digits}f} against {other:z.{digits}f}"
    )
