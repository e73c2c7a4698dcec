"""What a scan returns."""

from dataclasses import dataclass, field
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .._format import Lines, format_count, format_pvalue, format_share
from .._report.base import Report
from .._report.drawing.axes import pyplot, set_title
from .._report.drawing.svg import WIDE, Picture
from .._report.drawing.timeline import draw_column_map, draw_incident, draw_timeline
from .._report.findings.finding import Finding
from .._report.page.document import Item, Section, items_of
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .incidents import CERTAIN, Incident

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A reader takes in only so many incidents.
_MOST_PRINTED, _MOST_DRAWN = 20, 6
_VAGUE = "It is unusual as a whole, but no one thing stands out."


@stored("DriftReport")
@dataclass(frozen=True, eq=False, kw_only=True)
class DriftReport(Report):
    """Which windows were unusual, and how. Print it for a summary.

    Reports come from :meth:`DriftMonitor.scan`; do not build one yourself.

    Attributes
    ----------
    incidents : tuple
        What a job acts on: the outages, and the runs of alarms that share a cause. Each
        has ``start`` and ``end``, its first and last window; ``is_ongoing``; ``size``,
        the share of the rows that would have to change to make its worst window
        ordinary; and the ``findings`` of its clearest window. The arrays below have
        one entry for each window that has rows.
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
    incidents: tuple[Incident, ...] = field(repr=False)
    _names: tuple[str, ...] = field(repr=False)
    _columns: tuple[str, ...] = field(repr=False)
    _column_pvalues: Floats = field(repr=False)

    def _summary(self) -> Lines:
        n, incidents = len(self.windows), self.incidents
        count = f"{self.alarms.sum():,} in {format_count(n, 'window')}"
        ongoing = sum(incident.is_ongoing for incident in incidents)
        text = f"{len(incidents):,}, with {ongoing or 'none'} ongoing."
        return [
            ("Incidents", text if incidents else "none."),
            ("Alarms", f"{count}, at alpha={self.alpha:g}."),
        ]

    def _heading(self, incident: Incident) -> str:
        facts = []
        if 0 < (p := min((f.pvalue for f in incident.findings), default=0)):
            facts += [f"p = {format_pvalue(p, self.alpha)}"] * (p != CERTAIN)
        if incident.size > 0:
            facts.append(f"{format_share(incident.size)} of the rows")
        facts += ["ongoing"] * incident.is_ongoing
        return incident._span + (f" ({', '.join(facts)})" if facts else "")

    def _listing(self) -> Lines:
        lines = []
        for incident in self.incidents[:_MOST_PRINTED]:
            texts = [" ".join(f.description.splitlines()) for f in incident.findings]
            listed = "".join(f"\n  {text}" for text in texts or [_VAGUE])
            lines.append((self._heading(incident), listed))
        if (rest := len(self.incidents) - _MOST_PRINTED) > 0:
            lines.append(("More", f"{rest:,} are in `incidents`."))
        return lines

    def _sections(self) -> list[Section]:
        sections = []
        for incident in self.incidents:
            items = items_of(incident.findings, self.alpha) or [Item(_VAGUE)]
            if picture := incident._picture:
                draw = Picture.of(partial(draw_incident, **picture))
                items.insert(0, Item(f"This is {picture['label']} over time.", draw))
            sections.append(Section(self._heading(incident), items))
        text = "Each window's p-value, and the columns that were unusual in it."
        timeline = Section("Timeline", [Item(text, Picture(self._draw, WIDE))])
        return sections + [timeline] * bool(len(self.windows))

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
            "incidents": [incident.to_dict() for incident in self.incidents],
            "sizes": self.sizes.tolist(),
            "pvalues": self.pvalues.tolist(),
            "alarms": self.alarms.tolist(),
            "findings": [[f.to_dict() for f in found] for found in self.findings],
        }

    def plot(self) -> "Figure":
        """Draw the largest incidents, the alarms, and which columns were unusual when.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        shown = [own for own in self.incidents if own._picture]
        shown = sorted(shown, key=lambda own: -own.size)[:_MOST_DRAWN]
        heights = [3.0] * -(-len(shown) // 2) + [6.0] * bool(len(self.windows)) or [1]
        figure = pyplot().figure(figsize=(11, 0.5 + sum(heights)), layout="constrained")
        parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[
            :, 0
        ]
        for i, incident in enumerate(sorted(shown, key=lambda own: own.start)):
            ax = parts[i // 2].add_subplot(
                1, min(2, len(shown) - i // 2 * 2), 1 + i % 2
            )
            draw_incident(ax, **incident._picture)
            first = next(map(str, incident.findings), _VAGUE)
            set_title(ax, f"{incident._span}\n{shorten(first, 70, placeholder='…')}")
        if len(self.windows):
            self._draw(parts[-1])
        return self._finish(figure)

    def _draw(self, figure: Any) -> None:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 3))
        draw_timeline(top, self.pvalues, self.alarms, self.alpha)
        draw_column_map(
            bottom, self._names, self._columns, self._column_pvalues, self.alpha
        )
