"""The display of risk curves."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from .._divergence import KernelDivergence
from .._report.drawing.axes import draw_legend
from .._selection import MinimumRiskSelector
from .._typing import Floats
from ..risks import Risk, get_risk
from ._base import Display, check_type

_DEFAULT_RISKS = ("exp", "log-cos", "log", "sec", "cosh", "ls", "poly-2", "poly-4")


class RiskCurveDisplay(Display):
    """Risks against the probability, above the Bayes error that they bound.

    Parameters
    ----------
    eta : ndarray
        The probabilities.
    curves : dict of str to ndarray
        Each risk's values there.
    """

    def __init__(self, *, eta: Floats, curves: Mapping[str, Floats]) -> None:
        self.eta, self.curves = eta, curves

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
