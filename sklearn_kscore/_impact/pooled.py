"""Both samples' rows as dense numbers, in the folds that every fit here uses."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .. import _limits as limits
from .._core.matrices import dense, is_sparse
from .._core.memory import slices
from .._design.folds import NEVER_HELD_OUT, deal_folds
from .._design.units import Target, find_units
from .._features.trees import Trees
from .._input.reading.alignment import select_columns
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints, Matrix

_N_FOLDS = 5
# Noise in a density ratio dilutes the weights, so the trees are small and stop soon.
_SMOOTH = {"max_leaf_nodes": 8, "l2_regularization": 5, "n_iter_no_change": 8}
# Chance is ruled out at this level, wherever a false claim would cost trust.
LEVEL = 0.001


class Pooled:
    """The reference rows, and then the new ones.

    Attributes
    ----------
    numbers : the cells, with codes for categories and NaN where they are empty.
    is_category : marks the columns of `numbers` that hold codes.
    """

    def __init__(
        self, table: Table, n_reference: int, rng: np.random.Generator
    ) -> None:
        self.table, self.n_reference, self.rng = table, n_reference, rng
        self.is_new: Bools = np.arange(len(table)) >= n_reference
        self.trees = Trees(table, int(rng.integers(2**31)), **_SMOOTH)
        self.numbers = self.trees.numbers()
        columns = np.arange(table.schema.n_columns)
        self.is_category: Bools = np.isin(columns, list(table.schema.levels))
        self._folds = _folds(table, self.is_new, rng)

    def cross_fit(self, fit: Callable[[Ints, Ints], Floats], *, both: bool) -> Floats:
        """Call `fit(training, held_out)` by fold, and put the results in row order.

        New rows train only with `both`. They are dealt into the folds in any case, so
        that the predictions are equally noisy in both samples.
        """
        parts, order = [], self.rng.permutation(len(self._folds))
        for fold in np.unique(self._folds):
            others = order[self._folds[order] != fold]
            sides = [others[self.is_new[others] == side] for side in range(1 + both)]
            training = np.concatenate(
                [side[: limits.MATCHED_TRAINING_ROWS] for side in sides]
            )
            parts.append(fit(training, np.flatnonzero(self._folds == fold)))
        found = np.concatenate(parts)
        found[np.argsort(self._folds, kind="stable")] = found.copy()
        return found


def _folds(table: Table, is_new: Bools, rng: np.random.Generator) -> Ints:
    """Deal each sample evenly. Copies stay together, since trees recall them."""
    samples = Target(is_new.astype(np.intp), 2)
    folds = deal_folds(find_units(table).ids, samples, rng, _N_FOLDS)
    if (folds == NEVER_HELD_OUT).any():  # a sample is one row and its copies
        return deal_folds(np.arange(len(table)), samples, rng, _N_FOLDS)
    return folds


def narrow(
    table: Table, n_reference: int, tell: Callable[[str], object]
) -> tuple[Table, list[int]]:
    """Return a dense table of few columns and their positions. `tell` of the rest."""
    schema = table.schema
    kept = list(range(schema.n_columns))
    if len(kept) > limits.MATCHED_COLUMNS:
        step = 1 if is_sparse(table.values) else len(table)
        z, filled = np.hstack(
            [
                _moves(table.values[:, cut], n_reference)
                for cut in slices(len(kept), step, 2**22)
            ]
        )
        # A column that was picked for a chance gap would pass for a real shift.
        z[z < -ndtri(LEVEL / len(kept))] = 0
        kept = sorted(np.lexsort((-filled, -z))[: limits.MATCHED_COLUMNS].tolist())
        tell(
            f"The rows were matched in {limits.MATCHED_COLUMNS} of "
            f"{schema.n_columns:,} columns: those whose means clearly moved, and then "
            "the fullest."
        )
    return with_columns(table, kept), kept


def _moves(block: Matrix, n_reference: int) -> Floats:
    """Return each column's absolute z-score, and the number of its cells that count."""
    block = block.astype(np.float64)
    cells = block.data if is_sparse(block) else block
    np.clip(np.nan_to_num(cells, copy=False), -1e100, 1e100, out=cells)
    n_rows = block.shape[0]
    contrast = (np.arange(n_rows) >= n_reference) - (1 - n_reference / n_rows)
    variances = (block * block).mean(axis=0) - block.mean(axis=0) ** 2
    errors = np.sqrt(np.maximum(variances, 1e-12) * (contrast @ contrast))
    return np.array([np.abs(contrast @ block) / errors, (block != 0).sum(axis=0)])


def with_columns(
    table: Table, columns: Sequence[int], extra: Floats | None = None
) -> Table:
    """Return some columns as a dense table, followed by nameless `extra` numbers."""
    part = select_columns(table, columns, tuple(map(table.schema.name, columns)))
    extra = np.empty((len(table), 0)) if extra is None else extra
    values = np.column_stack([dense(part.values), extra])
    names = (*(part.schema.names or ()), *[""] * extra.shape[1])
    return Table(values, replace(part.schema, n_columns=len(names), names=names))
