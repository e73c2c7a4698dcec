"""The display of a level set in two dimensions."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._input.arguments.parameters import check_integer
from .._level_set import DensityLevelSet
from .._report.drawing.axes import MARKED, draw_legend, label_axes
from .._typing import Bools, Floats, TableLike
from ._base import Display, check_type


class LevelSetDisplay(Display):
    """A level set of two columns, with the rows inside and outside it.

    Parameters
    ----------
    xx, yy, decision : ndarray of shape (resolution, resolution)
        A grid, and the decision function on it.
    rows : ndarray of shape (n_samples, 2)
        The rows to draw.
    inside : ndarray of bool
        Which of them lie in the set.
    feature_names : pair of str
        The columns' names.
    """

    def __init__(
        self,
        *,
        xx: Floats,
        yy: Floats,
        decision: Floats,
        rows: Floats,
        inside: Bools,
        feature_names: tuple[str, str],
    ) -> None:
        self.xx, self.yy, self.decision = xx, yy, decision
        self.rows, self.inside, self.feature_names = rows, inside, feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: DensityLevelSet,
        X: TableLike,
        *,
        grid_resolution: int = 150,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted level set over the range of the rows `X`.

        Parameters
        ----------
        estimator : DensityLevelSet
            A level set fitted on two columns.
        X : array-like of shape (n_samples, 2)
            The rows to draw.
        grid_resolution : int, default=150
            The points along each side of the grid.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("estimator", estimator, DensityLevelSet)
        check_is_fitted(estimator)
        inside = estimator.predict(X) == 1
        rows = np.asarray(X, dtype=np.float64)
        if rows.shape[1] != 2:
            raise ValueError(
                f"A level set can be drawn for 2 columns; got {rows.shape[1]}."
            )
        margin = 0.05 * np.ptp(rows, axis=0) + estimator.bandwidth_ * estimator.scale_
        size = check_integer("grid_resolution", grid_resolution, 2)
        xx, yy = np.meshgrid(
            *np.linspace(rows.min(axis=0) - margin, rows.max(axis=0) + margin, size).T
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            decision = estimator.decision_function(np.c_[xx.ravel(), yy.ravel()])
        first, second = getattr(estimator, "feature_names_in_", ("x0", "x1"))
        return cls(
            xx=xx,
            yy=yy,
            decision=decision.reshape(xx.shape),
            rows=rows,
            inside=inside,
            feature_names=(first, second),
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.decision.min() < 0 < self.decision.max():
            grid = self.xx, self.yy, self.decision
            ax.contourf(*grid, [0, self.decision.max()], colors="C0", alpha=0.2)
            ax.contour(*grid, [0], colors="C0")
        inside = ax.scatter(*self.rows[self.inside].T, s=6, color="C0")
        outside = ax.scatter(*self.rows[~self.inside].T, s=14, color=MARKED, marker="x")
        draw_legend(
            ax, [inside, outside], [f"inside ({self.inside.mean():.0%})", "outside"]
        )
        label_axes(ax, *self.feature_names)
