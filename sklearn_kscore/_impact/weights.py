"""Weights that make one sample look like another."""

import numpy as np

from .._design.design import effective_sizes
from .._format import format_list, format_share
from .._input.arguments.parameters import make_generator
from .._input.notes import collect_notes, warn_user
from .._sources.chunks import equalised
from .._typing import Floats, Seed, TableLike
from .function import read_samples
from .overlap import Overlap, without_keys
from .rows import StackedRows, matched_columns

# Up to this share of unfamiliar rows, their neighbours can still stand in for them.
_FEW_UNFAMILIAR = 0.05
# Weights are thin if they are worth less than this share of the rows, a rule of thumb.
_THIN = 0.1


def importance_weights(
    a: TableLike, b: TableLike, *, random_state: Seed = None
) -> Floats:
    """Return a weight for each row of `a` that makes it look like `b`.

    Pass the weights as ``sample_weight``, to fit or to score a model for rows like `b`.
    They help a model that is too simple for all rows at once, and add noise to any
    model. A warning says when few rows carry the weight, or when `b` has rows that no
    weights can imitate.

    Parameters
    ----------
    a, b : array, data frame or sparse matrix
        The tables, as for :func:`two_sample_test`, without the target. `a` needs 20
        rows and `b` 10.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible.

    Returns
    -------
    ndarray of shape (n_a,)
        Positive weights with mean 1. None is much above the square root of ``n_a``.

    See Also
    --------
    shift_impact : Estimates a model's score on the new rows.

    Notes
    -----
    Cross-fitted boosted trees estimate the density ratio. Kernel mean matching then
    adjusts it, so that the categories' shares and the numbers' means and spreads agree.
    A gap of up to two standard errors may remain, since chance explains it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import importance_weights
    >>> a, b = np.random.default_rng(0).normal(size=(2, 1000, 2))
    >>> b[:, 0] += 0.5
    >>> weights = importance_weights(a, b, random_state=0)
    >>> bool(abs(np.average(a[:, 0], weights=weights) - b[:, 0].mean()) < 0.02)
    True
    """
    rng = make_generator(random_state)
    with collect_notes():
        samples = read_samples({"a": a, "b": b}, ("a", "b"))
        n, table = samples.sizes[0], equalised(samples.table(), samples.source.single)
        rows = StackedRows(table, matched_columns(table, n, warn_user), n, rng)
        kept = without_keys(rows, lambda j: True, "", may_be_all=False)
        overlap = Overlap(StackedRows(table, kept, n, rng))
        share = float(overlap.is_unfamiliar.mean())
        is_matched = ~overlap.is_unfamiliar | (share <= _FEW_UNFAMILIAR)
        weights = overlap.ratios(is_matched)[:n]
        if share > _FEW_UNFAMILIAR:
            where = overlap.columns and f", in {format_list(overlap.columns[:5])}"
            warn_user(
                f"{format_share(share).capitalize()} of b's rows are unlike any row of "
                f"a{where or ''}. No weights can make up for that, so "
                f"{'they match only the other rows' if share < 1 else 'all are 1'}."
            )
        if (size := effective_sizes(weights, np.zeros(n, np.intp))[0]) < _THIN * n:
            warn_user(
                f"Few rows carry the weight: the {n:,} rows of a count as much as "
                f"{size:,.0f} would. What you fit or score with them will be noisy."
            )
    return np.maximum(weights, np.finfo(np.float32).tiny)
