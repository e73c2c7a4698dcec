"""Undo each change in the new rows, and measure how far the model's output moves."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from .. import _limits as limits
from .._core.columns import commonest, count_codes, integer_codes, normal_scores
from .._core.matrices import is_sparse
from .._features.cells import Cells
from .._features.rules import Rule
from .._features.slices.base import Slice
from .._features.slices.values import Empty
from .._input.notes import add_detail
from .._input.reading.columns import as_narwhals, take_rows
from .._input.reading.tables import Table
from .._two_sample.changes import Changes
from .._typing import Ints, TableLike
from .model import Outputs
from .rows import StackedRows

# A change is slight below this share of what shuffling all rows would do.
_SLIGHT = 0.02
# A relation is restored within so many groups of rows, which are at least this large.
_MOST_LEAVES, _ROWS_PER_LEAF = 32, 50
# The groups are learned from so many rows, and follow so many of a column's categories.
_TREE_ROWS, _TREE_LEVELS = 20_000, 10


class Move(NamedTuple):
    """How far the output moves on average, and the share of classes that change.

    It `is_bound` if any of several columns could be the one that changed.
    """

    size: float
    changed: float = 0.0
    is_bound: bool = False


class Blame:
    """How far each change moves the model's finest output.

    Probabilities decide the order, where there are any: a class that flips at the
    boundary costs little, and an idle column flips many of those.

    Attributes
    ----------
    by_column : the move for each column; NaN for those that did not change.
    least : the smallest move that counts.
    ranked : the findings with their moves, the largest first.
    """

    def __init__(
        self,
        outputs: Outputs,
        joined: TableLike,
        table: Table,
        others: StackedRows,
        changes: Changes,
    ) -> None:
        """`joined` has both tables' cells, and `others` the columns that predict."""
        self._joined = joined
        self._outputs, self._others, self._cells = outputs, others, Cells(table)
        self._rng = rng = others.rng
        old, new = outputs.parts
        self._rows = np.sort(rng.permutation(new)[: limits.BLAMED_ROWS])
        shuffled = outputs[outputs.finest][rng.permutation(old)]
        self.least = _SLIGHT * self._distance(outputs.finest, old, shuffled)
        self.by_column = np.full(table.schema.n_columns, np.nan)

        alone = [f for f in changes.findings if f._rule.is_alone]
        stated = [f._rule.subject for f in alone]
        columns = list(dict.fromkeys(stated + changes.moved))
        if len(columns) > limits.BLAMED_COLUMNS:
            add_detail(
                f"Of the {len(columns):,} columns that differ, only the clearest "
                f"{limits.BLAMED_COLUMNS} were tried on the model."
            )
        rules, everyone = [f._rule for f in alone], np.zeros(len(table))
        moves = {
            j: self._undo(j, rules, everyone) for j in columns[: limits.BLAMED_COLUMNS]
        }
        self.by_column[list(moves)] = [move.size for move in moves.values()]
        # Of columns that go together, the test states one. The model may use another.
        moving = np.flatnonzero(self.by_column > self.least).tolist()
        alone += changes.of_columns([j for j in moving if j not in stated])
        ranked = [(f, moves[f._rule.subject]) for f in alone]
        for finding in changes.findings:
            if not finding._rule.is_alone:
                joint = dict(self._undo_joint(finding._rule, columns))
                for j, move in joint.items():
                    self.by_column[j] = np.fmax(self.by_column[j], move.size)
                most = max(joint.values(), default=Move(0))
                ranked.append((finding, most._replace(is_bound=len(joint) > 1)))
        self.ranked = sorted(ranked, key=lambda pair: -pair[1].size)

    def _undo_joint(self, rule: Rule, moved: list[int]) -> Iterator[tuple[int, Move]]:
        """Restore how each suspect of a rule on several columns follows the others."""
        suspects = [j for j in rule.columns if j in moved] or rule.columns
        others, old = self._others, self._outputs.parts[0][:_TREE_ROWS]
        tree = DecisionTreeRegressor(
            min_samples_leaf=_ROWS_PER_LEAF, max_leaf_nodes=_MOST_LEAVES, random_state=0
        )
        for j in rule.columns[:1] if rule.is_relation else suspects:
            X = others.regressors * np.not_equal(others.positions, j)
            cells = self._cells[j][old]
            target = normal_scores(cells)
            if j in self._cells.schema.levels:
                common = commonest(count_codes(cells), _TREE_LEVELS)
                target = np.c_[np.isnan(cells), cells[:, None] == common] * 1.0
            strata = tree.fit(X[old], target).apply(X)
            for part in rule.parts:
                if isinstance(part, Slice) and j not in part.columns:
                    strata = 2 * strata + part.rows(self._cells)
            yield j, self._undo(j, rule.parts, strata)

    def _undo(self, j: int, rules: Sequence[Rule], strata: Any) -> Move:
        """Give column `j` the reference's distribution in each stratum, and predict."""
        cells, (old, new) = self._cells[j], self._outputs.parts
        is_number = j not in self._cells.schema.levels
        # A code or a pile says nothing of the value that it hides, so it has no rank.
        stated = [rule for rule in rules if j in rule.columns]
        apart = [r for r in stated if isinstance(r, Slice) and _is_apart(r)]
        levels = (
            np.zeros(len(cells), np.intp) if is_number else integer_codes(cells) + 1
        )
        for i, rule in enumerate([Empty((j,)), *apart] if is_number else [], 1):
            levels[rule.rows(self._cells)] = i
        # Where that is all that changed, mapping the other rows would only add noise.
        is_mapped = is_number and not (stated and stated == apart)
        donors = np.arange(len(cells))
        for stratum in np.intersect1d(strata[old], strata[new]):
            before, after = (rows[strata[rows] == stratum] for rows in (old, new))
            donors[after] = _fewest_moves(levels, before, after, self._rng)
            before = before[levels[before] == 0]
            after = after[(levels[after] == 0) & (donors[after] == after)]
            if is_mapped and len(before):
                after = self._rng.permutation(after)
                at = (np.arange(len(after)) + 0.5) / max(len(after), 1) * len(before)
                in_order = before[np.argsort(cells[before])][at.astype(np.intp)]
                donors[after[np.argsort(cells[after], kind="stable")]] = in_order
        X = _with_donors(self._outputs, self._joined, self._rows, j, donors[self._rows])
        who = f"X_new with {self._cells.schema.name(j)!r} as in X"
        outputs = self._outputs
        methods = dict.fromkeys([outputs.finest, "predict"])
        found = [self._distance(m, self._rows, outputs.ask(m, X, who)) for m in methods]
        return Move(found[0], 0 if outputs.classes is None else found[-1])

    def _distance(self, method: str, rows: Ints, other: Any) -> float:
        """Return the share of other classes, the total variation or the mean gap."""
        one = self._outputs[method][rows]
        if method == "predict" and self._outputs.classes is not None:
            return float(np.mean(one != other))
        gaps = np.abs(np.subtract(one, other, dtype=np.float64))
        is_chance = method == "predict_proba"
        return float(gaps.sum() / len(gaps) / 2 if is_chance else gaps.mean())


def _is_apart(rule: Slice) -> bool:
    return rule.is_point or (rule.is_span and not rule.is_gradual)


def _fewest_moves(levels: Ints, old: Ints, new: Ints, rng: np.random.Generator) -> Ints:
    """Give each level's surplus of `new` rows donors from the levels that lack."""
    wanted, found = (
        np.bincount(levels[rows], minlength=levels.max() + 1) / len(rows)
        for rows in (old, new)
    )
    is_surplus = rng.random(len(new)) * found[levels[new]] > wanted[levels[new]]
    lack = np.maximum(1 - found[levels[old]] / wanted[levels[old]], 0)
    donors = new.copy()
    if lack.any():
        donors[is_surplus] = rng.choice(old, is_surplus.sum(), p=lack / lack.sum())
    return donors


def _with_donors(
    outputs: Outputs, X: TableLike, rows: Ints, j: int, donors: Ints
) -> TableLike:
    """Return some new rows, with column `j` taken from other rows of the joined `X`."""
    own, given = outputs.take(rows), take_rows(X, donors)
    is_frame = isinstance(as_narwhals(own), nw.DataFrame)
    edited = own if is_frame and type(own) is type(given) else take_rows(X, rows)
    if isinstance(frame := as_narwhals(edited), nw.DataFrame):
        column, reference = as_narwhals(given)[:, j], outputs.tables[0]
        if nw.dependencies.is_pandas_dataframe(reference):
            # The reference's type, with its codes, comes back if it holds the cells.
            with (
                suppress(TypeError, ValueError),
                warnings.catch_warnings(action="ignore"),
            ):
                cells = column.to_native().astype(reference.dtypes.iloc[j])
                if cells.dropna().tolist() == column.drop_nulls().to_list():
                    column = as_narwhals(cells)
        return frame.with_columns(column.alias(frame.columns[j])).to_native()
    if is_sparse(X):
        edited, given = edited.tocsc(), given.tocsc()
        return type(X)(
            sparse.hstack([edited[:, :j], given[:, [j]], edited[:, j + 1 :]])
        )
    if frame is not None or (edited.ndim == 1 and not edited.dtype.names):
        return given
    at = edited.dtype.names[j] if edited.dtype.names else (..., j)
    edited[at] = given[at]
    return edited
