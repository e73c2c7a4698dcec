"""What the test of closeness returns."""

import textwrap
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

# More panels, names or letters in a line than these could not be read.
_FINDINGS_DRAWN, _COLUMNS_NAMED, _TITLE_WIDTH = 3, 5, 100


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
        It ignores copying.
    gap : float
        The largest difference in share over the filters that were searched. It errs
        high.
    gap_interval : tuple of float
        Its lower and upper bound. Each is wrong at most about `alpha` of the time.
    findings : tuple of Finding
        The slices that are furthest off. Each ``pvalue`` is for having no gap at all.
    copied_share : float or None
        With `holdout`, a low estimate of the share of ``b``'s rows that are copies or
        near copies of ``a``'s beyond chance.
    copying_pvalue : float or None
        With `holdout`, the exact p-value for ``b`` following ``a`` no more than it
        follows `holdout`, in whole rows and in the rare values of every column.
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
    # What release 0.2.0 pickled has these defaults, and prints as it did then.
    _searched: str = field(default="", repr=False)
    _is_same: bool = field(default=False, repr=False)
    _has_copies: bool = field(default=True, repr=False)
    # The columns whose rare values are reused, each with its share of the rows.
    _reused: tuple[tuple[str, float], ...] = field(default=(), repr=False)
    _can_find_copies: bool = field(default=True, repr=False)
    _holdout_differs: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        return as_text(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines())

    def _verdict(self) -> Line:
        margin = f"{100 * self.margin:g} points"
        if self.is_close:
            which = "that was searched" if self._searched else "on one or two columns"
            return "The tables are close", f"no filter {which} is off by {margin}."
        if self.gap_interval[0] > self.margin:
            return (
                "The tables are not close",
                f"some filter is off by more than {margin}.",
            )
        return (
            "Too few rows to tell",
            f"about {self._rows_needed:,} in each table would decide.",
        )

    def _copying(self) -> tuple[Line, bool]:
        """Return what was copied, and whether that leads the verdict."""
        assert self.copying_pvalue is not None
        p = f"(p = {format_pvalue(self.copying_pvalue, self.alpha)})"
        if not self._can_find_copies:
            return ("Copying cannot be judged", "its p-value cannot reach alpha."), True
        if self.copying_pvalue > self.alpha:
            return ("Copying", f"none was found {p}."), False
        rows = (
            f"{_about(self.copied_share)} of b's rows are copies or near copies of a's"
        )
        if self._holdout_differs:
            rows = "b's rows are nearer to a's than to the holdout's"
        found = [rows] * self._has_copies
        if self._reused:
            named = [
                f"{name!r} ({_about(share)} of its rows)"
                for name, share in self._reused
            ]
            rest = len(named) - _COLUMNS_NAMED
            listed = ", ".join(named[:_COLUMNS_NAMED]) + f" and {rest:,} more" * (
                rest > 0
            )
            found.append(f"b reuses rare values of a in {listed}")
        text = f"{', and '.join(found)} {p}."
        if self._holdout_differs:
            text += " But the holdout differs from a, which alone could cause that."
            return ("Copying cannot be judged", text), True
        heading = "Copying was found" if self._searched else "Copying"
        return (heading, text), bool(self._searched)

    def _headlines(self) -> Lines:
        """Return the verdict, after any copying, which matters more."""
        lines = [self._verdict()]
        if self._is_same:
            same = "The tables hold the same rows", "b is a copy of a."
            lines = [same, *lines * self.is_close]
        if self.copying_pvalue is not None:
            line, leads = self._copying()
            lines = [line] * leads + lines
        return lines

    def _lines(self) -> Lines:
        gap, low, high = (
            f"{100 * x:.2f}" if x < 0.01 else f"{100 * x:.1f}"
            for x in (self.gap, *self.gap_interval)
        )
        lines = [
            *self._headlines(),
            ("Gap", f"{gap} points, between {low} and {high}."),
        ]
        if self._searched:
            lines.append(("Searched", self._searched))
        if self.copying_pvalue is not None:
            line, leads = self._copying()
            lines += [line] * (not leads)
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
        lines = (textwrap.fill(as_text([x]), _TITLE_WIDTH) for x in self._headlines())
        # A user's names must not be read as mathtext.
        figure.suptitle("\n".join(lines), fontweight="bold", parse_math=False)
        return cast("Figure", figure)


def _about(share: float | None) -> str:
    if not share:
        return "some"
    return "nearly all" if share > 0.995 else f"about {format_share(share)}"
