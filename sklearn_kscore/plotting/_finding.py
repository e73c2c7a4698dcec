"""The display of a finding."""

from typing import Any, Self

from .._report.drawing.findings import draw_finding
from .._report.findings.finding import Finding, pictures_of
from ._base import Display, check_type


class FindingDisplay(Display):
    """Both samples in the one or two columns of a finding, with its rows marked.

    The bins at the two ends of a number's axis hold all values beyond them.

    Parameters
    ----------
    finding : Finding
        It holds the binned counts, so no rows are needed.
    """

    def __init__(self, *, finding: Finding) -> None:
        self.finding = finding

    @classmethod
    def from_finding(cls, finding: Finding, *, ax: Any = None) -> Self:
        """Draw one of a result's findings.

        Parameters
        ----------
        finding : Finding
            Such as ``result.findings[0]``.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("finding", finding, Finding)
        return cls(finding=finding).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.finding.kind == "size":
            raise ValueError("A finding on the number of rows has no picture.")
        draw_finding(ax, **pictures_of([self.finding])[0])
