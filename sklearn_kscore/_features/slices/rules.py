"""Apply a rule of any kind to rows, and put it into words."""

from collections.abc import Callable

import numpy as np

from ..._input.reading.tables import Schema
from ..._typing import Bools
from . import copies, relations, rounding, tails, values
from .base import Cells, Rule


def is_slice(rule: Rule) -> bool:
    """Tell the rule of a set of rows from that of a smooth change."""
    return rule["kind"] in _KINDS


def rows_of(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows of a slice."""
    return _KINDS[rule["kind"]][0](rule, cells)


def name_of(rule: Rule, schema: Schema) -> str:
    """Describe a slice in the table's own names and values."""
    return _KINDS[rule["kind"]][1](rule, schema)


def _in_segment(rule: Rule, cells: Cells) -> Bools:
    return np.logical_and(*(rows_of(part, cells) for part in rule["parts"]))


def _name_segment(rule: Rule, schema: Schema) -> str:
    return " and ".join(name_of(part, schema) for part in rule["parts"])


_KINDS: dict[
    str, tuple[Callable[[Rule, Cells], Bools], Callable[[Rule, Schema], str]]
] = {
    "value": (values.has_value, values.name_value),
    "empty": (values.is_empty, values.name_empty),
    "unseen": (values.is_unseen, values.name_unseen),
    "tail": (tails.is_within, tails.name_span),
    "range": (tails.is_within, tails.name_span),
    "round": (rounding.is_round, rounding.name_rounding),
    "segment": (_in_segment, _name_segment),
    "relation": (relations.is_out_of_line, relations.name_relation),
    "copies": (copies.repeats, copies.name_copies),
}
