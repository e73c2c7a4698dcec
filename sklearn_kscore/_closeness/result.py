"""What the test of closeness returns."""

from dataclasses import dataclass, field
from typing import Any

from .._format import format_pvalue, format_share, format_some
from .._report.base import Report
from .._report.drawing.overviews import draw_gap
from .._report.findings.finding import Finding
from .._report.sections import Item, Section, finding_items, headline, picture
from .._storage import stored

# More panels than these could not be read.
_FINDINGS_DRAWN = 3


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
    # The columns whose many values alone leave the verdict open.
    _crowded: tuple[str, ...] = field(default=(), repr=False)

    def _sections(self) -> list[Section]:
        gap, low, high = (
            f"{100 * x:.2f}" if 0 < x < 0.01 else f"{100 * x:.1f}"
            for x in (self.gap, *self.gap_interval)
        )
        copying = self._copying()
        overview = picture(
            "The gap with its bounds, against the margin", self._draw_gap
        )
        findings = finding_items(self.findings, self.alpha, _FINDINGS_DRAWN)
        if len(self.findings) == 1 and self.findings[0].pvalue > self.alpha:
            findings = [findings[0]._replace(line=None)]  # chance may have made it
        return [
            # Copying matters more than the gap.
            copying if copying.is_headline else Section(),
            *self._verdicts(),
            Section("Gap", f"{gap} points, between {low} and {high}."),
            Section(items=[Item(caption=f"Searched: {self._searched}")]),
            Section() if copying.is_headline else copying,
            Section("How close", items=[overview]),
            Section("Furthest off", items=findings),
            self._columns_section(names=self._names),
        ]

    def _verdicts(self) -> list[Section]:
        (a, b), margin = self._names, f"{100 * self.margin:g} points"
        copy = headline("The tables hold the same rows", f"{b} is a copy of {a}.")
        same = [copy] if self._is_same else []
        if self.is_close:
            text = f"no filter that was searched is off by {margin}."
            return [*same, headline("The tables are close", text)]
        if self.gap_interval[0] > self.margin:
            text = f"some filter is off by more than {margin}."
            return same or [headline("The tables are not close", text)]
        text = f"about {self._rows_needed:,} in each table would decide."
        if self._crowded:
            listed = format_some(list(map(repr, self._crowded)))
            text += (
                f" Only the many values of {listed} leave room for a gap. If their mix "
                "does not matter, pass them as `ignore`."
            )
        return same or [headline("Too few rows to tell", text)]

    def _copying(self) -> Section:
        if self.copying_pvalue is None:
            return Section()
        p = f"(p = {format_pvalue(self.copying_pvalue, self.alpha)})"
        if not self._can_find_copies:
            return headline(
                "Copying cannot be judged", "its p-value cannot reach alpha."
            )
        if self.copying_pvalue > self.alpha:
            return Section("Copying", f"none was found {p}.")
        (a, b), found = self._names, []
        if self._has_copies and self._holdout_differs:
            found.append(f"{b}'s rows are nearer to {a}'s than to the holdout's")
        elif self._has_copies:
            share = _about(self.copied_share)
            found.append(f"{share} of {b}'s rows are copies or near copies of {a}'s")
        if self._reused:
            named = [f"{name!r} ({_about(x)} of its rows)" for name, x in self._reused]
            listed = format_some(named)
            found.append(f"{b} reuses rare values of {a} in {listed}")
        text = f"{', and '.join(found)} {p}."
        if self._holdout_differs:
            text += f" But the holdout differs from {a}, which alone could cause that."
            return headline("Copying cannot be judged", text)
        return headline("Copying was found", text)

    def _draw_gap(self, ax: Any) -> None:
        draw_gap(ax, self.gap, self.gap_interval, self.margin)


def _about(share: float | None) -> str:
    if not share:
        return "some"
    return "nearly all" if share > 0.995 else f"about {format_share(share)}"
