"""scikit-learn's own checks, on every estimator."""

import pyarrow as pa
import pytest
from sklearn import __version__
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks as checks

from sklearn_kscore import (
    DensityLevelSet,
    DriftMonitor,
    KernelDivergence,
    KernelProjection,
    LearnedKernelClassifier,
    LearnedKernelRegressor,
    MinimumRiskSelector,
    ShrinkingBandwidthClassifier,
    TwoSampleTest,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DEFAULTS = [
    KernelProjection(),
    KernelDivergence(),
    LearnedKernelClassifier(),
    LearnedKernelRegressor(),
    TwoSampleTest(n_resamples=19),
    MinimumRiskSelector(k=2),
    DensityLevelSet(),
    ShrinkingBandwidthClassifier(),
]
VARIANTS = [
    DriftMonitor(1),
    KernelProjection("fisher", n_landmarks=8),
    KernelProjection("svm", kernel="precomputed"),
    KernelProjection("means"),
    KernelDivergence("means"),
    KernelDivergence("fisher", density="kde"),
    KernelDivergence("svm", density="histogram", kernel="laplacian"),
    KernelDivergence(kernel="precomputed"),
    TwoSampleTest(KernelDivergence(), n_resamples=19),
    TwoSampleTest(LogisticRegression(), n_resamples=19),
    MinimumRiskSelector(k=2, strategy="joint", binning="uniform"),
    ShrinkingBandwidthClassifier("logistic"),
]


def expected_failures(estimator):
    failures, reason = {}, None
    if isinstance(estimator, KernelDivergence) and estimator.kernel == "precomputed":
        failures["check_decision_proba_consistency"] = "It passes a non-square matrix."
        failures["check_classifiers_one_label_sample_weights"] = "Its kernel is random."
    if isinstance(estimator, TwoSampleTest):
        reason = "A test's weights correct for sampling, and are no counts."
        if isinstance(estimator.estimator, LogisticRegression):
            refusal = "Weights are refused with a user's own classifier."
            failures["check_sample_weights_not_overwritten"] = refusal
    elif getattr(estimator, "n_landmarks", None) == 8:
        reason = "Landmarks are random rows, so repeating rows draws other ones."
    elif getattr(estimator, "direction", None) == "svm":
        reason = "The solver's tolerance is wider than the check's."
    elif isinstance(estimator, KernelDivergence) and __version__.startswith("1.6."):
        reason = "That release's check merges other classes in each of its two fits."
    for kind in ("dense", "sparse") if reason else ():
        failures[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    return failures


@pytest.mark.usefixtures("few_trees")
@checks.parametrize_with_checks(
    DEFAULTS + VARIANTS, expected_failed_checks=expected_failures
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", DEFAULTS, ids=repr)
def test_column_names(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_record_batch_is_not_read_by_position(rng):
    a, b = rng.normal(size=(2, 50))
    selector = MinimumRiskSelector(1).fit(pa.record_batch({"a": a, "b": b}), a > 0)
    with pytest.raises(ValueError, match="feature names should match"):
        selector.transform(pa.record_batch({"b": b, "a": a}))


@pytest.mark.parametrize("transformer", [KernelProjection(), MinimumRiskSelector(k=2)])
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_output_names(transformer, check):
    check(type(transformer).__name__, transformer)
