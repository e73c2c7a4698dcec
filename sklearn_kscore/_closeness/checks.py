"""Check the tables and the settings for what would make the answer mislead."""

import math

import numpy as np

from .._core.equality import scramble
from .._features.cells import Cells
from .._features.slices.copies import Copies
from .._input.audit.rows import audit_shared_rows
from .._input.notes import warn_user
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._sources.balance import Balance
from .._sources.chunks import Sums
from .._sources.samples import Samples
from .._typing import Floats, Ints
from .findings import furthest_off
from .gap import Gaps

# Tables with fewer distinct rows could be equal by chance, a rule of thumb.
_FEWEST_DISTINCT = 8
# A holdout from a random split is said to differ at most this often.
_HOLDOUT_LEVEL = 0.01


def hold_same_rows(balance: Balance, sizes: tuple[int, ...]) -> bool:
    """Tell whether both tables have the same rows, in any order."""
    some = Copies(()).hashes(Cells(balance.layout.pilot))
    if sizes[0] != sizes[1] or len(np.unique(some)) < _FEWEST_DISTINCT:
        return False
    sums = balance.add_up(_sum_of_hashes)
    return bool((sums[0] - sums[1]) % 2**64 == 0)


def _sum_of_hashes(table: Table, labels: Ints, _: Floats) -> Sums:
    # A row's hash is a sum over its cells, which shuffling a column would not change.
    hashes = scramble(Copies(()).hashes(Cells(table)))
    return {c: int(hashes[labels == c].sum(dtype=np.uint64)) for c in (0, 1)}


def check_holdout(three: Samples, margin: float, rng: np.random.Generator) -> bool:
    """Warn of a holdout that was not split from `a` at random. Tell if it differs."""
    for c in 0, 1:
        pair = three.pair(c, 2)
        table = stack_tables(pair.tables)
        audit_shared_rows(table, pair.row_labels(), 1, pair.names, False)
    gaps = Gaps.of(three.pair(0, 2), margin, _HOLDOUT_LEVEL, rng)
    if gaps.pvalues.min() > _HOLDOUT_LEVEL:
        return False
    a = three.names[0]
    (finding, *_) = furthest_off(gaps.significant(_HOLDOUT_LEVEL), 1, (a, "holdout"))
    warn_user(
        f"The holdout differs from {a} ({finding}). Rows that merely resemble {a} "
        "then look like copies, so copied_share and copying_pvalue cannot be trusted. "
        f"Split the real rows into {a} and holdout at random, before the generator is "
        "trained."
    )
    return True


def check_reach(three: Samples, alpha: float, n_resamples: int) -> bool:
    """Warn if no p-value for copying could reach `alpha`. Tell whether one can."""
    n_training, _, n_held = three.sizes
    # Any `alpha` in use is within reach of 50 rows, and more would be slow to count.
    n_splits = math.comb(n_training + n_held, min(n_training, n_held, 50))
    if 1 / (1 + n_resamples) > alpha:
        cause = f"with n_resamples={n_resamples}"
        cure = f"Pass n_resamples={math.ceil(1 / alpha) - 1} or more."
    elif 1 / n_splits > alpha:
        cause = f"with {n_training} rows in {three.names[0]} and {n_held} in holdout"
        cure = "Pass more real rows."
    else:
        return True
    warn_user(
        f"No copying can be found {cause}, since the p-value cannot reach "
        f"alpha={alpha:g}. {cure}"
    )
    return False
