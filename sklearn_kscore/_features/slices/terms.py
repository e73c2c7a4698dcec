"""Turn a column into a few terms for a regression, through a small table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..._core.columns import commonest, quantile_positions
from ..._core.scores import scores_of_shares
from ..._storage import stored
from ..._typing import Floats
from ..cells import Cells
from ..tallies import FEWEST_ROWS, Tally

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
    return np.hstack([*(term(cells) for term in terms), np.ones((len(cells), 1))])
