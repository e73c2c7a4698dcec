"""Bring a table and its target into the form in which columns are tested together."""

import numpy as np

from .. import _limits as limits
from .._core.columns import commonest
from .._core.conditional.discoveries import Control, Judge
from .._core.conditional.regression import Regression
from .._core.conditional.search import Model
from .._core.conditional.terms import Dictionary, Term
from .._core.matrices import dense
from .._core.ranking.histograms import Labelled
from .._core.screening import marginal_scores
from .._input.notes import warn_user
from .._learned.rows import draw
from .._typing import Floats, Ints
from .rows import TestedRows, target_outputs

# A long table is searched in so many rows first, and all rows then add terms for so
# many rounds. Both are time budgets.
_FIRST_ROWS, _LATE_ROUNDS = 4000, 6


def conditional_pvalues(
    rows: TestedRows,
    given: list[int],
    unused: list[int],
    alpha: float,
    is_family_wise: bool,
    rng: np.random.Generator,
) -> tuple[Floats, dict[int, list[int]]]:
    """Return each column's adjusted p-value, and the stand-ins of some.

    The `given` columns are not tested, and the `unused` ones do not even explain.
    """
    data, n_columns = rows.data, rows.table.schema.n_columns
    balancing = 1 / data.totals[data.labels]
    drawn = draw(balancing, limits.CONDITIONAL_ROWS, rng)
    data = data if len(drawn) == len(balancing) else data.rows(drawn)
    outputs, priors = target_outputs(data, rng)
    columns = _candidates(data, outputs, given, unused)
    pvalues, stand_ins = np.ones(n_columns), {}
    part = data if len(columns) == n_columns else data.columns(columns)
    values = dense(part.values)
    units = None if rows.units is None else rows.units[drawn]

    def model_of(at: Ints | slice) -> Model:
        design = (None if ids is None else ids[at] for ids in (data.strata, units))
        empty = Regression.of(outputs[:, at], priors, *design)
        return Model.of(Dictionary(values[at], part.categorical), empty)

    control = Control(alpha, n_columns - len({*given, *unused}), is_family_wise)
    is_tested, terms, clear = ~np.isin(columns, given), list[Term](), []
    if len(drawn) > 2 * _FIRST_ROWS:
        # What some rows show beyond doubt needs no costly test on all of them.
        model = model_of(draw(balancing[drawn], _FIRST_ROWS, rng)).searched()
        terms, clear = list(model.terms), Judge(model, is_tested, control).clear([])
    model = model_of(slice(None)).plus(terms)
    model = model.grown(_LATE_ROUNDS, is_thorough=True) if terms else model.searched()
    model = model.pruned(control.cutoff(len(model.columns)))
    for claim, pvalue in Judge(model, is_tested, control).discoveries(clear):
        pvalues[columns[claim.column]] = pvalue
        stand_ins[int(columns[claim.column])] = columns[claim.stand_ins].tolist()
    return pvalues, stand_ins


def _candidates(
    data: Labelled, outputs: Floats, given: list[int], unused: list[int]
) -> Ints:
    """Return all columns or, of too many, those that follow the outputs best."""
    n_rows, n_columns = data.values.shape
    most = min(limits.CONDITIONAL_CELLS // n_rows, limits.JOINT_PAIRED_COLUMNS)
    scores = np.zeros(n_columns)
    if n_columns - len(unused) > most:
        warn_user(
            f"Of {n_columns:,} columns, only the {most:,} that follow y best by "
            "themselves were tested given each other."
        )
        cells = data.values, data.categorical
        (scores,) = marginal_scores(*cells, [outputs.T], with_empty=True)
    scores[unused], scores[given] = -1, np.inf
    return np.sort(commonest(scores, most, 0))
