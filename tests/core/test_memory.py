"""The limits on memory, and the leaner forms that keep within them."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from sklearn_kscore import (
    KernelDivergence,
    two_sample_test,
)

MMD = KernelDivergence(measure="mmd")


@pytest.mark.parametrize("estimator", [None, KernelDivergence(n_landmarks=None)])
def test_exact_kernel_on_500_000_rows_is_refused(estimator):
    rows = np.zeros((250_000, 1))
    with pytest.raises(
        ValueError, match=r"500,000 rows needs about [\d,.]+ GB.*n_landmarks='auto'"
    ):
        two_sample_test(
            rows, rows, estimator=estimator, n_landmarks="auto" if estimator else None
        )


@pytest.mark.slow
def test_memory_grows_only_by_the_statistics_with_n_resamples(rng):
    a, b = rng.normal(size=(2, 200, 10))
    peaks = []
    for n_resamples in 999, 20_999:
        tracemalloc.start()
        two_sample_test(a, b, estimator=MMD, n_resamples=n_resamples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 20_000 * 100


def test_lean_forms_of_a_wide_table_give_the_same_answer(rng, monkeypatch):
    X = pd.DataFrame(rng.integers(20, size=(400, 6)).astype(str)).add("x")
    X["amount"] = 1e9 + rng.normal(size=400) + 0.5 * (np.arange(400) >= 200)
    expected = two_sample_test(X[:200], X[200:], n_resamples=199, random_state=0)
    for name, module in list(sys.modules.items()):
        if name.startswith("sklearn_kscore") and hasattr(module, "LARGE_CELLS"):
            monkeypatch.setattr(module, "LARGE_CELLS", 1000)
    found = two_sample_test(X[:200], X[200:], n_resamples=199, random_state=0)
    for name in "distribution, broad", "distribution, own units", "outliers":
        assert found.member_pvalues[name] == pytest.approx(
            expected.member_pvalues[name], abs=0.006
        )
    assert found.findings[0].description == expected.findings[0].description


def test_table_past_the_limit_of_cells_is_refused_at_once():
    rows = np.broadcast_to(np.int8(0), (500, 100_000))
    with pytest.raises(ValueError, match="its limit is 80,000,000 cells"):
        two_sample_test(rows, rows)
