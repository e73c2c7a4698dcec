"""Choose columns that predict together: shortlist them, then prune the list."""

from dataclasses import replace

import numpy as np

from .. import _limits as limits
from .._core.permutation.labelings import membership
from .._core.ranking.column_pvalues import FINE_BINS
from .._core.ranking.histograms import Labelled, trends
from .._core.ranking.screening import screen_pairs
from .._design.units import Target
from .._input.reading.tables import Table
from .._typing import Ints
from .features import Features
from .pruning import prune
from .rows import Observations
from .shortlist import forward_ridge

# The next three are empirical; benchmarks/selection.py checks them. Forward selection
# looks at this many of the best columns by risk. Further down, a column that seems to
# add to the model mostly does so by chance.
_MOST_FORWARD = 2000
# Forward selection shortlists this many columns for each one that is wanted.
_FORWARD_FACTOR = 3
# The shortlist is made for at least this many columns, so that the kernel has a choice.
_SHORTEST = 10


def choose_jointly(
    table: Table,
    data: Labelled,
    groups: Ints | None,
    order: Ints,
    n_kept: int,
    count: int,
    rng: np.random.Generator,
) -> Ints:
    """Return `count` columns, or as many as the kernel can choose, best first.

    `order` lists the `n_kept` columns that must be chosen, and then the others by risk.
    """
    n_new = min(count - n_kept, limits.JOINT_COLUMNS)
    target = _target(data)
    rows = Observations.of(table, target, data.weights, groups)[0]
    outputs = rows.standardised(target.n_classes is not None)[0]
    if data.strata is not None:
        strata = data.strata[rows.positions]
        by_stratum = membership(strata, strata.max() + 1, np.float64, rows.weights)
        totals = np.maximum(np.bincount(strata, rows.weights), 1e-300)
        outputs -= (by_stratum @ outputs / totals[:, None])[strata]
    drawn = rows.sample(limits.LEARNED_ROWS, rng)
    rows, outputs = rows.take(drawn), outputs[drawn]
    sample, size = table.take(rows.positions), max(n_new, _SHORTEST)
    pool = replace(data, values=sample.values).columns(order[: n_kept + _MOST_FORWARD])
    forward = forward_ridge(
        pool.values,
        pool.categorical,
        outputs,
        rows.weights,
        n_kept,
        _FORWARD_FACTOR * size,
    )
    listed = np.unique(
        np.r_[order[: n_kept + size], order[forward], _paired(data, order)]
    )
    features = Features(sample, listed, np.maximum(rows.weights, 1))
    best = prune(
        features,
        features(features.read(sample)),
        rows,
        outputs,
        np.isin(listed, order[:n_kept]),
        n_kept + n_new,
        rng,
    )
    return listed[best]


def _target(data: Labelled) -> Target:
    """Return the classes, or the normal scores of a continuous target."""
    if data.numbers is None:
        return Target(data.labels, len(data.totals))
    codes = data.labels
    if data.dominant is None:
        (binned,) = FINE_BINS.blocks(data.numbers[:, None], (), data.weights)
        codes = np.unique(binned.codes[0], return_inverse=True)[1]
    totals = np.bincount(codes, data.weights).astype(np.float64)
    return Target(trends(totals, data.dominant)[codes], None)


def _paired(data: Labelled, order: Ints) -> Ints:
    """Return the columns of the pairs that may follow the target beyond chance."""
    screened = np.sort(order[: limits.JOINT_PAIRED_COLUMNS])
    is_whole = len(screened) == data.values.shape[1]
    pairs = screen_pairs(data if is_whole else data.columns(screened))
    return screened[pairs.columns[pairs.pvalues < 1].ravel()]
