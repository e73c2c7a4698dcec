"""Columns that are chosen together, and columns that the user keeps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from sklearn_kscore import MinimumRiskSelector


def joint(X, y, k, keep=None, **fit):
    selector = MinimumRiskSelector(k, strategy="joint", keep=keep).fit(X, y, **fit)
    assert sorted(selector.ranking_) == list(range(1, X.shape[1] + 1))
    return selector.get_support(indices=True).tolist()


@pytest.mark.parametrize("noise", [0, 0.02, 0.1])
@pytest.mark.parametrize("is_continuous", [False, True])
def test_one_of_each_set_of_near_copies(noise, is_continuous, rng):
    sources = rng.normal(size=(800, 3))
    y = sources @ [3, 2, 1] + 0.5 * rng.normal(size=800)
    copies = sources.repeat(5, axis=1) + noise * rng.normal(size=(800, 15))
    X = np.c_[copies, rng.normal(size=(800, 60))]
    assert [j // 5 for j in joint(X, y if is_continuous else y > 0, 3)] == [0, 1, 2]


def test_no_column_is_taken_with_its_copy_in_a_real_table():
    X, y = load_breast_cancer(return_X_y=True)
    assert len({j % 30 for j in joint(np.c_[X, 2 * X + 1], y, 10)}) == 10


def test_column_that_only_cancels_the_noise_of_another(rng):
    X = rng.normal(size=(500, 300))
    y = X[:, 0] > 0
    X[:, 0] += 2 * X[:, 77]
    assert joint(X, y, 2) == [0, 77]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_many_classes_need_every_bit(container, rng):
    X = rng.integers(2, size=(600, 200)) * 1.0
    y = (X[:, [5, 50, 100, 150]] @ [1, 2, 4, 8]).astype(int)
    X[:, :5] = np.where(rng.random((600, 5)) < 0.05, 0, X[:, [5]])
    assert joint(container(X), y, 4) == [5, 50, 100, 150]


def test_mixed_table_with_an_interaction_and_a_copied_category(rng):
    n = 900
    city, price = rng.choice(list("abcd"), n), rng.normal(size=n)
    table = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("noise")
    table = table.assign(city=city, code=np.char.upper(city), price=price)
    table["age"] = np.where(rng.random(n) < 0.3, np.nan, 1.0)
    y = (
        np.where(city < "c", price, -price)
        + table.age.isna()
        + 0.3 * rng.normal(size=n)
    )
    assert joint(table, y, 3) in ([8, 10, 11], [9, 10, 11])


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_weights_say_which_rows_count(scale, rng):
    X, is_first = rng.normal(size=(800, 40)), np.arange(800) < 300
    y = np.where(is_first, X[:, 0], X[:, 1]) > 0
    assert joint(X, y, 1) == [1]
    assert joint(X, y, 1, sample_weight=scale * np.where(is_first, 10, 1)) == [0]


def test_groups_take_the_credit_from_columns_that_name_them(rng):
    groups = np.arange(600) // 20
    X = rng.normal(size=(600, 12))
    X[:, 2:] = rng.normal(size=(30, 10))[groups]
    y = 2 * rng.normal(size=30)[groups] + 0.5 * (X[:, 0] + X[:, 1])
    assert min(joint(X, y, 2)) >= 2
    assert joint(X, y, 2, groups=groups) == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("n_levels", [20, 60, 200])
def test_many_useless_categories_do_not_outweigh_a_flag(n_levels, rng):
    codes = rng.integers(n_levels, size=(900, 5)).astype(str)
    table = pd.DataFrame(np.char.add("c", codes)).add_prefix("code")
    table = table.assign(size=rng.normal(size=900), flag=rng.integers(2, size=900))
    y = table["size"] / 2 + table.flag + rng.normal(size=900) > 0.5
    assert joint(table, y, 2) == [5, 6]


def test_same_table_gives_the_same_columns(rng):
    X, y = rng.normal(size=(1200, 30)), rng.integers(2, size=1200)
    assert joint(X, y, 4) == joint(X[::-1], y[::-1], 4)


def test_nothing_to_choose_from():
    assert len(joint(np.ones((10, 4)), np.arange(10) % 2, 2)) == 2


@pytest.fixture
def patients(rng):
    X = pd.DataFrame(rng.normal(size=(600, 6)), columns=list("abcdef"))
    y = 2 * X.a + X.b + 0.3 * rng.normal(size=600)
    X["c"] = X.a + 0.1 * X.c
    return X, y


@pytest.mark.parametrize("keep", ["f", 5, -1, ["f", 5], np.array([5]), pd.Index(["f"])])
@pytest.mark.parametrize("strategy", ["rank", "joint"])
def test_kept_column_counts_toward_k_and_ranks_first(keep, strategy, patients):
    selector = MinimumRiskSelector(2, keep=keep, strategy=strategy).fit(*patients)
    assert selector.get_feature_names_out().tolist() in (["a", "f"], ["c", "f"])
    assert selector.ranking_[5] == 1


def test_others_are_chosen_for_what_they_add(patients, rng):
    assert joint(*patients, 2, keep="c") == [1, 2]
    assert joint(*patients, 2, keep=["f", "e"]) == [4, 5]
    X = rng.normal(size=(500, 40))
    assert joint(X, X[:, 3] * X[:, 30] > 0, 2, keep=30) == [3, 30]


@pytest.mark.parametrize(("strategy", "names"), [("rank", "abcf"), ("joint", "abf")])
def test_keep_changes_no_pvalue(strategy, names, patients):
    plain, keeping = (
        MinimumRiskSelector("auto", strategy=strategy, keep=keep, random_state=0)
        for keep in (None, ["a", "f"])
    )
    assert_array_equal(plain.fit(*patients).pvalues_, keeping.fit(*patients).pvalues_)
    assert "".join(keeping.get_feature_names_out()) == names


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        ("aa", "names 'aa', which is no column of the table. Did you mean 'a'"),
        ([6], "position 6, but there are 6 columns"),
        ([True, False], "names or positions; got True"),
        (1.0, "names or positions; got 1.0"),
        (["a", "b", "c"], "keep names 3 columns, but k=2 selects only 2"),
    ],
)
def test_bad_keep_is_explained(keep, message, patients):
    with pytest.raises(ValueError, match=message):
        MinimumRiskSelector(2, keep=keep).fit(*patients)


def test_name_needs_a_table_with_names(patients):
    with pytest.raises(ValueError, match="no column names"):
        MinimumRiskSelector(2, keep="a").fit(patients[0].to_numpy(), patients[1])


def test_pair_is_found_beside_a_column_that_names_the_groups(rng):
    X = pd.DataFrame(rng.normal(size=(400, 80))).add_prefix("c")
    y = X.c30 * X.c60 > 0
    X.insert(0, "subject", np.arange(400))
    selector = MinimumRiskSelector(2, strategy="joint").fit(X, y, groups="subject")
    assert selector.get_feature_names_out().tolist() == ["c30", "c60"]
