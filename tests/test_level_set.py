import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity, NearestNeighbors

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


@pytest.mark.slow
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


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.poisson(2, size=(n, 3)),
        lambda rng, n: rng.random((n, 9)) < 0.3,
        lambda rng, n: rng.random((n, 40)) < 0.05,
        lambda rng, n: rng.normal(size=(n, 4)) * (rng.random((n, 1)) < 0.4),
        lambda rng, n: rng.standard_cauchy(size=(n, 3)),
    ],
    ids=["counts", "few flags", "many flags", "mostly zero", "heavy tails"],
)
def test_mass_is_covered_with_ties_and_heavy_tails(draw, rng):
    fits = (DensityLevelSet().fit(draw(rng, 500)) for _ in range(8))
    covered = [np.mean(model.predict(draw(rng, 1000)) == 1) for model in fits]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("d", [2, 10])
def test_repeated_records_do_not_shrink_the_set(d, rng):
    tables = (np.repeat(rng.normal(size=(200, d)), 5, axis=0) for _ in range(8))
    covered = [
        np.mean(DensityLevelSet().fit(X).predict(rng.normal(size=(1000, d))) == 1)
        for X in tables
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("d", [2, 30])
def test_training_rows_are_outliers_as_often_as_new_ones(d, rng):
    labels = DensityLevelSet().fit_predict(rng.normal(size=(1000, d)))
    assert np.mean(labels == -1) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("n", "d"), [(20, 5), (20, 50), (50, 500)])
def test_mass_is_covered_from_few_rows(n, d, rng):
    fits = (DensityLevelSet().fit(rng.normal(size=(n, d))) for _ in range(60))
    covered = [np.mean(m.predict(rng.normal(size=(100, d))) == 1) for m in fits]
    # The level comes from n - 1 bumps and a new row gets n, so the set errs wide.
    assert 0.9 <= np.mean(covered) < n / (n + 1)


def test_point_mass_far_from_the_other_rows_is_inside(rng):
    X = np.r_[rng.normal(size=(380, 3)), np.full((21, 3), 9.0)]
    assert DensityLevelSet().fit(X).predict([[9, 9, 9]]) == [1]


@pytest.mark.parametrize(
    ("n", "d", "k", "tolerance"),
    [(300, 1, 95, 1e-9), (300, 8, 17, 1e-9), (2600, 5, 50, 0.01)],
)
def test_auto_is_the_kernel_estimate_at_a_third_of_the_neighbours_distance(
    n, d, k, tolerance, rng
):
    X, new = stats.zscore(rng.normal(size=(n, d))), rng.normal(size=(20, d))
    model = DensityLevelSet().fit(X)
    distances = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()[0][:, -1]
    expected = np.sqrt(np.mean(distances**2)) / 3
    assert model.bandwidth_ == pytest.approx(expected, rel=tolerance)
    # One leaf, since the tree's bounds lose digits where the density is low.
    oracle = KernelDensity(bandwidth=model.bandwidth_, leaf_size=n).fit(X)
    assert_allclose(model.score_samples(new), oracle.score_samples(new), atol=1e-6)


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_bandwidth_shrinks_while_the_rows_within_it_grow(d, is_discrete, rng):
    X = rng.random((3200, d))
    X = X.round() if is_discrete else X
    few, many = (DensityLevelSet().fit(X[:n]).bandwidth_ for n in (200, 3200))
    assert many < 0.9 * few
    assert 3200 * many**d > 200 * few**d


def test_gap_in_a_curve_among_many_columns_is_outside(rng):
    def circle(angles):
        return np.c_[np.cos(angles), np.sin(angles)] @ plane

    plane = rng.normal(size=(2, 20))
    model = DensityLevelSet().fit(circle(rng.uniform(0.3, 2 * np.pi - 0.3, 500)))
    assert model.predict(np.r_[circle([0.0]), np.zeros((1, 20))]).tolist() == [-1, -1]


def test_clusters_tighter_than_the_rounding_are_covered(rng):
    centres = rng.normal(size=(4, 3))
    X = centres[rng.integers(4, size=800)] + 1e-10 * rng.normal(size=(800, 3))
    model = DensityLevelSet().fit(X[:400])
    assert np.mean(model.predict(X[400:]) == 1) >= 0.9
    assert (model.predict(centres + 0.1) == -1).all()


@pytest.mark.parametrize("nu", ["auto", 0.5])
def test_density_is_in_the_users_units_and_integrates_to_nu(nu, rng):
    X = mixture(rng, 400) * 1000 + 1e9
    model = DensityLevelSet(nu=nu).fit(X)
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


@pytest.mark.slow
def test_level_and_excess_mass_match_the_normal_distribution(rng):
    level = stats.norm.pdf(1.5)
    model = DensityLevelSet(level=level).fit(rng.normal(size=(3000, 1)))
    assert model.predict([[-1.7], [-1.3], [1.3], [1.7]]).tolist() == [-1, 1, 1, -1]
    expected = 2 * stats.norm.cdf(1.5) - 1 - level * 3
    assert model.excess_mass(rng.normal(size=(20_000, 1))) == pytest.approx(
        expected, abs=0.015
    )


def test_nu_rises_until_the_level_is_below_the_truncation(rng):
    model = DensityLevelSet(level=0.3, bandwidth=0.25).fit(rng.normal(size=(1000, 1)))
    assert 0.5 < model.nu_ < 1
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


@pytest.mark.parametrize("n_wild", [1, 20])
def test_wild_cells_do_not_widen_the_set(n_wild, rng):
    X, new = rng.normal(size=(2, 500, 3))
    X[:n_wild, 0] = 99999
    region = DensityLevelSet().fit(X)
    assert region.predict([[0, 0, 0], [5, 0, 0], [500, 0, 0]]).tolist() == [1, -1, -1]
    assert np.mean(region.predict(new) == 1) == pytest.approx(0.9, abs=0.06)


def test_level_from_a_part_of_many_rows_covers_the_mass(rng):
    fitted = DensityLevelSet(mass=0.9).fit(rng.standard_t(4, size=(7000, 2)))
    covered = np.mean(fitted.predict(rng.standard_t(4, size=(7000, 2))) == 1)
    assert covered == pytest.approx(0.9, abs=0.02)  # three standard errors
