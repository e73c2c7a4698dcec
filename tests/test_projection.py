import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels, rbf_kernel
from sklearn.model_selection import ShuffleSplit, StratifiedKFold
from sklearn.svm import SVC

from sklearn_kscore import KernelProjection

DIRECTIONS = ["means", "fisher", "svm"]


@pytest.fixture
def data(rng):
    y = np.repeat([0, 1], [30, 50])
    return rng.normal(size=(80, 4)) @ rng.normal(size=(4, 4)) + y[:, None], y


def unit_projection(K, alpha):
    return K @ alpha / np.sqrt(alpha @ K @ alpha)


def contrast(y):
    return y / y.sum() - (1 - y) / (1 - y).sum()


@pytest.mark.parametrize("kernel", sorted(set(kernel_metrics()) - {"sigmoid"}))
def test_means_is_equation_70_for_every_kernel(data, kernel):
    X, y = np.abs(data[0]), data[1]
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.1)
    model = KernelProjection(kernel=kernel, gamma=0.1, cv=None)
    expected = unit_projection(K, contrast(y))
    assert_allclose(model.fit_transform(X, y)[:, 0], expected, atol=1e-9)
    assert_allclose(model.transform(X)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_second_class_lies_higher_even_if_the_kernel_is_indefinite(data, direction):
    X, y = data
    z = KernelProjection(direction, kernel="sigmoid").fit_transform(X, y)
    assert z[y == 1].mean() > z[y == 0].mean()


def test_fisher_solves_the_ridge_system(data):
    X, y = data
    K, centring = rbf_kernel(X, gamma=0.1), np.eye(80) - 1 / 80
    centred = centring @ K @ centring
    ridge = 0.3 * np.linalg.eigvalsh(centred).mean() * np.eye(80)
    expected = unit_projection(K, np.linalg.solve(centred + ridge, contrast(y)))
    model = KernelProjection("fisher", gamma=0.1, regularization=0.3, cv=None)
    got = model.fit_transform(X, y)
    assert_allclose(got[:, 0], expected, atol=1e-10)


def test_linear_fisher_is_linear_discriminant_analysis(data):
    X, y = data
    normal = LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    model = KernelProjection("fisher", kernel="linear", regularization=1e-6).fit(X, y)
    assert_allclose(
        model.transform(X)[:, 0], X @ normal / np.linalg.norm(normal), atol=1e-3
    )


def test_svm_is_svc_without_its_intercept(data):
    X, y = data
    svc = SVC(C=2, gamma=0.1, class_weight="balanced", tol=1e-8).fit(X, y)
    duals = svc.dual_coef_[0]
    norm = np.sqrt(duals @ rbf_kernel(svc.support_vectors_, gamma=0.1) @ duals)
    model = KernelProjection("svm", gamma=0.1, regularization=0.5).fit(X, y)
    expected = (svc.decision_function(X + 1) - svc.intercept_) / norm
    assert_allclose(model.transform(X + 1)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("n", [7, 8, 300])
@pytest.mark.parametrize(
    ("kernel", "metric"), [("rbf", "sqeuclidean"), ("laplacian", "cityblock")]
)
def test_median_bandwidth_ignores_copies(rng, kernel, metric, n):
    X = rng.normal(size=(n, 3)) + 1e6
    X[: n // 2] = X[0]
    distances = pdist(X, metric)
    gamma = KernelProjection("means", kernel=kernel).fit(X, np.arange(n) % 2).gamma_
    assert gamma == pytest.approx(1 / np.median(distances[distances > 0]))


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_named_callable_precomputed_and_sparse_agree(data, direction):
    X, y = data
    expected = KernelProjection(direction, gamma=0.2).fit(X, y).transform(X[:9])

    def by_hand(u, v, width):
        return np.exp(-np.sum((u - v) ** 2) / width)

    called = KernelProjection(direction, kernel=by_hand, kernel_params={"width": 5})
    given = KernelProjection(direction, kernel="precomputed").fit(
        rbf_kernel(X, gamma=0.2), y
    )
    thin = KernelProjection(direction, gamma=0.2).fit(sparse.csr_array(X), y)
    assert_allclose(called.fit(X, y).transform(X[:9]), expected, atol=1e-5)
    assert_allclose(
        given.transform(rbf_kernel(X[:9], X, gamma=0.2)), expected, atol=1e-5
    )
    assert_allclose(thin.transform(sparse.csr_array(X[:9])), expected, atol=1e-5)


def test_several_classes_are_each_against_the_rest():
    X, y = load_iris(return_X_y=True)
    together = (
        KernelProjection("fisher", cv=None)
        .set_output(transform="pandas")
        .fit_transform(X, y)
    )
    assert isinstance(together, pd.DataFrame)
    for label, name in enumerate(together):
        alone = KernelProjection("fisher", cv=None).fit_transform(X, y == label)
        assert_allclose(together[name], alone[:, 0], atol=1e-10)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_identical_samples_project_to_zero(data, direction):
    X = np.vstack([data[0], data[0][::-1]])
    assert not KernelProjection(direction).fit_transform(X, np.repeat([0, 1], 80)).any()


def test_cv_projects_each_row_from_the_other_folds(data):
    X, y = data
    model = KernelProjection("fisher", cv=StratifiedKFold(4))
    crossed = model.fit_transform(X, y)
    for train, test in StratifiedKFold(4).split(X, y):
        fold = KernelProjection("fisher").fit(X[train], y[train])
        assert_allclose(crossed[test], fold.transform(X[test]))
    assert_allclose(
        model.transform(X), KernelProjection("fisher", cv=None).fit_transform(X, y)
    )


@pytest.mark.parametrize("cv", ["auto", 5])
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_cv_removes_the_false_separation_of_wide_noise(direction, cv, rng):
    X, y = rng.normal(size=(200, 768)), np.arange(200) % 2
    assert (
        roc_auc_score(y, KernelProjection("means", cv=None).fit_transform(X, y)[:, 0])
        > 0.9
    )
    crossed = KernelProjection(direction, cv=cv, random_state=0).fit_transform(X, y)
    assert roc_auc_score(y, crossed[:, 0]) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_landmarks_approximate_the_exact_projection(rng, direction):
    y = np.arange(1200) % 2
    X = rng.normal(size=(1200, 2)) * (1 + y[:, None])
    exact = KernelProjection(direction, gamma=0.1, cv=None).fit_transform(X, y)
    model = KernelProjection(direction, gamma=0.1, n_landmarks=200, cv=None)
    assert np.mean((model.fit_transform(X, y) - exact) ** 2) < 0.01 * exact.var()


@pytest.mark.slow
def test_large_input_takes_landmarks_unasked_and_exact_is_refused(rng):
    y = np.arange(500_000) % 2
    X = rng.normal(size=(500_000, 1)) + y[:, None]
    z = KernelProjection("fisher").fit(X[:70_000], y[:70_000]).transform(X[-9000:])
    # The best AUC for a shift of 1 is Phi(1 / sqrt(2)).
    assert roc_auc_score(y[-9000:], z[:, 0]) == pytest.approx(0.760, abs=0.02)
    with pytest.raises(
        ValueError, match=r"500,000 rows needs .* GB.*n_landmarks='auto'"
    ):
        KernelProjection("means", n_landmarks=None).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"direction": "mean"}, "direction .* got 'mean'"),
        ({"kernel": "gauss"}, "kernel .* got 'gauss'"),
        ({"gamma": -1}, "gamma .* got -1"),
        ({"gamma": True}, "gamma .* got True"),
        ({"regularization": np.nan}, "regularization .* got nan"),
        ({"n_landmarks": -5}, "n_landmarks .* got -5"),
        ({"kernel_params": {"degre": 2}}, "takes no 'degre'"),
        ({"cv": 1}, "cv .* got 1"),
        ({"cv": ShuffleSplit()}, "every row exactly once"),
        ({"random_state": "x"}, "random_state .* got 'x'"),
        ({"kernel": "precomputed"}, r"square; got shape \(80, 4\)"),
    ],
)
def test_bad_parameter_is_named(data, params, message):
    with pytest.raises(ValueError, match=message):
        KernelProjection(**params).fit_transform(*data)


def test_bad_data_is_named(data, rng):
    X, y = data
    with pytest.raises(ValueError, match=r"1 class: \[7\]"):
        KernelProjection().fit(X, np.full(80, 7))
    with pytest.raises(ValueError, match="80 rows and y has 79"):
        KernelProjection().fit(X, y[1:])
    with pytest.raises(ValueError, match="infinity"):
        KernelProjection().fit(np.where(X > 2, np.inf, X), y)
    with pytest.raises(ValueError, match="overflow"):
        KernelProjection("means").fit(X * 1e200, y)
    with pytest.raises(ValueError, match="vanish when squared"):
        KernelProjection("means").fit(X * 1e-200, y)
    with pytest.raises(ValueError, match="symmetric"):
        KernelProjection(kernel="precomputed").fit(rng.random((80, 80)), y)


def test_model_neither_changes_nor_shares_the_callers_rows(data):
    X, y = data
    before = X.copy()
    model = KernelProjection("fisher").fit(X, y)
    assert np.array_equal(X, before)
    expected = model.transform(before)
    X[:] = 0
    assert_allclose(model.transform(before), expected)
