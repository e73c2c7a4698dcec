import tracemalloc
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from level import assert_exact
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.compose import make_column_transformer

from sklearn_kscore import MinimumRiskSelector
from sklearn_kscore.exceptions import DataWarning
from sklearn_kscore.risks import get_risk

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def data(rng):
    """Columns that are continuous, tied, mostly zero, signed, and partly empty."""
    y = rng.integers(2, size=150)
    X = rng.normal(size=(150, 6)) + 0.6 * y[:, None]
    X[:, 1] = X[:, 1].round()
    X[:, 2] *= X[:, 2] > 1
    X[:, 3] *= np.abs(X[:, 3]) > 1
    X[rng.random(150) < 0.2, 4] = np.nan
    return X, y


def direct_risk(bins, y, risk="poly-4", smoothing=0):
    total = 0
    for cell in np.unique(bins):
        p, q = np.mean(bins[y == 1] == cell), np.mean(bins[y == 0] == cell)
        m = np.sum(bins == cell)
        total += (
            (p + q)
            / 2
            * get_risk(risk)(0.5 + (p / (p + q) - 0.5) * m / (m + 2 * smoothing))
        )
    return total


def fit(X, y, k=1, **params):
    return MinimumRiskSelector(k, **params).fit(X, y)


@pytest.mark.parametrize("risk", ["poly-4", "ls", "log", "exp", "zero-one"])
def test_uniform_bins_without_smoothing_are_the_papers(data, risk):
    X, y = np.delete(data[0], 4, axis=1), data[1]
    expected = [
        direct_risk(np.digitize(x, np.histogram_bin_edges(x, 10)[1:-1]), y, risk)
        for x in X.T
    ]
    selector = fit(X, y, risk=risk, binning="uniform", smoothing=0)
    assert_allclose(selector.risks_, expected)
    assert_allclose(selector.scores_, 0.5 - selector.risks_)


def test_quantile_bins_are_those_of_the_mid_ranks(data):
    X, y = data
    shares = (stats.rankdata(X, axis=0, nan_policy="omit") - 0.5) / np.isfinite(X).sum(
        axis=0
    )
    bins = np.nan_to_num(np.floor(10 * shares + 1e-9), nan=10)
    assert_allclose(fit(X, y, smoothing=0).risks_, [direct_risk(b, y) for b in bins.T])


def test_score_is_the_gain_over_the_mean_of_all_labelings():
    x = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2.0])
    y = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0])
    shuffled = [
        direct_risk(x, np.isin(range(10), ones), smoothing=0.5)
        for ones in combinations(range(10), 3)
    ]
    expected = np.mean(shuffled) - direct_risk(x, y, smoothing=0.5)
    X = pd.DataFrame({"x": pd.Categorical(x)})
    assert fit(X, y).scores_[0] == pytest.approx(expected)


def test_several_classes_average_each_against_the_rest(data, rng):
    X, y = data[0], data[1] + 2 * (rng.random(150) < 0.3)
    assert_allclose(
        fit(X, y, smoothing=0).risks_,
        np.mean([fit(X, y == c, smoothing=0).risks_ for c in range(4)], axis=0),
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_dominant_value_has_its_own_bin(sign):
    x, y = sign * np.r_[np.zeros(18), 4, 9], np.r_[np.zeros(18), 1, 1]
    assert fit(x[:, None], y, smoothing=0).risks_[0] == pytest.approx(0)


def test_constant_and_empty_columns_score_zero_and_rank_last(rng):
    y = np.arange(40) % 2
    X = np.c_[
        np.ones(40), np.full(40, np.nan), np.arange(40) // 20, rng.normal(size=40)
    ]
    for binning in "quantile", "uniform":
        selector = fit(X, y, binning=binning)
        assert_array_equal(selector.scores_[:3], 0)
        assert_array_equal(selector.ranking_, [3, 4, 2, 1])


def test_difference_in_variance_alone_ranks_first(rng):
    X, y = rng.normal(size=(400, 50)), np.arange(400) % 2
    X[:, 17] *= 1 + 1.5 * y
    assert fit(X, y).ranking_[17] == 1


@pytest.mark.parametrize("binning", ["quantile", "uniform"])
@pytest.mark.parametrize(
    "container", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_sparse_and_weights_equal_dense_repeated_rows(data, rng, binning, container):
    X, y = data
    weights = rng.integers(4, size=150)
    plain, repeated = (
        fit(X, y, binning=binning),
        fit(X.repeat(weights, axis=0), y.repeat(weights), binning=binning),
    )
    selector = MinimumRiskSelector(2, binning=binning)
    assert_allclose(selector.fit(container(X), y).scores_, plain.scores_, atol=1e-12)
    assert_allclose(
        selector.fit(container(X), y, weights).scores_, repeated.scores_, atol=1e-12
    )
    assert sparse.issparse(selector.transform(container(X))) == (
        container is not np.asarray
    )


def test_only_the_proportions_of_fractional_weights_matter(data, rng):
    X, y = data
    weights, selector = rng.random(150), MinimumRiskSelector(1)
    assert_allclose(
        selector.fit(X, y, weights).scores_, selector.fit(X, y, weights / 1000).scores_
    )
    assert_allclose(
        selector.fit(X, y, np.full(150, 1 / 150)).scores_, fit(X, y).scores_
    )


def test_weights_that_only_rebalance_the_classes_change_nothing(data):
    X, y = data
    for weights in np.where(y, 1e-9, 1), np.full(150, 1e18):
        assert_allclose(
            MinimumRiskSelector(1).fit(X, y, weights).scores_, fit(X, y).scores_
        )


def test_chance_level_of_large_bins_is_the_hypergeometric_mean():
    x, y = np.arange(40_000) % 2, np.arange(40_000) % 4 == 0
    k = np.arange(4500, 5501)
    p, q = k / 10_000, (20_000 - k) / 30_000
    eta = 0.5 + (p / (p + q) - 0.5) * 20_000 / 20_001
    chance = stats.hypergeom.pmf(k, 40_000, 10_000, 20_000) @ (
        (p + q) * (0.5 - get_risk("poly-4")(eta))
    )
    selector = fit(x[:, None], y)
    assert 0.5 - selector.risks_[0] - selector.scores_[0] == pytest.approx(
        chance, rel=1e-6
    )


@pytest.mark.slow
def test_a_million_sparse_columns_are_never_made_dense(rng):
    y = np.arange(2000) % 2
    X = sparse.random_array(
        (2000, 1_000_000), density=1e-4, format="lil", random_state=rng
    )
    X[:400, 123_456] = y[:400, None]
    X = X.tocsr()
    tracemalloc.start()
    selector = fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8
    assert selector.get_support(indices=True).tolist() == [123_456]
    assert_allclose(
        selector.scores_[123_400:123_500],
        fit(X[:, 123_400:123_500].toarray(), y).scores_,
        atol=1e-12,
    )


@pytest.mark.parametrize("places", [[1, 2, 5, 6, 9, 12], []])
def test_sparse_pvalues_equal_dense_ones_among_empty_columns(data, places):
    X, y = data
    spread = np.zeros((len(X), 15))
    spread[:, places] = X[:, : len(places)]
    selector = MinimumRiskSelector("auto", random_state=0)
    expected = selector.fit(spread, y).pvalues_
    pvalues = selector.fit(sparse.csr_array(spread), y).pvalues_
    assert_array_equal(pvalues, expected)
    assert_array_equal(np.delete(pvalues, places), 1)


@pytest.fixture
def frame(rng):
    y = rng.integers(2, size=600)
    agrees = rng.random((2, 600)) < 0.35
    table = {
        "id": [f"row {i}" for i in range(600)],
        "rare": rng.integers(150, size=600).astype(str),
        "colour": pd.Categorical(
            np.where(agrees[0], y, rng.integers(2, size=600)).astype(str)
        ),
        "count": pd.array(np.where(agrees[1] & (y == 1), None, 3), dtype="Int64"),
        "day": pd.Timestamp("2024-01-01")
        + pd.to_timedelta(rng.integers(20, size=600) + 6 * y, "D"),
        "noise": rng.normal(size=600),
    }
    return pd.DataFrame(table), y


@pytest.mark.parametrize(
    "params",
    [{"k": 3}, {"k": 0.5}, {"k": "auto", "alpha": 0.01}, {"k": 3, "strategy": "joint"}],
)
def test_frames_keep_their_types_and_ids_do_not_win(frame, params):
    X, y = frame
    kept = ["colour", "count", "day"]
    selector = MinimumRiskSelector(random_state=0, **params)
    with pytest.warns(DataWarning, match="Column 'id' could hardly be used"):
        from_polars = selector.fit_transform(pl.from_pandas(X), y)
        plain = selector.fit_transform(X, y)
        as_set = selector.set_output(transform="pandas").fit_transform(X, y)
    assert selector.get_feature_names_out().tolist() == kept
    assert from_polars.equals(pl.from_pandas(X[kept]))
    pd.testing.assert_frame_equal(plain, X[kept])
    pd.testing.assert_frame_equal(as_set, X[kept])


@pytest.mark.parametrize("binary", [False, True])
def test_joint_finds_an_xor_pair_among_50_noise_columns(rng, binary):
    for _ in range(5):
        X = rng.normal(size=(400, 52))
        y = (X[:, 11] > 0) ^ (X[:, 40] > 0) ^ (rng.random(400) < 0.1)
        selector = fit(X > 0 if binary else X, y, 2, strategy="joint")
        assert selector.get_support(indices=True).tolist() == [11, 40]


@pytest.mark.parametrize("k", [2, "auto"])
def test_joint_skips_copies(rng, k):
    X, y = rng.normal(size=(800, 12)), np.arange(800) % 2
    X[:, 0] += 2 * y
    X[:, 1:4] = np.c_[X[:, 0], -3 * X[:, 0], X[:, 0] + 0.02 * X[:, 3]]
    X[:, 4] += y
    assert not fit(X, y, 2).get_support()[4]
    selector = fit(X, y, k, strategy="joint", alpha=0.01, random_state=0)
    first, second = selector.get_support(indices=True)
    assert (first < 4, second) == (True, 4)
    assert sorted(selector.ranking_) == list(range(1, 13))


def test_joint_takes_more_columns_than_it_scans(rng):
    X = sparse.csr_array(rng.poisson(0.5, size=(40, 520)))
    with pytest.warns(DataWarning, match="other 10 follow the ranking"):
        selector = fit(X, np.arange(40) % 2, 510, strategy="joint")
    assert selector.get_support().sum() == 510


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Too few labelings")
@pytest.mark.parametrize("kind", ["plain", "sparse", "classes", "groups", "strata"])
def test_auto_is_exact_over_all_labelings(kind, rng):
    X, design = rng.exponential(size=(8, 6)).round(1), {}
    labelings = [np.isin(range(8), ones) for ones in combinations(range(8), 3)]
    if kind == "sparse":
        X = sparse.csr_array(X * (X > 0.5))
    elif kind == "classes":
        X, labelings = X[:6], sorted(set(permutations([0, 0, 1, 1, 1, 2])))
    elif kind == "groups":
        X = np.repeat(X, 3, axis=0) + rng.random((24, 6))
        labelings = np.repeat(labelings, 3, axis=1)
        design = {"groups": np.arange(24) // 3}
    elif kind == "strata":
        X[4:] += 3
        labelings = [y for y in labelings if y[:4].sum() == 1]
        design = {"strata": np.arange(8) // 4}
    fits = [MinimumRiskSelector("auto", bins=3).fit(X, y, **design) for y in labelings]
    assert_exact([fit.pvalues_.min() for fit in fits])
    assert all(f.get_support().any() == (f.pvalues_.min() <= 0.05) for f in fits)


def test_auto_on_one_category_is_the_exact_permutation_test_of_its_risk():
    x, y = np.array([0, 0, 1, 0, 1, 1, 2, 2, 1, 2.0]), np.arange(10) // 6
    risks = np.array(
        [
            direct_risk(x, np.isin(range(10), ones), smoothing=0.5)
            for ones in combinations(range(10), 4)
        ]
    )
    expected = np.mean(risks <= direct_risk(x, y, smoothing=0.5) + 1e-12)
    X = pd.DataFrame({"x": pd.Categorical(x)})
    assert fit(X, y, "auto").pvalues_[0] == pytest.approx(expected)


@pytest.mark.slow
def test_auto_does_not_depend_on_jobs_and_is_not_fooled_by_class_weights(rng):
    X, y = rng.normal(size=(200, 900)), np.arange(200) < 50
    expected = fit(X, y, "auto", random_state=0).pvalues_
    with pytest.warns(UserWarning, match="ignore sample_weight"):
        selector = MinimumRiskSelector("auto", random_state=0, n_jobs=2).fit(
            X, y, 1 + 2 * y
        )
    assert_array_equal(selector.pvalues_, expected)


def test_forms_of_k(data):
    assert [
        fit(*data, k).get_support().sum() for k in (0, 1, 0.01, 0.5, 1.0, "all")
    ] == [0, 1, 1, 3, 6, 6]
    with pytest.warns(UserWarning, match="k=10 is more than the 6"):
        assert fit(*data, 10).get_support().all()


@pytest.mark.parametrize(
    "params",
    [
        {"k": -1},
        {"k": 1.5},
        {"k": True},
        {"k": "best"},
        {"bins": 1},
        {"binning": "tree"},
        {"smoothing": -1},
        {"strategy": "greedy"},
        {"alpha": 0},
        {"risk": "gini"},
    ],
)
def test_bad_parameter_is_named(data, params):
    ((name, value),) = params.items()
    with pytest.raises(ValueError, match=f"{name} must .* got {value!r}"):
        MinimumRiskSelector(**{"k": 1, **params}).fit(*data)


def test_bad_target_or_weights_are_explained(data):
    X, y = data
    with pytest.raises(ValueError, match=r"continuous.* needs classes"):
        fit(X, X[:, 0], target="classes")
    with pytest.raises(ValueError, match="only 1 class"):
        MinimumRiskSelector(1).fit(X, y, y)
    with pytest.raises(ValueError, match="not negative; got -1"):
        MinimumRiskSelector(1).fit(X, y, y - 1)


def test_score_of_many_rows_is_the_true_divergence(rng):
    """A shift, a change of spread, and stripes that no low polynomial follows."""
    y = np.arange(40_000) % 2
    X, u = rng.normal(size=(40_000, 2)), np.arange(40_000) % 20
    X = np.c_[X[:, 0] + y, X[:, 1] * (1 + y), u + rng.random(40_000)]
    grid, p = np.linspace(-12, 12, 4801), stats.norm().pdf
    expected = [
        0.5 - np.sum(p(grid) * q(grid) / (p(grid) + q(grid))) * 0.005
        for q in (stats.norm(1).pdf, stats.norm(0, 2).pdf)
    ]
    assert_allclose(fit(X, y, risk="ls").scores_, [*expected, 0.5], rtol=0.07)


def test_ranking_of_few_rows_is_that_of_the_pvalues(rng):
    X, y = rng.normal(size=(60, 2000)), np.arange(60) % 3 == 0
    X[:, :60] += np.linspace(0.5, 2, 60) * y[:, None]
    tested = fit(X, y, "auto", random_state=0)
    assert np.all(np.diff(tested.pvalues_[np.argsort(tested.ranking_)]) >= 0)
    assert tested.get_support()[fit(X, y, 10).get_support()].all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("strategy", ["rank", "joint"])
def test_strata_are_compared_within(strategy, container, rng):
    sites = np.arange(600) % 3
    y = rng.random(600) < np.array([0.1, 0.5, 0.9])[sites]
    X = rng.normal(size=(600, 5))
    X[:, 0] += 3 * sites
    X[:, 1] += 0.7 * y
    selector = MinimumRiskSelector(1, strategy=strategy)
    assert selector.fit(container(X), y).get_support(indices=True) == 0
    assert selector.fit(container(X), y, strata=sites).get_support(indices=True) == 1


def test_copies_in_a_group_score_as_one_row(data):
    X, y = data
    groups = np.repeat(np.arange(150), 1 + np.arange(150) % 4)
    grouped = MinimumRiskSelector(1).fit(X[groups], y[groups], groups=groups)
    assert_allclose(grouped.scores_, fit(X, y).scores_, rtol=0.03)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("role", ["groups", "strata"])
def test_named_column_is_selected_only_if_kept(role, library, rng):
    ids = np.arange(120) // 4
    X = library({"id": ids, "x": rng.normal(size=120), "z": rng.normal(size=120)})
    y = ids >= 15 if role == "groups" else np.arange(120) % 4 < 1 + ids // 10
    selector = MinimumRiskSelector("all").fit(X, y, **{role: "id"})
    assert list(selector.transform(X).columns) == ["x", "z"]
    assert selector.ranking_[0] == 3
    selector.set_params(keep="id").fit(X, y, **{role: "id"})
    assert_array_equal(selector.transform(X)["id"], ids)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_empty_selection_keeps_its_rows(library, rng):
    X, y = library({name: rng.normal(size=30) for name in "abc"}), np.arange(30) % 2
    nothing = MinimumRiskSelector(0)
    both = make_column_transformer((nothing, [0, 1]), remainder="passthrough")
    as_pandas = MinimumRiskSelector(0).set_output(transform="pandas")
    with pytest.warns(DataWarning, match="No features were selected"):
        shapes = [step.fit_transform(X, y).shape for step in (nothing, both, as_pandas)]
    assert shapes == [(30, 0), (30, 1), (30, 0)]
