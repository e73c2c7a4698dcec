"""Turn the sums of two samples into each column's figures."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..._core.matrices import dense
from ..._core.memory import slices
from ..._format import FEWEST_QUOTED
from ..._input.reading.tables import Schema
from ..._sources.chunks import Sums
from ..._typing import Floats
from .errors import Clusters, StandardErrors, ratio, satterthwaite
from .sums import (
    ABOVE,
    COUNT,
    CUBES,
    FILLED,
    NOT_BINARY,
    SQUARED_WEIGHTS,
    SQUARES,
    VALUES,
    ColumnSums,
)

# The intervals' level, which is that of the effect size's interval.
_LEVEL = 0.95
# A relative difference below this is the rounding error of a sum.
_ROUNDING = 1e-13
# By Cochran's rule, a mean is close to normal from this many rows per squared skewness.
_ROWS_PER_SKEW = 25
EMPTY = "share of empty cells"
_MEANS = {
    "date": "mean, in seconds since 1970",
    "duration": "mean, in seconds",
    "time": "mean, in seconds since midnight",
    "boolean": "share of True",
}


def named_columns(schema: Schema) -> dict[str, Any]:
    """Return the keys that every table has: each column's name, and what it holds."""
    names = np.array(schema.all_names, dtype=object)
    types = np.full(schema.n_columns, "number", dtype=object)
    for j, style in schema.styles.items():
        types[j] = style if style in _MEANS else "number"
    types[list(schema.dates)], types[list(schema.levels)] = "date", "category"
    return {"column": names, "type": types}


def mark_as_not_compared(table: dict[str, Any], columns: list[int]) -> None:
    """Remove the figures of columns whose cells were replaced."""
    for key, values in table.items():
        if key == "summary":
            values[columns] = "not compared"
        elif key not in ("column", "type", "score", "pvalue"):
            values[columns] = np.nan


class Figures:
    """One summary for each column: its mean, or the share of a category.

    `_offsets`, `_variances` and `_counts` (Kish's effective numbers of rows) are by way
    of weighting, sample and column. A summary is ``(_centres + _offsets) * _scales``.
    """

    def __init__(
        self, summer: ColumnSums, sums: Sums, schema: Schema, are_covariates: bool
    ) -> None:
        self._sums, self._named = sums, named_columns(schema)
        self._types = self._named["type"]
        self._summaries = np.array([_MEANS.get(t, "mean") for t in self._types], object)
        zoned = [j for j in schema.dates if schema.styles.get(j) == "zoned"]
        self._summaries[zoned] += " UTC"
        self._scales, self._centres = summer.scales.copy(), summer.centres.copy()
        moments, (totals, squares) = sums["moments"], sums["totals"][..., None]
        self._totals, self._all_rows = totals, ratio(totals**2, squares)
        filled, rows = moments[:, :, FILLED], moments[0, :, COUNT]
        self._counts = n = ratio(filled**2, moments[:, :, SQUARED_WEIGHTS])
        self._offsets = ratio(moments[:, :, VALUES], filled)
        spread = np.maximum(ratio(moments[:, :, SQUARES], filled) - self._offsets**2, 0)
        self._variances = ratio(spread * n, n - 1)
        cubes = ratio(moments[:, :, CUBES], filled) - self._offsets**3
        self._skews = ratio(cubes - 3 * self._offsets * spread, spread**1.5)[0]
        self._is_share = (moments[0, :, NOT_BINARY] == 0).all(axis=0)
        self._n_choices = np.ones(schema.n_columns)

        empty = np.maximum(totals - filled, 0) * (filled < totals * (1 - _ROUNDING))
        edges = np.concatenate([filled[0, :, None], moments[0, :, ABOVE:]], axis=1)
        bins = np.concatenate([-np.diff(edges, axis=1, append=0), empty[0, :, None]], 1)
        self._psi = self._stability(bins.swapaxes(1, 2))
        # The mean of a few cells would all but quote them.
        is_hidden = (rows < FEWEST_QUOTED).any(axis=0) & (self._types != "category")
        self._by_empty = is_hidden & empty[0].any(axis=0)
        self._take_share(self._by_empty, empty[..., self._by_empty], EMPTY)
        self._offsets[..., is_hidden & ~self._by_empty] = np.nan
        # Each category column's chosen bin, among those of all such columns.
        self._chosen: dict[int, int] = {}
        for i, (j, levels) in enumerate(summer.levels.items()):
            self._choose(j, summer.starts[i], list(levels), schema, are_covariates)

    def _take_share(self, at: Any, weights: Floats, summary: str) -> None:
        shares = np.minimum(ratio(weights, self._totals), 1)
        self._offsets[..., at], self._variances[..., at] = shares, shares * (1 - shares)
        self._counts[..., at], self._is_share[at] = self._all_rows, True
        self._scales[at], self._centres[:, at], self._summaries[at] = 1, 0, summary

    def _choose(
        self, j: int, start: int, levels: list[str], schema: Schema, is_covariate: bool
    ) -> None:
        """Summarise a category column by the bin that moved most."""
        bins = self._sums["bins"][..., start : start + len(levels) + 2]
        self._psi[j] = self._stability(bins[0])
        shares = ratio(bins, self._totals)
        gaps = np.abs(shares[:, 1] - shares[:, 0])
        is_open = np.r_[np.ones(len(levels), bool), False, bins[0, :, -1].any()]
        is_open[-1] |= not levels
        # Of two bins that mirror each other, the rarer is the more telling. A covariate
        # that is balanced to a point shows the category that differed most before.
        main = gaps[0].round(2 if is_covariate else 12)
        keys = shares[0].sum(axis=0), -gaps[-1].round(12), -main, ~is_open
        best = int(np.lexsort(keys)[0])
        is_mirrored = is_open.sum() == 2 and not bins[0, :, -2].any()
        self._n_choices[j] = 1 if is_mirrored else is_open.sum()
        summary = EMPTY
        if best < len(levels):
            summary = f"share of {schema.show(j, levels[best])}"
        self._take_share([j], bins[..., [best]], summary)
        self._chosen[j] = start + best

    def _stability(self, bins: Floats) -> Floats:
        """Return the population stability index of weights by sample, ..., and bin."""
        shape = (2,) + (1,) * (bins.ndim - 1)
        shares = ratio(bins, self._totals[0].reshape(shape))
        shares[shares < _ROUNDING] = 0
        # By Jeffreys' convention, a bin that one sample lacks counts as half a row.
        half = ratio(np.full(shape, 0.5), self._all_rows[0].reshape(shape))
        first, second = np.where(shares > 0, shares, np.minimum(half, shares[::-1]))
        logs = np.log(np.maximum(second, 1e-300) / np.maximum(first, 1e-300))
        return np.asarray(((second - first) * logs).sum(axis=-1))

    def _by_cluster(self, clusters: Clusters) -> StandardErrors:
        sums, n_columns = self._sums, len(self._types)
        sizes, parts = sums["unit sizes"][:, None], []
        columns, bins = np.array([*self._chosen.items()], np.intp).reshape(-1, 2).T
        chosen = sums["unit bins"].tocsc()[:, bins]
        for cut in slices(n_columns, len(sizes)):
            empty = dense(sums["unit empties"][:, cut])
            values = dense(sums["unit values"][:, cut])
            filled = (sizes - empty) * (empty < sizes * (1 - _ROUNDING))
            values = np.where(self._by_empty[cut], empty, values)
            filled[:, self._by_empty[cut]] = sizes
            inside = np.flatnonzero((columns >= cut.start) & (columns < cut.stop))
            at = columns[inside] - cut.start
            values[:, at], filled[:, at] = dense(chosen[:, inside]), sizes
            parts.append(clusters.errors(values, filled))
        return StandardErrors(*np.concatenate(parts, axis=1))

    def _half_widths(self, clusters: Clusters | None) -> Floats:
        counts = self._counts[0]
        parts = ratio(self._variances[0], counts)
        plain = parts.sum(axis=0)
        if clusters is None:
            errors = StandardErrors(plain, satterthwaite(parts, counts - 1), 0 * plain)
        else:
            errors = self._by_cluster(clusters)
        # A small sample tends to lack the long tail that a large one shows, and then
        # its own variance is too small. The pooled variance stands in if it is larger.
        pooled = ratio((self._variances[0] * counts).sum(axis=0), counts.prod(axis=0))
        is_skewed = (counts[::-1] < _ROWS_PER_SKEW * self._skews**2).any(axis=0)
        inflation = np.where(is_skewed & ~self._is_share, ratio(pooled, plain), 1)
        variances = errors.variances * np.maximum(inflation, 1)
        # Bonferroni's bound allows for the choice among the categories.
        tails = (1 - _LEVEL) / 2 / self._n_choices
        # Without variance there is nothing to estimate, so the normal's quantile holds.
        t = -stdtrit(np.where(errors.variances > 0, errors.freedom, 1e9), tails)
        # A rare value's share has a variance even where it was never seen. Half of the
        # term that Wilson's interval adds at a count of 0 gives about the width of
        # Agresti and Caffo's. Rows that are alike in clusters count for fewer.
        design_effect = np.maximum(ratio(errors.variances, plain), 1)
        unseen = (ratio(design_effect, counts * self._scales) ** 2).sum(axis=0)
        unseen = np.where(self._is_share, unseen, 0) * stdtrit(1e9, tails) ** 2 / 2
        return np.asarray(t * np.sqrt(variances + unseen) + errors.biases)

    def table(self, clusters: Clusters | None) -> dict[str, Any]:
        """Return the keys of the table. Without `clusters`, rows are independent."""
        scales, values = self._scales, self._centres + self._offsets
        gaps = np.diff(self._centres, axis=0) + np.diff(self._offsets, axis=1)[:, 0]
        gaps[np.abs(gaps) < _ROUNDING * np.abs(values).max(axis=1)] = 0
        standard = np.where(gaps == 0, 0, gaps / np.sqrt(self._variances.mean(axis=1)))
        half = self._half_widths(clusters) * scales
        half[~np.isfinite(half)] = np.nan
        differences, reach = gaps * scales, np.where(self._is_share, 1, np.inf)
        table = self._named | {
            "summary": self._summaries,
            "value_a": values[0, 0] * scales,
            "value_b": values[0, 1] * scales,
            "difference": differences[0],
            "low": np.maximum(differences[0] - half, -reach),
            "high": np.minimum(differences[0] + half, reach),
            "standardized_difference": standard[0],
            "psi": self._psi,
        }
        raw = {
            "raw_difference": differences[-1],
            "raw_standardized_difference": standard[-1],
        }
        return table | (raw if len(gaps) > 1 else {})
