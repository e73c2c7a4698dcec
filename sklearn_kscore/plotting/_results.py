"""The base of all displays, and the displays of a test's result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from .._input.arguments.parameters import check_integer
from .._report.drawing.axes import pyplot, set_title, trim
from .._report.drawing.findings import draw_finding
from .._report.drawing.overviews import draw_columns, draw_members, draw_null
from .._report.findings.finding import Finding
from .._two_sample.estimator import TwoSampleTest
from .._two_sample.result import KSampleResult, TwoSampleResult, leading_columns
from .._typing import Bools, Floats


class Display(ABC):
    """Holds numbers, and draws them on request."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored numbers, and set ``ax_`` and ``figure_``.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            The display.
        """
        self.ax_ = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        trim(self.ax_)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


def check_type(name: str, value: object, *types: type) -> None:
    """Raise unless a display can be made from `value`."""
    if not isinstance(value, types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise TypeError(f"{name} must be a {wanted}; got {type(value).__name__}.")


@dataclass(kw_only=True, eq=False, repr=False)
class FindingDisplay(Display):
    """Both samples in the one or two columns of a finding, with its rows marked.

    The bins at the two ends of a number's axis hold all values beyond them.

    Parameters
    ----------
    finding : Finding
        It holds the binned counts, so no rows are needed.
    """

    finding: Finding

    @classmethod
    def from_finding(cls, finding: Finding, *, ax: Any = None) -> Self:
        """Draw one of a result's findings.

        Parameters
        ----------
        finding : Finding
            Such as ``result.findings[0]``.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        Display
            The drawn display, with ``ax_`` and ``figure_``.
        """
        check_type("finding", finding, Finding)
        return cls(finding=finding).plot(ax)

    def _draw(self, ax: Any) -> None:
        if not self.finding._picture:
            raise ValueError(f"A finding of kind {self.finding.kind!r} has no picture.")
        draw_finding(ax, **self.finding._picture)
        set_title(ax, self.finding.description)


class _TestDisplay(Display):
    # The attributes that `from_result` takes from a result, under the same names.
    _taken: ClassVar[tuple[str, ...]]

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
        return cls(**{name: getattr(result, name) for name in cls._taken}).plot(ax)


@dataclass(kw_only=True, eq=False, repr=False)
class NullDistributionDisplay(_TestDisplay):
    """The statistic under shuffled labels, with the observed value.

    Parameters
    ----------
    null_distribution : ndarray of shape (n_resamples,)
        The statistic under the other labelings.
    statistic, pvalue, alpha : float
        The observed statistic, its p-value, and the level of the test.
    """

    null_distribution: Floats
    statistic: float
    pvalue: float
    alpha: float

    _taken = "null_distribution", "statistic", "pvalue", "alpha"

    def _draw(self, ax: Any) -> None:
        draw_null(ax, self.null_distribution, self.statistic, self.pvalue, self.alpha)


@dataclass(kw_only=True, eq=False, repr=False)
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

    member_pvalues: dict[str, float]
    alpha: float
    reject: bool

    _taken = "member_pvalues", "alpha", "reject"

    def _draw(self, ax: Any) -> None:
        draw_members(ax, self.member_pvalues, self.alpha, self.reject)


@dataclass(kw_only=True, eq=False, repr=False)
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

    feature_names: Sequence[str]
    scores: Floats
    pvalues: Floats
    moved: Bools
    alpha: float

    @classmethod
    def from_result(  # type: ignore[override]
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
