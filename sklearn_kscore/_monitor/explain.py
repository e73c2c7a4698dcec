"""Choose among the summaries that stand out, and put them into words."""

from collections.abc import Sequence

import numpy as np

from .._design.subjects import subjects_in
from .._features.cells import Cells
from .._features.context import Within
from .._features.rules import Rule, ShapeChange
from .._features.slices.base import Slice
from .._features.slices.tails import Tail
from .._features.slices.values import Empty, rows_like
from .._features.tallies import FEWEST_ROWS
from .._format import format_share, format_span
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Schema, Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding, with_figures
from .._report.findings.rows import Candidate, ComparedRows
from .._report.findings.survey import describe_rows
from .._report.findings.within import as_segment
from .._typing import Floats
from .forecast import Series
from .summaries import Size, Summaries, Ties, Unseen
from .timed import Timed

_NAMES = "the history", "this window"
# The usual range lies between these quantiles of the past windows.
USUAL = (0.05, 0.95)


def whole_window(
    text: str,
    kind: str,
    pvalue: float,
    size: float = 0.0,
    columns: tuple[str, ...] = (),
) -> Finding:
    """Return a finding that names no set of rows."""
    return Finding(
        description=text, kind=kind, columns=columns, shares=None, pvalue=pvalue,
        _rule=Size(()), _picture={}, _schema=Schema(0), _single=(), _size=size,
    )  # fmt: skip


class Explainer:
    """Says how `later` rows differ from `earlier` ones. `summaries` has read both."""

    def __init__(self, summaries: Summaries, earlier: Table, later: Table) -> None:
        self._summaries, self._later = summaries, Cells(later)
        self._earlier = Cells(earlier)
        labels = np.repeat([0, 1], [len(earlier), len(later)])
        both = stack_tables([earlier, later])
        subjects, weights = subjects_in(both, labels), np.ones(len(both))
        self._rows = ComparedRows(both, labels == 1, weights, subjects)
        # The rules whose share in the past windows is that of a summary, by position.
        self._counted: dict[Rule, int] = {}

    def choose(
        self, evidence: Floats, strengths: Floats, least: float, most: int
    ) -> list[Candidate]:
        """Choose among the summaries with the `least` evidence, by their strengths."""
        rules = self._summaries.rules
        strong = np.flatnonzero(evidence >= least).tolist()
        wanted = [i for i in strong if not isinstance(rules[i], Timed)]
        candidates = shortlist(self._candidate(i, strengths[i]) for i in wanted)
        for i, candidate in enumerate(candidates):
            if isinstance(rule := candidate.rule, Within):
                candidates[i] = candidate._replace(rule=as_segment(rule, self._rows))
        chosen = choose(candidates, self._rows, least, most=most)
        # A fault in a segment also moves its whole column, which need not be said.
        return [
            c
            for i, c in enumerate(chosen)
            if not (c.rule.is_shift or c.rule.is_gradual)
            or all(c.rule.subject != stronger.rule.subject for stronger in chosen[:i])
        ]

    def _candidate(self, i: int, strength: float) -> Candidate:
        """Return a summary's rule or, if one value is behind it, that value's."""
        rule, cells, value = self._summaries.rules[i], self._later, None
        if is_spike := isinstance(rule, Ties):
            value = rule.spike(cells)[0]
        elif isinstance(rule, Unseen | Tail):
            inside = cells[rule.subject][rule.rows(cells)]
            values, counts = np.unique(inside, return_counts=True)
            if counts.max(initial=0) >= max(FEWEST_ROWS, 0.8 * len(inside)):
                value = values[counts.argmax()]
        if value is not None:
            rule = rows_like(cells, rule.subject, value)
            if np.count_nonzero(rule.rows(cells)) < FEWEST_ROWS:  # too few to quote
                rule = ShapeChange(rule.columns)
        for j in [] if isinstance(rule, Slice) else rule.columns:
            if np.isnan(cells[j]).all() or np.isnan(self._earlier[j]).all():
                rule = Empty((j,))  # no values are left to compare
        if rule.columns and not self._rows.can_quote(rule):
            rule = ShapeChange(rule.columns[:1])
        if not is_spike:
            self._counted[rule] = i
        return Candidate(rule, float(strength), float(self._summaries.log_priors[i]), i)

    def findings(
        self, rules: Sequence[Rule], pvalue: float, names: Sequence[str]
    ) -> tuple[Finding, ...]:
        """Put rules into words, with the `names` of the earlier and the later rows."""
        rows, single = self._rows, self._summaries.single
        return describe_rows(rules, [pvalue] * len(rules), rows, names, single)

    def against_usual(
        self, rule: Rule, pvalue: float, like: Series, now: Series
    ) -> Finding:
        """Put a rule into words, with the range of its share in `like` past windows.

        `now` has the window's sums, which may cover more rows than are at hand.
        """
        (finding,) = self.findings([rule], pvalue, _NAMES)
        if finding.shares is None or not isinstance(rule, Slice):
            return finding
        usual, share = finding.shares
        span = [usual]
        if rule in self._counted:
            counts = like.values[:, self._counted[rule]]
            if now.sizes[0] > len(self._later):
                share = float(now.values[0, self._counted[rule]] / now.sizes[0])
            usual = float(counts.sum() / like.sizes.sum())
            span = np.quantile(counts / like.sizes, USUAL).tolist()
        words = format_span(map(format_share, span))
        text = f"{format_share(share)} of the rows, usually {words}"
        size = abs(share - usual)
        return with_figures(finding, text, shares=(usual, share), _size=size)
