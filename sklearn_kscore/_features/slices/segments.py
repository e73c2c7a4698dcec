"""Segments: the rows that meet a coarse condition on each of two columns."""

from collections.abc import Mapping

import numpy as np

from ..._input.reading.tables import Schema
from ..._typing import Bools, Ints
from .base import FEWEST_ROWS, Rule, Slice, Tally
from .tails import coarse_tail

_MOST_SEGMENTS, _MOST_CORNERS = 2500, 200
MOST_PAIRED = 48
_LEAST_SHARE = 0.03
# A number with no more values than this is treated as a category.
_FEW_VALUES = 4
_CORNER = 0.2


def conditions_of(tallies: Mapping[int, Tally], schema: Schema) -> list[Rule]:
    """Return the common categories, and the halves and outer fifths of the numbers."""
    rules: list[Rule] = []
    for j, tally in list(tallies.items())[:MOST_PAIRED]:
        n_rows = tally.weights.sum() + tally.n_empty
        least = max(_LEAST_SHARE * n_rows, FEWEST_ROWS)
        if j in schema.levels or len(tally.values) <= _FEW_VALUES:
            is_common = (tally.counts >= least) & (tally.counts <= n_rows - least)
            rules += [
                {"kind": "value", "columns": (j,), "value": v}
                for v in tally.values[is_common].tolist()
            ]
        else:
            for side in 1, -1:
                corner, half = (
                    coarse_tail(j, tally, j in schema.dates, s, side)
                    for s in (_CORNER, 0.5)
                )
                rules += [corner] if corner else []
                rules += [half | {"is_half": True}] if half and half != corner else []
        if least <= tally.n_empty <= n_rows - least:
            rules.append({"kind": "empty", "columns": (j,)})
    return rules


def segment_slices(
    conditions: list[Rule], masks: Bools, *, with_halves: bool = False
) -> tuple[list[Slice], Ints, Ints]:
    """Return the segments and their two conditions, given the latter's masks."""
    columns = np.array([rule["columns"][0] for rule in conditions], dtype=np.intp)
    is_tail = np.array([rule["kind"] == "tail" for rule in conditions], dtype=bool)
    is_half = np.array(["is_half" in rule for rule in conditions], dtype=bool)
    indicators = masks.astype(np.float32)
    together = indicators @ indicators.T
    sizes = together.diagonal()
    first, second = np.triu_indices(len(conditions), 1)
    both, n_tails = together[first, second], 1 * is_tail[first] + is_tail[second]
    is_useful = (
        (columns[first] != columns[second])
        & (both >= 2 * FEWEST_ROWS)
        # Otherwise the segment is all but one of its conditions.
        & (both < 0.9 * np.minimum(sizes[first], sizes[second]))
        # The panel's correlations already see two numbers' halves.
        & (with_halves | (n_tails < 2) | ~(is_half[first] | is_half[second]))
    )
    # Corners of two numbers have little prior, which many would spread too thin.
    corners = np.flatnonzero(is_useful & (n_tails == 2) & (not with_halves))
    is_useful[corners[np.argsort(-both[corners], kind="stable")[_MOST_CORNERS:]]] = (
        False
    )
    kept = np.flatnonzero(is_useful)
    if len(kept) > _MOST_SEGMENTS:
        # A number within a category comes first, and the larger segments of each sort.
        rank = np.array([1, 0, 2])[n_tails[kept]]
        kept = np.sort(kept[np.lexsort((-both[kept], rank))[:_MOST_SEGMENTS]])
    families = ("categories", "number in category", "numbers")
    slices = [
        Slice(segment_of(conditions[i], conditions[j]), families[n])
        for i, j, n in zip(
            first[kept].tolist(),
            second[kept].tolist(),
            n_tails[kept].tolist(),
            strict=True,
        )
    ]
    return slices, first[kept], second[kept]


def segment_of(one: Rule, other: Rule) -> Rule:
    """Return the rule of both conditions, with a category first."""
    parts = (other, one) if one["kind"] == "tail" != other["kind"] else (one, other)
    return {
        "kind": "segment",
        "columns": parts[0]["columns"] + parts[1]["columns"],
        "parts": parts,
    }
