"""Find where to cut numbers, for a block of columns at once. Bounds are round."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..._core.equality import round_off
from ..._core.memory import slices
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats, Ints
from ..tallies import Tally

DATE_STEPS = (86400.0, 3600.0, 60.0, 1.0)
# In an exponential tail, one gap in three thousand is this many times the usual one.
_ISOLATED = 8
# These bound the time and memory: distinct values in a block, and in an isolated end.
_BLOCK_VALUES, _MOST_ISOLATED = 2**16, 4000


class TailValues:
    """The distinct values of some columns, as seen from each of their two ends.

    End 2i is the low end of column i, and end 2i + 1 its high end, whose values are
    negated so that they rise too. A cut at depth k falls after the end's value k.

    Attributes
    ----------
    columns, signs, sizes, totals : each end's column, sign, distinct values and rows.
    """

    def __init__(self, tallies: Mapping[int, Tally], schema: Schema) -> None:
        sides = [(tally, sign) for tally in tallies.values() for sign in (1, -1)]
        self.columns: Ints = np.repeat(list(tallies), 2)
        self.signs: Ints = np.tile([1, -1], len(tallies))
        self.sizes: Ints = np.array([len(tally.values) for tally, _ in sides])
        self._reaches = [tally.weights[::sign].cumsum() for tally, sign in sides]
        self._reach = np.concatenate(self._reaches)
        self._values = np.concatenate([sign * t.values[::sign] for t, sign in sides])
        self._starts = self.sizes.cumsum() - self.sizes
        self._is_date = np.array([j in schema.dates for j in self.columns.tolist()])
        self.totals: Floats = self._reach[self._starts + self.sizes - 1]

    @classmethod
    def blocks(
        cls, tallies: Mapping[int, Tally], schema: Schema
    ) -> Iterator["TailValues"]:
        """Yield the ends of the numbers that have three values or more."""
        items = [(j, tally) for j, tally in tallies.items() if len(tally.values) > 2]
        longest = max((len(tally.values) for _, tally in items), default=1)
        for cut in slices(len(items), longest, _BLOCK_VALUES):
            yield cls(dict(items[cut]), schema)

    def depths(self, rows: Floats) -> Ints:
        """Return the least depths that hold so many `rows`, given one list per end."""
        return np.array(list(map(np.searchsorted, self._reaches, rows)))

    def rows(self, ends: Ints, depths: Ints) -> Floats:
        """Return the number of rows before each cut."""
        return np.asarray(self._reach[self._starts[ends] + depths])

    def distinct(self, depths: Ints) -> tuple[Ints, Ints]:
        """Return the ends and depths of the different cuts that lie inside a column."""
        ends, at = np.nonzero((depths >= 0) & (depths < self.sizes[:, None] - 1))
        longest = self.sizes.max()
        return np.divmod(np.unique(ends * longest + depths[ends, at]), longest)

    def even(self, n_parts: int) -> tuple[Ints, Ints]:
        """Return the cuts that split each column into parts of about equal size."""
        depths = self.depths(self.totals[:, None] * np.arange(1, n_parts) / n_parts)
        depths[1::2] = -1
        return self.distinct(depths)

    def nearest(self, shares: Floats) -> Ints:
        """Return each end's depths that come nearest to these shares of its rows."""
        wanted, ends = self.totals[:, None] * shares, np.c_[: len(self.sizes)]
        over = np.minimum(self.depths(wanted), self.sizes[:, None] - 2)
        under = np.maximum(over - 1, 0)
        misses = [np.abs(self.rows(ends, depths) - wanted) for depths in (under, over)]
        return np.where(misses[0] <= misses[1], under, over)

    def bounds(self, ends: Ints, depths: Ints) -> Floats:
        """Return the round number at which each cut falls."""
        at = self._starts[ends] + depths
        low, high = self._values[at], self._values[at + 1]
        return self.signs[ends] * round_between(low, high, self._is_date[ends])

    def isolated(self) -> Ints:
        """Return how many distinct values stand apart at each end."""
        starts, sizes = self._starts[:, None], self.sizes[:, None]
        depth = np.arange(1, min(sizes.max() // 3, _MOST_ISOLATED) + 1)
        near, far = np.minimum(depth, sizes - 1), np.minimum(3 * depth + 10, sizes - 1)
        halves = self._values / 2  # so that the widest range of floats cannot overflow
        values = halves[starts + near]
        with np.errstate(all="ignore"):
            # In an exponential tail, the gap at a depth is a constant over that depth.
            usual = (halves[starts + far] - values) / np.log((far + 1) / (depth + 1))
            ratios = (values - halves[starts + near - 1]) / (usual / depth)
        # Deeper gaps are more numerous, so they must be wider still.
        is_wide = (ratios > _ISOLATED + 2 * np.log(depth)) & (depth <= sizes // 3)
        # The deepest one counts, so that a lone outlier does not hide a cluster.
        found = (depth * (is_wide & (sizes >= 6))).max(axis=1)
        # A single negative value in a column of amounts is a code, however near it is.
        first, second = self._values[self._starts], self._values[self._starts + 1]
        is_code = (first < 0) & (second >= 0) & (self.signs == 1) & (self.sizes > 3)
        return np.asarray(np.where(found, found, is_code))


def even_bounds(
    tallies: Mapping[int, Tally], schema: Schema, n_parts: int
) -> dict[int, Floats]:
    """Return round bounds that cut each number into parts of about equal size."""
    found: dict[int, Floats] = {}
    for block in TailValues.blocks(tallies, schema):
        ends, depths = block.even(n_parts)
        bounds, columns = block.bounds(ends, depths), block.columns[ends]
        found |= {j: bounds[columns == j] for j in np.unique(columns).tolist()}
    return found


def round_between(low: Floats, high: Floats, is_date: Bools | bool) -> Floats:
    """Return the roundest number above each `low` and at most `high`."""
    with np.errstate(all="ignore"):
        powers = 10 ** np.floor(np.log10(high - low))[:, None]
        steps = powers * [1000, 100, 10, 5, 1]
        steps[np.broadcast_to(is_date, len(low))] = (*DATE_STEPS, 1)
        options = round_off(np.floor(high[:, None] / steps + 1e-9) * steps + 0.0)
    options = np.column_stack([options, high])
    fits = (options > low[:, None]) & (options <= high[:, None])
    return np.asarray(options[np.arange(len(low)), fits.argmax(axis=1)])
