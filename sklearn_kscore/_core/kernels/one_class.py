"""The one-class SVM as an estimate of a truncated density, and its bandwidth."""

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
# The neighbour lies three bandwidths away, where a Gaussian bump has fallen to 1%.
# Chosen on 22 tables of ADBench: narrower kernels rank outliers better after a fit on
# clean rows, and wider ones after a fit on contaminated rows.
_BANDWIDTHS_TO_NEIGHBOR = 3
# The mean is taken over at most so many rows, which keeps the time linear in the rows.
_MOST_QUERIES = 2000
# The level comes from so many rows, or from enough to have the second number beyond it.
# The set's mass then has a standard error of under a tenth of what lies outside.
_LEVEL_QUERIES, _IN_TAIL = 3000, 150
# Squared distances keep 12 digits, and this leaves the kernel about four of them.
_NARROWEST = 1e-4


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
            highest = float(
                whole.log_density(rows[_queries(rows, _MOST_QUERIES)]).max()
            )
            return replace(whole, log_truncation=highest, most_copies=most_copies)
        svm = OneClassSVM(gamma=0.5, nu=nu, tol=min(1e-6 * n, 1e-3))
        # It needs no randomness, but would draw a seed from NumPy's global state.
        svm.random_state = 0
        svm.fit(rows)
        truncation = float(np.log(svm.offset_[0] / n))
        weights = svm.dual_coef_[0] / n
        return cls(rows[svm.support_], weights, svm.support_, truncation, most_copies)

    def log_density(
        self, rows: Floats, stretch: Floats | None = None, own: Ints | None = None
    ) -> Floats:
        """Evaluate the sum.

        With a `stretch` for each row's squared distances, `rows` are the training rows
        at the sorted positions `own`, and each is evaluated without its own bump.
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
            if own is not None:
                is_own = np.isin(self.support, own[cut], kind="table")
                terms[np.searchsorted(own[cut], self.support[is_own]), is_own] = -np.inf
            top = terms.max(axis=1)
            terms -= np.where(np.isfinite(top), top, 0)[:, None]
            np.exp(np.maximum(terms, -100, out=terms), out=terms)
            values[cut] = top + np.log(terms.sum(axis=1))
        return values

    def log_level(self, mass: float, rows: Floats, stretch: Floats) -> float:
        """Return the level that `mass` of new rows exceed, from the training rows."""
        at = _queries(rows, max(_LEVEL_QUERIES, int(_IN_TAIL / min(mass, 1 - mass))))
        held_out = self.log_density(rows[at], stretch[at], at)
        if not np.isfinite(held_out).all():
            return -np.inf
        # A new row is equally likely to take any of the n + 1 ranks among the held-out
        # scores, which is what Weibull's quantile assumes.
        return float(np.quantile(held_out, 1 - mass, method="weibull")) - 1e-9

    def log_ceiling(self, n_rows: int) -> float:
        """Return the highest level that is clear of the truncation."""
        # At the truncation the estimate is flat. A row there scores slightly lower when
        # its own kernel is left out, so the ceiling leaves room for that. The further
        # margin of 3% is a rule of thumb.
        own_bump = min(np.exp(-self.log_truncation) / n_rows, 0.25)
        return float(self.log_truncation + np.log(0.97 - own_bump))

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


def neighbor_bandwidth(distinct: Floats, n_rows: int, d: int) -> float:
    """Return the bandwidth for `n_rows` standardised rows, in which `d` columns vary.

    `distinct` has each row once, so that copies cannot bring the distances to 0.
    """
    m = len(distinct)
    # Taking n^(4 / (d + 4)) neighbours gives a bandwidth that shrinks as n^(-1 / (d +
    # 4)), the rate that minimises the squared error. With many columns that would be a
    # single neighbour, so at least the square root of n is taken.
    k = min(int(m ** max(4 / (d + 4), 0.5)), m - 1)
    distance = _distance_to_neighbor(distinct, k) if k else 1.0
    # The bandwidth must shrink with the number of rows even if the new ones are copies.
    shrinkage = (m / n_rows) ** (1 / (d + 4))
    return float(max(distance / _BANDWIDTHS_TO_NEIGHBOR * shrinkage, _NARROWEST))


def held_out_stretch(rows: Floats) -> Floats:
    """Return the factor by which each row's squared distances would grow if held out.

    A training row contributes to the standard deviations that scale it, and a new row
    does not. With few rows and many columns, new rows therefore look further away, and
    most of them would fall outside the level set.
    """
    n, deviations = len(rows), rows.std(axis=0)
    if not deviations.any():
        return np.ones(n)
    varying = rows[:, deviations > 0]
    squares = ((varying - varying.mean(axis=0)) / deviations[deviations > 0]) ** 2
    # The other rows' variance, as a share of that of all. Where it is 0 but for
    # rounding, they would leave the column unscaled.
    others = n / (n - 1) * (1 - squares / (n - 1))
    others[others < 1e-12] = 1
    # The mean squared distance to the other rows is proportional to squares + 1.
    stretch = ((squares + 1) / others).sum(axis=1) / (squares + 1).sum(axis=1)
    # A factor below 1 could lift the level above a tie that should be inside.
    return np.asarray(np.maximum(stretch, 1))


def _queries(rows: Floats, most: int) -> Ints:
    """Pick rows evenly by their distance from the centre, to cover the tails."""
    outwards = np.argsort(np.linalg.norm(rows, axis=1), kind="stable")
    places = (np.arange(most := min(most, len(rows))) + 0.5) * len(rows) / most
    return np.sort(outwards[places.astype(np.intp)])


def _distance_to_neighbor(rows: Floats, k: int) -> float:
    """Return the root mean square of the distance from a row to its `k`-th neighbour.

    Unlike the median it grows with the tails, where a level set has its boundary.
    """
    n, queries = len(rows), rows[_queries(rows, _MOST_QUERIES)]
    total = 0.0
    for cut in slices(len(queries), n, 2**20):
        # Place 0 is the row itself.
        total += np.partition(squared_distances(queries[cut], rows), k)[:, k].sum()
    return float(np.sqrt(total / len(queries)))
