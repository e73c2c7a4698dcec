"""Adjust for covariates, by exact matching or by Li's overlap weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from .._core.columns import normal_scores
from .._core.conditional.regression import Regression
from .._core.conditional.search import Model
from .._core.conditional.terms import Dictionary
from .._core.equality import hash_rows
from .._format import format_some
from .._input.notes import add_note, warn_user
from .._input.reading.headers import read_columns
from .._input.reading.tables import Schema, Table
from .._typing import Floats, Ints
from .design import effective_groups, effective_sizes, overlap_weights
from .propensity import FEW_ROWS, PropensityModel
from .terms import curves
from .units import pair_codes

# A cell is a set of rows with equal covariates. Matching is exact if the cells that
# contain every sample hold this share of the smallest one. The share is a convention.
_LEAST_IN_CELLS = 0.9
# By convention, an overlap below this share gets a warning. The test is refused if the
# propensity model puts fewer than this many rows in a sample other than their own.
_POOR_OVERLAP, _FEWEST_OVERLAPPING = 0.25, 5
# The most steps in a quantity that follows the covariates, a time budget.
_MOST_LEAVES = 16


def find_covariates(adjust_for: Any, schema: Schema) -> list[int]:
    """Return the positions of the columns that `adjust_for` names."""
    names = schema.all_names
    found = read_columns("adjust_for", adjust_for, names, len(names))
    if not 0 < len(found) < len(names):
        raise ValueError(
            "adjust_for must name a column, and leave another to compare; got "
            f"{len(found)} of {len(names)}."
        )
    return sorted(found)


def exact_cells(covariates: Table, labels: Ints, strata: Ints | None) -> Ints | None:
    """Return each row's cell, or None if too few rows can be matched exactly."""
    cells: Ints = np.unique(hash_rows(covariates.values), return_inverse=True)[1]
    cells = cells if strata is None else pair_codes(strata, cells)
    k = int(labels.max()) + 1
    counts = np.bincount(cells * k + labels, minlength=(cells.max() + 1) * k)
    counts = counts.reshape(-1, k)
    shared = counts[counts.all(axis=1)].sum(axis=0)
    shares = shared / counts.sum(axis=0)
    is_one_category = covariates.schema.n_columns == len(covariates.schema.levels) == 1
    # Only the smallest sample counts, because losing its rows costs the most power.
    if shares[counts.sum(axis=0).argmin()] < _LEAST_IN_CELLS and not is_one_category:
        return None
    if not shared.any():
        raise _no_overlap(covariates)
    (warn_user if shares.min() < _POOR_OVERLAP else add_note)(
        f"Adjusted for {_listed(covariates)} exactly, by comparing rows that are equal "
        f"there. The overlap holds {' and '.join(f'{s:.0%}' for s in shares)} of the "
        "samples' rows, and the result speaks for those."
    )
    return cells


def adjust(
    covariates: Table,
    labels: Ints,
    compared: Sequence[Table],
    weights: Floats,
    groups: Ints | None,
) -> tuple[Floats, Floats, str]:
    """Return the `weights` times overlap weights, the terms to regress out, and any
    reason why a rejection could not be trusted.

    They come from a logistic regression of the sample on the covariates. `compared`
    holds the same rows' other columns, which help to choose the terms.
    """
    sizes = np.bincount(labels, weights)
    n_independent = effective_groups(weights, labels, groups).sum()
    model = PropensityModel(covariates, labels, compared, weights, n_independent)
    basis, propensities = model.basis, model.propensities
    densities = propensities / sizes
    shared = densities.min(axis=1) / densities.sum(axis=1)
    overlap = float(shared @ (weights / sizes[labels]))
    if np.count_nonzero(densities.argmax(axis=1) != labels) < _FEWEST_OVERLAPPING:
        raise _no_overlap(covariates)
    if len(labels) >= FEW_ROWS:
        weights = weights * overlap_weights(propensities, labels)
        odds = np.log(propensities[:, 1:] / propensities[:, :1])
        if len(sizes) == 2 and np.ptp(odds) > 0:
            basis = np.column_stack([basis, curves(normal_scores(odds), 4)])

    effective = " and ".join(f"{n:,.0f}" for n in effective_sizes(weights, labels))
    is_poor = overlap < _POOR_OVERLAP
    (warn_user if is_poor else add_note)(
        f"Adjusted for {_listed(covariates)}, in which the samples overlap by "
        f"{'only ' if is_poor else ''}{overlap:.0%}. The result speaks for that "
        f"overlap, with effective sample sizes of {effective}."
    )
    if doubt := model.misfit():
        doubt += (
            " to adjust for in full. Adjust for fewer columns, or merge their values "
            "into a few categories."
        )
    return weights, basis, doubt


def net_of(
    numbers: Floats, covariates: Table, strata: Ints | None, units: Ints | None
) -> tuple[Floats, Floats]:
    """Return what the covariates leave of a quantity, and the terms to regress out.

    If other columns tell nothing of the quantity given the covariates, they tell
    nothing of these residuals either. Unlike the quantity, the residuals hardly depend
    on the covariates, in their mean or their spread.
    """
    dictionary = Dictionary(covariates.values, covariates.schema.levels)
    points = dictionary.first[0].T

    def fitted(output: Floats) -> Regression:
        scaled = output[None] / (output.std() or 1)
        empty = Regression.of(scaled, np.ones(1), strata, units)
        return Model.of(dictionary, empty.plus(_steps(points, empty))).searched().linked

    of_mean = fitted(normal_scores(numbers))
    sizes = np.abs(residuals := of_mean.residuals[0])
    spreads = sizes - fitted(sizes).residuals[0] * sizes.std()
    residuals = (residuals / np.maximum(spreads, sizes.mean() / 4 + 1e-9)).round(9)
    halves = np.asarray(rankdata(residuals, "ordinal") > len(residuals) / 2, np.intp)
    add_note(f"Adjusted for {_listed(covariates)} by regression.")
    terms = PropensityModel(covariates, halves).basis
    axes = (axis.T * len(halves) ** 0.5 for axis in of_mean.axes)
    return residuals, np.column_stack([terms, *axes])


def _steps(points: Floats, fit: Regression) -> Floats:
    """Return a small tree's leaves, since smooth terms cannot follow a sharp step."""
    # A cut must gain more than the best of all cuts would by chance.
    least = 2 * np.log(points.size) * fit.variances[0] / len(points)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_LEAVES, min_impurity_decrease=least, random_state=0
    )
    leaves = tree.fit(points, fit.residuals[0]).apply(points)
    return np.asarray(leaves == np.unique(leaves)[:, None], np.float64)


def _listed(covariates: Table) -> str:
    return format_some(covariates.schema.names or (), 6)


def _no_overlap(covariates: Table) -> ValueError:
    return ValueError(
        f"The samples have no overlap in {_listed(covariates)}: adjust_for tells them "
        "apart, so no rows are alike. Leave out any column that gives the sample away."
    )
