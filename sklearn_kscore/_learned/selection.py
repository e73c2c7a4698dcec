"""Choose columns that predict together: shortlist them, then prune the list.

The shortlist comes from the ranking, from forward selection by ridge regression on the
columns' ranks, and from pairs. Each round of backward elimination then improves the
length scales by one step, and drops the columns to which the fit responds least. The
length scales alone would rank worse: a strong linear effect needs only a long one.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .. import _limits as limits
from .._core.matrices import dense, stack_rows
from .._core.permutation.labelings import membership
from .._core.ranking.binning import FINE_BINS
from .._core.ranking.histograms import Labelled, trends
from .._core.ranking.scores import stratum_means
from .._core.screening import rank_features
from .._design.units import Target
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints, Matrix
from .features import Features
from .pairs import paired_columns
from .rows import Observations
from .scales import GROUPING, SCHEDULE, Scales, TrainingSet, gradient_terms, step

# The next three are empirical; benchmarks/selection.py checks them. Forward selection
# looks at this many of the best columns by risk. Further down, a column that seems to
# add to the model mostly does so by chance.
_MOST_FORWARD = 2000
# Forward selection shortlists this many columns for each one that is wanted.
_FORWARD_FACTOR = 3
# The shortlist is made for at least this many columns, so that the kernel has a choice.
_SHORTEST = 10
# The forward ridge, for features of variance 1, is empirical. It is strong so that
# correlated columns support each other, where least squares would fit the noise.
_RIDGE = 1.0
# A kept column is regressed out almost wholly, so that its proxies have nothing to add.
_KEPT_RIDGE = 0.01

# Each round of pruning keeps this share of the columns, after this many that drop none.
# Both are empirical; benchmarks/selection.py checks them.
_SURVIVORS, _FIRST_ROUNDS = 0.8, 2
# Each round takes one more block of rows than the last, up to this time budget.
_MOST_BLOCKS = 6
# A column with the correlation r to a more important one keeps 1 - r^16 of its
# importance: 0.8 at r = 0.9, and 0.15 at 0.99. This power of r² is empirical.
_OVERLAP_POWER = 8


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
        outputs -= stratum_means(outputs, data.strata[rows.positions], rows.weights)
    drawn = rows.sample(limits.LEARNED_ROWS, rng)
    rows, outputs = rows.take(drawn), outputs[drawn]
    sample, size = table.take(rows.positions), max(n_new, _SHORTEST)
    pool = replace(data, values=sample.values).columns(order[: n_kept + _MOST_FORWARD])
    cells = pool.values, pool.categorical
    n_forward = _FORWARD_FACTOR * size
    forward = order[forward_ridge(*cells, outputs, rows.weights, n_kept, n_forward)]
    paired = _paired(replace(data, values=sample.values), order, outputs, rows.weights)
    listed = np.unique(np.r_[order[: n_kept + size], forward, paired])
    is_kept = np.isin(listed, order[:n_kept])
    features = Features(sample, listed, np.maximum(rows.weights, 1))
    return listed[_prune(features, sample, rows, outputs, is_kept, n_kept + n_new, rng)]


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


def _paired(data: Labelled, order: Ints, outputs: Floats, weights: Floats) -> Ints:
    """Return the columns of the pairs whose product follows an output beyond chance."""
    most = min(limits.JOINT_PAIRED_COLUMNS, limits.CONDITIONAL_CELLS // len(outputs))
    screened = np.sort(order[:most])
    return screened[paired_columns(data.columns(screened), outputs, weights)]


def forward_ridge(
    values: Matrix,
    categorical: Collection[int],
    outputs: Floats,
    weights: Floats,
    n_kept: int,
    count: int,
) -> Ints:
    """Return up to `count` columns that each add most to those before them.

    The first `n_kept` columns are in the model from the start. Each step extends a
    Cholesky factor of the features' covariance, with one product over the rows.
    """
    blocks, owners, worths = zip(*rank_features(values, categorical), strict=True)
    features = stack_rows([block.T.astype(np.float32) for block in blocks]).T
    columns, priors = np.concatenate(owners), np.concatenate(worths)
    shares = (weights / weights.sum()).astype(np.float32)
    means = shares @ features
    spreads = np.sqrt(np.maximum(shares @ features**2 - means**2, 0))
    is_open = spreads > 1e-3
    spreads[~is_open] = np.inf

    def covariances(others: Floats) -> Floats:
        centred = (shares[:, None] * (others - shares @ others)).astype(np.float32)
        return np.asarray(features.T @ centred / spreads[:, None])

    start = np.flatnonzero(is_open & (columns < n_kept))
    # A column has several features, so some steps bring no new column.
    factor = np.zeros((len(start) + 2 * count, len(columns)), np.float32)
    residuals, unexplained = covariances(outputs), np.ones(len(columns))
    chosen: dict[int, None] = {}
    for i in range(len(factor)):
        if len(chosen) == count or not is_open.any():
            break
        if i < len(start):
            best, ridge = start[i], _KEPT_RIDGE
        else:
            gains = np.einsum("ij,ij->i", residuals, residuals) / (unexplained + _RIDGE)
            best, ridge = np.argmax(np.where(is_open, priors * gains, -1)), _RIDGE
            chosen[int(columns[best])] = None
        is_open[best], root = False, np.sqrt(unexplained[best] + ridge)
        shared = covariances(dense(features[:, [best]]) / spreads[best])[:, 0]
        factor[i] = (shared - factor[:i, best] @ factor[:i]) / root
        residuals -= np.outer(factor[i], residuals[best] / root)
        unexplained = np.maximum(unexplained - factor[i] ** 2, 0)
    return np.array(list(chosen), dtype=np.intp)


def _prune(
    features: Features,
    sample: Table,
    rows: Observations,
    outputs: Floats,
    is_kept: Bools,
    count: int,
    rng: np.random.Generator,
) -> Ints:
    """Return the positions of the `count` best of `features.columns`, best first."""
    cells: Floats = features(features.read(sample)).astype(np.float32)
    outputs = outputs.astype(np.float32)
    groups = rows.units if rows.has_subjects else None
    parts, sources, inclusion = features.parts, features.sources, rows.inclusion
    if (is_given := is_kept[sources[parts]]).any():
        # The others count only for what the kept columns do not tell of them.
        given, others = cells[:, is_given], cells[:, ~is_given]
        cells[:, ~is_given] -= given @ np.linalg.lstsq(given, others, 1e-3)[0]
    overlaps = _overlaps(cells, sources[parts], len(is_kept))
    scales, alive = Scales.even(sources), np.arange(len(is_kept))
    for at, size in enumerate(_sizes(len(alive), count)):
        stays = np.isin(sources, alive)
        cells, sources = cells[:, stays[parts]], sources[stays]
        parts = (np.cumsum(stays) - 1)[parts[stays[parts]]]
        scales = replace(scales, weights=scales.weights[stays])
        drawn = np.flatnonzero(rng.random(len(rows)) < inclusion)
        left = TrainingSet(cells, parts, sources, outputs, groups, rows.draw_weights)
        blocks = left.blocks(drawn, min(1 + at, _MOST_BLOCKS), rng)
        terms, before = left.terms(scales, blocks, True), scales.weights
        scales = step(scales, left, terms)
        # A sensitivity grows as the square of the weight, which the step has changed.
        weights = np.bincount(parts, terms.sensitivities) + 1e-30
        weights *= (scales.weights / before) ** 2
        weights *= _reliability(scales, parts, len(rows))
        if groups is not None:
            some = blocks[0]
            weights *= _information_left(scales, cells[some], parts, groups[some])
        worth = np.where(is_kept, np.inf, np.bincount(sources, weights, len(is_kept)))
        alive = alive[np.argsort(-worth[alive], kind="stable")]
        closest = np.triu(overlaps[np.ix_(alive, alive)], 1).max(axis=0)
        novelty = np.maximum(1 - closest**_OVERLAP_POWER, 1e-6)
        alive = alive[np.argsort(-worth[alive] * novelty, kind="stable")[:size]]
    return alive


def _reliability(scales: Scales, parts: Ints, n_rows: int) -> Floats:
    """Return the share of each part's effect that so many rows can estimate.

    A column of many categories spreads its weight over as many effects. It then acts
    like noise, and the likelihood changes little if its weight stays high.
    """
    errors = (np.bincount(parts) - 1) * (1 + scales.ridge) / n_rows
    return np.asarray(scales.weights / (scales.weights + errors))


def _information_left(
    scales: Scales, cells: Floats, parts: Ints, groups: Ints
) -> Floats:
    """Return the share of each part's degrees of freedom that the groups leave to it.

    A part that is constant within groups has its weight from a few groups alone, so
    chance can make it heavy. The model's expected terms do not depend on the outputs.
    """
    rows = cells * np.sqrt(scales.weights)[parts].astype(cells.dtype)
    terms = (gradient_terms(rows, rows[:, :1], scales, ids) for ids in (groups, None))
    left, whole = (np.bincount(parts, term.expected[:GROUPING]) for term in terms)
    return np.asarray(np.clip(left / np.maximum(whole, 1e-30), 1e-6, 1))


def _sizes(start: int, end: int) -> list[int]:
    """Return how many columns are left after each round.

    A short list gets more rounds at the start, since the weights need time to settle.
    """
    sizes = [start] * _FIRST_ROUNDS
    while sizes[-1] > end:
        sizes.append(max(end, int(_SURVIVORS * sizes[-1])))
    return [start] * (len(SCHEDULE) - len(sizes)) + sizes


def _overlaps(cells: Floats, owners: Ints, n_columns: int) -> Floats:
    """Return Escoufier's RV coefficients: squared correlations of sets of features."""
    by_column = membership(owners, n_columns)
    shared = by_column @ (by_column @ (cells.T @ cells / len(cells)) ** 2).T
    norms = np.sqrt(shared.diagonal()) + 1e-15
    return np.asarray(np.minimum(shared / norms / norms[:, None], 1))
