"""Join the alarms and the missing windows that share a cause into incidents."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Floats

# Rows do not repeat or vanish by chance, so this stands in for a p-value of 0.
CERTAIN = 1e-12
# Between two alarms, a cause persists while its z-score stays this far out. At the
# second figure, a cause that has lasted is still reported.
_PERSISTS, STILL_OUT = 1, 2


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
    segment : str, number or None
        The value of the monitor's ``by`` column that it is about, if there is one.
    """

    start: Any
    end: Any
    is_ongoing: bool
    size: float
    findings: tuple[Finding, ...] = field(repr=False)
    _span: str = field(repr=False)
    # What `draw_incident` needs, if anything is known of the incident's course.
    _picture: dict[str, Any] = field(repr=False, default_factory=dict)
    segment: Any = None
    # What `accept` needs: the monitor's seed, the run's identity, its first and last
    # window in the history's count, and the summaries that it moved.
    _seed: int | None = field(repr=False, default=None)
    _identity: tuple[int, str] = field(repr=False, default=(0, ""))
    _places: tuple[int, int] = field(repr=False, default=(0, 0))
    _moved: tuple[int, ...] = field(repr=False, default=())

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
            "segment": self.segment,
            "findings": [finding.to_dict() for finding in self.findings],
        }


class Event(NamedTuple):
    """An alarm or a missing window. `lead` is the position of its main summary.

    `each` has the size, lead and direction of each finding, and its segment. `moved`
    lists the summaries that are out.
    """

    key: int
    findings: tuple[Finding, ...]
    size: float
    lead: int | None = None
    is_up: bool = False
    each: tuple[tuple[float, int | None, bool, Any], ...] = ()
    moved: tuple[int, ...] = ()

    @property
    def segments(self) -> list[Any]:
        """Each finding's segment, or None."""
        return [part[-1] for part in self.each] or [None] * len(self.findings)

    def causes(self) -> list[set[str]]:
        """Return each finding's columns, within its segment if it has one."""
        causes = []
        for finding, segment in zip(self.findings, self.segments, strict=True):
            names = finding.columns or [f"({finding.kind})"]
            where = "" if segment is None else f" in {segment}"
            causes.append({name + where for name in names})
        return causes

    def part(self, at: list[int]) -> "Event":
        """Return the event of some of its findings."""
        findings = tuple(self.findings[i] for i in at)
        if not (self.each and at):
            return self._replace(findings=findings)
        each = tuple(self.each[i] for i in at)
        size, (_, lead, is_up, _) = max(part[0] for part in each), each[0]
        return Event(self.key, findings, size, lead, is_up, each, self.moved)


# A run of events, as plain data for a report's state. It has the fields of its clearest
# `Event`, but the last `key` and the largest `size`. It also has its `start`, its
# `causes`, the `first` of these, and the causes that began `along` with them.
Run: TypeAlias = dict[str, Any]


def identity(run: Run) -> tuple[int, str]:
    """Tell a run from all others."""
    return run["start"], run.get("first", "")


class Runs:
    """Follows the events in their order. `touched` has the runs that had one here.

    `accepted` has the last window of each run that was accepted.
    """

    def __init__(
        self, carried: Iterable[Run] = (), accepted: dict[Any, int] | None = None
    ) -> None:
        older: Run = {"each": (), "moved": (), "along": set()}
        self.open = [older | run for run in carried]
        self.touched: list[Run] = []
        self._accepted = accepted or {}

    def advance(self, key: int, event: Event | None, z: Floats | None) -> list[Run]:
        """Take in one window, with its z-scores if it had rows. Return its runs."""
        each = event.causes() if event else []
        causes = set[str]().union(*each)
        self.open = [
            run
            for run in self.open
            if run["causes"] & causes or _is_out(run, z, _PERSISTS)
            if key <= self._accepted.get(identity(run), key)
        ]
        joined = [r for r in self.open if r["causes"] & causes or (event and not each)]
        known = {cause for run in joined for cause in run["causes"] | run["along"]}
        for run in joined if event else ():
            own = [i for i, some in enumerate(each) if some & run["causes"]]
            along = [i for i, c in enumerate(each) if c & run["along"] and i not in own]
            part = event.part(own + along)  # type: ignore[union-attr]
            size = max(run["size"], part.size) if own else run["size"]
            if least_pvalue(part.findings) < least_pvalue(run["findings"]):
                run |= part._asdict()
            run["size"] = size
            run["causes"] = run["causes"].union(*(each[i] for i in own))
        fresh = [i for i, some in enumerate(each) if not some & known]
        while event and (fresh or not joined):
            # What begins together is one incident, but each segment has its own.
            segments = event.segments
            at = [i for i in fresh if segments[i] in (None, segments[fresh[0]])]
            main = each[at[0]] if at else set()
            begun = {"start": key, "causes": main, "first": min(main, default="")}
            begun["along"] = set().union(*(each[i] for i in at))
            joined.append(event.part(at)._asdict() | begun)
            self.open.append(joined[-1])
            fresh = [i for i in fresh if i not in at]
        # What has lasted goes on while its main summary is out, even without an alarm.
        lasting = [run for run in self.open if run["start"] < run["key"] == key - 1]
        joined += [r for r in lasting if z is not None and _is_out(r, z, STILL_OUT)]
        for run in joined:
            run["key"] = key
        return joined

    def touch(self, runs: Iterable[Run]) -> None:
        """Have some runs reported, unless they were accepted."""
        for run in runs:
            is_known = any(run is other for other in self.touched)
            if not is_known and identity(run) not in self._accepted:
                self.touched.append(run)


def least_pvalue(findings: Iterable[Finding]) -> float:
    """Return the smallest p-value of some findings, or 1."""
    return min((finding.pvalue for finding in findings), default=1)


def _is_out(run: Run, z: Floats | None, least: float) -> bool:
    """Tell whether a run's main summary may still be out, with or without an alarm."""
    if run["lead"] is None:
        return z is None and "(replay)" not in run["causes"]
    return z is None or bool(z[run["lead"]] * (1 if run["is_up"] else -1) > least)
