"""The evidence that a slice's rows lean to one sample, as a log Bayes factor."""

import numpy as np
from scipy.special import betaln, gammaln

from ..._typing import Floats, Ints

# The prior on a slice's split is a beta distribution worth this many rows per row of
# the slice, within bounds. Small slices are often all in one sample; large ones rarely
# are.
_PRIOR_ROWS_PER_ROW, _PRIOR_ROWS = 0.04, (0.5, 16)


class BayesFactors:
    """Compares a beta-binomial count in one sample with the hypergeometric one.

    Groups make a count vary more than that, and strata less. The slice then counts as
    the number of independent rows that would give its true null `variances`.
    """

    def __init__(
        self, sizes: Floats, variances: Floats, n_rows: float, share: float
    ) -> None:
        # A slice and the rest of the rows hold the same evidence.
        self._signs = np.where(sizes > n_rows / 2, -1.0, 1.0)
        sizes = np.minimum(sizes, n_rows - sizes)
        plain = share * (1 - share) * sizes * (n_rows - sizes) / max(n_rows - 1, 1)
        dispersion = np.maximum(variances, 1e-12) / np.maximum(plain, 1e-12)
        self._signs /= np.maximum(dispersion, 1)
        scale = np.minimum(dispersion, 1 / dispersion)
        self._share, self._m, self._n = share, sizes * scale, n_rows * scale
        strength = np.clip(_PRIOR_ROWS_PER_ROW * self._m, *_PRIOR_ROWS)
        # Each side's prior is at least as heavy as under equal samples.
        self._a = np.maximum(strength * share, _PRIOR_ROWS[0] / 2)
        self._b = np.maximum(strength * (1 - share), _PRIOR_ROWS[0] / 2)
        m, n, a, b = self._m, self._n, self._a, self._b
        self._constants = (
            gammaln(n + 1)
            - gammaln(share * n + 1)
            - gammaln((1 - share) * n + 1)
            - gammaln(n - m + 1)
            - gammaln(m + a + b)
            - betaln(a, b)
        )

    def __call__(self, at: Ints, deviations: Floats) -> Floats:
        """Return the evidence of slices `at` with these counts above expectation."""
        m, n, share = self._m[at], self._n[at], self._share
        inside, outside = share * n, (1 - share) * n
        wanted = share * m + self._signs[at] * deviations
        k = np.clip(wanted, np.maximum(m - outside, 0), np.minimum(m, inside))
        terms = gammaln(k + self._a[at]) + gammaln(m - k + self._b[at])
        terms += gammaln(inside - k + 1) + gammaln(np.maximum(outside - m + k, 0) + 1)
        return np.asarray(self._constants[at] + terms + np.abs(wanted - k))


def square_as_log_bayes_factor(squares: Floats) -> Floats:
    """Put z^2 on the slices' scale: chance then reaches a value as often."""
    return squares / 2 - 1
