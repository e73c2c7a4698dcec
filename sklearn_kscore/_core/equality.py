"""Make values equal that differ only by how they were stored, and hash rows."""

import numpy as np
from numpy.typing import NDArray

from .._typing import Bools, Floats, Matrix
from .matrices import is_sparse
from .memory import CACHE_CELLS, slices

# Doubles keep 36 of their 52 bits, about 11 digits. The bits of short decimals and
# simple fractions repeat, so those never lie near a tie in this rounding.
_DROPPED_BITS = 16
# Large numbers, such as times and IDs, are never rounded more coarsely than this.
_COARSEST_STEP = 2.0**-20
_EXACT_IN_SINGLE = 2**24
# Single precision has 23 bits. Halves, quarters and the like leave the last 8 unset.
_LAST_SINGLE_BITS = np.uint32(0xFF)


def round_off(values: Floats) -> Floats:
    """Return doubles without the last bits, where 0.1 + 0.2 and 0.3 differ."""
    half = np.uint64(1 << (_DROPPED_BITS - 1))
    bits = values.view(np.uint64) + half
    bits &= ~(half + half - np.uint64(1))
    rounded = bits.view(np.float64)
    limit = _COARSEST_STEP * 2 ** (52 - _DROPPED_BITS)
    if not -limit < values.min(initial=0) <= values.max(initial=0) < limit:
        is_large = ~(np.abs(values) < limit)
        large = values[is_large]
        has_finer_bits = np.abs(large) < _COARSEST_STEP * 2**52
        steps = np.rint(large[has_finer_bits] / _COARSEST_STEP)
        large[has_finer_bits] = steps * _COARSEST_STEP
        rounded[is_large] = large
    return rounded


def single_precision_columns(values: Matrix) -> Bools:
    """Tell which columns hold fractions that were once stored in single precision."""
    n_rows, n_columns = values.shape
    if values.dtype != np.float64:
        return np.full(n_columns, values.dtype == np.float32)
    if is_sparse(values):
        return np.repeat(single_precision_columns(values.data[:, None]), n_columns)
    columns, uses_all_bits = np.arange(n_columns), np.zeros(n_columns, dtype=bool)
    for cut in slices(n_rows, n_columns):
        block = np.nan_to_num(values[cut][:, columns])
        with np.errstate(over="ignore"):
            single = block.astype(np.float32)
        is_full = (single.view(np.uint32) & _LAST_SINGLE_BITS > 0) & (block % 1 != 0)
        uses_all_bits[columns] |= is_full.any(axis=0)
        columns = columns[(single == block).all(axis=0)]
        if not len(columns):
            break
    return np.asarray(uses_all_bits & np.isin(np.arange(n_columns), columns))


def equalise(values: Matrix, single: Bools) -> Matrix:
    """Round off doubles, and the columns marked `single` to that precision."""
    if values.dtype != np.float64:
        return values
    if is_sparse(values):
        values = values.copy()
        values.data = round_off(_as_single(values.data, single[values.indices]))
        return values
    return round_off(_as_single(np.asarray(values), single))


def _as_single(values: Floats, wanted: Bools) -> Floats:
    if not wanted.any():
        return values
    wanted = wanted & (np.abs(values) < _EXACT_IN_SINGLE)
    return np.where(wanted, np.where(wanted, values, 0).astype(np.float32), values)


def scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mix the bits in place, by the last step of the SplitMix64 generator."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def hash_rows(values: Matrix) -> NDArray[np.uint64]:
    """Return 64 bits per row, which equal rows share. Empty cells equal each other."""
    n_rows, n_columns = values.shape
    salts = scramble(np.arange(1, n_columns + 1, dtype=np.uint64))
    if is_sparse(values):
        cells = _hash_cells(values.data, salts[values.indices]) * (values.data != 0)
        totals = np.r_[np.uint64(0), np.cumsum(cells, dtype=np.uint64)]
        return np.asarray(np.diff(totals[values.indptr]))
    hashes = np.empty(n_rows, np.uint64)
    for cut in slices(n_rows, n_columns, CACHE_CELLS // 4):
        hashes[cut] = np.einsum("ij->i", _hash_cells(values[cut], salts))
    return hashes


def _hash_cells(cells: Matrix, salts: NDArray[np.uint64]) -> NDArray[np.uint64]:
    doubles = np.add(cells, 0.0, dtype=np.float64)  # a copy, in which -0 has become 0
    doubles[np.isnan(doubles)] = np.nan
    bits = np.asarray(doubles).view(np.uint64)
    bits ^= salts
    return scramble(bits)
