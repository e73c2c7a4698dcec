"""Round values: the multiples of a step or, where most rows are round, the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import Family, Listed, Slice
from .cuts import DATE_STEPS

# Stray digits are those of the few rows, under this share, that are not round.
_ROUND, _STRAY, _STRAY_SHARE = Family(0.5, 1.5), Family(1.0, 2.0), 0.03
# The relative error of a stored decimal, in double and in single precision.
_DOUBLE_ERROR, _SINGLE_ERROR = 1e-10, 2e-7
# Steps are tried down to this many digits below the column's range.
_DIGITS = 7
_DATE_WORDS = "at midnight", "on the hour", "on the minute", "on the second"


@stored("Rounding")
@dataclass(frozen=True, eq=False)
class Rounding(Slice):
    """The multiples of `step` to within a relative `error`, or the other values."""

    step: float
    error: float
    is_round: bool

    kind, is_local = "round", False

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        dates = pilot.cells.schema.dates
        return [
            entry
            for j, tally in pilot.numbers.items()
            for entry in _of_column(j, tally.take(tally.values != 0), j in dates)
        ]

    def rows(self, cells: Cells) -> Bools:
        numbers = cells[self.columns[0]]
        is_multiple = _is_multiple(numbers, self.step, self.error)
        return is_multiple if self.is_round else ~is_multiple & ~np.isnan(numbers)

    def name(self, schema: Schema) -> str:
        (j,) = self.columns
        if j in schema.dates:
            what = _DATE_WORDS[DATE_STEPS.index(self.step)]
        elif self.step == 1 and j not in schema.styles:
            what = "a whole number"
        else:
            what = f"a multiple of {schema.show(j, self.step)}"
        return f"{schema.name(j)} is {'' if self.is_round else 'not '}{what}"


def _of_column(j: int, tally: Tally, is_date: bool) -> Iterator[Listed]:
    """Yield a slice for each step that sets other values apart than the last did."""
    values = tally.values
    if len(values) < 2 * FEWEST_ROWS or not 1e-100 < np.abs(values).max() < 1e15:
        return
    is_single = (values.astype(np.float32) == values).all() and (values % 1).any()
    error = 0.0 if is_date else _SINGLE_ERROR if is_single else _DOUBLE_ERROR
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    top = int(np.floor(np.log10(high - low)))
    steps = [m * 10.0**e for e in range(top - _DIGITS, top + 1) for m in (1, 5)][:-1]
    # Below this, any value would pass for a multiple.
    finest = 1e4 * error * max(abs(low), abs(high))
    total, found = tally.weights.sum(), {}
    for step in DATE_STEPS[::-1] if is_date else [s for s in steps if s > finest]:
        tally = tally.take(_is_multiple(tally.values, step, error))
        if len(tally.values) < 2 or tally.counts.sum() < FEWEST_ROWS:
            break
        found[float(tally.weights.sum())] = step
    for size, step in found.items():
        if total - size >= FEWEST_ROWS:
            yield Listed(
                Rounding((j,), step, error, bool(size <= total / 2)),
                _STRAY if total - size < _STRAY_SHARE * total else _ROUND,
                1.0 if f"{step:e}"[0] == "1" else 0.3,  # few people round to fives
            )


def _is_multiple(numbers: Floats, step: float, error: float) -> Bools:
    with np.errstate(over="ignore", invalid="ignore"):
        steps = numbers / step
        return np.asarray(np.abs(steps - np.rint(steps)) <= error * np.abs(steps))
