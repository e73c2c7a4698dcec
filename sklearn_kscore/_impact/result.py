"""What `shift_impact` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._format import Line, Lines, format_list, format_pvalue, format_share
from .._report.base import Report
from .._report.drawing.axes import panels
from .._report.drawing.findings import draw_finding
from .._report.drawing.impact import draw_losses, draw_moves, draw_scores
from .._report.drawing.svg import Picture
from .._report.findings.finding import Finding, numbered, pictures_of
from .._report.page.document import Item, Section, items_of
from .._storage import stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAMES = "reference", "new"
# More panels, lines or names than these could not be read.
_PANELS, _MOST_PRINTED, _MOST_NAMED = 4, 5, 3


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
        The score on the new rows. It and the next four are None without ``y_new``.
    mix_effect : float or None
        The change that was expected: `expected_score` less `reference_score`.
    relation_effect : float or None
        The rest: `score` less `expected_score`.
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
    _n_moving: int = field(repr=False)
    _unfamiliar_columns: tuple[str, ...] = field(repr=False)
    _is_rate: bool = field(repr=False)
    # For each finding of the kind "error": its name, its loss, and the expected.
    _losses: tuple[tuple[str, float, float], ...] = field(default=(), repr=False)
    # The mean loss of the unfamiliar rows, and of the reference.
    _unfamiliar_losses: tuple[float, float] | None = field(default=None, repr=False)

    # Whether the score fell by more than chance, and only unfamiliar rows explain that.
    _is_hurt: bool = field(default=False, repr=False)

    def _number(self, value: float, sign: str = "") -> str:
        """Round a score finely enough to show the interval."""
        low, high = self.expected_interval
        size = min(high - low, 2 * abs(self.reference_score) or np.inf) or 1
        digits = int(np.ceil(-np.log10(size / 4)))
        digits = max(digits, 2) if abs(self.reference_score) <= 1 else digits
        return f"{round(value, digits) + 0.0:{sign},.{max(digits, 0)}f}"

    def _headlines(self) -> Lines:
        return self._summary()[: 1 if self.score is None else 2]

    def _summary(self) -> Lines:
        low, high = map(self._number, self.expected_interval)
        expected = f"{self._number(self.expected_score)} ({low} to {high})"
        against = f"against {self._number(self.reference_score)} on the reference."
        where = f"{self._metric} on the new rows"
        if self.score is None:
            return [
                (f"Expected {where}", f"{expected}, {against}"),
                (
                    "",
                    "This assumes that the outcome follows from the columns as it did.",
                ),
                *self._unfamiliar(),
            ]
        assert self.mix_effect is not None and self.relation_effect is not None
        mix, rest = (
            self._number(x, "+") for x in (self.mix_effect, self.relation_effect)
        )
        split = f"{mix} comes from the mix of rows, and {rest} does not."
        return [
            self._verdict(),
            (f"The {where}", f"{self._number(self.score)}, {against}"),
            ("Expected from the mix of rows", f"{expected}."),
            ("Of the change", split),
            *self._unfamiliar(),
        ]

    def _verdict(self) -> Line:
        assert self.pvalue is not None and self.score is not None
        p = f"p = {format_pvalue(self.pvalue, self.alpha)}, which is approximate."
        is_better = self.score > self.expected_interval[1]
        if self.reject and self._losses and self.score >= self.expected_interval[0]:
            return "The model does worse than expected in some rows", p
        if self.reject:
            return (
                f"The model does {'better' if is_better else 'worse'} than expected",
                p,
            )
        if self._is_hurt:
            why = "with them, no change of the relation can be shown"
            return (
                "The model does worse, and meets unfamiliar rows",
                f"{why} ({p[:-1]}).",
            )
        return "No change was found beyond the mix of rows", p

    def _unfamiliar(self) -> Lines:
        if not self.unfamiliar_share:
            return []
        text = (
            f"{format_share(self.unfamiliar_share).capitalize()} of the new rows are "
        )
        text += "unlike any reference row"
        if self._unfamiliar_columns:
            text += f", in {format_list(self._unfamiliar_columns, most=_MOST_NAMED)}"
        text += "."
        if self.unfamiliar_share > 0.5:
            text += " The reference says little about them, so go by the interval."
        if self._unfamiliar_losses:
            own, usual = (
                format_loss(x, self._is_rate) for x in self._unfamiliar_losses
            )
            text += f" Their {loss_name(self._is_rate)} is {own}, against {usual} "
            text += "on the reference."
        return [("", text)]

    def _groups(self) -> list[tuple[str, tuple[Finding, ...]]]:
        first, second = len(self._losses), len(self._losses) + self._n_moving
        rest = (
            "What does not" if self._n_moving else "What does not move the predictions"
        )
        return [
            ("Where the model got worse", self.findings[:first]),
            ("What moves the predictions", self.findings[first:second]),
            (rest, self.findings[second:]),
        ]

    def _listing(self) -> Lines:
        (worse, errors), (moves, moving), (rest, idle) = self._groups()
        lines = [numbered(worse, errors, self.alpha)] if errors else []
        if moving:
            marks = [f"{i}. " for i in range(1, len(moving) + 1)]
            lines.append((moves, _listed(marks, moving)))
        if len(idle) == 1:
            lines.append((rest, " ".join(idle[0].description.splitlines())))
        elif idle:
            lines.append((rest, _listed(["- "] * len(idle), idle)))
        if not (moving or idle):
            lines.append(("", "No column was found to have changed."))
        return lines

    def _pictures(self) -> list[tuple[str, Any]]:
        """Return the overviews that apply, each with its caption."""
        shown = [("The expected score with its interval.", self._draw_scores)]
        if self._losses:
            shown.append(("The rows where the model got worse.", self._draw_losses))
        if not np.isnan(self.feature_table["output_change"]).all():
            shown.append(("How far each change moves the output.", self._draw_moves))
        return shown

    def _sections(self) -> list[Section]:
        items = [Item(text, Picture.of(draw)) for text, draw in self._pictures()]
        return [Section("The model", items)] + [
            Section(heading, items_of(findings, self.alpha))
            for heading, findings in self._groups()
        ]

    def _table_options(self) -> dict[str, Any]:
        about = (
            f"The output's change is the {self._measure}, if the column is put back."
        )
        return {"names": NAMES, "about": about}

    def _draw_scores(self, ax: Any) -> None:
        scores = self.reference_score, self.expected_score, self.score
        draw_scores(ax, self._metric, scores, self.expected_interval)

    def _draw_losses(self, ax: Any) -> None:
        draw_losses(ax, self._losses, loss_name(self._is_rate), self._is_rate)

    def _draw_moves(self, ax: Any) -> None:
        table = self.feature_table
        draw_moves(
            ax, table["column"], table["output_change"], self._least, self._measure
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        return self._public_dict()

    def plot(self) -> "Figure":
        """Draw the scores, how far each change moves the model, and the first changes.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        overviews = [draw for _, draw in self._pictures()]
        changes = self.findings[len(self._losses) :][: _PANELS - len(overviews)]
        figure, axes = panels(len(overviews) + len(changes))
        for ax, draw in zip(axes, overviews, strict=False):
            draw(ax)
        for ax, picture in zip(
            axes[len(overviews) :], pictures_of(changes), strict=True
        ):
            draw_finding(ax, **picture)
        return self._finish(figure)


def _listed(marks: list[str], findings: tuple[Finding, ...]) -> str:
    lines = [
        f"  {mark}{' '.join(finding.description.splitlines())}"
        for mark, finding in zip(marks[:_MOST_PRINTED], findings, strict=False)
    ]
    if rest := len(findings) - len(lines):
        lines.append(f"  and {rest} more in `findings`.")
    return "\n" + "\n".join(lines)


def loss_name(is_rate: bool) -> str:
    """Say what the loss of a classifier or of a regressor is called."""
    return "error" if is_rate else "absolute error"


def format_loss(loss: float, is_rate: bool) -> str:
    """Say ``31%`` or ``0.25``."""
    if not is_rate:
        return f"{loss:.3g}" if loss < 1000 else f"{loss:,.0f}"
    return format_share(loss) if 0 < loss < 1 else f"{loss:.0%}"
