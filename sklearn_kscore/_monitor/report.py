"""What a scan returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._format import Lines, format_pvalue
from .._report.base import Report
from .._report.drawing.axes import pyplot
from .._report.drawing.svg import WIDE, Picture
from .._report.drawing.timeline import draw_column_map, draw_timeline
from .._report.findings.finding import Finding
from .._report.page.document import Item, Section, items_of
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .windows import name_window

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PRINTED = 20


@stored("DriftReport")
@dataclass(frozen=True, eq=False, kw_only=True)
class DriftReport(Report):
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
    feature_table : dict of str to ndarray of shape (n_features,)
        Each ``column``'s ``type``, and its smallest ``pvalue`` in any window. Like
        `pvalues`, that is not adjusted for the number of windows.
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
    state: dict[str, Any] = field(repr=False)
    _columns: tuple[str, ...] = field(repr=False)
    _column_pvalues: Floats = field(repr=False)

    def _summary(self) -> Lines:
        n = len(self.windows)
        count = f"{self.alarms.sum():,} in {n:,} window{'s' * (n != 1)}"
        return [("Alarms", f"{count}, at alpha={self.alpha:g}.")]

    def _heading(self, i: int) -> str:
        p = format_pvalue(self.pvalues[i], self.alpha)
        return f"{name_window(self.windows[i])} (p = {p})"

    def _listing(self) -> Lines:
        alarms, lines = np.flatnonzero(self.alarms).tolist(), []
        for i in alarms[:_MOST_PRINTED]:
            texts = (" ".join(f.description.splitlines()) for f in self.findings[i])
            lines.append((self._heading(i), "".join(f"\n  {t}" for t in texts)))
        if len(alarms) > _MOST_PRINTED:
            lines.append(("More", f"{len(alarms) - _MOST_PRINTED:,} are in `alarms`."))
        return lines

    def _sections(self) -> list[Section]:
        text = "Each window's p-value, and the columns that were unusual in it."
        sections = [Section("Timeline", [Item(text, Picture(self._draw, WIDE))])]
        for i in np.flatnonzero(self.alarms).tolist():
            items = items_of(self.findings[i], self.alpha)
            vague = [Item("The window is unusual, but no one thing stands out.")]
            sections.append(Section(self._heading(i), items or vague))
        return sections

    def _old_table(self) -> dict[str, Any]:
        return {
            "column": np.array(self._columns[:-1], dtype=object),
            "pvalue": self._column_pvalues[:, :-1].min(axis=0).astype(np.float64),
        }

    def _table_options(self) -> dict[str, Any]:
        return {"about": "A column's p is its smallest in any one window."}

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes but ``state``, as :func:`json.dumps` accepts them.

        Returns
        -------
        dict
            The values, by the attributes' names. Dates are ISO text.
        """
        is_dated = self.windows.dtype.kind == "M"
        return self._shared_dict() | {
            "windows": (
                self.windows.astype(str) if is_dated else self.windows
            ).tolist(),
            "sizes": self.sizes.tolist(),
            "pvalues": self.pvalues.tolist(),
            "alarms": self.alarms.tolist(),
            "findings": [[f.to_dict() for f in found] for found in self.findings],
        }

    def plot(self) -> "Figure":
        """Draw the timeline with its alarms, and which columns were unusual when.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        figure = pyplot().figure(figsize=(11, 6), layout="constrained")
        self._draw(figure)
        return self._finish(figure)

    def _draw(self, figure: Any) -> None:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 3))
        draw_timeline(top, self.pvalues, self.alarms, self.alpha)
        names = list(map(name_window, self.windows))
        draw_column_map(bottom, names, self._columns, self._column_pvalues, self.alpha)
