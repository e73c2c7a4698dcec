"""Turn a table into finite numbers, without looking at labels."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ... import _limits as limits
from ..._core.columns import commonest, count_codes
from ..._core.matrices import dense, is_sparse
from ..._core.memory import slices
from ..._core.scaling import Scaler, robust_units
from ..._storage import stored
from ..._typing import Floats, Ints, Matrix, TableLike
from .alignment import match_columns, read_pooled
from .tables import Table, read_table


@stored("Encoder")
class Encoder:
    """Fill and flag empty cells, one-hot the categories, and drop what is constant.

    Numbers keep their units. Dates are standardised, because in seconds they would
    outweigh all other columns.

    Attributes
    ----------
    sources : the input column behind each output column.
    """

    def __init__(
        self,
        table: Table,
        repeats: Floats | None = None,
        most_levels: int = limits.ENCODED_CATEGORIES,
    ) -> None:
        """Fit rows that each occur once, or as often as `repeats` says."""
        values, schema = table.values, table.schema
        self._is_sparse = is_sparse(values)
        missing = _missing(values)
        n_missing = np.asarray(missing.sum(axis=0)).ravel()
        self._flagged = np.flatnonzero((n_missing > 0) & (n_missing < len(table)))

        varies = _varies(values)
        varies[list(schema.levels)] = False
        self._numeric = np.flatnonzero(varies)
        self._fills = np.zeros(len(self._numeric))
        self._dates = np.flatnonzero(np.isin(self._numeric, list(schema.dates)))
        if not self._is_sparse:
            # Every column gets a fill value, since later rows may have empty cells.
            for cut in slices(len(self._numeric), len(values), 2**20):
                self._fills[cut] = _medians(values[:, self._numeric[cut]])
            dates = values[:, self._numeric[self._dates]]
            dates = np.where(np.isnan(dates), self._fills[self._dates], dates)
            self._date_centres, self._date_units = robust_units(dates)

        levels, self._pooled = {}, []
        for j, names in schema.levels.items():
            common, has_rare = _common_levels(values[:, j], repeats, most_levels)
            levels[j] = tuple(names[code] for code in common)
            if has_rare and len(common):
                self._pooled.append(j)
        self._schema = replace(schema, levels=levels)
        one_hot = [j for j, names in levels.items() for _ in names]
        parts: list[Any] = [self._numeric, self._flagged, one_hot, self._pooled]
        self.sources: Ints = np.concatenate(parts).astype(np.intp)

    def lean(self, table: Table, *, as_single: bool) -> Matrix:
        """Encode with little memory. The result may be the table's own array.

        With `as_single`, the result is in single precision, and numbers have their
        medians subtracted so that they keep their digits.
        """
        values, n_numbers = table.values, len(self._numeric)
        if self._is_sparse:
            return self(table)
        if not as_single:
            is_same = n_numbers == len(self.sources) == values.shape[1]
            is_double = not is_sparse(values) and values.dtype == np.float64
            return values if is_same and is_double and is_plain(table) else self(table)
        centres = np.zeros(len(self.sources))
        centres[:n_numbers] = self._fills
        centres[self._dates] = 0  # dates are centred already
        encoded = np.empty((len(table), len(self.sources)), np.float32)
        for rows in slices(*encoded.shape, 2**20):
            block = self(table.take(rows))
            block -= centres
            encoded[rows] = np.clip(block, -1e30, 1e30)
        return encoded

    def __call__(self, table: Table) -> Matrix:
        """Encode rows that have the fitted columns. Sparse rows stay sparse."""
        table = match_columns(table, self._schema)
        if self._is_sparse:
            rows = sparse.csr_array(table.values)
            numbers = rows[:, self._numeric].astype(np.float64)
            numbers.data[np.isnan(numbers.data)] = 0
            flags = _missing(rows[:, self._flagged]).astype(np.float64)
            return sparse.hstack([numbers, flags], format="csr")

        values = dense(table.values)
        numbers = np.asarray(values[:, self._numeric], dtype=np.float64)
        np.copyto(numbers, self._fills, where=np.isnan(numbers))
        numbers[:, self._dates] -= self._date_centres
        numbers[:, self._dates] /= self._date_units
        if numbers.shape[1] == len(self.sources):
            return numbers
        one_hot = {
            j: values[:, [j]] == _codes_of(names, table.schema.levels.get(j, ()))
            for j, names in self._schema.levels.items()
        }
        rare = [~one_hot[j].any(axis=1) & ~np.isnan(values[:, j]) for j in self._pooled]
        flags = np.isnan(values[:, self._flagged])
        return np.column_stack([numbers, flags, *one_hot.values(), *rare])


def _medians(values: Matrix) -> Floats:
    """Return the medians of the columns' filled cells, which cannot overflow."""
    ordered = np.sort(values.T)
    n_filled = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    middles = np.take_along_axis(ordered, (n_filled - [1, 0]) // 2, axis=1)
    return np.asarray((middles.astype(np.float64) / 2).sum(axis=1))


def _missing(values: Matrix) -> Matrix:
    if not is_sparse(values):
        return np.isnan(values)
    return sparse.csr_array(
        (np.isnan(values.data), values.indices, values.indptr), values.shape
    )


def _varies(values: Matrix) -> np.ndarray:
    """Tell which columns have two different values besides their empty cells."""
    if is_sparse(values):
        values = values.astype(np.float64)
        values.data[np.isnan(values.data)] = 0
        return np.asarray(dense(values.max(axis=0)) > dense(values.min(axis=0))).ravel()
    return np.asarray(np.fmax.reduce(values) > np.fmin.reduce(values))


def _common_levels(
    cells: Floats, repeats: Floats | None, most_levels: int
) -> tuple[Ints, bool]:
    """Return the codes that get a column of their own, and whether others occur."""
    counts = count_codes(cells, repeats)
    if np.count_nonzero(counts) < 2:
        return np.empty(0, np.intp), False
    common = commonest(counts, most_levels, max(2, len(cells) / 2000))
    return np.sort(common), bool(len(common) < np.count_nonzero(counts))


def _codes_of(names: tuple[str, ...], levels: tuple[str, ...]) -> list[int]:
    """Find each name among a table's sorted levels; -1 if it is absent."""
    places = [(bisect_left(levels, name), name) for name in names]
    return [at if levels[at : at + 1] == (name,) else -1 for at, name in places]


def is_plain(table: Table) -> bool:
    """Tell whether a table holds nothing but finite numbers."""
    is_converted = table.schema.levels or table.schema.dates or table.schema.is_parsed
    return not (is_converted or _missing(table.values).sum())


@stored("TablePreparation")
class TablePreparation(TransformerMixin, BaseEstimator):
    """Encode text, dates and empty cells as the test does. It never reads `y`.

    Parameters
    ----------
    view : {None, "common", "own"}, default=None
        Leave the numbers as they are, put the columns on a common scale, or divide
        them all by one number.
    """

    def __init__(self, view: str | None = None) -> None:
        self.view = view

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn the categories, the fill values and the scales."""
        # Only a migration sets it, for a fit that read no numbers or dates in text.
        table, self._is_literal = read_pooled(X), False
        self.encoder_ = Encoder(table)
        self.scaler_ = Scaler(self.encoder_(table)) if self.view else None
        return self

    def transform(self, X: TableLike) -> Matrix:
        """Return the rows as finite numbers."""
        check_is_fitted(self)
        encoded = self.encoder_(read_table(X, literal=self._is_literal))
        if not encoded.shape[1]:
            return np.zeros((encoded.shape[0], 1))
        if self.scaler_ is None:
            return encoded
        rescale = self.scaler_.own if self.view == "own" else self.scaler_.common
        return rescale(encoded)
