"""The displays of fitted estimators, and of risks."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._divergence import KernelDivergence, project_rows
from .._input.arguments.labels import match_classes, read_target
from .._input.arguments.parameters import check_integer
from .._level_set import DensityLevelSet
from .._projection import KernelProjection
from .._report.drawing.axes import MARKED, draw_bars, draw_legend, label_axes
from .._report.drawing.overviews import draw_discoveries, draw_histograms, draw_ranks
from .._selection import MinimumRiskSelector
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.result import TwoSampleResult, scores_by_sample
from .._typing import Bools, Floats, Ints, TableLike
from ..risks import Risk, get_risk
from ._results import Display, check_type

_SCORE_LABEL = "Score of a row"
_DEFAULT_RISKS = ("exp", "log-cos", "log", "sec", "cosh", "ls", "poly-2", "poly-4")


@dataclass(kw_only=True, eq=False, repr=False)
class ProjectionDisplay(Display):
    """Histograms of the samples along the direction that separates them.

    Parameters
    ----------
    projections : dict of str to ndarray
        Each sample's projected rows, by its name.
    xlabel : str, default="Projection"
        What the values are.
    """

    projections: Mapping[str, Floats]
    xlabel: str = "Projection"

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
        by_class = {name: values[codes == c, component] for c, name in enumerate(names)}
        return cls(projections=by_class).plot(ax)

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
        return cls(projections=scores_by_sample(result), xlabel=_SCORE_LABEL).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.xlabel == _SCORE_LABEL and len(self.projections) == 2:
            draw_ranks(ax, self.projections)
        else:
            draw_histograms(ax, self.projections, self.xlabel)


def _thirds(target: Floats) -> tuple[Ints, list[str]]:
    """Return each row's third of the target's distribution, and the thirds' names."""
    thirds = np.searchsorted(np.quantile(target, [1 / 3, 2 / 3]), target)
    codes = np.unique(thirds, return_inverse=True)[1]
    members = (target[codes == code] for code in range(codes.max() + 1))
    return codes, [f"y from {y.min():.4g} to {y.max():.4g}" for y in members]


@dataclass(kw_only=True, eq=False, repr=False)
class RankingDisplay(Display):
    """A selector's best columns in order, with those it keeps highlighted.

    With ``k="auto"`` and ``strategy="joint"`` it shows the discoveries, the evidence
    for each, and their stand-ins.

    Parameters
    ----------
    feature_names : sequence of str
        The columns to show, from the top.
    scores : ndarray
        Their scores.
    selected : ndarray of bool
        Which are kept.
    alpha : float, default=None
        If it is given, `scores` are p-values, and this is their level.
    stand_ins : sequence of sequences of str, default=()
        With `alpha`, each column's stand-ins.
    """

    feature_names: Sequence[str]
    scores: Floats
    selected: Bools
    alpha: float | None = None
    stand_ins: Sequence[Sequence[str]] = ()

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
        count = check_integer("max_features", max_features, 1)
        order = np.argsort(estimator.ranking_)[:count]
        keys = getattr(estimator, "feature_names_in_", np.arange(len(selected)))
        found, pvalues = estimator.stand_ins_, estimator.pvalues_
        if found is None or pvalues is None:
            names, scores = _named(keys[order]), estimator.scores_[order]
            return cls(
                feature_names=names, scores=scores, selected=selected[order]
            ).plot(ax)
        order = order[selected[order] | (pvalues[order] < 1)]
        return cls(
            feature_names=_named(keys[order]),
            scores=pvalues[order],
            selected=selected[order],
            alpha=estimator.alpha,
            stand_ins=[_named(found.get(key, ())) for key in keys[order]],
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.alpha is not None:
            rows = self.feature_names, self.scores, self.selected, self.stand_ins
            draw_discoveries(ax, *rows, self.alpha)
            return
        draw_bars(ax, self.feature_names, self.scores, self.selected)
        ax.set(xlabel="Score (0 to 0.5)", title="Columns by rank; those kept in colour")


def _named(keys: Iterable[Any]) -> list[str]:
    return [key if isinstance(key, str) else f"x{key}" for key in keys]


@dataclass(kw_only=True, eq=False, repr=False)
class RiskCurveDisplay(Display):
    """Risks against the probability, above the Bayes error that they bound.

    Parameters
    ----------
    eta : ndarray
        The probabilities.
    curves : dict of str to ndarray
        Each risk's values there.
    """

    eta: Floats
    curves: Mapping[str, Floats]

    @classmethod
    def from_risks(
        cls,
        risks: Iterable[str | Risk] | str | Risk = _DEFAULT_RISKS,
        *,
        ax: Any = None,
    ) -> Self:
        """Draw some risks; by default those of Masnadi-Shirazi's figures 1 and 2.

        Parameters
        ----------
        risks : str, Risk or iterable of them, default=eight of the built-in risks
            What to draw; see :func:`.risks.get_risk`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        eta = np.linspace(0, 1, 401)
        found = map(get_risk, [risks] if isinstance(risks, str | Risk) else risks)
        curves = {
            getattr(risk, "name", type(risk).__name__): risk(eta) for risk in found
        }
        return cls(eta=eta, curves=curves).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: KernelDivergence | MinimumRiskSelector, *, ax: Any = None
    ) -> Self:
        """Draw an estimator's ``risk``.

        Parameters
        ----------
        estimator : KernelDivergence or MinimumRiskSelector
            It need not be fitted.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("estimator", estimator, KernelDivergence, MinimumRiskSelector)
        return cls.from_risks(estimator.risk, ax=ax)

    def _draw(self, ax: Any) -> None:
        lines = [ax.plot(self.eta, values)[0] for values in self.curves.values()]
        lines += ax.plot([0, 0.5, 1], [0, 0.5, 0], color="black", linestyle=":")
        draw_legend(ax, lines, [*self.curves, "Bayes error"])
        ax.set(xlabel="Probability η", ylabel="Risk C(η)", xlim=(0, 1), ylim=(0, 0.52))


@dataclass(kw_only=True, eq=False, repr=False)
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

    xx: Floats
    yy: Floats
    decision: Floats
    rows: Floats
    inside: Bools
    feature_names: tuple[str, str]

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
