"""Warn of a timestamp or running ID that tells the samples apart on its own."""

import numpy as np

from ..._core.matrices import is_sparse
from ..._input.warn import warn_user
from ..._typing import Floats
from ..data.layout import Layout

_FEWEST_ROWS = 8


def warn_of_identifiers(layout: Layout) -> None:
    """Name the columns of that kind. They stay in the test."""
    pilot, schema = layout.pilot, layout.pilot.schema
    if is_sparse(pilot.values) or schema.n_columns == 1:
        return
    order = np.argsort(layout.positions)
    labels = layout.design.labels[layout.units[order]]
    parts = [pilot.values[order[labels == label]] for label in np.unique(labels)]
    lows = np.array([np.fmin.reduce(part) for part in parts], dtype=np.float64)
    highs = np.array([np.fmax.reduce(part) for part in parts], dtype=np.float64)
    # Two ranges may share an end: a day on which one export stops and the next starts.
    apart = (highs.min(axis=0) <= lows.max(axis=0)) & (
        lows.min(axis=0) < highs.max(axis=0)
    )
    names = [
        schema.name(j)
        for j in np.flatnonzero(apart).tolist()
        if j in schema.dates
        or (
            j not in schema.levels
            and _counts_rows([part[:, j] for part in parts], layout.n_rows)
        )
    ]
    if names:
        warn_user(
            f"Column {', '.join(map(repr, names[:5]))} looks like a timestamp or a "
            "running ID, and separates the samples on its own. That hides every other "
            "difference: drop it and test again."
        )


def _counts_rows(parts: list[Floats], n_rows: int) -> bool:
    """Tell whether values run in the order of the rows, or number them closely."""
    values = np.concatenate(parts).astype(np.float64)
    n_distinct = len(np.unique(values))
    if len(values) < _FEWEST_ROWS or n_distinct < _FEWEST_ROWS:
        return False
    steps = np.concatenate([np.diff(part.astype(np.float64)) for part in parts])
    is_sorted = np.all(steps >= 0) or np.all(steps <= 0)
    is_serial = n_distinct == len(values) and np.all(values == np.round(values))
    return bool(
        is_sorted or (is_serial and sum(np.ptp(part) for part in parts) <= 3 * n_rows)
    )
