"""Find the rows that SMOTE and its kin have put between two real rows of a class."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._core.columns import evenly_spaced
from .._core.matrices import dense
from .._core.memory import slices
from .._typing import Bools, Floats, Ints, Matrix

# Time budgets: the columns that are read, the rows of a class that are probed, and the
# neighbours among which a row's two parents are sought.
_COLUMNS, _PROBES, _NEIGHBOURS = 12, 24, 100
# A class is searched if this share of its probes lies between two rows, and another
# class has no such probe. The share is a rule of thumb.
_LEAST_SHARE = 0.2
# Single precision bends a straight angle until its cosine is about this far from -1.
_BEND = 1e-7


def interpolated_rows(values: Matrix, labels: Ints) -> Bools:
    """Mark the rows that lie on a straight line between two others of their class."""
    found, some = np.zeros(len(labels), bool), evenly_spaced(len(labels), 200)
    columns = evenly_spaced(values.shape[1], 20 * _COLUMNS)
    cells = dense(values[some][:, columns]) * 1.0
    columns = columns[(cells % 1 > 0).any(axis=0)][:_COLUMNS]
    if len(columns) < 3:
        return found
    points = np.nan_to_num(dense(values[:, columns]).astype(np.float64))
    points /= np.maximum(np.abs(points).max(axis=0), 1e-300)
    points /= np.maximum(points.std(axis=0), 1e-300)
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    probed = (_are_between(points[rows], _PROBES).mean() for rows in classes)
    shares = np.fromiter(probed, float)
    for rows, share in zip(classes, shares, strict=True):
        # Other interpolated rows can hide a row's parents, until they are gone.
        while share >= _LEAST_SHARE and not shares.all():
            if not (are_between := _are_between(points[rows], len(rows))).any():
                break
            found[rows[are_between]], rows = True, rows[~are_between]
    return found


def _are_between(points: Floats, n_probes: int) -> Bools:
    search = NearestNeighbors(
        n_neighbors=min(_NEIGHBOURS, len(points)), algorithm="brute"
    )
    probes = points[evenly_spaced(len(points), n_probes)]
    nearest, parts = search.fit(points).kneighbors(probes, return_distance=False), []
    for cut in slices(len(probes), _NEIGHBOURS**2, 2**21):
        steps = points[nearest[cut]] - probes[cut, None]
        steps /= np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-12)
        parts.append((steps @ steps.swapaxes(1, 2)).min(axis=(1, 2)) < _BEND - 1)
    return np.concatenate(parts)
