"""What the tests return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Bools, Floats, Ints
from .explain import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, kw_only=True)
class _Result:
    statistic: float
    pvalue: float
    reject: bool
    null_distribution: Floats = field(repr=False)
    member_pvalues: dict[str, float] = field(repr=False)
    alpha: float = field(repr=False)
    sample_sizes: tuple[int, ...] = field(repr=False)
    _is_exhaustive: bool = field(repr=False)
    _n_thinned: int = field(repr=False)
    _strongest_member: str = field(repr=False)

    def _as_dict(self, full: bool) -> dict[str, Any]:
        summary = {
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "reject": self.reject,
            "alpha": self.alpha,
            "sample_sizes": list(self.sample_sizes),
            "member_pvalues": dict(self.member_pvalues),
        }
        return summary | (
            {"null_distribution": self.null_distribution.tolist()} if full else {}
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoSampleResult(_Result):
    """Whether two samples differ, by how much, and where. Print it for a summary.

    Results come from :func:`two_sample_test`; do not build one yourself.

    Attributes
    ----------
    statistic : float
        The test's statistic. Larger is stronger evidence.
    pvalue : float
        The exact permutation p-value, in (0, 1].
    reject : bool
        Whether ``pvalue <= alpha``.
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
    sample_scores : ndarray of shape (n_rows,)
        Each row's score from a fit that left it out, in input order. Positive is
        more like the second sample. For Dask input it is a lazy Dask array.
    feature_names : ndarray of shape (n_features,)
        The columns' names; ``x0``, ``x1``, ... if they have none.
    feature_pvalues : ndarray of shape (n_features,)
        Each column's p-value, adjusted for the number of columns.
    feature_scores : ndarray of shape (n_features,)
        Each column's own divergence, from 0 to 1/2.
    alpha : float
        The level of the test.
    sample_sizes : tuple of int
        The number of rows in each sample.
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

    def _columns_by_evidence(self) -> Ints:
        return np.lexsort((-self.feature_scores, self.feature_pvalues))

    def __str__(self) -> str:
        return words.as_text(words.two_sample_lines(self))

    def _repr_html_(self) -> str:
        return words.as_html(words.two_sample_lines(self))

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        ``full=True`` adds the two long ones, ``null_distribution`` and
        ``sample_scores``, computing the scores if they are lazy.
        """
        summary = self._as_dict(full) | {
            "effect_size": self.effect_size,
            "effect_size_interval": list(self.effect_size_interval),
            "feature_names": self.feature_names.tolist(),
            "feature_pvalues": self.feature_pvalues.tolist(),
            "feature_scores": self.feature_scores.tolist(),
        }
        if full:
            scores = np.asarray(self.sample_scores)
            summary["sample_scores"] = np.where(np.isnan(scores), None, scores).tolist()  # type: ignore[call-overload]
        return summary

    def plot(self) -> "Figure":
        """Draw the rows' scores, the null distribution, the columns and the members.

        It needs matplotlib, and returns the figure.
        """
        from ..plotting._overview import plot_overview

        return plot_overview(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class KSampleResult(_Result):
    """Whether several samples differ, and which pairs do. Print it for a summary.

    Results come from :func:`k_sample_test`; do not build one yourself.

    Attributes
    ----------
    statistic : float
        The test's statistic. Larger is stronger evidence.
    pvalue : float
        The exact permutation p-value for all samples having one distribution.
    reject : bool
        Whether ``pvalue <= alpha``.
    pair_pvalues : dict of (int, int) to float
        For each pair of positions ``(i, j)`` with ``i < j``, the p-value of a test
        on those two samples alone, adjusted by Holm's method.
    null_distribution : ndarray of shape (n_resamples,)
        The statistic under the other labelings. It is shorter if fewer exist.
    member_pvalues : dict of str to float
        Each member's own p-value, not adjusted for there being several.
    alpha : float
        The level of the test.
    sample_sizes : tuple of int
        The number of rows in each sample.
    """

    pair_pvalues: dict[tuple[int, int], float] = field(repr=False)

    def __str__(self) -> str:
        return words.as_text(words.k_sample_lines(self))

    def _repr_html_(self) -> str:
        return words.as_html(words.k_sample_lines(self))

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        A pair's key is written ``"0-1"``. ``full=True`` adds ``null_distribution``.
        """
        pairs = {f"{i}-{j}": p for (i, j), p in self.pair_pvalues.items()}
        return self._as_dict(full) | {"pair_pvalues": pairs}

    def plot(self) -> "Figure":
        """Draw the null distribution and the members; return the matplotlib figure."""
        from ..plotting._overview import plot_overview

        return plot_overview(self)
