"""Which columns moved: their p-values and their scores."""

import numpy as np

from ..._core.binning import Binning
from ..._core.histograms import HistogramRisk, Labelled, as_counts, score_columns
from ..._core.matrices import is_sparse
from ..._core.pvalues import StepDownMaximum
from ..._core.ranks import Ranker
from ..._core.scaling import Scaler
from ..._core.sums import FeatureSums, Labelings
from ..._input.encoding import Encoder
from ..._input.tables import Table
from ..._typing import Floats, Ints, Matrix
from ...risks import get_risk
from ..data.layout import Layout
from ..data.sources import Sums

# From here on, single precision is worth its wider tolerance for ties.
SINGLE_PRECISION_ROWS = 256
_TOLERANCES = {np.float32: 2e-5, np.float64: 1e-9}


class ColumnFeatures:
    """Features of single encoded columns: "location", "scale" and "shape".

    Ranks would fill a sparse matrix in. There, location is the softened value and
    scale is whether the cell is not zero.
    """

    def __init__(self, encoder: Encoder, encoded: Matrix, shape_terms: int) -> None:
        self.encoder = encoder
        is_large = encoded.shape[0] >= SINGLE_PRECISION_ROWS
        self.dtype = np.float32 if is_large else np.float64
        self.tolerance = _TOLERANCES[self.dtype]
        if is_sparse(encoded):
            self._scaler = Scaler(encoded)
            self.graded: Ints = np.arange(encoded.shape[1])
        else:
            self._ranker = Ranker(encoded, shape_terms, self.dtype)
            self.graded = self._ranker.graded

    @classmethod
    def fit(cls, pilot: Table, shape_terms: int) -> tuple["ColumnFeatures", Matrix]:
        """Return the features' definition, and the encoded pilot."""
        encoder = Encoder(pilot)
        encoded = encoder(pilot)
        return cls(encoder, encoded, shape_terms), encoded

    def __call__(self, table: Table) -> Sums:
        """Return the features of any rows."""
        return self.of_encoded(self.encoder(table))

    def of_encoded(self, encoded: Matrix) -> Sums:
        """Return the features of rows that are already encoded."""
        if not encoded.shape[1]:
            return {}
        if is_sparse(encoded):
            features = {"location": self._scaler.common(encoded), "scale": encoded != 0}
            return {key: values.astype(self.dtype) for key, values in features.items()}
        ranker = self._ranker
        positions = ranker.positions(encoded)
        features = {"location": ranker.location(positions)}
        if len(self.graded):
            features["scale"] = ranker.scale(positions)
        if ranker.n_terms:
            features["shape"] = ranker.shape(positions)
        return features

    def shape_evidence(self, squares: Floats) -> Floats:
        """Pool the z^2 of the shape features into one value per graded column."""
        return self._ranker.shape_evidence(squares)


class ColumnTest:
    """One statistic per input column, adjusted by the step-down maximum."""

    def __init__(
        self, layout: Layout, features: ColumnFeatures, sums: dict[str, FeatureSums]
    ) -> None:
        self.layout, self._features, self.dtype = layout, features, features.dtype
        self._sums = {
            key: sums[key] for key in ("location", "scale", "shape") if key in sums
        }
        self.width = sum(map(len, self._sums.values()))
        sources = features.encoder.sources
        owners = np.r_[
            sources, np.tile(sources[features.graded], max(len(self._sums) - 1, 0))
        ]
        self._tested, owners, n_tests = np.unique(
            owners, return_inverse=True, return_counts=True
        )
        # Round r holds the r-th statistic of every column that has that many.
        order, starts = np.argsort(owners, kind="stable"), n_tests.cumsum() - n_tests
        self._rounds = [
            (np.flatnonzero(n_tests > r), order[starts[n_tests > r] + r])
            for r in range(n_tests.max(initial=0))
        ]
        # The largest of m squared z-scores lies about 2 log m higher by chance alone.
        self._handicaps = 2 * np.log(n_tests)[:, None].astype(self.dtype)
        self._maximum = StepDownMaximum(features.tolerance)

    @classmethod
    def of(cls, layout: Layout) -> "ColumnTest":
        """Build the test on its own, where no panel shares its features."""
        # Enough for skew and two modes. More would cost as much as the test itself.
        features, encoded = ColumnFeatures.fit(layout.pilot, shape_terms=4)
        sums = layout.sum_rows(
            features, features.of_encoded(encoded) if layout.is_whole else None
        )
        scaled = {
            key: FeatureSums(layout.design, values, features.dtype)
            for key, values in sums.items()
        }
        return cls(layout, features, scaled)

    def update(self, batch: Labelings) -> None:
        """Take in the next labelings."""
        if not self._sums:
            return
        parts = {key: batch.squares(sums) for key, sums in self._sums.items()}
        if "shape" in parts:
            parts["shape"] = self._features.shape_evidence(parts["shape"])
        squares = np.concatenate(list(parts.values()))
        largest = squares[self._rounds[0][1]]
        for columns, rows in self._rounds[1:]:
            largest[columns] = np.maximum(largest[columns], squares[rows])
        self._maximum.update(largest - self._handicaps)

    def pvalues(self) -> Floats:
        """Return one p-value per input column; 1 for a column that never varies."""
        pvalues = np.ones(self.layout.pilot.schema.n_columns)
        if self._sums:
            pvalues[self._tested] = self._maximum.pvalues()
        return pvalues

    def scores(self, has_strata: bool) -> Floats:
        """Return each column's divergence, as `MinimumRiskSelector` scores it."""
        layout = self.layout
        pilot, labels, weights = layout.pilot, layout.design.labels[layout.units], None
        if has_strata:
            members = layout.design.labels[:, None].astype(np.float64)
            balance = np.abs(layout.design.contrasts(members))[layout.units, 0]
            mixed = balance > 0
            pilot, labels, weights = pilot.take(mixed), labels[mixed], balance[mixed]
        if len(np.unique(labels)) < 2:
            return np.zeros(pilot.schema.n_columns)
        weights = None if weights is None else as_counts(weights, labels)
        data = Labelled(pilot.values, pilot.schema.levels, labels, weights)
        return score_columns(
            data, Binning(10, "quantile"), HistogramRisk(get_risk("poly-4"), 0.5)
        ).scores
