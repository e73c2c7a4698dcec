"""The terms of a regression on a table: functions of one column, and their products.

Each column has a sequence of orthonormal functions, the smoothest first. A term takes
the first few of one, two or three columns, and multiplies them.
"""

from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ... import _limits as limits
from ..._typing import Floats, Ints
from ..columns import commonest, count_codes, normal_scores
from ..memory import slices

# So many functions of every column are stored, and screened. A memory budget.
SCREENED = 8
# The most functions of each number in a term of one, two and three columns.
_LARGEST = 32, 6, 3
# A term has at most one feature for this many rows, a rule of thumb.
_ROWS_PER_FEATURE = 12
# A category needs this many rows for a function of its own.
_FEWEST_IN_LEVEL = 3
# Values are clipped this many ranges of their middle 90% beyond it, against outliers.
_REACH = 3
# How much each of a column's first functions counts when another column resembles it.
# A near copy has this share of its likeness to itself. All are rules of thumb.
_LIKENESS, _NEAR, _FURTHER = np.array([1, 0.5, 0.25, 0.25]), 0.5, 4


class Term(NamedTuple):
    """The products of the first `size` functions of each of some columns."""

    columns: tuple[int, ...]
    size: int


def functions_of_numbers(cells: Floats, size: int) -> Floats:
    """Return `size` functions of each column of `cells`, by column, function and row.

    They are the normal score, a U shape, the value, a flag for empty cells, and then
    cosines of the rank.
    """
    scores, is_empty = normal_scores(cells).T, np.isnan(cells).T
    if size == 1:
        return _orthonormal(scores[:, None])
    filled = np.where(is_empty, np.nan_to_num(np.fmin.reduce(cells))[:, None], cells.T)
    filled /= np.maximum(np.abs(filled).max(axis=1, keepdims=True), 1e-300)
    low, high = np.quantile(filled, [0.05, 0.95], axis=1, keepdims=True)
    reach = np.where(high > low, _REACH * (high - low), 2)
    values = np.clip(filled - low, -reach, high - low + reach) / reach
    angles = np.pi * ndtr(scores)
    waves = [np.cos(k * angles) for k in (2, 1, *range(3, size))]
    flags = np.where(is_empty.any(axis=1, keepdims=True), is_empty, scores**2)
    functions = [scores, waves[0], values, flags, *waves[1:]]
    return _orthonormal(np.stack(functions[:size], axis=1))


def _orthonormal(functions: Floats) -> Floats:
    """Give each function variance 1 beyond those before it, or next to none."""
    functions -= functions.mean(axis=2, keepdims=True)
    gram = functions @ functions.swapaxes(1, 2) / functions.shape[2]
    sizes = np.diagonal(gram, axis1=1, axis2=2)[:, None]
    gram += np.eye(gram.shape[1]) * (1e-9 * sizes + 1e-18)
    return np.asarray(np.linalg.inv(np.linalg.cholesky(gram)) @ functions)


def tensor(factors: list[Floats]) -> tuple[Floats, Ints]:
    """Return all products of some columns' functions, and the size that each needs.

    They are ordered by that size, so a smaller term is the start of a larger one.
    """
    products = reduce(lambda a, b: (a[:, None] * b).reshape(-1, a.shape[1]), factors)
    sizes = 1 + np.indices([len(f) for f in factors]).max(axis=0).ravel()
    order = np.argsort(sizes, kind="stable")
    return products[order].astype(np.float64), sizes[order]


class Dictionary:
    """The functions of a dense table's columns.

    Attributes
    ----------
    first : the first `size` of them, by function, column and row.
    levels : for each column of categories, each row's, numbered from the commonest.
    """

    def __init__(
        self, values: Floats, categorical: Collection[int], size: int = SCREENED
    ) -> None:
        self._values, (self.n_rows, self.n_columns) = values, values.shape
        self._most = max(self.n_rows // _ROWS_PER_FEATURE, 2)
        self._longer: dict[int, Floats] = {}
        self._neighbours: dict[int, list[int]] = {}
        self.levels = {j: _ranked_levels(values[:, j]) for j in categorical}
        self.first = np.zeros((size, *values.shape[::-1]), np.float32)
        for cut in slices(self.n_columns, self.n_rows * SCREENED, 2**21):
            cells = values[:, cut].astype(np.float64)
            self.first[:, cut] = functions_of_numbers(cells, size).swapaxes(0, 1)
        for j, codes in self.levels.items():
            self.first[:, j] = _contrasts(codes, size)

    def largest(self, columns: tuple[int, ...]) -> Term:
        """Return the largest term of some columns that the rows can support."""
        if len(columns) == 1 and columns[0] in self.levels:
            n_levels = int(self.levels[columns[0]].max())
            return Term(columns, min(max(n_levels, 1), self.n_rows // 3))
        size = int((self._most + 1e-9) ** (1 / len(columns)))
        return Term(columns, min(_LARGEST[len(columns) - 1], size))

    def functions(self, j: int, size: int) -> Floats:
        """Return the first functions of a column, with one row for each."""
        if size <= SCREENED:
            return self.first[:size, j]
        if j in self.levels:
            return _contrasts(self.levels[j], size)
        if j not in self._longer:
            if len(self._longer) * self.n_rows > 2**19:
                self._longer.clear()
            cells, most = self._values[:, [j]] * 1.0, self.largest((j,)).size
            self._longer[j] = functions_of_numbers(cells, most)[0].astype(np.float32)
        return self._longer[j][:size]

    def features(self, term: Term) -> tuple[Floats, Ints]:
        """Return a term's features, and the size that each needs."""
        return tensor([self.functions(j, term.size) for j in term.columns])

    def swapped(self, term: Term, old: int, new: int) -> Term:
        """Return the term with another column in the place of one."""
        columns = tuple(sorted({*term.columns} - {old} | {new}))
        size = term.size if len(columns) == len(term.columns) else 4 * term.size
        largest = self.largest(columns)
        is_unlike = len(columns) == 1 and (old in self.levels or new in self.levels)
        return largest if is_unlike else Term(columns, min(size, largest.size))

    def neighbours(self, j: int) -> list[int]:
        """Return the columns that are most like `j`: its near copies and a few more."""
        if j not in self._neighbours:
            links = self.first[:4] @ self.first[:4, j].T / self.n_rows
            likeness = (links**2 @ _LIKENESS).sum(axis=0)
            n_near = int(np.sum(likeness > _NEAR * likeness[j]))
            likeness[j], most = -1, min(n_near + _FURTHER, limits.STAND_INS)
            self._neighbours[j] = commonest(likeness, most, 0).tolist()
        return self._neighbours[j]


def _ranked_levels(cells: Floats) -> Ints:
    """Number the categories from the commonest. The rare ones share the last number."""
    codes = np.nan_to_num(cells + 1)  # empty cells are a category too
    counts = count_codes(codes)
    common = commonest(counts, limits.LEARNED_CATEGORIES, _FEWEST_IN_LEVEL)
    places = np.full(len(counts), len(common))
    places[common] = np.arange(len(common))
    return np.asarray(places[codes.astype(np.intp)])


def _contrasts(codes: Ints, size: int) -> Floats:
    """Return Helmert's contrasts: each category against all rarer ones."""
    shares = np.bincount(codes, minlength=size + 1) / len(codes)
    later, shares = shares[::-1].cumsum()[::-1][1 : size + 1, None], shares[:size, None]
    steps = np.arange(codes.max() + 1) - np.arange(size)[:, None]
    table = (steps == 0) * later - (steps > 0) * shares
    table /= np.sqrt(np.maximum(shares * later * (shares + later), 1e-300))
    return np.asarray(table.astype(np.float32)[:, codes])
