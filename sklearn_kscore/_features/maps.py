"""Maps from rows to features, which are fitted on the pilot and never see labels.

The pilot is a random subset of the pooled rows, or all of them if they are few.
"""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from .._core.memory import LARGE_CELLS
from .._core.scaling import Scaler
from .._input.reading.encoding import Encoder
from .._input.reading.tables import Table
from .._typing import Matrix

T = TypeVar("T")
F = TypeVar("F", bound="FeatureMap")

# From this many rows on, the speed of single precision is worth its rounding error.
SINGLE_PRECISION_ROWS = 256
# Up to this many rows, all their features are held at once.
_FEW_ROWS = 2000
# Statistics that are this close, relative to their size, count as tied.
_TOLERANCES = {np.float32: 2e-5, np.float64: 1e-9}


class FeatureMap(Protocol):
    """Turns rows into features. It is sent to workers, so it must be small and pickle.

    A map builds on another by keeping ``pilot.fitted(Other)`` in `fit`, and reading
    ``rows[other]`` in `transform`. Rows that tie must get equal features.

    A map with many features may add ``summed(rows, by_unit)``, which gives
    ``by_unit @ transform(rows)`` without the time and the memory for those features.
    That matrix is dense, and each unit's rows are a run.
    """

    def fit(self, pilot: "Pilot") -> None:
        """Learn whatever `transform` needs."""

    def transform(self, rows: "Rows") -> Matrix:
        """Return one row of features per row; no columns if the map does not apply."""


class Rows:
    """A table, and the features that have been asked of it. Each is computed once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._features: dict[FeatureMap, Matrix] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, features: FeatureMap) -> Matrix:
        if features not in self._features:
            self._features[features] = features.transform(self)
        return self._features[features]

    def forget(self, features: FeatureMap | None = None) -> None:
        """Free the memory of one map's features, or of all."""
        if features is None:
            self._features.clear()
        else:
            self._features.pop(features, None)

    def nothing(self) -> Matrix:
        """Return the features of a map that does not apply."""
        return np.empty((len(self), 0))


class Pilot(Rows):
    """The rows that maps are fitted on, in random order, and the maps' settings.

    `n_landmarks` is None for exact kernels. `shape_terms` is the most cosines that
    describe the shape of one column.
    """

    def __init__(
        self, table: Table, *, shape_terms: int, n_landmarks: int | None = None
    ) -> None:
        super().__init__(table)
        self.shape_terms, self.n_landmarks = shape_terms, n_landmarks
        self.dtype = np.float32 if len(table) >= SINGLE_PRECISION_ROWS else np.float64
        self.tie_tolerance = _TOLERANCES[self.dtype]
        # A map that meets a limit adds a phrase here that says what it did cover.
        self.left_out: list[str] = []
        self._known: dict[Hashable, Any] = {}

    def fitted(self, kind: Callable[[], F]) -> F:
        """Return the fitted map of a class, which is fitted at the first request."""
        if kind not in self._known:
            features = kind()
            features.fit(self)
            self._known[kind] = features
        return cast(F, self._known[kind])

    def width(self, features: FeatureMap) -> int:
        """Return the number of a map's features. One row may be enough to tell."""
        is_cheap = features in self._features or len(self) <= _FEW_ROWS
        rows = self if is_cheap else Rows(self.table.take(slice(1)))
        return int(rows[features].shape[1])

    def is_large(self, features: FeatureMap) -> bool:
        """Tell whether a map's features are not at hand, and would take much memory."""
        is_known = features in self._features
        return not is_known and self.width(features) * len(self) > LARGE_CELLS

    def values(self, kind: Callable[[], FeatureMap]) -> Matrix:
        """Return the pilot's own features under the map of a class."""
        return self[self.fitted(kind)]

    def once(self, compute: Callable[["Pilot"], T]) -> T:
        """Return something that only the pilot has, such as its neighbours."""
        if compute not in self._known:
            self._known[compute] = compute(self)
        return cast(T, self._known[compute])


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
