"""Displays of a test's result."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from .._input.arguments.parameters import check_integer
from .._report.drawing.verdict import draw_columns, draw_members, draw_null
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.result import KSampleResult, TwoSampleResult, leading_columns
from .._typing import Bools, Floats
from ._base import Display, check_type


class _TestDisplay(Display):
    @classmethod
    def from_estimator(
        cls, estimator: TwoSampleTest, *, ax: Any = None, **options: Any
    ) -> Self:
        """Draw a fitted test.

        Parameters
        ----------
        estimator : TwoSampleTest
            The fitted test.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options
            Further arguments of ``from_result``.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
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
        """Draw the result of either test function.

        Parameters
        ----------
        result : TwoSampleResult or KSampleResult
            The result.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("result", result, TwoSampleResult, KSampleResult)
        return cls(
            null_distribution=result.null_distribution,
            statistic=result.statistic,
            pvalue=result.pvalue,
            alpha=result.alpha,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        draw_null(ax, self.null_distribution, self.statistic, self.pvalue, self.alpha)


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
        """Draw the result of either test function.

        Parameters
        ----------
        result : TwoSampleResult or KSampleResult
            The result.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("result", result, TwoSampleResult, KSampleResult)
        return cls(
            member_pvalues=result.member_pvalues,
            alpha=result.alpha,
            reject=result.reject,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        draw_members(ax, self.member_pvalues, self.alpha, self.reject)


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
        """Draw the columns that stand out most.

        Parameters
        ----------
        result : TwoSampleResult
            The result.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        max_features : int, default=12
            How many columns to show.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("result", result, TwoSampleResult)
        count = check_integer("max_features", max_features, 1)
        return cls(**leading_columns(result, count)).plot(ax)

    def _draw(self, ax: Any) -> None:
        draw_columns(
            ax, self.feature_names, self.scores, self.pvalues, self.moved, self.alpha
        )
