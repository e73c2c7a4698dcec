"""Dask collections, computed in this process."""

import pickle
import re

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import dask_samples
from sklearn.linear_model import LogisticRegression

from sklearn_kscore import (
    TwoSampleTest,
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore._sources.designs import lay_out_runs
from sklearn_kscore._sources.samples import Samples

pytestmark = pytest.mark.usefixtures("few_trees")


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (1000, 1000))


def test_stored_result_holds_its_scores_and_no_graph():
    result = two_sample_test(*dask_samples(2000), n_resamples=19, random_state=0)
    stored = pickle.dumps(result)
    assert set(re.findall(rb"sklearn_kscore[\w.]*\w", stored)) == {
        b"sklearn_kscore._storage"
    }
    assert_array_equal(
        pickle.loads(stored).sample_scores.compute(), result.sample_scores.compute()
    )


def test_result_can_be_stored_after_its_rows_are_gone(tmp_path, rng):
    np.save(path := tmp_path / "rows.npy", rng.normal(size=(50, 2)))
    a = da.from_delayed(dask.delayed(np.load)(path), (50, 2), float)
    result = two_sample_test(a, a + 3, random_state=0)
    path.unlink()
    with pytest.warns(UserWarning, match="stored as NaN"):
        copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    assert np.isnan(copy.sample_scores.compute()).all()


def test_small_unknown_sized_mixed_and_several_samples(rng):
    a, b = dask_samples(2000)
    few = rng.normal(size=(40, 3))
    assert two_sample_test(a[:60], b[:60], random_state=0).sample_scores.shape == (120,)
    assert (
        two_sample_test(a[a[:, 0] > 1], few, random_state=0).feature_pvalues[0] == 0.001
    )
    assert k_sample_test(a, b, few, random_state=0).pair_pvalues[0, 1] == 0.001


def test_bad_dask_input_is_explained():
    a, b = dask_samples(2000)
    with pytest.raises(ValueError, match="one has 3 and another has 2"):
        two_sample_test(a, b[:, :2])
    with pytest.raises(ValueError, match="'x0' contains infinity"):
        two_sample_test(a, da.where(b > 3, np.inf, b)[:, ::-1][:, [1, 0, 2]])
    with pytest.raises(ValueError, match="rows that are not in memory"):
        two_sample_test(a, b, estimator=LogisticRegression())
    with pytest.raises(TypeError, match="pass it to two_sample_test"):
        TwoSampleTest().fit(a, np.arange(2000) % 2)


def confounded(rng, share):
    site = (rng.random(1500) < share).astype(int)
    table = pd.DataFrame({"x": 5 * site + rng.normal(size=1500), "site": site})
    return dd.from_pandas(table, npartitions=3)


def in_any_order(frame):
    """Stand in for a shuffle: every computation gives the rows in another order."""
    return frame.map_partitions(lambda part: part.sample(frac=1), meta=frame)


def test_strata_stay_with_rows_whose_order_changes(rng):
    a, b = confounded(rng, 0.2), confounded(rng, 0.8)
    options = {"strata": "site", "n_resamples": 99, "random_state": 0}
    steady = two_sample_test(a, b, **options)
    shuffled = two_sample_test(in_any_order(a), in_any_order(b), **options)
    assert_array_equal(shuffled.null_distribution, steady.null_distribution)
    assert shuffled.pvalue == steady.pvalue
    # A mix-up of sites would show as an effect of 0.6.
    assert shuffled.effect_size < 0.15
    assert_allclose(
        np.sort(shuffled.sample_scores.compute()),
        np.sort(steady.sample_scores.compute()),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "prepare",
    [
        lambda t: t.merge(
            dd.from_pandas(pd.DataFrame({"site": [0, 1], "z": 7}), 2), on="site"
        ),
        lambda t: t.shuffle("x"),
        lambda t: t.assign(day=t.x).set_index("day"),
        lambda t: t.assign(day=t.x).sort_values("day").drop(columns="day"),
    ],
    ids=["merge", "shuffle", "set_index", "sort_values"],
)
def test_lazy_shuffles_give_one_result(prepare, rng):
    a, b = prepare(confounded(rng, 0.2)), prepare(confounded(rng, 0.8))
    options = {"strata": "site", "n_resamples": 19, "random_state": 0}
    one, two = (two_sample_test(a, b, **options) for _ in range(2))
    assert one.statistic == two.statistic
    assert one.effect_size < 0.15


def test_rows_that_cannot_be_followed_are_refused(rng):
    a, b = confounded(rng, 0.2), confounded(rng, 0.8)
    with pytest.raises(ValueError, match=r"another order.*persist"):
        two_sample_test(in_any_order(a), b, strata=np.arange(3000) % 2)
    with pytest.raises(ValueError, match=r"other rows.*persist"):
        two_sample_test(a.map_partitions(lambda part: part.sample(frac=0.5), meta=a), b)
    with pytest.warns(UserWarning, match="computed apart from the rows"):
        two_sample_test(a, b, strata=dd.concat([a.site, b.site]), n_resamples=19)


@pytest.mark.parametrize("named", [["strata"], ["groups"], ["groups", "strata"]])
def test_named_groups_and_strata_stay_on_the_workers(rng, monkeypatch, named):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (500, 500))

    def frame(shares, first):
        person = rng.permutation(np.repeat(np.arange(500), 4))
        site = rng.choice(4, 500, p=shares)[person]
        table = pd.DataFrame({"x": rng.normal(size=2000), "site": site})
        table = table.assign(groups=first + person, strata=np.array(list("nesw"))[site])
        return dd.from_pandas(table[["x", "site", *named]], npartitions=3)

    tables = frame([0.6, 0.2, 0.1, 0.1], 0), frame([0.2, 0.3, 0.5, 0], 500)
    ids = {role: role if role in named else None for role in ("groups", "strata")}
    with dask.config.set(scheduler="sync"):
        data = Samples.from_tables(tables, *ids.values(), 0)
        laid_out = lay_out_runs(data, rng)
        sites = laid_out.sum_rows(lambda t: {0: t.values[:, [1]] == np.arange(4)})[0]
        monkeypatch.setattr(Samples, "by_row", None)
        result = two_sample_test(*tables, **ids, n_resamples=99, random_state=0)
    assert len(data.strata if named == ["strata"] else data.groups) <= (
        21 if named == ["strata"] else 3000
    )
    design = laid_out.design
    assert_array_equal(sites.sum(axis=1), design.sizes)
    if "strata" in named:
        # The bins of a set have the same rows of each site, so the site cannot differ.
        assert_allclose(design.centre(sites), 0, atol=1e-4)
    assert (result.feature_pvalues[1] == 1) == ("strata" in named)
