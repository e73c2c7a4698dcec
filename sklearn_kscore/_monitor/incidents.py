"""Join the alarms and the missing windows that share a cause into incidents."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Floats

# Rows do not repeat or vanish by chance, so this stands in for a p-value of 0.
CERTAIN = 1e-12
# Between two alarms, a cause persists while its z-score stays this far out.
_PERSISTS = 1


@stored("Incident")
@dataclass(frozen=True, eq=False)
class Incident:
    """An outage, or a run of alarms with one cause.

    Attributes
    ----------
    start, end : datetime64 or int
        Its first and its last window. It may have begun in an earlier scan.
    is_ongoing : bool
        Whether it includes the last window that was due.
    size : float
        The share of the rows that would have to change to make its worst window
        ordinary. It is 1 for an outage.
    findings : tuple of Finding
        What was unusual in the window that showed it most clearly.
    """

    start: Any
    end: Any
    is_ongoing: bool
    size: float
    findings: tuple[Finding, ...] = field(repr=False)
    _span: str = field(repr=False)
    # What `draw_incident` needs, if anything is known of the incident's course.
    _picture: dict[str, Any] = field(repr=False, default_factory=dict)

    def __str__(self) -> str:
        return f"{self._span}: {'; '.join(map(str, self.findings))}"

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values. Dates are ISO text."""
        plain = str if self.start.dtype.kind == "M" else int
        return {
            "start": plain(self.start),
            "end": plain(self.end),
            "is_ongoing": self.is_ongoing,
            "size": None if self.size != self.size else self.size,
            "findings": [finding.to_dict() for finding in self.findings],
        }


class Event(NamedTuple):
    """An alarm or a missing window. `lead` is the position of its main summary."""

    key: int
    findings: tuple[Finding, ...]
    size: float
    lead: int | None = None
    is_up: bool = False


# A run of events, as plain data for a report's state. It has the fields of its clearest
# `Event`, but the last `key` and the largest `size`, and also its `start` and `causes`.
Run: TypeAlias = dict[str, Any]


class Runs:
    """Follows the events in their order. `touched` has the runs that had one here."""

    def __init__(self, carried: Iterable[Run] = ()) -> None:
        self.open = [dict(run) for run in carried]
        self.touched: list[Run] = []

    def advance(self, event: Event | None, z: Floats | None) -> None:
        """Take in one window, with its z-scores if it had rows."""
        causes = _causes(event.findings) if event else set()
        self.open = [r for r in self.open if r["causes"] & causes or _persists(r, z)]
        if event is None:
            return
        main = _causes(event.findings[:1])
        joined = [run for run in self.open if run["causes"] & causes or not causes]
        known = {cause for run in joined for cause in run["causes"]}
        if not joined or (main and not main & known):
            rest = tuple(f for f in event.findings if not _causes([f]) & known)
            start = {"findings": rest, "causes": main, "start": event.key}
            joined.append(event._asdict() | start)
            self.open.append(joined[-1])
        for run in joined:
            related = [f for f in event.findings if _causes([f]) & run["causes"]]
            if main & run["causes"]:
                size = max(run["size"], event.size)
                if _pvalue(event.findings) < _pvalue(run["findings"]):
                    run |= event._asdict()
                run["size"] = size
            run["causes"], run["key"] = run["causes"] | _causes(related), event.key
            if not any(run is other for other in self.touched):
                self.touched.append(run)


def _causes(findings: Iterable[Finding]) -> set[str]:
    return {cause for f in findings for cause in f.columns or [f"({f.kind})"]}


def _pvalue(findings: Iterable[Finding]) -> float:
    return min((finding.pvalue for finding in findings), default=1)


def _persists(run: Run, z: Floats | None) -> bool:
    """Tell whether a run's main summary may still be out, with or without an alarm."""
    if run["lead"] is None:
        return False
    return z is None or bool(z[run["lead"]] * (1 if run["is_up"] else -1) > _PERSISTS)
