"""A Gaussian kernel matrix that is too large to hold whole in double precision."""

from functools import cached_property

import numpy as np

from ..._typing import Floats
from ..distances import squared_distances
from ..matrices import row_squares
from ..memory import slices
from .kernel import decay


class LeanGram:
    """Computes rows on demand, and keeps one single-precision triangle for products."""

    def __init__(self, centred: Floats, gamma: float) -> None:
        self._rows, self._gamma, self._squares = centred, gamma, row_squares(centred)
        self.shape = len(centred), len(centred)

    def __getitem__(self, i: int) -> Floats:
        distances = self._squares + self._squares[i] - 2 * (self._rows @ self._rows[i])
        distances[i] = 0
        return decay(np.maximum(distances, 0)[None], self._gamma)[0]  # type: ignore[no-any-return]

    @cached_property
    def _strips(self) -> list[tuple[slice, Floats]]:
        X = self._rows
        cuts = list(slices(len(X), len(X), 2**19))
        distances = (squared_distances(X[cut], X[cut.start :]) for cut in cuts)
        strips = (decay(d, self._gamma, -80).astype(np.float32) for d in distances)
        return list(zip(cuts, strips, strict=True))

    def __matmul__(self, vector: Floats) -> Floats:
        product = np.zeros(len(vector))
        for cut, stored in self._strips:
            strip = stored.astype(np.float64)
            product[cut] += strip @ vector[cut.start :]
            product[cut.stop :] += vector[cut] @ strip[:, len(strip) :]
        return product
