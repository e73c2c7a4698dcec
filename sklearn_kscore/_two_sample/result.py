"""What the tests return."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._format import MOST_NAMED, format_pvalue, format_some, format_value
from .._input.notes import warn_user
from .._input.reading.columns import is_dask
from .._report.base import Report
from .._report.drawing import overviews
from .._report.findings.finding import Finding, printed
from .._report.sections import (
    Item,
    Section,
    finding_items,
    headline,
    is_doubtful,
    picture,
)
from .._storage import stored
from .._typing import Bools, Floats

# More bars or panels than these could not be read.
COLUMNS_DRAWN, FINDINGS_DRAWN = 12, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Report):
    """What the results of all permutation tests share."""

    statistic: float
    pvalue: float
    reject: bool
    is_exact: bool = field(repr=False)
    null_distribution: Floats = field(repr=False)
    member_pvalues: dict[str, float] = field(repr=False)
    sample_sizes: tuple[int, ...] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    design: dict[str, Any] = field(repr=False)
    _is_exhaustive: bool = field(repr=False)
    _tolerance: float = field(repr=False)
    _strongest_member: str = field(repr=False)
    # The samples' names in a sentence, and the positions of the columns adjusted for.
    _spoken_names: tuple[str, ...] = field(default=(), repr=False)
    _covariates: tuple[int, ...] = field(default=(), repr=False)
    _has_strata: bool = field(default=False, repr=False)
    # The notes that stand under the verdict, and why a rejection was not trusted.
    _design_notes: tuple[str, ...] = field(default=(), repr=False)
    _doubt: str = field(default="", repr=False)

    _long_fields = "null_distribution", "sample_scores"

    @property
    def _differ(self) -> bool:
        """Whether there is a difference to describe, even if it has no p-value."""
        return self.reject or bool(self._doubt)

    def _undecided(self) -> str:
        return f"The samples differ, but there is no p-value: {self._doubt}"

    def _opening(self) -> list[Section]:
        """Return the verdict, and what was found of the design."""
        verdict = (
            headline("Undecided", self._undecided()) if self._doubt else self._verdict()
        )
        return [verdict, *(Section("Design", note) for note in self._design_notes)]

    def _pvalue_in_words(self) -> str:
        p = f"p = {format_pvalue(self.pvalue, self.alpha)}"
        n_others = len(self.null_distribution)
        if not self.is_exact:
            p += " (approximate)"
        if self._is_exhaustive:
            p += f", from all {n_others + 1:,} possible labelings"
        elif self.pvalue * (n_others + 1) < 1.5:
            p += f", the smallest that {n_others:,} resamples allow"
        return p

    def _verdict(self) -> Section:
        p = self._pvalue_in_words()
        if self._tolerance:
            beyond = f"in more than {100 * self._tolerance:g}% of their rows"
            claim = "differ" if self.reject else "were not shown to differ"
            return headline(f"The samples {claim} {beyond}", f"{p}.")
        if self.reject:
            return headline("The samples differ", f"{p}.")
        doubt = "One may exist that these rows cannot show."
        return headline("No difference was found", f"{p}. {doubt}")

    def _sizes(self, names: tuple[str, ...]) -> Item:
        """Give what a reader of the page needs who has not seen the call."""
        sizes = zip(self.sample_sizes, names, strict=True)
        listed = ", ".join(f"{n:,} in {name}" for n, name in sizes)
        return Item(caption=f"Rows: {listed}.")

    def _columns(self, names: tuple[str, ...]) -> Section:
        about = ""
        if self._covariates:
            about = "All but the raw figures are adjusted for the covariates."
        elif "raw_difference" in self._table:
            about = "All but the raw figures are weighted."
        elif self._has_strata:
            about = "The samples are weighted to the same mix of strata."
        return self._columns_section(
            names=names, covariates=self._covariates, about=about
        )

    def _draw_null(self, ax: Any) -> None:
        null = self.null_distribution
        overviews.draw_null(ax, null, self.statistic, self.pvalue, self.alpha)


@stored("TwoSampleResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class TwoSampleResult(Result):
    """Whether two samples differ, by how much, and where. Print it for a summary.

    Results come from :func:`two_sample_test`; do not build one yourself.

    Attributes
    ----------
    statistic : float
        The test's statistic. It grows with the difference between the samples.
    pvalue : float
        The p-value, in (0, 1]. It is NaN if the samples differ in a way that a trend
        or a covariate could explain; the verdict then says why.
    reject : bool
        Whether ``pvalue <= alpha``.
    is_exact : bool
        False if the p-values are approximate. ``notes`` then say what was done.
    null_distribution : ndarray of shape (n_resamples,)
        The statistic under the other labelings. It is shorter if fewer exist.
    member_pvalues : dict of str to float
        Each member's own p-value, not adjusted for there being several. They show
        what kind of difference was found; the verdict is ``pvalue``.
    effect_size : float
        A low estimate of the share of probability mass that moved, from 0 to 1:
        2 x cross-fitted balanced accuracy - 1.
    effect_size_interval : tuple of float
        Its approximate 95% interval. Only the low end bounds the true difference.
    findings : tuple of Finding
        What changed, the largest first. It is empty unless the test rejects, or
        ``pvalue`` is NaN.
    sample_scores : ndarray of shape (n_rows,)
        Each row's score from a fit that left it out, in input order. Positive is
        more like the second sample. With the default panel, the rows of findings
        are then moved to the two ends. For rows that are not in memory it is a lazy
        array, which ``np.asarray`` and pickling compute.
    feature_names : ndarray of shape (n_features,)
        The columns' names; ``x0``, ``x1``, ... if they have none.
    feature_pvalues : ndarray of shape (n_features,)
        Each column's p-value, adjusted for the number of columns. Unless the test
        rejects, none is below ``pvalue``.
    feature_scores : ndarray of shape (n_features,)
        Each column's own divergence, from 0 to 1/2.
    feature_table : dict of str to ndarray of shape (n_features,)
        Each column's summary in both samples, their difference with its interval, and
        its p-value. ``pd.DataFrame`` takes it. See :doc:`/guide/reports`.
    design : dict
        ``"set_aside"`` gives the reason for each column that was not compared,
        ``"groups"`` the column of subjects or None, and ``"ordered"`` whether the rows
        were taken for a series.
    alpha : float
        The level of the test.
    sample_sizes : tuple of int
        The number of rows in each sample.
    notes : tuple of str
        All that was warned of, and what was done to the input. They may quote a cell.
    """

    effect_size: float
    effect_size_interval: tuple[float, float] = field(repr=False)
    sample_scores: Any = field(repr=False)
    feature_names: NDArray[Any] = field(repr=False)
    feature_pvalues: Floats = field(repr=False)
    feature_scores: Floats = field(repr=False)
    # None where the second sample's rows simply follow the first's.
    _in_second: Bools | None = field(repr=False)
    _class_names: tuple[str, ...] = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sample_scores": _without_graph(self.sample_scores)}

    @property
    def _names(self) -> tuple[str, ...]:
        return self._spoken_names or self._class_names

    def _sections(self) -> list[Section]:
        return [
            *self._opening(),
            Section("Effect size", self._effect_in_words()),
            Section(items=[self._sizes(self._names)]),
            *self._changes(),
            Section(items=self._overviews()),
            self._columns(self._names),
        ]

    def _effect_in_words(self) -> str:
        """Give the effect size and, on rejection, what its lower bound means."""
        text = f"{self.effect_size:.2f} on a scale of 0 to 1"
        low = self.effect_size_interval[0]
        if not self.reject:
            return f"{text}, a low estimate."
        if not low >= 0.001:
            change = self._clearest_mean() or "these rows do not show how large it is"
            return f"{text}, a low estimate; {change}."
        # Rounded down, so that it stays a bound.
        share = f"{low * 100 // 1:.0f}%" if low >= 0.01 else f"{low * 1000 // 1 / 10}%"
        return f"{text}; at least {share} of the rows must change to close the gap."

    def _clearest_mean(self) -> str:
        """Give the change of the clearest mean. Pairs show it where rows cannot."""
        table = self._table
        if "low" not in table or not len(self.feature_names):
            return ""
        j = np.lexsort((-self.feature_scores, self.feature_pvalues))[0]
        low, high = table["low"][j], table["high"][j]
        has_sign = np.sign(low) == np.sign(high)
        is_clear = has_sign and self.feature_pvalues[j] <= self.alpha
        if not is_clear or table["summary"][j] != "mean":
            return ""
        gap, low, high = (
            format_value(float(f"{x:.3g}"), "number", "")
            for x in (table["difference"][j], low, high)
        )
        sign = "+" * (table["difference"][j] > 0).item()
        return (
            f"the mean of {table['column'][j]} changed by {sign}{gap} ({low} to {high})"
        )

    def _changes(self) -> list[Section]:
        """List the findings, and the columns that moved if the findings omit some."""
        if not (self._differ and (self.findings or len(self.feature_names))):
            return []
        order = np.lexsort((-self.feature_scores, self.feature_pvalues))
        order = order[self.feature_pvalues[order] <= self.alpha]
        moved = self.feature_names[order].tolist()
        text = ""
        if not self.findings:
            text = "no slice or column stands out; many may have moved a little"
            if moved:
                text = "nothing more exact than the columns below"
            text += f". The strongest evidence is from: {self._strongest_member}."
        items = finding_items(self.findings, self.alpha, FINDINGS_DRAWN)
        sections = [Section("What changed", text, items)]
        named = {name for finding in printed(self.findings) for name in finding.columns}
        if others := [name for name in moved if name not in named]:
            heading = "Also moved" if named else "Columns that moved"
            sections.append(Section(heading, f"{format_some(others)}."))
        return sections

    def _overviews(self) -> list[Item]:
        """Return the figure's other panels. The first two stand in for findings."""
        items = []
        if not self.findings:
            items.append(Item(self._draw_null, title=""))
            items.append(Item(self._draw_members, title=""))
        if np.isfinite(self.feature_pvalues).any():
            items.append(Item(self._draw_columns, title=""))
        low, high = self.effect_size_interval
        title = (
            f"How much? Effect size {self.effect_size:.2f} ({low:.2f} to {high:.2f})"
        )
        return [*items, Item(self._draw_ranks, title=title)]

    def _draw_members(self, ax: Any) -> None:
        overviews.draw_members(ax, self.member_pvalues, self.alpha, self.reject)

    def _draw_columns(self, ax: Any) -> None:
        overviews.draw_columns(ax, **leading_columns(self, COLUMNS_DRAWN))

    def _draw_ranks(self, ax: Any) -> None:
        scores = scores_by_sample(self).values()
        overviews.draw_ranks(ax, dict(zip(self._names, scores, strict=True)))


def scores_by_sample(result: TwoSampleResult) -> dict[str, Floats]:
    """Return the rows' scores by the name of their sample."""
    scores, in_second = np.asarray(result.sample_scores), result._in_second
    if in_second is None:
        in_second = np.arange(len(scores)) >= result.sample_sizes[0]
    first, second = result._class_names
    return {first: scores[~in_second], second: scores[in_second]}


def leading_columns(result: TwoSampleResult, count: int) -> dict[str, Any]:
    """Return what `draw_columns` needs of the columns that stand out most."""
    order = np.lexsort((-result.feature_scores, result.feature_pvalues))[:count]
    order = order[~np.isnan(result.feature_pvalues[order])]
    return {
        "feature_names": result.feature_names[order].tolist(),
        "scores": result.feature_scores[order],
        "pvalues": result.feature_pvalues[order],
        "moved": (result.feature_pvalues[order] <= result.alpha) & result.reject,
        "alpha": result.alpha,
    }


def _without_graph(scores: Any) -> Any:
    """Compute lazy scores for storing: their graph holds the test, and maybe rows."""
    if not hasattr(scores, "compute"):
        return scores
    try:
        computed = scores.compute()
    except Exception as error:  # whatever the user's own graph raises
        warn_user(f"sample_scores are stored as NaN: the rows are gone ({error!r}).")
        computed = np.full(scores.shape, np.nan)
    if not is_dask(scores):
        return computed
    import dask.array as da

    return da.from_array(computed, chunks=scores.chunks)


@stored("KSampleResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class KSampleResult(Result):
    """Whether several samples differ, and which pairs do. Print it for a summary.

    Results come from :func:`k_sample_test`; do not build one yourself.

    Attributes
    ----------
    statistic : float
        The test's statistic. It grows with the difference between the samples.
    pvalue : float
        The permutation p-value for all samples having one distribution.
    reject : bool
        Whether ``pvalue <= alpha``.
    is_exact : bool
        False if the p-values are approximate. ``notes`` then say what was done.
    names : tuple
        The keys of the dict that was passed, or else 0, 1, 2, ...
    effect_sizes : ndarray of shape (n_samples, n_samples)
        Each pair's effect size, as in :class:`TwoSampleResult`. It is symmetric, with
        zeros on its diagonal, so it can serve as a distance for clustering.
    findings : tuple of Finding
        Where one sample stands out. ``shares`` are those of the others and of it.
    pair_pvalues : dict of (int, int) to float
        For each pair of positions ``(i, j)`` with ``i < j``, the p-value of a test
        on those two samples alone, adjusted for the number of pairs.
    feature_table : dict of str to ndarray of shape (n_features,)
        Each ``column``'s ``type``, ``score`` and ``pvalue``. For two samples it is that
        of :class:`TwoSampleResult`.
    null_distribution : ndarray of shape (n_resamples,)
        The statistic under the other labelings. It is shorter if fewer exist.
    member_pvalues : dict of str to float
        Each member's own p-value, not adjusted for there being several.
    design : dict
        ``"set_aside"`` gives the reason for each column that was not compared,
        ``"groups"`` the column of subjects or None, and ``"ordered"`` whether the rows
        were taken for a series.
    alpha : float
        The level of the test.
    sample_sizes : tuple of int
        The number of rows in each sample.
    notes : tuple of str
        All that was warned of, and what was done to the input. They may quote a cell.
    """

    names: tuple[Any, ...] = field(repr=False)
    effect_sizes: Floats = field(repr=False)
    pair_pvalues: dict[tuple[int, int], float] = field(repr=False)

    def _sections(self) -> list[Section]:
        labels = tuple(map(str, self.names))
        names = self._spoken_names or labels
        differ = [pair for pair, p in self.pair_pvalues.items() if p <= self.alpha]
        draw = partial(
            overviews.draw_pairs, names=labels, sizes=self.effect_sizes, differ=differ
        )
        items = [
            self._sizes(names),
            picture("Effect sizes; a dot marks a pair that differs", draw),
        ]
        if not self.findings:
            items.append(Item(self._draw_null, title=""))
        return [
            *self._opening(),
            Section(items=items),
            Section(
                "What stands out", items=finding_items(self.findings, self.alpha, 1)
            ),
            self._pairs(differ) if self.reject else Section(),
            self._columns(names),
        ]

    def _pairs(self, differ: list[tuple[int, int]]) -> Section:
        """Name the pairs of samples that differ, the furthest apart first."""
        sizes, lines = self.effect_sizes, []
        for i, j in sorted(differ, key=lambda pair: -sizes[pair])[:MOST_NAMED]:
            size = "" if np.isnan(sizes[i, j]) else f": effect size {sizes[i, j]:.2f}"
            p = format_pvalue(self.pair_pvalues[i, j], self.alpha)
            said = f" (p = {p})" * is_doubtful(self.pair_pvalues[i, j], self.alpha)
            lines.append(f"{self.names[i]} and {self.names[j]}{size}{said}")
        if len(differ) > MOST_NAMED:
            lines.append(f"and {len(differ) - MOST_NAMED:,} more.")
        return Section(
            f"Pairs that differ, {len(differ):,} of {len(self.pair_pvalues):,}",
            "" if differ else "no single pair stands out.",
            [Item(line=line, caption=line) for line in lines],
        )

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        return super().to_dict(full=full) | {"names": list(map(str, self.names))}
