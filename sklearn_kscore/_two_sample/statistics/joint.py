"""Everything that the default panel computes from a row. No label is seen here."""

from collections.abc import Collection

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..._core.components import Components, Correlations
from ..._core.matrices import is_sparse, row_squares
from ..._core.neighbors import Neighbors
from ..._core.scaling import Scaler
from ..._input.tables import Table
from ..._typing import Floats, Matrix
from ..data.sources import Sums
from .columns import ColumnFeatures
from .kernel import KERNEL_KEYS, PanelKernels

_JOINT_KEYS = ("components", "one way", "axes", "distance", "pairs")
_RADIAL_KEYS = ("radius", "tail", "tail weight")


class PanelFeatures:
    """The map from rows to named blocks of features, fitted on the pilot.

    It holds no more than the landmarks, so that it is cheap to send to a worker.
    """

    def __init__(self, columns: ColumnFeatures) -> None:
        self.columns, self._dtype = columns, columns.dtype
        self.components: Components | None = None

    def fit(self, encoded: Matrix, n_landmarks: int | None) -> tuple[Sums, Neighbors]:
        """Fit on the encoded pilot. Return its features and its near neighbours."""
        n, d = encoded.shape
        self.scaler = Scaler(encoded)
        common, own = self.scaler.common(encoded), self.scaler.own(encoded)
        features = self.columns.of_encoded(encoded)
        if d > 1 and not is_sparse(encoded):
            self.components = Components(features["location"])
            self._pairs = Correlations(features["location"], self.columns.graded)
            features |= self._joint(features["location"])
        self._centre = np.asarray(common.mean(axis=0)).ravel()
        self._tail_start = float(np.quantile(self._radii(common), 0.8))
        features |= self._radial(common) | {"values": common.astype(self._dtype)}

        k = min(n - 1, int(np.clip(1.4 * np.sqrt(n), 3, 64)))
        if n_landmarks is None:
            self.kernels = kernels = PanelKernels(common, own, None, self._dtype)
            distances = kernels.distances(common)
            neighbors = Neighbors.from_distances(distances, k)
        else:
            neighbors = Neighbors.within_cells(common, k)
            landmarks = neighbors.landmarks(n_landmarks)
            self.kernels = kernels = PanelKernels(common, own, landmarks, self._dtype)
            distances = kernels.distances(common)
        features |= kernels.on_common_scale(distances, is_basis=kernels.is_exact)
        del distances
        features["own"] = kernels.on_own_units(own, is_basis=kernels.is_exact)
        return features, neighbors

    def __call__(self, table: Table, only: Collection[str] | None = None) -> Sums:
        """Return the features of any rows: all, or at least those named."""

        def wanted(*keys: str) -> bool:
            return only is None or any(key in only for key in keys)

        encoded = self.columns.encoder(table)
        features: Sums = {}
        if wanted("location", "scale", "shape", *_JOINT_KEYS):
            features |= self.columns.of_encoded(encoded)
        if self.components is not None and wanted(*_JOINT_KEYS):
            features |= self._joint(features["location"])
        if wanted(*_RADIAL_KEYS, *KERNEL_KEYS[1:], "crowding"):
            common = self.scaler.common(encoded)
            features |= self._radial(common)
        if wanted(*KERNEL_KEYS[1:], "crowding"):
            features |= self.kernels.on_common_scale(self.kernels.distances(common))
        if only is not None and "values" in only:  # no member needs their sums
            features["values"] = self.scaler.common(encoded)
        if wanted("own"):
            features["own"] = self.kernels.on_own_units(self.scaler.own(encoded))
        return features

    def _joint(self, scores: Floats) -> Sums:
        assert self.components is not None
        components = self.components(scores)
        features = {
            "components": components,
            "one way": scores.sum(axis=1, keepdims=True),
            "axes": components[:, self.components.distinct] ** 2,
            "distance": np.sqrt(row_squares(components))[:, None],
            "pairs": self._pairs(scores),
        }
        return {key: values for key, values in features.items() if values.shape[1]}

    def _radii(self, common: Matrix) -> Floats:
        centre = self._centre
        return np.asarray(row_squares(common) - 2 * (common @ centre) + centre @ centre)

    def _radial(self, common: Matrix) -> Sums:
        radii = self._radii(common)
        # The slack keeps rows that tie with the quantile on one side of it.
        features = {
            "radius": radii,
            "tail": np.maximum(radii - self._tail_start * (1 + 1e-9), 0),
        }
        if common.shape[1] > 2:
            lengths = np.sqrt(row_squares(common) + 1e-9)
            features["tail weight"] = np.asarray(abs(common).sum(axis=1)) / lengths
        return {
            key: values[:, None].astype(self._dtype) for key, values in features.items()
        }


def local_density(neighbors: Neighbors) -> Floats:
    """Return normal scores of each row's mean distance to its nearest neighbours."""
    # Newer SciPy ranks in the precision of its input, too coarse for the ties here.
    reach = neighbors.reach().astype(np.float64)
    scores = ndtri((rankdata(reach) - 0.5) / len(reach))
    return np.asarray(scores - scores.mean())[:, None]
