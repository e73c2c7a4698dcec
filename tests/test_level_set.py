import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.model_selection import GridSearchCV

from sklearn_kscore import DensityLevelSet

pytestmark = pytest.mark.filterwarnings("error")


def mixture(rng, n):
    return np.where(rng.random(n) < 0.5, rng.normal(-2, 0.6, n), rng.normal(1.5, 1, n))[
        :, None
    ]


def mixture_density(x):
    return (stats.norm.pdf(x, -2, 0.6) + stats.norm.pdf(x, 1.5, 1)) / 2


def test_solution_minimises_the_papers_objective(rng):
    X, n = mixture(rng, 25), 25
    model = DensityLevelSet(bandwidth=0.5, nu=0.6).fit(X)
    K, penalty = stats.norm.pdf(X - X.T, scale=0.5), model.truncation_ / 2
    # mean(max(0, 1 - f)) + lambda |f|^2, with slack variables for the hinge.
    best = optimize.minimize(
        lambda v: v[n:].mean() + penalty * v[:n] @ K @ v[:n],
        np.r_[np.zeros(n), np.ones(n)],
        jac=lambda v: np.r_[2 * penalty * K @ v[:n], np.full(n, 1 / n)],
        method="SLSQP",
        bounds=[(None, None)] * n + [(0, None)] * n,
        constraints=optimize.LinearConstraint(np.c_[K, np.eye(n)], 1),
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    assert_allclose(
        np.exp(model.score_samples(X)), 2 * penalty * K @ best.x[:n], atol=1e-4
    )


def test_estimate_approaches_the_truncated_density(rng):
    grid, errors = np.linspace(-6, 7, 500), []
    for n in 100, 4000:
        fits = [
            DensityLevelSet(bandwidth=0.8 * n**-0.2, nu=0.5).fit(mixture(rng, n))
            for _ in range(3)
        ]
        gaps = [
            np.exp(m.score_samples(grid[:, None]))
            - np.minimum(mixture_density(grid), m.truncation_)
            for m in fits
        ]
        errors.append(np.sqrt(13 * np.mean(np.square(gaps))))
    assert errors[1] < min(errors[0] / 2, 0.02)


@pytest.mark.parametrize("d", [1, 2, 5, 10])
@pytest.mark.parametrize(("mass", "tolerance"), [(0.9, 0.03), (0.5, 0.05)])
def test_mass_is_the_share_of_new_rows_covered(d, mass, tolerance, rng):
    fits = (DensityLevelSet(mass).fit(rng.normal(size=(500, d))) for _ in range(8))
    covered = [
        np.mean(model.predict(rng.normal(size=(1000, d))) == 1) for model in fits
    ]
    assert np.mean(covered) == pytest.approx(mass, abs=tolerance)


def test_density_is_in_the_users_units_and_integrates_to_nu(rng):
    X = mixture(rng, 400) * 1000 + 1e9
    model = DensityLevelSet().fit(X)
    grid = np.linspace(-9000, 9000, 3001)[:, None] + 1e9
    assert np.exp(model.score_samples(grid)).sum() * 6 == pytest.approx(
        model.nu_, rel=1e-4
    )
    assert model.level_ == pytest.approx(np.exp(model.offset_))
    assert model.level_ < model.truncation_


def test_units_and_constant_columns_do_not_matter(rng):
    X = rng.normal(size=(200, 2))
    odd = np.c_[X * [1e6, 1e-3], np.full(200, 0.1)]
    model = DensityLevelSet().fit(odd)
    assert_allclose(
        model.score_samples(odd),
        DensityLevelSet().fit(X).score_samples(X) - np.log(1e3),
        atol=1e-4,
    )
    assert model.predict([[0, 0, 0.1], [0, 0, 50]]).tolist() == [1, -1]


def test_level_and_excess_mass_match_the_normal_distribution(rng):
    level = stats.norm.pdf(1.5)
    model = DensityLevelSet(level=level).fit(rng.normal(size=(3000, 1)))
    assert model.predict([[-1.7], [-1.3], [1.3], [1.7]]).tolist() == [-1, 1, 1, -1]
    expected = 2 * stats.norm.cdf(1.5) - 1 - level * 3
    assert model.excess_mass(rng.normal(size=(20_000, 1))) == pytest.approx(
        expected, abs=0.015
    )


def test_nu_rises_until_the_level_is_below_the_truncation(rng):
    model = DensityLevelSet(level=0.3).fit(rng.normal(size=(1000, 1)))
    assert model.nu_ > 0.5
    assert model.truncation_ > 0.3


@pytest.mark.parametrize(
    "params",
    [
        {"level": 0.3, "nu": 0.5},
        {"mass": 0.2, "nu": 0.3},
        {"mass": 0.5, "nu": 0.75},
        {"level": 5.0},
    ],
)
def test_reaching_the_truncation_is_explained(params, rng):
    with pytest.raises(ValueError, match=r"reaches the truncation.*cut off at"):
        DensityLevelSet(**params).fit(rng.normal(size=(500, 1)))


@pytest.mark.parametrize("mass", [0.5, 0.9, 0.9999])
@pytest.mark.parametrize(
    "X", [[[0.0], [0.01], [0.02]], [[0.0], [1.0]], np.ones((5, 2)), np.eye(30)]
)
def test_few_or_equal_training_rows_are_not_all_outliers(mass, X):
    model = DensityLevelSet(mass).fit(X)
    assert np.mean(model.predict(X) == 1) >= min(mass, 0.66)


def test_500_columns_give_finite_log_densities(rng):
    X = rng.normal(size=(600, 500))
    model = DensityLevelSet().fit(X[:300])
    assert np.isfinite(model.score_samples(np.r_[X, 1000 * X])).all()
    assert np.mean(model.predict(X[300:]) == 1) == pytest.approx(0.9, abs=0.07)


def test_grid_search_avoids_both_extremes_of_bandwidth(rng):
    search = GridSearchCV(DensityLevelSet(), {"bandwidth": [0.003, 0.3, 30]})
    assert search.fit(mixture(rng, 300)).best_params_ == {"bandwidth": 0.3}


def test_fit_leaves_the_global_random_state_alone(rng):
    state = np.random.get_state()  # noqa: NPY002
    DensityLevelSet().fit(rng.normal(size=(20, 2)))
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match=r"at most 50,000 rows; got 50,001.*subsample"):
        DensityLevelSet().fit(np.zeros((50_001, 1)))


@pytest.mark.parametrize(
    "params",
    [{"mass": 1}, {"level": -1}, {"nu": 0}, {"nu": True}, {"bandwidth": "scott"}],
)
def test_bad_parameter_is_named(params):
    ((name, value),) = params.items()
    with pytest.raises(ValueError, match=f"{name} must .* got {value!r}"):
        DensityLevelSet(**params).fit([[0], [1]])
