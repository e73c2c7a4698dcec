"""Do two samples differ, by how much, and what changed?"""

from . import _compat, exceptions, metrics, risks
from ._classifier import ShrinkingBandwidthClassifier
from ._closeness.function import closeness_test
from ._closeness.result import ClosenessResult
from ._divergence import KernelDivergence
from ._experiments.independence import IndependenceResult, independence_test
from ._experiments.planning import SampleSizeResult, sample_size
from ._impact.function import shift_impact
from ._impact.result import ImpactResult
from ._impact.weights import importance_weights
from ._level_set import DensityLevelSet
from ._monitor.changes import Change
from ._monitor.estimator import DriftMonitor
from ._monitor.incidents import Incident
from ._monitor.report import DriftReport
from ._prediction import LearnedKernelClassifier, LearnedKernelRegressor
from ._projection import KernelProjection
from ._report.findings.finding import Finding
from ._selection import MinimumRiskSelector
from ._two_sample.estimator import TwoSampleTest
from ._two_sample.functions import k_sample_test, two_sample_test
from ._two_sample.result import KSampleResult, TwoSampleResult

_compat.paths.register()

__version__ = "0.4.0"

__all__ = [
    "Change",
    "ClosenessResult",
    "DensityLevelSet",
    "DriftMonitor",
    "DriftReport",
    "Finding",
    "ImpactResult",
    "Incident",
    "IndependenceResult",
    "KSampleResult",
    "KernelDivergence",
    "KernelProjection",
    "LearnedKernelClassifier",
    "LearnedKernelRegressor",
    "MinimumRiskSelector",
    "SampleSizeResult",
    "ShrinkingBandwidthClassifier",
    "TwoSampleResult",
    "TwoSampleTest",
    "closeness_test",
    "exceptions",
    "importance_weights",
    "independence_test",
    "k_sample_test",
    "metrics",
    "risks",
    "sample_size",
    "shift_impact",
    "two_sample_test",
]
