"""The ways of testing that several test files go through."""

from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from sklearn_kscore import DensityLevelSet, KernelDivergence, TwoSampleTest
from sklearn_kscore._sources.samples import Samples
from sklearn_kscore._two_sample.engine import run
from sklearn_kscore._two_sample.options import read_options
from sklearn_kscore._two_sample.plan import Planner

MMD, BKD = KernelDivergence(measure="mmd"), KernelDivergence(measure="bkd")
FROZEN = FrozenEstimator(LogisticRegression().fit([[0] * 4, [1] * 4], [0, 1]))
PATHS = {
    "panel": {},
    "mmd": {"estimator": MMD},
    "fisher-kde": {"estimator": KernelDivergence("fisher", density="kde")},
    "svm": {"estimator": KernelDivergence("svm")},
    "pair": {"estimator": [MMD, BKD]},
    "neighbors": {"estimator": [MMD, BKD], "combine": "nearest-neighbor"},
    "panel-neighbors": {"combine": "nearest-neighbor"},
    "level-set": {"estimator": [MMD, BKD], "combine": DensityLevelSet()},
    "panel-level-set": {"combine": DensityLevelSet()},
    "forest": {"estimator": [MMD, BKD], "combine": IsolationForest(n_estimators=10)},
    "one-class": {"estimator": [MMD, BKD], "combine": OneClassSVM()},
    "selector": {
        "estimator": make_pipeline(SelectKBest(k=1), KernelDivergence("means"))
    },
    "classifier": {"estimator": LogisticRegression()},
    "seedless": {"estimator": RandomForestClassifier(5)},
    "search": {
        "estimator": GridSearchCV(KernelDivergence(), {"gamma": [0.1, 1]}, cv=2)
    },
    "frozen": {"estimator": FROZEN},
    "split": {"estimator": [MMD, BKD], "test_size": 0.4},
    "split-panel": {"test_size": 0.4},
    "landmarks": {"n_landmarks": 10},
    "one-landmark": {"n_landmarks": 1},
    "mmd-landmarks": {"estimator": MMD, "n_landmarks": 10},
}


def planner(samples, groups=None, strata=None, sample_weight=None, **options):
    defaults = TwoSampleTest().get_params()
    options = read_options(**defaults | options)
    return Planner(
        Samples.from_tables(samples, groups, strata, 0, weights=sample_weight), options
    )


def pvalue(*arguments, **options):
    """Return the verdict alone, which takes a fraction of the time."""
    made = planner(*arguments, **{"n_resamples": 19} | options)
    return run(made.plan(), made.options).pvalue
