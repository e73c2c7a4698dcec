"""Features of how far each row lies from the centre, on the common scale."""

import numpy as np

from .._core.matrices import row_squares
from .._core.memory import slices
from .._sources.chunks import encoded_width
from .._typing import Floats, Matrix
from .maps import Pilot, Rows
from .views import CommonScale

# The share of rows that count as lying in the tail, a rule of thumb.
_TAIL_SHARE = 0.2


class _OfCommonScale:
    def fit(self, pilot: Pilot) -> None:
        self._common, self._dtype = pilot.fitted(CommonScale), pilot.dtype
        self._centre = np.asarray(pilot[self._common].mean(axis=0)).ravel()

    def _squared_radii(self, rows: Rows) -> Floats:
        common, centre = rows[self._common], self._centre
        return np.asarray(row_squares(common) - 2 * (common @ centre) + centre @ centre)

    def _as_feature(self, values: Floats) -> Floats:
        return values[:, None].astype(self._dtype)


class SquaredRadius(_OfCommonScale):
    def transform(self, rows: Rows) -> Matrix:
        return self._as_feature(self._squared_radii(rows))


class ExcessRadius(_OfCommonScale):
    """How far the squared radius exceeds that of most rows."""

    def fit(self, pilot: Pilot) -> None:
        super().fit(pilot)
        start = float(np.quantile(self._squared_radii(pilot), 1 - _TAIL_SHARE))
        # The margin keeps rows that tie with the quantile on one side of it.
        self._start = start * (1 + 1e-9)

    def transform(self, rows: Rows) -> Matrix:
        return self._as_feature(np.maximum(self._squared_radii(rows) - self._start, 0))


class LengthRatio(_OfCommonScale):
    """The L1 length over the L2 length, which is low where one cell stands out."""

    def transform(self, rows: Rows) -> Matrix:
        common = rows[self._common]
        if common.shape[1] <= 2:
            return rows.nothing()
        lengths = np.sqrt(row_squares(common) + 1e-9)
        sums = [
            abs(common[cut]).sum(axis=1)
            for cut in slices(len(rows), encoded_width(rows.table), 2**20)
        ]
        return self._as_feature(np.concatenate(sums) / lengths)
