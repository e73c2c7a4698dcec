"""Test whether generated rows follow the training rows more than held-out ones.

Each real row gets loads, which say how closely the generated rows follow it. Nothing in
them depends on which real rows were for training, so permuting that is an exact test.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .. import _limits as limits
from .._core.memory import slices
from .._features.cells import Cells, find_sorted
from .._features.tallies import FEWEST_ROWS
from .._input.notes import add_note
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._typing import Floats, Matrix
from .neighbours import nearness_loads

# The permutations are drawn in batches of this many cells.
_BATCH_CELLS = 2**21
# A share is estimated only from an excess of this many standard deviations.
_SURE = 3


class Copying(NamedTuple):
    """What the generated rows took from the training rows, beyond chance.

    `share` is that of the rows that are copies, and `has_rows` says that there are
    some. `reused` has the share of rows with a reused rare value, by column. `pvalue`
    is for all of this together, and what is named is significant beside all the rest.
    """

    share: float
    pvalue: float
    has_rows: bool
    reused: dict[str, float]


def measure_copying(
    training: Table,
    made: Table,
    holdout: Table,
    alpha: float,
    n_resamples: int,
    rng: np.random.Generator,
    name: str = "b",
) -> Copying:
    """Look for copies of whole rows, and for reuse of each column's rare values."""
    real, n_made = stack_tables([training, holdout]), len(made)
    made = made.take(rng.permutation(n_made)[: limits.COPYING_ROWS])
    near, n_asked = nearness_loads(real, made, rng)
    if n_asked < n_made:
        add_note(
            f"Of {name}'s {n_made:,} rows, a random {n_asked:,} were searched for "
            f"copies and {len(made):,} for reused values, so a handful could be missed."
        )
    by_value, by_row = zip(*_reuse_loads(real, made), strict=True)
    loads = sparse.csr_array(sparse.hstack([near, *by_value]))
    excess, spreads, pvalues = _permuted(loads, len(training), n_resamples, rng)
    # Chance alone would give the training rows most of a copy's load.
    beyond, k = len(real) / len(holdout), near.shape[1]
    sure = excess[:k] - _SURE * spreads[:k]
    share = excess[sure.argmax()] * beyond / n_asked if sure.max() > 0 else 0
    contrast = (np.arange(len(real)) < len(training)) - len(training) / len(real)
    shares = sparse.hstack(by_row).T @ contrast * beyond / len(made)
    columns = [
        j
        for j in np.argsort(-shares, kind="stable").tolist()
        if pvalues[k + j] <= alpha
    ]
    return Copying(
        float(min(share, 1)),
        float(pvalues.min()),
        bool(pvalues[:k].min() <= alpha),
        {real.schema.name(j): float(np.clip(shares[j], 0, 1)) for j in columns},
    )


def _reuse_loads(real: Table, made: Table) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield each column's loads by rare value, and by the rows that reuse each.

    The real rows that have a value share its load equally.
    """
    # The tables were read together, so a text has the same code in both.
    real_cells, made_cells = Cells(real), Cells(made)
    for j in range(real.schema.n_columns):
        values, counts = np.unique(made_cells[j], return_counts=True)
        at = find_sorted(values, real_cells[j])
        rows = np.flatnonzero(at >= 0)
        holders = np.bincount(at[rows], minlength=1)[at[rows]]
        rows, holders = rows[holders < FEWEST_ROWS], holders[holders < FEWEST_ROWS]
        by_value, by_row = (
            sparse.csc_array(
                (load / holders, rows, np.r_[0, len(rows)]), (len(real), 1)
            )
            for load in (1, counts[at[rows]])
        )
        yield by_value, by_row


def _permuted(
    loads: Matrix, n_training: int, n_resamples: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return the training rows' excess loads, their spreads, and adjusted p-values."""
    n_real, totals = loads.shape[0], loads.sum(axis=0)
    share = n_training / n_real
    squares = loads.power(2).sum(axis=0) - totals**2 / n_real
    spreads = np.sqrt(share * (1 - share) * np.maximum(squares, 1e-9))
    excess = loads[:n_training].sum(axis=0) - share * totals
    # Only the rows with a load need a place in the permutation.
    loads = loads[np.flatnonzero(np.diff(loads.indptr))]
    n_rows, n_above = loads.shape[0], np.zeros(len(totals))
    for cut in slices(n_resamples, n_rows, _BATCH_CELLS):
        n_drawn = rng.hypergeometric(
            n_training, n_real - n_training, n_rows, cut.stop - cut.start
        )
        drawn = rng.permuted(np.arange(n_rows) < n_drawn[:, None], axis=1)
        largest = (((loads.T @ (drawn.T * 1.0)).T - share * totals) / spreads).max(
            axis=1
        )
        n_above += (largest[:, None] >= excess / spreads - 1e-6).sum(axis=0)
    return excess, spreads, (1 + n_above) / (1 + n_resamples)
