"""The one-class SVM as an estimate of a truncated density, in logs."""

import math
from dataclasses import dataclass, replace

import numpy as np
from sklearn.svm import OneClassSVM

from ..._storage import stored
from ..._typing import Floats, Ints
from ..distances import squared_distances
from ..memory import slices

# Each draw lies in [0, 1], so their mean has a standard error below 0.004.
_VOLUME_DRAWS = 20_000


def most_copies(distinct: Floats, n_rows: int) -> int:
    """Return the most equal rows that count as copies of one record, or 0 for none.

    If the columns' values have no more combinations than there are pairs of rows, ties
    are expected by chance, and no rows count as copies. Otherwise equal rows are either
    copies or a true point mass. The count of a point mass grows as n, so it eventually
    exceeds the limit, which is the square root of n.
    """
    combinations = math.prod(len(np.unique(column)) for column in distinct.T)
    return math.isqrt(n_rows) if combinations > math.comb(len(distinct), 2) else 0


@stored("TruncatedDensity")
@dataclass(frozen=True)
class TruncatedDensity:
    """A weighted sum of Gaussian bumps, on rows measured in bandwidths.

    Values are logs, and lack the kernel's normalising constant. `support` gives each
    centre's position among the training rows. The weights add up to nu. A row that
    equals no more than `most_copies` centres is evaluated without their bumps.
    """

    centres: Floats
    weights: Floats
    support: Ints
    log_truncation: float
    most_copies: int = 0

    @classmethod
    def fit(cls, rows: Floats, nu: float, most_copies: int = 0) -> "TruncatedDensity":
        """Solve the one-class SVM. At nu = 1 it is the kernel density estimate."""
        n = len(rows)
        if nu == 1:
            whole = cls(rows, np.full(n, 1 / n), np.arange(n), np.inf)
            highest = float(whole.log_density(rows).max())
            return replace(whole, log_truncation=highest, most_copies=most_copies)
        svm = OneClassSVM(gamma=0.5, nu=nu, tol=min(1e-6 * n, 1e-3))
        # It needs no randomness, but would draw a seed from NumPy's global state.
        svm.random_state = 0
        svm.fit(rows)
        truncation = float(np.log(svm.offset_[0] / n))
        weights = svm.dual_coef_[0] / n
        return cls(rows[svm.support_], weights, svm.support_, truncation, most_copies)

    def log_density(
        self,
        rows: Floats,
        *,
        leave_one_out: bool = False,
        stretch: Floats | None = None,
    ) -> Floats:
        """Evaluate the sum; if asked, for the training rows without their own bumps.

        `stretch` multiplies each row's squared distances.
        """
        values = np.empty(len(rows))
        # Each slice prepares the centres anew, so it takes at least 32 rows.
        budget = max(2**19, 32 * len(self.centres))
        for cut in slices(len(rows), len(self.centres), budget):
            terms = squared_distances(rows[cut], self.centres)
            if self.most_copies:
                is_copy = terms == 0
                # One centre must stay, or the log would not be finite.
                most = min(self.most_copies, len(self.centres) - 1)
                is_copy[np.count_nonzero(is_copy, axis=1) > most] = False
                terms[is_copy] = np.inf
            terms *= -0.5 if stretch is None else -0.5 * stretch[cut, None]
            terms += np.log(self.weights)
            if leave_one_out:
                is_own = (self.support >= cut.start) & (self.support < cut.stop)
                terms[self.support[is_own] - cut.start, is_own] = -np.inf
            top = terms.max(axis=1)
            terms -= np.where(np.isfinite(top), top, 0)[:, None]
            np.exp(np.maximum(terms, -100, out=terms), out=terms)
            values[cut] = top + np.log(terms.sum(axis=1))
        return values

    def level_times_volume(self, log_level: float, varying: Floats) -> float:
        """Estimate level x volume of the set, in the columns where `varying` is 1.

        Points are drawn from the density itself, so each term lies in [0, 1] and the
        standard error is below 0.004. The draws are the same at every call.
        """
        rng, total = np.random.default_rng(0), 0.0
        nu, d = self.weights.sum(), len(varying)
        for cut in slices(_VOLUME_DRAWS, d, 2**20):
            n = cut.stop - cut.start
            drawn = rng.choice(len(self.centres), n, p=self.weights / nu)
            points = self.centres[drawn] + varying * rng.normal(size=(n, d))
            excess = self.log_density(points) - log_level
            total += np.exp(-excess[excess >= 0]).sum()
        return float(nu * total / _VOLUME_DRAWS)
