"""Say what is unusual in a window, against the usual range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._features.slices.base import FEWEST_ROWS, Cells, Rule
from .._features.slices.rules import is_slice, name_of, rows_of
from .._format import format_share
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Schema, Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding
from .._report.findings.rows import Candidate, Compared
from .._report.findings.survey import Survey
from .._typing import Floats
from .summaries import Summaries, tallest_spike

_NAMES = "the history", "this window"
_MOST_FINDINGS = 4
_USUAL = (0.05, 0.95)


def name_trait(rule: Rule, schema: Schema) -> str:
    """Say what a trait measures."""
    if is_slice(rule):
        return f"the share where {name_of(rule, schema)}".replace(
            "where rows", "of rows"
        )
    names = " and ".join(map(schema.name, rule["columns"]))
    words = {"location": "level", "ties": "largest pile of equal values"}
    return f"the {words.get(rule['kind'], rule['kind'])} of {names or 'the window'}"


@dataclass
class Explainer:
    """Explains one `window` by the `past` windows' traits."""

    traits: Summaries
    past: Floats
    sizes: Floats
    window: Table

    def __post_init__(self) -> None:
        self.window, reference = self.traits.read(self.window), self.traits.reference
        both = stack_tables([reference, self.window])
        self._labels = (np.arange(len(both)) >= len(reference)).astype(np.intp)
        self._rows = Compared(both, self._labels == 1, np.ones(len(both)))

    def unusual(self, evidence: Floats, least: float) -> list[Candidate]:
        """Choose among the traits with the `least` evidence, or else the strongest."""
        least = min(least, float(evidence.max()))
        candidates = shortlist(
            Candidate(
                self._concrete(i), float(evidence[i]), float(self.traits.log_priors[i])
            )
            for i in np.flatnonzero(evidence >= least).tolist()
        )
        return choose(candidates, self._rows, least, narrow=False)[:_MOST_FINDINGS]

    def _concrete(self, i: int) -> Rule:
        """Return a trait's rule or, if one value is behind it, that value's."""
        rule, cells = self.traits.rules[i], Cells(self.window)
        value: float | str | None = None
        if rule["kind"] == "ties":
            value = tallest_spike(rule, cells)[0]
        elif rule["kind"] in ("unseen", "tail"):
            (j,) = rule["columns"]
            inside = cells[j][rows_of(rule, cells)]
            codes, counts = np.unique(inside, return_counts=True)
            if counts.max(initial=0) >= max(FEWEST_ROWS, 0.8 * len(inside)):
                code, levels = float(codes[counts.argmax()]), cells.schema.levels
                value = levels[j][int(code)] if j in levels else code
        if value is None:
            return rule | {"trait": i}
        one = {"kind": "value", "columns": rule["columns"], "value": value}
        if np.count_nonzero(rows_of(one, cells)) < FEWEST_ROWS:
            return {"kind": "shape", "columns": rule["columns"], "trait": i}
        return one | ({} if rule["kind"] == "ties" else {"trait": i})

    def findings(
        self, rules: Sequence[Rule], pvalues: Sequence[float]
    ) -> tuple[Finding, ...]:
        """Put rules into words."""
        return tuple(map(self._finding, rules, pvalues))

    def lasting(self, i: int, length: int, is_up: bool, pvalue: float) -> Finding:
        """Put a slight change of trait `i` over several windows into words."""
        rule = self.traits.rules[i]
        what = name_trait(rule, self.window.schema)
        words = f"{what} has been {'high' if is_up else 'low'} for {length} windows"
        return replace(self._finding(rule | {"trait": i}, pvalue), description=words)

    def _finding(self, rule: Rule, pvalue: float) -> Finding:
        n_rows, schema = len(self.window), self.window.schema
        if rule["kind"] == "size":
            low, high = np.quantile(self.sizes, _USUAL)
            return Finding(
                description=f"{n_rows:,} rows, usually {low:,.0f} to {high:,.0f}",
                kind="size", columns=(), shares=None, pvalue=pvalue, _rule=rule,
                _picture={}, _schema=Schema(0), _single=(),
            )  # fmt: skip
        survey, rows = Survey([rule], self._rows, len(self._labels)), self._rows
        sums = survey(rows.cells.table, self._labels, rows.weights)
        (finding,) = survey.findings(sums, [pvalue], _NAMES, self.traits.single)
        if finding.shares is None:
            return finding
        usual, share = finding.shares
        span = [usual, usual]
        if "trait" in rule:
            past = self.past[:, rule["trait"]]
            usual, span = (
                float(past.sum() / self.sizes.sum()),
                np.quantile(past / self.sizes, _USUAL).tolist(),
            )
        words = " to ".join(dict.fromkeys(map(format_share, span)))
        text = f"{name_of(rule, schema)}: {format_share(share)} of the rows"
        return replace(
            finding, description=f"{text}, usually {words}", shares=(usual, share)
        )
