"""The seeds and fixtures of the tests, and of the examples in docstrings and docs."""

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
default_rng = np.random.default_rng


def reseed():
    """Seed the calls without a `random_state`, whatever ran before in this process."""
    seeds = np.random.SeedSequence(0)
    np.random.seed(0)  # noqa: NPY002
    np.random.default_rng = lambda seed=None: default_rng(
        seeds.spawn(1)[0] if seed is None else seed
    )


pytest_fixture_setup = pytest_runtest_call = reseed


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
