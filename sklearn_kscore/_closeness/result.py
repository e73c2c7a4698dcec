"""What the test of closeness returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._format import Line, Lines, format_pvalue, format_share, format_some
from .._report.base import Report
from .._report.drawing.axes import panels
from .._report.drawing.findings import draw_finding
from .._report.drawing.gap import draw_gap
from .._report.drawing.svg import Picture
from .._report.findings.finding import Finding, numbered, pictures_of
from .._report.page.document import Item, Section, items_of
from .._storage import stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More panels or names than these could not be read.
_FINDINGS_DRAWN, _COLUMNS_NAMED = 3, 5


@stored("ClosenessResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class ClosenessResult(Report):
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
    feature_table : dict of str to ndarray of shape (n_features,)
        As in :class:`TwoSampleResult`, without ``pvalue``.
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
    _rows_needed: int = field(repr=False)
    _searched: str = field(repr=False)
    _names: tuple[str, str] = field(repr=False)
    _is_same: bool = field(repr=False)
    _has_copies: bool = field(repr=False)
    # The columns whose rare values are reused, each with its share of the rows.
    _reused: tuple[tuple[str, float], ...] = field(repr=False)
    _can_find_copies: bool = field(repr=False)
    _holdout_differs: bool = field(repr=False)

    def _verdict(self) -> Line:
        margin = f"{100 * self.margin:g} points"
        if self.is_close:
            text = f"no filter that was searched is off by {margin}."
            return "The tables are close", text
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
        (a, b), share = self._names, _about(self.copied_share)
        rows = f"{share} of {b}'s rows are copies or near copies of {a}'s"
        if self._holdout_differs:
            rows = f"{b}'s rows are nearer to {a}'s than to the holdout's"
        found = [rows] * self._has_copies
        if self._reused:
            named = [
                f"{name!r} ({_about(share)} of its rows)"
                for name, share in self._reused
            ]
            listed = format_some(named, _COLUMNS_NAMED)
            found.append(f"{b} reuses rare values of {a} in {listed}")
        text = f"{', and '.join(found)} {p}."
        if self._holdout_differs:
            text += f" But the holdout differs from {a}, which alone could cause that."
            return ("Copying cannot be judged", text), True
        return ("Copying was found", text), True

    def _headlines(self) -> Lines:
        """Return the verdict, after any copying, which matters more."""
        lines = [self._verdict()]
        if self._is_same:
            a, b = self._names
            same = "The tables hold the same rows", f"{b} is a copy of {a}."
            lines = [same, *lines * self.is_close]
        if self.copying_pvalue is not None:
            line, leads = self._copying()
            lines = [line] * leads + lines
        return lines

    def _summary(self) -> Lines:
        gap, low, high = (
            f"{100 * x:.2f}" if x < 0.01 else f"{100 * x:.1f}"
            for x in (self.gap, *self.gap_interval)
        )
        lines = [
            *self._headlines(),
            ("Gap", f"{gap} points, between {low} and {high}."),
            ("Searched", self._searched),
        ]
        if self.copying_pvalue is not None:
            line, leads = self._copying()
            lines += [line] * (not leads)
        return lines

    def _listing(self) -> Lines:
        if not self.findings:
            return []
        return [numbered("Furthest off", self.findings, self.alpha)]

    def _sections(self) -> list[Section]:
        text = "The gap with its bounds, against the margin."
        return [
            Section("How close", [Item(text, Picture.of(self._draw_gap))]),
            Section("Furthest off", items_of(self.findings, self.alpha)),
        ]

    def _table_options(self) -> dict[str, Any]:
        return {"names": self._names}

    def _draw_gap(self, ax: Any) -> None:
        draw_gap(ax, self.gap, self.gap_interval, self.margin)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        return self._public_dict()

    def plot(self) -> "Figure":
        """Draw the gap against the margin, and the slices that are furthest off.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        pictures = pictures_of(self.findings[:_FINDINGS_DRAWN])
        figure, (first, *rest) = panels(1 + len(pictures))
        self._draw_gap(first)
        for ax, picture in zip(rest, pictures, strict=True):
            draw_finding(ax, **picture)
        return self._finish(figure)


def _about(share: float | None) -> str:
    if not share:
        return "some"
    return "nearly all" if share > 0.995 else f"about {format_share(share)}"
