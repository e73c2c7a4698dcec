"""Round values: the multiples of a step or, where most rows are, the others."""

import numpy as np

from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats
from .base import FEWEST_ROWS, Cells, Rule, Slice, Tally
from .tails import DATE_STEPS

# The relative error of a stored decimal, in double and in single precision.
_DOUBLE_ERROR, _SINGLE_ERROR = 1e-10, 2e-7
_DIGITS = 7
_RARE_SHARE = 0.03
_DATE_WORDS = dict(
    zip(
        DATE_STEPS,
        ("at midnight", "on the hour", "on the minute", "on the second"),
        strict=True,
    )
)


def rounding_slices(j: int, tally: Tally, is_date: bool) -> list[Slice]:
    """Return a slice for each step that sets other values apart than the last did."""
    values, weights = tally.values[tally.values != 0], tally.weights[tally.values != 0]
    if len(values) < 2 * FEWEST_ROWS or not 1e-100 < np.abs(values).max() < 1e15:
        return []
    is_single = (values.astype(np.float32) == values).all() and (values % 1).any()
    error = 0.0 if is_date else _SINGLE_ERROR if is_single else _DOUBLE_ERROR
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    top = int(np.floor(np.log10(high - low)))
    steps = [m * 10.0**e for e in range(top - _DIGITS, top + 1) for m in (1, 5)][:-1]
    # Below this, any value would pass for a multiple.
    finest = 1e4 * error * max(abs(low), abs(high))
    total, found = weights.sum(), {}
    for step in DATE_STEPS[::-1] if is_date else [s for s in steps if s > finest]:
        is_round = _is_multiple(values, step, error)
        values, weights = values[is_round], weights[is_round]
        if (
            len(values) < 2
            or tally.counts[np.isin(tally.values, values[:FEWEST_ROWS])].sum()
            < FEWEST_ROWS
        ):
            break
        found[float(weights.sum())] = step
    slices = []
    for size, step in found.items():
        if total - size >= FEWEST_ROWS:
            rule = {
                "kind": "round",
                "columns": (j,),
                "step": step,
                "error": error,
                "is_round": size <= total / 2,
            }
            is_odd = total - size < _RARE_SHARE * total
            share = 1.0 if f"{step:e}"[0] == "1" else 0.3  # fives are the rarer habit
            slices.append(Slice(rule, "stray digits" if is_odd else "round", share))
    return slices


def _is_multiple(numbers: Floats, step: float, error: float) -> Bools:
    with np.errstate(over="ignore", invalid="ignore"):
        steps = numbers / step
        return np.asarray(np.abs(steps - np.rint(steps)) <= error * np.abs(steps))


def is_round(rule: Rule, cells: Cells) -> Bools:
    """Mark the multiples of the rule's step, or the other values."""
    numbers = cells[rule["columns"][0]]
    is_multiple = _is_multiple(numbers, rule["step"], rule["error"])
    return is_multiple if rule["is_round"] else ~is_multiple & ~np.isnan(numbers)


def name_rounding(rule: Rule, schema: Schema) -> str:
    """Say ``depth is a whole number``."""
    (j,), step = rule["columns"], rule["step"]
    if j in schema.dates:
        what = _DATE_WORDS[step]
    elif step == 1 and j not in schema.styles:
        what = "a whole number"
    else:
        what = f"a multiple of {schema.show(j, step)}"
    return f"{schema.name(j)} is {'not ' * (not rule['is_round'])}{what}"
