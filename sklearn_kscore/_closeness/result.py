"""What the test of closeness returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from .._format import Line, Lines, as_html, as_text, format_pvalue, format_share
from .._report.drawing.axes import panels, trim
from .._report.drawing.findings import draw_finding
from .._report.drawing.gap import draw_gap
from .._report.findings.finding import Finding, numbered, pictures_of
from .._storage import stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FINDINGS_DRAWN = 3


@stored("ClosenessResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class ClosenessResult:
    """Whether two tables are close enough, and where they are not. Print it.

    Results come from :func:`closeness_test`; do not build one yourself.

    Attributes
    ----------
    is_close : bool
        Whether the gap's upper bound is below `margin`. False may also mean too few
        rows: the tables are shown not to be close if the lower bound is above it.
    gap : float
        The largest difference in share over slices of one or two columns. It errs high.
    gap_interval : tuple of float
        Its lower and upper bound. Each is wrong at most about `alpha` of the time.
    findings : tuple of Finding
        The slices that are furthest off. Each ``pvalue`` is for having no gap at all.
    copied_share : float or None
        With `holdout`, a low estimate of the share of ``b``'s rows that are copies or
        near copies of ``a``'s beyond chance.
    copying_pvalue : float or None
        With `holdout`, the exact p-value for ``b`` being no nearer to ``a`` than to it.
    margin, alpha : float
        As they were passed.
    notes : tuple of str
        All that was warned of, and what was done to the input.
    """

    is_close: bool
    gap: float
    gap_interval: tuple[float, float]
    findings: tuple[Finding, ...] = field(repr=False)
    copied_share: float | None = field(repr=False)
    copying_pvalue: float | None = field(repr=False)
    margin: float = field(repr=False)
    alpha: float = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _rows_needed: int = field(repr=False)

    def __str__(self) -> str:
        return as_text(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines())

    def _verdict(self) -> Line:
        margin = f"{100 * self.margin:g} points"
        if self.is_close:
            return (
                "The tables are close",
                f"no filter on one or two columns is off by {margin}.",
            )
        if self.gap_interval[0] > self.margin:
            return (
                "The tables are not close",
                f"some filter is off by more than {margin}.",
            )
        return (
            "Too few rows to tell",
            f"about {self._rows_needed:,} in each table would decide.",
        )

    def _lines(self) -> Lines:
        gap, low, high = (
            f"{100 * x:.2f}" if x < 0.01 else f"{100 * x:.1f}"
            for x in (self.gap, *self.gap_interval)
        )
        lines = [self._verdict(), ("Gap", f"{gap} points, between {low} and {high}.")]
        if self.copying_pvalue is not None:
            p = f"p = {format_pvalue(self.copying_pvalue, self.alpha)}"
            how_many = (
                f"about {format_share(self.copied_share)}"
                if self.copied_share
                else "some"
            )
            found = f"{how_many} of b's rows are copies or near copies of a's"
            found = found if self.copying_pvalue <= self.alpha else "none was found"
            lines.append(("Copying", f"{found} ({p})."))
        if self.findings:
            lines.append(numbered("Furthest off", self.findings, self.alpha))
        return lines + [("Note", note) for note in self.notes]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        return {name: v for name, v in vars(self).items() if name[0] != "_"} | {
            "gap_interval": list(self.gap_interval),
            "findings": [finding.to_dict() for finding in self.findings],
            "notes": list(self.notes),
        }

    def plot(self) -> "Figure":
        """Draw the gap against the margin, and the slices that are furthest off.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        pictures = pictures_of(self.findings[:_FINDINGS_DRAWN])
        figure, (first, *rest) = panels(1 + len(pictures))
        draw_gap(first, self.gap, self.gap_interval, self.margin)
        for ax, picture in zip(rest, pictures, strict=True):
            draw_finding(ax, **picture)
        for ax in figure.axes:
            trim(ax)
        figure.suptitle(as_text([self._verdict()]), fontweight="bold")
        return cast("Figure", figure)
