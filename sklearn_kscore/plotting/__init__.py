"""Displays in scikit-learn's style. Drawing needs matplotlib; importing does not."""

from ._finding import FindingDisplay
from ._level_set import LevelSetDisplay
from ._projection import ProjectionDisplay
from ._ranking import RankingDisplay
from ._risks import RiskCurveDisplay
from ._test import FeatureDisplay, MemberDisplay, NullDistributionDisplay

__all__ = [
    "FeatureDisplay",
    "FindingDisplay",
    "LevelSetDisplay",
    "MemberDisplay",
    "NullDistributionDisplay",
    "ProjectionDisplay",
    "RankingDisplay",
    "RiskCurveDisplay",
]
