"""A search that meets a limit says so, and only an exact p-value is called exact."""

import numpy as np
import pytest
from scipy import sparse

from sklearn_kscore import DriftMonitor, MinimumRiskSelector, two_sample_test
from sklearn_kscore.exceptions import DataWarning

QUICK = {"n_resamples": 39, "random_state": 0}


def limits(notes):
    return " ".join(note for note in notes if "met its limits" in note)


def test_small_table_meets_no_limit(rng):
    assert two_sample_test(*rng.normal(size=(2, 100, 5)), **QUICK).notes == ()


def test_wide_table_says_what_was_searched(rng):
    note = limits(two_sample_test(*rng.integers(9, size=(2, 60, 600)), **QUICK).notes)
    assert "256 of 600 columns for slices" in note
    assert "48 of 256 columns for segments" in note
    assert f"2,016 of {600 * 599 // 2:,} correlations" in note
    assert "not their shape" in note


def test_sparse_rows_say_what_they_lack(rng):
    a, b = map(sparse.csr_array, rng.poisson(0.3, size=(2, 60, 4)))
    assert "no shapes or correlations" in limits(two_sample_test(a, b, **QUICK).notes)


def test_monitor_says_what_it_watches(rng):
    monitor = DriftMonitor(20, alpha=0.2, random_state=0).fit(rng.random((400, 30)))
    assert "20 of 30 columns for correlations" in limits(monitor.notes_)


def test_thinned_groups_are_not_called_exact(rng):
    groups = np.repeat(np.arange(30), [2] * 15 + [8] * 15)
    X = rng.normal(size=(150, 2))
    with pytest.warns(DataWarning, match="thinned.*approximate"):
        result = two_sample_test(X[:30], X[30:], groups=groups, **QUICK)
    assert not result.is_exact and "(approximate)" in str(result)
    assert two_sample_test(X[30:94], X[94:], groups=groups[30:], **QUICK).is_exact


def test_selector_says_where_the_joint_choice_ends(monkeypatch, rng):
    monkeypatch.setattr("sklearn_kscore._limits.JOINT_COLUMNS", 3)
    X = rng.normal(size=(50, 20))
    with pytest.warns(DataWarning, match="chose 3 columns.*other 2 follow"):
        MinimumRiskSelector(5, strategy="joint").fit(X, X[:, 0] > 0)
