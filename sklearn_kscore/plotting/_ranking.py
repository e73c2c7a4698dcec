"""The display of a selector's ranking."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._input.arguments.parameters import check_integer
from .._report.drawing.axes import draw_bars
from .._selection import MinimumRiskSelector
from .._typing import Bools, Floats
from ._base import Display, check_type


class RankingDisplay(Display):
    """A selector's best columns in order, with those it keeps highlighted.

    Parameters
    ----------
    feature_names : sequence of str
        The columns to show, from the top.
    scores : ndarray
        Their scores.
    selected : ndarray of bool
        Which are kept.
    """

    def __init__(
        self, *, feature_names: Sequence[str], scores: Floats, selected: Bools
    ) -> None:
        self.feature_names, self.scores, self.selected = feature_names, scores, selected

    @classmethod
    def from_estimator(
        cls, estimator: MinimumRiskSelector, *, max_features: int = 20, ax: Any = None
    ) -> Self:
        """Draw a fitted selector's best columns.

        Parameters
        ----------
        estimator : MinimumRiskSelector
            The fitted selector.
        max_features : int, default=20
            How many columns to show.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("estimator", estimator, MinimumRiskSelector)
        selected = estimator.get_support()  # type: ignore[no-untyped-call]
        order = np.argsort(estimator.ranking_)[
            : check_integer("max_features", max_features, 1)
        ]
        given = getattr(estimator, "feature_names_in_", None)
        names = [f"x{j}" if given is None else given[j] for j in order]
        return cls(
            feature_names=names,
            scores=estimator.scores_[order],
            selected=selected[order],
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        draw_bars(ax, self.feature_names, self.scores, self.selected)
        ax.set(xlabel="Score (0 to 0.5)", title="Columns by rank; those kept in colour")
