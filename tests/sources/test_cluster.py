"""Dask collections and joblib's Dask backend, on a real cluster on the loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from simulated import dask_samples
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_kscore import (
    KernelDivergence,
    TwoSampleTest,
    two_sample_test,
)
from sklearn_kscore._sources import layout

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    # The workers' profiler would take more time than their tasks.
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
    ):
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (1000, 1000))


@pytest.mark.parametrize("estimator", [None, KernelDivergence()])
def test_arrays_give_all_answers_and_lazy_scores(client, estimator):
    result = two_sample_test(*dask_samples(), estimator=estimator, random_state=0)
    assert result.pvalue == 0.001
    assert np.flatnonzero(result.feature_pvalues <= 0.002).tolist() == [1]
    assert result.effect_size == pytest.approx(0.383, abs=0.1)
    assert isinstance(result.sample_scores, da.Array)
    assert (
        roc_auc_score(np.arange(24_000) >= 12_000, result.sample_scores.compute())
        > 0.73
    )


def test_only_a_bounded_share_of_the_rows_leaves_the_workers(
    client, few_trees, monkeypatch
):
    received, stack = [], layout.stack_tables
    monkeypatch.setattr(
        layout, "stack_tables", lambda parts: received.extend(parts) or stack(parts)
    )

    def only_on_a_worker(block):
        get_worker()
        return block

    a, b = (
        x.map_blocks(only_on_a_worker, meta=np.empty((0, 0))) for x in dask_samples()
    )
    assert two_sample_test(a, b, random_state=0).reject
    assert 800 < sum(map(len, received)) < 1200


def test_frames_with_text_strata_and_reordered_columns(client, few_trees, rng):
    def frame(shares):
        kinds = rng.choice(["u", "v", None], 4000, p=shares)
        table = pd.DataFrame(
            {
                "x": rng.normal(size=4000),
                "kind": kinds,
                "site": rng.integers(3, size=4000),
            }
        )
        return table.sort_values(
            "kind", ignore_index=True
        )  # so partitions differ in their levels

    a = dd.from_pandas(frame([0.5, 0.4, 0.1]), npartitions=12)
    b = dd.from_pandas(frame([0.3, 0.6, 0.1]), npartitions=3)[["site", "kind", "x"]]
    result = two_sample_test(a, b, strata="site", random_state=0)
    assert result.feature_names.tolist() == ["x", "kind"]
    assert result.feature_pvalues[1] == 0.001 < result.feature_pvalues[0]
    assert np.isfinite(result.sample_scores.compute()).sum() == 8000


def test_losing_a_worker_in_mid_run_changes_nothing(client, few_trees, tmp_path):
    def die_on_second_visit(block, block_id=None):
        if block_id == (2, 0):
            with (tmp_path / "visits").open("a+") as visits:
                visits.write("x")
                is_second = visits.tell() == 2
            if is_second:
                os._exit(1)
        return block

    a, b = (x.rechunk({1: -1}) for x in dask_samples(4000))
    expected = two_sample_test(a, b, random_state=0)
    before = set(client.run(os.getpid).values())
    result = two_sample_test(
        a.map_blocks(die_on_second_visit, meta=np.empty((0, 0))), b, random_state=0
    )
    assert not before <= set(client.run(os.getpid).values())
    assert_allclose(result.null_distribution, expected.null_distribution)
    assert_array_equal(result.feature_pvalues, expected.feature_pvalues)


def test_refits_and_searches_run_on_joblibs_dask_backend(client, rng):
    def on_worker(X):
        seen.append(1)  # a worker appends to its own copy
        return X

    X, y, seen = rng.normal(size=(60, 5)), np.arange(60) % 2, []
    pipeline = make_pipeline(
        FunctionTransformer(on_worker), SelectKBest(k=2), KernelDivergence()
    )
    search = GridSearchCV(KernelDivergence(), {"gamma": [0.1, 1]}, n_jobs=2)
    for estimator in search, pipeline:
        serial = TwoSampleTest(estimator, n_resamples=49, random_state=0).fit(X, y)
        seen.clear()
        with joblib.parallel_config(backend="dask"):
            spread = TwoSampleTest(
                estimator, n_resamples=49, random_state=0, n_jobs=2
            ).fit(X, y)
        assert_allclose(spread.null_distribution_, serial.null_distribution_)
    assert len(seen) < 49
