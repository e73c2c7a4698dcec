"""Displays of a test's result."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._input.parameters import check_integer
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.explain.words import format_pvalue
from .._two_sample.result import KSampleResult, TwoSampleResult
from .._typing import Bools, Floats
from ._base import MARKED, PLAIN, Display, check_type, draw_bars, draw_legend


class _TestDisplay(Display):
    @classmethod
    def from_estimator(
        cls, estimator: TwoSampleTest, *, ax: Any = None, **options: Any
    ) -> Self:
        """Draw a fitted :class:`.TwoSampleTest`. Options go to ``from_result``."""
        check_type("estimator", estimator, TwoSampleTest)
        check_is_fitted(estimator)
        return cls.from_result(estimator.result_, ax=ax, **options)

    @classmethod
    @abstractmethod
    def from_result(cls, result: Any, *, ax: Any = None) -> Self: ...


class NullDistributionDisplay(_TestDisplay):
    """The statistic under shuffled labels, with the observed value.

    Parameters
    ----------
    null_distribution : ndarray of shape (n_resamples,)
        The statistic under the other labelings.
    statistic, pvalue, alpha : float
        The observed statistic, its p-value, and the level of the test.
    """

    def __init__(
        self,
        *,
        null_distribution: Floats,
        statistic: float,
        pvalue: float,
        alpha: float,
    ) -> None:
        self.null_distribution = null_distribution
        self.statistic, self.pvalue, self.alpha = statistic, pvalue, alpha

    @classmethod
    def from_result(
        cls, result: TwoSampleResult | KSampleResult, *, ax: Any = None
    ) -> Self:
        """Draw the result of either test function."""
        check_type("result", result, TwoSampleResult, KSampleResult)
        return cls(
            null_distribution=result.null_distribution,
            statistic=result.statistic,
            pvalue=result.pvalue,
            alpha=result.alpha,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        null = self.null_distribution
        low, high = (null.min(), null.max()) if len(null) else (self.statistic,) * 2
        span = high - low if high - low > 1e-9 * abs(high) else max(abs(high), 1.0)
        bars = ax.hist(null, np.linspace(low, low + span, 41), color=PLAIN)[2]
        # A far value would squeeze the histogram into a line.
        is_far = bool(self.statistic > high + 3 * span)
        line = ax.axvline(
            high + span / 2 if is_far else self.statistic,
            color=MARKED,
            linestyle="--" if is_far else "-",
        )
        observed = f"observed: {self.statistic:.3g}" + is_far * ", off the scale"
        draw_legend(ax, [bars[0], line], ["labels shuffled", observed])
        ax.set_ylim(top=1.3 * ax.get_ylim()[1])
        title = f"Could it be chance? p = {format_pvalue(self.pvalue, self.alpha)}"
        ax.set(xlabel="Statistic", ylabel="Labelings", title=title)


class MemberDisplay(_TestDisplay):
    """Each member's own p-value, which shows the kind of difference.

    Parameters
    ----------
    member_pvalues : dict of str to float
        The unadjusted p-values.
    alpha : float
        The level of the test.
    reject : bool
        The verdict. Members are only highlighted if it is true.
    """

    def __init__(
        self, *, member_pvalues: dict[str, float], alpha: float, reject: bool
    ) -> None:
        self.member_pvalues, self.alpha, self.reject = member_pvalues, alpha, reject

    @classmethod
    def from_result(
        cls, result: TwoSampleResult | KSampleResult, *, ax: Any = None
    ) -> Self:
        """Draw the result of either test function."""
        check_type("result", result, TwoSampleResult, KSampleResult)
        return cls(
            member_pvalues=result.member_pvalues,
            alpha=result.alpha,
            reject=result.reject,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        names = sorted(self.member_pvalues, key=self.member_pvalues.__getitem__)
        pvalues = np.array([self.member_pvalues[name] for name in names])
        draw_bars(ax, names, -np.log10(pvalues), (pvalues <= self.alpha) & self.reject)
        ax.axvline(-np.log10(self.alpha), color="black", linestyle=":", linewidth=1)
        ticks = np.arange(np.ceil(-np.log10(min(pvalues.min(), self.alpha))) + 1)
        ax.set_xticks(ticks, [f"{10**-tick:g}" for tick in ticks])
        ax.tick_params(axis="y", labelsize="small")
        ax.set(xlabel="p-value, not adjusted", title="What kind of difference?")


class FeatureDisplay(_TestDisplay):
    """The columns that moved most, with their adjusted p-values.

    Parameters
    ----------
    feature_names : sequence of str
        The columns to show, from the top.
    scores, pvalues : ndarray
        Their divergences and p-values.
    moved : ndarray of bool
        Which to highlight.
    alpha : float
        The level of the test.
    """

    def __init__(
        self,
        *,
        feature_names: Sequence[str],
        scores: Floats,
        pvalues: Floats,
        moved: Bools,
        alpha: float,
    ) -> None:
        self.feature_names, self.scores, self.pvalues = feature_names, scores, pvalues
        self.moved, self.alpha = moved, alpha

    @classmethod
    def from_result(
        cls, result: TwoSampleResult, *, ax: Any = None, max_features: int = 12
    ) -> Self:
        """Draw the `max_features` columns with the strongest evidence."""
        check_type("result", result, TwoSampleResult)
        order = result._columns_by_evidence()
        order = order[: check_integer("max_features", max_features, 1)]
        return cls(
            feature_names=result.feature_names[order].tolist(),
            scores=result.feature_scores[order],
            pvalues=result.feature_pvalues[order],
            moved=(result.feature_pvalues[order] <= result.alpha) & result.reject,
            alpha=result.alpha,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        bars = draw_bars(ax, self.feature_names, self.scores, self.moved)
        labels = [f"p = {format_pvalue(p, self.alpha)}" for p in self.pvalues]
        ax.bar_label(bars, labels, padding=3, fontsize="small")
        ax.set_xlim(0, 1.3 * max(self.scores.max(initial=0), 0.01))
        ax.set(xlabel="Divergence of the column (0 to 0.5)", title="Which columns?")
