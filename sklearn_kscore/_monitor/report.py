"""What a scan returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from .._format import Lines, as_html, as_text, format_pvalue
from .._report.drawing.axes import pyplot
from .._report.drawing.timeline import draw_column_map, draw_timeline
from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .windows import name_window

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PRINTED = 20


@stored("DriftReport")
@dataclass(frozen=True, eq=False, kw_only=True)
class DriftReport:
    """Which windows were unusual, and how. Print it for a summary.

    Reports come from :meth:`DriftMonitor.scan`; do not build one yourself.

    Attributes
    ----------
    windows : ndarray of shape (n_windows,)
        Each window's start, as a ``datetime64`` in the history's time zone. Windows of
        so many rows have their number instead, counted from 0 over chained scans.
    sizes : ndarray of shape (n_windows,)
        Their numbers of rows.
    pvalues : ndarray of shape (n_windows,)
        How often an ordinary window is as unusual, alone or with those before it.
        They are approximate.
    alarms : ndarray of bool of shape (n_windows,)
        Whether ``pvalues <= alpha``.
    findings : tuple of tuple of Finding
        For each window, what changed; empty without an alarm. ``shares`` are those of
        the history and of the window.
    alpha : float
        The rate of false alarms per window.
    notes : tuple of str
        All that was warned of, and whether the p-values are extrapolated.
    state : dict
        What ``scan(..., after=report)`` carries on from. Its contents are private.
    """

    windows: NDArray[Any]
    sizes: Ints = field(repr=False)
    pvalues: Floats = field(repr=False)
    alarms: Bools
    findings: tuple[tuple[Finding, ...], ...] = field(repr=False)
    alpha: float = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    state: dict[str, Any] = field(repr=False)
    _columns: tuple[str, ...] = field(repr=False)
    _column_pvalues: Floats = field(repr=False)

    def __str__(self) -> str:
        return as_text(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines())

    def _lines(self) -> Lines:
        alarms, n = np.flatnonzero(self.alarms), len(self.windows)
        count = f"{len(alarms):,} in {n:,} window{'s' * (n != 1)}"
        lines = [("Alarms", f"{count}, at alpha={self.alpha:g}.")]
        for i in alarms[:_MOST_PRINTED]:
            p = format_pvalue(self.pvalues[i], self.alpha)
            texts = (" ".join(f.description.splitlines()) for f in self.findings[i])
            lines.append(
                (
                    f"{name_window(self.windows[i])} (p = {p})",
                    "".join(f"\n  {t}" for t in texts),
                )
            )
        if len(alarms) > _MOST_PRINTED:
            lines.append(("More", f"{len(alarms) - _MOST_PRINTED:,} are in `alarms`."))
        return lines + [("Note", note) for note in self.notes]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes but ``state``, as :func:`json.dumps` accepts them.

        Returns
        -------
        dict
            The values, by the attributes' names. Dates are ISO text.
        """
        is_dated = self.windows.dtype.kind == "M"
        return {
            "windows": (
                self.windows.astype(str) if is_dated else self.windows
            ).tolist(),
            "sizes": self.sizes.tolist(),
            "pvalues": self.pvalues.tolist(),
            "alarms": self.alarms.tolist(),
            "findings": [[f.to_dict() for f in found] for found in self.findings],
            "alpha": self.alpha,
            "notes": list(self.notes),
        }

    def plot(self) -> "Figure":
        """Draw the timeline with its alarms, and which columns were unusual when.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        figure, (top, bottom) = pyplot().subplots(
            2, sharex=True, figsize=(11, 6), height_ratios=(2, 3), layout="constrained"
        )
        draw_timeline(top, self.pvalues, self.alarms, self.alpha)
        names = list(map(name_window, self.windows))
        draw_column_map(bottom, names, self._columns, self._column_pvalues, self.alpha)
        figure.suptitle(as_text(self._lines()[:1]), fontweight="bold")
        return cast("Figure", figure)
