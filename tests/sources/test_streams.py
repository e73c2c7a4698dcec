"""LazyFrames and datasets: their answers, their passes, and their faults."""

import pickle
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from level import assert_level
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_kscore as ks
from sklearn_kscore._input.reading import streams
from sklearn_kscore._monitor import stream_windows

pytestmark = pytest.mark.usefixtures("few_trees")
OPEN = {"polars": lambda f: pl.scan_parquet(f / "*.parquet"), "pyarrow": ds.dataset}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (1000, 1000))
    monkeypatch.setattr("sklearn_kscore._limits.COUNTED_VALUES", 500)
    monkeypatch.setattr("sklearn_kscore._sources.outline._END_VALUES", 100)
    monkeypatch.setattr(streams, "CHUNK_CELLS", 12_000)


@pytest.fixture(params=OPEN)
def stored(request, tmp_path):
    def store(frame, name):
        (folder := tmp_path / name).mkdir()
        for i, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            frame.iloc[rows].to_parquet(folder / f"{i}.parquet", index=False)
        return OPEN[request.param](folder)

    return store


@pytest.fixture
def rows_read(monkeypatch):
    sizes, batches = [], streams.Stream._batches

    def counted(stream, size):
        for batch in batches(stream, size):
            sizes.append(len(batch))
            yield batch

    monkeypatch.setattr(streams.Stream, "_batches", counted)
    return sizes


def table(rng, n=10_000):
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "y": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "count": rng.poisson(3, n),
            "city": np.char.add("c", rng.integers(12, size=n).astype(str)),
        }
    )


def run(a, b=None, **options):
    return ks.two_sample_test(a, b, n_resamples=199, random_state=0, **options)


def first(n):
    return lambda b: b.index < n


FAULTS = {
    "sentinel": lambda b: b.assign(x=b["x"].mask(first(30), -999)),
    "category": lambda b: b.assign(city=b["city"].mask(first(25), "zz")),
    "emptied": lambda b: b.assign(x=b["x"].mask(first(40))),
    "shift": lambda b: b.assign(y=b["y"] + 0.12),
    "correlation": lambda b: b.assign(y=0.15 * b["x"] + 0.99 * b["y"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_two_passes_give_the_figures_of_all_rows(fault, stored, rows_read, rng):
    a, b = table(rng), FAULTS[fault](table(rng))
    result = run(stored(a, "a"), stored(b, "b"))
    assert sum(rows_read) == 2 * 20_000
    finding = result.findings[0]
    if fault == "shift":
        shown = finding.description.split("median ")[1].split(";")[0].split(" against ")
        assert_allclose(
            [*map(float, shown)], [t["y"].median() for t in (b, a)], atol=3e-3
        )
    elif fault == "correlation":
        shown = finding.description.split("correlation ")[1].split(" against ")
        wanted = [t["x"].corr(t["y"], method="spearman") for t in (b, a)]
        assert_allclose([*map(float, shown)], wanted, atol=0.006)
    else:
        n_faulty = {"sentinel": 30, "category": 25, "emptied": 40}[fault]
        assert_array_equal(finding.mask(b), first(n_faulty)(b))
        assert_allclose(finding.shares, (0, n_faulty / 10_000), atol=1e-12)
    assert_allclose(result.feature_table["value_b"][:3], b.iloc[:, :3].mean())


def test_dask_takes_two_passes_too(rng):
    sizes = []

    def counted(part):
        sizes.append(len(part))
        return part

    a, b = (dd.from_pandas(t, 4) for t in (table(rng), FAULTS["sentinel"](table(rng))))
    result = run(*(t.map_partitions(counted, meta=t._meta) for t in (a, b)))
    assert result.findings[0].description == "x = -999: 0.30% of b, none of a"
    assert sum(sizes) == 2 * 20_000


def test_scores_are_computed_once_when_they_are_used(stored, rows_read, rng):
    result = run(stored(table(rng), "a"), stored(FAULTS["sentinel"](table(rng)), "b"))
    str(result), result.to_dict(), result.to_html()
    assert sum(rows_read) == 2 * 20_000
    scores = result.sample_scores
    assert set(np.argsort(scores)[-30:]) == set(range(10_000, 10_030))
    assert (scores > scores[:10_000].max()).sum() >= 30
    assert_array_equal(pickle.loads(pickle.dumps(result)).sample_scores, scores)
    assert sum(rows_read) == 3 * 20_000


def test_small_source_gives_the_result_of_its_frame(stored, rng):
    a, b = table(rng, 300), table(rng, 300)
    options = {"adjust_for": "count"}
    assert str(run(stored(a, "a"), stored(b, "b"), **options)) == str(
        run(a, b, **options)
    )


def test_by_ignore_groups_keys_and_a_frame_beside_a_stream(stored, rng):
    rows = pd.concat([table(rng), FAULTS["shift"](table(rng))], ignore_index=True)
    rows = rows.assign(order=rows.index, week=1 + rows.index // 10_000)
    source = stored(rows.assign(shop=rows.index // 4), "all")
    result = run(source, by="week", groups="shop")
    assert result.design["set_aside"] == {"order": "a running number"}
    assert result.findings[0].description.startswith("y is higher in week 2")
    assert not run(source, by="week", ignore=["y", "shop"]).reject
    b = stored(FAULTS["sentinel"](table(rng)), "b")
    assert run(table(rng, 3000)[["city", "y", "x", "count"]], b).sample_sizes[0] == 3000
    assert ks.closeness_test(table(rng), b, margin=0.1, random_state=0).is_close
    assert ks.k_sample_test(source, by="week", ignore="shop", n_resamples=39).reject


@pytest.mark.slow
def test_sorted_streams_of_one_distribution_hold_the_level(monkeypatch, rng):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (200, 200))
    monkeypatch.setattr(streams, "CHUNK_CELLS", 800)

    def pvalue():
        a, b = (
            pl.DataFrame({"x": rng.lognormal(size=n), "k": rng.zipf(2, n) % 999})
            .sort("x")
            .lazy()
            for n in (700, 1500)
        )
        return ks.two_sample_test(a, b, n_resamples=39, random_state=rng).pvalue

    assert_level(pvalue() for _ in count())


def test_source_that_can_be_read_only_once_is_told(rng):
    rows = pa.table(table(rng))
    for source in rows.to_reader(), iter(rows.to_batches()), ds.dataset(rows).scanner():
        with pytest.raises(TypeError, match="read only once"):
            run(rows, source)
    once = iter(pl.from_arrow(rows).iter_slices(1000))
    lazy = pl.io.plugins.register_io_source(
        lambda *_: once, schema=pl.from_arrow(rows).schema
    )
    with pytest.raises(ValueError, match="read only once"):
        run(rows, lazy)


@pytest.mark.parametrize("part", [0, 2])
def test_damaged_file_is_told(part, stored, tmp_path, rng):
    a, b = stored(table(rng), "a"), stored(table(rng), "b")
    file = tmp_path / "b" / f"{part}.parquet"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"(?s)cannot be read: .*may be damaged"):
        run(a, b)


def test_rows_that_change_between_the_passes_are_told(rng):
    a = pl.from_pandas(table(rng)).lazy()
    with pytest.raises(ValueError, match="gave other rows"):
        run(a, a.with_columns(pl.col("x").shuffle()))


def test_long_run_shows_its_progress(monkeypatch, capsys, rng):
    a, b = (pl.from_pandas(table(rng)).lazy() for _ in range(2))
    run(a, b)
    assert not capsys.readouterr().err
    monkeypatch.setattr(streams, "_PATIENCE", 0)
    run(a, b)
    assert "Comparing b: 10,000 of 10,000 rows\n" in capsys.readouterr().err


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize(("window", "time"), [("1D", "day"), (200, "day"), (200, None)])
def test_monitor_gives_the_answers_of_the_frame(
    window, time, is_sorted, stored, monkeypatch, rng
):
    monkeypatch.setattr(stream_windows, "_CELLS", 8000)
    rows = table(rng, 12_000)
    if time:
        rows["day"] = pd.Timestamp("2025") + pd.to_timedelta(rows.index / 200, "D")
    rows.loc[11_800:11_850, "x"] = np.nan
    parts = rows[:8000], rows[8000:]
    if time and not is_sorted:
        parts = [part.sample(frac=1, random_state=0) for part in parts]
    reports = [
        ks.DriftMonitor(window, time=time, alpha=0.05, random_state=0)
        .fit(old)
        .scan(new)
        for old, new in (parts, map(stored, parts, "ab"))
    ]
    assert_allclose(reports[1].pvalues, reports[0].pvalues)
    assert str(reports[1]) == str(reports[0])
    assert "x is empty" in str(reports[1])


def test_polars_that_hides_damaged_files_is_refused(monkeypatch):
    lazy = pl.LazyFrame({"x": range(9)})
    monkeypatch.setattr(pl, "__version__", "1.36.1")
    with pytest.raises(ImportError, match=r"polars 1\.37"):
        run(lazy, lazy)
