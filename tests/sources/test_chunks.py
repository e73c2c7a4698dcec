"""Tables that are read one chunk at a time."""

import tracemalloc

import numpy as np
import pytest

from sklearn_kscore import two_sample_test
from sklearn_kscore._input.reading import streams
from sklearn_kscore._sources import bins


@pytest.mark.slow
def test_memory_map_is_never_held_whole(tmp_path, monkeypatch, few_trees, rng):
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (1000, 1000))
    monkeypatch.setattr(bins, "_BINS", 100)
    monkeypatch.setattr(streams, "CHUNK_ROWS", 5000)
    monkeypatch.setattr(streams, "CHUNK_CELLS", 250_000)
    X = rng.normal(size=(200_000, 50))
    X[100_000:, 3] += 1
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    result = two_sample_test(*np.split(mapped, 2), n_resamples=99, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.reject
    assert peak < 0.75 * mapped.nbytes
