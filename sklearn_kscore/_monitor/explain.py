"""Say what is unusual in a window, against the usual range."""

from dataclasses import dataclass, replace

import numpy as np

from .._features.cells import Cells
from .._features.rules import Rule, ShapeChange
from .._features.slices.base import Slice
from .._features.slices.tails import Tail
from .._features.slices.values import rows_like
from .._features.tallies import FEWEST_ROWS
from .._format import format_count, format_share, format_shares
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Schema, Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding
from .._report.findings.rows import Candidate, Compared
from .._report.findings.survey import Survey
from .._typing import Floats
from .rules import Size, Ties, Unseen
from .summaries import Summaries

_NAMES = "the history", "this window"
_USUAL_FINDINGS = 4
# The usual range lies between these quantiles of the past windows.
_USUAL = (0.05, 0.95)


@dataclass
class Explainer:
    """Explains one `window` by the `past` windows' summaries."""

    summaries: Summaries
    past: Floats
    sizes: Floats
    window: Table

    def __post_init__(self) -> None:
        self.window, reference = (
            self.summaries.read(self.window),
            self.summaries.reference,
        )
        both = stack_tables([reference, self.window])
        self._labels = (np.arange(len(both)) >= len(reference)).astype(np.intp)
        self._rows = Compared(both, self._labels == 1, np.ones(len(both)))

    def unusual(self, evidence: Floats, least: float) -> list[Candidate]:
        """Choose among the summaries with the `least` evidence, or take the best."""
        least = min(least, float(evidence.max()))
        candidates = shortlist(
            self._concrete(i, float(evidence[i]))
            for i in np.flatnonzero(evidence >= least).tolist()
        )
        return choose(candidates, self._rows, least, narrow=False, most=_USUAL_FINDINGS)

    def _concrete(self, i: int, evidence: float) -> Candidate:
        """Return a summary's rule or, if one value is behind it, that value's."""
        rule, cells = self.summaries.rules[i], Cells(self.window)
        candidate = Candidate(rule, evidence, float(self.summaries.log_priors[i]), i)
        cell = None
        if isinstance(rule, Ties):
            cell, candidate = rule.spike(cells)[0], candidate._replace(position=None)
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
            low, high = np.quantile(self.sizes, _USUAL)
            words = " to ".join(dict.fromkeys(f"{n:,.0f}" for n in (low, high)))
            fewer, more = sorted((n_rows, float(np.median(self.sizes))))
            return Finding(
                description=f"{format_count(n_rows, 'row')}, usually {words}",
                kind="size", columns=(), shares=None, pvalue=pvalue, _rule=rule,
                _picture={}, _schema=Schema(0), _single=(), _size=1 - fewer / more,
            )  # fmt: skip
        survey, rows = Survey([rule], self._rows, len(self._labels)), self._rows
        sums = survey(rows.cells.table, self._labels, rows.weights)
        (finding,) = survey.findings(sums, [pvalue], _NAMES, self.summaries.single)
        if finding.shares is None or not isinstance(rule, Slice):
            return finding
        usual, share = finding.shares
        span = [usual, usual]
        if position is not None:
            past = self.past[:, position]
            usual, span = (
                float(past.sum() / self.sizes.sum()),
                np.quantile(past / self.sizes, _USUAL).tolist(),
            )
        words = " to ".join(dict.fromkeys(map(format_share, span)))
        what = finding.description.removesuffix(format_shares(finding.shares, _NAMES))
        return replace(
            finding,
            description=f"{what}{format_share(share)} of the rows, usually {words}",
            shares=(usual, share),
            _size=abs(share - usual),
        )
