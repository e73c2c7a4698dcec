"""Adjust for covariates, by exact matching or by Li's overlap weights."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from .._core.equality import equalise, hash_rows
from .._core.matrices import dense
from .._core.scores import normal_scores
from .._input.notes import add_note, warn_user
from .._input.reading.alignment import stack_tables
from .._input.reading.encoding import MOST_LEVELS, Encoder
from .._input.reading.headers import find_column
from .._input.reading.tables import Schema, Table
from .._sources.samples import Samples
from .._sources.weights import Weighting, effective_sizes
from .._typing import Floats, Ints

# A cell is a set of rows with equal covariates. Matching is exact if the cells that
# contain every sample hold this share of the smallest one. The share is a convention.
_LEAST_IN_CELLS = 0.9
# The most numbers and categories in the propensity model, which bounds its time.
_MOST_TERMS = 250
# Splines and products are added while the smallest sample has this many rows per term,
# up to this many terms. Both are empirical; benchmarks/designs.py checks them.
_ROWS_PER_TERM, _MOST_WITH_CURVES = 4, 100
# By convention, an overlap below this share gets a warning. The test is refused if the
# propensity model puts fewer than this many rows in a sample other than their own.
_POOR_OVERLAP, _FEWEST_OVERLAPPING = 0.25, 5
# Covariates are clipped at this many standard deviations, a convention that keeps one
# outlier from steering the propensity model.
_WIDEST = 4


def find_covariates(adjust_for: Any, schema: Schema) -> list[int]:
    """Return the positions of the columns that `adjust_for` names."""
    wanted: list[Any] = [adjust_for] if np.isscalar(adjust_for) else list(adjust_for)
    names, found = list(map(schema.name, range(schema.n_columns))), set()
    for name in wanted:
        j = find_column(str(name), names)
        is_position = isinstance(name, int | np.integer) and not isinstance(name, bool)
        if j is None and is_position and -len(names) <= name < len(names):
            j = int(name) % len(names)
        if j is None:
            raise ValueError(
                f"adjust_for takes columns' names or positions; {name!r} is neither."
            )
        found.add(j)
    if not 0 < len(found) < len(names):
        raise ValueError(
            "adjust_for must name a column, and leave another to compare; got "
            f"{len(found)} of {len(names)}."
        )
    return sorted(found)


def covariates_of(samples: Samples, columns: Sequence[int]) -> Table:
    """Return some columns of all rows."""
    parts = []
    for table in samples.tables:
        old = table.schema
        schema = Schema(
            len(columns),
            tuple(map(old.name, columns)),
            {i: old.levels[j] for i, j in enumerate(columns) if j in old.levels},
        )
        values = dense(table.values[:, columns]).astype(np.float64)
        parts.append(Table(equalise(values, samples.source.single[columns]), schema))
    return stack_tables(parts)


def exact_cells(covariates: Table, labels: Ints) -> Ints | None:
    """Return each row's cell, or None if too few rows can be matched exactly."""
    cells = np.unique(hash_rows(covariates.values), return_inverse=True)[1]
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


def overlap_weighting(covariates: Table, labels: Ints) -> Weighting:
    """Return overlap weights, from the propensity scores of a logistic regression.

    A row weighs more the more likely it was to be in one of the other samples.
    """
    sizes = np.bincount(labels)
    basis = _basis(covariates, int(sizes.min()))
    model = LogisticRegression(solver="newton-cholesky").fit(basis, labels)
    propensities = np.maximum(model.predict_proba(basis), 1e-10)
    densities, rows = propensities / sizes, np.arange(len(labels))
    own = densities[rows, labels]
    overlap = float(
        (densities.min(axis=1) / densities.sum(axis=1) * len(sizes))
        @ (1 / sizes[labels])
        / len(sizes)
    )
    if np.count_nonzero(own < densities.max(axis=1)) < _FEWEST_OVERLAPPING:
        raise _no_overlap(covariates)
    odds = np.log(propensities[:, 1:] / propensities[:, :1])
    if len(sizes) == 2 and np.ptp(odds) > 0:
        basis = np.column_stack([basis, _curves(normal_scores(odds), 4)])
    weights = 1 / (1 / propensities).sum(axis=1) / propensities[rows, labels]
    effective = " and ".join(f"{n:,.0f}" for n in effective_sizes(weights, labels))
    is_poor = overlap < _POOR_OVERLAP
    (warn_user if is_poor else add_note)(
        f"Adjusted for {_listed(covariates)}, in which the samples overlap by "
        f"{'only ' * is_poor}{overlap:.0%}. The result speaks for that overlap, with "
        f"effective sample sizes of {effective}."
    )
    return Weighting.of(weights, labels, basis)


def _listed(covariates: Table) -> str:
    names = covariates.schema.names or ()
    return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)


def _no_overlap(covariates: Table) -> ValueError:
    return ValueError(
        f"The samples have no overlap in {_listed(covariates)}: adjust_for tells them "
        "apart, so no rows are alike. Leave out any column that gives the sample away."
    )


def _basis(covariates: Table, n_rows: int) -> Floats:
    """Return the propensity model's terms, with splines and products if they fit."""
    schema = covariates.schema
    encoder = Encoder(covariates)
    encoded = encoder(covariates)
    for j in schema.levels:
        if len(np.unique(covariates.values[:, j])) > MOST_LEVELS:
            warn_user(
                f"Only the {MOST_LEVELS} commonest values of {schema.name(j)!r} are "
                "adjusted for. Adjust for it alone, or merge its rare values."
            )
    most = min(_MOST_TERMS, n_rows // 2)
    if encoded.shape[1] > most:
        raise ValueError(
            f"adjust_for has {encoded.shape[1]} numbers and categories, and the limit "
            f"is {most}: at most {_MOST_TERMS}, and half the rows of the smallest "
            "sample."
        )
    is_graded = np.array([len(np.unique(c)) > 2 for c in encoded.T], dtype=bool)
    flags = (encoded[:, ~is_graded] > encoded[:, ~is_graded].min(axis=0)) * 1.0
    numbers = encoded[:, is_graded]
    scores, n_graded = normal_scores(numbers), numbers.shape[1]
    numbers = numbers / np.abs(numbers).max(axis=0)
    standard = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    parts = [flags, np.clip(standard, -_WIDEST, _WIDEST)]
    room = min(n_rows // _ROWS_PER_TERM, _MOST_WITH_CURVES) - encoded.shape[1]
    n_knots = min(room // max(n_graded, 1) - 1, int(np.clip(n_rows**0.27, 3, 12)))
    if n_graded and n_knots >= 2:
        parts.append(_curves(scores, n_knots))
        room -= parts[-1].shape[1]
    factors = np.column_stack([scores, flags])
    owners = np.r_[encoder.sources[is_graded], encoder.sources[~is_graded]]
    pairs = [
        (i, j) for i, j in combinations(range(len(owners)), 2) if owners[i] != owners[j]
    ]
    if len(pairs) > room:
        pairs = [(i, j) for i, j in pairs if j < n_graded]
    if len(pairs) <= room:
        parts += [factors[:, i] * factors[:, j] for i, j in pairs]
    return np.column_stack(parts)


def _curves(scores: Floats, n_knots: int) -> Floats:
    """Return quadratic splines of normal scores, with evenly spaced knots."""
    knots = np.linspace(-2.5, 2.5, n_knots)[:, None].repeat(scores.shape[1], axis=1)
    splines = SplineTransformer(
        degree=2, knots=knots, extrapolation="linear", include_bias=False
    )
    # Scaling the splines up weakens the ridge penalty on them. The factor is empirical.
    return np.asarray(3 * splines.fit_transform(scores))
