"""Tell the samples apart, and find the new rows that are unlike any reference row."""

from collections.abc import Callable

import numpy as np
from scipy.stats import hypergeom

from .._core.columns import integer_codes
from .._features.maps import Rows
from .._format import MOST_NAMED, format_list
from .._input.audit.keys import find_keys
from .._input.notes import warn_user
from .._typing import Bools, Floats, Ints
from .._witnesses.classifiers import Witnesses
from .._witnesses.folds import training_contrasts
from .matching import match
from .rows import LEVEL, StackedRows

# Rows are unfamiliar where they are this many times as common as in the reference. A
# weight of that size makes a few reference rows speak for all. It is a rule of thumb.
_MOST_RATIO = 25
# Noise in a density ratio dilutes the weights, so the trees are small and stop soon.
_SMOOTH = {"max_leaf_nodes": 8, "l2_regularization": 5, "n_iter_no_change": 8}
# A key sets the samples apart if this share of the new rows lies outside its values.
_APART = 0.5


def without_keys(
    rows: StackedRows, may_go: Callable[[int], bool], why: str, *, may_be_all: bool
) -> list[int]:
    """Return the positions of the columns, less the keys that set the samples apart."""
    is_apart = _outside(rows).mean(axis=0) > _APART
    keys = find_keys(rows.table, rows.is_new * 1, np.flatnonzero(is_apart).tolist())
    gone = {
        j: f"{rows.table.schema.name(at)!r} ({keys[at]})"
        for at, j in enumerate(rows.positions)
        if at in keys and may_go(j)
    }
    # Without any column, nothing would show that the samples differ.
    if len(gone) == len(rows.positions) and not may_be_all:
        return list(gone)
    if gone:
        names = format_list(list(gone.values()), most=MOST_NAMED)
        warn_user(f"The rows were not matched in {names}.{why}")
    return [j for j in rows.positions if j not in gone]


class Overlap:
    """Marks the unfamiliar rows, and names the `columns` that make them so."""

    def __init__(self, rows: StackedRows) -> None:
        self._rows, self._log_ratios, cells = rows, _log_ratios(rows), _outside(rows)
        self.is_unfamiliar = _unfamiliar(rows, self._log_ratios, cells)
        counts = cells.sum(axis=0)
        order = np.argsort(-counts, kind="stable")
        # A column that explains less than a tenth of them would mislead.
        named = order[counts[order] > self.is_unfamiliar.sum() / 10].tolist()
        self.columns = tuple(filter(None, map(rows.table.schema.name, named)))

    def ratios(self, target: Bools, *extra: Floats) -> Floats:
        """Return the density ratio of the reference rows and of the `target` rows."""
        rows = self._rows
        numbers = np.column_stack([rows.numbers, self._log_ratios, *extra])
        is_category = np.r_[rows.is_category, np.zeros(1 + len(extra), bool)]
        return match(numbers, is_category, rows.n_reference, target)


def _log_ratios(rows: StackedRows) -> Floats:
    """Return each row's log density ratio, from trees that were not fitted on it."""
    trees = Witnesses(rows.table).trees(int(rows.rng.integers(2**31)), **_SMOOTH)

    def fit(training: Ints, held_out: Ints) -> Floats:
        trains = np.isin(np.arange(len(rows.table)), training)[:, None]
        classifier = trees.fit(training_contrasts(rows.is_new - 0.5, trains)[:, 0])
        return classifier(Rows(rows.table.take(held_out)))

    return rows.cross_fit(fit, both=True)


def _outside(rows: StackedRows) -> Bools:
    """Mark the new cells with values that the reference lacks, beyond chance."""
    n, (n_rows, n_columns) = rows.n_reference, rows.numbers.shape

    def is_clear(count: Ints, n_tried: int) -> Bools:
        chance = hypergeom.pmf(count, n_rows, n_rows - n, count)
        return np.asarray(chance < LEVEL / n_columns / n_tried)

    marks = np.zeros((n_rows - n, n_columns), bool)
    for j, cells in enumerate(rows.numbers.T):
        old, new = cells[:n], cells[n:]
        if rows.is_category[j]:
            codes = integer_codes(cells) + 1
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


def _unfamiliar(rows: StackedRows, ratios: Floats, cells: Bools) -> Bools:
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
