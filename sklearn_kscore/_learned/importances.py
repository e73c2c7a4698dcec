"""How much of a function's variance each column causes: Sobol's total effects."""

from collections.abc import Callable

import numpy as np

from .._core.matrices import row_squares
from .._typing import Floats, Ints

# This many gradients, or pairs of rows for one column, give about one correct digit.
_GRADIENTS, _PAIRS = 512, 48
# To save time, only this many of the most important columns are measured on pairs of
# rows. The others have long length scales, so their gradients describe them well.
_MOST_CURVED = 24


def total_effects(
    function: Callable[[Floats], Floats],
    gradients: Callable[[Floats], Floats],
    rows: Floats,
    owners: Ints,
    rng: np.random.Generator,
) -> Floats:
    """Return half the mean squared change when a column is taken from another row.

    `rows` are centred features, and `owners` gives each feature's column.
    """
    effects = np.zeros(owners.max(initial=-1) + 1)
    n_rows = max(_GRADIENTS // function(rows[:1]).shape[1], 32)
    some = rows[:: 1 + (len(rows) - 1) // n_rows]
    slopes = gradients(some)
    for column in np.unique(owners):
        own = np.flatnonzero(owners == column)
        covariance = rows[:, own].T @ rows[:, own] / len(rows)
        effects[column] = np.vdot(slopes[:, own] @ covariance, slopes[:, own])
    effects /= len(some)

    first, second = rng.integers(len(rows), size=(2, max(len(rows), 1000)))
    for column in np.argsort(-effects)[: min(_MOST_CURVED, np.count_nonzero(effects))]:
        own = np.flatnonzero(owners == column)
        moves = rows[np.ix_(second, own)] - rows[np.ix_(first, own)]
        if not (lengths := row_squares(moves)).any():
            continue
        # Pairs are drawn by their squared distance, so that rare values are seen.
        places = (np.arange(_PAIRS) + 0.5) / _PAIRS * lengths.sum()
        order = np.argsort(lengths, kind="stable")
        drawn = order[np.searchsorted(lengths[order].cumsum(), places)]
        both = rows[np.tile(first[drawn], 2)]
        both[_PAIRS:, own] += moves[drawn]
        before, after = np.split(function(both), 2)
        secants = row_squares(after - before) / lengths[drawn]
        effects[column] = secants.mean() * lengths.mean() / 2
    return np.where(effects > 1e-20, effects, 0)
