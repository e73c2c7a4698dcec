"""Count the chosen changes in all rows, in sums that add up, and make them findings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._features.slices.base import Cells, Rule
from ..._features.slices.copies import key_limit, row_keys
from ..._features.slices.rules import is_slice, name_of, rows_of
from ..._format import format_shares
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats, Ints
from .finding import Finding
from .pictures import Axis, axis_of, bins_of
from .rows import Compared
from .smooth import Profile, describe_pair, pair_sums

_BINS = {1: 24, 2: 14}
_COPIES_AXIS: Axis = {
    "name": "Times that the row occurs in its sample",
    "size": 5,
    "ticks": list(enumerate(["1", "2", "3", "4", "5 or more"])),
}


class Survey:
    """Measures some rules in any rows. `rows` sets the bins, for `n_rows` in all."""

    def __init__(self, rules: Sequence[Rule], rows: Compared, n_rows: int) -> None:
        self._rules = [{k: v for k, v in rule.items() if k != "keys"} for rule in rules]
        self._schema, self._limit = rows.cells.schema, key_limit(n_rows)
        self._axes: list[dict[int, Axis]] = []
        for rule in rules:
            shown = rule["columns"][:2]
            self._axes.append(
                {
                    j: axis_of(j, rows.tally(j), self._schema, rule, _BINS[len(shown)])
                    for j in shown
                }
            )
        self._profiles = {
            j: Profile(j, rows.tally(j))
            for rule in rules
            if not is_slice(rule) and rule["kind"] != "levels"
            for j in rule["columns"]
        }

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> dict[Any, Any]:
        """Return the sums of some rows, whose `labels` are 0 or 1."""
        cells = Cells(table)
        sums: dict[Any, Any] = {}
        for i, (rule, axes) in enumerate(zip(self._rules, self._axes, strict=True)):
            if rule["kind"] == "copies":
                keys = row_keys(rule, cells)
                kept = keys <= self._limit
                sums[i] = [(keys[kept], labels[kept], weights[kept])]
                continue
            inside = (
                rows_of(rule, cells) if is_slice(rule) else np.zeros(len(cells), bool)
            )
            bins = [bins_of(axis, j, cells) for j, axis in axes.items()]
            sums[i] = _histogram(labels, inside, bins, list(axes.values()), weights)
            if rule["kind"] == "correlation":
                first, second = (
                    self._profiles[j].ranks(cells) for j in rule["columns"]
                )
                sums[i, "smooth"] = pair_sums(first, second, labels, weights)
            elif rule["kind"] in ("location", "spread", "shape"):
                sums[i, "smooth"] = self._profiles[rule["columns"][0]].sums(
                    cells, labels, weights
                )
        return sums

    def findings(
        self,
        sums: dict[Any, Any],
        pvalues: Sequence[float],
        names: Sequence[str],
        single: Bools,
    ) -> tuple[Finding, ...]:
        """Put the sums into words. `single` marks columns read in single precision."""
        schema, found = self._schema, []
        bare = replace(schema, levels=dict.fromkeys(schema.levels, ()))
        for i, (rule, pvalue) in enumerate(zip(self._rules, pvalues, strict=True)):
            counts, axes = sums[i], list(self._axes[i].values())
            if rule["kind"] == "copies":
                counts, axes = _copies_histogram(sums[i]), [_COPIES_AXIS]
            parts = counts.reshape(2, 2, -1).sum(axis=2)
            totals = np.maximum(parts.sum(axis=1), 1e-300)
            first, second = (parts[:, 1] / totals).tolist()
            shares = (first, second) if is_slice(rule) else None
            picture = {
                "names": tuple(names),
                "axes": axes,
                "shares": (counts.T / totals).T.astype(np.float32),
            }
            found.append(
                Finding(
                    description=self._describe(
                        rule, shares, sums.get((i, "smooth")), names
                    ),
                    kind=rule["kind"],
                    columns=tuple(map(schema.name, rule["columns"])),
                    shares=shares,
                    pvalue=pvalue,
                    _rule=rule,
                    _picture=picture,
                    _schema=bare,
                    _single=tuple(np.flatnonzero(single).tolist()),
                )
            )
        return tuple(found)

    def _describe(
        self,
        rule: Rule,
        shares: Sequence[float] | None,
        sums: Any,
        names: Sequence[str],
    ) -> str:
        schema = self._schema
        if shares is not None:
            return f"{name_of(rule, schema)}: {format_shares(shares, names)}"
        if rule["kind"] == "correlation":
            return describe_pair(rule, sums, schema, names)
        (j,) = rule["columns"]
        if rule["kind"] == "levels":
            return (
                f"{schema.name(j)} has another mix of values in {names[1]} than in "
                f"{names[0]}"
            )
        return self._profiles[j].describe(rule["kind"], sums, schema, names)


def _histogram(
    labels: Ints,
    inside: Bools,
    bins: Sequence[Ints],
    axes: Sequence[Axis],
    weights: Floats,
) -> Floats:
    """Return the weight by sample, side of the slice, and bin of each axis."""
    shape = (2, 2, *(axis["size"] for axis in axes))
    flat = np.ravel_multi_index((labels, inside.astype(np.intp), *bins), shape)
    return (
        np.bincount(flat, weights, int(np.prod(shape)))
        .reshape(shape)
        .astype(np.float64)
    )


def _copies_histogram(parts: Sequence[tuple[Any, Ints, Floats]]) -> Floats:
    keys, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    codes = 2 * np.unique(keys, return_inverse=True)[1] + labels
    times = np.minimum(np.bincount(codes)[codes], _COPIES_AXIS["size"])
    return _histogram(labels, times > 1, [times - 1], [_COPIES_AXIS], weights)
