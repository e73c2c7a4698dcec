"""Boosted trees that tell two samples apart. They find what no feature was made for."""

import pickle
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from .._storage import stored
from .._typing import Bools, Floats, Ints

# Each cell's bin, with shape (columns, rows).
Codes: TypeAlias = NDArray[np.uint8]

# Large steps, and an early stop, spend the time where there is something to learn.
# The stop is patient, because an interaction may show only after a plateau.
_SETTINGS = {"learning_rate": 0.2, "max_iter": 150, "n_iter_no_change": 30}
# A few trees beyond the best are kept, since a slight gain may not show in validation.
_SPARE_TREES = 5
# With fewer rows of a sample, none are set aside for validation.
_FEWEST_VALIDATED = 25
_ROWS_PER_LEAF = 20  # scikit-learn's default


@stored("BoostedTrees")
@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """The first `n_trees` of scikit-learn's boosted trees.

    The model stays `pickled` until it is asked. Its nodes are private, and may change
    with scikit-learn, so this lets a stored result open under any version of that.
    """

    pickled: bytes
    n_trees: int
    empty_codes: Ints

    @classmethod
    def fit(
        cls,
        codes: Codes,
        contrast: Floats,
        empty_codes: Ints,
        is_ordered: Bools,
        seed: int,
        **settings: float,
    ) -> "BoostedTrees":
        """Fit rows whose weights are the `contrast`, which is signed by sample."""
        X, y = _with_empty_cells(codes, empty_codes), contrast > 0
        # scikit-learn 1.9 cannot bin a column whose values all fell into the rows that
        # it holds out. A column with too few values for a leaf cannot be split anyway.
        X[:, np.count_nonzero(~np.isnan(X), axis=0) < _ROWS_PER_LEAF] = 0
        weights = np.abs(contrast) / np.abs(contrast).mean()
        is_even = np.allclose(weights, 1, atol=0.01)  # weights slow the fit down
        model = HistGradientBoostingClassifier(
            max_bins=max(int(empty_codes.max()), 2),
            # Two categories can be split as numbers, which is quicker.
            categorical_features=~is_ordered & (empty_codes > 3),
            early_stopping=bool(np.bincount(y).min() >= _FEWEST_VALIDATED),
            min_samples_leaf=_ROWS_PER_LEAF,
            random_state=seed,
            **_SETTINGS | settings,
        ).fit(X, y, None if is_even else weights)
        n_trees = model.n_iter_
        if model.early_stopping:
            n_trees = min(n_trees, model.validation_score_.argmax() + _SPARE_TREES)
        return cls(pickle.dumps(model), int(n_trees), empty_codes)

    def scores(self, codes: Codes) -> Floats:
        """Return each row's log density ratio."""
        X = _with_empty_cells(codes, self.empty_codes)
        stages = pickle.loads(self.pickled).staged_decision_function(X)
        return np.asarray(next(islice(stages, self.n_trees - 1, None)).ravel())


def _with_empty_cells(codes: Codes, empty_codes: Ints) -> Floats:
    return np.where(codes.T == empty_codes, np.nan, codes.T.astype(np.float64))
