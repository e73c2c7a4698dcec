"""What `shift_impact` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._design.subjects import subjects_in
from .._format import MOST_NAMED, format_list, format_pvalue, format_share
from .._input.reading.tables import Table
from .._report.base import Report
from .._report.drawing.overviews import draw_losses, draw_moves, draw_scores
from .._report.findings.finding import Finding, reworded
from .._report.findings.rows import ComparedRows
from .._report.findings.survey import describe_rows
from .._report.sections import Section, finding_items, headline, picture
from .._storage import stored
from .._typing import Bools
from .blame import Move
from .errors import Worse
from .model import Outputs

_OUTPUTS = {
    "predict": "predictions",
    "predict_proba": "probabilities",
    "decision_function": "decision function",
}
# A smaller share of changed classes says little, as when one class is rare.
_TELLING = 0.005
# Beyond this share of unfamiliar rows, the expected score says little.
_MOSTLY = 0.5
# An approximate p-value is not to be trusted further.
_LEAST_SHOWN = 1e-6
NAMES = "reference", "new"
# More panels or names than these could not be read.
_PANELS, _MOST_NAMED = 4, 3
_ASSUMPTION = "This assumes that the outcome follows from the columns as it did."
_ARRIVAL = "This assumes that a label's arrival does not depend on the outcome."


def measure_name(outputs: Outputs) -> str:
    """Say what is measured of the output."""
    if outputs.finest == "predict" and outputs.classes is not None:
        return "share of the predictions that change"
    return f"mean change in the {_OUTPUTS[outputs.finest]}"


def with_moves(ranked: Sequence[tuple[Finding, Move]], method: str) -> list[Finding]:
    """Add to each finding how far it moves the output. A column counts once."""
    found, seen = [], set()
    for finding, move in ranked:
        size, bound = format_loss(move.size, False), ("up to " if move.is_bound else "")
        words = f"moves the {_OUTPUTS[method]} by {bound}{size} on average"
        if move.changed >= min(_TELLING, move.size):
            words = f"changes {bound}{format_share(move.changed)} of the predictions"
        if (finding.columns, move) in seen:
            words = "counted above"
        seen.add((finding.columns, move))
        found.append(reworded(finding, *finding._clauses, (words, "")))
    return found


def as_findings(
    worse: Sequence[Worse], table: Table, is_new: Bools, single: Bools, is_rate: bool
) -> dict[Finding, Worse]:
    """Say ``error for tenure above 60: 31%, expected 6%``."""
    subjects = subjects_in(table, is_new * 1)
    rows = ComparedRows(table, is_new, np.ones(len(table)), subjects)
    worse = [w for w in worse if rows.can_quote(w.rule)]
    rules, pvalues = [w.rule for w in worse], [w.pvalue for w in worse]
    described, found = describe_rows(rules, pvalues, rows, NAMES, single), {}
    for finding, w in zip(described, worse, strict=True):
        claim = f"{loss_name(is_rate)} for {w.rule.name(table.schema)}"
        loss, expected = (format_loss(x, is_rate) for x in (w.loss, w.expected))
        clause = claim, f"{loss}, expected {expected}"
        found[reworded(finding, clause, kind="error")] = w
    return found


@stored("ImpactResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class ImpactResult(Report):
    """A model's score on new rows, and the changes that are to blame. Print it.

    Results come from :func:`shift_impact`; do not build one yourself. Scores have the
    scorer's sign, so higher is better.

    Attributes
    ----------
    reference_score : float
        The score on the reference rows.
    expected_score : float
        The estimate for the new rows, if the outcome follows from the columns as it
        did. It never uses the new labels.
    expected_interval : tuple of float
        It holds the score that these very rows will get in about ``1 - alpha`` of the
        cases.
    unfamiliar_share : float
        The share of new rows that are unlike any reference row. They widen the
        interval.
    findings : tuple of Finding
        What changed, ordered by how far it moves the model's output. If `reject` is
        true, the rows where the model got worse come first, with the kind ``"error"``.
    feature_table : dict of str to ndarray of shape (n_features,)
        As in :class:`TwoSampleResult`. The further key ``output_change`` says how far
        each column's change moves the output, and is NaN for a column without one.
    score : float or None
        The score on the new rows. It and the next four are None without ``y_new``, and
        are about the labelled rows if that has gaps.
    mix_effect : float or None
        The change that was expected: their expected score less `reference_score`.
    relation_effect : float or None
        The rest: `score` less their expected score.
    pvalue : float or None
        The approximate p-value for the model doing as expected, both in its score and
        in the errors of every slice.
    reject : bool or None
        Whether `pvalue` is at most `alpha`.
    alpha : float
        As it was passed.
    notes : tuple of str
        All that was warned of, and what was done to the input.
    """

    reference_score: float
    expected_score: float
    expected_interval: tuple[float, float]
    unfamiliar_share: float
    findings: tuple[Finding, ...] = field(repr=False)
    score: float | None = None
    mix_effect: float | None = field(default=None, repr=False)
    relation_effect: float | None = field(default=None, repr=False)
    pvalue: float | None = None
    reject: bool | None = field(default=None, repr=False)
    _metric: str = field(repr=False)
    # What `output_change` measures, and the least of it that counts.
    _measure: str = field(repr=False)
    _least: float = field(repr=False)
    # The findings that move the output; None if there was no model to ask.
    _n_moving: int | None = field(repr=False)
    _unfamiliar_columns: tuple[str, ...] = field(repr=False)
    _is_rate: bool = field(repr=False)
    # For each finding of the kind "error": its name, its loss, and the expected.
    _losses: tuple[tuple[str, float, float], ...] = field(default=(), repr=False)
    # The mean loss of the unfamiliar rows, and of the reference.
    _unfamiliar_losses: tuple[float, float] | None = field(default=None, repr=False)

    # Whether the score fell by more than chance, and only unfamiliar rows explain that.
    _is_hurt: bool = field(default=False, repr=False)
    # If only some new rows have labels: their number, and their own interval.
    _n_labelled: int = field(default=0, repr=False)
    _labelled_interval: tuple[float, float] | None = field(default=None, repr=False)

    @property
    def _tested(self) -> tuple[float, tuple[float, float]]:
        """The expected score that `score` is held against, and its interval."""
        if self._labelled_interval is None or self.mix_effect is None:
            return self.expected_score, self.expected_interval
        return self.reference_score + self.mix_effect, self._labelled_interval

    @property
    def _shown(self) -> tuple[str, int]:
        """The score's name and sign in words and pictures. An error is positive."""
        name = self._metric.removeprefix("neg_")
        return name, 1 if name == self._metric else -1

    def _number(self, value: float, sign: str = "") -> str:
        """Round a score finely enough to show the interval."""
        value *= self._shown[1]
        low, high = self.expected_interval
        size = min(high - low, 2 * abs(self.reference_score) or np.inf) or 1
        digits = int(np.ceil(-np.log10(size / 4)))
        digits = max(digits, 2) if abs(self.reference_score) <= 1 else digits
        return f"{round(value, digits) + 0.0:{sign},.{max(digits, 0)}f}"

    def _sections(self) -> list[Section]:
        pictures = [picture("The expected score with its interval", self._draw_scores)]
        if self._losses:
            caption = "The rows where the model got worse"
            pictures.append(picture(caption, self._draw_losses))
        if not np.isnan(self._table["output_change"]).all():
            caption = "How far each change moves the output"
            pictures.append(picture(caption, self._draw_moves))
        about = (
            f"The output's change is the {self._measure}, if the column is put back."
        )
        return [
            *self._scores(),
            Section("The model", items=pictures),
            *self._changes(_PANELS - len(pictures)),
            self._columns_section(
                names=NAMES, about="" if self._n_moving is None else about
            ),
        ]

    def _scores(self) -> list[Section]:
        against = f"against {self._number(self.reference_score)} on the reference."
        name = self._shown[0]
        whole = self._span(self.expected_score, self.expected_interval)
        unfamiliar = Section(text=self._unfamiliar() if self.unfamiliar_share else "")
        if self.score is None:
            expected = headline(
                f"Expected {name} on the new rows", f"{whole}, {against}"
            )
            return [expected, Section(text=_ASSUMPTION), unfamiliar]
        assert self.mix_effect is not None and self.relation_effect is not None
        mix, rest = (
            self._number(x, "+") for x in (self.mix_effect, self.relation_effect)
        )
        rows = f"{self._n_labelled:,} labelled rows" if self._n_labelled else "new rows"
        score = f"{self._number(self.score)}, {against}"
        sections = [self._verdict(), headline(f"The {name} on the {rows}", score)]
        sections += [Section(text=_ARRIVAL if self._n_labelled else ""), unfamiliar]
        if self.reject or self.unfamiliar_share <= _MOSTLY:
            span = self._span(*self._tested)
            sections.append(Section("Expected from the mix of rows", f"{span}."))
        if self.reject:
            split = f"{mix} comes from the mix of rows, and {rest} does not."
            sections.append(Section("Of the change", split))
        if self._n_labelled:
            heading = "Expected on all new rows, if the outcome follows as it did"
            sections.append(Section(heading, f"{whole}."))
        return sections

    def _span(self, score: float, interval: tuple[float, float]) -> str:
        low, high = map(self._number, interval[:: self._shown[1]])
        return f"{self._number(score)} ({low} to {high})"

    def _verdict(self) -> Section:
        assert self.pvalue is not None and self.score is not None
        p = f"p = {format_pvalue(self.pvalue, self.alpha)}, which is approximate"
        if self.pvalue < min(_LEAST_SHOWN, self.alpha):
            p = f"p is below {min(_LEAST_SHOWN, self.alpha):g}"
        low, high = self._tested[1]
        if self.reject and self._losses and self.score >= low:
            return headline("The model does worse than expected in some rows", f"{p}.")
        if self.reject and low <= self.score <= high:
            why = (
                f"{p}. The score is within its interval, but the errors are not those "
                "that the mix of rows would give."
            )
            return headline("The outcome follows from the columns in another way", why)
        if self.reject:
            how = "better" if self.score > high else "worse"
            return headline(f"The model does {how} than expected", f"{p}.")
        if self._is_hurt:
            why = "the mix of rows could explain that, since some are unfamiliar."
            return headline("The model does worse than on the reference", why)
        if self.unfamiliar_share > _MOSTLY:
            why = "most new rows are unlike the reference."
            return headline("The model's errors cannot be judged", why)
        return headline("No change was found beyond the mix of rows", f"{p}.")

    def _unfamiliar(self) -> str:
        share = format_share(self.unfamiliar_share).capitalize()
        text = f"{share} of the new rows are unlike any reference row"
        if self._unfamiliar_columns:
            text += f", in {format_list(self._unfamiliar_columns, most=_MOST_NAMED)}"
        text += "."
        if self.unfamiliar_share > _MOSTLY and self.score is None:
            text += " The reference says little about them, so go by the interval."
        if self._unfamiliar_losses:
            loss, usual = (
                format_loss(x, self._is_rate) for x in self._unfamiliar_losses
            )
            text += f" Their {loss_name(self._is_rate)} is {loss}, against {usual} "
            text += "on the reference."
        return text

    def _changes(self, n_panels: int) -> list[Section]:
        """List the findings in their three groups. The first changes get panels."""
        n_errors, n_moving, alpha = len(self._losses), self._n_moving, self.alpha
        errors, changes = self.findings[:n_errors], self.findings[n_errors:]
        worse = Section("Where the model got worse", items=finding_items(errors, alpha))
        if n_moving is None and changes:
            items = finding_items(changes, alpha, n_panels)
            return [worse, Section("What changed", items=items)]
        n_moving = n_moving or 0
        moving = finding_items(changes[:n_moving], alpha, n_panels, "{number}. {text}")
        idle = finding_items(changes[n_moving:], alpha, n_panels - n_moving)
        rest = "What does not" if moving else "What does not move the predictions"
        # Only the page describes these changes, since they alter no conclusion.
        idle = [item._replace(line=None) for item in idle]
        used = {name for finding in changes[:n_moving] for name in finding.columns}
        names = [c for f in changes[n_moving:] for c in f.columns or [str(f)]]
        names = [name for name in dict.fromkeys(names) if name not in used]
        only = names and f"the change in {format_list(names, most=MOST_NAMED)}."
        return [
            worse,
            Section("What moves the predictions", items=moving),
            Section(rest, only or "", idle),
            Section(text="" if changes else "No change in the columns was found."),
        ]

    def _draw_scores(self, ax: Any) -> None:
        expected, ends = self._tested
        scores = self.reference_score, expected, self.score
        name, sign = self._shown
        shown: Any = tuple(score and sign * score for score in scores)
        interval: Any = tuple(sign * end for end in ends[::sign])
        label = f"{name}; {'higher' if sign > 0 else 'lower'} is better"
        draw_scores(ax, label, shown, interval)

    def _draw_losses(self, ax: Any) -> None:
        draw_losses(ax, self._losses, loss_name(self._is_rate), self._is_rate)

    def _draw_moves(self, ax: Any) -> None:
        columns, moves = self._table["column"], self._table["output_change"]
        draw_moves(ax, columns, moves, self._least, self._measure)


def loss_name(is_rate: bool) -> str:
    """Say what the loss of a classifier or of a regressor is called."""
    return "error" if is_rate else "absolute error"


def format_loss(loss: float, is_rate: bool) -> str:
    """Say ``31%`` or ``0.25``."""
    if not is_rate:
        return f"{loss:.3g}" if loss < 1000 else f"{loss:,.0f}"
    return format_share(loss) if 0 < loss < 1 else f"{loss:.0%}"
