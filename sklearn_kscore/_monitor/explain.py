"""Say what is unusual in a window, against the usual range."""

from dataclasses import dataclass, replace

import numpy as np

from .._features.cells import Cells
from .._features.context import Within
from .._features.rules import Rule, ShapeChange
from .._features.slices.base import Slice
from .._features.slices.tails import Tail
from .._features.slices.values import rows_like
from .._features.tallies import FEWEST_ROWS
from .._format import format_count, format_share, format_shares, format_span
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Schema, Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding
from .._report.findings.rows import Candidate, Compared
from .._report.findings.survey import Survey
from .._report.findings.within import as_segment
from .._typing import Floats
from .forecast import ForecastErrors
from .rules import Size, Ties, Unseen
from .summaries import Summaries

_NAMES = "the history", "this window"
# A reader takes in only a few findings. A z-score this large is far out, by convention.
_USUAL_FINDINGS, _FAR_OUT = 4, 4
# The usual range lies between these quantiles of the past windows.
_USUAL = (0.05, 0.95)


def whole_window(text: str, kind: str, pvalue: float) -> Finding:
    """Return a finding that is about no column."""
    return Finding(
        description=text, kind=kind, columns=(), shares=None, pvalue=pvalue,
        _rule=Size(()), _picture={}, _schema=Schema(0), _single=(),
    )  # fmt: skip


def with_segment(candidate: Candidate, rows: Compared) -> Candidate:
    """Turn a level within a category into the segment that shows it best."""
    if not isinstance(candidate.rule, Within):
        return candidate
    return candidate._replace(rule=as_segment(candidate.rule, rows))


def usual_rows(sizes: tuple[float, float]) -> str:
    """Say ``usually 2,400 to 2,600``."""
    return "usually " + format_span(f"{size:,.0f}" for size in sizes)


@dataclass
class Explainer:
    """Explains one `window` by the `past` windows' summaries."""

    summaries: Summaries
    past: Floats
    sizes: Floats
    window: Table
    usual_sizes: tuple[float, float]

    def __post_init__(self) -> None:
        self.window, reference = (
            self.summaries.read(self.window),
            self.summaries.reference,
        )
        self._cells = Cells(self.window)
        both = stack_tables([reference, self.window])
        self._labels = (np.arange(len(both)) >= len(reference)).astype(np.intp)
        self._rows = Compared(both, self._labels == 1, np.ones(len(both)))
        # The rules whose share in the past windows is that of their summary.
        self._known: set[Rule] = set()

    def unusual(self, errors: ForecastErrors, least: float) -> list[Candidate]:
        """Choose among the summaries with the `least` evidence, or take the best.

        A summary that often varies may be too weak to alarm, and still be the plainest
        account of one that does. So those that lie far out in the same columns are
        candidates too, and all are compared by their errors in units of sampling.
        """
        rules, evidence = self.summaries.rules, errors.evidence
        is_wanted = evidence >= (least := min(least, float(evidence.max())))
        columns = {j for i in np.flatnonzero(is_wanted) for j in rules[i].columns}
        for i in np.flatnonzero(np.abs(errors.z) > _FAR_OUT):
            is_wanted[i] |= rules[i].is_point and rules[i].subject in columns
        strengths = np.maximum(errors.gaps**2 / 2 + self.summaries.log_priors, evidence)
        candidates = shortlist(
            self._concrete(i, float(strengths[i]))
            for i in np.flatnonzero(is_wanted).tolist()
        )
        self._known = {
            c.rule for c in candidates if not isinstance(rules[c.position or 0], Ties)
        }
        candidates = [with_segment(candidate, self._rows) for candidate in candidates]
        chosen = choose(candidates, self._rows, least, most=_USUAL_FINDINGS)
        # A fault in a segment also moves its whole column, which need not be said.
        return [
            c
            for i, c in enumerate(chosen)
            if not (c.rule.is_shift or c.rule.is_gradual)
            or all(c.rule.subject != stronger.rule.subject for stronger in chosen[:i])
        ]

    def _concrete(self, i: int, strength: float) -> Candidate:
        """Return a summary's rule or, if one value is behind it, that value's."""
        rule, cells = self.summaries.rules[i], self._cells
        candidate = Candidate(rule, strength, float(self.summaries.log_priors[i]), i)
        cell = None
        if isinstance(rule, Ties):
            cell = rule.spike(cells)[0]
        elif isinstance(rule, Unseen | Tail):
            inside = cells[rule.subject][rule.rows(cells)]
            codes, counts = np.unique(inside, return_counts=True)
            if counts.max(initial=0) >= max(FEWEST_ROWS, 0.8 * len(inside)):
                cell = codes[counts.argmax()]
        if cell is None:
            return candidate
        one = rows_like(cells, rule.subject, cell)
        is_quoted = np.count_nonzero(one.rows(cells)) >= FEWEST_ROWS
        return candidate._replace(rule=one if is_quoted else ShapeChange(rule.columns))

    def lasting(self, i: int, length: int, is_up: bool, pvalue: float) -> Finding:
        """Put a slight change of summary `i` over several windows into words."""
        rule = self.summaries.rules[i]
        what = rule.measure_name(self.window.schema)
        words = f"{what} has been {'high' if is_up else 'low'} for {length} windows"
        latest = self.finding(rule, i, pvalue)
        return replace(latest, description=f"{words}; now {latest.description}")

    def finding(self, rule: Rule, position: int | None, pvalue: float) -> Finding:
        """Put a rule into words, with the usual range of the summary at `position`."""
        n_rows = len(self.window)
        if isinstance(rule, Size):
            text = f"{format_count(n_rows, 'row')}, {usual_rows(self.usual_sizes)}"
            fewer, more = sorted((n_rows, float(np.clip(n_rows, *self.usual_sizes))))
            return replace(whole_window(text, "size", pvalue), _size=1 - fewer / more)
        survey, rows = Survey([rule], self._rows, len(self._labels)), self._rows
        sums = survey(rows.cells.table, self._labels, rows.weights)
        (finding,) = survey.findings(sums, [pvalue], _NAMES, self.summaries.single)
        if finding.shares is None or not isinstance(rule, Slice):
            return finding
        usual, share = finding.shares
        span = [usual, usual]
        if position is not None and rule in self._known:
            past = self.past[:, position]
            usual, span = (
                float(past.sum() / self.sizes.sum()),
                np.quantile(past / self.sizes, _USUAL).tolist(),
            )
        words = format_span(map(format_share, span))
        what = finding.description.removesuffix(format_shares(finding.shares, _NAMES))
        return replace(
            finding,
            description=f"{what}{format_share(share)} of the rows, usually {words}",
            shares=(usual, share),
            _size=abs(share - usual),
        )
