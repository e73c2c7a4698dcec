"""Rows that are out of line: far from what their other columns predict.

Each column becomes a few terms: indicators, or a number's normal score, value and log.
One inverse of their covariance holds the regression of every column on all the others.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..._input.reading.tables import Schema
from ..._typing import Bools, Floats
from .base import FEWEST_ROWS, Cells, Rule, Slice, Tally, depths

Term = dict[str, Any]

_FEWEST_PILOT_ROWS = 100
_MOST_TERMS = 400
_ROWS_PER_TERM = 4
_MOST_LEVELS = 40
_KNOT_SHARES = ndtr(np.linspace(-2.8, 2.8, 29))
_RIDGE = 1e-4
# A column that the others explain less than this has no line to be out of.
_LEAST_EXPLAINED = 0.05
_DEEPEST_SHARE, _DEPTH_RATIO = 0.3, 1.5
# The worst rows are left out of a second fit, or they would blunt a tight relation.
_TRIMMED_SHARE = 0.08


def _term_of(j: int, tally: Tally, is_text: bool) -> Term | None:
    """Tabulate a column's terms by level or knot, and last for other cells."""
    values, weights = tally.values, tally.weights
    if len(values) < 2:
        return None
    if is_text:
        common = np.sort(np.argsort(-weights, kind="stable")[:_MOST_LEVELS])
        common = common[weights[common] >= max(FEWEST_ROWS, weights.sum() / 500)]
        table = np.eye(len(common) + 1)[:, :-1]
        term = {"column": j, "levels": values[common].tolist(), "table": table}
        return term if len(common) > 1 else None
    reach = weights.cumsum() / weights.sum()
    at = np.unique(np.searchsorted(reach, _KNOT_SHARES))
    knots = values[at]
    if len(knots) < 2 or not 1e-100 < knots[-1] / 2 - knots[0] / 2 < 1e100:
        return None
    forms = [ndtri((reach - weights / weights.sum() / 2)[at])]
    if len(knots) > 2:
        forms.append((knots - knots.mean()) / np.ptp(knots))
    if len(knots) > 3 and knots[0] > 0 and knots[-1] > 3 * knots[0]:
        forms.append(np.log(knots))
    table = np.column_stack(forms)
    table = np.vstack([table, table[np.abs(forms[0]).argmin()]])
    if tally.n_empty >= FEWEST_ROWS:
        table = np.column_stack([table, np.arange(len(table)) == len(knots)])
    return {"column": j, "knots": knots, "table": table, "n_forms": len(forms)}


def _evaluate(term: Term, cells: Cells) -> Floats:
    j, table = term["column"], term["table"]
    if "levels" in term:
        positions = {name: i for i, name in enumerate(term["levels"])}
        return np.asarray(table[cells.places(j, positions)])
    values = np.column_stack(
        [np.interp(cells[j], term["knots"], f) for f in table[:-1].T]
    )
    values[np.isnan(cells[j])] = table[-1]
    return values


def _design(terms: list[Term], cells: Cells) -> Floats:
    return np.hstack(
        [*(_evaluate(term, cells) for term in terms), np.ones((len(cells), 1))]
    )


def _misfits(model: Rule, design: Floats, cells: Cells) -> Floats:
    """Return how far out of line each row is; minus infinity if it has no value."""
    residuals = design @ model["weights"]
    if "shares" not in model:
        is_empty = np.isnan(cells[model["columns"][0]])
        return np.where(is_empty, -np.inf, np.abs(residuals[:, 0]))
    own = design[:, model["start"] : model["start"] + residuals.shape[1]]
    # How much less likely the other columns make the row's category than it is overall.
    lifts = ((1 - residuals) * own) @ (1 / model["shares"])
    return np.where(own.any(axis=1), -lifts, -np.inf)


def _regressions(design: Floats, starts: list[int]) -> tuple[list[Floats], Floats]:
    """Return each column's weights, which give its residuals, and the covariance."""
    means = design[:, :-1].mean(axis=0)
    centred = design[:, :-1] - means
    covariance = centred.T @ centred / len(design)
    variances = covariance.diagonal()
    precision = np.linalg.inv(covariance + np.diag(_RIDGE * variances + 1e-9))
    weights = []
    for start, stop in pairwise(starts):
        own = precision[start:stop]
        slopes = np.linalg.solve(own[:, start:stop], own).T
        weights.append(np.vstack([slopes, -means @ slopes]))
    return weights, covariance


def relation_slices(
    tallies: Mapping[int, Tally], cells: Cells
) -> tuple[list[Slice], list[Bools]]:
    """Return the slices, and the rows of each."""
    terms, starts = [], [0]
    for j, tally in tallies.items():
        term = (
            _term_of(j, tally, j in cells.schema.levels)
            if len(cells) >= _FEWEST_PILOT_ROWS
            else None
        )
        stop = starts[-1] + term["table"].shape[1] if term else np.inf
        if term and stop <= min(_MOST_TERMS, len(cells) / _ROWS_PER_TERM):
            terms.append(term)
            starts.append(int(stop))
    if len(terms) < 2:
        return [], []
    design = _design(terms, cells)
    weights, covariance = _regressions(design, starts)
    slices, masks = [], []
    for i, term in enumerate(terms):
        model, explained = _model(i, terms, starts, weights[i], covariance, design)
        explained = 1 - (1 - explained) / (1 - starts[-1] / len(cells))
        if explained < _LEAST_EXPLAINED + 3 * np.sqrt(2 * starts[-1]) / len(cells):
            continue
        if "knots" in term and explained > 0.7:
            model = _trimmed(model, i, starts, design)
        misfits = _misfits(model, design, cells)
        bounds = _bounds(misfits)
        # The information that the other columns hold about this one, in nats.
        information = min(-np.log1p(-min(explained, 0.999)) / 2, 1)
        for bound in bounds.tolist():
            slices.append(
                Slice(model | {"above": bound}, "relation", information / len(bounds))
            )
            masks.append(misfits > bound)
    return slices, masks


def _model(
    i: int,
    terms: list[Term],
    starts: list[int],
    weights: Floats,
    covariance: Floats,
    design: Floats,
) -> tuple[Rule, float]:
    """Return the rule for term `i`, and the share of its variance that is explained."""
    term, own = terms[i], np.arange(starts[i], starts[i + 1])
    model: Rule = {"kind": "relation", "terms": terms, "start": starts[i]}
    variances = np.maximum(covariance.diagonal()[own], 1e-12)
    # What each term contributes to the explained share of each of the column's own.
    parts = -weights[:-1] * covariance[:, own] / variances
    parts[own] = 0
    if "levels" in term:
        model["shares"] = np.maximum(design[:, own].mean(axis=0), 1 / len(design))
        parts = parts @ model["shares"] / model["shares"].sum()
    else:
        forms = slice(term["n_forms"])
        typical = np.median(np.abs(design[:2000] @ weights[:, forms]), axis=0)
        best = (
            int((typical / np.sqrt(variances[forms])).argmin())
            if len(term["knots"]) > 12
            else 0
        )
        weights, parts, model["start"] = (
            weights[:, [best]],
            parts[:, best],
            starts[i] + best,
        )
    by_column = np.add.reduceat(parts, starts[:-1])
    leading = [
        k
        for k in np.argsort(-by_column)[:2].tolist()
        if k != i and by_column[k] >= by_column.max() / 5
    ]
    columns = tuple(terms[k]["column"] for k in (i, *leading))
    return model | {"columns": columns, "weights": weights}, float(parts.sum())


def _trimmed(model: Rule, i: int, starts: list[int], design: Floats) -> Rule:
    """Refit a number without the rows that fit worst."""
    rows = design[:4000]
    others = np.r_[: starts[i], starts[i + 1] : design.shape[1]]
    errors = np.abs(rows @ model["weights"][:, 0])
    rows = rows[errors <= np.quantile(errors, 1 - _TRIMMED_SHARE)]
    gram = rows.T @ rows
    inner = gram[np.ix_(others, others)]
    inner[np.diag_indices(len(others))] *= 1 + _RIDGE
    weights = np.zeros((design.shape[1], 1))
    weights[model["start"]] = 1
    weights[others, 0] = -np.linalg.solve(
        inner + 1e-6 * np.eye(len(others)), gram[others, model["start"]]
    )
    return model | {"weights": weights}


def _bounds(misfits: Floats) -> Floats:
    """Return cuts at growing depths, each in a gap that rounding cannot bridge."""
    ordered = -np.sort(-misfits[np.isfinite(misfits)])
    gaps = np.flatnonzero(ordered[:-1] - ordered[1:] > 1e-7)
    wanted = depths(2 * FEWEST_ROWS, _DEEPEST_SHARE * len(ordered), _DEPTH_RATIO)
    at = np.unique(np.searchsorted(gaps, wanted))
    ends = gaps[at[at < len(gaps)]]
    return np.asarray(ordered[ends] / 2 + ordered[ends + 1] / 2)


def out_of_line(rules: Sequence[Rule], cells: Cells) -> Bools:
    """Mark the rows whose misfit exceeds each rule's. The rules share their terms."""
    design = _design(rules[0]["terms"], cells)
    models = {rule["columns"][0]: rule for rule in rules}
    misfits = {j: _misfits(model, design, cells) for j, model in models.items()}
    return np.array([misfits[rule["columns"][0]] > rule["above"] for rule in rules])


def is_out_of_line(rule: Rule, cells: Cells) -> Bools:
    """Mark the rows of one rule."""
    return np.asarray(out_of_line([rule], cells)[0])


def name_relation(rule: Rule, schema: Schema) -> str:
    """Say ``price does not fit carat and x``."""
    own, *others = map(schema.name, rule["columns"])
    return f"{own} does not fit {' and '.join(others) or 'the other columns'}"
