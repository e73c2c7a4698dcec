"""Judge a false-alarm rate against the binomial distribution."""

import numpy as np
from scipy import stats


def assert_level(pvalues):
    """Fail if p-values from independent null runs are small too often.

    A valid test fails each of the three bounds with probability below 0.001.
    """
    pvalues = np.asarray(pvalues)
    assert np.all((pvalues > 0) & (pvalues <= 1))
    for alpha in (0.05, 0.2, 0.5):
        limit = stats.binom.isf(0.001, len(pvalues), alpha)
        count = np.count_nonzero(pvalues <= alpha)
        assert count <= limit, f"{count} of {len(pvalues)} p-values are <= {alpha}"
