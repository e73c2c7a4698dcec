"""The display of projected samples."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._divergence import KernelDivergence, project_rows
from .._input.arguments.labels import match_classes, read_target
from .._input.arguments.parameters import check_integer
from .._projection import KernelProjection
from .._report.drawing.verdict import draw_histograms, draw_ranks
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.result import SCORE_LABEL, TwoSampleResult, scores_by_sample
from .._typing import Floats, Ints, TableLike
from ._base import Display, check_type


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
        """Project rows with a fitted estimator, and draw one histogram per class.

        Parameters
        ----------
        estimator : KernelProjection, KernelDivergence or TwoSampleTest
            The fitted estimator.
        X : array-like of shape (n_samples, n_features), default=None
            New rows: training rows look further apart than they are. A
            :class:`.TwoSampleTest` needs none, and then shows its held-out scores.
        y : array-like of shape (n_samples,), default=None
            Their classes. A continuous target is cut into thirds.
        component : int, default=0
            Which direction to show, for three or more classes.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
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
            values = project_rows(estimator, X)
        else:
            values = estimator.decision_function(X)[:, None]
        if check_integer("component", component, 0) >= values.shape[1]:
            raise ValueError(
                f"component must be below {values.shape[1]}; got {component}."
            )
        if estimator.classes_ is None:
            codes, names = _thirds(read_target(y, len(values)).astype(np.float64))
        else:
            codes = match_classes(y, estimator.classes_, len(values))
            names = list(map(str, estimator.classes_))
        return cls(
            projections={
                name: values[codes == c, component] for c, name in enumerate(names)
            }
        ).plot(ax)

    @classmethod
    def from_result(cls, result: TwoSampleResult, *, ax: Any = None) -> Self:
        """Draw the order of a test's ``sample_scores``, which it computes if lazy.

        Parameters
        ----------
        result : TwoSampleResult
            The result.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("result", result, TwoSampleResult)
        return cls(projections=scores_by_sample(result), xlabel=SCORE_LABEL).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.xlabel == SCORE_LABEL and len(self.projections) == 2:
            draw_ranks(ax, self.projections)
        else:
            draw_histograms(ax, self.projections, self.xlabel)


def _thirds(target: Floats) -> tuple[Ints, list[str]]:
    """Return each row's third of the target's distribution, and the thirds' names."""
    thirds = np.searchsorted(np.quantile(target, [1 / 3, 2 / 3]), target)
    codes = np.unique(thirds, return_inverse=True)[1]
    members = (target[codes == code] for code in range(codes.max() + 1))
    return codes, [f"y from {own.min():.4g} to {own.max():.4g}" for own in members]
