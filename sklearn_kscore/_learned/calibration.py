"""Turn the estimates of class indicators into probabilities, from held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from .._storage import stored
from .._typing import Floats
from .cross_fit import CrossFit

# An estimate can be negative. Below this share of its class's own share, its log is
# continued smoothly. The value is empirical.
_SOFTNESS = 0.25
# The variance of a weak normal prior on the parameters, which keeps them finite.
_PRIOR_VARIANCE = 25.0
# At this slope the probabilities are the classes' shares, but rows keep their order.
_LEAST_SLOPE = 1e-3


@stored("Calibration")
@dataclass(frozen=True)
class Calibration:
    """A softmax of each class's estimate and of its log, with slopes that all share.

    With the log alone, the estimates would be taken as they are. With the estimate
    alone, this would be Platt's method.
    """

    centres: Floats
    deviations: Floats
    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, fitted: CrossFit) -> "Calibration":
        """Minimise the log loss, with as much evidence as there are units."""
        rows = fitted.rows
        weights = rows.weights / rows.weights.sum()
        shares = weights @ rows.means
        n_units = 1 / np.sum(np.bincount(rows.units, weights) ** 2)
        terms = _terms(fitted.held_out, fitted.centres, fitted.deviations)
        prior = np.r_[0, 1, np.log(shares)]

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logs = special.log_softmax(terms @ parameters[:2] + parameters[2:], axis=1)
            errors = weights[:, None] * (np.exp(logs) - rows.means)
            pull = (parameters - prior) / (_PRIOR_VARIANCE * n_units)
            value = pull @ (parameters - prior) / 2 - weights @ (rows.means * logs).sum(
                1
            )
            return value, pull + np.r_[np.tensordot(errors, terms), errors.sum(axis=0)]

        bounds = [(_LEAST_SLOPE, None), (0, None), *[(None, None)] * len(shares)]
        found = optimize.minimize(loss, prior, jac=True, bounds=bounds, tol=1e-12).x
        return cls(fitted.centres, fitted.deviations, found[:2], found[2:])

    def __call__(self, projected: Floats) -> Floats:
        """Return one probability per row and class."""
        terms = _terms(projected, self.centres, self.deviations)
        return np.asarray(
            special.softmax(terms @ self.slopes + self.intercepts, axis=1)
        )


def _terms(projected: Floats, centres: Floats, deviations: Floats) -> Floats:
    """Return by row and class the estimate less its share, and their log ratio."""
    excess = projected * deviations
    if len(centres) == 1:
        excess, centres = excess * [-1, 1], np.r_[1 - centres, centres]
    ratios = 1 + excess / np.maximum(centres, 1e-12)
    return np.stack([excess, np.arcsinh(ratios / (2 * _SOFTNESS))], axis=2)
