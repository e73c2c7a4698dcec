import numpy as np
import pytest
from hypothesis import settings

from sklearn_kscore._input.reading import streams
from sklearn_kscore._sources import bins
from sklearn_kscore._witnesses import trees

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def shrunk(monkeypatch):
    """Lower every limit, so that hundreds of rows take the path of millions."""
    monkeypatch.setattr("sklearn_kscore._limits.EXACT_ROWS", 100)
    monkeypatch.setattr("sklearn_kscore._limits.PILOT_ROWS", (200, 200))
    monkeypatch.setattr(bins, "_BINS", 100)
    monkeypatch.setattr(bins, "_FEWEST_UNITS", 160)
    monkeypatch.setattr(streams, "CHUNK_ROWS", 250)
    monkeypatch.setattr(streams, "CHUNK_CELLS", 1000)


@pytest.fixture
def few_trees(monkeypatch):
    """Cut short the boosting behind the effect size, where a test is not about it."""
    monkeypatch.setitem(trees._SETTINGS, "max_iter", 3)
