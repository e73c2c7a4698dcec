"""Join the alarms and the missing windows that share a cause into incidents."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
        start, end = (
            str(w) if w.dtype.kind == "M" else int(w) for w in (self.start, self.end)
        )
        return {
            "start": start,
            "end": end,
            "is_ongoing": self.is_ongoing,
            "size": None if self.size != self.size else self.size,
            "findings": [finding.to_dict() for finding in self.findings],
        }


class Event(NamedTuple):
    """An alarm or a missing window. Its main summary is `lead`."""

    key: int
    findings: tuple[Finding, ...]
    size: float
    lead: int | None = None
    is_up: bool = False


def _causes(findings: Iterable[Finding]) -> set[str]:
    return {cause for f in findings for cause in f.columns or [f"({f.kind})"]}


def _pvalue(findings: Iterable[Finding]) -> float:
    return min((finding.pvalue for finding in findings), default=1)


class Runs:
    """Follows the events in their order. A run is plain data, for a report's state."""

    def __init__(self, carried: Iterable[dict[str, Any]] = ()) -> None:
        self.open = [dict(run) for run in carried]
        self.touched: list[dict[str, Any]] = []

    def advance(self, event: Event | None, z: Floats | None) -> None:
        """Take in one window, with its z-scores if it had rows."""
        causes = _causes(event.findings) if event else set()

        def persists(run: dict[str, Any]) -> bool:
            if z is None or run["lead"] is None:
                return event is not None and z is None and run["lead"] is not None
            return bool(z[run["lead"]] * (1 if run["is_up"] else -1) > _PERSISTS)

        self.open = [r for r in self.open if r["causes"] & causes or persists(r)]
        if event is None:
            return
        first = _causes(event.findings[:1])
        joined = [r for r in self.open if r["causes"] & causes or not causes]
        if not any(run["causes"] & first or not first for run in joined):
            taken = {cause for run in joined for cause in run["causes"]}
            rest = tuple(f for f in event.findings if not _causes([f]) & taken)
            own = event._asdict() | {
                "findings": rest,
                "causes": first,
                "start": event.key,
            }
            self.open.append(own)
            joined.append(own)
        for run in joined:
            related = [f for f in event.findings if _causes([f]) & run["causes"]]
            if first & run["causes"]:
                size = max(run["size"], event.size)
                if _pvalue(event.findings) < _pvalue(run["findings"]):
                    run |= event._asdict()
                run["size"] = size
            run["causes"], run["key"] = run["causes"] | _causes(related), event.key
            if not any(run is other for other in self.touched):
                self.touched.append(run)
