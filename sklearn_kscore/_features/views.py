"""The table as finite numbers, on the scales that the other features start from."""

from .._core.memory import LARGE_CELLS
from .._core.scaling import Scaler
from .._input.reading.encoding import Encoder
from .._typing import Matrix
from .maps import Pilot, Rows


class Encoded:
    """Numbers in their own units, with indicators for categories and empty cells."""

    def fit(self, pilot: Pilot) -> None:
        self.encoder = Encoder(pilot.table)
        width = len(self.encoder.sources)
        # Indicators can make a table large, and are exact in single precision.
        is_widened = width > 2 * pilot.table.schema.n_columns
        self._as_single = is_widened and width * len(pilot) > LARGE_CELLS

    def transform(self, rows: Rows) -> Matrix:
        return self.encoder.lean(rows.table, as_single=self._as_single)


class CommonScale:
    """Each encoded column standardised, with its outliers pulled in."""

    def fit(self, pilot: Pilot) -> None:
        self._encoded = pilot.fitted(Encoded)
        self.scaler = Scaler(pilot[self._encoded])

    def transform(self, rows: Rows) -> Matrix:
        return self.scaler.common(rows[self._encoded])


class OwnUnits:
    """The encoded columns centred, and all divided by one number."""

    def fit(self, pilot: Pilot) -> None:
        self._encoded = pilot.fitted(Encoded)
        self._scaler = pilot.fitted(CommonScale).scaler

    def transform(self, rows: Rows) -> Matrix:
        return self._scaler.own(rows[self._encoded])
