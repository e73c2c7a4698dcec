"""The numbers that the learned kernel compares, and the columns that they come from."""

from dataclasses import replace

import numpy as np

from .. import _limits as limits
from .._core.columns import commonest, twice_ranks
from .._core.matrices import count_distinct, dense
from .._core.scaling import Scaler
from .._core.screening import marginal_scores
from .._input.reading.alignment import match_columns, select_columns
from .._input.reading.encoding import Encoder
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats, Ints

# The columns are screened if they outnumber the rows, with the number of rows clipped
# to these bounds. Among more columns, the kernel cannot find the few that matter. The
# lower bound is empirical, and the upper one a time budget.
_UNSCREENED = 200, 2000
# Ranks are interpolated between this many quantiles, which is exact to 1% of the rows.
_KNOTS = 128


def screen_columns(
    sample: Table, outputs: Floats, units: Ints | None, rng: np.random.Generator
) -> Ints:
    """Return all columns or, of too many, those that follow the outputs most closely.

    Their number is set by higher criticism (Donoho and Jin, 2008): it maximises the
    excess over what shuffled outputs give, relative to the noise that they bring.
    """
    n_rows, n_columns = sample.values.shape
    shuffled = rng.permutation(n_rows)
    if units is not None:
        # Each unit gets the outputs of another one, so that chance has as much room.
        sizes, grouped = np.bincount(units), np.argsort(units, kind="stable")
        present = np.flatnonzero(sizes)
        donors = rng.permutation(present)[np.searchsorted(present, units)]
        shuffled = grouped[(sizes.cumsum() - sizes)[donors] + shuffled % sizes[donors]]
    if n_columns <= np.clip(n_rows, *_UNSCREENED):
        return np.arange(n_columns)
    targets = [outputs, outputs[shuffled]]
    scores, unrelated = marginal_scores(sample.values, sample.schema.levels, targets)
    best = commonest(scores, _UNSCREENED[1])
    counts = np.arange(1, len(best) + 1)
    by_chance = n_columns - np.searchsorted(np.sort(unrelated), scores[best])
    # Both counts vary by chance, so take two standard errors off their difference.
    excess = counts - by_chance - 2 * np.sqrt(2 * by_chance)
    count = counts[np.argmax(excess / np.sqrt(counts))]
    # With enough rows, the kernel finds columns that show nothing by themselves.
    return np.sort(best[: max(count, n_rows // 4)])


@stored("Features")
class Features:
    """Each number's value and rank, a flag for empty cells, and one-hot categories.

    A part is a set of features with one length scale: all categories of a column, or
    any other feature by itself. Each part has mean 0 and a total variance of 1 on the
    fitted rows, or less if its values are rare.

    Attributes
    ----------
    columns : the table's columns that are used.
    parts : the part of each feature, from 0 and in order.
    sources : for each part, the position of its column among `columns`.
    n_plain : how many parts come before the ranks.
    """

    def __init__(self, table: Table, columns: Ints, counts: Floats) -> None:
        """Fit some `columns` of a few thousand rows, which occur `counts` times."""
        self.columns = columns
        table = _as_dense(self._select(table))
        # Only the kinds of column are needed here. The encoder keeps the categories.
        no_levels: dict[int, tuple[str, ...]] = dict.fromkeys(table.schema.levels, ())
        self._kinds = replace(table.schema, levels=no_levels)
        self._encoder = Encoder(table, counts, limits.LEARNED_CATEGORIES)
        encoded, sources = self._encoder(table), self._encoder.sources
        self._scaler = Scaler(encoded)
        ordered = np.sort(encoded.T)
        n_values = count_distinct(ordered)
        self._ranked = np.flatnonzero(n_values > 2)
        self._knots = [_knots(ordered[j]) for j in self._ranked]

        is_category = np.isin(sources, list(table.schema.levels))
        keys = np.where(is_category, -1 - sources, np.arange(len(sources)))
        keys = np.r_[keys, len(sources) + self._ranked]
        self._order = np.argsort(keys, kind="stable")
        _, first, self.parts = np.unique(
            keys[self._order], return_index=True, return_inverse=True
        )
        self.sources: Ints = np.r_[sources, sources[self._ranked]][self._order[first]]
        self.n_plain = len(first) - len(self._ranked)

        views = self._views(encoded)
        self._means = views.mean(axis=0)
        variances = np.bincount(self.parts, views.var(axis=0))
        # A yes/no feature gets at least the variance of a fair coin, so that
        # standardising does not put a rare value far from all other rows.
        is_binary = np.r_[n_values <= 2, np.zeros(len(self._ranked), bool)]
        is_binary = is_binary[self._order[first]]
        variances[is_binary] = np.maximum(variances[is_binary], 0.25)
        self._units = np.sqrt(np.maximum(variances, 1e-12))[self.parts]

    def _select(self, table: Table) -> Table:
        if len(self.columns) == table.schema.n_columns:
            return table
        names = table.schema.names and tuple(map(table.schema.name, self.columns))
        return select_columns(table, self.columns.tolist(), names)

    def read(self, table: Table) -> Table:
        """Return the columns in use, of the kinds that they had in the fit."""
        return match_columns(self._select(table), self._kinds)

    def _views(self, encoded: Floats) -> Floats:
        views = np.empty((len(encoded), len(self._order)), order="F")
        views[:, : encoded.shape[1]] = self._scaler.common(encoded)
        for at, (j, knots) in enumerate(zip(self._ranked, self._knots, strict=True)):
            views[:, encoded.shape[1] + at] = _ranks(encoded[:, j], *knots)
        return views[:, self._order]

    def __call__(self, table: Table) -> Floats:
        """Return the features of some rows of what `read` has returned."""
        views = self._views(self._encoder(_as_dense(table)))
        views -= self._means
        views /= self._units
        return views


def _as_dense(table: Table) -> Table:
    return Table(dense(table.values).astype(np.float64, copy=False), table.schema)


def _ranks(values: Floats, knots: Floats, ranks: Floats) -> Floats:
    """Interpolate, or take the rank below where a slope is too steep for a double."""
    found = np.interp(values, knots, ranks)
    lost = ~np.isfinite(found)
    found[lost] = ranks[np.searchsorted(knots, values[lost], "right") - 1]
    return np.asarray(found)


def _knots(ordered: Floats) -> tuple[Floats, Floats]:
    """Return some quantiles of sorted values, and their mid-ranks from 0 to 1."""
    picks = np.linspace(0, len(ordered) - 1, min(_KNOTS, len(ordered))).astype(np.intp)
    knots = np.unique(ordered[picks])
    return knots, twice_ranks(ordered, knots) / (2 * len(ordered))
