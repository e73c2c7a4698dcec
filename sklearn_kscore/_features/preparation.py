"""The step that lets a kernel estimator take a table as it comes."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._core.scaling import Scaler
from .._input.reading.alignment import read_pooled
from .._input.reading.encoding import Encoder
from .._input.reading.tables import read_table
from .._storage import stored
from .._typing import Matrix, TableLike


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
