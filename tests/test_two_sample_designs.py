"""Groups and strata."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import KernelDivergence, TwoSampleTest, two_sample_test
from sklearn_kscore.exceptions import DataWarning


def subjects(rng, sizes, n_first):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), 3))[groups] + rng.normal(size=(len(groups), 3))
    return X[groups < n_first], X[groups >= n_first], {"groups": groups}


def grouped(rng):
    return subjects(rng, [20] * 12, 6)


def paired(rng):
    a, b = 5 * rng.normal(size=(30, 3)) + rng.normal(size=(2, 30, 3))
    return a, b, {"strata": np.tile(range(30), 2)}


def confounded(rng):
    sites = np.repeat([0, 1, 0, 1], [40, 10, 10, 40])
    return *np.split(rng.normal(size=(100, 3)) + 3 * sites[:, None], 2), {
        "strata": sites
    }


def grouped_in_sites(rng):
    a, b, options = subjects(rng, [4] * 24, 12)
    sites = np.repeat([0, 1, 0, 1], [36, 12, 12, 36])
    return (
        a + 3 * sites[:48, None],
        b + 3 * sites[48:, None],
        options | {"strata": sites},
    )


@pytest.mark.parametrize("make", [grouped, confounded])
def test_the_same_data_alarm_if_the_design_is_ignored(make, rng):
    alarms = [
        two_sample_test(*make(rng)[:2], n_resamples=39, random_state=rng).reject
        for _ in range(10)
    ]
    assert sum(alarms) >= 8


def test_pairing_is_stronger(rng):
    wins = np.zeros(2)
    for _ in range(20):
        a, b, options = paired(rng)
        wins += [
            two_sample_test(a, b + 1, n_resamples=99, random_state=rng, **o).reject
            for o in (options, {})
        ]
    assert wins[0] >= 16
    assert wins[1] <= 4


def test_effect_and_columns_look_within_sites(rng):
    sites = np.repeat([0, 1, 0, 1], [800, 200, 200, 800])
    a, b = np.split(rng.normal(size=(2000, 2)) + np.outer(sites, [5, 0]), 2)
    b[:, 1] += 1
    result = two_sample_test(a, b, strata=sites, n_resamples=199, random_state=0)
    assert result.effect_size == pytest.approx(0.383, abs=0.08)
    assert result.feature_pvalues[1] == 0.005 < result.feature_pvalues[0]
    assert result.feature_scores[0] < 0.01 < result.feature_scores[1]


@pytest.mark.parametrize(
    "estimator",
    [None, KernelDivergence(), make_pipeline(StandardScaler(), KernelDivergence())],
)
def test_thinning_is_announced_and_every_row_is_scored(estimator, rng):
    a, b, options = subjects(rng, [3] * 15 + [20] * 15, 15)
    with pytest.warns(UserWarning, match="thinned .* 90 of 345 rows"):
        result = two_sample_test(
            a, b + 4, estimator=estimator, n_resamples=39, random_state=0, **options
        )
    assert "255 rows were left out" in str(result)
    assert roc_auc_score(np.arange(345) >= 45, result.sample_scores) > 0.95


@pytest.mark.parametrize("library", [pd, pl])
def test_a_named_column_is_the_design_and_no_feature(library, rng):
    a, b, options = grouped_in_sites(rng)
    table = {
        "x": np.r_[a, b][:, 0],
        "who": options["groups"].astype(str),
        "site": options["strata"],
    }
    frame = library.DataFrame(table)
    by_name = two_sample_test(
        frame[:48], frame[48:], groups="who", strata="site", random_state=0
    )
    assert by_name.feature_names.tolist() == ["x"]
    assert (
        by_name.pvalue
        == two_sample_test(a[:, 0], b[:, 0], random_state=0, **options).pvalue
    )


def test_groups_and_strata_arrive_through_metadata_routing(rng):
    a, b, options = grouped_in_sites(rng)
    X, y = np.r_[a, b], np.repeat([0, 1], 48)
    expected = TwoSampleTest(random_state=0).fit(
        StandardScaler().fit_transform(X), y, **options
    )
    with sklearn.config_context(enable_metadata_routing=True):
        test = TwoSampleTest(random_state=0).set_fit_request(groups=True, strata=True)
        assert (
            make_pipeline(StandardScaler(), test).fit(X, y, **options)[-1].pvalue_
            == expected.pvalue_
        )
        scores = cross_validate(
            test, X, y, cv=GroupKFold(3), params=options, error_score="raise"
        )
    assert np.isfinite(scores["test_score"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(24) // 4}, r"\(20\) .* below 0.1"),
        ({"strata": np.arange(24) // 12}, r"\(1\) .* below 1"),
        ({"n_resamples": 9}, "n_resamples=9 .* below 0.1"),
    ],
)
def test_too_few_labelings_get_a_warning(options, message, rng):
    with pytest.warns(UserWarning, match=message):
        assert not two_sample_test(
            rng.normal(size=12), rng.normal(9, size=12), **options
        ).reject


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"groups": list("pqrspqrs")},
            "Group 'p' has rows in more than one sample.*strata",
        ),
        (
            {"groups": [0, 0, 1, 1, 2, 2, 3, 3], "strata": [0, 1] * 4},
            "more than one stratum",
        ),
        ({"groups": [0, 1, 2]}, r"8 rows; got shape \(3,\)"),
        ({"strata": [0, 1, 2, None] * 2}, "strata .* None in row 3"),
        ({"strata": "site"}, "strata='site' names no column"),
    ],
)
def test_bad_design_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        two_sample_test([1, 2, 3, 4], [5, 6, 7, 8], **options)


@pytest.fixture
def sites(rng):
    """Two arms with different mixes of sites, and an `x` that only follows the site."""
    site = rng.integers(4, size=200)
    table = pd.DataFrame({"x": 3 * site + rng.normal(size=200), "site": site})
    is_b = rng.random(200) < 0.2 + 0.2 * site
    a, b = table[~is_b], table[is_b]
    return a, b, two_sample_test(a, b, strata="site", random_state=0).pvalue


def test_series_of_strata_follows_its_index(sites):
    a, b, expected = sites
    whole = pd.concat([a, b])
    with pytest.warns(DataWarning, match="matched to them by its index"):
        strata = whole["site"].sort_index()
        result = two_sample_test(a[["x"]], b[["x"]], strata=strata, random_state=0)
        test = TwoSampleTest(random_state=0).fit(
            whole[["x"]], np.arange(200) >= len(a), strata=strata
        )
    assert result.pvalue == expected
    in_order = TwoSampleTest(random_state=0).fit(
        whole[["x"]], np.arange(200) >= len(a), strata=whole["site"]
    )
    assert test.pvalue_ == in_order.pvalue_
    with pytest.warns(DataWarning, match="matched by position"):
        two_sample_test(a[["x"]].reset_index(drop=True), b[["x"]], strata=strata[::-1])


@pytest.mark.parametrize(
    ("first", "second", "strata"),
    [
        (lambda t: t.assign(site=t.site // 2, ward=t.site % 2), None, ["site", "ward"]),
        (lambda t: t.set_index("site", append=True), None, "site"),
        (
            lambda t: t.set_axis(
                pd.MultiIndex.from_product([["m"], t.columns]), axis=1
            ),
            None,
            ("m", "site"),
        ),
        (lambda t: t.assign(site=2**60 + t.site), None, "site"),
        (
            lambda t: pa.Table.from_pandas(t, preserve_index=False),
            pl.from_pandas,
            "site",
        ),
        (
            lambda t: t.assign(site=pd.to_datetime(t.site, unit="D")),
            lambda t: t.assign(site=pd.to_datetime(t.site, unit="D").dt.date),
            "site",
        ),
        (lambda t: t, lambda t: t.astype({"site": str}), "site"),
    ],
)
def test_strata_can_be_named_and_typed_in_any_way(first, second, strata, sites):
    a, b, expected = sites
    result = two_sample_test(
        first(a), (second or first)(b), strata=strata, random_state=0
    )
    assert result.pvalue == expected
    assert len(result.feature_names) == 1
