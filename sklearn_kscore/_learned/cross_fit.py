"""Cross-fitted directions, which project each training row without having seen it."""

from dataclasses import dataclass

import numpy as np

from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats, Ints
from .direction import LearnedDirection
from .rows import Target

# As many folds as scikit-learn takes by default.
_FOLDS = 5


@stored("CrossFitted")
@dataclass(frozen=True)
class CrossFitted:
    """One direction for each fold. New rows get the mean of their projections."""

    directions: list[LearnedDirection]

    def __call__(self, table: Table) -> Floats:
        """Project rows that have the fitted columns."""
        return np.asarray(np.mean([own(table) for own in self.directions], axis=0))

    @property
    def importances(self) -> Floats:
        """The columns' mean importances."""
        totals: Floats = np.sum([own.importances for own in self.directions], axis=0)
        return totals / (totals.sum() or 1)


def cross_fit(
    table: Table,
    codes: Ints,
    weights: Floats | None,
    n_landmarks: int | str | None,
    rng: np.random.Generator,
) -> tuple[CrossFitted, Floats]:
    """Return directions for two classes, and each row's held-out projection."""
    weights = np.ones(len(codes)) if weights is None else weights
    rows = rng.permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    if (fewest := np.bincount(codes[rows]).min()) < 2:
        raise ValueError(
            "direction='learned' holds rows out, so it needs 2 or more of each class; "
            "one class has only 1 sample."
        )
    n_folds = min(_FOLDS, fewest)
    folds, target = np.arange(len(rows)) % n_folds, Target(codes, 2)
    directions, projected = [], np.zeros((len(codes), 1))
    for fold in range(n_folds):
        train, test = rows[folds != fold], rows[folds == fold]
        direction = LearnedDirection(
            table.take(train), target.take(train), weights[train], n_landmarks, rng
        )
        directions.append(direction)
        projected[test] = direction(table.take(test))
    return CrossFitted(directions), projected
