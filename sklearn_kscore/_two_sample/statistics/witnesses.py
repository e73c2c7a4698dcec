"""The rules from which the default test picks its estimate of the effect size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core.matrices import row_squares
from ..._input.tables import Table
from ..._typing import Floats, Matrix
from ..data.sources import Sums
from ..explain.effect import PortableWitness
from .joint import PanelFeatures
from .kernel import KERNEL_KEYS

# Features, and whether only the strongest of them are used. Simpler rules come first.
_LINEAR = (
    ("values", True),
    ("location", True),
    ("location", False),
    ("components", False),
    ("scale", True),
    ("radius", False),
    ("axes", True),
    ("shape", True),
    ("pairs", True),
)
_STRONGEST = 0.75


@dataclass(frozen=True)
class _Linear:
    """A weighted sum of one block of features."""

    features: PanelFeatures
    key: str
    of_pilot: Matrix
    weigh: Callable[[Floats], Floats]

    def _weights(self, contrasts: Floats) -> Floats:
        dtype = self.of_pilot.dtype
        return self.weigh(contrasts.astype(dtype)).astype(dtype)

    def __call__(self, contrasts: Floats) -> Floats:
        return np.asarray(self.of_pilot @ self._weights(contrasts))

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        return partial(_score, self.features, self.key, self._weights(contrasts))


def _score(features: PanelFeatures, key: str, weights: Floats, table: Table) -> Floats:
    return np.asarray(features(table, [key])[key] @ weights)


def _by_gaps(values: Matrix, only_strongest: bool, contrasts: Floats) -> Floats:
    """Weigh each feature by the gap between its means, over its variance."""
    means = np.asarray(values.mean(axis=0)).ravel()
    squares = row_squares(values.T) / values.shape[0]
    variances = squares - means**2
    spreads = np.sqrt(np.where(variances > 1e-5 * squares, variances, np.inf))[:, None]
    gaps = (values.T @ contrasts) / spreads
    if only_strongest:
        gaps[np.abs(gaps) < _STRONGEST * np.abs(gaps).max(axis=0)] = 0
    return np.asarray(gaps / spreads)


def _by_landmarks(values: Floats, whitening: Floats, contrasts: Floats) -> Floats:
    return whitening @ (whitening.T @ (values.T @ contrasts))


def panel_witnesses(
    features: PanelFeatures, of_pilot: Sums, whitening: dict[str, Floats], graph: Matrix
) -> list[PortableWitness]:
    """Return the candidates. `graph` is None if rows beyond the pilot need scores."""
    witnesses: list[PortableWitness] = []
    for key, only_strongest in _LINEAR:
        if (values := of_pilot.get(key)) is not None:
            weigh = partial(_by_gaps, values, only_strongest)
            witnesses.append(_Linear(features, key, values, weigh))
    for key in KERNEL_KEYS:
        if (values := of_pilot.get(key)) is not None:
            weigh = (
                partial(_by_landmarks, values, whitening[key])
                if whitening
                else partial(np.asarray)
            )
            witnesses.append(_Linear(features, key, values, weigh))
    if graph is not None and graph.nnz:
        witnesses.append(_Linear(features, "", graph + graph.T, np.asarray))
    return witnesses
