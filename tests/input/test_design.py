"""Groups and strata, however they are given."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from simulated import grouped_in_sites
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import TwoSampleTest, two_sample_test
from sklearn_kscore.exceptions import DataWarning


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
