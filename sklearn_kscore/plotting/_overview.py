"""A result's displays in one figure."""

from typing import TYPE_CHECKING, cast

from .._two_sample.explain.words import as_text, k_sample_lines, two_sample_lines
from .._two_sample.result import KSampleResult, TwoSampleResult
from ._base import pyplot
from ._projection import ProjectionDisplay
from ._test import FeatureDisplay, MemberDisplay, NullDistributionDisplay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_overview(result: TwoSampleResult | KSampleResult) -> "Figure":
    """Draw every display that applies, under the verdict."""
    if isinstance(result, KSampleResult):
        figure, (null, members) = pyplot().subplots(
            1, 2, figsize=(11, 4.5), layout="constrained"
        )
        verdict = k_sample_lines(result)[0]
    else:
        figure, ((null, scores), (members, columns)) = pyplot().subplots(
            2, 2, figsize=(11, 7.5), height_ratios=(2, 3), layout="constrained"
        )
        verdict = two_sample_lines(result)[0]
        ProjectionDisplay.from_result(result, ax=scores)
        low, high = result.effect_size_interval
        scores.set_title(
            f"How much? Effect size {result.effect_size:.2f} ({low:.2f} to {high:.2f})"
        )
        FeatureDisplay.from_result(result, ax=columns)
        columns.set_visible(len(result.feature_names) > 0)
    NullDistributionDisplay.from_result(result, ax=null)
    MemberDisplay.from_result(result, ax=members)
    figure.suptitle(as_text([verdict]), fontweight="bold")
    return cast("Figure", figure)
