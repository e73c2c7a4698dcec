"""What the tests return."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._format import Line, Lines
from .._input.notes import warn_user
from .._input.reading.frames import is_dask
from .._report.base import Report
from .._report.drawing.axes import panels, set_title
from .._report.drawing.findings import draw_finding
from .._report.drawing.pairs import draw_pairs
from .._report.drawing.svg import Picture
from .._report.drawing.verdict import (
    draw_columns,
    draw_members,
    draw_null,
    draw_ranks,
)
from .._report.findings.finding import Finding, numbered, pictures_of
from .._report.page.document import Item, Section, items_of
from .._storage import stored
from .._typing import Bools, Floats
from .explain import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORE_LABEL = "Score of a row"
_COLUMNS_DRAWN, _FINDINGS_DRAWN = 12, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class _Result(Report):
    statistic: float
    pvalue: float
    reject: bool
    is_exact: bool = field(repr=False)
    null_distribution: Floats = field(repr=False)
    member_pvalues: dict[str, float] = field(repr=False)
    sample_sizes: tuple[int, ...] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    _is_exhaustive: bool = field(repr=False)
    _tolerance: float = field(repr=False)
    _strongest_member: str = field(repr=False)
    # The samples' names in a sentence, and the positions of the columns adjusted for.
    _spoken_names: tuple[str, ...] = field(default=(), repr=False)
    _covariates: tuple[int, ...] = field(default=(), repr=False)
    _has_strata: bool = field(default=False, repr=False)

    def _verdict(self) -> Line:
        return words.verdict(
            self.pvalue,
            self.alpha,
            len(self.null_distribution),
            self._is_exhaustive,
            self.is_exact,
            self._tolerance,
        )

    def _names(self) -> tuple[str, ...]:
        raise NotImplementedError

    def _table_options(self) -> dict[str, Any]:
        about = ""
        if self._covariates:
            about = "All but the raw figures are adjusted for the covariates."
        elif "raw_difference" in self._table:
            about = "All but the raw figures are weighted."
        elif self._has_strata:
            about = "The samples are weighted to the same mix of strata."
        return {"names": self._names(), "covariates": self._covariates, "about": about}

    def _facts(self) -> Lines:
        pairs = zip(self.sample_sizes, self._names(), strict=True)
        return [("Rows", ", ".join(f"{n:,} in {name}" for n, name in pairs) + ".")]

    def _draw_null(self, ax: Any) -> None:
        draw_null(ax, self.null_distribution, self.statistic, self.pvalue, self.alpha)

    def _as_dict(self, full: bool) -> dict[str, Any]:
        summary = self._shared_dict() | {
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "reject": self.reject,
            "is_exact": self.is_exact,
            "sample_sizes": list(self.sample_sizes),
            "member_pvalues": dict(self.member_pvalues),
            "findings": [finding.to_dict() for finding in self.findings],
        }
        return summary | (
            {"null_distribution": self.null_distribution.tolist()} if full else {}
        )


@stored("TwoSampleResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class TwoSampleResult(_Result):
    """Whether two samples differ, by how much, and where. Print it for a summary.

    Results come from :func:`two_sample_test`; do not build one yourself.

    Attributes
    ----------
    statistic : float
        The test's statistic. It grows with the difference between the samples.
    pvalue : float
        The permutation p-value, in (0, 1].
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
        What changed, the largest first. It is empty unless the test rejects.
    sample_scores : ndarray of shape (n_rows,)
        Each row's score from a fit that left it out, in input order. Positive is
        more like the second sample. With the default panel, the rows of findings
        are then moved to the two ends. For Dask input it is a lazy Dask array, which
        pickling computes.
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

    def _names(self) -> tuple[str, ...]:
        return self._spoken_names or self._class_names

    def _summary(self) -> Lines:
        low = self.effect_size_interval[0]
        return [self._verdict(), words.effect(self.effect_size, low, self.reject)]

    def _listing(self) -> Lines:
        if not (self.reject and (self.findings or len(self.feature_names))):
            return []
        order = np.lexsort((-self.feature_scores, self.feature_pvalues))
        named = zip(self.feature_names[order], self.feature_pvalues[order], strict=True)
        return words.changes(self.findings, named, self._strongest_member, self.alpha)

    def _sections(self) -> list[Section]:
        if self.findings:
            return [Section("What changed", items_of(self.findings, self.alpha))]
        return [
            Section(h, [Item(t[0].upper() + t[1:])]) for h, t in self._listing()[:1]
        ]

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Parameters
        ----------
        full : bool, default=False
            Add the two long ones, ``null_distribution`` and ``sample_scores``,
            computing the scores if they are lazy.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        summary = self._as_dict(full) | {
            "effect_size": self.effect_size,
            "effect_size_interval": list(self.effect_size_interval),
            "feature_names": self.feature_names.tolist(),
            "feature_pvalues": _without_nan(self.feature_pvalues),
            "feature_scores": _without_nan(self.feature_scores),
        }
        if full:
            summary["sample_scores"] = _without_nan(np.asarray(self.sample_scores))
        return summary

    def plot(self) -> "Figure":
        """Draw the data behind the top findings, then the columns and the rows' scores.

        Without findings, the null distribution and the members take their place.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        pictures = pictures_of(self.findings[:_FINDINGS_DRAWN])
        n_top = len(pictures) or 2
        figure, (*top, columns, scores) = panels(n_top + 2)
        if pictures:
            for ax, picture in zip(top, pictures, strict=True):
                draw_finding(ax, **picture)
        else:
            self._draw_null(top[0])
            draw_members(top[1], self.member_pvalues, self.alpha, self.reject)
        by_sample = scores_by_sample(self).values()
        draw_ranks(scores, dict(zip(self._names(), by_sample, strict=True)))
        low, high = self.effect_size_interval
        set_title(
            scores,
            f"How much? Effect size {self.effect_size:.2f} ({low:.2f} to {high:.2f})",
        )
        draw_columns(columns, **leading_columns(self, _COLUMNS_DRAWN))
        columns.set_visible(bool(np.isfinite(self.feature_pvalues).any()))
        return self._finish(figure)


def _without_nan(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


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
    if not is_dask(scores):
        return scores
    import dask.array as da

    try:
        return da.from_array(scores.compute(), chunks=scores.chunks)
    except Exception as error:  # whatever the user's own graph raises
        warn_user(f"sample_scores are stored as NaN: the rows are gone ({error!r}).")
        return da.full(scores.shape, np.nan, chunks=scores.chunks)


@stored("KSampleResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class KSampleResult(_Result):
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

    def _names(self) -> tuple[str, ...]:
        return self._spoken_names or tuple(map(str, self.names))

    def _summary(self) -> Lines:
        return [self._verdict()]

    def _pairs(self) -> Line:
        return words.pairs(self.pair_pvalues, self.names, self.effect_sizes, self.alpha)

    def _listing(self) -> Lines:
        if self.findings:
            return [
                numbered("What stands out", self.findings, self.alpha),
                self._pairs(),
            ]
        return [self._pairs()] if self.reject else []

    def _sections(self) -> list[Section]:
        heading, text = self._pairs()
        return [
            Section("What stands out", items_of(self.findings, self.alpha)),
            Section(heading, [Item(text.strip(), Picture.of(self._draw_pairs))]),
        ]

    def _draw_pairs(self, ax: Any) -> None:
        differ = [pair for pair, p in self.pair_pvalues.items() if p <= self.alpha]
        draw_pairs(ax, list(map(str, self.names)), self.effect_sizes, differ)

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Parameters
        ----------
        full : bool, default=False
            Add ``null_distribution``.

        Returns
        -------
        dict
            The values, by the attributes' names. A pair's key is written ``"0-1"``.
        """
        pairs = {f"{i}-{j}": p for (i, j), p in self.pair_pvalues.items()}
        return self._as_dict(full) | {
            "names": list(map(str, self.names)),
            "effect_sizes": self.effect_sizes.tolist(),
            "pair_pvalues": pairs,
        }

    def plot(self) -> "Figure":
        """Draw a heat map of the effect sizes, and the data behind the top finding.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        figure, (pairs, other) = panels(2)
        self._draw_pairs(pairs)
        if self.findings:
            draw_finding(other, **pictures_of(self.findings)[0])
        else:
            self._draw_null(other)
        return self._finish(figure)
