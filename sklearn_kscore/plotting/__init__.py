"""Displays in scikit-learn's style. Drawing needs matplotlib; importing does not."""

from ._estimators import (
    LevelSetDisplay,
    ProjectionDisplay,
    RankingDisplay,
    RiskCurveDisplay,
)
from ._results import (
    FeatureDisplay,
    FindingDisplay,
    MemberDisplay,
    NullDistributionDisplay,
)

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
