"""Judge p-values from null data: exactly if all labelings ran, else by simulation."""

from collections import Counter
from math import log

import numpy as np

# For each alpha, the rate of p <= alpha that must be caught. A path that is exact in
# theory is held to the stricter rates.
APPROXIMATE = {0.05: 0.15, 0.2: 0.35, 0.5: 0.67}
EXACT = {0.05: 0.1, 0.2: 0.28, 0.5: 0.59}
# At each alpha, the most that a valid p-value fails and that such a rate passes.
FALSE_FAILURE, MISS = 0.001, 0.06


class TooManyFalseAlarms(AssertionError):
    """Small p-values were more frequent than their level allows."""


def assert_level(runs, catch=APPROXIMATE):
    """Fail if p-values from independent null runs are small too often.

    `runs` yields a p-value, or a tuple of p-values that are each to be valid. It is
    read only until Wald's sequential probability ratio test has decided at every
    alpha, so it should be an endless generator. A valid p-value needs about 100 runs,
    or 300 with `catch=EXACT`, which is half of what a fixed number would take.
    """
    counts, passed = Counter(), set()
    for n, run in enumerate(runs, start=1):
        for j, pvalue in enumerate(run if isinstance(run, tuple) else (run,)):
            assert 0 < pvalue <= 1
            for alpha, rate in catch.items():
                k = counts[j, alpha] = counts[j, alpha] + int(pvalue <= alpha)
                log_ratio = k * log(rate / alpha)
                log_ratio += (n - k) * log((1 - rate) / (1 - alpha))
                if log_ratio >= -log(FALSE_FAILURE):
                    raise TooManyFalseAlarms(
                        f"p-value {j} is <= {alpha} in {k} of {n} runs"
                    )
                if log_ratio <= log(MISS):
                    passed.add((j, alpha))
        if len(passed) == len(counts):
            return
    raise ValueError("The runs ended before they could decide.")


def as_pvalue(is_rejected):
    """Turn the verdict of a test at the 5% level into the p-value that it implies."""
    return 0.05 if is_rejected else 1.0


def assert_exact(pvalues):
    """Fail unless, with each labeling observed once, P(p <= t) <= t for every t."""
    pvalues = np.sort(pvalues)
    assert np.all(pvalues >= np.arange(1, len(pvalues) + 1) / len(pvalues) - 1e-12)
    assert pvalues[0] < 0.5, "a test that never sees anything is valid, but no use"
