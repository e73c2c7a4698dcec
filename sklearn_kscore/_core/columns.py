"""Describe a column: its normal scores, commonest categories, bins and basis.

An empty cell is NaN, and a category is a code from 0.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from scipy.stats import rankdata

from .._typing import Floats, Ints
from .matrices import count_below

# In a basis, values are clipped at this quantile from either end, against outliers.
_CLIPPED = 0.005


def normal_scores(values: Floats) -> Floats:
    """Return the normal score of each value within its column, and 0 for NaN.

    Ties share their average rank. Only the filled cells of a column are ranked.
    """
    # Newer SciPy ranks in the precision of its input, which is too coarse if single.
    values = np.asarray(values, dtype=np.float64)
    filled = ~np.isnan(values)
    ranks = rankdata(values, axis=0, nan_policy="propagate" if filled.all() else "omit")
    shares = (ranks - 0.5) / np.maximum(filled.sum(axis=0), 1)
    return np.asarray(ndtri(np.where(filled, shares, 0.5)))


def scores_within(values: Floats, strata: Ints | None) -> Floats:
    """Return the normal scores of columns without empty cells, within each stratum."""
    if strata is None:
        return normal_scores(values)
    sizes = np.bincount(strata)[strata, None]
    starts = (np.bincount(strata).cumsum()[strata, None]) - sizes
    keys = rankdata(values, axis=0) + strata[:, None] * (len(strata) + 1.0)
    return np.asarray(ndtri((rankdata(keys, axis=0) - starts - 0.5) / sizes))


def scores_of_shares(shares: Floats) -> Floats:
    """Return the normal score of each of some ordered groups, given their shares.

    The shares add up to 1 along the last axis. An empty group at either end has no
    finite score.
    """
    return np.asarray(ndtri(shares.cumsum(axis=-1) - shares / 2))


def commonest(
    counts: Floats | Ints, most: int | None = None, least: float = -np.inf
) -> Ints:
    """Return the positions of the `most` largest counts that reach `least`.

    The largest comes first, and ties keep their order. Any scores will do for counts.
    """
    order = np.argsort(-counts, kind="stable")[:most]
    return order[counts[order] >= least]


def integer_codes(cells: Floats) -> Ints:
    """Return a column of categories as integers, with -1 for an empty cell."""
    return np.nan_to_num(cells, nan=-1).astype(np.intp)


def count_codes(cells: Floats, weights: Floats | None = None, size: int = 0) -> Ints:
    """Return the rows or the weight of each category, for at least `size` of them."""
    return np.bincount(integer_codes(cells) + 1, weights, size + 1)[1:]


def evenly_spaced(n: int, most: int) -> Ints:
    """Return at most `most` of `n` positions, evenly from the first to the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


def quantile_grid(ordered: Floats, size: int) -> Floats:
    """Return `size` quantiles from the least value to the greatest, on the last axis.

    `ordered` is sorted along that axis. Its empty cells come last, and are ignored.
    """
    n_filled = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    picks = np.linspace(0, 1, size) * np.maximum(n_filled - 1, 0)
    return np.take_along_axis(ordered, picks.round().astype(np.intp), axis=-1)


def quantile_positions(weights: Floats | Ints, shares: ArrayLike) -> Ints:
    """Return where the quantiles at `shares` lie among sorted values with `weights`."""
    reach = weights.cumsum()
    return np.asarray(np.searchsorted(reach[:-1], reach[-1] * np.asarray(shares)))


def twice_ranks(grid: Floats, values: Floats) -> Ints:
    """Return twice each value's mid-rank in a sorted grid, from 0 to twice its size.

    Among distinct points, 2i + 1 is point i itself and 2i is the gap below it. A grid
    with several rows ranks each row of `values` in its own. Empty cells get no rank
    that means anything.
    """
    if grid.ndim == 2:
        return count_below(grid, values) + count_below(grid, values, or_equal=True)
    return np.searchsorted(grid, values) + np.searchsorted(grid, values, "right")


def order_by_bits(cells: Floats) -> Ints:
    """Return an order in which like numbers are neighbours, quicker than a sort's.

    Bins are found several times as quickly in that order. The negative numbers descend.
    """
    last_bits = 2 ** len(cells).bit_length() - 1
    keys = cells.view(np.int64) & ~last_bits
    keys |= np.arange(len(cells))
    keys.sort()
    return np.asarray(keys & last_bits)


def bin_codes(edges: Floats, cells: Floats) -> Ints:
    """Return each cell's bin. An edge starts a bin, and empty cells get a last one."""
    return np.asarray(np.searchsorted(edges, cells, "right") + np.isnan(cells))


def column_basis(
    cells: Floats,
    is_category: bool,
    *,
    most_levels: int | None = None,
    least_rows: int = 1,
    with_value: bool = True,
) -> Iterator[Floats]:
    """Yield finite regressors for one column, of which some may be constant.

    The first marks the empty cells. Categories then give an indicator for each of the
    `most_levels` commonest that have `least_rows`. Numbers give their normal scores,
    the squares of those, and their clipped values; an empty cell gets the mean of each.
    """
    is_empty = np.isnan(cells)
    yield is_empty * 1.0
    if is_category:
        counts = count_codes(cells, size=most_levels or 0)
        for code in commonest(counts, most_levels, least_rows):
            yield (cells == code) * 1.0
        return
    filled = cells[~is_empty]
    scores = normal_scores(filled)
    forms = [scores, scores**2]
    if with_value:
        forms.append(_clipped(filled))
    for form in forms:
        regressor = np.full(len(cells), form.mean() if len(form) else 0.0)
        regressor[~is_empty] = form
        yield regressor


def _clipped(numbers: Floats) -> Floats:
    """Pull in the outermost values, and scale all so that no square overflows."""
    if not len(numbers):
        return numbers
    ends = np.quantile(numbers, [_CLIPPED, 1 - _CLIPPED], method="nearest")
    return np.asarray(np.clip(numbers, *ends) / (np.abs(ends).max() or 1))
