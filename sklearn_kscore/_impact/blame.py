"""Undo each change in the new rows, and measure how far the model's output moves."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from .. import _limits as limits
from .._core.matrices import is_sparse
from .._core.scores import normal_scores
from .._features.cells import Cells
from .._features.rules import Rule
from .._features.slices.base import Slice
from .._features.slices.values import Empty
from .._input.notes import add_note
from .._input.reading.frames import as_narwhals, take_rows
from .._input.reading.tables import Table
from .._two_sample.changes import Changes
from .._typing import Floats, Ints, TableLike
from .model import Outputs

# A change is slight below this share of what shuffling all rows would do.
_SLIGHT = 0.02
# A relation is restored within so many groups of rows, which are at least this large.
_MOST_LEAVES, _ROWS_PER_LEAF = 32, 50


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
        table: Table,
        others: tuple[Floats, list[int]],
        changes: Changes,
        rng: np.random.Generator,
    ) -> None:
        """`others` has the columns that may predict another, and their positions."""
        self._outputs, self._others = outputs, others
        self._cells, self._rng = Cells(table), rng
        old, new = outputs.parts
        self._rows = np.sort(rng.permutation(new)[: limits.BLAMED_ROWS])
        shuffled = outputs[outputs.finest][rng.permutation(old)]
        self.least = _SLIGHT * self._distance(outputs.finest, old, shuffled)
        self.by_column = np.full(table.schema.n_columns, np.nan)

        alone = [f for f in changes.findings if f._rule.is_alone]
        stated = [f._rule.subject for f in alone]
        columns = list(dict.fromkeys(stated + changes.moved))
        if len(columns) > limits.BLAMED_COLUMNS:
            add_note(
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
        (numbers, columns), (old, _) = self._others, self._outputs.parts
        for j in rule.columns[:1] if rule.is_relation else suspects:
            X = normal_scores(
                np.c_[numbers[:, np.not_equal(columns, j)], 0 * numbers[:, 0]]
            )
            target = normal_scores(self._cells[j][old])
            if j in self._cells.schema.levels:
                codes = np.nan_to_num(self._cells[j][old], nan=-1).astype(np.intp) + 1
                target = 1.0 * (codes[:, None] == np.argsort(-np.bincount(codes))[:10])
            tree = DecisionTreeRegressor(
                min_samples_leaf=_ROWS_PER_LEAF,
                max_leaf_nodes=_MOST_LEAVES,
                random_state=0,
            )
            strata = tree.fit(
                X[old][: 4 * limits.BLAMED_ROWS], target[: 4 * limits.BLAMED_ROWS]
            ).apply(X)
            for part in rule.parts:
                if isinstance(part, Slice) and j not in part.columns:
                    strata = 2 * strata + part.rows(self._cells)
            yield j, self._undo(j, rule.parts, strata)

    def _undo(self, j: int, rules: Sequence[Rule], strata: Any) -> Move:
        """Give column `j` the reference's distribution in each stratum, and predict."""
        cells, (old, new) = self._cells[j], self._outputs.parts
        is_number = j not in self._cells.schema.levels
        levels = np.zeros(len(cells), np.intp)
        if not is_number:
            levels = np.nan_to_num(cells, nan=-1).astype(np.intp) + 1
        # A code or a pile says nothing of the value that it hides, so it has no rank.
        own = [rule for rule in rules if j in rule.columns]
        apart = [r for r in own if isinstance(r, Slice) and _is_apart(r)] * is_number
        for i, rule in enumerate([Empty((j,)), *apart] * is_number, 1):
            levels[rule.rows(self._cells)] = i
        # Where that is all that changed, mapping the other rows would only add noise.
        is_mapped = is_number and not (own and own == apart)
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
        X = _with_donors(self._outputs.X, self._rows, j, donors[self._rows])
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
    lack, donors = (
        np.maximum(1 - found[levels[old]] / wanted[levels[old]], 0),
        new.copy(),
    )
    if lack.any():
        donors[is_surplus] = rng.choice(old, is_surplus.sum(), p=lack / lack.sum())
    return donors


def _with_donors(X: TableLike, rows: Ints, j: int, donors: Ints) -> TableLike:
    """Return some of the user's rows, with column `j` taken from other rows."""
    own, given = take_rows(X, rows), take_rows(X, donors)
    if isinstance(frame := as_narwhals(own), nw.DataFrame):
        column = nw.maybe_reset_index(as_narwhals(given)[:, j])
        return nw.maybe_reset_index(frame).with_columns(column).to_native()
    if is_sparse(X):
        own, given = own.tocsc(), given.tocsc()
        return type(X)(sparse.hstack([own[:, :j], given[:, [j]], own[:, j + 1 :]]))
    if frame is not None or (own.ndim == 1 and not own.dtype.names):
        return given
    at = own.dtype.names[j] if own.dtype.names else (..., j)
    own[at] = given[at]
    return own
