"""Both samples' rows as dense numbers, in the folds that every fit here uses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .. import _limits as limits
from .._core.columns import normal_scores
from .._core.matrices import dense
from .._core.screening import marginal_scores
from .._design.units import find_units
from .._features.cells import Cells
from .._input.reading.alignment import select_columns
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints
from .._witnesses.bins import common_keys, places_among
from .._witnesses.folds import out_of_fold, sample_folds

_N_FOLDS = 5
# To a forest, an empty cell lies below every normal score.
_EMPTY_SCORE = -5
# Chance is ruled out at this level, wherever a false claim would cost trust.
LEVEL = 0.001


class StackedRows:
    """The reference rows, and then the new ones, in some columns of a table.

    Attributes
    ----------
    positions : where those columns lie in the table. Nameless `extra` ones may follow.
    numbers : the cells, with codes for categories and NaN where they are empty. Rare
        categories share a code.
    is_category : marks the columns of `numbers` that hold codes.
    """

    def __init__(
        self,
        table: Table,
        positions: Sequence[int],
        n_reference: int,
        rng: np.random.Generator,
        extra: Floats | None = None,
    ) -> None:
        self.positions, self.n_reference, self.rng = positions, n_reference, rng
        self.is_new: Bools = np.arange(len(table)) >= n_reference
        extra = np.empty((len(table), 0)) if extra is None else extra
        part = select_columns(table, positions, None)
        names = (*map(table.schema.name, positions), *[""] * extra.shape[1])
        schema = replace(part.schema, n_columns=len(names), names=names)
        self.table = Table(np.column_stack([dense(part.values), extra]), schema)

        self.is_category: Bools = np.isin(range(len(names)), list(schema.levels))
        # Clipped, so that no difference overflows.
        self.numbers: Floats = np.clip(self.table.values, -1e299, 1e299)
        cells = Cells(self.table)
        for j in schema.levels:
            codes = places_among(common_keys(cells, j), cells, j)
            self.numbers[:, j] = np.where(np.isnan(cells[j]), np.nan, codes)

    @cached_property
    def regressors(self) -> Floats:
        """The columns as a forest takes them: codes or normal scores, and no NaN."""
        X = np.where(self.is_category, self.numbers, normal_scores(self.numbers))
        return np.where(np.isnan(self.numbers), _EMPTY_SCORE, X).astype(np.float32)

    @cached_property
    def _folds(self) -> Ints:
        units = find_units(self.table).ids
        return sample_folds(units, self.is_new * 1, self.rng, _N_FOLDS)

    def cross_fit(self, fit: Callable[[Ints, Ints], Floats], *, both: bool) -> Floats:
        """Call `fit(training, held_out)` by fold, and put the results in row order.

        New rows train only with `both`. They are dealt into the folds in any case, so
        that the predictions are equally noisy in both samples.
        """
        order = self.rng.permutation(len(self.table))

        def predict(fold: int, held_out: Ints) -> Floats:
            others = order[self._folds[order] != fold]
            sides = [others[self.is_new[others] == side] for side in range(1 + both)]
            training = [side[: limits.MATCHED_TRAINING_ROWS] for side in sides]
            return fit(np.concatenate(training), held_out)

        return out_of_fold(predict, self._folds)


def matched_columns(
    table: Table, n_reference: int, tell: Callable[[str], object]
) -> list[int]:
    """Return the columns in which rows are matched. If that is not all, `tell` so."""
    values, n_columns = table.values, table.schema.n_columns
    if n_columns <= limits.MATCHED_COLUMNS:
        return list(range(n_columns))
    is_new = np.arange(len(table))[:, None] >= n_reference
    (squares,) = marginal_scores(
        values, table.schema.levels, [is_new / is_new.std()], with_empty=True
    )
    # A column that was picked for a chance gap would pass for a real shift.
    squares[squares < ndtri(LEVEL / n_columns) ** 2] = 0
    n_filled = (values > 0).sum(axis=0) + (values < 0).sum(axis=0)
    tell(
        f"The rows were matched in {limits.MATCHED_COLUMNS} of {n_columns:,} columns: "
        "those that clearly moved, and then the fullest."
    )
    return sorted(np.lexsort((-n_filled, -squares))[: limits.MATCHED_COLUMNS].tolist())
