"""A value, a category, or the empty cells. Odd ones get more of the prior."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from ..._format import outline
from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats, Ints
from .base import FEWEST_ROWS, Cells, Rule, Slice, Tally
from .tails import isolated_ends

_MOST_NUMBERS, _MOST_NAMES = 100, 2000
# A rare value has at most this share of the rows, or this many if that is more.
_RARE_SHARE, _RARE_ROWS = 0.025, 25
# A spike has this many times the rows of the values around it, and this many standard
# deviations more.
_SPIKE_RATIO, _SPIKE_Z = 1.4, 2.5
_NEIGHBOURS = 9


def value_slices(j: int, tally: Tally, is_text: bool, most: float) -> list[Slice]:
    """Return a column's slices, with the share `most` of the usual number at most."""
    values, counts, weights, n_empty = tally
    n_rows = weights.sum() + n_empty
    slices = []
    if FEWEST_ROWS <= n_empty < n_rows:
        slices.append(Slice({"kind": "empty", "columns": (j,)}, "empty"))
    is_usable = (counts >= FEWEST_ROWS) & (counts < n_rows)
    if len(values) == 2 and not n_empty and is_usable.all():
        is_usable[counts.argmax()] = False  # each is all but the other
    if not is_usable.any():
        return slices
    families = np.full(len(values), "value", dtype=object)
    shares = np.ones(len(values))
    is_rare = counts <= min(max(_RARE_SHARE * n_rows, _RARE_ROWS), n_rows / 4)
    if is_text:
        families[is_rare] = "rare level"
        if len(values) <= _MOST_NAMES:
            families[is_rare & _misfit_names(values)] = "isolated"
    else:
        z = _spikes(counts)
        families[z > 0], shares[z > 0] = "spike", z[z > 0] ** 2
        for end, depth in zip((0, -1), isolated_ends(values), strict=True):
            if is_rare[end] and (depth == 1 or z[end] > 0):
                families[end], shares[end] = "isolated", 1
    order = np.lexsort((-counts, -shares, families == "value"))
    limit = max(int(most * (_MOST_NAMES if is_text else _MOST_NUMBERS)), 8)
    for at in order[is_usable[order]][:limit].tolist():
        value = values[at] if is_text else float(values[at])
        rule = {"kind": "value", "columns": (j,), "value": value}
        slices.append(Slice(rule, families[at], shares[at]))
    return slices


def _misfit_names(names: Sequence[str]) -> Bools:
    """Mark names unlike the others, as "unknown" is among "TX" and "NY"."""
    forms = ["".join(sorted(set(outline(name)))) for name in names]
    shares = Counter(forms)
    is_uniform = max(shares.values()) > len(names) / 2 and len(names) > 3
    return np.array([is_uniform and shares[form] == 1 for form in forms])


def _spikes(counts: Ints) -> Floats:
    """Return how far each count stands above those around it; 0 if not clearly."""
    if len(counts) < _NEIGHBOURS:
        return np.zeros(len(counts))
    around = median_filter(counts, _NEIGHBOURS, mode="mirror")
    z = 2 * (np.sqrt(counts) - np.sqrt(around))
    is_spike = (counts > _SPIKE_RATIO * around) & (z > _SPIKE_Z)
    # A spike that is tall needs no help, and must not starve the others.
    return np.where(is_spike, np.minimum(z, 4 * _SPIKE_Z), 0)


def has_value(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows with the rule's value."""
    (j,), value = rule["columns"], rule["value"]
    if isinstance(value, str):
        return np.asarray(cells.places(j, {value: 0}) == 0)
    return np.asarray(cells[j] == value)


def is_empty(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows without a value."""
    return np.isnan(cells[rule["columns"][0]])


def name_value(rule: Rule, schema: Schema) -> str:
    """Say ``age = -999``."""
    (j,) = rule["columns"]
    return f"{schema.name(j)} = {schema.show(j, rule['value'])}"


def name_empty(rule: Rule, schema: Schema) -> str:
    """Say ``age is empty``."""
    return f"{schema.name(rule['columns'][0])} is empty"


def is_unseen(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows whose category is not among the rule's "known" checksums."""
    (j,) = rule["columns"]
    is_new = ~np.isin(cells.checksums(j), rule["known"])
    return np.asarray(np.r_[is_new, False][cells.names(j)[1]])


def name_unseen(rule: Rule, schema: Schema) -> str:
    """Say ``state has a new value``."""
    return f"{schema.name(rule['columns'][0])} has a new value"
