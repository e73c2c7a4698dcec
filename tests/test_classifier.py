import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_kscore import ShrinkingBandwidthClassifier

pytestmark = pytest.mark.filterwarnings("error")
LOSSES = {
    "hinge": lambda u: np.maximum(1 - u, 0),
    "squared_hinge": lambda u: np.maximum(1 - u, 0) ** 2,
    "logistic": lambda u: np.log1p(np.exp(-u)),
    "exponential": lambda u: np.exp(-u),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", [0.001, 0.05])
def test_solution_minimises_the_papers_objective(loss, penalty, rng):
    n = 20
    signs = np.resize([1, -1], n)
    X = rng.normal(size=(n, 2)) + 0.5 * signs[:, None]
    K = stats.norm.pdf(X[:, None] - X, scale=0.6).prod(axis=2)
    # With f = root @ v, the squared norm is v @ v. The hinge gets slack variables.
    root = np.linalg.cholesky(K)
    margins = signs[:, None] * root
    if loss == "hinge":
        best = optimize.minimize(
            lambda v: v[n:].mean() + penalty * v[:n] @ v[:n],
            np.r_[np.zeros(n), np.ones(n)],
            method="SLSQP",
            bounds=[(None, None)] * n + [(0, None)] * n,
            constraints=optimize.LinearConstraint(np.c_[margins, np.eye(n)], 1),
            options={"ftol": 1e-14, "maxiter": 1000},
        )
    else:
        best = optimize.minimize(
            lambda v: LOSSES[loss](margins @ v).mean() + penalty * v @ v,
            np.zeros(n),
            tol=1e-9,
        )
    model = ShrinkingBandwidthClassifier(loss, regularization=penalty, bandwidth=0.6)
    assert_allclose(
        model.fit(X, signs).decision_function(X), root @ best.x[:n], atol=2e-3
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_output_tends_to_the_papers_limit(loss, rng):
    X = rng.uniform(0, 2, size=(3000, 1))  # density 1/2
    y = rng.random(3000) < 0.8
    model = ShrinkingBandwidthClassifier(loss, regularization=0.5, bandwidth=0.05).fit(
        X, y
    )
    limit = 0.6 * 0.5 / (2 * 0.5) if loss == "hinge" else 0.6 * 0.5 / (0.5 + 0.5)
    assert model.decision_function(
        np.linspace(0.3, 1.7, 50)[:, None]
    ).mean() == pytest.approx(limit, abs=0.03)


def test_auto_holds_lambda_fixed_while_the_bandwidth_shrinks(rng):
    small, large = (
        ShrinkingBandwidthClassifier().fit(
            stats.zscore(rng.normal(size=(n, 2))), np.arange(n) % 2
        )
        for n in (100, 800)
    )
    assert large.regularization_ == pytest.approx(small.regularization_)
    assert small.bandwidth_ == pytest.approx(np.sqrt(2))
    assert large.bandwidth_ == pytest.approx(np.sqrt(2) * 8 ** (-1 / 6))
    # Lambda is 1 / (2 n C) over the kernel's integral, 2 pi sigma^2, with C = 4.
    assert small.regularization_ == pytest.approx(1 / (2 * 100 * 4) / (4 * np.pi))


def test_fitted_constants_give_the_same_fit_when_passed(rng):
    X = rng.normal(size=(150, 3)) * [1, 2, 3]
    y = X[:, 0] + rng.normal(size=150) > 0
    auto = ShrinkingBandwidthClassifier("logistic").fit(X, y)
    explicit = ShrinkingBandwidthClassifier(
        "logistic", regularization=auto.regularization_, bandwidth=auto.bandwidth_
    ).fit(scaled := X / X.std(axis=0), y)
    assert_allclose(auto.scale_, X.std(axis=0))
    assert_allclose(
        explicit.decision_function(scaled), auto.decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_error_is_near_the_bayes_risk(loss, rng):
    def draw(n):
        corners = rng.choice([-1, 1], size=(n, 2))
        return corners + rng.normal(size=(n, 2)), corners.prod(axis=1)

    wrong_side = stats.norm.cdf(-1)
    accuracy = ShrinkingBandwidthClassifier(loss).fit(*draw(2000)).score(*draw(20_000))
    assert 1 - accuracy == pytest.approx(2 * wrong_side * (1 - wrong_side), abs=0.02)


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_accuracy_is_near_that_of_svc(load):
    ours, svc = (
        cross_val_score(
            make_pipeline(StandardScaler(), model), *load(return_X_y=True), cv=3
        ).mean()
        for model in (ShrinkingBandwidthClassifier(), SVC())
    )
    assert ours >= svc - 0.03


def test_limits_are_explained(rng):
    with pytest.raises(ValueError, match=r"at most 20,000 rows.*subsample"):
        ShrinkingBandwidthClassifier().fit(np.zeros((20_001, 1)), np.arange(20_001) % 2)
    with pytest.raises(ValueError, match="units of a density"):
        ShrinkingBandwidthClassifier(regularization=1.0).fit(
            rng.normal(size=(10, 500)), [0, 1] * 5
        )


@pytest.mark.parametrize(
    "params", [{"loss": "huber"}, {"regularization": 0}, {"bandwidth": -1}]
)
def test_bad_parameter_is_named(params):
    ((name, value),) = params.items()
    with pytest.raises(ValueError, match=f"{name} must .* got {value!r}"):
        ShrinkingBandwidthClassifier(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_lean_kernel_gives_the_whole_ones_answer(rng, monkeypatch, loss):
    X = rng.normal(size=(900, 3))
    y = X[:, 0] ** 2 + rng.normal(size=900) > 1
    expected = ShrinkingBandwidthClassifier(loss).fit(X, y).decision_function(X)
    monkeypatch.setattr("sklearn_kscore._limits.EXACT_ROWS", 0)
    found = ShrinkingBandwidthClassifier(loss).fit(X, y).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("wild", [0.0, 99999.0])
def test_units_and_a_wild_cell_do_not_matter(wild, rng):
    X = rng.normal(size=(600, 3))
    y = X[:, 0] > 0
    X[0, 0] += wild
    X *= [1, 1000, 1e-200]
    assert (
        ShrinkingBandwidthClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:])
        > 0.93
    )
