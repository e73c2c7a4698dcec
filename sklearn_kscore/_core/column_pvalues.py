"""Max-statistic permutation p-values for the risks of columns."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from .._typing import Floats, Ints, Matrix
from .binning import Binned, Binning
from .histograms import NEGLIGIBLE, HistogramRisk, Labelled
from .labelings import Design
from .matrices import is_sparse

_CELLS = 2**22


def column_pvalues(
    data: Labelled,
    design: Design,
    units: Ints,
    binning: Binning,
    risk: HistogramRisk,
    n_resamples: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Floats:
    """Return each column's p-value, adjusted for all the others.

    Row i lies in unit ``units[i]``. Every block of columns meets the same labelings,
    which are kept as one bit per unit and compared class.
    """
    batch_size = int(np.clip(_CELLS // len(units), 8, 128))
    packed = [
        [np.packbits(batch.T == c, axis=1) for c in design.compared]
        for batch in design.batches(n_resamples, rng, batch_size)
    ]
    most_columns = max(1, _CELLS // (n_resamples + 1) // binning.bins)
    tested, values = _without_empty_columns(data.values)
    blocks = binning.blocks(values, data.categorical, None, most_columns)
    tasks = (delayed(_standardise)(block, packed, units, risk) for block in blocks)
    observed = np.full(data.values.shape[1], -np.inf)
    largest = np.full(design.n_draws(n_resamples), -np.inf)
    for columns, first, most in Parallel(
        n_jobs, require="sharedmem", return_as="generator"
    )(tasks):
        observed[tested[columns]] = first
        np.maximum(largest, most, out=largest)
    n_below = np.searchsorted(np.sort(largest), observed - 1e-7)
    return np.asarray((len(largest) - n_below) / len(largest))


def _without_empty_columns(values: Matrix) -> tuple[Ints, Matrix]:
    """Drop the sparse columns that store nothing, as most do after feature hashing."""
    if not is_sparse(values) or not values.nnz:
        return np.arange(values.shape[1]), values
    by_column = sparse.csc_array(values)
    filled = np.flatnonzero(np.diff(by_column.indptr))
    return filled, by_column[:, filled]


def _standardise(
    block: Binned, packed: Sequence[Sequence[Ints]], units: Ints, risk: HistogramRisk
) -> tuple[Ints, Floats, Floats]:
    """Return a block's columns, their observed z, and each labeling's largest z."""
    sizes = block.count_members(np.ones((len(units), 1), np.float32))
    filled = sizes[..., 0] > 0
    starts = np.r_[0, filled.sum(axis=1).cumsum()[:-1]]
    parts = []
    for classes in packed:
        gains = []
        for bits in classes:
            members = (
                np.unpackbits(bits.astype(np.uint8), axis=1)
                .T[units]
                .astype(np.float32, order="C")
            )
            inside = block.count_members(members)[filled]
            n_inside = members.sum(axis=0, dtype=np.float64)
            gains.append(risk.gains(inside, sizes[filled], n_inside, len(units)))
        parts.append(np.add.reduceat(np.sum(gains, axis=0), starts))
    divergences = np.hstack(parts)
    # The cube root makes the tails alike for columns with few bins and with many.
    roots = np.cbrt(np.where(divergences > NEGLIGIBLE, divergences, 0))
    roots -= roots.mean(axis=1, keepdims=True)
    spreads = roots.std(axis=1, keepdims=True)
    z = np.divide(
        roots, spreads, out=np.full_like(roots, -np.inf), where=spreads > 1e-9
    )
    return block.columns, z[:, 0], z.max(axis=0)
