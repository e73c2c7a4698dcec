"""The default test: a panel of statistics, each tuned to one kind of difference."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from ..._core.labelings import membership
from ..._core.matrices import column_dots, dense, quadratic_forms
from ..._core.neighbors import Neighbors
from ..._core.sums import FeatureSums, Labelings, soft_maximum
from ..._divergence import KernelDivergence
from ..._typing import Floats, Matrix
from ..data.layout import Layout
from ..explain.effect import Effect
from ..preparation import TablePreparation, prepared_model
from .base import Method
from .columns import ColumnFeatures, ColumnTest
from .joint import PanelFeatures, local_density
from .kernel import KERNEL_KEYS
from .witnesses import panel_witnesses


class Member(NamedTuple):
    """A statistic: its name and weight, its features, and how it pools their z^2."""

    name: str
    weight: float
    key: str
    pool: Literal["sum", "soft", "shape", "axes"] = "sum"
    # Its weight where there are more columns than rows, if that is another.
    wide_weight: float | None = None


# A member whose features the data do not have is left out.
MEMBERS = (
    Member("distribution, broad", 1, "broad"),
    Member("distribution, own units", 1.5, "own", wide_weight=6),
    Member("distribution, medium", 1.25, "medium"),
    Member("distribution, fine", 0.75, "fine"),
    Member("near copies", 0.75, "nearest"),
    Member("near neighbours", 1, "near"),
    Member("wider neighbourhoods", 1, "wider"),
    Member("local density", 1, "density"),
    Member("crowding", 1.25, "crowding", "soft"),
    Member("location, a few columns", 1.25, "location", "soft"),
    Member("location, many columns", 1.25, "location"),
    Member("location, decorrelated", 2.5, "components", wide_weight=10),
    Member("location, all columns one way", 0.5, "one way"),
    Member("spread, a few columns", 0.5, "scale", "soft"),
    Member("spread, overall", 1, "radius"),
    Member("spread, decorrelated", 0.5, "distance"),
    Member("shape, a few columns", 0.75, "shape", "shape"),
    Member("outliers", 1, "tail"),
    Member("tail weight", 0.5, "tail weight"),
    Member("correlation, a few pairs", 0.5, "pairs", "soft"),
    Member("variance along principal axes", 0.75, "axes", "axes"),
)
_POOLED_KEYS = ("components", *KERNEL_KEYS)


@dataclass(frozen=True)
class _Form:
    """The quadratic form v' M v, scaled to vary by about 1 over the labelings."""

    matrix: Matrix
    scale: float

    def __call__(self, contrasts: Floats) -> Floats:
        if isinstance(self.matrix, np.ndarray):
            return quadratic_forms(self.matrix, contrasts) / self.scale
        return column_dots(self.matrix @ contrasts, contrasts) / self.scale


class PanelTest(Method):
    """The default panel on any layout, with an exact kernel or `n_landmarks`."""

    def __init__(self, layout: Layout, n_landmarks: int | None) -> None:
        self.layout, self.design = layout, layout.design
        columns, encoded = ColumnFeatures.fit(layout.pilot, shape_terms=16)
        self.dtype = columns.dtype
        self._features = PanelFeatures(columns)
        self._of_pilot: dict[str, Matrix] = {}
        self._forms: dict[str, _Form] = {}
        self._sums: dict[str, FeatureSums] = {}
        self._whitening: dict[str, Floats] = {}
        self._graphs: dict[str, Matrix] = {}
        if encoded.shape[1]:
            self._of_pilot, neighbors = self._features.fit(encoded, n_landmarks)
            self._add_features()
            self._add_graphs(neighbors)
        self.columns = ColumnTest(layout, columns, self._sums)

        is_wide = encoded.shape[1] > self.design.sizes.sum()
        self._members = [m for m in MEMBERS if m.key in self._sums | self._forms]
        weights = [(is_wide and m.wide_weight) or m.weight for m in self._members]
        self.names = [m.name for m in self._members] or ["no column varies"]
        self.weights = np.array(weights or [1.0])
        if "components" not in self._sums:
            # Shifts are the commonest change, and keep their share of the weight.
            self.weights[[m.key == "location" for m in self._members]] *= 2.5
        self.width = max(
            len(layout.units) * (n_landmarks is None),
            sum(map(len, self._sums.values())),
        )

    def _add_features(self) -> None:
        features, kernels = dict(self._of_pilot), self._features.kernels
        del features["values"]
        if kernels.is_exact:
            for key in KERNEL_KEYS:
                gram = features.pop(key)
                scale = np.sqrt(np.mean(gram[:256].astype(np.float64) ** 2))
                self._forms[key] = _Form(self._by_unit(gram), float(scale))
        sums = self.layout.sum_rows(self._features, features)
        if not kernels.is_exact:
            for key in KERNEL_KEYS:
                self._whitening[key] = kernels.whitening(key)
                sums[key] = (
                    self.design.centre(sums[key].astype(np.float64))
                    @ self._whitening[key]
                )
        for key, values in sums.items():
            self._sums[key] = FeatureSums(
                self.design, values, self.dtype, pooled=key in _POOLED_KEYS
            )

    def _add_graphs(self, neighbors: Neighbors) -> None:
        n, k = neighbors.indices.shape
        reaches = {"near": min(max(k // 3, 2), k), "wider": k}
        if reaches["near"] > 10:
            reaches["nearest"] = 4
        for key, reach in reaches.items():
            graph = self._graphs[key] = neighbors.graph(reach)
            if graph.nnz:
                # This diagonal cancels the pull of rows that are neighbours of many.
                degrees = (graph.sum(axis=0) + graph.sum(axis=1)) / (n - 2)
                matrix = self._by_unit(
                    sparse.csr_array(graph + sparse.diags_array(degrees))
                )
                scale = np.sqrt((graph**2).sum()) / self.design.sizes.sum()
                self._forms[key] = _Form(matrix.astype(self.dtype), float(scale))
        density = self.layout.sum_pilot({"density": local_density(neighbors)})[
            "density"
        ]
        self._sums["density"] = FeatureSums(self.design, density, self.dtype)

    def _by_unit(self, matrix: Matrix) -> Matrix:
        """Sum a matrix between pilot rows into one between units."""
        if self.layout.is_rowwise:
            return matrix
        by_unit = membership(self.layout.units, len(self.design.labels))
        summed = by_unit @ (by_unit @ matrix).T
        if isinstance(summed, np.ndarray) or summed.nnz < summed.shape[0] ** 2 / 20:
            return summed
        return dense(summed + summed.T) / 2

    def statistics(self, batch: Labelings) -> Floats:
        values = [self._evaluate(member, batch) for member in self._members]
        return np.array(values or [np.zeros(batch.labels.shape[1])], dtype=np.float64)

    def _evaluate(self, member: Member, batch: Labelings) -> Floats:
        if member.key in self._forms:
            return batch.quadratic(self._forms[member.key])
        squares = batch.squares(self._sums[member.key])
        if member.pool == "sum":
            return np.asarray(squares.sum(axis=0, dtype=np.float64))
        if member.pool == "shape":
            return soft_maximum(self._features.columns.shape_evidence(squares))
        if member.pool == "axes" and self._features.components is not None:
            return soft_maximum(squares, self._features.components.priors)
        return soft_maximum(squares)

    def slack(self, values: Floats) -> Floats:
        return np.asarray(self._features.columns.tolerance * (1 + np.abs(values)))

    def explain(self, rng: np.random.Generator) -> tuple[Effect, Any]:
        graph = None if self.layout.scores_other_rows else self._graphs.get("wider")
        witnesses = panel_witnesses(
            self._features, self._of_pilot, self._whitening, graph
        )
        return self.layout.cross_fit(witnesses, rng)

    def model(self, evidence: Floats, classes: Any, rng: np.random.Generator) -> Any:
        view, gamma = "common", 1.0
        if self._members:
            # The kernels come first among the members, the better predictors ahead.
            # Past p = 0.01 or so, more evidence is no reason to prefer one.
            key = self._members[int(np.minimum(evidence[:4], 4.6).argmax())].key
            view = "own" if key == "own" else "common"
            gamma = 1 / self._features.kernels.widths[key]
        divergence = KernelDivergence(gamma=gamma)
        return prepared_model(
            TablePreparation(view), divergence, self.layout, classes, rng
        )
