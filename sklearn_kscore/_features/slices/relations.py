"""Rows that are out of line: far from what their other columns predict.

Each column becomes a few terms: indicators, or a number's normal score, value and log.
One inverse of their covariance holds the regression of every column on all the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, starmap

import numpy as np
from scipy.special import ndtr

from ... import _limits as limits
from ..._core.columns import commonest, quantile_positions, scores_of_shares
from ..._core.memory import slices
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tallied, Tally
from .base import Family, Listed, Slice, SliceCounter

_RELATION = Family(1.5, 5.0)
# The regressions need this many rows in all and for each term.
_FEWEST_PILOT_ROWS, _ROWS_PER_TERM = 100, 4
# This share of each variance is added, since a number's terms are nearly collinear.
_RIDGE = 1e-4
# The other figures are empirical, and were chosen on benchmarks/incidents.py. A column
# of which the others explain less than this has no line to be out of.
_LEAST_EXPLAINED = 0.05
# The largest slice has this share of the rows, and each next one this many times fewer.
_DEEPEST_SHARE, _DEPTH_RATIO = 0.3, 1.5
# The worst rows are left out of a second fit, or they would blunt a tight relation.
_TRIMMED_SHARE = 0.08
# A column has at most this many indicators, which bounds the time.
_MOST_LEVELS = 40
# A number's knots are evenly spaced in its normal score.
_KNOT_SHARES = ndtr(np.linspace(-2.8, 2.8, 29))


@stored("Term")
@dataclass(frozen=True, eq=False)
class Term:
    """A column's terms at each of its `levels` or `knots`, and last for other cells.

    A number's first `n_forms` terms are its normal score, its value and its log.
    """

    column: int
    table: Floats
    levels: Sequence[str] = ()
    knots: Floats | None = None
    n_forms: int = 0

    @classmethod
    def of(cls, j: int, tally: Tally) -> "Term | None":
        """Tabulate a column's terms; None if it hardly varies."""
        values, weights = tally.values, tally.weights
        if len(values) < 2:
            return None
        if values.dtype == object:
            least = max(FEWEST_ROWS, weights.sum() / 500)
            common = np.sort(commonest(weights, _MOST_LEVELS, least))
            table = np.eye(len(common) + 1)[:, :-1]
            return cls(j, table, values[common].tolist()) if len(common) > 1 else None
        at = np.unique(quantile_positions(weights, _KNOT_SHARES))
        knots = values[at]
        if len(knots) < 2 or not 1e-100 < knots[-1] / 2 - knots[0] / 2 < 1e100:
            return None
        forms = [scores_of_shares(weights / weights.sum())[at]]
        if len(knots) > 2:
            forms.append((knots - knots.mean()) / np.ptp(knots))
        if len(knots) > 3 and knots[0] > 0 and knots[-1] > 3 * knots[0]:
            forms.append(np.log(knots))
        table = np.column_stack(forms)
        table = np.vstack([table, table[np.abs(forms[0]).argmin()]])
        if tally.n_empty >= FEWEST_ROWS:
            table = np.column_stack([table, np.arange(len(table)) == len(knots)])
        return cls(j, table, (), knots, len(forms))

    def __call__(self, cells: Cells) -> Floats:
        j, table = self.column, self.table
        if self.knots is None:
            positions = {name: i for i, name in enumerate(self.levels)}
            return np.asarray(table[cells.places(j, positions)])
        values = np.array([np.interp(cells[j], self.knots, f) for f in table[:-1].T]).T
        # Between two knots that nearly coincide, the slope can overflow.
        values[np.isnan(cells[j]) | ~np.isfinite(values).all(axis=1)] = table[-1]
        return values


def design_matrix(terms: Sequence[Term], cells: Cells) -> Floats:
    """Return all terms side by side, and a constant."""
    ends = np.cumsum([0, *(term.table.shape[1] for term in terms)])
    design = np.ones((len(cells), ends[-1] + 1), order="F")
    for term, (start, stop) in zip(terms, pairwise(ends), strict=True):
        design[:, start:stop] = term(cells)
    return design


class _RelationCounter(SliceCounter):
    def masks(self, cells: Cells) -> Iterator[Bools]:
        design = design_matrix(self.rules[0].terms, cells)
        for _, group in groupby(self.rules, lambda rule: rule.subject):
            rules = list(group)  # they differ only in their bounds
            yield rules[0].misfits(design, cells)[:, None] > [r.above for r in rules]


@stored("Relation")
@dataclass(frozen=True, eq=False)
class Relation(Slice):
    """The rows whose first column misfits by more than `above`.

    `weights` turn the `terms` into residuals. The column's own terms begin at `start`.
    `shares` are those of its categories, or None for a number.
    """

    terms: list[Term]
    start: int
    weights: Floats
    shares: Floats | None = None
    above: float = 0.0
    is_trimmed: bool = False

    kind, counter, is_costly, is_relation = "relation", _RelationCounter, True, True

    @classmethod
    def choose(cls, pilot: Tallied) -> list[Listed]:
        cells, terms, starts = pilot.cells, [], [0]
        room = min(limits.RELATION_TERMS, len(cells) / _ROWS_PER_TERM)
        tallies = pilot.tallies if len(cells) >= _FEWEST_PILOT_ROWS else {}
        possible = list(filter(None, starmap(Term.of, tallies.items())))
        for term in possible:
            if starts[-1] + term.table.shape[1] <= room:
                terms.append(term)
                starts.append(starts[-1] + term.table.shape[1])
        pilot.covered("columns for relations", len(terms), len(possible))
        if len(terms) < 2:
            return []
        design, listed = design_matrix(terms, cells), []
        weights, covariance = _regressions(design, starts)
        for i, term in enumerate(terms):
            fit = _model(i, terms, starts, weights[i], covariance, design)
            if fit is None:
                continue
            model, explained = fit
            if term.knots is not None and explained > 0.7:
                model = _trimmed(model, i, starts, design)
            bounds = _bounds(model.misfits(design, cells)).tolist()
            # The information that the other columns hold about this one, in nats.
            information = min(-np.log1p(-min(explained, 0.999)) / 2, 1)
            share = information / max(len(bounds), 1)
            rules = [replace(model, above=bound) for bound in bounds]
            listed += [Listed(rule, _RELATION, share) for rule in rules]
        return listed

    def misfits(self, design: Floats, cells: Cells) -> Floats:
        """Return how far out of line each row is; minus infinity if it has no value."""
        residuals = design @ self.weights
        if self.shares is None:
            is_empty = np.isnan(cells[self.columns[0]])
            return np.where(is_empty, -np.inf, np.abs(residuals[:, 0]))
        flags = design[:, self.start : self.start + residuals.shape[1]]
        # The chance of the row's category given the others, over its overall share.
        lifts = ((1 - residuals) * flags) @ (1 / self.shares)
        return np.where(flags.any(axis=1), -lifts, -np.inf)

    def rows(self, cells: Cells) -> Bools:
        return self.misfits(design_matrix(self.terms, cells), cells) > self.above

    def name(self, schema: Schema) -> str:
        first, *others = map(schema.name, self.columns)
        return f"{first} does not fit {' and '.join(others) or 'the other columns'}"


def refitted(
    rules: Sequence[Relation], cells: Cells, trainings: Sequence[Bools]
) -> Iterator[list[Relation]]:
    """Yield the same rules with their weights fitted anew, to each set of rows."""
    terms = rules[0].terms if rules else []
    starts = np.cumsum([0, *(term.table.shape[1] for term in terms)]).tolist()
    whole = design_matrix(terms, cells)
    for rows in trainings:
        design, models = whole[rows], {}
        weights = _regressions(design, starts)[0] if rules else []
        for j, rule in {rule.subject: rule for rule in rules}.items():
            i = [term.column for term in terms].index(j)
            used = rule.start - starts[i] + np.arange(rule.weights.shape[1])
            models[j] = replace(rule, weights=weights[i][:, used])
            if rule.is_trimmed:
                models[j] = _trimmed(models[j], i, starts, design)
        yield [replace(rule, weights=models[rule.subject].weights) for rule in rules]


def _regressions(design: Floats, starts: list[int]) -> tuple[list[Floats], Floats]:
    """Return each column's weights, which give its residuals, and the covariance."""
    means = design[:, :-1].mean(axis=0)
    covariance = np.zeros((len(means), len(means)))
    for cut in slices(len(design), len(means), 2**20):
        centred = design[cut, :-1] - means
        covariance += centred.T @ centred / len(design)
    variances = covariance.diagonal()
    precision = np.linalg.inv(covariance + np.diag(_RIDGE * variances + 1e-9))
    weights = []
    for start, stop in pairwise(starts):
        block = precision[start:stop]
        slopes = np.linalg.solve(block[:, start:stop], block).T
        weights.append(np.vstack([slopes, -means @ slopes]))
    return weights, covariance


def _model(
    i: int,
    terms: list[Term],
    starts: list[int],
    weights: Floats,
    covariance: Floats,
    design: Floats,
) -> tuple[Relation, float] | None:
    """Return the rule for term `i` and its adjusted R², unless that is mere chance."""
    term, targets, n = terms[i], np.arange(starts[i], starts[i + 1]), len(design)
    variances = np.maximum(covariance.diagonal()[targets], 1e-12)
    # What each term contributes to the explained share of each of the column's own.
    parts = -weights[:-1] * covariance[:, targets] / variances
    parts[targets] = 0
    explained = 1 - (1 - parts.sum(axis=0)) / (1 - starts[-1] / n)
    least = _LEAST_EXPLAINED + 3 * np.sqrt(2 * starts[-1]) / n
    if explained.max() < least:
        return None
    shares, best = None, 0
    if term.knots is None:
        shares = np.maximum(design[:, targets].mean(axis=0), 1 / n)
        mix = shares / shares.sum()
    else:
        if len(term.knots) > 12:  # take the form that the others predict best
            forms = slice(term.n_forms)
            typical = np.median(np.abs(design[:2000] @ weights[:, forms]), axis=0)
            best = int((typical / np.sqrt(variances[forms])).argmin())
        weights, mix = weights[:, [best]], np.eye(len(targets))[best]
    if explained @ mix < least:
        return None
    by_column = np.add.reduceat(parts @ mix, starts[:-1])
    leading = [
        k
        for k in np.argsort(-by_column)[:2].tolist()
        if k != i and by_column[k] >= by_column.max() / 5
    ]
    columns = tuple(terms[k].column for k in (i, *leading))
    rule = Relation(columns, terms, starts[i] + best, weights, shares)
    return rule, float(explained @ mix)


def _trimmed(model: Relation, i: int, starts: list[int], design: Floats) -> Relation:
    """Refit a number without the rows that fit worst."""
    rows = design[:4000]
    others = np.r_[: starts[i], starts[i + 1] : design.shape[1]]
    errors = np.abs(rows @ model.weights[:, 0])
    rows = rows[errors <= np.quantile(errors, 1 - _TRIMMED_SHARE)]
    gram = rows.T @ rows
    inner = gram[np.ix_(others, others)]
    inner[np.diag_indices(len(others))] *= 1 + _RIDGE
    inner += 1e-6 * np.eye(len(others))
    weights = np.zeros((design.shape[1], 1))
    weights[model.start] = 1
    weights[others, 0] = -np.linalg.solve(inner, gram[others, model.start])
    return replace(model, weights=weights, is_trimmed=True)


def _bounds(misfits: Floats) -> Floats:
    """Return cuts at growing depths, each in a gap that rounding cannot bridge."""
    ordered = -np.sort(-misfits[np.isfinite(misfits)])
    gaps = np.flatnonzero(ordered[:-1] - ordered[1:] > 1e-7)
    wanted = _DEEPEST_SHARE * len(ordered) / _DEPTH_RATIO ** np.arange(64)
    at = np.unique(np.searchsorted(gaps, wanted[wanted >= 2 * FEWEST_ROWS]))
    ends = gaps[at[at < len(gaps)]]
    return np.asarray(ordered[ends] / 2 + ordered[ends + 1] / 2)
