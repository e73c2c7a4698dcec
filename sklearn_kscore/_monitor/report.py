"""What a scan returns."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._format import format_count, format_pvalue, format_share
from .._report.base import Report
from .._report.drawing.overviews import draw_incident, draw_members, draw_timeline
from .._report.findings.finding import Finding
from .._report.sections import Item, Section, finding_items, headline
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .incidents import CERTAIN, Incident

# A reader takes in only so many incidents and columns.
_MOST_PRINTED, _MOST_DRAWN, _MOST_BARS = 20, 6, 12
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

    _omitted_fields = ("state",)

    def _sections(self) -> list[Section]:
        n_windows, incidents = len(self.windows), self.incidents
        alarms = f"{self.alarms.sum():,} in {format_count(n_windows, 'window')}"
        ongoing = sum(incident.is_ongoing for incident in incidents)
        count = f"{len(incidents):,}, with {ongoing or 'none'} ongoing."
        sections = [
            headline("Incidents", count if incidents else "none."),
            Section("Alarms", f"{alarms}, at alpha={self.alpha:g}."),
        ]
        by_size = sorted((x for x in incidents if x._picture), key=lambda x: -x.size)
        for i, incident in enumerate(incidents):
            items = self._items(incident, incident in by_size[:_MOST_DRAWN])
            if i >= _MOST_PRINTED:
                items = [item._replace(line=None) for item in items]
            sections.append(Section(self._heading(incident), items=items))
        if (n_more := len(incidents) - _MOST_PRINTED) > 0:
            more = Item(line=f"{n_more:,} are in `incidents`.")
            sections.append(Section("More", items=[more]))
        if n_windows == 1:  # its timeline would be a dot
            caption = "The most unusual columns, against the dotted alpha."
            columns = Item(self._draw_columns, caption=caption, title="")
            sections.append(Section(self._names[0], items=[columns]))
        elif n_windows:
            caption = "Each window's p-value, and the columns that were unusual in it."
            timeline = Item(
                self._draw_timeline, caption=caption, title="", is_wide=True
            )
            sections.append(Section("Timeline", items=[timeline]))
        about = "A column's p is its smallest in any one window."
        return [*sections, self._columns_section(about=about)]

    def _heading(self, incident: Incident) -> str:
        facts, p = [], min((f.pvalue for f in incident.findings), default=0)
        if p not in (0, CERTAIN):
            facts.append(f"p = {format_pvalue(p, self.alpha)}")
        if incident.size > 0:
            facts.append(f"{format_share(round(incident.size, 6))} of the rows")
        if incident.is_ongoing:
            facts.append("ongoing")
        return incident._span + (f" ({', '.join(facts)})" if facts else "")

    def _items(self, incident: Incident, has_panel: bool) -> list[Item]:
        """Show an incident's course over time, if that is known, and its findings."""
        items = finding_items(incident.findings, self.alpha, line="{text}")
        items = items or [Item(line=_VAGUE, caption=_VAGUE)]
        if not incident._picture:
            return items
        course = Item(
            partial(draw_incident, **incident._picture),
            caption=f"This is {incident._picture['label']} over time.",
            title=f"{incident._span}\n{items[0].line}" if has_panel else None,
        )
        return [course, *items]

    def _draw_columns(self, ax: Any) -> None:
        pvalues = np.maximum(self._column_pvalues[0], self.alpha / 1e4)
        shown = {self._columns[j]: pvalues[j] for j in np.argsort(pvalues)[:_MOST_BARS]}
        title = f"Which columns were unusual in {self._names[0]}?"
        draw_members(ax, shown, self.alpha, bool(self.alarms[0]), title)

    def _draw_timeline(self, ax: Any) -> None:
        by_column = self._columns, self._column_pvalues
        draw_timeline(ax, self._names, self.pvalues, *by_column, self.alpha)
