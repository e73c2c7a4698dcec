"""Do two samples differ, by how much, and in which columns?"""

from . import risks
from ._divergence import KernelDivergence
from ._projection import KernelProjection
from ._two_sample.estimator import TwoSampleTest
from ._two_sample.functions import k_sample_test, two_sample_test
from ._two_sample.result import KSampleResult, TwoSampleResult

__version__ = "0.1.0"

__all__ = [
    "KSampleResult",
    "KernelDivergence",
    "KernelProjection",
    "TwoSampleResult",
    "TwoSampleTest",
    "k_sample_test",
    "risks",
    "two_sample_test",
]
