import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from sklearn_kscore import KernelDivergence
from sklearn_kscore.risks import Risk, get_risk

DENSITIES = ["gaussian", "histogram", "kde"]


def pooled(a, b):
    return np.vstack([a, b]), np.repeat([0, 1], [len(a), len(b)])


def normal_grid(n, mean, sd):
    return stats.norm.ppf((np.arange(n) + 0.5) / n, mean, sd)[:, None]


def true_divergence(risk, p, q):
    def integrand(x):
        total = p.pdf(x) + q.pdf(x)
        return total / 2 * get_risk(risk)(p.pdf(x) / total)

    return 0.5 - integrate.quad(integrand, -12, 14, limit=200)[0]


def test_mmd_is_equation_62(rng):
    a, b = rng.normal(size=(20, 3)), rng.normal(0.5, size=(35, 3))

    def mean_kernel(first, second):
        return np.mean(
            [np.exp(-0.3 * np.sum((u - v) ** 2)) for u in first for v in second]
        )

    expected = mean_kernel(a, a) - 2 * mean_kernel(a, b) + mean_kernel(b, b)
    model = KernelDivergence(measure="mmd", gamma=0.3).fit(*pooled(a, b))
    assert model.divergence_ == pytest.approx(expected, rel=1e-10)


def test_bkd_is_equation_75_with_widened_variances(rng):
    X, y = pooled(rng.normal(size=(20, 3)), rng.normal(0, 2, size=(35, 3)))
    K, w = rbf_kernel(X, gamma=0.3), np.where(y, 1 / 35, -1 / 20)
    z, centring = K @ w / np.sqrt(w @ K @ w), np.eye(55) - 1 / 55
    floor = np.trace(centring @ K @ centring) / 55**2
    v0, v1 = z[:20].var() + floor, z[20:].var() + floor
    distance = np.log((v0 / v1 + v1 / v0 + 2) / 4) / 4 + (w @ z) ** 2 / (v0 + v1) / 4
    model = KernelDivergence("means", measure="bkd", gamma=0.3).fit(X, y)
    assert model.kernel_score_ == pytest.approx(np.exp(-distance) / 2)
    assert model.divergence_ == pytest.approx(0.5 - np.exp(-distance) / 2)


@pytest.mark.parametrize(
    ("params", "risk", "tolerance"),
    [
        ({"measure": "bkd"}, "exp", 5e-4),
        ({"risk": "poly-4"}, "poly-4", 5e-4),
        ({"risk": "log"}, "log", 5e-4),
        ({"density": "histogram"}, "poly-4", 0.006),
    ],
)
def test_two_gaussians_match_the_integral_at_unequal_sizes(params, risk, tolerance):
    X, y = pooled(normal_grid(1000, 0, 1), normal_grid(2500, 1.5, 2))
    expected = true_divergence(risk, stats.norm(0, 1), stats.norm(1.5, 2))
    model = KernelDivergence("means", kernel="linear", **params).fit(X, y)
    assert model.divergence_ == pytest.approx(expected, abs=tolerance)


def test_kde_matches_the_integral_of_the_blurred_gaussians():
    X, y = pooled(normal_grid(1000, 0, 1), normal_grid(2500, 1.5, 2))
    p, q = stats.norm(0, 1), stats.norm(1.5, 2)
    # Silverman's kernel adds (4 / 3n)^(2/5) of a sample's variance to it.
    wide_p = stats.norm(0, np.sqrt(1 + (4 / 3000) ** 0.4))
    wide_q = stats.norm(1.5, 2 * np.sqrt(1 + (4 / 7500) ** 0.4))

    def integrand(x):
        eta = wide_p.pdf(x) / (wide_p.pdf(x) + wide_q.pdf(x))
        return (p.pdf(x) + q.pdf(x)) / 2 * get_risk("poly-4")(eta)

    expected = 0.5 - integrate.quad(integrand, -12, 14, limit=200)[0]
    model = KernelDivergence("means", kernel="linear", density="kde").fit(X, y)
    assert model.divergence_ == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("density", DENSITIES)
def test_probability_is_the_share_of_the_densities(density):
    X, y = pooled(normal_grid(800, 0, 1), normal_grid(2000, 1, 1))
    model = KernelDivergence("means", kernel="linear", density=density).fit(X, y)
    x = np.linspace(-1, 2, 7)
    expected = stats.norm.pdf(x, 1) / (stats.norm.pdf(x) + stats.norm.pdf(x, 1))
    assert_allclose(model.predict_proba(x[:, None])[:, 1], expected, atol=0.05)
    assert np.isfinite(model.decision_function([[-1e6], [1e6]])).all()


@given(
    seed=st.integers(0, 1000),
    shift=st.floats(-1e5, 1e5),
    direction=st.sampled_from(["means", "fisher", "svm"]),
    measure=st.sampled_from(["kd", "bkd", "mmd"]),
    density=st.sampled_from(DENSITIES),
    kernel=st.sampled_from(["rbf", "laplacian", "linear"]),
)
def test_order_swap_and_shift_change_nothing(
    seed, shift, direction, measure, density, kernel
):
    rng = np.random.default_rng(seed)
    X, y = pooled(rng.normal(size=(12, 3)), rng.normal(1, 2, size=(17, 3)))
    model = KernelDivergence(direction, measure=measure, density=density, kernel=kernel)
    expected = pytest.approx(
        model.fit(X, y).divergence_, rel=1e-4 if direction == "svm" else 1e-7
    )
    order = rng.permutation(29)
    assert model.fit(X[order], y[order]).divergence_ == expected
    assert model.fit(X, 1 - y).divergence_ == expected
    assert model.fit(X + shift, y).divergence_ == expected


@pytest.mark.parametrize("direction", ["means", "fisher", "svm"])
@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("measure", ["kd", "bkd", "mmd"])
def test_identical_samples_have_no_divergence(rng, direction, density, measure):
    model = KernelDivergence(direction, measure=measure, density=density)
    for a in rng.normal(size=(15, 2)), np.ones((15, 2)):
        assert model.fit(*pooled(a, a[::-1])).divergence_ == pytest.approx(0, abs=1e-12)
        assert_allclose(model.predict_proba(a), 0.5)


def test_score_is_half_less_the_balanced_loss(rng):
    X, y = pooled(rng.normal(size=(30, 2)), rng.normal(1, size=(70, 2)))
    model = KernelDivergence(risk="ls").fit(X, y)
    errors = 2 * (model.predict_proba(X + 0.1)[:, 1] - y) ** 2
    assert model.score(X + 0.1, y) == pytest.approx(
        0.5 - errors[:30].mean() / 2 - errors[30:].mean() / 2
    )
    weights = rng.integers(3, size=100)
    repeated = model.score(X.repeat(weights, axis=0), y.repeat(weights))
    assert model.score(X, y, sample_weight=weights) == pytest.approx(repeated)
    with pytest.raises(ValueError, match="none of 1"):
        model.score(X[:30], y[:30])
    with pytest.raises(ValueError, match="label 2"):
        model.score(X, y + 1)


def test_score_does_not_reward_overconfidence(rng):
    (X, y), new = (pooled(*rng.normal(size=(2, 200, 5))) for _ in range(2))
    narrow = KernelDivergence("means", gamma=5).fit(X, y)
    assert narrow.divergence_ > 0.25  # although the true one is 0
    assert narrow.score(*new) < 0.01


def test_default_grid_search_finds_a_sensible_bandwidth(rng):
    X, y = pooled(rng.normal(size=(150, 3)), rng.normal(0, 2, size=(150, 3)))
    search = GridSearchCV(KernelDivergence(), {"gamma": np.logspace(-5, 3, 9)}).fit(
        X, y
    )
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert 0.01 <= search.best_params_["gamma"] <= 1


def test_users_risk_works_as_a_name_does(rng):
    class Squares(Risk):
        def __call__(self, eta):
            return 2 * eta * (1 - eta)

        def derivative(self, eta):
            return 2 - 4 * eta

    X, y = pooled(rng.normal(size=(30, 2)), rng.normal(1, size=(30, 2)))
    own, named = (KernelDivergence(risk=risk).fit(X, y) for risk in (Squares(), "ls"))
    assert own.divergence_ == pytest.approx(named.divergence_)
    assert own.score(X, y) == pytest.approx(named.score(X, y))


@pytest.mark.parametrize("name", ["measure", "density", "risk"])
def test_wrong_name_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} .* got 'nope'"):
        KernelDivergence(**{name: "nope"}).fit([[0], [1]], [0, 1])
