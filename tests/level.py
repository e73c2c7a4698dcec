"""Judge p-values from null data: exactly if all labelings ran, else by the binomial."""

import numpy as np
from scipy import stats

# With this many runs, a true rate of 10% at alpha = 0.05 is caught 94 times in 100.
RUNS = 600


def assert_level(pvalues):
    """Fail if p-values from independent null runs are small too often.

    A valid test fails each of the three bounds with probability below 0.001.
    """
    pvalues = np.asarray(pvalues)
    assert len(pvalues) >= RUNS, "so few runs could not catch a doubled rate"
    assert np.all((pvalues > 0) & (pvalues <= 1))
    for alpha in (0.05, 0.2, 0.5):
        limit = stats.binom.isf(0.001, len(pvalues), alpha)
        count = np.count_nonzero(pvalues <= alpha)
        assert count <= limit, f"{count} of {len(pvalues)} p-values are <= {alpha}"


def assert_exact(pvalues):
    """Fail unless, with each labeling observed once, P(p <= t) <= t for every t."""
    pvalues = np.sort(pvalues)
    assert np.all(pvalues >= np.arange(1, len(pvalues) + 1) / len(pvalues) - 1e-12)
    assert pvalues[0] < 0.5, "a test that never sees anything is valid, but no use"
