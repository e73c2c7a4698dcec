"""Look at pairs of many columns: for those that act together, and for noisy copies."""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from .._typing import Floats, Ints
from .binning import Binning
from .column_pvalues import FINE_BINS, class_scores
from .histograms import Labelled
from .matrices import dense
from .memory import slices

MOST_SCREENED = 10_000
_MOST_PAIRS, _MOST_CLASSES = 50, 6
_MOST_CELLS = 2**26
# A column can only be a copy of those whose ranks it follows this closely.
_LEAST_CORRELATION, _MOST_ORIGINALS = 0.5, 3


class Pairs(NamedTuple):
    """Pairs of columns, best first, and bounds on their family-wise p-values."""

    columns: Ints
    pvalues: Floats


def _targets(data: Labelled) -> Floats:
    """Return the target's scores, or the indicators of the largest classes, centred."""
    totals = data.totals
    if data.is_ordered:
        return class_scores(totals)[data.labels, None]
    largest = np.argsort(-totals, kind="stable")[
        : _MOST_CLASSES if len(totals) > 2 else 1
    ]
    return np.asarray(
        (data.labels[:, None] == largest) - totals[largest] / totals.sum()
    )


def screen_pairs(data: Labelled) -> Pairs:
    """Find the pairs whose product of signs about the median follows the target."""
    n, d = data.values.shape
    rows = (
        np.arange(n)
        if n * d <= _MOST_CELLS
        else np.random.default_rng(0).choice(n, _MOST_CELLS // d, replace=False)
    )
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    signs = np.empty((d, len(rows)), np.float32)
    for block in Binning(2, "quantile").blocks(
        data.values[rows],
        data.categorical,
        weights if data.weights is not None else None,
        512,
    ):
        codes = block.dense_codes()
        # The commonest bin stands against the others.
        is_second = (codes == 1).sum(axis=1, keepdims=True) > (codes == 0).sum(
            axis=1, keepdims=True
        )
        signs[block.columns] = codes == is_second
    signs -= (signs @ weights / weights.sum()).astype(np.float32)[:, None]
    targets = _targets(data)[rows] * weights[:, None]
    targets -= np.outer(weights, targets.sum(axis=0) / weights.sum())
    spreads = np.sqrt((signs**2).mean(axis=1)) + np.float32(0.05)

    found, strengths = [np.empty((0, 2), np.intp)], [np.empty(0)]
    for cut in slices(d, d, 2**22):
        rest = signs[cut.start :].T
        squares = sum(
            ((signs[cut] * (y / np.linalg.norm(y)).astype(np.float32)) @ rest) ** 2
            for y in targets.T
        )
        squares = np.triu(
            squares / np.outer(spreads[cut], spreads[cut.start :]) ** 2, 1
        )
        best = np.argpartition(-squares, min(_MOST_PAIRS, squares.size - 1), axis=None)[
            :_MOST_PAIRS
        ]
        best = best[squares.flat[best] > 0]
        found.append(cut.start + np.column_stack(np.unravel_index(best, squares.shape)))
        strengths.append(squares.flat[best])
    pairs = np.vstack(found)[
        np.argsort(-np.concatenate(strengths), kind="stable")[:_MOST_PAIRS]
    ]

    products = (signs[pairs[:, 0]] * signs[pairs[:, 1]]).astype(np.float64)
    products -= products.mean(axis=1, keepdims=True)
    pooled = np.outer((products**2).mean(axis=1), (targets**2).sum(axis=0))
    variances = np.maximum(products**2 @ targets**2, pooled) + 1e-300
    squares = ((products @ targets) ** 2 / variances).max(axis=1)
    # Hoeffding's bound for a self-normalised sum, times the number of sums.
    return Pairs(pairs, np.minimum(d * d * targets.shape[1] * np.exp(-squares / 2), 1))


def without_noisy_copies(data: Labelled, alpha: float) -> list[int]:
    """Keep, in their order, the columns that add to the earlier ones that they follow.

    The test is Shah and Peters' generalised covariance, on normal scores.
    """
    n, d = data.values.shape
    scores, targets = np.zeros((n, d)), _targets(data)
    for block in FINE_BINS.blocks(data.values, data.categorical, None):
        if block.columns[0] not in data.categorical:
            scores[:, block.columns] = dense(
                block.normal_scores()[:, : len(block.columns)]
            )
    scores -= scores.mean(axis=0)
    scores /= scores.std(axis=0) + 1e-12
    links = np.abs(scores.T @ scores) / n
    kept: list[int] = []
    for j in range(d):
        near = sorted(
            (i for i in kept if links[i, j] > _LEAST_CORRELATION),
            key=lambda i: -links[i, j],
        )
        if (
            not near
            or _adds(scores[:, j], scores[:, near[:_MOST_ORIGINALS]], targets)
            <= alpha / d
        ):
            kept.append(j)
    return kept


def _adds(column: Floats, known: Floats, targets: Floats) -> float:
    """Return the p-value for a column saying nothing that the `known` ones do not."""
    bends = [np.maximum(known - knot, 0) for knot in (-1, -0.3, 0.3, 1)]
    basis = np.column_stack([np.ones(len(column)), known, known**2, *bends])
    both = np.column_stack([column, column**2, targets])
    left = both - basis @ np.linalg.lstsq(basis, both, rcond=1e-8)[0]
    products = (left[:, :2, None] * left[:, None, 2:]).reshape(len(column), -1)
    squares = products.sum(axis=0) ** 2 / ((products**2).sum(axis=0) + 1e-9)
    return float(len(squares) * chi2.sf(squares.max(), 1))
