"""Train on all folds but one, and predict the rows of that one.

A training set is a *contrast*: the rows' weights, which add up to 1 in the second
sample and to -1 in the first, and are 0 in the rows that are left out.
"""

from collections.abc import Callable

import numpy as np

from .._design.folds import NEVER_HELD_OUT, deal_folds
from .._design.units import Target
from .._typing import Bools, Floats, Ints


def sample_folds(
    units: Ints, labels: Ints, rng: np.random.Generator, n_folds: int
) -> Ints:
    """Deal two samples' units into folds, so that every row is held out once."""
    samples = Target(labels, 2)
    folds = deal_folds(units, samples, rng, n_folds)
    if (folds == NEVER_HELD_OUT).any():  # a sample is one row and its copies
        return deal_folds(np.arange(len(units)), samples, rng, n_folds)
    return folds


def training_contrasts(signed: Floats, trains: Bools) -> Floats:
    """Return one contrast per column of `trains`, from weights signed by sample."""
    up, down = (np.maximum(side * signed, 0)[:, None] * trains for side in (1, -1))
    return np.asarray(up / up.sum(axis=0) - down / down.sum(axis=0))


def out_of_fold(predict: Callable[[int, Ints], Floats], folds: Ints) -> Floats:
    """Call `predict` with each fold and its rows, and put the results in row order."""
    parts = [predict(int(f), np.flatnonzero(folds == f)) for f in np.unique(folds)]
    by_fold = np.concatenate(parts)
    predictions = np.empty_like(by_fold)
    predictions[np.argsort(folds, kind="stable")] = by_fold
    return predictions
