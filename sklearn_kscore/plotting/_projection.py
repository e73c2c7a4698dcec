"""The display of projected samples."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._divergence import KernelDivergence
from .._input.labels import match_classes
from .._input.parameters import check_integer
from .._projection import KernelProjection
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.result import TwoSampleResult
from .._typing import Floats, TableLike
from ._base import Display, check_type, draw_legend


class ProjectionDisplay(Display):
    """Histograms of the samples along the direction that separates them.

    Parameters
    ----------
    projections : dict of str to ndarray
        Each sample's projected rows, by its name.
    xlabel : str, default="Projection"
        What the values are.
    """

    def __init__(
        self, *, projections: Mapping[str, Floats], xlabel: str = "Projection"
    ) -> None:
        self.projections, self.xlabel = projections, xlabel

    @classmethod
    def from_estimator(
        cls,
        estimator: KernelProjection | KernelDivergence | TwoSampleTest,
        X: TableLike = None,
        y: ArrayLike | None = None,
        *,
        component: int = 0,
        ax: Any = None,
    ) -> Self:
        """Project `X` with a fitted estimator, and draw one histogram per class of `y`.

        Pass new rows: training rows look further apart than they are. A
        :class:`.TwoSampleTest` needs none, and then shows its held-out scores.
        `component` picks among the directions for three or more classes.
        """
        check_type(
            "estimator", estimator, KernelProjection, KernelDivergence, TwoSampleTest
        )
        if X is None and hasattr(estimator, "result_"):
            return cls.from_result(estimator.result_, ax=ax)
        if X is None or y is None:
            raise ValueError("X and y are needed, except for a fitted TwoSampleTest.")
        if isinstance(estimator, KernelProjection):
            values = np.asarray(estimator.transform(X))
        elif isinstance(estimator, KernelDivergence):
            values = estimator._project(X)
        else:
            values = estimator.decision_function(X)[:, None]
        if check_integer("component", component, 0) >= values.shape[1]:
            raise ValueError(
                f"component must be below {values.shape[1]}; got {component}."
            )
        codes = match_classes(y, estimator.classes_, len(values))
        names = map(str, estimator.classes_)
        return cls(
            projections={
                name: values[codes == c, component] for c, name in enumerate(names)
            }
        ).plot(ax)

    @classmethod
    def from_result(cls, result: TwoSampleResult, *, ax: Any = None) -> Self:
        """Draw a test's held-out ``sample_scores``, computing them if they are lazy."""
        check_type("result", result, TwoSampleResult)
        scores, in_second = np.asarray(result.sample_scores), result._in_second
        if in_second is None:
            in_second = np.arange(len(scores)) >= result.sample_sizes[0]
        first, second = result._class_names
        projections = {first: scores[~in_second], second: scores[in_second]}
        return cls(projections=projections, xlabel="Held-out score of a row").plot(ax)

    def _draw(self, ax: Any) -> None:
        samples = {name: v[np.isfinite(v)] for name, v in self.projections.items()}
        samples = {name: values for name, values in samples.items() if len(values)}
        pooled = np.concatenate(list(samples.values()))
        # The outermost rows go into the end bins, so that they do not set the scale.
        low, high = np.quantile(pooled, [0.002, 0.998])
        n_bins = int(np.clip(np.sqrt(len(pooled)), 8, 50))
        edges = np.histogram_bin_edges(
            [low, high if high - low > 1e-9 * abs(high) else low], n_bins
        )
        handles = []
        for values in samples.values():
            shares = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / len(
                values
            )
            handles.append(ax.stairs(shares, edges, fill=True, alpha=0.55))
        ax.set_ylim(top=1.2 * ax.get_ylim()[1])  # room for the legend
        draw_legend(ax, handles, list(samples))
        ax.set(xlabel=self.xlabel, ylabel="Share of the sample")
