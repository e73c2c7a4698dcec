"""Decide whether a target holds classes or a quantity."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..._core.equality import round_off
from ..._core.matrices import dense, is_sparse
from ..._core.memory import slices
from ..._core.permutation.labelings import membership
from ..._core.scores import normal_scores
from ..._typing import Floats, Ints
from ..notes import warn_user
from ..reading.cells import read_cell
from ..reading.columns import Column, read_array
from ..reading.tables import Table
from .labels import FEW_CLASSES, read_target, refuse_missing, unboxed
from .parameters import as_numbers, check_choice

TARGETS = ("auto", "classes", "continuous")
# Codes fill at least this share of their range. A fold may lack a few rare classes.
_FILLED = 0.9
# The most often that classes in an arbitrary order are taken for a quantity.
_BY_CHANCE = 0.001


def read_continuous(
    y: Any, table: Table, target: str, weights: Floats | None = None
) -> Floats | None:
    """Return `y` as numbers if it is a continuous target; None if it holds classes."""
    if y is None or check_choice("target", target, TARGETS) == "classes":
        return None
    if target == "continuous":
        return read_quantity(y, len(table))
    column, _ = _read_column(y, len(table))
    if column.kind == "text":
        return None
    is_time = column.kind == "date" or column.style in ("duration", "time")
    if not is_time and (column.values % 1).any():
        return column.values
    if not _is_quantity(column.values, table, weights):
        return None
    if column.style.isdigit():
        warn_user(
            "y holds digits with leading zeros, as codes do, so it was read as "
            f"{len(np.unique(column.values)):,} classes. Pass target='continuous' if "
            "it is a quantity, or else target='classes'."
        )
        return None
    return column.values


def read_quantity(y: Any, n_rows: int) -> Floats:
    """Return a continuous target as numbers. Dates and durations become seconds."""
    column, cells = _read_column(y, n_rows)
    if column.kind == "text":
        texts = (c for c in cells.tolist() if read_cell(c).kind != "number")
        bad = next(texts, cells[0])
        raise ValueError(f"A continuous target needs numbers in y; got {bad!r}.")
    return column.values


def _read_column(y: Any, n_rows: int) -> tuple[Column, NDArray[Any]]:
    """Return `y` as a column, in which text may spell numbers, and its own cells."""
    cells = unboxed(read_target(y, n_rows))
    is_numeric = cells.dtype.kind in "biuf" or all(
        isinstance(cell, Real | Decimal) for cell in cells
    )
    column = read_array(as_numbers(cells, "y") if is_numeric else cells, "y", False)
    if column.kind != "text":
        refuse_missing(column.values, "y")
    return column, cells


def _is_quantity(numbers: Floats, table: Table, weights: Floats | None) -> bool:
    """Tell whether whole numbers have many values, and do not look like codes.

    Codes run from 0 or 1 without gaps, recur, and their order tells nothing.
    """
    weights = np.ones(len(numbers)) if weights is None else weights
    rows = np.flatnonzero(weights)
    values, codes = np.unique(numbers[rows], return_inverse=True)
    if len(values) <= FEW_CLASSES:
        return False
    is_run = values[0] in (0, 1) and len(values) >= _FILLED * values[-1]
    recurs = np.maximum(weights[rows], 1).sum() >= 2 * len(values)
    if not (is_run and recurs):
        return True
    return _follows_order(table.take(rows), codes, weights[rows])


def _follows_order(table: Table, codes: Ints, weights: Floats) -> bool:
    """Test whether some column's means by code lie near a parabola in the codes."""
    totals = np.bincount(codes, weights)
    k, n_columns = len(totals), table.schema.n_columns
    average = membership(codes, k, np.float64, weights / totals[codes])
    powers = np.vander(np.linspace(-1, 1, k), 3, increasing=True)
    curves = np.linalg.qr(powers)[0][:, 1:]
    best = 0.0
    for cut in slices(n_columns, k if is_sparse(table.values) else len(codes), 2**20):
        cells = table.values[:, cut].astype(np.float64)
        if is_sparse(cells):
            means = dense(average @ cells)
        else:
            is_empty = np.isnan(cells)
            filled = average @ ~is_empty
            sums = average @ np.where(is_empty, 0, cells)
            means = sums / np.where(filled, filled, np.nan)
        # Ranks of the means make the test valid for any distribution.
        scores = normal_scores(round_off(means))
        scores -= scores.mean(axis=0)
        explained = ((curves.T @ scores) ** 2).sum(axis=0)
        best = max(best, (explained / ((scores**2).sum(axis=0) + 1e-9)).max())
    return bool(special.betainc((k - 3) / 2, 1, 1 - best) * n_columns < _BY_CHANCE)
