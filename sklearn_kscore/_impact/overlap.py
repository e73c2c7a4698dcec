"""Tell the samples apart, and find the new rows that are unlike any reference row."""

import numpy as np
from scipy.stats import hypergeom

from .._typing import Bools, Floats, Ints
from .pooled import LEVEL, Pooled

# Rows are unfamiliar where they are this many times as common as in the reference. A
# weight of that size makes a few reference rows speak for all. It is a rule of thumb.
_MOST_RATIO = 25


def log_ratio(rows: Pooled) -> Floats:
    """Return each row's log density ratio, from trees that were not fitted on it."""

    def fit(training: Ints, held_out: Ints) -> Floats:
        contrast, is_new = np.zeros(len(rows.table)), rows.is_new[training]
        contrast[training] = np.where(is_new, 1 / is_new.sum(), -1 / (~is_new).sum())
        return rows.trees.extend(contrast[:, None])(rows.table.take(held_out))[:, 0]

    return rows.cross_fit(fit, both=True)


def outside(rows: Pooled) -> Bools:
    """Mark the new cells with values that the reference lacks, beyond chance."""
    n, (n_rows, n_columns) = rows.n_reference, rows.numbers.shape

    def is_clear(count: Ints, n_tried: int) -> Bools:
        chance = hypergeom.pmf(count, n_rows, n_rows - n, count)
        return np.asarray(chance < LEVEL / n_columns / n_tried)

    marks = np.zeros((n_rows - n, n_columns), bool)
    for j, cells in enumerate(rows.numbers.T):
        old, new = cells[:n], cells[n:]
        if rows.is_category[j]:
            codes = np.nan_to_num(cells, nan=-1).astype(np.intp) + 1
            counts = np.bincount(codes)
            is_unseen = np.bincount(codes[:n], minlength=len(counts)) == 0
            marks[:, j] = (is_unseen & is_clear(counts, len(counts)))[codes[n:]]
            continue
        low = np.fmin.reduce(old, initial=np.inf)
        high = np.fmax.reduce(old, initial=-np.inf)
        for mask in new < low, new > high, np.isnan(new) & ~np.isnan(old).any():
            marks[:, j] |= mask & is_clear(mask.sum(), 3)
        # One wild value is enough to ruin a mean of squares.
        if high > low:
            marks[:, j] |= np.abs(new - (high + low) / 2) > 1.5 * (high - low)
    return marks


def unfamiliar(rows: Pooled, ratios: Floats, cells: Bools) -> Bools:
    """Mark new rows with `cells` outside, or with `ratios` beyond the reference's."""
    n, marked = rows.n_reference, np.asarray(cells.any(axis=1))
    bounds, n_left = np.unique(ratios[n:][~marked]), int((~marked).sum())
    if not n_left:
        return np.asarray(marked)
    n_old = n - np.searchsorted(np.sort(ratios[:n]), bounds)
    n_new = n_left - np.searchsorted(np.sort(ratios[n:][~marked]), bounds)
    gains = n_new / len(marked) - _MOST_RATIO * n_old / n
    at = int(gains.argmax())
    chance = hypergeom.cdf(n_old[at], n + n_left, n, n_old[at] + n_new[at])
    is_clear = gains[at] > 0 and chance < LEVEL
    return np.asarray(marked | (is_clear & (ratios[n:] >= bounds[at])))
